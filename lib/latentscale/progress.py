"""Messages and progress bars, on standard error."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Thread
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

Item = TypeVar("Item")

PATIENCE = 3.0
"""Seconds of work before anything is said of it."""

QUIET = "LATENTSCALE_QUIET"
"""The environment variable that silences `working`, as in the book's pages."""

_BUSY = ContextVar("busy", default=False)


def plain_console() -> Console:
    """Standard error, on which text is shown as it is."""
    return Console(
        stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, force_jupyter=False
    )


def progress_bar(*, shown: bool = True) -> Progress:
    """A bar with the count, the time spent and the time remaining."""
    note, bar, _, remaining = Progress.get_default_columns()
    columns = (bar, MofNCompleteColumn(), TimeElapsedColumn(), "spent,", remaining, "remaining")
    return Progress(
        *columns, note, console=plain_console(), disable=not shown, speed_estimate_period=600
    )


def roughly(seconds: float) -> str:
    """A time that is only an estimate, as "about 3 min"."""
    if seconds < 55:
        return f"about {5 * round(seconds / 5) if seconds > 5 else max(1, round(seconds))} s"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:.1f} h"


@contextmanager
def counting(things: str, count: int, weight: float) -> Iterator[Callable[[float], None]]:
    """Show how many of some things are done. Yields a call that counts one, with its weight.

    A terminal gets a bar. Anywhere else, as in a log or a notebook, a line comes every few seconds.
    """
    console, started = plain_console(), monotonic()
    done, weighed, told = 0, 0.0, started
    columns = (BarColumn(), "{task.description}")
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"0 of {count:,} {things}", total=weight)

        def advance(by: float) -> None:
            nonlocal done, weighed, told
            done, weighed, now = done + 1, weighed + by, monotonic()
            text = f"{done:,} of {count:,} {things} in {now - started:.0f} s"
            if done < count and weighed > 0.1 * weight:  # the first also start and compile
                text += f", {roughly((now - started) * (weight / weighed - 1))} to go"
            bar.update(task, completed=weighed, description=text)
            if bar.disable and (done == count or now - told > PATIENCE):
                console.print(text)
                told = now

        yield advance


@contextmanager
def working(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Say what is going on, once it has taken a few seconds. Yields a call that counts a step.

    A terminal gets one line that it rewrites. Anywhere else, as in a notebook, lines are added.
    """
    done, started, steps = Event(), monotonic(), 0

    def advance() -> None:
        nonlocal steps
        steps += 1

    def line() -> Text:
        count = f"{steps:,} of {total:,} done, " if total else ""
        return Text(f"{description}: {count}{monotonic() - started:.0f} s so far")

    def report() -> None:
        if done.wait(PATIENCE):
            return
        if (console := plain_console()).is_terminal:
            with console.status(line()) as status:
                while not done.wait(0.5):
                    status.update(line())
            return
        console.print(line())
        while not done.wait(max(10.0, monotonic() - started)):
            console.print(line())

    if _BUSY.get() or os.environ.get(QUIET):  # a larger work speaks for its parts
        yield advance
        return
    (reporter := Thread(target=report, daemon=True)).start()
    _BUSY.set(True)
    try:
        yield advance
    finally:
        _BUSY.set(False)
        done.set()
        reporter.join()


def tracked(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """The items, each counted as a step of `working`."""
    with working(description, total) as advance:
        for item in items:
            yield item
            advance()

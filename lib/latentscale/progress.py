"""Messages and progress bars, on standard error."""

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn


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

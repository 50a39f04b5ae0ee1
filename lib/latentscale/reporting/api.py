"""From fits or a comparison to a `Table`."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from latentscale.comparison.result import Comparison
from latentscale.errors import ModelError
from latentscale.inference.result import Fit
from latentscale.inference.summary import printable
from latentscale.reporting import columns
from latentscale.reporting.columns import ModelColumn
from latentscale.reporting.formats import Line, Table
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import wald_columns

_STARS = (0.05, 0.01, 0.001)


def table(
    models: Fit | Comparison | Sequence[Fit] | Mapping[str, Fit],
    *,
    odds_ratios: bool = False,
    intervals: bool = False,
    stars: bool = False,
    labels: Mapping[str, str] | None = None,
    title: str = "",
    digits: int = 2,
    alpha: float = 0.05,
) -> Table:
    """Models side by side, for a paper. Call `save` on the result.

    Parameters
    ----------
    models : Fit, Comparison, or a list or dict of fits
        A dict's keys head the columns.
    odds_ratios : bool
        Show the coefficients of logit models as odds ratios.
    intervals : bool
        Show intervals of level 1 - `alpha` in place of standard errors.
    stars : bool
        Mark p-values under .05, .01 and .001.
    labels : dict, optional
        Names for variables or for single coefficients. By default they are the file's own labels.
    title : str
    digits : int
        Decimals. An estimate whose error they would hide gets more.
    alpha : float
    """
    if (
        not isinstance(labels, Mapping | None)
        or not isinstance(digits, Integral)
        or not 0 <= digits <= 9
    ):
        raise ModelError('labels is a dict, such as {"age": "Age in years"}, and digits is 0 to 9.')
    names, fits, parts, notes = _models(models, labels or {})
    if odds_ratios and any(fit.link != "logit" for fit in fits):
        raise ModelError("Only models with the logit link have odds ratios.")
    cell = _Style(digits, alpha, intervals, stars)
    lines = [*_estimates(parts, cell, odds_ratios), *_figures(parts, cell)]
    shown = (
        f"{100 * (1 - alpha):g}% intervals in brackets"
        if intervals
        else "standard errors in parentheses"
    )
    notes.insert(0, f"{'Odds ratios' if odds_ratios else 'Coefficients'}, with {shown}.")
    if odds_ratios:
        notes[0] += " All else is on the logit scale."
    if stars:
        notes.append(
            ", ".join(f"{'*' * count} p < {str(p)[1:]}" for count, p in enumerate(_STARS, 1)) + "."
        )
    lines = [line._replace(label=printable(line.label)) for line in lines]
    return Table(
        printable(str(title)), list(map(printable, names)), lines, printable(" ".join(notes))
    )


def _models(
    models: Any, labels: Mapping[str, str]
) -> tuple[list[str], list[Fit], list[ModelColumn], list[str]]:
    """The columns' names, the fits behind them, their contents, and the notes."""
    if isinstance(models, Comparison):
        notes = [columns.describe(models.full, labels), columns.describe_scale(models)]
        return models.labels, [models.full], list(columns.of_comparison(models, labels)), notes
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        models = {f"Model {number}": one for number, one in enumerate(listed, 1)}
    names, fits = list(map(str, models)), list(models.values())
    if not fits or not all(isinstance(one, Fit) for one in fits):
        raise ModelError("table() takes one comparison, or one or more fits.")
    users: dict[str, list[str]] = {}
    for name, fit in zip(names, fits, strict=True):
        users.setdefault(columns.describe(fit, labels), []).append(name)
    notes = [
        text if len(users) == 1 else f"{', '.join(own)}: {text}" for text, own in users.items()
    ]
    if sum(not fit.design.problem.is_linear for fit in fits) > 1:
        notes.append(columns.SEPARATE_SCALES)
    return names, fits, [columns.of_fit(fit, labels) for fit in fits], notes


class _Style(NamedTuple):
    """How numbers are written."""

    digits: int
    alpha: float
    intervals: bool
    stars: bool

    def number(self, value: Any) -> str:
        text = f"{value:#.2g}" if abs(value) >= 1e9 else f"{value:z,.{self.digits}f}"
        return text.replace("-", "−")

    def of(self, one: Quantity, *, ratios: bool, tested: bool) -> list[tuple[str, str]]:
        """Each estimate, and what goes under it."""
        found = wald_columns(one, self.alpha)
        value, se, low, high = (found[name] for name in ("estimate", "se", "ci_low", "ci_high"))
        if ratios:
            with np.errstate(over="ignore"):
                value, low, high = np.exp([value, low, high])
            se = value * se
        marks = (found["p_value"][:, None] < _STARS).sum(axis=1) * (self.stars and tested)
        cells = []
        for *numbers, mark in zip(value, se, low, high, marks, strict=True):
            small = numbers[1] < 10.0**-self.digits
            own = (
                self._replace(digits=int(1 - np.floor(np.log10(max(numbers[1], 1e-12)))))
                if small
                else self
            )
            estimate, error, *limits = map(own.number, numbers)
            cells.append(
                (
                    estimate + "*" * mark,
                    f"[{', '.join(limits)}]" if self.intervals else f"({error})",
                )
            )
        return cells


def _estimates(parts: Sequence[ModelColumn], cell: _Style, odds_ratios: bool) -> Iterator[Line]:
    for heading in dict.fromkeys(heading for part in parts for heading in part.estimates):
        ratios, tested = odds_ratios and not heading, heading != "Thresholds"
        cells = [
            dict(zip(names, cell.of(one, ratios=ratios, tested=tested), strict=True))
            for names, one in (part.estimates[heading] for part in parts)
        ]
        if heading and any(cells):
            yield Line(heading, [""] * len(parts), heading=True)
        for label in dict.fromkeys(label for own in cells for label in own):
            above, below = zip(*(own.get(label, ("", "")) for own in cells), strict=True)
            yield from (Line(label, list(above)), Line("", list(below)))


def _figures(parts: Sequence[ModelColumn], cell: _Style) -> Iterator[Line]:
    for heading, tables, write in (
        ("Variances", [part.variances for part in parts], cell.number),
        ("Sample", [part.counts for part in parts], "{:,}".format),
        ("Fit", [part.statistics for part in parts], cell.number),
    ):
        if any(tables):
            yield Line(heading, [""] * len(parts), heading=True)
        for label in dict.fromkeys(label for own in tables for label in own):
            yield Line(label, [write(own[label]) if label in own else "" for own in tables])

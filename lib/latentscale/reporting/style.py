"""How a table writes its numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from latentscale.reporting.formats import Line

_STARS = (0.05, 0.01, 0.001)


class Numbers(NamedTuple):
    """An estimate, and whatever is known of its uncertainty."""

    estimate: float
    se: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p_value: float = np.nan

    def times(self, factor: float) -> "Numbers":
        return Numbers(*np.multiply(self, [factor] * 4 + [1]))

    def as_ratio(self) -> "Numbers":
        with np.errstate(over="ignore"):
            value, low, high = np.exp([self.estimate, self.ci_low, self.ci_high])
        return Numbers(value, value * self.se, low, high, self.p_value)

    @property
    def precision(self) -> float:
        """The size of the least that must show: the error, or else a fifth of the estimate."""
        return self.se if self.se > 0 else abs(self.estimate) / 5


@dataclass(frozen=True)
class Style:
    """The options of `table` that concern cells."""

    digits: int | None
    intervals: bool
    stars: bool

    def for_table(self, cells: Iterable[Numbers], usual: int = 2) -> Self:
        """With the user's decimals, or the `usual`, or one more if an error needs just that."""
        needed = any(0.1 <= one.se * 10**usual < 1 for one in cells)
        return replace(self, digits=usual + needed) if self.digits is None else self

    def for_row(self, cells: Iterable[Numbers | None]) -> Self:
        """More decimals for all the cells of a row, if those of the table would hide one."""
        least = min((one.precision for one in cells if one and one.precision > 1e-12), default=1.0)
        hidden = least < 10.0 ** -(self.digits or 0)
        return replace(self, digits=int(1 - np.floor(np.log10(least)))) if hidden else self

    def number(self, value: float) -> str:
        if np.isnan(value):
            return ""
        text = f"{value:#.2g}" if abs(value) >= 1e9 else f"{value:z,.{self.digits}f}"
        return text.replace("-", "−")

    def estimate(self, one: Numbers) -> str:
        return self.number(one.estimate) + "*" * sum(self.stars and one.p_value < p for p in _STARS)

    def interval(self, one: Numbers) -> str:
        if np.isnan(one.ci_low):
            return ""
        if np.isinf(one.ci_low) and np.isinf(one.ci_high):
            return "[unbounded]"
        return f"[{self.number(one.ci_low)}, {self.number(one.ci_high)}]"

    def under(self, one: Numbers) -> str:
        """Its error or its interval, as asked, or else the one that it has."""
        error = "" if np.isnan(one.se) else f"({self.number(one.se)})"
        return (self.interval(one) or error) if self.intervals or not error else error

    def lines(self, label: str, cells: Sequence[Numbers | None]) -> Iterator[Line]:
        return stacked(label, cells, [self.for_row(cells)] * len(cells))

    def key(self, level: str) -> str:
        """What stands under an estimate."""
        return (
            f"{level} intervals in brackets".strip()
            if self.intervals
            else "standard errors in parentheses"
        )

    @property
    def star_key(self) -> str:
        marks = (f"{'*' * count} p < {str(p)[1:]}" for count, p in enumerate(_STARS, 1))
        return f"{', '.join(marks)}." * self.stars


def stacked(label: str, cells: Sequence[Numbers | None], styles: Sequence[Style]) -> Iterator[Line]:
    """A row of estimates and, if any has one, a row of their errors or intervals."""
    pairs = list(zip(cells, styles, strict=True))
    yield Line(label, [style.estimate(one) if one else "" for one, style in pairs])
    if any(below := [style.under(one) if one else "" for one, style in pairs]):
        yield Line("", below)


def p_text(p: float) -> str:
    return "" if np.isnan(p) else "< .001" if p < 1e-3 else f"{p:.3f}".removeprefix("0")

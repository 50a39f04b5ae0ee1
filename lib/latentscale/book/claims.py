"""Claims that a study's results can support, contradict or leave open."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from latentscale.book.display import number, say, show_table, with_error
from latentscale.study.evidence import TRIALS, side

_ABSENT = "(not run)"

_DOUBTS = {
    "fails": "These results contradict what the shipped design shows",
    "too close to call": "These results are too few to settle a claim",
    "not tested": "These results lack what is needed to test a claim",
}


class Evidence(NamedTuple):
    """A simulated figure, its Monte Carlo error, and the samples behind it."""

    value: float
    mcse: float
    n: int
    whole: float | None = None
    """For a rate of `n` trials, its value if all succeed: 1, or 100 in percent."""

    @classmethod
    def of(cls, row: Any, measure: str, unit: float = 1.0) -> "Evidence":
        """A measure of a summary's row, times `unit`. There is none where the row is None."""
        if row is None:
            return cls(math.nan, math.nan, 0)
        n, whole = int(row[TRIALS.get(measure, "n")]), unit if measure in TRIALS else None
        return cls(unit * row[measure], unit * row[f"{measure}_mcse"], n, whole)

    def __format__(self, spec: str) -> str:
        """For a sentence, without the error: to a spec such as ".2f", or else to what is known."""
        if math.isnan(self.value):
            return _ABSENT
        fine = abs(self.value) < 3 and self.mcse < 0.3
        digits = int(spec.strip(".f") or fine)
        if self.value > 0 and not round(self.value, digits):
            return f"less than {number(10.0**-digits, digits)}"
        return number(self.value, digits)

    @classmethod
    def exact(cls, value: float, n: int = 1) -> "Evidence":
        """A figure with no Monte Carlo error, such as one from real data."""
        return cls(value, 0.0, n)

    def side(self, limit: float) -> int:
        """1 if clearly above `limit`, -1 if clearly below it, and otherwise 0."""
        unit, trials = self.whole or 1.0, self.n if self.whole else None
        return int(side(self.value / unit, self.mcse / unit, limit / unit, count=trials))

    def minus(self, other: "Evidence") -> "Evidence":
        """Taken as independent, which overstates the error of two fits to the same samples."""
        error = math.hypot(self.mcse, other.mcse)
        return Evidence(self.value - other.value, error, min(self.n, other.n))

    def over(self, other: "Evidence") -> "Evidence":
        """The ratio, with the two taken as independent."""
        if not other.value:
            return Evidence.of(None, "")
        ratio = self.value / other.value
        error = math.hypot(self.mcse, ratio * other.mcse) / abs(other.value)
        return Evidence(ratio, error, min(self.n, other.n))

    def shifted(self, by: float) -> "Evidence":
        return Evidence(self.value + by, self.mcse, self.n)

    def saving(self) -> "Evidence":
        """The percentage by which a ratio falls short of 1."""
        return Evidence(100 * (1 - self.value), 100 * self.mcse, self.n)

    def size(self) -> "Evidence":
        """The absolute value."""
        return self._replace(value=abs(self.value))


@dataclass(frozen=True)
class Claim:
    """A statement that holds if its evidence is `relation` ("<" or ">") its limit."""

    statement: str
    measure: str
    evidence: Evidence
    relation: str
    limit: float = 0.0

    @property
    def verdict(self) -> str:
        """One of "holds", "fails", "too close to call" or "not tested"."""
        if math.isnan(self.evidence.value):
            return "not tested"
        found = self.evidence.side(self.limit) * (-1 if self.relation == "<" else 1)
        return ("too close to call", "holds", "fails")[found]


def finding(text: str, *claims: Claim) -> None:
    """Show a finding, in Markdown, if its claims hold. Otherwise say how the others stand.

    A finding that quotes `Evidence` from a condition that was not run is not shown either.
    """
    doubtful = [claim for claim in claims if claim.verdict != "holds"]
    if not doubtful and _ABSENT in text:
        say("*These results lack a figure that the finding here would quote.*")
    elif not doubtful:
        say(text)
    for claim in doubtful:
        value, mcse, n, _ = claim.evidence
        digits = 1 if abs(value) >= 3 else 2 if abs(value) >= 0.1 else 4
        count = f", from {n:,} values" if n > 1 else ""
        found = with_error(value, mcse or math.nan, digits)
        figure = "" if math.isnan(value) else f" The {claim.measure} is {found}{count}."
        say(f"*{_DOUBTS[claim.verdict]}: {claim.statement}*{figure}")


class Verdict(NamedTuple):
    """What a paper says, our `judgement` and what we `found`, and the claims behind both."""

    statement: str
    judgement: str
    found: str
    claims: Sequence[Claim]

    @property
    def doubt(self) -> str:
        """Why the judgement cannot be given. Empty if it can."""
        verdicts = {claim.verdict for claim in self.claims}
        verdicts |= {"not tested"} if _ABSENT in self.found else set()
        return next((words for name, words in _DOUBTS.items() if name in verdicts), "")


def show_verdicts(verdicts: Sequence[Verdict], *, brief: bool = False) -> None:
    """Show a paper's claims beside our judgements and, unless `brief`, their grounds."""
    lines = ["| The paper says | We find |", "|---|---|"]
    for one in verdicts:
        ours = f"**{one.judgement}.**" + ("" if brief else f" {one.found}")
        lines.append(f"| {one.statement} | {f'*{one.doubt}.*' if one.doubt else ours} |")
    say("\n".join(lines))


def near(statement: str, evidence: Evidence, within: float, of: float = 0.0) -> Claim:
    """That a figure lies `within` some distance `of` a value."""
    return Claim(statement, f"distance from {of:g}", evidence.shifted(-of).size(), "<", within)


def overall(claims: list[Claim]) -> str:
    """A hypothesis's verdict from those of its claims."""
    verdicts = {claim.verdict for claim in claims}
    if "fails" in verdicts:
        return "partly supported" if "holds" in verdicts else "not supported"
    if "holds" in verdicts:
        return "supported" if verdicts == {"holds"} else "supported as far as these results go"
    return "not tested" if verdicts == {"not tested"} else "undecided"


def show_claims(claims: list[Claim], name: str) -> None:
    """Show each claim with its evidence, under their overall verdict."""
    rows = []
    for claim in claims:
        value, mcse, n, _ = claim.evidence
        digits = 3 if "MSE" in claim.measure else 1
        needed = f"{'under' if claim.relation == '<' else 'over'} {number(claim.limit, 0)}"
        ours = with_error(value, mcse, digits)
        rows.append((claim.statement, claim.verdict, f"{claim.measure} is {needed}", ours, n))
    columns = ["Claim", "Verdict", "Holds if", "Ours", "Samples"]
    caption = f"{name} is {overall(claims)}. Ours is given ± its Monte Carlo error."
    show_table(pd.DataFrame(rows, columns=columns).set_index("Claim").rename_axis(None), caption)

"""The paper's four hypotheses and its recommendations, as claims that the results can fail."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from latentscale.book.bauer_sterba.design import LINEAR, ML, PQL
from latentscale.book.bauer_sterba.results import SPREADS
from latentscale.book.display import number, say, show_table, with_error
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study.measures import average

MARGIN = 2.0
"""Monte Carlo errors by which a measure must clear its limit for a claim to be decided."""


class Evidence(NamedTuple):
    """A simulated figure, its Monte Carlo error, and the samples behind it."""

    value: float
    mcse: float
    n: int

    def minus(self, other: "Evidence") -> "Evidence":
        """Taken as independent, which overstates the error of two fits to the same samples."""
        error = math.hypot(self.mcse, other.mcse)
        return Evidence(self.value - other.value, error, min(self.n, other.n))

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
        value, mcse, _ = self.evidence
        room = self.limit - value if self.relation == "<" else value - self.limit
        if math.isnan(room):
            return "not tested"
        if abs(room) > MARGIN * mcse:
            return "holds" if room > 0 else "fails"
        return "too close to call"


def overall(claims: list[Claim]) -> str:
    """A hypothesis's verdict from those of its claims."""
    verdicts = {claim.verdict for claim in claims}
    if "fails" in verdicts:
        return "partly supported" if "holds" in verdicts else "not supported"
    if "holds" in verdicts:
        return "supported" if verdicts == {"holds"} else "supported as far as these results go"
    return "not tested" if verdicts == {"not tested"} else "undecided"


def show_claims(claims: list[Claim], name: str) -> None:
    """Show the overall verdict, then each claim with its evidence."""
    rows = []
    for claim in claims:
        value, mcse, n = claim.evidence
        digits = 3 if "MSE" in claim.measure else 1
        test = f"{claim.measure} {claim.relation} {number(claim.limit, 0)}"
        rows.append((claim.statement, claim.verdict, test, with_error(value, mcse, digits), n))
    table = pd.DataFrame(rows, columns=["Claim", "Verdict", "Holds if", "Ours", "Samples"])
    say(f"**{name}: {overall(claims)}.**")
    show_table(table, "The claims and our evidence, ± its Monte Carlo error.", index=False)


class Claims:
    """The claims, judged on a summary by condition, estimator and parameter."""

    def __init__(self, summary: pd.DataFrame) -> None:
        self._summary = summary

    def linear_model(self) -> list[Claim]:
        """Hypothesis 1."""
        cases = [
            (
                "Adequate with 7 or more bell-shaped categories",
                "categories >= 7 and shape == 'bell'",
                "<",
            ),
            ("Adequate with 5 bell-shaped categories", "categories == 5 and shape == 'bell'", "<"),
            ("Inadequate with fewer than 5 categories", "categories < 5", ">"),
            (
                "Inadequate with 5 or more of another shape",
                "categories >= 5 and shape != 'bell'",
                ">",
            ),
        ]
        return [
            Claim(statement, "|bias|, %", self._bias(LINEAR, where).size(), relation, 10)
            for statement, where, relation in cases
        ]

    def maximum_likelihood(self) -> list[Claim]:
        """Hypothesis 2."""
        many, few = "clusters >= 100", "clusters <= 50"
        rich = self._bias(ML, f"{few} and categories >= 5", SPREADS[:1])
        poor = self._bias(ML, f"{few} and categories < 5", SPREADS[:1])
        return [
            Claim(
                "Nearly unbiased with 100 or more clusters",
                "|bias|, %",
                self._bias(ML, many).size(),
                "<",
                5,
            ),
            Claim("More accurate than PQL there", "MSE of ML − PQL", self._mse_gap(many), "<"),
            Claim(
                "Less accurate than PQL with 50 or fewer",
                "MSE of ML − PQL",
                self._mse_gap(few),
                ">",
            ),
            Claim(
                "With few clusters and 5 or more categories, the intercept SD is too low",
                "bias, %",
                rich,
                "<",
            ),
            Claim(
                "It is lower than with fewer categories",
                "difference in bias, %",
                rich.minus(poor),
                "<",
            ),
        ]

    def attenuation(self) -> list[Claim]:
        """Hypothesis 3."""
        fixed = self._bias(PQL, "n > 0")
        variances = self._bias_gap("random_effect_size == 'large'", "random_effect_size == 'small'")
        sizes = self._bias_gap("cluster_size <= 5", "cluster_size >= 20")
        spreads = self._bias(PQL, "n > 0", SPREADS).minus(fixed)
        return [
            Claim("PQL's fixed effects are too small", "bias, %", fixed, "<"),
            Claim(
                "More so with large variances than small", "difference in bias, %", variances, "<"
            ),
            Claim("More so with clusters of 5 than of 20", "difference in bias, %", sizes, "<"),
            Claim("The random effects' SDs suffer more", "difference in bias, %", spreads, "<"),
        ]

    def categories(self) -> list[Claim]:
        """Hypothesis 4."""
        gain = self._bias_gap("categories >= 5", "categories == 2")
        hardest = "categories >= 7 and cluster_size <= 5"
        return [
            Claim(
                "PQL is less attenuated with 5 or more categories than with 2",
                "difference in bias, %",
                gain,
                ">",
            ),
            Claim(
                "With 7 categories its bias is tolerable even in clusters of 5",
                "|bias|, %",
                self._bias(PQL, hardest).size(),
                "<",
                10,
            ),
            Claim(
                "There it is more accurate than ML", "MSE of ML − PQL", self._mse_gap(hardest), ">"
            ),
        ]

    def recommendations(self) -> list[Claim]:
        """The advice of the paper's closing section."""
        linear = self._bias(LINEAR, "n > 0").size().minus(self._bias(PQL, "n > 0").size())
        hard = (
            "clusters >= 100 and cluster_size <= 5 and categories <= 3 "
            "and random_effect_size in ['medium', 'large']"
        )
        few = self._mse_gap("clusters <= 50 and categories <= 3")
        cut = self._mse(ML, "categories == 2").minus(self._mse(ML, "categories >= 5"))
        return [
            Claim(
                "Avoid the linear model: it is more biased even than PQL",
                "difference in |bias|, %",
                linear,
                ">",
            ),
            Claim(
                "Use ML with many small clusters, 2 or 3 categories and medium or large variances",
                "MSE of ML − PQL",
                self._mse_gap(hard),
                "<",
            ),
            Claim(
                "With 50 clusters or fewer PQL is more accurate, even with 2 or 3 categories",
                "MSE of ML − PQL",
                few,
                ">",
            ),
            Claim(
                "PQL's bias is tolerable with clusters of 20",
                "|bias|, %",
                self._bias(PQL, "cluster_size >= 20").size(),
                "<",
                10,
            ),
            Claim(
                "PQL's bias is tolerable with 5 or more categories",
                "|bias|, %",
                self._bias(PQL, "categories >= 5").size(),
                "<",
                10,
            ),
            Claim(
                "Do not dichotomise: 2 categories are less accurate than 5 or more",
                "difference in ML's MSE",
                cut,
                ">",
            ),
        ]

    def _bias(
        self, estimator: str, where: str, parameters: tuple[str, ...] = FIXED_EFFECTS
    ) -> Evidence:
        value, mcse, n = self._measure("relative_bias", estimator, where, parameters)
        return Evidence(100 * value, 100 * mcse, n)

    def _bias_gap(self, first: str, second: str) -> Evidence:
        return self._bias(PQL, first).minus(self._bias(PQL, second))

    def _mse(self, estimator: str, where: str) -> Evidence:
        return self._measure("mse", estimator, where, FIXED_EFFECTS)

    def _mse_gap(self, where: str) -> Evidence:
        return self._mse(ML, where).minus(self._mse(PQL, where))

    def _measure(
        self, name: str, estimator: str, where: str, parameters: tuple[str, ...]
    ) -> Evidence:
        cells = self._summary.query(
            f"estimator == @estimator and parameter in @parameters and ({where})"
        )
        if cells.empty:
            return Evidence(math.nan, math.nan, 0)
        row = average(cells, ["estimator"], paired=["parameter"]).iloc[0]
        return Evidence(row[name], row[f"{name}_mcse"], int(row["n"]))

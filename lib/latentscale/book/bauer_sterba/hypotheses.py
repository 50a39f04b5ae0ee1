"""The paper's four hypotheses, as claims that the results can fail."""

from latentscale.book.bauer_sterba.results import SPREADS
from latentscale.book.claims import Claim, Evidence
from latentscale.book.findings import LINEAR, ML, PQL, Summarised
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS

_ALL = "n > 0"


class Claims:
    """The claims, judged on a study's results."""

    def __init__(self, results: Summarised) -> None:
        self._results = results

    def linear_model(self) -> list[Claim]:
        """Hypothesis 1."""
        bell, other = "shape == 'bell' and categories", "shape != 'bell' and categories"
        return [
            self._within("Adequate with 7 or more bell-shaped categories", LINEAR, f"{bell} >= 7"),
            self._within("Adequate with 5 bell-shaped categories", LINEAR, f"{bell} == 5"),
            self._within("Inadequate with fewer than 5 categories", LINEAR, "categories < 5", ">"),
            self._within(
                "Inadequate with 5 or more of another shape", LINEAR, f"{other} >= 5", ">"
            ),
        ]

    def maximum_likelihood(self) -> list[Claim]:
        """Hypothesis 2."""
        many, few = "clusters >= 100", "clusters <= 50"
        rich = self._bias(ML, f"{few} and categories >= 5", SPREADS[:1])
        poor = self._bias(ML, f"{few} and categories < 5", SPREADS[:1])
        low = "With few clusters and 5 or more categories, the intercept SD is too low"
        return [
            self._within("Nearly unbiased with 100 or more clusters", ML, many, limit=5),
            self._winner("More accurate than PQL with 100 or more", ML, many),
            self._winner("Less accurate than PQL with 50 or fewer", PQL, few),
            Claim(low, "the bias in %", rich, "<"),
            _lower(
                "With few clusters, that SD is lower with 5 or more categories than with fewer",
                rich,
                poor,
            ),
        ]

    def attenuation(self) -> list[Claim]:
        """Hypothesis 3."""
        fixed = self._bias(PQL, _ALL)
        variances = (self._bias(PQL, f"random_effect_size == '{s}'") for s in ("large", "small"))
        sizes = (self._bias(PQL, f"cluster_size {size}") for size in ("<= 5", ">= 20"))
        return [
            Claim("PQL's coefficients are too small", "the bias in %", fixed, "<"),
            _lower("PQL shrinks more with large variances than with small", *variances),
            _lower("PQL shrinks more in clusters of 5 than of 20", *sizes),
            _lower("PQL shrinks SDs more than coefficients", self._bias(PQL, _ALL, SPREADS), fixed),
        ]

    def categories(self) -> list[Claim]:
        """Hypothesis 4."""
        gain = self._bias(PQL, "categories >= 5").minus(self._bias(PQL, "categories == 2"))
        hardest = "categories >= 7 and cluster_size <= 5"
        less = "PQL shrinks less with 5 or more categories than with 2"
        return [
            Claim(less, "the first bias minus the second", gain, ">"),
            self._within(
                "With 7 categories its bias is tolerable even in clusters of 5", PQL, hardest
            ),
            self._winner("With 7 categories in clusters of 5, it beats ML", PQL, hardest),
        ]

    def _within(
        self, statement: str, estimator: str, where: str, relation: str = "<", limit: float = 10
    ) -> Claim:
        """That the size of an estimator's bias is under a limit, or over it."""
        return Claim(
            statement, "the bias's size in %", self._bias(estimator, where).size(), relation, limit
        )

    def _winner(self, statement: str, estimator: str, where: str) -> Claim:
        """That this one of ML and PQL has the lower MSE."""
        gap = self._mse(ML, where).minus(self._mse(PQL, where))
        return Claim(statement, "ML's MSE minus PQL's", gap, "<" if estimator == ML else ">")

    def _bias(
        self, estimator: str, where: str, parameters: tuple[str, ...] = FIXED_EFFECTS
    ) -> Evidence:
        return self._results.evidence("relative_bias", parameters, estimator, where)

    def _mse(self, estimator: str, where: str) -> Evidence:
        return self._results.evidence("mse", FIXED_EFFECTS, estimator, where)


def _lower(statement: str, first: Evidence, second: Evidence) -> Claim:
    return Claim(statement, "the first bias minus the second", first.minus(second), "<")

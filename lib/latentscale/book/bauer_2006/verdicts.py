"""The slides' claims, each with our verdict."""

from latentscale.book.bauer_2006.scores import slope_bias
from latentscale.book.claims import Claim, Evidence, Verdict, near
from latentscale.book.findings import Findings, select


def example_slope() -> Findings:
    """The rescaled rows of the example's smaller model."""
    return Findings.load("bauer_2006", lambda rows: select(rows, scale="standardised", model=1))


def verdicts() -> list[Verdict]:
    """The last three are judged at the largest variance that their studies have."""
    methods, structures = map(slope_bias, ("bauer_2006_estimators", "bauer_2006_structure"))
    marginal, pql, mql = (
        _before_and_after(methods, "intercept_variance", f"probit_{name}")
        for name in ("marginal", "pql", "mql")
    )
    slope = _before_and_after(structures, "slope_variance", "probit_ml")
    example = example_slope().evidence("relative_bias", "beta1", "probit_ml")
    return [
        Verdict(
            "Nested mixed models can be compared once they are rescaled to one latent variance.",
            "Holds",
            f"In his example, the rescaled slope is off by {example.size()}%.",
            [near("", example, 1)],
        ),
        Verdict(
            "Marginal and conditional estimates differ because their scales do.",
            "Holds",
            f"Rescaling cuts the gap {_from_to(marginal)}.",
            [_mostly_scale(marginal), near("", marginal[1], 3)],
        ),
        Verdict(
            "PQL and MQL bias the coefficients by putting them on the wrong scale.",
            "Holds",
            f"Rescaling cuts PQL's bias {_from_to(pql)}, and MQL's {_from_to(mql)}.",
            [_mostly_scale(pql), _mostly_scale(mql)],
        ),
        Verdict(
            "A wrong variance structure can do the same.",
            "Holds",
            f"When a random slope is ignored, rescaling cuts the bias {_from_to(slope)}.",
            [_mostly_scale(slope)],
        ),
    ]


def _before_and_after(study: Findings, factor: str, estimator: str) -> list[Evidence]:
    highest = {factor: study.summary[factor].max()}
    return [
        study.evidence("relative_bias", "beta1", estimator, scale=scale, **highest)
        for scale in ("fitted", "standardised")
    ]


def _from_to(biases: list[Evidence]) -> str:
    return f"from {biases[0].size()}% to {biases[1].size()}%"


def _mostly_scale(biases: list[Evidence]) -> Claim:
    return near("", biases[1].over(biases[0]), 0.5)

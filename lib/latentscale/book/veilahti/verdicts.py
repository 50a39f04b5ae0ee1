"""The paper's main claims, each with our verdict. All are judged at his own cluster sizes."""

import numpy as np
import pandas as pd

from latentscale.book.claims import Claim, Evidence, Verdict, near
from latentscale.book.findings import select
from latentscale.book.veilahti import arguments, entries, ratios
from latentscale.book.veilahti.arguments import SMALLEST, evidence
from latentscale.book.veilahti.pairs import FULL
from latentscale.book.veilahti.simulated import NO_SLOPE, SUBMODEL
from latentscale.book.veilahti.variants import TRUE_LATENT
from latentscale.comparison.api import compare
from latentscale.study import load_results

_COEFFICIENT = 0.5**0.5  # of every predictor at two levels, where the error x4 + x5 is the unit


def verdicts() -> list[Verdict]:
    one, two, variants = (
        load_results(f"original/veilahti_{name}")
        for name in ("one_level", "two_levels", "variants")
    )
    variants = select(variants, link="probit")
    return [*_on_coefficients(one, two), *_on_variances(two, variants), *_on_others(variants)]


def _on_coefficients(one: pd.DataFrame, two: pd.DataFrame) -> list[Verdict]:
    moved = entries.fixed_redraws(two)["value"].abs()
    ninth, sixth = (
        evidence(arguments.rescaling_errors(one, name))
        for name in ("fitted_variance_ratio", "y_standardisation")
    )
    lowest = select(entries.independent_effects(two), parameter="x2", context_size=entries.SMALL)
    linear, binary = (
        evidence(lowest, "sd", method=name)
        for name in ("latent_mixed_adjustment", "rescaled_binary")
    )
    single = select(one, submodel=SUBMODEL, parameter="x1")
    single = evidence(arguments.carried_coverage(single, single["coefficient"].astype(float)))
    mixed = select(two, submodel=SMALLEST, estimator="latent-mixed", parameter=["x1", "x2"])
    mixed = evidence(arguments.carried_coverage(mixed, _COEFFICIENT))
    return [
        Verdict(
            "The random draws behind his constructed response do not affect the results.",
            "Holds at one level, and under his fixed adjustment",
            "They cancel exactly.",
            [near("", Evidence.exact(moved.max()), 1e-4)],
        ),
        Verdict(
            "y-standardisation is not the best way to rescale.",
            "Holds",
            f"The factor that he prefers has {ninth.over(sixth).saving()}% less squared error.",
            [Claim("", "", ninth.over(sixth), "<", 1)],
        ),
        Verdict(
            "The constructed response compares coefficients more accurately than rescaling.",
            "Holds, though both errors are small",
            f"In clusters of 60, a coefficient that should stay put moves with an SD of "
            f"{linear:.1f}% by his method and {binary:.1f}% by rescaling.",
            [Claim("", "", binary.over(linear), ">", 1.5), Claim("", "", binary, "<", 3)],
        ),
        Verdict(
            "Standard errors can be carried over from the binary model.",
            "Holds",
            f"The resulting 95% intervals cover {single}% at one level and {mixed}% at two. They "
            "are for one model's coefficients, and not for a change between models.",
            [Claim("", "", single, ">", 90), Claim("", "", mixed, ">", 88)],
        ),
    ]


def _on_variances(two: pd.DataFrame, variants: pd.DataFrame) -> list[Verdict]:
    kept = select(arguments.kept_variance(two), estimator="latent-mixed")
    small, large = (evidence(kept, context_size=n) for n in (entries.SMALL, entries.LARGE))
    truth = select(arguments.against_truth(variants), estimator="latent-mixed")
    difference = evidence(arguments.variance_changes(truth, "difference"))
    ratio = evidence(arguments.variance_changes(truth, "ratio")).shifted(-100)
    factors = arguments.needed_factors(select(variants, estimator=TRUE_LATENT))
    same = evidence(factors, submodel=SMALLEST, parameter="random part").shifted(-100)
    slope = evidence(factors, submodel=SMALLEST + NO_SLOPE, parameter="x1").shifted(-100)
    return [
        Verdict(
            "His variances are too small, but their changes between models are right.",
            "Holds for differences, but not for ratios",
            f"His better version keeps {small}% of the variance in clusters of 60, and {large}% in "
            f"clusters of 600. At 60, the difference between two models' variances is {difference}%"
            f" of the true one, but their ratio is {ratio}% too large.",
            [
                Claim("", "", small, "<", 98),
                near("", difference, 8, 100),
                Claim("", "", ratio, ">"),
            ],
        ),
        Verdict(
            "No single scale factor can convert a mixed model.",
            "Holds only if the models differ in their random terms",
            f"If a random slope is dropped, its predictor needs a scale factor {slope}% larger "
            f"than the rest. If not, coefficients and SDs need factors {same.size()}% apart.",
            [Claim("", "", slope, ">", 5), near("", same, 3)],
        ),
        Verdict(
            "His is the only method that can compare mixed models.",
            "Does not hold",
            "Bauer's earlier rescaling does so whenever a single factor serves.",
            [near("", same, 3)],
        ),
    ]


def _on_others(variants: pd.DataFrame) -> list[Verdict]:
    full = select(variants, submodel=FULL, estimator="independent-error", parameter="x2")
    blind = evidence(ratios.latent_over_binary(full))
    unseen = evidence(full.assign(value=full["binary"]))
    return [
        Verdict(
            "At one level, his method is preferable to KHB.",
            "Does not hold",
            "The two are the same estimator.",
            [near("", Evidence.exact(_gap_from_khb()), 1e-5)],
        ),
        Verdict(
            "The scale problem is not due to unobserved heterogeneity.",
            "His experiment holds, but the conclusion does not follow",
            "The drawn error has no effect, as he says. Yet the unit still depends on what is "
            "unobserved. His simulation hides variables from the model, and a true effect of 1 "
            f"is then estimated as {unseen:.2f}.",
            [near("", blind, 1, 100), Claim("", "", unseen, "<", 0.9)],
        ),
    ]


def _gap_from_khb() -> float:
    """The largest gap between the two methods' coefficients, with a skewed mediator."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": (x := rng.normal(size=500)), "m": x + rng.exponential(size=500)})
    data["y"] = data.sum(axis=1) + rng.logistic(size=500) > 1
    khb, his = (
        compare(["y ~ x", "y ~ x + m"], data, method=name).params.iloc[:, 0]
        for name in ("khb", "latent-fixed")
    )
    return float((khb - his).abs().max())

"""The likely cause of each kind of difference from Veilahti's numbers."""

from collections.abc import Mapping
from typing import Any

CONTRADICTED = "The paper's own table contradicts this figure in its text."
OTHER_DESIGN = "These results depart from the sizes, link or distributions that the paper states."

_UNKNOWN_EFFECTS = (
    "This depends on the sizes of the coefficients and on the submodels, which the paper does "
    "not give."
)
_EQUAL_SLOPES = (
    "Our slopes are equal and far from zero, which makes this factor almost the same as factor "
    "(9). The paper's large maxima suggest that some of its slopes were small."
)
_ERRORS_CANCEL = (
    "Our slopes are equal, so factor (9) makes their errors cancel within each sample. The "
    "paper's slopes are not given, and unequal ones need not cancel."
)
_REDRAWS = (
    "How much of a draw survives the mixed adjustment depends on the variances and on the "
    "estimator of the probit model. The paper gives neither."
)
_EXACTLY_ORTHOGONAL = (
    "Our omitted predictor is exactly orthogonal to the others within every context, so dropping "
    "it disturbs almost nothing. The paper does not say what it dropped; a predictor that is only "
    "drawn independently, or one of the contexts, would disturb more."
)
_MODES = (
    "We fit the probit model by maximum likelihood. Its predicted random effects lean against the "
    "fixed part, so y* loses a little of each effect that varies with the context. Under PQL it "
    "does not, and the paper, which names no estimator, may have used that."
)
_MODES_IN_FACTOR = (
    "Factor (9) comes from the linear model, and so passes on the shortfall of its coefficients "
    "in Table 5. The paper has no such shortfall, and may have used other submodels too."
)
_COEFFICIENT_SPREAD = (
    "The spread of a coefficient's ratio depends on its size and on the estimator of the probit "
    "model. The paper gives neither."
)
_ABOVE_100 = (
    "The printed mean is above 100, which shrinkage cannot cause. A few samples with a probit "
    "variance near zero would raise a mean of ratios, and the SD printed beside it is large."
)
_SHRINKAGE = (
    "The loss to shrinkage depends on the true variances, on the estimator, and on whether "
    "variances or SDs are compared. The paper states none of these."
)
_VARIANCE_SPREAD = (
    "All our samples have the same large variances, which keeps their ratios steady. The paper "
    "varied its models in ways that it does not list, and a small variance gives an erratic ratio."
)
_SUBMODELS = (
    "The paper does not list its submodels. Ours omit predictors that are independent of the "
    "rest and all have one coefficient, which probably makes the comparisons more alike."
)


def other_data(source: str) -> str:
    """Why the survey tables get no verdict."""
    return f"Ours is from {source}, with our own choice of variables and cut-points."


def reason(table: int, entry: Mapping[str, Any]) -> str:
    """Why an entry of Tables 2-7 would differ. `entry` is its row of the printed table."""
    is_mean = entry["statistic"] == "mean"
    if table == 2:
        by_hand = entry["scale_factor"] in ("sum_of_norms", "weighted_average")
        return _EQUAL_SLOPES if by_hand else _UNKNOWN_EFFECTS
    if table == 3:
        return _ERRORS_CANCEL if is_mean else _UNKNOWN_EFFECTS
    effect = entry["effect"]
    is_variance = "residual" in effect or "gamma" in effect
    if table == 4:
        return _EXACTLY_ORTHOGONAL if effect.startswith("change") else _REDRAWS
    if table == 5:
        if not is_variance:
            return _MODES if is_mean and "lowest" not in effect else _COEFFICIENT_SPREAD
        if not is_mean:
            return _VARIANCE_SPREAD
        return _ABOVE_100 if entry["value"] > 100 else _SHRINKAGE
    if table == 6:
        if is_mean and entry["method"] == "rescaled_binary":
            return _MODES_IN_FACTOR
        return _SHRINKAGE if is_mean and is_variance else _EXACTLY_ORTHOGONAL
    if is_variance:
        return _SHRINKAGE if is_mean else _VARIANCE_SPREAD
    return _MODES_IN_FACTOR if is_mean else _SUBMODELS

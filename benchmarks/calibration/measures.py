"""Whether each kind of interval misses its truth in one sample, and each test rejects its null."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import latentscale as ls
from benchmarks.calibration import designs as truth
from benchmarks.calibration.designs import CUTS, SD, SLOPES, Design
from latentscale.arrays import Floats
from latentscale.comparison.variance_intervals import residual_limits, submodel_limits

Errors = Iterator[tuple[str, bool]]
TABLES = {
    "Coverage of a fit's 95% intervals": [
        *("Within", "Between", "Threshold", "Rescaled", "SD", "Cluster's effect"),
        *("Prediction", "In a cluster", "Average", "Marginal effect"),
    ],
    "False alarms of a fit's 5% tests": [
        *("Joint, within", "Joint, between", "Pairs", "Likelihood ratio", "Proportional odds")
    ],
    "Coverage of `compare`'s 95% intervals": [
        *("Total, within", "Indirect, within", "Share", "Total, between", "Indirect, between"),
        *("KHB total, between", "Cluster variance", "Residual variance", "R²"),
    ],
    "Coverage of the 95% intervals in a paper's tables": [
        *("Part", "Part's share", "Part, between", "Total, points", "Indirect, points"),
        *("Part, points", "Indirect between, points", "Empty model's variance"),
        *("Submodel's variance", "Submodel's residual", "Cluster's slope"),
    ],
}
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
_ROW = pd.DataFrame({"x": 1.0, "w": 0.5, "m": 0.0, "z1": 0, "z2": 0, "f": "a", "kind": "q"}, [0])


def errors(design: Design, rng: np.random.Generator) -> Errors:
    """The outcome of every measure that the design has."""
    data = design.draw(rng)
    given = design.analysed(data, rng)
    if design.slope_of_x:
        slopes = ls.fit("y ~ x * w + m + (1 + x | g)", given).cluster_slopes("x")
        yield "Cluster's slope", _misses(slopes.iloc[0], data.slope.iloc[0])
        return
    if design.two_mediators:
        yield from _of_tables(design, data, given)
        return
    if not (design.contextual or design.interaction):
        yield from _of_fit(design, data[data.wanted], given)
    if not design.single_level:
        yield from _of_comparison(design, given)


def _misses(row: Any, value: Any) -> bool:
    return not row["ci_low"] <= value <= row["ci_high"]


def _lowest(eta: Any, sd: float, *, slope: bool = False) -> float:
    """The mean chance of the lowest category, or its slope in x, over a normal random part."""
    chances: Floats = expit(CUTS[0] - np.reshape(eta, (-1, 1)) - sd * _NODES)
    values = -SLOPES["x"] * chances * (1 - chances) if slope else chances
    return float(np.mean(values @ _WEIGHTS) / _WEIGHTS.sum())


def _of_fit(design: Design, data: pd.DataFrame, given: Any) -> Errors:
    formula = "y ~ x + w + m + f" + design.random_part
    fit = ls.fit(f"{formula} + z1 + z2", given, **design.options)
    fit = fit.robust() if design.robust else fit
    yield "Joint, within", fit.wald_test("f").p_value < 0.05
    yield "Joint, between", fit.wald_test(["z1", "z2"]).p_value < 0.05
    yield "Pairs", fit.means("f").pairs()["p_value"].min() < 0.05
    if fit.has_likelihood and not design.robust:
        smaller = formula.replace(" + f + ", " + z1 + z2 + ") if design.slopes else formula
        yield (
            "Likelihood ratio",
            fit.lr_test(ls.fit(smaller, given, **design.options)).p_value < 0.05,
        )
        if not (design.scale or design.crossed or design.slopes):
            yield "Proportional odds", fit.proportional_odds_test().p_value["w"] < 0.05
    sd = np.hypot(SD, truth.PERSON_SD * design.crossed)
    eta, at_row = (np.asarray(one[list(SLOPES)] @ list(SLOPES.values())) for one in (data, _ROW))
    average: tuple[Any, float] = eta, sd
    if design.is_survey:  # whose averages are the population's
        mediated = SLOPES["m"] ** 2 * (1 + truth.MEDIATOR_SD**2)
        totals = np.array([SLOPES["x"], SLOPES["w"]]) + truth.PATH * SLOPES["m"]
        average = 0.0, float(np.sqrt(totals @ totals + mediated + sd**2))
    if not design.slopes:
        yield "Average", _misses(fit.average_predictions().iloc[0], _lowest(*average))
    if design.single_level:  # whose coefficients are not the population model's
        return
    if not design.slopes:
        effect = fit.marginal_effects("x").iloc[0]
        yield "Marginal effect", _misses(effect, _lowest(*average, slope=True))
    table = fit.tidy().drop_duplicates("term").set_index("term")
    yield "Within", _misses(table.loc["m"], SLOPES["m"])
    yield "Between", _misses(table.loc["w"], SLOPES["w"])
    yield "Threshold", _misses(table.loc["0|1"], CUTS[0])
    yield "SD", _misses(table.loc["Intercept"], SD)
    yield "Cluster's effect", _misses(fit.cluster_effects("g").iloc[0], data.u.iloc[0])
    yield "Prediction", _misses(fit.prediction_table(_ROW).iloc[0], _lowest(at_row, sd))
    if not design.crossed:
        own = data.iloc[:1][["g", "w", "z1", "z2"]].assign(x=1.0, m=0.0, f="a", kind="q")
        inside = SLOPES["x"] + SLOPES["w"] * own.w + data.u.iloc[0]
        yield (
            "In a cluster",
            _misses(fit.prediction_table(own, "cluster").iloc[0], _lowest(inside, 0)),
        )
    if not (design.scale or design.slopes or design.informative):
        weights = data.weight if design.is_survey else None
        spread = np.cov(eta, aweights=weights, ddof=0) + sd**2 + np.pi**2 / 3
        rescaled = fit.rescale().conf_int().loc["w"]
        yield "Rescaled", _misses(rescaled, SLOPES["w"] / np.sqrt(spread))


def _of_comparison(design: Design, given: Any) -> Errors:
    smaller = "y ~ x + w" + " + f" * design.slopes + design.random_part
    formulas = [smaller, smaller + (" + m + x:m" if design.interaction else " + m")]
    b, indirect = SLOPES["m"], SLOPES["m"] * truth.PATH
    khb = ls.compare(formulas, given, method="khb", **design.options)
    khb = khb.robust() if design.robust else khb
    yield "KHB total, between", _misses(khb.decompose("w").loc["total"], SLOPES["w"] + indirect)
    if design.scale:  # which only KHB takes
        return
    models = ls.compare(formulas, given, **design.options)
    models = models.robust() if design.robust else models
    within, between = models.decompose("x", detail=True), models.decompose("w")
    yield "Total, between", _misses(between.loc["total"], SLOPES["w"] + indirect)
    if design.contextual:  # so that the full model's parts are not the population's
        return
    yield "Total, within", _misses(within.loc["total"], SLOPES["x"] + indirect)
    yield "Indirect, within", _misses(within.loc["indirect"], indirect)
    yield "Share", _misses(within.loc["share mediated"], indirect / (SLOPES["x"] + indirect))
    yield "Indirect, between", _misses(between.loc["indirect"], indirect)
    if not design.interaction:
        changes, of_clusters = models.variance_changes(), (b * truth.MEDIATOR_SD) ** 2
        yield "Cluster variance", _misses(changes.loc["g: var(Intercept)"], -of_clusters)
        yield "Residual variance", _misses(changes.loc["Residual variance"], -(b**2))
        total = (SLOPES["x"] + indirect) ** 2 + (SLOPES["w"] + indirect) ** 2 + of_clusters + b**2
        total += SD**2 + design.crossed * truth.PERSON_SD**2 + np.pi**2 / 3
        total += design.slopes * truth.SLOPE_SD**2 * 2 / 3
        yield "R²", _misses(changes.loc["Latent R-squared"], (of_clusters + b**2) / total)


def _of_tables(design: Design, data: pd.DataFrame, given: Any) -> Errors:
    formulas = [f"y ~ {terms}{design.random_part}" for terms in ("1", "x + w", "x + w + m + k")]
    models = ls.compare(formulas, given, **design.options)
    b, c = SLOPES["m"], truth.SECOND_SLOPE
    part, indirect = b * truth.PATH, b * truth.PATH + c * truth.SECOND_PATH
    within, between = (SLOPES[name] + indirect for name in "xw")
    found = models.decompose("x", 1, detail=True).loc["via m"]
    yield "Part", _misses(found, part)
    yield "Part's share", not found.share_low <= part / within <= found.share_high
    yield "Part, between", _misses(models.decompose("w", 1, detail=True).loc["via m"], part)

    sd, of_clusters = np.hypot(SD, truth.PERSON_SD * design.crossed), (b * truth.MEDIATOR_SD) ** 2
    average: tuple[Any, float] = data[list(SLOPES)] @ list(SLOPES.values()) + c * data.k, sd
    if design.is_survey:
        average = 0.0, float(np.sqrt(within**2 + between**2 + b**2 + c**2 + of_clusters + sd**2))
    rate = _lowest(*average, slope=True) / SLOPES["x"]
    points = models.decompose("x", 1, detail=True, scale="probability", category=0)
    yield "Total, points", _misses(points.loc["total"], rate * within)
    yield "Indirect, points", _misses(points.loc["indirect"], rate * indirect)
    yield "Part, points", _misses(points.loc["via m"], rate * part)
    points = models.decompose("w", 1, scale="probability", category=0)
    yield "Indirect between, points", _misses(points.loc["indirect"], rate * indirect)

    variances = {"Empty model's variance": between**2, "Submodel's variance": 0.0}
    for at, (name, more) in enumerate(variances.items()):
        if limits := submodel_limits(models.analysis, at, 0.05):
            low, high = limits[0][0, 0] ** 2
            yield name, not low <= SD**2 + of_clusters + more <= high
    low, high = residual_limits(models.analysis, 1, 0.05)
    yield "Submodel's residual", not low <= np.pi**2 / 3 + b**2 + c**2 <= high

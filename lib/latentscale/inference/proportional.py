"""Tests of proportional odds, one term at a time, with the random effects in the model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from latentscale import estimators
from latentscale.errors import ModelError
from latentscale.estimators import Estimate, Problem
from latentscale.estimators.newton import exact_hessian
from latentscale.inference.hypotheses import check_has_likelihood
from latentscale.inference.parameters import Parameters
from latentscale.inference.probabilities import count_crossed
from latentscale.limits import MAX_COLUMNS


def proportional_odds_test(fit: Parameters) -> pd.DataFrame:
    """For each term, a likelihood-ratio test of one effect against one per threshold.

    The random effects stay in the model. A small p-value calls for `nominal=`. Where the wider
    model has no valid fit, as when a level lacks a category, the score test stands in; the
    column `test` says which was used.
    """
    check_has_likelihood(fit)
    design, estimate, points = fit.design, fit.estimate, fit.points
    if design.problem.n_thresholds < 2:
        raise ModelError("Proportional odds concern ordinal outcomes of three or more categories.")
    rows = []
    for columns in design.terms.values():
        df = len(columns) * (design.problem.n_thresholds - 1)
        statistic, test = np.nan, f"none: past {MAX_COLUMNS} columns"
        if estimate.coefficients.size + estimate.nominal.size + df <= MAX_COLUMNS:
            statistic, test = _test(*_relaxed(design.problem, estimate, list(columns)), points)
        rows.append((statistic, df, chdtrc(df, statistic), test))
    index = pd.Index(list(design.terms), name="term")
    return pd.DataFrame(rows, index=index, columns=["statistic", "df", "p_value", "test"])


def _relaxed(problem: Problem, estimate: Estimate, columns: list[int]) -> tuple[Problem, Estimate]:
    """The model in which these columns are nominal, and the same fit as a point of it."""
    already = [] if problem.nominal is None else [problem.nominal]
    wider = replace(
        problem,
        x=np.delete(problem.x, columns, axis=1),
        nominal=np.hstack([*already, problem.x[:, columns]]),
    )
    equal = np.repeat(estimate.coefficients[columns, None], problem.n_thresholds, axis=1)
    return wider, replace(
        estimate,
        coefficients=np.delete(estimate.coefficients, columns),
        nominal=np.vstack([estimate.nominal, equal]),
    )


def _test(wider: Problem, null: Estimate, points: int | None) -> tuple[float, str]:
    """The likelihood-ratio statistic or, if the wider model has no valid fit, the score statistic.

    It has none when a level lacks a category, or when its thresholds cross in some rows.
    """
    fitted = estimators.estimate(wider, "ml", points=points, start=null)
    if fitted.record.converged and not count_crossed(wider, fitted):
        assert fitted.loglik is not None and null.loglik is not None
        return max(2 * (fitted.loglik - null.loglik), 0.0), "likelihood ratio"
    surface = estimators.surface(wider, null)
    _, gradient, hessian, _ = exact_hessian(surface.evaluate, surface.optimum)
    if hessian is None or not np.isfinite(hessian).all() or np.linalg.eigvalsh(hessian)[-1] >= 0:
        return np.nan, "none: too few rows in some categories"
    return float(gradient @ np.linalg.solve(-hessian, gradient)), "score"

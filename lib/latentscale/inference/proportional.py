"""Tests of proportional odds, one term at a time, with the random effects in the model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from latentscale import estimators
from latentscale.errors import ModelError
from latentscale.estimators import Estimate, Problem
from latentscale.estimators.kernels.working_variate import linearise
from latentscale.estimators.results import linear_predictor
from latentscale.estimators.scores import total_score
from latentscale.estimators.standard_form import StandardForm
from latentscale.inference.about import About
from latentscale.inference.hypotheses import check_has_likelihood
from latentscale.inference.parameters import Parameters
from latentscale.inference.probabilities import count_crossed
from latentscale.inference.spacing import Spacings
from latentscale.limits import MAX_COLUMNS
from latentscale.uncertainty.joint import f_tail

_FEWEST_ROWS = 5


def proportional_odds_test(fit: Parameters) -> pd.DataFrame:
    """For each term, a likelihood-ratio test of one effect against one per threshold.

    The random effects stay in the model. A small p-value calls for `nominal=`. For the test
    alone, a category of under five rows is merged with a neighbour. Where the wider model has no
    valid fit, as when a level lacks a category, the score test stands in; the column `test` says
    which was used.

    Clusters often space their thresholds differently, which makes `statistic` too large for a
    term that varies between them. Small-sample inference divides it by the `design_effect` that
    this causes, and takes the p-value from an F distribution.
    """
    check_has_likelihood(fit)
    if fit.design.problem.n_thresholds < 2:
        raise ModelError("Proportional odds concern ordinal outcomes of three or more categories.")
    if fit.design.scale_columns:
        raise ModelError("With scale=, the odds are not proportional. Test the fit without it.")
    problem, null = _without_rare_categories(fit)
    spacings = Spacings(problem, null) if fit.sampling.small_sample else None
    rows = []
    for columns in map(list, fit.design.terms.values()):
        df = len(columns) * (problem.n_thresholds - 1)
        statistic, test = np.nan, f"none: past {MAX_COLUMNS} columns"
        if not df or not null.record.converged:
            test = "none: too few rows in some categories"
        elif null.coefficients.size + null.nominal.size + df <= MAX_COLUMNS:
            statistic, test = _test(*_relaxed(problem, null, columns), fit.points)
        effect, *freedom = 1.0, df, np.inf
        if spacings and np.isfinite(statistic):
            effect, *freedom = spacings.reference(problem.x[:, columns])
        p_value = f_tail(statistic / effect / max(df, 1), *freedom)
        rows.append((statistic, df, p_value, test, effect))
    index = pd.Index(list(fit.design.terms), name="term")
    table = pd.DataFrame(rows, index, ["statistic", "df", "p_value", "test", "design_effect"])
    table = table if spacings and problem.factors else table.drop(columns="design_effect")
    return About.of(fit, "Proportional-odds tests").on(table)


def _without_rare_categories(fit: Parameters) -> tuple[Problem, Estimate]:
    """The model with each rare category merged into its smaller neighbour, and its fit.

    Dropping a threshold leaves the odds as proportional as they were.
    """
    problem = fit.design.problem
    y = problem.y.astype(np.int64)
    while len(counts := np.bincount(y, problem.frequencies)) > 2 and counts.min() < _FEWEST_ROWS:
        rare, padded = counts.argmin(), np.pad(counts, 1, constant_values=np.inf)
        y = y - (y > rare - (padded[rare] < padded[rare + 2]))
    if y.max() == problem.n_thresholds:
        return problem, fit.estimate
    merged = replace(problem, y=y)
    return merged, estimators.estimate(merged, "ml", points=fit.points)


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

    It has none when a level lacks a category, or when its thresholds cross in some rows. The
    observed information is then often all but singular, so the score takes the expected one,
    given the random effects.
    """
    fitted = estimators.estimate(wider, "ml", points=points, start=null)
    if fitted.record.converged and not count_crossed(wider, fitted):
        assert fitted.loglik is not None and null.loglik is not None
        return max(2 * (fitted.loglik - null.loglik), 0.0), "likelihood ratio"
    if count_crossed(wider, null):
        return np.nan, "none: the fit's own thresholds cross"
    form = StandardForm(wider)
    fixed, phi = form.layout.fixed, form.locate(null)
    score = total_score(form, phi, null.record)
    random_part = linear_predictor(wider, null, null.modes) - linear_predictor(wider, null)
    *_, total = linearise(
        form.link.kernel_code, form.rows, phi[fixed], random_part, 0 * random_part
    )
    return float(score[fixed] @ np.linalg.lstsq(total[fixed, fixed], score[fixed])[0]), "score"

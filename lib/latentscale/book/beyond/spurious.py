"""Tests of a random slope and of a cross-level interaction, for counting false positives."""

from dataclasses import replace

import numpy as np

from latentscale.book.beyond.variant import Records, Variant, failed_rows, wald_row
from latentscale.estimators import estimate
from latentscale.inference.standardisation import residual_factor
from latentscale.simulation import fitting
from latentscale.simulation.bauer_sterba import Sample
from latentscale.uncertainty.delta import Uncertain
from latentscale.uncertainty.intervals import likelihood_ratio_p, wald_columns

# The boundary mixture below assumes a valid covariance matrix, so SAS's rule is not on offer.
ESTIMATORS = {name: fitting.ESTIMATORS[name] for name in ("linear_reml_psd", "logistic_ml")}


class Spurious(Variant):
    """A fit reports `gamma11` with its Wald p-value, and `sqrt_tau11` with its test's.

    That is the likelihood-ratio test against a random intercept alone, as `Fit.lr_test` makes it.
    """

    def fit(self, sample: Sample, name: str) -> Records:
        truth = {parameter: self.model.truth[parameter] for parameter in ("gamma11", "sqrt_tau11")}
        if sample.n_observed < 2:
            return failed_rows(truth)
        estimator = ESTIMATORS[name]
        problem = sample.problem(estimator.family, estimator.link)
        (factor,) = problem.factors
        intercept_only = replace(problem, factors=(replace(factor, z=factor.z[:, :1].copy()),))
        full, reduced = (
            estimate(model, estimator.method, **estimator.options)
            for model in (problem, intercept_only)
        )
        status = (full if reduced.record.converged else reduced).record.status
        scale, slopes = residual_factor(full, self.link), full.layout.coefficients
        with np.errstate(invalid="ignore"):
            value, se = scale * full.coefficients[-1], scale * full.standard_errors[slopes][-1]
            spread = scale * np.sqrt(full.covariances[0][1, 1])
        gain = (full.loglik or np.nan) - (reduced.loglik or np.nan)
        interaction = wald_row("gamma11", truth["gamma11"], value, se, status)
        slope = wald_row("sqrt_tau11", truth["sqrt_tau11"], spread, np.nan, status)
        return [
            interaction | {"p_value": wald_columns(Uncertain(value, se), 0.05)["p_value"]},
            slope | {"p_value": likelihood_ratio_p(gain, 2, on_boundary=True)},
        ]

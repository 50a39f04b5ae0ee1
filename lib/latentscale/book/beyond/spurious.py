"""Tests of a random slope and of a cross-level interaction, for counting false positives."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from latentscale.book.beyond.variant import Records, Variant, failed_rows, wald_row
from latentscale.estimators import LINKS, estimate
from latentscale.simulation import fitting
from latentscale.simulation.bauer_sterba import Sample

# The boundary mixture below assumes a valid covariance matrix, so SAS's rule is not on offer.
ESTIMATORS = {name: fitting.ESTIMATORS[name] for name in ("linear_reml_psd", "logistic_ml")}


class Spurious(Variant):
    """A fit reports `gamma11` with its Wald p-value, and `sqrt_tau11` with its test's.

    That is the likelihood-ratio test against a random intercept alone, referred to an equal
    mixture of chi-squares with 1 and 2 degrees of freedom.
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
        place = full.coefficient_slice.stop - 1
        with np.errstate(invalid="ignore", divide="ignore"):
            scale = 1.0
            if estimator.family == "linear":
                scale = np.sqrt(np.divide(LINKS[self.link].variance, full.residual_variance))
            value, se = scale * full.vector[place], scale * full.standard_errors[place]
            spread = scale * np.sqrt(full.covariances[0][1, 1])
        deviance = np.maximum(2 * ((full.loglik or np.nan) - (reduced.loglik or np.nan)), 0)
        interaction = wald_row("gamma11", truth["gamma11"], value, se, status)
        slope = wald_row("sqrt_tau11", truth["sqrt_tau11"], spread, np.nan, status)
        return [
            interaction | {"p_value": chdtrc(1, (value / se) ** 2)},
            slope | {"p_value": chdtrc([1, 2], deviance).mean()},
        ]

"""Outcomes that break the proportional-odds assumption.

    P(Y > c) = F(eta + shift_c X - threshold_c)

The shifts rise evenly from -departure / 2 at the first threshold to +departure / 2 at the last,
so that gamma10 is the mean of X's effects over the thresholds.
"""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from latentscale.arrays import Floats
from latentscale.book.beyond.variant import Records, Variant, failed_rows, wald_row
from latentscale.estimators import estimate
from latentscale.simulation.bauer_sterba import Sample
from latentscale.simulation.fitting import ESTIMATORS as _SHARED
from latentscale.uncertainty.intervals import likelihood_ratio_p

PARTIAL = "logistic_ml_partial"
ESTIMATORS = ("logistic_pql", "logistic_ml", "logistic_penalised", PARTIAL)

_SAFE_DISTANCE = 5.0  # SDs of X within which the cumulative probabilities must stay in order


class UnequalOdds(Variant):
    """X's effect at the last threshold exceeds that at the first by `departure`.

    A fit reports X's effect at the `first` and the `last` threshold, which are one number under
    proportional odds, and the other two coefficients. The partial model gives X an effect per
    threshold, and adds `departure` with the p-value of its likelihood-ratio test.
    """

    categories: int = Field(ge=3)
    departure: FiniteFloat

    @model_validator(mode="after")
    def _stays_in_order(self) -> Self:
        extremes = self.x_mean + np.array([[-_SAFE_DISTANCE], [_SAFE_DISTANCE]])
        if (np.diff(self.model.thresholds - extremes * self.shifts) <= 0).any():
            raise ValueError(
                f"a departure of {self.departure} makes the thresholds cross within "
                f"{_SAFE_DISTANCE:g} SDs of the mean of X, where a probability would be negative."
            )
        return self

    @cached_property
    def shifts(self) -> Floats:
        """(C - 1,) what each threshold adds to the effect of X."""
        return self.departure * np.linspace(-0.5, 0.5, self.categories - 1)

    def draw(self, rng: np.random.Generator) -> Sample:
        sample = super().draw(rng)
        latent = sample.y_star[:, None] + np.outer(sample.x, self.shifts)
        return replace(sample, y=(latent > self.model.thresholds).sum(axis=1))

    def fit(self, sample: Sample, name: str) -> Records:
        first, last = self.gamma10 + self.shifts[[0, -1]]
        truth = {"first": first, "last": last, "gamma01": self.gamma01, "gamma11": self.gamma11}
        if sample.n_observed < sample.categories:
            return failed_rows(truth)
        problem, cuts = sample.problem(), len(self.shifts)
        estimator = _SHARED["logistic_ml" if name == PARTIAL else name]
        fit = proportional = estimate(problem, estimator.method, **estimator.options)
        places = np.r_[fit.layout.coefficients][[0, 0, 1, 2]]
        if name == PARTIAL:
            relaxed = replace(problem, x=problem.x[:, 1:], nominal=problem.x[:, :1])
            fit = estimate(relaxed, estimator.method, **estimator.options)
            places = np.r_[fit.layout.nominal[0, [0, -1]], fit.layout.coefficients]
        values, vcov = fit.vector[places], fit.vcov[np.ix_(places, places)]
        with np.errstate(invalid="ignore"):
            errors = np.sqrt(vcov.diagonal())
            gap_error = np.sqrt(vcov[0, 0] + vcov[1, 1] - 2 * vcov[0, 1])
        rows = [
            wald_row(parameter, truth[parameter], value, se, fit.record.status)
            for parameter, value, se in zip(truth, values, errors, strict=True)
        ]
        if name == PARTIAL:
            status = (fit if proportional.record.converged else proportional).record.status
            gain = (fit.loglik or np.nan) - (proportional.loglik or np.nan)
            gap = wald_row("departure", self.departure, values[1] - values[0], gap_error, status)
            rows.append(gap | {"p_value": likelihood_ratio_p(gain, cuts - 1)})
        return rows

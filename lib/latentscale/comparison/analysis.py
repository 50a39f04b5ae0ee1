"""One comparison from end to end: its fits, its solution, and the intervals of what it yields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from latentscale.comparison.bootstrap import replicate
from latentscale.comparison.common_scale import CommonScale
from latentscale.comparison.methods import SEPARATE, solve
from latentscale.data.design import Design
from latentscale.errors import ConvergenceError, LatentScaleError, ModelError
from latentscale.estimators import Problem, estimate
from latentscale.estimators.pql import QUASI_METHODS
from latentscale.estimators.problem import nesting
from latentscale.inference.api import fit_design
from latentscale.inference.nesting import check_nested
from latentscale.inference.result import Fit
from latentscale.options import ComparisonOptions, EstimatorOptions, InferenceOptions, only
from latentscale.progress import working
from latentscale.uncertainty.delta import Quantity, stack
from latentscale.uncertainty.intervals import check_alpha, expanded_tail, wald_limits
from latentscale.uncertainty.pooling import missing_information

RESAMPLES = 500
"""Bootstrap samples, where the delta method does not hold and the user has set no number."""

Statistic = Callable[["Analysis", CommonScale], Sequence[Quantity]]
"""Results from one data set's analysis, and its solution or that of a resample."""


def check_order(smaller: Design, larger: Design) -> None:
    """Refuse two models unless the first is nested in the second."""
    try:
        check_nested(smaller, larger)
    except ModelError as error:
        raise ModelError(f"{error} If they are only out of order, put the larger last.") from None


@dataclass(frozen=True)
class Analysis:
    """Nested designs, the last of them full, and the options of `compare`."""

    designs: tuple[Design, ...]
    method: str
    estimator: str | None
    progress: bool
    options: ComparisonOptions
    robust_full: Fit | None = None
    """The full model's fit, where it has been given robust errors."""

    @property
    def sets(self) -> tuple["Analysis", ...]:
        """The analysis of each data set."""
        return (self,)

    @property
    def problems(self) -> list[Problem]:
        return [design.problem for design in self.designs]

    @cached_property
    def full(self) -> Fit:
        return self.robust_full or self._fit(self.designs[-1])

    @cached_property
    def fits(self) -> tuple[Fit, ...]:
        full, own = self.full, map(self._fit, self.designs[:-1])
        alike = (
            replace(fit, sampling=full.sampling, clustered_by=full.clustered_by) for fit in own
        )
        return (*alike, full)

    @cached_property
    def solution(self) -> CommonScale:
        fits = [fit.estimate for fit in self._needed]
        variance, sampling = self.options["variance"], self.full.sampling
        with working("Putting the models on one scale"):
            return solve(self.problems, self.method, self.generator(), fits, variance, sampling)

    @cached_property
    def replicates(self) -> list[CommonScale]:
        rng = np.random.default_rng([self.options["seed"], 1])
        count = self.options["bootstrap"] or RESAMPLES
        return replicate(
            self.problems,
            self._solve_again,
            count,
            rng,
            self.full.sampling.codes,
            progress=self.progress,
        )

    def generator(self) -> np.random.Generator:
        """The stream from which y* is drawn, at its start."""
        return np.random.default_rng(self.options["seed"])

    def robust(self, cluster: Any) -> Self:
        """The same with robust errors."""
        return replace(self, robust_full=self.full.robust(cluster))

    def quantities(self, statistic: Statistic) -> Sequence[Quantity]:
        return statistic(self, self.solution)

    @property
    def can_resample(self) -> bool:
        """Crossed rows have no bootstrap, and nor have a survey's."""
        return nesting(self.problems[-1].factors) is not None and not self.designs[-1].survey

    def resamples_for(self, *, variances: bool) -> bool:
        """Whether a difference between models' coefficients, or variances, needs the bootstrap."""
        irregular = variances and self.can_resample and not self.solution.regular
        return self.options["bootstrap"] is not None or self.solution.joint is None or irregular

    def table(
        self, statistic: Statistic, alpha: float, *, resample: bool
    ) -> tuple[pd.DataFrame, Sequence[Quantity]]:
        """A row for each quantity, with its standard error and interval; and the quantities.

        `attrs["intervals"]` says how they were found.
        """
        check_alpha(alpha)
        quantities = self.quantities(statistic)
        if resample:
            draws = np.array(
                [[one.value for one in statistic(self, again)] for again in self.replicates]
            )
            errors = draws.std(axis=0, ddof=1)
            tail, sampling = alpha / 2, self.full.sampling
            if sampling.small_sample:
                tail = expanded_tail(alpha, sampling.units(self.problems[-1]).count)
            limits = np.quantile(draws, [tail, 1 - tail], axis=0).T
            failed = (self.options["bootstrap"] or RESAMPLES) - len(draws)
            how = f"percentiles of {len(draws):,} bootstrap samples ({failed:,} more failed)"
        else:
            errors = np.array([one.se for one in quantities])
            limits = np.array([wald_limits(one, alpha) for one in quantities])
            how = "delta method"
        table = pd.DataFrame(
            np.column_stack([[one.value for one in quantities], errors, limits]),
            columns=["estimate", "se", "ci_low", "ci_high"],
        )
        if self.full.imputations:
            table["fmi"], how = missing_information(stack(quantities)), f"{how}, with Rubin's rules"
        table.attrs["intervals"] = how
        return table, quantities

    @property
    def _needed(self) -> tuple[Fit, ...]:
        return self.fits if self.method in SEPARATE else (self.full,)

    def _options_for(self, problem: Problem) -> dict[str, Any]:
        """A submodel without random effects has no covariance, so REML and PQL are ML."""
        options = only(EstimatorOptions, self.options)
        if problem.factors or not self.problems[-1].factors:
            return options | {"method": self.estimator}
        method = None if self.estimator in ("reml", *QUASI_METHODS) else self.estimator
        return options | {"method": method, "covariance": "psd"}

    def _fit(self, design: Design) -> Fit:
        try:
            options = self._options_for(design.problem) | only(InferenceOptions, self.options)
            return fit_design(design, **options)
        except LatentScaleError as error:  # `compare` has another use for `method`
            raise type(error)(str(error).replace("method=", "estimator=")) from None

    def _solve_again(self, problems: Sequence[Problem], rng: np.random.Generator) -> CommonScale:
        fits = []
        for problem, first in zip(problems[-len(self._needed) :], self._needed, strict=True):
            fits.append(estimate(problem, start=first.estimate, **self._options_for(problem)))
            if not fits[-1].record.converged:
                raise ConvergenceError(fits[-1].record.message)
        return solve(problems, self.method, rng, fits, self.options["variance"])

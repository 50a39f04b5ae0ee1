"""The estimates of a fit under their names."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from latentscale.arrays import Floats
from latentscale.data.design import Design
from latentscale.errors import ModelError
from latentscale.estimators import Estimate, Record
from latentscale.inference import variance
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import wald_columns
from latentscale.uncertainty.pooling import pool
from latentscale.uncertainty.sampling import Sampling
from latentscale.uncertainty.scale_unit import tested

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False, repr=False)
class Parameters:
    """The attributes of a `Fit`. Each is built when it is asked for.

    If several data sets were pooled, `design` gives only names and `estimate` only means. Any
    result that reads the rows, or is not linear in the estimates, goes through `_pooled`.
    """

    design: Design
    estimate: Estimate
    sampling: Sampling
    points: int | None = None
    clustered_by: str | None = None
    _parts: tuple["Parameters", ...] = field(default=(), kw_only=True)

    @property
    def formula(self) -> str:
        """The formula, as given."""
        return self.design.formula

    @property
    def outcome(self) -> str:
        """The name of the outcome."""
        return self.design.outcome

    @property
    def family(self) -> str:
        """One of "binary", "ordinal" and "linear"."""
        return self.design.problem.family

    @property
    def link(self) -> str:
        """One of "logit", "probit" and "cloglog"; "identity" for a linear model."""
        return "identity" if self.design.problem.is_linear else self.design.problem.link

    @property
    def method(self) -> str:
        """The estimator, as `fit` names it."""
        return self.record.method

    @property
    def inference(self) -> str:
        """Whether errors and tests are "small-sample" or "asymptotic"."""
        return self.sampling.inference

    @property
    def record(self) -> Record:
        """The optimisation's `status`, `message`, `approximation` and `points`."""
        return self.estimate.record

    @property
    def converged(self) -> bool:
        """Whether a maximum was found, on the boundary or inside it."""
        return self.record.converged

    @property
    def on_boundary(self) -> bool:
        """Whether a variance is at zero or a correlation at one."""
        return self.record.status == "boundary"

    @property
    def categories(self) -> list[Any]:
        """The outcome's categories, low to high. The second of two is the event."""
        return list(self.design.categories)

    @property
    def nobs(self) -> int:
        """The number of rows used, or the sum of their weights."""
        return round(np.mean([one.design.problem.frequencies.sum() for one in self._sets]))

    @property
    def n_clusters(self) -> dict[str, int]:
        """The clusters of each grouping factor."""
        pairs = zip(self.design.groups, self.estimate.modes, strict=True)
        return {group.name: len(modes) for group, modes in pairs}

    @property
    def imputations(self) -> int:
        """The completed data sets that were pooled; 0 for ordinary data."""
        return len(self._parts)

    @property
    def _sets(self) -> tuple["Parameters", ...]:
        """The fit to each data set, of which ordinary data are the only one."""
        return self._parts or (self,)

    def _pooled(self, result: Callable[[Any], Result]) -> Result:
        """A result of the one data set or, by Rubin's rules, of them all."""
        return pool(map(result, self._parts), self._complete_df) if self._parts else result(self)

    def _check_one_set(self) -> None:
        if self._parts:
            raise ModelError("That concerns the rows of one data set. Ask it of fit.fits[0].")

    @property
    def _complete_df(self) -> int:
        return max(self.nobs - self.estimate.layout.fixed.stop, 1)

    @cached_property
    def _vector(self) -> Quantity:
        """`estimate.vector` with its sampling error; if pooled, without the roots."""
        if self._parts:
            return self._pooled(lambda one: one._vector[one.estimate.layout.fixed])
        return self.sampling.error_of(self.design.problem, self.estimate)

    @property
    def params(self) -> pd.Series:
        """The fixed effects. Thresholds stand in for the intercept of an ordinal model."""
        return pd.Series(self.estimate.coefficients, index=list(self.design.columns), copy=True)

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        errors = self._vector.se[self.estimate.layout.coefficients]
        return pd.Series(errors, list(self.design.columns))

    @property
    def df(self) -> pd.Series:
        """The degrees of freedom of `bse`; infinite where a test takes the normal distribution."""
        coefficients = tested(self._vector[self.estimate.layout.coefficients])
        return pd.Series(coefficients.df, list(self.design.columns))

    @property
    def tvalues(self) -> pd.Series:
        """`params` over `bse` or, with `scale`, the same in units of the average row's error."""
        return self._wald_table(0.05)["z"].rename(None)

    @property
    def pvalues(self) -> pd.Series:
        """The two-sided p-values of `tvalues`, from Student's distribution on `df`."""
        return self._wald_table(0.05)["p_value"].rename(None)

    @property
    def thresholds(self) -> pd.Series:
        """The thresholds in P(Y <= c) = F(threshold_c - eta); empty unless ordinal."""
        return pd.Series(self.estimate.thresholds, index=self.design.threshold_names, copy=True)

    @property
    def thresholds_se(self) -> pd.Series:
        """The standard errors of `thresholds`."""
        errors = self._vector.se[self.estimate.layout.thresholds]
        return pd.Series(errors, self.design.threshold_names)

    @property
    def nominal_effects(self) -> pd.DataFrame:
        """The effects of the `nominal` columns (rows) at each threshold, signed like `params`."""
        return self._by_threshold(self.estimate.vector)

    @property
    def nominal_effects_se(self) -> pd.DataFrame:
        """The standard errors of `nominal_effects`."""
        return self._by_threshold(self._vector.se)

    @property
    def scale_effects(self) -> pd.Series:
        """The effects of the `scale` columns on the log of the latent error's SD."""
        return pd.Series(self.estimate.scale, list(self.design.scale_columns), copy=True)

    @property
    def scale_effects_se(self) -> pd.Series:
        """The standard errors of `scale_effects`."""
        return pd.Series(
            self._vector.se[self.estimate.layout.scale], list(self.design.scale_columns)
        )

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Wald intervals for `params`, as the columns `ci_low` and `ci_high`."""
        return self._wald_table(alpha)[["ci_low", "ci_high"]]

    def cov_params(self, *, thresholds: bool = False) -> pd.DataFrame:
        """The sampling covariance of `params` and, if asked, all else but the variances."""
        own = self.estimate.layout.fixed if thresholds else self.estimate.layout.coefficients
        names = self.design.parameter_names[own]
        return pd.DataFrame(self._vector[own].covariance, index=names, columns=names)

    @property
    def random_cov(self) -> dict[str, pd.DataFrame]:
        """The covariance matrix of the random effects, by grouping factor."""
        return {
            group.name: pd.DataFrame(matrix, list(group.terms), list(group.terms), copy=True)
            for group, matrix in zip(self.design.groups, self.estimate.covariances, strict=True)
        }

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """The clusters' predicted effects (conditional modes), by grouping factor."""
        return {
            group.name: pd.DataFrame(modes, group.levels, list(group.terms), copy=True)
            for group, modes in zip(self.design.groups, self.estimate.modes, strict=True)
        }

    @property
    def residual_variance(self) -> float:
        """Estimated in a linear model, and otherwise the link's pi^2 / 3, 1 or pi^2 / 6.

        With `scale`, it is that of the row that the summary describes.
        """
        return float(self.estimate.residual_variance)

    @property
    def latent_variance(self) -> variance.LatentVariance:
        """The variance of the latent response, in its `fixed`, `random` and `residual` parts."""
        parts = self._pooled(lambda one: np.hstack(astuple(one._latent_variance))).tolist()
        return variance.LatentVariance(parts[0], tuple(parts[1:-1]), parts[-1])

    @property
    def _latent_variance(self) -> variance.LatentVariance:
        return variance.latent_variance(self.design.problem, self.estimate)

    @property
    def icc(self) -> pd.Series:
        """Each grouping factor's share of the latent variance that the predictors leave.

        Random slopes count at their average over the rows. With nested factors, two members of
        one inner cluster correlate by the sum of its share and those of the factors around it.
        """
        shares = self._pooled(
            lambda one: np.array(variance.plain_variance(one.design.problem, one.estimate).icc)
        )
        return pd.Series(shares, index=list(self.n_clusters), dtype=float)

    @property
    def r_squared(self) -> pd.Series:
        """Latent R-squared, `marginal` for the fixed effects and `conditional` with the random."""
        parts = self.latent_variance
        return pd.Series(
            {"marginal": parts.marginal_r_squared, "conditional": parts.conditional_r_squared}
        )

    @property
    def has_likelihood(self) -> bool:
        """Whether the estimates maximise `llf`, as those by "ml" and a linear model's do."""
        maximum = self.method == "ml" or self.design.problem.is_linear
        return maximum and not (self.design.survey or self.imputations)

    @property
    def can_profile(self) -> bool:
        """Whether there are variance components with profile-likelihood intervals."""
        valid = not any(one.indefinite for one in self._sets)
        return self.method in ("ml", "reml") and bool(self.design.groups) and valid

    @property
    def indefinite(self) -> bool:
        """Whether `covariance="sas"` gave a matrix that no random effects can have."""
        return any(
            np.linalg.eigvalsh(matrix)[0] < -1e-12 * np.abs(matrix).max()
            for matrix in self.estimate.covariances
        )

    @property
    def llf(self) -> float | None:
        """The log-likelihood at the estimates, with all constants and without any penalty.

        That of a linear model by REML is restricted. A survey's is a pseudo-likelihood.
        Quasi-likelihood and pooled fits have None.
        """
        return self.estimate.loglik

    @property
    def n_parameters(self) -> int:
        """The parameters estimated, variances and covariances included."""
        covariances = sum(int(factor.free.sum()) for factor in self.design.problem.factors)
        return len(self.design.parameter_names) + covariances + (self.design.problem.is_linear)

    @property
    def aic(self) -> float | None:
        """Akaike's criterion; None unless the fit `has_likelihood`."""
        return self._criterion(2)

    @property
    def bic(self) -> float | None:
        """Schwarz's criterion, counting `nobs` observations; None where `aic` is."""
        return self._criterion(np.log(self.nobs))

    def _criterion(self, penalty: float) -> float | None:
        if self.llf is None or not self.has_likelihood:
            return None
        return float(penalty * self.n_parameters - 2 * self.llf)

    def _wald_table(self, alpha: float) -> pd.DataFrame:
        coefficients = self._vector[self.estimate.layout.coefficients]
        return pd.DataFrame(wald_columns(coefficients, alpha), list(self.design.columns))

    def _by_threshold(self, vector: Floats) -> pd.DataFrame:
        names, cuts = list(self.design.nominal_columns), self.design.threshold_names
        return pd.DataFrame(vector[self.estimate.layout.nominal], index=names, columns=cuts)

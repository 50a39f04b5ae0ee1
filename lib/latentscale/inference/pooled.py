"""One model's fits to several completed data sets, as a single `Fit`."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes

from latentscale.arrays import Floats
from latentscale.data.imputations import check_alike, rows_line_up
from latentscale.errors import DataError, ModelError
from latentscale.estimators import Estimate
from latentscale.inference.parameters import Parameters
from latentscale.inference.probabilities import Kind
from latentscale.inference.result import Fit
from latentscale.inference.tables import sds_and_correlations
from latentscale.inference.variance import LatentVariance
from latentscale.uncertainty.delta import Quantity, stack
from latentscale.uncertainty.intervals import critical_value
from latentscale.uncertainty.pooling import missing_information, pool, pooled_limits


@dataclass(frozen=True, eq=False, repr=False)
class PooledFit(Fit):
    """What `fit` returns for completed data sets: a `Fit` whose results follow Rubin's rules.

    Its tables have the column `fmi`, the fraction of missing information. It has no likelihood.
    """

    _: KW_ONLY
    fits: tuple[Fit, ...]
    """The fit to each data set, for residuals and other checks."""

    @property
    def imputations(self) -> int:
        return len(self.fits)

    @property
    def fmi(self) -> pd.Series:
        """The fraction of missing information about each of `params`."""
        own = self._vector[self.estimate.layout.coefficients]
        return pd.Series(missing_information(own), list(self.design.columns))

    def pool(self, parts: Sequence[Quantity]) -> Quantity:
        """Rubin's rules, for a quantity from each data set."""
        if len({part.value.shape for part in parts}) > 1:
            raise DataError("A predictor has two values in some data sets and more in others.")
        return pool(parts, max(self.nobs - self.estimate.layout.fixed.stop, 1))

    def _pooled(self, statistic: Callable[[Parameters], Quantity]) -> Quantity:
        return self.pool(list(map(statistic, self.fits)))

    @cached_property
    def _vector(self) -> Quantity:
        return self.pool(
            [_turned(fit._vector, fit.estimate, self.fits[0].estimate) for fit in self.fits]
        )

    def _variance_limits(self, alpha: float) -> tuple[Floats, ...] | None:
        own = [limits for fit in self.fits if (limits := fit._variance_limits(alpha))]
        if len(own) < len(self.fits):
            return None
        results, quantile = [], critical_value(alpha, len(self.fits) - 1)
        for at, limits in enumerate(zip(*own, strict=True)):
            values = [sds_and_correlations(fit.estimate.covariances[at]) for fit in self.fits]
            sd = np.eye(len(values[0]), dtype=bool)[..., None]
            pooled = pooled_limits(np.nan_to_num(values), np.array(limits), quantile)
            results.append(np.clip(pooled, np.where(sd, 0, -1), np.where(sd, np.inf, 1)))
        return tuple(results)

    @property
    def latent_variance(self) -> LatentVariance:
        parts = [fit.latent_variance for fit in self.fits]
        fixed, residual = np.mean([(one.fixed, one.residual) for one in parts], axis=0).tolist()
        return LatentVariance(
            fixed, tuple(np.mean([one.random for one in parts], axis=0)), residual
        )

    def robust(self, cluster: Any = None) -> "PooledFit":
        """Each fit with cluster-robust errors, pooled."""
        return pooled_fit([fit.robust(cluster) for fit in self.fits])

    def predict(self, data: Any = None, kind: Kind = "population") -> pd.DataFrame:
        """The mean of the fits' predictions. Without `data`, the sets' rows must line up."""
        if data is None and not rows_line_up([fit.design for fit in self.fits]):
            raise DataError("The data sets' rows do not line up. Sort them alike, or give data.")
        tables = [fit.predict(data, kind) for fit in self.fits]
        return pd.DataFrame(np.mean(tables, axis=0), tables[0].index, tables[0].columns)

    def prediction_table(
        self, data: Any = None, kind: Kind = "population", alpha: float = 0.05
    ) -> pd.DataFrame:
        """As for one fit. The rows must be given, as the fitted ones differ between data sets."""
        if data is None or kind == "cluster":
            self._refuse()
        return super().prediction_table(data, kind, alpha)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ModelError(
            "That concerns the rows of one data set. Ask it of one fit, as fit.fits[0]."
        )

    simulate = residuals = plot_residuals = _refuse


def pooled_fit(fits: Sequence[Fit]) -> PooledFit:
    """Pool the fits of one model."""
    check_alike([fit.design for fit in fits])
    first, estimates = fits[0], [fit.estimate for fit in fits]
    vectors = np.array(
        [_turned(Quantity(one.vector), one, first.estimate).value for one in estimates]
    )

    def stacked(name: str) -> list[Floats]:
        return list(map(np.array, zip(*(getattr(one, name) for one in estimates), strict=True)))

    def total(values: Floats, covariances: Floats) -> Floats:
        apart = values - values.mean(axis=0)
        between = np.einsum("m...a,m...b->...ab", apart, apart) / (len(fits) - 1)
        return covariances.mean(axis=0) + (1 + 1 / len(fits)) * between

    inside = all(one.record.status == "converged" for one in estimates)
    estimate = replace(
        first.estimate.with_vector(vectors.mean(axis=0)),
        covariances=tuple(one.mean(axis=0) for one in stacked("covariances")),
        vcov=total(vectors, np.array([one.vcov for one in estimates])),
        modes=tuple(one.mean(axis=0) for one in stacked("modes")),
        mode_covariances=tuple(map(total, stacked("modes"), stacked("mode_covariances"))),
        residual_variance=float(np.mean([one.residual_variance for one in estimates])),
        loglik=None,
        record=replace(first.record, status="converged" if inside else "boundary"),
    )
    return PooledFit(
        first.design, estimate, first.sampling, first.points, first.clustered_by, fits=tuple(fits)
    )


def _turned(vector: Quantity, own: Estimate, first: Estimate) -> Quantity:
    """A fit's vector with each root turned towards the first fit's, which keeps its covariance."""
    parts = [vector[own.layout.fixed]]
    for entries, root, target in zip(own.layout.roots, own.roots, first.roots, strict=True):
        turn = np.kron(np.eye(len(root)), orthogonal_procrustes(root, target)[0].T)
        parts.append(vector[entries.ravel()].dot(turn))
    return stack(parts)

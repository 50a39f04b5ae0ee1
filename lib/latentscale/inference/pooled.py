"""One model's fits to several completed data sets, as a single `Fit`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import pandas as pd

from latentscale.data.imputations import own_columns, rows_line_up
from latentscale.errors import DataError
from latentscale.inference.probabilities import Kind
from latentscale.inference.result import Fit
from latentscale.uncertainty.pooling import mean_estimate


@dataclass(frozen=True, eq=False, repr=False)
class PooledFit(Fit):
    """What `fit` returns for completed data sets: a `Fit` whose results follow Rubin's rules.

    Its tables have the column `fmi`, the fraction of missing information. It has no likelihood.
    """

    _tables: Sequence[pd.DataFrame] = field(default=(), kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": ()}  # a pickle holds no column that the model does not use

    @property
    def fits(self) -> tuple[Fit, ...]:
        """The fit to each data set, for residuals and other checks."""
        return cast(tuple[Fit, ...], self._parts)

    @property
    def fmi(self) -> pd.Series:
        """The fraction of missing information about each of `params`."""
        return self._wald_table(0.05)["fmi"].rename(None)

    def robust(self, cluster: Any = None) -> "PooledFit":
        """Each fit with cluster-robust errors, pooled. Each has its own data set's clusters."""
        pairs = zip(self.fits, self._clusters(cluster), strict=True)
        return pooled_fit([fit.robust(own) for fit, own in pairs], self._tables)

    def _clusters(self, cluster: Any) -> list[Any]:
        return own_columns(cluster, self._tables, [fit.design for fit in self.fits])

    def predict(self, data: Any = None, kind: Kind = "population") -> pd.DataFrame:
        """The mean of the fits' predictions. Without `data`, the sets' rows must line up."""
        if data is None and not rows_line_up([fit.design for fit in self.fits]):
            raise DataError("The data sets' rows do not line up. Sort them alike, or give data.")
        first = self.fits[0].predict(data, kind)
        return 0 * first + self._pooled(lambda fit: fit.predict(data, kind).to_numpy())


def pooled_fit(fits: Sequence[Fit], tables: Sequence[pd.DataFrame] = ()) -> PooledFit:
    """Pool the fits of one model to these data sets."""
    first, estimate = fits[0], mean_estimate([fit.estimate for fit in fits])
    settings = first.sampling, first.points, first.clustered_by
    return PooledFit(first.design, estimate, *settings, _parts=tuple(fits), _tables=tables)

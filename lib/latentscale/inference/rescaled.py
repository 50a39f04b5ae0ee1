"""A fit's estimates on a chosen latent scale."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property

import pandas as pd

from latentscale.inference import tables
from latentscale.inference.parameters import Parameters
from latentscale.inference.standardisation import standardised
from latentscale.inference.summary import printable
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.pooling import mean_estimate


@dataclass(frozen=True, eq=False, repr=False)
class Rescaled(Parameters):
    """What `Fit.rescale` returns: the attributes of a `Fit`, for a multiple of its latent response.

    Standard errors allow for the scale being estimated, except that a linear model's variance
    components count as known. Probabilities and odds ratios do not depend on the scale, so those
    come from the fit itself.
    """

    _: KW_ONLY
    factor: float
    """What the coefficients, thresholds and SDs were multiplied by."""
    _scaled: Quantity

    @cached_property
    def _vector(self) -> Quantity:
        return self._scaled

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """One row per parameter, as in `Fit.tidy`, with the residual SD."""
        return tables.tidy(self, tables.variance_table(self, None, residual=True), alpha)

    def __repr__(self) -> str:
        table = self.tidy()[["component", "group", "term", "estimate", "se"]].fillna({"group": ""})
        table[["group", "term"]] = table[["group", "term"]].map(printable)
        return (
            f"{printable(self.formula)}, times {self.factor:.4g} for a latent variance of "
            f"{self.latent_variance.total:.4g}\n"
            f"{table.to_string(index=False, na_rep='', float_format='{:.4g}'.format)}"
        )


def rescale(fit: Parameters, variance: float = 1.0) -> Rescaled:
    """The estimates on the scale where the latent response has this variance (Bauer, 2006)."""
    scaled = {one: _rescaled(one, variance) for one in fit._sets}
    if not fit.imputations:
        return scaled[fit]
    parts = tuple(scaled.values())
    return replace(
        parts[0],
        estimate=mean_estimate([one.estimate for one in parts]),
        factor=fit._pooled(lambda one: scaled[one].factor),
        _scaled=fit._pooled(lambda one: scaled[one]._vector[one.estimate.layout.fixed]),
        _parts=parts,
    )


def _rescaled(fit: Parameters, variance: float) -> Rescaled:
    estimate, vector, factor = standardised(fit.design.problem, fit.estimate, fit._vector, variance)
    settings = fit.sampling, fit.points, fit.clustered_by
    return Rescaled(fit.design, estimate, *settings, factor=factor, _scaled=vector)

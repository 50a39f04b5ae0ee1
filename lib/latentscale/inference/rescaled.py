"""A fit's estimates on a chosen latent scale."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import pandas as pd

from latentscale.inference import tables
from latentscale.inference.parameters import Parameters
from latentscale.inference.standardisation import standardised
from latentscale.uncertainty.delta import Quantity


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
        return (
            f"{self.formula}, times {self.factor:.4g} for a latent variance of "
            f"{self.latent_variance.total:.4g}\n"
            f"{table.to_string(index=False, na_rep='', float_format='{:.4g}'.format)}"
        )


def rescale(fit: Parameters, variance: float = 1.0) -> Rescaled:
    """The estimates on the scale where the latent response has this variance (Bauer, 2006)."""
    estimate, vector, factor = standardised(fit.design.problem, fit.estimate, fit._vector, variance)
    return Rescaled(
        fit.design,
        estimate,
        fit.sampling,
        fit.points,
        fit.clustered_by,
        factor=factor,
        _scaled=vector,
    )

"""The choice of how estimates get their sampling error."""

from dataclasses import dataclass, replace
from typing import Self

from latentscale.arrays import Ints
from latentscale.errors import ModelError
from latentscale.estimators import Estimate, Problem
from latentscale.uncertainty.delta import Quantity, from_covariance
from latentscale.uncertainty.sandwich import Units
from latentscale.uncertainty.scale_unit import in_unit
from latentscale.uncertainty.small_sample import small_sample

INFERENCES = ("small-sample", "asymptotic")


@dataclass(frozen=True, eq=False)
class Sampling:
    """Model-based or `robust` errors, by one of the `INFERENCES`."""

    inference: str
    robust: bool = False
    codes: Ints | None = None
    """(n,) the clusters of robust errors; None where they are by observation."""
    strata: Ints | None = None
    """As in `Units`, for a survey's design-based errors."""
    plain: bool = False
    """Whether those are the plain linearisation, as where no term varies mostly between units."""

    def __post_init__(self) -> None:
        if self.inference not in INFERENCES:
            raise ModelError(
                f'inference must be "small-sample" or "asymptotic", not {self.inference!r}.'
            )

    @property
    def small_sample(self) -> bool:
        return self.inference == "small-sample"

    @property
    def corrected(self) -> bool:
        """Whether a sandwich allows for each unit's leverage."""
        return self.small_sample and not self.plain

    def take(self, rows: Ints) -> Self:
        """The same for some rows."""
        return self if self.codes is None else replace(self, codes=self.codes[rows])

    def units(self, problem: Problem) -> Units:
        """The independent units of a problem's sample."""
        return Units(problem, self.codes, self.robust and not self.small_sample, self.strata)

    def error_of(self, problem: Problem, fitted: Estimate, name: str = "fit") -> Quantity:
        """`fitted.vector` with its error. Model-based errors of different names are independent."""
        if self.robust:
            vector = self.units(problem).sandwich(problem, fitted, corrected=self.corrected)
        elif self.small_sample:
            vector = small_sample(problem, fitted, name)
        else:
            return from_covariance(fitted.vector, fitted.vcov, name)
        if problem.scale is None or problem.is_linear or not self.small_sample:
            return vector
        slopes, scale = fitted.vector, fitted.layout.scale
        slopes[scale] = 0.0
        return in_unit(vector, slopes, vector[scale].dot(problem.average_shares @ problem.scale))


ASYMPTOTIC = Sampling("asymptotic")

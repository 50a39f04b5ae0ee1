"""One condition of a study of the Bauer-Sterba model, as a params file declares it."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, model_validator

from latentscale.errors import LatentScaleError
from latentscale.simulation import check_size
from latentscale.simulation.bauer_sterba import Population, check_covariance
from latentscale.simulation.categories import check_probabilities


def _checked_by(check: Callable[[Any], object]) -> AfterValidator:
    def validate(value: Any) -> Any:
        try:
            check(value)
        except LatentScaleError as error:  # pydantic names the key only for a ValueError
            raise ValueError(str(error)) from error
        return value

    return AfterValidator(validate)


class Condition(BaseModel):
    """The design factors, and the values of `Population` that they and the settings carry."""

    clusters: int = Field(ge=4)
    cluster_size: int = Field(ge=2)
    categories: int
    shape: str
    random_effect_size: str
    probabilities: Annotated[list[float], _checked_by(check_probabilities)]
    covariance: Annotated[list[list[float]], _checked_by(check_covariance)]
    gamma10: FiniteFloat
    gamma01: FiniteFloat
    gamma11: FiniteFloat
    x_mean: FiniteFloat
    w_mean: FiniteFloat

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(self.probabilities) != self.categories:
            raise ValueError(
                f"{self.categories} categories need as many probabilities, "
                f"not {len(self.probabilities)}."
            )
        check_size(self.clusters, self.cluster_size)
        return self

    def population(self) -> Population:
        """The model that this condition draws from."""
        coefficients = (self.gamma10, self.gamma01, self.gamma11)
        means: dict[str, Any] = {"x_mean": self.x_mean, "w_mean": self.w_mean}
        return Population(self.probabilities, self.covariance, coefficients, **means)

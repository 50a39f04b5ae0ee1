"""One condition of a study of the Bauer-Sterba model, as a params file declares it."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, model_validator

from latentscale.errors import LatentScaleError
from latentscale.estimators.links import LinkName
from latentscale.simulation import Label, check_size
from latentscale.simulation.bauer_sterba import (
    MAX_SIZE_CV,
    Population,
    check_covariance,
    unequal_sizes,
)
from latentscale.simulation.categories import check_probabilities
from latentscale.simulation.fitting import ESTIMATORS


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
    shape: Label
    random_effect_size: Label
    effect_size: Label
    probabilities: Annotated[list[float], _checked_by(check_probabilities)]
    covariance: Annotated[list[list[float]], _checked_by(check_covariance)]
    gamma10: FiniteFloat
    gamma01: FiniteFloat
    gamma11: FiniteFloat
    x_mean: FiniteFloat
    w_mean: FiniteFloat
    link: LinkName = "logit"
    x_between: float = Field(0.0, ge=0, lt=1)
    size_cv: float = Field(0.0, ge=0, le=MAX_SIZE_CV)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(self.probabilities) != self.categories:
            raise ValueError(
                f"{self.categories} categories need as many probabilities, "
                f"not {len(self.probabilities)}."
            )
        check_size(self.clusters, self.cluster_size)
        if self.size_cv:
            unequal_sizes(self.clusters, self.cluster_size, self.size_cv)
        return self

    def population(self) -> Population:
        """The model that this condition draws from."""
        coefficients = (self.gamma10, self.gamma01, self.gamma11)
        others = self.model_dump(include={"link", "x_mean", "w_mean", "x_between", "size_cv"})
        return Population(self.probabilities, self.covariance, coefficients, **others)

    def check_estimator(self, name: str) -> None:
        """Refuse one that cannot fit this outcome."""
        if name in ESTIMATORS:
            ESTIMATORS[name].check(self.categories)

"""The arguments of `advise`, each checked on its own."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError

from latentscale.errors import ModelError
from latentscale.estimators.links import LinkName
from latentscale.limits import MAX_REPLICATIONS, MAX_SIMULATED_ROWS

FEWEST_CLUSTERS = 5

# A latent variance beyond this leaves no variation in the outcome within a cluster.
_LARGEST_VARIANCE = 400


def _as_list(value: Any) -> Any:
    """One value stands for a list of one."""
    return np.atleast_1d(np.asarray(value, dtype=object)).tolist()


_Listed = BeforeValidator(_as_list)
_Clusters = Annotated[int, Field(ge=FEWEST_CLUSTERS, le=MAX_SIMULATED_ROWS)]
_Size = Annotated[int, Field(ge=1, le=MAX_SIMULATED_ROWS)]
_Variance = Annotated[float, Field(ge=0, le=_LARGEST_VARIANCE)]
_Share = Annotated[float, Field(gt=0, lt=1)]


class Request(BaseModel):
    """The bounds on `advise`'s arguments. None stands for an argument not given."""

    clusters: _Clusters | None
    cluster_size: Annotated[list[_Size], _Listed, Field(min_length=1)] | None
    probabilities: Annotated[list[FiniteFloat], _Listed] | None
    effects: dict[str, FiniteFloat] | None
    intercept_variance: _Variance | None
    icc: Annotated[float, Field(ge=0, le=0.99)] | None
    slope_variance: _Variance | None
    correlation: Annotated[float, Field(ge=-1, le=1)] | None
    binary: Annotated[list[Literal["within", "between"]], _Listed] | None
    link: LinkName | None
    test: str | None
    power: _Share
    alpha: _Share
    curve: Annotated[list[_Clusters], _Listed] | None
    points: Annotated[int, Field(ge=1)] | None
    inference: Literal["small-sample", "asymptotic"]
    replications: Annotated[int, Field(ge=10, le=MAX_REPLICATIONS)]
    seed: Annotated[int, Field(ge=0)]

    @classmethod
    def checked(cls, **arguments: Any) -> Self:
        """The request, or a `ModelError` that names the first argument at fault."""
        try:
            request = cls(**arguments)
        except ValidationError as error:
            first = error.errors()[0]
            given = repr(first["input"])[:60]
            cause = first["msg"].removeprefix("Input ")
            raise ModelError(f"{first['loc'][0]}: {given} will not do. It {cause}.") from None
        if request.power <= request.alpha:
            raise ModelError(
                f"The target power ({request.power}) must be above alpha ({request.alpha}), "
                "which a test reaches with no effect at all."
            )
        return request

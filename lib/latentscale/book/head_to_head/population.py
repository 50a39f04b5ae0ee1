"""The population of the head-to-head study, in which y* is known.

In units of the latent error's SD, person i of cluster j has

    y* = 0.5 x + 0.5 w + 0.8 m + u0 + u1 x + e,

where x varies within clusters, w between them, and m is the variable that the submodel omits.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import ndtri

from latentscale.arrays import Floats
from latentscale.estimators import LINKS, Factor, Problem
from latentscale.limits import MAX_CATEGORIES
from latentscale.simulation import check_size

KEPT_EFFECT, OMITTED_EFFECT = 0.5, 0.8
X_BETWEEN = 0.2
"""The share of x's variance that lies between clusters."""

SLOPE_VARIANCE, MEDIATOR_SLOPE_VARIANCE = 0.15, 0.1
"""With random slopes: the variance of u1, and that of m's own slope on x."""

_BETWEEN = {"person": 0.0, "both": 0.5, "cluster": 1.0}


@dataclass(frozen=True)
class NestedPair:
    """The submodel and the full model of one sample, and the y* behind its outcome."""

    problems: tuple[Problem, Problem]
    response: Floats


class HeadToHead(BaseModel):
    """One cell of the design."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    clusters: int = Field(ge=5)
    cluster_size: int = Field(ge=2)
    icc: float = Field(gt=0, lt=1)
    """u0's share of the variance of u0 + e."""
    omitted: Literal["normal", "uniform", "binary", "skewed"]
    """The distribution of what is m's own."""
    level: Literal["person", "both", "cluster"]
    """Where that varies. A cluster-level m depends on w, and any other on x."""
    correlation: float = Field(gt=-1, lt=1)
    """Of m with the predictor on which it depends, the *key* predictor."""
    slopes: Literal["none", "kept", "dropped"]
    """Whether x has a random slope, and if so whether the submodel keeps it."""
    link: Literal["logit", "probit"]
    categories: int = Field(ge=2, le=MAX_CATEGORIES)

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_size(self.clusters, self.cluster_size)
        if self.level == "cluster" and self.slopes != "none":
            raise ValueError("a cluster-level omitted variable has no slope on x: use slopes: none")
        return self

    @property
    def key(self) -> int:
        """The key predictor's position among x and w."""
        return int(self.level == "cluster")

    @property
    def population(self) -> dict[str, float]:
        """The values that the linear models of y* approach, on the scale of the full fit.

        A submodel that drops a random slope is misspecified, and its variances have no closed form.
        """
        unit, between = LINKS[self.link].variance, _BETWEEN[self.level]
        direct, indirect = KEPT_EFFECT, OMITTED_EFFECT * self.correlation
        omitted = unit * OMITTED_EFFECT**2 * (1 - self.correlation**2)
        effects = {"total": direct + indirect, "direct": direct, "indirect": indirect}
        values = {name: effect * unit**0.5 for name, effect in effects.items()}
        values["other"] = values["direct"]
        if self.slopes != "dropped":
            values["intercept_variance"] = unit * self.icc / (1 - self.icc) + between * omitted
            values["intercept_change"] = -between * omitted
            values["residual_variance"] = unit + (1 - between) * omitted
        if self.slopes == "kept":
            mediated = OMITTED_EFFECT**2 * MEDIATOR_SLOPE_VARIANCE
            values["slope_variance"] = unit * (SLOPE_VARIANCE + mediated)
        return values

    def draw(self, rng: np.random.Generator) -> NestedPair:
        codes = np.repeat(np.arange(self.clusters), self.cluster_size)
        n, link, sloped = len(codes), LINKS[self.link], self.slopes != "none"

        def by_cluster(variance: float) -> Floats:
            return rng.normal(0, variance**0.5, self.clusters)[codes]

        x, w = by_cluster(X_BETWEEN) + rng.normal(0, (1 - X_BETWEEN) ** 0.5, n), by_cluster(1.0)
        between = _BETWEEN[self.level]
        own = between**0.5 * self._own(rng, self.clusters)[codes]
        own += (1 - between) ** 0.5 * self._own(rng, n)
        m = self.correlation * (x, w)[self.key] + (1 - self.correlation**2) ** 0.5 * own
        m += by_cluster(sloped * MEDIATOR_SLOPE_VARIANCE) * x
        eta = KEPT_EFFECT * (x + w) + OMITTED_EFFECT * m
        eta += by_cluster(self.icc / (1 - self.icc)) + by_cluster(sloped * SLOPE_VARIANCE) * x
        response = link.variance**0.5 * eta + link.ppf(rng.random(n))

        # Cut-points that would give equal categories if y* were normal with an SD of 1.8.
        shares = np.arange(1, self.categories) / self.categories
        y = np.searchsorted(1.8 * link.variance**0.5 * ndtri(shares), response)
        y = np.unique(y, return_inverse=True)[1]
        ones, binary = np.ones(n), self.categories == 2
        design, z = np.column_stack([ones, x, w, m][1 - binary :]), np.column_stack([ones, x])
        factor = Factor(codes, z[:, : 1 + sloped])
        full = Problem("binary" if binary else "ordinal", y, design, (factor,), self.link)
        kept = Factor(codes, z[:, : 1 + (self.slopes == "kept")])
        return NestedPair((replace(full, x=design[:, :-1], factors=(kept,)), full), response)

    def _own(self, rng: np.random.Generator, size: int) -> Floats:
        """Draws with mean 0 and variance 1."""
        match self.omitted:
            case "normal":
                return rng.standard_normal(size)
            case "uniform":
                return rng.uniform(-(3**0.5), 3**0.5, size)
            case "binary":
                return rng.choice([-1.0, 1.0], size)
            case "skewed":
                return rng.exponential(size=size) - 1

"""Veilahti's simulations, reconstructed: the paper leaves out much of both designs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from latentscale.arrays import Floats
from latentscale.book.veilahti.pairs import (
    ADJUSTMENTS,
    FULL,
    BinaryData,
    PaperLink,
    Specification,
    construction_rows,
)
from latentscale.book.veilahti.variants import VARIANTS, variant_rows
from latentscale.estimators import LINKS
from latentscale.limits import MAX_SIMULATED_ROWS
from latentscale.simulation import check_size

Distribution = Literal["normal", "uniform", "binary"]

DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "uniform": lambda rng, n: rng.uniform(-math.sqrt(3), math.sqrt(3), n),
    "binary": lambda rng, n: rng.choice([-1.0, 1.0], n),
}
"""Draws with mean 0 and variance 1."""

_ASSORTED = (("normal", 1.0), ("uniform", 12**-0.5), ("binary", 0.5))
"""Distributions and their SDs when left unstandardised: N(0, 1), U(-.5, .5) and +-.5."""

INDEPENDENT = "without x3"
"""The two-level submodel in which nothing should change."""

NO_SLOPE = ", no random slope"
"""Ends the name of a submodel that drops the random slope too."""

SUBMODEL, ORTHOGONAL = "submodel", "orthogonal"
"""A submodel of predictors as drawn, and one whose predictors are orthogonal to those omitted."""

ONE_LEVEL_ESTIMATORS = ("latent-fixed",)
"""Without contexts the two adjustments are the same."""

TWO_LEVEL_ESTIMATORS = (*ADJUSTMENTS, "posterior", *VARIANTS)


def residuals(values: Floats, design: Floats) -> Floats:
    """What least squares on `design` (..., n, p) leaves of `values` (..., n, k)."""
    return values - design @ (np.linalg.pinv(design) @ values)


def equation(x: Mapping[int, Floats]) -> Floats:
    """The paper's latent variable, from x1 to x10."""
    return np.sum([x[k] for k in range(1, 9)], axis=0) + x[1] * (x[9] + x[10])


class OneLevel(BaseModel):
    """y* = coefficient (x1 + x2 + ...) + e, of which the submodel keeps the first `kept`."""

    distribution: Distribution
    coefficient: FiniteFloat
    kept: int = Field(ge=1)
    predictors: int = Field(ge=2, le=20)
    observations: int = Field(ge=100, le=MAX_SIMULATED_ROWS // 20)
    link: PaperLink

    @model_validator(mode="after")
    def _omits_something(self) -> Self:
        if self.kept >= self.predictors:
            raise ValueError(f"kept must be below predictors ({self.predictors}).")
        return self

    @property
    def full(self) -> Specification:
        return Specification(FULL, tuple(f"x{i + 1}" for i in range(self.predictors)))

    def draw(self, rng: np.random.Generator) -> BinaryData:
        """One sample."""
        n = self.observations
        columns = {name: DISTRIBUTIONS[self.distribution](rng, n) for name in self.full.terms}
        error = rng.standard_normal(n) if self.link == "probit" else rng.logistic(size=n)
        latent = self.coefficient * sum(columns.values()) + error
        return BinaryData((latent > 0).astype(np.int64), columns, self.link)

    def rows(self, sample: BinaryData, estimator: str, rng: np.random.Generator) -> list[dict]:
        """The full model, the submodel, and the submodel made orthogonal to what it omits.

        Replacing the kept predictors by their residuals on the omitted ones changes neither the
        full model's fitted values nor its coefficients for them, so one y* serves all three.
        """
        submodel = Specification(SUBMODEL, self.full.terms[: self.kept])
        omitted = sample.problem(Specification("omitted", self.full.terms[self.kept :])).x
        apart = residuals(sample.problem(submodel).x[:, 1:], omitted)
        orthogonal = replace(sample, columns=dict(zip(submodel.terms, apart.T, strict=True)))
        pairs = [(sample, self.full), (sample, submodel)]
        pairs += [(orthogonal, submodel._replace(name=ORTHOGONAL))]
        return construction_rows(sample, self.full, pairs, estimator, rng)


_OBSERVED = (1, 2, 3, 6, 7)

Omitted = Annotated[list[Literal["x2", "x3", "x6", "x7"]], Field(min_length=1)]


class TwoLevels(BaseModel):
    """y* = constant + x1 + ... + x8 + x1 (x9 + x10), where x6 to x10 belong to the context.

    The full model observes x1, x2, x3, x6 and x7. That leaves x4 + x5 as the error, x8 as the
    random intercept and x9 + x10 as the random slope of x1; these five are normal. But where the
    `distribution` is "assorted", each sample draws one of `_ASSORTED` for each of the ten.
    """

    contexts: int = Field(ge=10)
    context_size: int = Field(ge=5)
    distribution: Distribution | Literal["assorted"]
    constant: FiniteFloat
    omitted: list[Omitted]
    redraws: int = Field(ge=1, le=100)
    link: PaperLink = "probit"
    varied: bool = False
    """Each sample observes any two of x6 to x10, and calls them x6 and x7."""
    orthogonal: bool = False
    """In each sample, x3 is exactly uncorrelated with the other observed predictors."""

    def model_post_init(self, _: object) -> None:
        check_size(self.contexts, self.context_size)

    @property
    def models(self) -> list[Specification]:
        """The full model, the `INDEPENDENT` one, and each of `omitted` with and without slope."""
        terms = ("x1", "x2", "x3", "x6", "x7")
        models = [Specification(FULL, terms, "x1")]
        models += [Specification(INDEPENDENT, ("x1", "x2", "x6", "x7"), "x1")]
        for gap in self.omitted:
            name, kept = f"without {' and '.join(gap)}", tuple(t for t in terms if t not in gap)
            models += [Specification(name, kept, "x1"), Specification(name + NO_SLOPE, kept)]
        return list(dict.fromkeys(models))

    def draw(self, rng: np.random.Generator) -> BinaryData:
        """One sample. Rows fall into the contexts at random, so `context_size` is an average."""
        n = self.contexts * self.context_size
        drawn = np.sort(rng.integers(self.contexts, size=n))
        codes = np.unique(drawn, return_inverse=True)[1]
        observed = (1, 2, 3, *rng.permutation(range(6, 11))[:2]) if self.varied else _OBSERVED
        x, sds = {}, {}
        for number in range(1, 11):
            name, sds[number] = self._distribution_of(number in observed, rng)
            values = sds[number] * DISTRIBUTIONS[name](rng, n if number <= 5 else self.contexts)
            x[number] = values if number <= 5 else values[codes]
        if self.orthogonal:
            others = np.column_stack([np.ones(n), *(x[k] for k in observed if k != 3)])
            x[3] = residuals(x[3], others)
        latent = self.constant + equation(x)
        latent *= math.sqrt(LINKS[self.link].variance) / math.hypot(sds[4], sds[5])
        columns = {f"x{name}": x[k] for name, k in zip(_OBSERVED, observed, strict=True)}
        y = (latent > 0).astype(np.int64)
        return BinaryData(y, columns, self.link, codes, correlated=False, latent=latent)

    def rows(self, sample: BinaryData, estimator: str, rng: np.random.Generator) -> list[dict]:
        """Every model on one y*, as `draw` 1. Later draws of y* serve the first two models only."""
        models = self.models
        if estimator not in ADJUSTMENTS:
            labels = {"estimator": estimator, "draw": 1}
            return [row | labels for row in variant_rows(sample, models, estimator, rng)]
        pairs = [(sample, model) for model in models]
        draws = [pairs] + [pairs[:2]] * (self.redraws - 1)
        return [
            row | {"draw": draw}
            for draw, some in enumerate(draws, start=1)
            for row in construction_rows(sample, models[0], some, estimator, rng)
        ]

    def _distribution_of(self, observed: bool, rng: np.random.Generator) -> tuple[str, float]:
        if self.distribution == "assorted":
            return _ASSORTED[rng.integers(len(_ASSORTED))]
        return self.distribution if observed else "normal", 1.0

"""Veilahti's simulations, reconstructed: the paper leaves out much of both designs."""

import math
from collections.abc import Callable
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
    failure,
    named,
)
from latentscale.comparison.methods import solve
from latentscale.errors import ConvergenceError
from latentscale.limits import MAX_SIMULATED_ROWS
from latentscale.simulation import check_size

Distribution = Literal["normal", "uniform", "binary"]

DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "uniform": lambda rng, n: rng.uniform(-math.sqrt(3), math.sqrt(3), n),
    "binary": lambda rng, n: rng.choice([-1.0, 1.0], n),
}
"""Draws with mean 0 and variance 1."""

SUBMODEL, ORTHOGONAL = "submodel", "orthogonal"
"""A submodel of predictors as drawn, and one whose predictors are orthogonal to those omitted."""

ONE_LEVEL_ESTIMATORS = ("latent-fixed",)
"""Without contexts the two adjustments are the same."""

TWO_LEVEL_ESTIMATORS = (*ADJUSTMENTS, "posterior")


def residuals(values: Floats, design: Floats) -> Floats:
    """What least squares on `design` (..., n, p) leaves of `values` (..., n, k)."""
    return values - design @ (np.linalg.pinv(design) @ values)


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


Omitted = Annotated[list[Literal["x2", "x3", "x6", "x7"]], Field(min_length=1)]


class TwoLevels(BaseModel):
    """y* = constant + x1 + ... + x8 + x1 (x9 + x10), where x6 to x10 belong to the context.

    The full model observes x1, x2, x3, x6 and x7. That leaves x4 + x5 as the error, x8 as the
    random intercept and x9 + x10 as the random slope of x1; these five are normal.
    """

    contexts: int = Field(ge=10)
    context_size: int = Field(ge=5)
    distribution: Distribution
    constant: FiniteFloat
    omitted: list[Omitted]
    redraws: int = Field(ge=1, le=100)

    def model_post_init(self, _: object) -> None:
        check_size(self.contexts, self.context_size)

    @property
    def models(self) -> list[Specification]:
        """The full model, the one without the orthogonal x3, and those that `omitted` lists."""
        terms = ("x1", "x2", "x3", "x6", "x7")
        gaps: dict[str, list] = {FULL: [], ORTHOGONAL: ["x3"]}
        gaps |= {f"without {' and '.join(names)}": names for names in self.omitted}
        return [
            Specification(name, tuple(term for term in terms if term not in gap), slope="x1")
            for name, gap in gaps.items()
        ]

    def draw(self, rng: np.random.Generator) -> BinaryData:
        """One sample. Within every context x3 is exactly orthogonal to 1, x1 and x2."""
        codes = np.repeat(np.arange(self.contexts), self.context_size)
        observed, n = DISTRIBUTIONS[self.distribution], len(codes)
        x1, x2, x3 = (observed(rng, n) for _ in range(3))
        x6, x7 = (observed(rng, self.contexts)[codes] for _ in range(2))
        x4, x5 = rng.standard_normal((2, n))
        x8, x9, x10 = rng.standard_normal((3, self.contexts))[:, codes]
        blocks = np.column_stack([np.ones(n), x1, x2, x3]).reshape(self.contexts, -1, 4)
        x3 = residuals(blocks[..., 3:], blocks[..., :3]).ravel()
        x3 /= x3.std()
        latent = self.constant + x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x1 * (x9 + x10)
        columns = {"x1": x1, "x2": x2, "x3": x3, "x6": x6, "x7": x7}
        return BinaryData((latent > 0).astype(np.int64), columns, "probit", codes)

    def rows(self, sample: BinaryData, estimator: str, rng: np.random.Generator) -> list[dict]:
        """Every model on one y*, as `draw` 1. Later draws of y* serve the first two models only."""
        models = self.models
        if estimator == "posterior":
            labels = {"estimator": estimator, "draw": 1}
            return [row | labels for row in _posterior_rows(sample, models, rng)]
        pairs = [(sample, model) for model in models]
        draws = [pairs] + [pairs[:2]] * (self.redraws - 1)
        return [
            row | {"draw": draw}
            for draw, some in enumerate(draws, start=1)
            for row in construction_rows(sample, models[0], some, estimator, rng)
        ]


def _posterior_rows(
    sample: BinaryData, models: list[Specification], rng: np.random.Generator
) -> list[dict]:
    """Linear models of y* as it is distributed given y. The full one is refitted like the rest."""
    fit = sample.fit(models[0])
    if not fit.record.converged:
        return failure(models[0], fit.record.status)
    problems = [sample.problem(model) for model in models]
    try:
        solution = solve([*problems, problems[0]], "posterior", rng, [fit])
    except ConvergenceError:
        return failure(models[0], "failed")
    binary = named(models[0], fit.coefficients, fit.covariances)
    return [
        {
            "submodel": model.name,
            "parameter": parameter,
            "estimate": value,
            "binary": binary[parameter] if model.name == FULL else math.nan,
            "status": fit.record.status,
        }
        for model, linear in zip(models, solution.models, strict=False)
        for parameter, value in named(
            model, linear.coefficients.value, [part.value for part in linear.covariances]
        ).items()
    ]

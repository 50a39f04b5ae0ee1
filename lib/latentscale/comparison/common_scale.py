"""What every method of comparison returns: each model's numbers on one scale, with errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.grouping import Units
from latentscale.estimators import Estimate, Problem
from latentscale.inference.variance import moments
from latentscale.uncertainty.delta import Quantity, known, stack


@dataclass(frozen=True)
class ScaledModel:
    """One model on the common scale.

    Attributes
    ----------
    covariances : (q, q) for each of its grouping factors.
    fixed, random, residual : the three parts of Var(y*), given the predictors' moments.
    sampling : zero, with the error in `fixed` that comes from having sampled the predictors.
    """

    coefficients: Quantity
    thresholds: Quantity
    covariances: tuple[Quantity, ...]
    fixed: Quantity
    random: Quantity
    residual: Quantity
    sampling: Quantity

    @property
    def total(self) -> Quantity:
        """Var(y*)."""
        return self.fixed + self.random + self.residual

    @property
    def r_squared(self) -> Quantity:
        """The fixed effects' share of Var(y*)."""
        return (self.fixed + self.sampling) / (self.total + self.sampling)

    def values(self) -> "ScaledModel":
        """The estimates without their errors, which take far more room."""
        parts = (self.fixed, self.random, self.residual, self.sampling)
        return ScaledModel(
            known(self.coefficients.value),
            known(self.thresholds.value),
            tuple(known(covariance.value) for covariance in self.covariances),
            *(known(part.value) for part in parts),
        )

    def scaled(self, factor: Quantity) -> "ScaledModel":
        """The model of `factor` times y*."""
        square = factor * factor
        return ScaledModel(
            self.coefficients * factor,
            self.thresholds * factor,
            tuple(covariance * square for covariance in self.covariances),
            *(part * square for part in (self.fixed, self.random, self.residual, self.sampling)),
        )


@dataclass(frozen=True)
class Regression:
    """Regresses any sum of the full model's columns on a submodel's, as that submodel would.

    Attributes
    ----------
    matrix : (p_sub, p) the regression of each column. Both designs are `linear_design`s.
    error : gives the sampling error of the regression of one sum, from its (p,) coefficients.
    """

    matrix: Floats
    error: Callable[[Floats], Quantity] | None = None

    def __call__(self, coefficients: Quantity) -> Quantity:
        fitted = coefficients.dot(self.matrix)
        return fitted if self.error is None else fitted + self.error(coefficients.value)


@dataclass(frozen=True)
class CommonScale:
    """Nested models on one scale. The last is the full one.

    Attributes
    ----------
    joint : the same models, with errors that are valid across models; None if there are none.
    regressions : one for each submodel; None where the models are fitted separately.
    units : the number of independent clusters, or of rows.
    regular : whether the delta method holds for the variance components.
    scale : the factor that takes the full model's fit to the common scale.
    """

    models: tuple[ScaledModel, ...]
    joint: tuple[ScaledModel, ...] | None
    regressions: tuple[Regression, ...] | None
    units: float
    regular: bool
    scale: float = 1.0

    def values(self) -> "CommonScale":
        """The estimates without their errors."""
        models = tuple(model.values() for model in self.models)
        regressions = self.regressions and tuple(Regression(one.matrix) for one in self.regressions)
        return replace(self, models=models, joint=models, regressions=regressions)

    def at_variance(self, variance: float, *, each: bool = False) -> "CommonScale":
        """On the scale where Var(y*) is `variance`: in the full model, or in `each`."""

        def scaled(models: tuple[ScaledModel, ...]) -> tuple[ScaledModel, ...]:
            return tuple(
                model.scaled(((model if each else models[-1]).total / variance) ** -0.5)
                for model in models
            )

        scale = float(np.sqrt(variance / self.models[-1].total.value))
        joint = self.joint and scaled(self.joint)
        return replace(self, models=scaled(self.models), joint=joint, scale=scale)


def assemble(
    problem: Problem,
    units: Units,
    coefficients: Quantity,
    thresholds: Quantity,
    covariances: Sequence[Quantity],
    residual: Quantity,
) -> ScaledModel:
    """A model from its parameters, with Var(y*) split by Bauer's formula."""
    design, beta = moments(problem), coefficients.value
    gradient = 2 * design.fixed @ beta
    fixed = coefficients.dot(gradient).at(gradient @ beta / 2)
    random = known(0.0)
    for covariance, moment in zip(covariances, design.random, strict=True):
        random += covariance.dot(moment)
    eta, total = problem.x @ beta, units.weights.sum()
    sampling = units.error(((eta - units.weights @ eta / total) ** 2 - fixed.value) / total)
    return ScaledModel(
        coefficients, thresholds, tuple(covariances), fixed, random, residual, sampling
    )


def from_linear(
    problem: Problem,
    units: Units,
    coefficients: Quantity,
    thresholds: Quantity,
    covariances: Sequence[Quantity],
    residual: Quantity,
) -> ScaledModel:
    """`assemble` for a linear model of y*, whose intercept an ordinal model's thresholds absorb."""
    if problem.family == "ordinal":
        thresholds, coefficients = thresholds - coefficients[0], coefficients[1:]
    return assemble(problem, units, coefficients, thresholds, covariances, residual)


def linear_coefficients(problem: Problem, model: ScaledModel) -> Quantity:
    """A model's coefficients on the columns of `linear_design`."""
    ordinal = problem.family == "ordinal"
    return stack([known([0.0]), model.coefficients]) if ordinal else model.coefficients


def from_estimate(problem: Problem, units: Units, fitted: Estimate, error: Quantity) -> ScaledModel:
    """A fit as it stands, given the error of `fitted.vector`."""
    vector, end = error.at(fitted.vector), fitted.coefficient_slice.stop
    covariances = []
    for root, covariance in zip(fitted.roots, fitted.covariances, strict=True):
        entries = vector[end + np.arange(root.size).reshape(root.shape)]
        half = entries.map(partial(np.einsum, "jk,ik...->ij...", root))
        covariances.append(half.map(lambda part: part + part.swapaxes(0, 1)).at(covariance))
        end += root.size
    return assemble(
        problem,
        units,
        vector[fitted.coefficient_slice],
        vector[: fitted.thresholds.size],
        covariances,
        known(fitted.residual_variance),
    )


def model_based_error(fitted: Estimate, source: str = "fit") -> Quantity:
    """The error of `fitted.vector`, from the fit's own covariance."""
    scales = fitted.standard_errors
    safe = np.where(scales > 0, scales, 1.0)
    sizes, directions = np.linalg.eigh(fitted.vcov / np.outer(safe, safe))
    root: Floats = scales[:, None] * directions * np.sqrt(np.maximum(sizes, 0.0))
    return Quantity(fitted.vector, {source: root})

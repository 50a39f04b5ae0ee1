"""What every method of comparison returns: each model's numbers on one scale, with errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from latentscale.arrays import Floats
from latentscale.estimators import Estimate, Problem
from latentscale.inference.standardisation import standardising_factor
from latentscale.inference.variance import (
    LatentVariance,
    each_part,
    error_variance,
    random_covariances,
    split_variance,
)
from latentscale.uncertainty.delta import Quantity, known, stack
from latentscale.uncertainty.sandwich import Units

_Change = Callable[[Quantity], Quantity]


@dataclass(frozen=True)
class ScaledModel:
    """One model on the common scale."""

    coefficients: Quantity
    thresholds: Quantity
    covariances: tuple[Quantity, ...]
    variance: LatentVariance[Quantity]
    """Of y*, given the predictors' moments."""
    sampling: Quantity
    """Zero, with the error in the fixed part's variance from having sampled the predictors."""

    @property
    def r_squared(self) -> Quantity:
        """The fixed effects' share of Var(y*)."""
        return replace(self.variance, fixed=self.variance.fixed + self.sampling).marginal_r_squared

    def values(self) -> "ScaledModel":
        """The estimates without their errors, which take far more room."""
        return self.map(lambda one: known(one.value))

    def map(self, change: _Change) -> "ScaledModel":
        """The model with each of its quantities changed, always in the same order."""
        return self._changed(change, change)

    def standardised(self, total: Quantity, variance: Quantity | float) -> "ScaledModel":
        """The model of the multiple of y* that takes the variance `total` to `variance`."""
        factor = standardising_factor(total, variance)
        return self._changed(lambda one: one * factor, lambda one: one * factor**2)

    def _changed(self, effect: _Change, variance: _Change) -> "ScaledModel":
        return ScaledModel(
            effect(self.coefficients),
            effect(self.thresholds),
            tuple(map(variance, self.covariances)),
            each_part(self.variance, variance),
            variance(self.sampling),
        )


@dataclass(frozen=True)
class Regression:
    """Regresses any sum of the full model's columns on a submodel's, as that submodel would."""

    matrix: Floats
    """(p_sub, p) the regression of each column. Both designs are `linear_design`s."""
    error: Callable[[Floats], Quantity] | None = None
    """Gives the sampling error of the regression of one sum, from its (p,) coefficients."""

    def __call__(self, coefficients: Quantity) -> Quantity:
        fitted = coefficients.dot(self.matrix)
        return fitted if self.error is None else fitted + self.error(coefficients.value)


@dataclass(frozen=True)
class CommonScale:
    """Nested models on one scale. The last is the full one."""

    models: tuple[ScaledModel, ...]
    joint: tuple[ScaledModel, ...] | None
    """The same models, with errors that are valid across models; None if there are none."""
    regressions: tuple[Regression, ...] | None
    """One for each submodel; None where the models are fitted separately."""
    regular: bool
    """Whether the delta method holds for the variance components."""
    units: Units | None
    """Those of the errors that come from the sample of predictors."""
    scale: float = 1.0
    """The factor that takes the full model's fit to the common scale."""
    vector: Quantity | None = None
    """That fit's `vector` on its own scale, where all the models derive from it."""

    def values(self) -> "CommonScale":
        """The estimates without their errors."""
        models = tuple(model.values() for model in self.models)
        regressions = self.regressions and tuple(Regression(one.matrix) for one in self.regressions)
        return replace(
            self, models=models, joint=models, regressions=regressions, units=None, vector=None
        )

    def at_variance(self, variance: float | None, *, each: bool = False) -> "CommonScale":
        """On the scale where Var(y*) is `variance`: in the full model, or in `each`."""
        if variance is None:
            return self

        def scaled(models: tuple[ScaledModel, ...]) -> tuple[ScaledModel, ...]:
            return tuple(
                model.standardised((model if each else models[-1]).variance.total, variance)
                for model in models
            )

        scale = standardising_factor(float(self.models[-1].variance.total.value), variance)
        joint = self.joint and scaled(self.joint)
        return replace(self, models=scaled(self.models), joint=joint, scale=scale)


def from_linear(
    problem: Problem,
    units: Units,
    coefficients: Quantity,
    thresholds: Quantity,
    covariances: Sequence[Quantity],
    residual: Quantity,
) -> ScaledModel:
    """A linear model of y*, whose intercept an ordinal model's thresholds absorb."""
    if problem.has_thresholds:
        thresholds, coefficients = thresholds - coefficients[0], coefficients[1:]
    variance = split_variance(problem, coefficients, covariances, residual)
    eta = problem.x @ coefficients.value
    squares = (eta - units.shares @ eta) ** 2
    sampling = units.error_of_mean(squares - variance.fixed.value)
    return ScaledModel(coefficients, thresholds, tuple(covariances), variance, sampling)


def linear_coefficients(problem: Problem, coefficients: Quantity) -> Quantity:
    """A model's coefficients on the columns of `linear_design`."""
    return stack([known([0.0]), coefficients]) if problem.has_thresholds else coefficients


def from_estimate(
    problem: Problem, units: Units, fitted: Estimate, vector: Quantity
) -> ScaledModel:
    """A fit as it stands, given `fitted.vector` with its error."""
    beta, thresholds = vector[fitted.layout.coefficients], vector[fitted.layout.thresholds]
    covariances, residual = (
        random_covariances(fitted, vector),
        error_variance(problem, fitted, vector),
    )
    return from_linear(
        problem, units, linear_coefficients(problem, beta), thresholds, covariances, residual
    )

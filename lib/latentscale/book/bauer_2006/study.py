"""Bauer's example: the population, its samples, and the models fitted to them.

    y* = beta0 + (beta1 + v) x1 + beta2 x2 + u + r,    y = 1 if y* > 0.

Model 1 has x1 and Model 2 has both predictors. The random slope v is absent from Bauer's own
example; it serves his claim about a misspecified variance structure.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from latentscale.arrays import Floats, Ints
from latentscale.estimators import Factor, Problem, estimate
from latentscale.inference.standardisation import standardising_factor
from latentscale.inference.variance import latent_variance
from latentscale.simulation import check_size


class Approach(NamedTuple):
    """A fit to y* or to y, with none, one (the intercept) or two random terms."""

    latent: bool
    method: str
    random_terms: int


ESTIMATORS = {
    "linear_on_ystar": Approach(True, "reml", 1),
    "probit_ml": Approach(False, "ml", 1),
    "probit_pql": Approach(False, "pql", 1),
    "probit_mql": Approach(False, "mql", 1),
    "probit_marginal": Approach(False, "ml", 0),
    "probit_slope": Approach(False, "ml", 2),
}


class ExampleData(NamedTuple):
    """`x` has the columns 1, x1 and x2."""

    x: Floats
    clusters: Ints
    latent: Floats

    def problem(self, model: int, estimator: Approach) -> Problem:
        """Model 1 or 2, as `estimator` sees it."""
        x = self.x[:, : model + 1].copy()
        z = x[:, : estimator.random_terms].copy()
        factors = (Factor(self.clusters, z),) if estimator.random_terms else ()
        if estimator.latent:
            return Problem("linear", self.latent, x, factors)
        return Problem("binary", (self.latent > 0).astype(np.int64), x, factors, "probit")


class Example(BaseModel):
    """The population, the sample's size and the models to fit."""

    model_config = ConfigDict(allow_inf_nan=False)

    clusters: int = Field(ge=10)
    largest_cluster: int = Field(ge=2)
    coefficients: tuple[float, float, float]
    between_variance: float = Field(ge=0)
    within_variance: float = Field(gt=0)
    intercept_variance: float = Field(ge=0)
    slope_variance: float = Field(default=0.0, ge=0)
    residual_variance: float = Field(gt=0)
    models: list[Literal[1, 2]] = Field(min_length=1)

    def model_post_init(self, _: Any) -> None:
        check_size(self.clusters, self.largest_cluster)

    def draw(self, rng: np.random.Generator) -> ExampleData:
        """A sample with normal predictors, and cluster sizes uniform from 1 to the largest."""
        sizes = rng.integers(1, self.largest_cluster, self.clusters, endpoint=True)
        codes = np.repeat(np.arange(self.clusters), sizes)

        def per_cluster(variance: float) -> Floats:
            return rng.normal(0, math.sqrt(variance), self.clusters)[codes]

        def per_row(variance: float) -> Floats:
            return rng.normal(0, math.sqrt(variance), len(codes))

        x1, x2 = (per_cluster(self.between_variance) + per_row(self.within_variance) for _ in "12")
        x = np.column_stack([np.ones(len(codes)), x1, x2])
        random = per_cluster(self.intercept_variance) + x1 * per_cluster(self.slope_variance)
        return ExampleData(
            x, codes, x @ self.coefficients + random + per_row(self.residual_variance)
        )

    @property
    def latent_variance(self) -> float:
        """Var(y*) in the population."""
        _, beta1, beta2 = self.coefficients
        per_predictor = self.between_variance + self.within_variance
        systematic = (beta1**2 + beta2**2 + self.slope_variance) * per_predictor
        return systematic + self.intercept_variance + self.residual_variance

    def truth(self, model: int) -> dict[str, float]:
        """A model's population values in the units of y*.

        Model 1 omits x2, whose two parts join the random intercept and the residual.
        """
        omitted = self.coefficients[2] ** 2 if model == 1 else 0.0
        return {f"beta{i}": beta for i, beta in enumerate(self.coefficients[: model + 1])} | {
            "sigma2_u": self.intercept_variance + omitted * self.between_variance,
            "sigma2_v": self.slope_variance,
            "sigma2_r": self.residual_variance + omitted * self.within_variance,
        }


def power(parameter: str) -> int:
    """The power of the scale factor that a parameter takes: 1 for a slope, 2 for a variance."""
    return 2 if parameter.startswith("sigma2") else 1


def model_rows(condition: Example, sample: ExampleData, name: str) -> list[dict[str, Any]]:
    """Fit each model by the estimator called `name`.

    Each parameter has two rows: `scale` is "fitted" for the estimate as it comes, and
    "standardised" after rescaling the model to an implied Var(y*) of 1. For a fit to y, the truth
    as fitted is that of the correctly specified probit model.
    """
    estimator = ESTIMATORS[name]
    rows = []
    for model in condition.models:
        truth = condition.truth(model)
        true_units = {
            "fitted": 1.0 if estimator.latent else truth["sigma2_r"],
            "standardised": condition.latent_variance,
        }
        values, total, status = _fit(sample.problem(model, estimator), estimator.method)
        for scale, factor in (("fitted", 1.0), ("standardised", standardising_factor(total))):
            rows += [
                {
                    "estimator": name,
                    "model": model,
                    "scale": scale,
                    "parameter": parameter,
                    "truth": truth[parameter] / true_units[scale] ** (power(parameter) / 2),
                    "estimate": value * factor ** power(parameter),
                    "status": status,
                }
                for parameter, value in values.items()
            ]
    return rows


def _fit(problem: Problem, method: str) -> tuple[dict[str, float], float, str]:
    """The estimates by name, the implied Var(y*), and the fit's status."""
    if np.ptp(problem.y) == 0:
        return {f"beta{i}": math.nan for i in range(problem.x.shape[1])}, math.nan, "failed"
    fit = estimate(problem, method)
    values = {f"beta{i}": float(beta) for i, beta in enumerate(fit.coefficients)}
    for covariance in fit.covariances:
        values.update(zip(("sigma2_u", "sigma2_v"), np.diag(covariance).tolist(), strict=False))
    values["sigma2_r"] = fit.residual_variance
    return values, latent_variance(problem, fit).total, fit.record.status

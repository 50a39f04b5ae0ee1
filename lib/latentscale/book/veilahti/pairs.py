"""What all of Veilahti's studies do: fit each model twice, to y and to a constructed y*."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from latentscale.arrays import Floats, Ints
from latentscale.comparison.propensity import construct, fit_latent, fitted_predictor
from latentscale.comparison.scale_factors import FIVE, scale_factors
from latentscale.estimators import Estimate, Factor, Problem, estimate
from latentscale.inference.variance import latent_variance

PaperLink = Literal["probit", "logit"]

ADJUSTMENTS: dict[str, Literal["fixed", "mixed"]] = {
    "latent-fixed": "fixed",
    "latent-mixed": "mixed",
}
"""The estimators that the paper proposes, and the adjustment of e* that each makes."""

CONSTANT = "constant"
VARIANCES = ("variance_u", "variance_gamma")
"""Names of the random intercept's variance and the random slope's."""

FULL = "full model"

_FACTORS = (*FIVE, "random_part")


class Specification(NamedTuple):
    """A constant, the named fixed `terms`, and at most one random `slope`."""

    name: str
    terms: tuple[str, ...]
    slope: str | None = None


@dataclass
class BinaryData:
    """A binary outcome and named columns. With `contexts`, every model has a random intercept."""

    y: Ints
    columns: Mapping[str, Floats]
    link: PaperLink
    contexts: Ints | None = None
    discrete: bool = False
    """Rows repeat, so that binary models are fitted faster to counts of distinct rows."""
    correlated: bool = True
    """Whether a random slope may correlate with the intercept."""
    latent: Floats | None = None
    """A simulation's own y*, with its error at the link's variance."""
    facts: Mapping[str, int] = field(default_factory=dict)
    """Counts that describe a survey."""
    _fits: dict[tuple, Estimate] = field(default_factory=dict, init=False, repr=False)
    _predictors: dict[tuple, Floats] = field(default_factory=dict, init=False, repr=False)

    def problem(self, model: Specification) -> Problem:
        """The binary model as arrays."""
        factors: tuple[Factor, ...] = ()
        if self.contexts is not None:
            z = self._design([model.slope] if model.slope else [])
            blocks = None if self.correlated else tuple(range(z.shape[1]))
            factors = (Factor(self.contexts, z, blocks),)
        return Problem("binary", self.y, self._design(model.terms), factors, self.link)

    def fit(self, model: Specification) -> Estimate:
        """The binary model's maximum likelihood estimate, computed once."""
        key = (model.terms, model.slope)
        if key not in self._fits:
            problem = self.problem(model)
            self._fits[key] = estimate(count_rows(problem) if self.discrete else problem)
        return self._fits[key]

    def predictor(self, model: Specification) -> Floats:
        """That fit's linear predictor with its predicted random effects, computed once."""
        if model not in self._predictors:
            self._predictors[model] = fitted_predictor(self.problem(model), self.fit(model))
        return self._predictors[model]

    def _design(self, terms: Sequence[str]) -> Floats:
        return np.column_stack([np.ones(len(self.y)), *(self.columns[term] for term in terms)])


def count_rows(problem: Problem) -> Problem:
    """The same likelihood from the distinct rows and their counts. z must be columns of x."""
    table = pd.DataFrame(
        np.column_stack([problem.y, problem.x, *(f.codes for f in problem.factors)])
    )
    cells = table.groupby(list(table), sort=False).ngroup().to_numpy()
    _, first, counts = np.unique(cells, return_index=True, return_counts=True)
    return replace(problem.take(first), weights=counts * 1.0)


def named(
    model: Specification, coefficients: Floats, covariances: Sequence[Floats]
) -> dict[str, float]:
    """A model's coefficients and variances by name."""
    values = dict(zip((CONSTANT, *model.terms), coefficients.tolist(), strict=True))
    for covariance in covariances:
        values.update(zip(VARIANCES, np.diag(covariance).tolist(), strict=False))
    return values


def pair_rows(
    sample: BinaryData, model: Specification, y_star: Floats, copies: int = 1
) -> list[dict]:
    """A row per parameter of one model.

    `estimate` is from the linear model of y*. `binary` and `binary_se` are from the binary model
    of y, as fitted, and `r_squared` is its fixed part's share of the latent variance. The
    scale factors that could join the two models stand beside them. The linear model counts each
    row `copies` times.
    """
    problem, binary = sample.problem(model), sample.fit(model)
    if not binary.record.converged:
        return failure(model, binary.record.status)
    counted = replace(problem, weights=np.full(len(y_star), float(copies)))
    latent = fit_latent(counted if copies > 1 else problem, y_star)
    if not latent.record.converged:
        return failure(model, latent.record.status)
    linear = latent.coefficients, latent.covariances, latent_variance(problem, latent)
    factors = scale_factors(problem, binary, *linear, y_star.var())
    fitted = named(model, binary.coefficients, binary.covariances)
    errors = named(model, binary.standard_errors[binary.coefficient_slice], ())
    explained = latent_variance(problem, binary).marginal_r_squared
    on_boundary = "boundary" in (binary.record.status, latent.record.status)
    return [
        {
            "submodel": model.name,
            "parameter": parameter,
            "estimate": value,
            "binary": fitted[parameter],
            "binary_se": errors.get(parameter, math.nan),
            "r_squared": explained,
            **{name: getattr(factors, name) for name in _FACTORS},
            "status": "boundary" if on_boundary else "converged",
        }
        for parameter, value in named(model, latent.coefficients, latent.covariances).items()
    ]


def failure(model: Specification, status: str) -> list[dict]:
    """The one row of a model that has no numbers because a fit ended with `status`."""
    numbers = dict.fromkeys(("estimate", "binary", "binary_se", "r_squared", *_FACTORS), math.nan)
    return [{"submodel": model.name, "parameter": CONSTANT, "status": status} | numbers]


def construction_rows(
    sample: BinaryData,
    full: Specification,
    pairs: Sequence[tuple[BinaryData, Specification]],
    estimator: str,
    rng: np.random.Generator,
) -> list[dict]:
    """Construct y* from the `full` model, and give the `pair_rows` of each of `pairs`.

    `agreement` is the share of rows in which y* has the sign of y in the best draw, which is the
    one used, and `mean_agreement` the mean over the draws.
    """
    fit = sample.fit(full)
    if fit.record.converged:
        problem, predictor = sample.problem(full), sample.predictor(full)
        built = construct(problem, fit, rng, ADJUSTMENTS[estimator], predictor=predictor)
        best, mean = built.agreement, float(np.mean(built.agreements))
        rows = [row for pair in pairs for row in pair_rows(*pair, built.values)]
    else:
        best = mean = math.nan
        rows = [row for _, model in pairs for row in failure(model, fit.record.status)]
    return [
        row | {"estimator": estimator, "agreement": best, "mean_agreement": mean} for row in rows
    ]

"""Intervals and tests when clusters are few.

    y* = 0.5 x + 0 w + 0.5 m + 0.3 x w + u0 + u1 x + error,   m = 0.6 w + noise

x varies by row and w by cluster. All of w's effect goes through the mediator m, so a test of w
should reject 5% of the time. The interaction and u1 are there only if the slope varies.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from latentscale.arrays import Floats
from latentscale.comparison.effects import Effect, effect, indirect_product
from latentscale.comparison.methods import solve
from latentscale.errors import ConvergenceError
from latentscale.estimators import LINKS, Estimate, Factor, Problem, estimate
from latentscale.inference.profile import profile_limits
from latentscale.inference.standardisation import residual_factor
from latentscale.simulation import Label
from latentscale.study.streams import stream
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import interval_columns, product_limits, wald_limits
from latentscale.uncertainty.sampling import Sampling

ESTIMATORS = ("ml_z", "default", "robust_z", "robust", "reml", "pql", "linear")

_ALPHA = 0.05
_SLOPES = ("x", "w", "m", "x:w")
_SDS = ("sd_intercept", "sd_slope")
_LOGISTIC = LINKS["logit"].variance

Row = dict[str, Any]


class FewClusters(BaseModel):
    """One condition. A linear outcome is y* itself, with a normal error of the same variance."""

    clusters: int = Field(ge=5, le=10_000)
    outcome: Literal["binary", "ordinal", "linear"]
    design: Label
    sizes: list[int] = Field(min_length=1)
    """Rows per cluster, which the clusters take in turn."""
    icc: float = Field(ge=0, lt=1)
    slope_sd: float = Field(ge=0, le=10)
    mediator_between: float = Field(gt=0, le=1)
    """The share of the variance of m's noise that lies between clusters."""
    coefficients: list[FiniteFloat] = Field(min_length=4, max_length=4)
    """Of x, w, m and x:w."""
    path: FiniteFloat
    """The effect of w on m."""
    thresholds: list[FiniteFloat] = Field(min_length=2)
    """Of an ordinal outcome. A binary one is cut at zero."""

    @cached_property
    def truth(self) -> dict[str, float]:
        """The coefficients, the SDs, and the parts of w's effect."""
        terms = 2 if self.slope_sd else 1
        sds = (_LOGISTIC * self.icc / (1 - self.icc)) ** 0.5, self.slope_sd
        direct, indirect = self.coefficients[1], self.path * self.coefficients[2]
        return {
            **dict(zip(_SLOPES[: 2 + terms], self.coefficients, strict=False)),
            **dict(zip(_SDS[:terms], sds, strict=False)),
            **dict(zip(Effect._fields, (direct + indirect, direct, indirect), strict=True)),
        }

    def check_estimator(self, name: str) -> None:
        """Refuse one that cannot fit this outcome."""
        if name == "pql" and self.outcome == "linear":
            raise ValueError("PQL is for binary and ordinal outcomes.")

    def draw(self, rng: np.random.Generator) -> Problem:
        """One sample, as the model that generated it."""
        codes = np.repeat(np.arange(self.clusters), np.resize(self.sizes, self.clusters))
        w, between, *effects = rng.standard_normal((4, self.clusters))[:, codes]
        x, within = rng.standard_normal((2, len(codes)))
        share = self.mediator_between
        m = self.path * w + share**0.5 * between + (1 - share) ** 0.5 * within
        columns = np.column_stack([np.ones(len(x)), x, w, m, x * w])[:, : 1 + len(self._slopes)]
        z = columns[:, : len(self._sds)].copy()
        latent = columns[:, 1:] @ [self.truth[name] for name in self._slopes]
        for term, own, name in zip(z.T, effects, self._sds, strict=False):
            latent += self.truth[name] * own * term
        factors = (Factor(codes, z),)
        if self.outcome == "linear":
            return Problem("linear", rng.normal(latent, _LOGISTIC**0.5), columns, factors)
        latent += rng.logistic(size=len(x))
        if self.outcome == "binary":
            return Problem("binary", (latent > 0).astype(np.int64), columns, factors)
        y = np.unique(np.searchsorted(self.thresholds, latent), return_inverse=True)[1]
        return Problem("ordinal", y, columns[:, 1:].copy(), factors)

    def fit(self, sample: Problem, estimators: Sequence[str]) -> list[Row]:
        """A row per estimator and parameter."""
        fits: dict[str, Estimate] = {}
        return [
            {"estimator": name, "truth": self.truth[row["parameter"]]} | row
            for name in estimators
            for row in self._rows(sample, name, fits)
        ]

    @property
    def _slopes(self) -> list[str]:
        return [name for name in _SLOPES if name in self.truth]

    @property
    def _sds(self) -> list[str]:
        return [name for name in _SDS if name in self.truth]

    def _rows(self, problem: Problem, name: str, fits: dict[str, Estimate]) -> Iterator[Row]:
        """An estimator's rows. Those that differ only in their errors share the `fits`."""
        usual = "reml" if self.outcome == "linear" else "ml"
        method = {"ml_z": "ml", "reml": "reml", "pql": "pql", "linear": "linear"}.get(name, usual)
        if name == "linear":
            problem = problem.as_linear(problem.y.astype(float))
        if method not in fits:
            fits[method] = estimate(problem, None if name == "linear" else method)
        fit, robust = fits[method], name.startswith("robust")
        inference = "asymptotic" if name.endswith("_z") else "small-sample"
        sampling = Sampling(inference, robust, problem.factors[0].codes if robust else None)
        whole = name in ("ml_z", "default")
        compared = whole and self.outcome != "linear"
        status = fit.record.status
        if not fit.record.converged:
            yield from _failed([*self._slopes, *self._sds, *Effect._fields * compared], status)
            return

        scale = residual_factor(fit, "logit") if name == "linear" else 1.0
        slopes = sampling.error_of(problem, fit)[fit.layout.coefficients] * scale
        for place, parameter in enumerate(self._slopes, -len(self._slopes)):
            yield _row(parameter, slopes[place], status)
        sds = scale * np.sqrt(fit.covariances[0].diagonal())
        limits: Floats = np.full((len(sds), 2), np.nan)
        if whole:
            (found,) = profile_limits(problem, fit, _ALPHA, restricted=sampling.small_sample)
            limits = found.diagonal().T
        for parameter, sd, (low, high) in zip(self._sds, sds, limits, strict=True):
            numbers = {"estimate": sd, "ci_low": low, "ci_high": high}
            yield {"parameter": parameter, "status": status} | numbers
        if compared:
            yield from self._decomposed(problem, fit, sampling)

    def _decomposed(self, full: Problem, fit: Estimate, sampling: Sampling) -> Iterator[Row]:
        """w's effect by `compare`'s default method, from the models without and with m."""
        first = full.x.shape[1] - len(self._slopes)
        w, m = first + _SLOPES.index("w"), first + _SLOPES.index("m")
        problems = [replace(full, x=np.delete(full.x, m, axis=1)), full]
        try:
            solution = solve(problems, "posterior", stream(0, 1), [fit], sampling=sampling)
        except ConvergenceError:
            yield from _failed(Effect._fields, "failed")
            return
        for parameter, one in effect(solution, (0, 1), (w, w))._asdict().items():
            row = _row(parameter, one, fit.record.status)
            if parameter == "indirect" and sampling.small_sample:
                product = indirect_product(solution, full, (0, 1), (w, w))
                row["ci_low"], row["ci_high"] = product_limits(*product, _ALPHA)
            yield row


def _row(parameter: str, one: Quantity, status: str) -> Row:
    numbers = interval_columns(one, wald_limits(one, _ALPHA)) | {"df": one.df}
    return {"parameter": parameter, "status": status} | {k: float(v) for k, v in numbers.items()}


def _failed(parameters: Sequence[str], status: str) -> list[Row]:
    return [{"parameter": name, "estimate": np.nan, "status": status} for name in parameters]

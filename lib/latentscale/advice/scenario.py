"""A planned study: the true model, and a way to draw its rows for any number of clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.estimators import LINKS, Factor, Problem

INTERCEPT = "Intercept"

Sampler = Callable[[int, np.random.Generator], tuple[Floats, Factor]]
"""Draws the fixed design and the grouping factor for so many clusters."""


@dataclass(frozen=True)
class Scenario:
    """What `advise` simulates."""

    link: str
    thresholds: Floats
    """(C - 1,) cuts of the latent variable. A binary model has the one cut 0."""
    coefficients: dict[str, float]
    """By column of the fixed design, with a binary model's intercept."""
    random_terms: tuple[str, ...]
    root: Floats
    """(q, q) a square root of the covariance of the `random_terms`."""
    sampler: Sampler
    clusters: int
    mean_size: float
    """Rows per cluster."""
    facts: dict[str, str]
    """The design in words, by heading."""

    def __post_init__(self) -> None:
        if not self.effects:
            raise ModelError("The model has no predictor, so there is no effect to advise on.")
        if self.mean_size <= len(self.random_terms):
            raise ModelError(
                f"Clusters of {self.mean_size:.3g} on average cannot tell the random effects "
                f"from the error: cluster_size must be above {len(self.random_terms)}."
            )

    @cached_property
    def effects(self) -> dict[str, float]:
        """The coefficients other than the intercept."""
        return {name: value for name, value in self.coefficients.items() if name != INTERCEPT}

    @cached_property
    def truth(self) -> dict[str, float]:
        """The `effects`, then the SD of each random term."""
        spreads = np.linalg.norm(self.root, axis=1).tolist()
        names = [f"SD({term})" for term in self.random_terms]
        return self.effects | dict(zip(names, spreads, strict=True))

    def draw(self, clusters: int, rng: np.random.Generator) -> Problem:
        """One sample. Categories that it lacks are left out of the coding, as `fit` does."""
        x, factor = self.sampler(clusters, rng)
        random_effects = rng.standard_normal((clusters, len(self.root))) @ self.root.T
        eta = x @ list(self.coefficients.values())
        eta += np.einsum("nq,nq->n", factor.z, random_effects[factor.codes])
        error = LINKS[self.link].ppf(rng.random(len(eta)))
        if len(self.thresholds) == 1:  # P(Y = 1) = F(eta), the mirror image of an ordinal model
            return Problem("binary", _coded(eta > error), x, (factor,), self.link)
        y = np.searchsorted(self.thresholds, eta + error)
        return Problem("ordinal", _coded(y), x, (factor,), self.link)


def describe_sizes(sizes: np.ndarray) -> str:
    """Cluster sizes in words."""
    if sizes.min() == sizes.max():
        return f"{sizes[0]:,}"
    return f"{sizes.min():,} to {sizes.max():,} (mean {sizes.mean():.1f})"


def _coded(outcome: np.ndarray) -> np.ndarray:
    return np.unique(outcome, return_inverse=True)[1].astype(np.int64)

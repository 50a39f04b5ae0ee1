"""What an estimator returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.layout import Layout, estimate_layout
from latentscale.estimators.problem import Problem
from latentscale.statuses import CONVERGED, Status

PROPAGATION = "expectation propagation, corrected in each cluster"


@dataclass(frozen=True)
class Record:
    """How the optimisation went.

    Attributes
    ----------
    status : str
        "boundary" is a valid fit with a variance at zero or a correlation at one.
    message : str
        The reason for stopping, in plain words.
    approximation : str
        How the random effects were integrated out, in plain words.
    points : int or None
        Quadrature points per dimension; None where there is no quadrature.
    remaining_step : float
        Length of the Newton step not taken, in standard errors.
    separating : tuple of int
        Positions, in `Estimate.vector`, of the parameters that run to infinity.
    rough : bool
        The default ran out of quadrature points short of its usual accuracy, though within a fifth
        of a standard error.
    """

    status: Status
    message: str
    method: str
    approximation: str = "exact"
    points: int | None = None
    iterations: int = 0
    evaluations: int = 0
    remaining_step: float = float("nan")
    separating: tuple[int, ...] = ()
    rough: bool = False

    @property
    def converged(self) -> bool:
        return self.status in CONVERGED

    @property
    def by_propagation(self) -> bool:
        """Whether the random effects were integrated out by expectation propagation."""
        return self.approximation == PROPAGATION

    @property
    def by_quadrature(self) -> bool:
        """Whether they were by quadrature, at more than Laplace's one point."""
        return (self.points or 1) > 1 and not self.by_propagation


@dataclass(frozen=True)
class Estimate:
    """Estimates in the units of the `Problem`. The tuples have one entry per factor.

    Attributes
    ----------
    thresholds : (K,) array
        Empty unless the family is ordinal.
    nominal : (m, K) array
        Threshold-specific effects.
    coefficients : (p,) array
    covariances : tuple of (q, q) arrays
        Of the random effects. Under the "sas" rule they can be indefinite.
    roots : tuple of (q, q) arrays
        With root @ root.T the covariance (its nearest valid one under "sas"). They need not be
        triangular.
    vcov : array
        Sampling covariance of `vector`. It is singular in the roots, whose entries outnumber the
        free parameters. Linear and PQL fits treat the roots as known: those rows are zero.
    modes : tuple of (J, q) arrays
        Conditional modes of the random effects.
    mode_covariances : tuple of (J, q, q) arrays
        Their conditional covariances, from the curvature at the mode.
    loglik : float or None
        With all constants; the restricted one for REML; None for quasi-likelihood.
    scale : (k,) array
        The effects on the log of the latent error's SD.
    """

    thresholds: Floats
    nominal: Floats
    coefficients: Floats
    covariances: tuple[Floats, ...]
    roots: tuple[Floats, ...]
    vcov: Floats
    modes: tuple[Floats, ...]
    mode_covariances: tuple[Floats, ...]
    residual_variance: float
    loglik: float | None
    record: Record
    scale: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def vector(self) -> Floats:
        """Thresholds, nominal effects, coefficients, scale effects and roots, in that order."""
        parts = (self.thresholds, self.nominal, self.coefficients, self.scale, *self.roots)
        return np.concatenate([part.ravel() for part in parts])

    @property
    def layout(self) -> Layout:
        """Where each part lies in `vector`, as `vector[layout.thresholds]`."""
        terms = tuple(map(len, self.roots))
        return estimate_layout(
            len(self.thresholds), len(self.nominal), len(self.coefficients), len(self.scale), terms
        )

    @property
    def coefficient_slice(self) -> slice:
        """Where the coefficients lie in `vector`."""
        return self.layout.coefficients

    @property
    def standard_errors(self) -> Floats:
        """Standard errors of `vector`."""
        return np.sqrt(np.diag(self.vcov))

    def with_vector(self, vector: Floats) -> Self:
        """The same model at other parameters, for the delta method or parameter draws.

        The modes and the log-likelihood stay as they were.
        """
        layout = self.layout
        roots = tuple(vector[entries] for entries in layout.roots)
        return replace(
            self,
            thresholds=vector[layout.thresholds],
            nominal=vector[layout.nominal],
            coefficients=vector[layout.coefficients],
            scale=vector[layout.scale],
            roots=roots,
            covariances=tuple(root @ root.T for root in roots),
        )


def linear_predictor(
    problem: Problem, estimate: Estimate, effects: Sequence[Floats] | None = None
) -> Floats:
    """(n,) x'beta, plus z'u where `effects` gives a (J, q) array for each factor."""
    eta = problem.x @ estimate.coefficients
    if effects is not None:
        for factor, effect in zip(problem.factors, effects, strict=True):
            eta += np.einsum("nq,nq->n", factor.z, effect[factor.codes])
    return eta


def error_sds(problem: Problem, estimate: Estimate) -> Floats:
    """(n,) the SD of each row's latent error, over that of the link's distribution."""
    if problem.scale is None:
        return np.ones(len(problem.x))
    return np.exp(problem.scale @ estimate.scale)

"""A small smooth term of a log-likelihood, taken as linear in the y-standardised parameters.

Those are the fixed parameters over the SD of the unexplained part of y*, and the covariances over
its variance. Like the term, they level off as a variance grows, and ignore the signs of a root.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.newton import Evaluation
from latentscale.estimators.standard_form import StandardForm

_WIDTH = 1e-3  # of differences, in the standardised parameters
_UNSEEN = 1e-3  # a direction that phi moves in by less than this share has no slope to be read


def standardised(form: StandardForm, phi: Floats) -> tuple[Floats, Floats]:
    """Those parameters, laid out as phi is, and their Jacobian."""
    fixed, random = form.layout.fixed, form.layout.random
    variance = form.link.variance + phi[random] @ phi[random]
    values, jacobian = phi.copy(), np.eye(len(phi))
    for root, (d, e), own in zip(form.roots(phi), form.free, form.layout.roots, strict=True):
        values[own] = (root @ root.T)[d, e]
        jacobian[np.ix_(own, own)] = (d[:, None] == d) * root[e][:, e] + (e[:, None] == d) * root[
            d
        ][:, e]
    powers = np.ones(len(phi))
    powers[fixed] = 0.5
    jacobian[:, random] -= np.outer(powers * values, 2 * phi[random] / variance)
    return values / variance**powers, jacobian / variance ** powers[:, None]


class LinearTerm(NamedTuple):
    """The function value + slopes'd + d'(bend)d / 2, where d is the way from `origin`."""

    form: StandardForm
    origin: Floats
    value: float
    slopes: Floats
    bend: Floats

    def __call__(self, phi: Floats) -> Evaluation:
        here, jacobian = standardised(self.form, phi)
        way = here - self.origin
        turn = self.bend @ way
        return Evaluation(
            self.value + float((self.slopes + turn / 2) @ way), (self.slopes + turn) @ jacobian
        )

    @classmethod
    def with_gradient(cls, form: StandardForm, phi: Floats, gradient: Floats) -> Self:
        """The one that is zero at phi, and has a given gradient there."""
        origin, jacobian = standardised(form, phi)
        slopes = np.linalg.lstsq(jacobian.T, gradient, rcond=_UNSEEN)[0]
        return cls(form, origin, 0.0, slopes, np.zeros((len(phi), len(phi))))

    @classmethod
    def touching(cls, form: StandardForm, phi: Floats, term: Callable[[Floats], float]) -> Self:
        """A term to first order at phi, from differences that keep every covariance valid."""
        roots, fixed = form.roots(phi), phi[form.layout.fixed]
        neighbours = [form.pack(fixed + step, roots) for step in _WIDTH * np.eye(len(fixed))]
        width = _WIDTH * form.link.variance
        for at, (root, free) in enumerate(zip(roots, form.free, strict=True)):
            for pair in free.T:
                both = np.isin(np.arange(len(root)), pair)
                covariance = (
                    root @ root.T + width * np.outer(both, both) + 1e-12 * np.eye(len(root))
                )
                wider = [*roots[:at], np.linalg.cholesky(covariance), *roots[at + 1 :]]
                neighbours.append(form.pack(fixed, wider))
        origin, value = standardised(form, phi)[0], term(phi)
        ways = [standardised(form, one)[0] - origin for one in neighbours]
        slopes = np.linalg.solve(ways, [term(one) - value for one in neighbours])
        return cls(form, origin, value, slopes, np.zeros((len(phi), len(phi))))

    def bent(self, others: Sequence["LinearTerm"]) -> Self:
        """This term, with the least bend that gives it the slopes of some others nearby."""
        ways = np.array([other.origin - self.origin for other in others]).T
        inverse = np.linalg.pinv(ways, rtol=_UNSEEN)
        half = np.array([other.slopes - self.slopes for other in others]).T @ inverse
        probed = ways @ inverse @ half
        return self._replace(bend=half + half.T - (probed + probed.T) / 2)

"""The three-level likelihood, by nested adaptive Gauss-Hermite quadrature."""

from itertools import pairwise

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.estimators.clusters import sort_by_cluster, take, take_rows
from latentscale.estimators.ml import LADDER
from latentscale.estimators.newton import INFEASIBLE, Evaluation
from latentscale.estimators.ordinal_likelihood import BLOCK_ROWS, FINE, Part
from latentscale.estimators.several_factors.inner import InnerBlock
from latentscale.estimators.several_factors.laplace import SparseLaplace
from latentscale.estimators.several_factors.outer import OuterBlock
from latentscale.estimators.standard_form import RandomEffects, StandardForm
from latentscale.estimators.threads import map_in_threads

_BLOCK_ENTRIES = 2_000_000  # in all the Hessians of a block's outer clusters


class NestedQuadrature:
    """An `Integrator` for two factors. `levels` gives the positions of the inner and the outer.

    One point is the Laplace approximation over both levels at once, as lme4 and ordinal have it.
    For `thrifty`, see `OuterBlock`.
    """

    def __init__(self, form: StandardForm, levels: tuple[int, int], thrifty: bool) -> None:
        self.laplace = SparseLaplace(form)
        self.dimensions = self.laplace.dimensions
        inner, outer = (form.problem.factors[level] for level in levels)
        parent = inner.within(outer.codes)
        assert parent is not None
        renumbered = np.argsort(np.argsort(parent, kind="stable"))
        order, starts = sort_by_cluster(renumbered[inner.codes])
        groups: Ints = np.concatenate([[0], np.cumsum(np.bincount(parent))])

        n = len(inner.codes)
        count = max(n / BLOCK_ROWS, outer.n_clusters * form.size**2 / _BLOCK_ENTRIES)
        shares = np.linspace(0, n, int(np.ceil(count)) + 1)
        self.blocks = []
        for first, last in pairwise(np.unique(np.searchsorted(starts[groups], shares))):
            own = starts[groups[first] : groups[last] + 1]
            span = slice(int(own[0]), int(own[-1]))
            index = span if isinstance(order, slice) else order[span]
            inner_z, outer_z = (take(form.z[level], index) for level in levels)
            block = InnerBlock(
                form.link.kernel_code, take_rows(form.rows, index), inner_z, own - own[0],
                form.free[levels[0]], outer_z, groups[first : last + 1] - groups[first],
            )  # fmt: skip
            self.blocks.append(OuterBlock(form, levels, block, thrifty))

    def parts(self, phi: Floats, points: int) -> list[Part]:
        """Every block's share, in order of outer cluster, or none where the likelihood is zero."""
        shares = map_in_threads(lambda block: block.evaluate(phi, points), self.blocks)
        parts = [share for share in shares if share is not None]
        return parts if len(parts) == len(shares) else []

    def evaluate(self, phi: Floats, points: int) -> Evaluation:
        if points == 1:
            return self.laplace.evaluate(phi)
        if not (parts := self.parts(phi, points)):
            return INFEASIBLE
        value = sum(part.loglik for part in parts)
        gradient = np.concatenate([part.scores for part in parts]).sum(axis=0)
        hessian = np.add.reduce([part.hessian for part in parts if part.hessian is not None])
        exact = points >= LADDER[0] and sum(part.coarseness for part in parts) < FINE * len(parts)
        # At an outer variance of zero, a coarse inner rule can make a maximum look like a saddle.
        if not exact and not np.linalg.eigvalsh(hessian)[-1] < 0:
            return Evaluation(value, gradient, exact=False)
        return Evaluation(value, gradient, hessian, exact)

    def conditional_modes(self, phi: Floats) -> RandomEffects:
        return self.laplace.conditional_modes(phi)

    def describe(self, points: int) -> str:
        if points == 1:
            return self.laplace.describe(points)
        return "nested adaptive Gauss-Hermite quadrature"

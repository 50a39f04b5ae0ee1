"""Quadrature with the nodes elsewhere than at the mode: unmoved, or at the posterior mean."""

from dataclasses import replace

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.kernels.rows import fixed_bounds
from latentscale.estimators.ml import fit_ml
from latentscale.estimators.ordinal_likelihood import Quadrature
from latentscale.estimators.results import Estimate
from latentscale.estimators.standard_form import StandardForm
from latentscale.estimators.starting_values import starting_values

_MAX_ROUNDS = 50
_SETTLED = 1e-4


class StillQuadrature(Quadrature):
    """An `Integrator` whose nodes do not follow the parameters. They start at the prior's."""

    def __init__(self, form: StandardForm, description: str) -> None:
        super().__init__(form)
        self.adaptive = False
        self._description = description

    def describe(self, points: int) -> str:
        return self._description

    def move_to_means(self, phi: Floats, points: int) -> None:
        """Centre and scale the nodes by the posterior moments that they themselves give."""
        root = self.root(phi)
        q = len(root)
        for block in self.blocks:
            upper, lower, _ = fixed_bounds(block.rows, phi)
            loadings = root.T @ block.z
            block.adapt(upper, lower, loadings)
            for _ in range(_MAX_ROUNDS):
                moments = block.sum_nodes(upper, lower, loadings, root, points)[1][:, q:]
                mean, shift = moments[:, :, 0], moments[:, :, 0] - block.centres
                # E[v node'] C' = E[v (v - centre)']
                covariance = moments[:, :, 1:] @ block.scales.transpose(0, 2, 1)
                covariance -= mean[:, :, None] * shift[:, None, :]
                block.scales = np.linalg.cholesky(covariance + 1e-12 * np.eye(q)).astype(float)
                block.centres = mean.copy()
                if np.abs(shift).max() < _SETTLED:
                    break


def fit_fixed(form: StandardForm, points: int, start: Floats | None) -> Estimate:
    """Ordinary Gauss-Hermite quadrature: the same nodes for every cluster."""
    rule = StillQuadrature(form, "fixed Gauss-Hermite quadrature")
    return fit_ml(form, rule, points, start=starting_values(form) if start is None else start)


def fit_at_means(form: StandardForm, points: int, start: Floats | None) -> Estimate:
    """Alternate between moving the nodes to the posterior means and maximising with them still."""
    rule = StillQuadrature(form, "Gauss-Hermite quadrature adapted at the posterior mean")
    estimate = fit_ml(form, Quadrature(form), points, start=start)
    for _ in range(_MAX_ROUNDS):
        if not estimate.record.converged:
            return estimate
        phi = form.locate(estimate)
        rule.move_to_means(phi, points)
        estimate = fit_ml(form, rule, points, start=phi)
        if estimate.record.converged and np.abs(form.locate(estimate) - phi).max() < _SETTLED:
            return estimate
    message = f"the nodes had not settled after {_MAX_ROUNDS} rounds"
    return form.failure(replace(estimate.record, status="failed", message=message))

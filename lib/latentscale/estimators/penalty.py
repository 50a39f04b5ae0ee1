"""The weakly informative penalties of `method="penalised"`.

- Each slope, per standard deviation of its column, has a normal penalty with SD 2.5 on the logit
  scale. That is the scale that Gelman, Jakulin, Pittau and Su (2008) propose for logistic
  regression. Thresholds and the intercept are left free.
- Each entry of L, on centred and standardised random terms, has the same normal penalty. Their
  squares sum to the mean variance of z'u, whatever the coding of the terms.
- Half the log of L's diagonal keeps the covariance off the boundary. Together the last two are a
  Wishart density, the family that Chung, Gelman, Rabe-Hesketh, Liu and Dorie (2015) propose.

Under another link the SD keeps its ratio to the SD of the latent error.
"""

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.links import LINKS
from latentscale.estimators.newton import INFEASIBLE, Evaluation
from latentscale.estimators.standard_form import StandardForm

LOGIT_SD = 2.5
LOG_DIAGONAL_WEIGHT = 0.5


class Penalty:
    """The log of the penalties as a function of a form's phi."""

    def __init__(self, form: StandardForm) -> None:
        problem, layout = form.problem, form.problem.layout
        spreads = np.zeros(form.n_fixed)
        spreads[layout.coefficients] = _sd(problem.x, form.shares)
        if problem.nominal is not None:
            spreads[layout.nominal] = _sd(problem.nominal, form.shares)[:, None]
        slopes = spreads[:, None] * form.fixed_map
        self._precision = np.eye(form.size)
        self._precision[form.layout.fixed, form.layout.fixed] = slopes.T @ slopes
        self._precision /= LOGIT_SD**2 * form.link.variance / LINKS["logit"].variance
        identities = [np.eye(len(z)) for z in form.z]
        self._diagonal = np.flatnonzero(form.pack(np.zeros(form.n_fixed), identities))

    def evaluate(self, phi: Floats) -> Evaluation:
        diagonal = phi[self._diagonal]
        if (diagonal <= 0).any():
            return INFEASIBLE
        gradient, hessian = -self._precision @ phi, -self._precision
        value = 0.5 * phi @ gradient + LOG_DIAGONAL_WEIGHT * np.log(diagonal).sum()
        gradient[self._diagonal] += LOG_DIAGONAL_WEIGHT / diagonal
        hessian[self._diagonal, self._diagonal] -= LOG_DIAGONAL_WEIGHT / diagonal**2
        return Evaluation(value, gradient, hessian)


def _sd(columns: Floats, shares: Floats) -> Floats:
    return np.sqrt(shares @ (columns - shares @ columns) ** 2)

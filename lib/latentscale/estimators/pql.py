"""PQL and its kin: fit a linear mixed model to the working variate, and repeat.

z = eta + (y - F(eta)) / F'(eta),   as `kernels.working_variate` computes it.
"""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators.acceleration import Anderson
from latentscale.estimators.diagnosis import diagnose
from latentscale.estimators.kernels.matrices import largest
from latentscale.estimators.kernels.rows import Rows
from latentscale.estimators.kernels.working_variate import linearise
from latentscale.estimators.newton import RUNAWAY
from latentscale.estimators.results import Estimate, Record
from latentscale.estimators.standard_form import RandomEffects, StandardForm
from latentscale.estimators.starting_values import starting_values


class QuasiMethod(NamedTuple):
    """A quasi-likelihood method."""

    description: str
    restricted: bool
    about_modes: bool = True
    second_order: bool = False


QUASI_METHODS = {
    "pql": QuasiMethod("penalised quasi-likelihood, restricted (RSPL)", restricted=True),
    "pql-ml": QuasiMethod("penalised quasi-likelihood (MSPL)", restricted=False),
    "mql": QuasiMethod("marginal quasi-likelihood, restricted", restricted=True, about_modes=False),
    "pql2": QuasiMethod(
        "second-order penalised quasi-likelihood, restricted", restricted=True, second_order=True
    ),
}

ROUGH = 0.5
"""The tolerance of a working model's fit. The model changes next round, so one step is enough."""

_TOLERANCE = 2e-5  # the rounds stop when no standardised parameter and no z'u moves by more
_MAX_ROUNDS = 300
_MAX_SETBACKS = 10
_MAX_HELD = 8
_LONGEST_STEP = 1.5  # further than this, a linearisation overshoots
_LINEAR_STEP = 0.5  # below this, the rounds are regular enough to extrapolate


class Round(NamedTuple):
    """One working model's fit."""

    theta: Floats
    """The covariance parameters."""
    fixed_step: Floats
    """The change in the fixed parameters, with covariance root @ root.T."""
    root: Floats
    random_part: Floats
    """(n,) the predicted z'u."""
    evaluations: int
    final: bool = True
    """False where the boundary rule had to be set aside, so that the rounds cannot end here."""


class WorkingModels(Protocol):
    """Fits the working linear models of one structure of random effects."""

    rows: Rows
    """The form's rows, in the order that every per-row array here has."""

    def parameters(self, phi: Floats) -> Floats:
        """theta, at a form's phi."""

    def roots(self, theta: Floats) -> list[Floats]:
        """Each factor's L."""

    def fit(
        self, weight: Floats, cross: Floats, total: Floats, theta: Floats, hold: bool
    ) -> Round | None:
        """Solve a model from `linearise`, improving theta unless held; None if it is invalid."""

    def spread(self) -> Floats:
        """(n,) the conditional variance of z'u in the last fit."""

    def random_effects(self) -> RandomEffects:
        """Those of the last fit."""


class _Pace:
    """The share of each step to take: it halves whenever the steps swing back and forth."""

    def __init__(self) -> None:
        self.share, self._last = 1.0, np.empty(0)

    def after(self, step: Floats) -> float:
        if self._last.size and step @ self._last < -0.9 * (self._last @ self._last):
            self.share = max(self.share / 2, 1 / 8)
        self._last = step
        return self.share


def fit_pql(
    form: StandardForm, models: WorkingModels, method: str, start: Floats | None
) -> Estimate:
    """Iterate to the fixed point of one of the `QUASI_METHODS`."""
    variant, pace = QUASI_METHODS[method], _Pace()
    phi = starting_values(form) if start is None else start
    fixed, theta = phi[form.layout.fixed], models.parameters(phi)
    random_part = random_step = spread = np.zeros(len(form.rows.y))
    fixed_step = np.zeros_like(fixed)
    ends = len(fixed), len(fixed) + len(theta)
    anderson = Anderson(ends[1] + len(random_part))
    rounds = evaluations = setbacks = 0
    size = np.inf
    last: Round | None = None
    message = f"the estimates had not settled after {_MAX_ROUNDS} rounds"
    while rounds < _MAX_ROUNDS and last is None:
        rounds += 1
        working = linearise(form.link.kernel_code, models.rows, fixed, random_part, spread)
        # Far from the modes, the working responses are wild and would inflate the covariance.
        hold = size > _LONGEST_STEP and rounds <= _MAX_HELD
        fitted = models.fit(*working, theta, hold)
        setbacks += fitted is None or not fitted.final
        if setbacks > _MAX_SETBACKS:
            message = "the working linear model has no maximum"
            break
        if fitted is None:  # the step put the thresholds out of order: go half of the way back
            anderson.forget()
            fixed_step, random_step = fixed_step / 2, random_step / 2
            fixed, random_part = fixed - fixed_step, random_part - random_step
            continue

        evaluations += fitted.evaluations
        if variant.about_modes:
            random_step = fitted.random_part - random_part
        steps = np.concatenate([fitted.fixed_step, fitted.theta - theta, random_step])
        if not (size := largest(steps)) < RUNAWAY:
            message = "the estimates grow without limit"
            break
        fixed_step, theta = fitted.fixed_step, fitted.theta
        if size > _LONGEST_STEP:
            fixed_step = fixed_step / max(1.0, largest(fixed_step) / _LONGEST_STEP)
            random_step = np.clip(random_step, -_LONGEST_STEP, _LONGEST_STEP)
        if (share := pace.after(steps)) < 1:
            fixed_step, random_step = share * fixed_step, share * random_step
        fixed, random_part = fixed + fixed_step, random_part + random_step
        if variant.second_order:
            spread = spread + share * (models.spread() - spread)
        if size < _TOLERANCE and fitted.final and not hold:
            last = fitted
        elif size < _LINEAR_STEP and fitted.final and not hold and not variant.second_order:
            ahead = anderson.after(np.concatenate([fixed, theta, random_part]), steps)
            fixed, theta, random_part = ahead[: ends[0]], ahead[slice(*ends)], ahead[ends[1] :]
        else:
            anderson.forget()

    phi = form.pack(fixed, models.roots(theta))
    record = Record("failed", message, method, variant.description, None, rounds, evaluations)
    if last is None:
        return form.failure(diagnose(form, phi, None, record))
    record = replace(
        record,
        status="boundary" if form.on_boundary(phi) else "converged",
        message="the estimates no longer change",
        remaining_step=float(np.linalg.norm(np.linalg.solve(last.root, last.fixed_step))),
    )
    vcov = last.root @ last.root.T
    if not (record := diagnose(form, phi, vcov, record)).converged:
        return form.failure(record)
    return form.estimate(phi, vcov, models.random_effects(), loglik=None, record=record)

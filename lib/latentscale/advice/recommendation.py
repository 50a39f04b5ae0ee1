"""The rule that picks an estimator from its simulated performance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from latentscale.advice.trials import LABELS
from latentscale.study.evidence import side, side_of

CANDIDATES = ("ml", "penalised", "pql")
"""The linear model is shown for comparison only: it estimates another model."""

WORST_BIAS = 0.10
WORST_FAILURES = 0.05
WORST_MISSES = 1.5
"""How many times alpha the intervals may miss the truth."""
TIE = 0.10

RULE = (
    f"An estimator is ruled out if over {WORST_FAILURES:.0%} of its fits fail, an effect is biased "
    f"by over {WORST_BIAS:.0%}, or an interval misses the truth over {WORST_MISSES:g} times as "
    "often as it should, each by more than two Monte Carlo errors. Of the rest, the one with the "
    f"lowest MSE for the tested effect is recommended; ML unless its own is clearly over "
    f"{TIE:.0%} higher."
)


@dataclass(frozen=True)
class Recommendation:
    """The estimator to use."""

    method: str | None
    """The value for `fit`'s `method`; None if no estimator could fit the samples."""
    adequate: bool
    """False if every estimator was ruled out, so that `method` is only the least bad."""
    reason: str


def tie_errors(rows: pd.DataFrame, tested: str) -> pd.Series:
    """By estimator, the Monte Carlo error of ML's MSE less 1 + `TIE` times its own."""
    rows = rows[rows["parameter"] == tested]
    loss = ((rows["estimate"] - rows["truth"]) ** 2).where(rows["converged"])
    losses = rows.assign(loss=loss).pivot(index="replication", columns="estimator", values="loss")
    return (-(1 + TIE) * losses).add(losses["ml"], axis=0).sem()


def recommend(
    performance: pd.DataFrame, effects: Sequence[str], tested: str, alpha: float, errors: pd.Series
) -> Recommendation:
    """Apply `RULE` to measures indexed by estimator and parameter. `errors` are `tie_errors`."""
    mse = performance["mse"].xs(tested, level="parameter")[list(CANDIDATES)].dropna()
    if mse.empty:
        return Recommendation(None, False, "No estimator could fit any sample of this design.")
    faults = {
        name: list(_faults(performance.loc[name].loc[list(effects)], alpha)) for name in CANDIDATES
    }
    sound = [name for name in mse.index if not faults[name]]
    if not sound:
        convergence = performance["convergence"].xs(tested, level="parameter")[mse.index]
        reliable = convergence >= convergence.max() - WORST_FAILURES
        best = min(mse.index[reliable], key=lambda name: (len(faults[name]), mse[name]))
        reason = (
            f"No estimator is adequate for this design; {LABELS[best]} is the least bad. "
            "Consider more or larger clusters."
        )
    elif "ml" in sound and mse["ml"] <= (1 + TIE) * mse[sound].min():
        best = "ml"
        reason = (
            f"Use ML. It passes every check, its MSE for {tested} ({mse['ml']:.3g}) is within "
            f"{TIE:.0%} of the lowest among those that do, and it alone gives likelihood-ratio "
            "tests and AIC."
        )
    elif "ml" in sound and not side(
        mse["ml"], errors[rival := mse[sound].idxmin()], (1 + TIE) * mse[rival]
    ):
        best = "ml"
        reason = (
            f"Use ML, though it is too close to call. {LABELS[rival]} has the lower MSE for "
            f"{tested} ({mse[rival]:.3g} against {mse['ml']:.3g}), but more replications are "
            f"needed to tell whether by over {TIE:.0%}."
        )
    else:
        best = mse[sound].idxmin()
        others = [f"{mse[name]:.3g} for {LABELS[name]}" for name in sound if name != best]
        reason = f"Use {LABELS[best]}. " + (
            f"Of those that pass every check, it has the lowest MSE for {tested}: "
            f"{mse[best]:.3g}, against {' and '.join(others)}."
            if others
            else "It alone passes every check."
        )
    excluded = [f"{LABELS[name]}: {'; '.join(found)}." for name, found in faults.items() if found]
    if excluded:
        reason += f" Faults of {' Faults of '.join(excluded)}"
    return Recommendation(best, bool(sound), reason)


def _faults(effects: pd.DataFrame, alpha: float) -> Iterator[str]:
    """The checks that one estimator fails, each told by its worst effect."""
    first = effects.iloc[0]
    if side(first.convergence, first.convergence_mcse, 1 - WORST_FAILURES, 1):
        yield f"{1 - first.convergence:.0%} of its fits fail"
    bias = effects.relative_bias[side_of(effects, "relative_bias", -WORST_BIAS, WORST_BIAS) != 0]
    if len(bias):
        name = bias.abs().idxmax()
        yield f"its estimate of {name} is biased by {bias[name]:+.0%}"
    low = side(effects.coverage, effects.coverage_mcse, 1 - WORST_MISSES * alpha, 1) < 0
    if low.any():
        name = effects.coverage[low].idxmin()
        yield f"its intervals for {name} cover only {effects.coverage[name]:.0%} of the time"

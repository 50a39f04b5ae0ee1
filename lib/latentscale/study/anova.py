"""Which design factors move the differences between estimators: generalized eta-squared.

Every estimator fits the same samples, so the estimator is a within-subjects factor of a mixed
ANOVA whose subjects are the samples. Sums of squares are of Type III.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from latentscale.arrays import Floats

MAIN_EFFECT = "main_effect"

_BATCHES = 25  # of replications, left out in turn for the Monte Carlo error


def helmert(levels: int) -> Floats:
    """(levels - 1, levels) contrasts of each level with the mean of the later ones."""
    later = np.triu(np.ones((levels - 1, levels)), 1)
    return np.eye(levels - 1, levels) - later / later.sum(axis=1, keepdims=True)


def eta_squared(
    results: pd.DataFrame,
    factors: Sequence[str],
    estimators: Sequence[str],
    *,
    normalise: bool = False,
) -> pd.DataFrame:
    """Generalized eta-squared of each Helmert contrast, and of its interaction with each factor.

    It is SS / (SS + between-subjects error SS + the contrast's error SS). A sample counts only
    if every one of `estimators` converged on it.

    Parameters
    ----------
    results : DataFrame
        One parameter's rows, with `factors`, `replication`, `estimator`, `estimate` and optionally
        `converged`. The factors should be fully crossed.
    estimators : list of str
        In the order of the contrasts. The first sets the first against all later ones.
    normalise : bool
        Scale the contrasts to unit length, as textbook mixed ANOVAs do. By default they stay plain
        differences, which is what reproduces Bauer and Sterba's tables.

    Returns
    -------
    Columns `contrast` (from 1), `effect` (`MAIN_EFFECT` or a factor), `eta_squared`, its
    jackknife `mcse`, and the number of samples `n`. No rows if no sample counts.
    """
    samples, estimates = _side_by_side(results, factors, estimators)
    columns = ["contrast", "effect", "eta_squared", "mcse", "n"]
    if samples.empty:
        return pd.DataFrame(columns=columns)
    contrasts = helmert(len(estimators))
    if normalise:
        contrasts /= np.linalg.norm(contrasts, axis=1, keepdims=True)
    subject = np.full(len(estimators), len(estimators) ** -0.5)
    variables = estimates @ np.vstack([subject, contrasts]).T

    grouped = samples.groupby(list(factors), observed=True)
    cells = grouped.size().index.to_frame(index=False)
    levels = [pd.factorize(cells[name])[0] for name in factors]
    batch = pd.factorize(samples["replication"], sort=True)[0] % _BATCHES
    powers = np.stack([np.ones_like(variables), variables, variables**2], axis=1)
    sums = np.zeros((batch.max() + 1, len(cells), *powers.shape[1:]))
    np.add.at(sums, (batch, grouped.ngroup().to_numpy()), powers)

    total = sums.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = _from_sums(total, levels)
        left_out = np.array([_from_sums(total - part, levels) for part in sums])
    mcse = np.sqrt((len(sums) - 1) * left_out.var(axis=0))
    rows = [
        (c + 1, effect, value[e, c], mcse[e, c], len(samples))
        for c in range(len(contrasts))
        for e, effect in enumerate((MAIN_EFFECT, *factors))
    ]
    return pd.DataFrame(rows, columns=columns)


def _side_by_side(
    results: pd.DataFrame, factors: Sequence[str], estimators: Sequence[str]
) -> tuple[pd.DataFrame, Floats]:
    """The complete samples' keys, and their (samples, estimators) estimates."""
    position = pd.Index(estimators).get_indexer(results["estimator"])
    wanted = (position >= 0) & np.asarray(results.get("converged", True))
    rows = results[wanted]
    grouped = rows.groupby([*factors, "replication"], observed=True)
    estimates = np.full((grouped.ngroups, len(estimators)), np.nan)
    estimates[grouped.ngroup().to_numpy(), position[wanted]] = rows["estimate"]
    complete = np.isfinite(estimates).all(axis=1)
    return grouped.size().index.to_frame(index=False)[complete], estimates[complete]


def _from_sums(sums: Floats, levels: list[np.ndarray]) -> Floats:
    """(effects, contrasts) from each cell's count, sum and sum of squares of each variable.

    The effects' sums of squares are Yates's weighted squares of unweighted marginal means.
    """
    filled = sums[:, 0, 0] > 0
    n, total, squares = sums[filled].transpose(1, 0, 2)
    means = total / n
    error = (squares - total * means).sum(axis=0)
    effects = [means.sum(axis=0) ** 2 / (1 / n).sum(axis=0)]
    for codes in levels:
        member = codes[filled] == np.unique(codes[filled])[:, None]
        share = member / member.sum(axis=1, keepdims=True)
        marginal, weight = share @ means, 1 / (share**2 @ (1 / n))
        centre = (weight * marginal).sum(axis=0) / weight.sum(axis=0)
        effects.append((weight * (marginal - centre) ** 2).sum(axis=0))
    effect = np.array(effects)[:, 1:]
    return effect / (effect + error[0] + error[1:])

"""The cluster bootstrap, for the intervals that the delta method cannot give."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from latentscale.arrays import Ints
from latentscale.comparison.common_scale import CommonScale
from latentscale.comparison.embedding import innermost_first
from latentscale.errors import ConvergenceError, LatentScaleError
from latentscale.estimators import Problem
from latentscale.estimators.problem import is_estimable
from latentscale.progress import tracked


def resample(
    problems: Sequence[Problem], rng: np.random.Generator, codes: Ints | None = None
) -> list[Problem]:
    """The problems on a sample of the clusters `codes`, else the outermost, or else the rows."""
    full = problems[-1]
    if codes is None and not full.factors:
        total = full.frequencies.sum()
        counts = rng.multinomial(round(total), full.frequencies / total)
        rows = np.flatnonzero(counts)
        return [replace(one.take(rows), weights=counts[rows] * 1.0) for one in problems]
    if codes is None:
        codes = full.factors[innermost_first(full.factors, "A cluster bootstrap")[-1]].codes
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    chosen = [members[cluster] for cluster in rng.integers(len(members), size=len(members))]
    rows = np.concatenate(chosen)
    copies = np.repeat(np.arange(len(chosen)), [len(one) for one in chosen])
    drawn = [problem.take(rows) for problem in problems]
    return [replace(one, factors=tuple(f.apart(copies) for f in one.factors)) for one in drawn]


def replicate(
    problems: Sequence[Problem],
    analyse: Callable[[Sequence[Problem], np.random.Generator], CommonScale],
    count: int,
    rng: np.random.Generator,
    codes: Ints | None,
    *,
    progress: bool,
) -> list[CommonScale]:
    """The estimates of those among `count` resamples that can be analysed."""
    solutions, categories = [], int(problems[-1].y.max()) + 1
    for _ in tracked(range(count), "Cluster bootstrap", count) if progress else range(count):
        if is_estimable((sample := resample(problems, rng, codes))[-1], categories):
            with suppress(LatentScaleError):
                solutions.append(analyse(sample, rng).values())
    if len(solutions) < count / 2:
        raise ConvergenceError(
            f"Only {len(solutions)} of {count} bootstrap samples could be fitted, too few for "
            "an interval. Merge rare categories or levels, or simplify the full model."
        )
    return solutions

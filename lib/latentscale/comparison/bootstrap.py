"""The cluster bootstrap, for the intervals that the delta method cannot give."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from latentscale.arrays import Ints
from latentscale.comparison.common_scale import CommonScale
from latentscale.comparison.grouping import innermost_first
from latentscale.errors import ConvergenceError, LatentScaleError
from latentscale.estimators import Factor, Problem
from latentscale.inference.probabilities import take_rows


def resample(problems: Sequence[Problem], rng: np.random.Generator) -> list[Problem]:
    """The problems on a sample, with replacement, of the outermost clusters or else the rows."""
    full = problems[-1]
    if not full.factors:
        total = full.frequencies.sum()
        counts = rng.multinomial(round(total), full.frequencies / total)
        rows = np.flatnonzero(counts)
        return [replace(take_rows(one, rows), weights=counts[rows] * 1.0) for one in problems]
    codes = full.factors[innermost_first(full.factors, "A cluster bootstrap")[-1]].codes
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    chosen = [members[cluster] for cluster in rng.integers(len(members), size=len(members))]
    rows = np.concatenate(chosen)
    copies = np.repeat(np.arange(len(chosen)), [len(one) for one in chosen])
    drawn = [take_rows(problem, rows) for problem in problems]
    return [replace(one, factors=tuple(_apart(f, copies) for f in one.factors)) for one in drawn]


def replicate(
    problems: Sequence[Problem],
    analyse: Callable[[Sequence[Problem], np.random.Generator], CommonScale],
    count: int,
    rng: np.random.Generator,
    *,
    progress: bool,
) -> list[CommonScale]:
    """The estimates of those among `count` resamples that can be analysed."""
    solutions = []
    for _ in tqdm(range(count), "Cluster bootstrap", leave=False, delay=1, disable=not progress):
        sample = resample(problems, rng)
        if _is_complete(sample[-1], problems[-1]):
            try:
                solutions.append(analyse(sample, rng).values())
            except LatentScaleError:
                continue
    if len(solutions) < count / 2:
        raise ConvergenceError(
            f"Only {len(solutions)} of {count} bootstrap samples could be fitted, too few for "
            "an interval. Merge rare categories or levels, or simplify the full model."
        )
    return solutions


def _apart(factor: Factor, copies: Ints) -> Factor:
    """The factor with each copy of a cluster as a cluster of its own."""
    codes = np.unique(copies * factor.n_clusters + factor.codes, return_inverse=True)[1]
    return replace(factor, codes=codes)


def _is_complete(sample: Problem, original: Problem) -> bool:
    """Whether every category and every column of the original is still represented."""
    constant = np.ones((len(sample.y), int(sample.family == "ordinal")))
    designs = [np.hstack([constant, sample.x]), *(factor.z for factor in sample.factors)]
    return len(np.unique(sample.y)) == original.y.max() + 1 and all(
        np.linalg.matrix_rank(one / np.maximum(np.abs(one).max(axis=0), 1e-300)) == one.shape[1]
        for one in designs
    )

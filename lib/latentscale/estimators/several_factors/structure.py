"""Whether grouping factors are nested or crossed, found from their codes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from latentscale import limits
from latentscale.arrays import Ints
from latentscale.errors import LimitError
from latentscale.estimators.problem import Factor


def parents(inner: Factor, outer: Factor) -> Ints | None:
    """The outer cluster that holds each inner cluster, or None if one spans several."""
    parent = np.empty(inner.n_clusters, dtype=np.int64)
    parent[inner.codes] = outer.codes
    return parent if np.array_equal(parent[inner.codes], outer.codes) else None


def nesting(factors: Sequence[Factor]) -> tuple[int, ...] | None:
    """Positions of the factors from innermost to outermost, or None if any two are crossed."""
    order = tuple(sorted(range(len(factors)), key=lambda f: -factors[f].n_clusters))
    nested = all(parents(factors[a], factors[b]) is not None for a, b in pairwise(order))
    return order if nested else None


def check_size(factors: Sequence[Factor]) -> None:
    """Refuse crossed factors whose factorisation could fill too large a dense block.

    The factor with the most clusters, and a chain of factors that it is nested in, cause no fill.
    """
    chain, *others = sorted(factors, key=lambda factor: -factor.n_clusters)
    crossed = 0
    for factor in others:
        if parents(chain, factor) is None:
            crossed += factor.n_clusters * factor.z.shape[1]
        else:
            chain = factor
    if crossed > limits.MAX_CROSSED_EFFECTS:
        raise LimitError(
            f"{crossed:,} random effects are crossed with the largest grouping factor, and the "
            f"limit is {limits.MAX_CROSSED_EFFECTS:,}. If the factors are meant to be nested, "
            "write (1 | outer/inner)."
        )

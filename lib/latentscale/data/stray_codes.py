"""Codes that stand apart from the rest of a column, and so are suspect in any language."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from latentscale.arrays import Floats, Ints

_MOST = 5  # stray codes on one side
_SHORT = 11  # the widest span of a rating scale
_USUAL = re.compile(r"[6-9]|9+\d|([5-8])\1+|([78])\2+\d")  # as 8, 96, 77, 999, 8887


def stray_codes(values: Floats, labelled: Collection[Any] = (), *, above: bool = True) -> Floats:
    """The distinct values that look like codes for missing, below the rest or also `above` it.

    `labelled` are the codes that have value labels.
    """
    least = np.fmin.reduce(values, initial=0)
    most = np.fmax.reduce(values, initial=0) if above else 0.0
    if not (least < 0 and least.is_integer()) and not (most > 5 and most.is_integer()):
        return np.empty(0)
    seen, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    sizes = range(min(_MOST, len(seen) - 2), 0, -1)
    low = next((k for k in sizes if _are_low(seen[:k], seen[k:], counts)), 0)
    rest, counts, high = seen[low:], counts[low:], 0
    for k in range(min(_MOST, len(rest) - 2) * above, 0, -1):
        if _are_high(rest[-k:], rest[:-k], counts, labelled):
            high = k
            break
    return np.concatenate([seen[:low], rest[len(rest) - high :]])


def _usual(codes: Floats) -> bool:
    return all(code.is_integer() and _USUAL.fullmatch(f"{abs(code):.0f}") for code in codes)


def _tails_off(edge: int, beyond: Ints, total: int) -> bool:
    """Whether values are as thin on both sides of a gap as in the tail of a count."""
    return edge <= max(5, total / 200) and beyond.max() <= max(min(edge, 5), 2)


def _are_low(codes: Floats, scale: Floats, counts: Ints) -> bool:
    """Negative codes under a column that is not, or far under any."""
    gap, span = scale[0] - codes[-1], scale[-1] - scale[0]
    if codes[-1] >= 0 or (codes % 1).any() or not _usual(codes[codes < -9]):
        return False
    if scale[0] < 0:
        return codes[-1] < -9 and gap > span
    if gap < 2 or (gap <= 4 and _tails_off(counts[len(codes)], counts[: len(codes)], counts.sum())):
        return False
    if gap == 2:  # -1 under 1 to 5, but not a scale about zero that leaves one point out
        return scale[0] == 1 and scale[-1] > 1 - codes[0]
    return gap > 2 * (scale[1] - scale[0]) or len(scale) > 20 or codes[-1] < -9


def _are_high(codes: Floats, scale: Floats, counts: Ints, labelled: Collection[Any]) -> bool:
    gap, span, usual = codes[0] - scale[-1], scale[-1] - scale[0], _usual(codes)
    if (codes % 1).any() or gap < 2:
        return False
    unlabelled = len(scale) > 2 * sum(value in labelled for value in scale) + 2
    if gap > 2 and unlabelled and all(code in labelled for code in codes):
        return True  # in a quantity, only what is no amount needs a label
    steps, beyond = np.diff(scale), counts[len(scale) :]
    if (
        scale[0] <= 1
        and steps[-1] == 1
        and span <= min(_SHORT, len(scale))
        and not (steps % 1).any()
    ):
        thin = _tails_off(counts[len(scale) - 1], beyond, counts.sum())
        if (thin and not (usual and codes[-1] > 50)) or list(codes) == [6]:
            return False
        if gap == 2:  # one unused point is no gap, unless 7, 8 and 9 follow it
            return len(codes) > 1 and 7 <= codes[0] < codes[-1] <= 9
        return usual or (len(scale) > 3 and gap > 3 * span)
    if not usual or codes[0] < 55:
        return False
    if codes[0] < 100:  # an age can be 77 or 99, and the tail of a count 55
        return scale[0] <= 5 and scale[-1] <= 30 and (codes[-1] > 55 or gap > 2 * span)
    all_nines = codes[0] >= 99_990 and str(codes[0]).startswith("9999") and beyond.sum() > 1
    return gap > span or all_nines

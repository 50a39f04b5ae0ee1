"""The terms that a larger model adds, sorted into mediators and interactions with the key term.

If the larger model has x:m, the coefficient of x is its effect where m is zero, which may be
anywhere. The direct effect is its average over the values that m has: b_x + b_xm mean(m).
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.embedding import fixed_basis
from latentscale.data.design import Design


class Interaction(NamedTuple):
    """How much of an added column's coefficient belongs to the key's direct effect."""

    weight: float
    influence: Floats
    """(n,) values whose mean is that weight's sampling error."""


def mediators_of(smaller: Design, larger: Design, key: str) -> dict[str, list[int]]:
    """The larger model's columns for each mediator. Terms that share a new variable are one."""
    groups: list[tuple[set[str], list[str]]] = []
    for term, reads in _added(smaller, larger):
        new, terms = reads - set(smaller.predictors), [term]
        if new or not read_by(smaller, key) <= reads:
            for other in [group for group in groups if group[0] & new]:
                groups.remove(other)
                new, terms = new | other[0], other[1] + terms
            groups.append((new, terms))
    return {
        f"via {', '.join(sorted(new) if terms[1:] else terms)}": [
            at for term in terms for at in _new_columns(smaller, larger, term)
        ]
        for new, terms in groups
    }


def interactions(smaller: Design, larger: Design, key: str) -> dict[int, Interaction]:
    """By their positions, the added columns that read the variables of the `key` column.

    Each is a product of two parts. One reads what the key and its interactions in the smaller
    model do, and is regressed on that model's columns. The other is averaged.
    """
    own, found, frame = read_by(smaller, key), {}, larger.frame
    kept = set().union(*(reads for _, reads in _terms(smaller) if own <= reads))
    added = [(term, reads) for term, reads in _added(smaller, larger) if own and own <= reads]
    for term, reads in added:
        basis = fixed_basis(smaller.problem)
        pull = (
            basis.columns
            @ basis.inverse[smaller.columns.index(key) + smaller.problem.has_thresholds]
        )
        for at in _new_columns(smaller, larger, term):
            column = larger.problem.x[:, at]
            row = frame.iloc[int(np.abs(column).argmax())]  # where neither part is zero
            held, averaged = (
                _column(larger, at, {name: row[name] for name in names}) if names else column
                for names in (reads - kept, reads & kept)
            )
            averaged = averaged / column[np.abs(column).argmax()]
            slope, mean = basis.share @ (pull * held), basis.share @ averaged
            left = held - basis.columns @ basis.express(held)
            found[at] = Interaction(slope * mean, slope * (averaged - mean) + mean * pull * left)
    return found


def _column(design: Design, at: int, values: Mapping[str, Any]) -> Floats:
    return design.encode(design.frame.assign(**values), clusters=False).x[:, at]


def _terms(design: Design) -> Iterator[tuple[str, set[str]]]:
    """Each fixed term, and the variables that it reads."""
    return ((name, reads) for name, reads in design.reads.items() if name in design.terms)


def read_by(design: Design, column: str) -> set[str]:
    """The variables that a column reads."""
    at = design.columns.index(column)
    return next(reads for term, reads in _terms(design) if at in design.terms[term])


def _added(smaller: Design, larger: Design) -> list[tuple[str, set[str]]]:
    return [both for both in _terms(larger) if _new_columns(smaller, larger, both[0])]


def _new_columns(smaller: Design, larger: Design, term: str) -> list[int]:
    return [at for at in larger.terms[term] if larger.columns[at] not in smaller.columns]

"""The outcome's family, and its categories from low to high."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from latentscale import limits
from latentscale.arrays import Floats, Ints
from latentscale.data.columns import Column, tidy_label, to_numbers
from latentscale.errors import DataError, LimitError, ModelError
from latentscale.estimators import Family
from latentscale.messages import listing, plain

_NO_AND_YES = (("no", "yes"), ("n", "y"), ("false", "true"))
_CONTINUOUS = "Use family='linear' for a continuous outcome, or cut it into categories."


@dataclass(frozen=True)
class Outcome:
    """The outcome as an estimator takes it, and the categories that its codes stand for."""

    family: Family
    y: Ints | Floats
    categories: tuple[Any, ...] = ()
    empty_categories: tuple[Any, ...] = ()


def code_outcome(
    values: Column,
    name: str,
    *,
    family: Family | None,
    order: Sequence[Any] | None,
    known: Sequence[Any],
    labels: Mapping[Any, str],
    n_observations: float,
) -> Outcome:
    """Code the outcome 0, 1, ... in its order.

    `known` are categories that the input has besides those in these rows, and `labels` are the
    value labels of an SPSS or Stata file, by which `order` may name the codes.
    """
    if family == "linear":
        return Outcome("linear", _scores(values, name, order, labels))
    index, seen = pd.factorize(values)
    if len(seen) > limits.MAX_CATEGORIES:
        raise LimitError(
            f"The outcome {name!r} has {len(seen):,} distinct values, and the limit is "
            f"{limits.MAX_CATEGORIES} categories. {_CONTINUOUS}"
        )
    seen = [plain(value) for value in seen]
    _check_varies(len(seen) > 1, seen[0], name)
    if order is None and not isinstance(values, pd.Categorical):
        fractional = any(isinstance(value, float) for value in seen)
        if len(seen) > max(10, n_observations / 2) or (fractional and len(seen) > 21):
            raise DataError(
                f"The outcome {name!r} looks continuous, with {len(seen)} distinct values in "
                f"{n_observations:,.0f} rows. {_CONTINUOUS} If these are categories, give order."
            )
    declared = _declared_order(values, seen, name, order, known, labels)
    categories = tuple(category for category in declared if category in seen)
    if family == "binary" and len(categories) > 2:
        raise DataError(
            f"A binary outcome has two values, but {name!r} has {listing(categories)}. "
            "Use family='ordinal', or recode it."
        )
    return Outcome(
        family or ("binary" if len(categories) == 2 else "ordinal"),
        np.array([categories.index(value) for value in seen], dtype=np.int64)[index],
        categories,
        tuple(category for category in declared if category not in seen),
    )


def check_not_shares(values: Column, counts: Column, name: str, weights: str) -> None:
    """Refuse shares of successes, or percentages, whose weights are their trials."""
    if not isinstance(values, np.ndarray) or values.min() < 0 or values.max() > 100:
        return
    shares = values / 100 if values.max() >= 50 else values
    hits = shares * counts
    whole = (np.abs(hits - hits.round()) <= 0.0051 * counts).all()  # shares may be rounded
    if shares.max() <= 1 and (shares % 1).any() and whole:
        raise DataError(
            f"The outcome {name!r} looks like a share of {weights!r} trials, but weights count "
            "identical rows. Give each share two rows, a 1 weighted by its successes and a 0 by "
            "its failures. If the values are categories, give order."
        )


def _check_varies(varies: bool, value: Any, name: str) -> None:
    if not varies:
        raise DataError(
            f"The outcome {name!r} has only one category, {plain(value)!r}, in the rows used."
        )


def _scores(
    values: Column, name: str, order: Sequence[Any] | None, labels: Mapping[Any, str]
) -> Floats:
    """Numbers as they are. Ordered labels, or anything with `order`, score 1, 2, 3 and so on."""
    if order is not None or isinstance(values, pd.Categorical):
        index, seen = pd.factorize(values)
        seen = [plain(value) for value in seen]
        scores = to_numbers(seen)
        if order is not None or np.isnan(scores).any():
            declared = _declared_order(values, seen, name, order, (), labels)
            scores = np.array([declared.index(value) + 1.0 for value in seen])
        values = scores[index]
    _check_varies(values.min() < values.max(), values[0], name)
    return values.astype(float)


def _declared_order(
    values: Column,
    seen: list[Any],
    name: str,
    order: Sequence[Any] | None,
    known: Sequence[Any],
    labels: Mapping[Any, str],
) -> list[Any]:
    """All categories from low to high, those without rows included."""
    if order is not None:
        return _match_order(order, seen, name, labels)
    if not isinstance(values, pd.Categorical):
        return sorted({*seen, *map(plain, known)})
    levels = values.categories.tolist()
    if values.ordered:
        return levels
    numbers = to_numbers(levels)
    if not np.isnan(numbers).any():
        return [levels[at] for at in np.argsort(numbers)]
    spelt = {str(level).casefold(): level for level in seen}
    for pair in _NO_AND_YES:
        if set(pair) == set(spelt):
            return [spelt[word] for word in pair]
    raise DataError(
        f"The outcome {name!r} has labels with no declared order: {listing(seen, 20)}. List them "
        "from low to high, as in order=['low', 'medium', 'high'], and any non-answers in missing."
    )


def _match_order(
    order: Sequence[Any], seen: list[Any], name: str, labels: Mapping[Any, str]
) -> list[Any]:
    """The categories that `order` names. It may spell numbers as text, as a command line does."""
    if not is_list_like(order, allow_sets=False) or any(map(is_list_like, order := list(order))):
        raise ModelError(
            "Give order as a list from low to high, such as ['low', 'medium', 'high']."
        )
    spellings = {str(label).strip().casefold(): plain(code) for code, label in labels.items()}
    if set(seen) <= {0, 1}:
        spellings |= {"false": 0, "true": 1}
    spellings |= {str(value).casefold(): value for value in seen}
    declared = []
    for item in map(tidy_label, order):
        number = to_numbers([item])[0]
        fallback = item if np.isnan(number) or isinstance(seen[0], str) else plain(number)
        declared.append(spellings.get(str(item).casefold(), fallback))
    if repeated := [item for at, item in enumerate(declared) if item in declared[:at]]:
        raise ModelError(f"order lists {listing(repeated)} more than once.")
    if unlisted := [value for value in seen if value not in declared]:
        raise DataError(
            f"The outcome {name!r} has {listing(unlisted)}, which order does not list. Add to "
            f"order, or declare with missing={{{name!r}: [{listing(unlisted[:10])}]}}."
        )
    return declared

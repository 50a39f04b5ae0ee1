"""Settle a file's non-answers as it is read, while its labels still say which codes they are."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self, TypedDict

import pandas as pd

from latentscale.data.columns import spelling, to_numbers
from latentscale.data.stray_codes import stray_codes
from latentscale.data.wording import non_answers
from latentscale.errors import DataError
from latentscale.messages import listing, plain

ATTRIBUTE = "non_answers"
"""The entry of a frame's `attrs` that holds its `NonAnswers`."""

Status = Literal["declared missing", "labelled missing", "kept", "stands apart"]
EMPTIED: tuple[Status, ...] = ("declared missing", "labelled missing")


class NonAnswer(TypedDict):
    """One code of one column, and what became of it."""

    column: str
    code: Any
    label: str
    rows: int
    status: Status


class NonAnswers(list[NonAnswer]):
    """All those of a file."""

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # pandas copies a frame's attrs in every operation


def noted(series: pd.Series, *statuses: Status) -> list[NonAnswer]:
    """What `read_data` noted of a column, unless a merge or a new name has lost that."""
    own = (one for one in series.attrs.get(ATTRIBUTE, ()) if one["column"] == series.name)
    return [one for one in own if not statuses or one["status"] in statuses]


def is_named(one: NonAnswer, entries: Sequence[Any]) -> bool:
    """Whether one of a user's entries is this code, or its label."""
    own = {spelling(one["label"]), spelling(str(one["code"]))}
    return any(spelling(str(entry)) in own for entry in entries) or (
        not isinstance(one["code"], str) and one["code"] in to_numbers(entries)
    )


def find_non_answers(
    codes: pd.Series, labels: Mapping[Any, str], declared: Collection[Any], keep: Sequence[Any]
) -> tuple[list[NonAnswer], set[Any]]:
    """The non-answers that a column holds, and the codes that are to be missing, held or not.

    A code that merely stands apart from its scale may be an honest "Other", and so it stays.
    """
    scale = sorted(set(labels) - set(declared))
    worded = non_answers([labels[code] for code in scale], ordered=True)
    statuses: dict[Any, Status] = dict.fromkeys(declared, "declared missing")
    statuses |= {code: "labelled missing" for code in scale if labels[code] in worded}
    if labels and codes.dtype.kind in "iuf":
        answers = codes[~codes.isin(statuses)].to_numpy(float)
        statuses |= {plain(code): "stands apart" for code in stray_codes(answers, labels)}
    counts, name = codes.value_counts().to_dict() if statuses else {}, str(codes.name)
    found = []
    for code, status in sorted(statuses.items()):
        label = labels.get(code, "").strip() or str(code)
        one = NonAnswer(
            column=name, code=code, label=label, rows=counts.get(code, 0), status=status
        )
        found.append(one | {"status": "kept"} if is_named(one, keep) else one)
    for entry in keep:
        if not any(is_named(one, [entry]) for one in found):
            has = f"It has {listing(one['label'] for one in found)}." if found else "It has none."
            raise DataError(f"In keep, {entry!r} is no non-answer of {name!r}. {has}")
    return found, {one["code"] for one in found if one["status"] in EMPTIED}


def account(found: Sequence[NonAnswer]) -> str:
    """What the user is told: how many values became missing, and which."""
    lines, held = [], [one for one in found if one["rows"]]
    if emptied := [one for one in held if one["status"] in EMPTIED]:
        first, count = emptied[0], sum(one["rows"] for one in emptied)
        lines.append(
            f"Non-answers are now missing ({count:,} in all): {_tally(emptied)}. "
            f"To keep any, read with keep={{{first['column']!r}: [{first['label']!r}]}}."
        )
    if apart := [one for one in held if one["status"] == "stands apart"]:
        lines.append(f"These stand apart from their scales, and were left in: {_tally(apart)}.")
    if len(held) > _MOST_NAMED:
        lines.append(f"pd.DataFrame(data.attrs[{ATTRIBUTE!r}]) lists them all, by column.")
    return "\n".join(lines)


_MOST_NAMED = 6


def _tally(found: Sequence[NonAnswer]) -> str:
    """Each with its column, or if there are many, the commonest labels."""
    if len(found) <= _MOST_NAMED:
        return ", ".join(
            f"{one['rows']:,} of {one['label']!r} in {one['column']!r}"
            + f" (code {one['code']!r})" * (one["status"] != "declared missing")
            for one in found
        )
    counts: Counter[str] = Counter()
    for one in found:
        counts[one["label"]] += one["rows"]
    parts = [f"{rows:,} of {label!r}" for label, rows in counts.most_common(_MOST_NAMED)]
    parts += [f"{len(counts) - _MOST_NAMED:,} more labels"] * (len(counts) > _MOST_NAMED)
    return f"{', '.join(parts)}, in {len({one['column'] for one in found}):,} columns"

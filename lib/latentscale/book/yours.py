"""What a reader has added to a study, or changed in it.

The book's text rests on `params/original/`. A condition or an estimator that only the reader's copy
has is *yours*. Its results are kept apart, and exhibits show them beside the original's.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from latentscale.book.looks import YOURS
from latentscale.book.wording import phrase
from latentscale.fingerprint import digest
from latentscale.study import load_study
from latentscale.study.factors import Combination
from latentscale.study.loading import rows_of
from latentscale.study.params import Study

CHANGE = "change"
"""The column that says how a condition departs from the nearest original one. It holds JSON, from
each name that differs to a phrase, and "{}" for your estimator in an original condition."""


class Yours:
    """The conditions and estimators of a study that its original lacks, or another `against`."""

    def __init__(self, name: str, against: str = "") -> None:
        self.study = study = load_study(name)
        self.original = original = load_study(against) if against else study.original or study
        self.estimators = [name for name in study.estimators if name not in original.estimators]
        self._scope = study.select()
        shared = original.notebook.program == study.notebook.program
        known = {original.key_of(one) for one in original.conditions}
        code = original.programs[0].code if shared else None  # the copy may have none but its own
        self.conditions = [c for c in self._scope.conditions if study.key_of(c, code) not in known]

    def __bool__(self) -> bool:
        return bool(self.conditions or self.estimators)

    @property
    def phrases(self) -> list[str]:
        """Each single change, in words."""
        return list(dict.fromkeys(t for words in self._changes.values() for t in words.values()))

    def rows(self, **selection: Any) -> pd.DataFrame:
        """Results with the original's factors and `CHANGE`. `selection` is as for `rows_of`."""
        theirs = set(map(str, self.conditions))
        others = [one for one in self._scope.conditions if str(one) not in theirs]
        parts = [
            rows_of(replace(self._scope, conditions=conditions), self.levels, names, **selection)
            for conditions, names in (
                (others, self.estimators),
                (self.conditions, self.study.estimators),
            )
            if conditions and names
        ]
        return stacked(parts)

    def levels(self, condition: Combination) -> dict[str, Any]:
        """A condition's level of each of the original's factors, and its `CHANGE`."""
        flat = self.study.flat(condition)
        change = json.dumps(self._changes.get(str(condition), {}))
        return {name: flat.get(name, "") for name in self.original.factors} | {CHANGE: change}

    @cached_property
    def _changes(self) -> dict[str, dict[str, str]]:
        study, original = self.study, self.original
        ours = [study.essential(one) for one in self.conditions]
        theirs = [original.essential(one) for one in original.conditions]
        names = list(dict.fromkeys(name for flat in (*ours, *theirs) for name in flat))
        table = pd.DataFrame([[digest(flat.get(n)) for n in names] for flat in (*ours, *theirs)])
        codes = table.apply(lambda column: pd.factorize(column)[0]).to_numpy()
        beyond = {}
        if study.notebook.program != original.notebook.program:
            beyond["notebook"] = f"notebook {study.notebook.path.stem}"
        if study.inputs != original.inputs:
            beyond["inputs"] = "other input files"
        changes = {}
        for condition, flat, own in zip(self.conditions, ours, codes, strict=False):
            gaps = codes[len(ours) :] != own
            differing = [names[at] for at in np.flatnonzero(gaps[gaps.sum(axis=1).argmin()])]
            changes[str(condition)] = _in_words(study, condition, flat, differing) | beyond
        return changes


def _in_words(
    study: Study, condition: Combination, flat: dict[str, Any], differing: Sequence[str]
) -> dict[str, str]:
    """A new level speaks for the values that it carries. A changed one is known by its name."""
    flat, words = study.flat(condition) | flat, {}
    for name in differing:
        table = next((rows for rows in study.tables if name in rows[0]["with"]), None)
        if table is None:
            words[name] = phrase(name, flat.get(name, "none"))
        elif not set(levels := [key for key in table[0] if key != "with"]) & set(differing):
            named = ", ".join(phrase(level, flat[level]) for level in levels)
            words[levels[-1]] = f"{named}, with other values"
    return words


def marked(
    rows: pd.DataFrame, shown: Collection[str] = (), *, singly: bool = False
) -> pd.DataFrame:
    """Your rows with a column `YOURS`, which names their changes but those to the factors `shown`.

    With `singly`, leave out the conditions that only combine changes which others make alone.
    """
    rest = {
        change: {k: text for k, text in json.loads(change).items() if k not in shown}
        for change in rows[CHANGE].unique()
    }
    alone = [set(words.items()) for words in rest.values() if words]
    if singly:
        rest = {k: v for k, v in rest.items() if not any(one < set(v.items()) for one in alone)}
    texts = {
        change: f"{YOURS}: {', '.join(words.values())}" if words else YOURS
        for change, words in sorted(rest.items(), key=lambda item: len(item[1]))
    }
    rows = rows[rows[CHANGE].isin(list(texts))]
    marks = pd.Categorical(rows[CHANGE].astype(str).map(texts), list(dict.fromkeys(texts.values())))
    return rows.assign(**{YOURS: marks})


def beside(original: pd.DataFrame, yours: pd.DataFrame) -> pd.DataFrame:
    """The original's rows, whose `YOURS` is empty, and then your `marked` ones."""
    return stacked([original.assign(**{YOURS: pd.Categorical([""] * len(original))}), yours])


def each_change(
    rows: pd.DataFrame, shown: Collection[str] = ()
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each single change's mark and rows. No two of its conditions have the same levels."""
    if len(rows):
        yield from marked(rows, shown, singly=True).groupby(YOURS, observed=True)


def changewise(rows: pd.DataFrame, derive: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    """What `derive` makes of your rows, where it pairs rows by their levels."""
    groups = rows.groupby(CHANGE, observed=True) if len(rows) else ()
    return stacked(derive(own).assign(**{CHANGE: change}) for change, own in groups)


def stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One under another. A categorical column stays one, with its levels in order of appearance."""
    tables = [table for table in tables if len(table.columns)]
    tables = [table for table in tables if len(table)] or tables[:1]
    if not tables:
        return pd.DataFrame()
    levels: dict[str, dict[Any, None]] = {}
    for table in tables:
        for name in table.select_dtypes("category"):
            levels.setdefault(name, {}).update(dict.fromkeys(table[name].cat.categories))
    for table in tables:
        for name in levels.keys() & set(table.select_dtypes(exclude="category")):
            levels[name].update(dict.fromkeys(table[name].dropna().unique()))
    kinds = {name: pd.CategoricalDtype(list(known)) for name, known in levels.items()}
    alike = [_recoded(table, kinds) for table in tables]
    return pd.concat(alike, ignore_index=True)


def _recoded(table: pd.DataFrame, kinds: dict[str, pd.CategoricalDtype]) -> pd.DataFrame:
    columns = {
        name: table[name].astype("category").cat.set_categories(kind.categories)
        for name, kind in kinds.items()
        if name in table
    }
    return table.assign(**columns)

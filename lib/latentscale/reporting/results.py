"""The table of any result but a model: decompositions, means, contrasts, effects and tests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from latentscale.comparison.decomposition import SHARE
from latentscale.errors import ModelError
from latentscale.inference.about import SHARES, About
from latentscale.inference.hypotheses import ChiSquare
from latentscale.inference.summary import format_df
from latentscale.reporting.formats import Line, Table
from latentscale.reporting.style import Numbers, Style, p_text, stacked

Place = tuple[str, str]
"""A row's heading and its label."""

_ESTIMATES = ("estimate", "odds_ratio", "change")
_UNITS = {
    "log odds": "Log odds",
    "odds ratio": "Odds ratio",
    "percent": "Percent",
    "points": "Percentage points",
    "score": "Score",
    "latent": "Latent scale",
}
_MOST_CATEGORIES = 7  # that get a column each


@dataclass(frozen=True)
class _ResultColumn:
    name: str
    cells: dict[Place, Numbers]
    style: Style


def of_tests(tests: Mapping[str, ChiSquare]) -> pd.DataFrame:
    """Single tests as the table that `wald_tests` gives."""
    table = pd.DataFrame([vars(test) for test in tests.values()], pd.Index([*tests], name=""))
    note = " ".join(dict.fromkeys(table["note"])).strip()
    return About(note=note).on(table.drop(columns=["name", "note"]))


def of_results(
    tables: Sequence[pd.DataFrame],
    names: Sequence[str] | None,
    style: Style,
    labels: Mapping[str, str] | None,
) -> Table:
    """One result with its numbers across, or else a column for each result and category."""
    tables = [_indexed(table) for table in tables]
    abouts = [About.read(table, labels) for table in tables]
    if style.stars and not any(
        {"p_value", *_ESTIMATES[:2]} & {*one} > {"p_value"} for one in tables
    ):
        raise ModelError("Stars go on estimates that have a p-value, and this result has none.")
    if not all(set(_ESTIMATES) & set(table) for table in tables):
        if tables[1:] or "p_value" not in tables[0]:
            raise ModelError(
                "A result needs the column estimate. Tests need p_value, and a table of their own."
            )
        return _tests(tables[0], abouts[0], style)
    own = zip(tables, abouts, names or [""] * len(tables), strict=True)
    columns = [column for one in own for column in _columns(*one, style)]
    shares = [
        _shares(table, about)
        for table, about in zip(tables, abouts, strict=True)
        if SHARES[0] in table
    ][:1]
    notes = list(map(_note, tables, abouts))
    if columns[1:]:
        columns[1:1] = shares
        names, lines = [one.name for one in columns], list(_side_by_side(columns))
        key = f"{style.key(abouts[0].level).capitalize()}."
    else:
        names, lines = _across(tables[0], abouts[0], columns[0], shares)
        key = ""
    key += f" Shares have {abouts[0].level} intervals." * (bool(shares) and not style.intervals)
    sentences = [
        *(text for one in zip(*notes, strict=True) for text in one),
        key.strip(),
        style.star_key,
    ]
    corner = _places(tables[0], abouts[0], wide=True)[0]
    return Table("", names, lines, " ".join(filter(None, dict.fromkeys(sentences))), corner)


def _indexed(table: pd.DataFrame) -> pd.DataFrame:
    """With its columns of text, as those of `tidy` are, in the index."""
    if table.empty:
        raise ModelError("The result has no rows.")
    texts = [name for name in table if table[name].dtype.kind == "O" and name != "test"]
    if texts and isinstance(table.index, pd.RangeIndex):
        return table.fillna(dict.fromkeys(texts, "")).set_index(texts)
    return table[table.index.get_level_values(-1) != SHARE] if SHARES[0] in table else table


def _is_wide(table: pd.DataFrame, about: About) -> bool:
    """Whether the categories get a column each."""
    if (
        not about.categories
        or about.categories not in table.index.names
        or table.index.nlevels == 1
    ):
        return False
    return len(table.index.unique(about.categories)) <= _MOST_CATEGORIES


def _places(table: pd.DataFrame, about: About, *, wide: bool) -> tuple[str, list[Place]]:
    """What the rows are, and each one's place."""
    index = (
        table.index.droplevel(about.categories) if wide and _is_wide(table, about) else table.index
    )
    *others, (corner, labels) = about.words(index)
    headings = [
        "; ".join(
            f"{name}: {texts[at]}" if name else texts[at] for name, texts in others if texts[at]
        )
        for at in range(len(table))
    ]
    if len(set(places := list(zip(headings, labels, strict=True)))) < index.nunique() or (
        table.index.has_duplicates
    ):
        raise ModelError("Some of the result's rows have one name. Give each a label of its own.")
    return corner, places


def _columns(table: pd.DataFrame, about: About, name: str, style: Style) -> Iterator[_ResultColumn]:
    values = table.rename(columns=dict.fromkeys(_ESTIMATES, "estimate")).reindex(
        columns=Numbers._fields
    )
    numbers = [Numbers(*row).times(about.factor) for row in values.to_numpy(float)]
    places, style = (
        _places(table, about, wide=True)[1],
        style.for_table(numbers, 2 - (about.factor > 1)),
    )
    if not _is_wide(table, about):
        yield _ResultColumn(
            name or _UNITS.get(about.unit, "Estimate"),
            dict(zip(places, numbers, strict=True)),
            style,
        )
        return
    codes, shown = table.index.get_level_values(about.categories), _categories(table, about)
    for code in shown:
        rows = zip(places, numbers, codes, strict=True)
        heading = about.labels.category(code) if about.labels.categories[2:] else ""
        heading = f"Category {heading}" if heading.lstrip("-").isdigit() else heading
        heading = ", ".join(filter(None, [name, heading])) or _UNITS.get(about.unit, "Estimate")
        yield _ResultColumn(heading, {place: one for place, one, its in rows if its == code}, style)


def _categories(table: pd.DataFrame, about: About) -> list[Any]:
    """Those that get a column. Of a binary outcome's two, one tells all."""
    codes = list(table.index.unique(about.categories))
    return codes[-1:] if len(about.labels.categories) == 2 else codes


def _shares(table: pd.DataFrame, about: About) -> _ResultColumn:
    rows = zip(_places(table, about, wide=True)[1], 100 * table[SHARES].to_numpy(), strict=True)
    cells = {
        place: Numbers(share, np.nan, low, high) if low < high else Numbers(share)
        for place, (share, low, high) in rows
    }
    return _ResultColumn("% of total", cells, Style(1, True, False))


def _grouped(places: Sequence[Place], width: int) -> Iterator[tuple[list[Line], Place]]:
    """The places under their headings, each with the heading's line if it is the first there."""
    order = list(dict.fromkeys(heading for heading, _ in places))
    ordered = sorted(dict.fromkeys(places), key=lambda place: order.index(place[0]))
    for heading, own in groupby(ordered, lambda place: place[0]):
        for at, place in enumerate(own):
            yield [Line(heading, [""] * width, heading=True)] * bool(heading and not at), place


def _side_by_side(columns: Sequence[_ResultColumn]) -> Iterator[Line]:
    for heading, place in _grouped([place for one in columns for place in one.cells], len(columns)):
        yield from heading
        yield from stacked(
            place[1], [one.cells.get(place) for one in columns], [one.style for one in columns]
        )


def _across(
    table: pd.DataFrame, about: About, column: _ResultColumn, shares: Sequence[_ResultColumn]
) -> tuple[list[str], list[Line]]:
    before = [name for name in ("first", "second") if name in table]
    values = dict(zip(_places(table, about, wide=True)[1], table[before].to_numpy(), strict=True))
    rows = {}
    for place, one in column.cells.items():
        style = column.style.for_row([one])
        own = {
            name.capitalize(): style.number(value)
            for name, value in zip(before, values[place], strict=True)
        }
        own |= {
            "Change" if before else column.name: style.estimate(one),
            "SE": style.number(one.se),
        }
        own |= {
            f"{about.level} interval".strip().capitalize(): style.interval(one),
            "p": p_text(one.p_value),
        }
        for share in shares:
            part = share.cells.get(place, Numbers(np.nan))
            own[share.name] = f"{share.style.estimate(part)} {share.style.interval(part)}".strip()
        rows[place] = own
    return _lines(rows)


def _tests(table: pd.DataFrame, about: About, style: Style) -> Table:
    corner, places = _places(table, about, wide=False)
    write, rows = style.for_table([]).number, {}
    for place, row in zip(places, table.to_dict("records"), strict=True):
        exact = np.isfinite(below := row.get("df_denominator", np.inf))
        rows[place] = {
            "χ²": "" if exact else write(row["statistic"]),
            "F": write(row["f_value"]) if exact else "",
            "df": f"{row['df']:g}" + (f", {format_df(below)}" if exact else ""),
            "Design effect": write(row.get("design_effect", np.nan)),
            "p": p_text(row["p_value"]),
            "Test": row.get("test", ""),
        }
    return Table("", *_lines(rows), " ".join(filter(None, _note(table, about))), corner)


def _lines(rows: Mapping[Place, Mapping[str, str]]) -> tuple[list[str], list[Line]]:
    """The names of the columns that have anything in them, and the lines."""
    names = [name for name in next(iter(rows.values())) if any(own[name] for own in rows.values())]
    lines = []
    for heading, place in _grouped([*rows], len(names)):
        lines += [*heading, Line(place[1], [rows[place][name] for name in names])]
    return names, lines


def _note(table: pd.DataFrame, about: About) -> list[str]:
    """What the numbers are, anything more that the result has to say, and the model."""
    if _is_wide(table, about) and len(about.labels.categories) == 2:
        about = replace(about, event=_categories(table, about))
    what = about.title if not about.unit and not about.contrasts else about.quantity
    if about.categories and not about.event:  # so that the note says which
        what = what.replace(
            "robability",
            f"robability of {'each' if about.categories in table.index.names else 'one'} category",
            1,
        )
    what += ", in percent" * (about.unit == "percent")
    return [
        f"{what}." * bool(what),
        about.note,
        about.model.format(about.labels.direction()),
    ]

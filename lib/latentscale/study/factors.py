"""A study's factors, and the conditions that they span."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from latentscale.errors import LimitError, StudyError
from latentscale.limits import MAX_CONDITIONS
from latentscale.messages import unknown

Level = bool | int | float | str
Selection = Mapping[str, Any]
"""Factor -> a level, a list of levels, or "*" for all."""


@dataclass(frozen=True)
class Combination:
    """A cell of the design, or one factor's part of it."""

    levels: dict[str, Level]
    """Factor -> level."""
    values: dict[str, Any]
    """What those levels carry, such as a covariance matrix."""
    origins: dict[str, str]
    """For each name in the two, its key in the params file."""

    def __str__(self) -> str:
        return ", ".join(f"{name}={level}" for name, level in self.levels.items())

    def matches(self, selection: Mapping[str, list[Level]]) -> bool:
        """Whether none of this condition's levels is ruled out by `selection`."""
        return all(level in selection.get(name, [level]) for name, level in self.levels.items())


class FactorGrid:
    """The `factors` of a params file. Each entry is an axis, and the axes are crossed."""

    def __init__(self, factors: Mapping[str, Any]) -> None:
        self.axes = [_read_axis(name, levels) for name, levels in factors.items()]
        self.factors: dict[str, list[Level]] = {
            name: list(dict.fromkeys(part.levels[name] for part in axis))
            for axis in self.axes
            for name in axis[0].levels
        }
        # The entry of the params file under which each factor or carried value stands.
        self.entries = {
            name: key
            for key, axis in zip(factors, self.axes, strict=True)
            for part in axis
            for name in part.origins
        }
        self.names: dict[str, str] = {}
        for axis in self.axes:
            self.claim({name: key for part in axis for name, key in part.origins.items()})

    @property
    def tables(self) -> list[list[dict[str, Any]]]:
        """The levels of each axis that carries values, as rows `with` those values."""
        rows = ([part.levels | {"with": part.values} for part in axis] for axis in self.axes)
        return [table for table in rows if any(row["with"] for row in table)]

    def values_of(self, name: str) -> list[Any]:
        """What a factor, or a value that levels carry, can be."""
        parts = (part.levels | part.values for axis in self.axes for part in axis)
        return [part[name] for part in parts if name in part]

    def claim(self, origins: Mapping[str, str]) -> None:
        """Take note of names and their keys, refusing any that is malformed or taken."""
        for name, key in origins.items():
            if not name.isidentifier():
                raise StudyError(f"{key}: a name has only letters, digits and underscores")
            if name in self.names:
                raise StudyError(f"{key}: the name is already used at {self.names[name]}")
            self.names[name] = key

    def resolve(
        self, selection: Selection, key: str, lenient: Collection[str] = ()
    ) -> dict[str, list[Level]]:
        """The levels that `selection` asks for. They can be given as text, as "25".

        For the factors in `lenient` an unknown level is passed over, if another is known.
        """
        resolved = {}
        for name, asked in selection.items():
            if name not in self.factors:
                raise StudyError(f"{key}: {unknown('factor', name, self.factors)}")
            levels = self.factors[name]
            if asked != "*":
                listed = asked if isinstance(asked, list | tuple) else [asked]
                found = [_find_level(level, levels) for level in listed]
                if None in found and (name not in lenient or set(found) == {None}):
                    absent = listed[found.index(None)]
                    raise StudyError(f"{key}.{name}: {unknown('level', absent, levels)}")
                levels = [level for level in found if level is not None]
            resolved[name] = levels
        return resolved

    def conditions(self, grids: Iterable[Mapping[str, list[Level]]]) -> list[Combination]:
        """The union of the crossings that the resolved selections `grids` describe."""
        cells: set[tuple[int, ...]] = set()
        for number, grid in enumerate(grids):
            chosen = [
                [i for i, part in enumerate(axis) if part.matches(grid)] for axis in self.axes
            ]
            if not all(chosen):
                raise StudyError(f"grids.{number}: no condition has these levels")
            if max(prod(map(len, chosen)), len(cells)) > MAX_CONDITIONS:
                raise LimitError(f"factors: the limit is {MAX_CONDITIONS:,} conditions")
            cells.update(product(*chosen))
        return [
            _join([axis[i] for axis, i in zip(self.axes, cell, strict=True)])
            for cell in sorted(cells)
        ]


def _find_level(asked: Any, levels: list[Level]) -> Level | None:
    return next((one for one in levels if asked in (one, str(one), json.dumps(one))), None)


def _join(parts: Sequence[Combination]) -> Combination:
    return Combination(
        {name: level for part in parts for name, level in part.levels.items()},
        {name: value for part in parts for name, value in part.values.items()},
        {name: key for part in parts for name, key in part.origins.items()},
    )


def _read_axis(name: str, entry: Any) -> list[Combination]:
    key = f"factors.{name}"
    if not entry or not isinstance(entry, list | dict):
        raise StudyError(f"{key}: give a list of levels, or levels with the values they carry")
    if isinstance(entry, dict):
        axis = [_part({name: level}, values, f"{key}.{level}") for level, values in entry.items()]
    elif all(isinstance(row, dict) for row in entry):
        axis = [
            _part({k: v for k, v in row.items() if k != "with"}, row.get("with"), f"{key}.{i}")
            for i, row in enumerate(entry)
        ]
    else:
        axis = [_part({name: level}, None, key) for level in entry]
    seen = set()
    for part in axis:
        if not part.levels or part.levels.keys() != axis[0].levels.keys():
            raise StudyError(f"{key}: every row must name the same factors, unlike ({part})")
        if (levels := frozenset(part.levels.items())) in seen:
            raise StudyError(f"{key}: {part} is listed twice")
        seen.add(levels)
    return axis


def _part(levels: dict[str, Any], values: Any, key: str) -> Combination:
    values = {} if values is None else values
    if not isinstance(values, dict):
        raise StudyError(f"{key}: a level carries named values, as {{name: value}}")
    for name, level in levels.items():
        if not isinstance(level, Level) or level != level:
            raise StudyError(f"{key}: a level is a number, text or true/false, not {level!r}")
        if name in values:
            raise StudyError(f"{key}.{name}: the name is already that of a factor")
    origins = {str(name): key for name in levels} | {str(name): f"{key}.{name}" for name in values}
    return Combination(levels, values, origins)

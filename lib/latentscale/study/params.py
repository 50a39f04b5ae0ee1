"""The study that a params file describes: its conditions, their seeds and their keys."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from latentscale.errors import LatentScaleError, LimitError, StudyError
from latentscale.fingerprint import digest
from latentscale.limits import MAX_REPLICATIONS
from latentscale.messages import unknown
from latentscale.study.factors import Combination, FactorGrid, Level, Selection
from latentscale.study.notebook import ConditionNotebook
from latentscale.study.project import current_profile, find_params, params_folder
from latentscale.study.rows import COLUMNS
from latentscale.study.schema import Params, read_params


class Study:
    """A params file, read and checked against the schema.

    Attributes
    ----------
    name : str
        The file's name without its suffix.
    factors : dict
        Factor -> its levels, in the file's order.
    baseline : dict
        Factor -> the levels that it takes in a grid that does not name it.
    conditions : list of Combination
        The whole design, whatever the profile.
    inputs : dict
        Name -> contents of each declared input file.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        with _blamed(self.path):
            params, homes = read_params(path)
            self.title, self.seed = params.title or self.name, params.seed
            self.settings, self.estimators = params.settings, params.estimators
            self.profiles = params.profiles
            if len(set(self.estimators)) < len(self.estimators):
                raise StudyError("estimators: one is listed twice")

            self._design = design = FactorGrid(params.factors)
            self.factors = design.factors
            if taken := sorted(self.factors.keys() & {*COLUMNS, "superseded", "key", "notebook"}):
                raise StudyError(f"factors.{taken[0]}: that is the name of a column of the results")
            design.claim({name: f"settings.{name}" for name in params.settings})
            design.claim({name: f"inputs.{name}" for name in params.inputs})
            self.baseline = design.resolve(params.baseline, "baseline")
            self.conditions = design.conditions(
                self.baseline | design.resolve(grid, f"grids.{number}")
                for number, grid in enumerate(params.grids)
            )
            self._subsets = {
                name: [self._resolve(only, f"profiles.{name}", homes) for only in profile.only]
                for name, profile in params.profiles.items()
            }
            self.input_paths = _input_paths(params, homes)
            self.inputs = {name: _read_input(name, file) for name, file in self.input_paths.items()}
            self.notebook = ConditionNotebook.find(params.notebook, homes["notebook"])

    def select(
        self,
        profile: str | None = None,
        replications: int | None = None,
        only: Selection | None = None,
    ) -> "Scope":
        """The part of the study that a profile covers; by default the profile being built."""
        profile = profile or current_profile()
        with _blamed(self.path):
            if profile not in self.profiles:
                raise StudyError(f"profiles: {unknown('profile', profile, self.profiles)}")
            wanted = self._design.resolve(only or {}, "only")
            conditions = [
                condition
                for condition in self.conditions
                if condition.matches(wanted) and any(map(condition.matches, self._subsets[profile]))
            ]
            if not conditions:
                raise StudyError(f"profiles.{profile}: none of its conditions has the levels asked")
        if replications is None:
            replications = self.profiles[profile].replications
        if not 1 <= replications <= MAX_REPLICATIONS:
            raise LimitError(f"Replications must number from 1 to {MAX_REPLICATIONS:,}")
        return Scope(self, profile, replications, conditions)

    def check(self) -> None:
        """Hold the estimators and every condition to the notebook's declarations."""
        with _blamed(self.path):
            self.notebook.check(self.conditions, self.settings, self.estimators)

    def seed_of(self, condition: Combination) -> int:
        """The seed of a condition's random streams."""
        return int(digest(self.seed, condition.levels, condition.values), 16)

    def flat(self, condition: Combination) -> dict[str, Any]:
        """A condition as its notebook gets it: levels, the values that they carry, and settings."""
        return condition.levels | condition.values | self.settings

    def key_of(self, condition: Combination, code: str | None = None) -> str:
        """A digest of all that determines a condition's numbers; under other `code`, if given."""
        shared = digest(self.settings, self._input_digests, code or self.notebook.code)
        return digest(self.seed_of(condition), shared)

    @cached_property
    def _input_digests(self) -> dict[str, str]:
        return {name: digest(content.hex()) for name, content in self.inputs.items()}

    def _resolve(self, only: Selection, key: str, homes: dict[str, Path]) -> dict[str, list[Level]]:
        """A profile's selection. A factor of another file may have lost levels that it names."""
        elsewhere = [
            name
            for name in self.factors
            if homes[f"factors.{self._design.entries[name]}"] != homes[key]
        ]
        return self._design.resolve(only, f"{key}.only", elsewhere)


@dataclass(frozen=True)
class Scope:
    """Some conditions of a study, and how many replications of each."""

    study: Study
    profile: str
    replications: int
    conditions: list[Combination]


def load_study(params_file: str | os.PathLike[str]) -> Study:
    """Read a params file, given as a path or as the name of one of the book's studies."""
    return Study(find_params(params_file))


def book_studies() -> list[Study]:
    """Those in `params/` of the project around the working directory, and `own_data_studies`."""
    return [*map(Study, sorted(params_folder().glob("*.yml"))), *own_data_studies()]


def own_data_studies() -> list[Study]:
    """Those in `params/own_data/` for which the reader has supplied an input file."""

    def supplied(path: Path) -> bool:
        with _blamed(path):
            return any(file.exists() for file in _input_paths(*read_params(path)).values())

    files = sorted(params_folder().glob("own_data/*.yml"))
    return [Study(path) for path in files if supplied(path)]


@contextmanager
def _blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except LatentScaleError as error:
        raise type(error)(f"{path}: {error}") from None


def _input_paths(params: Params, homes: dict[str, Path]) -> dict[str, Path]:
    return {name: homes[f"inputs.{name}"].parent / file for name, file in params.inputs.items()}


def _read_input(name: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise StudyError(f"inputs.{name}: cannot read {path}: {error.strerror}") from None

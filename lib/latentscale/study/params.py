"""The study that a params file describes: its conditions, their seeds and their keys."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from latentscale.errors import LatentScaleError, LimitError, StudyError
from latentscale.files import listed
from latentscale.fingerprint import digest
from latentscale.limits import MAX_REPLICATIONS
from latentscale.messages import unknown
from latentscale.study.chunks import COLUMNS
from latentscale.study.declarations import checked
from latentscale.study.factors import Combination, FactorGrid, Level, Selection
from latentscale.study.identity import Identity
from latentscale.study.notebook import ConditionNotebook
from latentscale.study.programs import check_function, programs_of, split_estimators
from latentscale.study.project import (
    ORIGINAL,
    copy_of,
    current_profile,
    find_params,
    original_of,
    params_folder,
)
from latentscale.study.reads import note, unrecorded
from latentscale.study.schema import Params, read_params


class Study:
    """A params file, read and checked against the schema.

    A file in `params/original/` has a study as the book's text describes it. It follows the seed
    and the replications of the reader's copy in `params/`, and the two share their stored results.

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

    def __init__(self, path: Path, copy: "Study | None" = None) -> None:
        self.path, self.name = path, path.stem
        with unrecorded():
            self.copy: Study | None = copy or (Study(file) if (file := copy_of(path)) else None)
            with _blamed(self.path):
                params, homes = read_params(path)
                if self.copy:
                    params.seed = self.copy.seed
                self._read_design(params, homes)
                self._read_code(params, homes)
        note(("study", str(path.absolute())), self.state)

    @property
    def label(self) -> str:
        """Its name in a message."""
        return f"{ORIGINAL}/{self.name}" if self.copy else self.name

    @cached_property
    def original(self) -> "Study | None":
        """The study as the book's text describes it, if this is the reader's copy of one."""
        with unrecorded():
            path = original_of(self.path)
        return Study(path, self) if path else None

    def select(
        self,
        profile: str | None = None,
        replications: int | None = None,
        only: Selection | None = None,
    ) -> "Scope":
        """The part of the study that a profile covers; by default the profile being built."""
        profile = profile or current_profile()
        with unrecorded():
            usual, covered = self._covered(profile)
        note(("study", str(self.path.absolute()), profile), lambda: self.state(profile))
        with _blamed(self.path):
            wanted = self._design.resolve(only or {}, "only")
            if not (conditions := [one for one in covered if one.matches(wanted)]):
                raise StudyError(f"profiles.{profile}: none of its conditions has the levels asked")
        if replications is None:
            replications = usual
        if not 1 <= replications <= MAX_REPLICATIONS:
            raise LimitError(f"Replications must number from 1 to {MAX_REPLICATIONS:,}")
        return Scope(self, profile, replications, conditions)

    def check(self) -> None:
        """Hold the estimators and every condition to the notebook's declarations."""
        with _blamed(self.path):
            model, offered, takes_own = self.notebook.declared
            for name, path in self._own.items():
                if not takes_own:
                    raise StudyError(
                        f"estimators: {self.notebook.path.name} takes no estimator from a file"
                    )
                if name in offered:
                    raise StudyError(f"estimators: {name!r} is taken. Rename your function")
                check_function(name, path)
            settings = {name: f"settings.{name}" for name in self.settings}
            for one in self.conditions:
                checked(
                    model, self.flat(one), self.estimators, [*offered, *self._own],
                    origins=one.origins | settings, whole=f"the condition with {one}",
                )  # fmt: skip

    def flat(self, condition: Combination) -> dict[str, Any]:
        """A condition as its notebook gets it: levels, the values that they carry, and settings."""
        return condition.levels | condition.values | self.settings

    def essential(self, condition: Combination) -> dict[str, Any]:
        """The same, without labels and defaults that the original file leaves out."""
        with _blamed(self.path):
            return self.identity.essential(self.flat(condition))

    def seed_of(self, condition: Combination) -> int:
        """The seed of a condition's random streams."""
        return self.identity.seed_of(self.flat(condition))

    def key_of(self, condition: Combination, code: str | None = None) -> str:
        """Where a condition's results are stored, for the `code` of one of its `programs`."""
        asked = str(condition), code or self.programs[0].code
        if asked not in self._keys:
            self._keys[asked] = self.identity.key_of(self.essential(condition), asked[1])
        return self._keys[asked]

    def state(self, profile: str | None = None) -> str:
        """A digest of what the file means, or of what one of its profiles covers."""
        if profile:
            replications, conditions = self._covered(profile)
            return digest(replications, list(map(str, conditions)))
        design = [list(map(str, self.conditions)), self.tables, self.settings]
        code = [(one.code, one.estimators) for one in self.programs]
        first = self.key_of(self.conditions[0])  # for the seed and the inputs
        return digest(self.title, design, self.factors, self.baseline, self.estimators, code, first)

    def _read_design(self, params: Params, homes: dict[str, Path]) -> None:
        self.title, self.seed = params.title or self.name, params.seed
        self.profiles = params.profiles
        self._design = design = FactorGrid(params.factors)
        self.factors, self.tables = design.factors, design.tables
        if taken := sorted(self.factors.keys() & {*COLUMNS, "superseded", "key", "notebook"}):
            raise StudyError(f"factors.{taken[0]}: that is the name of a column of the results")
        self.settings = {
            name: value
            for name, value in params.settings.items()
            if not self._has_become_a_factor(name, value, homes)
        }
        design.claim({name: f"settings.{name}" for name in self.settings})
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

    def _read_code(self, params: Params, homes: dict[str, Path]) -> None:
        entries, folder = params.estimators, homes["estimators"].parent
        self.estimators, self._own = split_estimators(entries, folder)
        if both := params.inputs.keys() & set(self.estimators):
            raise StudyError(f"inputs.{min(both)}: that is the name of an estimator")
        paths = _input_paths(params, homes)
        self.notebook = ConditionNotebook.find(params.notebook, homes["notebook"])
        self.programs = programs_of(self.notebook.program, self.estimators, self._own, paths)
        self.inputs = {name: self.programs[0].files[name][1] for name in paths}
        self.identity = Identity(
            self.path, params, homes, self.inputs, lambda: self.notebook.declared.model
        )
        self._keys: dict[tuple[str, str], str] = {}

    def _has_become_a_factor(self, name: str, value: Any, homes: dict[str, Path]) -> bool:
        """Whether a factor varies this setting, and has its value or is in an extending file."""
        if name not in self._design.entries:
            return False
        setting, factor = homes[f"settings.{name}"], homes[f"factors.{self._design.entries[name]}"]
        return value in self._design.values_of(name) or setting not in (factor, self.path)

    def _covered(self, profile: str) -> tuple[int, list[Combination]]:
        """A profile's replications and conditions. An original adds those that its copy runs."""
        copied: list[Combination] = []
        if self.copy is None:
            with _blamed(self.path):
                if profile not in self.profiles:
                    raise StudyError(f"profiles: {unknown('profile', profile, self.profiles)}")
            replications = self.profiles[profile].replications
        else:
            replications, copied = self.copy._covered(profile)
        subsets = self._subsets.get(profile) or self._subsets["smoke"]
        ours = [any(map(one.matches, subsets)) for one in self.conditions]
        keys = set() if all(ours) or not self.copy else set(map(self.copy.key_of, copied))
        return replications, [
            one
            for one, chosen in zip(self.conditions, ours, strict=True)
            if chosen or (keys and self.key_of(one) in keys)
        ]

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
    """Read a params file, given as a path or as the name of one of the book's studies.

    "original/NAME" is that study as the book's text describes it, whatever you have changed.
    """
    return Study(find_params(params_file))


def book_studies() -> list[Study]:
    """Those in `params/` of the project around the working directory, and `own_data_studies`."""
    return [*map(Study, _listed("*.yml")), *own_data_studies()]


def with_originals(studies: list[Study]) -> list[Study]:
    """Each study, and after it its original."""
    return [one for study in studies for one in (study, study.original) if one]


def own_data_studies() -> list[Study]:
    """Those in `params/own_data/` for which the reader has supplied an input file."""
    return list(map(Study, _listed("own_data/*.yml")))


def listed_studies(pattern: str) -> list[Path]:
    """The params files in the project that match a pattern, and that a build runs."""

    def supplied(path: Path) -> bool:
        with _blamed(path):
            return any(file.exists() for file in _input_paths(*read_params(path)).values())

    files = listed(params_folder(), pattern)
    return [path for path in files if path.parent.name != "own_data" or supplied(path)]


def _listed(pattern: str) -> list[Path]:
    with unrecorded():
        files = listed_studies(pattern)
    note(("studies", pattern), lambda: digest(list(map(str, files))))
    return files


@contextmanager
def _blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except LatentScaleError as error:
        raise type(error)(f"{path}: {error}") from None


def _input_paths(params: Params, homes: dict[str, Path]) -> dict[str, Path]:
    return {name: homes[f"inputs.{name}"].parent / file for name, file in params.inputs.items()}

"""Params files: their schema, and the study that one describes. See `docs/formats.md`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from latentscale.errors import LatentScaleError, LimitError, StudyError
from latentscale.limits import MAX_REPLICATIONS
from latentscale.study.factors import Combination, FactorGrid, Selection, digest, unknown
from latentscale.study.notebook import ConditionNotebook
from latentscale.study.project import current_profile, find_params
from latentscale.study.rows import COLUMNS

_Selections = Annotated[
    list[dict[str, Any]],
    BeforeValidator(lambda given: [given] if isinstance(given, dict) else given),
    Field(min_length=1),
]


class _Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    replications: int = Field(ge=1, le=MAX_REPLICATIONS)
    only: _Selections = [{}]


class _Params(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    title: str = ""
    notebook: str
    seed: int = Field(ge=0)
    factors: dict[str, Any] = Field(min_length=1)
    baseline: dict[str, Any] = {}
    grids: _Selections = [{}]
    settings: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    estimators: list[str] = Field(min_length=1)
    profiles: dict[str, _Profile] = Field(min_length=1)


class Study:
    """A params file, read and checked against the schema.

    Attributes
    ----------
    name : the file's name without its suffix.
    factors : factor -> its levels, in the file's order.
    baseline : factor -> the levels that it takes in a grid that does not name it.
    conditions : the whole design, whatever the profile.
    inputs : name -> contents of each declared input file.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        with self._blamed():
            params = _read(path)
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
                name: [design.resolve(only, f"profiles.{name}.only") for only in profile.only]
                for name, profile in params.profiles.items()
            }
            self.input_paths = {name: path.parent / file for name, file in params.inputs.items()}
            self.inputs = {name: _read_input(name, file) for name, file in self.input_paths.items()}
            self.notebook = ConditionNotebook.find(params.notebook, path)

    def select(
        self,
        profile: str | None = None,
        replications: int | None = None,
        only: Selection | None = None,
    ) -> "Scope":
        """The part of the study that a profile covers; by default the profile being built."""
        profile = profile or current_profile()
        with self._blamed():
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
        with self._blamed():
            self.notebook.check(self.conditions, self.settings, self.estimators)

    def seed_of(self, condition: Combination) -> int:
        """The seed of a condition's random streams."""
        return int(digest(self.seed, condition.levels, condition.values), 16)

    def key_of(self, condition: Combination) -> str:
        """A digest of all that determines a condition's numbers."""
        return digest(self.seed_of(condition), self._shared_key)

    @cached_property
    def _shared_key(self) -> str:
        inputs = {name: digest(content.hex()) for name, content in self.inputs.items()}
        return digest(self.settings, inputs, self.notebook.code)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except LatentScaleError as error:
            raise type(error)(f"{self.path}: {error}") from None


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


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would keep the last in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise StudyError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
        return super().construct_mapping(node, deep)


def _read(path: Path) -> _Params:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise StudyError(f"cannot be read: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise StudyError(f"not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise StudyError("a params file is a mapping, with keys such as notebook, seed and factors")
    try:
        json.dumps(content)
    except (TypeError, ValueError) as error:
        raise StudyError(f"values must be numbers, text, lists or mappings: {error}") from None
    try:
        return _Params.model_validate(content)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place, cause = fault["loc"], fault["msg"]
        if fault["type"] == "extra_forbidden":
            model: type[BaseModel] = _Params if len(place) == 1 else _Profile
            cause = unknown("key", place[-1], model.model_fields)
        raise StudyError(f"{'.'.join(map(str, place))}: {cause}") from None


def _read_input(name: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise StudyError(f"inputs.{name}: cannot read {path}: {error.strerror}") from None

"""What makes a condition the same one, wherever in a params file its values stand.

Its seed comes from the names that are factors, and the values that their levels carry. A name that
was once a constant must stay out of it, or turning it into a factor would change every sample. Such
a name is one that the study's original file has no factor for, or that `settings` still has.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from latentscale.fingerprint import digest
from latentscale.study.factors import FactorGrid
from latentscale.study.project import original_of
from latentscale.study.schema import Params, read_params


class Identity:
    """The seeds and keys of a study's conditions, each given as its notebook gets it."""

    def __init__(
        self,
        path: Path,
        params: Params,
        homes: Mapping[str, Path],
        inputs: Mapping[str, bytes],
        model: Callable[[], Any],
    ) -> None:
        self.seed, self._model = params.seed, model
        self._inputs = {name: digest(content.hex()) for name, content in inputs.items()}
        grid = FactorGrid(params.factors)
        places = {name: homes[f"settings.{name}"] for name in params.settings}
        places |= {name: homes[f"factors.{entry}"] for name, entry in grid.entries.items()}
        originals = {file: _original(file) for file in {path, *places.values()}}
        self._levels, self._values = set[str](), set[str]()
        for name, file in places.items():
            original = originals[path] or originals[file]
            roles = original[0] if original else grid
            if name in roles.entries and (original or name not in params.settings):
                (self._levels if name in roles.factors else self._values).add(name)
        self._known = original[1] if (original := originals[path]) else None

    def seed_of(self, flat: Mapping[str, Any]) -> int:
        """The seed of a condition's random streams."""
        parts = ({k: flat[k] for k in names if k in flat} for names in (self._levels, self._values))
        return int(digest(self.seed, *parts), 16)

    def key_of(self, flat: Mapping[str, Any], code: str) -> str:
        """A digest of all that determines a condition's numbers."""
        seeded = self._levels | self._values
        constants = {name: value for name, value in flat.items() if name not in seeded}
        return digest(self.seed_of(flat), digest(constants, self._inputs, code))

    def essential(self, flat: Mapping[str, Any]) -> dict[str, Any]:
        """Without what adds nothing to the original: a value at its default, or a mere label."""
        return {
            name: value
            for name, value in flat.items()
            if self._known is None or name in self._known or not self._is_idle(name, value)
        }

    def _is_idle(self, name: str, value: Any) -> bool:
        field = self._fields.get(name)
        return field is not None and bool(field.exclude or value == field.default)

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return self._model().model_fields


def _original(path: Path) -> tuple[FactorGrid, set[str]] | None:
    """The factors of a file's original, and all the names in its conditions."""
    if (original := original_of(path)) is None:
        return None
    params = read_params(original)[0]
    grid = FactorGrid(params.factors)
    return grid, {*grid.entries, *params.settings}

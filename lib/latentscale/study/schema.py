"""What a params file may say, and how one file extends another. See `docs/formats.md`."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from latentscale.errors import LatentScaleError, StudyError
from latentscale.limits import MAX_REPLICATIONS
from latentscale.messages import unknown
from latentscale.study.project import require_book_extra

_BY_ENTRY = ("factors", "baseline", "settings", "inputs", "profiles")

_Selections = Annotated[
    list[dict[str, Any]],
    BeforeValidator(lambda given: [given] if isinstance(given, dict) else given),
    Field(min_length=1),
]


class _Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    replications: int = Field(ge=1, le=MAX_REPLICATIONS)
    only: _Selections = [{}]


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    title: str = ""
    extends: str = ""
    notebook: str
    seed: int = Field(ge=0)
    factors: dict[str, Any] = Field(min_length=1)
    baseline: dict[str, Any] = {}
    grids: _Selections = [{}]
    settings: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    estimators: list[str] = Field(min_length=1)
    profiles: dict[str, _Profile] = Field(min_length=1)


def read_params(path: Path) -> tuple[Params, dict[str, Path]]:
    """A file with all that it extends, and the file that has each key, such as `inputs.pilot`."""
    content, homes = _merged(path, ())
    try:
        return Params.model_validate(content), homes
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place, cause = fault["loc"], fault["msg"]
        if fault["type"] == "extra_forbidden":
            model: type[BaseModel] = Params if len(place) == 1 else _Profile
            cause = unknown("key", place[-1], model.model_fields)
        raise StudyError(f"{'.'.join(map(str, place))}: {cause}") from None


def _merged(path: Path, children: tuple[Path, ...]) -> tuple[dict[str, Any], dict[str, Path]]:
    require_book_extra()
    from latentscale.study.yaml_files import read_yaml

    if path.resolve() in children:
        raise StudyError("this file extends itself")
    if not isinstance(own := read_yaml(path), dict):
        raise StudyError("a params file is a mapping, with keys such as notebook, seed and factors")
    try:
        json.dumps(own)
    except (TypeError, ValueError) as error:
        raise StudyError(f"values must be numbers, text, lists or mappings: {error}") from None
    content: dict[str, Any] = {}
    homes: dict[str, Path] = {}
    if (base := own.get("extends")) and isinstance(base, str):
        try:
            content, homes = _merged(path.parent / base, (*children, path.resolve()))
        except LatentScaleError as error:
            raise type(error)(f"extends: {base}: {error}") from None
        content.pop("title", None)
    for key, value in own.items():
        if key in _BY_ENTRY and isinstance(value, dict):
            homes |= {f"{key}.{name}": path for name in value}
            value = content[key] | value if isinstance(content.get(key), dict) else value
        content[key], homes[key] = value, path
    return content, homes

"""Hold a condition and its estimators to what a notebook declares, in a run or in the notebook."""

import runpy
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from latentscale.errors import LatentScaleError, ParameterError
from latentscale.messages import unknown

Model = TypeVar("Model", bound=BaseModel)


def checked(
    model: type[Model],
    condition: Mapping[str, Any],
    estimators: Sequence[str],
    offered: Collection[str],
    *,
    origins: Mapping[str, str] | None = None,
    whole: str = "the condition",
) -> Model:
    """The condition as a `model`, or a refusal in one line.

    If the model has a method `check_estimator(name)`, that can refuse an estimator for this
    condition by raising `ValueError`. A refusal names a value by its key in `origins`, and the
    condition as `whole`.
    """

    def refusal(name: str, cause: str, within: Sequence[Any] = ()) -> ParameterError:
        key = ".".join([(origins or {}).get(name, name), *map(str, within)])
        return ParameterError(f"{key}: {cause.removeprefix('Value error, ')}")

    for name in estimators:
        if name not in offered:
            raise refusal("estimators", unknown("estimator", name, offered))
    for name in condition:
        if name not in model.model_fields:
            raise refusal(name, unknown("key", name, model.model_fields))
    try:
        design = model.model_validate(condition)
    except ValidationError as error:
        fault = error.errors()[0]
        place, *within = fault["loc"] or [whole]
        raise refusal(str(place), fault["msg"], within) from None
    except LatentScaleError as error:
        raise refusal(whole, str(error)) from None
    for name, value in condition.items():
        if _truth_as_number(value, getattr(design, name)):
            raise refusal(name, "a number is needed, not true or false")
    for name in estimators if hasattr(design, "check_estimator") else ():
        try:
            design.check_estimator(name)  # type: ignore[attr-defined]
        except (ValueError, LatentScaleError) as error:
            raise refusal("estimators", f"{name} does not suit {whole}: {error}") from None
    return design


def own_estimators(
    estimators: Sequence[str], inputs: Mapping[str, str]
) -> dict[str, Callable[..., Any]]:
    """The functions that a params file names as `file.py:function`, by name.

    A notebook takes such estimators if its declarations import this.
    """
    return {name: runpy.run_path(inputs[name])[name] for name in estimators if name in inputs}


def _truth_as_number(given: Any, taken: Any) -> bool:
    """pydantic takes true for 1."""
    if isinstance(given, list | tuple) and isinstance(taken, list | tuple):
        return any(map(_truth_as_number, given, taken))
    if isinstance(given, dict) and isinstance(fields := getattr(taken, "__dict__", taken), dict):
        return any(_truth_as_number(value, fields.get(name)) for name, value in given.items())
    return isinstance(given, bool) and type(taken) in (int, float)

"""The parameterised notebook of a study: where it is, what it computes and what it accepts."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from latentscale.errors import LatentScaleError, StudyError
from latentscale.fingerprint import digest, digest_source, fingerprint
from latentscale.messages import unknown
from latentscale.study.factors import Combination
from latentscale.study.project import find_project, require_book_extra, shipped_sources

_WORKER = "latentscale.study.worker"  # executes every notebook, and hands its rows to `rows`


class ConditionNotebook:
    """A MyST notebook that keeps the contract in `docs/formats.md`."""

    node: Any
    """The notebook itself."""
    computing: list[Any]
    """Its cells up to the last one of code that is not tagged `report`."""
    modules: list[str]
    """The library's names that those import, and the code that runs them and stores their rows."""
    code: str
    """A digest of those cells and of the library's code behind them."""

    def __init__(self, path: Path) -> None:
        require_book_extra()
        import jupytext

        self.path = path
        try:
            self.node = jupytext.read(path, fmt="md:myst")
        except Exception as error:  # jupytext's errors have no common base
            raise StudyError(f"notebook: cannot read {path}: {error}") from None
        for tag in ("declarations", "parameters"):
            if not self._source(tag):
                raise StudyError(f"notebook: {path} has no cell tagged {tag!r}")
        code = [at for at, cell in enumerate(self.node.cells) if cell.cell_type == "code"]
        last = max(at for at in code if "report" not in _tags(self.node.cells[at]))
        self.computing = self.node.cells[: last + 1]
        source = "\n".join(self.node.cells[at].source for at in code if at <= last)
        try:
            cells, imported = digest_source(source)
        except SyntaxError as error:
            line = (error.text or "").strip()
            raise StudyError(f"notebook: {path} is not plain Python at {line!r}") from None
        self.modules = sorted({_WORKER, *(n for n in imported if n.split(".")[0] == "latentscale")})
        self.code = digest(cells, fingerprint(self.modules))

    @classmethod
    def find(cls, name: str, params_file: Path) -> Self:
        """The notebook of this name beside a params file, or else in the book."""
        if not re.fullmatch(r"[\w-]+", name):
            raise StudyError(f"notebook: give a plain name, without folder or suffix, not {name!r}")
        book = (find_project(params_file.parent) or shipped_sources()) / "book" / "conditions"
        for folder in (params_file.parent, book):
            if (path := folder / f"{name}.md").is_file():
                return cls(path)
        raise StudyError(f"notebook: there is no {name}.md beside this file or in {book}")

    def check(
        self, conditions: Sequence[Combination], settings: dict[str, Any], estimators: Sequence[str]
    ) -> None:
        """Refuse a key, a value or an estimator that the declarations do not allow."""
        declared: dict[str, Any] = {"__name__": __name__}
        try:
            exec(compile(self._source("declarations"), self.path, "exec"), declared)
            model, offered = declared["Condition"], list(declared["ESTIMATORS"])
        except Exception as error:
            raise StudyError(
                f"notebook: the declarations in {self.path} must define Condition and ESTIMATORS, "
                f"but raised {error!r}"
            ) from None
        for name in estimators:
            if name not in offered:
                raise StudyError(f"estimators: {unknown('estimator', name, offered)}")
        for condition in conditions:
            _check_condition(model, condition, settings)

    def _source(self, tag: str) -> str:
        return "\n".join(cell.source for cell in self.node.cells if tag in _tags(cell))


def _tags(cell: Any) -> list[str]:
    return cell.metadata.get("tags", []) if cell.cell_type == "code" else []


def _check_condition(model: type[BaseModel], condition: Combination, settings: dict) -> None:
    origins = condition.origins | {name: f"settings.{name}" for name in settings}
    for name, key in origins.items():
        if name not in model.model_fields:
            raise StudyError(f"{key}: {unknown('key', name, model.model_fields)}")
    whole = f"the condition with {condition}"
    try:
        model.model_validate(condition.levels | condition.values | settings)
    except ValidationError as error:
        fault = error.errors()[0]
        name, *within = [str(step) for step in fault["loc"]] or [whole]
        key = ".".join([origins.get(name, name), *within])
        raise StudyError(f"{key}: {fault['msg'].removeprefix('Value error, ')}") from None
    except LatentScaleError as error:
        raise StudyError(f"{whole}: {error}") from None

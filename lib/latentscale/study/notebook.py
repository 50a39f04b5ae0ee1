"""The parameterised notebook of a study: where it is, what it computes and what it accepts."""

import json
import re
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from latentscale.errors import StudyError
from latentscale.study.parameters_cell import without_defaults
from latentscale.study.project import find_project, require_book_extra, shipped_sources
from latentscale.syntax import Piece, whole

_STORING = whole("from latentscale.study.rows import hand_over; hand_over()")  # for every notebook


class Declarations(NamedTuple):
    """What a notebook accepts."""

    model: Any
    estimators: list[str]
    takes_own: bool
    """Whether a reader's functions can be estimators too."""


class ConditionNotebook:
    """A MyST notebook that keeps the contract in `docs/formats.md`."""

    program: list[Piece]
    """Its code up to the last cell that is not tagged `report`, and that which stores its rows."""

    def __init__(self, path: Path) -> None:
        require_book_extra()
        self.path = path
        try:
            self._json = _as_json(path.read_text(encoding="utf-8-sig"))
        except Exception as error:  # jupytext's errors have no common base
            raise StudyError(f"notebook: cannot read {path}: {error}") from None
        self._cells = cells = json.loads(self._json)["cells"]
        for tag in ("declarations", "parameters"):
            if not self._source(tag):
                raise StudyError(f"notebook: {path} has no cell tagged {tag!r}")
        code = [cell for cell in cells if cell["cell_type"] == "code"]
        last = max(at for at, cell in enumerate(code) if "report" not in _tags(cell))
        self._reports = len(cells) - 1 - cells.index(code[last])
        try:
            for cell in (cell for cell in code if "parameters" in _tags(cell)):
                cell["source"] = without_defaults(cell["source"])
            self.program = [_program("\n".join(c["source"] for c in code[: last + 1])), _STORING]
        except SyntaxError as error:
            line = (error.text or "").strip()
            raise StudyError(f"notebook: {path} is not plain Python at {line!r}") from None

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

    @property
    def node(self) -> Any:
        """The notebook as it is written."""
        import jupytext

        return jupytext.reads(self.path.read_text(encoding="utf-8-sig"), fmt="md:myst")

    def to_run(self, report: bool) -> tuple[str, int]:
        """As JSON for papermill, without its defaults, and how many cells at its end report."""
        cells = self._cells[: None if report else len(self._cells) - self._reports]
        return json.dumps(json.loads(self._json) | {"cells": cells}), self._reports * report

    @cached_property
    def declared(self) -> Declarations:
        declared: dict[str, Any] = {"__name__": __name__}
        try:
            exec(compile(self._source("declarations"), self.path, "exec"), declared)
            return Declarations(
                declared["Condition"], list(declared["ESTIMATORS"]), "own_estimators" in declared
            )
        except Exception as error:
            raise StudyError(
                f"notebook: the declarations in {self.path} must define Condition and ESTIMATORS, "
                f"but raised {error!r}"
            ) from None

    def _source(self, tag: str) -> str:
        return "\n".join(cell["source"] for cell in self._cells if tag in _tags(cell))


def _tags(cell: dict[str, Any]) -> list[str]:
    return cell["metadata"].get("tags", []) if cell["cell_type"] == "code" else []


_program = lru_cache(maxsize=64)(whole)


@lru_cache(maxsize=64)
def _as_json(text: str) -> str:
    import jupytext

    return json.dumps(jupytext.reads(text, fmt="md:myst"))

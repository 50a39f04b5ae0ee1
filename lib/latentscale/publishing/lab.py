"""The book as a folder of linked notebooks, and the way back for what a reader edits there."""

import filecmp
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from latentscale.errors import StudyError
from latentscale.files import checksum, write_atomically
from latentscale.fingerprint import digest
from latentscale.publishing.markup import PlainMarkdown, Targets, notebook_link
from latentscale.publishing.notebooks import KERNEL, as_chapter, has_code, standalone
from latentscale.publishing.pages import listed_pages, listed_parts, page_name, read_notebook

_CONTENTS = "contents"
_NAVIGATION = "navigation"  # the tag of the cells that lead to other chapters
_NAMED_FILE = re.compile(r"""["']([^"'\n]+\.\w+)["']|^\s*(?:from|import) (\w+)""", re.MULTILINE)
_ADVICE = """\
# The book as notebooks

Open a chapter and choose *Run > Run All Cells*. One that lacks a study's results computes them
first, and shows its progress.

**These notebooks are copies of the pages in `book/`.** To carry your edits to the book, save them
and run `make from-lab`. Without make, that is `latentscale notebooks --to-book` and then
`latentscale build`. The studies' files in `params/` are not copies: both places read the same."""


class Lab:
    """The notebooks in `folder` of the pages in `book`.

    A record in that folder has the state of each page and notebook when they last agreed. It is not
    in the notebooks, as Jupyter would write an open one's old record back.
    """

    def __init__(self, book: Path, folder: Path) -> None:
        self._book, self._folder, self._path = book, folder, folder / ".agreed.json"
        self._pages = {page_name(book, page): page for page in listed_pages(book)}
        self._agreed = json.loads(self._path.read_bytes()) if self._path.exists() else {}

    def write(self, profile: str) -> Iterator[str]:
        """Write the contents and every notebook that has no edits. Yields what to tell."""
        written, kept = 0, []
        with self._recording():
            for name, page in self._pages.items():
                path, now = self._notebook(name), {"page": self._state(name), "profile": profile}
                if path.exists() and (name not in self._agreed or self._is_edited(name)):
                    kept.append(name)
                elif not (path.exists() and now.items() <= self._agreed[name].items()):
                    notebook = standalone(_read(page), self._plain(name), profile)
                    ends = [self._navigation(name) for _ in range(2)]
                    notebook.cells = [ends[0], *notebook.cells, ends[1]]
                    _write(path, nbformat.writes(notebook))
                    self._agreed[name] = now | {"cells": _digest(notebook.cells)}
                    yield from _copy_named(notebook, page.parent, path.parent, replace=False)
                    written += 1
            if not self._is_edited(_CONTENTS):
                contents = new_notebook(
                    cells=[new_markdown_cell(self._contents())], metadata=KERNEL
                )
                _write(self._notebook(_CONTENTS), nbformat.writes(contents))
                self._agreed[_CONTENTS] = {"cells": _digest(contents.cells)}
        yield f"Wrote {written} notebooks to {self._folder}. Start with {_CONTENTS}.ipynb."
        if kept:
            yield f"Left with your edits: {', '.join(kept)}. Delete one to get it afresh."

    def edited(self) -> list[str]:
        """The pages whose notebooks have edits that the book lacks."""
        return [name for name in self._pages if self._is_edited(name)]

    def carry_back(self) -> Iterator[str]:
        """Write the notebooks' edits to their pages, with the files that their code names."""
        if not self._agreed:
            raise StudyError(f"{self._folder} has no notebooks that this version wrote")
        edited = self.edited()
        if both := [name for name in edited if self._state(name) != self._agreed[name]["page"]]:
            raise StudyError(
                f"{self._pages[both[0]]} and {self._notebook(both[0])} have both been edited, so "
                "nothing was carried over. Rename the notebook, run `latentscale notebooks` for a "
                "new one, and copy your edits to that."
            )
        with self._recording():
            for name in (name for name in self._pages if self._cells(name)):
                page, path, cells = self._pages[name], self._notebook(name), self._cells(name)
                own = [one for one in cells if _NAVIGATION not in one.metadata.get("tags", ())]
                if name in edited:
                    _write(page, _text(as_chapter(own, _read(page), self._plain(name)), page))
                    self._agreed[name] |= {"page": self._state(name), "cells": _digest(cells)}
                    yield f"Carried {path} to {page}"
                yield from _copy_named(
                    new_notebook(cells=own), path.parent, page.parent, replace=True
                )
        if not edited:
            yield f"No notebook in {self._folder} has saved edits that the book lacks."

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self._book)

    @contextmanager
    def _recording(self) -> Iterator[None]:
        try:
            try:
                yield
            finally:
                _write(self._path, json.dumps(self._agreed))
        except OSError as error:
            raise StudyError(f"Cannot write {error.filename}: {error.strerror}") from None

    def _plain(self, name: str) -> PlainMarkdown:
        return PlainMarkdown(self._targets, name, linked=True)

    def _notebook(self, name: str) -> Path:
        return self._folder / f"{name}.ipynb"

    def _state(self, name: str) -> str:
        return checksum(self._pages[name].read_bytes())

    def _cells(self, name: str) -> list[NotebookNode]:
        path = self._notebook(name)
        return read_notebook(path).cells if name in self._agreed and path.exists() else []

    def _is_edited(self, name: str) -> bool:
        return bool(cells := self._cells(name)) and _digest(cells) != self._agreed[name]["cells"]

    def _link(self, name: str, other: str) -> str:
        return f"[{self._targets.titles.get(other, other)}]({notebook_link(name, other)})"

    def _navigation(self, name: str) -> NotebookNode:
        names = list(self._pages)
        at = names.index(name)
        links = [
            *(f"← {self._link(name, other)}" for other in names[max(at - 1, 0) : at]),
            f"[Contents]({notebook_link(name, _CONTENTS)})",
            *(f"{self._link(name, other)} →" for other in names[at + 1 : at + 2]),
        ]
        return new_markdown_cell(
            " · ".join(links), metadata={"tags": [_NAVIGATION], "editable": False}
        )

    def _contents(self) -> str:
        parts = [_ADVICE]
        for caption, pages in listed_parts(self._book):
            names = (page_name(self._book, page) for page in pages)
            parts += [f"## {caption}"] * bool(caption)
            parts.append("\n".join(f"- {self._link(_CONTENTS, name)}" for name in names))
        return "\n\n".join(parts)


def _read(page: Path) -> NotebookNode:
    plain = new_notebook(cells=[new_markdown_cell(page.read_text(encoding="utf-8-sig"))])
    return read_notebook(page) or plain


def _text(chapter: NotebookNode, page: Path) -> str:
    from jupytext.myst import notebook_to_myst

    if page.suffix == ".ipynb":
        return nbformat.writes(chapter)
    if not has_code(chapter):
        return "".join(f"{cell.source}\n" for cell in chapter.cells)
    if "jupytext" not in chapter.metadata:
        chapter.metadata["file_format"] = "mystnb"
    return notebook_to_myst(chapter, default_lexer="ipython3")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())


def _digest(cells: list[NotebookNode]) -> str:
    """Of what a reader writes. Running a notebook does not change it."""
    filled = (cell for cell in cells if cell.source.strip())
    return digest([(one.cell_type, one.source, one.metadata.get("tags") or []) for one in filled])


def _copy_named(notebook: NotebookNode, source: Path, target: Path, replace: bool) -> Iterator[str]:
    """Copy the files and modules that its code names by a path under `source`."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    for name in dict.fromkeys(file or f"{module}.py" for file, module in _NAMED_FILE.findall(code)):
        old, new = source / name, target / name
        if not (os.path.isfile(old) and old.resolve().is_relative_to(source.resolve())):  # noqa: PTH113
            continue
        if new.exists() and filecmp.cmp(old, new):
            continue
        if new.exists() and not (replace and old.stat().st_mtime > new.stat().st_mtime):
            yield f"Left {new} as it is, though it differs from {old}"
            continue
        new.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(old, new)
        yield f"Copied {old} to {new}"

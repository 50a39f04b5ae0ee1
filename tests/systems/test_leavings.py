"""What Windows and macOS do to folders, text files and the console changes nothing."""

import os
import re
import subprocess
import sys

import pandas as pd

import latentscale as ls
from latentscale.publishing.sources import copy_sources
from outputs import JUPYTEXT_HEADER

APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X \xff\xfe"
CHAPTER = (
    JUPYTEXT_HEADER
    + """\
# Début

```{code-cell} ipython3
from latentscale.study import load_results, load_study

print("samples", load_study("example").select().replications)
print("total", load_results("example")["estimate"].sum())
```
"""
)


def project(folder):
    copy_sources(folder)
    for params in (folder / "params").rglob("*.yml"):
        if params.stem != "example":
            params.unlink()
    (folder / "book" / "_toc.yml").write_text("format: jb-book\nroot: index\n")
    (folder / "book" / "index.md").write_text(CHAPTER, encoding="utf-8")
    return folder


def litter(folder):
    for path in list(folder.rglob("*")):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            path.with_name(f"._{path.name}").write_bytes(APPLE_DOUBLE)
            for name in (".DS_Store", "desktop.ini", "Thumbs.db"):
                path.with_name(name).write_bytes(APPLE_DOUBLE)
    for place in ("params", "book"):
        (hidden := folder / place / ".Trashes").mkdir(exist_ok=True)
        for name in ("old.yml", "old.md"):
            (hidden / name).write_bytes(APPLE_DOUBLE)


def as_windows_saves(folder):
    for path in folder.rglob("*"):
        if path.suffix in (".md", ".yml", ".bib"):
            text = path.read_text(encoding="utf-8")
            path.write_text(text, encoding="utf-8-sig", newline="\r\n")


def command(folder, *arguments):
    line = [sys.executable, "-m", "latentscale", *arguments, "--profile", "smoke"]
    variables = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(line, cwd=folder, env=variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode("cp1252")
    return (done.stdout + done.stderr).decode("cp1252")


def shown(folder):
    page = (folder / "_build" / "html" / "index.html").read_text(encoding="utf-8")
    return re.findall(r"(?:samples|total) -?\d[\d.]*", page)


def test_a_littered_project_in_windows_text_gives_the_same_book(tmp_path):
    clean, spoilt = project(tmp_path / "clean"), project(tmp_path / "Renée's études Δ")
    command(clean, "build", "--workers", "1")
    as_windows_saves(spoilt)
    litter(spoilt)
    assert "Proactor" not in command(spoilt, "build", "--workers", "1")
    assert shown(spoilt) == shown(clean)
    assert len(shown(clean)) == 2
    keys = [
        {path.parent.name for path in one.glob("results/*/*/*.parquet")} for one in (clean, spoilt)
    ]
    assert keys[0] == keys[1]

    litter(spoilt)  # now in the results and the site too
    assert command(spoilt, "build").count("\n") == command(clean, "build").count("\n") == 2
    command(spoilt, "notebooks")


def test_a_folder_that_finder_has_shown_is_still_empty(tmp_path):
    (tmp_path / ".DS_Store").write_bytes(APPLE_DOUBLE)
    copy_sources(tmp_path)
    assert (tmp_path / "_config.yml").exists()


def test_every_printout_suits_a_western_windows_console():
    data = pd.DataFrame({"y": [int(n % 7 < 2) for n in range(70)], "x": [n % 5 for n in range(70)]})
    data = data.assign(arm=["a", "b"] * 35)
    fit, models = ls.fit("y ~ x * arm", data), ls.compare(["y ~ x", "y ~ x + arm"], data)
    for result in (
        fit.summary(),
        fit.rescale(),
        fit.means("arm"),
        models,
        *map(ls.table, (fit, models)),
    ):
        assert str(result).encode("cp1252").decode("cp1252") == str(result)

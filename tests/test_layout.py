"""The package as a whole. `make lint` holds its layers."""

import ast
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import latentscale

PACKAGE = Path(latentscale.__file__).parent
ROOT = Path(__file__).parents[1]


def nodes():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path, node


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in nodes() if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_import_hides_from_the_fingerprint_in_a_string():
    importers = {
        path.name
        for path, node in nodes()
        if isinstance(node, ast.Call) and re.search(r"import_(module|_)$", ast.unparse(node.func))
    }
    assert importers == {"clean_slate.py"}  # which only repeats a notebook's own imports


def test_a_type_checker_sees_the_signatures_of_fit_and_compare(tmp_path):
    program = """
import latentscale as ls
count: int = ls.fit("y ~ x", None, link="probit", points=3).nobs
ls.fit("y ~ x", None, points="3")
ls.compare(["y ~ x"], None, varience=1)
"""
    (script := tmp_path / "script.py").write_text(program)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    told = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"script.py:(\d): error", told) == ["4", "5"], told


def test_the_map_of_equations_leads_to_functions_that_exist():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    places = re.findall(r"`([\w/]+)\.py:([\w.]+)`", text)
    assert len(places) > 20
    for file, name in places:
        if file.startswith("tests/"):
            assert f"def {name}(" in (ROOT / f"{file}.py").read_text(encoding="utf-8")
        else:
            attrgetter(name)(import_module(f"latentscale.{file.replace('/', '.')}"))

import pytest

from latentscale import fingerprint as module
from latentscale.fingerprint import digest_source, fingerprint


def test_prose_and_layout_do_not_count_but_code_does():
    plain = digest_source("def f(x):\n    return x + 1\n")[0]
    assert digest_source('def f( x ):\n    """Add."""\n    return x+1  # one\n')[0] == plain
    assert digest_source("def f(x):\n    return x + 2\n")[0] != plain


def test_a_digest_is_the_same_on_every_python():
    """Python 3.12 parses f-strings anew, and gives classes and functions a field more."""
    source = """
class A:
    def f(self, x, *, y=()):
        return f"{x['a']!r:>{y}} 'ä' {y:{x}.{x}f}" f"{x=}" "\\n", b"", ..., 1e999
"""
    assert digest_source(source)[0] == "6272b9a5cd6db5e1"


@pytest.mark.parametrize(
    "statement",
    ["from latentscale.used import a", "import latentscale.used as u", "from .used import a"],
)
def test_only_imported_modules_count(tmp_path, monkeypatch, statement):
    monkeypatch.setattr(module, "_PACKAGE", tmp_path)
    for cached in ("_read", "_source_of"):
        monkeypatch.setattr(module, cached, getattr(module, cached).__wrapped__)

    def after_writing(name, source):
        (tmp_path / name).write_text(source)
        return fingerprint(["latentscale.top"])

    after_writing("used.py", "a = 1")
    first = after_writing("top.py", f"def f():\n    {statement}")
    assert after_writing("unused.py", "b = 1") == first
    assert after_writing("used.py", "a = 2") != first

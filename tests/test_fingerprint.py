import pytest

from latentscale import fingerprint as module
from latentscale.fingerprint import fingerprint
from latentscale.syntax import whole


def test_prose_and_layout_do_not_count_but_code_does():
    plain = whole("def f(x):\n    return x + 1\n").digest
    assert whole('def f( x ):\n    """Add."""\n    return x+1  # one\n').digest == plain
    assert whole("def f(x):\n    return x + 2\n").digest != plain


def test_a_digest_is_the_same_on_every_python():
    """Python 3.12 parses f-strings anew, and gives classes and functions a field more."""
    source = """
class A:
    def f(self, x, *, y=()):
        return f"{x['a']!r:>{y}} 'ä' {y:{x}.{x}f}" f"{x=}" "\\n", b"", ..., 1e999
"""
    assert whole(source).digest == "6272b9a5cd6db5e1"


@pytest.fixture
def after_writing(tmp_path, monkeypatch):
    """Write a module of a made-up library, and give the fingerprint of a call of `top.f`."""
    monkeypatch.setattr(module, "_PACKAGE", tmp_path)
    for cached in ("_read", "_source_of", "_homes"):
        monkeypatch.setattr(module, cached, getattr(module, cached).__wrapped__)

    def write(name, source):
        (tmp_path / name).write_text(source)
        return fingerprint(["latentscale.top"], ["f"])

    return write


@pytest.mark.parametrize(
    "statement",
    [
        "from latentscale.used import a; a",
        "import latentscale.used as u; u.a",
        "from .used import a as b; b",
        "from . import used; getattr(used, 'a')",
    ],
)
def test_only_imported_modules_count(after_writing, statement):
    after_writing("used.py", "a = 1")
    first = after_writing("top.py", f"def f():\n    {statement}")
    assert after_writing("unused.py", "a = 1") == first
    assert after_writing("used.py", "a = 2") != first


@pytest.mark.parametrize(
    ("source", "counts"),
    [
        ("def f(): return g()\ndef g(): return {}", True),
        ("def f(): return 0\ndef g(): return {}", False),
        ("def f(): return A().x\nclass A:\n  @property\n  def x(self): return {}", True),
        ("def f(): return A().x\nclass A:\n  def plot(self): return {}", False),
        ("def f(): return A() + 1\nclass A:\n  def __add__(self, other): return {}", True),
        ("import abc\ndef f(): return A()\nclass A(abc.ABC):\n  def hook(self): return {}", True),
        ("def f(): return 0\n@register\ndef g(): return {}", True),
        ("def f(): return 0\nunused = set_something({})", True),
    ],
)
def test_a_definition_counts_if_it_could_be_called(after_writing, source, counts):
    one, other = (after_writing("top.py", source.format(value)) for value in (1, 2))
    assert (one != other) == counts

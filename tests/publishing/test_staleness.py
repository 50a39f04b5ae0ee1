"""Change each kind of thing that a chapter can read: that chapter is run again, and no other."""

import os
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from latentscale.publishing.build import Build, build_book
from outputs import chapter
from toy_study import command
from tweaks import edit, library_edited

READERS = {
    "index": "'nothing'",
    "text": "open('value.txt').read()",
    "table": "import pandas as pd; pd.read_csv('../data/value.csv').columns[0]",
    "parquet": "import pyarrow.parquet as pq; pq.read_table('value.parquet').column_names[0]",
    "database": "import sqlite3\n"
    "sqlite3.connect('value.db').execute('select * from t').fetchone()[0]",
    "absent": "import os; 'new' if os.path.exists('later.txt') else 'old'",
    "folder": "import os; os.listdir('folder')[0]",
    "module": "from beside import value; value",
    "its-module": "from outer import value; value",
    "variable": "import os; os.environ['READERS_VALUE']",
    "code": "'old'",
    "results": "from latentscale import load_results\n"
    "'new' if 9 in set(load_results('example')['size']) else 'old'",
    "original": "from latentscale import load_results; len(load_results('original/example'))",
    "plot": "from latentscale.book.bauer_sterba import figures; figures.threshold_bias.__name__",
    "other-plot": "from latentscale.book.bauer_sterba import figures; figures.mse_bars.__name__",
}


def write_values(project, value):
    """Yields the page that each write concerns."""
    book = project / "book"
    for page, name, text in (
        ("text", "value.txt", value),
        ("table", "../data/value.csv", value),
        ("module", "beside.py", f"value = {value!r}"),
        ("its-module", "inner.py", f"value = {value!r}"),
    ):
        (book / name).write_text(text)
        os.utime(book / name, (0, 0))  # neither its time nor its size tells of the change
        yield page
    pd.DataFrame({value: [1]}).to_parquet(book / "value.parquet")
    yield "parquet"
    (book / "value.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(book / "value.db")) as database:
        database.executescript(f"create table t (v); insert into t values ('{value}')")
    yield "database"
    next((book / "folder").iterdir()).rename(book / "folder" / value)
    yield "folder"


def due():
    build = Build("smoke", (), None)
    jobs = build.jobs()
    return {one.page.stem for one in build.due(jobs)}, len(jobs)


def test_no_page_is_stale_and_no_run_is_needless(book_of, monkeypatch, capsys):
    project = book_of({name: chapter(code) for name, code in READERS.items()})
    book, params = project / "book", project / "params" / "example.yml"
    for folder in (project / "data", book / "folder"):
        folder.mkdir()
    (book / "folder" / "old").touch()
    (book / "outer.py").write_text("from inner import value")
    list(write_values(project, "old"))
    monkeypatch.setenv("READERS_VALUE", "old")
    html = build_book("smoke", workers=1).parent

    params.write_text(f"# A comment.\n{params.read_text()}")
    (book / "unread.csv").write_text("1")
    edit(book / "index.md", "A page", "Other words")
    assert due() == (set(), 0)
    with library_edited("book/bauer_sterba/figures.py", '"True threshold"', '"Threshold"'):
        assert due() == ({"plot"}, 0)
    with library_edited("book/bauer_sterba/figures.py", "Each threshold's bias", "The bias"):
        assert due() == (set(), 0)

    def changes():
        yield from write_values(project, "new")
        (book / "later.txt").touch()
        yield "absent"
        monkeypatch.setenv("READERS_VALUE", "new")
        yield "variable"
        edit(book / "code.md", "old", "new")
        yield "code"
        edit(params, "[5, 20, 80]", "[5, 9, 20, 80]")
        edit(params, "{size: 5}", "{size: [5, 9]}")
        yield "results"

    changed = set()
    for page in changes():
        changed.add(page)
        assert due() == (changed, 2 * ("results" in changed))

    capsys.readouterr()
    assert command("status", "--profile", "smoke") == 0
    told = capsys.readouterr().out
    assert "example: 2 notebooks to execute" in told and "the conditions with size=9" in told
    assert f"{len(changed)} of {len(READERS)} chapters, about" in told and "its-module" in told

    build_book("smoke", workers=1)
    assert f"Executing {len(changed)} of" in capsys.readouterr().err
    assert due() == (set(), 0)
    assert "Other words" in (html / "text.html").read_text("utf-8")  # in its table of contents
    for page in changed:
        assert "'new'" in (html / f"{page}.html").read_text("utf-8").rpartition("cell_output")[2]

    next((project / "results" / "example").glob("*/*.parquet")).write_bytes(b"damaged")
    assert "results" in due()[0]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (
            "gamma11: 1.0",
            "gamma11: true",
            "settings.gamma11: a number is needed, not true or false",
        ),
        ("logistic_ml]", "logistic_pql2]", "logistic_pql2 does not suit the condition with"),
    ],
)
def test_status_refuses_what_a_run_would(book_of, capsys, old, new, complaint):
    params = book_of({"index": "# Front"}) / "params"
    text = (params / "original" / "bauer_sterba.yml").read_text("utf-8")
    (params / "bauer_sterba.yml").write_text(text.replace(old, new), "utf-8")
    assert command("status") == 1
    assert complaint in " ".join(capsys.readouterr().err.split())

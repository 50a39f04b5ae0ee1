"""A reader edits every params file and rebuilds. No number that the book gave before has moved.

Each run adds a level to each study. With LATENTSCALE_ALL_TWEAKS=1 it tries the other `KINDS` too.
"""

import os
import re
from functools import cache

import nbformat
import pytest
from bs4 import BeautifulSoup

from latentscale.book.display import MISSING
from latentscale.publishing import build
from latentscale.publishing.pages import page_name
from latentscale.publishing.sources import copy_sources
from latentscale.study.params import book_studies
from latentscale.study.project import ORIGINAL, shipped_sources
from outputs import shown
from tweaks import KINDS, edit, tweak

CHAPTERS = {
    "bauer_sterba": "bauer_sterba/* appendices/bauer* beyond/penalised index scorecard conclusion",
    "bauer_2006": "comparing/scale-problem scorecard",
    "bauer_2006_estimators bauer_2006_structure": "comparing/scale-problem",
    "few_clusters few_clusters_linear": "beyond/few-clusters",
    "gee probit sparse_categories spurious_effects unequal_odds": "beyond/open-questions",
    "groups": "comparing/groups index",
    "head_to_head": "comparing/head-to-head index",
    "other_estimators quadrature_points": "beyond/estimators",
    "penalised penalised_effects": "beyond/penalised",
    "predictor_variances": "bauer_sterba/verdicts",
    "veilahti_one_level": "comparing/one-level comparing/which-method appendices/impossible",
    "veilahti_two_levels": "comparing/two-levels appendices/veilahti-tables scorecard",
    "veilahti_shrinkage": "comparing/two-levels",
    "veilahti_assorted": "appendices/veilahti-readings",
    "veilahti_logit veilahti_variants": "appendices/veilahti-claims",
    "veilahti_survey": "appendices/veilahti-survey scorecard",
}
CHAPTERS = {study: pages.split() for names, pages in CHAPTERS.items() for study in names.split()}

DEMONSTRATIONS = {"example", "ten_clusters"}

NO_NUMBER = re.compile(rf"(?<![\w.]){MISSING}(?!\w)|\bnan\b|\(not run\)|\b0 of 0\b")
NUMBER = re.compile(r"−?\d[\d,.]*")
OWN_ESTIMATOR = """
import numpy as np

def slope_of_scores(data):
    return {"X": (np.polyfit(data.X, data.y, 1)[0], 0.1), "W": (0.5, 0.1), "X:W": (0.5, 0.1)}
"""


def built(project):
    """For each page, the text of its outputs and the values that its prose quotes."""
    build.build_book("smoke", workers=1)
    pages = {}
    for chapter in build.Build("smoke", (), None).chapters:
        notebook = nbformat.read(chapter.executed, 4)
        kinds = ("text/markdown", "text/html", "application/papermill.record/text/plain")
        outputs = [text for kind in kinds for text in shown(notebook, kind)]
        outputs += [f"<table>{path.read_text('utf-8')}" for path in chapter.assets.glob("*.csv")]
        pages[page_name(project / "book", chapter.page)] = outputs
    return pages


def is_kept(old, outputs):
    """A sentence is there word for word. An exhibit has all its numbers, in their order."""
    if old in outputs or not re.search("<table|<figure|<script", old):
        return old in outputs
    numbers = NUMBER.findall(plain(old))
    others = (iter(NUMBER.findall(plain(new))) for new in outputs)
    return any(all(number in rest for number in numbers) for rest in others)


@cache
def plain(html):
    return BeautifulSoup(html, "html.parser").get_text(" ")


def test_every_study_is_listed_and_ships_as_its_original():
    assert set(CHAPTERS) | DEMONSTRATIONS == {s.name for s in book_studies()} - {"veilahti_ess"}
    params = shipped_sources() / "params"
    for name in (f"{study}.yml" for study in CHAPTERS):
        assert (params / name).read_bytes() == (params / ORIGINAL / name).read_bytes(), name


@pytest.mark.parametrize("kind", KINDS if os.environ.get("LATENTSCALE_ALL_TWEAKS") else KINDS[:1])
def test_a_tweak_stands_beside_what_is_said_of_the_papers(tmp_path, monkeypatch, kind):
    copy_sources(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(build, "write_site", lambda *_: None)
    book, params = tmp_path / "book", tmp_path / "params"
    pages = {
        study: [page_name(book, page) for name in names for page in book.glob(f"{name}.md")]
        for study, names in CHAPTERS.items()
    }
    listed = sorted({page for own in pages.values() for page in own} - {"index"})
    (book / "_toc.yml").write_text(
        f"{{format: jb-book, root: index, chapters: {[{'file': page} for page in listed]}}}"
    )
    before = built(tmp_path)

    tweaks = {study: tweak(params / f"{study}.yml", kind) for study in CHAPTERS}
    for study, (text, _) in tweaks.items():
        (params / f"{study}.yml").write_text(text, encoding="utf-8")
    (params / "mine.py").write_text(OWN_ESTIMATOR)
    edit(params / "bauer_sterba.yml", "factors:\n", "factors:\n  link: [logit, probit]\n")
    edit(
        params / "bauer_sterba.yml", "- logistic_ml\n", "- logistic_ml\n- mine.py:slope_of_scores\n"
    )
    after = built(tmp_path)

    for page, outputs in before.items():
        assert not [plain(old) for old in outputs if not is_kept(old, after[page])], page
        said = [text for text in after[page] if not re.search("<table|<script|^```", text)]
        assert not [text for text in said if NO_NUMBER.search(text)], page
    for study, (_, new) in tweaks.items():
        added = [text for page in pages[study] for text in after[page] if text not in before[page]]
        yours = [text for text in map(plain, added) if "yours" in text.lower()]
        assert not new or any(str(new) in text.replace(",", "") for text in yours), study
    exhibits = plain(" ".join(after["bauer_sterba/fixed-effects"]))
    assert re.search("Yours: ([^,]+, )?probit link", exhibits)
    assert "slope of scores (yours)" in exhibits
    assert after["index"] == before["index"] and after["scorecard"] == before["scorecard"]

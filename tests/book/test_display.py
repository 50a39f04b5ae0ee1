import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from latentscale import plotting
from latentscale.book import claims, display
from latentscale.book.looks import LOOKS, looks

MARKUP = '<b id="x">*a* & [b](c)</b>'


def test_text_in_a_table_stays_text():
    html = display.table_html(pd.DataFrame({MARKUP: [MARKUP]}, index=[MARKUP]), MARKUP)
    assert "<b " not in html
    assert html.count("&lt;b id=") == 5  # heading, index, cell, caption and its accessible name


def test_a_table_formats_each_kind_of_value():
    table = pd.DataFrame({"n": [12000], "x": [-0.126], "y": [-0.001], "z": [np.nan], "ok": [True]})
    html = display.table_html(table, "Caption", digits={"x": 1}, index=False)
    for text in ("12,000", "−0.1", "0.00", display.MISSING, "yes"):
        assert f">{text}</" in html


def test_a_figure_survives_markdown_with_its_caption_and_alt_text():
    figure, _ = plotting.panels(height=1)
    html = MarkdownIt().render(display.figure_html(figure, f"Figure 1.\n\n{MARKUP}", 'a\n\n"b"'))
    assert 'alt="a &quot;b&quot;"' in html
    assert "<strong>Figure 1.</strong> &lt;b" in html
    assert "<em>" not in html


def test_literal_text_comes_out_of_markdown_as_it_went_in():
    (inline,) = MarkdownIt().parseInline(display.literal(MARKUP))
    assert [(token.type, token.content) for token in inline.children] == [("text", MARKUP)]


def test_an_unknown_estimator_gets_a_colour_of_its_own():
    colours = {
        k: v.colour for k, v in looks(["mine", "logistic_ml", "logistic_pql", "yours"]).items()
    }
    assert len(set(colours.values())) == 4
    assert colours["logistic_ml"] == LOOKS["logistic_ml"].colour


@pytest.mark.parametrize(
    ("value", "shown"),
    [(80, "It is low."), (90, "too few"), (99, "contradict"), (float("nan"), "lack what")],
)
def test_a_finding_stands_only_while_its_claim_holds(monkeypatch, value, shown):
    said = []
    monkeypatch.setattr(claims, "say", said.append)
    claims.finding(
        "It is low.", claims.Claim("low.", "rate", claims.Evidence(value, 1, 9), "<", 90)
    )
    assert len(said) == 1 and shown in said[0]


@pytest.mark.parametrize(
    ("value", "mcse", "text"),
    [(95.23, 0.1, "95"), (-1.26, 0.1, "−1.3"), (1.26, 0.6, "1"), (0.04, 0.01, "less than 0.1")],
)
def test_a_sentence_rounds_a_figure_to_what_is_known(value, mcse, text):
    assert f"{claims.Evidence(value, mcse, 9)}" == text


@pytest.mark.parametrize(
    ("value", "shown"), [(1, "**Holds.** It is 1."), (2.1, "too few"), (9, "contradict")]
)
def test_a_verdict_stands_only_while_its_claims_hold(monkeypatch, value, shown):
    said = []
    monkeypatch.setattr(claims, "say", said.append)
    claim = claims.near("small.", claims.Evidence(value, 0.3, 9), 2)
    claims.show_verdicts([claims.Verdict("It is small.", "Holds", f"It is {value}.", [claim])])
    assert shown in said[0] and ("Holds" in said[0]) == (value == 1)


def test_a_finding_that_quotes_what_did_not_run_is_withheld(monkeypatch):
    said = []
    monkeypatch.setattr(claims, "say", said.append)
    sound = claims.Claim("low.", "rate", claims.Evidence(80, 1, 9), "<", 90)
    claims.finding(f"It is low, and the other is {claims.Evidence.of(None, 'rate')}.", sound)
    assert said == ["*These results lack a figure that the finding here would quote.*"]

"""The book's one rule for choosing an estimator, its evidence, and the closing decision chart."""

from html import escape

import pandas as pd

from latentscale.advice.recommendation import WORST_BIAS, WORST_MISSES
from latentscale.book.bauer_sterba.recommendations import SITUATIONS, in_situations
from latentscale.book.display import say
from latentscale.book.findings import ML, PENALISED, PQL, select
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study.evidence import side, side_of
from latentscale.study.measures import average

FEW, FEWEST, SMALL = 50, 30, 5
LOW_ICC, MEDIUM_ICC, HIGH_ICC = 0.2, 0.4, 0.5

MARGIN = 1.25
"""The rule's estimator may have this many times the MSE of the best that `advise` would allow."""


def estimator_for(clusters: int, cluster_size: int, categories: int, icc: float) -> str:
    """The rule. It rests on Bauer and Sterba's designs."""
    handicaps = (clusters <= FEW) + (cluster_size <= SMALL) + (categories == 2)
    if handicaps == 3:
        return PQL if icc < (MEDIUM_ICC if clusters <= FEWEST else LOW_ICC) else PENALISED
    return PENALISED if handicaps == 2 and icc > HIGH_ICC else ML


TYPICAL = dict(
    zip(
        (level for levels in SITUATIONS.values() for level in levels),
        (100, 25, 20, 5, 0.13, 0.71, 5, 2),
        strict=True,
    )
)
"""A value for each heading of Table 7: the end of its range that has the least information."""


def choice_in(situation: tuple[str, ...]) -> str:
    """The rule's estimator in a cell of Table 7."""
    clusters, size, icc, categories = (TYPICAL[level] for level in situation)
    return estimator_for(int(clusters), int(size), int(categories), icc)


def assess(summary: pd.DataFrame) -> pd.DataFrame:
    """For each cell of Table 7, the coefficients' measures under the rule's estimator.

    `ratio` is its MSE over the lowest among those that pass the checks of `advise`. It is `wrong`
    if it fails those checks, or the ratio is clearly over `MARGIN`.
    """
    cells, keys = in_situations(select(summary, parameter=list(FIXED_EFFECTS))), list(SITUATIONS)
    rows = average(cells, [*keys, "estimator"], paired=["parameter"])
    biased = side_of(rows, "relative_bias", -WORST_BIAS, WORST_BIAS) != 0
    faulty = biased | (side_of(rows, "coverage", 1 - 0.05 * WORST_MISSES) < 0)
    situations = [rows[key] for key in keys]
    best = rows["mse"].mask(faulty).groupby(situations, observed=True).transform("min")
    rows = rows.assign(ratio=rows["mse"] / best, ratio_mcse=rows["mse_mcse"] / best)
    rows["wrong"] = faulty | (side(rows["ratio"], rows["ratio_mcse"], MARGIN) > 0)
    chosen = [choice_in(situation) for situation in zip(*situations, strict=True)]
    return rows[rows["estimator"].astype(str) == chosen]


_CHART = {
    "Which estimator?": (
        f"Count your handicaps: (a) {FEW} clusters or fewer, (b) about {SMALL} rows per cluster or "
        "fewer, (c) a yes/no outcome.",
        [
            (f"Two handicaps, and an ICC above {HIGH_ICC}?", "Penalised ML", 'method="penalised"'),
            (f"Three handicaps, and an ICC above {LOW_ICC}? (With {FEWEST} clusters or fewer, read "
             f"{MEDIUM_ICC}.)", "Penalised ML", 'method="penalised"'),
            ("Three handicaps, and a lower ICC?", "PQL", 'method="pql"'),
            ("Otherwise", "Maximum likelihood", "the default of ls.fit"),
        ],
    ),
    "Which comparison?": (
        "Never set raw coefficients from two fits side by side. Ask what you are comparing.",
        [
            ("An effect on the latent response, between groups such as women and men?",
             "Scale model", "for yes/no, only if another effect is equal in both"),
            ("An effect on the answers, between such groups?", "Marginal effects", "group_effects"),
            ("Nested models, from published estimates alone?", "y-standardisation",
             "with the cautions below"),
            ("Otherwise: nested models, from your data", "Posterior method",
             "the default of ls.compare"),
        ],
    ),
}  # fmt: skip

_BOX = "border:1px solid #888;border-radius:.4em;padding:.5em .7em;"


def show_chart() -> None:
    """Two ladders of questions."""
    ladders = []
    for title, (start, rungs) in _CHART.items():
        parts = [f"<div><strong>{title}</strong><br>{escape(start)}</div>"]
        for place, (question, answer, how) in enumerate(rungs):
            arrow = "yes →" if "?" in question else "→"
            parts += [
                f'<div style="padding-left:2em">↓{" no" * bool(place)}</div>',
                '<div style="display:grid;grid-template-columns:1.2fr 3.2em 1fr;'
                'align-items:center">'
                f'<div style="{_BOX}">{escape(question)}</div>'
                f'<div style="text-align:center">{arrow}</div>'
                f'<div style="{_BOX}background:#0072B222"><strong>{answer}</strong><br>'
                f"<small>{escape(how)}</small></div></div>",
            ]
        ladders.append("".join(parts))
    layout = "font-size:.9em;line-height:1.3;break-inside:avoid;margin:1.2em 0"
    say("".join(f'<div style="{layout}">{ladder}</div>' for ladder in ladders))

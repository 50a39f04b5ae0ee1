"""Figures of how far our numbers agree with the published ones, from scored rows."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from latentscale import plotting
from latentscale.book.display import number, show_figure
from latentscale.book.looks import capital, finished
from latentscale.book.scoring import tally

_LOOKS = {
    "reproduced": (plotting.BLUE, "o"),
    "inconclusive": (plotting.SKY, "^"),
    "differs": (plotting.VERMILION, "D"),
    "misprint": (plotting.ORANGE, "s"),
    "impossible": (plotting.INK, "X"),
    "not comparable": ("#BBBBBB", "o"),
}


def gap_figure(rows: pd.DataFrame) -> Figure | None:
    """Each comparable number's signed gap from print, over its band, a strip per table."""
    rows = rows[(rows["verdict"] != "not comparable") & rows["difference"].notna()]
    if rows.empty:
        return None
    gap = rows["difference"] / rows["band"]
    strip, names = pd.factorize(rows["paper"] + ", " + rows["table"])
    height = strip + np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
    figure, ((axes,),) = plotting.panels(height=1.4 + 0.32 * len(names))
    axes.axvspan(-1, 1, color=plotting.GREY, alpha=0.12, linewidth=0)
    axes.set_xscale("symlog", linthresh=1)
    for verdict, (colour, marker) in _LOOKS.items():
        if (chosen := (rows["verdict"] == verdict).to_numpy()).any():
            style = {"color": colour, "marker": marker, "s": 12, "alpha": 0.7, "linewidth": 0}
            axes.scatter(gap[chosen], height[chosen], label=verdict, **style)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="(ours − published) ÷ tolerance")
    axes.xaxis.set_major_formatter(lambda value, _: number(value, 0))
    return finished(figure)


def totals_figure(rows: pd.DataFrame) -> Figure:
    """A stacked bar of verdicts for each paper."""
    counts = tally(rows, ("paper",))
    shares = 100 * counts.div(counts.sum(axis=1), axis=0)
    figure, ((axes,),) = plotting.panels(height=2.9)
    for verdict, left in (shares.cumsum(axis=1) - shares).items():
        colour = _LOOKS[str(verdict)][0]
        bars = axes.barh(counts.index, shares[verdict], 0.6, left, color=colour, label=verdict)
        texts = counts[verdict].astype(str).where(shares[verdict] >= 4, "")
        ink = "white" if verdict in ("reproduced", "differs", "impossible") else plotting.INK
        axes.bar_label(bars, texts, label_type="center", color=ink)
    axes.set(xlim=(0, 100), xlabel="Percent of the paper's numbers")
    axes.invert_yaxis()
    axes.grid(visible=False)
    return finished(figure)


def show_pairs(rows: pd.DataFrame, table: str) -> None:
    """Plot each published mean and SD beside ours, on a labelled line. SDs are on a log axis."""
    rows = rows[rows["ours"].notna()].assign(name=rows["entry"].str.rpartition(":")[0])
    names = list(rows["name"].unique())
    if not names:
        return
    figure, (axes,) = plotting.panels(1, 2, height=1.2 + 0.24 * len(names), sharey=True)
    for panel, (statistic, title) in zip(axes, (("mean", "Mean"), ("sd", "SD")), strict=True):
        own = rows[rows["statistic"] == statistic]
        heights = own["name"].map(names.index)
        panel.hlines(heights, own["published"], own["ours"], plotting.GREY, linewidth=1)
        panel.plot(own["published"], heights, "x", color=plotting.INK, label="Published")
        panel.plot(own["ours"], heights, "o", color=plotting.BLUE, markersize=4, label="Ours")
        panel.set_xlabel(f"{title}, %")
    axes[0].set_yticks(range(len(names)), map(capital, names), fontsize=7.5)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    axes[1].set_xscale("log")
    axes[1].xaxis.set_major_formatter("{x:g}")
    show_figure(
        finished(figure),
        f"The numbers of {table}, published and ours. The SDs' axis is logarithmic.",
        "For each row of the table, a cross for the published number joined to a dot for ours.",
    )


def show_against_published(rows: pd.DataFrame, tables: str) -> None:
    """Plot ours against published: the means in one panel and the SDs, on log axes, in another."""
    rows = rows[rows["statistic"].isin(["mean", "sd"]) & rows["ours"].notna()]
    rows = rows[(rows["relation"] == "=") & (rows["ours"] > 0) & (rows["published"] > 0)]
    if rows.empty:
        return
    figure, (axes,) = plotting.panels(1, 2, height=4.0)
    for panel, (statistic, title) in zip(axes, (("mean", "Means"), ("sd", "SDs")), strict=True):
        own = rows[rows["statistic"] == statistic]
        for verdict, (colour, marker) in _LOOKS.items():
            if len(dots := own[own["verdict"] == verdict]):
                style = {"color": colour, "marker": marker, "s": 18, "linewidth": 0}
                panel.scatter(dots["published"], dots["ours"], label=verdict, **style)
        ends = np.sort(own[["published", "ours"]].to_numpy(), axis=None)[[0, -1][: 2 * len(own)]]
        panel.plot(ends, ends, color=plotting.GREY, linewidth=0.8, zorder=0)
        panel.set(title=title, xlabel="Published", ylabel="Ours")
        if statistic == "sd" and len(own):
            panel.set(xscale="log", yscale="log")
            for axis in (panel.xaxis, panel.yaxis):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
    show_figure(
        finished(figure),
        f"Ours against the published numbers of {tables}. On the line the two are equal.",
        "Two scatter plots with a diagonal line, of means and of SDs, coloured by verdict.",
    )

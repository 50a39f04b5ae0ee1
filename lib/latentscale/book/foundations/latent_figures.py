"""The pictures of the chapter on the latent variable."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from latentscale.book.looks import Look, draw, finished
from latentscale.estimators import LINKS
from latentscale.inference import Fit
from latentscale.plotting import BLUE, GREEN, GREY, INK, VERMILION, panels


def thresholds(fit: Fit, shifts: pd.Series) -> Figure:
    """The density of y* at each of `shifts`, shaded by the category that it falls in."""
    link, cuts = LINKS[fit.link], np.array([-np.inf, *fit.thresholds, np.inf])
    grid = np.linspace(shifts.min() - 5, shifts.max() + 5, 1500)
    figure, axes = panels(len(shifts), height=4.4, sharex=True, sharey=True)
    shades = sns.color_palette("cividis_r", len(fit.categories))
    for panel, (name, shift) in zip(axes[:, 0], shifts.items(), strict=True):
        shares = np.diff(link.cdf(cuts - shift))
        for at, category in enumerate(fit.categories):
            inside = grid[(cuts[at] <= grid) & (grid <= cuts[at + 1])]
            panel.fill_between(inside, link.pdf(inside - shift), color=shades[at], label=category)
        for cut in fit.thresholds:
            panel.axvline(cut, color=INK, linewidth=1)
        text = "\n".join(f"{c} {s:.0%}" for c, s in zip(fit.categories, shares, strict=True))
        panel.text(0.99, 0.95, text, transform=panel.transAxes, ha="right", va="top")
        panel.set(ylabel=name, yticks=[], ylim=(0, None))
        panel.grid(False)
    axes[-1, 0].set_xlabel("Latent response y*")
    return finished(figure)


def links() -> Figure:
    """The logistic and the normal density, as they stand and with equal variances."""
    grid = np.linspace(-5, 5, 400)
    figure, axes = panels(1, 2, height=3, sharey=True)
    for name, colour, style in (("logit", BLUE, "-"), ("probit", VERMILION, "--")):
        link = LINKS[name]
        for panel, scale in zip(axes[0], (1.0, link.variance**0.5), strict=True):
            panel.plot(grid, scale * link.pdf(scale * grid), style, color=colour, label=name)
    axes[0, 0].set(title="As the models define them", xlabel="Error", ylabel="Density")
    axes[0, 1].set(title="Both scaled to variance 1", xlabel="Error")
    return finished(figure)


def totals(observed: pd.Series, expected: dict[str, pd.Series]) -> Figure:
    """A histogram of people's total scores, under the curves of totals drawn from two models."""
    figure, axes = panels(height=3.2)
    bins = np.arange(-0.5, observed.max() + 4, 4)
    common = {"bins": bins, "stat": "proportion", "ax": axes[0, 0]}
    sns.histplot(observed, color=GREY, alpha=0.35, label="Observed", **common)
    for (name, drawn), look in zip(expected.items(), ((VERMILION, "--"), (BLUE, "-")), strict=True):
        line = {"color": look[0], "linestyle": look[1], "element": "poly", "fill": False}
        sns.histplot(drawn, label=name, **line, **common)
    axes[0, 0].set(xlabel="A person's total score", ylabel="Share of people")
    axes[0, 0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return finished(figure)


def linear_faults(scores: pd.Series, linear: pd.Series, ordinal: pd.DataFrame) -> Figure:
    """The linear model's predictions against the ordinal model's, and the spread about them."""
    values = np.arange(ordinal.shape[1])
    mean = ordinal.to_numpy() @ values
    figure, ((left, right),) = panels(1, 2, height=3.4)
    impossible = ~linear.between(values[0], values[-1]).to_numpy()
    for name, rows, colour in (
        ("Possible", ~impossible, GREY),
        ("Impossible", impossible, VERMILION),
    ):
        left.scatter(mean[rows], linear[rows], s=3, color=colour, linewidths=0, label=name)
    for end in values[[0, -1]]:
        left.axhline(end, color=INK, linewidth=0.8)
    left.set(xlabel="Expected score, ordinal model", ylabel="Expected score, linear model")
    left.legend(markerscale=4)

    spread = {"mean": mean, "seen": (scores - mean) ** 2, "model": ordinal @ values**2 - mean**2}
    bins = pd.DataFrame(spread).groupby(pd.qcut(mean, 12, labels=False)).mean()
    right.plot(bins["mean"], bins["seen"], "o", color=INK, label="Observed")
    right.plot(bins["mean"], bins["model"], color=BLUE, label="Ordinal model")
    right.axhline(((scores - linear) ** 2).mean(), color=GREEN, ls="--", label="Linear model")
    right.set(xlabel="Expected score, ordinal model", ylabel="Variance of the score", ylim=0)
    right.legend()
    return figure


def attenuation(summary: pd.DataFrame) -> Figure:
    """The table of `coarsening.attenuation`, with bars of two Monte Carlo errors."""
    figure, ((axes,),) = panels(height=3.2)
    looks = ((BLUE, "D"), (VERMILION, "o"))
    for (name, rows), look in zip(summary.groupby("share"), looks, strict=True):
        draw(axes, rows["categories"], rows, "mean", Look(name, *look))
    axes.axhline(1, color=INK, linewidth=0.8)
    axes.set(xlabel="Categories", ylabel="Share recovered", xticks=summary["categories"].unique())
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return finished(figure)

"""The pictures of the chapter on estimation."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import expit

from latentscale.book.foundations.cluster import Cluster
from latentscale.book.looks import LOOKS, finished
from latentscale.plotting import BLUE, GREY, INK, VERMILION, panels

_RULES = {"Fixed": (False, LOOKS["logistic_ml_fixed"]), "Adaptive": (True, LOOKS["logistic_ml"])}


def nodes(cluster: Cluster, points: int) -> Figure:
    """A cluster's prior and posterior, with the nodes of each rule."""
    grid = np.linspace(-3.5, 3.5, 600) * cluster.sd
    figure, axes = panels(1, 2, height=3.2, sharey=True)
    for panel, (name, (adaptive, _)) in zip(axes[0], _RULES.items(), strict=True):
        panel.plot(grid, cluster.prior(grid), "--", color=GREY, label="All people (prior)")
        posterior = cluster.integrand(grid) / cluster.exact
        panel.plot(grid, posterior, color=BLUE, label="This person (posterior)")
        places = cluster.rule(points, adaptive)[0]
        heights = cluster.integrand(places) / cluster.exact
        panel.vlines(places, 0, heights, color=VERMILION)
        panel.plot(places, heights, "o", color=VERMILION, label="Nodes")
        share = cluster.likelihood(points, adaptive) / cluster.exact
        panel.set(title=f"{name}: finds {share:.1%} of the area", xlabel="Random intercept u")
    axes[0, 0].set_ylabel("Density")
    return finished(figure)


def errors(clusters: Sequence[Cluster], points: Sequence[int]) -> pd.DataFrame:
    """The mean absolute error of a cluster's log-likelihood, by points and rule."""
    table = {
        name: [
            np.mean([abs(np.log(one.likelihood(k, adaptive) / one.exact)) for one in clusters])
            for k in points
        ]
        for name, (adaptive, _) in _RULES.items()
    }
    return pd.DataFrame(table, points)


def accuracy(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each table of `errors`."""
    figure, axes = panels(1, len(tables), height=3.2, sharey=True)
    for panel, (title, table) in zip(axes[0], tables.items(), strict=True):
        for name, (_, look) in _RULES.items():
            panel.semilogy(table[name], color=look.colour, marker=look.marker, label=name)
        panel.set(title=title, xlabel="Points", xticks=table.index)
    axes[0, 0].set_ylabel("Error in the log-likelihood")
    return finished(figure)


def laplace(clusters: Mapping[str, Cluster]) -> Figure:
    """Each cluster's posterior, with the normal curve that Laplace puts in its place."""
    figure, axes = panels(1, len(clusters), height=3.2)
    for panel, (title, one) in zip(axes[0], clusters.items(), strict=True):
        grid = one.mode + one.spread * np.linspace(-5, 5, 400)
        share = one.likelihood(1) / one.exact
        panel.plot(grid, one.integrand(grid) / one.exact, color=BLUE, label="Posterior")
        curve = share * stats.norm.pdf(grid, one.mode, one.spread)
        panel.plot(grid, curve, "--", color=VERMILION, label="Laplace's normal curve")
        panel.set(title=f"{title}\nfinds {share:.1%} of the area", xlabel="Random intercept u")
    axes[0, 0].set_ylabel("Density")
    return finished(figure)


def working_variate(eta: float) -> Figure:
    """The tangent to the logistic curve at `eta`, and where it reaches 0 and 1."""
    p = expit(eta)
    ends = eta + (np.array([0, 1]) - p) / (p * (1 - p))
    grid = np.linspace(ends[0] - 1, ends[1] + 2, 300)
    figure, ((axes,),) = panels(height=3.2)
    axes.plot(grid, expit(grid), color=BLUE, label="The model")
    axes.plot(ends, [0, 1], "o--", color=VERMILION, label="Its tangent")
    axes.plot(eta, p, "D", color=INK, label="The current prediction")
    sides = ("left", "right")
    for y, end in enumerate(ends):
        text = f"y = {y} becomes z = {end:.2f}".replace("-", "−")
        axes.annotate(
            text, (end, y), (-10 if y else 10, -4), textcoords="offset points", ha=sides[y]
        )
    axes.set(xlabel="Linear predictor", ylabel="Probability")
    return finished(figure)

"""Double shrinkage, step by step in one sample."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.special import log_ndtr, softmax

from latentscale.arrays import Floats
from latentscale.book.display import number
from latentscale.book.looks import finished, reference_line
from latentscale.book.veilahti.pairs import FULL, BinaryData, Specification
from latentscale.comparison.propensity import construct, fit_latent
from latentscale.plotting import BLUE, GREY, INK, PINK, panels

_SHOWN = 20


class Step(NamedTuple):
    """Each cluster's effect at one step, and the variance that the step passes on."""

    effects: Floats
    variance: float


def steps(clusters: int, size: int, variance: float, rng: np.random.Generator) -> dict[str, Step]:
    """The true, predicted, refitted and drawn effects of a probit model with one predictor."""
    codes, u = np.repeat(np.arange(clusters), size), rng.normal(0, variance**0.5, clusters)
    x = rng.normal(size=len(codes))
    y = (x + u[codes] + rng.normal(size=len(codes)) > 0).astype(np.int64)
    sample, model = BinaryData(y, {"x": x}, "probit", codes), Specification(FULL, ("x",))
    problem, fit = sample.problem(model), sample.fit(model)

    z = np.linspace(-5, 5, 201)
    grid, eta = z * fit.covariances[0].item() ** 0.5, problem.x @ fit.coefficients
    logs = log_ndtr((2 * y - 1)[:, None] * (eta[:, None] + grid)).reshape(clusters, size, -1)
    posterior = softmax(logs.sum(axis=1) - z**2 / 2, axis=1)
    predicted, drawn = posterior @ grid, np.array([rng.choice(grid, p=p) for p in posterior])
    linear = fit_latent(problem, construct(problem, fit, rng, "fixed").values)
    return {
        "True": Step(u, u.var()),
        "Predicted": Step(predicted, predicted.var()),
        "Refitted": Step(linear.modes[0][:, 0], linear.covariances[0].item()),
        "Drawn": Step(drawn, drawn.var()),
    }


def steps_figure(found: dict[str, Step]) -> Figure:
    """Some clusters, spread evenly over the true effects, from step to step by both routes."""
    order = found["True"].effects.argsort()
    shown = order[((np.arange(_SHOWN) + 0.5) / _SHOWN * len(order)).astype(int)]
    figure, (axes,) = panels(1, 2, height=4.2, sharey=True, width_ratios=[3, 2])
    routes = {
        "Veilahti: predict, then refit": (["True", "Predicted", "Refitted"], PINK),
        "Posterior method: draw": (["True", "Drawn"], BLUE),
    }
    for panel, (title, (names, colour)) in zip(axes, routes.items(), strict=True):
        effects = np.array([found[name].effects[shown] for name in names])
        panel.plot(effects, color=GREY, linewidth=0.6, alpha=0.6)
        for place, column in enumerate(effects):
            panel.plot([place] * _SHOWN, column, "o", color=colour if place else INK)
        labels = [f"{name}\nvariance {number(found[name].variance)}" for name in names]
        panel.set_xticks(range(len(names)), labels)
        panel.set(title=title, xlim=(-0.4, len(names) - 0.6))
        panel.grid(visible=False)
        reference_line(panel)
    axes[0].set_ylabel("The cluster's effect")
    return finished(figure)

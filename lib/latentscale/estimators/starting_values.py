"""Where the climb of a binary or ordinal model begins."""

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.estimators.links import LINKS
from latentscale.estimators.standard_form import StandardForm

_MOST_EXPLAINED = 0.88  # of the latent variance


def starting_values(form: StandardForm) -> Floats:
    """A first phi for a binary or ordinal model, by least squares on normal scores."""
    y, w, x, weights, _ = form.rows
    shares = np.bincount(y, weights) / weights.sum()
    below = np.cumsum(shares)[:-1]
    normal = LINKS["probit"]
    heights = np.concatenate([[0.0], normal.pdf(normal.ppf(below)), [0.0]])
    scores = (heights[:-1] - heights[1:]) / shares
    # On a latent variable of variance 1, a slope is the scores' slope over their variance.
    reliability = shares @ scores**2
    latent = scores[y] / reliability
    slopes = x @ (latent * form.shares)
    residual = latent - slopes @ x
    between = [_between_variance(residual, f.codes, weights) for f in form.problem.factors]
    explained = slopes @ slopes + sum(between)
    shrink = min(1.0, _MOST_EXPLAINED / max(explained, 1e-12))
    slopes *= shrink**0.5

    sd, stretch = form.link.variance**0.5, (1.0 - shrink * explained) ** -0.5
    roots = []
    for z, variance in zip(form.z, between, strict=True):
        first = max(stretch * (shrink * variance) ** 0.5, 0.25)
        roots.append(sd * first * np.diag([1.0] + [0.45] * (len(z) - 1)))
    cut_points = stretch * form.link.ppf(below)
    coefficients = stretch * sd * slopes
    if len(w) == 0:
        coefficients -= cut_points[0] * (x @ form.shares)
    fixed = np.zeros(form.n_fixed)
    fixed[form.layout.coefficients] = coefficients
    if len(w):
        fixed[form.layout.thresholds] = cut_points
    return form.pack(fixed, roots)


def _between_variance(values: Floats, codes: Ints, weights: Floats) -> float:
    """The mean product of two different rows of one cluster, or zero if that is negative."""
    sizes, sums = np.bincount(codes, weights), np.bincount(codes, weights * values)
    pairs = sizes @ (sizes - 1)
    return max(0.0, (sums @ sums - weights @ values**2) / pairs) if pairs > 0 else 0.0

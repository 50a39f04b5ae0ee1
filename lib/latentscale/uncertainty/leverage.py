"""The cluster sandwich of Bell and McCaffrey (2002), which allows for each cluster's leverage.

A fit is drawn towards every cluster, which shrinks that cluster's score. With H its share of the
information, the correction (CR2) multiplies the score by (I - H)^(-1/2). The degrees of freedom
are Satterthwaite's, as they would be if the model were right.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.estimators import Estimate, Problem
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.normal_approximation import NormalApproximation
from latentscale.estimators.standard_form import StandardForm
from latentscale.uncertainty.delta import Quantity, Source, square_root
from latentscale.uncertainty.small_sample import location_axes, restricted_peak, unseen_borrowing

UNITS = "units"
"""The name of the source of every error that is estimated from the spread between units."""

_SINGLED_OUT = 40
_MOST_TERMS = 60  # of the series, which caps the correction of a unit that decides its own fit
_BATCH = 1000
_WHOLE = 1 - 1e-6


@dataclass(frozen=True, eq=False)
class BellMcCaffrey:
    """A `Freedom` for the sandwich, from the loadings on the model's own errors."""

    axes: Floats
    """(m, p) the errors that the leverages act on."""
    leverages: Floats
    """(G, p, p) H for each kind of unit."""
    corrected: Floats
    """(G, p, p) H (I - H)^(-1/2)."""
    counts: Floats
    """(G,) the units of each kind."""

    def of(self, loadings: Floats) -> Floats:
        lengths = np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-300)
        batches = np.array_split(loadings / lengths @ self.axes, 1 + len(loadings) // _BATCH)
        return np.maximum(1 / np.maximum(np.concatenate(list(map(self._sum, batches))), 1e-300), 1)

    def unsteadiness(self, loadings: Floats) -> Floats:
        own = loadings @ self.axes
        shares = own @ self.leverages @ own.T
        return np.tensordot(self.counts, shares @ shares, 1)

    def _sum(self, own: Floats) -> Floats:
        """The sum of the squared covariances of the units' corrected influences."""
        variances = np.vecdot(own @ self.leverages, own).T
        pulls = (own @ self.corrected).swapaxes(0, 1)
        pairs = np.outer(self.counts, self.counts) - np.diag(self.counts)
        return variances**2 @ self.counts + np.tensordot((pulls @ pulls.mT) ** 2, pairs)


def singled_out(sizes: Floats) -> Ints:
    """The units of most leverage. For the degrees of freedom, the rest count as alike."""
    return np.argsort(-sizes)[:_SINGLED_OUT]


def guide(
    loadings: Floats, axes: Floats, leverages: Floats, counts: Floats, units: float
) -> Quantity:
    """Zero, with the degrees of freedom of the sandwich for estimates with the model's `loadings`.

    `leverages` and `counts` are those of the `singled_out` among so many `units`.
    """
    if (others := units - counts.sum()) > 1e-9 * units:
        rest = np.eye(axes.shape[1]) - np.tensordot(counts, leverages, 1)
        leverages, counts = np.concatenate([leverages, [rest / others]]), np.append(counts, others)
    corrected = leverages + _correction(lambda part: leverages @ part, leverages)
    source = Source("leverage", BellMcCaffrey(axes, leverages, corrected, counts), guides=UNITS)
    return Quantity(np.zeros(len(loadings)), {source: loadings})


class Leverage:
    """Each unit's H in least squares on an (n, p) `design`, which `weighted` is inverse(V) times.

    `codes` gives each row's unit, and `counts` (J,) how many equal units each stands for. H acts
    on the errors of `root`, the (p, p) loadings of the coefficients.
    """

    def __init__(self, design: Floats, weighted: Floats, codes: Ints, counts: Floats) -> None:
        self.root = np.linalg.inv(np.linalg.cholesky(design.T @ weighted)).T
        self._design, self._weighted = (
            design @ self.root,
            weighted @ self.root / counts[codes, None],
        )
        self._units, self._counts = Clusters(codes), counts
        self._sizes = self._units.sum(np.vecdot(self._design, self._weighted))

    def correction(self, scores: Floats) -> Floats:
        """What CR2 adds to each unit's (J, p) influence on those errors."""

        def times_leverage(part: Floats) -> Floats:
            fitted = np.vecdot(self._design, part[self._units.codes])
            return self._units.sum(self._weighted * fitted[:, None])

        return _correction(times_leverage, scores)

    def guide(self, loadings: Floats, axes: Floats) -> Quantity:
        """The `guide` for estimates whose `loadings` have these errors as their `axes`."""
        chosen = singled_out(self._sizes)
        leverages = np.array(list(map(self._leverage, chosen)))
        return guide(loadings, axes, leverages, self._counts[chosen], self._counts.sum())

    def unseen(self) -> Floats:
        """(p, k) the errors that one unit decides alone, as it does its own dummy's.

        They leave no residual, so a sandwich takes them for zero.
        """
        found = [np.empty((len(self.root), 0))]
        for unit in np.flatnonzero(self._sizes > _WHOLE).tolist():
            shares, directions = np.linalg.eigh(self._leverage(unit))
            found.append(directions[:, shares > _WHOLE])
        return np.hstack(found)

    def _leverage(self, unit: int) -> Floats:
        rows = self._units.codes == unit
        return self._design[rows].T @ self._weighted[rows]


def corrected_influences(
    problem: Problem, fitted: Estimate, influences: Floats, codes: Ints, counts: Floats
) -> tuple[Floats, Quantity]:
    """A fit's (J, size) influences, corrected as its `NormalApproximation`'s are, and the guide."""
    model = NormalApproximation(StandardForm(problem), fitted)
    leverage = Leverage(model.design.T, model.precision_times(model.design.T), codes, counts)
    loadings, fixed = square_root(fitted.vcov), fitted.layout.fixed
    axes = location_axes(model, loadings, leverage.root)
    own, moved = (np.linalg.solve(model.form.fixed_map, m[fixed]) for m in (loadings, influences.T))
    scores = np.linalg.lstsq(own, moved)[0].T @ axes
    corrected = scores + leverage.correction(scores)
    if times := unseen_borrowing(problem, fitted):
        corrected = corrected @ restricted_peak(model, model.theta).borrowing(leverage.root, times)
    rest = leverage.guide(loadings, axes)
    if (unseen := leverage.unseen()).size:  # for which the model's own errors stand in
        rest += Quantity(rest.value, {Source("single units", 1.0): loadings @ axes @ unseen})
    return influences + (corrected - scores) @ (loadings @ axes).T, rest


def _correction(times_leverage: Callable[[Floats], Floats], start: Floats) -> Floats:
    """((I - H)^(-1/2) - I) start, by the binomial series, for which H need not be formed."""
    term, total, negligible = start, np.zeros_like(start), 1e-9 * np.abs(start).max(initial=0)
    for power in range(1, _MOST_TERMS + 1):
        term = times_leverage(term) * (1 - 0.5 / power)
        total += term
        if np.abs(term).max(initial=0) <= negligible:
            break
    return total

"""Errors that are estimated from the spread between independent clusters, or observations."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from latentscale.arrays import Floats, Ints
from latentscale.estimators import Estimate, Problem, cluster_scores
from latentscale.estimators.clusters import Clusters
from latentscale.estimators.normal_approximation import NormalApproximation
from latentscale.estimators.problem import nesting
from latentscale.estimators.standard_form import StandardForm
from latentscale.uncertainty.delta import Correlation, Freedom, Quantity, Source, known
from latentscale.uncertainty.leverage import UNITS, corrected_influences

_REAL_SHARE = 0.2


@dataclass(frozen=True)
class Crossed:
    """A `Freedom` for errors from the clusters of crossed factors, one factor after another."""

    counts: tuple[int, ...]

    def of(self, loadings: Floats) -> Floats:
        sides = np.split(np.square(loadings), np.cumsum(self.counts[:-1]), axis=1)
        variances = np.array([side.sum(axis=1) for side in sides])
        shares = variances / np.maximum(variances.sum(axis=0), 1e-300)
        return 1 / np.maximum(1 / (np.array(self.counts) - 1) @ shares**2, 1e-300)

    def unsteadiness(self, loadings: Floats) -> Floats:
        return loadings / np.repeat(self.counts, self.counts) @ loadings.T


class Units:
    """The independent units of a sample: its outermost clusters, or else its observations.

    `codes` (n,) names other clusters, each of which holds whole ones. Errors from J units have at
    most J - 1 degrees of freedom, unless they are `normal`: as in Stata's robust errors, they then
    count as known, and observations too get the factor J / (J - 1).

    `strata` gives the stratum of each of those clusters, and then of any more that were sampled but
    have no row. Errors are then Taylor-linearised, on the units that have rows less their strata.
    Where clusters' weights are unequal a few decide the error, and that number is reduced.
    """

    clusterings: list[Clusters]
    """One, or one for each crossed factor, from that with the fewest clusters."""

    def __init__(
        self,
        problem: Problem,
        codes: Ints | None = None,
        normal: bool = False,
        strata: Ints | None = None,
    ) -> None:
        order = nesting(problem.factors)
        outermost = problem.factors if order is None else [problem.factors[f] for f in order[-1:]]
        outermost = sorted(outermost, key=lambda factor: factor.n_clusters)
        self.frequencies, self.shares = problem.frequencies, problem.average_shares
        self.clusterings = [Clusters(factor.codes) for factor in outermost]
        self._sloped = [bool(np.ptp(factor.z, axis=0).any()) for factor in outermost]
        if codes is not None:
            self.clusterings = [Clusters(codes)]
        self.count = min((one.count for one in self.clusterings), default=self.frequencies.sum())
        self._strata = None if strata is None else Clusters(strata)
        df: float | Freedom = float(self.count - 1)
        if len(self.clusterings) > 1:
            df = Crossed(tuple(one.count for one in self.clusterings))
        elif strata is not None and codes is not None:
            df = float(self.count - len(np.unique(strata[: self.count])))
            if outermost and (weights := outermost[0].weights) is not None:
                squares = np.bincount(np.asarray(outermost[0].within(codes)), weights**2)
                df *= float(squares.sum() ** 2 / (len(squares) * squares @ squares))
            df = max(df, 1.0)
        self._source = Source(UNITS, np.inf if normal else df)
        self._factor = (self.count / (self.count - 1)) ** 0.5 if normal else 1.0

    def beside(self, problem: Problem, fitted: Estimate, vector: Quantity) -> Self:
        """The same units, whose errors go with the model-based ones of a binary or ordinal fit.

        If the model were right they would not. But where it omits a cluster mean that matters, the
        random effects hold it, and the same clusters then move the fit and the predictors' means.
        """
        source, loadings = next(iter(vector.loadings.items()))
        if source.name == UNITS or not self.clusterings:
            return self
        layout, model = fitted.layout, NormalApproximation(StandardForm(problem), fitted)
        by_eta = problem.x @ loadings[layout.coefficients]
        if layout.thresholds.size:
            by_eta -= loadings[layout.thresholds].mean(axis=0)
        sizes, errors = np.linalg.eigh(by_eta.T @ (weighted := model.precision_times(by_eta)))
        errors = errors[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
        # Only those of the fit's errors that the random effects have a real share in.
        pairs = zip(problem.factors, fitted.roots, strict=True)
        pulls = [Clusters(f.codes).products(f.z @ root, weighted @ errors) for f, root in pairs]
        shares, mixed = np.linalg.eigh(
            sum(np.tensordot(one, one, ([0, 1], [0, 1])) for one in pulls)
        )
        errors = np.linalg.qr(errors @ mixed[:, shares > _REAL_SHARE])[0]
        sums = np.concatenate(self.sums(self.parts(by_eta @ errors), model.scores))
        left, sizes, right = np.linalg.svd(sums, full_matrices=False)
        kept, other = sizes > 1e-6, copy(self)
        matrix = errors @ (left[:, kept] @ right[kept]).T
        other._source = self._source._replace(correlation=Correlation(source, matrix))
        return other

    def take(self, rows: Ints, shares: Floats) -> Self:
        """The same units, for a problem that repeats these rows and averages them by `shares`."""
        other = copy(self)
        other.clusterings, other.shares = (
            [Clusters(one.codes[rows]) for one in self.clusterings],
            shares,
        )
        return other

    def parts(self, columns: Floats, *, overlap: bool = False) -> list[Floats]:
        """(n, k) columns as a sum of parts, one for each of the `clusterings` to answer for.

        Of crossed factors, each has its clusters' means. What varies within clusters goes to the
        first that has random slopes or, with `overlap`, to all those; or else to the last.
        """
        if len(self.clusterings) == 1:
            return [columns]
        parts = []
        for clusters in self.clusterings:
            totals = clusters.sum(self.shares[:, None] * columns)
            parts.append((totals / clusters.sum(self.shares)[:, None])[clusters.codes])
            columns = columns - parts[-1]
        for at in (np.flatnonzero(self._sloped).tolist() or [-1])[: None if overlap else 1]:
            parts[at] = parts[at] + columns
        return parts

    def sums(self, parts: Sequence[Floats], values: Floats) -> list[Floats]:
        """For each of the `clusterings`, (J, k) the sums of its part times the rows' values."""
        pairs = zip(self.clusterings, parts, strict=True)
        return [clusters.sum(part * values[:, None]) for clusters, part in pairs]

    def error_of_sum(self, influences: Sequence[Floats], *, corrected: bool = False) -> Quantity:
        """Zero, with the error of a sum of (J, ...) influences for each of the `clusterings`.

        Its variance is J / (J - 1) times their squares, unless they are `corrected` for leverage.
        """
        return self._error(np.concatenate([self._spread(one, corrected) for one in influences]))

    def error_of_mean(self, values: Floats) -> Quantity:
        """The error of the mean of (n, ...) values that are centred.

        Crossed factors are counted side by side, which overstates the part from single rows.
        """
        influence = (values.T * self.shares).T
        if not self.clusterings:
            return self._by_observation(influence)
        return self.error_of_sum([one.sum(influence) for one in self.clusterings])

    def sandwich(self, problem: Problem, fitted: Estimate, *, corrected: bool) -> Quantity:
        """`fitted.vector` with its robust error, `corrected` for leverage or not."""
        codes, counts = np.arange(len(problem.y)), self.frequencies
        if self.clusterings:
            codes, counts = self.clusterings[0].codes, np.ones(self.clusterings[0].count)
        influences, rest = cluster_scores(problem, fitted, codes), known(0.0)
        if corrected := corrected and fitted.layout.fixed.stop > 0:
            influences, rest = corrected_influences(problem, fitted, influences, codes, counts)
        if not self.clusterings:
            return (self._by_observation(influences) + rest).at(fitted.vector)
        return (self.error_of_sum([influences], corrected=corrected) + rest).at(fitted.vector)

    def _error(self, influences: Floats) -> Quantity:
        loads = np.moveaxis(influences, 0, -1)
        return Quantity(np.zeros(loads.shape[:-1]), {self._source: loads})

    def _by_observation(self, influence: Floats) -> Quantity:
        """A row of frequency w is w observations, each with a w-th of its influence."""
        return self._error((influence.T * self._factor / np.sqrt(self.frequencies)).T)

    def _spread(self, influence: Floats, corrected: bool) -> Floats:
        """The influences about their mean, in each stratum, times the root of J / (J - 1)."""
        if (strata := self._strata) is None:
            factor = np.sqrt(len(influence) / (len(influence) - 1))
            return influence if corrected else (influence - influence.mean(axis=0)) * factor
        count, padded = len(influence), np.zeros((len(strata.codes), *influence.shape[1:]))
        padded[:count], sizes = influence, np.bincount(strata.codes)
        squares = sizes / (sizes - 1)
        if corrected:  # for the mean's leverage too, which must not be made up for twice
            own = np.bincount(strata.codes[:count], minlength=len(sizes))
            squares /= (squares * own) @ (1 - 1 / count - (1 - own / count) / sizes) / (count - 1)
        apart = padded.T - (strata.sum(padded).T / sizes)[..., strata.codes]
        return (apart * np.sqrt(squares)[strata.codes]).T

"""The sandwich error of least squares, ordinary or generalised, over a sample's units."""

import numpy as np

from latentscale.arrays import Floats
from latentscale.uncertainty.delta import Quantity, known
from latentscale.uncertainty.leverage import Leverage
from latentscale.uncertainty.sandwich import Units


class RegressionError:
    """For a regression on (n, k) `columns`, which `weighted` is inverse(V) times, with the weights.

    It is `corrected` for the clusters' leverage or not. `ordinary` least squares leaves the effects
    of all crossed factors in its residuals, so each then answers for the whole of every column.
    """

    def __init__(
        self,
        units: Units,
        columns: Floats,
        weighted: Floats,
        *,
        corrected: bool,
        ordinary: bool = False,
    ) -> None:
        self.units, self.inverse = units, np.linalg.inv(columns.T @ weighted)
        counts = [clusters.count for clusters in units.clusterings]
        self._parts = [columns] * len(counts) if ordinary else units.parts(columns, overlap=True)
        self._starts, self._leverage, self._guide = np.cumsum([0, *counts]), None, known(0.0)
        if corrected:
            pairs = zip(units.clusterings, self._starts, strict=False)
            codes = np.concatenate([clusters.codes + start for clusters, start in pairs])
            design, each = np.vstack(units.parts(columns)), np.tile(weighted, (len(counts), 1))
            self._leverage = Leverage(design, each, codes, np.ones(sum(counts)))
            self._guide = self._leverage.guide(self._leverage.root, np.eye(len(self.inverse)))

    def __call__(self, residuals: Floats) -> Quantity:
        """Zero, with the coefficients' error, from (n,) residuals that are weighted alike."""
        scores = np.concatenate(self.units.sums(self._parts, residuals))
        influences = scores @ self.inverse
        if leverage := self._leverage:
            influences += leverage.correction(scores @ leverage.root) @ leverage.root.T
        sides = np.split(influences, self._starts[1:-1])
        return self.units.error_of_sum(sides, corrected=bool(leverage)) + self._guide

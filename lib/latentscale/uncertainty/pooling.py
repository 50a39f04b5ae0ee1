"""Rubin's rules, for a quantity that was estimated in each of m completed data sets.

Its variance is the mean of theirs, plus 1 + 1 / m times the variance between their estimates.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latentscale.arrays import Floats
from latentscale.uncertainty.delta import Quantity, Source

_WEIGHTLESS = 1e-20  # of a source that only guides degrees of freedom, which its size does not move


@dataclass(frozen=True, eq=False)
class BarnardRubin:
    """A `Freedom` (Barnard and Rubin, 1999). The last m errors are those between the data sets."""

    sources: tuple[dict[Source, slice], ...]
    """Per data set, where each of its own sources lies among the errors."""
    most: float
    """The degrees of freedom of complete data, where their own tests are normal."""

    def of(self, loadings: Floats) -> Floats:
        zero, share = np.zeros(len(loadings)), self.share(loadings)
        own = (
            Quantity(zero, {s: loadings[:, at] for s, at in one.items()}) for one in self.sources
        )
        complete = 1 / np.mean([1 / np.minimum(one.df, self.most) for one in own], axis=0)
        observed = (complete + 1) / (complete + 3) * complete * np.maximum(1 - share, 1e-12)
        return np.maximum(1 / (share**2 / (len(self.sources) - 1) + 1 / observed), 1.0)

    def unsteadiness(self, loadings: Floats) -> Floats:
        between = loadings[:, -len(self.sources) :]
        return between @ between.T

    def share(self, loadings: Floats) -> Floats:
        """That of each combination's variance which lies between the data sets."""
        between = np.square(loadings[..., -len(self.sources) :]).sum(axis=-1)
        return between / np.maximum(np.square(loadings).sum(axis=-1), 1e-300)


def pool(parts: Sequence[Quantity], most: float) -> Quantity:
    """The mean of the parts, with its error. `most` is as in `BarnardRubin`."""
    m, values = len(parts), np.stack([part.value for part in parts], axis=-1)
    blocks, sources, start = [], [], 0
    for part in parts:
        sources.append(own := dict[Source, slice]())
        for source, loads in part.loadings.items():
            blocks.append(loads * (_WEIGHTLESS if source.guides else m**-0.5))
            own[source] = slice(start, start := start + loads.shape[-1])
    mean = values.mean(axis=-1)
    blocks.append((values - mean[..., None]) * np.sqrt((1 + 1 / m) / (m - 1)))
    source = Source("imputations", BarnardRubin(tuple(sources), most))
    return Quantity(np.asarray(mean), {source: np.concatenate(blocks, axis=-1)})


def missing_information(one: Quantity) -> Floats | None:
    """The fraction of the information that the gaps cost; None if nothing was pooled."""
    for source, loads in one.loadings.items():
        if isinstance(source.df, BarnardRubin):
            share = source.df.share(loads)
            return share + (1 - share) * 2 / (one.df + 3)
    return None


def pooled_limits(estimates: Floats, limits: Floats, quantile: float) -> Floats:
    """(..., 2) limits for the mean of (m, ...) estimates, from their own (m, ..., 2) skewed ones.

    On each side, the squared margins add as the variances do in Rubin's rule.
    """
    margins = np.square(limits - estimates[..., None]).mean(axis=0)
    between = quantile**2 * (1 + 1 / len(estimates)) * estimates.var(axis=0, ddof=1)
    return estimates.mean(axis=0)[..., None] + [-1, 1] * np.sqrt(margins + between[..., None])

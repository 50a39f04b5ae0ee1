"""Rubin's rules, for a result that was found in each of m completed data sets.

Its variance is the mean of theirs, plus 1 + 1 / m times the variance between their estimates.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from latentscale.arrays import Floats
from latentscale.estimators import Estimate
from latentscale.uncertainty.delta import Quantity, Source, Uncertain, square_root, stack
from latentscale.uncertainty.narrowing import narrowed
from latentscale.uncertainty.scale_unit import in_unit, unit_of

Result = TypeVar("Result")
_WEIGHTLESS = 1e-20  # of loadings that only give degrees of freedom, which their size does not move


@dataclass(frozen=True, eq=False)
class BarnardRubin:
    """A `Freedom` (Barnard and Rubin, 1999). The last m errors are those between the data sets."""

    sources: tuple[dict[Source, slice], ...]
    """Per data set, where a weightless copy of each of its own sources lies among the errors."""
    most: float
    """The degrees of freedom of complete data, where their own tests are normal."""

    def of(self, loadings: Floats) -> Floats:
        own = [one.df for one in self.parts(loadings)]
        return _pooled_df(np.array(own), self.share(loadings), self.most)

    def unsteadiness(self, loadings: Floats) -> Floats:
        between = loadings[:, -len(self.sources) :]
        return between @ between.T

    def parts(self, loadings: Floats) -> Iterator[Quantity]:
        """Zeros with the errors of these combinations in each data set, but for their size."""
        for one in self.sources:
            yield Quantity(np.zeros(len(loadings)), {s: loadings[:, at] for s, at in one.items()})

    def share(self, loadings: Floats) -> Floats:
        """That of each combination's variance which lies between the data sets."""
        between = np.square(loadings[..., -len(self.sources) :]).sum(axis=-1)
        return between / np.maximum(np.square(loadings).sum(axis=-1), 1e-300)


def pool(results: Iterable[Result], most: float) -> Result:
    """The mean of the data sets' results, with its error if they have one.

    They may be `Quantity`s, `Uncertain`s, or anything that can be summed. For `most`, see
    `BarnardRubin`.
    """
    first = next(others := iter(results))
    parts: Any = chain([first], others)
    if isinstance(first, Quantity):
        return _pooled_quantity(parts, most)  # type: ignore[return-value]
    if not isinstance(first, Uncertain):
        return sum(parts := list(parts)) / len(parts)  # type: ignore[return-value]
    values, errors, df = np.stack([np.broadcast_arrays(*part) for part in parts], axis=1)
    between = (1 + 1 / len(values)) * values.var(axis=0, ddof=1)
    total = np.square(errors).mean(axis=0) + between
    df = _pooled_df(df, between / np.maximum(total, 1e-300), most)
    return Uncertain(values.mean(axis=0), np.sqrt(total), df)  # type: ignore[return-value]


def _pooled_quantity(parts: Iterable[Quantity], most: float) -> Quantity:
    values, slopes, errors, copies, sources, start = [], [], [], [], [], 0
    for part in parts:
        part, own_slopes, log_unit = unit_of(part)
        flat = narrowed([part if log_unit is None else stack([part, log_unit])])
        values.append(flat.value)
        slopes.append(own_slopes)
        errors += flat.independent
        sources.append(own := dict[Source, slice]())
        for source, loads in flat.loadings.items():
            copies.append(loads * _WEIGHTLESS)
            own[source] = slice(start, start := start + loads.shape[-1])
    m, mean = len(values), np.mean(values, axis=0)
    between = (values - mean).T * np.sqrt((1 + 1 / m) / (m - 1))
    loads = np.hstack([*copies, *(one / m**0.5 for one in errors), between])
    flat = Quantity(mean, {Source("imputations", BarnardRubin(tuple(sources), most)): loads})
    pooled = flat[np.arange(part.value.size).reshape(part.value.shape)]
    return pooled if log_unit is None else in_unit(pooled, np.mean(slopes, axis=0), flat[-1])


def _pooled_df(own: Floats, share: Floats, most: float) -> Floats:
    """From the data sets' (m, ...) own, and the `share` of the variance that lies between them."""
    complete = 1 / np.mean(1 / np.minimum(own, most), axis=0)
    observed = (complete + 1) / (complete + 3) * complete * np.maximum(1 - share, 1e-12)
    return np.maximum(1 / (share**2 / (len(own) - 1) + 1 / observed), 1.0)


def pooled_source(one: Quantity) -> tuple[BarnardRubin, Floats] | None:
    """The rule and the loadings of a quantity that was pooled; else None."""
    found = ((s.df, loads) for s, loads in one.loadings.items() if isinstance(s.df, BarnardRubin))
    return next(found, None)


def missing_information(one: Quantity) -> Floats | None:
    """The fraction of the information that the gaps cost, as in mice; None if nothing was pooled.

    It includes a term for finite degrees of freedom, so with few clusters it is never near zero.
    """
    if (found := pooled_source(one)) is None:
        return None
    share = found[0].share(found[1])
    return share + (1 - share) * 2 / (one.df + 3)


def sets_needed(one: Quantity) -> int:
    """100 times the largest share of a variance that lies between the data sets."""
    found = pooled_source(one)
    return round(100 * found[0].share(found[1]).max(initial=0)) if found else 1


def pooled_limits(estimates: Floats, limits: Floats, quantile: float) -> Floats:
    """(..., 2) limits for the mean of (m, ...) estimates, from their own (m, ..., 2) skewed ones.

    On each side, the squared margins add as the variances do in Rubin's rule.
    """
    margins = np.square(limits - estimates[..., None]).mean(axis=0)
    between = quantile**2 * (1 + 1 / len(estimates)) * estimates.var(axis=0, ddof=1)
    return estimates.mean(axis=0)[..., None] + [-1, 1] * np.sqrt(margins + between[..., None])


def mean_estimate(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of each number, to show. Results are never derived from it: they are pooled."""

    def mean(name: str) -> Any:
        own = [getattr(one, name) for one in estimates]
        if isinstance(own[0], tuple):
            return tuple(np.mean(part, axis=0) for part in zip(*own, strict=True))
        return np.mean(own, axis=0)

    fixed, vcov = estimates[0].layout.fixed, np.zeros_like(estimates[0].vcov)
    apart = np.array([one.vector[fixed] for one in estimates])
    between = (1 + 1 / len(estimates)) * np.cov(apart, rowvar=False)
    vcov[fixed, fixed] = mean("vcov")[fixed, fixed] + between
    records = [one.record for one in estimates]
    hardest = max(records, key=lambda one: (one.rough, one.points or 0, one.iterations))
    return Estimate(
        thresholds=mean("thresholds"),
        nominal=mean("nominal"),
        coefficients=mean("coefficients"),
        scale=mean("scale"),
        covariances=mean("covariances"),
        roots=tuple(map(square_root, mean("covariances"))),
        vcov=vcov,
        modes=mean("modes"),
        mode_covariances=mean("mode_covariances"),
        residual_variance=float(mean("residual_variance")),
        loglik=None,
        record=replace(hardest, status=min(one.status for one in records)),  # "boundary" is first
    )

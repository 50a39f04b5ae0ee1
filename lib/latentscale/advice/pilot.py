"""A scenario from a fitted model: its estimates are the truth, and its clusters the template."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from latentscale.advice.request import Request
from latentscale.advice.scenario import INTERCEPT, Scenario, describe_sizes
from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators import Factor
from latentscale.inference.drawing import expand
from latentscale.inference.result import Fit
from latentscale.inference.terms import term_effects
from latentscale.messages import listing

_FROM_THE_PILOT = (
    *("probabilities", "intercept_variance", "icc", "slope_variance", "correlation"),
    *("binary", "link"),
)


def pilot_scenario(pilot: Fit, request: Request) -> Scenario:
    """The pilot's model, with the clusters, sizes and effects that `request` changes."""
    _check(pilot, request)
    problem, _ = expand(pilot.design.problem)
    order, fitted = _counted_first(problem.factors), pilot.estimate
    factor, *others = factors = [problem.factors[f] for f in order]
    groups = [pilot.design.groups[f] for f in order]
    kept = [other.within(factor.codes) is None for other in others]
    own_sizes = np.bincount(factor.codes)
    members = np.split(np.argsort(factor.codes, kind="stable"), np.cumsum(own_sizes)[:-1])
    pattern, clusters = request.cluster_size, request.clusters or len(members)

    def sampler(clusters: int, rng: np.random.Generator) -> tuple[Floats, tuple[Factor, ...]]:
        chosen = [members[j] for j in _evenly(np.arange(len(members)), clusters, rng)]
        if pattern:
            wanted = np.resize(pattern, clusters)
            chosen = [_evenly(rows, size, rng) for rows, size in zip(chosen, wanted, strict=True)]
        codes = np.repeat(np.arange(clusters, dtype=np.int64), [len(rows) for rows in chosen])
        rows = np.concatenate(chosen)
        # A cluster that is drawn twice has new clusters within it, and shares the crossed ones.
        copies = (0 * codes if keep else codes for keep in (False, *kept))
        drawn = (replace(one, codes=one.codes[rows], z=one.z[rows]) for one in factors)
        return problem.x[rows], tuple(map(Factor.apart, drawn, copies))

    sizes = np.resize(pattern, clusters) if pattern else own_sizes
    facts = {
        "Design": f"{clusters:,} clusters of {describe_sizes(sizes)}",
        "Outcome": f"{len(pilot.categories)} categories; {pilot.link} link",
        "Pilot": f"{pilot.formula}, fitted to {len(members):,} clusters",
    }
    terms = [term for group in groups for term in group.terms]
    if others:
        terms = [f"{term} | {group.name}" for group in groups for term in group.terms]
        facts["Design"] += f", those of {groups[0].name}"
    for group, other, keep in zip(groups[1:], others, kept, strict=True):
        facts["Design"] += f"; {group.name} keeps its {other.n_clusters:,}" if keep else ""
    columns = fitted.layout.coefficients
    return Scenario(
        link=pilot.link,
        thresholds=fitted.thresholds if pilot.design.problem.has_thresholds else np.zeros(1),
        coefficients=pilot.params.to_dict() | (request.effects or {}),
        random_terms=tuple(terms),
        roots=tuple(fitted.roots[f] for f in order),
        sampler=sampler,
        clusters=clusters,
        mean_size=sizes.mean(),
        facts=facts,
        terms={
            term: rows[:, columns]
            for term, rows in term_effects(pilot.design).items()
            if term != INTERCEPT
        },
        crossed=any(kept),
    )


def _counted_first(factors: Sequence[Factor]) -> list[int]:
    """The factors' positions, from the first that lies within no other."""
    outermost = (
        all(other is one or one.within(other.codes) is None for other in factors) for one in factors
    )
    first = next((f for f, alone in enumerate(outermost) if alone), 0)
    return [first, *(f for f in range(len(factors)) if f != first)]


def _evenly(items: Ints, count: int, rng: np.random.Generator) -> Ints:
    """`count` of the items at random, none used a second time before all have been used."""
    return np.resize(rng.permutation(items), count)


def _check(pilot: Fit, request: Request) -> None:
    if not isinstance(pilot, Fit):
        raise ModelError(
            f"The pilot must be a model from latentscale.fit, not a {type(pilot).__name__}. "
            "To state a design instead, name the arguments: clusters=50, cluster_size=10, ..."
        )
    if pilot.design.problem.is_linear:
        raise ModelError("The pilot is a linear model. Fit it as binary or ordinal.")
    if not pilot.design.groups:
        raise ModelError("advise needs a pilot with a grouping factor; this has none.")
    if pilot.design.nominal_columns:
        raise ModelError("advise assumes proportional odds. Fit the pilot without nominal=.")
    if pilot.design.survey or pilot.design.scale_columns:
        raise ModelError("advise simulates neither survey= nor scale=. Fit the pilot without them.")
    if given := [name for name in _FROM_THE_PILOT if getattr(request, name) is not None]:
        raise ModelError(
            f"{given[0]} comes from the pilot. With one, you can change clusters, cluster_size "
            "and effects."
        )
    if unknown := [name for name in request.effects or {} if name not in pilot.params]:
        raise ModelError(
            f"effects: the pilot has no coefficient {unknown[0]!r}. "
            f"It has {listing(pilot.params.index)}."
        )

"""A scenario from a fitted model: its estimates are the truth, and its clusters the template."""

import numpy as np

from latentscale.advice.request import Request
from latentscale.advice.scenario import Scenario, describe_sizes
from latentscale.arrays import Floats, Ints
from latentscale.errors import ModelError
from latentscale.estimators import Factor
from latentscale.inference.drawing import expand
from latentscale.inference.result import Fit
from latentscale.messages import listing

_FROM_THE_PILOT = (
    *("probabilities", "intercept_variance", "icc", "slope_variance", "correlation"),
    *("binary", "link"),
)


def pilot_scenario(pilot: Fit, request: Request) -> Scenario:
    """The pilot's model, with the clusters, sizes and effects that `request` changes."""
    _check(pilot, request)
    problem, _ = expand(pilot.design.problem)
    (factor,), (group,), fitted = problem.factors, pilot.design.groups, pilot.estimate
    own_sizes = np.bincount(factor.codes)
    members = np.split(np.argsort(factor.codes, kind="stable"), np.cumsum(own_sizes)[:-1])
    pattern, clusters = request.cluster_size, request.clusters or len(members)

    def sampler(clusters: int, rng: np.random.Generator) -> tuple[Floats, Factor]:
        chosen = [members[j] for j in _evenly(np.arange(len(members)), clusters, rng)]
        if pattern:
            wanted = np.resize(pattern, clusters)
            chosen = [_evenly(rows, size, rng) for rows, size in zip(chosen, wanted, strict=True)]
        codes = np.repeat(np.arange(clusters, dtype=np.int64), [len(rows) for rows in chosen])
        rows = np.concatenate(chosen)
        return problem.x[rows], Factor(codes, factor.z[rows], factor.blocks)

    sizes = np.resize(pattern, clusters) if pattern else own_sizes
    facts = {
        "Design": f"{clusters:,} clusters of {describe_sizes(sizes)}",
        "Outcome": f"{len(pilot.categories)} categories; {pilot.link} link",
        "Pilot": f"{pilot.formula}, fitted to {len(members):,} clusters",
    }
    return Scenario(
        link=pilot.link,
        thresholds=fitted.thresholds if pilot.family == "ordinal" else np.zeros(1),
        coefficients=pilot.params.to_dict() | (request.effects or {}),
        random_terms=tuple(group.terms),
        root=fitted.roots[0],
        sampler=sampler,
        clusters=clusters,
        mean_size=sizes.mean(),
        facts=facts,
    )


def _evenly(items: Ints, count: int, rng: np.random.Generator) -> Ints:
    """`count` of the items at random, none used a second time before all have been used."""
    return np.resize(rng.permutation(items), count)


def _check(pilot: Fit, request: Request) -> None:
    if not isinstance(pilot, Fit):
        raise ModelError(
            f"The pilot must be a model from latentscale.fit, not a {type(pilot).__name__}. "
            "To state a design instead, name the arguments: clusters=50, cluster_size=10, ..."
        )
    if pilot.family == "linear":
        raise ModelError("The pilot is a linear model. Fit it as binary or ordinal.")
    if (factors := len(pilot.design.groups)) != 1:
        raise ModelError(f"advise needs a pilot with one grouping factor; this has {factors}.")
    if pilot.design.nominal_columns:
        raise ModelError("advise assumes proportional odds. Fit the pilot without nominal=.")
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

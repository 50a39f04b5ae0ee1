"""What changes in the variance components from one model to a larger one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from latentscale.comparison.analysis import Analysis
from latentscale.comparison.common_scale import CommonScale, ScaledModel
from latentscale.comparison.methods import DERIVED
from latentscale.comparison.variance_intervals import squares
from latentscale.data.design import Design
from latentscale.inference.about import About
from latentscale.uncertainty.delta import Quantity, known
from latentscale.uncertainty.intervals import square_limits

_LIMITS = ["ci_low", "ci_high"]


def variance_changes(analysis: Analysis, pair: tuple[int, int], alpha: float) -> pd.DataFrame:
    """Each component in the two models, and its change; see `Comparison.variance_changes`."""
    larger = analysis.designs[pair[1]]

    def components(solution: CommonScale, position: int) -> dict[str, Quantity]:
        model = (solution.joint or solution.models)[position]
        return dict(variance_components(model, analysis.designs[position], larger))

    def changes(_: Analysis, solution: CommonScale) -> list[Quantity]:
        before, after = (components(solution, position) for position in pair)
        return [after[name] - before.get(name, known(0.0)) for name in after]

    before, after = (components(analysis.solution, position) for position in pair)
    # Between models that are derived from one fit, the error of its variances cancels.
    cancels = analysis.method in DERIVED and before.keys() == after.keys()
    resample = analysis.resamples_for(variances=not cancels)
    table, found = analysis.table(changes, alpha, resample=resample)
    table.index = pd.Index(list(after), name="component")
    if analysis.full.sampling.small_sample and not resample:
        own = squares(analysis, pair)
        for name, change in zip(after, found, strict=True):
            if name in own and change.se > 1e-9:
                table.loc[name, _LIMITS] = square_limits(change, own[name], alpha)
        if larger is analysis.designs[-1] and after.keys() - before.keys():
            _with_profiles(table, analysis, [name for name in after if name not in before], alpha)
    table.insert(0, "first", [float(before.get(name, known(0.0)).value) for name in after])
    table.insert(1, "second", [float(value.value) for value in after.values()])
    note = f"First is model {pair[0] + 1}, and second is model {pair[1] + 1}."
    about = About.of(analysis.full, "Variances of the latent response", alpha=alpha, note=note)
    return about.on(table.rename(columns={"estimate": "change"}))


def variance_components(
    model: ScaledModel, design: Design, namesake: Design
) -> Iterator[tuple[str, Quantity]]:
    """A model's variances, covariances and R-squared. Its factors go by `namesake`'s names."""
    for group, factor, covariance in zip(
        design.groups, design.problem.factors, model.covariances, strict=True
    ):
        host = next(
            other
            for other, clusters in zip(namesake.groups, namesake.problem.factors, strict=True)
            if factor.same_clusters(clusters)
        )
        for at, term in enumerate(group.terms):
            yield f"{host.name}: var({term})", covariance[at, at]
        for row, column in np.argwhere(np.tril(factor.free, -1)):
            terms = [group.terms[column], group.terms[row]]
            if set(terms) <= set(host.terms):
                terms.sort(key=host.terms.index)
            yield f"{host.name}: cov({', '.join(terms)})", covariance[row, column]
    yield "Residual variance", model.variance.residual
    yield "Latent R-squared", model.r_squared


def _with_profiles(table: pd.DataFrame, analysis: Analysis, added: list[str], alpha: float) -> None:
    """Give a variance that only the full model has the limits that its fit gives it."""
    sds = (
        analysis.full.variance_components(alpha).query("component == 'sd'").dropna(subset="ci_low")
    )
    scale = np.mean([one.solution.scale for one in analysis.sets])
    for group, term, *limits in sds[["group", "term", *_LIMITS]].to_numpy():
        if (name := f"{group}: var({term})") in added:
            table.loc[name, _LIMITS] = np.square(scale * np.array(limits))

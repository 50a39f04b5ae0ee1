"""The table of a term's effect in two models: total, direct, indirect, and by mediator."""

import pandas as pd

from latentscale.comparison.analysis import Analysis
from latentscale.comparison.common_scale import CommonScale
from latentscale.comparison.effects import Effect, Product, effect, indirect_product, mediated_parts
from latentscale.comparison.mediators import interactions, mediators_of
from latentscale.data.design import Design
from latentscale.errors import ModelError
from latentscale.messages import listing
from latentscale.uncertainty.delta import Quantity, known
from latentscale.uncertainty.intervals import product_limits, ratio_limits

SHARE, REWEIGHTING = "share mediated", "reweighting"

_ROUNDING = 1e-7


def decompose(
    analysis: Analysis, term: str, pair: tuple[int, int], alpha: float, detail: bool
) -> pd.DataFrame:
    """The effects of each column of `term`; see `Comparison.decompose`."""
    tables = {
        name: _decompose_column(analysis, name, pair, alpha, detail)
        for name in _columns_of(term, *(analysis.designs[k] for k in pair))
    }
    if len(tables) == 1:
        return tables.popitem()[1]
    return pd.concat(tables, names=["term", "effect"])


def _columns_of(term: str, smaller: Design, larger: Design) -> list[str]:
    """The names of a term's columns, which both models must have."""
    terms = {name: spans for name, spans in smaller.terms.items() if name != "Intercept"}
    spellings = [term, f"C({term})", f"`{term}`"] if isinstance(term, str) else []
    if found := [name for name in spellings if name in terms]:
        names = [smaller.columns[at] for at in terms[found[0]]]
    elif spellings and term in smaller.columns:
        names = [term]
    else:
        choice = f"Choose from {listing(terms)}" if terms else "It has no predictors"
        raise ModelError(
            f"{term!r} is not a term of the smaller model, {smaller.formula}. {choice}."
        )
    if lacking := [name for name in names if name not in larger.columns]:
        raise ModelError(
            f"{larger.formula} has no column {listing(lacking)}. Write {term!r} the same way in "
            "both models."
        )
    return names


def _decompose_column(
    analysis: Analysis, name: str, pair: tuple[int, int], alpha: float, detail: bool
) -> pd.DataFrame:
    smaller, larger = (analysis.designs[position] for position in pair)
    columns = smaller.columns.index(name), larger.columns.index(name)
    mediators = {}
    if detail and analysis.solution.regressions is not None:
        mediators = mediators_of(smaller, larger, name)
    crossed = {
        id(one): interactions(one.designs[pair[0]], one.designs[pair[1]], name)
        for one in analysis.sets
    }

    def products(one: Analysis, solution: CommonScale) -> tuple[Effect, list[Product]]:
        own = crossed[id(one)]
        parts = mediated_parts(solution, one.problems, pair, columns[0], own, [*mediators.values()])
        return effect(solution, pair, columns, own), parts

    def statistic(one: Analysis, solution: CommonScale) -> list[Quantity]:
        effects, parts = products(one, solution)
        if not detail:
            return list(effects)
        estimates = [part.estimate for part in parts]
        total = (solution.joint or solution.models)[pair[0]].coefficients[columns[0]]
        rest = effects.indirect - sum(estimates, known(0.0))
        return [*effects, *estimates, rest, effects.indirect / total, total]

    resample = analysis.resamples_for(variances=False)
    table, found = analysis.table(statistic, alpha, resample=resample)
    rows = [*Effect._fields, *([*mediators, REWEIGHTING, SHARE] if detail else [])]
    table = table.iloc[: len(rows)].set_axis(pd.Index(rows, name="effect"))
    solution, full, sampling = analysis.solution, analysis.problems[-1], analysis.full.sampling
    clustered = sampling.small_sample and sampling.units(full).clusterings
    if clustered and not (resample or analysis.full.imputations) and solution.regressions:
        effects, parts = products(analysis, solution)
        whole = indirect_product(solution, full, pair, columns)._replace(estimate=effects.indirect)
        for row, product in zip(["indirect", *mediators], [whole, *parts], strict=True):
            table.loc[row, ["ci_low", "ci_high"]] = product_limits(*product, alpha)
    if detail and not resample:
        table.loc[SHARE, ["ci_low", "ci_high"]] = ratio_limits(found[2], found[-1], alpha)
    # In a balanced design an effect is exactly zero, and rounding must not make it significant.
    noise = pd.Series(_ROUNDING * table.loc["total", "se"], table.index)
    noise[noise.index == SHARE] = _ROUNDING
    table[table.abs().lt(noise, axis="index") & (table.columns != "fmi")] = 0.0
    if detail and (table.loc[REWEIGHTING, "estimate"] == 0 or not mediators):
        return table.drop(REWEIGHTING)
    return table

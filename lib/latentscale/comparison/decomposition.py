"""The table of a term's effect in two models: total, direct, indirect, and by mediator."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from latentscale.comparison.analysis import Analysis
from latentscale.comparison.common_scale import CommonScale
from latentscale.comparison.effects import Effect, Product, effect, indirect_product, mediated_parts
from latentscale.comparison.mediators import Interaction, interactions, mediators_of
from latentscale.data.design import Design
from latentscale.errors import ModelError
from latentscale.inference.about import SHARES, About, latent_unit
from latentscale.messages import listing
from latentscale.uncertainty.delta import Quantity, known
from latentscale.uncertainty.intervals import product_limits, ratio_limits

SHARE, REWEIGHTING = "share mediated", "reweighting"

_ROUNDING = 1e-7
_LIMITS = ["ci_low", "ci_high"]


@dataclass(frozen=True)
class Key:
    """A column whose effect is split between a `pair` of models, and with `detail` by mediator."""

    analysis: Analysis
    name: str
    pair: tuple[int, int]
    detail: bool

    @property
    def columns(self) -> tuple[int, int]:
        smaller, larger = (self.analysis.designs[position] for position in self.pair)
        return smaller.columns.index(self.name), larger.columns.index(self.name)

    @cached_property
    def mediators(self) -> dict[str, list[int]]:
        if not self.detail or self.analysis.solution.regressions is None:
            return {}
        smaller, larger = (self.analysis.designs[position] for position in self.pair)
        return mediators_of(smaller, larger, self.name)

    def effects(self, one: Analysis, solution: CommonScale) -> tuple[Effect, dict[str, Product]]:
        """Those in one data set, and each mediator's part."""
        own, pair, columns = self._interactions[id(one)], self.pair, self.columns
        mediators = [*self.mediators.values()]
        parts = mediated_parts(solution, one.problems, pair, columns[0], own, mediators)
        return effect(solution, pair, columns, own), dict(zip(self.mediators, parts, strict=True))

    @cached_property
    def _interactions(self) -> dict[int, dict[int, Interaction]]:
        smaller, larger = self.pair
        return {
            id(one): interactions(one.designs[smaller], one.designs[larger], self.name)
            for one in self.analysis.sets
        }


def decompose(
    analysis: Analysis, term: str, pair: tuple[int, int], alpha: float, detail: bool
) -> pd.DataFrame:
    """The effects of each column of `term`; see `Comparison.decompose`."""
    names = columns_of(term, *(analysis.designs[k] for k in pair))
    tables = {name: _table(Key(analysis, name, pair, detail), alpha) for name in names}
    unit = latent_unit(analysis.full) if analysis.options["variance"] is None else "latent"
    return joined(analysis, tables, unit=unit, alpha=alpha)


def joined(analysis: Analysis, tables: dict[str, pd.DataFrame], **about: Any) -> pd.DataFrame:
    """One table from those of a term's columns, which says what it is."""
    (name, table), *others = tables.items()
    if others:
        table, name = pd.concat(tables, names=["term", *table.index.names]), ""
    note = "The direct effect is net of the mediators, and the indirect effect is the rest."
    note += " The total and the direct effect are not on one scale." * (analysis.method == "naive")
    what = "Effects" if others else "Effects of {}"
    return About.of(analysis.full, what, subject=name, note=note, **about).on(table)


def negligible(values: Any, error: float) -> Any:
    """In a balanced design an effect is exactly zero, and rounding must not make it significant."""
    return abs(values) < _ROUNDING * error


def columns_of(term: str, smaller: Design, larger: Design) -> list[str]:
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


def _table(key: Key, alpha: float) -> pd.DataFrame:
    analysis, pair, detail = key.analysis, key.pair, key.detail

    def statistic(one: Analysis, solution: CommonScale) -> list[Quantity]:
        effects, parts = key.effects(one, solution)
        if not detail:
            return list(effects)
        estimates = [part.estimate for part in parts.values()]
        total = (solution.joint or solution.models)[pair[0]].coefficients[key.columns[0]]
        pieces = [effects.indirect, *estimates, effects.indirect - sum(estimates, known(0.0))]
        return [*effects[:2], *pieces, *(piece / total for piece in pieces), total]

    resample = analysis.resamples_for(variances=False)
    table, found = analysis.table(statistic, alpha, resample=resample)
    rows = [*Effect._fields, *([*key.mediators, REWEIGHTING] if detail else [])]
    shares = table.iloc[len(rows) : -1].set_axis(rows[2:] if detail else [])
    table = table.iloc[: len(rows)].set_axis(pd.Index(rows, name="effect"))
    solution, full, sampling = analysis.solution, analysis.problems[-1], analysis.full.sampling
    clustered = sampling.small_sample and sampling.units(full).clusterings
    if clustered and not (resample or analysis.full.imputations) and solution.regressions:
        effects, parts = key.effects(analysis, solution)
        whole = indirect_product(solution, full, pair, key.columns)
        for row, product in {
            "indirect": whole._replace(estimate=effects.indirect),
            **parts,
        }.items():
            table.loc[row, _LIMITS] = product_limits(*product, alpha)
    table[negligible(table, table.loc["total", "se"]) & (table.columns != "fmi")] = 0.0
    if not detail:
        return table
    if not resample:
        shares[_LIMITS] = [ratio_limits(piece, found[-1], alpha) for piece in found[2 : len(rows)]]
    shares[negligible(shares, 1.0) & (shares.columns != "fmi")] = 0.0
    table.loc[SHARE] = shares.loc[SHARE] = shares.loc["indirect"]
    shares.loc["total"] = 1.0
    table[SHARES] = shares[["estimate", *_LIMITS]]
    table.loc["direct", SHARES] = (
        1 - shares.loc["indirect", ["estimate", *_LIMITS[::-1]]].to_numpy()
    )
    unneeded = table.loc[REWEIGHTING, "estimate"] == 0 or not key.mediators
    return table.drop(REWEIGHTING) if unneeded else table

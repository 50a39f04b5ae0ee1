"""A comparison as people read it, and in the plain types of JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from latentscale.comparison.methods import CONSTRUCTED
from latentscale.comparison.tables import ComparedModels
from latentscale.comparison.variance_changes import variance_components
from latentscale.data.columns import as_list
from latentscale.inference.about import SHARES
from latentscale.inference.report import fit_facts
from latentscale.inference.summary import Summary, format_number, formatted, jsonable

METHOD_NAMES = {
    "posterior": "linear models of the latent response, averaged over its posterior",
    "khb": "the full model, with the omitted terms replaced by their residuals",
    "y-standardised": "separate fits, rescaled to the same latent variance",
    "latent-fixed": "linear models of Veilahti's propensity, with the fixed adjustment",
    "latent-mixed": "linear models of Veilahti's propensity, with the mixed adjustment",
    "naive": "separate fits, each on its own scale",
}
_SHARED_FACTS = ("Outcome", "Rows", "Clusters", "Survey", "Imputations", "Std. errors")


def comparison_summary(
    comparison: ComparedModels, alpha: float = 0.05, *, decompose: Sequence[str] | str = ()
) -> Summary:
    """The models side by side, as text or HTML, and the effects of the terms in `decompose`."""
    full, variance = comparison.full, comparison.analysis.options["variance"]
    own = dict(fit_facts(full))
    facts = dict(zip(comparison.labels, comparison.formulas, strict=True))
    facts |= {name: own[name] for name in _SHARED_FACTS if name in own}
    facts["Comparison"] = f"{comparison.method}: {METHOD_NAMES[comparison.method]}"
    if comparison.method != "naive":
        facts["Scale"] = "the full model's" if variance is None else f"latent variance {variance:g}"
    facts["Full fit"] = f"{own['Method']}; {own['Convergence']}"
    if comparison.sign_agreement is not None:
        facts["Sign agreement"] = f"{comparison.sign_agreement:.1%} (best of ten draws)"

    tables = {
        "Coefficients (standard errors)": _with_errors(comparison.params, comparison.bse),
        "Thresholds (standard errors)": _with_errors(
            comparison.thresholds, comparison.thresholds_se
        ),
        "Variance components": _components(comparison)
        .map(format_number, na_action="ignore")
        .fillna(""),
    }
    notes = list(_notes(comparison))
    for name, table in _decompositions(comparison, alpha, decompose):
        heading = f"Effect of {name}: {comparison.labels[0]} against {comparison.labels[-1]}"
        tables[heading] = formatted(table.drop(columns=SHARES[1:]), alpha)
        notes.append(f"Intervals for the effects: {table.attrs['intervals']}.")
    title = f"Nested {full.family} {full.link} models"
    shown = {heading: table for heading, table in tables.items() if len(table)}
    return Summary(title, facts, shown, list(dict.fromkeys(notes)))


def comparison_dict(
    comparison: ComparedModels, alpha: float = 0.05, *, decompose: Sequence[str] | str = ()
) -> dict[str, Any]:
    """The contents of `summary` in the plain types of JSON."""
    full, tables = comparison.full, ("params", "bse", "thresholds", "thresholds_se")
    models = [
        {
            "label": label,
            "formula": formula,
            **{name: getattr(comparison, name)[label].dropna() for name in tables},
            "random_cov": random_cov,
            "residual_variance": comparison.residual_variance[label],
            "r_squared": comparison.r_squared[label],
        }
        for label, formula, random_cov in zip(
            comparison.labels, comparison.formulas, comparison.random_cov, strict=True
        )
    ]
    return jsonable(
        {
            "method": comparison.method,
            "variance": comparison.analysis.options["variance"],
            "seed": comparison.analysis.options["seed"],
            "estimator": full.method,
            "status": full.record.status,
            "inference": full.inference,
            "clustered_by": full.clustered_by,
            **{name: getattr(full, name) for name in ("outcome", "family", "link", "categories")},
            "event": full.design.event,
            "n_clusters": full.n_clusters,
            **{
                name: getattr(comparison, name)
                for name in ("nobs", "n_dropped", "dropped", "sign_agreement", "formulas")
            },
            "models": models,
            "alpha": alpha,
            "tidy": comparison.tidy(alpha).to_dict("records"),
            "decompositions": dict(_decompositions(comparison, alpha, decompose)),
        }
    )


def _decompositions(
    comparison: ComparedModels, alpha: float, terms: Sequence[str] | str
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A detailed table for each column of each term."""
    for term in () if terms is None else as_list(terms):
        table = comparison.decompose(term, alpha=alpha, detail=True)
        if table.index.nlevels == 1:
            yield _only_column(comparison, term), table
        else:
            yield from ((name, table.loc[name]) for name in table.index.unique(0))


def _only_column(comparison: ComparedModels, term: str) -> str:
    design = comparison.analysis.designs[0]
    return design.columns[design.terms[term][0]] if term in design.terms else term


def _components(comparison: ComparedModels) -> pd.DataFrame:
    """The variance components and R-squared, with a column per model."""
    designs, models = comparison.analysis.designs, comparison.analysis.solution.models
    columns = {
        label: {
            name: float(one.value) for name, one in variance_components(model, own, designs[-1])
        }
        for label, own, model in zip(comparison.labels, designs, models, strict=True)
    }
    index = dict.fromkeys(name for column in reversed(columns.values()) for name in column)
    return pd.DataFrame(columns, index=list(index))


def _with_errors(estimates: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    value, error = (table.map(format_number).astype(str) for table in (estimates, errors))
    return (value + " (" + error + ")").where(estimates.notna(), "")


def _notes(comparison: ComparedModels) -> Iterator[str]:
    method, grouped = comparison.method, bool(comparison.full.design.groups)
    if method == "naive":
        yield "These estimates are not comparable: each model has a scale of its own."
    analysis = comparison.analysis
    if (
        method == "y-standardised"
        and analysis.options["variance"] is None
        and not comparison.full.sampling.robust
    ):
        yield (
            "The submodels' standard errors are robust (sandwich) ones, which allow for the "
            "estimated scale. The full model's are its fit's own."
            if analysis.solution.joint
            else "The submodels' standard errors take the full model's latent variance as known."
        )
    if method == "khb" and grouped:
        yield "KHB's submodels keep the full model's random effects, so no variance changes."
    if method in CONSTRUCTED and grouped:
        yield "This construction shrinks the random effects twice, most in small clusters."
    if comparison.n_dropped:
        yield "A row that is incomplete for one model is left out of all."
    yield "The models' errors are correlated: to test a difference, decompose the term."

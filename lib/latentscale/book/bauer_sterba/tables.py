"""The design's tables, those that the paper leaves to its appendix, and Table 7."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from latentscale.book.bauer_sterba.design import FACTORS, paper_conditions
from latentscale.book.bauer_sterba.recommendations import (
    SITUATIONS,
    assess,
    in_full,
    lay_out,
    recommend,
)
from latentscale.book.bauer_sterba.results import Results
from latentscale.book.display import MISSING, span, with_error
from latentscale.book.looks import YOURS, capital, label, original
from latentscale.book.published import load_published
from latentscale.book.wording import figures_of, grouped, heading, in_layout
from latentscale.book.yours import each_change, stacked
from latentscale.simulation.bauer_sterba import Population
from latentscale.study.evidence import rate_error


def design_table(results: Results) -> pd.DataFrame:
    """Each factor's levels, and then the reader's changes."""
    conditions = results.conditions
    outcomes = conditions.groupby("categories")["shape"].unique()
    levels = {
        heading(name): ", ".join(map(str, conditions[name].unique()))
        for name in ("clusters", "cluster_size", "random_effect_size")
    }
    levels |= {
        f"{count} categories": ", ".join(map(str, shapes)) for count, shapes in outcomes.items()
    }
    if changes := [*results.yours.phrases, *map(label, results.yours.estimators)]:
        levels[capital(YOURS)] = "; ".join(changes)
    return pd.DataFrame({"Factor": list(levels), "Levels": list(levels.values())})


def with_yours(results: Results, names: Sequence[str]) -> pd.DataFrame:
    """A condition for each value that these `names` take, and whether only yours have it."""
    study = results.yours.study
    yours = pd.DataFrame(map(study.flat, results.yours.conditions)).assign(**{YOURS: True})
    rows = pd.concat([results.conditions.assign(**{YOURS: False}), yours], ignore_index=True)
    return rows[~rows[list(names)].astype(str).duplicated()]


def variance_table(results: Results) -> pd.DataFrame:
    """The random effects' covariance at each level, and the ICC that it implies."""
    rows = {}
    for row in with_yours(results, ["covariance"]).to_dict("records"):
        (tau00, tau10), (_, tau11) = row["covariance"]
        link = row["link"] if pd.notna(row.get("link")) else "logit"
        icc = Population(covariance=row["covariance"], x_mean=row["x_mean"], link=link).icc()
        name = f"{row['random_effect_size']}{f' ({YOURS})' * row[YOURS]}"
        rows[name] = (tau00, tau10, tau11, tau00**0.5, tau11**0.5, icc)
    columns = ["τ₀₀", "τ₁₀", "τ₁₁", "Intercept SD", "Slope SD", "ICC"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns, dtype=float)


def status_table(results: Results) -> pd.DataFrame:
    """How each estimator's fits ended."""
    fits = results.fits
    statuses = {
        "converged": "Interior",
        "boundary": "Boundary",
        "separated": "Separated",
        "failed": "Failed",
    }
    counts = fits.groupby("estimator", observed=True)["status"].value_counts().unstack(fill_value=0)
    counts = counts.reindex(columns=list(statuses), fill_value=0).set_axis(
        statuses.values(), axis=1
    )
    total = counts.sum(axis=1)
    rate = (counts["Interior"] + counts["Boundary"]) / total
    error = rate_error(rate, total)
    counts["Converged, %"] = list(map(with_error, 100 * rate, 100 * error, [2] * len(rate)))
    return counts.rename(index=label).rename_axis(None)


def recommendation_table(results: Results) -> tuple[pd.DataFrame, str]:
    """Table 7 by our rule beside the printed one, and a sentence on how far they agree."""
    ours = recommend(results.summary, results.logistic)
    layers = {"ours": lay_out(ours)}
    note = "The published table is left out, as it rests on more conditions."
    if len(results.conditions) == len(paper_conditions()):
        printed = load_published("bauer_sterba_2011_table7")
        printed["print"] = printed["recommendation"].str.replace("ML-AQ", "ML").fillna("(lost)")
        both = printed.drop(columns="recommendation").merge(ours, on=list(SITUATIONS))
        same = both["print"] == both["recommendation"]
        both["recommendation"] += np.where(same | (both["status"] == "lost"), "", " ≠")
        layers = {"published": lay_out(both, "print"), "ours": lay_out(both)}
        note = (
            f"Ours is the same in {same.sum()} of the {(both['status'] != 'lost').sum()} published "
            "cells that we have, and is marked ≠ where it is not."
        )
    for mark, own in each_change(results.your_summary):
        own = stacked([results.summary, own]) if mark == YOURS else own  # your estimators alone
        names = [name for name in own["estimator"].unique() if not name.startswith("linear")]
        if len(found := recommend(own, names)):
            layers[mark] = lay_out(found).dropna(how="all")
    table = pd.concat(layers, names=[""]).reorder_levels([1, 2, 0])
    return grouped(table).fillna(MISSING), note


def evidence_table(results: Results) -> pd.DataFrame:
    """The numbers behind our Table 7."""
    rows = assess(results.summary, results.logistic)
    rows.index = pd.MultiIndex.from_arrays(
        [in_full(rows), rows["estimator"].astype(str).map(label)]
    )
    names = {"Bias": "relative_bias", "RMSE": "relative_rmse", "Combined MSE": "loss"}
    columns = {title: figures_of(rows, name) for title, name in names.items()}
    return pd.DataFrame(columns, rows.index).assign(Fits=rows["n"]).rename_axis([None, None])


def fits_behind(rows: pd.DataFrame, unit: str = "point") -> str:
    """A caption's statement of the counts in `rows["n"]`."""
    rows = rows if unit.endswith(YOURS) else original(rows)
    return f"Each {unit} rests on {span(rows['n'])} samples." if len(rows) else ""


def spread(rows: pd.DataFrame, side: list[str], top: dict[str, Callable]) -> pd.DataFrame:
    """`rows["text"]` with `side` down and `top` across, each heading renamed by its function."""
    if rows.empty:
        return pd.DataFrame()
    wide = in_layout(rows, side, list(top))
    for level, rename in enumerate(top.values()):
        wide = wide.rename(columns=rename, level=level)
    return wide.rename_axis(index=[heading(name) if name in FACTORS else None for name in side])


def variance_heading(size: str) -> str:
    """A level of `random_effect_size`, as a column's heading."""
    return f"{str(size).capitalize()} variances"

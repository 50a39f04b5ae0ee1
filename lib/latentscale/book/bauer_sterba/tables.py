"""The design's tables, those that the paper leaves to its appendix, and Table 7."""

from collections.abc import Callable, Sequence

import pandas as pd

from latentscale.book.bauer_sterba.design import FACTORS
from latentscale.book.bauer_sterba.recommendations import SITUATIONS, assess, lay_out, recommend
from latentscale.book.bauer_sterba.results import Results
from latentscale.book.display import MISSING, show_table, with_error
from latentscale.book.findings import ML, PQL
from latentscale.book.looks import label
from latentscale.book.published import load_published
from latentscale.book.wording import figures_of, heading, in_layout, span
from latentscale.simulation.bauer_sterba import Population


def design_table(results: Results) -> pd.DataFrame:
    """Each factor's levels."""
    conditions = results.conditions
    outcomes = conditions.groupby("categories")["shape"].unique()
    levels = {
        heading(name): ", ".join(map(str, conditions[name].unique()))
        for name in ("clusters", "cluster_size", "random_effect_size")
    }
    levels |= {
        f"{count} categories": ", ".join(map(str, shapes)) for count, shapes in outcomes.items()
    }
    return pd.DataFrame({"Factor": list(levels), "Levels": list(levels.values())})


def variance_table(results: Results) -> pd.DataFrame:
    """The random effects' covariance at each level, and the ICC that it implies."""
    rows = {}
    for row in results.conditions.drop_duplicates("random_effect_size").itertuples():
        (tau00, tau10), (_, tau11) = row.covariance
        icc = Population(covariance=row.covariance, x_mean=row.x_mean).icc()
        rows[row.random_effect_size] = (tau00, tau10, tau11, tau00**0.5, tau11**0.5, icc)
    columns = ["τ₀₀", "τ₁₀", "τ₁₁", "Intercept SD", "Slope SD", "ICC"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns, dtype=float)


def status_table(results: Results) -> pd.DataFrame:
    """How each estimator's fits ended, and what one took."""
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
    error = (rate * (1 - rate) / total) ** 0.5
    counts["Converged, %"] = list(map(with_error, 100 * rate, 100 * error, [2] * len(rate)))
    counts["CPU ms a fit"] = 1000 * fits.groupby("estimator", observed=True)["cpu_seconds"].mean()
    return counts.rename(index=label).rename_axis(None)


def show_measure(
    results: Results, measure: str, side: Sequence[str], across: str, subject: str
) -> None:
    """Show a folded table of a measure of the fixed effects, averaged over unnamed factors."""
    rows = results.measures([*side, across, "estimator"])
    rows["text"] = figures_of(rows, measure)
    name = variance_heading if across == "random_effect_size" else heading
    table = spread(rows, list(side), {across: name, "estimator": label})
    show_table(
        table,
        f"{subject}, ± its Monte Carlo error in points. {fits_behind(rows, 'entry')}",
        folded=f"{subject}, in figures",
    )


def recommendation_table(results: Results) -> tuple[pd.DataFrame, str]:
    """Table 7 by our rule beside the printed one, and a sentence on how far they agree."""
    ours = recommend(results.summary, results.logistic)
    printed = load_published("bauer_sterba_2011_table7")
    printed["print"] = printed["recommendation"].str.replace("ML-AQ", "ML").fillna("(lost)")
    if not results.is_papers_design or results.logistic != [PQL, ML]:
        note = "The published table is left out, as it rests on other conditions or estimators."
        return lay_out(ours).fillna(MISSING), note
    both = printed.drop(columns="recommendation").merge(ours, on=list(SITUATIONS))
    known = both[both["status"] != "lost"]
    pairs = list(zip(known["print"], known["recommendation"], strict=True))
    same = sum(a == b for a, b in pairs)
    layers = {"ours": lay_out(both), "published": lay_out(both, "print")}
    table = pd.concat(layers, names=[""]).reorder_levels([1, 2, 0])
    order = [(*row, source) for row in layers["ours"].index for source in layers]
    return table.loc[
        order
    ], f"Ours is the same in {same} of the {len(pairs)} published cells that we have."


def evidence_table(results: Results) -> pd.DataFrame:
    """The numbers behind our Table 7."""
    rows = assess(results.summary, results.logistic)
    rows["estimator"] = rows["estimator"].astype(str).map(label)
    rows = rows.set_index([*SITUATIONS, "estimator"]).rename_axis(
        index={**{f: heading(f) for f in FACTORS}, "estimator": ""}
    )

    names = {"Bias": "relative_bias", "RMSE": "relative_rmse", "Combined MSE": "loss"}
    columns = {title: figures_of(rows, name) for title, name in names.items()}
    return pd.DataFrame(columns, rows.index).assign(Fits=rows["n"])


def fits_behind(rows: pd.DataFrame, unit: str = "point") -> str:
    """A caption's statement of the counts in `rows["n"]`."""
    if rows.empty:
        return ""
    return f"Each {unit} rests on {span(rows['n'])} samples."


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

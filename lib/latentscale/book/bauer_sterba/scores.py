"""Each number that Bauer and Sterba printed, beside ours and scored."""

import numpy as np
import pandas as pd

from latentscale.book.bauer_sterba import design
from latentscale.book.bauer_sterba.design import FACTORS, PAPER
from latentscale.book.bauer_sterba.results import Results, load
from latentscale.book.looks import label
from latentscale.book.published import load_published
from latentscale.book.scoring import COLUMNS, count_within, score
from latentscale.book.wording import heading
from latentscale.study.anova import MAIN_EFFECT
from latentscale.study.measures import pool

DISPERSION_TABLES = {
    3: ("sqrt_tau00", ["categories"]),
    4: ("sqrt_tau11", ["categories"]),
    5: ("sqrt_tau00", ["clusters", "cluster_size"]),
    6: ("sqrt_tau11", ["clusters", "cluster_size"]),
}
"""The parameter of each table, and the factors down its side."""

CONTRASTS = {"linear_vs_logistic": "Linear against logistic", "pql_vs_ml": "PQL against ML"}


def studies() -> list[str]:
    return [f"original/{design.STUDY}"]


def scored_table(results: Results, table: int) -> pd.DataFrame:
    """One of Tables 1-6 as printed, with the scorecard's columns added.

    Ours is missing unless the results hold every one of the paper's conditions behind an entry.
    """
    printed = load_published(f"bauer_sterba_2011_table{table}")
    if table in DISPERSION_TABLES:
        entries = _dispersion_entries(results, printed, *DISPERSION_TABLES[table])
    else:
        entries = _effect_size_entries(results, printed)
    entries["published_mcse"] = entries["mcse"] * np.sqrt(
        results.replications / design.REPLICATIONS
    )
    entries["misprint"] = entries["note"].where(entries["note"].str.contains("misprint"))
    entries["misprint"] = entries["misprint"].str.capitalize() + "."
    return score(entries, paper=PAPER, table=f"Table {table}")


def agreement(results: Results, tables: list[int], margin: float = 0.02) -> tuple[int, int, int]:
    """How many entries of `tables` lie within `margin` of print, are comparable, and exist.

    A printed bound counts when ours is under it.
    """
    rows = pd.concat([scored_table(results, table) for table in tables], ignore_index=True)
    return count_within(rows, margin), int(rows["ours"].notna().sum()), len(rows)


def scorecard_rows(results: Results | None = None) -> pd.DataFrame:
    """The numbers of the text and of Tables 1-6. Table 7 holds none."""
    results = results or load()
    text = score(_text_entries(), paper=PAPER, table="Text")
    tables = [scored_table(results, table) for table in range(1, 7)]
    return pd.concat([part[list(COLUMNS)] for part in (text, *tables)], ignore_index=True)


def effect_name(effect: str) -> str:
    """A row of Table 1 or 2, in words."""
    return "Main effect" if effect == MAIN_EFFECT else f"× {heading(effect).lower()}"


def _dispersion_entries(
    results: Results, printed: pd.DataFrame, parameter: str, side: list[str]
) -> pd.DataFrame:
    keys = [*side, "random_effect_size", "estimator"]
    cells = results.summary.query("parameter == @parameter")
    entries = printed.merge(pool(cells, keys), how="left", on=keys)
    is_mean = entries["statistic"] == "mean"
    complete = _complete(results, entries, keys[:-1], design.paper_conditions())
    entries["ours"] = entries["mean"].where(is_mean, entries["sd"]).where(complete)
    entries["mcse"] = entries["mean_mcse"].where(is_mean, entries["sd_mcse"]).where(complete)
    entries["n"] = entries["n"].where(complete)
    where = "{categories} categories" if len(side) == 1 else "{clusters} clusters of {cluster_size}"
    records = entries.to_dict("records")
    entries["entry"] = [
        f"{heading(parameter)}, {where.format(**row)}, {row['random_effect_size']} variances, "
        f"{label(row['estimator'])}: {'mean' if row['statistic'] == 'mean' else 'SD'}"
        for row in records
    ]
    return entries.assign(kind=np.where(is_mean, "estimate", "spread"))


def _effect_size_entries(results: Results, printed: pd.DataFrame) -> pd.DataFrame:
    ordinal = design.paper_conditions().query("categories > 2")
    strata = ["random_effect_size"] if "random_effect_size" in printed else []
    if not strata:
        printed = printed.assign(random_effect_size="all")
    keys = ["contrast", "effect", "parameter", "random_effect_size"]
    entries = printed.merge(results.effect_sizes, how="left", on=keys)
    complete = _complete(results, entries, strata, ordinal)
    entries[["ours", "mcse", "n"]] = entries[["eta_squared", "mcse", "n"]].where(complete, axis=0)
    entries["entry"] = [
        f"{CONTRASTS[row.contrast]}, {effect_name(row.effect).lower()}: {heading(row.parameter)}"
        + (f", {row.random_effect_size} variances" if strata else "")
        for row in entries.itertuples()
    ]
    return entries.assign(kind="share")


def _complete(
    results: Results, entries: pd.DataFrame, keys: list[str], needed: pd.DataFrame
) -> pd.Series:
    """Whether each entry's share of the `needed` conditions was run."""
    run = results.conditions
    needed = needed.assign(run=needed.set_index(FACTORS).index.isin(run.set_index(FACTORS).index))
    if not keys:
        return pd.Series(needed["run"].all(), entries.index)
    return entries.join(needed.groupby(keys)["run"].all(), on=keys)["run"]


def _text_entries() -> pd.DataFrame:
    """What the text says of the design. These need no simulation."""
    at = {size: design.paper_population(size, 2, "balanced") for size in design.COVARIANCES}
    iccs = zip(at.items(), (0.13, 0.33, 0.72), strict=True)
    rows = [
        ("Cells of the design", 264, 0, len(design.paper_conditions())),
        *((f"ICC at the mean of X, {size} variances", icc, 2, p.icc()) for (size, p), icc in iccs),
        *(
            (f"ICC in Table 7's heading (at X = 0), {size} variances", icc, 2, at[size].icc(0))
            for size, icc in (("small", 0.13), ("large", 0.71))
        ),
    ]
    entries = pd.DataFrame(rows, columns=["entry", "value", "decimals", "ours"])
    return entries.assign(
        relation="=",
        mcse=0.0,
        published_mcse=0.0,
        n=np.nan,
        note="",
        kind=np.where(entries.index == 0, "count", "share"),
        misprint=np.where(
            entries.index == 0, "The paper's factors multiply to 4 × 3 × 3 × 11.", ""
        ),
    )

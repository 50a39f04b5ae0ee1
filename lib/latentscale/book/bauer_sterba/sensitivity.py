"""How two choices that the paper leaves unsaid move its tables."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from latentscale.book.bauer_sterba import design
from latentscale.book.bauer_sterba.design import FACTORS
from latentscale.book.bauer_sterba.results import SPREADS, Results
from latentscale.book.bauer_sterba.scores import scored_table
from latentscale.book.display import with_error
from latentscale.book.findings import LINEAR, ML, PQL
from latentscale.book.looks import LOOKS, finished, label
from latentscale.book.published import load_published
from latentscale.book.wording import heading
from latentscale.plotting import INK, panels
from latentscale.simulation.fitting import fit_rows
from latentscale.study.measures import pool, summarise
from latentscale.study.streams import stream

RULES = {"": "Variances ≥ 0 only", "_psd": "Valid covariance matrix"}
"""The boundary rules, by the ending of their estimators' names."""

RUNAWAY_CELLS = {3: "categories == 2", 4: "categories == 2"} | dict.fromkeys(
    (5, 6), "clusters == 25 and cluster_size == 5"
)
"""Where each of Tables 3-6 prints a conspicuous SD for ML, with large variances."""


def boundary_fits(replications: int, seed: int) -> pd.DataFrame:
    """The slope's SD under both rules, in the paper's 25 clusters of 5 with small variances."""
    rows = []
    for outcome, (categories, shape) in enumerate(design.CATEGORY_WEIGHTS):
        population = design.paper_population("small", categories, shape)
        for replication in range(1, replications + 1):
            sample = population.draw(25, 5, stream(seed, replication, f"{categories} {shape}"))
            for name in (base + rule for base in (LINEAR, PQL) for rule in RULES):
                fitted = fit_rows(population, sample, name, replication)
                rows += [
                    {"outcome": outcome, **r._asdict()}
                    for r in fitted
                    if r.parameter == "sqrt_tau11"
                ]
    return pd.DataFrame(rows)


def boundary_table(fits: pd.DataFrame) -> pd.DataFrame:
    """Mean and SD under each rule, beside Table 6."""
    pooled = pool(summarise(fits, ["outcome", "estimator"]), ["estimator"]).set_index("estimator")
    at_zero = (fits["estimate"] < 1e-3)[fits["converged"]].groupby(fits["estimator"]).mean()
    printed = load_published("bauer_sterba_2011_table6").query(
        "clusters == 25 and cluster_size == 5 and random_effect_size == 'small'"
    )
    rows = {}
    for base in (LINEAR, PQL):
        mean, sd = printed.loc[printed["estimator"] == base, "value"]
        rows[label(base), "Published (Table 6)"] = [mean, sd, None, None]
        for ending, rule in RULES.items():
            ours = pooled.loc[base + ending]
            shown = [with_error(ours[name], ours[f"{name}_mcse"]) for name in ("mean", "sd")]
            rows[label(base), rule] = [*shown, f"{at_zero[base + ending]:.0%}", int(ours["n"])]
    columns = ["Mean", "SD", "Estimated as zero", "Converged fits"]
    return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows), columns, dtype=object)


def boundary_figure(fits: pd.DataFrame) -> Figure:
    """The distribution of the estimates under each rule."""
    figure, axes = panels(2, 2, height=4.4, sharex=True, sharey=True)
    fits = fits[fits["converged"]]
    edges = np.linspace(0, fits["estimate"].max(), 31)
    for row, base in zip(axes, (LINEAR, PQL), strict=True):
        for panel, (ending, rule) in zip(row, RULES.items(), strict=True):
            estimates = fits.loc[fits["estimator"] == base + ending, "estimate"]
            sns.histplot(
                x=estimates, bins=edges, stat="percent", color=LOOKS[base].colour, ax=panel
            )
            panel.axvline(fits["truth"].iloc[0], color=INK, linestyle="--", label="True value")
            panel.set(title=f"{label(base)}: {rule.lower()}", xlabel="", ylabel="")
    return finished(figure, "Estimate of the slope's SD", "Per cent of fits")


def runaway_fits(results: Results) -> dict[int, pd.DataFrame]:
    """ML's fits behind each of `RUNAWAY_CELLS`, with the `printed` SD where it is comparable."""
    rows = results.estimates(SPREADS, estimators=[ML], only={"random_effect_size": "large"})
    cells = {}
    for table, where in RUNAWAY_CELLS.items():
        entries = scored_table(results, table).query(f"{where} and random_effect_size == 'large'")
        entry = entries.query(f"estimator == '{ML}' and statistic == 'sd'").iloc[0]
        fits = rows[rows["parameter"] == entry["parameter"]].query(where)
        if not fits.empty:
            printed = entry["published"] if pd.notna(entry["ours"]) else np.nan
            cells[table] = fits.assign(printed=printed)
    return cells


def runaway_table(cells: dict[int, pd.DataFrame]) -> pd.DataFrame:
    """The SD of ML's estimates under several rules for which fits to keep, with the count lost."""
    columns = {}
    for table, fits in cells.items():
        ratio = fits["estimate"] / fits["truth"]
        converged = fits["converged"]
        kept = {
            "All converged fits (our rule)": converged,
            **{f"Converged, under {k} × truth": converged & (ratio < k) for k in (10, 5, 3, 2)},
        }
        column = {rule: _spread_of(fits, keep) for rule, keep in kept.items()}
        columns[f"Table {table}", _cell_name(table, fits)] = {
            "Published": fits["printed"].iloc[0],
            **column,
            "Fits": len(fits),
            "Largest converged estimate": fits.loc[converged, "estimate"].max(),
            "Outlier needed to match the published SD": _stray_fit(fits),
        }
    return pd.DataFrame(columns, dtype=object)


def runaway_figure(cells: dict[int, pd.DataFrame]) -> Figure | None:
    """The SD of the estimates as ever larger ones are let in."""
    if not cells:
        return None
    figure, axes = panels((len(cells) + 1) // 2, 2)
    for panel, (table, fits) in zip(axes.flat, cells.items(), strict=False):
        ranked = fits[fits["converged"]].sort_values("estimate")
        ranked = ranked.assign(sd=ranked["estimate"].expanding().std())
        upper = ranked.iloc[len(ranked) // 2 :]
        colour = LOOKS[ML].colour
        panel.step(upper["estimate"], upper["sd"], where="post", color=colour, label="Our SD")
        if pd.notna(printed := fits["printed"].iloc[0]):
            panel.axhline(printed, color=INK, linestyle="--", label="Published SD")
        panel.set(title=f"Table {table}: {_cell_name(table, fits)}", xscale="log", ylim=(0, None))
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("")
    return finished(figure, "Largest estimate kept", "SD of the estimates kept")


def _spread_of(fits: pd.DataFrame, keep: pd.Series) -> str:
    pooled = pool(summarise(fits.assign(converged=keep), [*FACTORS, "parameter"]), ["parameter"])
    if pooled.empty:
        return "none kept"
    return f"{with_error(pooled['sd'][0], pooled['sd_mcse'][0], 2)} [{(~keep).sum()}]"


def _stray_fit(fits: pd.DataFrame) -> float:
    """The one estimate that, among as many fits as the paper's, would lift our SD to theirs."""
    kept = fits.loc[fits["converged"], "estimate"]
    count = design.REPLICATIONS * len(fits.drop_duplicates(FACTORS))
    shortfall = fits["printed"].iloc[0] ** 2 - kept.var()
    return kept.mean() + np.sqrt(count * shortfall) if shortfall > 0 else np.nan


def _cell_name(table: int, fits: pd.DataFrame) -> str:
    where = "binary" if "categories" in RUNAWAY_CELLS[table] else "25 × 5"
    return f"{heading(fits['parameter'].iloc[0])}, {where}"

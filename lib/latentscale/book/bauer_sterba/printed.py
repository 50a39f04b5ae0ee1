"""Tables 1-6 in the paper's layout, with each printed number beside ours."""

import pandas as pd

from latentscale.book.agreement import show_against_published
from latentscale.book.bauer_sterba import scores
from latentscale.book.bauer_sterba.design import FACTORS
from latentscale.book.bauer_sterba.results import Results
from latentscale.book.bauer_sterba.tables import fits_behind, spread, variance_heading
from latentscale.book.display import MISSING, in_words, number, say, show_table
from latentscale.book.looks import label
from latentscale.book.scoring import marks, marks_key
from latentscale.book.wording import heading
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study.measures import pool

NONE_COMPARABLE = "None of these results can be compared with the published ones"


def show_printed_table(results: Results, table: int, subject: str) -> None:
    """Show one of Tables 1-6 beside print and, unless the design is the paper's, on all of it."""
    rows = scores.scored_table(results, table)
    compared = rows[rows["ours"].notna()]
    if compared.empty:
        say(
            f"**Table {table}.** {NONE_COMPARABLE}: for no entry do they hold all of the "
            "paper's conditions and estimators."
        )
    else:
        caption = f"Table {table}. {subject}, in the paper's conditions. {_precision(compared)}"
        show_table(_beside_print(rows, table), caption + marks_key(rows))
    if not results.is_papers_design:
        whole, precision = _on_all_conditions(results, table)
        caption = f"Table {table}b. {subject}, in all {len(results.conditions)} conditions run."
        show_table(whole, f"{caption} {precision}")


def say_agreement(results: Results, tables: list[int]) -> None:
    """Say how many entries of `tables` lie within .02 of the published ones."""
    close, comparable, printed = scores.agreement(results, tables)
    which = f"Table{'s' * (len(tables) > 1)} {in_words(tables)}"
    if not comparable:
        say(f"{NONE_COMPARABLE} in {which}.")
        return
    rest = f" The other {printed - comparable} need conditions that were not run." * (
        comparable < printed
    )
    say(
        f"**{close} of {comparable}** numbers in {which} lie within .02 of the published value, "
        f"with {results.replications} replications a condition.{rest}"
    )


def _precision(rows: pd.DataFrame) -> str:
    errors = rows["mcse"].dropna()
    if errors.empty:
        return fits_behind(rows, "entry")
    return f"{fits_behind(rows, 'entry')} Its Monte Carlo error is at most {errors.max():.3f}."


def _beside_print(rows: pd.DataFrame, table: int) -> pd.DataFrame:
    ours = rows["ours"].map(number)
    printed = rows["relation"].replace("=", "") + rows["published"].map(number) + marks(rows)
    both = pd.concat(
        [rows.assign(text=ours, source="ours"), rows.assign(text=printed, source="published")]
    )
    both = both.sort_index(kind="stable")
    if table not in scores.DISPERSION_TABLES:
        return _effect_size_layout(both, table, ["source"])
    return _dispersion_layout(both.assign(truth=both["population_value"]), table, ["source"])


def _on_all_conditions(results: Results, table: int) -> tuple[pd.DataFrame, str]:
    if table not in scores.DISPERSION_TABLES:
        rows = results.all_effect_sizes
        rows = rows[rows["parameter"].isin(FIXED_EFFECTS) == (table == 1)]
        constant = [name for name in FACTORS if results.conditions[name].nunique() == 1]
        rows = rows[~rows["effect"].isin(constant)]
        layout = _effect_size_layout(rows.assign(text=rows["eta_squared"].map(number)), table, [])
        ordinal = results.conditions.loc[results.conditions["categories"] > 2, FACTORS]
        crossed = len(ordinal) == ordinal.nunique().prod()
        caveat = "" if crossed else " The factors are not fully crossed, so their effects overlap."
        return layout, _precision(rows) + caveat
    parameter, side = scores.DISPERSION_TABLES[table]
    cells = results.summary.loc[results.summary["parameter"] == parameter]
    pooled = pool(cells, [*side, "random_effect_size", "estimator"])
    truth = cells.groupby("random_effect_size", observed=True)["truth"].first()
    pooled = pooled.join(truth, on="random_effect_size")
    rows = pd.concat(
        pooled.assign(statistic=name, text=pooled[name].map(number), mcse=pooled[f"{name}_mcse"])
        for name in ("mean", "sd")
    )
    return _dispersion_layout(rows, table, []), _precision(rows)


def _dispersion_layout(rows: pd.DataFrame, table: int, inner: list[str]) -> pd.DataFrame:
    side = [*scores.DISPERSION_TABLES[table][1], *inner]
    keys = [*side, "random_effect_size", "estimator"]
    sds = rows[rows["statistic"] == "sd"].set_index(keys)["text"].str.removeprefix("0")
    means = rows[rows["statistic"] == "mean"].join(sds.rename("spread"), on=keys)
    means["text"] += (" (" + means["spread"] + ")").where(means["spread"] != MISSING, "")
    truth = dict(zip(means["random_effect_size"], means["truth"], strict=True))

    def title(size: str) -> str:
        return f"{variance_heading(size)}: true SD {truth[size]:.2f}"

    return spread(means, side, {"random_effect_size": title, "estimator": label})


def _effect_size_layout(rows: pd.DataFrame, table: int, inner: list[str]) -> pd.DataFrame:
    rows = rows.assign(
        contrast=rows["contrast"].map(scores.CONTRASTS),
        effect=rows["effect"].map(scores.effect_name),
    )
    if table == 1:
        return spread(rows, ["contrast", "effect"], dict.fromkeys(["parameter", *inner], heading))
    sizes = list(rows["random_effect_size"].unique())
    rows = rows.sort_values("random_effect_size", key=lambda s: s.map(sizes.index), kind="stable")
    return spread(
        rows,
        ["contrast", "effect", *inner],
        {"random_effect_size": variance_heading, "parameter": heading},
    )


def show_agreement(results: Results, tables: list[int]) -> None:
    """Plot our numbers against those of some of Tables 3-6."""
    rows = pd.concat([scores.scored_table(results, table) for table in tables])
    show_against_published(rows, f"Tables {in_words(tables)}")

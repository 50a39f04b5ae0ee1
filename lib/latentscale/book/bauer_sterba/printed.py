"""Tables 1-6 in the paper's layout, with each printed number beside ours."""

import pandas as pd

from latentscale.book.agreement import show_against_published
from latentscale.book.bauer_sterba import scores
from latentscale.book.bauer_sterba.design import ESTIMATORS, FACTORS
from latentscale.book.bauer_sterba.results import ESTIMATES, SPREADS, Results, effect_sizes
from latentscale.book.bauer_sterba.tables import fits_behind, spread, variance_heading
from latentscale.book.display import MISSING, in_words, number, say, show_table
from latentscale.book.looks import capital, label
from latentscale.book.scoring import marks, marks_key
from latentscale.book.wording import grouped, heading
from latentscale.book.yours import each_change, stacked
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study.measures import pool

NONE_COMPARABLE = "None of these results can be compared with the published ones"


def show_printed_table(results: Results, table: int, subject: str) -> None:
    """Show one of Tables 1-6 beside print, with a further line for each change of the reader's."""
    rows = scores.scored_table(results, table)
    caption = f"Table {table}. {subject}, in the paper's conditions."
    if (compared := rows[rows["ours"].notna()]).empty:
        say(
            f"**Table {table}.** {NONE_COMPARABLE}: for no entry do they hold all of the "
            "paper's conditions."
        )
        lines = _lines(results, table).assign(source="ours")
        caption = f"Table {table}b. {subject}, in the {len(results.conditions)} conditions run."
        caption += f" {_precision(lines)}"
    else:
        lines = _beside_print(rows)
        caption += f" {_precision(compared)}{marks_key(rows)}"
    if len(yours := _your_lines(results, table)):
        lines = pd.concat([lines, yours]).astype({"estimator": str} if "estimator" in yours else {})
        caption += f" {fits_behind(yours, 'entry of yours')} {_errors(yours, 'Their')}"
    layout = _dispersion_layout if table in scores.DISPERSION_TABLES else _effect_size_layout
    show_table(layout(lines, table), caption)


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
    return f"{fits_behind(rows, 'entry')} {_errors(rows, 'Its')}".strip()


def _errors(rows: pd.DataFrame, whose: str) -> str:
    errors = rows["mcse"].dropna()
    return f"{whose} Monte Carlo error is at most {errors.max():.3f}." if len(errors) else ""


def _beside_print(rows: pd.DataFrame) -> pd.DataFrame:
    printed = rows["relation"].replace("=", "") + rows["published"].map(number) + marks(rows)
    lines = {"published": printed, "ours": rows["ours"].map(number)}
    both = pd.concat(rows.assign(text=text, source=name) for name, text in lines.items())
    return both.sort_index(kind="stable").rename(columns={"population_value": "truth"})


def _lines(results: Results, table: int) -> pd.DataFrame:
    if table in scores.DISPERSION_TABLES:
        return _dispersions(results.summary, table)
    return _effect_sizes(results.effect_sizes, results.conditions, table)


def _your_lines(results: Results, table: int) -> pd.DataFrame:
    """A change to a factor that the table shows gets its own row or column."""
    if not results.yours:
        return pd.DataFrame()
    if table in scores.DISPERSION_TABLES:
        shown = [*scores.DISPERSION_TABLES[table][1], "random_effect_size"]
        changes = each_change(results.your_summary, shown)
        return stacked(_dispersions(own, table).assign(source=mark) for mark, own in changes)
    rows = results.yours.rows(
        columns=ESTIMATES, parameters=FIXED_EFFECTS if table == 1 else SPREADS
    )
    return stacked(
        _effect_sizes(effect_sizes(own), own, table).assign(source=mark)
        for mark, own in each_change(
            rows[rows["estimator"].isin(ESTIMATORS)], ["random_effect_size"] * (table == 2)
        )
    )


def _effect_sizes(rows: pd.DataFrame, conditions: pd.DataFrame, table: int) -> pd.DataFrame:
    rows = rows[rows["parameter"].isin(FIXED_EFFECTS) == (table == 1)]
    constant = [name for name in FACTORS if conditions[name].nunique() == 1]
    rows = rows[~rows["effect"].isin(constant) & rows["eta_squared"].notna()]
    return rows.assign(text=rows["eta_squared"].map(number))


def _dispersions(summary: pd.DataFrame, table: int) -> pd.DataFrame:
    parameter, side = scores.DISPERSION_TABLES[table]
    cells = summary.loc[summary["parameter"] == parameter]
    pooled = pool(cells, [*side, "random_effect_size", "estimator"])
    truth = cells.groupby("random_effect_size", observed=True)["truth"].first()
    pooled = pooled.join(truth, on="random_effect_size")
    return pd.concat(
        pooled.assign(statistic=name, text=pooled[name].map(number), mcse=pooled[f"{name}_mcse"])
        for name in ("mean", "sd")
    )


def _dispersion_layout(rows: pd.DataFrame, table: int) -> pd.DataFrame:
    """A block of rows is a true SD, so that a level whose values have changed gets a new one."""
    side = scores.DISPERSION_TABLES[table][1]
    sizes = rows["random_effect_size"].astype(str).str.capitalize()
    yours = ~rows["source"].isin(["ours", "published"])
    blocks = sizes + rows["truth"].map(", true SD {:.2f}".format)
    blocks += (", " + rows["source"]).where(yours, "")
    rows = rows.assign(variances=blocks, source=rows["source"].mask(yours, "ours"))
    keys = ["variances", *side, "estimator", "source"]
    sds = rows[rows["statistic"] == "sd"].set_index(keys)["text"].str.removeprefix("0")
    means = rows[rows["statistic"] == "mean"].join(sds.rename("spread"), on=keys)
    means["text"] += (" (" + means["spread"] + ")").where(means["spread"] != MISSING, "")
    layout = spread(means, ["variances", *side], {"estimator": label, "source": capital})
    return grouped(grouped(layout), axis=1).rename_axis(index=["Variances", *map(heading, side)])


def _effect_size_layout(rows: pd.DataFrame, table: int) -> pd.DataFrame:
    rows = rows.assign(
        contrast=rows["contrast"].map(scores.CONTRASTS),
        effect=rows["effect"].map(scores.effect_name),
    )
    if table == 1:
        side, top = ["contrast", "effect"], {"parameter": heading, "source": capital}
    else:
        side = ["contrast", "effect", "source"]
        top = {"random_effect_size": variance_heading, "parameter": heading}
    return grouped(grouped(spread(rows, side, top)), axis=1)


def show_agreement(results: Results, tables: list[int]) -> None:
    """Plot our numbers against those of some of Tables 3-6."""
    rows = pd.concat([scores.scored_table(results, table) for table in tables])
    show_against_published(rows, f"Tables {in_words(tables)}")

"""The tables of the chapters on Veilahti's paper."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from latentscale.book.display import (
    MISSING,
    in_words,
    literal,
    number,
    say,
    show_table,
    span,
    with_error,
)
from latentscale.book.looks import capital
from latentscale.book.published import load_published
from latentscale.book.scoring import counted, marks, marks_key
from latentscale.book.veilahti import ratios
from latentscale.book.wording import in_layout, situation
from latentscale.statuses import CONVERGED
from latentscale.study.params import Study

FACTOR_NAMES = {
    "fitted_variance_ratio": "Fitted variances (9)",
    "error_sd": "Error SD (8)",
    "y_standardisation": "y-standardisation (6)",
    "sum_of_norms": "Sum of the norms",
    "weighted_average": "Weighted average",
}
VARIANCE_NAMES = {"variance_u": "Intercept variance", "variance_gamma": "Slope variance"}
_ESS_NAMES = {
    "hinctnta": "household income (hinctnta)",
    "gndr": "gender (gndr)",
    "chldhm": "children at home (chldhm)",
    "lr-scale": "left-right scale",
}
_NAMES = FACTOR_NAMES | {
    "latent_fixed_adjustment": "y*, fixed",
    "latent_mixed_adjustment": "y*, mixed",
    "rescaled_binary": "Rescaled binary",
    "sum_of_squared_differences": "Sum of squares",
    "percent": "Percent",
    "mean": "Mean",
    "min": "Min",
    "max": "Max",
    "sd": "SD",
    "se": "SE",
}


def side_by_side(
    entries: pd.DataFrame,
    down: Sequence[str],
    across: Sequence[str],
    yours: Mapping[str, pd.DataFrame],
) -> pd.DataFrame:
    """A scored table in the paper's order, with lines of ours and yours under each printed one."""
    words = {
        key: [_NAMES.get(v, situation({key: v}, [key])) for v in entries[key]]
        for key in (*down, *across)
    }
    labels = pd.DataFrame(words)
    decimals = entries.groupby(list(across))["decimals"].transform("median").astype(int)
    decimals = np.maximum(entries["decimals"], decimals)
    bound = entries["relation"].replace({"=": ""})

    def line(rows: pd.DataFrame) -> list[str]:
        """A small number gets the places that show its first digit, up to four."""
        first = -np.floor(np.log10(rows["ours"].abs().clip(lower=1e-4).fillna(1)))
        places = np.maximum(decimals, first).astype(int)
        errors = rows["mcse"].where(rows["mcse"] >= 0.5 * 10.0**-places)
        return list(map(with_error, rows["ours"], errors, places))

    lines = {
        "Published": bound
        + list(map(number, entries["value"], entries["decimals"]))
        + marks(entries),
        "Ours": line(entries),
    } | {capital(mark): line(rows) for mark, rows in yours.items()}
    side = labels[list(down)].agg(", ".join, axis=1)
    cells = pd.concat(
        labels[list(across)].assign(side=side, line=name, text=text) for name, text in lines.items()
    )
    cells = cells[cells["line"].isin(["Published", "Ours"]) | (cells["text"] != MISSING)]
    return in_layout(cells.sort_index(kind="stable"), ["side", "line"], across)


def show_scored(
    entries: pd.DataFrame,
    down: Sequence[str],
    across: Sequence[str],
    caption: str,
    yours: Mapping[str, pd.DataFrame] | None = None,
) -> None:
    """Show a table beside the published one, with what it rests on, and count its verdicts."""
    if counts := list(entries["n"].dropna()):
        caption += f" Each of our entries rests on {span(counts)} values."
    if entries["mcse"].notna().any():
        caption += " ± is one Monte Carlo error, left out where it rounds to zero."
    caption += marks_key(entries)
    if counts := [count for rows in (yours or {}).values() for count in rows["n"].dropna()]:
        caption += f" Each entry of yours rests on {span(counts)} values."
    show_table(side_by_side(entries, down, across, yours or {}), caption)
    if entries["verdict"].isin(["reproduced", "inconclusive", "differs"]).any():
        say(f"Of these {len(entries)} numbers, {counted(entries)}.")
    else:
        say(f"These numbers get no verdict. {literal(entries['reason'].mode()[0])}")


def say_fits(results: pd.DataFrame) -> None:
    """Count the pairs of fits, and those that failed."""
    statuses = ratios.one_per_model(results)["status"].value_counts()
    lost = statuses.drop(list(CONVERGED), errors="ignore").sum()
    text = f"Of {statuses.sum():,} pairs of a binary and a linear fit, "
    text += f"{lost:,} failed and are left out." if lost else "none failed."
    if boundary := statuses.get("boundary", 0):
        text += f" The {boundary:,} with a variance or correlation on the boundary are kept."
    say(text)


def both_ways(captioned: pd.DataFrame, inverted: pd.DataFrame) -> pd.DataFrame:
    """Table 8's means as published, and ours with the ratio either way up."""
    one, other = (t[t["statistic"] == "mean"].set_index("effect") for t in (captioned, inverted))
    columns = {
        "Published": one["value"],
        "Binary ÷ linear": one["ours"],
        "Linear ÷ binary": other["ours"],
    }
    table = pd.DataFrame(columns).rename_axis(None)
    gaps = table.drop(columns="Published").sub(table["Published"], axis=0).abs().mean()
    return pd.concat([table, gaps.rename("Mean distance from the published").to_frame().T])


def variables_table(study: Study) -> pd.DataFrame:
    """The paper's Table 1 beside the variables that a survey study puts in the same roles."""
    roles = {
        "outcomes": ["outcome"],
        "fixed effects": ["x"],
        "random effects": ["r_c", "r_b"],
        "higher level effects": ["z"],
    }

    def described(name: str) -> str:
        variable = study.settings["variables"][name]
        event = dict.fromkeys(f"{code:g}" for code in variable.get("event") or ())
        codes = f" = {' to '.join(event)}" if event else ""
        return f"{name.replace('_', ' ')} ({in_words(variable['columns'])}{codes})"

    listed = load_published("veilahti_2017_table1").replace(_ESS_NAMES)
    printed = listed.groupby("role")["variable"].agg("; ".join)
    ours = {
        role: "; ".join(
            described(str(name)) for factor in factors for name in study.factors[factor]
        )
        for role, factors in roles.items()
    }
    return pd.DataFrame({"Published": printed, "Ours": ours}).reindex(list(roles))


def say_combinations(study: Study) -> None:
    """Say which of a survey study's combinations the current profile holds."""
    run = pd.DataFrame(condition.levels for condition in study.select().conditions)
    if len(run) == len(study.conditions):
        say(f"This build runs all {len(run)} combinations.")
        return
    used = in_words(literal(name).replace("\\_", " ") for name in pd.unique(run.to_numpy().ravel()))
    say(
        f"This build runs {len(run)} of the {len(study.conditions)} combinations, which between "
        f"them use {used}. `make book PROFILE=paper` runs them all."
    )

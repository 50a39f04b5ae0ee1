"""Veilahti's Tables 2-9 as printed, each number with ours beside it."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from latentscale.book.published import load_published
from latentscale.book.veilahti import ratios
from latentscale.book.veilahti.pairs import ADJUSTMENTS, CONSTANT, FULL, VARIANCES
from latentscale.book.veilahti.simulated import INDEPENDENT, ORTHOGONAL, SUBMODEL
from latentscale.book.veilahti.survey import INTERCEPTS
from latentscale.book.wording import situation

ONE_LEVEL_KEYS = ("distribution", "coefficient", "kept", "replication")
TWO_LEVEL_KEYS = ("contexts", "context_size", "distribution", "replication", "estimator")
COMBINATION = ("outcome", "x", "r_c", "r_b", "z")
SURVEY_KEYS = (*COMBINATION, "replication", "estimator", "setting", "submodel")
"""The columns that tell one constructed y* from another and, in the survey, one model."""

SMALL, LARGE = 60, 600
"""The paper's context sizes."""

EXCHANGED = {"error_sd": "y_standardisation", "y_standardisation": "error_sd"}
"""Table 2 is impossible as labelled, and possible with these two labels exchanged."""

_U, _GAMMA = VARIANCES
_KINDS = (("x2", "x3"), ("x1",), ("x6", "x7"), (CONSTANT,), (_U,), (_GAMMA,))
_LOWEST, _BEHIND, _HIGHER = (
    "lowest level fixed effect",
    "fixed effect behind a random effect",
    "higher level fixed effect",
)
_EFFECTS = {  # what each table calls each of the _KINDS
    4: ("lower level beta", "lower level beta", "higher level beta", None,
        "higher level residual u", "random gamma"),
    5: (_LOWEST, _BEHIND, _HIGHER, "constant", "residual u", "random effect gamma"),
    6: (_LOWEST, _BEHIND, _HIGHER, None, "residual term u", "random parameter gamma"),
    7: (_LOWEST, "fixed part of a random effect", _HIGHER, "constant", "residual u",
        "random effect gamma"),
}  # fmt: skip


def table_2(results: pd.DataFrame) -> pd.DataFrame:
    """How near each scale factor brings the binary submodel to the linear one.

    Our factors (6) and (8) each stand beside the row that is printed for the other.
    """
    rows = ratios.by_scale_factor(results[results["submodel"] == SUBMODEL], ONE_LEVEL_KEYS)
    rows["scale_factor"] = rows["scale_factor"].replace(EXCHANGED)
    return _beside(2, rows, ["scale_factor"]).assign(decimals=4)  # a minimum is printed as 0


def table_3(results: pd.DataFrame) -> pd.DataFrame:
    """The first orthogonal effect in the rescaled binary submodel, in percent of the full one."""
    rows = ratios.submodel_over_full(results, ORTHOGONAL, ONE_LEVEL_KEYS, binary=True)
    return _beside(3, rows[rows["parameter"] == "x1"], ["distribution"])


def table_4(results: pd.DataFrame) -> pd.DataFrame:
    """How much the estimates move when y* is drawn again, under the mixed adjustment."""
    return _beside(4, mixed_redraws(results), ["effect", "context_size"])


def mixed_redraws(results: pd.DataFrame) -> pd.DataFrame:
    """The movements behind Table 4."""
    mixed = results[results["estimator"] == "latent-mixed"]
    full = mixed[mixed["submodel"] == FULL]
    levels = _with_effects(full.assign(value=ratios.as_denominator(full, full["estimate"])), 4)
    changes = ratios.submodel_over_full(mixed, INDEPENDENT, [*TWO_LEVEL_KEYS, "draw"], binary=False)
    names = {_U: "change of u across models", _GAMMA: "change of gamma across models"}
    changes["effect"] = changes["parameter"].astype(str).map(names)
    parts = [ratios.between_redraws(part, TWO_LEVEL_KEYS) for part in (levels, changes)]
    return pd.concat(parts, ignore_index=True)


def fixed_redraws(results: pd.DataFrame) -> pd.DataFrame:
    """The same movement for the full model under the fixed adjustment, which should be none."""
    rows = results[(results["estimator"] == "latent-fixed") & (results["submodel"] == FULL)]
    return ratios.between_redraws(rows.assign(value=rows["estimate"]), TWO_LEVEL_KEYS)


def table_5(results: pd.DataFrame) -> pd.DataFrame:
    """The linear full model in percent of the probit full model."""
    rows = _with_effects(ratios.latent_over_binary(first_draws(results)), 5)
    return _beside(5, rows, ["effect", "adjustment", "context_size"])


def table_6(results: pd.DataFrame) -> pd.DataFrame:
    """The submodel without x3 in percent of the full model, by each of three methods."""
    rows = independent_effects(results)
    large = rows[(rows["context_size"] == LARGE) & (rows["effect"] == _HIGHER)]
    parts = [
        rows[rows["context_size"] == SMALL],
        large.assign(effect=f"{_HIGHER} (large contexts)"),
    ]
    return _beside(6, pd.concat(parts), ["effect", "method"])


def independent_effects(results: pd.DataFrame) -> pd.DataFrame:
    """The percentages behind Table 6, each with its `method` and `effect`."""
    results = first_draws(results)
    latent = ratios.submodel_over_full(results, INDEPENDENT, TWO_LEVEL_KEYS, binary=False)
    latent["method"] = "latent_" + latent["adjustment"] + "_adjustment"
    binary = ratios.submodel_over_full(results, INDEPENDENT, TWO_LEVEL_KEYS, binary=True)
    binary = binary[binary["adjustment"] == "mixed"].assign(method="rescaled_binary")
    return _with_effects(pd.concat([latent, binary], ignore_index=True), 6)


def table_7(results: pd.DataFrame) -> pd.DataFrame:
    """The rescaled probit submodels in percent of the linear ones."""
    rows = first_draws(results)
    rows = ratios.binary_over_latent(rows[rows["submodel"] != FULL])
    return _beside(7, _with_effects(rows, 7), ["effect", "adjustment", "context_size"])


def table_8(results: pd.DataFrame, estimator: str = "latent-mixed") -> pd.DataFrame:
    """The survey's rescaled binary estimates in percent of the linear ones, by kind of effect."""
    return _beside(8, survey_percentages(results, estimator), ["effect"])


def table_8_inverted(results: pd.DataFrame) -> pd.DataFrame:
    """Table 8 if its ratios are linear over binary, against the order of its caption's words."""
    return _beside(8, survey_percentages(results, inverted=True), ["effect"])


def table_9(results: pd.DataFrame, estimator: str = "latent-mixed") -> pd.DataFrame:
    """The same by submodel, for the coefficients of the random-intercept setting."""
    rows = survey_percentages(results[results["setting"] == INTERCEPTS], estimator)
    rows = rows[~rows["parameter"].isin(VARIANCES)]
    percent = rows.groupby(list(SURVEY_KEYS), observed=True)["value"].mean().reset_index()
    squares = ratios.squared_differences(rows, SURVEY_KEYS, ratios.scale_factor(rows))
    parts = [
        percent.assign(measure="percent"),
        squares.assign(measure="sum_of_squared_differences"),
    ]
    return _beside(9, pd.concat(parts), ["submodel", "measure"])


TABLES: dict[int, Any] = dict(
    enumerate((table_2, table_3, table_4, table_5, table_6, table_7, table_8, table_9), start=2)
)


def survey_percentages(
    results: pd.DataFrame, estimator: str = "latent-mixed", inverted: bool = False
) -> pd.DataFrame:
    """Every parameter's rescaled binary estimate in percent of the linear one, and its `effect`."""
    rows = results[(results["estimator"] == estimator) & results["converged"]]
    ratio = ratios.latent_over_rescaled if inverted else ratios.binary_over_latent
    return ratio(rows).assign(effect=rows["parameter"].astype(str).map(survey_effect))


def survey_effect(parameter: str) -> str:
    """The row of Table 8 to which a parameter belongs."""
    roles = parameter.split(":")
    kind = "binary" if "r_b" in roles else "continuous"
    if len(roles) > 1:
        within = f"interaction with a {kind} random effect"
        return "cross-level interaction" if "z" in roles else within
    return {
        CONSTANT: "constant",
        "x": "fixed effect",
        "z": "higher level fixed effect",
        _U: "higher level residual u",
        _GAMMA: "random effect gamma",
    }.get(parameter, f"fixed part of a {kind} random effect")


def first_draws(results: pd.DataFrame) -> pd.DataFrame:
    """One y* for each two-level sample and `adjustment`."""
    rows = results[(results["draw"] == 1) & results["estimator"].isin(list(ADJUSTMENTS))]
    return rows.assign(adjustment=rows["estimator"].astype(str).map(ADJUSTMENTS).astype(str))


def _with_effects(rows: pd.DataFrame, table: int) -> pd.DataFrame:
    kinds = zip(_KINDS, _EFFECTS[table], strict=True)
    names = {parameter: effect for parameters, effect in kinds for parameter in parameters}
    return rows.assign(effect=rows["parameter"].astype(str).map(names))


def _beside(table: int, rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The printed table with our statistics of the `value` of `rows`, and each entry's name."""
    keys = [*by, "statistic"]
    printed = load_published(f"veilahti_2017_table{table}")
    ours = ratios.describe(rows, by).astype(printed[keys].dtypes)
    entries = printed.merge(ours, how="left", on=keys)
    names = [_name(row) for row in entries[keys].to_dict("records")]
    return entries.assign(entry=names, kind=list(map(_kind, entries.to_dict("records"))))


def _kind(entry: dict) -> str:
    """The scorecard's kind of number."""
    if entry["statistic"] in ("sd", "se") or not entry["measure"].startswith("percent"):
        return "spread"
    random = re.search("residual|gamma", entry.get("effect", ""))
    return "variance percent" if random else "percent"


def _name(keys: dict) -> str:
    *where, _ = keys
    text, statistic = situation(keys, where), keys["statistic"]
    if (factor := keys.get("scale_factor")) in EXCHANGED:
        text += f" (taken as {EXCHANGED[factor]})"
    return f"{text if 'submodel' in keys else text.replace('_', ' ')}: {statistic}".replace(
        "sum_of_squared_differences", "sum of squares"
    )

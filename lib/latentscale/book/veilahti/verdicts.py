"""The computed sentences of the chapters on Veilahti's paper, as Markdown."""

import pandas as pd

from latentscale.book.display import in_words, literal, number, with_error
from latentscale.book.looks import label
from latentscale.book.veilahti import entries, ratios
from latentscale.book.veilahti.pairs import ADJUSTMENTS, FULL, VARIANCES
from latentscale.book.veilahti.tables import FACTOR_NAMES
from latentscale.study.params import Study


def mean_of(rows: pd.DataFrame, values: pd.Series, digits: int = 2) -> str:
    """The mean of `values` with its Monte Carlo error."""
    mean = ratios.overall(rows, values)
    return with_error(mean.get("ours", float("nan")), mean.get("mcse", float("nan")), digits)


def best_factor(table_2: pd.DataFrame) -> str:
    """The factors' order by mean sum of squares, ours and the paper's."""
    means = _statistic(table_2, "mean").set_index("scale_factor").rename(index=FACTOR_NAMES)
    ours, printed = (list(means[name].sort_values().index) for name in ("ours", "value"))
    first = "as in the paper" if ours[0] == printed[0] else "unlike in the paper"
    gap = means["ours"] - means["ours"].min()
    close = [name for name in ours[1:] if gap[name] < means.loc[name, "mcse"]]
    return (
        f"**{ours[0]} has the lowest mean, {first}.**"
        + (f" Within one Monte Carlo error of it: {in_words(close)}." if close else "")
        + f"\n\n- Our order, best first: {'; '.join(ours)}.\n- The paper's: {'; '.join(printed)}."
    )


def orthogonal_effects(table_3: pd.DataFrame) -> str:
    """Whether the rescaled binary model errs on average or from sample to sample."""
    bias = (_statistic(table_3, "mean")["ours"] - 100).abs().max()
    spread = _statistic(table_3, "sd")["ours"]
    kind = "noise and not bias" if bias < spread.min() / 2 else "bias as well as noise"
    return (
        f"**Rescaling adds {kind}.** Its means are within {number(bias, 2)} points of 100, and its "
        f"SD reaches {number(spread.max(), 1)} points. A change of that size between two rescaled "
        "models can appear where nothing at all is mediated."
    )


def redraws(results: pd.DataFrame, table_4: pd.DataFrame) -> str:
    """Whether the fixed adjustment is deterministic, and changes steadier than levels."""
    moved = entries.fixed_redraws(results)["value"].abs().max()
    if pd.isna(moved):
        return "Drawing y\\* only once shows nothing about the variation between draws."
    ours = table_4.pivot(index="context_size", columns="effect", values="ours").dropna()
    steadier = pd.concat(
        [
            ours["change of u across models"] < ours["higher level residual u"],
            ours["change of gamma across models"] < ours["random gamma"],
        ]
    )
    extent = "only by rounding error" if moved < 1e-6 else f"by up to {number(moved, 6)}%"
    return (
        f"Under the fixed adjustment the estimates moved {extent}. Under the mixed "
        "one, the paper claims that a change between models is steadier than the variance itself, "
        f"as both models share one draw. That holds in {steadier.sum()} of {len(steadier)} cases."
    )


def shrinkage(recovered: pd.DataFrame) -> str:
    """What each construction recovers of the random intercept's variance in the smallest size."""
    size = recovered["context_size"].min()
    rows = recovered[(recovered["context_size"] == size) & (recovered["parameter"] == VARIANCES[0])]
    means = rows.groupby("estimator", observed=True)["value"].agg(["mean", "sem"])
    parts = [
        f"{with_error(mean, sem, 1)}% ({label(name).lower()})"
        for name, mean, sem in means.itertuples()
    ]
    return f"**In contexts of {size}, the intercept's variance comes back at {in_words(parts)}.**"


def steadier(table_6: pd.DataFrame) -> str:
    """For how many effects the linear models vary less than the rescaled binary one."""
    sds = _statistic(table_6, "sd").pivot(index="effect", columns="method", values="ours").dropna()
    wins = sds.drop(columns="rescaled_binary").max(axis=1) < sds["rescaled_binary"]
    return (
        "The paper claims that linear models of y\\* keep closer to 100 than rescaled binary ones. "
        f"**Both adjustments have the smaller SD for {wins.sum()} of {len(wins)} kinds of effect.**"
    )


def combinations_run(study: Study) -> str:
    """Which of a survey study's combinations the current profile holds."""
    run = pd.DataFrame(condition.levels for condition in study.select().conditions)
    if len(run) == len(study.conditions):
        return f"This build runs all {len(run)} combinations."
    groups = run.groupby(["outcome", "r_c", "r_b"], sort=False).size()
    parts = [f"{outcome} with {r_c} and {r_b} ({n})" for (outcome, r_c, r_b), n in groups.items()]
    return (
        f"This build runs {len(run)} of the {len(study.conditions)} combinations, counting the "
        f"choices of *x* and *z* in brackets: {literal('; '.join(parts).replace('_', ' '))}. "
        "`make book PROFILE=paper` runs them all."
    )


def survey_variances(results: pd.DataFrame) -> str:
    """Whether the binary models give the lower random-intercept variances, as in the paper."""
    means = {}
    for name, adjustment in ADJUSTMENTS.items():
        rows = entries.survey_percentages(results, name)
        means[adjustment] = rows.loc[rows["parameter"] == VARIANCES[0], "value"].mean()
    full = ratios.latent_over_binary(results[results["estimator"] == "latent-mixed"])
    kept = full.loc[full["parameter"] == VARIANCES[0], "value"].mean()
    if pd.isna(means["mixed"]):
        return "No random-intercept variance is large enough to give a ratio."
    return (
        "In the paper the binary models give the lower variances. **Here they give the "
        f"{'lower' if means['mixed'] < 100 else 'higher'} ones:** for the random intercept, "
        f"{number(means['mixed'], 0)}% of the linear estimate under the mixed adjustment and "
        f"{number(means['fixed'], 0)}% under the fixed one. In the full models, where nothing "
        f"needs rescaling, the mixed adjustment keeps {number(kept, 0)}% of the binary variance."
    )


def survey_submodels(table_9: pd.DataFrame) -> str:
    """Where the two approaches part most, against the full model."""
    sds = _statistic(table_9, "sd").query("measure == 'percent'").set_index("submodel")["ours"]
    if sds.isna().all():
        return "There are too few combinations to compare the submodels."
    return (
        "The paper finds that the approaches part as more terms are omitted. Our SD is "
        f"{number(sds[FULL], 1)} for the full model, and largest for the submodel "
        f"“{literal(sds.idxmax())}”, at {number(sds.max(), 1)}."
    )


def _statistic(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table[table["statistic"] == name]

"""The figures of the chapters on Veilahti's paper."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentscale.arrays import Ints
from latentscale.book.findings import Findings, select
from latentscale.book.looks import draw, finished, looks, reference_line
from latentscale.book.veilahti import arguments, entries, ratios
from latentscale.book.veilahti.pairs import FULL, VARIANCES
from latentscale.book.veilahti.simulated import SUBMODEL
from latentscale.book.veilahti.tables import FACTOR_NAMES
from latentscale.comparison.propensity import Propensity
from latentscale.estimators import LINKS
from latentscale.plotting import BLUE, INK, ORANGE, SKY, panels


def construction_steps(built: Propensity, y: Ints, link: str) -> Figure:
    """The four steps from a fitted model to y*, with each row coloured by its outcome."""
    figure, axes = panels(2, 2, height=6.0)
    uniform, error, adjusted, latent = axes.ravel()
    probability = LINKS[link].cdf(built.predictor)
    for outcome, colour, marker in ((0, ORANGE, "o"), (1, BLUE, "+")):
        rows = y == outcome
        look = {"s": 9, "color": colour, "marker": marker, "linewidths": 0.7 * outcome}
        uniform.scatter(probability[rows], built.quantile[rows], label=f"y = {outcome}", **look)
        adjusted.scatter(built.error[rows], (built.adjusted - built.error)[rows], **look)
        latent.scatter(built.predictor[rows], built.values[rows], **look)
    uniform.plot([0, 1], [1, 0], color=INK, linewidth=0.8)
    error.hist(
        [built.error[y == 0], built.error[y == 1]],
        30,
        stacked=True,
        density=True,
        color=[ORANGE, BLUE],
    )
    grid = np.linspace(built.error.min(), built.error.max(), 100)
    error.plot(grid, LINKS[link].pdf(grid), color=INK)
    reference_line(adjusted)
    reference_line(latent)
    uniform.set(title="1. Draw q on y's side of 1 − p", xlabel="Fitted probability p", ylabel="q")
    error.set(title="2. Turn q into an error", xlabel="e*", ylabel="Density")
    adjusted.set(title="3. Adjust it a little", xlabel="e*", ylabel="Adjusted error minus e*")
    latent.set(title="4. Add the fitted predictor", xlabel="Fitted linear predictor", ylabel="y*")
    return finished(figure)


def factor_errors(study: str) -> Figure:
    """Table 2's sum of squares for the paper's three main factors, by the predictors' effect."""

    def squares(results: pd.DataFrame) -> pd.DataFrame:
        rows = ratios.by_scale_factor(select(results, submodel=SUBMODEL), entries.ONE_LEVEL_KEYS)
        rows = select(rows, scale_factor=list(FACTOR_NAMES)[:3])
        return rows.assign(estimator=rows["scale_factor"].map(FACTOR_NAMES))

    means = arguments.values(study, squares).beside(["distribution", "coefficient"], ["value"])
    groups = means.groupby("distribution", observed=True)
    figure, axes = panels(1, groups.ngroups, sharey=True)
    for panel, (name, group) in zip(axes[0], groups, strict=True):
        _lines(panel, group, "coefficient", list(FACTOR_NAMES.values())[:3])
        panel.set(title=f"{name.capitalize()} predictors", xlabel="", ylabel="Mean sum of squares")
        panel.set_xticks(group["coefficient"].unique())
    return finished(figure, "True coefficient of each predictor")


def recovered_variances(results: pd.DataFrame) -> pd.DataFrame:
    """The linear full model's variances against the probit's, a row for each sample.

    A group's mean `value` is its ratio of means in percent, which a variance near zero cannot
    upset, and the standard error of that mean is the ratio's by the delta method.
    """
    wanted = (results["submodel"] == FULL) & results["parameter"].isin(VARIANCES)
    rows = results[wanted & results["converged"] & (results["draw"] == 1)]
    groups = rows.groupby(["context_size", "estimator", "parameter"], observed=True)
    probit = groups["binary"].transform("mean")
    ratio = groups["estimate"].transform("mean") / probit
    return rows.assign(value=100 * (ratio + (rows["estimate"] - ratio * rows["binary"]) / probit))


def recovered(study: str, parameter: str) -> Findings:
    """One variance's `recovered_variances` in a study."""
    return arguments.values(
        study, lambda rows: select(recovered_variances(rows), parameter=parameter)
    )


def shrinkage(study: str) -> Figure:
    """`recovered_variances` by context size."""
    figure, axes = panels(1, 2, height=3.7, sharey=True)
    titles = ("Random intercept", "Random slope")
    for panel, parameter, title in zip(axes[0], VARIANCES, titles, strict=True):
        means = recovered(study, parameter).beside(["context_size"], ["value"])
        sizes = means["context_size"].unique()
        _lines(panel, means, "context_size", means["estimator"])
        reference_line(panel, 100)
        panel.set(title=title, xscale="log", xlabel="", ylabel="Variance recovered (%)")
        panel.set_xticks(sizes, map(str, sizes))
        panel.minorticks_off()
    return finished(figure, "Cluster size")


def survey_spread(rows: pd.DataFrame, table_8: pd.DataFrame) -> Figure | None:
    """The percentages behind Table 8, with the printed means."""
    if rows.empty:
        return None
    figure, axes = panels(height=4.6)
    panel, means = axes[0, 0], table_8[table_8["statistic"] == "mean"]
    order = list(means["effect"])
    sns.boxplot(
        rows, x="value", y="effect", order=order, whis=(5, 95), showfliers=False, color=SKY,
        width=0.55, label="Ours: quartiles, 5% and 95%", ax=panel,
    )  # fmt: skip
    panel.plot(
        means["value"], order, "x", color=INK, markersize=7, label="Published mean", zorder=3
    )
    panel.axvline(100, color=INK, linewidth=0.8)
    panel.set(xlabel="Rescaled binary estimate, % of the linear one", ylabel="")
    return finished(figure)


def _lines(panel: Axes, means: pd.DataFrame, x: str, estimators: Iterable[str]) -> None:
    for name, look in looks(estimators).items():
        line = select(means, estimator=name)
        draw(panel, line[x], line, "mean", look)

"""The fitted model that users hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentscale.arrays import Floats
from latentscale.errors import ModelError
from latentscale.inference import (
    contrasts,
    drawing,
    hypotheses,
    marginal_means,
    margins,
    prediction,
    proportional,
    rescaled,
    robust,
    slopes,
    tables,
)
from latentscale.inference.about import About
from latentscale.inference.drawing import Seed
from latentscale.inference.parameters import Parameters
from latentscale.inference.probabilities import Kind
from latentscale.inference.report import fit_dict, fit_summary
from latentscale.inference.summary import Summary, printable
from latentscale.uncertainty.intervals import check_alpha

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Parameters):
    """A fitted model, as `latentscale.fit` returns it. It does not change, and can be pickled.

    Intervals for coefficients, thresholds and predictions are Wald intervals, each on its own
    degrees of freedom. `alpha=0.05` gives 95% intervals. A notebook shows the figure that a
    `plot_` method returns, and the figure's `savefig` writes it to a file. Each takes `labels`, as
    `table` does. Given a matplotlib axis as `ax`, a plot of one panel draws on it and returns it.

    Attributes
    ----------
    design : Design
        The model's arrays, their names, and the rows used and dropped.
    estimate : Estimate
        The estimator's own result, as arrays. Its errors are asymptotic and model-based.
    sampling : Sampling
        How its errors are found, which `inference` and `clustered_by` tell.
    points : int or None
        The quadrature points that were asked for. `record.points` has those that were used.
    clustered_by : str or None
        What the standard errors are robust to, after `robust`.
    """

    _limits: dict[float, tuple[Floats, ...]] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"<Fit: {printable(self.formula)}; {self.family}, {self.method}, n = {self.nobs:,}>"

    # Tables

    def summary(self, alpha: float = 0.05, *, profile: bool = True) -> Summary:
        """The whole fit, to print as text or to show as HTML in a notebook.

        `profile=False` leaves out the intervals of the variance components, which take about as
        long as the fit.
        """
        return fit_summary(self, self.tidy(alpha, profile=profile), alpha, profile)

    def tidy(self, alpha: float = 0.05, *, profile: bool = True) -> pd.DataFrame:
        """One row per parameter.

        The columns are `component` ("fixed", "threshold", "nominal", "scale", "sd" or
        "correlation"), `group`, `term`, `estimate`, `se`, `z`, `p_value`, `ci_low` and `ci_high`.
        `z` is the estimate over its error, which small-sample inference refers to Student's t.
        """
        return tables.tidy(self, self.variance_components(alpha, profile=profile), alpha)

    def to_dict(self, alpha: float = 0.05, *, profile: bool = True) -> dict[str, Any]:
        """The fit in plain types, ready for `json.dumps`. What is undefined is None."""
        return fit_dict(self, self.tidy(alpha, profile=profile), alpha)

    odds_ratios = tables.odds_ratios

    def variance_components(self, alpha: float = 0.05, *, profile: bool = True) -> pd.DataFrame:
        """SDs and correlations of the random effects, with profile-likelihood intervals.

        The intervals respect the boundary: they can end at an SD of 0 or a correlation of 1.
        Small-sample inference takes them from the restricted likelihood, which lies higher than
        ML's when clusters are few. Quasi-likelihood and penalised fits get none, and nor does
        the residual SD of a linear model. A survey's are widened by its design effect.
        """
        check_alpha(alpha)
        limits = self._variance_limits(alpha) if profile else None
        table = tables.variance_table(self, limits, residual=self.design.problem.is_linear)
        return About.of(self, "Random effects", alpha=alpha).on(table)

    def _variance_limits(self, alpha: float) -> tuple[Floats, ...] | None:
        if self.can_profile and alpha not in self._limits:
            self._limits[alpha] = tables.variance_limits(self, alpha)
        return self._limits.get(alpha)

    cluster_effects = tables.cluster_effects
    cluster_slopes = slopes.cluster_slopes
    rescale = rescaled.rescale

    # Predictions

    predict = prediction.predict
    prediction_table = prediction.prediction_table
    average_predictions = margins.average_predictions
    marginal_effects = margins.marginal_effects
    contrast = margins.contrast
    means = marginal_means.means
    group_effects = marginal_means.group_effects

    # Tests and checks

    lr_test = hypotheses.lr_test
    wald_test = hypotheses.wald_test
    wald_tests = hypotheses.wald_tests
    linear_hypothesis = contrasts.linear_hypothesis
    proportional_odds_test = proportional.proportional_odds_test
    robust = robust.robust

    def simulate(
        self, draws: int = 1, *, new_clusters: bool = True, seed: Seed = None
    ) -> pd.DataFrame:
        """Outcomes drawn from the fit at the fitted rows, one column per draw.

        With `new_clusters=False` the clusters keep their predicted effects. A row of weight w
        appears w times.
        """
        if not isinstance(draws, int | np.integer) or draws < 1:
            raise ModelError(f"draws must be a whole number of at least 1, not {draws!r}.")
        self._check_one_set()
        problem, rows = drawing.expand(self.design.problem, draws)
        rng, effects = drawing.generator(seed), None if new_clusters else self.estimate.modes
        columns = [drawing.draw_outcome(problem, self.estimate, rng, effects) for _ in range(draws)]
        if self.categories:
            labels = pd.Index(self.categories)
            columns = [
                labels.to_numpy()[codes]
                if labels.dtype.kind in "biuf"
                else pd.Categorical.from_codes(codes, labels, ordered=True)
                for codes in columns
            ]
        return pd.DataFrame(dict(enumerate(columns)), index=self.design.cases.index[rows])

    def residuals(self, kind: Kind = "population", *, seed: Seed = 0) -> pd.Series:
        """Randomised quantile residuals (Dunn and Smyth, 1996), one per observation.

        If the model is right they are standard normal, though correlated within a cluster.
        With `kind="cluster"` they are taken about each cluster's predicted effects, which makes
        them a little too narrow in small clusters. A survey's allow for its weights.
        """
        self._check_one_set()
        values, rows = drawing.quantile_residuals(self.design.problem, self.estimate, seed, kind)
        return pd.Series(values, index=self.design.cases.index[rows], name="residual")

    # Plots. They import matplotlib, which takes as long as all the rest, only when called.

    def plot_predictions(
        self,
        variable: str,
        *,
        by: str | None = None,
        category: Any = None,
        kind: Kind = "population",
        alpha: float = 0.05,
        labels: Mapping[str, str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure | Axes":
        """Average predictions along a predictor, with a line for each level of `by`.

        A number in `by` is set to its quartiles. An ordinal outcome has a line for each category,
        and so a panel for each level, unless `category` names one category, or a list to sum.
        """
        from latentscale.inference import plots

        found = plots.predictions(self, variable, by, kind)
        return found.plot(category=category, alpha=alpha, labels=labels, ax=ax)

    def plot_clusters(
        self,
        group: str | None = None,
        alpha: float = 0.05,
        *,
        slope: str | None = None,
        labels: Mapping[str, str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure | Axes":
        """The clusters' effects in rank order, or their `cluster_slopes` of one predictor."""
        from latentscale.inference import plots

        if slope is None:
            return plots.clusters(self.cluster_effects(group, alpha), labels, ax)
        return plots.clusters(self.cluster_slopes(slope, group, alpha), labels, ax)

    def plot_coefficients(
        self,
        alpha: float = 0.05,
        *,
        odds_ratios: bool = False,
        labels: Mapping[str, str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure | Axes":
        """The coefficients, or their odds ratios, with intervals."""
        from latentscale.inference import plots

        return plots.coefficients(self, alpha, odds_ratios, labels, ax)

    def plot_residuals(
        self,
        against: str | None = None,
        *,
        kind: Kind = "population",
        seed: Seed = 0,
        labels: Mapping[str, str] | None = None,
    ) -> "Figure":
        """`residuals` against normal quantiles, and against a predictor or the linear predictor."""
        from latentscale.inference import plots

        self._check_one_set()
        return plots.residuals(self, against, kind, seed, labels)

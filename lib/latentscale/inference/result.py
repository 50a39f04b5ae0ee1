"""The fitted model that users hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from latentscale.arrays import Floats
from latentscale.data.columns import as_list
from latentscale.errors import ModelError
from latentscale.inference import drawing, hypotheses, margins, prediction, robust, tables
from latentscale.inference.drawing import Seed
from latentscale.inference.hypotheses import ChiSquare
from latentscale.inference.parameters import Parameters
from latentscale.inference.probabilities import Kind
from latentscale.inference.profile import profile_limits
from latentscale.inference.proportional import proportional_odds_tests
from latentscale.inference.report import fit_dict, fit_summary
from latentscale.inference.rescaled import Rescaled, rescaled
from latentscale.inference.summary import Summary
from latentscale.uncertainty.intervals import check_alpha

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Parameters):
    """A fitted model, as `latentscale.fit` returns it. It does not change, and can be pickled.

    Intervals for coefficients, thresholds and predictions are Wald intervals on the normal
    distribution, whatever the method. `alpha=0.05` gives 95% intervals. A notebook shows the
    figure that a `plot_` method returns, and the figure's `savefig` writes it to a file.

    Attributes
    ----------
    design : Design
        The model's arrays, their names, and the rows used and dropped.
    estimate : Estimate
        The estimator's own result, as arrays.
    points : int or None
        The quadrature points that were asked for. `record.points` has those that were used.
    clustered_by : str or None
        What the standard errors are robust to, after `robust`.
    """

    _limits: dict[float, tuple[Floats, ...]] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"<Fit: {self.formula}; {self.family}, {self.method}, n = {self.nobs:,}>"

    # Tables

    def summary(self, alpha: float = 0.05, *, profile: bool = True) -> Summary:
        """The whole fit, to print as text or to show as HTML in a notebook.

        `profile=False` leaves out the intervals of the variance components, each of which costs
        about as much as two fits.
        """
        return fit_summary(self, self.tidy(alpha, profile=profile), alpha, profile)

    def tidy(self, alpha: float = 0.05, *, profile: bool = True) -> pd.DataFrame:
        """One row per parameter.

        The columns are `component` ("fixed", "threshold", "nominal", "sd" or "correlation"),
        `group`, `term`, `estimate`, `se`, `z`, `p_value`, `ci_low` and `ci_high`.
        """
        return tables.tidy(self, self.variance_components(alpha, profile=profile), alpha)

    def to_dict(self, alpha: float = 0.05, *, profile: bool = True) -> dict[str, Any]:
        """The fit in plain types, ready for `json.dumps`. What is undefined is None."""
        return fit_dict(self, self.tidy(alpha, profile=profile), alpha)

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """Odds ratios for a higher outcome, with intervals; for the logit link only.

        With random effects they compare two members of one cluster.
        """
        return tables.odds_ratios(self, alpha)

    def variance_components(self, alpha: float = 0.05, *, profile: bool = True) -> pd.DataFrame:
        """SDs and correlations of the random effects, with profile-likelihood intervals.

        The intervals respect the boundary: they can end at an SD of 0 or a correlation of 1.
        Quasi-likelihood and penalised fits maximise no likelihood, and get none. Nor does the
        residual SD of a linear model.
        """
        check_alpha(alpha)
        linear = self.family == "linear"
        if not (profile and self.can_profile):
            return tables.variance_table(self, None, residual=linear)
        if alpha not in self._limits:
            self._limits[alpha] = profile_limits(self.design.problem, self.estimate, alpha)
        return tables.variance_table(self, self._limits[alpha], residual=linear)

    def cluster_effects(self, group: str | None = None, alpha: float = 0.05) -> pd.DataFrame:
        """Predicted random effects, by cluster and term, with their uncertainty.

        `se` is the SD given the data, with the model's parameters taken as known. `group` can be
        left out if there is only one.
        """
        return tables.cluster_table(self, group, alpha)

    def rescale(self, variance: float = 1.0) -> Rescaled:
        """The estimates on the scale where the latent response has this variance (Bauer, 2006)."""
        return rescaled(self, variance)

    # Predictions

    def predict(self, data: Any = None, kind: Kind = "population") -> pd.DataFrame:
        """One column of probabilities per category; for a linear model, one of expected values.

        Parameters
        ----------
        data : DataFrame, optional
            By default the fitted rows. A row with a missing predictor gets NaN, and a level that
            the fit did not see is an error.
        kind : {"population", "typical", "cluster"}
            The random effects are integrated out, set to zero, or set to the predicted effects
            of the row's own clusters. Only the last needs the grouping columns, and it refuses
            a cluster that the fit did not see.
        """
        return prediction.predict(self, data, kind)

    def prediction_table(
        self, data: Any = None, kind: Kind = "population", alpha: float = 0.05
    ) -> pd.DataFrame:
        """`predict` with standard errors and intervals, one row per row of data and category.

        For a given cluster they include the uncertainty of its effects but not of their variance,
        so are a little narrow when clusters are few. A quasi-likelihood fit takes the variances
        as known for every kind.
        """
        return prediction.prediction_table(self, data, kind, alpha)

    def average_predictions(
        self,
        at: Mapping[str, Any] | None = None,
        *,
        kind: Kind = "population",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Predictions averaged over the fitted rows (predictive margins).

        `at={"age": [30, 50]}` sets every row to each value in turn, and to each combination if it
        names several predictors. `kind` is "population" or "typical".
        """
        return margins.average_predictions(self, at, kind, alpha)

    def marginal_effects(
        self,
        variables: str | Sequence[str] | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        kind: Kind = "population",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Average marginal effects on the probability of each category.

        A numeric predictor gets its mean slope, through every term that reads it. A factor, or a
        number with only two values, gets each level's contrast with the first. By default all
        predictors are given. `at` and `kind` are as in `average_predictions`.
        """
        return margins.marginal_effects(self, variables, at, kind, alpha)

    def contrast(
        self,
        variable: str,
        start: Any,
        end: Any,
        *,
        at: Mapping[str, Any] | None = None,
        kind: Kind = "population",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The average change in each probability when a predictor goes from `start` to `end`."""
        return margins.contrast(self, variable, start, end, at, kind, alpha)

    # Tests and checks

    def lr_test(self, other: "Fit") -> ChiSquare:
        """The likelihood-ratio test of this fit and a nested one, in either order.

        If the larger adds a variance, the p-value is corrected for the boundary. It is refused
        for quasi-likelihood, penalised and robust fits, for fits on different rows, for REML fits
        with different fixed effects, and for a Laplace fit against a more accurate one.
        """
        if not isinstance(other, Fit):
            raise ModelError("lr_test() takes a second fit, as in full.lr_test(reduced).")
        return hypotheses.likelihood_ratio_test(self, other)

    def wald_test(self, terms: str | Sequence[str]) -> ChiSquare:
        """The joint test that some terms (`temp`) or coefficients (`temp[T.warm]`) are zero."""
        return hypotheses.wald_test(self, as_list(terms))

    def wald_tests(self) -> pd.DataFrame:
        """The Wald test of each term, with all the others kept in the model."""
        return hypotheses.wald_tests(self)

    def proportional_odds_test(self) -> pd.DataFrame:
        """For each term, a likelihood-ratio test of one effect against one per threshold.

        The random effects stay in the model. A small p-value calls for `nominal=`. Where the wider
        model has no valid fit, as when a level lacks a category, the score test stands in; the
        column `test` says which was used.
        """
        hypotheses.check_has_likelihood(self)
        return proportional_odds_tests(self.design, self.estimate, self.points)

    def robust(self, cluster: Any = None) -> Self:
        """This fit with cluster-robust standard errors, in every table and Wald test.

        `cluster` is the name of a variable in the formula, or any column of the data, as in
        `robust(data["school"])`. By default it is the outermost grouping factor or, if there is
        none, each observation. The sandwich is multiplied by J / (J - 1) for J clusters, and is
        too small when there are fewer than about 30. It needs a linear fit or one by "ml".
        """
        estimate, description = robust.robust_estimate(self.design, self.estimate, cluster)
        return replace(self, estimate=estimate, clustered_by=description)

    def simulate(
        self, draws: int = 1, *, new_clusters: bool = True, seed: Seed = None
    ) -> pd.DataFrame:
        """Outcomes drawn from the fit at the fitted rows, one column per draw.

        With `new_clusters=False` the clusters keep their predicted effects. A row of weight w
        appears w times.
        """
        if not isinstance(draws, int | np.integer) or draws < 1:
            raise ModelError(f"draws must be a whole number of at least 1, not {draws!r}.")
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
        them a little too narrow in small clusters.
        """
        values, rows = drawing.quantile_residuals(self.design.problem, self.estimate, seed, kind)
        return pd.Series(values, index=self.design.cases.index[rows], name="residual")

    # Plots. They import matplotlib, which takes as long as all the rest, only when called.

    def plot_predictions(
        self,
        variable: str,
        *,
        by: str | None = None,
        kind: Kind = "population",
        alpha: float = 0.05,
    ) -> "Figure":
        """Average predicted probabilities along a predictor, with a panel per level of `by`."""
        from latentscale.inference import plots

        return plots.predictions(self, variable, by, kind, alpha)

    def plot_clusters(self, group: str | None = None, alpha: float = 0.05) -> "Figure":
        """A caterpillar plot: the clusters' predicted effects in rank order, with intervals."""
        from latentscale.inference import plots

        return plots.clusters(self, group, alpha)

    def plot_coefficients(self, alpha: float = 0.05, *, odds_ratios: bool = False) -> "Figure":
        """The coefficients, or their odds ratios, with intervals."""
        from latentscale.inference import plots

        return plots.coefficients(self, alpha, odds_ratios)

    def plot_residuals(
        self, against: str | None = None, *, kind: Kind = "population", seed: Seed = 0
    ) -> "Figure":
        """`residuals` against normal quantiles, and against a predictor or the linear predictor."""
        from latentscale.inference import plots

        return plots.residuals(self, against, kind, seed)

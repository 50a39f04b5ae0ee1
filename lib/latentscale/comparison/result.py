"""The `Comparison` that users hold."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from latentscale.comparison.decomposition import SHARE
from latentscale.comparison.report import comparison_dict, comparison_summary
from latentscale.comparison.tables import ComparedModels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Comparison(ComparedModels):
    """Nested models on one scale, as returned by `compare`.

    Tables have a column per model, in the order given, and NaN where a model lacks a term.
    Arguments that pick a model take its position from 0, its label or its formula.

    Attributes
    ----------
    method : str
        How the models were put on one scale.
    formulas : list of str
        Each model's, as given.
    labels : list of str
        "Model 1", "Model 2", and so on.
    full : Fit
        The last model, as `fit` gives it on the common rows.
    nobs : int
        Observations used by all models.
    n_dropped : int
        Rows left out for a missing value in any.
    dropped : dict
        Per column, the rows in which it is missing.
    """

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    summary = comparison_summary
    to_dict = comparison_dict

    def robust(self, cluster: Any = None) -> "Comparison":
        """This comparison with cluster-robust standard errors, in every table and interval.

        `cluster` is as in `Fit.robust`. A bootstrap then draws those clusters.
        """
        return Comparison(self.analysis.robust(cluster))

    def plot(
        self,
        terms: Sequence[str] | str | None = None,
        alpha: float = 0.05,
        *,
        names: Sequence[str] | None = None,
        labels: Mapping[str, str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure | Axes":
        """The models' coefficients with their intervals: all but the intercept, or `terms`.

        `names` and `labels` are as in `table`, and `ax` as for a `Fit`'s plots.
        """
        from latentscale.comparison import plots

        return plots.coefficients(self, terms, alpha, names, labels, ax)

    def plot_decomposition(
        self,
        term: str,
        *models: int | str,
        labels: Mapping[str, str] | None = None,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> "Figure | Axes":
        """The effects that `decompose` gives for these arguments, with each mediator's part."""
        from latentscale.inference import charts

        options.setdefault("detail", True)
        table = self.decompose(term, *models, **options)
        effects = table.index.get_level_values("effect")
        return charts.forest(table[effects != SHARE], labels, ax)

"""From any result to a `Table`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import pandas as pd

from latentscale.comparison.result import Comparison
from latentscale.errors import ModelError
from latentscale.inference.about import About
from latentscale.inference.contrasts import Estimates
from latentscale.inference.hypotheses import ChiSquare
from latentscale.inference.labels import model_names
from latentscale.inference.rescaled import Rescaled
from latentscale.inference.result import Fit
from latentscale.inference.summary import printable
from latentscale.reporting.formats import Line, Table
from latentscale.reporting.models import of_models
from latentscale.reporting.results import of_results, of_tests
from latentscale.reporting.style import Style
from latentscale.uncertainty.intervals import check_alpha

Result: TypeAlias = Fit | Estimates | pd.DataFrame | ChiSquare


def table(
    models: Result | Comparison | Rescaled | Sequence[Result] | Mapping[str, Result],
    *,
    names: Sequence[str] | None = None,
    odds_ratios: bool = False,
    intervals: bool = False,
    stars: bool = False,
    labels: Mapping[str, str] | None = None,
    title: str = "",
    digits: int | None = None,
    alpha: float | None = None,
) -> Table:
    """Models, or any other result, as a table for a paper. Call `save` on it.

    Models come with their variances and those intervals, the ICC and the numbers of clusters.
    Models on one scale also show the variance explained at each level. Probabilities are in
    percent, and their differences in percentage points.

    Parameters
    ----------
    models : a result, or a list or dict of results
        A comparison; fits; or what their methods return, such as a decomposition, means, pairs,
        marginal effects, clusters' slopes and tests. Several stand side by side, and a dict's keys
        head their columns.
    names : list of str, optional
        A heading for each model or result.
    odds_ratios : bool
        Show the coefficients or contrasts of logit models as odds ratios.
    intervals : bool
        Show intervals under the estimates, in place of standard errors.
    stars : bool
        Mark p-values under .05, .01 and .001.
    labels : dict, optional
        Names for variables or for single coefficients. By default they are the file's own labels,
        which are in `data.attrs["variable_labels"]`.
    title : str
    digits : int, optional
        Decimals: by default 2, and 1 for percentages, or one more if an error needs it. A row that
        they would still hide gets more.
    alpha : float, optional
        By default 0.05, for 95% intervals. A result that is a DataFrame has its own.
    """
    if digits is not None and (not isinstance(digits, Integral) or not 0 <= digits <= 9):
        raise ModelError(f"digits is 0 to 9, not {digits!r}.")
    check_alpha(level := 0.05 if alpha is None else alpha)
    style = Style(digits, intervals, stars)
    if isinstance(models, Comparison):
        found = of_models(
            models, model_names(names, models.labels), style, labels, odds_ratios, level
        )
        return _finished(found, title)
    if isinstance(models, Rescaled):
        models = models.tidy(level)
    given: Any = models if isinstance(models, list | tuple | Mapping) else [models]
    results = list(given.values() if isinstance(given, Mapping) else given)
    names = list(given) if names is None and isinstance(given, Mapping) else names
    shown = model_names(names, [f"Model {number}" for number in range(1, len(results) + 1)])
    if results and all(isinstance(one, Fit) for one in results):
        found = of_models(results, shown, style, labels, odds_ratios, level)
    elif results and all(isinstance(one, ChiSquare) for one in results):
        own = [one.name for one in results]
        rows = shown if names or len(set(own)) < len(own) else own
        found = of_results([of_tests(dict(zip(rows, results, strict=True)))], None, style, labels)
    elif results and all(isinstance(one, Estimates | pd.DataFrame) for one in results):
        frames = [_frame(one, odds_ratios, alpha) for one in results]
        found = of_results(frames, shown if names else None, style, labels)
    else:
        raise ModelError(
            "table() takes one comparison, one or more fits, or other results of one kind."
        )
    return _finished(found, title)


def _frame(
    result: Estimates | pd.DataFrame, odds_ratios: bool, alpha: float | None
) -> pd.DataFrame:
    if isinstance(result, Estimates):
        return (result.odds_ratios if odds_ratios else result.tidy)(alpha or 0.05)
    about = About.read(result, None)
    if alpha not in (None, about.alpha):
        raise ModelError(
            "This result has its intervals already. Give alpha to the method that made it."
        )
    return about.as_odds_ratios(result) if odds_ratios and about.unit != "odds ratio" else result


def _finished(found: Table, title: str) -> Table:
    """With its title, and without any character that would act on a terminal."""
    return replace(
        found,
        title=printable(str(title)),
        names=list(map(printable, found.names)),
        lines=[Line(printable(a), list(map(printable, b)), c) for a, b, c in found.lines],
        note=printable(found.note),
        corner=printable(found.corner),
    )

"""From formulas and data to a `Comparison`."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Unpack

from latentscale.comparison.analysis import Analysis, check_order
from latentscale.comparison.methods import METHODS, check_structure
from latentscale.comparison.pooled import PooledAnalysis
from latentscale.comparison.result import Comparison
from latentscale.data.build import designs_of_sets
from latentscale.data.columns import as_list
from latentscale.data.design import Design
from latentscale.data.imputations import completed_sets, for_each_set
from latentscale.errors import LimitError, ModelError
from latentscale.estimators.api import LATENT_METHODS
from latentscale.inference.api import check_options_apply
from latentscale.inference.standardisation import check_variance
from latentscale.limits import MAX_RESAMPLES
from latentscale.messages import listing
from latentscale.options import ComparisonOptions, DesignOptions, only, takes_options

_FEWEST_RESAMPLES = 20


@takes_options
def compare(
    formulas: Sequence[str],
    data: Any,
    *,
    method: str = "posterior",
    progress: bool = True,
    estimator: str | None = None,
    **options: Unpack[ComparisonOptions],
) -> Comparison:
    """Put nested binary or ordinal models on one scale, so that their estimates can be compared.

    The options from `family` on are those of `fit`. A linear model needs no common scale and one
    with `nominal` effects has none, so both are refused.

    Parameters
    ----------
    formulas : list of str
        Two or more models of one outcome. The last is the full model, and the others are nested
        in it.
    data : DataFrame, or a list of completed data sets
        All models use the rows that are complete for every one of them.
    method : str
        ``"posterior"`` fits linear mixed submodels to the latent response y*, averaged over its
        distribution given the data. ``"khb"`` is the method of Karlson, Holm and Breen (2012),
        whose submodels keep the full model's random effects. ``"y-standardised"`` fits each model
        and equates their latent variances (Bauer, 2006). ``"latent-fixed"`` and
        ``"latent-mixed"`` fit linear submodels to Veilahti's (2017) construction of y*.
        ``"naive"`` leaves each fit on its own scale.
    progress : bool
        Whether a long bootstrap says how far it has got.
    estimator : str, optional
        What `fit` calls `method`.
    **options

    Raises
    ------
    ModelError
        If the models are not nested or differ in outcome. The message names the term.
    DataError, LimitError, SeparationError, ConvergenceError
        As `fit` does.
    """
    _check_options(method, **options)

    if options["bootstrap"] and options["survey"]:
        raise ModelError("bootstrap= does not follow a survey's design. Leave it out.")

    def analyse(designs: list[Design]) -> Analysis:
        _check_nested(designs)
        check_options_apply(designs[-1], options)
        check_structure(designs[-1].problem, method)
        analysis = Analysis(tuple(designs), method, estimator, progress, options)
        _ = analysis.solution
        return analysis

    sets = completed_sets(data, options["imputations"])
    first, *_ = parts = for_each_set(
        analyse, designs_of_sets(formulas, sets, **only(DesignOptions, options))
    )
    if len(parts) > 1:
        first = PooledAnalysis(
            first.designs, method, estimator, progress, options, parts=tuple(parts), tables=sets
        )
    return Comparison(first)


def _check_nested(designs: Sequence[Design]) -> None:
    if len(designs) < 2:
        raise ModelError("A comparison needs two or more formulas, with the full model last.")
    for design in designs[:-1]:
        check_order(design, designs[-1])
        if not design.columns and design.problem.is_binary:
            raise ModelError(f"{design.formula} has no fixed effect. Give it an intercept.")


def _check_options(
    method: Any, variance: Any, seed: Any, bootstrap: Any, family: Any, nominal: Any, **_: Any
) -> None:
    if method not in METHODS:
        hint = f" To fit by it, use estimator={method!r}." if method in LATENT_METHODS else ""
        raise ModelError(f"method must be one of {listing(METHODS)}, not {method!r}.{hint}")
    if variance is not None:
        check_variance(variance)
    if not isinstance(seed, Integral) or seed < 0:
        raise ModelError(f"seed must be a whole number of 0 or more, not {seed!r}.")
    if bootstrap is not None:
        if not isinstance(bootstrap, Integral) or bootstrap < _FEWEST_RESAMPLES:
            raise ModelError(
                f"bootstrap takes {_FEWEST_RESAMPLES} or more resamples, not {bootstrap!r}."
            )
        if int(bootstrap) > MAX_RESAMPLES:
            raise LimitError(f"bootstrap={bootstrap:,} is past the limit of {MAX_RESAMPLES:,}.")
    if family == "linear":
        raise ModelError("Linear models share their outcome's scale already: compare their fits.")
    if nominal is not None and as_list(nominal):
        raise ModelError(
            "A model with nominal= effects has no single latent response, so nested models have "
            "no common scale. Compare them without nominal=."
        )

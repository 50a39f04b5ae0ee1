"""From a formula and data to a `Fit`."""

from typing import Any, Unpack

from latentscale.data.build import designs_of_sets
from latentscale.data.design import Design
from latentscale.data.imputations import completed_sets, for_each_set
from latentscale.errors import ConvergenceError, ModelError, SeparationError
from latentscale.estimators import Estimate, estimate
from latentscale.inference.pooled import pooled_fit
from latentscale.inference.result import Fit
from latentscale.messages import listing
from latentscale.options import (
    DesignOptions,
    EstimatorOptions,
    FitOptions,
    ModelOptions,
    only,
    takes_options,
)
from latentscale.progress import working
from latentscale.uncertainty.sampling import Sampling


@takes_options
def fit(
    formula: str, data: Any, *, method: str | None = None, **options: Unpack[ModelOptions]
) -> Fit:
    """Fit a binary, ordinal or linear model, with or without random effects.

    An ordinal model is P(Y <= c) = F(threshold_c - eta) and a binary one is P(Y = 1) = F(eta),
    so a positive coefficient always moves the outcome up.

    Parameters
    ----------
    formula : str
        In the notation of lme4: ``y ~ x + (1 + x | school)``. ``(1 + x || school)`` makes the
        random terms independent, and ``(1 | school/class)`` nests two factors.
        ``between(x, school)`` is a cluster's mean of x, and ``within(x, school)`` the rest.
    data : DataFrame, or a list of completed data sets
        Rows with a missing value in any column used are dropped, and counted in the summary.
    method : str, optional
        ``"ml"`` (the default: adaptive quadrature or, where that cannot reach, expectation
        propagation), ``"reml"`` (whose variances are not too small
        when clusters are few), ``"penalised"``, ``"pql"`` (SAS's RSPL) or ``"pql-ml"`` (MSPL);
        also ``"mql"`` and the second-order ``"pql2"``. The linear family has ``"reml"`` (its
        default) and ``"ml"``.
    **options

    Raises
    ------
    SeparationError
        If some term predicts the outcome perfectly.
    ConvergenceError
        If no maximum is found.
    DataError, ModelError, LimitError
        If the data, the formula or the options cannot be used. The message names the cause.
    """

    sets = completed_sets(data, options["imputations"])
    designs = [one for (one,) in designs_of_sets([formula], sets, **only(DesignOptions, options))]
    check_options_apply(designs[0], options)
    fits = for_each_set(lambda one: fit_design(one, method, **only(FitOptions, options)), designs)
    return fits[0] if len(fits) == 1 else pooled_fit(fits, sets)


def check_options_apply(design: Design, options: EstimatorOptions) -> None:
    """Refuse an option for random effects in a model that has none."""
    for name, default in (("points", None), ("covariance", "psd")):
        if options.get(name) != default and not design.groups:
            raise ModelError(f"{name} would do nothing, as {design.formula} has no random effects.")


@takes_options
def fit_design(
    design: Design,
    method: str | None = None,
    *,
    start: Estimate | None = None,
    **options: Unpack[FitOptions],
) -> Fit:
    """Fit a ready design. `start` is an estimate of a model of the same shape."""
    sampling = Sampling(options["inference"])
    if survey := design.survey:
        sampling = Sampling(
            sampling.inference, True, survey.units, survey.strata, not survey.by_unit
        )
    with working(f"Fitting {design.formula}"):
        result = estimate(design.problem, method, start=start, **only(EstimatorOptions, options))
    if result.record.status == "separated":
        raise SeparationError(_separation_message(design, result))
    if not result.record.converged:
        raise ConvergenceError(f"No fit was found for {design.formula}: {result.record.message}.")
    return Fit(design, result, sampling, options["points"])


def _separation_message(design: Design, result: Estimate) -> str:
    names = design.parameter_names
    running = [at for at in result.record.separating if at not in result.layout.thresholds]
    terms = [names[at] for at in running if names[at] != "Intercept"]
    if len(terms) > 1:
        cause = f"{listing(terms)} together predict {design.outcome!r} perfectly in some or all "
        cause += "rows, so that their estimates are infinite"
        remedy = "drop a term or merge rare levels"
    elif terms:
        cause = f"{listing(terms)} predicts {design.outcome!r} perfectly in some or all rows, "
        cause += "so that its estimate is infinite"
        remedy = "drop the term or merge its levels"
    else:
        cause, remedy = result.record.message, "simplify the model"
    if result.record.method != "penalised":
        remedy = f'use method="penalised", or {remedy}'
    return f"Separation: {cause}. {remedy[0].upper()}{remedy[1:]}."

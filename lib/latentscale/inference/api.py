"""From a formula and data to a `Fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

from latentscale.data.build import build_design
from latentscale.data.design import Design
from latentscale.errors import ConvergenceError, SeparationError
from latentscale.estimators import estimate
from latentscale.estimators.results import Estimate
from latentscale.inference.result import Fit
from latentscale.inference.tables import parameter_names
from latentscale.messages import listing


def fit(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    link: str = "logit",
    method: str | None = None,
    points: int | None = None,
    covariance: str = "psd",
    order: Sequence[Any] | None = None,
    missing: Mapping[str, Any] | None = None,
    weights: str | None = None,
    nominal: Sequence[str] | None = None,
) -> Fit:
    """Fit a binary, ordinal or linear model, with or without random effects.

    An ordinal model is P(Y <= c) = F(threshold_c - eta) and a binary one is P(Y = 1) = F(eta),
    so a positive coefficient always moves the outcome up.

    Parameters
    ----------
    formula : str
        In the notation of lme4: ``y ~ x + (1 + x | school)``. ``(1 + x || school)`` makes the
        random terms independent, and ``(1 | school/class)`` nests two factors.
    data : DataFrame
        Rows with a missing value in any column used are dropped, and counted in the summary.
    family : {"binary", "ordinal", "linear"}, optional
        By default an outcome of two values is binary, and one of more is ordinal.
    link : {"logit", "probit", "cloglog"}
        The distribution F.
    method : str, optional
        ``"ml"`` (adaptive quadrature; the default), ``"penalised"``, ``"pql"`` (SAS's RSPL) or
        ``"pql-ml"`` (MSPL); also ``"mql"`` and the second-order ``"pql2"``. The linear family
        has ``"reml"`` (its default) and ``"ml"``.
    points : int, optional
        Quadrature points per dimension; 1 is the Laplace approximation. By default, as many as
        the data need.
    covariance : {"psd", "sas"}
        ``"sas"`` bounds only the variances of a linear or PQL fit, so that a correlation can
        exceed 1.
    order : list, optional
        The outcome's categories, low to high. Text labels need it.
    missing : dict, optional
        Codes that mean missing, by column: ``{"income": [77, 88]}``.
    weights : str, optional
        A column of frequencies: a row counts as that many rows.
    nominal : list of str, optional
        Columns with a separate effect at each threshold (partial proportional odds).

    Raises
    ------
    SeparationError
        If some term predicts the outcome perfectly.
    ConvergenceError
        If no maximum is found.
    DataError, ModelError, LimitError
        If the data, the formula or the options cannot be used. The message names the cause.
    """
    design = build_design(
        formula,
        data,
        family=family,
        link=link,
        order=order,
        missing=missing,
        weights=weights,
        nominal=nominal,
    )
    return fit_design(design, method, points=points, covariance=covariance)


def fit_design(
    design: Design,
    method: str | None = None,
    *,
    points: int | None = None,
    covariance: str = "psd",
    start: Estimate | None = None,
) -> Fit:
    """Fit a ready design. `start` is an estimate of a model of the same shape."""
    result = estimate(design.problem, method, points=points, covariance=covariance, start=start)
    if result.record.status == "separated":
        raise SeparationError(_separation_message(design, result))
    if not result.record.converged:
        raise ConvergenceError(f"No fit was found for {design.formula}: {result.record.message}.")
    return Fit(design, result, points=points)


def _separation_message(design: Design, result: Estimate) -> str:
    names = parameter_names(design)
    running = result.record.separating
    cuts = result.thresholds.size
    terms = [names[at] for at in running if cuts <= at < len(names) and names[at] != "Intercept"]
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

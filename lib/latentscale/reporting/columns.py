"""What one model puts in a table: its estimates, its other figures, and the notes that it needs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from latentscale.arrays import Floats
from latentscale.comparison.report import METHOD_NAMES
from latentscale.comparison.result import Comparison
from latentscale.data.design import Design
from latentscale.inference.report import fit_facts, method_name, model_name, scale_unit
from latentscale.inference.result import Fit
from latentscale.reporting.labels import column_label, variable_label
from latentscale.uncertainty.delta import Quantity

Block = tuple[list[str], Quantity]


class ModelColumn(NamedTuple):
    """One model. Rows go by their labels, and each part by its heading."""

    estimates: dict[str, Block]
    variances: dict[str, float]
    counts: dict[str, int]
    statistics: dict[str, float | None]


def of_fit(fit: Fit, labels: Mapping[str, str]) -> ModelColumn:
    design, layout, vector = fit.design, fit.estimate.layout, fit._vector
    cuts = design.threshold_names
    nominal, scale = (
        _labelled(design, one, labels) for one in (design.nominal_columns, design.scale_columns)
    )
    estimates = {
        "": (_labelled(design, design.columns, labels), vector[layout.coefficients]),
        "Effects by threshold": (
            [f"{name}, {cut}" for name in nominal for cut in cuts],
            vector[layout.nominal.ravel()],
        ),
        "Effects on the log of the error's SD": (scale, vector[layout.scale]),
        "Thresholds": (cuts, vector[layout.thresholds]),
    }
    variances = dict(_variances(design, fit.estimate.covariances, labels))
    if fit.design.problem.is_linear:
        variances["Residual"] = fit.residual_variance
    statistics: dict[str, float | None] = {
        f"ICC, {variable_label(design, name, labels)}": share for name, share in fit.icc.items()
    }
    if not design.nominal_columns:
        statistics["R², fixed effects"] = fit.r_squared["marginal"]
    if fit.has_likelihood:
        statistics |= {"Log-likelihood": fit.llf, "AIC": fit.aic, "BIC": fit.bic}
    return ModelColumn(estimates, variances, _counts(design, labels), statistics)


def of_comparison(models: Comparison, labels: Mapping[str, str]) -> Iterator[ModelColumn]:
    for design, model in zip(models.analysis.designs, models.analysis.solution.models, strict=True):
        estimates = {
            "": (_labelled(design, design.columns, labels), model.coefficients),
            "Thresholds": (design.threshold_names, model.thresholds),
        }
        variances = dict(_variances(design, tuple(one.value for one in model.covariances), labels))
        variances["Residual"] = float(model.variance.residual.value)
        statistics: dict[str, float | None] = {"R², fixed effects": float(model.r_squared.value)}
        yield ModelColumn(estimates, variances, _counts(design, labels), statistics)


def describe(fit: Fit, labels: Mapping[str, str]) -> str:
    """The kind of model, its estimator and its errors, in a sentence or two."""
    facts, outcome = dict(fit_facts(fit)), variable_label(fit.design, fit.outcome, labels)
    text = f"{model_name(fit)} of {outcome}, by {method_name(fit)}."
    if "Std. errors" in facts:
        text += f" Standard errors are {facts['Std. errors']}."
    if fit.design.scale_columns:
        text += f" {scale_unit(fit)}"
    return text + "".join(
        f" {name}: {facts[name]}." for name in ("Survey", "Imputations") if name in facts
    )


def describe_scale(models: Comparison) -> str:
    """How the models came to one scale, and what follows for their errors."""
    if models.method == "naive":
        return SEPARATE_SCALES
    variance = models.analysis.options["variance"]
    scale = "that of the last" if variance is None else f"with a latent variance of {variance:g}"
    how = (
        "Each smaller model is derived from the last, so its standard errors carry that model's "
        "uncertainty, and differ from those of a separate fit."
    )
    if models.method == "y-standardised":
        how = "A smaller model's errors include that of the scale, which the last model sets."
    return f"All models are on one scale, {scale}: {METHOD_NAMES[models.method]}. {how}"


SEPARATE_SCALES = (
    "Each model has a latent scale of its own, so a change in a coefficient from one to another "
    "need not be a change in the effect."
)


def _labelled(design: Design, columns: tuple[str, ...], labels: Mapping[str, str]) -> list[str]:
    """The columns' labels, with their names beside any that two of them share."""
    texts = [column_label(design, column, labels) for column in columns]
    pairs = zip(texts, columns, strict=True)
    return [f"{text} ({column})" if texts.count(text) > 1 else text for text, column in pairs]


def _variances(
    design: Design, covariances: tuple[Floats, ...], labels: Mapping[str, str]
) -> Iterator[tuple[str, float]]:
    for group, factor, matrix in zip(
        design.groups, design.problem.factors, covariances, strict=True
    ):
        name, terms = (
            variable_label(design, group.name, labels),
            _labelled(design, group.terms, labels),
        )
        for i, term in enumerate(terms):
            yield f"{name}: {term}", matrix[i, i]
        for i, j in np.argwhere(np.tril(factor.free, -1)):
            yield f"{name}: covariance of {terms[j]} and {terms[i]}", matrix[i, j]


def _counts(design: Design, labels: Mapping[str, str]) -> dict[str, int]:
    clusters = {
        f"Clusters, {variable_label(design, g.name, labels)}": len(g.levels) for g in design.groups
    }
    return {"Observations": round(design.problem.frequencies.sum()), **clusters}

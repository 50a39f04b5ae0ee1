"""The table of several models, side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from latentscale.comparison.report import METHOD_NAMES
from latentscale.comparison.result import Comparison
from latentscale.errors import ModelError
from latentscale.inference.about import model_name
from latentscale.inference.labels import Labels
from latentscale.inference.report import fit_facts, method_name, scale_unit
from latentscale.inference.result import Fit
from latentscale.reporting import columns
from latentscale.reporting.columns import COEFFICIENTS, NOMINAL, THRESHOLDS, ModelColumn
from latentscale.reporting.formats import Line, Table
from latentscale.reporting.rows import RowNames
from latentscale.reporting.style import Style

_SEPARATE_SCALES = (
    "Each model has a latent scale of its own, so a change in a coefficient from one to another "
    "need not be a change in the effect."
)


def of_models(
    models: Comparison | Sequence[Fit],
    names: list[str],
    style: Style,
    own: Mapping[str, str] | None,
    odds_ratios: bool,
    alpha: float,
) -> Table:
    """A column for each fit, or for each model of a comparison."""
    compared = isinstance(models, Comparison)
    fits = [models.full] if isinstance(models, Comparison) else models
    designs = (
        models.analysis.designs if isinstance(models, Comparison) else [one.design for one in fits]
    )
    if odds_ratios and any(fit.link != "logit" for fit in fits):
        raise ModelError("Only models with the logit link have odds ratios.")
    labels = [Labels.of(design, own) for design in designs]
    rows = RowNames(designs, labels)
    if isinstance(models, Comparison):
        if odds_ratios and models.analysis.options["variance"] is not None:
            raise ModelError(
                "Standardised coefficients have no odds ratios. Compare without variance=."
            )
        parts = list(columns.of_comparison(models, rows, labels, alpha))
        notes = [_describe(models.full, labels[-1]), rows.note, _describe_scale(models)]
    else:
        parts = [columns.of_fit(fit, at, rows, labels[at], alpha) for at, fit in enumerate(fits)]
        notes = [*_describe_each(fits, names, labels), rows.note, _add_likelihoods(fits, parts)]
        notes += [_SEPARATE_SCALES] * (sum(not one.problem.is_linear for one in designs) > 1)
    if odds_ratios:
        for part in parts:
            for heading in {COEFFICIENTS, NOMINAL} & part.estimates.keys():
                part.estimates[heading] = {
                    k: v.as_ratio() for k, v in part.estimates[heading].items()
                }
    style = style.for_table(
        one for p in parts for block in p.estimates.values() for one in block.values()
    )
    explained = list(_explained(parts)) if compared or _same_data(fits) else []
    lines = [
        *_outcomes(labels),
        *_estimates(parts, style),
        *_variances(parts, style),
        *explained,
        *_figures(parts, style),
    ]

    level = f"{100 * (1 - alpha):g}%"
    first = f"{'Odds ratios' if odds_ratios else 'Coefficients'}, with {style.key(level)}."
    if odds_ratios:
        first += " An intercept is an odds." * any("Intercept" in one.columns for one in designs)
        first += " Thresholds are log odds." * any(one.threshold_names for one in designs)
    if any(not np.isnan(one.ci_low) for part in parts for one in part.variances.values()):
        first += f" Variances{' of the log odds' * odds_ratios} have {level} intervals."
    notes += [
        "Variance explained is the share of the first model's that a later one removes."
    ] * bool(explained)
    return Table("", names, lines, " ".join(filter(None, [first, *notes, style.star_key])))


def _outcomes(labels: Sequence[Labels]) -> Iterator[Line]:
    """Where they differ, as the rows below then do not read alike."""
    texts = [one.direction() for one in labels]
    if len(set(texts)) > 1:
        yield Line("Outcome", texts)


def _estimates(parts: Sequence[ModelColumn], style: Style) -> Iterator[Line]:
    for heading in dict.fromkeys(heading for part in parts for heading in part.estimates):
        cells = [part.estimates[heading] for part in parts]
        if heading and any(cells):
            yield Line(heading, [""] * len(parts), heading=True)
        own = replace(style, stars=False) if heading == THRESHOLDS else style
        for label in dict.fromkeys(label for one in cells for label in one):
            yield from own.lines(label, [one.get(label) for one in cells])


def _variances(parts: Sequence[ModelColumn], style: Style) -> Iterator[Line]:
    labels = sorted(
        dict.fromkeys(label for part in parts for label in part.variances), key="Residual".__eq__
    )
    if labels:
        yield Line("Variances", [""] * len(parts), heading=True)
    for label in labels:
        yield from style.lines(label, [part.variances.get(label) for part in parts])


def _explained(parts: Sequence[ModelColumn]) -> Iterator[Line]:
    """The share of the first model's variance at each level that a later one no longer has."""
    if len(parts) < 2 or not all(part.levels for part in parts) or not parts[0].design.groups:
        return
    first, *later = (
        {f"Between: {part.group(at)}": one for at, one in enumerate(part.levels.random)}
        | {"Within clusters": part.levels.residual}
        for part in parts
        if part.levels
    )
    percent = Style(1, False, False)
    yield Line("Variance explained (%)", [""] * len(parts), heading=True)
    for label, whole in first.items():
        left = [
            one.get(label, np.nan) / whole if whole > 1e-6 * sum(first.values()) else np.nan
            for one in later
        ]
        yield Line(label, ["", *(percent.number(100 * (1 - share)) for share in left)])


def _figures(parts: Sequence[ModelColumn], style: Style) -> Iterator[Line]:
    for heading, tables in (
        ("Sample", [p.counts for p in parts]),
        ("Fit", [p.statistics for p in parts]),
    ):
        if any(tables):
            yield Line(heading, [""] * len(parts), heading=True)
        for label in sorted(
            dict.fromkeys(label for own in tables for label in own),
            key=lambda text: heading == "Fit" and not text.startswith("ICC"),
        ):
            digits = 0 if heading == "Sample" else 2 if label in _LIKELIHOODS else style.digits
            write = replace(style, digits=digits).number
            yield Line(label, [write(own.get(label, np.nan)) for own in tables])


_LIKELIHOODS = {"Log-likelihood": "llf", "AIC": "aic", "BIC": "bic"}


def _add_likelihoods(fits: Sequence[Fit], parts: Sequence[ModelColumn]) -> str:
    """Add those that would not mislead. Returns a note on any that are left out."""
    own = [fit for fit in fits if fit.has_likelihood]
    fixed = {frozenset(part.estimates[COEFFICIENTS]) for part in parts}
    if any(fit.method == "reml" for fit in own) and (
        len(fixed) > 1 or len({fit.method for fit in own}) > 1
    ):
        return "REML's likelihoods cannot be compared between these models, and are left out."
    for fit, part in zip(fits, parts, strict=True):
        if fit.has_likelihood:
            part.statistics |= {label: getattr(fit, name) for label, name in _LIKELIHOODS.items()}
    alike = _same_data(own) and len({fit.design.problem.is_linear for fit in own}) < 2
    return (
        ""
        if alike
        else "The likelihoods are of different data or outcomes, and cannot be compared."
    )


def _same_data(fits: Sequence[Fit]) -> bool:
    return all(
        fit.outcome == fits[0].outcome and fit.design.same_rows(fits[0].design) for fit in fits[1:]
    )


def _describe_each(
    fits: Sequence[Fit], names: Sequence[str], labels: Sequence[Labels]
) -> list[str]:
    users: dict[str, list[str]] = {}
    for name, fit, own in zip(names, fits, labels, strict=True):
        users.setdefault(_describe(fit, own), []).append(name)
    return [text if len(users) == 1 else f"{', '.join(own)}: {text}" for text, own in users.items()]


def _describe(fit: Fit, labels: Labels) -> str:
    """The kind of model, its estimator and its errors, in a sentence or two."""
    facts = dict(fit_facts(fit))
    text = f"{model_name(fit)} of {labels.direction()}, by {method_name(fit)}."
    if "Std. errors" in facts:
        text += f" Standard errors are {facts['Std. errors']}."
    if fit.design.scale_columns:
        text += f" {scale_unit(fit)}"
    for group in fit.design.groups if "Survey" in facts else ():
        facts["Survey"] = facts["Survey"].replace(f" {group.name} ", f" {labels.term(group.name)} ")
    return text + "".join(
        f" {name}: {facts[name]}." for name in ("Survey", "Imputations") if name in facts
    )


def _describe_scale(models: Comparison) -> str:
    """How the models came to one scale, and what follows for their errors."""
    if models.method == "naive":
        return _SEPARATE_SCALES
    variance = models.analysis.options["variance"]
    scale = "that of the last" if variance is None else f"with a latent variance of {variance:g}"
    how = (
        "Each smaller model is derived from the last, so its standard errors carry that model's "
        "uncertainty, and differ from those of a separate fit."
    )
    if models.method == "y-standardised":
        how = "A smaller model's errors include that of the scale, which the last model sets."
    if models.method == "khb" and models.full.design.groups:
        how += " This method gives no variances for the smaller models."
    return f"All models are on one scale, {scale}: {METHOD_NAMES[models.method]}. {how}"

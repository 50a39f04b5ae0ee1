"""A fit as people read it, and in the plain types of JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from latentscale.estimators.pql import QUASI_METHODS
from latentscale.inference.about import model_name
from latentscale.inference.parameters import Parameters
from latentscale.inference.probabilities import count_crossed
from latentscale.inference.summary import Summary, formatted, jsonable
from latentscale.inference.tables import odds_ratios, tidy_order
from latentscale.uncertainty.pooling import sets_needed
from latentscale.uncertainty.scale_unit import tested

_FEW_CLUSTERS = 30
_EXTREME_ICC = 0.95

_METHODS = {
    "ml": "maximum likelihood",
    "reml": "restricted maximum likelihood (REML)",
    "penalised": "penalised maximum likelihood",
    "pql": "penalised quasi-likelihood (PQL; SAS's RSPL)",
    "pql-ml": "penalised quasi-likelihood (PQL; SAS's MSPL)",
    "pql2": "second-order penalised quasi-likelihood (PQL2)",
    "mql": "marginal quasi-likelihood (MQL)",
}
_OF_FIT = """formula outcome family link method inference converged categories nobs n_clusters
clustered_by params bse df thresholds thresholds_se nominal_effects nominal_effects_se random_cov
scale_effects scale_effects_se imputations residual_variance icc llf aic bic n_parameters"""
_OF_RECORD = "approximation points status message"
_OF_DESIGN = "empty_categories event n_dropped dropped weights"


def fit_summary(fit: Parameters, tidy: pd.DataFrame, alpha: float, profile: bool) -> Summary:
    """The summary of a fit, with intervals of level 1 - `alpha`."""
    title, notes = f"{model_name(fit)}: {fit.formula}", list(_notes(fit, tidy, profile))
    return Summary(title, dict(fit_facts(fit)), dict(_tables(fit, tidy, alpha)), notes)


def fit_dict(fit: Parameters, tidy: pd.DataFrame, alpha: float) -> dict[str, Any]:
    """Everything in the summary, under the names of the `Fit`'s attributes."""
    owners = ((fit, _OF_FIT), (fit.record, _OF_RECORD), (fit.design, _OF_DESIGN))
    entries = {name: getattr(owner, name) for owner, names in owners for name in names.split()}
    entries["survey"] = fit.design.survey and fit.design.survey.description
    entries["n_rows"] = len(fit.design.positions)
    entries["r_squared"] = None if fit.design.nominal_columns else fit.r_squared
    return jsonable(entries | {"alpha": alpha, "tidy": tidy.to_dict("records")})


def fit_facts(fit: Parameters) -> Iterator[tuple[str, str]]:
    yield "Outcome", _outcome(fit)
    yield "Rows", _rows(fit)
    if fit.design.groups:
        yield "Clusters", "; ".join(_clusters(fit))
    if fit.design.survey:
        yield "Survey", fit.design.survey.description
    if fit.imputations:
        yield "Imputations", f"{fit.imputations} completed data sets, pooled by Rubin's rules"
    method, record = method_name(fit), fit.record
    integrated = (
        fit.design.groups and not fit.design.problem.is_linear and fit.method not in QUASI_METHODS
    )
    if integrated:
        method += f", {record.approximation}"
        if (record.points or 1) > 1 and "point" not in record.approximation:
            method += f" with {record.points} points"
    yield "Method", method
    yield "Convergence", _convergence(fit)
    if errors := _errors(fit):
        yield "Std. errors", errors
    if fit.has_likelihood:
        name = "restricted log-likelihood" if fit.method == "reml" else "log-likelihood"
        yield "Fit", f"{name} {fit.llf:.2f}, AIC {fit.aic:.2f}, BIC {fit.bic:.2f}"
    if fit.design.groups:
        yield "ICC", ", ".join(f"{group} {share:.3f}" for group, share in fit.icc.items())
    if not fit.design.nominal_columns:
        marginal, conditional = fit.r_squared
        text = f"{marginal:.3f}"
        if fit.design.groups:
            text += f" for the fixed effects, {conditional:.3f} with the random effects"
        yield "R-squared" if fit.design.problem.is_linear else "Latent R-squared", text


def scale_unit(fit: Parameters) -> str:
    """Where a fit with `scale` has the error that sets its units, as a sentence."""
    origins = zip(fit.design.scale_columns, fit.design.scale_origin, strict=True)
    means = [f"{name} at its mean of {origin:.6g}" for name, origin in origins if origin]
    zeros = [f"{'the other' if means else 'its'} scale columns at zero"]
    row = " and ".join(means + zeros * (len(means) < len(fit.design.scale_columns)))
    if fit.design.problem.is_linear:
        return f"The residual is that of a row with {row}."
    return f"Effects are in units of the error of a row with {row}."


def method_name(fit: Parameters) -> str:
    """The estimator, in words."""
    if not (survey := fit.design.survey):
        return _METHODS[fit.method]
    return f"weighted {'pairwise ' if survey.scaling == 'pairs' else 'pseudo-'}likelihood"


def _errors(fit: Parameters) -> str | None:
    if fit.sampling.robust:
        kind = (
            f"robust, by {fit.clustered_by}"
            if fit.clustered_by
            else "design-based, by Taylor linearisation"
        )
        return kind + ", corrected for leverage" * fit.sampling.corrected
    corrected = fit.sampling.small_sample and fit.design.groups
    return "small-sample, for estimated variances" if corrected else None


def _has_df(fit: Parameters) -> bool:
    """Whether the tests are Student's. Those of a plain single-level logit model are not."""
    estimated = fit.design.groups or fit.design.problem.is_linear or fit.sampling.robust
    return (fit.sampling.small_sample and bool(estimated)) or bool(fit.imputations)


def _outcome(fit: Parameters) -> str:
    design = fit.design
    names = [
        f"{code} ({design.category_labels[code]})" if code in design.category_labels else str(code)
        for code in design.categories
    ]
    text = fit.outcome
    if fit.design.problem.is_binary:
        text += f": the event is {names[1]}, against {names[0]}"
    elif names:
        text += f": {' < '.join(names)}"
    if design.empty_categories:
        text += f"; left out for having no rows: {', '.join(map(str, design.empty_categories))}"
    return text


def _rows(fit: Parameters) -> str:
    design = fit.design
    text = f"{np.mean([len(one.design.positions) for one in fit._sets]):,.0f} used"
    if design.weights is not None:
        text += f" ({fit.nobs:,} observations, weighted by {design.weights})"
    if not design.n_dropped:
        return f"{text}, none dropped"
    columns = ", ".join(f"{name} {count:,}" for name, count in design.dropped.items())
    return f"{text}, {design.n_dropped:,} dropped for missing values ({columns})"


def _clusters(fit: Parameters) -> Iterator[str]:
    problem = fit.design.problem
    for group, factor in zip(fit.design.groups, problem.factors, strict=True):
        sizes = np.bincount(factor.codes, problem.frequencies)
        span = " to ".join(f"{size:,.0f}" for size in sorted({sizes.min(), sizes.max()}))
        yield f"{group.name}: {len(sizes):,} of size {span}"


def _convergence(fit: Parameters) -> str:
    steps = fit.record.iterations
    text = f"converged in {steps} iteration{'s' * (steps != 1)}" if steps else "solved exactly"
    if fit.on_boundary:
        text += (
            ", on the boundary: a variance is zero or the random effects are perfectly "
            "correlated. The fit is valid, but the data may not support so rich a random part"
        )
    return text


def _tables(
    fit: Parameters, tidy: pd.DataFrame, alpha: float
) -> Iterator[tuple[str, pd.DataFrame]]:
    full = ["estimate", "se", "z", "p_value", "ci_low", "ci_high"]
    if _has_df(fit):
        full[2:3] = ["df", "t"]
        tidy = tidy.assign(df=pd.Series(tested(fit._vector[tidy_order(fit)]).df), t=tidy["z"])
    limits, full = full[-2:], full + ["fmi"] * bool(fit.imputations)
    parts = dict(iter(tidy.set_index("term").groupby("component")))
    if "fixed" in parts:
        table = formatted(parts["fixed"][full], alpha)
        if "df" in table:  # Satterthwaite's can pass the number of rows, which would only puzzle
            rows = min(fit.nobs, 9999)
            table["df"] = table["df"].mask(parts["fixed"]["df"] > rows, f">{rows:.0f}")
        yield "Coefficients", table
    if fit.link == "logit" and len(ratios := odds_ratios(fit, alpha)):
        yield "Odds ratios", formatted(ratios, alpha)
    if "nominal" in parts:
        yield "Threshold-specific effects", formatted(parts["nominal"][full], alpha)
    if "scale" in parts:
        yield "Effects on the log of the error's SD", formatted(parts["scale"][full], alpha)
    if "threshold" in parts:
        yield "Thresholds", formatted(parts["threshold"][[*full[:2], *limits]], alpha)
    spread = tidy[tidy["component"].isin(["sd", "correlation"])]
    if len(spread):
        names = [
            f"{'' if pd.isna(group) else f'{group}: '}{'SD' if kind == 'sd' else 'corr'}({term})"
            for kind, group, term in spread[["component", "group", "term"]].to_numpy()
        ]
        table = spread[["estimate", "ci_low", "ci_high"]].set_axis(names)
        shown = table if table["ci_low"].notna().any() else table[["estimate"]]
        yield "Variance components", formatted(shown, alpha)


def _notes(fit: Parameters, tidy: pd.DataFrame, profile: bool) -> Iterator[str]:
    groups = fit.design.groups
    if fit.design.problem.has_thresholds:
        yield "P(Y <= c) = F(threshold - eta): a positive coefficient favours higher categories."
    if fit.link == "logit" and groups:
        yield "Odds ratios hold within a cluster; marginal_effects() averages over clusters."
    intervals = f"Coefficients have Wald ({'t' if _has_df(fit) else 'z'}) tests and intervals"
    likelihood = "restricted " * (fit.sampling.small_sample or fit.method == "reml") + "likelihood"
    if fit.design.scale_columns:
        yield scale_unit(fit)
        if fit.sampling.small_sample and not fit.design.problem.is_linear:
            yield "Tests are in units of the average row's error, so no reference level matters."
        if fit.design.problem.is_binary:
            yield "A yes/no outcome shows a scale only if some effect is the same in every group."
    if fit.imputations:
        needed = sets_needed(fit._vector)
        more = f" The gaps call for about {needed} data sets." * (needed > fit.imputations)
        yield f"fmi is the fraction of missing information, which few clusters also raise.{more}"
    if fit.design.survey:
        yield f"{intervals}. With sampling weights there is no AIC or likelihood-ratio test."
        if fit.sampling.corrected:
            yield "df is the units less the strata, and fewer for a term that a few units decide."
    elif fit.can_profile and profile:
        yield f"{intervals}; those of variance components are from the profile {likelihood}."
        if np.isinf(tidy["ci_high"]).any():
            yield "An SD has no upper limit: the outcome varies within too few clusters."
        if fit.clustered_by:
            yield "The profile-likelihood intervals are the model's own, and are not robust."
    elif fit.method in ("ml", "reml"):
        yield f"{intervals}."
    else:
        source = "the penalised likelihood" if fit.method == "penalised" else "the working model"
        yield (
            f"{intervals}, from {source}. This method does not maximise the likelihood, so it "
            "has no AIC, no likelihood-ratio test and no intervals for variance components."
        )
    if groups and fit.method in QUASI_METHODS:
        yield "Quasi-likelihood understates variances and effects when clusters are small."
    if fit.record.by_propagation and fit.points is not None:
        yield "With points given, the approximation's error was not checked."
    if fit.record.rough:
        yield (
            f"The quadrature stopped at its limit of {fit.record.points} points, where the "
            "estimates still moved by up to a fifth of a standard error."
        )
    if any(group.terms != ("Intercept",) for group in groups):
        yield "With random slopes the ICC differs between rows; this one uses the mean variance."
    if len(groups) > 1:
        yield "Each ICC is that factor's own share of the variance that the predictors leave."
    if (
        not fit.design.problem.is_linear
        and fit.method == "ml"
        and sum(dict(fit.icc).values()) > _EXTREME_ICC
    ):
        yield (
            "The random effects all but determine the outcome, so the size of every estimate is "
            'poorly known. Compare with method="penalised".'
        )
    if fit.indefinite:
        yield (
            'Under covariance="sas" this covariance matrix is not a valid one. It has no '
            "intervals, and predictions use the nearest valid matrix."
        )
    if crossed := max(count_crossed(one.design.problem, one.estimate) for one in fit._sets):
        yield (
            f"The nominal effects put the thresholds out of order in {crossed:,} rows, where a "
            "probability is negative. The model cannot be right there, and predicts it as zero."
        )
    few = ", ".join(name for name, count in fit.n_clusters.items() if count < _FEW_CLUSTERS)
    if few and not fit.sampling.small_sample:
        yield (
            f"With fewer than {_FEW_CLUSTERS} clusters ({few}), asymptotic intervals for "
            "cluster-level effects are too narrow."
        )
    elif few and fit.method == "ml":
        yield (
            f"With fewer than {_FEW_CLUSTERS} clusters ({few}), ML's variances are too small on "
            "average. The errors and intervals allow for that"
        ) + ("." if fit.design.survey else ', and method="reml" corrects it.')

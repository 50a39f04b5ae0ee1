"""What one model puts in a table: its estimates, its variances, and its other figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtri

from latentscale.arrays import Floats
from latentscale.comparison.common_scale import ScaledModel
from latentscale.comparison.methods import CONSTRUCTED, DERIVED, SEPARATE
from latentscale.comparison.result import Comparison
from latentscale.comparison.variance_intervals import residual_limits, submodel_limits
from latentscale.data.design import Design
from latentscale.inference.labels import Labels
from latentscale.inference.result import Fit
from latentscale.inference.tables import sds_and_correlations
from latentscale.inference.variance import LatentVariance, each_part
from latentscale.reporting.rows import RowNames
from latentscale.reporting.style import Numbers
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import wald_columns

COEFFICIENTS, NOMINAL, THRESHOLDS = "", "Effects by threshold", "Thresholds"
_ZERO = 1e-8  # of the residual variance, under which a variance is on its boundary


@dataclass
class ModelColumn:
    """One model. Rows go by their labels, and each part by its heading."""

    design: Design
    labels: Labels
    estimates: dict[str, dict[str, Numbers]]
    variances: dict[str, Numbers] = field(default_factory=dict)
    levels: LatentVariance[float] | None = None
    """The variance at each level, if it may be set against another model's."""
    statistics: dict[str, float] = field(default_factory=dict)

    @property
    def counts(self) -> dict[str, int]:
        clusters = {
            f"Clusters, {self.group(at)}": len(one.levels)
            for at, one in enumerate(self.design.groups)
        }
        return {"Observations": round(self.design.problem.frequencies.sum()), **clusters}

    def group(self, at: int) -> str:
        return " in ".join(map(self.labels.variable, reversed(self.design.groups[at].variables)))

    def add_variances(
        self, covariances: list[Floats], limits: Sequence[Floats] | None, residual: Numbers | None
    ) -> None:
        """Each factor's `limits` are (q, q, 2): of SDs on the diagonal, and else correlations."""
        least = _ZERO * (residual.estimate if residual else 1.0)
        for at, (group, covariance) in enumerate(zip(self.design.groups, covariances, strict=True)):
            name, terms = self.group(at), list(map(self.labels.column, group.terms))
            ends = np.full((*covariance.shape, 2), np.nan) if limits is None else limits[at]
            for i, term in enumerate(terms):
                value = covariance[i, i] * (abs(covariance[i, i]) > least)
                self.variances[f"{name}: {term}"] = Numbers(value, np.nan, *ends[i, i] ** 2)
            correlations = sds_and_correlations(covariance)
            for i, j in np.argwhere(np.tril(self.design.problem.factors[at].free, -1)):
                label = f"{name}: correlation of {terms[j]} and {terms[i]}"
                self.variances[label] = Numbers(correlations[i, j], np.nan, *ends[i, j])
        self.variances |= {"Residual": residual} if residual else {}

    def add_shares(self, icc: list[float]) -> None:
        self.statistics |= {f"ICC, {self.group(at)}": share for at, share in enumerate(icc)}


def of_fit(fit: Fit, at: int, rows: RowNames, labels: Labels, alpha: float) -> ModelColumn:
    design, layout, vector = fit.design, fit.estimate.layout, fit._vector
    nominal = [
        f"{name}, at {cut}"
        for name in rows.names(at, design.nominal_columns)
        for cut in labels.thresholds
    ]
    blocks = {
        COEFFICIENTS: (rows.names(at, design.columns), layout.coefficients),
        NOMINAL: (nominal, layout.nominal.ravel()),
        "Effects on the log of the error's SD": (
            rows.names(at, design.scale_columns),
            layout.scale,
        ),
        THRESHOLDS: (rows.thresholds(at), layout.thresholds),
    }
    estimates = {part: _numbers(names, vector[own], alpha) for part, (names, own) in blocks.items()}
    column, linear = ModelColumn(design, labels, estimates), design.problem.is_linear
    limits = fit._variance_limits(alpha)
    column.add_variances(
        [*fit.estimate.covariances], limits, _residual(fit, alpha) if linear else None
    )
    column.levels = fit.latent_variance if linear else None
    column.add_shares(list(fit.icc))
    if not design.nominal_columns:
        column.statistics["R², fixed effects"] = fit.r_squared["marginal"]
    return column


def of_comparison(
    models: Comparison, rows: RowNames, labels: list[Labels], alpha: float
) -> Iterator[ModelColumn]:
    analysis, last = models.analysis, len(labels) - 1
    for at, (design, model) in enumerate(
        zip(analysis.designs, analysis.solution.models, strict=True)
    ):
        estimates = {
            COEFFICIENTS: _numbers(rows.names(at, design.columns), model.coefficients, alpha),
            THRESHOLDS: _numbers(rows.thresholds(at), model.thresholds, alpha),
        }
        column = ModelColumn(design, labels[at], estimates)
        if at == last or models.method != "khb" or not models.full.design.groups:
            levels = each_part(model.variance, lambda part: float(part.value))
            derived = at < last and models.method in DERIVED
            ends = residual_limits(analysis, at, alpha) if derived else ()
            limits, residual = (
                _limits(models, at, model, alpha),
                Numbers(levels.residual, np.nan, *ends),
            )
            column.add_variances([one.value for one in model.covariances], limits, residual)
            column.add_shares(list(levels.icc))
            column.levels = None if models.method in ("naive", "khb") else levels
        column.statistics["R², fixed effects"] = float(model.r_squared.value)
        yield column


def _limits(models: Comparison, at: int, model: ScaledModel, alpha: float) -> list[Floats] | None:
    """Those of a model that was fitted are its fit's, taken to the common scale."""
    if models.method in CONSTRUCTED:
        return None
    if at < len(models.labels) - 1 and models.method not in SEPARATE:
        return submodel_limits(models.analysis, at, alpha)
    fit = models.full if at == len(models.labels) - 1 else models.fits[at]
    if (limits := fit._variance_limits(alpha)) is None:
        return None
    scale = (float(model.variance.residual.value) / fit.latent_variance.residual) ** 0.5
    return [one * np.where(np.eye(len(one))[..., None], scale, 1) for one in limits]


def _residual(fit: Fit, alpha: float) -> Numbers:
    """Its interval is the chi-square one, on the rows that no effect of either kind has used."""
    variance, random = fit.residual_variance, sum(modes.size for modes in fit.estimate.modes)
    df = fit.nobs - random - len(fit.design.columns)
    if df < 1 or fit.sampling.robust or fit.imputations or fit.design.scale_columns:
        return Numbers(variance)
    return Numbers(variance, np.nan, *variance * df / chdtri(df, [alpha / 2, 1 - alpha / 2]))


def _numbers(names: list[str], one: Quantity, alpha: float) -> dict[str, Numbers]:
    found = wald_columns(one, alpha)
    return dict(zip(names, map(Numbers, *(found[name] for name in Numbers._fields)), strict=True))

"""A comparison's estimates and decompositions, as tables."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from numbers import Integral
from typing import Any

import pandas as pd

from latentscale.arrays import Floats
from latentscale.comparison import decomposition
from latentscale.comparison.analysis import Analysis, check_order
from latentscale.comparison.chances import decompose_chances
from latentscale.comparison.effects import Effect
from latentscale.comparison.methods import CONSTRUCTED, propensity
from latentscale.comparison.posterior import draw_response
from latentscale.comparison.propensity import Propensity
from latentscale.comparison.scale_factors import scale_factors
from latentscale.comparison.variance_changes import variance_changes
from latentscale.data.design import Design
from latentscale.errors import ModelError
from latentscale.inference.about import About
from latentscale.inference.drawing import expand
from latentscale.inference.result import Fit
from latentscale.inference.variance import each_part
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import interval_columns, wald_limits
from latentscale.uncertainty.scale_unit import tested


class ComparedModels:
    """The numbers of a `Comparison`, under their names."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self._designs, self._solution = analysis, analysis.designs, analysis.solution
        self.method, self.full = analysis.method, analysis.full
        self.formulas = [design.formula for design in self._designs]
        self.labels = [f"Model {number}" for number in range(1, len(self.formulas) + 1)]
        self.nobs = self.full.nobs
        self._models = list(zip(self.labels, self._designs, self._solution.models, strict=True))
        self.n_dropped, self.dropped = self.full.design.n_dropped, self.full.design.dropped

    @property
    def params(self) -> pd.DataFrame:
        """The fixed effects, with a row per term and a column per model."""
        return self._by_model("coefficients", lambda quantity: quantity.value)

    @property
    def bse(self) -> pd.DataFrame:
        """Standard errors of `params`. A difference between models needs `decompose`."""
        return self._by_model("coefficients", lambda quantity: quantity.se)

    @property
    def df(self) -> pd.DataFrame:
        """The degrees of freedom of `bse`."""
        return self._by_model("coefficients", lambda quantity: tested(quantity).df)

    @property
    def thresholds(self) -> pd.DataFrame:
        """The thresholds of ordinal models."""
        return self._by_model("thresholds", lambda quantity: quantity.value)

    @property
    def thresholds_se(self) -> pd.DataFrame:
        """Standard errors of `thresholds`."""
        return self._by_model("thresholds", lambda quantity: quantity.se)

    @property
    def random_cov(self) -> list[dict[str, pd.DataFrame]]:
        """For each model, the covariance of the random effects by grouping factor."""
        return [
            {
                group.name: pd.DataFrame(covariance.value, group.terms, group.terms, copy=True)
                for group, covariance in zip(design.groups, model.covariances, strict=True)
            }
            for _, design, model in self._models
        ]

    @property
    def residual_variance(self) -> pd.Series:
        """The variance of y* that each model leaves to single observations."""
        return pd.Series({label: float(m.variance.residual.value) for label, _, m in self._models})

    @property
    def r_squared(self) -> pd.Series:
        """The share of the variance of y* that each model's fixed effects explain."""
        return pd.Series({label: float(m.r_squared.value) for label, _, m in self._models})

    @property
    def fits(self) -> tuple[Fit, ...]:
        """Every model fitted to the outcome on the common rows, each on its own scale."""
        return self.analysis.fits

    @cached_property
    def latent(self) -> pd.Series:
        """y* as a column, under the data's index and on the common scale.

        For Veilahti's methods it is the constructed propensity. Otherwise it is one draw from the
        distribution of y* given the data, and agrees with the outcome in every row. A row with a
        weight appears that many times.
        """
        design = self.full.design
        if design.problem.scale is not None or self.full.imputations:
            raise ModelError("y* is drawn for one data set, and for a model without scale=.")
        problem, rows = expand(design.problem)
        if self.method in CONSTRUCTED:
            values = self._propensity.values
        else:
            values = draw_response(problem, self.full.estimate, self.analysis.generator())
        index = design.cases.index[rows]
        return pd.Series(values * self._solution.scale, index, name=f"{design.outcome}_star")

    @property
    def sign_agreement(self) -> float | None:
        """For Veilahti's methods, the share of rows whose y* lies in the observed category."""
        drawn = self.method in CONSTRUCTED and not self.full.imputations
        return self._propensity.agreement if drawn else None

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row per model and fixed effect, with its standard error and interval."""
        tables = []
        for label, design, model in self._models:
            beta = model.coefficients
            numbers = interval_columns(beta, wald_limits(beta, alpha))
            tables.append(pd.DataFrame({"model": label, "term": list(design.columns), **numbers}))
        table = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
        return About.of(self.full, "Coefficients", alpha=alpha).on(table)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The intervals of `tidy`, indexed by model and term."""
        return self.tidy(alpha).set_index(["model", "term"])[["ci_low", "ci_high"]]

    def decompose(
        self,
        term: str,
        first: int | str = 0,
        second: int | str = -1,
        *,
        alpha: float = 0.05,
        detail: bool = False,
        scale: str = "latent",
        category: Any = None,
    ) -> pd.DataFrame:
        """Split a term's effect in the `first` model into a direct and an indirect part.

        The mediators are the terms that the `second` model adds; terms in both are covariates.
        A term of several columns, such as a factor, gets a block of rows for each. If the term
        interacts with a mediator, its direct effect is the average over the mediator's values.

        An indirect effect is a product of two estimates, whose distribution is skewed. With
        clusters, small-sample inference allows for that, so its interval is not symmetric.

        Parameters
        ----------
        detail : bool
            Add each mediator's part ("via m") and the share mediated, with Fieller's interval.
            The columns `share`, `share_low` and `share_high` give each row over the total.
            All the terms that read one mediator, such as `m` and `x:m`, make one part.
            The parts sum to the indirect effect. If the two models weight the clusters
            differently enough to leave a remainder, as when their random terms differ, it has
            the row "reweighting". Separately fitted models ("naive" and "y-standardised") have
            no parts.
        scale : {"latent", "probability"}
            On the scale of probabilities the direct effect is the full model's average marginal
            effect, and the total is the same with the mediators following the term. An ordinal
            outcome gets a row for each category. There are no shares.
        category : a category or a list of them, optional
            On that scale, give only the effects on the chance of being in these.

        Returns
        -------
        DataFrame
            Rows total, direct and indirect; columns estimate, se, ci_low and ci_high.
            ``attrs["intervals"]`` says how the intervals were found.
        """
        pair = self._pair(first, second)
        if scale == "probability":
            return decompose_chances(self.analysis, term, pair, alpha, detail, category)
        if scale != "latent" or category is not None:
            raise ModelError('scale is "latent" or "probability", and only that takes a category.')
        return decomposition.decompose(self.analysis, term, pair, alpha, detail)

    def mediators(
        self, term: str, first: int | str = 0, second: int | str = -1, *, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Each mediator's part and the share mediated: what `detail` adds to `decompose`."""
        table = self.decompose(term, first, second, alpha=alpha, detail=True)
        return table[~table.index.get_level_values("effect").isin(Effect._fields)]

    def variance_changes(
        self, first: int | str = 0, second: int | str = -1, *, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Each variance component and the latent R-squared in two models, and their change.

        A change is about the square of an effect, so its interval is not symmetric. Intervals come
        from a cluster bootstrap, where the data allow one, for Veilahti's methods, and for separate
        fits or different random terms with a variance on its boundary or by quasi-likelihood.
        """
        return variance_changes(self.analysis, self._pair(first, second), alpha)

    def scale_factors(self) -> pd.DataFrame:
        """Veilahti's factors that would carry each model's own fit onto the common scale.

        The first five rows are those of his Table 2; `fitted_variance_ratio` is the one for the
        fixed part. The others are for the random part, and for each of its terms.
        """
        if self._solution.regressions is None:
            raise ModelError(
                "Scale factors set each fit against a linear model of y*, which "
                f'method="{self.method}" lacks. Use the default method.'
            )
        if self.full.imputations:
            tables = [ComparedModels(part).scale_factors() for part in self.analysis.sets]
            return sum(tables[1:], tables[0]) / len(tables)
        total, columns = float(self._solution.models[-1].variance.total.value), []
        for fit, model in zip(self.fits, self._solution.models, strict=True):
            covariances = tuple(covariance.value for covariance in model.covariances)
            parts = each_part(model.variance, lambda part: float(part.value))
            numbers = model.coefficients.value, covariances, parts, total
            factors = asdict(scale_factors(fit.design.problem, fit.estimate, *numbers))
            for group, ratios in zip(fit.design.groups, factors.pop("random_terms"), strict=True):
                factors |= {
                    f"{group.name}: {t}": r for t, r in zip(group.terms, ratios, strict=True)
                }
            columns.append(pd.Series(factors))
        table = pd.concat(columns, axis=1, keys=self.labels)
        return table if self.full.design.groups else table.drop("random_part")

    @cached_property
    def _propensity(self) -> Propensity:
        problem, rng = self.full.design.problem, self.analysis.generator()
        return propensity(problem, self.full.estimate, self.method, rng)

    def _by_model(self, part: str, pick: Callable[[Quantity], Floats]) -> pd.DataFrame:
        def names(design: Design) -> list[str]:
            return design.threshold_names if part == "thresholds" else list(design.columns)

        columns = {
            label: dict(zip(names(design), pick(getattr(model, part)), strict=True))
            for label, design, model in self._models
        }
        index = list(dict.fromkeys(name for column in columns.values() for name in column))
        return pd.DataFrame(columns, index=index, dtype=float)

    def _pair(self, first: int | str, second: int | str) -> tuple[int, int]:
        pair = self._position(first), self._position(second)
        if pair[0] == pair[1] or pair[0] == len(self.labels) - 1:
            raise ModelError("Name two different models, the smaller one first.")
        check_order(self._designs[pair[0]], self._designs[pair[1]])
        return pair

    def _position(self, model: int | str) -> int:
        count = len(self.labels)
        if isinstance(model, Integral) and -count <= int(model) < count:
            return int(model) % count
        for names in (self.labels, self.formulas):
            if isinstance(model, str) and model in names:
                return names.index(model)
        raise ModelError(
            f"There is no model {model!r}. Give a position from 0 to {count - 1}, a label such as "
            "'Model 1', or a formula."
        )

"""Wald and likelihood-ratio tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latentscale.arrays import Floats
from latentscale.data.columns import as_list
from latentscale.errors import ModelError
from latentscale.inference.about import About
from latentscale.inference.nesting import check_nested, dropped_effects
from latentscale.inference.parameters import Parameters
from latentscale.inference.summary import format_df, printable
from latentscale.inference.terms import independent_rows, term_effects
from latentscale.messages import listing
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import likelihood_ratio_p
from latentscale.uncertainty.joint import Joint, f_tail, joint_test

_MANY_DF = 1000  # from here on, F and chi-square tests agree


@dataclass(frozen=True)
class ChiSquare:
    """The result of a chi-square test, or of the F test that small-sample inference makes of it.

    Attributes
    ----------
    name : str
    statistic : float
    df : int
    p_value : float
    note : str
        What else a reader should know, such as a correction that was applied.
    f_value : float
        The F statistic on `df` and `df_denominator` degrees of freedom, from which `p_value` is.
    df_denominator : float
        Infinite for a chi-square test.
    """

    name: str
    statistic: float
    df: int
    p_value: float
    note: str = ""
    f_value: float = math.nan
    df_denominator: float = math.inf

    def __repr__(self) -> str:
        result = f"chi-square({self.df}) = {self.statistic:.3f}"
        if math.isfinite(self.df_denominator):
            result = f"F({self.df}, {format_df(self.df_denominator)}) = {self.f_value:.3f}"
        line = f"{printable(self.name)}: {result}, p = {self.p_value:.3g}"
        return f"{line}\n{self.note}".strip()


def wald_test(fit: Parameters, terms: str | Sequence[str]) -> ChiSquare:
    """The joint test that some terms (`temp`) or coefficients (`temp[T.warm]`) are zero.

    A term is tested as in `wald_tests`.
    """
    terms, effects = as_list(terms), term_effects(fit.design)
    units = np.eye(fit.estimate.layout.size)[:, None]
    known = dict(zip(fit.design.parameter_names, units, strict=False)) | effects
    if unknown := [term for term in terms if not isinstance(term, str) or term not in known]:
        raise ModelError(
            f"The model has no term {listing(unknown)}. Its terms are {listing(effects, 30)}."
        )
    if not terms:
        raise ModelError("Name the terms to test, or call wald_tests() to test each in turn.")
    return _wald(fit, terms, independent_rows([known[term] for term in terms]))


def wald_tests(fit: Parameters) -> pd.DataFrame:
    """The Wald test of each term, with all the others kept in the model (type III).

    A term's effect is averaged over the levels of the factors that it interacts with, so no
    reference level matters. A number that it interacts with is held at zero: centre it, or write
    a 0/1 column as `C(arm)`.

    The columns are Wald's `statistic`, its `df` and the `p_value`. Small-sample inference takes
    that from an F test, and adds its `f_value` and `df_denominator`.
    """
    effects = {term: rows for term, rows in term_effects(fit.design).items() if term != "Intercept"}
    tests = (_wald(fit, [term], rows) for term, rows in effects.items())
    student = fit.sampling.small_sample or fit.imputations
    names = list(Joint._fields) if student else ["statistic", "df", "p_value"]
    table = pd.DataFrame(
        [[getattr(test, name) for name in names] for test in tests],
        index=pd.Index(list(effects), name="term"),
        columns=names,
    )
    return About.of(fit, "Wald tests").on(table)


def _wald(fit: Parameters, terms: Sequence[str], rows: Floats) -> ChiSquare:
    fixed = fit.estimate.layout.fixed
    return wald_of(
        fit._vector[fixed].dot(rows[:, fixed]), ", ".join(terms), sandwich=fit.sampling.robust
    )


def wald_of(vector: Quantity, name: str, *, sandwich: bool) -> ChiSquare:
    """The test that a vector is zero."""
    if not vector.value.size or (test := joint_test(vector, sandwich=sandwich)) is None:
        raise ModelError(
            f"The {vector.value.size} parameters of {name} cannot be tested together, as happens "
            "to robust errors with too few clusters. Test fewer at once."
        )
    return ChiSquare(f"Wald test of {name}", **test._asdict())


def lr_test(fit: Parameters, other: Parameters) -> ChiSquare:
    """The likelihood-ratio test of this fit and a nested one, in either order.

    If the larger adds a variance, the p-value is corrected for the boundary. If it adds only
    coefficients that rest on few clusters, small-sample inference takes the p-value from an F
    distribution. The test is refused for fits that have no `aic`, for robust fits, for fits on
    different rows, for REML fits with different fixed effects, and for a Laplace fit against a
    more accurate one.
    """
    if not isinstance(other, Parameters):
        raise ModelError("lr_test() takes a second fit, as in full.lr_test(reduced).")
    small, large = sorted((fit, other), key=lambda one: one.n_parameters)
    _check_comparable(small, large)
    on_boundary = check_nested(small.design, large.design)
    if not (df := large.n_parameters - small.n_parameters):
        raise ModelError("The two fits are of the same model, so there is nothing to test.")
    assert large.llf is not None and small.llf is not None
    gain, note = max(large.llf - small.llf, 0.0), ""
    p_value = likelihood_ratio_p(gain, df, on_boundary=on_boundary > 0)
    if on_boundary:
        note = (
            "A variance is on its boundary under the null hypothesis, so p is from an equal "
            f"mixture of chi-square({df - 1}) and chi-square({df})."
        )
        if on_boundary > 1:
            note += " With several such variances that is conservative."
    test = ChiSquare("Likelihood-ratio test", 2 * gain, df, p_value, note)
    fixed_only = df == len(large.params) - len(small.params) and (
        large.estimate.nominal.shape == small.estimate.nominal.shape
    )
    if fixed_only and large.design.groups and large.sampling.small_sample:
        return _with_few_clusters(test, large, dropped_effects(small.design, large.design))
    return test


def _with_few_clusters(test: ChiSquare, fit: Parameters, rows: Floats) -> ChiSquare:
    """The likelihood-ratio test of some coefficients, on the Wald test's degrees of freedom.

    In a balanced linear model the statistic is exactly J log(1 + q F / df), for J clusters. J is
    df times the growth of the coefficients' variances under small-sample inference. A variance of
    zero does not grow, but J is at least the df, the q coefficients and an intercept.
    """
    own = fit.estimate.layout.coefficients
    effects = fit._vector[own].dot(rows)
    if (wald := joint_test(effects)) is None or (df := wald.df_denominator) > _MANY_DF:
        return test
    whole = df * wald.statistic / (wald.f_value * wald.df)  # before Hotelling's correction
    asymptotic = rows @ fit.estimate.vcov[own, own] @ rows.T
    growth = np.trace(np.linalg.solve(asymptotic, effects.covariance)) / test.df
    random = [term for group in fit.design.groups for term in group.terms]
    dropped = np.array(fit.design.columns)[np.abs(rows).max(axis=0) > 1e-8 * np.abs(rows).max()]
    slopes = np.isin(dropped, random).any()  # whose means take one df together
    clusters = max(growth * whole, whole + 1 + test.df * (not slopes))
    f_value = df / test.df * math.expm1(min(test.statistic / clusters, 700))
    return replace(
        test,
        f_value=f_value,
        df_denominator=df,
        p_value=f_tail(f_value, test.df, df),
        note=f"F stands for chi-square({test.df}) = {test.statistic:.3f}, as clusters are few.",
    )


def check_has_likelihood(fit: Parameters) -> None:
    """Refuse a fit on which no likelihood-ratio test can rest."""
    if fit.design.survey or fit.imputations:
        what = "Sampling weights leave" if fit.design.survey else "Pooling over imputations leaves"
        raise ModelError(f"{what} no likelihood, and so no likelihood-ratio test. Use wald_test().")
    if not fit.has_likelihood:
        raise ModelError(
            f"A fit by method={fit.method!r} does not maximise the likelihood, so it has no "
            "likelihood-ratio test. Refit with method='ml', or use wald_test()."
        )
    if fit.clustered_by is not None:
        raise ModelError(
            "A likelihood-ratio test trusts the model that robust standard errors doubt. "
            "Use wald_test(), or the fit from before robust()."
        )


def _check_comparable(small: Parameters, large: Parameters) -> None:
    for fit in (small, large):
        check_has_likelihood(fit)
    for what in ("outcome", "family", "link", "method"):
        if (one := getattr(small, what)) != (other := getattr(large, what)):
            raise ModelError(f"The fits differ in {what} ({one} and {other}), so are not nested.")
    if not small.design.same_rows(large.design):
        raise ModelError(
            f"The fits were made on different rows ({small.nobs:,} and {large.nobs:,} "
            "observations), or code the outcome differently. Drop the rows that are incomplete "
            "for either model, and refit both."
        )
    if small.method == "reml" and set(small.design.columns) != set(large.design.columns):
        raise ModelError(
            "Restricted likelihoods of different fixed effects cannot be compared. "
            "Refit both with method='ml'."
        )
    if not small.design.problem.is_linear and small.design.groups and large.design.groups:
        coarse, fine = sorted((small, large), key=lambda fit: fit.record.points or 1)
        few, many = coarse.record.points or 1, fine.record.points or 1
        if few < many and (few == 1 or coarse.points is not None):
            raise ModelError(
                f"The fits approximate the likelihood differently ({few} and {many} quadrature "
                f"points), which would pass for an effect. Refit both with points={few}."
            )

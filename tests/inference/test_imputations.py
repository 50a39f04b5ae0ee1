import pickle

import numpy as np
import pandas as pd
import pytest

import latentscale as ls
from latentscale.errors import DataError, ModelError

FORMULA = "y ~ x + m + (1 | school)"


@pytest.fixture(scope="module")
def sets():
    rng, school = np.random.default_rng(0), np.arange(600) // 15
    data = pd.DataFrame(
        {"school": school, "x": rng.normal(size=600), "weight": 1 + rng.random(600)}
    )
    data["m"] = 0.5 * data.x + rng.normal(size=600)
    latent = 0.5 * data.x + 0.6 * data.m + rng.normal(size=40)[school] + rng.logistic(size=600)
    data["y"], gaps = pd.qcut(latent, 3, labels=False), rng.random(600) < 0.3
    return [data.assign(m=data.m + gaps * rng.normal(size=600)) for _ in range(4)]


def rubin(tables):
    estimates, errors = (np.array([table[name] for table in tables]) for name in ("estimate", "se"))
    total = (errors**2).mean(axis=0) + (1 + 1 / len(tables)) * estimates.var(axis=0, ddof=1)
    return np.column_stack([estimates.mean(axis=0), np.sqrt(total)])


@pytest.mark.parametrize(
    "options", [{}, {"survey": ls.Survey("weight")}, {"scale": ["x"]}, {"family": "linear"}]
)
@pytest.mark.parametrize(
    "table",
    [
        lambda fit: fit.tidy(profile=False).dropna(subset="se"),
        lambda fit: fit.marginal_effects(),
        lambda fit: fit.means("m", at={"m": [0, 1]}, scale="score", over="sample").pairs().tidy(),
    ],
)
def test_results_follow_rubins_rules(sets, table, options):
    pooled = table(ls.fit(FORMULA, sets, **options))
    expected = rubin([table(ls.fit(FORMULA, one, **options)) for one in sets])
    assert pooled[["estimate", "se"]].to_numpy() == pytest.approx(expected)
    assert pooled.fmi.between(0, 1).all()


@pytest.mark.parametrize("method", ["posterior", "khb", "y-standardised"])
def test_so_do_comparisons(sets, method):
    formulas = ["y ~ x + (1 | school)", FORMULA]
    pooled, each = (
        ls.compare(formulas, sets, method=method),
        [ls.compare(formulas, one, method=method) for one in sets],
    )
    for table in (
        lambda models: models.decompose("x", detail=True),
        lambda models: models.variance_changes().rename(columns={"change": "estimate"}),
        lambda models: models.robust().tidy(),
    ):
        expected = rubin(list(map(table, each)))
        assert table(pooled)[["estimate", "se"]].to_numpy() == pytest.approx(expected, abs=1e-7)
    assert "4 completed data sets" in str(pooled.summary(decompose="x"))


def test_identical_data_sets_give_the_one_fit(sets):
    formula = "y ~ x + m + (1 + x | school)"
    one, pooled = ls.fit(formula, sets[0]), ls.fit(formula, [sets[0]] * 3)
    for fit, expected in ((pooled, one), (pooled.robust(), one.robust())):
        assert fit.bse.to_numpy() == pytest.approx(expected.bse)
        assert fit.df["x"] == pytest.approx(expected.df["x"] - 2, abs=0.3)
    pd.testing.assert_frame_equal(pooled.variance_components(), one.variance_components())
    pd.testing.assert_frame_equal(pooled.predict(), one.predict())


def test_variances_are_averaged_and_their_intervals_widen(sets):
    pooled = ls.fit(FORMULA, sets)
    each = pd.concat(fit.variance_components() for fit in pooled.fits)
    (row,) = pooled.variance_components().itertuples()
    assert row.estimate**2 == pytest.approx((each.estimate**2).mean())
    assert row.ci_low < each.ci_low.mean() and row.ci_high > each.ci_high.mean()
    assert pooled.wald_tests().df_denominator["m"] == pytest.approx(pooled.df["m"])
    assert pickle.loads(pickle.dumps(pooled)).summary().as_text() == str(pooled.summary())


def test_a_stack_may_begin_with_the_original_or_count_from_zero(sets):
    def stacked(tables):
        return pd.concat(dict(enumerate(tables)), names=["set"]).reset_index("set")

    original = sets[0].assign(m=sets[0].m.where(sets[0].m == sets[1].m))
    flong = [original.assign(_mi_miss=original.m.isna()), *sets]  # which is empty in the others
    for tables in (sets, [original, *sets], flong):
        fit = ls.fit(FORMULA, stacked(tables), imputations="set")
        assert fit.imputations == 4
        assert fit.params.equals(ls.fit(FORMULA, sets).params)

    mlong = stacked([original, *(one[original.m.isna()] for one in sets)])
    with pytest.raises(DataError, match="flong"):
        ls.fit(FORMULA, mlong, imputations="set")
    coded = stacked([original.fillna(-99), *sets])
    with pytest.raises(DataError, match="without the original"):
        ls.fit(FORMULA, coded, imputations="set", missing={"m": [-99]})
    with pytest.raises(DataError, match="without the original"):
        ls.compare(["y ~ x + (1 | school)", FORMULA], [original, *sets])


@pytest.mark.parametrize("column", [".imp", "_mi_m", "Imputation_", "_Imputation_"])
def test_a_stack_is_not_taken_for_one_large_sample(sets, column):
    stack = pd.concat(dict(enumerate(sets, 1)), names=[column]).reset_index(column)
    with pytest.raises(DataError, match=f'imputations="{column}"'):
        ls.fit(FORMULA, stack)
    assert ls.fit(FORMULA, stack[stack[column] == 1]).nobs == 600


def test_predictions_pool_each_sets_own(sets):
    pooled, new = ls.fit("y ~ within(m) + between(m) + (1 | school)", sets), sets[0][::50]
    expected = rubin([fit.prediction_table(new) for fit in pooled.fits])
    assert pooled.prediction_table(new)[["estimate", "se"]].to_numpy() == pytest.approx(expected)
    assert pooled.predict(new).to_numpy().ravel() == pytest.approx(expected[:, 0])


def test_rows_in_another_order_are_not_averaged(sets):
    pooled = ls.fit(FORMULA, [sets[0], sets[1].sort_values(["school", "x"])])
    assert pooled.params.to_numpy() == pytest.approx(ls.fit(FORMULA, sets[:2]).params)
    with pytest.raises(DataError, match="do not line up"):
        pooled.predict()


def test_what_cannot_be_pooled_is_refused_with_its_cause(sets):
    for tables, message in (
        (sets[:1], "two or more"),
        ([sets[0], sets[1][5:]], "same rows"),
        ([sets[0], sets[1].assign(y=sets[1].y.clip(0, 1))], "1 and 2 have different categories"),
        ([sets[0], sets[1].assign(m=1.0)], "In data set 2 of 2"),
    ):
        with pytest.raises(DataError, match=message):
            ls.fit(FORMULA, tables)
    pooled = ls.fit(FORMULA, sets)
    for call in (pooled.residuals, pooled.prediction_table, pooled.proportional_odds_test):
        with pytest.raises(ModelError, match=r"fits\[0\]|imputations"):
            call()

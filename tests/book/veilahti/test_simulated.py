import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from latentscale.book.veilahti import arguments, ratios, scores, shrinkage, tables
from latentscale.book.veilahti.pairs import FULL, BinaryData, Specification, count_rows
from latentscale.book.veilahti.simulated import DISTRIBUTIONS, OneLevel, TwoLevels
from latentscale.book.veilahti.variants import VARIANTS, with_own_effects
from latentscale.estimators import estimate

ONE = OneLevel(
    distribution="uniform", coefficient=0.5, kept=2, predictors=5, observations=1000, link="probit"
)
TWO = TwoLevels(
    contexts=50, context_size=60, distribution="normal", constant=1, omitted=[["x3"]], redraws=2
)


@pytest.fixture(scope="module")
def two_levels(simulate):
    return simulate(TWO, ["latent-fixed", "latent-mixed", "posterior", *VARIANTS], 3)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_predictors_are_standardised(name):
    draws = DISTRIBUTIONS[name](np.random.default_rng(0), 100_000)
    assert (draws.mean(), draws.var()) == pytest.approx((0, 1), abs=0.015)


def test_one_level_rows_equal_khb_and_the_probit_of_statsmodels(simulate):
    sample = ONE.draw(np.random.default_rng(1))
    x = sample.problem(ONE.full).x
    leftover = x[:, 3:] - x[:, :3] @ np.linalg.lstsq(x[:, :3], x[:, 3:])[0]
    khb = sm.Probit(sample.y, np.column_stack([x[:, :3], leftover])).fit(disp=0).params
    rows = simulate(ONE, ["latent-fixed"], 1).set_index("submodel")
    np.testing.assert_allclose(rows.loc["submodel", "estimate"], khb[:3], atol=1e-5)
    probit = sm.Probit(sample.y, x[:, :3]).fit(disp=0).params
    np.testing.assert_allclose(rows.loc["submodel", "binary"], probit, atol=1e-5)
    np.testing.assert_allclose(
        rows.loc["orthogonal", "estimate"][1:], rows.loc[FULL, "binary"][1:3]
    )


def test_a_separated_full_model_gives_rows_with_its_status(simulate):
    rows = simulate(ONE.model_copy(update={"coefficient": 1e6}), ["latent-fixed"], 1)
    assert list(rows["submodel"]) == [FULL, "submodel", "orthogonal"]
    assert set(rows["status"]) <= {"separated", "failed"}
    assert rows["estimate"].isna().all()


def test_the_two_level_population_is_the_papers_equation():
    design = TWO.model_copy(update={"contexts": 1500, "context_size": 12})
    fit = design.draw(np.random.default_rng(0)).fit(design.models[0])
    # The error x4 + x5 has variance 2, the intercept 1 and the slope 2.
    np.testing.assert_allclose(fit.coefficients, 2**-0.5, atol=0.09)
    np.testing.assert_allclose(fit.covariances[0], np.diag([0.5, 1.0]), atol=0.17)


def test_the_omitted_predictor_can_be_exactly_uncorrelated_with_the_others():
    sample = TWO.model_copy(update={"orthogonal": True}).draw(np.random.default_rng(0))
    correlations = pd.DataFrame(sample.columns).corr()["x3"].drop("x3")
    assert correlations.abs().max() < 1e-10


def test_two_in_five_of_the_varied_predictors_have_no_effect():
    design = TWO.model_copy(update={"varied": True, "contexts": 400, "context_size": 5})
    samples = (design.draw(np.random.default_rng(seed)) for seed in range(150))
    slopes = np.array([np.polyfit(one.columns["x6"], one.latent, 1)[0] for one in samples])
    assert np.mean(slopes < 0.35) == pytest.approx(0.4, abs=0.1)
    assert np.minimum(abs(slopes), abs(slopes - 2**-0.5)).max() < 0.35


def test_the_last_two_factors_count_the_constant():
    rows = pd.DataFrame({"parameter": ["constant", "x"], "estimate": [1.0, 3], "binary": [-1.0, 1]})
    rows = rows.assign(sample=0, fitted_variance_ratio=1, error_sd=1, y_standardisation=1)
    squares = ratios.by_scale_factor(rows, ["sample"]).set_index("scale_factor")["value"]
    assert squares[["sum_of_norms", "weighted_average"]].tolist() == [10, 10]  # a factor of 2


def test_each_shrinkage_loses_what_its_formula_says_and_a_draw_loses_nothing():
    true, predicted, refitted, drawn = (
        step.variance for step in shrinkage.steps(2000, 8, 0.5, np.random.default_rng(0)).values()
    )
    assert predicted < 0.75 * true
    assert refitted == pytest.approx(predicted - 1 / 7, abs=0.02)
    assert drawn == pytest.approx(true, rel=0.15)


def test_his_standard_error_is_the_binary_one_on_the_linear_scale():
    rows = pd.DataFrame({"estimate": [1.3, 1.5, 1], "binary_se": [0.1, 0.1, np.nan], "error_sd": 2})
    np.testing.assert_equal(arguments.carried_coverage(rows, 1.0)["value"].values, [100, 0, np.nan])


def test_only_veilahtis_constructions_shrink_the_variances(two_levels):
    rows = two_levels.query("submodel == @FULL and parameter == 'variance_u' and draw == 1")
    share = (rows["estimate"] / rows["binary"]).groupby(rows["estimator"]).mean()
    assert share["latent-fixed"] < share["latent-mixed"] < 1
    assert share["posterior"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("table", [4, 5, 6, 7])
def test_every_entry_for_small_contexts_gets_a_number(two_levels, table):
    entries = scores.simulated_table(table, two_levels)
    large = entries["entry"].str.contains("of 600|large contexts")
    assert entries["entry"].is_unique
    assert entries.loc[~large, "ours"].notna().all()
    assert set(entries.loc[large, "verdict"]) <= {"not comparable", "impossible"}


def test_the_layout_keeps_each_number_in_its_cell(two_levels):
    entries = scores.simulated_table(5, two_levels)
    table = tables.side_by_side(
        entries, ["effect"], ["context_size", "adjustment", "statistic"], {}
    )
    column = ("contexts of 60", "fixed adjustment", "Mean")
    assert table.loc[("residual u", "Published"), column].startswith("78.2")
    rows = two_levels.query("submodel == @FULL and parameter == 'variance_u' and draw == 1")
    ours = rows.query("estimator == 'latent-fixed'").eval("100 * estimate / binary").mean()
    assert table.loc[("residual u", "Ours"), column].startswith(f"{ours:.1f} ±")


def test_counting_repeated_rows_leaves_the_fit_unchanged():
    rng = np.random.default_rng(3)
    x, contexts = rng.integers(0, 3, 2000).astype(float), rng.integers(0, 20, 2000)
    latent = x - 1 + rng.normal(size=20)[contexts] * (1 + x) / 2 + rng.normal(size=2000)
    sample = BinaryData((latent > 0).astype(np.int64), {"x": x}, "probit", contexts)
    problem = sample.problem(Specification("m", ("x",), "x"))
    counted = count_rows(problem)
    assert len(counted.y) <= 120
    assert estimate(counted).loglik == pytest.approx(estimate(problem).loglik, abs=1e-3)


def test_ratios_with_a_denominator_near_zero_are_left_out():
    rows = pd.DataFrame(
        {
            "parameter": ["x", "x", "variance_u", "variance_u"],
            "estimate": [1.0, 0.3, 0.5, 1e-5],
            "binary": [0.4, 0.2, 0.1, 0.1],
            "binary_se": [0.1, 0.1, np.nan, np.nan],
        }
    ).assign(r_squared=0.2, fitted_variance_ratio=2.0, error_sd=1.0)
    np.testing.assert_allclose(ratios.binary_over_latent(rows)["value"], [80, np.nan, 80, np.nan])
    assert ratios.binary_over_latent(rows.assign(r_squared=0.0))["value"][0] == pytest.approx(40)


def test_errors_allow_for_values_that_share_a_replication():
    draws = np.random.default_rng(0).normal(size=200)
    rows = pd.DataFrame({"replication": np.repeat(range(200), 5), "value": np.repeat(draws, 5)})
    summary = ratios.describe(rows.assign(group=0), ["group"]).set_index("statistic")
    assert summary.loc["sd", "ours"] == pytest.approx(rows["value"].std())
    assert summary.loc["mean", "mcse"] == pytest.approx(draws.std() / 200**0.5, rel=0.1)
    assert summary.loc["mean", "published_mcse"] == pytest.approx(draws.std() / 8**0.5, rel=0.1)
    assert summary.loc["max", "ours"] == pytest.approx(1.42, abs=0.2)  # expected of 8 normals


def test_posterior_means_give_back_the_contexts_coefficients(two_levels):
    rows = two_levels.query("submodel == @FULL and estimator == 'latent-fixed'")
    rows = rows[~rows["parameter"].str.startswith("variance")]
    np.testing.assert_allclose(rows["estimate"], rows["binary"], rtol=0.005)


def test_submodels_come_with_and_without_the_slope(two_levels):
    slopes = two_levels.query("parameter == 'variance_gamma'")["submodel"]
    assert set(two_levels["submodel"]) - set(slopes) == {"without x3, no random slope"}


def test_the_true_latent_response_has_the_populations_coefficients(two_levels):
    rows = two_levels.query(
        "submodel == @FULL and estimator == 'true-latent' and parameter == 'x2'"
    )
    np.testing.assert_allclose(rows["estimate"], 2**-0.5, atol=0.06)


def test_a_contexts_own_effects_are_its_own_probit_fit():
    sample = TWO.model_copy(update={"context_size": 600}).draw(np.random.default_rng(0))
    problem, offset = sample.problem(TWO.models[0]), 0.7 * sample.columns["x2"]
    rows = sample.contexts == np.argmin(abs(np.bincount(sample.contexts, sample.y) - 300))
    own = sm.Probit(sample.y[rows], problem.factors[0].z[rows], offset=offset[rows]).fit(disp=0)
    expected = offset[rows] + problem.factors[0].z[rows] @ own.params
    np.testing.assert_allclose(with_own_effects(problem, offset)[rows], expected, atol=0.02)


@pytest.mark.parametrize("power", [1, 2])
def test_the_growth_of_errors_is_a_power_of_the_explained_variance(power):
    sizes = np.repeat([0.25, 0.5, 1.0], 500)
    values = sizes ** (2 * power) * np.random.default_rng(0).exponential(size=1500)
    found = arguments.growth(pd.DataFrame({"coefficient": sizes, "value": values}))
    assert found.value == pytest.approx(power, abs=3 * found.mcse)
    assert found.mcse == pytest.approx(0.023, abs=0.004)


def test_variances_as_sds_give_the_root_of_the_ratio(two_levels):
    rows = two_levels.query("parameter == 'variance_u' and estimator == 'latent-mixed'")
    of_variances, of_sds = (
        ratios.binary_over_latent(r)["value"] for r in (rows, ratios.as_sds(rows))
    )
    np.testing.assert_allclose(of_sds, 10 * np.sqrt(of_variances))

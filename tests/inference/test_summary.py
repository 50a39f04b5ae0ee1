"""What people see of a fit: the summary, its JSON form and the plots."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest
from numpy.testing import assert_allclose

import latentscale as ls
from latentscale.errors import ModelError

SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def hostile(survey):
    """A fit with markup, a formula, mathematics or a terminal code in every kind of label."""
    order = [SCRIPT, "=1+1", "$\\oops$", "\x1b[2J"]
    data = survey.assign(
        rating=np.array(order)[survey["rating"] - 1],
        kind=survey["kind"].replace({"b": "<img src=x>", "c": "_$\\b$"}),
        group="<b>$\\" + (survey["group"] // 2).astype(str) + "$",
    ).rename(columns={"rating": "<i>y</i>", "group": "<u>g</u>", "x": "<a>x</a>"})
    return ls.fit("`<i>y</i>` ~ `<a>x</a>` + kind + (1 | `<u>g</u>`)", data, order=order)


def test_labels_stay_text(hostile):
    tables = (
        hostile.tidy(),
        hostile.predict(),
        hostile.marginal_effects(),
        hostile.cluster_effects(),
    )
    for shown in (hostile.summary(), *tables):
        assert not Page(shown._repr_html_()).tags & {"script", "img", "b", "i", "u", "a"}
    assert f"{SCRIPT} < =1+1" in Page(hostile.summary().as_html()).text
    assert "\x1b" not in str(hostile.summary())
    figures = [
        hostile.plot_predictions("<a>x</a>", by="kind"),
        hostile.plot_predictions("kind"),
        hostile.plot_clusters(),
        hostile.plot_coefficients(),
        hostile.plot_residuals("kind"),
    ]
    for figure in figures:
        texts = [text.get_text() for text in figure.findobj(lambda a: hasattr(a, "get_text"))]
        assert any("$" in text for text in texts)
        assert not any("$" in text.replace("\\$", "") for text in texts)


def test_the_summary_reports_the_data_and_the_fit(load):
    data = load("wine")
    data.loc[:2, "temp"] = None
    fit = ls.fit("rating ~ temp + contact + (1 | judge)", data, order=[0, 1, 2, 3, 4, 5], points=9)
    summary = fit.summary()
    for text in (str(summary), Page(summary.as_html()).text):
        text = " ".join(text.split())
        for expected in (
            "1 < 2 < 3 < 4 < 5; left out for having no rows: 0",
            "69 used, 3 dropped for missing values (temp 3)",
            "judge: 9 of size 5 to 8",
            "9 points",
            "converged in",
            f"AIC {fit.aic:.2f}",
            f"judge {fit.icc['judge']:.3f}",
            f"{fit.r_squared['marginal']:.3f} for the fixed effects",
            f"{np.exp(fit.params['temp[T.warm]']):.3f}",
            f"{fit.thresholds['4|5']:.3f}",
            f"{fit.variance_components().loc[0, 'ci_high']:.3f}",
        ):
            assert expected in text


def test_the_summary_names_the_event_and_keeps_small_numbers(survey):
    data = survey.assign(passed=survey["passed"].map({0: "no", 1: "yes"}), x=survey["x"] * 1e6)
    fit = ls.fit("passed ~ x", data)
    assert "the event is yes" in str(fit.summary())
    assert f"{fit.params['x']:.2e}" in str(fit.summary())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("rating ~ 1", {}),
        ("rating ~ (1 | group)", {"nominal": ["kind"]}),
        ("passed ~ x + (0 + x | group)", {"method": "mql"}),
        ("score ~ x + (age | rater)", {"family": "linear", "covariance": "sas"}),
        ("score ~ x", {"family": "linear"}),
    ],
)
def test_any_model_has_a_summary_and_strict_json(survey, formula, options):
    fit = ls.fit(formula, survey, **options)
    assert "nan" not in str(fit.summary()).lower()
    exported = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert exported["params"] == fit.params.to_dict()
    assert len(exported["tidy"]) == fit.n_parameters


@pytest.mark.parametrize("random", ["(1 | region/group)", "(1 | group) + (1 | rater)"])
def test_everything_works_with_several_factors(survey, random):
    fit = ls.fit(f"rating ~ x + {random}", survey)
    variances = np.array([cov.iloc[0, 0] for cov in fit.random_cov.values()])
    assert_allclose(fit.icc, variances / (variances.sum() + np.pi**2 / 3))
    assert fit.record.approximation in fit.summary().facts["Method"]
    parts = fit.variance_components()
    assert ((parts["ci_low"] < parts["estimate"]) & (parts["estimate"] < parts["ci_high"])).all()
    shares = fit.simulate(300, seed=0).stack().value_counts(normalize=True).sort_index()
    assert_allclose(fit.average_predictions()["estimate"], shares, atol=0.01)
    assert fit.predict(survey, "cluster").equals(fit.predict(kind="cluster"))
    assert (fit.marginal_effects()["se"] > 0).all()
    assert list(fit.proportional_odds_test()["test"]) == ["likelihood ratio"]
    assert fit.rescale().latent_variance.total == pytest.approx(1)
    for name, count in fit.n_clusters.items():
        assert len(fit.cluster_effects(name)) == count
    with pytest.raises(ModelError, match="Name one"):
        fit.plot_clusters()


def test_plots_draw_the_fits_numbers(slopes):
    line = slopes.plot_predictions("x").axes[0].lines[-1]
    expected = slopes.average_predictions({"x": line.get_xdata()[3]})["estimate"].iloc[-1]
    assert line.get_ydata()[3] == pytest.approx(expected)

    intercepts, gradients = (axes.lines[-1].get_xdata() for axes in slopes.plot_clusters().axes)
    ranked = slopes.random_effects["group"].sort_values("Intercept")
    assert_allclose(np.column_stack([intercepts, gradients]), ranked)

    axes = slopes.plot_coefficients(odds_ratios=True).axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert_allclose(axes.lines[-1].get_xdata(), np.exp(slopes.params[::-1]))
    assert names[0] == "kind: c vs a"

    figure = slopes.plot_residuals()
    assert_allclose(figure.axes[0].collections[0].get_offsets()[:, 1], np.sort(slopes.residuals()))
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_clusters_that_all_but_determine_the_outcome_are_pointed_out(survey, wine):
    rng = np.random.default_rng(0)
    latent = rng.normal(0, 9, 60)[survey["group"]] + rng.logistic(size=len(survey))
    fit = ls.fit("y ~ x + (1 | group)", survey.assign(y=latent > 0), points=100)
    assert "all but determine" in " ".join(fit.summary(profile=False).notes)
    assert "all but determine" not in " ".join(wine.summary(profile=False).notes)

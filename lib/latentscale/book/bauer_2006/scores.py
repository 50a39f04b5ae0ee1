"""Bauer's table beside our samples and the population, and the summaries behind his claims."""

from dataclasses import replace

import pandas as pd

from latentscale.book.bauer_2006.study import Example, power
from latentscale.book.findings import Findings, select
from latentscale.book.published import load_published
from latentscale.book.scoring import COLUMNS, score
from latentscale.book.yours import Yours, each_change
from latentscale.study import load_results, load_study
from latentscale.study.measures import summarise

PAPER = "Bauer (2006)"

SLIDES = Example(
    clusters=10_000,
    largest_cluster=10,
    coefficients=(0, 1, 1),
    between_variance=0.1,
    within_variance=0.3,
    intercept_variance=0.05,
    residual_variance=0.15,
    models=[1, 2],
)
"""The design behind the published table."""

FITS = {
    "linear_on_ystar": "Linear fit to y*",
    "probit": "Probit",
    "probit_rescaled_a1": "Rescaled, a = 1",
    "probit_rescaled_a2": "Rescaled, a = 2",
}
SYMBOLS = {"beta0": "β₀", "beta1": "β₁", "beta2": "β₂", "sigma2_u": "σ²(u)", "sigma2_r": "σ²(r)"}


def studies() -> list[str]:
    return ["original/bauer_2006"]


def example() -> tuple[Example, pd.DataFrame]:
    """The condition of `params/original/bauer_2006.yml`, and its results."""
    study = load_study("original/bauer_2006")
    condition = study.select().conditions[0]
    design = Example.model_validate(study.flat(condition))
    return design, load_results(study.path)


def table_entries(design: Example, results: pd.DataFrame) -> pd.DataFrame:
    """Each printed number with our summary of it, scored if `design` is that of the slides."""
    probit = results[results["estimator"] == "probit_ml"]
    rescaled = probit[probit["scale"] == "standardised"]
    twice = 2 ** (rescaled["parameter"].astype(str).map(power).astype(float) / 2)
    columns = (
        results[(results["estimator"] == "linear_on_ystar") & (results["scale"] == "fitted")],
        probit[probit["scale"] == "fitted"],
        rescaled,
        rescaled.assign(estimate=rescaled["estimate"] * twice, truth=rescaled["truth"] * twice),
    )
    samples = pd.concat(rows.assign(fit=fit) for fit, rows in zip(FITS, columns, strict=True))
    keys = ["model", "parameter", "fit"]
    entries = load_published("bauer_2006_table").merge(summarise(samples, keys), "left", on=keys)
    entries["entry"] = [
        f"Model {row.model}, {SYMBOLS[row.parameter]}: {FITS[row.fit]}"
        for row in entries.itertuples()
    ]
    entries["mcse"], entries["published_mcse"] = entries["mean_mcse"], entries["sd"]
    entries["ours"] = entries["mean"] if design == SLIDES else float("nan")
    entries["kind"] = "estimate"
    return score(entries, paper=PAPER, table="Example (sizes and predictors assumed)")


def scorecard_rows() -> pd.DataFrame:
    """Every number of the slides' one table."""
    return table_entries(*example())[list(COLUMNS)]


def your_entries() -> dict[str, pd.DataFrame]:
    """The same entries for each change of the reader's."""
    return {
        mark: table_entries(SLIDES, own) for mark, own in each_change(Yours("bauer_2006").rows())
    }


def slope_bias(study: str) -> Findings:
    """A study's rows of Model 2's two slopes, with their `scale` as one more factor."""
    found = Findings.load(study, lambda rows: select(rows, model=2, parameter=["beta1", "beta2"]))
    return replace(found, factors=[*found.factors, "scale"])

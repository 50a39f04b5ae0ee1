"""The results of the study of few clusters, as its chapter shows them."""

from typing import Any

import pandas as pd

from latentscale.book.display import percent
from latentscale.book.findings import Findings, clearly, select
from latentscale.book.looks import YOURS, label
from latentscale.book.wording import figures_of, in_layout
from latentscale.book.yours import stacked
from latentscale.study import load_study

STUDIES = ("few_clusters", "few_clusters_linear")

LOWEST, HIGHEST = 0.93, 0.975
"""The coverage that a 95% interval should keep within."""

NEAR_ZERO = 0.05
"""An ICC below this is near zero."""

TERMS = {
    "w": "w, by cluster",
    "m": "m, the mediator",
    "x": "x, by row",
    "x:w": "x × w, across levels",
    "total": "Total effect of w",
    "direct": "Direct effect of w",
    "indirect": "Indirect effect of w",
}
SDS = {"sd_intercept": "Intercept SD", "sd_slope": "Slope SD"}


class Coverage(Findings):
    """Both studies together."""

    @classmethod
    def of_both(cls) -> "Coverage":
        both = [Findings.load(name) for name in STUDIES]
        rows = stacked(one.rows for one in both)
        return cls(rows, both[0].factors, lambda: stacked(one.yours() for one in both))

    def by_clusters(self, terms: dict[str, str], **levels: Any) -> pd.DataFrame:
        """Coverage as text, with a row per term and estimator and a column per cluster count."""
        found = self.beside(["parameter", "clusters"], list(terms), **levels)
        order = found["parameter"].astype(str).map(list(terms).index)
        found = found.assign(order=order).sort_values(["order", "estimator"], kind="stable")
        found = found.assign(
            text=figures_of(found, "coverage"),
            term=found["parameter"].astype(str).map(terms),
            method=found["estimator"].astype(str).map(label),
        )
        down = ["term", "method"] if found["method"].nunique() > 1 else ["term"]
        down += [YOURS] * (YOURS in found)
        return in_layout(found, down, ["clusters"]).sort_index(axis=1)

    def extremes(self, **levels: Any) -> pd.DataFrame:
        """Per term, the default's lowest and highest coverage in any one condition."""
        rows = {}
        for term, name in (TERMS | SDS).items():
            cells = select(self.summary, estimator="default", parameter=term, **levels)
            if len(cells := cells.dropna(subset="coverage")):
                rows[name] = {
                    "Conditions": len(cells),
                    "Lowest": percent(cells["coverage"].min(), 1),
                    "Highest": percent(cells["coverage"].max(), 1),
                    "Too low": len(clearly(cells, "coverage", below=LOWEST)),
                    "Too high": len(clearly(cells, "coverage", above=HIGHEST)),
                }
        return pd.DataFrame.from_dict(rows, orient="index")

    def variance_shares(self, **levels: Any) -> Findings:
        """The estimates of the intercept's variance, as shares of the truth."""
        rows = select(self.rows, parameter="sd_intercept", **levels)
        shares = (rows["estimate"] / rows["truth"]) ** 2
        return Findings(rows.assign(estimate=shares, truth=1.0), self.factors)


def designs() -> pd.DataFrame:
    """What each level of the factor `design` that was run sets."""
    study = load_study(f"original/{STUDIES[0]}")
    values = map(study.flat, study.select().conditions)
    columns = ["sizes", "icc", "slope_sd", "mediator_between"]
    return pd.DataFrame(values).drop_duplicates("design").set_index("design")[columns]

"""One population, and the ways of sampling and analysing it.

    y* = 0.4 x + 0.5 w + 0.5 m + u + a logistic error,   cut at -1.2, 0 and 1.2,
    m  = 0.5 x + 0.5 w + a + a normal error.

w, u and a vary between clusters, with SDs of 1, 0.7 and 0.6. A factor f of three levels, and the
cluster-level z1 and z2, have no effect.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import latentscale as ls

SLOPES = {"x": 0.4, "w": 0.5, "m": 0.5}
CUTS = np.array([-1.2, 0.0, 1.2])
PATH, SD, MEDIATOR_SD = 0.5, 0.7, 0.6
PERSON_SD, SLOPE_SD, CONTEXT, INTERACTION = 0.7, 0.5, 0.8, 0.3
SECOND_PATH, SECOND_SLOPE = 0.6, 0.3
SETS, GAPS = 3, 0.3


@dataclass(frozen=True)
class Design:
    """A way to draw and to analyse a sample. Each flag adds one feature."""

    clusters: int
    size: int
    weights: bool = False
    """Unequal weights for rows and clusters, given as one column, that say nothing of y."""
    informative: bool = False
    """Rows are kept with a chance of 0.6 in the upper two categories, and of 0.2 in the others."""
    subset: bool = False
    """The clusters are a quarter of those in a survey of two strata."""
    imputed: bool = False
    crossed: bool = False
    """Each cluster has a row from each of `size` persons."""
    slopes: bool = False
    """f's two contrasts have random slopes."""
    scale: bool = False
    """The error's SD may depend on a factor, whose first level has a fifth of the rows."""
    robust: bool = False
    single_level: bool = False
    """The clusters are only a survey's units, and the model has no random effects."""
    contextual: bool = False
    """The cluster's part of m has an effect of its own, which the model leaves out."""
    interaction: bool = False
    """x interacts with m."""
    two_mediators: bool = False
    """x and w also act through k. Only what a paper's table of `compare` has is measured."""
    slope_of_x: bool = False
    """x has a random slope, and interacts with w. Only a cluster's own slope is measured."""

    @property
    def is_survey(self) -> bool:
        return self.weights or self.informative or self.subset

    @property
    def random_part(self) -> str:
        own = (
            "(1 + f | g)"
            if self.slopes
            else "(1 | g) + (1 | person)"
            if self.crossed
            else "(1 | g)"
        )
        return "" if self.single_level else f" + {own}"

    @property
    def options(self) -> dict[str, Any]:
        survey = ls.Survey(
            "weight",
            {"g": "one"} if self.informative else None,
            strata="stratum" if self.subset else None,
            psu="g",
            subset="wanted" if self.subset else None,
        )
        return {
            "survey": survey if self.is_survey else None,
            "scale": ["kind"] * self.scale or None,
        }

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        """The complete sample, with its clusters' effects as `u`."""
        count = self.clusters * (4 if self.subset else 1)
        g, person = np.divmod(np.arange(n := count * self.size), self.size)
        w, z1, z2, u, a, of_cluster, *slopes = rng.normal(size=(8, count))[:, g]
        x, f = rng.normal(size=n), rng.integers(3, size=n)
        m = PATH * (x + w) + MEDIATOR_SD * a + rng.normal(size=n)
        data = pd.DataFrame({"g": g, "person": person, "x": x, "w": w, "m": m, "z1": z1, "z2": z2})
        star = data[list(SLOPES)] @ list(SLOPES.values()) + SD * u + rng.logistic(size=n)
        star += self.crossed * PERSON_SD * rng.normal(size=self.size)[person]
        star += self.slopes * SLOPE_SD * ((f == 1) * slopes[0] + (f == 2) * slopes[1])
        star += self.contextual * CONTEXT * MEDIATOR_SD * a + self.interaction * INTERACTION * x * m
        if self.two_mediators:
            data["k"] = SECOND_PATH * (x + w) + rng.normal(size=n)
            star += SECOND_SLOPE * data.k
        if self.slope_of_x:
            data["slope"] = SLOPES["x"] + INTERACTION * w + SLOPE_SD * slopes[0]
            star += (data.slope - SLOPES["x"]) * x
        y = np.digitize(star, CUTS)
        chance = np.where(y > 1, 0.6, 0.2) if self.informative else np.ones(n)
        weight = np.exp(self.weights * 0.4 * (of_cluster + rng.normal(size=n))) / chance
        data = data.assign(y=y, u=SD * u, weight=weight, one=1.0, wanted=g < self.clusters)
        data = data.assign(f=np.array(list("abc"))[f], kind=np.where(rng.random(n) < 0.2, "p", "q"))
        return data.assign(stratum=g % 2)[rng.random(n) < chance].reset_index(drop=True)

    def analysed(self, data: pd.DataFrame, rng: np.random.Generator) -> Any:
        """The sample or, with gaps in m, its proper imputations from a linear model."""
        if not self.imputed:
            return data
        factors = data[["g", "y", "f", *["person"] * self.crossed]].astype(str)
        numbers = data.filter(["x", "k"])
        x = np.column_stack([np.ones(len(data)), numbers, pd.get_dummies(factors, drop_first=True)])
        seen = rng.random(len(data)) > GAPS
        inverse = np.linalg.pinv(x[seen].T @ x[seen], hermitian=True)
        fitted = inverse @ x[seen].T @ data.m[seen]
        squares, sets = np.square(data.m[seen] - x[seen] @ fitted).sum(), []
        for sd in np.sqrt(squares / rng.chisquare(seen.sum() - x.shape[1], SETS)):
            drawn = x @ rng.multivariate_normal(fitted, sd**2 * inverse, method="eigh")
            sets.append(data.assign(m=data.m.where(seen, drawn + sd * rng.normal(size=len(data)))))
        return sets


DESIGNS = {
    "8 clusters of 50": Design(8, 50),
    "8, robust": Design(8, 50, robust=True),
    "8, weights": Design(8, 50, weights=True),
    "20 of 20, weights": Design(20, 20, weights=True),
    "8 units, weights, one level": Design(8, 50, weights=True, single_level=True),
    "300 of 3, informative weights": Design(300, 8, informative=True),
    "8, subset": Design(8, 50, subset=True),
    "8, subset, weights": Design(8, 50, subset=True, weights=True),
    "8, imputed": Design(8, 50, imputed=True),
    "8, imputed, weights": Design(8, 50, imputed=True, weights=True),
    "8, imputed, subset": Design(8, 50, imputed=True, subset=True),
    "8 crossed with 30": Design(8, 30, crossed=True),
    "8 crossed with 30, imputed": Design(8, 30, crossed=True, imputed=True),
    "10 of 90, two random slopes": Design(10, 90, slopes=True),
    "8, `scale`": Design(8, 50, scale=True),
    "8, contextual mediator": Design(8, 50, contextual=True),
    "40 of 15, contextual mediator": Design(40, 15, contextual=True),
    "20 of 20, `x * m`": Design(20, 20, interaction=True),
    "8, two mediators": Design(8, 50, two_mediators=True),
    "40 of 15, two mediators": Design(40, 15, two_mediators=True),
    "20 of 20, two mediators, weights": Design(20, 20, two_mediators=True, weights=True),
    "8, two mediators, imputed": Design(8, 50, two_mediators=True, imputed=True),
    "8 crossed with 30, two mediators": Design(8, 30, two_mediators=True, crossed=True),
    "10 of 50, random slope of x": Design(10, 50, slope_of_x=True),
}

"""Is an effect larger in one group than in another?

    y* = x + z + u + e                                   in group 0
    y* = shift + effect x + other z + u + noise e        in group 1

x and z are standard normal, u is a cluster's intercept and e is logistic. Every cluster has rows of
both groups. Each method estimates the ratio of x's effects, whose true value is `effect`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, FiniteFloat
from scipy.special import logit

from latentscale.errors import ConvergenceError
from latentscale.inference.api import fit
from latentscale.inference.result import Fit
from latentscale.simulation import Label
from latentscale.uncertainty.delta import Quantity, from_covariance
from latentscale.uncertainty.intervals import wald_columns

ESTIMATORS = ("linear_on_ystar", "naive", "scale_model", "y-standardised", "marginal_effects")

_EACH_GROUP = "y ~ (x + z) * group + (1 | cluster)"
_SAME_Z = "y ~ x * group + z + (1 | cluster)"
_SPREAD = 1.3  # of the thresholds, so that group 0's categories are about equally common


class Groups(BaseModel):
    """One condition. Its last five fields describe group 1."""

    clusters: int = Field(ge=5, le=10_000)
    cluster_size: int = Field(ge=10, le=1000)
    cluster_sd: float = Field(ge=0, le=10)
    categories: int = Field(ge=2, le=11)
    difference: Label
    effect: FiniteFloat
    other: FiniteFloat
    noise: float = Field(gt=0, le=10)
    shift: FiniteFloat
    spacing: float = Field(gt=0, le=10)
    """Its thresholds are group 0's times this."""

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        """One sample, with its `y_star`."""
        cluster = np.repeat(np.arange(self.clusters), self.cluster_size)
        group = np.arange(len(cluster)) % 2
        second = [self.effect, self.other, self.noise, self.spacing]
        effect, other, noise, spacing = np.where(group[:, None], second, 1.0).T
        x, z = rng.standard_normal((2, len(group)))
        latent = self.shift * group + effect * x + other * z + noise * rng.logistic(size=len(x))
        latent += rng.normal(0, self.cluster_sd, self.clusters)[cluster]
        thresholds = _SPREAD * logit(np.arange(1, self.categories) / self.categories)
        y = np.searchsorted(thresholds, latent / spacing)
        return pd.DataFrame(
            {"y": y, "y_star": latent, "x": x, "z": z, "group": group, "cluster": cluster}
        )

    def fit(self, sample: pd.DataFrame, estimators: Sequence[str]) -> Iterator[dict[str, Any]]:
        """A row per method: the ratio, and the p-value of the difference."""
        plain = cache(partial(fit, _EACH_GROUP, sample))  # which two methods read
        for name in estimators:
            row = {"estimator": name, "parameter": "ratio", "truth": self.effect}
            try:
                effects = self._effects(sample, name, plain)
            except ConvergenceError:
                yield row | {"estimate": np.nan, "status": "failed"}
                continue
            test = wald_columns(effects.dot(np.array([[-1.0, 1.0]])), 0.05)
            ratio = effects.value[1] / effects.value[0]
            yield row | {"estimate": ratio, "p_value": test["p_value"][0], "status": "converged"}

    def _effects(self, sample: pd.DataFrame, name: str, plain: Callable[[], Fit]) -> Quantity:
        """The effect of x in each group."""
        if name == "linear_on_ystar":
            return _slopes(fit(_EACH_GROUP, sample.assign(y=sample["y_star"]), family="linear"))
        if name == "scale_model":
            formula = _SAME_Z if self.categories == 2 else _EACH_GROUP
            return _slopes(fit(formula, sample, scale=["group"]))
        if name == "y-standardised":
            fits = [fit("y ~ x + z + (1 | cluster)", own) for _, own in sample.groupby("group")]
            scaled = [one.rescale(variance=1) for one in fits]
            values, errors = np.array([(one.params["x"], one.bse["x"]) for one in scaled]).T
            return from_covariance(values, np.diag(errors**2))
        if name == "naive":
            return _slopes(plain())
        return plain().group_effects("x", "group", at={"group": [0, 1]}, scale="score").quantity


def _slopes(model: Fit) -> Quantity:
    return model.linear_hypothesis([{"x": 1}, {"x": 1, "x:group": 1}]).quantity

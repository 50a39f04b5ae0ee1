"""A condition of the Bauer-Sterba model with one thing changed."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from latentscale.simulation import fitting
from latentscale.simulation.bauer_sterba import Population, Sample
from latentscale.simulation.condition import Condition
from latentscale.simulation.fitting import Estimator, fit_rows
from latentscale.uncertainty.delta import Uncertain
from latentscale.uncertainty.intervals import interval_columns, wald_limits

ESTIMATORS = fitting.ESTIMATORS | {
    "logistic_ml_7": Estimator("ordinal", "ml", {"points": 7}),
    "logistic_ml_mean_7": Estimator("ordinal", "ml", {"points": 7, "adaptation": "mean"}),
    "logistic_ml_100": Estimator("ordinal", "ml", {"points": 100}),
}

Records = Sequence[Mapping[str, Any]]


class Variant(Condition):
    """The paper's condition. Subclasses draw or fit in their own way."""

    @cached_property
    def model(self) -> Population:
        """The population that the samples come from."""
        return self.population()

    def draw(self, rng: np.random.Generator) -> Sample:
        """One sample."""
        return self.model.draw(self.clusters, self.cluster_size, rng)

    def fit(self, sample: Sample, name: str) -> Records:
        """A row per parameter for the estimator called `name`."""
        return [row._asdict() for row in fit_rows(self.model, sample, name, 0, ESTIMATORS)]


def wald_row(parameter: str, truth: float, value: float, se: float, status: str) -> dict[str, Any]:
    """One parameter's row, with its 95% interval."""
    row = {"parameter": parameter, "truth": truth, "status": status}
    estimated = Uncertain(value, se)
    return row | interval_columns(estimated, wald_limits(estimated, 0.05))


def failed_rows(truth: Mapping[str, float]) -> Records:
    """The rows of a sample that cannot be fitted."""
    return [wald_row(name, value, np.nan, np.nan, "failed") for name, value in truth.items()]

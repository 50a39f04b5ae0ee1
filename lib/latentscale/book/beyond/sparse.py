"""A rare top category, either kept or merged with its neighbour."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from pydantic import Field

from latentscale.book.beyond import variant
from latentscale.book.beyond.variant import Records, Variant
from latentscale.simulation.bauer_sterba import Population, Sample
from latentscale.simulation.fitting import fit_rows

MERGED = "logistic_ml_merged"
ESTIMATORS = (*variant.ESTIMATORS, MERGED)


class Sparse(Variant):
    """Adds ML on the outcome with its top two categories merged."""

    categories: int = Field(ge=3)

    @cached_property
    def merged(self) -> Population:
        """The same population without its last threshold."""
        *lower, next_to_top, top = self.probabilities
        return replace(self.model, probabilities=[*lower, next_to_top + top])

    def fit(self, sample: Sample, name: str) -> Records:
        if name != MERGED:
            return super().fit(sample, name)
        fewer = self.categories - 1
        sample = replace(sample, y=np.minimum(sample.y, fewer - 1), categories=fewer)
        return [row._asdict() for row in fit_rows(self.merged, sample, "logistic_ml", 0)]

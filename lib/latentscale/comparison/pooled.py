"""One comparison's analyses of several completed data sets, as a single `Analysis`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from latentscale.comparison.analysis import Analysis, Statistic
from latentscale.comparison.common_scale import CommonScale
from latentscale.errors import ModelError
from latentscale.inference.pooled import PooledFit, pooled_fit
from latentscale.inference.result import Fit
from latentscale.uncertainty.delta import Quantity, stack
from latentscale.uncertainty.pooling import pool


@dataclass(frozen=True)
class PooledAnalysis(Analysis):
    """Every result is found in each of the `parts`, and pooled. The designs are the first's."""

    _: KW_ONLY
    parts: tuple[Analysis, ...]
    tables: Sequence[pd.DataFrame]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tables": ()}  # as for a `PooledFit`

    @property
    def sets(self) -> tuple[Analysis, ...]:
        return self.parts

    @cached_property
    def full(self) -> PooledFit:
        return pooled_fit([part.full for part in self.parts], self.tables)

    @cached_property
    def fits(self) -> tuple[Fit, ...]:
        models = zip(*(part.fits for part in self.parts), strict=True)
        return tuple(pooled_fit(own, self.tables) for own in models)

    @cached_property
    def solution(self) -> CommonScale:
        first = self.parts[0].solution
        pooled = iter(self.quantities(_all_of))
        models, joint = (
            group and tuple(model.map(lambda _: next(pooled)) for model in group)
            for group in (first.models, first.joint)
        )
        assert models is not None
        regular = all(part.solution.regular for part in self.parts)
        return replace(first, models=models, joint=joint, regular=regular)

    @cached_property
    def replicates(self) -> list[CommonScale]:
        raise ModelError(
            "These intervals need a bootstrap, which is not pooled over imputations. "
            "Use the default method and estimator, without bootstrap=."
        )

    @property
    def can_resample(self) -> bool:
        return False

    def robust(self, cluster: Any) -> Self:
        return replace(
            self, parts=tuple(map(Analysis.robust, self.parts, self.full._clusters(cluster)))
        )

    def quantities(self, statistic: Statistic) -> list[Quantity]:
        found = self.parts[0].quantities(statistic)
        others = (part.quantities(statistic) for part in self.parts[1:])
        # All at once, to keep their correlations.
        pooled = pool(map(stack, chain([found], others)), self.full._complete_df)
        ends = np.cumsum([one.value.size for one in found])
        return [
            pooled[np.arange(end - one.value.size, end).reshape(one.value.shape)]
            for one, end in zip(found, ends, strict=True)
        ]


def _all_of(_: Analysis, solution: CommonScale) -> list[Quantity]:
    found: list[Quantity] = []

    def kept(one: Quantity) -> Quantity:
        found.append(one)
        return one

    for model in (*solution.models, *(solution.joint or ())):
        model.map(kept)
    return found

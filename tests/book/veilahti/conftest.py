import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def simulate():
    """A design's rows as its study would store them."""

    def rows_of(design, estimators, replications):
        rows = []
        for replication in range(1, replications + 1):
            rng = np.random.default_rng(replication)
            sample = design.draw(rng)
            for name in estimators:
                fitted = design.rows(sample, name, rng)
                rows += [row | {"replication": replication} for row in fitted]
        return pd.DataFrame(rows).assign(**design.model_dump(exclude={"omitted"}))

    return rows_of

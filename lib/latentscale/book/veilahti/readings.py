"""Readings of the paper that the book tried and did not adopt."""

from itertools import product

import numpy as np
import pandas as pd

from latentscale.book.veilahti.pairs import BinaryData
from latentscale.book.veilahti.simulated import DISTRIBUTIONS, OneLevel, equation
from latentscale.study.streams import stream


class ByEquation(OneLevel):
    """One level, with the two-level equation. Any five of its ten variables are observed."""

    def draw(self, rng: np.random.Generator) -> BinaryData:
        x = {k: DISTRIBUTIONS[self.distribution](rng, self.observations) for k in range(1, 11)}
        columns = {
            name: x[k] for name, k in zip(self.full.terms, rng.permutation([*x]), strict=False)
        }
        return BinaryData((equation(x) > 0).astype(np.int64), columns, self.link)


def by_equation(replications: int, seed: int) -> pd.DataFrame:
    """The rows of the one-level study under `ByEquation`."""
    rows = []
    for name, kept, replication in product(DISTRIBUTIONS, range(1, 5), range(replications)):
        levels: dict = {"distribution": name, "coefficient": 1.0, "kept": kept}
        design = ByEquation(**levels, predictors=5, observations=1000, link="probit")
        rng = stream(seed, replication, f"{name} {kept}")
        fitted = design.rows(design.draw(rng), "latent-fixed", rng)
        rows += [row | levels | {"replication": replication} for row in fitted]
    return pd.DataFrame(rows)


def columns_exchanged(table_5: pd.DataFrame) -> pd.DataFrame:
    """Table 5's mean variances: ours, as published, and with the two middle columns exchanged."""
    rows = table_5[(table_5["kind"] == "variance percent")]
    keys = ["effect", "adjustment", "context_size"]
    rows = rows.set_index(keys)
    other = {("fixed", 600): ("mixed", 60), ("mixed", 60): ("fixed", 600)}
    exchanged = [rows.loc[(key[0], *other.get(key[1:], key[1:])), "value"] for key in rows.index]
    table = {"Published": rows["value"], "Exchanged": exchanged, "Ours": rows["ours"]}
    return pd.DataFrame(table).rename_axis(["Variance", "Adjustment", "Cluster size"])

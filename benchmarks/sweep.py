"""Fit random designs with default settings, and count what goes wrong.

    python -m benchmarks.sweep [--designs N] [--first SEED]

It exits non-zero if more than 5 designs in 1,000 find no maximum, or if any has a missing limit, a
warning, or a likelihood below that of a model nested in it.
"""

import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import typer

import latentscale as ls
from latentscale.errors import ConvergenceError, SeparationError
from latentscale.estimators import LINKS

FINE = ("fitted", "separated", "refused")
"""The outcomes that are no fault. The data of the last two have no estimate."""

_NO_MAXIMUM = "no maximum"
_MOST_FAILURES = 0.005
_MOST_ROWS = 2000
_SLACK = 0.02  # in the log-likelihood: two fits may each be half of this off the exact integral
_SLOPES = ("a", "b", "c")


class Trial(NamedTuple):
    """A sample, the random part of its model, and the options of `fit`."""

    data: pd.DataFrame
    slopes: tuple[str, ...]
    second: bool
    """Whether there is a second grouping factor."""
    options: dict[str, Any]

    @property
    def formula(self) -> str:
        random = f"({' + '.join(['1', *self.slopes])} | first)" + " + (1 | second)" * self.second
        return f"y ~ a + b + c + w + {random}"


def draw(seed: int) -> Trial:
    """5 to 200 unequal clusters, with an outcome of 2 to 11 categories or a linear one."""
    rng = np.random.default_rng([13, seed])
    clusters, typical = np.geomspace([5, 2], [200, 60], 1000)[rng.integers(1000, size=2), [0, 1]]
    sizes = typical * rng.gamma(2.0, 0.5, round(clusters))
    sizes *= np.clip(sizes.sum(), 60, _MOST_ROWS) / sizes.sum()
    first = np.repeat(np.arange(len(sizes)), np.ceil(sizes).astype(int))
    rows = len(first)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list(_SLOPES))
    data = data.assign(b=1.0 * (data["b"] > 0.3), w=rng.normal(size=len(sizes))[first], first=first)

    def effects(codes: Any, sd: float) -> Any:
        return rng.normal(0, sd, codes.max() + 1)[codes]

    icc = rng.choice([0, 0.02, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])
    latent = data[[*_SLOPES, "w"]] @ [0.3, 0.3, -0.2, 0.2] + effects(
        first, (icc / (1 - icc)) ** 0.5
    )
    structure = rng.choice(["single", "nested", "crossed"], p=[0.6, 0.2, 0.2])
    shares = [0.45, 0.35, 0.14, 0.06] if structure == "single" else [0.7, 0.3]
    slopes = _SLOPES[: rng.choice(len(shares), p=shares)]
    for name in slopes:
        latent += data[name] * effects(first, rng.choice([0, 0.15, 0.4]))
    if structure != "single":
        nested = 4 * first + rng.integers(4, size=rows)
        data["second"] = (
            nested if structure == "nested" else rng.integers(rng.integers(5, 40), size=rows)
        )
        latent += effects(data["second"].to_numpy(), rng.choice([0, 0.3, 0.7]))

    link, categories = LINKS[rng.choice(list(LINKS))], rng.choice([0, 2, 2, 2, 3, 4, 5, 7, 11])
    error = link.ppf(rng.random(rows)) / link.variance**0.5
    latent += -error if categories == 2 else error
    options: dict[str, Any] = {"family": "linear"}
    data["y"] = latent
    if categories:
        below = rng.dirichlet(np.full(categories, rng.choice([1.5, 8, 8]))).cumsum()[:-1]
        cuts = np.quantile(latent, np.clip(below, 0.03, 0.97))
        data["y"] = np.unique(np.searchsorted(cuts, latent), return_inverse=True)[1]
        options = {"link": link.name}
    if rng.random() < 0.1:
        data["count"], options["weights"] = rng.integers(1, 4, rows), "count"
    return Trial(data, slopes, structure != "single", options)


def outcome(seed: int) -> tuple[str, str]:
    """What becomes of a design, and any detail."""
    trial = draw(seed)
    with warnings.catch_warnings(action="error"):
        try:
            return _check(trial, ls.fit(trial.formula, trial.data, **trial.options))
        except SeparationError:
            return "separated", ""
        except ConvergenceError as error:
            return _NO_MAXIMUM, str(error)
        except ls.LatentScaleError as error:
            return "refused", str(error)
        except Warning as warning:
            return "warning", repr(warning)


def _check(trial: Trial, fit: ls.Fit) -> tuple[str, str]:
    table = fit.tidy().query("term != 'Residual'").set_index("term")
    if (missing := table[["ci_low", "ci_high"]].isna().any(axis=1)).any():
        return "missing limit", str(list(table.index[missing]))
    smaller = ["y ~ a + b + c + w"]
    if trial.slopes:
        smaller.append(trial._replace(slopes=trial.slopes[:-1]).formula)
    if trial.second:
        smaller += [trial._replace(second=False).formula, f"{smaller[0]} + (1 | second)"]
    options = dict(trial.options)
    if fit.record.points == 1:
        options["points"] = 1
    for formula in smaller:
        try:
            nested = ls.fit(formula, trial.data, **options)
        except ls.LatentScaleError:
            continue
        assert fit.llf is not None and nested.llf is not None
        if nested.llf > fit.llf + _SLACK:
            return "below a nested model", f"{nested.llf - fit.llf:.3f} below {formula}"
    return "fitted", ""


def main(designs: int = 1000, first: int = 0) -> None:
    """Fit so many designs, each from its own seed, on all cores."""
    seeds, counts = range(first, first + designs), Counter[str]()
    with ProcessPoolExecutor() as pool:
        for seed, (kind, detail) in zip(seeds, pool.map(outcome, seeds), strict=True):
            counts[kind] += 1
            if kind != "fitted":
                print(seed, kind, detail, flush=True)
    print(dict(counts))
    faults = set(counts) - {*FINE, _NO_MAXIMUM}
    sys.exit(bool(faults) or counts[_NO_MAXIMUM] > _MOST_FAILURES * designs)


if __name__ == "__main__":
    typer.run(main)

"""The inner loop of the Bauer-Sterba study: one simulated sample and its three fits."""

import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.harness import Result, duration
from latentscale.simulation.bauer_sterba import Population
from latentscale.simulation.fitting import fit_rows
from latentscale.study.streams import stream
from latentscale.study.yaml_files import read_yaml

PARAMS = Path(__file__).parents[1] / "params" / "bauer_sterba.yml"
REPLICATIONS = 3


def run() -> Iterator[Result]:
    params = read_yaml(PARAMS)
    factors, estimators = params["factors"], params["estimators"]
    populations = [
        Population(outcome["with"]["probabilities"], size["covariance"])
        for size, outcome in product(factors["random_effect_size"].values(), factors["outcome"])
    ]
    for population, name in product(populations, estimators):  # thresholds, and warm kernels
        fit_rows(population, population.draw(25, 5, 0), name, 0)

    samples = list(
        product(populations, factors["clusters"], factors["cluster_size"], range(REPLICATIONS))
    )
    spent = dict.fromkeys(estimators, 0.0)
    started = time.process_time()
    for index, (population, clusters, size, _) in enumerate(samples):
        sample = population.draw(clusters, size, stream(params["seed"], index))
        for name in estimators:
            spent[name] += fit_rows(population, sample, name, index)[0].cpu_seconds
    mean = (time.process_time() - started) / len(samples)
    parts = ", ".join(f"{name} {duration(total / len(samples))}" for name, total in spent.items())
    what = f"Simulation and three fits, mean of {len(samples):,} samples over the design"
    yield Result(what, parts, "", 1e3 * mean, "ms", at_most=10)

"""Single fits of the Bauer-Sterba model, with a random intercept and slope, beside the peers."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.harness import Result, Timed, check_agreement, cost, speed_up, time_ours
from benchmarks.peers import time_glmm, time_mixedlm, time_r
from latentscale.simulation.bauer_sterba import FORMULA, Population


def sample(clusters: int, size: int, categories: int, link: str = "logit") -> pd.DataFrame:
    """A sample with medium variances and equally likely categories, numbered from 0."""
    population = Population([1 / categories] * categories, link=link)
    frame = population.draw(clusters, size, rng=1).to_frame()
    return frame.assign(y=frame["y"] - 1).drop(columns="y_star")


def _checked(ours: Timed, theirs: Timed | None) -> Timed | None:
    if theirs is not None:
        check_agreement(ours, theirs)
    return theirs


def run() -> Iterator[Result]:
    """A peer's answer is checked against our fit by the same approximation."""
    binary, ordinal, large = sample(200, 20, 2), sample(200, 20, 7), sample(250, 144, 2)

    seven = time_ours(FORMULA, ordinal, points=15)
    clmm = _checked(time_ours(FORMULA, ordinal, points=1), time_r("clmm", FORMULA, ordinal))
    yield speed_up("200 × 20, 7 categories, 15 points", seven, "`clmm`, Laplace", clmm, 1000)

    what, laplace = "200 × 20, binary, 15 points", time_ours(FORMULA, binary, points=1)
    two = time_ours(FORMULA, binary, points=15)
    yield speed_up(
        what, two, "`glmm`, Laplace", _checked(laplace, time_glmm(FORMULA, binary, 1)), 1
    )
    yield speed_up(
        what, two, "`glmm`, 15 points", _checked(two, time_glmm(FORMULA, binary, 15)), 40
    )
    glmer = _checked(laplace, time_r("glmer", FORMULA, binary))
    yield speed_up(what, two, "`glmer`, Laplace", glmer, None)

    ours = time_ours(FORMULA, large, points=1)
    theirs = _checked(ours, time_glmm(FORMULA, large, 1))
    yield speed_up("250 × 144, binary, Laplace", ours, "`glmm`, Laplace", theirs, 2)

    what, ours = "200 × 20, linear REML", time_ours(FORMULA, ordinal, family="linear")
    yield speed_up(what, ours, "`MixedLM`", _checked(ours, time_mixedlm(ordinal)), 50)
    yield speed_up(what, ours, "`lmer`", _checked(ours, time_r("lmer", FORMULA, ordinal)), None)

    yield cost("200 × 20, 7 categories, 15 points", seven, "our binary", two, 2)
    for name, categories, logit in (("binary", 2, two), ("7 categories", 7, seven)):
        data = sample(200, 20, categories, "probit")
        probit = time_ours(FORMULA, data, link="probit", points=15)
        yield cost(f"200 × 20, {name}, probit, 15 points", probit, "our logit", logit, 3)
    for name, data, explicit in (("binary", binary, two), ("7 categories", ordinal, seven)):
        default = time_ours(FORMULA, data)
        yield cost(f"200 × 20, {name}, default settings", default, "15 points", explicit, None)

"""An invented school survey for the guide, whose population is known.

Schools and pupils with low hopes are oversampled, and such pupils skip more questions. So an
unweighted analysis of the complete rows is biased.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

_SCHOOLS, _PUPILS, _REGIONS = 1500, 60, 3
_LABELS = {
    "hopes": "Hopes for further study",
    "background": "Family background",
    "belonging": "Sense of belonging",
    "mentors": "Mentors",
    "school": "School",
}
_VALUES: dict[Any, dict[float, str]] = {
    "hopes": dict(enumerate(["Very low", "Low", "Middling", "High", "Very high"], 1)),
    "mentors": {0: "No", 1: "Yes"},
}


def population(seed: int = 0) -> pd.DataFrame:
    """All pupils. Background and mentors raise `hopes`, directly and through `belonging`."""
    rng, school = np.random.default_rng(seed), np.repeat(np.arange(_SCHOOLS), _PUPILS)
    catchment, own = rng.normal(size=(2, _SCHOOLS))[:, school]
    mentors = rng.integers(2, size=_SCHOOLS)[school]
    background = 0.5 * catchment + rng.normal(size=len(school))
    belonging = 0.4 * background + 0.6 * mentors + rng.normal(size=len(school))
    latent = 0.5 * background + 0.3 * mentors + 0.8 * belonging + 0.7 * own
    hopes = 1 + np.searchsorted([-2, -0.5, 1, 2.5], latent + rng.logistic(size=len(school)))
    columns = dict(zip(_LABELS, (hopes, background, belonging, mentors, school), strict=True))
    return pd.DataFrame(columns | {"region": school % _REGIONS}).round(2)


def write_survey(folder: str | Path, seed: int = 0) -> Path:
    """Save a two-stage sample of the `population` as a Stata file, with its overall weights."""
    pupils, rng = population(seed), np.random.default_rng([seed, 1])
    struggling = pupils.groupby("school")["hopes"].transform("mean") < 3
    of_school = np.where(struggling, 0.1, 0.05)
    overall = of_school * np.where(pupils["hopes"] <= 2, 0.6, 0.3)
    drawn = rng.random(_SCHOOLS)[pupils["school"]] < of_school
    drawn &= rng.random(len(pupils)) < overall / of_school
    sample = pupils.assign(school_weight=1 / of_school, pupil_weight=1 / overall)[drawn]
    for name in ("background", "belonging"):
        skipped = rng.random(len(sample)) < expit(-0.8 - 0.5 * sample["hopes"])
        sample[name] = sample[name].mask(skipped)
    path = Path(folder, "schools.dta")
    sample.to_stata(path, write_index=False, variable_labels=_LABELS, value_labels=_VALUES)
    return path

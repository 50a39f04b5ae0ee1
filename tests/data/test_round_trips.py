"""From any format, through any everyday steps: the clean fit or a refusal."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latentscale as ls
from file_formats import WITH_LABELS, WRITERS, save

MODEL = "y ~ trust + x + (1 | school)"
SCALE = {1: "Never", 2: "Rarely", 3: "Sometimes", 4: "Often", 5: "Always"}
NON_ANSWERS = [(8, "Can't choose"), (-9, "-9. Refused"), (96, "Nie wiem"), (6, "Don't know")]

STEPS = {
    "sort": lambda d: d.sort_values("x").reset_index(drop=True),
    "shuffle": lambda d: d.sample(frac=1, random_state=0),
    "merge": lambda d: d.merge(pd.DataFrame({"wave": [0, 1]}), on="wave"),
    "merge on the group": lambda d: d.merge(d[["school"]].drop_duplicates(), on="school"),
    "rename": lambda d: d.rename(columns=str.upper).copy().rename(columns=str.lower),
    "swap": lambda d: d.assign(old=d["y"]).drop(columns="y").rename(columns={"old": "y"}),
    "concat": lambda d: pd.concat([part for _, part in d.groupby("wave")], ignore_index=True),
    "index": lambda d: d.set_index(["wave", "trust"]).reset_index(),
    "filter": lambda d: d.query("wave < 2").dropna(subset="x"),
    "reverse": lambda d: d.assign(trust=6 - d["trust"]),
    "convert": lambda d: d.convert_dtypes(),
}


@cache
def sample():
    rng = np.random.default_rng(12)
    school, x, trust = np.arange(150) % 15, rng.normal(size=150).round(4), rng.integers(1, 6, 150)
    latent = x + 0.3 * trust + rng.normal(size=15)[school] + rng.logistic(size=150)
    data = pd.DataFrame({"y": np.digitize(latent, [-1, 0.3, 1.5, 2.8]) + 1.0, "trust": trust * 1.0})
    ids = pd.Series(school + 10**17, dtype="Int64")
    data = data.assign(x=x, school=ids, wave=np.arange(150) % 2)
    return data.mask(rng.random(data.shape) < [0.08, 0.08, 0.04, 0.04, 0]).astype({"wave": int})


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The sample read back from a file in which half of a column's gaps hold a code."""

    @cache
    def read(suffix, name, code, label):
        data = sample().copy()
        data.loc[data[name].isna() & (data["wave"] == 0), name] = code
        if suffix not in (".csv", ".txt", ".parquet"):  # the others have no long integers
            data["school"] = data["school"].astype("string").astype(object).fillna("")
        path = tmp_path_factory.mktemp("file") / f"a{suffix}"
        return ls.read_data(save(data, path, {name: SCALE | {code: label}}))

    return read


@pytest.mark.parametrize("suffix", WRITERS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    name=st.sampled_from(["y", "trust"]),
    non_answer=st.sampled_from(NON_ANSWERS),
    steps=st.lists(st.sampled_from(list(STEPS)), max_size=5),
)
def test_the_clean_fit_or_a_refusal(written, suffix, name, non_answer, steps):
    code, label = non_answer
    settled = suffix in WITH_LABELS and label != "Nie wiem"
    if not settled:  # nothing could tell a 6 from an answer, or a code once it is reversed
        code, steps = 9 if code == 6 else code, [step for step in steps if step != "reverse"]
    data = written(suffix, name, code, label).copy()
    for step in steps:
        data = STEPS[step](data)
    fit, clean = ls.fit(MODEL, data, missing={name: [code]}), ls.fit(MODEL, sample())
    if settled:
        assert ls.fit(MODEL, data).llf == fit.llf
    else:
        with pytest.raises(ls.LatentScaleError, match=f"'{name}'"):
            ls.fit(MODEL, data)
    assert (fit.nobs, fit.n_clusters) == (clean.nobs, {"school": 15})
    np.testing.assert_allclose(abs(fit.params), abs(clean.params), atol=1e-4)

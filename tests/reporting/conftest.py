import numpy as np
import pandas as pd
import pyreadstat
import pytest

import latentscale as ls


@pytest.fixture(scope="session")
def labelled_file(tmp_path_factory):
    rng, g = np.random.default_rng(0), np.arange(720) % 24
    q1, q2, q3 = rng.integers(1, 4, 720), rng.integers(1, 3, 720), rng.normal(size=720)
    q4, q5 = 0.5 * q2 + rng.normal(size=720), 0.3 * q2 + rng.normal(size=720)
    effects = rng.normal(size=(2, 24))[:, g]
    latent = 0.4 * q1 + 0.5 * q2 + (0.5 + 0.5 * effects[0]) * q3 + q4 + 0.5 * q5 + effects[1]
    q0 = 1 + pd.qcut(latent + rng.logistic(size=720), 3, labels=False)
    columns = {
        "q0": q0,
        "q1": q1,
        "q2": q2,
        "q3": q3,
        "q4": q4,
        "q5": q5,
        "q6": g,
        "q7": 2 - (q0 > 1),
    }
    pyreadstat.write_sav(
        pd.DataFrame(columns), file := tmp_path_factory.mktemp("labelled") / "survey.sav",
        column_labels=["Hope", "Area", "Member", "Age", "Trust", "Income", "School", "Voted"],
        variable_value_labels={
            "q0": {1: "low", 2: "fair", 3: "high"}, "q1": {1: "village", 2: "town", 3: "city"},
            "q2": {1: "yes", 2: "no"}, "q7": {1: "voted", 2: "abstained"},
        },
    )  # fmt: skip
    return file


@pytest.fixture(scope="session")
def labelled(labelled_file):
    return ls.read_data(labelled_file)


@pytest.fixture(scope="session")
def sloped(labelled):
    return ls.fit("q0 ~ C(q1) * q2 + q3 + (1 + q3 | q6)", labelled)


@pytest.fixture(scope="session")
def nested(labelled):
    return ls.compare([f"q0 ~ {one} + (1 | q6)" for one in ("1", "q2", "q2 + q4 + q5")], labelled)

"""The proofs of book/appendices/impossible.md, as properties of any sample."""

import numpy as np
import pandas as pd
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from latentscale.book.published import load_published
from latentscale.book.veilahti import ratios, reasons
from latentscale.book.veilahti.pairs import FULL, BinaryData, Specification, construction_rows
from latentscale.book.veilahti.simulated import DISTRIBUTIONS

seeds, effects = st.integers(0, 2**32), st.floats(-1.5, 1.5)


@settings(max_examples=60, deadline=None)
@given(seeds, st.lists(effects, min_size=4, max_size=4), st.sampled_from(list(DISTRIBUTIONS)))
def test_y_standardisation_is_never_worse_than_both_other_factors(seed, beta, distribution):
    rng = np.random.default_rng(seed)
    x = DISTRIBUTIONS[distribution](rng, 1200).reshape(4, -1)
    x[3] += x[0]
    y = (beta @ x + 0.3 + rng.normal(size=300) > 0).astype(np.int64)
    sample = BinaryData(y, dict(zip("abcd", x, strict=True)), "probit")
    pairs = [(sample, Specification("sub", tuple("abc"[: 1 + seed % 3])))]
    full = Specification(FULL, tuple("abcd"))
    rows = pd.DataFrame(construction_rows(sample, full, pairs, "latent-fixed", rng))
    assume(rows["estimate"].notna().all())
    squares = ratios.by_scale_factor(rows, ["submodel"]).set_index("scale_factor")["value"]
    assert (
        squares["y_standardisation"] <= squares[["error_sd", "fitted_variance_ratio"]].max() + 1e-12
    )


@settings(max_examples=40, deadline=None)
@given(
    seeds,
    st.integers(10, 50),
    st.integers(4, 60),
    st.floats(0.3, 1.5),
    st.floats(0.3, 1.5),
    effects,
)
def test_the_fixed_adjustment_never_raises_a_variance(seed, contexts, half, sd_u, sd_slope, beta):
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(contexts), 2 * half)
    x = np.resize([-1.0, 1.0], len(codes))
    w, u, slope = rng.normal(size=(3, contexts))[:, codes]
    latent = beta * (x + w) + sd_u * u + sd_slope * slope * x + rng.normal(size=len(x))
    sample = BinaryData(1 * (latent > 0), {"x": x, "w": w}, "probit", codes, correlated=False)
    full = Specification(FULL, ("x", "w"), "x")
    rows = pd.DataFrame(construction_rows(sample, full, [(sample, full)], "latent-fixed", rng))
    variances = rows[rows["parameter"].str.startswith("variance")]
    assume(len(variances) == 2)
    assert (variances["estimate"] <= variances["binary"] + 1e-8).all()


def test_the_numbers_called_impossible_are_those_that_break_the_bounds():
    maxima = load_published("veilahti_2017_table2").query("statistic == 'max'")["value"].to_numpy()
    assert maxima[2] > maxima[:2].max()
    means = load_published("veilahti_2017_table5").query(
        "statistic == 'mean' and adjustment == 'fixed' and effect.str.contains('residual|gamma')"
    )
    above = means[means["value"] > 100 * 50 / 46]  # even by REML
    names = {
        (5, f"{effect}, fixed adjustment, contexts of 600: mean") for effect in above["effect"]
    }
    assert names == {key for key in reasons.IMPOSSIBLE if key[0] == 5}

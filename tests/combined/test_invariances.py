"""What must not change an answer, and what must, wherever two features meet."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import latentscale as ls

FEATURES = (
    *("survey", "subset", "frequencies", "imputed", "robust", "scale", "nominal", "basis"),
    *("crossed", "nested", "slopes", "single", "linear", "binary", "interaction"),
)
RANDOM = {
    "crossed": "(1 | g) + (1 | item)",
    "nested": "(1 | g/room)",
    "slopes": "(1 + x | g)",
    "single": "1",
}
APART = [
    *combinations(RANDOM, 2),
    *combinations(("linear", "binary", "nominal"), 2),
    *(
        (one, other)
        for one in ("survey", "subset")
        for other in ("frequencies", "robust", "crossed")
    ),
    ("robust", "crossed"),
]
NEVER_ALL = [
    ("scale", one, other) for one in ("survey", "subset") for other in ("linear", "nested")
]
NEVER_ALL += [("scale", "linear", "robust"), ("scale", "binary"), ("scale", "nominal", "slopes")]


def allowed(features):
    return not any(set(some) <= features for some in (*APART, *NEVER_ALL))


def covering():
    """Sets of features in which every pair that may be combined occurs."""
    left, cases = [pair for pair in combinations(FEATURES, 2) if allowed(set(pair))], []
    while left:
        case = set()
        for pair in left:
            case |= set(pair) if allowed(case | set(pair)) else set()
        cases.append(sorted(case))
        left = [pair for pair in left if not set(pair) <= case]
    return cases


def sample(features):
    rng, g = np.random.default_rng(3), np.repeat(np.arange(16), np.arange(16) + 14)
    n = len(g)
    x, z, noise = rng.normal(size=(3, n))
    data = pd.DataFrame({"g": g, "room": np.arange(n) % 3, "item": rng.integers(9, size=n)})
    data = data.assign(x=x, z=z, f=rng.choice(list("abc"), n, p=[0.25, 0.35, 0.4]))
    data["m"] = 0.5 * x + 0.6 * rng.normal(size=16)[g] + noise
    u = rng.normal(size=(48, 4))
    star = 0.5 * (x + data.m + z + (data.f == "b")) + u[g, 0] + 0.7 * u[g, 1] * x
    star += u[3 * g + data.room, 2] + u[data.item, 3] + rng.logistic(size=n)
    cuts = [0] if "binary" in features else [-1, 1]
    data["y"] = star if "linear" in features else np.digitize(star, cuts)
    data["w"] = rng.integers(1, 3, n) * rng.integers(1, 4, 16)[g]
    data = data.assign(n=rng.integers(1, 3, n), wanted=(g > 1) & (data.item > 0))
    gaps = rng.random(n) < 0.2
    draws = rng.normal(size=(2 if "imputed" in features else 1, 2, n)) * gaps
    return [data.assign(m=data.m + one, z=z + other) for one, other in draws]


def options_of(features):
    weights, subset = (
        "w" if "survey" in features else None,
        "wanted" if "subset" in features else None,
    )
    return {
        "survey": ls.Survey(weights, psu="g", subset=subset) if weights or subset else None,
        "weights": "n" if "frequencies" in features else None,
        "scale": ["f"] if "scale" in features else None,
        "nominal": ["z"] if "nominal" in features else None,
        "family": "linear" if "linear" in features else None,
    }


def results(features, sets, *, unit=1.0, origin=0.0, levels="abc", **options):
    """Every kind of result, as a table of estimates, errors and limits. x is in its first units."""
    random = next((RANDOM[name] for name in RANDOM if name in features), "(1 | g)")
    z = "poly(z, 2)" if {"basis", "nominal"} & set(features) == {"basis"} else "z"
    smaller = f"y ~ x + f + {z} + {random}"
    full = smaller + (" + m + x:m" if "interaction" in features else " + m")
    given, options = sets if len(sets) > 1 else sets[0], options_of(features) | options

    def errors(result):
        return result.robust(sets[0].g) if "robust" in features else result

    fit = errors(ls.fit(full, given, **options))
    row = {"x": [origin + unit], "m": origin, "z": 0.3, "f": levels[1]}
    effect = fit.marginal_effects("x")[["estimate", "se", "ci_low", "ci_high"]] * unit
    pairs = fit.means(
        "f",
        at={"f": list(levels)},
        scale="latent" if "scale" in features else "score",
        over="sample",
    ).pairs(adjust="holm")
    found = {
        "effect": effect,
        "average": fit.average_predictions({"f": levels[0]}),
        "prediction": fit.prediction_table(pd.DataFrame(row)),
        "pairs": pairs.tidy()[
            ["p_value"] if "scale" in features else ["estimate", "se", "p_value"]
        ],
        "tests": fit.wald_tests().loc[["f", z], ["f_value", "p_value"]],
        "icc": fit.icc.rename("estimate"),
    }
    if not {"scale", "slopes", "single"} & set(features):
        found["clusters"] = fit.cluster_effects("g").sort_values("estimate")
        found["sds"] = fit.variance_components(profile="crossed" not in features)[
            ["estimate", "ci_low"]
        ]
    if not {"scale", "nominal"} & set(features):
        found["rescaled"] = fit.rescale().tidy().query("term.str.contains('z')")[["estimate", "se"]]
    if not {"linear", "nominal"} & set(features):
        method = "khb" if "scale" in features else "posterior"
        models = errors(ls.compare([smaller, full], given, method=method, **options))
        parts = models.decompose("x", detail=True)[["estimate", "se", "ci_low", "ci_high"]]
        found["share"] = parts.loc[["share mediated"]]
        if "scale" not in features:
            found["parts"] = parts.loc[["total", "direct", "indirect", "via m"]] * unit
            changes = models.variance_changes().rename(columns={"change": "estimate"})
            found["changes"] = changes.iloc[-2:][["estimate", "se", "ci_low", "ci_high"]]
    return {name: pd.DataFrame(table) for name, table in found.items()}


def assert_alike(one, other, columns=None, tolerance=5e-3):
    for name, table in one.items():
        ours, theirs = (
            found.filter(columns) if columns else found for found in (table, other[name])
        )
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("features", covering(), ids="-".join)
def test_no_order_label_origin_unit_or_reference_level_matters(features):
    sets, names = sample(features), {"a": "third", "b": "first", "c": "second"}
    others = [
        one.sample(frac=1, random_state=k, ignore_index=True).pipe(
            lambda t: t.assign(
                f=t.f.map(names), g="no. " + (99 - t.g).astype(str), x=40 + 7 * t.x, m=40 - 3 * t.m
            )
        )
        for k, one in enumerate(reversed(sets))
    ]
    moved = results(features, others, unit=7.0, origin=40.0, levels=[*names.values()])
    # Pooled estimates are in the reference level's unit, which a test undoes only to first order.
    tolerance = 0.04 if {"imputed", "scale"} <= set(features) else 5e-3
    assert_alike(results(features, sets), moved, tolerance=tolerance)


@pytest.mark.parametrize(
    "features", [case for case in covering() if "survey" in case], ids="-".join
)
def test_unscaled_whole_weights_give_the_estimates_of_copied_rows(features):
    features = set(features) - {"subset"}
    sets, method = sample(features), {"method": "ml"} if "linear" in features else {}
    weighted = results(features, sets, survey=ls.Survey("w", scaling="none"))
    copies = [one.loc[one.index.repeat(one.w)] for one in sets]
    assert_alike(weighted, results(features - {"survey"}, copies, **method), ["estimate"])


FIT_OPTIONS = {
    "link": "probit",
    "method": "reml",
    "points": 1,
    "covariance": "sas",
    "inference": "asymptotic",
    "weights": "n",
    "scale": ["f"],
    "nominal": ["z"],
    "survey": ls.Survey("w"),
    "missing": {"item": [0]},
}


@pytest.mark.parametrize("random", ["1", "(1 + x + z | g)"])
@pytest.mark.parametrize("family", ["linear", "ordinal"])
def test_each_option_changes_the_answer_or_is_refused(family, random):
    (data,) = sample([family])
    data["g"] %= 7  # so that a correlation is past 1 where that is allowed

    def answer(**options):
        fit = ls.fit(f"y ~ x + z + item + {random}", data, family=family, **options)
        return fit.tidy(profile=False).drop(columns=["component", "group", "term"]).round(9)

    plain, options = answer(), FIT_OPTIONS | ({"method": "ml"} if family == "linear" else {})
    if (family, random) == ("ordinal", "1"):
        del options["inference"]  # which has nothing to allow for, and may be asked of any model
    for name, value in options.items():
        try:
            assert not answer(**{name: value}).equals(plain), name
        except ls.LatentScaleError as error:
            assert name in str(error), error

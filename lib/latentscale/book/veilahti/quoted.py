"""The numbers in Veilahti's text, each with ours beside it."""

from typing import NamedTuple

import pandas as pd

from latentscale.book.findings import select
from latentscale.book.veilahti import entries, ratios
from latentscale.book.veilahti.pairs import ADJUSTMENTS, CONSTANT, FULL
from latentscale.book.veilahti.reasons import FEWER_COMBINATIONS
from latentscale.book.veilahti.simulated import INDEPENDENT, ORTHOGONAL
from latentscale.book.veilahti.survey import INTERCEPTS, SLOPES

COMBINATIONS = 64
"""Of the survey's variables, in the paper."""


class Quoted(NamedTuple):
    """A number in the text. The fields but `printed` are columns that `score` takes."""

    entry: str
    printed: str
    kind: str = "spread"
    relation: str = "="
    misprint: str = ""
    withheld: str = ""


def at_one_level(results: pd.DataFrame) -> pd.DataFrame:
    sets = ratios.one_per_model(results[results["submodel"] == FULL])
    discrepancies = (1 - sets["agreement"]) / (1 - sets["mean_agreement"])
    full = ratios.latent_over_binary(results)
    slopes = results[results["parameter"] != CONSTANT]
    latent, binary = (
        ratios.submodel_over_full(slopes, ORTHOGONAL, entries.ONE_LEVEL_KEYS, binary)
        for binary in (False, True)
    )
    slip = "The text cites Table 3 for this, whose means are 100.0 to 100.2."
    return _entries({
        Quoted("Sign agreement at one level, %", "99.8", "agreement"):
            ratios.overall(sets, 100 * sets["mean_agreement"]),
        Quoted("Share of wrong signs that the best of ten draws leaves", "0.5"):
            ratios.overall(sets, discrepancies),
        Quoted("One level: largest error of the linear full model, %", "0.0001", relation="<"):
            ratios.overall(full, (full["value"] - 100).abs(), "max"),
        Quoted("One level: mean error of orthogonal effects on y*, %", "0.001", relation="<"):
            ratios.overall(latent, (latent["value"] - 100).abs()),
        Quoted("One level: underestimation by the rescaled binary model, %", "2", misprint=slip):
            ratios.overall(binary, 100 - binary["value"]),
    })  # fmt: skip


def at_two_levels(results: pd.DataFrame, tables: dict[int, pd.DataFrame]) -> pd.DataFrame:
    draws = entries.first_draws(results)
    sets = ratios.one_per_model(draws)
    sets = sets[(sets["submodel"] == FULL) & (sets["context_size"] == entries.LARGE)]
    agreements = {}
    for name in ADJUSTMENTS.values():
        rows = sets[sets["adjustment"] == name]
        entry = f"Sign agreement in contexts of {entries.LARGE}, {name} adjustment, %"
        found = ratios.overall(rows, 100 * rows["mean_agreement"])
        agreements[Quoted(entry, "99.8", "agreement")] = found
    redrawn = entries.fixed_redraws(results)
    lowest = {"effect": "lowest level fixed effect", "statistic": "sd"}
    higher = {"effect": "higher level fixed effect", "statistic": "sd"}
    small = {"context_size": entries.SMALL}
    linear = {"method": "latent_fixed_adjustment"}
    chosen = select(draws, **small, adjustment="mixed", parameter=["x6", "x7"])
    binary = ratios.submodel_over_full(chosen, INDEPENDENT, entries.TWO_LEVEL_KEYS, binary=True)
    slip = "Table 5 prints 0.1 for the same figure."
    undefined = (
        "He says that his random draws cause 20% of the mixed adjustment's error in a coefficient, "
        "but not how he measured that share."
    )
    return _entries(agreements | {
        Quoted("Fixed adjustment: largest change when y* is redrawn, %", "0.0001", relation="<"):
            ratios.overall(redrawn, redrawn["value"].abs(), "max"),
        Quoted("Table 5's lowest level, fixed adjustment: sd", "0.2", relation="<"):
            _first(tables[5], adjustment="fixed", **lowest, **small),
        Quoted("Table 5's lowest level, mixed adjustment: sd", "1", misprint=slip):
            _first(tables[5], adjustment="mixed", **lowest, **small),
        Quoted("Table 6's lowest level, linear model: sd", "0.2"):
            _first(tables[6], **linear, **lowest),
        Quoted("Table 6's lowest level, binary model: sd", "1.6"):
            _first(tables[6], method="rescaled_binary", **lowest),
        Quoted("Table 6's higher level, linear model: sd", "3"):
            _first(tables[6], **linear, **higher),
        Quoted("Table 6's higher level, binary model: mean absolute error, %", "15"):
            ratios.overall(binary, (binary["value"] - 100).abs()),
        Quoted("Table 5's lowest level, mixed adjustment: share due to the draw", "0.2",
               withheld=undefined): {},
    })  # fmt: skip


def combinations(survey: pd.DataFrame) -> int:
    """How many combinations of variables a survey's results hold."""
    return len(survey[list(entries.COMBINATION)].drop_duplicates())


def of_the_survey(survey: pd.DataFrame, other_data: str) -> pd.DataFrame:
    """The counts of the design and of the sample. `other_data` says why the second differ."""
    models = ratios.one_per_model(survey[survey["replication"] == 1])
    models = models[models["estimator"] == models["estimator"].iloc[0]]
    pairs, run = models["setting"].value_counts(), combinations(survey)
    subset = FEWER_COMBINATIONS * (run != COMBINATIONS)
    counts = {
        ("Combinations of variables", COMBINATIONS, subset): run,
        ("Pairs of submodels with a random intercept", 1024, subset): pairs[INTERCEPTS],
        ("Pairs of submodels with a random slope", 704, subset): pairs[SLOPES],
        ("Respondents", 36402, other_data): models["sampled"].max(),
        ("Smallest context", 5, other_data): models["smallest_context"].min(),
        ("Largest context", 2380, other_data): models["largest_context"].max(),
    }
    exact = {"mcse": 0, "published_mcse": 0}
    return _entries({
        Quoted(entry, str(printed), "count", withheld=withheld): {"ours": ours} | exact
        for (entry, printed, withheld), ours in counts.items()
    })  # fmt: skip


def _entries(found: dict[Quoted, dict]) -> pd.DataFrame:
    """Entries from each number and our `ours`, `mcse`, `published_mcse` and `n` for it."""
    numbers = ["ours", "mcse", "published_mcse", "n"]
    rows = pd.DataFrame(list(found)).join(pd.DataFrame(found.values(), columns=numbers))
    return rows.astype(dict.fromkeys(numbers, float)).assign(
        value=rows["printed"].astype(float),
        decimals=rows["printed"].str.partition(".")[2].str.len(),
    )


def _first(table: pd.DataFrame, **levels: object) -> dict:
    """The first row that has these levels; empty if there is none."""
    return next(iter(select(table, **levels).to_dict("records")), {})

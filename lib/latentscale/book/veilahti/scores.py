"""Every number that Veilahti printed, in his tables and his text, scored."""

from functools import partial
from typing import NamedTuple

import pandas as pd

from latentscale.book.scoring import COLUMNS, score
from latentscale.book.veilahti import entries, ratios
from latentscale.book.veilahti.pairs import ADJUSTMENTS, CONSTANT, FULL
from latentscale.book.veilahti.reasons import CONTRADICTED, OTHER_DESIGN, other_data, reason
from latentscale.book.veilahti.simulated import DISTRIBUTIONS
from latentscale.book.veilahti.survey import INTERCEPTS, SLOPES
from latentscale.study import load_results, load_study
from latentscale.study.params import Study

PAPER = "Veilahti (2017)"
STUDIES = ("veilahti_one_level", "veilahti_two_levels", "veilahti_survey")

_STATED: dict[str, dict] = {
    "veilahti_one_level": {"observations": 1000, "predictors": 5, "link": "probit"},
    "veilahti_two_levels": {"contexts": 50},
}
"""What the paper says of each simulation, beside its distributions and context sizes."""

_EXACT = "This is an identity, so only rounding or a failed fit can break it."


class Quoted(NamedTuple):
    """A number in the paper's text, with the likely `reason` should ours differ."""

    entry: str
    printed: str
    reason: str
    relation: str = "="


def is_as_stated(study: Study) -> bool:
    """Whether a simulation, at the current profile, keeps to all that the paper says of it."""
    conditions = [study.flat(c) for c in study.select().conditions]
    stated = _STATED[study.name].items()
    return {c["distribution"] for c in conditions} == set(DISTRIBUTIONS) and all(
        c[name] == value for c in conditions for name, value in stated
    )


def simulated_table(table: int, results: pd.DataFrame, as_stated: bool = True) -> pd.DataFrame:
    """One of Tables 2-7, with the scorecard's columns. Only a design `as_stated` gets verdicts."""
    rows = entries.TABLES[table](results)
    rows["reason"] = [reason(table, row) for row in rows.to_dict("records")]
    rows["reason"] = rows["reason"].where(rows["mcse"].notna())
    return _scored(_withheld(rows, as_stated), table=f"Table {table} (reconstructed design)")


def survey_table(table: int, results: pd.DataFrame, source: str) -> pd.DataFrame:
    """Table 8 or 9. Nothing is sampled, so there is no allowance for chance and no verdict."""
    rows = entries.TABLES[table](results)
    notes = rows["note"].where(rows["note"].str.contains("misprint"), "")
    rows["reason"] = [other_data(source) + (note and f" In print: {note}.") for note in notes]
    unknown = dict.fromkeys(("mcse", "published_mcse"), float("nan"))
    return _scored(rows.assign(**unknown), table=f"Table {table} (other data)")


def scorecard_rows() -> pd.DataFrame:
    """The numbers of Tables 2-9 and of the text. Table 1 holds none."""
    one, two = load_results("veilahti_one_level"), load_results("veilahti_two_levels")
    survey = load_results("veilahti_survey")
    source = load_study("veilahti_survey").settings["source"]
    one_stated, two_stated = (is_as_stated(load_study(name)) for name in _STATED)
    tables = {table: simulated_table(table, one, one_stated) for table in (2, 3)}
    tables |= {table: simulated_table(table, two, two_stated) for table in (4, 5, 6, 7)}
    claims = [
        _withheld(_one_level_claims(one), one_stated),
        _withheld(_two_level_claims(two, tables), two_stated),
    ]
    parts = [
        *tables.values(),
        *(survey_table(table, survey, source) for table in (8, 9)),
        _scored(pd.concat(claims, ignore_index=True), table="Text (reconstructed design)"),
        _scored(_survey_claims(survey, source), table="Text (other data)"),
    ]
    return pd.concat([part[list(COLUMNS)] for part in parts], ignore_index=True)


_scored = partial(score, paper=PAPER)


def _withheld(rows: pd.DataFrame, as_stated: bool) -> pd.DataFrame:
    """Without the paper's error there is no tolerance, and so no verdict."""
    return rows if as_stated else rows.assign(published_mcse=float("nan"), reason=OTHER_DESIGN)


def _claims(claims: dict[Quoted, dict]) -> pd.DataFrame:
    """Entries from each claim and our `ours`, `mcse`, `published_mcse` and `n` for it."""
    numbers = ["ours", "mcse", "published_mcse", "n"]
    rows = pd.DataFrame(list(claims)).join(pd.DataFrame(claims.values(), columns=numbers))
    return rows.astype(dict.fromkeys(numbers, float)).assign(
        value=rows["printed"].astype(float),
        decimals=rows["printed"].str.partition(".")[2].str.len(),
        misprint=rows["reason"] == CONTRADICTED,
        note="",
    )


def _first(table: pd.DataFrame, **levels: object) -> dict:
    """The first row that has these levels; empty if there is none."""
    matches = table[(table[list(levels)] == pd.Series(levels)).all(axis=1)]
    return matches.iloc[0].to_dict() if len(matches) else {}


def _simulated_claims(claims: dict[Quoted, dict]) -> pd.DataFrame:
    """`_claims`, keeping a reason only where there is a comparison for it to explain."""
    rows = _claims(claims)
    return rows.assign(reason=rows["reason"].where(rows["mcse"].notna()))


def _one_level_claims(results: pd.DataFrame) -> pd.DataFrame:
    sets = ratios.one_per_model(results[results["submodel"] == FULL])
    discrepancies = (1 - sets["agreement"]) / (1 - sets["mean_agreement"])
    full = ratios.latent_over_binary(results)
    slopes = results[results["parameter"] != CONSTANT]
    latent, binary = (
        ratios.orthogonal_over_full(slopes, entries.ONE_LEVEL_KEYS, binary)
        for binary in (False, True)
    )
    size = "The adjustment moves e* less in a larger sample, and the paper names no size."
    half = "The paper says only “by half”, and the share depends on the sample's size."
    return _simulated_claims({
        Quoted("Sign agreement at one level, %", "99.8", size):
            ratios.overall(sets, 100 * sets["mean_agreement"]),
        Quoted("Share of wrong signs that the best of ten draws leaves", "0.5", half):
            ratios.overall(sets, discrepancies),
        Quoted("One level: largest error of the linear full model, %", "0.0001", _EXACT, "<"):
            ratios.overall(full, (full["value"] - 100).abs(), "max"),
        Quoted("One level: mean error of orthogonal effects on y*, %", "0.001", _EXACT, "<"):
            ratios.overall(latent, (latent["value"] - 100).abs()),
        Quoted("One level: underestimation by the rescaled binary model, %", "2", CONTRADICTED):
            ratios.overall(binary, 100 - binary["value"]),
    })  # fmt: skip


def _two_level_claims(results: pd.DataFrame, tables: dict[int, pd.DataFrame]) -> pd.DataFrame:
    sets = ratios.one_per_model(entries.first_draws(results))
    sets = sets[(sets["submodel"] == FULL) & (sets["context_size"] == entries.LARGE)]
    size = "Agreement depends on the contexts' size and the adjustment; the paper names neither."
    agreements = {}
    for name in ADJUSTMENTS.values():
        rows = sets[sets["adjustment"] == name]
        entry = f"Sign agreement in contexts of {entries.LARGE}, {name} adjustment, %"
        agreements[Quoted(entry, "99.8", size)] = ratios.overall(rows, 100 * rows["mean_agreement"])
    redrawn = entries.fixed_redraws(results)
    lowest = {"effect": "lowest level fixed effect", "statistic": "sd"}
    higher = {"effect": "higher level fixed effect", "statistic": "sd"}
    small = {"context_size": entries.SMALL}
    linear = {"method": "latent_fixed_adjustment"}
    excess = _first(tables[6], method="rescaled_binary", **higher | {"statistic": "mean"})
    claims = _simulated_claims(agreements | {
        Quoted("Fixed adjustment: largest change when y* is redrawn, %", "0.0001", _EXACT, "<"):
            ratios.overall(redrawn, redrawn["value"].abs(), "max"),
        Quoted("Table 5's lowest level, fixed adjustment: sd", "0.2", reason(5, lowest), "<"):
            _first(tables[5], adjustment="fixed", **lowest, **small),
        Quoted("Table 5's lowest level, mixed adjustment: sd", "1", CONTRADICTED):
            _first(tables[5], adjustment="mixed", **lowest, **small),
        Quoted("Table 6's lowest level, linear model: sd", "0.2", CONTRADICTED):
            _first(tables[6], **linear, **lowest),
        Quoted("Table 6's lowest level, binary model: sd", "1.6", CONTRADICTED):
            _first(tables[6], method="rescaled_binary", **lowest),
        Quoted("Table 6's higher level, linear model: sd", "3", reason(6, linear | higher)):
            _first(tables[6], **linear, **higher),
        Quoted("Table 6's higher level, binary model: mean error, %", "15", CONTRADICTED):
            excess | {"ours": abs(excess["ours"] - 100)},
    })  # fmt: skip
    undefined = "The paper does not say how it divided this difference between its causes."
    fifth = Quoted(
        "Table 5's lowest level, mixed adjustment: share due to the draw", "0.2", undefined
    )
    return pd.concat([claims, _claims({fifth: {}})], ignore_index=True)


def _survey_claims(survey: pd.DataFrame, source: str) -> pd.DataFrame:
    models = ratios.one_per_model(survey[survey["replication"] == 1])
    models = models[models["estimator"] == models["estimator"].iloc[0]]
    pairs = models["setting"].value_counts()
    combinations = int((models["submodel"] == FULL).sum()) // len(pairs)
    design = {
        ("Combinations of variables", "64"): combinations,
        ("Pairs of submodels with a random intercept", "1024"): pairs[INTERCEPTS],
        ("Pairs of submodels with a random slope", "704"): pairs[SLOPES],
    }
    data = {
        ("Respondents (ours: the most in one combination)", "36402"): models["respondents"].max(),
        ("Smallest context", "5"): models["smallest_context"].min(),
        ("Largest context", "2380"): models["largest_context"].max(),
    }
    whole = {"mcse": 0, "published_mcse": 0} if combinations == 64 else {}
    subset = "These results hold a different number of combinations from the paper's."
    return _claims(
        {Quoted(*claim, subset): {"ours": ours} | whole for claim, ours in design.items()}
        | {Quoted(*claim, other_data(source)): {"ours": ours} for claim, ours in data.items()}
    )

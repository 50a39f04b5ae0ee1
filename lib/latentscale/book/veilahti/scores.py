"""Every number that Veilahti printed, in his tables and his text, scored."""

from functools import partial

import numpy as np
import pandas as pd

from latentscale.book.scoring import COLUMNS, score
from latentscale.book.veilahti import entries, quoted, ratios, reasons
from latentscale.book.veilahti.simulated import DISTRIBUTIONS
from latentscale.book.yours import Yours, each_change
from latentscale.errors import StudyError
from latentscale.study import load_results, load_study
from latentscale.study.params import Study, own_data_studies

PAPER = "Veilahti (2017)"
ONE_LEVEL, TWO_LEVELS, ASSORTED, OTHER_SURVEY = (
    f"original/veilahti_{name}" for name in ("one_level", "two_levels", "assorted", "survey")
)
ESS = "veilahti_ess"

_STATED: dict[str, dict] = {
    ONE_LEVEL: {"observations": [1000], "predictors": [5], "link": ["probit"]},
    TWO_LEVELS: {"contexts": [50, 500], "link": ["probit"], "varied": [True], "orthogonal": [True]},
}
"""What the paper says of each simulation, beside its distributions and context sizes."""

_scored = partial(score, paper=PAPER)


def survey_study() -> Study:
    """The reader's ESS study if its data are there, and otherwise the one on other data."""
    own = {study.name: study for study in own_data_studies()}
    if ESS not in own:
        return load_study(OTHER_SURVEY)
    if own[ESS].factors.keys() != set(entries.COMBINATION) or own[ESS].settings["link"] != "probit":
        raise StudyError(
            f"{own[ESS].path} is compared with the paper, so it must keep its five factors and the "
            "probit link. Vary anything else in a file that extends it."
        )
    return own[ESS]


def studies() -> list[str]:
    return [ONE_LEVEL, TWO_LEVELS, ASSORTED, str(survey_study().path)]


def is_as_stated(study: Study) -> bool:
    """Whether a simulation, at the current profile, keeps to all that the paper says of it."""
    conditions = [study.flat(c) for c in study.select().conditions]
    stated = _STATED[f"original/{study.name}"].items()
    return {c["distribution"] for c in conditions} == set(DISTRIBUTIONS) and all(
        c.get(name, values[0]) in values for c in conditions for name, values in stated
    )


def simulated_table(
    table: int, results: pd.DataFrame, as_stated: bool = True, assorted: pd.DataFrame | None = None
) -> pd.DataFrame:
    """One of Tables 2-7, with the scorecard's columns. Only a design `as_stated` gets verdicts.

    Given the `assorted` results, two other readings are tried for the cause of each gap.
    """
    rows = reasons.proved(table, entries.TABLES[table](results))
    if assorted is not None:
        readings = {
            "with ratios of effects near zero left in": ratios.unguarded(results),
            "with assorted predictors, and SDs for variances": ratios.as_sds(assorted),
        }
        first, second = (
            reasons.by_another_reading(rows, entries.TABLES[table](other), words)
            for words, other in readings.items()
        )
        rows["cause"] = first.combine_first(second)
    if table == 7:
        rows["withheld"] = reasons.DEPENDENT
    return _scored(_if_stated(rows, as_stated), table=f"Table {table} (reconstructed design)")


def two_level_tables(results: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """Tables 4-7 from the results of the book's study."""
    as_stated, assorted = is_as_stated(load_study(TWO_LEVELS)), load_results(ASSORTED)
    tables = {table: simulated_table(table, results, as_stated, assorted) for table in (4, 5, 6)}
    return tables | {7: simulated_table(7, results, as_stated)}


def your_tables(study: Study, table: int) -> dict[str, pd.DataFrame]:
    """One of Tables 2-9 for each change that the reader has made to an original `study`."""
    rows = Yours(study.name).rows() if study.copy else pd.DataFrame()
    return {mark: entries.TABLES[table](own) for mark, own in each_change(rows)}


def survey_table(
    table: int, results: pd.DataFrame, source: str, *, ess: bool = False, inverted: bool = False
) -> pd.DataFrame:
    """Table 8 or 9. Only all of the paper's combinations in the `ess` get verdicts.

    Even then the variables' codings are guesses, so no gap is too large to be explained.
    """
    rows = entries.table_8_inverted(results) if inverted else entries.TABLES[table](results)
    withheld = reasons.other_data(source)
    if ess:
        withheld = reasons.FEWER_COMBINATIONS * (
            quoted.combinations(results) != quoted.COMBINATIONS
        )
    rows = reasons.proved(table, rows).assign(mcse=0.0, published_mcse=np.inf, withheld=withheld)
    rows = _scored(rows, table=f"Table {table} ({_data(ess)})")
    guessed = "Ours is not close, but the paper does not say how it coded its variables."
    reason = rows["reason"].mask(rows["verdict"] == "inconclusive", guessed)
    return rows.assign(mcse=np.nan, chance=np.nan, reason=reason)


def scorecard_rows() -> pd.DataFrame:
    """The numbers of Tables 2-9 and of the text. Table 1 holds none."""
    one, two, study = load_results(ONE_LEVEL), load_results(TWO_LEVELS), survey_study()
    survey, source, ess = load_results(study.path), study.settings["source"], study.name == ESS
    one_stated, two_stated = (is_as_stated(load_study(name)) for name in _STATED)
    tables = {table: simulated_table(table, one, one_stated) for table in (2, 3)}
    tables |= two_level_tables(two)
    text = [
        _if_stated(quoted.at_one_level(one), one_stated),
        _if_stated(quoted.at_two_levels(two, tables), two_stated),
    ]
    other_data = "" if ess else reasons.other_data(source)
    parts = [
        *tables.values(),
        *(survey_table(table, survey, source, ess=ess) for table in (8, 9)),
        _scored(pd.concat(text, ignore_index=True), table="Text (reconstructed design)"),
        _scored(quoted.of_the_survey(survey, other_data), table=f"Text ({_data(ess)})"),
    ]
    return pd.concat([part[list(COLUMNS)] for part in parts], ignore_index=True)


def _if_stated(rows: pd.DataFrame, as_stated: bool) -> pd.DataFrame:
    return rows if as_stated else rows.assign(withheld=reasons.OTHER_DESIGN)


def _data(ess: bool) -> str:
    return "the ESS" if ess else "other data"

"""The penalised estimator beside PQL and ML, on the main study's own samples."""

import pandas as pd

from latentscale.book.beyond.contrasts import differences, mse_ratio
from latentscale.book.findings import LINEAR, ML, PENALISED, PQL, TARGETS, Findings, select
from latentscale.book.looks import label
from latentscale.book.wording import figure_of
from latentscale.book.yours import CHANGE, Yours, stacked
from latentscale.errors import StudyError
from latentscale.simulation.bauer_sterba import FIXED_EFFECTS
from latentscale.study import load_results, load_study
from latentscale.study.evidence import side

MAIN_STUDY, STUDY = "bauer_sterba", "penalised"

EMPTY_CELL = {"clusters": 25, "cluster_size": 5, "random_effect_size": "large", "categories": 2}
LARGEST = {"clusters": 200, "cluster_size": 20}

_COLUMNS = ["truth", "estimate", "ci_low", "ci_high", "converged", "status"]
_PARAMETERS = [name for names in TARGETS.values() for name in names]


def load() -> Findings:
    """The penalised fits, and PQL and ML from the main study, on the samples that both have."""
    main, own = (load_study(f"original/{name}").select() for name in (MAIN_STUDY, STUDY))
    if main.study.seed != own.study.seed:
        raise StudyError(f"params/{STUDY}.yml must keep the seed of the file that it extends.")
    factors, replications = list(own.study.factors), min(main.replications, own.replications)
    selection: dict = {"parameters": _PARAMETERS, "columns": _COLUMNS}
    rivals, penalised = (
        load_results(scope.study.path, replications=replications, estimators=names, **selection)
        for scope, names in ((main, [PQL, ML]), (own, [PENALISED]))
    )
    rows = _shared(rivals, penalised, factors)

    def yours() -> pd.DataFrame:
        others, added = (Yours(name).rows(**selection) for name in (MAIN_STUDY, STUDY))
        if others.empty:
            return added
        others = others[~others["estimator"].isin([LINEAR, PENALISED])]
        everywhere = stacked([rows[factors].drop_duplicates().assign(**{CHANGE: "{}"}), added])
        others = others.merge(everywhere[[*factors, CHANGE]].drop_duplicates())
        return stacked([others, added])[lambda both: both["replication"] <= replications]

    return Findings(rows, factors, yours)


def _shared(first: pd.DataFrame, second: pd.DataFrame, factors: list[str]) -> pd.DataFrame:
    both = first[factors].drop_duplicates().merge(second[factors].drop_duplicates())
    rows = stacked([first, second])
    return rows[pd.MultiIndex.from_frame(rows[factors]).isin(pd.MultiIndex.from_frame(both))]


def aims(findings: Findings) -> pd.DataFrame:
    """The aims set for the estimator, each with its result and whether that meets it.

    An aim whose conditions were not run has no row.
    """
    found = []

    def add(aim: str, row: pd.Series, measure: str, limit: float) -> None:
        margin = side(abs(row[measure]), row[f"{measure}_mcse"], limit)
        verdict = "met" if abs(row[measure]) <= limit else "missed"
        verdict += "" if margin else ", within Monte Carlo error of the limit"
        found.append((aim, figure_of(row, measure), int(row["samples"]), verdict))

    cell = Findings(select(findings.rows, **EMPTY_CELL), findings.factors)
    if set(cell.rows["estimator"]) == {PQL, ML, PENALISED}:
        own = cell.measures(estimator=PENALISED).rename(columns={"attempts": "samples"}).iloc[0]
        add("Empty cell: coefficients biased by at most 15%", own, "relative_bias", 0.15)
        for target, parameters in TARGETS.items():
            rivals, limit = ([ML], 0.6) if parameters == FIXED_EFFECTS else ([PQL, ML], 0.7)
            rival = cell.measures([], parameters, estimator=rivals).sort_values("mse").iloc[0]
            pair = (PENALISED, rival["estimator"])
            ratio = mse_ratio(cell.rows, pair, parameters, cell.factors, []).iloc[0]
            whose = label(pair[1]) + ("'s" if len(rivals) == 1 else "'s (the better rival)")
            subject = target[0].lower() + target[1:]
            add(
                f"Empty cell: MSE of the {subject} at most {limit} times {whose}",
                ratio,
                "ratio",
                limit,
            )
    largest = select(findings.rows, parameter=list(FIXED_EFFECTS), **LARGEST)
    gaps = differences(largest, (PENALISED, ML), findings.factors).dropna(subset="difference")
    if len(gaps):
        by_sample = gaps.groupby([*findings.factors, "replication"], observed=True)
        shares = by_sample["difference"].sum() / by_sample["estimate"].sum()
        row = pd.Series(
            {"relative_bias": shares.mean(), "relative_bias_mcse": shares.sem(),
             "samples": len(shares)}
        )  # fmt: skip
        add("200 clusters of 20: coefficients within 2% of ML's", row, "relative_bias", 0.02)
    return pd.DataFrame(found, columns=["Aim", "Result", "Samples", "Verdict"])

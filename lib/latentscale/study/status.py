"""What a store holds, and where a page's numbers come from."""

import os
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd

from latentscale.study.chunks import batches, missing
from latentscale.study.params import Scope, load_study
from latentscale.study.store import Store


@dataclass(frozen=True)
class Provenance:
    """Lines of plain text, which a notebook shows folded under their `brief`."""

    text: str
    brief: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, self.text.splitlines()))
        summary = f"<summary>{escape(self.brief)}</summary>"
        return f'<details class="provenance">{summary}<p>{lines}</p></details>'


def provenance(*params_files: str | os.PathLike[str], profile: str | None = None) -> Provenance:
    """The profile, size and seed of some studies. Make it a cell's last line to show it."""
    sentences, samples, carried = [], 0, False
    for study in map(load_study, params_files):
        scope = study.select(profile)
        count = len(scope.conditions)
        samples += count * scope.replications
        part = "" if count == len(study.conditions) else f" of {len(study.conditions):,}"
        where = f"each of {count:,}{part} conditions" if count > 1 else "one condition"
        sentences.append(
            f"Results of params/{study.label}{study.path.suffix} at the {scope.profile} profile: "
            f"{scope.replications:,} replication{'s' * (scope.replications > 1)} in {where}, "
            f"seed {study.seed}."
        )
        if adopted := progress(scope, Store(study))["adopted"]:
            carried = True
            which = "They" if adopted == count else f"Those of {adopted:,} of these conditions"
            sentences[-1] += f" {which} were adopted from earlier code, and not recomputed."
    brief = f"These results rest on {samples:,} replication{'s' * (samples > 1)}"
    brief += ", some or all adopted from earlier code." if carried else "."
    return Provenance("\n".join(sentences), brief)


def progress(scope: Scope, store: Store) -> dict[str, object]:
    """How many conditions are complete, how many have adopted results, and the time they took."""
    study, complete, adopted, seconds, latest = scope.study, 0, 0, 0.0, ""
    for condition in scope.conditions:
        chunks = store.held(condition)[0]
        complete += not missing(batches(chunks), study.estimators, scope.replications)
        used = [
            (chunk, batch)
            for chunk in chunks
            if (batch := chunk.batch).first <= scope.replications
            and set(batch.estimators) & set(study.estimators)
        ]
        adopted += any("adopted" in chunk.about for chunk, _ in used)
        for chunk, batch in used:
            share = (scope.replications - batch.first + 1) / (batch.last - batch.first + 1)
            seconds += chunk.about["seconds"] * min(share, 1)
            latest = max(latest, chunk.about["created"])
    return {
        "profile": scope.profile,
        "replications": scope.replications,
        "conditions": len(scope.conditions),
        "complete": complete,
        "adopted": adopted,
        "seconds": round(seconds, 1),
        "computed": latest[:10],
    }


def study_status(params_file: Path, results: Path | None) -> str:
    """What a store has of one study, once that has passed its checks."""
    study = load_study(params_file)
    study.check()
    store = Store(study, results)
    profiles = pd.DataFrame(progress(study.select(name), store) for name in study.profiles)
    parts = [f"{study.name} in {store.root}\n{profiles.to_string(index=False)}"]
    if profiles["adopted"].any():
        parts += ["adopted: conditions with results that `latentscale verify` kept, not recomputed"]
    if len(old := superseded(store)):
        parts += [f"Superseded, each in {store.folder / '<key>'}\n{old.to_string(index=False)}"]
    return "\n\n".join(parts)


def superseded(store: Store) -> pd.DataFrame:
    """One row for each stored key that the params file and code no longer produce."""
    codes = [program.code for program in store.study.programs]
    return pd.DataFrame(
        {
            "key": key,
            "condition": ", ".join(f"{k}={v}" for k, v in chunks[0].about["levels"].items()),
            "replications": max(chunk.batch.last for chunk in chunks),
            "code": "same" if chunks[0].about["code"] in codes else "other",
            "computed": max(chunk.about["created"] for chunk in chunks)[:10],
        }
        for key, chunks in store.superseded()
    )

"""`latentscale verify`: what it adopts, what it refuses, and what is said afterwards."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentscale
from latentscale.errors import StudyError
from latentscale.study import load_study, provenance
from latentscale.study.project import RESULTS
from latentscale.study.verification import first_change, telling_fits, verify_studies
from toy_study import COMMAND, command, started

STORED = Path(__file__).parent / "stored"


def rewrite(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def verify(toy, scheduler):
    verify_studies([load_study(toy.path)], toy.results, scheduler=scheduler)


def test_a_clean_up_is_strict_until_verified_and_then_shows(toy, scheduler, capsys, monkeypatch):
    toy.run(scheduler, "paper")
    before, files = toy.load("paper"), toy.files()
    rewrite(toy.notebook, "x.mean()", "x.sum() / len(x)")
    with pytest.raises(StudyError, match="latentscale verify"):
        toy.load()

    verify(toy, scheduler)
    assert "Adopted 30 fits" in capsys.readouterr().err
    pd.testing.assert_frame_equal(toy.load("paper"), before)
    assert toy.files().items() > files.items()
    assert toy.run(scheduler, "paper") == 0
    assert command("status", toy.path, "--results", toy.results) == 0
    assert "adopted: conditions with results that" in capsys.readouterr().out
    monkeypatch.setenv(RESULTS, str(toy.results))
    assert "adopted from earlier code, and not recomputed" in provenance(toy.path).text

    verify(toy, scheduler)
    assert "nothing to adopt" in capsys.readouterr().err


def test_one_extreme_fit_that_moves_refuses_its_whole_study(toy, scheduler, capsys):
    toy.edit(profiles={"quick": {"replications": 200}})
    toy.run(scheduler)
    means = toy.load(estimators=["mean"])
    top, files = means.loc[means["estimate"].idxmax()], toy.files()
    rewrite(toy.notebook, "x.mean()", f"min(x.mean(), {top['estimate'] - 1e-4})")
    with pytest.raises(StudyError, match="Results have moved in toy"):
        verify(toy, scheduler)
    named = f"size={top['size']}, place=near: replication {top['replication']} of mean, centre"
    assert named in capsys.readouterr().err
    assert toy.files() == files


def test_results_that_present_ones_contradict_are_not_adopted(toy, scheduler, capsys):
    toy.edit(profiles={"quick": {"replications": 20}, "paper": {"replications": 200}})
    rewrite(toy.notebook, "x.mean()", "x.mean() + 0.1 * (0.9 < x.mean() < 1.1)")
    toy.run(scheduler, "paper")
    rewrite(toy.notebook, " + 0.1 * (0.9 < x.mean() < 1.1)", "")
    toy.run(scheduler)
    files = toy.files()
    verify(toy, scheduler)
    assert "some earlier results differ from present ones" in capsys.readouterr().err
    assert toy.files() == files

    rewrite(toy.notebook, "x.mean()", "x.sum() / len(x)")  # now the smaller, newer run is right
    verify(toy, scheduler)
    assert "Adopted 120 fits" in capsys.readouterr().err
    assert toy.run(scheduler) == 0
    with pytest.raises(StudyError, match="incomplete"):
        toy.load("paper")


def test_a_notebook_may_leave_files_and_fill_its_own_modules(toy, scheduler, capsys):
    (toy.folder / "helper.py").write_text("calls = []")
    toy.edit(inputs={"note": "helper.py"})
    leave = "os.mkdir('scratch'); import note; note.calls.append(1); assert len(note.calls) == 1"
    rewrite(toy.notebook, "note = Path(", f"{leave}\nnote = Path(")
    toy.run(scheduler)
    rewrite(toy.notebook, "x.mean()", "x.sum() / len(x)")
    verify(toy, scheduler)
    assert "Adopted 18 fits" in capsys.readouterr().err


def test_results_of_other_parameters_are_never_offered(toy, scheduler, capsys):
    toy.run(scheduler)
    toy.edit(settings={"signals": str(toy.folder / "elsewhere")})
    verify(toy, scheduler)
    assert "nothing to adopt" in capsys.readouterr().err


def test_it_refuses_after_a_small_change_to_an_estimator_of_the_library(tmp_path):
    library = shutil.copytree(Path(latentscale.__file__).parent, tmp_path / "lib" / "latentscale")
    params = tmp_path / "small.yml"
    params.write_text(
        f"extends: {library.parents[1] / 'main.yml'}\nestimators: [linear_reml, logistic_pql]\n"
        "profiles: {quick: {replications: 20, only: {clusters: 25, cluster_size: 5, "
        "categories: 2, shape: balanced, random_effect_size: small}}}"
    )
    shutil.copy(STORED / "bauer_sterba.md", tmp_path)
    shutil.copy(load_study("bauer_sterba").path, tmp_path / "main.yml")

    def status(*arguments):
        line = [*COMMAND, *arguments, str(params), "--results", str(tmp_path / "results")]
        with started(line, tmp_path / "log", {"PYTHONPATH": str(library.parent)}) as process:
            return process.wait(600), (tmp_path / "log").read_text()

    assert status("run")[0] == 0
    pql = library / "estimators" / "pql.py"
    rewrite(pql, "the estimates grow without limit", "the estimates run away")
    code, told = status("verify")
    assert code == 0 and "Adopted 40 fits" in told
    rewrite(pql, "vcov = last.root @ last.root.T", "vcov = 1.0001 * last.root @ last.root.T")
    code, told = status("verify")
    assert code == 1 and "of logistic_pql, gamma10: se was" in told


@pytest.mark.parametrize("replications", [50, 5000])
def test_the_fits_repeated_are_few_and_hold_each_status_and_the_extremes(replications):
    rows = pd.DataFrame({"replication": np.arange(replications) + 1})
    rows = rows.assign(estimator="e", parameter="p", status="converged", converged=True)
    rows["estimate"] = np.sin(rows["replication"])
    rows.loc[[10, 20], "estimate"] = 9, -9
    rows.loc[[30, 31, 40], "status"] = "boundary", "boundary", "failed"
    rows["flag"] = pd.Series([False] * 5 + [True, None], dtype=object).reindex(
        rows.index, fill_value=False
    )
    assert [batch.first for batch in telling_fits(rows)] == [1, 6, 7, 11, 21, 31, 41]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"estimate": 1 + 1e-7, "cpu_seconds": 9.0}, None),
        ({"estimate": 1 + 1e-5}, "estimate was 1 "),
        ({"estimate": np.nan}, "estimate was 1 and is now nan"),
        ({"se": 0.1}, "se was nan"),
        ({"status": "boundary"}, "status was 'converged'"),
        ({"df": 3e7}, None),
        ({"df": 30.0}, "df was"),
        ({"extra": 1}, "extra was nan"),
    ],
)
def test_every_column_but_the_timings_is_compared(change, named):
    row = {"replication": 1, "estimator": "e", "parameter": "p", "status": "converged"}
    row |= {"estimate": 1.0, "se": np.nan, "cpu_seconds": 1.0, "df": 2e7}
    found = first_change(pd.DataFrame([row]), pd.DataFrame([row | change]))
    assert found is None if named is None else named in found

import json
import subprocess
import sys

import pytest

import latentscale as ls
from latentscale.cli import main
from latentscale.simulation.bauer_sterba import Population

STATED = "--clusters 12 --cluster-size 4,8 --probabilities .3,.4,.3 --icc .1 --effect between=.8"
QUICKLY = "--replications 10 --curve 20"


def run(capsys, options, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["advise", *arguments, *options.split()])
    return stop.value.code, *capsys.readouterr()


def test_json_equals_pythons_answer_and_progress_goes_to_stderr(capsys):
    code, out, err = run(capsys, f"{STATED} {QUICKLY} --json")
    expected = ls.advise(
        clusters=12, cluster_size=[4, 8], probabilities=[0.3, 0.4, 0.3], icc=0.1,
        effects={"between": 0.8}, replications=10, curve=[20], progress=False,
    )  # fmt: skip
    assert code == 0
    assert json.loads(out) == expected.to_dict()
    assert "10/10" in err


def test_a_pilot_file_is_fitted_and_its_effect_replaced(capsys, tmp_path):
    file = tmp_path / "pilot.csv"
    Population().draw(20, 8, rng=1).to_frame().to_csv(file, index=False)
    options = f"--link probit --effect W=0.4 {QUICKLY}"
    code, out, _ = run(capsys, options, str(file), "y ~ X + W + (1 | cluster)")
    assert code == 0
    assert "probit link" in out
    assert "W: true value 0.4" in out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "needs: --clusters, --cluster-size, --probabilities, --effect."),
        (f"{STATED} --intercept-variance 1", "--intercept-variance or --icc"),
        (f"{STATED} --probabilities .5,half", "probabilities: 'half'"),
        (f"{STATED} --effect within", "NAME=VALUE"),
        (f"{STATED} --effect between=1", "twice"),
        (f"{STATED} --order a,b", "--order applies to pilot data"),
        ("pilot.csv", "need a formula"),
    ],
)
def test_errors_take_one_line(capsys, options, cause):
    code, out, err = run(capsys, options)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def test_it_runs_without_the_books_tool_chain():
    absent = ["dask", "distributed", "papermill", "jupytext", "statsmodels", "IPython", "myst_nb"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({absent}));"
        "from latentscale.cli import main; main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "advise", *f"{STATED} {QUICKLY}".split()]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    assert b"Power for between" in done.stdout

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import latentscale as ls
from latentscale.cli import main

REFERENCE = Path(__file__).parents[1] / "reference"
WINE = REFERENCE / "data" / "wine.csv"
SMALL, FULL = "rating ~ temp + (1 | judge)", "rating ~ temp + contact + (1 | judge)"


@pytest.fixture
def wine():
    return pd.read_csv(WINE)


@pytest.fixture
def run(capsys):
    """Run a command. Gives what it printed: the output, or with `fails` the one-line error."""

    def command(*arguments, fails=False):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        output, error = capsys.readouterr()
        assert bool(stop.value.code) == fails, error
        if fails:
            assert not output
            assert len(error.splitlines()) == 1
        return error if fails else output

    return command


@pytest.fixture
def saved(tmp_path):
    def save(data, **options):
        data.to_csv(tmp_path / "data.csv", index=False, **options)
        return tmp_path / "data.csv"

    return save


@pytest.mark.parametrize(
    "name",
    ["wine_clmm_logit_laplace", "wine_clm_probit", "housing_clm_logit_weights", "soup_clm_nominal"],
)
def test_json_agrees_with_r(run, name):
    case = json.loads((REFERENCE / "fits" / f"{name}.json").read_text())
    given = {key: case[key] for key in ("link", "weights", "nominal")}
    given["points"] = case["quadrature_points"]
    flags = [f"--{key}={value}" for key, value in given.items() if value]
    result = json.loads(run("fit", REFERENCE / case["data"], case["formula"], *flags, "--json"))
    assert result["params"] == pytest.approx(case["fixed"], abs=1e-3)
    assert result["llf"] == pytest.approx(case["loglik"], abs=1e-4)


def test_order_and_missing_reach_the_fit(run, saved, wine):
    words = ["none", "faint", "yes, a bit", "strong", "extreme"]
    data = wine.assign(rating=[words[code - 1] for code in wine.rating])
    data.loc[0, "rating"], data.loc[1, "judge"] = "refused", -1
    flags = ["--missing", "rating=refused,skipped", "--missing", "judge=-1", "--json"]
    order = 'none, faint,"yes, a bit",strong,extreme'
    result = json.loads(run("fit", saved(data), FULL, "--order", order, *flags))
    assert result["categories"] == words
    assert result["params"] == pytest.approx(ls.fit(FULL, wine[2:]).params.to_dict())


def test_a_reversed_order_of_numbers_flips_the_signs(run, wine):
    result = json.loads(run("fit", WINE, FULL, "--order", "5,4,3,2,1", "--json"))
    assert result["params"] == pytest.approx((-ls.fit(FULL, wine).params).to_dict(), abs=1e-4)


def test_compare_prints_what_the_library_gives(run, wine):
    flags = ["--method", "khb", "--link", "probit", "--variance", "2", "--decompose", "temp"]
    models = ls.compare([SMALL, FULL], wine, method="khb", link="probit", variance=2)
    assert run("compare", WINE, SMALL, FULL, *flags) == f"{models.summary(decompose='temp')}\n"
    result = json.loads(run("compare", WINE, SMALL, FULL, *flags, "--json"))
    assert result == models.to_dict(decompose="temp")


@pytest.mark.parametrize("command", [("fit", FULL), ("compare", SMALL, FULL)])
@pytest.mark.parametrize("label", ["[bold]x[/bold]", "[/oops]", ":smile:", "<script>", "=1+1"])
def test_labels_stay_text(run, saved, wine, command, label):
    file = saved(wine.replace({"warm": label, "cold": "(base)"}))
    assert f"temp[T.{label}]" in run(command[0], file, *command[1:])
    assert label in run("fit", file, "temp ~ contact", fails=True)


def test_control_characters_do_not_reach_the_terminal(run, saved, wine):
    file = saved(wine.assign(temp=wine.temp + "\x1b[2J", copy=wine.temp + "\x1b[2J"))
    assert "\x1b" not in run("fit", file, FULL) + run("compare", file, SMALL, FULL)
    assert "\x1b" not in run("fit", file, "rating ~ temp + copy", fails=True)


@pytest.mark.parametrize(
    ("change", "options", "command"),
    [
        (lambda data: data.replace({"rating": {5: 88, 1: 77}}), {}, ("fit", FULL)),
        (lambda data: data.replace({"judge": {9: "don't know"}}), {}, ("fit", "rating ~ judge")),
        (lambda data: data.replace({"warm": "très"}), {"encoding": "cp1252"}, ("fit", FULL)),
        (lambda data: data.assign(rating=data.index / 7), {}, ("fit", FULL)),
        (lambda data: data.assign(rating=data.rating == 5), {}, ("fit", FULL)),
    ],
)
def test_the_advice_in_an_error_works_as_typed(run, saved, wine, change, options, command):
    arguments = (command[0], saved(change(wine), **options), *command[1:])
    advice = re.search(r"--[a-z-]+ \S+?(?: \S+')?(?=,? )", run(*arguments, fails=True))
    assert run(*arguments, *shlex.split(advice[0]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "nowhere.csv", FULL], "no file"),
        (["fit", WINE, "rating ~ tmep"], "Did you mean temp"),
        (["fit", WINE, FULL, "--link", "log"], "'logit', 'probit'"),
        (["fit", WINE, FULL, "--points", "0"], "points"),
        (["fit", WINE, FULL, "--missing", "77"], "COLUMN=CODES"),
        (["fit", WINE, FULL, "--encoding", "nonesuch"], "nonesuch"),
        (["compare", WINE, FULL], "two or more"),
        (["compare", WINE, "rating ~ contact", SMALL], "contact"),
        (["compare", WINE, SMALL, FULL, "--decompose", "tmep"], "tmep"),
    ],
)
def test_errors_take_one_line(run, arguments, cause):
    assert cause in run(*arguments, fails=True)


def test_a_fit_loads_nothing_heavy_and_prints_in_any_locale(saved, wine):
    script = (
        "import atexit, sys; from latentscale.cli import main\n"
        "heavy = {'matplotlib', 'statsmodels', 'dask', 'scipy.stats', 'openpyxl', 'pyreadstat'}\n"
        "atexit.register(lambda: print('loaded:', sorted(heavy & set(sys.modules))))\n"
        "sys.stdout.reconfigure(encoding='ascii'); main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "fit", saved(wine.replace({"warm": "très"})), FULL]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert r"temp[T.tr\xe8s]" in output
    assert output.endswith("loaded: []\n")


TWO_STAGE = REFERENCE / "data" / "two_stage.csv"
WEIGHTED = ["--survey-weights", "pupil_weight", "--cluster-weights", "school=school_weight"]


def test_survey_flags_reach_fit_and_compare(run):
    formulas = ["I(score > 0) ~ w + (1 | school)", "I(score > 0) ~ w + x + (1 | school)"]
    survey = ls.Survey("pupil_weight", {"school": "school_weight"}, scaling="effective")
    expected = ls.fit(formulas[1], pd.read_csv(TWO_STAGE), survey=survey)
    flags = [*WEIGHTED, "--scaling", "effective", "--json"]
    found = json.loads(run("fit", TWO_STAGE, formulas[1], *flags))
    assert found["bse"] == pytest.approx(expected.bse.to_dict())
    assert f"{expected.bse['x']:.3f}" in run("compare", TWO_STAGE, *formulas, *flags[:-1])
    assert "GROUP=COLUMN" in run(
        "fit", TWO_STAGE, formulas[1], "--cluster-weights", "school_weight", fails=True
    )


def test_stacked_sets_are_pooled(run, saved, wine):
    sets = [wine, wine.assign(rating=wine["rating"].shift(1, fill_value=3))]
    file = saved(pd.concat([one.assign(set=number) for number, one in enumerate(sets, 1)]))
    found = json.loads(run("fit", file, FULL, "--imputations", "set", "--json"))
    assert found["bse"] == pytest.approx(ls.fit(FULL, sets).bse.to_dict())
    assert "Rubin" in run("compare", file, SMALL, FULL, "--imputations", "set")


def test_means_and_effects_come_with_their_pairs(run, wine):
    flags = ["--scale", "contact", "--means", "temp", "--effect", "temp", "--by", "contact"]
    found = json.loads(run("fit", WINE, FULL, *flags, "--on", "score", "--json"))
    fit = ls.fit(FULL, wine, scale=["contact"])
    for name, one in (("means", fit.means), ("effects", fit.group_effects)):
        expected = one("temp", "contact", scale="score").pairs()["p_value"]
        assert [row["p_value"] for row in found[f"pairs_of_{name}"]] == pytest.approx([*expected])
    assert "--means" in run("fit", WINE, FULL, "--by", "contact", fails=True)


def test_a_table_never_replaces_the_data(run, wine, tmp_path):
    wine.to_excel(data := tmp_path / "data.xlsx", index=False)
    before, same = data.read_bytes(), tmp_path / ".." / tmp_path.name / "data.xlsx"
    for command in (["fit", data, FULL], ["compare", data, SMALL, FULL]):
        assert "would replace the data" in run(*command, "--table", same, fails=True)
    assert data.read_bytes() == before


def test_a_table_is_saved(run, wine, tmp_path):
    run("compare", WINE, SMALL, FULL, "--table", tmp_path / "found.md")
    ls.table(ls.compare([SMALL, FULL], wine)).save(tmp_path / "expected.md")
    assert (tmp_path / "found.md").read_bytes() == (tmp_path / "expected.md").read_bytes()
    assert ".docx" in run("fit", WINE, FULL, "--table", tmp_path / "table.pdf", fails=True)

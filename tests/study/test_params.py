"""Params files: the designs that they describe, what they refuse, and what keys their results."""

from pathlib import Path

import pytest

import latentscale
from latentscale import LatentScaleError
from latentscale.study import load_study, provenance
from latentscale.study.params import book_studies
from tweaks import edit, library_edited

PLACE = {"near": {"shift": 1.0}}


def levels(conditions):
    return [tuple(condition.levels.values()) for condition in conditions]


def test_joint_factors_cross_with_the_others_and_carry_values(toy):
    joint = [{"a": 2, "b": "x", "with": {"p": [1]}}, {"a": 3, "b": "y", "with": {"p": [2]}}]
    toy.edit(factors={"size": [5, 6], "outcome": joint})
    study = load_study(toy.path)
    assert levels(study.conditions) == [(5, 2, "x"), (5, 3, "y"), (6, 2, "x"), (6, 3, "y")]
    assert study.conditions[1].values == {"p": [2]}
    assert levels(study.select(only={"a": "3", "size": [6]}).conditions) == [(6, 3, "y")]


def test_grids_vary_one_factor_at_a_time_about_a_baseline(toy):
    factors = {"a": [1, 2, 3], "b": ["x", "y"]}
    toy.edit(factors=factors, baseline={"a": 2, "b": "x"}, grids=[{"a": "*"}, {"b": "*"}])
    assert levels(load_study(toy.path).conditions) == [(1, "x"), (2, "x"), (2, "y"), (3, "x")]


def test_a_profile_runs_a_union_of_selections_and_says_so(toy):
    toy.edit(profiles={"smoke": {"replications": 2, "only": [{"size": 2}, {"size": 4}]}})
    assert levels(load_study(toy.path).select("smoke").conditions) == [(2, "near"), (4, "near")]
    assert provenance(toy.path, profile="smoke").text.endswith(
        "smoke profile: 2 replications in each of 2 of 3 conditions, seed 7."
    )


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"sead": 1}, "sead: unknown key 'sead'; did you mean 'seed'"),
        ({"seed": "one"}, "seed: Input should be a valid integer"),
        ({"profiles": {"quick": {"replication": 3}}}, "profiles.quick.replication: unknown key"),
        ({"profiles": {"quick": {"replications": 0}}}, "profiles.quick.replications: Input"),
        ({"profiles": {"a": {"replications": 1, "only": {"size": 9}}}}, "only.size: unknown level"),
        ({"estimators": ["meen"]}, "estimators: unknown estimator 'meen'; did you mean 'mean'"),
        ({"estimators": ["mean", "mean"]}, "listed twice"),
        ({"factors": {"size": [2, 2.0], "place": PLACE}}, "factors.size: size=2.0 is listed twice"),
        ({"factors": {"size": [], "place": PLACE}}, "factors.size: give a list"),
        ({"factors": {"size": [[2]], "place": PLACE}}, "factors.size: a level is a number"),
        ({"factors": {"size": ["big"], "place": PLACE}}, "factors.size: Input should be"),
        ({"factors": {"size": [2], "place": {"a": {"shift": -1}}}}, "place.a.shift: must not be"),
        ({"factors": {"size": [2], "place": {"a": {"shfit": 1}}}}, "place.a.shfit: unknown key"),
        ({"factors": {"status": [1]}}, "factors.status: that is the name of a column"),
        ({"factors": {name: list(range(50)) for name in "abcd"}}, "the limit is 100,000"),
        ({"settings": {"size": 9}}, "settings.size: the name is already used at factors.size"),
        ({"factors": {"size": [2], "place": {"a": {"shift": True}}}}, "not true or false"),
        ({"estimators": ["mine.py"]}, "name the function too"),
        ({"estimators": ["absent.py:mine"]}, "estimators: cannot read"),
        ({"settings": {}}, "signals: Field required"),
        ({"inputs": {"note": "absent.txt"}}, "inputs.note: cannot read"),
        ({"inputs": {"../note": "toy.md"}}, "only letters, digits and underscores"),
        ({"notebook": "../toy"}, "notebook: give a plain name"),
        ({"notebook": "absent"}, "there is no absent.md"),
    ],
)
def test_a_fault_is_refused_before_any_work_with_file_key_and_cause(toy, change, complaint):
    toy.edit(**change)
    with pytest.raises(LatentScaleError) as refusal:
        toy.run(None)
    assert str(refusal.value).startswith(f"{toy.path}: ")
    assert complaint in str(refusal.value)
    assert not toy.results.exists()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("seed: 1\nseed: 2", 'line 2: found duplicate key "seed"'),
        ("seed: !!python/name:math.pi", "not valid YAML"),
        ("seed: [1", "not valid YAML"),
        ("", "a params file is a mapping"),
    ],
)
def test_only_plain_yaml_is_read(toy, text, complaint):
    toy.path.write_text(text)
    with pytest.raises(LatentScaleError, match=complaint):
        load_study(toy.path)


def test_editing_one_level_changes_the_keys_of_its_conditions_alone(toy):
    toy.edit(factors={"size": [2], "place": PLACE | {"far": {"shift": 5}}})
    near, far = toy.keys().values()
    toy.edit(factors={"place": {"near": {"shift": 1}, "far": {"shift": 6}}, "size": [2, 9]})
    assert near in toy.keys().values()
    assert far not in toy.keys().values()


def test_samples_do_not_depend_on_the_name_settings_or_estimators(toy):
    first = load_study(toy.path)
    toy.edit(estimators=["most"], settings={"signals": "elsewhere"})
    second = load_study(toy.path.rename(toy.folder / "other.yml"))
    seeds = [first.seed_of(condition) for condition in first.conditions]
    assert seeds == [second.seed_of(condition) for condition in second.conditions]
    assert len(set(seeds)) == 3
    assert first.key_of(first.conditions[0]) != second.key_of(second.conditions[0])


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("Some prose.", "Other words.", False),
        ("len(results)", "import latentscale.plotting", False),
        ("import pandas as pd", "import pandas as pd  # tables", False),
        ("x.mean()", "x.sum()", True),
    ],
)
def test_only_computing_cells_count_towards_the_key(toy, old, new, counts):
    before = toy.keys()
    toy.notebook.write_text(toy.notebook.read_text().replace(old, new))
    assert (toy.keys() != before) == counts


@pytest.mark.parametrize(
    ("statement", "module", "function", "counts"),
    [
        ("pass", "study/streams.py", "stream", True),
        ("pass", "study/rows.py", "hand_over", True),
        ("pass", "estimators/api.py", "estimate", False),
        ("import latentscale as ls; ls.fit", "estimators/api.py", "estimate", True),
        ("from latentscale import fit; fit", "estimators/api.py", "estimate", True),
        ("from latentscale import fit; fit", "inference/plots.py", "residuals", False),
        (
            "from latentscale import fit; fit().plot_residuals",
            "inference/plots.py",
            "residuals",
            True,
        ),
        ("import latentscale as ls; getattr(ls, name)", "estimators/api.py", "estimate", True),
    ],
)
def test_library_code_counts_if_the_notebook_can_reach_it(toy, statement, module, function, counts):
    edit(toy.notebook, "import os,", f"{statement}; import os,")
    before = toy.keys()
    with library_edited(module, f"def {function}(", f"def {function}(more, "):
        assert (toy.keys() != before) == counts


def test_no_study_of_the_book_rests_on_a_plot():
    def codes():
        return [study.programs[0].code for study in book_studies()]

    before = codes()
    with (
        library_edited("plotting.py", "def panels(", "def panels(more, "),
        library_edited("book/bauer_sterba/figures.py", "Number of categories", "Categories"),
        library_edited("inference/plots.py", "def predictions(", "def predictions(more, "),
    ):
        assert codes() == before


def test_a_report_cell_counts_if_a_computing_cell_follows_it(toy):
    text = toy.notebook.read_text() + "\n```{code-cell} ipython3\nresults = results[:]\n```\n"
    toy.notebook.write_text(text)
    before = toy.keys()
    toy.notebook.write_text(text.replace("len(results)", "results['estimate'] *= 2"))
    assert toy.keys() != before


def test_an_input_counts_by_its_contents(toy):
    keys = []
    for file, content in (("a.txt", "one"), ("b.txt", "one"), ("b.txt", "two")):
        (toy.folder / file).write_text(content)
        toy.edit(inputs={"note": file})
        keys.append(toy.keys())
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    "path", sorted(Path(latentscale.__file__).parents[2].glob("params/*.yml")), ids=lambda p: p.stem
)
def test_the_books_studies_are_valid_and_have_the_three_profiles(path):
    study = load_study(path)
    study.check()
    assert all(study.select(profile).conditions for profile in ("smoke", "quick", "paper"))

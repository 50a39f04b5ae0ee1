"""How a params file is read: YAML 1.2, within limits, and with all that it extends."""

import pytest

from latentscale.errors import LimitError, StudyError
from latentscale.study import load_study
from latentscale.study.yaml_files import read_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((text, text) for text in ("1:3", "no", "on", "2011-06-01", "2011_06", "0b11", "=")),
        *(("1e-3", 0.001), ("010", 10), ("1_000", 1000), ("false", False), ("'1e-3'", "1e-3")),
    ],
)
def test_values_mean_what_they_say(tmp_path, text, value):
    (file := tmp_path / "a.yml").write_text(f"a: {text}")
    assert repr(read_yaml(file)["a"]) == repr(value)


def aliases(levels):
    lists = (",".join([f"*a{at - 1}" if at else "1"] * 10) for at in range(levels))
    return "\n".join(f"a{at}: &a{at} [{items}]" for at, items in enumerate(lists))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: " + "[" * 2000 + "]" * 2000, "nest more than 50 deep"),
        ("\n".join(f"{' ' * at}a:" for at in range(2000)), "nest more than 50 deep"),
        (aliases(10), "aliases stand for over"),
        ("a: &a [*a]", "aliases stand for over"),
    ],
    ids=["brackets", "indents", "aliases", "circle"],
)
def test_a_file_that_would_explode_is_refused(toy, text, cause):
    toy.path.write_text(text)
    with pytest.raises(LimitError, match=cause):
        load_study(toy.path)


def test_modest_aliases_are_read(tmp_path):
    (file := tmp_path / "a.yml").write_text(aliases(2))
    assert read_yaml(file)["a1"] == [[1] * 10] * 10


def test_a_file_extends_another_entry_by_entry_with_paths_from_their_own_file(toy):
    (toy.folder / "note.txt").write_text("text")
    toy.edit(title="First", inputs={"note": "note.txt"})
    (file := toy.folder / "more" / "child.yml").parent.mkdir()
    file.write_text(
        "extends: ../toy.yml\nestimators: [most]\nfactors: {size: [3, 9]}\n"
        "profiles: {quick: {replications: 7}}"
    )
    parent, child = load_study(toy.path), load_study(file)
    assert child.factors == {"size": [3, 9], "place": ["near"]}
    assert (child.title, child.estimators, child.inputs) == ("child", ["most"], {"note": b"text"})
    assert [profile.replications for profile in child.profiles.values()] == [7, 5]
    assert child.key_of(child.conditions[0]) == parent.key_of(parent.conditions[1])


@pytest.mark.parametrize(
    ("base", "cause"), [("toy.yml", "extends itself"), ("absent.yml", "absent.yml: cannot be read")]
)
def test_a_base_that_cannot_be_had_is_named(toy, base, cause):
    toy.edit(extends=base)
    with pytest.raises(StudyError, match=cause):
        load_study(toy.path)


def test_a_profile_passes_over_a_level_that_another_file_lacks_but_not_over_all(toy):
    file, text = (
        toy.folder / "child.yml",
        "extends: toy.yml\nprofiles: {few: {replications: 1, only: %s}}",
    )
    file.write_text(text % "{size: [2, 50]}")
    assert len(load_study(file).select("few").conditions) == 1
    file.write_text(text % "{size: 50}")
    with pytest.raises(StudyError, match="unknown level 50"):
        load_study(file)

"""Edit a params file or the library, as a reader would."""

from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import yaml

from latentscale import fingerprint
from latentscale.publishing.sources import LIBRARY
from latentscale.study import load_study
from latentscale.study.schema import read_params

KINDS = ("add", "move", "keep", "drop", "setting")


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


@contextmanager
def library_edited(module, old, new):
    """In this process, a file of the library reads as if it had been edited."""

    def edited(read, encoded):
        def reading(path, **options):
            content = read(path, **options)
            return content.replace(*encoded) if path == LIBRARY / module else content

        return reading

    def forget():
        fingerprint._read.cache_clear()
        fingerprint.fingerprint_of.cache_clear()

    assert old in (LIBRARY / module).read_text(encoding="utf-8")
    with (
        patch.object(Path, "read_text", edited(Path.read_text, (old, new))),
        patch.object(Path, "read_bytes", edited(Path.read_bytes, (old.encode(), new.encode()))),
    ):
        forget()
        try:
            yield
        finally:
            forget()


def tweak(path, kind):
    """Returns the edited params, and the new level or value if there is one.

    `add` a level to a factor, `move` all its levels, `keep` only one, `drop` an estimator, or
    change a `setting`. Where a study has nothing of that kind, the next kind is taken.
    """
    params = read_params(path)[0].model_dump(exclude={"extends"})
    run = load_study(path).select("smoke").conditions
    for name in (*KINDS[KINDS.index(kind) :], *KINDS):
        if (new := globals()[f"_{name}"](params, run)) is not None:
            return yaml.safe_dump(params, sort_keys=False), new
    raise AssertionError(f"{path} has nothing to change")


def _add(params, run):
    if factor := _open_factor(params):
        old = run[0].levels[factor]
        _relevel(params, factor, lambda level: [level, _other(level)] if level == old else [level])
        return _other(old)
    return None


def _move(params, run):
    if factor := _open_factor(params):
        _relevel(params, factor, lambda level: [_other(level)])
        return _other(run[0].levels[factor])
    return None


def _keep(params, run):
    factor = next(iter(params["factors"]))
    _relevel(params, factor, lambda _: [run[-1].levels[factor]])
    return ""


def _drop(params, _):
    return params["estimators"].pop(1) and "" if len(params["estimators"]) > 1 else None


def _setting(params, _):
    for name, value in params["settings"].items():
        if isinstance(value, float):
            params["settings"][name] = round(value - 0.03, 2)
            return params["settings"][name]
    return None


def _open_factor(params):
    """The first whose levels are numbers, or names that carry numbers."""
    factors = params["factors"].items()
    return next((n for n, old in factors if isinstance(old, dict) or _is_number(old[0])), None)


def _is_number(value):
    return isinstance(value, int | float)


def _other(level):
    if isinstance(level, str):
        return f"{level}ish"
    return level + 13 if isinstance(level, int) else round(abs(level - 0.13), 2)


def _relevel(params, factor, change):
    """Put some levels in the place of each, wherever the file names it."""

    def levels(old):
        old = old if isinstance(old, list) else [old]
        return "*" if old == ["*"] else list(dict.fromkeys(new for x in old for new in change(x)))

    selections = [params["baseline"], *params["grids"]]
    selections += [only for profile in params["profiles"].values() for only in profile["only"]]
    for selection in (one for one in selections if factor in one):
        selection[factor] = levels(selection[factor])
    old = params["factors"][factor]
    if isinstance(old, dict):
        params["factors"][factor] = {
            new: values if new in old else _scaled(values)
            for name, values in old.items()
            for new in change(name)
        }
    else:
        params["factors"][factor] = levels(old)


def _scaled(values):
    """Other values for a new name to carry. Probabilities keep their sum."""
    name, value = next(iter(values.items()))
    if name == "probabilities":
        return values | {name: [value[0] + 0.02, value[1] - 0.02, *value[2:]]}
    return values | {name: (np.array(value) * 1.5).tolist()}

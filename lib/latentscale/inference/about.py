"""What a result's DataFrame says of itself, so that a table or a figure can put it into words."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from latentscale.errors import ModelError
from latentscale.inference.labels import Labels
from latentscale.inference.parameters import Parameters

Unit = Literal["", "log odds", "odds ratio", "latent", "score", "percent", "points"]
"""Probabilities are shown in percent, and their differences in percentage points."""

SHARES = ["share", "share_low", "share_high"]
"""The columns that give each part of a decomposition over its total."""

AVERAGED = {
    "grid": "Other factors are averaged with equal weights, and other numbers are at their means.",
    "sample": "Averaged over the sample.",
}

_UNITS = {"log odds": "log odds", "latent": "latent response", "score": "score", "": ""}
_EFFECTS = {"total": "Total effect", "direct": "Direct effect", "indirect": "Indirect effect"}
_KINDS = {
    "fixed": "Coefficients", "threshold": "Thresholds", "nominal": "Effects by threshold",
    "scale": "Effects on the log of the error's SD", "sd": "SDs", "correlation": "Correlations",
}  # fmt: skip
_COMPONENT = re.compile(r"(.*): (var|cov)\((.*)\)")


@dataclass(frozen=True)
class About:
    """It is kept in `attrs["about"]`, in plain types."""

    what: str = ""
    """The kind of result, with {} in the place of its `subject`."""
    unit: Unit = ""
    model: str = ""
    """The kind of model, with {} in the place of its outcome."""
    labels: Labels = field(default_factory=Labels)
    alpha: float | None = None
    note: str = ""
    subject: str = ""
    """A column of the model."""
    categories: str | None = None
    """The level of the index that has the outcome's categories."""
    event: list[str] = field(default_factory=list)
    """Without such a level, the categories whose probability is meant."""
    contrasts: list[str] = field(default_factory=list)
    """The levels of the index whose entries are differences, such as `b - a`."""
    means: bool = False
    """Whether the estimates are means or predictions, and not effects or differences."""
    largest: float = 0.0
    """The largest estimate, which shows whether the user has since changed their unit."""
    first: bool = False
    """Whether the first level of the index names a row within its group, and not the last."""

    @classmethod
    def of(cls, fit: Parameters, what: str, unit: Unit = "", **others: Any) -> Self:
        model = f"{model_name(fit)} of {{}}"
        model += ", with the survey's weights and design-based errors" * bool(fit.design.survey)
        model += ", with cluster-robust errors" * bool(fit.clustered_by)
        model += f", pooled over {fit.imputations} imputed data sets" * bool(fit.imputations)
        return cls(what, unit, f"{model}.", Labels.of(fit.design), **others)

    @classmethod
    def read(cls, table: pd.DataFrame, labels: Mapping[str, str] | None) -> Self:
        """That of a result, with the user's labels. Any other table has an empty one."""
        kept = dict(table.attrs.get("about", {}))
        kept["labels"] = Labels(**kept.get("labels", {})).with_own(labels)
        if _largest(table) > 2 * kept.get("largest", np.inf):
            raise ModelError("These estimates have been rescaled. Give the result as it came.")
        return cls(**kept)

    def on(self, table: pd.DataFrame, **changes: Any) -> pd.DataFrame:
        table.attrs["about"] = asdict(replace(self, largest=_largest(table), **changes))
        return table

    @property
    def title(self) -> str:
        return self.what.format(f"“{self.labels.column(self.subject, against=True)}”")

    @property
    def factor(self) -> int:
        """What takes the estimates to their `unit`."""
        return 100 if self.unit in ("percent", "points") else 1

    @property
    def level(self) -> str:
        """That of the intervals."""
        return "" if self.alpha is None else f"{100 * (1 - self.alpha):g}%"

    @property
    def quantity(self) -> str:
        """What the estimates are, with their unit, as on an axis."""
        labels = self.labels
        outcome = labels.quoted_outcome
        chance = f"probability of {labels.event(self.event)}" if self.event else "probability"
        start = self.title.replace("Effects of", "Effect of") if self.subject else "Effect"
        start = "Difference" if self.contrasts else start
        if self.means:
            means = {"percent": chance[0].upper() + chance[1:], "": f"Mean of {outcome}"}
            return means.get(self.unit) or f"Mean {_UNITS.get(self.unit)} of {outcome}"
        if self.unit == "odds ratio":
            ratio = "Ratio of odds ratios" if self.contrasts[1:] else "Odds ratio"
            return f"{ratio} for {labels.upward}"
        where = "in" if self.contrasts else "on"
        if self.unit == "points":
            return f"{start} {where} the {chance}, in percentage points"
        own = labels.upward if self.unit == "log odds" else outcome
        return f"{start} {where} {f'the {_UNITS[self.unit]} of ' if self.unit else ''}{own}"

    def as_odds_ratios(self, table: pd.DataFrame) -> pd.DataFrame:
        """A result that is of differences in log odds, with those and their limits as ratios."""
        if self.unit != "log odds" or self.means:
            raise ModelError(
                "Odds ratios are contrasts or effects on the latent scale of a logit model, such "
                'as means("arm").pairs().'
            )
        with np.errstate(over="ignore"):
            ratios = np.exp(table[["estimate", "ci_low", "ci_high"]])
        ratios = ratios.rename(columns={"estimate": "odds_ratio"})
        return self.on(ratios.assign(**table.filter(["p_value", *SHARES])), unit="odds ratio")

    def words(self, index: pd.Index) -> list[tuple[str, list[str]]]:
        """Each level of an index as a heading and its rows' texts, from the outermost. The
        outcome's categories come last. A level whose texts speak for themselves has no heading."""
        levels = {name or "": index.get_level_values(at) for at, name in enumerate(index.names)}
        found, labels = [], self.labels
        for name, values in levels.items():
            if name == self.categories:
                found.append((labels.variable(labels.outcome), [*map(labels.category, values)]))
            elif str(name).rstrip("_") == "variable" and name not in labels.variables:
                contrasts = [own for key, own in levels.items() if str(key).startswith("contrast")]
                found.append(("", [*map(self._effect, values, contrasts[-1])] if contrasts else []))
            elif not str(name).startswith("contrast") or name in labels.variables:
                found.append(self._level(str(name), values))
        found = [one for one in found if one[1]]
        last = found[-1:] * (self.categories in levels and len(found) > 1)  # as they vary fastest
        rest = found[: len(found) - len(last)]
        return (rest[1:] + rest[:1] if self.first else rest) + last

    def _level(self, name: str, values: pd.Index) -> tuple[str, list[str]]:
        labels = self.labels
        names = [name] if name in labels.variables else name.split(" ")
        if name in self.contrasts:
            heading = " and ".join(map(labels.variable, names))
            return heading, [labels.contrast(names, str(text)) for text in values]
        if name in labels.variables:
            texts = [labels.value(name, code) for code in values]
            apart = len(set(texts)) == values.nunique()  # unless rounding has joined two
            return labels.variable(name), texts if apart else list(map(str, values))
        if name.startswith("effect of "):
            return "", [self._effect(name.removeprefix("effect of "), text) for text in values]
        own = {"effect": self._part, "component": self._component, "term": self._term}
        if name in own:
            return "", [own[name](str(text)) for text in values]
        return labels.variable(name).capitalize(), [
            labels.column(str(one), against=True) for one in values
        ]

    def _term(self, text: str) -> str:
        tested = self.what.endswith("tests")
        return self.labels.term(text) if tested else self.labels.column(text, against=True)

    def _effect(self, variable: str, contrast: str) -> str:
        name = self.labels.variable(variable)
        if contrast in ("slope", "1 - 0") and variable not in self.labels.values:
            return name
        return f"{name}: {self.labels.contrast([variable], contrast)}".removesuffix(": slope")

    def _part(self, effect: str) -> str:
        if effect.startswith("via "):
            terms = re.split(r", (?![^(]*\))", effect.removeprefix("via "))
            return f"via {', '.join(map(self.labels.term, terms))}"
        return _EFFECTS.get(effect, effect.capitalize())

    def _component(self, name: str) -> str:
        if not (found := _COMPONENT.fullmatch(name)):
            return _KINDS.get(name, name)
        terms = map(self.labels.column, re.split(r", (?![^(]*\))", found[3]))
        kind = "variance" if found[2] == "var" else "covariance"
        return f"{self.labels.variable(found[1])}: {kind} of {' and '.join(terms)}"


def _largest(table: pd.DataFrame) -> float:
    return float(np.fmax.reduce(np.abs(np.asarray(table.get("estimate", ()), float)), initial=0))


def latent_unit(fit: Parameters) -> Unit:
    """That of a fit's coefficients."""
    return "" if fit.design.problem.is_linear else "log odds" if fit.link == "logit" else "latent"


def model_name(fit: Parameters) -> str:
    """The kind of model, in words."""
    link = "" if fit.design.problem.is_linear else f" {fit.link}"
    return f"{fit.family.capitalize()}{link}{' mixed' * bool(fit.design.groups)} model"

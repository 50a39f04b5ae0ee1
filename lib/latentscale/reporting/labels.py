"""Names for a table's rows that a reader can follow."""

import re
from collections.abc import Mapping

from latentscale.data.design import Design
from latentscale.messages import plain

_BETWEEN_FACTORS = re.compile(r":(?![^\[]*\])(?![^(]*\))")
_FACTOR = re.compile(r"(?:C\(`?(.+?)`?(?:,.*)?\)|(.+?))(?:\[(?:T\.)?(.*)\])?", re.DOTALL)


def variable_label(design: Design, name: str, labels: Mapping[str, str]) -> str:
    """The user's label, or else the file's, or else the name."""
    if name in labels:
        return str(labels[name])
    if part := design.parts.get(name):
        whole, group = (
            variable_label(design, one, labels) for one in (part.variable, part.group[-1])
        )
        return f"{whole} ({part.kind} {group})"
    return design.variable_labels.get(name, name)


def column_label(design: Design, column: str, labels: Mapping[str, str]) -> str:
    """`C(arm)[T.2]:age` as `Treatment: drug × Age in years`."""
    if column in labels or column in design.predictors:
        return variable_label(design, column, labels)
    parts = []
    for factor in _BETWEEN_FACTORS.split(column):
        if (found := _FACTOR.fullmatch(factor)) is None:
            return column
        name, level = found[1] or found[2], found[3]
        codes = {str(plain(code)): text for code, text in design.value_labels.get(name, {}).items()}
        text = variable_label(design, name, labels)
        parts.append(text if level is None else f"{text}: {codes.get(level, level)}")
    return " × ".join(parts)

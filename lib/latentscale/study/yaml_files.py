"""Read a YAML 1.2 file of plain values, at a cost that its size bounds."""

import re
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.constructor import SafeConstructor

from latentscale.errors import LimitError, StudyError
from latentscale.limits import MAX_ALIASED_CHARACTERS, MAX_NESTING


class _PlainValues(SafeConstructor):
    """YAML 1.2 has no dates: 2011-06-01 is text. So is 2011_06, though 1_000 is a thousand."""

    def whole_number(self, node: Any) -> Any:
        number = re.fullmatch(r"[-+]?(\d+|\d{1,3}(_\d{3})+|0[xo]\w+)", node.value)
        return self.construct_yaml_int(node) if number else node.value


_PlainValues.add_constructor("tag:yaml.org,2002:int", _PlainValues.whole_number)
for _tag in ("timestamp", "value"):
    _PlainValues.add_constructor(f"tag:yaml.org,2002:{_tag}", _PlainValues.construct_yaml_str)


def read_yaml(path: Path) -> Any:
    """The file's contents. A repeated key is refused."""
    try:
        return deepcopy(_parsed(path.read_bytes()))
    except OSError as error:
        raise StudyError(f"cannot be read: {error.strerror}") from None
    except (YAMLError, AssertionError, LookupError, TypeError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f" at line {mark.line + 1}" if mark else ""
        raise StudyError(f"not valid YAML{where}: {' '.join(str(problem).split())}") from None


@lru_cache(maxsize=256)
def _parsed(content: bytes) -> Any:
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _PlainValues
    _check_size(content)
    return reader.load(content)


def _check_size(content: bytes) -> None:
    """Refuse deep nesting, and aliases that multiply, before any value is made."""
    anchors: dict[Any, tuple[float, int]] = {}  # each one's characters and depth, written out
    parents: list[list[Any]] = [[None, 0, 0]]  # the anchor, characters and depth of each so far
    aliased = 0.0
    for event in YAML(typ="safe", pure=True).parse(content):
        anchor, size, depth = getattr(event, "anchor", None), 1.0, 0
        if isinstance(event, events.CollectionStartEvent):
            parents.append([anchor, 1, 0])
            anchors[anchor], anchor = (float("inf"), 0), None  # inside itself, it never ends
        elif isinstance(event, events.CollectionEndEvent):
            anchor, size, depth = parents.pop()
            depth += 1
        elif isinstance(event, events.AliasEvent):
            (size, depth), anchor = anchors.get(anchor, (1, 0)), None
            aliased += size
        elif isinstance(event, events.ScalarEvent):
            size += len(event.value)
        if anchor:
            anchors[anchor] = size, depth
        parents[-1][1:] = parents[-1][1] + size, max(parents[-1][2], depth)
        if len(parents) - 1 + depth > MAX_NESTING:
            raise LimitError(f"its lists and mappings nest more than {MAX_NESTING} deep")
        if aliased > MAX_ALIASED_CHARACTERS:
            raise LimitError(f"its aliases stand for over {MAX_ALIASED_CHARACTERS:,} characters")

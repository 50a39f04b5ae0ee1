"""The tables and figures that `fit` and `compare` save, and their flags."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from latentscale.cli.model_options import flag
from latentscale.errors import DataError, ModelError
from latentscale.messages import listing, unknown

_PANEL = "Saving"
_IMAGES = (".png", ".pdf", ".svg", ".eps", ".tif", ".tiff", ".jpg", ".jpeg")


def files(suffixes: str, kinds: Collection[str]) -> Any:
    """The flag that names the files of some kinds of table or figure."""
    first, *others = kinds
    text = f"Save a {suffixes} file of the {first} or, with KIND=, of {', '.join(others)}."
    return flag(_PANEL, "[KIND=]FILE", f"{text} Repeat for more.")


Label = Annotated[
    list[str] | None, flag(_PANEL, "NAME=TEXT", "A variable's label. Repeat for more.")
]
OddsRatios = Annotated[
    bool, flag(_PANEL, "", "Save coefficients and latent contrasts as odds ratios.")
]
Stars = Annotated[bool, flag(_PANEL, "", "Mark the tables' p-values under .05, .01 and .001.")]
Category = Annotated[
    str | None, flag(_PANEL, "A,B", "Save the probability of these categories together.")
]


@dataclass(frozen=True)
class Saving:
    """Files that are known to be writable, each with the kind of thing that it is to hold."""

    tables: list[tuple[str, Path]]
    figures: list[tuple[str, Path]]
    labels: dict[str, str]

    @classmethod
    def checked(
        cls,
        data: Path,
        tables: tuple[list[str] | None, Mapping[str, str]],
        figures: tuple[list[str] | None, Mapping[str, str]],
        labels: list[str] | None,
    ) -> "Saving":
        """Each pair has a flag's entries and, for each kind, the flag that it lacks, if any."""
        pairs = [entry.partition("=") for entry in labels or ()]
        if slips := [name for name, equals, _ in pairs if not equals]:
            raise ModelError(f"Write --label as NAME=TEXT, not {slips[0]!r}.")
        found = [
            [_destination(one, kinds) for one in entries or ()]
            for entries, kinds in (tables, figures)
        ]
        for _, file in found[0]:
            from latentscale.reporting.formats import check_suffix

            check_suffix(file)
        if bad := [file.name for _, file in found[1] if file.suffix.lower() not in _IMAGES]:
            raise ModelError(f"A figure is saved as {listing(_IMAGES)}, not as {bad[0]!r}.")
        paths = [file.resolve() for _, file in found[0] + found[1]]
        for file in paths:
            if file.exists() and data.exists() and file.samefile(data):
                raise ModelError(f"That would replace the data in {data.name}. Name another file.")
            if paths.count(file) > 1 or file.is_dir():
                raise ModelError(
                    f"{file.name} is a folder, or is named twice. Give each its own file."
                )
            if not file.parent.is_dir():
                raise DataError(f"Cannot write {file.name}: there is no folder {file.parent}.")
        return cls(found[0], found[1], {name.strip(): text for name, _, text in pairs})

    def save(
        self, tables: Mapping[str, Callable[[], Any]], plots: Mapping[str, Callable[..., Any]]
    ) -> None:
        """Make all that are asked for, and only then write them."""
        writers = [(tables[kind]().save, file) for kind, file in self.tables]
        writers += [(plots[kind](labels=self.labels).savefig, file) for kind, file in self.figures]
        for write, file in writers:
            try:
                write(file)
            except OSError as error:
                raise DataError(f"Cannot write {file}: {error.strerror}.") from None


def _destination(entry: str, kinds: Mapping[str, str]) -> tuple[str, Path]:
    kind, name = (
        found.groups()
        if (found := re.fullmatch(r"([a-z-]+)=(.*)", entry))
        else (next(iter(kinds)), entry)
    )
    if kind not in kinds:
        raise ModelError(f"In {entry!r}: {unknown('kind', kind, kinds)}")
    if kinds[kind]:
        raise ModelError(f"To save the {kind}, also give {kinds[kind]}.")
    return kind, Path(name).expanduser()

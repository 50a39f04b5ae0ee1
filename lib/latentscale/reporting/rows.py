"""Which coefficients of several models may share a row: those that mean the same."""

from collections import Counter
from collections.abc import Sequence

from latentscale.data.design import Design
from latentscale.inference.labels import Labels


class RowNames:
    """Names for the columns of some designs.

    A factor that the models code differently is *contested*. Its coding then goes into the name
    of every row that depends on it: its own, those of the terms that it interacts with, and the
    intercept or thresholds.
    """

    def __init__(self, designs: Sequence[Design], labels: Sequence[Labels]) -> None:
        self._designs, self._labels = designs, labels
        self._codings = [self._coded(at) for at in range(len(designs))]
        pairs = {pair for own in self._codings for pair in own.items()}
        self._contested = {name for name, n in Counter(name for name, _ in pairs).items() if n > 1}
        self._spellings: dict[tuple[str, ...], str] = {}

    def names(self, at: int, columns: Sequence[str]) -> list[str]:
        """Those of some of a model's columns. Any two that would share a name add their own."""
        texts = [self._name(at, column) for column in columns]
        pairs = zip(texts, columns, strict=True)
        return [f"{text} ({column})" if texts.count(text) > 1 else text for text, column in pairs]

    def thresholds(self, at: int) -> list[str]:
        return [cut + self._conditions(at, set()) for cut in self._labels[at].thresholds]

    @property
    def note(self) -> str:
        """The reference levels that the rows do not name."""
        found = {
            f"{labels.variable(name)}: {labels.reference(name)}": None
            for labels, own in zip(self._labels, self._codings, strict=True)
            for name in own
            if name in labels.references and name not in self._contested
        }
        return f"Reference level{'s are' if len(found) > 1 else ' is'} {'; '.join(found)}." * bool(
            found
        )

    def _name(self, at: int, column: str) -> str:
        labels = self._labels[at]
        if column in labels.own and column not in labels.variables:
            return labels.own[column]
        pieces = labels.pieces(column)
        texts = [labels.piece(one, against=one.name in self._contested) for one in pieces]
        name = self._spellings.setdefault(tuple(sorted(texts)), " × ".join(texts))  # a:b is b:a
        return name + self._conditions(at, {one.name for one in pieces} - {"Intercept"})

    def _conditions(self, at: int, own: set[str]) -> str:
        """Where the contested factors are held, of those that a term of `own` interacts with."""
        terms = ({one.name for one in self._labels[at].pieces(c)} for c in self._columns(at))
        others = set().union(*(term for term in terms if own < term)) - own
        held = [
            text for name, text in self._codings[at].items() if name in others & self._contested
        ]
        return f" ({'; '.join(held)})" * bool(held)

    def _columns(self, at: int) -> list[str]:
        design = self._designs[at]
        return [*design.columns, *design.nominal_columns, *design.scale_columns]

    def _coded(self, at: int) -> dict[str, str]:
        """For each factor that has contrasts, where the terms without it are taken."""
        labels = self._labels[at]
        pieces = (
            one for column in self._columns(at) for one in labels.pieces(column) if one.coding
        )
        return {
            one.name: f"at {labels.variable(one.name)} = {labels.reference(one.name)}"
            if one.coding == "T"
            else f"mean over {labels.variable(one.name)}"
            for one in pieces
        }

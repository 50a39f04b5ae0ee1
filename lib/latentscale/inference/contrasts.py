"""Estimates that keep their covariance, and the contrasts between them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentscale.arrays import Floats, Ints
from latentscale.data.columns import as_list
from latentscale.errors import LimitError, ModelError
from latentscale.inference.about import About, latent_unit
from latentscale.inference.hypotheses import ChiSquare, wald_of
from latentscale.inference.parameters import Parameters
from latentscale.inference.summary import Summary, formatted
from latentscale.limits import MAX_CONTRASTS
from latentscale.messages import listing, plain
from latentscale.uncertainty.delta import Quantity
from latentscale.uncertainty.intervals import (
    interval_columns,
    limits_at,
    probability_limits,
    wald_columns,
    wald_limits,
)
from latentscale.uncertainty.multiplicity import ADJUSTMENTS, adjusted
from latentscale.uncertainty.scale_unit import tested, unit_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ROUNDING = 1e-9  # of its parts' errors, under which a contrast has none
_BUILT_IN = "zero by the model's form, whatever the data. An interaction would let it differ."

_Namer = Callable[[Any], str]
_Weights = Callable[[list[str], _Namer], dict[str, Floats]]
"""From the names of a family's members, and how they are made, to each contrast's weights."""


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """Means, effects or contrasts, with their covariance. They print as a table.

    A contrast of them is `Estimates` again, so `pairs().pairs()` gives differences of differences.
    A column of `tidy` can be had by name, as in `pairs["p_value"]`.
    """

    title: str
    labels: pd.DataFrame
    quantity: Quantity
    across: tuple[str, ...]
    """The columns of `labels` whose levels the next contrast compares, within all the others."""
    sandwich: bool
    about: About
    """Its `categories` names the column of `labels` that has the outcome's, if any does."""
    adjust: str | None = None
    """That of contrasts' tests; None for means, which are not tested."""
    families: tuple[Ints, ...] = ()

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def __getitem__(self, column: str) -> pd.Series:
        return self.tidy()[column]

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The `estimate`, `se`, `df`, `ci_low`, `ci_high` and, if tested, `z` and `p_value`."""
        one, df = self.quantity, tested(self.quantity).df
        if self.adjust is None:
            columns = interval_columns(
                one,
                (probability_limits if self.about.unit == "percent" else wald_limits)(one, alpha),
            )
        else:
            columns = wald_columns(one, alpha)
            for own in self.families:
                z, p = (columns[name][own] for name in ("z", "p_value"))
                columns["p_value"][own], times = adjusted(self.adjust, z, p, df[own], alpha)
                columns["ci_low"][own], columns["ci_high"][own] = limits_at(one[own], times)
        table = pd.DataFrame(columns, self._index)
        table.insert(2, "df", df)
        note = f"Adjustment: {self._adjustment}." if self._adjustment else ""
        return self.about.on(table, alpha=alpha, note=f"{self.about.note} {note}".strip())

    def odds_ratios(self, alpha: float = 0.05) -> pd.DataFrame:
        """Contrasts on the latent scale of a logit model, as odds ratios with their intervals."""
        table = self.tidy(alpha)
        return About.read(table, None).as_odds_ratios(table)

    def plot(
        self,
        *,
        category: Any = None,
        alpha: float = 0.05,
        labels: Mapping[str, str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure | Axes":
        """Means along their first predictor, in a line for each level of the others. Effects and
        contrasts get a row each.

        `category`, `labels` and `ax` are as in `Fit.plot_predictions`.
        """
        from latentscale.inference import charts

        table = self._of_category(category).tidy(alpha)
        draw = charts.curves if self.about.means else charts.forest
        return draw(table, labels, ax)

    def _of_category(self, category: Any) -> "Estimates":
        """The probabilities of some categories, summed."""
        if category is None:
            return self
        if (column := self.about.categories) is None:
            raise ModelError("category= is for the probabilities of an ordinal outcome.")
        (weights,), event = self.about.labels.sums(category)
        rest = self.labels.drop(columns=column)
        codes = rest.groupby(list(rest), sort=False).ngroup().to_numpy()
        own = weights[pd.factorize(self.labels[column])[0]]
        matrix = (codes == np.unique(codes)[:, None]) * own
        families = self.families[:: len(weights)]
        return replace(
            self,
            labels=rest.drop_duplicates(ignore_index=True),
            quantity=self.quantity.dot(matrix),
            about=replace(self.about, categories=None, event=event),
            families=tuple(codes[members] for members in families),
        )

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy` for people to read."""
        table = self.tidy(alpha)
        shown = formatted(table, alpha).set_axis(table.index)
        shown = (
            shown.rename(columns={"z": "t"})
            if np.isfinite(table["df"]).any()
            else shown.drop(columns="df")
        )
        facts = {"Adjustment": self._adjustment} if self._adjustment else {}
        untested = self.adjust and not table["se"].all()
        notes = [f"A contrast that has no test is {_BUILT_IN}"] if untested else []
        return Summary(self.title, facts, {"": shown}, notes)

    @property
    def covariance(self) -> pd.DataFrame:
        """The sampling covariance of the estimates."""
        return pd.DataFrame(self.quantity.covariance, self._index, self._index)

    def pairs(
        self, across: str | Sequence[str] | None = None, adjust: str = "tukey"
    ) -> "Estimates":
        """The difference between every two levels, within each level of the other predictors.

        `across` names the predictors to compare. By default they are the `variables` of `means`
        and, for a second contrast, its `by`. `adjust` is "tukey", "holm", "bonferroni" or "none".
        """

        def weights(names: list[str], name_of: _Namer) -> dict[str, Floats]:
            _check_count(len(names) * (len(names) - 1) // 2)
            members = zip(names, np.eye(len(names)), strict=True)
            return {
                _difference(a, b): one - other for (a, one), (b, other) in combinations(members, 2)
            }

        return self._contrasted(weights, across, adjust, ADJUSTMENTS)

    def against(
        self, control: Any = None, across: str | Sequence[str] | None = None, adjust: str = "holm"
    ) -> "Estimates":
        """Each level less a `control`, which is by default the first."""

        def weights(names: list[str], name_of: _Namer) -> dict[str, Floats]:
            base = names[0] if control is None else name_of(control)
            return {
                _difference(name, base): _weights({name: 1, base: -1}, names)
                for name in names
                if name != base
            }

        return self._contrasted(weights, across, adjust, ADJUSTMENTS[1:])

    def contrast(
        self,
        contrasts: Mapping[str, Any],
        across: str | Sequence[str] | None = None,
        adjust: str = "holm",
    ) -> "Estimates":
        """Contrasts of your own. Each is a list with a weight for every level, or a dict of some.

        For example, `{"trend": [-1, 0, 1], "a or b": {"a": 0.5, "b": 0.5, "c": -1}}`.
        """
        if not isinstance(contrasts, Mapping):
            raise ModelError('Give contrasts by name, as {"trend": [-1, 0, 1]}.')

        def weights(names: list[str], name_of: _Namer) -> dict[str, Floats]:
            return {str(label): _weights(own, names, name_of) for label, own in contrasts.items()}

        return self._contrasted(weights, across, adjust, ADJUSTMENTS[1:])

    def test(self) -> ChiSquare:
        """The joint Wald test that all the estimates are zero, such as all of `pairs()`."""
        if not self.quantity.se.any():
            raise ModelError(f"There is nothing to test: each contrast is {_BUILT_IN}")
        one = self.quantity[self.quantity.se > 0]
        sizes, directions = np.linalg.eigh((one := one / one.se).covariance)
        kept = directions[:, sizes > 1e-9]  # as some contrasts follow from others
        return wald_of(one.dot(kept.T), "these estimates", sandwich=self.sandwich)

    @property
    def _adjustment(self) -> str:
        size = max(map(len, self.families), default=0)
        if size > 1 and self.adjust and self.adjust != "none":
            return f"{self.adjust.capitalize()}'s, for {size} contrasts together"
        return ""

    @property
    def _index(self) -> pd.Index:
        return self.labels.set_index(list(self.labels)).index

    def _contrasted(
        self, weights: _Weights, across: Any, adjust: str, allowed: Sequence[str]
    ) -> "Estimates":
        if adjust not in allowed:
            raise ModelError(f"adjust must be one of {listing(allowed)}, not {adjust!r}.")
        across = list(self.across) if across is None else as_list(across)
        if not across or not set(across) <= set(self.labels):
            raise ModelError(f"across must name some of {listing(self.labels)}.")
        held = [name for name in self.labels if name not in across]
        codes = (
            self.labels.groupby(held, sort=False).ngroup() if held else np.zeros(len(self.labels))
        )
        rows, keys, families = list[Floats](), [], []
        for members in (np.flatnonzero(codes == code) for code in np.unique(codes)):
            own = self.labels.iloc[members]
            levels = list(own[across].itertuples(index=False))
            found = weights(list(map(name_of := _namer(levels), levels)), name_of)
            families += [len(rows) + np.arange(len(found))] if found else []
            _check_count(len(rows) + len(found))
            for label, row in found.items():
                rows.append(np.bincount(members, row, len(self.labels)))
                keys.append((label, *next(own[[*held, across[0]]].itertuples(index=False))[:-1]))
        if not rows:
            raise ModelError(
                f"{listing(across)} has one value here, and nothing to compare. A number is held "
                "at its mean unless at= gives its values."
            )
        later = [
            name
            for name in held
            if name != self.about.categories and self.labels[name].nunique() > 1
        ]
        labels = pd.DataFrame(keys, columns=[" ".join(across), *held])
        title = (
            self.title if self.adjust else f"Contrasts of {self.title[0].lower()}{self.title[1:]}"
        )
        matrix, about = np.array(rows), self.about
        about = replace(
            about,
            what=about.what if self.adjust else f"Contrasts of {about.what.lower()}",
            means=False,
            unit="points" if about.unit == "percent" else about.unit,
            contrasts=[*about.contrasts, " ".join(across)],
        )
        # What rounding leaves of a contrast that cancels would be tested as if it were an effect.
        matrix[self.quantity.dot(matrix).se < _ROUNDING * np.abs(matrix) @ self.quantity.se] = 0
        return Estimates(
            title,
            labels,
            self.quantity.dot(matrix),
            tuple(later),
            self.sandwich,
            about,
            adjust,
            tuple(families),
        )


def linear_hypothesis(
    fit: Parameters,
    combinations: Mapping[str, float] | Sequence[Mapping[str, float]],
    value: float = 0.0,
) -> Estimates:
    """Weighted sums of the parameters, less `value`, each with its test.

    `{"a": 1, "b": -1}` asks whether two coefficients are equal. Give a list for several sums, and
    call `test()` on the result for their joint test. The names are those of `tidy`.
    """
    sums = [combinations] if isinstance(combinations, Mapping) else as_list(combinations)
    if (
        not sums
        or not all(isinstance(one, Mapping) and one for one in sums)
        or not isinstance(value, Real)
    ):
        raise ModelError(
            'Give weights by coefficient, as {"a": 1, "b": -1}, and a number as the value.'
        )
    rows = np.array([_weights(one, fit.design.parameter_names) for one in sums])
    texts = [
        " ".join(f"{weight:+g} {name}" for name, weight in one.items()) + f" = {value:g}"
        for one in sums
    ]
    quantity = fit._vector[fit.estimate.layout.fixed].dot(rows)
    if value:  # which is in the fit's own unit
        quantity = unit_of(quantity)[0] - value
    labels = pd.DataFrame({"hypothesis": texts})
    about = About.of(fit, "Linear hypotheses", latent_unit(fit))
    return Estimates(
        about.what, labels, quantity, ("hypothesis",), fit.sampling.robust, about, "none"
    )


def _namer(members: Sequence[Any]) -> _Namer:
    """The briefest way to name these combinations of levels that tells them all apart."""

    def name(digits: int, between: str, levels: Any) -> str:
        own = as_list(levels)
        return between.join(
            f"{v:.{digits}g}" if isinstance(v, float) else str(plain(v)) for v in own
        )

    namers = [partial(name, *how) for how in ((6, " "), (10, " "), (17, " "), (17, " | "))]
    return max(namers, key=lambda one: len(set(map(one, members))))


def _difference(one: str, other: str) -> str:
    return " - ".join(f"({name})" if " - " in name else name for name in (one, other))


def _weights(given: Any, names: list[str], name_of: _Namer = str) -> Floats:
    """A weight for each name, from a list of them all or a dict of some."""
    if isinstance(given, Mapping):
        given = {name_of(name): weight for name, weight in given.items()}
        if unknown := given.keys() - set(names):
            raise ModelError(f"There is no {listing(sorted(unknown))} among {listing(names, 30)}.")
        given = [given.get(name, 0) for name in names]
    numbers = as_list(given)
    if len(numbers) != len(names) or not all(
        isinstance(one, Real) and np.isfinite(float(one)) for one in numbers
    ):
        raise ModelError(f"A contrast needs a number for each of {listing(names, 30)}.")
    return np.array(numbers, float)


def _check_count(count: int) -> None:
    if count > MAX_CONTRASTS:
        raise LimitError(
            f"That makes over {MAX_CONTRASTS:,} contrasts, which is the limit. Choose some levels "
            "with at=, or set each against() a control."
        )

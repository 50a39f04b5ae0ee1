"""The centres, scales, polynomials and knots of rows that have weights.

formulaic's transforms learn these from the rows that they first see, and keep them as their state.
Each of ours fills in that state from the weighted rows, and leaves the rest to formulaic's. Whole
weights give what copies of the rows would.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_transform

from latentscale.arrays import Floats

State = dict[str, Any]
LEARNING = ("bs", "cc", "cr", "cs", "poly", "center", "scale", "standardize")


def weighted_transforms(weights: Floats) -> dict[str, Callable[..., Any]]:
    """The `LEARNING` transforms, for rows of these weights."""

    def scale(
        x: Any, center: Any = True, scale: Any = True, ddof: float = 1, *, _state: State
    ) -> Any:
        if center is True:
            _state["center"] = np.average(x, axis=0, weights=weights)
        if scale is True:
            apart = np.asarray(x) - _state.get("center", center)
            _state["scale"] = np.sqrt(weights @ apart**2 / (weights.sum() - ddof))
        return TRANSFORMS["scale"](x, center, scale, ddof, _state=_state)

    def standardize(
        x: Any, center: Any = True, rescale: Any = True, ddof: float = 0, *, _state: State
    ) -> Any:
        return scale(x, center, rescale, ddof, _state=_state)

    def center(x: Any, *, _state: State) -> Any:
        return scale(x, scale=False, _state=_state)

    def poly(x: Any, degree: int = 1, raw: bool = False, *, _state: State) -> Any:
        values, alpha, norms = np.asarray(x, float), dict[int, float](), {-1: 1.0}
        before, column = 0 * values, np.ones(len(values))
        for k in range(degree + 1):  # the three-term recurrence of orthogonal polynomials
            norms[k] = float(weights @ column**2)
            alpha[k] = float(weights @ (values * column**2)) / norms[k]
            before, column = column, (values - alpha[k]) * column - norms[k] / norms[k - 1] * before
        _state.update(alpha=alpha, norms2=norms)
        return TRANSFORMS["poly"](x, degree, raw, _state=_state)

    def bs(
        x: Any,
        df: int | None = None,
        knots: Any = None,
        degree: int = 3,
        *more: Any,
        _state: State,
        **options: Any,
    ) -> Any:
        spline = partial(TRANSFORMS["bs"], x, df, knots, degree, *more, _state=_state, **options)
        spline()
        if df and (inner := _state["knots"][degree + 1 : -degree - 1]):
            values = np.asarray(x, float)
            inside = (_state["lower_bound"] <= values) & (values <= _state["upper_bound"])
            shares = np.linspace(0, 1, len(inner) + 2)[1:-1]
            _state["knots"][degree + 1 : -degree - 1] = quantiles(
                values[inside], weights[inside], shares
            )
        return spline()

    def cubic(name: str, x: Any, *more: Any, _state: State, **options: Any) -> Any:
        spline = partial(TRANSFORMS[name], x, *more, **options)  # whose knots ignore repeats
        spline(_state=_state)
        if isinstance(asked := options.get("constraints"), str) and asked == "center":
            free = np.column_stack(list(spline(_state=_state | {"constraints": None}).values()))
            _state["constraints"] = np.average(free, axis=0, weights=weights)[None]
        return spline(_state=_state)

    own: dict[str, Any] = {one.__name__: one for one in (scale, standardize, center, poly, bs)}
    return {name: stateful_transform(own.get(name, partial(cubic, name))) for name in LEARNING}


def quantiles(values: Floats, weights: Floats, shares: Floats) -> Floats:
    """NumPy's default quantiles, of each value repeated as often as its weight says."""
    order = np.argsort(values)
    counts, totals = (np.append(0, np.cumsum(one[order])) for one in (weights, weights * values))
    starts = shares * (counts[-1] - 1)
    return np.interp(starts + 1, counts, totals) - np.interp(starts, counts, totals)

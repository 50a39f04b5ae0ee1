"""Non-answers that are marked in the column itself, so that no step in pandas loses the mark."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray, ExtensionDtype, take
from pandas.api.indexers import check_array_indexer

from latentscale.arrays import Bools, Floats


class NonAnswer(str):
    """The label of a non-answer, with the `code` that the file gave it."""

    code: Any

    @classmethod
    def of(cls, code: Any, label: str) -> Self:
        marked = cls(label)
        marked.code = code
        return marked


class MarkedDtype(ExtensionDtype):
    """The type of a `MarkedArray`. Writers that go by `str(dtype)` see plain floats."""

    name, kind, type, itemsize, _is_numeric = "marked float", "f", np.float64, 8, True

    def __str__(self) -> str:
        return "float64"

    def __repr__(self) -> str:
        return self.name

    @classmethod
    def construct_array_type(cls) -> Any:
        return MarkedArray

    def _get_common_dtype(self, dtypes: list[Any]) -> Self | None:
        return self if all(dtype.kind in "iuf" for dtype in dtypes) else None


class MarkedArray(NDArrayOperatorsMixin, ExtensionArray, array):
    """Floats, each with a `NonAnswer` or None. A mark passes to what is computed from its row.

    pandas' own floats do all the work. Only moving rows and arithmetic are this class's business.
    It is an `array` because a merge on a numeric column reads its memory directly.
    """

    dtype = MarkedDtype()
    marks: NDArray[np.object_]

    def __new__(cls, numbers: Floats, marks: NDArray[np.object_]) -> Self:
        self: Any = array.__new__(cls, "d", numbers.tobytes())
        self.marks = marks.copy()
        return self

    def __reduce_ex__(self, _: Any) -> Any:
        return type(self), (self.numbers, self.marks)

    def __deepcopy__(self, _: Any) -> Self:
        return self.copy()

    @property
    def numbers(self) -> Floats:
        return np.frombuffer(self)

    @classmethod
    def of(cls, numbers: Floats, non_answers: Mapping[Any, NonAnswer]) -> Self:
        """Mark the rows that hold these codes."""
        distinct, rows = np.unique(numbers, return_inverse=True)
        return cls(numbers, np.array([non_answers.get(one) for one in distinct], object)[rows])

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> Self:
        numbers, marks = _parts(scalars)
        return cls(numbers, np.broadcast_to(marks, numbers.shape))

    @classmethod
    def _from_factorized(cls, values: Floats, original: Self) -> Self:
        marked = ~pd.isna(original.marks)
        return cls.of(
            values, dict(zip(original.numbers[marked], original.marks[marked], strict=True))
        )

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*map(_parts, to_concat), strict=True)))

    def __len__(self) -> int:
        return len(self.marks)

    def __iter__(self) -> Iterator[float]:
        return iter(self.numbers.tolist())

    def __getitem__(self, key: Any) -> Any:
        numbers = self.numbers[key := check_array_indexer(self, key)]
        return type(self)(numbers, self.marks[key]) if np.ndim(numbers) == 1 else numbers

    def __setitem__(self, key: Any, value: Any) -> None:
        key = check_array_indexer(self, key)
        self.numbers[key], self.marks[key] = (part[()] for part in _parts(value))

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> Self:
        fill = np.nan if pd.isna(fill_value) else fill_value
        numbers = take(self.numbers, indices, allow_fill=allow_fill, fill_value=fill)
        return type(self)(numbers, take(self.marks, indices, allow_fill=allow_fill))

    def copy(self) -> Self:
        return type(self)(self.numbers, self.marks)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(one, pd.Series | pd.DataFrame | pd.Index) for one in inputs):
            return NotImplemented
        options.pop("out", None)
        bare = (one.numbers if isinstance(one, MarkedArray) else one for one in inputs)
        result, marks = getattr(ufunc, method)(*bare, **options), self.marks
        if getattr(result, "shape", None) != self.shape or result.dtype != float:
            return result
        for one in inputs:
            if isinstance(one, MarkedArray):
                marks = np.where(pd.isna(marks), one.marks, marks)
        return type(self)(result, marks)

    def __eq__(self, other: Any) -> Any:
        return self.numbers == getattr(other, "numbers", other)

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def round(self, decimals: int = 0, *_: Any, **__: Any) -> Self:
        return type(self)(self.numbers.round(decimals), self.marks)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.numbers, dtype=dtype, copy=copy)

    def __arrow_array__(self, type: Any = None) -> Any:
        import pyarrow as pa

        return pa.array(self.numbers, type=type, from_pandas=True)

    @property
    def nbytes(self) -> int:
        return self.numbers.nbytes + self.marks.nbytes

    def isna(self) -> Bools:
        return np.isnan(self.numbers)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        if isinstance(dtype, MarkedDtype):
            return self.copy() if copy else self
        converted = pd.Series(self.numbers).astype(dtype)
        return np.array(converted) if isinstance(converted.dtype, np.dtype) else converted.array

    def value_counts(self, dropna: bool = True) -> pd.Series:
        return pd.Series(self.numbers).value_counts(sort=False, dropna=dropna)

    def _values_for_factorize(self) -> tuple[Floats, float]:
        return self.numbers, np.nan

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return "{:g}".format

    def _reduce(self, name: str, *, keepdims: bool = False, **options: Any) -> Any:
        result = getattr(pd.Series(self.numbers), name)(**options)
        return np.array([result]) if keepdims else result

    def _accumulate(self, name: str, **options: Any) -> Floats:
        return getattr(pd.Series(self.numbers), name)(**options).to_numpy()

    def _groupby_op(self, *, how: str, ids: Any, ngroups: int, **options: Any) -> Any:
        """A group's mean or sum is marked if any of its rows is. So is `mean(axis=1)`."""
        floats = pd.array(self.numbers, dtype="Float64")
        result = floats._groupby_op(how=how, ids=ids, ngroups=ngroups, **options)
        if result.dtype != "Float64":
            return result
        numbers, marked = result.to_numpy(float, na_value=np.nan), ~pd.isna(self.marks) & (ids >= 0)
        if how not in ("mean", "sum", "first", "last", "min", "max", "median"):
            return numbers
        marks = np.full(ngroups, None, object)
        marks[ids[marked]] = self.marks[marked]
        return type(self)(numbers, marks)


def _parts(values: Any) -> tuple[Floats, Any]:
    """The numbers and the marks. Text is refused, as it is by a column of floats."""
    if (given := np.asarray(values)).dtype.kind == "U":
        raise TypeError("A column of numbers cannot hold text: recode it with map().")
    numbers = np.where(pd.isna(given), np.nan, given).astype(float)
    return numbers, np.array(getattr(values, "marks", None), object)

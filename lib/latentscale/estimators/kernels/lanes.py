"""`Lanes`: several numbers that a kernel computes with at once, as the processor's vectors do.

The compiler vectorises simple loops by itself. A loop that writes to several arrays it guards
with checks that cost more than a short loop's work, or leaves scalar. With `load` and `store`
such a loop is vector code whatever the compiler thinks, and still reads as its formula: the
operators and functions here take lanes and plain numbers alike.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 8
"""Numbers in one `Lanes`. The last axis of an array that is loaded must be a multiple of it."""

Lanes = Any

_BIAS = 1023
_FAST = ("contract", "arcp", "nsz")
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    """`WIDTH` floats, or as many truth values."""


_FLOATS, _TRUTHS = _LanesType("lanes"), _LanesType("lanes of truth values")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        truths = ir.VectorType(ir.IntType(1), WIDTH)
        super().__init__(manager, kind, _VECTOR if kind == _FLOATS else truths)


def load(array: Any, index: tuple) -> Lanes:
    """The `WIDTH` numbers from `array[index]` on."""


def store(array: Any, index: tuple, value: Lanes) -> None:
    """Write lanes to where `load` would read them."""


def repeat(value: float) -> Lanes:
    """One number in every lane."""


def total(value: Lanes) -> Any:
    """The sum of the lanes."""


def where(condition: Any, chosen: Lanes, other: Lanes) -> Lanes:
    """`chosen if condition else other`, lane by lane."""


def floor(value: Lanes) -> Lanes:
    """The whole number at or below."""


def power_of_two(k: Lanes) -> Lanes:
    """2^k for a whole k from -1022 to 1023."""


def exponent(value: Lanes) -> Lanes:
    """floor(log2(value)) for a positive, normal number."""


def _like(value: ir.Value, kind: ir.Type) -> ir.Type:
    """`kind`, or lanes of it where `value` is lanes. Called with a number, it is a constant."""
    return ir.VectorType(kind, WIDTH) if value.type == _VECTOR else kind


def _spread(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    kind = ir.VectorType(value.type, WIDTH)
    first = builder.insert_element(ir.Constant(kind, None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _llvm(name: str) -> Callable[..., ir.Value]:
    def call(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        suffix = f"v{WIDTH}f64" if value.type == _VECTOR else "f64"
        kind = ir.FunctionType(value.type, [value.type])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
        return builder.call(function, [value])

    return call


def _power_of_two(builder: ir.IRBuilder, k: ir.Value) -> ir.Value:
    """Adding 2^52 puts the biased exponent in the lowest bits, from where it is shifted up."""
    whole = _like(k, ir.IntType(64))
    bits = builder.bitcast(builder.fadd(k, k.type(2.0**52 + _BIAS)), whole)
    return builder.bitcast(builder.shl(bits, whole(52)), k.type)


def _exponent(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    whole, short = _like(value, ir.IntType(64)), _like(value, ir.IntType(32))
    biased = builder.trunc(builder.lshr(builder.bitcast(value, whole), whole(52)), short)
    return builder.sitofp(builder.sub(biased, short(_BIAS)), value.type)


def _define(
    function: Any, arity: int, emit: Callable[..., ir.Value], compares: bool = False
) -> None:
    """Teach numba a function that works lane by lane, with plain numbers repeated to fit."""
    ours = function.__module__ == __name__

    def result(*kinds: types.Type) -> types.Type | None:
        if any(isinstance(kind, _LanesType) for kind in kinds):
            return _TRUTHS if compares else _FLOATS
        return types.float64 if ours else None

    typers = (lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c))
    type_callable(function)(lambda _: typers[arity - 1])

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence) -> ir.Value:
        operands = []
        for value, kind in zip(values, signature.args, strict=True):
            if isinstance(kind, types.Number):
                value = context.cast(builder, value, kind, types.float64)
                value = value if signature.return_type == types.float64 else _spread(builder, value)
            operands.append(value)
        return emit(builder, *operands)

    if ours:
        lower_builtin(function, *[types.Any] * arity)(lower)
    elif arity == 1:
        lower_builtin(function, _FLOATS)(lower)
    else:
        for kinds in ((_FLOATS, _FLOATS), (_FLOATS, types.Number), (types.Number, _FLOATS)):
            lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str) -> Callable[..., ir.Value]:
    return lambda builder, *operands: getattr(builder, name)(*operands, flags=_FAST)


def polynomial(series: Iterable[float]) -> Callable[[Lanes], Lanes]:
    """Horner's rule in x^4 on four interleaved series, which the processor can run side by side.

    `series` has the highest power first, and a length that is a multiple of four.
    """
    coefficients = [float(one) for one in series]

    def value(x: Lanes) -> Lanes:
        """The polynomial at x."""

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        def times_plus(a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
            return builder.fadd(builder.fmul(a, b, flags=_FAST), c, flags=_FAST)

        square = builder.fmul(x, x, flags=_FAST)
        fourth = builder.fmul(square, square, flags=_FAST)
        cubic, quadratic, linear, constant = (
            reduce(lambda a, c: times_plus(a, fourth, c), map(x.type, coefficients[first::4]))
            for first in range(4)
        )
        return times_plus(times_plus(cubic, x, quadratic), square, times_plus(linear, x, constant))

    _define(value, 1, emit)
    return value


for _names, _instruction in (
    (("add", "iadd"), "fadd"),
    (("sub", "isub"), "fsub"),
    (("mul", "imul"), "fmul"),
    (("truediv",), "fdiv"),
):
    for _name in _names:
        _define(getattr(operator, _name), 2, _arithmetic(_instruction))
_define(operator.neg, 1, _arithmetic("fneg"))
_define(operator.lt, 2, lambda builder, a, b: builder.fcmp_ordered("<", a, b), compares=True)
_define(operator.gt, 2, lambda builder, a, b: builder.fcmp_ordered(">", a, b), compares=True)
_define(abs, 1, _llvm("fabs"))
_define(floor, 1, _llvm("floor"))
_define(where, 3, ir.IRBuilder.select)
_define(power_of_two, 1, _power_of_two)
_define(exponent, 1, _exponent)

type_callable(load)(lambda _: lambda array, index: _FLOATS)
type_callable(store)(lambda _: lambda array, index, value: types.none)
type_callable(repeat)(lambda _: lambda value: _FLOATS)
type_callable(total)(lambda _: lambda value: types.float64)


def _address(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence) -> ir.Value:
    kind, index_kinds = signature.args[:2]
    assert kind.layout == "C" and kind.dtype == types.float64 and len(index_kinds) == kind.ndim
    index = [
        context.cast(builder, one, its_kind, types.intp)
        for one, its_kind in zip(cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True)
    ]
    array = context.make_array(kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


@lower_builtin(load, types.Array, types.BaseTuple)
def _load(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence) -> ir.Value:
    return builder.load(_address(context, builder, signature, values), align=8, typ=_VECTOR)


@lower_builtin(store, types.Array, types.BaseTuple, _FLOATS)
def _store(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence) -> ir.Value:
    builder.store(values[2], _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


@lower_builtin(repeat, types.Float)
def _repeat(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence) -> ir.Value:
    return _spread(builder, values[0])


@lower_builtin(total, _FLOATS)
def _total(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence) -> ir.Value:
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
    name = f"llvm.vector.reduce.fadd.v{WIDTH}f64"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [ir.DoubleType()(-0.0), values[0]], fastmath=("reassoc",))

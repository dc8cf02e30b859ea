"""Eight numbers side by side, as one value in compiled loops.

Loops over sparse patterns do not vectorise, but eight problems on one pattern do: each takes a lane
of the processor's vector registers. This module teaches numba such a value, with arithmetic that
reads as for floats. LLVM splits it into as many registers as the processor needs.

An array of `zeros` has the lanes as its last axis. In a kernel, ``lanes(array)[i]`` is its i-th
group of eight, and ``lanes(array) + i`` starts there. A `long` array holds 32 digits, and so does
all arithmetic that its values enter; so one kernel serves both precisions.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from _fieldquake.kernel import kernel
from ngmepy.linalg import lane_arithmetic as arithmetic
from ngmepy.linalg.lane_arithmetic import DOUBLES, WIDTH, Number

Lanes = Any
"""Eight numbers in a kernel."""

Pointer = Any
"""What `lanes` makes of an array."""

_CACHE_LINE = 64  # bytes; a group of eight that straddles two lines loads half as fast
_TWO_PARTS = np.dtype([("high", float), ("low", float)])
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)

# The layout of a double.
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_LARGEST_POWER = 700.0  # exp overflows at 710

# Taylor series, highest power first: of exp within log(2) / 2 of 0, and of artanh(s) / s in s^2 for
# |s| < 0.172. They are good to 1e-15 and 1e-11.
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ARTANH_SERIES = tuple(1 / k for k in range(13, 0, -2))
_LOG_2 = math.log(2)
_ROOT_2 = math.sqrt(2)

_generated: Any = intrinsic  # callers omit its first argument, which type checkers cannot know

inner = kernel(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
"""The decorator of a kernel that only other kernels call, and that allocates nothing."""

inlined = kernel(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, forceinline=True)
"""The same, for one so short that a call would cost as much as its work."""


def zeros(*shape: int, long: bool = False) -> np.ndarray:
    """Return zeros of this `shape` with a last axis of lanes, aligned to the cache's lines."""
    size = math.prod(shape) * WIDTH * (2 if long else 1)
    space = np.zeros(size + WIDTH)
    first = -space.ctypes.data % _CACHE_LINE // space.itemsize
    return space[first : first + size].view(_TWO_PARTS if long else float).reshape(*shape, WIDTH)


class _Value(types.Type):
    """Lanes whose numbers have one part or two."""

    def __init__(self, parts: int) -> None:
        self.parts = parts
        super().__init__(f"lanes of {parts}")

    def unify(self, context: Any, other: types.Type) -> "_Value | None":
        return _widest(self, other) if isinstance(other, _Value) else None


class _Pointer(types.Type):
    def __init__(self, value: _Value) -> None:
        self.value = value
        super().__init__(f"pointer to {value}")


class _Mask(types.Type):
    """The result of a comparison, for `where`."""


def _hold(kind: type, representation: Callable[[Any], ir.Type]) -> None:
    """Tell numba how LLVM holds the values of a type."""

    class Model(models.PrimitiveModel):
        def __init__(self, manager: Any, instance: types.Type) -> None:
            super().__init__(manager, instance, representation(instance))

    register_model(kind)(Model)


_hold(_Value, lambda kind: ir.ArrayType(DOUBLES, kind.parts))
_hold(_Pointer, lambda kind: DOUBLES.as_pointer())
_hold(_Mask, lambda kind: ir.VectorType(ir.IntType(1), WIDTH))
_SHORT = _Value(1)
_MASK = _Mask("mask")


def _widest(*kinds: types.Type) -> _Value:
    return _Value(max((kind.parts for kind in kinds if isinstance(kind, _Value)), default=1))


def _number(context: Any, builder: Any, value: Any, kind: types.Type, parts: int) -> Number:
    """Return `value` in so many `parts`; a plain number is put in every lane."""
    if isinstance(kind, _Value):
        given = cgutils.unpack_tuple(builder, value, kind.parts)
    else:
        first = ir.IntType(32)(0)
        scalar = context.cast(builder, value, kind, types.float64)
        vector = builder.insert_element(DOUBLES(ir.Undefined), scalar, first)
        given = [builder.shuffle_vector(vector, vector, ir.VectorType(first.type, WIDTH)(None))]
    return [*given, DOUBLES(0.0)][:parts]


def _on_numbers(build: Callable[..., Any]) -> Callable[..., Any]:
    """Return the code generator that calls ``build(builder, *arguments as numbers)``."""

    def generate(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        parts = _widest(*signature.args, signature.return_type).parts
        numbers = [
            value if kind == _MASK else _number(context, builder, value, kind, parts)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        result = build(builder, *numbers)
        if isinstance(signature.return_type, _Value):
            return cgutils.pack_array(builder, result[: signature.return_type.parts])
        return result

    return generate


@lower_cast(_Value, _Value)
def _convert(context: Any, builder: Any, source: _Value, target: _Value, value: Any) -> Any:
    return cgutils.pack_array(builder, _number(context, builder, value, source, target.parts))


def _define(function: Any, build: Callable[..., Any], result: types.Type | None = None) -> None:
    """Let the binary `function` take lanes, and a number on either side."""

    def typer(left: types.Type, right: types.Type) -> types.Type | None:
        known = all(isinstance(kind, _Value | types.Number) for kind in (left, right))
        has_lanes = isinstance(left, _Value) or isinstance(right, _Value)
        return (result or _widest(left, right)) if known and has_lanes else None

    type_callable(function)(lambda context: typer)
    for kinds in (_Value, _Value), (_Value, types.Number), (types.Number, _Value):
        lower_builtin(function, *kinds)(_on_numbers(build))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.fcmp_ordered(symbol, x[0], y[0])


def _select(builder: Any, mask: Any, x: Number, y: Number) -> Number:
    return [builder.select(mask, *pair) for pair in zip(x, y, strict=True)]


for _name, _build in {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": arithmetic.multiply,
    "truediv": arithmetic.divide,
}.items():
    _define(getattr(operator, _name), _build)
    _define(getattr(operator, "i" + _name), _build)
_define(operator.lt, _comparison("<"), _MASK)
_define(operator.gt, _comparison(">"), _MASK)
type_callable(operator.neg)(lambda context: lambda x: x if isinstance(x, _Value) else None)
lower_builtin(operator.neg, _Value)(_on_numbers(arithmetic.negative))


def _indexed(result: Callable[[_Pointer], types.Type]) -> Callable[..., Any]:
    """Return the typer of a pointer with an integer."""
    return lambda pointer, index: (
        result(pointer)
        if isinstance(pointer, _Pointer) and isinstance(index, types.Integer)
        else None
    )


type_callable(operator.add)(lambda context: _indexed(lambda pointer: pointer))
type_callable(operator.getitem)(lambda context: _indexed(lambda pointer: pointer.value))
type_callable(operator.setitem)(
    lambda context: lambda pointer, index, value: _indexed(lambda _: types.none)(pointer, index)
)


def _addresses(context: Any, builder: Any, signature: Any, values: list[Any]) -> list[Any]:
    """Return where the parts of ``pointer[index]`` lie."""
    parts = signature.args[0].value.parts
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    first = builder.gep(values[0], [builder.mul(index, index.type(parts))], inbounds=True)
    return [builder.gep(first, [index.type(part)], inbounds=True) for part in range(parts)]


@lower_builtin(operator.add, _Pointer, types.Integer)
def _offset(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    return _addresses(context, builder, signature, values)[0]


@lower_builtin(operator.getitem, _Pointer, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    addresses = _addresses(context, builder, signature, values)
    return cgutils.pack_array(builder, [builder.load(address, align=8) for address in addresses])


@lower_builtin(operator.setitem, _Pointer, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    addresses = _addresses(context, builder, signature, values)
    number = _number(context, builder, values[2], signature.args[2], len(addresses))
    for part, address in zip(number, addresses, strict=True):
        builder.store(part, address, align=8)
    return context.get_dummy_value()


@_generated
def lanes(typing: Any, arrays: Any) -> Any:
    """Return the named tuple of pointers to contiguous `arrays`, which all have one precision."""

    def generate(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        pairs = zip(arrays, cgutils.unpack_tuple(builder, values[0]), strict=True)
        starts = [context.make_array(kind)(context, builder, value).data for kind, value in pairs]
        pointers = [builder.bitcast(start, DOUBLES.as_pointer()) for start in starts]
        return context.make_tuple(builder, signature.return_type, pointers)

    pointer = _Pointer(_Value(2 if isinstance(arrays[0].dtype, types.Record) else 1))
    return types.NamedUniTuple(pointer, len(arrays), arrays.instance_class)(arrays), generate


def _rounding(build: Callable[[Any, Any], Any]) -> Any:
    """Return a function for kernels with 16 digits, given the builder of its code on one vector."""
    generate = _on_numbers(lambda builder, x: [build(builder, x[0])])
    return _generated(lambda typing, x: (_SHORT(x), generate))


def _choice(symbol: str) -> Any:
    """Return the function that picks x if ``x symbol y``, and otherwise y."""
    compare = _comparison(symbol)
    generate = _on_numbers(lambda builder, x, y: _select(builder, compare(builder, x, y), x, y))
    return _generated(lambda typing, x, y: (_widest(x, y)(x, y), generate))


def _build_power_of_two(builder: Any, whole: Any) -> Any:
    biased = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS(_EXPONENT_BIAS))
    return builder.bitcast(builder.shl(biased, _INTEGERS(_MANTISSA_BITS)), DOUBLES)


def _build_exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased, _INTEGERS(_EXPONENT_BIAS)), DOUBLES)


full = _rounding(lambda builder, x: x)
"""Return a number in every lane, or lanes rounded to 16 digits."""

absolute = _rounding(lambda builder, x: arithmetic.call(builder, "fabs", x))
minimum = _choice("<")
maximum = _choice(">")
_nearest_whole = _rounding(lambda builder, x: arithmetic.call(builder, "rint", x))
_power_of_two = _rounding(_build_power_of_two)
_exponent = _rounding(_build_exponent)


@_generated
def sqrt(typing: Any, x: Any) -> Any:
    """Return the square root."""
    return x(x), _on_numbers(arithmetic.square_root)


@_generated
def where(typing: Any, condition: Any, x: Any, y: Any) -> Any:
    """Return `x` in the lanes where `condition` holds, and `y` in the others."""
    return _widest(x, y)(condition, x, y), _on_numbers(_select)


@_generated
def largest(typing: Any, x: Any) -> Any:
    """Return the largest of the lanes as a float."""

    def build(builder: Any, x: Number) -> Any:
        return arithmetic.call(builder, "vector.reduce.fmax", x[0], result=ir.DoubleType())

    return types.float64(x), _on_numbers(build)


@_generated
def as_precise(typing: Any, x: Any, other: Any) -> Any:
    """Return `x` with as many digits as `other`."""
    return other(x, other), _on_numbers(lambda builder, x, other: x)


@inlined
def exp(x: Lanes) -> Lanes:
    """Return e^x, as 2^k e^r with a small r. It saturates where it would overflow or vanish."""
    x = minimum(_LARGEST_POWER, maximum(-_LARGEST_POWER, x))
    k = _nearest_whole(x * (1 / _LOG_2))
    r = x - k * _LOG_2
    total = full(0.0)
    for coefficient in _EXP_SERIES:
        total = total * r + coefficient
    return total * _power_of_two(k)


@inlined
def log(x: Lanes) -> Lanes:
    """Return the logarithm of a positive x = 2^k m, with log m = 2 artanh((m - 1) / (m + 1))."""
    k = _exponent(x * _ROOT_2)
    m = x * _power_of_two(-k)
    s = (m - 1) / (m + 1)
    total = full(0.0)
    for coefficient in _ARTANH_SERIES:
        total = total * (s * s) + coefficient
    return k * _LOG_2 + 2 * s * total

"""Eight numbers side by side, as one value in compiled loops.

Loops over sparse patterns do not vectorise, but eight problems on one pattern do: each takes a lane
of the processor's vector registers. This module teaches numba such a value, with arithmetic that
reads as for floats. LLVM splits it into as many registers as the processor needs.

An array of `zeros` has the lanes as its last axis. In a kernel, ``lanes(array)[i]`` is its i-th
group of eight, and ``lanes(array) + i`` starts there.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from _fieldquake.kernel import kernel

WIDTH = 8  # the doubles in a register of AVX-512

Lanes = Any
"""Eight floats in a kernel."""

Pointer = Any
"""What `lanes` makes of an array."""

_CACHE_LINE = 64  # bytes; a group of eight that straddles two lines loads half as fast
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_FUSE = ("contract",)  # lets a product and a sum become one instruction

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

inner = kernel(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
"""The decorator of a kernel that only other kernels call, and that allocates nothing."""

inlined = kernel(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, forceinline=True)
"""The same, for one so short that a call would cost as much as its work."""


def zeros(*shape: int) -> np.ndarray:
    """Return zeros of this `shape` with a last axis of lanes, aligned to the cache's lines."""
    size = math.prod(shape) * WIDTH
    space = np.zeros(size + WIDTH)
    first = -space.ctypes.data % _CACHE_LINE // space.itemsize
    return space[first : first + size].reshape(*shape, WIDTH)


def _new_type(name: str, representation: ir.Type) -> types.Type:
    """Return a numba type whose values LLVM holds as `representation`."""

    class Model(models.PrimitiveModel):
        def __init__(self, manager: Any, kind: types.Type) -> None:
            super().__init__(manager, kind, representation)

    kind = globals()[name] = type(name, (types.Type,), {"__module__": __name__})  # to be pickled
    register_model(kind)(Model)
    return kind(name)


_VALUE = _new_type("_Value", _DOUBLES)
_MASK = _new_type("_Mask", ir.VectorType(ir.IntType(1), WIDTH))
_POINTER = _new_type("_Pointer", _DOUBLES.as_pointer())


def _widen(context: Any, builder: Any, value: Any, kind: types.Type) -> Any:
    """Return `value` as lanes; a number is put in each."""
    if kind in (_VALUE, _MASK):
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _on_lanes(build: Callable[..., Any]) -> Callable[..., Any]:
    """Return the code generator that calls ``build(builder, *arguments as lanes)``."""

    def generate(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(_widen(context, builder, *pair) for pair in pairs))

    return generate


def _define(function: Any, result: types.Type, build: Callable[..., Any]) -> None:
    """Let the binary `function` take lanes, and a number on either side."""

    def typer(left: types.Type, right: types.Type) -> types.Type | None:
        known = all(kind == _VALUE or isinstance(kind, types.Number) for kind in (left, right))
        return result if known and _VALUE in (left, right) else None

    type_callable(function)(lambda context: typer)
    for kinds in (_VALUE, _VALUE), (_VALUE, types.Number), (types.Number, _VALUE):
        lower_builtin(function, *kinds)(_on_lanes(build))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=_FUSE)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define(getattr(operator, _name), _VALUE, _arithmetic(_instruction))
    _define(getattr(operator, "i" + _name), _VALUE, _arithmetic(_instruction))
_define(operator.lt, _MASK, _comparison("<"))
_define(operator.gt, _MASK, _comparison(">"))
type_callable(operator.neg)(lambda context: lambda x: _VALUE if x == _VALUE else None)
lower_builtin(operator.neg, _VALUE)(_on_lanes(lambda builder, x: builder.fneg(x)))


def _indexed(result: types.Type) -> Callable[..., Any]:
    """Return the typer of a pointer with an integer."""
    return lambda pointer, index: (
        result if pointer == _POINTER and isinstance(index, types.Integer) else None
    )


type_callable(operator.add)(lambda context: _indexed(_POINTER))
type_callable(operator.getitem)(lambda context: _indexed(_VALUE))
type_callable(operator.setitem)(
    lambda context: lambda pointer, index, value: _indexed(types.none)(pointer, index)
)


@lower_builtin(operator.add, _POINTER, types.Integer)
def _address(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(values[0], [index], inbounds=True)


@lower_builtin(operator.getitem, _POINTER, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    return builder.load(_address(context, builder, signature, values), align=8)


@lower_builtin(operator.setitem, _POINTER, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    value = _widen(context, builder, values[2], signature.args[2])
    builder.store(value, _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


@intrinsic
def lanes(typing: Any, arrays: Any) -> Any:
    """Return a pointer to a contiguous array, or the named tuple of those to each of several."""

    def pointer(context: Any, builder: Any, kind: types.Array, value: Any) -> Any:
        data = context.make_array(kind)(context, builder, value).data
        return builder.bitcast(data, _DOUBLES.as_pointer())

    def generate(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        if isinstance(arrays, types.Array):
            return pointer(context, builder, arrays, values[0])
        pairs = zip(arrays, cgutils.unpack_tuple(builder, values[0]), strict=True)
        pointers = [pointer(context, builder, *pair) for pair in pairs]
        return context.make_tuple(builder, signature.return_type, pointers)

    if isinstance(arrays, types.Array):
        return _POINTER(arrays), generate
    return types.NamedUniTuple(_POINTER, len(arrays), arrays.instance_class)(arrays), generate


def _call(builder: Any, name: str, result: ir.Type, x: Any) -> Any:
    """Call one of LLVM's functions of a vector."""
    kind = ir.FunctionType(result, [_DOUBLES])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [x])


def _elementwise(build: Callable[..., Any]) -> Any:
    """Return a function of one value for kernels, given the builder of its code."""
    return intrinsic(lambda typing, x: (_VALUE(x), _on_lanes(build)))


def _choice(symbol: str) -> Any:
    """Return the function that picks x if ``x symbol y``, and otherwise y."""
    build = _on_lanes(
        lambda builder, x, y: builder.select(_comparison(symbol)(builder, x, y), x, y)
    )
    return intrinsic(lambda typing, x, y: (_VALUE(x, y), build))


def _build_power_of_two(builder: Any, whole: Any) -> Any:
    biased = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS(_EXPONENT_BIAS))
    return builder.bitcast(builder.shl(biased, _INTEGERS(_MANTISSA_BITS)), _DOUBLES)


def _build_exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased, _INTEGERS(_EXPONENT_BIAS)), _DOUBLES)


full = _elementwise(lambda builder, x: x)
sqrt = _elementwise(lambda builder, x: _call(builder, "sqrt", _DOUBLES, x))
absolute = _elementwise(lambda builder, x: _call(builder, "fabs", _DOUBLES, x))
minimum = _choice("<")
maximum = _choice(">")
_rounded = _elementwise(lambda builder, x: _call(builder, "rint", _DOUBLES, x))
_power_of_two = _elementwise(_build_power_of_two)
_exponent = _elementwise(_build_exponent)


@intrinsic
def where(typing: Any, condition: Any, x: Any, y: Any) -> Any:
    """Return `x` in the lanes where `condition` holds, and `y` in the others."""
    return _VALUE(condition, x, y), _on_lanes(lambda builder, *values: builder.select(*values))


@intrinsic
def largest(typing: Any, x: Any) -> Any:
    """Return the largest of the lanes as a float."""
    return types.float64(x), _on_lanes(
        lambda builder, x: _call(builder, "vector.reduce.fmax", ir.DoubleType(), x)
    )


@inlined
def exp(x: Lanes) -> Lanes:
    """Return e^x, as 2^k e^r with a small r. It saturates where it would overflow or vanish."""
    x = minimum(_LARGEST_POWER, maximum(-_LARGEST_POWER, x))
    k = _rounded(x * (1 / _LOG_2))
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

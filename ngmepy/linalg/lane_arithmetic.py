"""The LLVM code of arithmetic in `lanes`, with 16 digits or with 32.

A number is a list of vectors whose sum it is: one, or a high and a low part (Dekker, 1971). Each
function takes an LLVM builder and numbers of one length, and returns such a number.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

WIDTH = 8  # the doubles in a register of AVX-512
DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)

Number = list[Any]

_FUSE = ("contract",)  # lets a product and a sum become one instruction


def call(builder: Any, name: str, *vectors: Any, result: ir.Type = DOUBLES) -> Any:
    """Call one of LLVM's functions of vectors."""
    kind = ir.FunctionType(result, [DOUBLES] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, vectors)


def _tidied(builder: Any, large: Any, small: Any) -> Number:
    """Return a sum as its rounded value, and what the rounding lost."""
    high = builder.fadd(large, small)
    return [high, builder.fsub(small, builder.fsub(high, large))]


def negative(builder: Any, x: Number) -> Number:
    """Return -x."""
    return [builder.fneg(part) for part in x]


def add(builder: Any, x: Number, y: Number) -> Number:
    """Return x + y; what the high parts lose is found by Knuth's two-sum."""
    if len(x) == 1:
        return [builder.fadd(x[0], y[0], flags=_FUSE)]
    total = builder.fadd(x[0], y[0])
    from_y = builder.fsub(total, x[0])
    lost_of_x = builder.fsub(x[0], builder.fsub(total, from_y))
    lost = builder.fadd(lost_of_x, builder.fsub(y[0], from_y))
    return _tidied(builder, total, builder.fadd(lost, builder.fadd(x[1], y[1])))


def subtract(builder: Any, x: Number, y: Number) -> Number:
    """Return x - y."""
    return add(builder, x, negative(builder, y))


def multiply(builder: Any, x: Number, y: Number) -> Number:
    """Return x y; what the high parts lose is found by a fused product and sum."""
    if len(x) == 1:
        return [builder.fmul(x[0], y[0], flags=_FUSE)]
    product = builder.fmul(x[0], y[0])
    lost = call(builder, "fma", x[0], y[0], builder.fneg(product))
    lost = call(builder, "fma", x[0], y[1], lost)
    return _tidied(builder, product, call(builder, "fma", x[1], y[0], lost))


def divide(builder: Any, x: Number, y: Number) -> Number:
    """Return x / y; one Newton step doubles the digits."""
    quotient = builder.fdiv(x[0], y[0])
    if len(x) == 1:
        return [quotient]
    rest = subtract(builder, x, multiply(builder, [quotient, DOUBLES(0.0)], y))
    return _tidied(builder, quotient, builder.fdiv(rest[0], y[0]))


def square_root(builder: Any, x: Number) -> Number:
    """Return the root of x > 0; one Newton step doubles the digits."""
    root = call(builder, "sqrt", x[0])
    if len(x) == 1:
        return [root]
    rough = [root, DOUBLES(0.0)]
    rest = subtract(builder, x, multiply(builder, rough, rough))
    return _tidied(builder, root, builder.fdiv(rest[0], builder.fadd(root, root)))

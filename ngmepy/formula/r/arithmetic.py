"""R's arithmetic, comparison and logic, with its rules for recycling and missing values."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from ngmepy.formula.errors import MAX_PRODUCTS, FormulaError, check_size
from ngmepy.formula.r.sparse_matrices import has_sparse, sparse_arithmetic, sparse_product
from ngmepy.formula.r.tokens import EXACT_INTEGERS
from ngmepy.formula.r.values import (
    MISSING_LEVEL,
    Value,
    as_factor,
    character,
    column_names,
    flat,
    from_python,
    is_textual,
    level_codes,
    mode,
    number,
    numeric,
    r_sorted,
    real,
    vector,
    with_missing,
    with_names,
)

FUZZ = 1e-10  # keeps the last step of a sequence that rounding would lose


def recycle(*arrays: np.ndarray) -> list[np.ndarray]:
    """Repeat the shorter arrays, down the columns, until all broadcast together."""
    shapes = {array.shape for array in arrays if array.ndim == 2}
    if len(shapes) > 1:
        raise FormulaError(f"the matrices differ in shape: {' and '.join(map(str, shapes))}")
    sizes = [array.size for array in arrays]
    length = max(sizes) if all(sizes) else 0  # as in R, an empty vector makes the result empty
    shape = shapes.pop() if shapes else (length,)
    return [each if each.shape in (shape, (1,)) else fill(each, shape) for each in arrays]


def fill(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Fill `shape` column by column with whole copies of `array`."""
    total = math.prod(shape)
    if total and (not array.size or total % array.size):
        raise FormulaError(f"the lengths {array.size} and {total} do not match")
    return resize(array.ravel(order="F"), total).reshape(shape, order="F")


def resize(array: np.ndarray, length: int) -> np.ndarray:
    """Repeat a vector up to `length`, cutting the last copy short."""
    if length and not array.size:
        raise FormulaError("an empty vector cannot be repeated")
    n_copies = math.ceil(length / max(array.size, 1))
    return np.tile(array, n_copies)[:length]


def keep_whole(result: np.ndarray, *inputs: np.ndarray) -> np.ndarray:
    """Return integers where the inputs were; the work is done in floats, which cannot wrap."""
    if all(each.dtype.kind == "i" for each in inputs) and np.all(np.abs(result) < EXACT_INTEGERS):
        return result.astype(np.int64)
    return result


def _arithmetic(function: np.ufunc, left: Value, right: Value) -> np.ndarray:
    if has_sparse(left, right):
        return sparse_arithmetic(function, left, right)
    a, b = recycle(numeric(left), numeric(right))
    result = function(a, b, dtype=float)
    if function not in (np.divide, np.power):
        result = keep_whole(result, a, b)
    return with_names(result, column_names(left) or column_names(right))


def _compare(function: np.ufunc, left: Value, right: Value) -> np.ndarray:
    sides = [each if isinstance(each, pd.Categorical) else vector(each) for each in (left, right)]
    if any(each.dtype.kind == "M" for each in sides):  # a date may be compared with its text
        sides = [as_date(each) if each.dtype == object else each for each in sides]
    if any(map(is_textual, sides)):
        sides = _identities(sides) if function in (np.equal, np.not_equal) else _ranks(sides)
    a, b = recycle(*map(numeric, sides))
    return with_missing(function(a, b), np.isnan(a) | np.isnan(b))


def _identities(sides: list[Value]) -> list[np.ndarray]:
    """Return numbers that are equal where two vectors of text, or factors, are."""
    factors = [as_factor(side, sort=False) for side in sides]
    # The shorter list of levels serves: what is not in it equals nothing on that side.
    levels = min((factor.categories for factor in factors), key=len).tolist()
    codes = [level_codes(factor, levels) for factor in factors]
    return [np.where(each == MISSING_LEVEL, np.nan, each) for each in codes]


def _ranks(sides: list[Value]) -> list[np.ndarray]:
    """Return numbers in the order of two vectors of text, or of an ordered factor's levels."""
    given_factors = [side for side in sides if isinstance(side, pd.Categorical)]
    if not all(factor.ordered for factor in given_factors):
        raise FormulaError("the levels of this factor have no order")
    factors = [as_factor(side, sort=False) for side in sides]
    if given_factors:
        levels = given_factors[0].categories.tolist()
    else:
        levels = r_sorted(np.concatenate([character(factor.categories) for factor in factors]))
    codes = [level_codes(factor, levels) for factor in factors]
    return [np.where(each < 0, np.nan, each) for each in codes]


def has_truth(numbers: np.ndarray, truth: bool) -> np.ndarray:
    """Return where numbers count as TRUE, or as FALSE. A missing one is neither."""
    return np.abs(numbers) > 0 if truth else numbers == 0


def _connect(decisive: bool, left: Value, right: Value) -> np.ndarray:
    """Return "or" if `decisive` is true, else "and": one decisive side overrides an NA."""
    a, b = recycle(numeric(left), numeric(right))
    decided = has_truth(a, decisive) | has_truth(b, decisive)
    result = decided if decisive else ~decided
    return with_missing(result, ~decided & (np.isnan(a) | np.isnan(b)))


def _minus(value: Value) -> np.ndarray:
    if (
        not has_sparse(value) and mode(vector(value)) == "logical"
    ):  # these become integers, which have no negative zero
        return _arithmetic(np.subtract, 0, value)
    return _arithmetic(np.multiply, -1, value)


def _negate(value: Value) -> np.ndarray:
    array = numeric(value)
    return with_missing(array == 0, np.isnan(array))


def colon(left: Value, right: Value) -> np.ndarray:
    """Return ``left:right``, which counts down if need be."""
    start = number(left, "the start of a range")
    stop = number(right, "the end of a range")
    check_size(abs(stop - start) + 1)
    steps = np.arange(int(abs(stop - start) + FUZZ) + 1)
    is_whole = float(start).is_integer() and abs(start) < EXACT_INTEGERS
    first = int(start) if is_whole else float(start)
    return first + steps if stop >= start else first - steps


def _is_in(left: Value, right: Value) -> np.ndarray:
    table = as_factor(right, sort=False)
    present = table.remove_unused_categories().categories.tolist()
    codes = level_codes(as_factor(left, sort=False), present)
    if table.isna().any():  # as in R, NA is in a table that has one
        return (codes >= 0) | (codes == MISSING_LEVEL)
    return codes >= 0


def _matrix_product(left: Value, right: Value) -> np.ndarray:
    """Multiply matrices. A vector is a row or a column, whichever fits."""
    if has_sparse(left, right):
        return sparse_product(left, right)
    a = real(left)
    b = real(right)
    if a.ndim == 1:
        a = a[None, :] if a.size == len(b) else a[:, None]
    if b.ndim == 1:
        b = b[:, None] if b.size == a.shape[1] else b[None, :]
    if a.shape[1] != len(b):
        raise FormulaError(f"matrices of shapes {a.shape} and {b.shape} cannot be multiplied")
    check_size(len(a) * b.shape[1])
    check_size(a.size * b.shape[1], MAX_PRODUCTS, "multiplications")
    return with_names(a @ b, column_names(right))


def as_date(x: Value) -> np.ndarray:
    """Return dates from ISO text, or from days since 1970."""
    array = flat(x)
    if mode(array) == "character":
        return from_python(pd.to_datetime(character(array), format="ISO8601"))
    return from_python(pd.to_datetime(real(array), unit="D"))


def outer(X: Value, Y: Value) -> np.ndarray:
    """Return the product of each entry of one with each of the other."""
    return _matrix_product(flat(X)[:, None], flat(Y)[None, :])


UNARY: dict[str, Callable[[Value], Value]] = {
    "+": numeric,
    "-": _minus,
    "!": _negate,
}
BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "+": partial(_arithmetic, np.add),
    "-": partial(_arithmetic, np.subtract),
    "*": partial(_arithmetic, np.multiply),
    "/": partial(_arithmetic, np.divide),
    "^": partial(_arithmetic, np.power),
    "%%": partial(_arithmetic, np.mod),
    "%/%": partial(_arithmetic, np.floor_divide),
    "==": partial(_compare, np.equal),
    "!=": partial(_compare, np.not_equal),
    "<": partial(_compare, np.less),
    "<=": partial(_compare, np.less_equal),
    ">": partial(_compare, np.greater),
    ">=": partial(_compare, np.greater_equal),
    **dict.fromkeys(["&", "&&"], partial(_connect, False)),
    **dict.fromkeys(["|", "||"], partial(_connect, True)),
    ":": colon,
    "%in%": _is_in,
    "%*%": _matrix_product,
    "%o%": outer,
}

"""R's functions that build and measure matrices and data frames."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ngmepy.formula.errors import FormulaError, check_size
from ngmepy.formula.r.arithmetic import fill, outer, resize
from ngmepy.formula.r.builtin import Items, builtin
from ngmepy.formula.r.coercion import as_matrix, codes_or_vector, in_common_mode
from ngmepy.formula.r.sparse_matrices import has_sparse
from ngmepy.formula.r.subscripts import ALL, subset
from ngmepy.formula.r.values import (
    Value,
    column_names,
    count,
    flat,
    number,
    real,
    vector,
    with_names,
)
from ngmepy.formula.r.vectors import length, make_list, seq_along, seq_len, without_nulls

_HEAD = 6  # rows, R's default

builtin("outer")(outer)
builtin("t")(lambda x: x.T if has_sparse(x) else np.asarray(as_matrix(x)).T)
builtin("nrow", "NROW")(lambda x: _shape(x)[0])
builtin("ncol", "NCOL")(lambda x: _shape(x)[1])


@builtin("dim")
def dim(x: Value) -> np.ndarray | None:
    shape = getattr(x, "shape", ())
    return np.array(shape) if len(shape) == 2 else None


def _shape(x: Value) -> tuple[int, ...]:
    """Return the numbers of rows and columns; a vector is one column."""
    return as_matrix(x).shape if dim(x) is None else x.shape


@builtin("cbind", names_symbols=True)
def cbind(items: Items) -> np.ndarray | None:
    return _bind(without_nulls(items), by_row=False)


@builtin("rbind")
def rbind(items: Items) -> np.ndarray | None:
    return _bind(without_nulls(items), by_row=True)


def _bind(items: Items, by_row: bool) -> np.ndarray | None:
    """Put matrices and vectors side by side, or do so with their transposes if `by_row`."""
    if not items:
        return None
    arrays = in_common_mode([codes_or_vector(value) for _, value in items])
    if by_row:
        arrays = [array.T for array in arrays]
    height = _common_height(arrays)
    check_size(height * sum(array.shape[1] if array.ndim == 2 else 1 for array in arrays))
    blocks = []
    names: list[str] = []
    for (tag, value), array in zip(items, arrays, strict=True):
        if array.ndim == 2:
            blocks.append(array)
            names += column_names(value) or [""] * array.shape[1]
        elif array.size or not height:  # as in R, an empty vector beside others is left out
            blocks.append(fill(array, (height, 1)))
            names.append(tag or "")
    result = np.hstack(blocks)
    if by_row:
        return result.T
    return with_names(result, names) if any(names) else result


def _common_height(arrays: list[np.ndarray]) -> int:
    """Matrices set the height, and vectors are recycled to it. Without any, the longest does."""
    heights = {len(array) for array in arrays if array.ndim == 2}
    if len(heights) > 1:
        raise FormulaError(f"the matrices differ in size: {sorted(heights)}")
    return heights.pop() if heights else max(map(len, arrays))


@builtin("matrix")
def matrix(
    data: Value = np.nan, nrow: Value = None, ncol: Value = None, byrow: bool = False
) -> np.ndarray:
    entries = flat(data)
    if nrow is None:
        n_columns = 1 if ncol is None else count(ncol, "ncol")
        n_rows = math.ceil(entries.size / max(n_columns, 1))
    else:
        n_rows = count(nrow, "nrow")
        n_columns = (
            math.ceil(entries.size / max(n_rows, 1)) if ncol is None else count(ncol, "ncol")
        )
    check_size(n_rows * n_columns)
    return fill(entries, (n_columns, n_rows)).T if byrow else fill(entries, (n_rows, n_columns))


@builtin("diag")
def diag(x: Value = 1, nrow: Value = None, ncol: Value = None) -> np.ndarray:
    """Return the diagonal of a matrix, the matrix of a diagonal, or the identity of a size."""
    entries = real(x)
    if entries.ndim == 2:
        return np.diag(entries)
    if entries.size == 1 and nrow is None:
        return diag(1, nrow=x, ncol=ncol)
    n_rows = entries.size if nrow is None else count(nrow, "nrow")
    n_columns = n_rows if ncol is None else count(ncol, "ncol")
    check_size(n_rows * n_columns)
    result = np.zeros((n_rows, n_columns))
    np.fill_diagonal(result, resize(entries, min(n_rows, n_columns)))
    return result


@builtin("data.frame", names_symbols=True)
def data_frame(items: Items) -> pd.DataFrame:
    columns: list[tuple[str | None, Value]] = []
    for position, (tag, value) in enumerate(items, 1):
        columns += _named_columns(value, tag or f"V{position}")
    n_rows = max((length(column) for _, column in columns), default=0)
    check_size(n_rows * len(columns))
    recycled = [(name, subset(each, fill(seq_along(each), (n_rows,)))) for name, each in columns]
    return pd.DataFrame(make_list(recycled), index=range(n_rows))


def _named_columns(value: Value, name: str) -> Items:
    """Return the columns of one argument of ``data.frame``; `name` serves for a vector."""
    if isinstance(value, pd.DataFrame):
        return [(own_name, subset(value, ALL, own_name)) for own_name in value]
    array = vector(value)
    if array.ndim == 1:
        return [(name, value)]
    names = column_names(value) or [""] * array.shape[1]
    return [(own_name or f"X{at + 1}", array[:, at]) for at, own_name in enumerate(names)]


@builtin("as.data.frame")
def as_data_frame(x: Value) -> pd.DataFrame:
    return data_frame(list(x.items()) if isinstance(x, Mapping) else [(None, x)])


@builtin("head")
def head(x: Value, n: Value = _HEAD) -> Value:
    """Return the first `n` rows, or all but the last -n."""
    return _rows(x, slice(int(number(n, "n"))))


@builtin("tail")
def tail(x: Value, n: Value = _HEAD) -> Value:
    """Return the last `n` rows, or all but the first -n."""
    n_rows = int(number(n, "n"))
    return _rows(x, slice(-n_rows, None) if n_rows else slice(0))


def _rows(x: Value, part: slice) -> Value:
    if dim(x) is None:
        return subset(x, seq_along(x)[part])
    return subset(x, seq_len(_shape(x)[0])[part], ALL, drop=False)

"""R's vectors, matrices and factors as NumPy and pandas objects, and the coercions among them.

A missing number is NaN. Strings, and logicals with a missing entry, are object arrays in which
None is missing. A factor is a `pandas.Categorical`.
"""

import datetime
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ngmepy.formula.errors import MAX_STRINGS, FormulaError, check_size
from ngmepy.formula.r.collation import collation_key
from ngmepy.formula.r.deparse import format_number

Value: TypeAlias = Any
"""What an R expression can be: a scalar, an array, a factor, a list, a dict, a data frame, NULL as
None, a one-sided formula, or an object of Python's. As in R, it is checked where it is used."""

Label: TypeAlias = Any
"""One level of a factor: text, a number, a logical or a date."""

MISSING_LEVEL = -1
"""The code of a missing entry of a factor, as in pandas."""
UNKNOWN_LEVEL = -2
"""The code of an entry that is none of the levels asked about."""

_NA = np.array(None)  # in np.where, it makes the result an object array
_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "date", "datetime")


class NamedMatrix(np.ndarray):
    """A matrix whose column names go into the names of a design matrix."""

    names: Sequence[str] | None = None


def with_names(matrix: np.ndarray, names: Sequence[str] | None) -> np.ndarray:
    """Return `matrix` with these column names, if it has one column for each."""
    if names is None or matrix.ndim != 2 or len(names) != matrix.shape[1]:
        return matrix
    named = matrix.view(NamedMatrix)
    named.names = names
    return named


def column_names(value: Value) -> Sequence[str] | None:
    """Return the names of the columns of a data frame or matrix, if it has any."""
    if isinstance(value, pd.DataFrame):
        return [str(name) for name in value.columns]
    return value.names if isinstance(value, NamedMatrix) else None


def from_python(value: object) -> Value:
    """Turn columns of NumPy, pandas and polars into vectors and factors; leave the rest alone."""
    if isinstance(value, np.ma.MaskedArray):
        return _from_masked(value)
    if isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _from_pandas(value)
    if type(value).__module__.startswith("polars."):
        return _from_polars(value)
    if isinstance(value, datetime.date):
        return _from_pandas(pd.Series([pd.Timestamp(value)]))
    if isinstance(value, datetime.timedelta):
        return _from_pandas(pd.Series([pd.Timedelta(value)]))
    if isinstance(value, range):
        check_size(len(value))
        return np.arange(value.start, value.stop, value.step)
    return value


def _from_masked(array: np.ma.MaskedArray) -> np.ndarray | pd.DataFrame:
    """Make the masked entries missing."""
    if array.dtype.names:
        return pd.DataFrame({name: _from_masked(array[name]) for name in array.dtype.names})
    return with_missing(array.data, np.ma.getmaskarray(array))


def _from_pandas(column: pd.Series | pd.Index | pd.api.extensions.ExtensionArray) -> Value:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) or dtype.name == "geometry":
        return np.asarray(column)
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical(column)
    if dtype.kind == "M":
        return pd.to_datetime(pd.Index(column), utc=True).tz_localize(None).to_numpy()
    if dtype.kind in "iuf":
        if pd.isna(column).any():
            return column.to_numpy(float, na_value=np.nan)
        return column.to_numpy()
    if dtype.kind == "b" and not pd.isna(column).any():
        return column.to_numpy(bool)
    # One Python object for each distinct value is much faster than one for each row.
    codes, distinct = pd.factorize(column)
    return np.append(np.asarray(distinct, dtype=object), _NA)[codes]


def _from_polars(value: Value) -> Value:
    """Convert by duck typing, since polars need not be installed."""
    if hasattr(value, "get_columns"):
        return pd.DataFrame({column.name: _from_polars(column) for column in value.get_columns()})
    if type(value.dtype).__name__ == "Enum":
        return pd.Categorical(value.to_numpy(), value.dtype.categories.to_list())
    return value.to_numpy()


def to_python(value: Value) -> Value:
    """Return what Python callers get: a plain array, or a scalar for a vector of length one."""
    if isinstance(value, np.ndarray) and value.shape in ((), (1,)) and value.dtype.kind not in "mM":
        item = value.item()
        return math.nan if item is None else item
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return np.asarray(value) if isinstance(value, NamedMatrix) else value


def describe(value: Value) -> str:
    """Return what kind of thing `value` is, for an error message."""
    if value is None:
        return "NULL"
    return "a function" if callable(value) else f"an object of type {type(value).__name__}"


def all_scalars(items: Iterable[Value]) -> bool:
    """Return whether a Python list holds only scalars, and so counts as a vector."""
    return all(map(pd.api.types.is_scalar, items))


def vector(value: Value) -> np.ndarray:
    """Return an array of one or two dimensions; a factor gives its labels."""
    value = from_python(value)
    if value is None:
        return np.empty(0, bool)
    if isinstance(value, Mapping):
        array = _from_list(list(value.values()))
    elif isinstance(value, list | tuple):
        array = _from_list(value)
    elif isinstance(value, pd.DataFrame):
        array = np.column_stack([vector(column) for _, column in value.items()])
    elif isinstance(value, np.ndarray | np.generic | pd.Categorical | int | float | str):
        array = np.asarray(value)
    else:
        raise FormulaError(f"expected a vector, not {describe(value)}")
    if array.ndim > 2:
        raise FormulaError(f"expected a vector or matrix, not an array of {array.ndim} dimensions")
    is_text = array.dtype.kind in "UST"
    return np.atleast_1d(array.astype(object) if is_text else array)


def _from_list(items: Sequence[Value]) -> np.ndarray:
    """Return the vector of a list of scalars, or the matrix of a list of rows."""
    if not all_scalars(items):
        if len(set(map(size, items))) > 1 or vector(items[0]).ndim > 1:
            raise FormulaError("expected a vector or matrix, not a list of other things")
        check_size(len(items) * size(items[0]))
    array = np.array(items)
    if array.dtype.kind == "U":  # NumPy has made "nan" of a missing string
        return with_missing(array, pd.isna(np.array(items, dtype=object)))
    return array


def flat(value: Value) -> np.ndarray:
    """Return the entries in R's order, column after column."""
    return vector(value).ravel(order="F")


def size(value: Value) -> int:
    """Return the number of entries, or of items in a list."""
    if isinstance(value, np.ndarray | pd.Categorical | pd.DataFrame):
        return int(value.size)
    return len(value) if isinstance(value, list | tuple | dict) else 1


def mode(array: np.ndarray) -> str:
    """Return "logical", "numeric" or "character"; dates are numeric."""
    if array.dtype != object:
        return "logical" if array.dtype == bool else "numeric"
    if array.size and isinstance(array.flat[0], str):  # one text decides, and spares a scan
        return "character"
    inferred = pd.api.types.infer_dtype(array.ravel(), skipna=True)
    if inferred in ("boolean", "empty"):
        return "logical"
    return "numeric" if inferred in _NUMERIC_OBJECTS else "character"


def is_textual(value: Value) -> bool:
    """Return whether `value` is a factor or a vector of text."""
    return isinstance(value, pd.Categorical) or mode(vector(value)) == "character"


def numeric(value: Value) -> np.ndarray:
    """Return int64 or float64 entries; dates count days from 1970, as R's do."""
    if isinstance(value, pd.Categorical):
        raise FormulaError("expected numbers, not a factor")
    array = vector(value)
    if array.dtype == object:
        if mode(array) == "character":
            raise FormulaError(f"expected numbers, not text such as {array.flat[0]!r:.40}")
        if pd.api.types.infer_dtype(array.ravel(), skipna=True).startswith("date"):
            return numeric(pd.to_datetime(array, utc=True))
        return np.where(pd.isna(array), np.nan, array).astype(float)
    if array.dtype.kind in "mM":
        elapsed = array - np.datetime64("1970-01-01") if array.dtype.kind == "M" else array
        return elapsed / np.timedelta64(1, "D")
    if array.dtype.kind not in "biuf":
        raise FormulaError(f"expected real numbers, not {array.dtype}")
    return array.astype(float if array.dtype.kind == "f" else np.int64, copy=False)


def real(value: Value) -> np.ndarray:
    """Return float entries."""
    return numeric(value).astype(float, copy=False)


def with_missing(array: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return `array` with NA where `missing` is true, in the form that suits its type."""
    if not missing.any():
        return array
    if array.dtype.kind in "iuf":
        return np.where(missing, np.nan, array)
    if array.dtype.kind in "mM":
        return np.where(missing, np.array("NaT", array.dtype), array)
    return np.where(missing, _NA, array)


def number(value: Value, name: str) -> int | float:
    """Return the argument `name` as one finite number."""
    array = numeric(value)
    if array.size != 1 or not np.isfinite(array).all():
        raise FormulaError(f"{name} must be one finite number")
    return array.item()


def flag(value: Value, name: str) -> bool:
    """Return the argument `name` as TRUE or FALSE."""
    array = vector(value)
    if array.size != 1 or array.item() not in (0, 1):
        raise FormulaError(f"{name} must be TRUE or FALSE")
    return bool(array.item())


def count(value: Value, name: str) -> int:
    """Return the argument `name` as a length; R drops any fraction."""
    result = number(value, name)
    if result < 0:
        raise FormulaError(f"{name} must not be negative")
    check_size(result)
    return int(result)


def label(item: object) -> str:
    """Return one value as R's ``as.character`` writes it."""
    if isinstance(item, bool | np.bool_):
        return "TRUE" if item else "FALSE"
    if isinstance(item, float | np.floating):
        return format_number(float(item))
    if isinstance(item, pd.Timestamp | np.datetime64):
        return str(pd.Timestamp(item)).removesuffix(" 00:00:00")
    return str(item)


def as_text(value: Value) -> np.ndarray:
    """Return a vector of names, in which a whole number reads the same as an integer or a float.

    Examples
    --------
    >>> as_text([100000.0, 2.5]).tolist()
    ['100000', '2.5']
    """
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        return value
    codes, distinct = pd.factorize(flat(value), use_na_sentinel=False)
    return np.array([_exact_label(item) for item in distinct], str)[codes]


def _exact_label(item: Label) -> str:
    is_whole = isinstance(item, float | np.floating) and float(item).is_integer()
    return label(int(item) if is_whole else item)


def character(value: Value) -> np.ndarray:
    """Return the entries as text, as R's ``as.character`` does."""
    array = vector(value)
    check_size(array.size, MAX_STRINGS, "strings")
    if pd.api.types.infer_dtype(array.ravel(), skipna=False) == "string":
        return array
    codes, distinct = pd.factorize(array.ravel())
    return np.array([*map(label, distinct), None], dtype=object)[codes].reshape(array.shape)


def r_sorted(labels: Iterable[Label]) -> list[Label]:
    """Return the distinct labels in the order of R's ``sort`` in an English locale.

    Numbers sort by value, and missing labels are left out.

    Examples
    --------
    >>> r_sorted(["b", "B", "a10", "a2", "A", "b"])
    ['A', 'a10', 'a2', 'b', 'B']
    """
    array = flat(labels if hasattr(labels, "shape") else list(labels))
    distinct = pd.unique(array)
    distinct = distinct[~pd.isna(distinct)]
    if mode(distinct) == "character":
        return sorted(distinct, key=lambda item: collation_key(label(item)))
    return pd.Index(np.sort(distinct)).tolist()


def as_factor(value: Value, sort: bool = True) -> pd.Categorical:
    """Return a factor unchanged, and make one of anything else; sorting text is slow."""
    value = from_python(value)
    if isinstance(value, pd.Categorical):
        return value
    codes, distinct = pd.factorize(flat(value))
    if not sort:
        return pd.Categorical.from_codes(codes, distinct)
    levels = pd.Index(r_sorted(distinct))
    return pd.Categorical.from_codes(recode(codes, levels.get_indexer(distinct)), levels)


def recode(codes: np.ndarray, new_codes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return ``new_codes[codes]``, in which a missing entry stays missing."""
    # A missing entry has the code -1, which picks what is appended.
    return np.append(np.asarray(new_codes, np.intp), MISSING_LEVEL)[codes]


def level_codes(factor: pd.Categorical, levels: Sequence[object]) -> np.ndarray:
    """Return each entry's position in `levels`, or `MISSING_LEVEL`, or `UNKNOWN_LEVEL`.

    Levels match by value or by label, so 2, 2.0 and "2" are one level.
    """
    known: dict[object, int] = {label(level): code for code, level in enumerate(levels)}
    known.update({level: code for code, level in enumerate(levels)})
    positions = [
        known[level] if level in known else known.get(label(level), UNKNOWN_LEVEL)
        for level in factor.categories.tolist()
    ]
    return recode(factor.codes, positions)

"""Checks that turn what users pass into plain numbers and arrays."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from _fieldquake.checks import number, one_of, whole
from _fieldquake.names import suggest

PARAMETERS = ("mu", "K", "alpha", "c", "p")
EVENT_COLUMNS = ("ts", "magnitudes")
PLACED_COLUMNS = (*EVENT_COLUMNS, "lon", "lat")

# Sizes at which the arrays of a fit, and a table of samples, take a few gigabytes.
MAX_EVENTS = 20_000_000
MAX_SAMPLES = 10_000_000

# No scale of magnitude spans this much, so a larger excess over M0 is a code or another column.
_WIDEST_RANGE = 20


class _PolarsFrame(Protocol):
    def get_columns(self) -> list[Any]: ...


Table: TypeAlias = (
    pd.DataFrame | pd.Series | _PolarsFrame | Mapping[str, Any] | np.ndarray | Sequence[Any]
)
"""Columns by name, or rows in the order that the function states."""


def python_name(name: object) -> str:
    """Apply the naming rule to an R name: ``coef.t.`` is ``coef_t``, and ``c_`` is ``c``."""
    return str(name).replace(".", "_").rstrip("_")


def named(values: Mapping[str, Any], known: Collection[str], what: str) -> dict[str, Any]:
    """Return a dict under Python names, refusing names that are not `known`."""
    if not hasattr(values, "items"):
        raise TypeError(f"{what} must be a dict, not {type(values).__name__}")
    renamed = {python_name(name): value for name, value in values.items()}
    if len(renamed) < len(values):
        raise ValueError(f"{what} names one entry twice: {list(values.keys())}")
    for name in renamed:
        one_of(name, f"entry of {what}", known)
    return renamed


def window(T1: object, T2: object) -> tuple[float, float]:
    """Return the start and the end of a window that has some length."""
    start = number(T1, "T1")
    end = number(T2, "T2")
    if end <= start:
        raise ValueError(f"T2 ({end:g}) must be later than T1 ({start:g})")
    return start, end


def apply_elementwise(function: Callable[[Any], Any], values: np.ndarray) -> np.ndarray:
    """Apply a user's function to a vector, whether it takes vectors or one number at a time."""
    try:
        return np.broadcast_to(np.asarray(function(values.copy()), float), values.shape)
    except (TypeError, ValueError):  # it uses math.exp or an if
        return np.array([function(value) for value in values], float).reshape(values.shape)


def as_frame(table: Table, columns: tuple[str, ...], what: str) -> pd.DataFrame:
    """View a pandas or polars frame, a dict, or an array of `columns` as a pandas frame."""
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pd.Series | Mapping):
        return pd.DataFrame({name: np.atleast_1d(value) for name, value in table.items()})
    if hasattr(table, "get_columns"):  # polars, without needing pyarrow
        return pd.DataFrame({column.name: column.to_numpy() for column in table.get_columns()})
    if isinstance(table, list) and table and isinstance(table[0], pd.DataFrame):
        return pd.concat(table, ignore_index=True)
    array = np.asarray(table)
    if array.dtype.names:
        return pd.DataFrame(array)
    array = np.atleast_2d(array)
    if array.ndim != 2 or array.shape[1] != len(columns):
        raise ValueError(f"{what} must be a table with the columns {', '.join(columns)}")
    return pd.DataFrame(array, columns=list(columns))


def finite_column(frame: pd.DataFrame, name: str, what: str) -> np.ndarray:
    """Return a column as floats, naming the first row that is not a finite number."""
    if name not in frame:
        hint = suggest(name, frame.columns)
        if name == "ts" and "time" in frame:
            hint = "select_events() turns dates into days"
        raise ValueError(f"{what} has no column {name!r}; {hint}")
    column = frame[name]
    if column.dtype.kind in "mM":
        raise ValueError(f"{what}[{name!r}] holds dates; select_events() turns them into days")
    numeric = column if column.dtype.kind == "f" else pd.to_numeric(column, errors="coerce")
    values = numeric.to_numpy(float, na_value=np.nan)
    bad = np.flatnonzero(~np.isfinite(values))
    if bad.size:
        raise ValueError(
            f"{what}[{name!r}] has {bad.size} missing, infinite or non-numeric value(s), "
            f"the first ({column.iloc[bad[0]]}) in row {frame.index[bad[0]]}"
        )
    return values


def event_arrays(events: Table | None, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the times and magnitudes of a table of events, in its own order."""
    if events is None:
        return np.empty(0), np.empty(0)
    frame = as_frame(events, EVENT_COLUMNS, what)
    whole(len(frame), f"the number of events in {what}", least=0, most=MAX_EVENTS)
    return finite_column(frame, "ts", what), finite_column(frame, "magnitudes", what)


def check_magnitudes(magnitudes: np.ndarray, M0: float, what: str) -> None:
    """Refuse a value so far above `M0` that it cannot be a magnitude."""
    if magnitudes.max(initial=M0) > M0 + _WIDEST_RANGE:
        raise ValueError(f"{what} has a magnitude of {magnitudes.max():g}, far above M0")


def check_signs(values: Mapping[str, float], what: str) -> None:
    """Refuse a negative mu or K, and a c or p that is not positive."""
    for name, value in values.items():
        label = f"{name} in {what}"
        if name in ("c", "p"):
            number(value, label, above=0)
        else:
            number(value, label, least=-math.inf if name == "alpha" else 0)


def parameter_rows(theta: Table, what: str = "theta") -> np.ndarray:
    """Return sets of parameters as an array of shape (n, 5), checked for their signs."""
    frame = as_frame(theta, PARAMETERS, what).rename(columns=python_name)
    if frame.empty:
        raise ValueError(f"{what} has no rows")
    rows = np.column_stack([finite_column(frame, name, what) for name in PARAMETERS])
    check_signs(dict(zip(PARAMETERS, rows.min(axis=0), strict=True)), what)
    return rows


def parameters(theta: Table) -> np.ndarray:
    """Return one set of parameters in the order mu, K, alpha, c, p."""
    rows = parameter_rows(theta)
    if len(rows) != 1:
        raise ValueError(f"theta must be one set of parameters, not {len(rows)}")
    return rows[0]

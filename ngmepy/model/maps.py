"""The map of a latent term, which gives each row's index, time or coordinates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from _fieldquake.text import name_rows
from ngmepy.formula import Expression, Scope
from ngmepy.formula.r.evaluator import Evaluator
from ngmepy.formula.r.tables import as_frame
from ngmepy.formula.r.values import column_names, from_python
from ngmepy.mesh.geometries import holds_geometry, point_coordinates
from ngmepy.model.dates import as_days, time_kind

MapLike: TypeAlias = Any
"""A vector, a matrix, a data frame, points of Shapely or GeoPandas, or R text for one of them;
for a product of two models, a pair of these."""

MapArrays: TypeAlias = Any
"""An array of numbers or labels with a row for each row of the data, or a pair of such arrays."""

_COORDINATE = "the coordinate "  # before a column's name in a message


class _Column(NamedTuple):
    name: str
    values: np.ndarray
    dated: str = ""  # whether it held "dates" or "durations", which now count in days


class Map(NamedTuple):
    """A map that has been read: the columns of its one part, or of each part of a pair."""

    parts: list[list[_Column]]

    @classmethod
    def read(cls, value: MapLike, evaluator: Evaluator, pair: bool = False) -> "Map":
        """Read a map, evaluating any text or formula in it."""
        if isinstance(value, str):
            value = Expression(value)
        if isinstance(value, Expression) and not value.is_formula:
            evaluated = evaluator.variable(value.node)
            if isinstance(evaluated, str):  # a variable that holds the text, or text in quotes
                return cls.read(Expression(evaluated), evaluator, pair)
            return cls._of_value(evaluated, evaluator, pair, value)
        return cls._of_value(value, evaluator, pair, None)

    @classmethod
    def _of_value(
        cls, value: MapLike, evaluator: Evaluator, pair: bool, written: Expression | None
    ) -> "Map":
        name = "the map" if written is None else written.text
        if not pair:
            return cls([_columns(value, name, evaluator)])
        halves = list(value.values()) if isinstance(value, Mapping) else value
        if isinstance(halves, list | tuple) and len(halves) == 2:
            names = _names_of_halves(written)
            first = _columns(halves[0], names[0], evaluator)
            second = _columns(halves[1], names[1], evaluator)
        else:
            columns = _columns(value, name, evaluator)
            if len(columns) < 2:
                raise ValueError("the map must be a pair, such as list(time, cbind(long, lat))")
            first = columns[:1]
            second = columns[1:]
        if len(first[0].values) != len(second[0].values):
            raise ValueError(
                f"the two maps have {len(first[0].values):,} and {len(second[0].values):,} rows"
            )
        return cls([first, second])

    @property
    def arrays(self) -> MapArrays:
        """The array of each part: a vector for one column, or else a matrix."""
        arrays = tuple(_stacked(columns) for columns in self.parts)
        return arrays if len(arrays) == 2 else arrays[0]

    @property
    def dated(self) -> tuple[str, ...]:
        """For each part, "dates" or "durations" if it held those, and otherwise ""."""
        return tuple(columns[0].dated if len(columns) == 1 else "" for columns in self.parts)

    def arrays_like(self, fitted: tuple[str, ...], term: str | None) -> MapArrays:
        """Return `arrays` for new rows, which must hold dates just where the `fitted` map did."""
        for old, new in zip(fitted, self.dated, strict=False):
            if old and new != old:
                raise ValueError(f"the term {term!r} was fitted to {old}, but its new map has none")
            if new != old:
                raise ValueError(f"the new map of {term!r} holds {new}, but the fit had none")
        return self.arrays

    @property
    def variables(self) -> tuple[str, ...]:
        """The first column of each part, as it was written."""
        return tuple(columns[0].name.removeprefix(_COORDINATE) for columns in self.parts)

    @property
    def names(self) -> list[str]:
        """What to call each column in a message."""
        return [column.name for columns in self.parts for column in columns]


def read_map(value: MapLike, scope: Scope, *, pair: bool = False) -> MapArrays:
    """Return a map as an array or a `pair` of them, after evaluating any formula or name in it."""
    return Map.read(value, Evaluator(scope), pair).arrays


def as_map(value: MapLike) -> np.ndarray:
    """Return values as an array of numbers or labels. Dates count in days."""
    return _stacked(_columns(value, "the map", Evaluator(Scope())))


def _names_of_halves(written: Expression | None) -> Sequence[str]:
    if written is not None and len(written.node.args) == 2:
        return [half.text for half in written.node.args]
    return "the first map", "the second map"


def _columns(value: MapLike, name: str, evaluator: Evaluator) -> list[_Column]:
    """Split a formula, a table or a matrix into its columns."""
    if isinstance(value, str) and value.lstrip().startswith("~"):
        value = Expression(value)
    if isinstance(value, Expression):
        return _columns_of_formula(value, evaluator)
    if isinstance(value, Mapping):
        value = as_frame(value)
    value = evaluator.scope.rows.align(value, name)
    if holds_geometry(value):
        return [_Column(name, axis) for axis in point_coordinates(value, name).T]
    value = from_python(value)
    if isinstance(value, pd.DataFrame):
        table = [_columns(each, f"{_COORDINATE}{key}", evaluator) for key, each in value.items()]
        columns = [column for each in table for column in each]
    else:
        array = np.atleast_1d(np.array(value))
        if array.ndim == 1:
            return [_column(array, name)]
        columns = _columns_of_matrix(array, name, column_names(value))
    if not columns:
        raise ValueError(f"{name} has no columns")
    return columns


def _columns_of_formula(formula: Expression, evaluator: Evaluator) -> list[_Column]:
    columns: list[_Column] = []
    for node in formula.coordinates():
        columns += _columns(evaluator.variable(node), f"{_COORDINATE}{node.text}", evaluator)
        found = len(columns[-1].values)
        expected = len(columns[0].values)
        if found != expected:
            raise node.error(f"this has {found:,} values, but the terms before have {expected:,}")
    return columns


def _columns_of_matrix(matrix: np.ndarray, name: str, given: Sequence[str] | None) -> list[_Column]:
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a vector or a matrix; its shape is {matrix.shape}")
    columns = []
    for position, values in enumerate(matrix.T):
        if given and given[position]:
            own_name = f"{_COORDINATE}{given[position]}"
        else:
            own_name = f"column {position + 1} of {name}"
        columns.append(_column(values, own_name))
    return columns


def _column(values: np.ndarray, name: str) -> _Column:
    """Bring a vector into one of NumPy's own types for numbers or text."""
    dated = time_kind(values)
    if dated:
        return _Column(name, as_days(values), dated)
    if values.dtype != object:
        return _Column(name, values)
    missing = np.flatnonzero(pd.isna(values))
    if missing.size:
        raise ValueError(f"{name} is missing in {name_rows(missing)}")
    inferred = np.array(values.tolist())
    return _Column(name, inferred.astype(str) if inferred.dtype == object else inferred)


def _stacked(columns: list[_Column]) -> np.ndarray:
    if len(columns) == 1:
        return np.ascontiguousarray(columns[0].values)
    return np.column_stack([column.values for column in columns])

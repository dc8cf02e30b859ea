"""One covariate of a formula: how it is read, and which columns it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from _fieldquake.text import name_rows
from ngmepy.formula.design.contrast_calls import ContrastCall
from ngmepy.formula.design.entries import Entries
from ngmepy.formula.design.saved import Json, plain
from ngmepy.formula.errors import FormulaError
from ngmepy.formula.r.contrasts import Contrasts, contrasts, numbered
from ngmepy.formula.r.deparse import deparse
from ngmepy.formula.r.evaluator import Evaluator, Expression, marking
from ngmepy.formula.r.factors import drop_levels, known_codes
from ngmepy.formula.r.syntax import Node, parse
from ngmepy.formula.r.values import (
    Label,
    Value,
    as_factor,
    as_text,
    column_names,
    describe,
    label,
    mode,
    real,
    vector,
)

Rows = np.ndarray | None
"""The positions of the rows in use, or None for all of them."""

Column: TypeAlias = np.ndarray | pd.Categorical
"""A covariate's values: floats in a vector or a matrix, or a factor."""


def read_column(value: Value, name: str, n_rows: int, rows: Rows) -> Column:
    """Return a covariate's `rows`, having checked that none is missing."""
    if value is None or callable(value) or isinstance(value, Expression):
        raise FormulaError(f"{name} is {describe(value)}, not a column of the data")
    column = value if isinstance(value, pd.Categorical) else vector(value)
    if len(column) != n_rows:
        raise FormulaError(f"{name} has length {len(column):,}, but there are {n_rows:,} rows")
    if rows is not None:
        column = column[rows]
    if isinstance(column, pd.Categorical) or mode(column) != "numeric":
        if column.shape[1:] > (1,):
            raise FormulaError(f"the matrix {name} must be numeric")
        column = as_factor(column)
        missing = column.isna()
    else:
        column = real(column)
        missing = ~np.isfinite(column)
    if missing.any():
        found = np.unique(np.nonzero(missing)[0])
        where = found if rows is None else rows[found]
        raise FormulaError(f"{name} is missing or infinite in {name_rows(where)}")
    return column


def read_labels(value: Value, name: str, n_rows: int) -> np.ndarray:
    """Return a column of any type as text, having checked it as `read_column` does."""
    if not isinstance(value, pd.Categorical) and np.ndim(value) == 1:
        value = as_factor(value, sort=False)  # long integers would lose digits as floats
    column = read_column(np.atleast_1d(value) if np.isscalar(value) else value, name, n_rows, None)
    if column.shape[1:] > (1,):
        raise FormulaError(f"{name} must be one column, which holds each row's level")
    factor = as_factor(column, sort=False)
    return as_text(factor.categories)[factor.codes]


@dataclass(eq=False)
class Variable:
    """A covariate as the training data had it.

    Where a method takes `all_levels`, a factor has one column for each level if that is true, and
    its contrasts otherwise.

    Attributes
    ----------
    node : Node
    levels : list, optional
        Of a factor; None for numbers.
    ordered : bool
    suffixes : sequence of str
        For numbers, what each column adds to the name.
    contrasts : Contrasts, optional
        None for R's default, in which each level but the first has a column.
    """

    node: Node
    levels: list[Label] | None = None
    ordered: bool = False
    suffixes: Sequence[str] = ("",)
    contrasts: Contrasts | None = None

    @cached_property
    def name(self) -> str:
        """The text as R writes it."""
        return deparse(self.node)

    @property
    def is_factor(self) -> bool:
        """Whether the columns stand for levels."""
        return self.levels is not None

    def learn(self, recorder: Evaluator, n_rows: int, rows: Rows) -> np.ndarray:
        """Take the levels or columns from the training data, and return what `encode` would."""
        call = ContrastCall.read(self.node)
        value = recorder.variable(call.factor if call else self.node)
        with marking(self.node):
            column = read_column(value, self.name, n_rows, rows)
            if call:
                column = as_factor(column)
                self._learn_levels(column, value)
                self.contrasts = call.contrasts(recorder.scope, self._labels, self.ordered)
            elif isinstance(column, pd.Categorical):
                self._learn_levels(column, value)
                self.contrasts = self._default_contrasts()
            elif column.shape[1:] > (1,):
                self.suffixes = column_names(value) or numbered(column.shape[1])
            return self._encoded(column)

    def encode(self, replayer: Evaluator, n_rows: int, rows: Rows) -> np.ndarray:
        """Return the position of each row's level, or a matrix of the numbers."""
        call = ContrastCall.read(self.node)
        value = replayer.variable(call.factor if call else self.node)
        with marking(self.node):
            return self._encoded(read_column(value, self.name, n_rows, rows))

    def width(self, all_levels: bool) -> int:
        """Return the number of columns."""
        if self.levels is None:
            return len(self.suffixes)
        if all_levels:
            return len(self.levels)
        return len(self.contrasts.suffixes) if self.contrasts else len(self.levels) - 1

    def names(self, all_levels: bool) -> list[str]:
        """Return the names of the columns."""
        if self.levels is None:
            suffixes = self.suffixes
        elif all_levels:
            suffixes = self._labels
        else:
            suffixes = self.contrasts.suffixes if self.contrasts else self._labels[1:]
        return [self.name + suffix for suffix in suffixes]

    def entries(self, encoded: np.ndarray, all_levels: bool) -> Entries:
        """Return the columns at the rows that `encode` read."""
        if self.levels is None:
            return Entries.of_numbers(encoded)
        if all_levels:
            return Entries.of_levels(encoded, len(self.levels))
        if self.contrasts:
            return Entries.of_levels(encoded, len(self.levels), self.contrasts.matrix)
        return Entries.of_levels_but_first(encoded, len(self.levels))

    def to_dict(self) -> Json:
        """Return the variable in the types of JSON."""
        saved: Json = {
            "text": self.node.text,
            "levels": self.levels,
            "ordered": self.ordered,
            "suffixes": list(self.suffixes),
        }
        if self.contrasts and ContrastCall.read(self.node):
            matrix = self.contrasts.matrix.tocoo()
            saved["contrasts"] = {
                "rows": matrix.row.tolist(),
                "columns": matrix.col.tolist(),
                "values": matrix.data.tolist(),
                "suffixes": self.contrasts.suffixes,
            }
        return saved

    @classmethod
    def from_dict(cls, saved: Json) -> "Variable":
        """Restore what `to_dict` returned."""
        variable = cls(parse(saved["text"]), saved["levels"], saved["ordered"], saved["suffixes"])
        chosen = saved.get("contrasts")
        if chosen is None:
            variable.contrasts = variable._default_contrasts()
        else:
            shape = len(saved["levels"]), len(chosen["suffixes"])
            places = chosen["rows"], chosen["columns"]
            matrix = sparse.csr_array((chosen["values"], places), shape)
            variable.contrasts = Contrasts(matrix, chosen["suffixes"])
        return variable

    @property
    def _labels(self) -> list[str]:
        return [label(level) for level in self.levels or []]

    def _default_contrasts(self) -> Contrasts | None:
        return contrasts("poly", self._labels) if self.ordered else None

    def _learn_levels(self, column: pd.Categorical, value: Value) -> None:
        is_logical = column.categories.inferred_type == "boolean"
        if is_logical and not isinstance(value, pd.Categorical):
            self.levels = [False, True]  # as in R, even if only one of them occurs
        else:
            self.levels = [plain(level) for level in drop_levels(column).categories.tolist()]
        self.ordered = bool(column.ordered)
        if len(self.levels) < 2:
            raise FormulaError(
                f"the factor {self.name} needs two or more levels, but has only {self.levels}"
            )

    def _encoded(self, column: Column) -> np.ndarray:
        if self.levels is not None:
            return known_codes(as_factor(column, sort=False), self.levels, self.name)
        if isinstance(column, pd.Categorical):
            raise FormulaError(f"{self.name} was numeric in the fit, but is not in these data")
        matrix = column if column.ndim == 2 else column[:, None]
        if matrix.shape[1] != len(self.suffixes):
            raise FormulaError(
                f"{self.name} has {matrix.shape[1]} columns, but had {len(self.suffixes)}"
            )
        return matrix

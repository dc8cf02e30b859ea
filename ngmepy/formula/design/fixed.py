"""The fixed part of a model: plain terms, ``fe()`` terms, offsets and smooths' unpenalised part."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.names import suggest
from _fieldquake.text import name_rows
from ngmepy.formula.design.entries import Entries, side_by_side
from ngmepy.formula.design.matrix import ModelMatrix
from ngmepy.formula.design.memory import Functions, Memory, Recorder, Replayer
from ngmepy.formula.design.parts import Call, Formula
from ngmepy.formula.design.saved import Json, plain, restoring
from ngmepy.formula.design.smooth_calls import split_smooths
from ngmepy.formula.design.smooths import Smooth
from ngmepy.formula.design.variable import Rows, read_column
from ngmepy.formula.errors import MAX_COLUMNS, FormulaError, check_size
from ngmepy.formula.r.deparse import deparse
from ngmepy.formula.r.evaluator import Evaluator, Expression, marking
from ngmepy.formula.r.expansion import Terms, expand
from ngmepy.formula.r.factors import drop_levels, known_codes
from ngmepy.formula.r.scope import Scope
from ngmepy.formula.r.syntax import Node, parse
from ngmepy.formula.r.values import Label, Value, as_factor, label, level_codes


@dataclass(eq=False)
class _Block:
    """The columns of the plain terms or of one ``fe()``, which are zero outside its groups."""

    matrix: ModelMatrix
    which: list[int] | None  # positions in FixedEffects.groups; None for all rows


@dataclass(eq=False)
class FixedEffects:
    """How the fixed part of a formula was encoded, to be applied to new data.

    Examples
    --------
    >>> from ngmepy.formula import parse_formula
    >>> formula = parse_formula('y ~ 1 + fe(~ 0 + x, which_group = "rain")')
    >>> data = pd.DataFrame({"x": [1.0, 2.0, 3.0]})
    >>> effects, X = FixedEffects.fit(formula, Scope(data), 3, ["heat", "rain", "rain"])
    >>> effects.names, X.toarray().tolist()
    (['(Intercept)', 'x_rain'], [[1.0, 0.0], [1.0, 2.0], [1.0, 3.0]])
    """

    blocks: list[_Block]
    groups: list[Label]  # of the training data, where an fe() term needs them
    offsets: list[Node]
    memory: Memory  # of the offsets
    smooths: list[Smooth] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        formula: Formula,
        scope: Scope,
        n_rows: int,
        group: ArrayLike | None = None,
        observed: np.ndarray | None = None,
    ) -> tuple["FixedEffects", sparse.csr_array]:
        """Learn the encoding from the training data.

        Parameters
        ----------
        formula : Formula
        scope : Scope
        n_rows : int
            The length that every covariate must have.
        group : array_like, optional
            Each row's label, for the ``which_group`` of ``fe()`` terms.
        observed : ndarray of bool, optional
            The rows with a response, from which the smooths take their bases.

        Returns
        -------
        effects : FixedEffects
        X : csr_array
            The columns of the plain terms, then those of each ``fe()`` and of each smooth. Its
            rank is not checked.
        """
        # As in R, an offset that is written twice counts once.
        offsets = {deparse(node): node for node in formula.fixed.special["offset"]}
        effects = cls([], [], list(offsets.values()), Memory())
        plain_terms, calls = split_smooths(formula.fixed, scope)
        entries = effects._learn_block(plain_terms, None, scope, n_rows, None)
        for node in formula.fixed.special["fe"]:
            terms, which_group = _read_fe(Call(node), scope)
            which, rows = effects._learn_rows(which_group, scope, n_rows, group)
            entries += effects._learn_block(terms, which, scope, n_rows, rows)
        X = side_by_side(entries, n_rows)
        rows = np.ones(n_rows, bool) if observed is None else observed
        splines = [call for call in calls if not call.is_random_effect]
        effects.smooths = [Smooth.fit(call, scope, n_rows, rows) for call in splines]
        check_size(len(effects.names), MAX_COLUMNS, "columns in the design matrix")
        effects._sum_offsets(Recorder(scope, n_rows, effects.memory), n_rows)
        return effects, _beside(X, [smooth.columns() for smooth in effects.smooths])

    @cached_property
    def names(self) -> list[str]:
        """The names of the columns."""
        names = [name + self._suffix(block) for block in self.blocks for name in block.matrix.names]
        return names + [name for smooth in self.smooths for name in smooth.names]

    @property
    def terms(self) -> dict[str, slice]:
        """The columns of each term, by its name."""
        terms = {}
        first = 0
        for block in self.blocks:
            for name, width in block.matrix.widths.items():
                terms[name + self._suffix(block)] = slice(first, first + width)
                first += width
        for smooth in self.smooths:
            for part in smooth.parts:
                width = sum(name is not None for name in part.columns)
                terms[part.name] = slice(first, first + width)
                first += width
        return terms

    def _suffix(self, block: _Block) -> str:
        return "".join(f"_{label(self.groups[code])}" for code in block.which or [])

    def transform(
        self, scope: Scope, n_rows: int, group: ArrayLike | None = None
    ) -> sparse.csr_array:
        """Return X for new data, with the levels and constants of the training data."""
        if self.groups:
            codes = known_codes(_group_factor(group, n_rows), self.groups, "group")
        entries: list[Entries] = []
        for block in self.blocks:
            if block.which is None:
                entries += block.matrix.entries(scope, n_rows, None)
                continue
            rows = np.flatnonzero(np.isin(codes, block.which))
            if rows.size:
                terms = block.matrix.entries(scope, n_rows, rows)
                entries += [term.spread(rows, n_rows) for term in terms]
            else:  # the covariates of a group without rows need not be given
                entries.append(Entries.of_zeros(len(block.matrix.names)))
        of_smooths = [smooth.columns(smooth.inputs(scope, n_rows)) for smooth in self.smooths]
        return _beside(side_by_side(entries, n_rows), of_smooths)

    def offset(self, scope: Scope, n_rows: int) -> np.ndarray:
        """Return the sum of the ``offset()`` terms in each row of new data: zeros if none."""
        return self._sum_offsets(Replayer(scope, self.memory), n_rows)

    def training_offset(self, scope: Scope, n_rows: int) -> np.ndarray:
        """Return the sum of the ``offset()`` terms in each row of the training data."""
        return self._sum_offsets(Evaluator(scope), n_rows)

    def to_dict(self) -> Json:
        """Return the encoding in the types of JSON."""
        return {
            "blocks": [
                {"matrix": block.matrix.to_dict(), "which": block.which} for block in self.blocks
            ],
            "groups": self.groups,
            "offsets": [node.text for node in self.offsets],
            "memory": self.memory.to_dict(),
            "smooths": [smooth.to_dict() for smooth in self.smooths],
        }

    @classmethod
    def from_dict(cls, saved: Json, functions: Functions | None = None) -> "FixedEffects":
        """Restore what `to_dict` returned; `functions` is as in `ModelMatrix.from_dict`."""
        with restoring():
            blocks = [
                _Block(ModelMatrix.from_dict(block["matrix"], functions), block["which"])
                for block in saved["blocks"]
            ]
            offsets = [parse(text) for text in saved["offsets"]]
            memory = Memory.from_dict(saved["memory"], functions)
            smooths = [Smooth.from_dict(each, functions) for each in saved.get("smooths", [])]
            effects = cls(blocks, list(saved["groups"]), offsets, memory, smooths)
            effects.names  # noqa: B018 (checks the blocks against the groups)
        return effects

    def _learn_block(
        self, terms: Terms, which: list[int] | None, scope: Scope, n_rows: int, rows: Rows
    ) -> list[Entries]:
        """Add a block that applies to `rows`, and return its terms in all rows."""
        matrix, entries = ModelMatrix.learn(terms, scope, n_rows, rows)
        self.blocks.append(_Block(matrix, which))
        return entries if rows is None else [term.spread(rows, n_rows) for term in entries]

    def _learn_rows(
        self, which_group: Expression | None, scope: Scope, n_rows: int, group: ArrayLike | None
    ) -> tuple[list[int] | None, Rows]:
        """Return the positions of the groups that an ``fe()`` names, and their rows."""
        wanted = None if which_group is None else which_group.evaluate(scope)
        if which_group is None or wanted is None:
            return None, None
        with marking(which_group.node):
            labels = drop_levels(_group_factor(group, n_rows))
            self.groups = [plain(level) for level in labels.categories.tolist()]
            which = self._find_groups(wanted)
        return which, np.flatnonzero(np.isin(labels.codes, which))

    def _find_groups(self, wanted: Value) -> list[int]:
        labels = as_factor(wanted)
        codes = level_codes(labels, self.groups)
        if not codes.size:
            raise FormulaError("which_group names no group")
        if (codes < 0).any():
            unknown = label(labels[int(codes.argmin())])
            advice = suggest(unknown, map(label, self.groups))
            raise FormulaError(f"no row is in the group {unknown!r}; {advice}")
        return list(dict.fromkeys(codes.tolist()))

    def _sum_offsets(self, evaluator: Evaluator, n_rows: int) -> np.ndarray:
        total = np.zeros(n_rows)
        for node in self.offsets:
            with marking(node):
                column = read_column(evaluator.variable(node), deparse(node), n_rows, None)
                if isinstance(column, pd.Categorical) or column.size != n_rows:
                    raise FormulaError("an offset is one number for each row")
            total += column.ravel()
        return total


def _beside(X: sparse.csr_array, others: list[sparse.csr_array]) -> sparse.csr_array:
    return sparse.hstack([X, *others], format="csr") if others else X


def _read_fe(call: Call, scope: Scope) -> tuple[Terms, Expression | None]:
    """Return the terms of an ``fe()`` and its ``which_group``."""
    given = call.matched(("formula", "which_group"), ("which",))
    if "which" in given and "which_group" in given:
        raise call.error("which is short for which_group; give only one")
    if "formula" not in given:
        raise call.error('expected fe(~ terms, which_group = "label")')
    formula = given["formula"].evaluate(scope)
    if isinstance(formula, str):
        formula = Expression(formula)
    if not isinstance(formula, Expression):
        raise given["formula"].error("expected a one-sided formula, such as ~ x + z")
    return expand(formula.right_side()).plain(), given.get("which_group") or given.get("which")


def _group_factor(group: ArrayLike | None, n_rows: int) -> pd.Categorical:
    if group is None:
        raise FormulaError("which_group needs group=, the label of each row")
    labels = as_factor(group)
    if len(labels) != n_rows:
        raise FormulaError(f"group has length {len(labels):,}, but there are {n_rows:,} rows")
    if labels.isna().any():
        raise FormulaError(f"group is missing in {name_rows(np.flatnonzero(labels.isna()))}")
    return labels

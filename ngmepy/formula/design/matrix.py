"""The model matrix of a list of terms, with R's contrasts, column order and names."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ngmepy.formula.design.entries import Entries, interaction, side_by_side
from ngmepy.formula.design.memory import Functions, Memory, Recorder, Replayer
from ngmepy.formula.design.saved import Json, restoring
from ngmepy.formula.design.variable import Rows, Variable
from ngmepy.formula.errors import MAX_CELLS, MAX_COLUMNS, FormulaError, check_size
from ngmepy.formula.r.evaluator import Expression
from ngmepy.formula.r.expansion import Terms, expand
from ngmepy.formula.r.scope import Scope

Coding = list[tuple[int, bool]]
"""The variables of one term, each with whether it has a column for all its levels."""


@dataclass(eq=False)
class ModelMatrix:
    """How a one-sided formula was encoded, to be applied to new data.

    Examples
    --------
    >>> data = pd.DataFrame({"x": [1.0, 2.0, 3.0], "a": ["lo", "hi", "lo"]})
    >>> encoding, X = ModelMatrix.fit(Expression("~ a + scale(x)"), Scope(data), 3)
    >>> encoding.transform(Scope(pd.DataFrame({"x": [5.0], "a": ["lo"]})), 1)
       (Intercept)  alo  scale(x)
    0          1.0  1.0       3.0
    """

    variables: dict[int, Variable]
    codings: list[Coding]  # the intercept is the term without variables
    memory: Memory

    @classmethod
    def fit(
        cls, expression: Expression, scope: Scope, n_rows: int
    ) -> tuple["ModelMatrix", pd.DataFrame]:
        """Return the encoding of a one-sided formula, and R's ``model.matrix`` of it."""
        terms = expand(expression.right_side()).plain()
        encoding, entries = cls.learn(terms, scope, n_rows, None)
        return encoding, encoding._frame(entries, n_rows)

    def transform(self, scope: Scope, n_rows: int) -> pd.DataFrame:
        """Return the matrix of new data, with the levels and constants of the training data."""
        return self._frame(self.entries(scope, n_rows, None), n_rows)

    def sparse(self, scope: Scope, n_rows: int) -> csr_array:
        """Return the values of `transform` as a sparse matrix."""
        return side_by_side(self.entries(scope, n_rows, None), n_rows)

    @classmethod
    def learn(
        cls, terms: Terms, scope: Scope, n_rows: int, rows: Rows
    ) -> tuple["ModelMatrix", list[Entries]]:
        """Return the encoding of `terms` in `rows` of the training data, and each term there."""
        memory = Memory()
        recorder = Recorder(scope, n_rows, memory)
        used = sorted(set().union(*terms.terms))
        variables = {index: Variable(terms.variables[index]) for index in used}
        encoded = {index: variables[index].learn(recorder, n_rows, rows) for index in used}
        factors = {index for index in used if variables[index].is_factor}
        encoding = cls(variables, _codings(terms, factors), memory)
        encoding._check_width()
        return encoding, encoding._terms(encoded)

    def entries(self, scope: Scope, n_rows: int, rows: Rows) -> list[Entries]:
        """Return each term in `rows` of new data."""
        replayer = Replayer(scope, self.memory)
        encoded = {
            index: variable.encode(replayer, n_rows, rows)
            for index, variable in self.variables.items()
        }
        return self._terms(encoded)

    @cached_property
    def names(self) -> list[str]:
        """The names of the columns; within a term, the first variable varies fastest."""
        names = []
        for coding in self.codings:
            parts = [self.variables[index].names(all_levels) for index, all_levels in coding]
            for choice in itertools.product(*reversed(parts)):
                names.append(":".join(reversed(choice)) or "(Intercept)")
        return names

    @property
    def widths(self) -> dict[str, int]:
        """The number of columns of each term, by its name."""
        return {self._name(coding): self._width(coding) for coding in self.codings}

    def to_dict(self) -> Json:
        """Return the encoding in the types of JSON."""
        return {
            "variables": [
                {"index": index, **variable.to_dict()} for index, variable in self.variables.items()
            ],
            "terms": [[list(part) for part in coding] for coding in self.codings],
            "memory": self.memory.to_dict(),
        }

    @classmethod
    def from_dict(cls, saved: Json, functions: Functions | None = None) -> "ModelMatrix":
        """Restore what `to_dict` returned.

        The result runs R's basics, NumPy's ufuncs and `functions`, and nothing else, whatever
        the saved text says.
        """
        with restoring():
            variables = {each["index"]: Variable.from_dict(each) for each in saved["variables"]}
            codings = [[tuple(part) for part in coding] for coding in saved["terms"]]
            encoding = cls(variables, codings, Memory.from_dict(saved["memory"], functions))
            encoding._check_width()
        return encoding

    def _terms(self, encoded: Mapping[int, np.ndarray]) -> list[Entries]:
        terms = []
        for coding in self.codings:
            parts = [
                self.variables[index].entries(encoded[index], all_levels)
                for index, all_levels in coding
            ]
            terms.append(interaction(parts))
        return terms

    def _name(self, coding: Coding) -> str:
        return ":".join(self.variables[index].name for index, _ in coding) or "(Intercept)"

    def _width(self, coding: Coding) -> int:
        return math.prod(self.variables[index].width(all_levels) for index, all_levels in coding)

    def _check_width(self) -> None:
        total = sum(map(self._width, self.codings))
        if total > MAX_COLUMNS:
            widest = max(self.codings, key=self._width)
            raise FormulaError(
                f"the design matrix has {total:,} columns, {self._width(widest):,} of them from "
                f"{self._name(widest)}; the limit is {MAX_COLUMNS:,}"
            )

    def _frame(self, terms: list[Entries], n_rows: int) -> pd.DataFrame:
        check_size(n_rows * len(self.names), MAX_CELLS, "entries in the design matrix")
        return pd.DataFrame(side_by_side(terms, n_rows).toarray(), columns=self.names, copy=False)


def _codings(terms: Terms, factors: set[int]) -> list[Coding]:
    """Decide for each factor in each term between its contrasts and all its levels.

    R's rule is that a factor gets contrasts if the term without it is part of an earlier term,
    and otherwise all levels. The empty term always counts as earlier, except that in a model
    without an intercept the first factor takes the intercept's place (Chambers and Hastie, 1992,
    Statistical Models in S, chapter 2).
    """
    codings: list[Coding] = [[]] if terms.intercept else []
    terms_with: dict[int, set[int]] = {index: set() for index in range(len(terms.variables))}
    has_constant = terms.intercept
    for position, term in enumerate(terms.terms):
        coding = []
        for index in term:
            if index not in factors:
                coding.append((index, False))
                continue
            holding_the_rest = [terms_with[other] for other in term if other != index]
            rest_is_earlier = not holding_the_rest or bool(set.intersection(*holding_the_rest))
            coding.append((index, not (rest_is_earlier and has_constant)))
            has_constant = True
        for index in term:
            terms_with[index].add(position)
        codings.append(coding)
    return codings

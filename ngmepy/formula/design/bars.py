"""Random effects as lme4 writes them: ``(1 | g)``, ``(1 + x || g)``, ``(1 | a / b)``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ngmepy.formula.design.entries import side_by_side
from ngmepy.formula.design.matrix import ModelMatrix
from ngmepy.formula.design.memory import Functions, Memory, Recorder, Replayer
from ngmepy.formula.design.saved import Json, restoring
from ngmepy.formula.design.variable import read_labels
from ngmepy.formula.errors import MAX_EFFECTS
from ngmepy.formula.r.deparse import deparse
from ngmepy.formula.r.evaluator import Evaluator, marking
from ngmepy.formula.r.expansion import Terms, expand
from ngmepy.formula.r.scope import Scope
from ngmepy.formula.r.syntax import Node, parse


class Grouping(NamedTuple):
    """All the random effects of one grouping factor, before any data are read.

    Attributes
    ----------
    name : str
    node : Node
        Where it is first written.
    factors : list of Node
        The variables whose combinations are the levels.
    blocks : list of Terms
        The covariates. Effects in different blocks are independent.
    """

    name: str
    node: Node
    factors: list[Node]
    blocks: list[Terms]


def read_bars(bars: Sequence[Node]) -> list[Grouping]:
    """Return the grouping factors of these bars, each with the effects of all that name it."""
    groupings: dict[frozenset[str], Grouping] = {}
    for bar in bars:
        left, right = bar.args
        covariates = expand(left).plain()
        if not (covariates.intercept or covariates.terms):
            raise left.error("there is no effect before the bar; write 1 for an intercept")
        blocks = [covariates] if bar.value == "|" else _each_alone(covariates)
        for factors in _grouping_factors(right):
            names = [each.value if each.kind == "name" else deparse(each) for each in factors]
            new = Grouping(":".join(names), bar, factors, [])
            groupings.setdefault(frozenset(names), new).blocks.extend(blocks)
    return list(groupings.values())


def _each_alone(covariates: Terms) -> list[Terms]:
    """Split ``1 + x + z`` into ``1``, ``0 + x`` and ``0 + z``, as lme4 reads a double bar."""
    others = [Terms(covariates.variables, [term], intercept=False) for term in covariates.terms]
    return [Terms(), *others] if covariates.intercept else others


def _grouping_factors(node: Node) -> list[list[Node]]:
    """Expand what follows a bar. As in lme4, ``a / b`` is ``a`` and ``b:a``."""
    if node.kind == "(":
        return _grouping_factors(node.args[0])
    if node.kind in ("sum", "unary", "literal", "binary"):
        if node.kind != "binary" or node.value not in (":", "/"):
            raise node.error(
                "a grouping factor is a variable, a:b or a/b; crossed factors are written "
                "(1 | a) + (1 | b), and arithmetic goes inside I()"
            )
        outer, inner = map(_grouping_factors, node.args)
        if node.value == "/":
            return [*outer, *(factors + outer[-1] for factors in inner)]
        if len(outer) > 1 or len(inner) > 1:
            raise node.error("':' joins single factors; write a:b/c or a/b:c without brackets")
        return [outer[0] + inner[0]]
    return [[node]]


class Levels(NamedTuple):
    """Each row's level as text, and its covariates."""

    labels: np.ndarray
    covariates: np.ndarray


@dataclass(eq=False)
class RandomEffects:
    """How a `Grouping` was encoded, to be applied to new data. These may have new levels."""

    factors: list[Node]
    memory: Memory
    blocks: list[ModelMatrix]

    @classmethod
    def fit(cls, grouping: Grouping, scope: Scope, n_rows: int) -> tuple["RandomEffects", Levels]:
        """Return the encoding, and the levels and covariates of the training data."""
        learnt = [ModelMatrix.learn(terms, scope, n_rows, None) for terms in grouping.blocks]
        effects = cls(grouping.factors, Memory(), [matrix for matrix, _ in learnt])
        effects._check_names(grouping)
        labels = effects._labels(Recorder(scope, n_rows, effects.memory, new_labels=True), n_rows)
        if (labels == labels[0]).all():
            raise grouping.node.error(f"{grouping.name} has one level, and a variance needs more")
        covariates = side_by_side([term for _, terms in learnt for term in terms], n_rows)
        return effects, Levels(labels, covariates.toarray())

    def transform(self, scope: Scope, n_rows: int) -> Levels:
        """Return the levels and covariates of new data."""
        terms = [term for block in self.blocks for term in block.entries(scope, n_rows, None)]
        labels = self._labels(Replayer(scope, self.memory), n_rows)
        return Levels(labels, side_by_side(terms, n_rows).toarray())

    def to_dict(self) -> Json:
        """Return the encoding in the types of JSON."""
        return {
            "factors": [node.text for node in self.factors],
            "memory": self.memory.to_dict(),
            "blocks": [block.to_dict() for block in self.blocks],
        }

    @classmethod
    def from_dict(cls, saved: Json, functions: Functions | None) -> "RandomEffects":
        """Restore what `to_dict` returned; `functions` is as in `ModelMatrix.from_dict`."""
        with restoring():
            return cls(
                [parse(text) for text in saved["factors"]],
                Memory.from_dict(saved["memory"], functions),
                [ModelMatrix.from_dict(block, functions) for block in saved["blocks"]],
            )

    def _check_names(self, grouping: Grouping) -> None:
        names = pd.Index([name for block in self.blocks for name in block.names])
        if len(names) > MAX_EFFECTS:
            raise grouping.node.error(
                f"each level of {grouping.name} has {len(names):,} effects, and the limit is "
                f"{MAX_EFFECTS}; for an effect of each level of a factor b, write (1 | a:b)"
            )
        if names.has_duplicates:
            raise grouping.node.error(
                f"the effect {names[names.duplicated()][0]} of {grouping.name} is given twice; "
                "a second bar leaves the intercept out, as in (0 + x | g)"
            )

    def _labels(self, evaluator: Evaluator, n_rows: int) -> np.ndarray:
        columns = []
        for node in self.factors:
            with marking(node):
                columns.append(read_labels(evaluator.variable(node), deparse(node), n_rows))
        if len(columns) == 1 or not n_rows:
            return columns[0]
        # Escaping keeps "a:b" with "c" apart from "a" with "b:c".
        joined, *others = (np.strings.replace(each, ":", "\\:") for each in columns)
        for labels in others:
            joined = np.strings.add(np.strings.add(joined, ":"), labels)
        return joined

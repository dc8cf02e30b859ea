"""How the map, group, replicate and subset of a term follow from the data.

Each is read through a `Recorder` when the model is fitted. What that remembers is the argument's
*source*, which is saved with the term and gives the argument on new data.
"""

from typing import Any

import numpy as np
import pandas as pd

from ngmepy.formula import Expression, ModelMatrix, Scope
from ngmepy.formula.design.bars import RandomEffects
from ngmepy.formula.design.memory import Functions, Memory, Recorder, Replayer
from ngmepy.formula.design.saved import Json, restoring
from ngmepy.formula.r.evaluator import Evaluator
from ngmepy.formula.r.syntax import python_name
from ngmepy.formula.r.values import Value
from ngmepy.model.maps import Map, MapLike
from ngmepy.model.problem import Term


class Sources:
    """Reads the arguments of one term that have an entry for each row.

    Attributes
    ----------
    saved : dict
        The source of each argument that can be found on new data, in the types of JSON.
    """

    def __init__(self, scope: Scope, n_rows: int | None) -> None:
        self.saved: dict[str, Json] = {}
        self._scope = scope
        self._n_rows = n_rows

    def map(self, value: MapLike, pair: bool) -> Map:
        """Return the map."""
        if isinstance(value, str):
            value = Expression(value)
        evaluator = self._evaluator()
        found = Map.read(value, evaluator, pair)
        self._keep("map", value, evaluator)
        return found

    def column(self, argument: str, value: Value) -> Value:
        """Return "group", "replicate", "subset" or "by" as given, or its value if it is R text."""
        evaluator = self._evaluator()
        found = _read_column(value, argument, evaluator)
        self._keep(argument, value, evaluator)
        return found

    def _evaluator(self) -> Evaluator:
        if self._n_rows is None:  # a term on its own is never asked about new data
            return Evaluator(self._scope)
        return Recorder(self._scope, self._n_rows, Memory(), new_labels=True)

    def _keep(self, argument: str, value: Value, recorder: Evaluator) -> None:
        if not (isinstance(value, Expression) and isinstance(recorder, Recorder)):
            return
        if recorder.inputs and not recorder.memory.row_dependent:
            self.saved[argument] = {
                "text": value.text,
                "inputs": list(recorder.inputs),
                "memory": recorder.memory.to_dict(),
            }


def at_new_rows(
    term: Term, argument: str, data: pd.DataFrame | None, functions: Functions | None
) -> Any:
    """Return a term's "map", "group", "replicate", "subset" or "by" on new data.

    Returns
    -------
    array, pair of arrays, or None
        None where the data do not determine it: they lack a variable, or it depended on the
        order of the training rows, or on a Python function that is not among `functions`.
    """
    source = (term.sources or {}).get(argument)
    if data is None or source is None:
        return None
    if isinstance(source, str):
        return _from_bare_text(term, argument, Expression(source), data)
    if "random_effects" in source:
        effects = RandomEffects.from_dict(source["random_effects"], functions)
        return tuple(effects.transform(Scope(data), len(data)))
    if "matrix" in source:
        matrix = ModelMatrix.from_dict(source["matrix"], functions).sparse(Scope(data), len(data))
        return matrix[:, source["column"]].toarray()
    with restoring():
        expression = Expression(source["text"])
        memory = Memory.from_dict(source["memory"], functions)
        inputs = list(source["inputs"])
    if not _has_columns(data, inputs) or None in memory.functions.values():
        return None
    return _read(term, argument, expression, Replayer(Scope(data), memory))


def _from_bare_text(term: Term, argument: str, source: Expression, data: pd.DataFrame) -> Any:
    """Read a source of a version 1 file. It holds no levels, so it must not need any."""
    if not _has_columns(data, source.variables):
        return None
    recorder = Recorder(Scope(data), len(data), Memory(), new_labels=True)
    found = _read(term, argument, source, recorder)
    return None if recorder.memory.levels else found


def _read(term: Term, argument: str, source: Expression, evaluator: Evaluator) -> Any:
    if argument == "map":
        return Map.read(source, evaluator, term.model.product).arrays_like(term.dated, term.name)
    found = _read_column(source, argument, evaluator)
    return np.array([found]) if np.isscalar(found) else found


def _read_column(value: Value, argument: str, evaluator: Evaluator) -> Value:
    if not isinstance(value, Expression):
        return evaluator.scope.rows.align(value, argument)
    found = evaluator.variable(value.node)
    data = evaluator.scope.data
    if isinstance(found, str) and data is not None and found in data:
        return evaluator.variable(Expression.of_name(found).node)
    return found


def _has_columns(data: pd.DataFrame, names: list[str] | tuple[str, ...]) -> bool:
    return all(name in data or python_name(name) in data for name in names)

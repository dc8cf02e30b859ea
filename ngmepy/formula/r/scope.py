"""Where the names in a formula are looked up."""

import copy
import math
import string
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType

import numpy as np
import pandas as pd

from _fieldquake.names import suggest
from ngmepy.formula.errors import FormulaError
from ngmepy.formula.r import (
    bases,  # noqa: F401 (they fill BUILTINS)
    contrasts,  # noqa: F401 (they fill BUILTINS)
    factors,  # noqa: F401 (they fill BUILTINS)
    mathematics,  # noqa: F401 (they fill BUILTINS)
    matrix_builtins,  # noqa: F401 (they fill BUILTINS)
    strings,  # noqa: F401 (they fill BUILTINS)
)
from ngmepy.formula.r.access import follow
from ngmepy.formula.r.builtin import BUILTINS, Builtin
from ngmepy.formula.r.syntax import python_name
from ngmepy.formula.r.tables import Data, RowOrder, as_frame
from ngmepy.formula.r.values import Value, from_python

Names = Mapping[str, Value]
Function = Callable[..., Value] | Builtin

_CONSTANTS = {
    "pi": math.pi,
    "T": True,
    "F": False,
    "letters": list(string.ascii_lowercase),
    "LETTERS": list(string.ascii_uppercase),
}
_PACKAGES = ("ngme2", "ngmepy", "fmesher", "base", "stats", "splines", "MASS")


class Scope:
    """The names that a formula can use: the data, `env`, `functions`, then R's basics.

    Parameters
    ----------
    data : DataFrame or dict, optional
        Its columns come first.
    env : mapping, optional
        The caller's variables.
    functions : mapping, optional
        The package's own names, which ``ngme2::name`` also reaches.

    Examples
    --------
    >>> Scope(None, {"max_edge": 0.5}).value("max.edge")
    0.5
    """

    def __init__(
        self, data: Data | None = None, env: Names | None = None, functions: Names | None = None
    ) -> None:
        self.data = as_frame(data)
        self.env = {} if env is None else env
        self.functions = {} if functions is None else functions
        self.rows = RowOrder(self.data)
        self._keeps_tables = False

    def keeping_tables(self) -> "Scope":
        """Return this scope for values that describe nodes and not rows, as a graph does.

        Their Series and data frames keep their own order and labels, whatever their length.
        """
        scope = copy.copy(self)
        scope._keeps_tables = True
        return scope

    def admit(self, value: object, name: str) -> Value:
        """Return an object of Python's as a value of R's, in the order of the rows."""
        if self._keeps_tables and isinstance(value, pd.Series | pd.DataFrame):
            return value
        return from_python(self.rows.align(value, name))

    def value(self, name: str) -> Value:
        """Return the variable `name`; an imported module, such as ``re``, hides nothing."""
        column = self._column(name)
        if column is not None:
            return from_python(column)
        modules = []
        for found in self._bindings(name, _CONSTANTS):
            if not isinstance(found, ModuleType):
                return self.admit(found, name)
            modules.append(found)
        if modules:
            return modules[0]
        raise FormulaError(f"there is no variable {name!r}; {self._advice_on_variable(name)}")

    def function(self, name: str) -> Function:
        """Return the function `name`, passing over whatever cannot be called."""
        if name == "f" and name in self.functions:  # a common name for the caller's own functions
            name = "ngme2::f"
        for found in self._bindings(name, BUILTINS):
            # Those of the math module take no vectors, so R's serve in their place.
            if getattr(found, "__module__", None) == "math" and name in BUILTINS:
                continue
            if isinstance(found, Builtin) or callable(found):
                return found
        raise FormulaError(f"there is no function {name!r}; {self._advice_on_function(name)}")

    def _column(self, name: str) -> pd.Series | None:
        if self.data is None or "::" in name:
            return None
        for spelling in (name, python_name(name)):
            if spelling in self.data:
                column = self.data[spelling]
                if isinstance(column, pd.DataFrame):
                    raise FormulaError(f"the data have several columns named {spelling!r}")
                return column
        return None

    def _bindings(self, qualified: str, basics: Names) -> Iterator[Value]:
        """Yield all that a name can mean outside the data, the nearest first."""
        package, _, name = qualified.rpartition("::")
        if package and package not in _PACKAGES:
            raise FormulaError(f"there is no package {package!r}; {suggest(package, _PACKAGES)}")
        places = [self.functions, basics] if package else [self.env, self.functions, basics]
        for place in places:
            for spelling in (name, python_name(name)):
                if spelling in place and not spelling.startswith("__"):
                    yield place[spelling]
        if not package:
            yield from self._dotted(name)

    def _dotted(self, name: str) -> Iterator[Value]:
        """Yield what a name means with Python's dots, as in ``np.log`` and ``mesh.n``."""
        first, *path = name.split(".")
        if not path or first not in self.env or first.startswith("__"):
            return
        start = self.env[first]
        # Beside a vector x, x.new is a misspelt variable rather than a missing attribute.
        if isinstance(start, np.ndarray | int | float | str) and not hasattr(start, path[0]):
            return
        yield follow(start, path)

    def _advice_on_variable(self, name: str) -> str:
        columns = [] if self.data is None else list(self.data)
        nearest = self._nearest(name, [*_CONSTANTS, *self._own_names(callables=False), *columns])
        if nearest:
            return nearest
        return f"in the data, {suggest(name, columns)}" if columns else "pass it in the data or env"

    def _advice_on_function(self, name: str) -> str:
        if name == "s":
            return "a smooth is a term of its own in the main formula, and takes groups in by="
        known = [*self.functions, *BUILTINS, *self._own_names(callables=True)]
        return self._nearest(name, known) or "pass it in env, or compute a column beforehand"

    def _own_names(self, callables: bool) -> list[str]:
        return [
            name
            for name, value in self.env.items()
            if not name.startswith("_") and callable(value) == callables
        ]

    @staticmethod
    def _nearest(name: str, known: list[str]) -> str | None:
        """Return a guess at a misspelt name, but never a list of all that is known."""
        advice = suggest(name.rpartition("::")[2], known)
        return advice if advice.endswith("?") else None

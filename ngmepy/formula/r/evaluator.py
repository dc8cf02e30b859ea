"""Evaluation of R expressions. Nothing here passes text to Python's own evaluator."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from _fieldquake.names import suggest
from ngmepy.formula.errors import FormulaError, check_size
from ngmepy.formula.r.access import member
from ngmepy.formula.r.arithmetic import BINARY, UNARY
from ngmepy.formula.r.builtin import Builtin, Items, Learnt
from ngmepy.formula.r.deparse import deparse, quote
from ngmepy.formula.r.expansion import expand
from ngmepy.formula.r.scope import Function, Scope
from ngmepy.formula.r.subscripts import ALL, element, subset
from ngmepy.formula.r.syntax import Node, parse, python_name
from ngmepy.formula.r.values import Value, size, to_python
from ngmepy.formula.r.vectors import make_list


class Expression:
    """R text that has been read but not evaluated.

    Examples
    --------
    >>> place = Expression("~ long + I(lat / 2)")
    >>> place.is_formula, place.variables
    (True, ('long', 'lat'))
    >>> [node.text for node in place.coordinates()]
    ['long', 'I(lat / 2)']
    """

    def __init__(self, text: str | Node) -> None:
        self.node = text if isinstance(text, Node) else parse(text)

    @classmethod
    def of_name(cls, name: str) -> "Expression":
        """Return the variable with this name, whatever characters it has."""
        return cls(quote(name, "`"))

    @property
    def text(self) -> str:
        """The text as written."""
        return self.node.text

    @property
    def is_formula(self) -> bool:
        """Whether this is a one-sided formula, such as ``~ long + lat``."""
        return self.node.kind == "unary" and self.node.value == "~"

    @property
    def variables(self) -> tuple[str, ...]:
        """The distinct names that it mentions, in order, other than those that it calls."""
        return tuple(dict.fromkeys(node.value for node in self.node.walk() if node.kind == "name"))

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and deparse(self.node) == deparse(other.node)

    def __hash__(self) -> int:
        return hash(deparse(self.node))

    def error(self, reason: str) -> FormulaError:
        """Return an error that marks this expression in the text that it came from."""
        return self.node.error(reason)

    def evaluate(self, scope: Scope) -> Value:
        """Return the value, in the forms that `evaluate` lists."""
        return to_python(Evaluator(scope).value(self.node))

    def right_side(self) -> Node:
        """Return what follows the tilde of a one-sided formula."""
        if not self.is_formula:
            raise self.error("expected a one-sided formula, such as ~ x + z")
        return self.node.args[0]

    def coordinates(self) -> list[Node]:
        """Return the terms of a formula of coordinates."""
        terms = expand(self.right_side()).plain()
        if not terms.terms or any(len(term) > 1 for term in terms.terms):
            raise self.error("expected coordinates joined by '+', such as ~ long + lat")
        return [terms.variables[index] for (index,) in terms.terms]


def evaluate(text: str, scope: Scope) -> Value:
    """Return the value of an R expression.

    Returns
    -------
    object
        A vector is a NumPy array, or a Python scalar if its length is one; a matrix is a 2-D
        array; a factor is a `pandas.Categorical`; a list is a list, or a dict if it has names, as
        is a named ``c()``; ``NULL`` is None; a one-sided formula is an `Expression`.

    Examples
    --------
    >>> evaluate("c(1:n, 1:n)^2", Scope(None, {"n": 2}))
    array([1., 4., 1., 4.])
    >>> evaluate('list(model = "ar1", rho = 1/2)', Scope())
    {'model': 'ar1', 'rho': 0.5}
    """
    return Expression(text).evaluate(scope)


class marking:
    """A context in which an error that has no place yet gets that of `node`."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, FormulaError):
            if error.source is None:
                raise self.node.error(error.reason) from None
        elif isinstance(error, Exception) and not isinstance(error, Warning):
            raise self.node.error(str(error) or type(error).__name__) from error


class Evaluator:
    """Evaluates nodes in a scope, and counts what they allocate.

    The last four methods are where the evaluators of `ngmepy.formula.design.memory` differ.
    """

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._n_created = 0

    def value(self, node: Node) -> Value:
        """Return the value of any node."""
        if node.kind == "literal":
            return node.value
        if node.kind == "empty":
            return ALL
        if node.is_tilde:
            return Expression(node)
        with marking(node):
            match node.kind:
                case "name":
                    return self.scope.value(node.value)
                case "call":
                    return self._call(node)
                case "sum":
                    return self._sum(node)
                case "$" | "[[":
                    return self._part(node)
            items = self._items(node)
            with np.errstate(all="ignore"):  # R gives NaN and Inf in silence
                return self._counted(_operate(node, items), items)

    def _items(self, node: Node) -> Items:
        """Return the value of each operand or argument, with its name if it has one."""
        tags = node.tags or [None] * len(node.args)
        return [(tag, self.value(arg)) for tag, arg in zip(tags, node.args, strict=True)]

    def _call(self, node: Node) -> Value:
        function = self.function(node)
        if not isinstance(function, Builtin) and getattr(function, "takes_tables", False):
            return self._call_python(function, self._tables(node))
        items = self._items(node)
        if not isinstance(function, Builtin):
            result = self._call_python(function, items)
            return self._counted(self.scope.admit(result, node.text), items)
        if function.names_symbols:
            items = _named_after_symbols(items, node)
        with np.errstate(all="ignore"):
            return self._counted(function.call(node.value, items, self.learnt(node)), items)

    def _tables(self, node: Node) -> Items:
        """Return the arguments of a model that takes tables of its own, such as a graph."""
        scope = self.scope
        self.scope = scope.keeping_tables()
        try:
            return self._items(node)
        finally:
            self.scope = scope

    def _call_python(self, function: Callable[..., Value], items: Items) -> Value:
        unnamed = []
        keywords = {}
        for tag, value in items:
            if tag is None:
                unnamed.append(self.argument(value))
            elif python_name(tag) in keywords:
                raise FormulaError(f"the argument {tag!r} is given twice")
            else:
                keywords[python_name(tag)] = self.argument(value)
        return function(*unnamed, **keywords)

    def _sum(self, node: Node) -> Value:
        total = self.value(node.args[0])
        for sign, arg in zip(node.tags[1:], node.args[1:], strict=True):
            operand = self.value(arg)
            with np.errstate(all="ignore"):
                total = BINARY[sign](total, operand)
        return total

    def _part(self, node: Node) -> Value:
        """Return ``x$name`` or ``x[[i]]``, which create nothing."""
        owner, *indices = (value for _, value in self._items(node))
        part = member(owner, node.value) if node.kind == "$" else element(owner, *indices)
        return self.scope.admit(part, node.text)

    def _counted(self, result: Value, items: Items) -> Value:
        """Return `result`, having counted how much larger it is than what it was made from."""
        largest = max((_n_values(value) for _, value in items), default=0)
        self._n_created += max(_n_values(result) - largest, 0)
        check_size(self._n_created)
        return result

    def variable(self, node: Node) -> Value:
        """Return a whole covariate, map or label, which has one entry for each row."""
        return self.value(node)

    def function(self, node: Node) -> Function:
        """Return the function that `node` calls."""
        return self.scope.function(node.value)

    def argument(self, value: Value) -> Value:
        """Return `value` as a Python function should get it."""
        return to_python(value)

    def learnt(self, node: Node) -> Learnt:
        """Return what the call at `node` has learnt from training data."""
        return {}


def _n_values(value: Value) -> int:
    """Return the size of a value. That of an object, such as a mesh, is that of its arrays."""
    if sparse.issparse(value):
        return value.nnz
    attributes = getattr(value, "__dict__", {}).values()
    arrays = [each for each in attributes if isinstance(each, np.ndarray | sparse.sparray)]
    return max(size(value), sum(array.size for array in arrays))


def _named_after_symbols(items: Items, call: Node) -> Items:
    """Name the unnamed arguments that are variables, as ``cbind(x)`` names its column "x"."""
    return [
        (arg.value if tag is None and arg.kind == "name" else tag, value)
        for (tag, value), arg in zip(items, call.args, strict=True)
    ]


def _operate(node: Node, items: Items) -> Value:
    """Apply an operator or a pair of brackets."""
    values = [value for tag, value in items if tag is None]
    match node.kind:
        case "(":
            return values[0]
        case "unary":
            return UNARY[node.value](*values)
        case "binary":
            if node.value not in BINARY:
                advice = suggest(node.value, [each for each in BINARY if each.startswith("%")])
                raise FormulaError(f"there is no operator {node.value}; {advice}")
            return BINARY[node.value](*values)
        case "[":
            options = {tag: value for tag, value in items if tag is not None}
            return subset(*values, **options)
        case "tuple":
            return tuple(make_list(items))
        case "dict":
            return make_list(items) or {}
    return make_list(items)

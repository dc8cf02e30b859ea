"""The arguments of ``s()``, as mgcv has them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from _fieldquake.checks import flag, numbers, one_of, whole
from ngmepy.formula.design.bars import Grouping
from ngmepy.formula.design.parts import Call
from ngmepy.formula.r.deparse import deparse
from ngmepy.formula.r.evaluator import Expression, marking
from ngmepy.formula.r.expansion import Terms
from ngmepy.formula.r.scope import Scope
from ngmepy.formula.r.syntax import Node
from ngmepy.formula.r.values import Value, is_textual
from ngmepy.formula.splines.basis import FAMILIES
from ngmepy.formula.splines.thin_plate import n_polynomials

MAX_K = 500
"""A smooth is dense, so a fit costs the rows times k squared. A finer one is better a field."""

MAX_ORDER = 4
"""Higher derivatives lose their penalty in rounding."""

PENALISED_BY_DEFAULT = {1: 8, 2: 27, 3: 100}
"""mgcv's number of functions beyond the polynomials, by the number of covariates."""

DEFAULT_K = 10
"""mgcv's k for the other bases."""

_ARGUMENTS = "k", "bs", "m", "by", "knots", "fx", "sp", "id", "xt", "pc"
_REFUSED = {
    "sp": "the smoothness is always estimated",
    "id": "each smooth has its own smoothness",
    "xt": "no basis takes further settings",
    "pc": "a smooth sums to zero over the data",
}
_OTHER_BASES = {
    "ts": 'bs = "tp", which shrinks to a line and not to zero',
    "cs": 'bs = "cr", which shrinks to a line and not to zero',
    "bs": 'bs = "ps"',
    "cp": 'bs = "cc"',
    "ds": 'bs = "tp" with m',
    "fs": 'f(x, model = "rw2", replicate = g)',
    "sz": "s(x) + s(x, by = ordered(g))",
    "gp": "f(x, model = matern())",
    "ad": 'f(x, model = "rw2", noise = noise_nig())',
    "mrf": "f(region, model = besag(graph))",
    "so": "f(~ x + y, model = matern(mesh, barrier = land))",
}
_TENSORS = "te", "ti", "t2"


class SmoothCall(NamedTuple):
    """An ``s()`` whose covariates have not been read; `options` holds the other arguments."""

    node: Node
    covariates: list[Node]
    by: Node | None
    options: dict[str, Value]

    @classmethod
    def read(cls, node: Node, scope: Scope) -> "SmoothCall":
        """Return the call, having refused what has no counterpart here."""
        covariates = [arg for tag, arg in zip(node.tags, node.args, strict=True) if tag is None]
        if not covariates:
            raise node.error("s() needs a covariate")
        given = Call(node).named(_ARGUMENTS)
        by = given.pop("by", None)
        options = {name: argument.evaluate(scope) for name, argument in given.items()}
        options = {name: value for name, value in options.items() if not _is_unset(value)}
        for name in options:
            with marking(given[name].node):
                _check_option(name, options[name])
        is_unset = by is None or (by.node.kind == "literal" and _is_unset(by.node.value))
        return cls(node, covariates, None if by is None or is_unset else by.node, options)

    @property
    def name(self) -> str:
        """As mgcv prints it, without the other arguments."""
        return f"s({','.join(map(deparse, self.covariates))})"

    @property
    def family(self) -> str:
        """mgcv's name of the basis."""
        return self.options.get("bs", "tp")

    @property
    def is_random_effect(self) -> bool:
        """Whether this is mgcv's way to write a bar."""
        return self.family == "re"

    def orders(self) -> list[int]:
        """Return m: the order of a thin plate's derivative, or the two orders of a P-spline."""
        d = len(self.covariates)
        most = max(PENALISED_BY_DEFAULT) if self.family == "tp" else 1
        if d > most:
            raise ValueError(f'bs = "{self.family}" takes at most {most} covariate(s)')
        m = self.options.get("m")
        if self.family == "tp":
            return [(d + 1) // 2 + 1 if m is None else whole(m, "m", d // 2 + 1, MAX_ORDER)]
        if self.family != "ps":
            if m is not None:
                raise ValueError(f'bs = "{self.family}" is cubic, and takes no m')
            return []
        pair = numbers(2 if m is None else m, "m")
        if len(pair) not in (1, 2):
            raise ValueError("m is the order of the spline, and then that of the differences")
        return [whole(pair[0], "m", 0, MAX_ORDER), whole(pair[-1], "m", 1, MAX_ORDER)]

    def size(self, n_distinct: int) -> int:
        """Return k, for data with this many distinct points."""
        orders = self.orders()
        default = DEFAULT_K
        if self.family == "tp":
            n_free = n_polynomials(orders[0], len(self.covariates))
            default = n_free + PENALISED_BY_DEFAULT[len(self.covariates)]
            least = n_free + 1
        elif self.family == "ps":
            least = max(orders[0] + 2, orders[1] + 1)
        else:
            least = 4 if self.family == "cc" else 3  # as in mgcv
        k = self.options.get("k", -1)
        is_default = np.ndim(k) == 0 and k == -1
        k = max(min(default, n_distinct), least) if is_default else whole(k, "k", least, MAX_K)
        if k > n_distinct:
            raise ValueError(f"k is {k}, but the data have only {n_distinct} distinct values")
        return k

    def knots(self) -> np.ndarray | None:
        """Return the user's knots, with a column for each covariate."""
        given = self.options.get("knots")
        if given is None:
            return None
        d = len(self.covariates)
        if np.shape(given)[1:] not in ([(d,)] if d > 1 else [(), (1,)]):
            raise ValueError(f"knots must have {d} column(s), one for each covariate")
        return numbers(given, "knots").reshape(-1, d)

    def as_grouping(self, scope: Scope) -> Grouping:
        """Return ``s(g, bs = "re")`` as ``(1 | g)``, and with a covariate x as ``(0 + x | g)``."""
        others = [name for name in self.options if name not in ("bs", "fx")]
        if others or self.by:
            raise self.node.error(f'bs = "re" takes no {others[0] if others else "by"}')
        factors = [node for node in self.covariates if is_textual(Expression(node).evaluate(scope))]
        if not factors:
            raise self.node.error('bs = "re" needs a factor; for numbered groups write (1 | g)')
        slopes = [node for node in self.covariates if node not in factors]
        block = Terms(slopes, [tuple(range(len(slopes)))], intercept=False) if slopes else Terms()
        return Grouping(self.name, self.node, factors, [block])


def _is_unset(value: Value) -> bool:
    """mgcv's defaults are NULL and NA."""
    return np.ndim(value) == 0 and bool(pd.isna(value))


def _check_option(name: str, value: Value) -> None:
    if name in _REFUSED:
        raise ValueError(f"s() does not take {name}: {_REFUSED[name]}")
    if name == "fx" and flag(value, "fx"):
        raise ValueError("s() does not take fx = TRUE; a spline without a penalty is ns(x, df)")
    if name == "bs" and isinstance(value, str) and value in _OTHER_BASES:
        raise ValueError(f'bs = "{value}" is not supported; the nearest is {_OTHER_BASES[value]}')
    if name == "bs":
        one_of(value, "bs", [*FAMILIES, "re"])


def _mgcv_function(node: Node, scope: Scope) -> str | None:
    """Return which of mgcv's terms a variable is, unless the caller has a function of that name."""
    if node.kind != "call":
        return None
    name = node.value.removeprefix("mgcv::")
    is_hidden = callable(scope.env.get(node.value))
    return name if name in ("s", *_TENSORS) and not is_hidden else None


def split_smooths(terms: Terms, scope: Scope) -> tuple[Terms, list[SmoothCall]]:
    """Return the terms that are no smooths, and the smooths."""
    plain = []
    smooths: dict[object, SmoothCall] = {}
    for term in terms.terms:
        calls = [node for index in term if _mgcv_function(node := terms.variables[index], scope)]
        if not calls:
            plain.append(term)
        elif _mgcv_function(calls[0], scope) in _TENSORS:
            raise calls[0].error(
                f"{calls[0].value}() is not supported; write s(x, z) for covariates in one unit, "
                "or else f(list(x, z), model = tp(rw2(), rw2()))"
            )
        elif len(term) > 1:
            raise calls[0].error("a smooth cannot be part of an interaction; write s(x, by = g)")
        else:
            call = SmoothCall.read(calls[0], scope)
            key = call.name, call.by and deparse(call.by)
            if smooths.setdefault(key, call) is not call:
                raise call.node.error(f"{call.name} is given twice")
    return replace(terms, terms=plain), list(smooths.values())

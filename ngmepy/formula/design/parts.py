"""A model formula, split into its response, its fixed part and its latent terms."""

from collections.abc import Sequence
from dataclasses import dataclass

from _fieldquake.names import suggest
from _fieldquake.warning import warn
from ngmepy.errors import NgmeWarning
from ngmepy.formula.errors import FormulaError
from ngmepy.formula.r.deparse import deparse
from ngmepy.formula.r.evaluator import Expression
from ngmepy.formula.r.expansion import Terms, expand
from ngmepy.formula.r.syntax import Node, parse, python_name


class Call:
    """A call whose arguments have not been evaluated.

    Attributes
    ----------
    text : str
        The call as written.
    args : list of Expression
        The unnamed arguments.
    kwargs : dict of str to Expression
        The named ones, under their Python names.
    """

    def __init__(self, node: Node) -> None:
        self.node = node
        self.text = node.text
        self.args: list[Expression] = []
        self.kwargs: dict[str, Expression] = {}
        for tag, arg in zip(node.tags, node.args, strict=True):
            if tag is None:
                self.args.append(Expression(arg))
            elif python_name(tag) in self.kwargs:
                raise arg.error(f"the argument {tag!r} is given twice")
            else:
                self.kwargs[python_name(tag)] = Expression(arg)

    def __repr__(self) -> str:
        return f"Call({self.text!r})"

    def error(self, reason: str) -> FormulaError:
        """Return an error that marks this call in its formula."""
        return self.node.error(reason)

    def named(self, known: Sequence[str]) -> dict[str, Expression]:
        """Return the named arguments, which must be among those `known`."""
        for name, argument in self.kwargs.items():
            if name not in known:
                advice = suggest(name, known)
                raise argument.error(f"{self.node.value}() has no argument {name!r}; {advice}")
        return dict(self.kwargs)

    def matched(
        self, positional: Sequence[str], by_name: Sequence[str] = ()
    ) -> dict[str, Expression]:
        """Return the arguments by name. As in R, unnamed ones fill the places that are left."""
        named = self.named([*positional, *by_name])
        free = [name for name in positional if name not in named]
        if len(self.args) > len(free):
            raise self.error(f"{self.node.value}() is given too many arguments")
        return dict(zip(free, self.args, strict=False)) | named


@dataclass(frozen=True, repr=False)
class Formula:
    """A model formula that has been read.

    Attributes
    ----------
    text : str
        The formula as written.
    response : Expression
        Its left side.
    latent : list of Call
        Its ``f()`` terms, in order.
    fixed : Terms
        Everything else: the bars, and the terms for `FixedEffects.fit`, smooths among them.
    """

    text: str
    response: Expression
    latent: list[Call]
    fixed: Terms

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"


def parse_formula(text: str) -> Formula:
    """Read a model formula without evaluating any of it.

    Examples
    --------
    >>> formula = parse_formula('log(y) ~ x + f(1:n, model = "ar1")')
    >>> formula.response, formula.latent[0].args, formula.latent[0].kwargs
    (Expression('log(y)'), [Expression('1:n')], {'model': Expression('"ar1"')})
    """
    node = parse(text)
    if node.kind != "binary" or node.value != "~":
        raise node.error("a model formula is written response ~ terms")
    response, right_side = node.args
    if response.is_tilde:
        raise node.error("a formula has only one '~'")
    fixed = expand(right_side)
    name = deparse(response)
    for position, variable in enumerate(fixed.variables):
        if deparse(variable) == name and (position,) in fixed.terms:
            warn(f"the response {name} is dropped from the right side", NgmeWarning)
            fixed.terms.remove((position,))
    latent = [Call(call) for call in fixed.special["f"]]
    return Formula(text, Expression(response), latent, fixed)

"""The right side of a formula, expanded into terms in R's order."""

from dataclasses import dataclass, field

from ngmepy.formula.errors import MAX_TERMS
from ngmepy.formula.r.deparse import deparse
from ngmepy.formula.r.syntax import Node

Term = tuple[int, ...]  # increasing positions in Terms.variables

_SPECIAL = {
    package + name: name
    for package in ("", "ngme2::", "ngmepy::", "stats::")
    for name in ("f", "fe", "offset")
}
_STRUCTURES = {  # glmmTMB's structured covariances, and what stands for each
    "us": "(1 + x | g)",
    "diag": "(1 + x || g)",
    "cs": "(1 | g) + (1 | g:level)",
    "ar1": 'f(time, model = "ar1", replicate = g)',
    "ou": 'f(time, model = "ou", replicate = g)',
    "toep": "f(time, model = ar(order = p), replicate = g)",
    "mat": "f(~ x + y, model = matern(mesh), replicate = g)",
}
_MAX_CROSSINGS = 10 * MAX_TERMS  # products formed in all, before equal ones are merged


@dataclass
class Terms:
    """Variables in order of first appearance, their products, the special calls and the bars."""

    variables: list[Node] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    intercept: bool = True
    special: dict[str, list[Node]] = field(
        default_factory=lambda: {"f": [], "fe": [], "offset": []}
    )
    bars: list[Node] = field(default_factory=list)

    def plain(self) -> "Terms":
        """Return these terms, having checked that there is no special call among them."""
        for name, nodes in self.special.items():
            if nodes:
                raise nodes[0].error(f"{name}() belongs in the main formula, not in this one")
        if self.bars:
            raise self.bars[0].error("a random effect belongs in the main formula, not in this one")
        return self


def expand(right_side: Node) -> Terms:
    """Expand the operators of a model formula; main effects come first, then pairs, and so on."""
    expansion = _Expansion()
    terms = expansion.terms(right_side, adding=True, alone=True)
    expansion.result.terms = sorted(terms, key=len)
    return expansion.result


class _Expansion:
    def __init__(self) -> None:
        self.result = Terms()
        self.positions: dict[str, int] = {}
        self.crossings = 0

    def terms(self, node: Node, adding: bool, alone: bool) -> list[Term]:
        """Expand `node`. `adding` is false after a minus, and `alone` within an interaction."""
        if node.kind == "(" and _is_bar(node.args[0]):
            if not (adding and alone):
                raise node.error("a random effect can only be added to a formula, with '+'")
            self.result.bars.append(node.args[0])
            return []
        if node.kind == "(":
            return self.terms(node.args[0], adding, alone)
        if node.kind == "sum" or (node.kind == "unary" and node.value in ("+", "-")):
            return self.sum(node, adding, alone)
        if node.kind == "binary" and node.value in (":", "*", "/", "^", "%in%"):
            return self.interaction(node, adding)
        if node.kind == "literal":
            self.intercept(node, adding)
            return []
        if node.kind == "call" and node.value in _SPECIAL:
            name = _SPECIAL[node.value]
            if not (adding and alone):
                raise node.error(f"{name}() can only be added to a formula, with '+'")
            self.result.special[name].append(node)
            return []
        return [(self.variable(node),)]

    def sum(self, node: Node, adding: bool, alone: bool) -> list[Term]:
        total: dict[Term, None] = {}  # a set that keeps its order
        signs = node.tags or [node.value]
        for sign, arg in zip(signs, node.args, strict=True):
            if sign == "+":
                total.update(dict.fromkeys(self.terms(arg, adding, alone)))
            else:
                for term in self.terms(arg, not adding, alone):
                    total.pop(term, None)
            _check_count(len(total), node)
        return list(total)

    def intercept(self, node: Node, adding: bool) -> None:
        """Read + 1 and - 0 as an intercept, and + 0 and - 1 as none. The last one decides."""
        if node.value not in (0, 1):
            hint = "; quote a name with backquotes" if isinstance(node.value, str) else ""
            raise node.error(f"a constant in a formula is 0 or 1; put arithmetic inside I(){hint}")
        self.result.intercept = adding if node.value else not adding

    def variable(self, node: Node) -> int:
        """Return the position of a variable, which is added if it is new."""
        if node.kind == "name" and node.value == ".":
            raise node.error("'.' for all other columns is not supported; name the covariates")
        if _is_bar(node):
            raise node.error('a random effect stands in brackets, as (1 | g); "or" goes inside I()')
        if node.kind == "call" and node.value in _STRUCTURES and any(map(_is_bar, node.args)):
            raise node.error(f"{node.value}( | ) is not supported; write {_STRUCTURES[node.value]}")
        if node.is_tilde:
            raise node.error("a formula has only one '~'")
        position = self.positions.setdefault(deparse(node), len(self.positions))
        if position == len(self.result.variables):
            self.result.variables.append(node)
        return position

    def interaction(self, node: Node, adding: bool) -> list[Term]:
        left = self.operand(node.args[0], adding)
        if node.value == "^":
            return self.power(left, node)
        right = self.operand(node.args[1], adding)
        if node.value == "%in%":  # formulaic would add the main effects of the right side
            all_variables = tuple(set().union(*right))
            return self.cross(left, ":", [all_variables], node)
        return self.cross(left, node.value, right, node)

    def power(self, terms: list[Term], node: Node) -> list[Term]:
        """Cross a factor at a time; formulaic's own power forms len(terms) ** order products."""
        exponent = node.args[1]
        order = exponent.value if exponent.kind == "literal" else None
        if not isinstance(order, int | float) or not order >= 1 or order % 1:
            raise exponent.error(
                "the power of terms must be a positive whole number; arithmetic goes inside I()"
            )
        result = terms
        n_crossings = int(min(order - 1, len(terms)))  # any more would add nothing
        for _ in range(n_crossings):
            result = self.cross(terms, ":", result, node)
        return result

    def operand(self, node: Node, adding: bool) -> list[Term]:
        terms = self.terms(node, adding, alone=False)
        if not terms:
            raise node.error("an interaction needs variables; arithmetic goes inside I()")
        return terms

    def cross(self, left: list[Term], operator: str, right: list[Term], node: Node) -> list[Term]:
        self.crossings += len(right) if operator == "/" else len(left) * len(right)
        if self.crossings > _MAX_CROSSINGS:
            raise node.error(f"the expansion is past the limit of {_MAX_CROSSINGS:,} products")
        terms = _cross(left, operator, right)
        _check_count(len(terms), node)
        return terms


def _is_bar(node: Node) -> bool:
    return node.kind == "binary" and node.value in ("|", "||")


def _cross(left: list[Term], operator: str, right: list[Term]) -> list[Term]:
    """Apply one of formulaic's operators."""
    # formulaic is slow to import, and only formulas with interactions need it.
    from formulaic.parser import DefaultOperatorResolver
    from formulaic.parser.types import Factor, OrderedSet
    from formulaic.parser.types import Term as Product

    sides = [
        OrderedSet(Product(Factor(str(index)) for index in term) for term in side)
        for side in (left, right)
    ]
    (rule,) = DefaultOperatorResolver().operator_table[operator]
    return [
        tuple(sorted(int(factor.expr) for factor in product.factors))
        for product in rule.to_terms(*sides)
    ]


def _check_count(count: int, node: Node) -> None:
    if count > MAX_TERMS:
        raise node.error(f"this expands to {count:,} terms; the limit is {MAX_TERMS:,}")

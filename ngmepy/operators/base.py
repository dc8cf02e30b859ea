"""What every latent model provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from scipy import sparse

from _fieldquake.checks import one_of
from ngmepy.formula.r.printing import assignment, indent
from ngmepy.linalg import Gram
from ngmepy.linalg.square import solve_square
from ngmepy.operators.domain import Domain, MeshLike
from ngmepy.operators.matrices import Matrix
from ngmepy.operators.parts import PARTS, OperatorParts
from ngmepy.operators.sites import FittedMap, Sites
from ngmepy.parameters import Block, Function, identity, natural, stack
from ngmepy.spec import SPECIFICATIONS, arguments, call_text

_PARTS = PARTS - {"mesh", "first", "second"}  # these are arguments, which only some models have


@dataclass
class Structure:
    """An operator laid out on its nodes: K(theta) x = noise, and the field is W = Z(theta) x.

    Attributes
    ----------
    title : str
    K : Matrix
        Square, or with `standard_noise` perhaps tall. Then x has the precision K' diag(1 / h) K.
    logdet : callable
        log |det K|; for a tall K, half of log det K' diag(1 / h) K plus half the sum of log h.
    h : ndarray
        The mean of V in each row of K.
    blocks : list of Block
        The parameters theta.
    domain : Domain
        The nodes of W, and the basis A at the sites.
    Z : Matrix, optional
        The identity, unless the model has a constraint or a moving average.
    replicate : ndarray
        The replicate of each row of K; that of the nodes unless given.
    field_names, field_of : tuple of str, ndarray
        For a bivariate model, its two labels and the field of each row of K.
    common_noise : bool
        Whether one noise, given for two fields, has one set of parameters.
    own_scale : bool
        Whether theta sets the scale of the field, so that sigma is held.
    standard_noise : bool
        Whether the model is Gaussian by definition, so that its noise is normal with sigma 1.
    parts : tuple of Structure
        The two sub-models of a product or a pair.
    log_h : callable, optional
        The logarithm of a factor on h.
    lines : callable, optional
        The printed parameters, where they are not simply ``name = value``.
    theta_K : callable
        ngme2's parameter vector.
    stencil : sparse array, optional
        ngme2's K, where a constraint makes ours differ.
    solver : callable, optional
        Solves K(theta) x = b, where the structure offers a faster way than an LU factorisation.
    free : sparse array, optional
        Columns over the nodes, such as a walk's level, of which a fit adds any multiple to W.
    roughness : float
        How many times the sigma that explains the data's variance a rough fit may need. A walk has
        no parameter but sigma to set its smoothness, so a search must try that whole range.
    """

    title: str
    K: Matrix
    logdet: Function
    h: np.ndarray
    blocks: list[Block]
    domain: Domain
    Z: Matrix | None = None
    replicate: np.ndarray = None  # type: ignore[assignment]
    field_names: tuple[str, ...] = ()
    field_of: np.ndarray | None = None
    common_noise: bool = False
    own_scale: bool = False
    log_h: Function | None = None
    lines: Callable[[np.ndarray], list[str]] | None = None
    theta_K: Function = identity
    stencil: sparse.csr_array | None = None
    solver: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    free: sparse.csr_array | None = None
    roughness: float = 1.0
    standard_noise: bool = False
    parts: tuple["Structure", ...] = ()

    def __post_init__(self) -> None:
        if self.replicate is None:
            self.replicate = self.domain.replicate

    @property
    def theta(self) -> np.ndarray:
        """The unconstrained parameters as they were given."""
        return stack(self.blocks)

    @property
    def free_columns(self) -> sparse.csr_array:
        """`free`, or a matrix with no columns."""
        return sparse.csr_array((self.domain.n, 0)) if self.free is None else self.free

    def h_at(self, theta: np.ndarray) -> np.ndarray:
        """Return h."""
        return self.h if self.log_h is None else self.h * np.exp(self.log_h(theta))

    def matrix(self, theta: np.ndarray) -> sparse.csr_array:
        """Return K as ngme2 shows it."""
        return self.K.at(theta) if self.stencil is None else self.stencil

    def solve(self, theta: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Return K^-1 noise, with a column for each draw; by least squares if K is tall."""
        if self.solver:
            return self.solver(theta, noise)
        height, width = self.K.shape
        if height == width:
            return solve_square(self.K.pattern, self.K(theta), noise)
        gram = Gram(self.K.pattern)
        gram.factorize(self.K(theta), 1 / self.h)
        return np.apply_along_axis(lambda draw: gram.regress(draw.copy()), 0, noise)

    def lift(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return W = Z x."""
        return x if self.Z is None else self.Z.at(theta) @ x

    def describe(self, theta: np.ndarray, label: str = "Model type") -> list[str]:
        """Return the printed lines."""
        if self.lines:
            lines = self.lines(theta)
        else:
            names = [name.split(".")[-1] for block in self.blocks for name in block.names]
            lines = list(map(assignment, names, natural(self.blocks, theta))) or ["No parameter."]
        prints_sub_models = self.field_names and self.lines
        if self.domain.time_step and not prints_sub_models:
            lines = [*lines, f"time step = {self.domain.time_step}"]
        return [f"{label}: {self.title}", *indent(lines)]

    def blocks_as(self, label: str, which: int | None = None) -> list[Block]:
        """Name the blocks as those of the sub-model `label`, the field `which`; return them."""
        for block in self.blocks:
            block.names = [f"{label}.{name}" for name in block.names]
            if which is not None:
                block.field = which
        return self.blocks


def side_by_side_free(first: Structure, second: Structure) -> sparse.csr_array | None:
    """Return the `Structure.free` of two fields whose nodes are stacked."""
    if first.free is None and second.free is None:
        return None
    return sparse.block_diag([first.free_columns, second.free_columns], format="csr")


class Operator:
    """The specification of a latent model. Given a mesh, it shows its `K` and `h`."""

    integer: ClassVar[bool] = False
    """Whether the nodes must be consecutive integers."""

    product: ClassVar[bool] = False
    """Whether the map is a pair."""

    bivariate: ClassVar[bool] = False
    """Whether the model has two fields."""

    spans_replicates: ClassVar[bool] = False
    """Whether all replicates share one copy of the field."""

    takes_tables: ClassVar[bool] = False
    """Whether the arguments describe named nodes, so that they are not matched to the rows."""

    listed: ClassVar[bool] = True
    """Whether users name the model in ``f()``, as opposed to a formula writing it in short."""

    def for_map(self, map: FittedMap) -> "Operator":
        """Return the model in plain values that a fit can save, with its nodes named as in `map`.

        Returns
        -------
        Operator
            The one to `build`.
        """
        return self

    def build(self, sites: Sites) -> Structure:
        """Return the model laid out for `sites`.

        Returns
        -------
        Structure
            K as a function of the parameters, with their blocks and the nodes that K acts on.
        """
        raise NotImplementedError

    @property
    def uses_group(self) -> bool:
        """Whether each row's group says which of two fields it observes."""
        return self.bivariate

    @cached_property
    def alone(self) -> Structure:
        """The model laid out on its own mesh."""
        return self.for_map(FittedMap()).build(Sites.nowhere())

    @property
    def K(self) -> sparse.csr_array:
        """The operator matrix."""
        return self.alone.matrix(self.alone.theta)

    @property
    def h(self) -> np.ndarray:
        """The mean of the mixing variable at each node."""
        return self.alone.h_at(self.alone.theta)

    if not TYPE_CHECKING:  # so that a misspelt attribute still fails the type check

        def __getattr__(self, name: str) -> Any:
            """Return one of ngme2's parts, such as ``theta_K``, of a model that has its mesh."""
            if name not in _PARTS:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            return getattr(OperatorParts(self, self.alone, self.alone.theta), name)

    def __getstate__(self) -> dict[str, Any]:
        return arguments(self)

    def __repr__(self) -> str:
        if getattr(self, "mesh", None) is None:
            return call_text(self)
        return "\n".join(self.alone.describe(self.alone.theta))


ModelLike: TypeAlias = str | Operator | type[Operator] | Mapping[Any, Any] | list | tuple | None
"""A model in any of ngme2's styles: ``"ar1"``, ``list(model="ar1", rho=0.5)`` or ``ar1()``."""


def model_types() -> dict[str, type[Operator]]:
    """Return the operators by name."""
    kinds = SPECIFICATIONS.items()
    return {name: kind for name, kind in kinds if issubclass(kind, Operator) and kind.listed}


def as_operator(model: ModelLike, **options: Any) -> Operator:
    """Return the operator that `model` stands for, with `options` as further arguments."""
    if isinstance(model, Mapping):
        given = dict(model)
        inner = given.pop("model", None) or given.pop(0, None)
        return as_operator(inner, **given, **options)
    if isinstance(model, list | tuple) and len(model) == 1:
        return as_operator(model[0], **options)
    if isinstance(model, Operator):
        return replace(model, **options) if options else model  # type: ignore[type-var]
    if isinstance(model, type) and issubclass(model, Operator):
        return model(**options)
    known = model_types()
    return known[str(one_of(model, "model", known))](**options)


def sub_model(model: ModelLike, mesh: MeshLike) -> Operator:
    """Return a sub-model, which takes its parent's `mesh` unless it has its own."""
    operator = as_operator(model)
    lacks_mesh = hasattr(operator, "mesh") and operator.mesh is None
    if lacks_mesh and mesh is not None:
        return as_operator(operator, mesh=mesh)
    return operator

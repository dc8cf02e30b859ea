"""Operators assembled from a user's matrices."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.checks import numbers, one_of
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.domain import Domain, MeshLike
from ngmepy.operators.matrices import Matrix, constant, diagonal, eye, log_determinant, place
from ngmepy.operators.sites import Sites
from ngmepy.parameters import Block, Function, correlation, identity, linear, scalar, spans
from ngmepy.spec import specification

TRANSFORMS: dict[str, Function] = {
    "identity": identity,
    "exp": np.exp,
    "exp2": lambda x: np.exp(2 * x),
    "exp4": lambda x: np.exp(4 * x),
    "sqrt": np.sqrt,
    "square": np.square,
    "log": np.log,
    "tanh": correlation,
    "sech": lambda x: 1 / np.cosh(x / 2),
    "null": np.ones_like,
}


MAX_FACTORS = 100
"""The most matrices, parameters or factors. Each adds a step to every derivative of K."""

REACH = 1e3
"""A parameter need not be a logarithm, so it may go far from its start."""

Listing = Mapping[Any, Any] | Sequence[Any] | np.ndarray | None
"""An R list or vector, with or without names."""


def _transform(name: object) -> Function:
    return TRANSFORMS[one_of(str(name), "transform", TRANSFORMS)]


def _listed(values: Listing | str, name: str) -> list[Any]:
    """Return the items of the argument `name`."""
    if values is None:
        return []
    if isinstance(values, Mapping):
        items = list(values.values())
    elif isinstance(values, list | tuple):
        items = list(values)
    else:
        items = np.atleast_1d(values).tolist()
    if len(items) > MAX_FACTORS:
        raise ValueError(f"{name} has {len(items):,} entries; the limit is {MAX_FACTORS}")
    return items


def _named(theta: Listing) -> dict[str, ArrayLike]:
    """Return the parameters by name; those without one are theta1, theta2, ..."""
    values = _listed(theta, "theta_K")
    if isinstance(theta, Mapping):
        return dict(zip(map(str, theta), values, strict=True))
    return {f"theta{j + 1}": value for j, value in enumerate(values)}


def _applied(transform: Function, j: int, theta: np.ndarray) -> np.ndarray:
    return transform(theta[j])


class _FromMatrices(Operator):
    matrices: Listing
    h: Any
    mesh: MeshLike
    model: str

    def _matrices(self) -> list[Matrix]:
        n = len(numbers(self.h, "h", 0))
        matrices = [constant(each) for each in _listed(self.matrices, "matrices")]
        if not matrices or any(each.shape != (n, n) for each in matrices):
            raise ValueError(f"matrices must be a list of {n} by {n} matrices, as h has length {n}")
        return matrices

    def _structure(self, terms: list[Matrix], blocks: list[Block], sites: Sites) -> Structure:
        """Return the sum of the `terms`, repeated for each replicate."""
        h = numbers(self.h, "h", 0)
        copies = sites.n_replicates
        mesh = np.arange(1, len(h) + 1) if self.mesh is None else self.mesh
        domain = Domain.of(mesh, sites, "never", (1, 2), splines=True)
        if domain.n != copies * len(h):
            raise ValueError(f"the mesh has {domain.n // copies} nodes but h has length {len(h)}")
        K = place([(0, 0, term) for term in terms], (len(h), len(h)))
        logdet = log_determinant(K)
        return Structure(
            self.model,
            eye(copies).kron(K),
            lambda theta: copies * logdet(theta),
            np.tile(h, copies),
            blocks,
            domain,
        )


@specification
class generic(_FromMatrices):
    """K = sum_i (prod_j g_ji(theta_j)) M_i, for given square matrices M_i.

    Parameters
    ----------
    theta_K : dict or array_like, optional
        The unconstrained parameters by name.
    matrices : list
    h : array_like
    trans : dict or list, optional
        For each parameter, one transform g for each matrix: "identity", "exp", "exp2" (e^2x),
        "exp4", "sqrt", "square", "log", "tanh" (of x / 2), "sech" (of x / 2) or "null" (1).
        One name for each parameter applies parameter j to matrix j; the default is "identity".
    mesh : Mesh or array_like, optional
        By default, the nodes are 1 to n.
    zero_trace : bool
        A hint to R's solver, with no meaning here.
    model : str
        The printed name.

    Returns
    -------
    Operator

    Examples
    --------
    >>> lag = np.eye(2, k=-1)
    >>> generic({"a": 1.0}, [-lag, np.eye(2)], [1, 1], {"a": ["exp", "null"]}).K.toarray().round(2)
    array([[ 1.  ,  0.  ],
           [-2.72,  1.  ]])
    """

    theta_K: Listing = None
    matrices: Listing = None
    h: Any = None
    trans: Listing = None
    mesh: MeshLike = None
    zero_trace: bool = False
    model: str = "generic"

    def build(self, sites: Sites) -> Structure:
        theta = _named(self.theta_K)
        terms = self._matrices()
        for j, transforms in enumerate(self._transforms(list(theta), len(terms))):
            for i, transform in enumerate(transforms):
                terms[i] *= functools.partial(_applied, transform, j)
        blocks = [scalar(name, numbers(value, name), reach=REACH) for name, value in theta.items()]
        return self._structure(terms, blocks, sites)

    def _transforms(self, parameters: list[str], n_matrices: int) -> list[list[Function]]:
        """Return, for each parameter, its transform in the factor on each matrix."""
        trans = self.trans
        if not isinstance(trans, Mapping):
            trans = dict(zip(parameters, _listed(trans, "trans"), strict=False))
        for parameter in trans:
            one_of(parameter, "parameter in trans", parameters)
        table = []
        for j, parameter in enumerate(parameters):
            names = _listed(trans.get(parameter, "identity"), "trans")
            if len(names) == 1 and j < n_matrices:
                names = [names[0] if i == j else "null" for i in range(n_matrices)]
            if len(names) != n_matrices:
                raise ValueError(f"trans needs one transform of {parameter} for each matrix")
            table.append([_transform(name) for name in names])
        return table


@specification
class generic_ns(_FromMatrices):
    """A sum of products of given matrices and diagonal ones, D_j = diag(g_j(B_j theta_j)).

    Parameters
    ----------
    theta_K : dict
        A vector of unconstrained coefficients for each D_j.
    matrices : list
    position : list
        Each entry is one product. As in R, 1 to p stand for the D_j and the rest for `matrices`.
    h : array_like
    B_theta_K, trans : dict, optional
        Each parameter's basis (a column of ones) and transform ("identity"); see `generic`.
    model, mesh, zero_trace
        As for `generic`.

    Returns
    -------
    Operator
    """

    theta_K: Listing = None
    matrices: Listing = None
    position: Listing = None
    h: Any = None
    model: str = "generic_ns"
    B_theta_K: Mapping[str, ArrayLike] | None = None
    trans: Mapping[str, str] | None = None
    mesh: MeshLike = None
    zero_trace: bool = False

    def build(self, sites: Sites) -> Structure:
        theta = _named(self.theta_K)
        given = self._matrices()
        n = given[0].shape[0]
        bases = self.B_theta_K or {}
        trans = self.trans or {}
        for name in [*bases, *trans]:
            one_of(name, "parameter", theta)
        blocks = [
            linear(name, value, bases.get(name), n, identity, reach=REACH)
            for name, value in theta.items()
        ]

        def varying(block: Block, at: slice) -> Matrix:
            transform = _transform(trans.get(block.role, "identity"))
            return diagonal(n, lambda theta: transform(block.spread(theta[at])))

        factors = [*map(varying, blocks, spans(blocks)), *given]
        terms = []
        for product in _listed(self.position, "position"):
            chosen = numbers(_listed(product, "a product"), "position", 0, len(factors) + 1)
            terms.append(functools.reduce(operator.matmul, (factors[int(k) - 1] for k in chosen)))
        if not terms:
            raise ValueError("position must list the products that make up K")
        return self._structure(terms, blocks, sites)

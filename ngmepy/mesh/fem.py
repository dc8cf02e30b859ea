"""Finite element matrices of the basis functions phi_i of a mesh."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from _fieldquake.names import checked_keywords
from ngmepy.mesh.coordinates import opposite_sides, signed_areas
from ngmepy.mesh.meshes import Mesh, Mesh1D, Mesh2D, SplineMesh, check_mesh
from ngmepy.mesh.splines import quadrature


@dataclass(frozen=True, eq=False)
class Fem:
    """Mass and stiffness matrices, each (n, n); `c1` and `g1` have the same pattern.

    Attributes
    ----------
    c0 : csr_array
        The lumped mass matrix: diagonal, with the integrals of phi_i.
    c1 : csr_array
        The mass matrix: the integrals of phi_i phi_j.
    g1 : csr_array
        The stiffness matrix: the integrals of grad phi_i . grad phi_j.
    bending : csr_array, optional
        For quadratic splines, the integrals of phi_i'' phi_j''.
    """

    c0: csr_array
    c1: csr_array
    g1: csr_array
    bending: csr_array | None = None

    @cached_property
    def g2(self) -> csr_array:
        """``g1 c0^-1 g1``, computed on first use; for splines, their `bending`."""
        if self.bending is not None:
            return self.bending
        return self.g1 @ diags_array(1 / self.c0.diagonal()) @ self.g1


@dataclass(frozen=True, eq=False)
class DirectionalFem:
    """Matrices of first derivatives along the axes, each (n, n) with the pattern of ``g1``.

    Attributes
    ----------
    Bx, By : csr_array
        ``Bx[i, j]`` is the integral of (d phi_i / dx) phi_j.
    Hxx, Hyy, Hxy : csr_array
        ``Hxy[i, j]`` is the integral of (d phi_i / dx) (d phi_j / dy). Hyx is ``Hxy.T``, and
        ``Hxx + Hyy`` is ``g1``.
    """

    Bx: csr_array
    By: csr_array
    Hxx: csr_array
    Hyy: csr_array
    Hxy: csr_array


@checked_keywords
def fm_fem(mesh: Mesh, order: int = 2) -> Fem:
    """Assemble the mass and stiffness matrices of a mesh, with natural boundaries.

    Parameters
    ----------
    mesh : Mesh1D or Mesh2D
    order : {1, 2}
        The highest stiffness matrix wanted. The two give the same result, because ``g2`` is
        computed when it is first read.

    Returns
    -------
    Fem
        The sparse matrices ``c0``, ``c1``, ``g1`` and ``g2``.

    References
    ----------
    Lindgren, F., Rue, H. and Lindström, J. (2011). An explicit link between Gaussian fields and
    Gaussian Markov random fields: the stochastic partial differential equation approach. Journal
    of the Royal Statistical Society, Series B 73, 423-498.

    Examples
    --------
    >>> fem = fm_fem(Mesh1D([0, 1, 3]))
    >>> fem.c0.diagonal()
    array([0.5, 1.5, 1. ])
    >>> fem.g1.toarray()
    array([[ 1. , -1. ,  0. ],
           [-1. ,  1.5, -0.5],
           [ 0. , -0.5,  0.5]])
    """
    check_mesh(mesh)
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {order!r}; g(k+1) is g(k) c0^-1 g1")
    if isinstance(mesh, SplineMesh):
        return _of_splines(mesh)
    cells = _cells(mesh)
    k = mesh.dim + 1  # nodes in a cell
    sizes = cells.sizes[:, None, None]
    lumped = np.bincount(cells.nodes.ravel(), np.repeat(cells.sizes / k, k))
    mass = sizes * (1 + np.eye(k)) / (k * (k + 1))
    stiffness = sizes * sum(_outer(slope, slope) for slope in cells.slopes)
    return Fem(diags_array(lumped, format="csr"), *_assemble(cells.nodes, mass, stiffness))


def _of_splines(mesh: SplineMesh) -> Fem:
    points, weights = quadrature(mesh.knots)
    derivatives = [mesh.basis(points, order) for order in range(3)]
    integrals = [csr_array(each.T @ diags_array(weights) @ each) for each in derivatives]
    return Fem(diags_array(weights @ derivatives[0], format="csr"), *integrals)


def directional_fem(mesh: Mesh2D, weights: np.ndarray | float = 1.0) -> DirectionalFem:
    """Return the matrices of advection and diffusion; each triangle counts `weights` times."""
    if not isinstance(mesh, Mesh2D):
        raise TypeError(f"directional matrices need a two-dimensional mesh; got {mesh!r}")
    cells = _cells(mesh)
    dx, dy = cells.slopes
    mean = np.full_like(dx, 1 / 3)  # of a basis function over a triangle
    pairs = [(dx, mean), (dy, mean), (dx, dx), (dy, dy), (dx, dy)]
    sizes = weights * cells.sizes
    integrals = [sizes[:, None, None] * _outer(*pair) for pair in pairs]
    return DirectionalFem(*_assemble(cells.nodes, *integrals))


class _Cells(NamedTuple):
    """The t intervals or triangles of a mesh, with k nodes each."""

    nodes: np.ndarray  # (t, k)
    sizes: np.ndarray  # (t,): lengths or areas
    slopes: list[np.ndarray]  # (t, k) for each axis: the derivative of each node's basis function


def _cells(mesh: Mesh) -> _Cells:
    if isinstance(mesh, Mesh1D):
        if mesh.n < 2:
            raise ValueError("finite elements need a mesh with at least two nodes")
        gaps = np.diff(mesh.loc)
        nodes = np.arange(mesh.n - 1)[:, None] + [0, 1]
        return _Cells(nodes, gaps, [np.array([-1, 1]) / gaps[:, None]])
    corners = mesh.loc[mesh.tv]
    areas = signed_areas(corners)
    # A corner's gradient is the opposite side, turned a quarter, over twice the area.
    sides = opposite_sides(corners) / (2 * areas[:, None, None])
    return _Cells(mesh.tv, np.abs(areas), [-sides[..., 1], sides[..., 0]])


def _outer(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return u[:, :, None] * v[:, None, :]


def _assemble(cells: np.ndarray, *local: np.ndarray) -> list[csr_array]:
    """Sum each array of cell matrices, shape (t, k, k), into a matrix over the nodes."""
    k = cells.shape[1]
    nodes = cells.astype(np.int32)
    rows = np.repeat(nodes, k, axis=1).ravel()
    columns = np.tile(nodes, k).ravel()
    return [csr_array((values.ravel(), (rows, columns))) for values in local]

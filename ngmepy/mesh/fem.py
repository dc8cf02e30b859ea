"""Finite element matrices of the piecewise linear basis functions phi_i of a mesh."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from _fieldquake.names import checked_keywords
from ngmepy.mesh.coordinates import opposite_sides, signed_areas
from ngmepy.mesh.meshes import Mesh, Mesh1D, Mesh2D, check_mesh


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
    """

    c0: csr_array
    c1: csr_array
    g1: csr_array

    @cached_property
    def g2(self) -> csr_array:
        """``g1 c0^-1 g1``, computed on first use."""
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
    cells, sizes, gradients = _elements(mesh)
    k = mesh.dim + 1
    lumped = np.bincount(cells.ravel(), np.repeat(sizes / k, k))
    mass = sizes * (1 + np.eye(k)) / (k * (k + 1))
    stiffness = sizes * sum(_outer(slope, slope) for slope in gradients)
    return Fem(diags_array(lumped, format="csr"), *_assemble(cells, mass, stiffness))


def directional_fem(mesh: Mesh2D) -> DirectionalFem:
    """Assemble the matrices of advection and of diffusion along the axes."""
    if not isinstance(mesh, Mesh2D):
        raise TypeError(f"directional matrices need a two-dimensional mesh; got {mesh!r}")
    cells, areas, (dx, dy) = _elements(mesh)
    mean = np.full_like(dx, 1 / 3)  # of a basis function over a triangle
    pairs = [(dx, mean), (dy, mean), (dx, dx), (dy, dy), (dx, dy)]
    return DirectionalFem(*_assemble(cells, *(areas * _outer(*pair) for pair in pairs)))


def _elements(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Return the nodes (t, k) and sizes (t, 1, 1) of the cells, and slopes (t, k) by axis."""
    if isinstance(mesh, Mesh1D):
        if mesh.n < 2:
            raise ValueError("finite elements need a mesh with at least two nodes")
        gaps = np.diff(mesh.loc)[:, None]
        return np.arange(mesh.n - 1)[:, None] + [0, 1], gaps[:, None], [np.array([-1, 1]) / gaps]
    corners = mesh.loc[mesh.tv]
    areas = signed_areas(corners)[:, None, None]
    sides = opposite_sides(corners) / (2 * areas)
    return mesh.tv, np.abs(areas), [-sides[..., 1], sides[..., 0]]


def _outer(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return u[:, :, None] * v[:, None, :]


def _assemble(cells: np.ndarray, *local: np.ndarray) -> list[csr_array]:
    """Sum each array of cell matrices, shape (t, k, k), into a matrix over the nodes."""
    k = cells.shape[1]
    nodes = cells.astype(np.int32)
    rows, columns = np.repeat(nodes, k, axis=1).ravel(), np.tile(nodes, k).ravel()
    return [csr_array((values.ravel(), (rows, columns))) for values in local]

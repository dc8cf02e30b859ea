"""The finite elements of a Matern field in the plane, with directions or a barrier."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ngmepy.mesh import Mesh, Mesh2D, fm_fem
from ngmepy.mesh.coordinates import signed_areas
from ngmepy.mesh.fem import directional_fem
from ngmepy.operators.barrier import barrier_triangles


class Elements(NamedTuple):
    """The h of a field, and the matrices in its L = kappa^2 mass + sum_k H_k stiffness_k.

    There is one stiffness matrix, or one for each of H11, H12 and H22.
    """

    h: np.ndarray
    mass: sparse.sparray
    stiffness: list[sparse.sparray]


def planar_elements(
    meshes: Sequence[Mesh], barrier: str | np.ndarray | None, fraction: float, directional: bool
) -> Elements:
    """Return the elements of the replicates' `meshes`, one after another."""
    by_mesh = {mesh: _of_mesh(mesh, barrier, fraction, directional) for mesh in set(meshes)}
    h, mass, stiffness = zip(*(by_mesh[mesh] for mesh in meshes), strict=True)
    joined = [sparse.block_diag(matrices) for matrices in zip(*stiffness, strict=True)]
    return Elements(np.concatenate(h), sparse.block_diag(mass), joined)


def _of_mesh(
    mesh: Mesh, barrier: str | np.ndarray | None, fraction: float, directional: bool
) -> Elements:
    assert isinstance(mesh, Mesh2D)
    weights = np.ones(len(mesh.tv))
    if barrier is not None:
        weights[barrier_triangles(barrier, mesh)] = fraction**2
    areas = weights * np.abs(signed_areas(mesh.loc[mesh.tv]))
    h = np.bincount(mesh.tv.ravel(), np.repeat(areas / 3, 3), mesh.n)
    # The barrier model of INLA and sdmTMB does not lump the mass in L.
    mass = sparse.diags_array(h) if barrier is None else fm_fem(mesh).c1
    fem = directional_fem(mesh, weights)
    if directional:
        return Elements(h, mass, [fem.Hxx, fem.Hxy + fem.Hxy.T, fem.Hyy])
    return Elements(h, mass, [fem.Hxx + fem.Hyy])

"""Meshes, their finite element matrices and their basis functions, with fmesher's names."""

from ngmepy.mesh.basis import OutsideMeshError, fm_basis
from ngmepy.mesh.fem import DirectionalFem, Fem, directional_fem, fm_fem
from ngmepy.mesh.hull import fm_nonconvex_hull
from ngmepy.mesh.mesh_2d import fm_mesh_2d
from ngmepy.mesh.meshes import Mesh, Mesh1D, Mesh2D, SplineMesh, fm_mesh_1d
from ngmepy.mesh.segments import Segm, fm_segm

__all__ = [
    "DirectionalFem",
    "Fem",
    "Mesh",
    "Mesh1D",
    "Mesh2D",
    "OutsideMeshError",
    "Segm",
    "SplineMesh",
    "directional_fem",
    "fm_basis",
    "fm_fem",
    "fm_mesh_1d",
    "fm_mesh_2d",
    "fm_nonconvex_hull",
    "fm_segm",
]

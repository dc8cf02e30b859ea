"""Meshes, their finite element matrices and their basis functions, with fmesher's names."""

from ngmepy.mesh.basis import OutsideMeshError, fm_basis
from ngmepy.mesh.fem import DirectionalFem, Fem, directional_fem, fm_fem
from ngmepy.mesh.meshes import Mesh, Mesh1D, Mesh2D, fm_mesh_1d

__all__ = [
    "DirectionalFem",
    "Fem",
    "Mesh",
    "Mesh1D",
    "Mesh2D",
    "OutsideMeshError",
    "directional_fem",
    "fm_basis",
    "fm_fem",
    "fm_mesh_1d",
]

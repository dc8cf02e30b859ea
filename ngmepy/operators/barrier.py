"""Barriers, such as land between two inlets, that a field's correlation does not cross."""

from typing import Any, TypeAlias

import numpy as np

from ngmepy.mesh import Mesh2D
from ngmepy.mesh.geometries import holds_geometry, merged

BarrierLike: TypeAlias = Any
"""Shapely or GeoPandas polygons, their well-known text, or a mask over the mesh's triangles."""

RANGE_FRACTION = 0.1
"""Little correlation crosses land with a tenth of the range, and a mesh can still show that."""


def plain_barrier(barrier: BarrierLike) -> str | np.ndarray:
    """Return polygons as well-known text and a mask as an array, which a fit can save."""
    if isinstance(barrier, str):
        return barrier
    if holds_geometry(barrier):
        import shapely

        return shapely.to_wkt(merged(barrier), rounding_precision=-1)
    mask = np.asarray(barrier)
    if mask.ndim != 1 or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            "barrier must be polygons, or TRUE or FALSE for each triangle of the mesh; for a list "
            "of triangles counted from 1, write 1:nrow(mesh$tv) %in% triangles"
        )
    return mask.astype(bool)


def barrier_triangles(barrier: str | np.ndarray, mesh: Mesh2D) -> np.ndarray:
    """Return a mask of the triangles in the barrier. Polygons take those whose centre they hold."""
    if isinstance(barrier, str):
        import shapely

        polygons = shapely.from_wkt(barrier, on_invalid="ignore")
        if polygons is None or not polygons.area:
            raise ValueError("barrier must be polygons, which have an area")
        barrier = shapely.contains_xy(polygons, *mesh.loc[mesh.tv].mean(axis=1).T)
    inside = np.asarray(barrier)
    if len(inside) != len(mesh.tv):
        raise ValueError(f"barrier has {len(inside):,} values for {len(mesh.tv):,} triangles")
    if inside.all() or not inside.any():
        extent = "every" if inside.any() else "no"
        raise ValueError(
            f"the barrier covers {extent} triangle of {mesh!r}; check its coordinates, and let the "
            "mesh reach over it"
        )
    return inside

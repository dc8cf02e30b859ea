"""Shapely and GeoPandas objects as plain coordinates.

They are recognised by their attributes, so GeoPandas is never imported, and Shapely only once a
geometry has turned up.
"""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from _fieldquake.text import name_rows

if TYPE_CHECKING:
    from shapely import Geometry

Geometries: TypeAlias = Any
"""A Shapely geometry, a list, array or Series of them, a GeoSeries or a GeoDataFrame."""


def holds_geometry(value: object) -> bool:
    """Return whether `value` is one of the forms of `Geometries`."""
    if _has_geometry_type(value):
        return True
    entries: Any = value
    is_column = getattr(entries, "dtype", None) == np.dtype(object) and entries.ndim == 1
    if not (is_column or isinstance(value, list | tuple)):
        return False
    # Missing entries are None or NaN; any other entry decides.
    present = (entry for entry in entries if entry is not None and not _is_nan(entry))
    return _has_geometry_type(next(present, None))


def point_coordinates(value: Geometries, name: str) -> np.ndarray:
    """Return x and y of each point, with NaN for a missing or empty one."""
    import shapely

    if isinstance(value, shapely.MultiPoint):
        return shapely.get_coordinates(value)
    geometries = geometry_array(value)
    present = shapely.is_geometry(geometries) & ~shapely.is_empty(geometries)
    others = np.flatnonzero(present & (shapely.get_num_coordinates(geometries) != 1))
    if others.size:
        raise ValueError(
            f"{name} must hold points, but has a {geometries[others[0]].geom_type} in "
            f"{name_rows(others)}; take the centroids"
        )
    coordinates = np.full((len(geometries), 2), np.nan)
    coordinates[present] = shapely.get_coordinates(geometries[present])
    return coordinates


def holds_lines_or_polygons(value: object) -> bool:
    """Return whether `value` holds geometries that are more than bare points."""
    if not holds_geometry(value):
        return False
    import shapely

    if isinstance(value, shapely.MultiPoint):
        return False
    return bool((shapely.get_num_coordinates(geometry_array(value)) > 1).any())


def vertices(value: Geometries) -> np.ndarray:
    """Return every point that the geometries are drawn through."""
    import shapely

    return shapely.get_coordinates(geometry_array(value))


def merged(value: Geometries) -> "Geometry":
    """Return the geometries as one, in which polygons that touch or overlap are one region."""
    import shapely

    if isinstance(value, shapely.Geometry):
        return value
    return shapely.union_all(shapely.make_valid(geometry_array(value)))


def _has_geometry_type(value: object) -> bool:
    # Asking the class keeps a plain data frame with a column of this name from passing.
    return hasattr(type(value), "geom_type")


def _is_nan(entry: object) -> bool:
    return isinstance(entry, float) and np.isnan(entry)


def geometry_array(value: Geometries) -> np.ndarray:
    """Return a vector of geometries, with None for the missing ones."""
    import shapely

    if _has_geometry_type(value):
        value = getattr(value, "geometry", value)  # the active column of a GeoDataFrame
    entries = np.array(value, dtype=object, ndmin=1)
    return np.where(shapely.is_geometry(entries), entries, np.array(None))

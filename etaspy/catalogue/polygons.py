"""Polygons as people keep them: corners, tables, shapely objects, GeoJSON and files."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from etaspy.arguments import as_frame
from etaspy.catalogue.files.columns import find_roles

if TYPE_CHECKING:
    import shapely

_LARGEST_FILE = 20_000_000  # bytes, which is about a million corners
_FORMS = "a list of corners, a table of them, a shapely polygon, GeoJSON, or a file of these"


def _from_geojson(content: Mapping[str, Any]) -> "shapely.Geometry":
    import shapely

    if content["type"] == "FeatureCollection":
        parts = [_from_geojson(feature) for feature in content["features"]]
        return parts[0] if len(parts) == 1 else shapely.union_all(parts)
    if content["type"] == "Feature":
        return _from_geojson(content["geometry"])
    return shapely.geometry.shape(dict(content))


def _from_text(text: str) -> Any:
    """Read GeoJSON, well-known text, or two columns with or without headings."""
    import shapely

    if text.startswith(("{", "[")):
        return json.loads(text)
    if text.upper().startswith(("POLYGON", "MULTIPOLYGON")):
        return shapely.from_wkt(text)
    cells = io.StringIO(text.replace(",", " ").replace(";", " "))
    table = pd.read_csv(cells, sep=r"\s+", header=None, comment="#")
    if pd.to_numeric(table.iloc[0], errors="coerce").notna().all():
        return table.to_numpy()
    return table.iloc[1:].set_axis(table.iloc[0], axis=1)


def _corners(polygon: Any, columns: tuple[str, str]) -> np.ndarray:
    if isinstance(polygon, list | tuple | np.ndarray) and not np.asarray(polygon).dtype.names:
        corners = np.asarray(polygon, float)
        # A third number is the height that KML and GeoJSON add.
        return corners[:, :2] if corners.ndim == 2 and corners.shape[1] == 3 else corners
    table = as_frame(polygon, columns, "it")
    if set(columns) <= set(table):
        return table[list(columns)].to_numpy(float)
    roles = find_roles([str(heading) for heading in table], {})
    if not set(columns) <= roles.keys():
        raise ValueError(f"it has the columns {list(table)}")
    return table.iloc[:, [roles[name] for name in columns]].to_numpy(float)


def _geometry(polygon: Any, columns: tuple[str, str]) -> "shapely.Geometry":
    import shapely

    if isinstance(polygon, str | os.PathLike):
        if Path(polygon).stat().st_size > _LARGEST_FILE:
            raise ValueError(f"{polygon} has more than {_LARGEST_FILE:,} bytes")
        polygon = _from_text(Path(polygon).read_text("utf-8-sig").strip())
    if isinstance(polygon, shapely.Geometry):
        return polygon
    polygon = getattr(polygon, "__geo_interface__", polygon)
    if isinstance(polygon, Mapping) and "type" in polygon:
        return _from_geojson(polygon)
    corners = _corners(polygon, columns)
    if corners.shape[1:] != (2,) or len(corners) < 3 or not np.isfinite(corners).all():
        raise ValueError("it needs at least three corners, each of two finite numbers")
    return shapely.Polygon(corners)


def as_area(
    polygon: object, columns: tuple[str, str] = ("lon", "lat"), what: str = "polygon"
) -> "shapely.Geometry":
    """Return the shapely polygon, or several, that the argument `what` means."""
    import shapely

    expected = f"{what} must be {_FORMS}, with corners ({', '.join(columns)})"
    if polygon is None:
        raise ValueError(f"{expected}, not None")
    try:
        area = _geometry(polygon, columns)
    except (ValueError, TypeError, KeyError, shapely.errors.ShapelyError) as error:
        raise ValueError(f"{expected}: {error}") from None
    if not isinstance(area, shapely.Polygon | shapely.MultiPolygon) or area.is_empty:
        raise ValueError(f"{what} must be an area, not a {area.geom_type}")
    return shapely.force_2d(area)

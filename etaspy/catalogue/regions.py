"""Distances on the Earth, and which epicentres lie in a box, a polygon or a circle."""

from collections.abc import Container
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.checks import numbers
from _fieldquake.files import PathLike
from _fieldquake.warning import warn
from etaspy.arguments import Table
from etaspy.errors import DataWarning
from etaspy.magnitudes.placeholders import is_code

if TYPE_CHECKING:
    import shapely

Polygon: TypeAlias = "Table | PathLike | shapely.Geometry"

EARTH_RADIUS_KM = 6371.0
TURN = 360.0
POLE = 90.0
GIRTH_KM = 40_000.0  # no projection of the Earth has larger coordinates
_CORNERS_LISTED = 12  # about two lines of a report
# An edge this long across 180 degrees may have been meant to go the other way round.
_DOUBTFUL_EDGE = 90.0

# The length of a strike-slip rupture is about 10^(0.69 M - 3.22) km (Wells and Coppersmith, 1994).
_LENGTH_SLOPE = 0.69
_LENGTH_INTERCEPT = -3.22
# A rupture may run one way from its epicentre, and aftershocks reach beyond its end.
_RUPTURE_LENGTHS = 1.5
_LOCATION_ERROR_KM = 15.0
_WIDEST_ZONE_KM = 500.0
# So many events spread over more than this share of the rupture of their largest. Taken as km,
# the degrees of a sequence spread over a few hundredths.
_FEWEST_TO_SPREAD = 10
_LEAST_SPREAD = 0.1


def distance_km(
    lon: ArrayLike, lat: ArrayLike, other_lon: ArrayLike, other_lat: ArrayLike
) -> np.ndarray:
    """Great-circle distance, by the haversine formula."""
    north = np.radians(lat)
    other_north = np.radians(other_lat)
    across = np.radians(np.subtract(lon, other_lon))
    haversine = np.sin((north - other_north) / 2) ** 2
    haversine = haversine + np.cos(north) * np.cos(other_north) * np.sin(across / 2) ** 2
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))


def is_in_km(columns: Container[str]) -> bool:
    """Whether a table with these columns gives its places as x and y in km, and not in degrees."""
    return "lon" not in columns and "lat" not in columns and "x" in columns


def coordinate_names(columns: Container[str]) -> tuple[str, str]:
    """Return the columns that give the places of a table."""
    return ("x", "y") if is_in_km(columns) else ("lon", "lat")


def rupture_length_km(magnitude: ArrayLike) -> Any:
    """The usual length of an earthquake's rupture."""
    return 10 ** (_LENGTH_SLOPE * np.asarray(magnitude) + _LENGTH_INTERCEPT)


def could_be_degrees(x: ArrayLike, y: ArrayLike) -> bool:
    """Whether all these places are within the range of longitudes and latitudes."""
    return bool((np.abs(x) <= TURN).all() and (np.abs(y) <= POLE).all())


def check_km(x: np.ndarray, y: np.ndarray, magnitudes: np.ndarray) -> None:
    """Refuse events whose x and y are plainly in metres or in degrees."""
    farthest = np.abs([x, y]).max(initial=0)
    if farthest > GIRTH_KM:
        raise ValueError(
            f"x and y are taken as km, but reach {farthest:,.0f}; if they are in metres, divide "
            "them by 1,000"
        )
    if len(x) < _FEWEST_TO_SPREAD or not could_be_degrees(x, y):
        return
    across = np.hypot(np.ptp(x), np.ptp(y))
    largest = np.nanmax(magnitudes[~is_code(magnitudes)], initial=-np.inf)
    if across < _LEAST_SPREAD * rupture_length_km(largest):
        raise ValueError(
            f"x and y are taken as km, but then the events are {across:.2g} km across, far less "
            f"than the rupture of their M{largest:g}; if they are degrees, name the "
            "columns lon and lat"
        )


def aftershock_radius_km(magnitude: ArrayLike, location_error: float = _LOCATION_ERROR_KM) -> Any:
    """Radius about the epicentre of a mainshock that holds its aftershocks."""
    length = rupture_length_km(magnitude)
    return np.minimum(location_error + _RUPTURE_LENGTHS * length, _WIDEST_ZONE_KM)


def east_of(lon: np.ndarray, west: float) -> np.ndarray:
    """Shift longitudes by whole turns to lie from `west` eastward."""
    return lon - TURN * np.floor((lon - west) / TURN)


def between_meridians(lon: np.ndarray, west: float, east: float) -> np.ndarray:
    """Which longitudes lie eastward from `west` to `east`. An infinite bound is no bound."""
    if np.isfinite(west):
        lon = east_of(lon, west)
    if east < west:
        east += TURN
    return lon <= east


def _unwrapped(ring: np.ndarray) -> np.ndarray:
    """Shift a closed ring's corners by whole turns, so that each edge goes the short way round."""
    edges = np.abs(np.diff(ring[:, 0]))
    crossing = edges[(edges > TURN / 2) & (edges != TURN)]
    if not crossing.size:  # edges from -180 to 180 alone mean a belt round the Earth
        return ring
    lon = np.unwrap(ring[:, 0], period=TURN)
    if abs(lon[-1] - lon[0]) > TURN / 2:
        raise ValueError("polygon goes round the Earth; add corners along its longest edges")
    if TURN - crossing.min() > _DOUBTFUL_EDGE:
        warn(
            f"a polygon edge of {crossing.min():g} degrees is taken the short way round the Earth; "
            "add a corner along it if the long way was meant",
            DataWarning,
        )
    return np.column_stack([lon, ring[:, 1]])


def _in_ring(lon: np.ndarray, lat: np.ndarray, ring: np.ndarray) -> np.ndarray:
    import shapely

    area = shapely.Polygon(_unwrapped(ring))
    if not area.is_valid:
        raise ValueError(f"polygon is not valid: {shapely.is_valid_reason(area)}")
    return shapely.intersects_xy(area, east_of(lon, area.bounds[0]), lat)


def checked_point(point: object, name: str, in_km: bool = False) -> np.ndarray:
    """Return a longitude and a latitude, or x and y."""
    coordinates = numbers(point, name)
    if len(coordinates) != 2 or (abs(coordinates[1]) > POLE and not in_km):
        raise ValueError(f"{name} must be (lon, lat), with lat from -90 to 90, not {point!r:.60}")
    return coordinates


def in_one_piece(area: "shapely.Geometry") -> "shapely.Geometry":
    """Shift the longitudes of an area by whole turns, so that none jumps at 180 degrees."""
    import shapely

    start = shapely.get_coordinates(area)[0, 0]

    def near_start(ring: "shapely.Geometry") -> np.ndarray:
        corners = _unwrapped(shapely.get_coordinates(ring))
        turns = np.round((corners[:, 0].mean() - start) / TURN)
        return corners - [TURN * turns, 0]

    parts = [
        shapely.Polygon(near_start(part.exterior), [near_start(hole) for hole in part.interiors])
        for part in shapely.get_parts(area)
    ]
    if len(parts) > 1 and shapely.is_valid(parts).all():
        return shapely.union_all(parts)  # GeoJSON cuts a polygon in two at 180 degrees
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)


def in_area(lon: np.ndarray, lat: np.ndarray, area: "shapely.Geometry") -> np.ndarray:
    """Which epicentres lie in an area, whose edges are straight in longitude and latitude."""
    import shapely

    inside = np.zeros(len(lon), bool)
    for part in shapely.get_parts(area):
        in_part = _in_ring(lon, lat, shapely.get_coordinates(part.exterior))
        for hole in part.interiors:
            in_part &= ~_in_ring(lon, lat, shapely.get_coordinates(hole))
        inside |= in_part
    return inside


def area_in_words(area: "shapely.Geometry", columns: tuple[str, str] = ("lon", "lat")) -> str:
    """List the first corners of an area."""
    import shapely

    corners = shapely.get_coordinates(area)[:-1]
    listed = ", ".join(f"({lon:g}, {lat:g})" for lon, lat in corners[:_CORNERS_LISTED])
    if len(corners) > _CORNERS_LISTED:
        listed += f" and {len(corners) - _CORNERS_LISTED:,} more"
    return f"the polygon with ({', '.join(columns)}) corners {listed}"

"""Regions for those who have none: a circle, a box, or the ground that a catalogue covers."""

import numpy as np
import pandas as pd

from _fieldquake.checks import number
from _fieldquake.names import checked_keywords
from etaspy.arguments import Table, finite_column
from etaspy.catalogue.mainshock import mainshock_index
from etaspy.catalogue.projection import EqualArea, Projection
from etaspy.catalogue.regions import (
    EARTH_RADIUS_KM,
    TURN,
    aftershock_radius_km,
    check_km,
    coordinate_names,
    east_of,
    is_in_km,
)
from etaspy.catalogue.selection import MAINSHOCK, Moment, select_events

_CIRCLE_CORNERS = 72  # the polygon then has all but 0.13% of the circle's area
_DECIMALS = 4  # of a degree: about ten metres
# An event is a stray if it is this many times further from the middle than this share of them.
_STRAY_FACTOR = 3.0
_BULK = 0.9
_MARGIN_KM = 15.0  # about the error of a poor epicentre, and the length of an M6's rupture
_WIDEST_KM = 3500.0  # from the middle; events that spread further come from several regions
# The hull is simplified to within the first. Edges are straight in degrees, so long ones are cut.
_OUTLINE_KM = 0.5
_LONGEST_EDGE_KM = 200.0


def without_jump(lon: np.ndarray) -> np.ndarray:
    """Shift longitudes by whole turns, so that they run on eastward from their widest gap."""
    ordered = np.sort(lon % TURN)
    gaps = np.diff(ordered, append=ordered[0] + TURN)
    middle = ordered[gaps.argmax()] + gaps.max() / 2
    return east_of(lon, float(east_of(middle, -TURN)))


def circle(lon: float, lat: float, radius: float, in_km: bool = False) -> np.ndarray:
    """Return the corners of a circle of `radius` km on the sphere, or in a plane `in_km`."""
    radius = number(radius, "radius", above=0)
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
    if in_km:
        return np.column_stack([lon + radius * np.cos(angles), lat + radius * np.sin(angles)])
    # The equal-area plane shows a distance from its centre as the chord of that arc.
    chord = 2 * EARTH_RADIUS_KM * np.sin(radius / EARTH_RADIUS_KM / 2)
    corners = EqualArea(lon, lat).from_km(chord * np.cos(angles), chord * np.sin(angles))
    return np.column_stack(corners).round(_DECIMALS)


def circle_of(selected: pd.DataFrame) -> np.ndarray:
    """Return the corners of the circle by which `select_events` has chosen these events."""
    lon, lat, radius = selected.attrs["circle"]
    return circle(lon, lat, radius, is_in_km(selected))


def box(lon: tuple[float, float], lat: tuple[float, float]) -> np.ndarray:
    """Return the corners of a box that runs east from ``lon[0]``, across 180 degrees if need be."""
    west, east = lon
    south, north = lat
    if not south < north:
        raise ValueError(f"lat must be (low, high), not ({south:g}, {north:g})")
    if east < west:
        east += TURN
    return np.array([(west, south), (east, south), (east, north), (west, north)])


def covered_ground(events: pd.DataFrame) -> np.ndarray:
    """Return the corners of the convex hull of selected `events` and their mainshock's zone.

    Strays far from the bulk are left outside, and a margin leaves room for aftershocks.
    """
    import shapely

    lon, lat = (finite_column(events, name, "the catalogue") for name in coordinate_names(events))
    magnitudes = events["magnitudes"].to_numpy(float)
    if is_in_km(events):
        check_km(lon, lat, magnitudes)
        plane = Projection(float(np.median(lon)), float(np.median(lat)))
    else:
        plane = EqualArea(float(np.median(without_jump(lon))), float(np.median(lat)))
    places = np.column_stack(plane.to_km(lon, lat))
    distances = np.hypot(*(places - plane.to_km(np.array(plane.lon), np.array(plane.lat))).T)
    reach = _STRAY_FACTOR * np.quantile(distances, _BULK, method="lower") + _MARGIN_KM
    bulk = np.flatnonzero(distances <= reach)
    if distances[bulk].max() > _WIDEST_KM:
        remedy = "are x and y in metres, not km?" if is_in_km(events) else "give a region"
        raise ValueError(f"the events span too much of the Earth to make one region; {remedy}")
    magnitudes = magnitudes[bulk]
    main = mainshock_index(events.attrs["T2"] - events["ts"].to_numpy(float)[bulk], magnitudes)
    zone = shapely.Point(places[bulk[main]]).buffer(float(aftershock_radius_km(magnitudes[main])))
    hull = shapely.multipoints(places[bulk]).convex_hull.buffer(_MARGIN_KM).union(zone).convex_hull
    corners = shapely.get_coordinates(hull.simplify(_OUTLINE_KM).segmentize(_LONGEST_EDGE_KM))
    return np.column_stack(plane.from_km(*corners[:-1].T)).round(_DECIMALS)


@checked_keywords
def aftershock_zone(
    events: Table, around: Moment | tuple[float, float] = MAINSHOCK, radius: float | None = None
) -> np.ndarray:
    """Draw the circle that `select_events` keeps, as a region for `Spatiotemporal_ETAS`.

    The arguments are those of `select_events`.

    Returns
    -------
    ndarray, shape (72, 2)
        Corners (lon, lat), or (x, y) for events in km.

    Examples
    --------
    >>> mainshock = {"ts": [0], "magnitudes": [6.5], "lon": [13.0], "lat": [42.0]}
    >>> aftershock_zone(mainshock, radius=111.195)[18].tolist()
    [13.0, 43.0]
    """
    return circle_of(select_events(events, around=around, radius=radius))

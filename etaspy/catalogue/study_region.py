"""The region of a space-time model: a polygon, and the plane in which its kernels live."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from _fieldquake.checks import one_of
from etaspy.arguments import finite_column
from etaspy.catalogue.polygons import as_area
from etaspy.catalogue.projection import PROJECTIONS, Pair, Projection
from etaspy.catalogue.regions import (
    GIRTH_KM,
    POLE,
    TURN,
    Polygon,
    aftershock_radius_km,
    area_in_words,
    could_be_degrees,
    distance_km,
    east_of,
    in_one_piece,
    is_in_km,
    rupture_length_km,
)

if TYPE_CHECKING:
    import shapely

# An edge that is straight in degrees is curved in the plane. It is cut into pieces of at most
# this share of the outline, and corners that move it by less than the second share are dropped.
_PIECE = 1 / 200
_OUTLINE_ERROR = 2e-5
_FARTHEST_KM = 5000.0  # from the centre; lengths in the plane are 8% wrong there
# Coordinates count as swapped if exchanging them brings in this many times as many events.
_SWAPPED_GAIN = 3
_MOST_CANDIDATES = 1_000_000  # points tried at a time, which bounds the memory


@dataclass(frozen=True)
class Region:
    """A polygon with its projection.

    Attributes
    ----------
    outline : shapely Polygon or MultiPolygon
        In the user's coordinates. Across 180 degrees its longitudes run on without a jump.
    projection : {"equal-area", "equirectangular", "km"}
    """

    outline: "shapely.Geometry"
    projection: str

    @classmethod
    def of(cls, polygon: "Polygon | Region", projection: str = "equal-area") -> "Region":
        """Check a polygon, whose corners are (lon, lat), or (x, y) if `projection` is ``"km"``."""
        import shapely

        if isinstance(polygon, Region):
            return polygon
        one_of(projection, "projection", PROJECTIONS)
        outline = as_area(polygon, _columns(projection), "region")
        if projection != "km":
            _check_latitudes(shapely.get_coordinates(outline)[:, 1], "the region")
            outline = in_one_piece(outline)
        if not outline.is_valid or not outline.area > 0:
            reason = shapely.is_valid_reason(outline)
            raise ValueError(
                f"the region's polygon crosses itself or has no area ({reason}); list its corners "
                "in their order along the boundary"
            )
        region = cls(outline, projection)
        region._check_size()
        return region

    def _check_size(self) -> None:
        import shapely

        corners = shapely.get_coordinates(self.outline).T
        if not self.geographic:
            if np.ptp(corners, axis=1).max() > 2 * _FARTHEST_KM or abs(corners).max() > GIRTH_KM:
                raise ValueError(
                    f"the region's corners reach {abs(corners).max():,.0f}, too far for a flat map "
                    "in km; if x and y are in metres, divide them and the corners by 1,000"
                )
            return
        reach = distance_km(corners[0], corners[1], self._plane.lon, self._plane.lat).max()
        if reach > _FARTHEST_KM:
            raise ValueError(
                f"the region reaches {reach:,.0f} km from its centre, and a flat map holds to "
                f"{_FARTHEST_KM:,.0f} km; fit its parts one at a time"
            )

    @property
    def geographic(self) -> bool:
        """Whether the user's coordinates are longitude and latitude."""
        return self.projection != "km"

    @property
    def columns(self) -> tuple[str, str]:
        """The names of the user's coordinates."""
        return _columns(self.projection)

    @cached_property
    def _plane(self) -> Projection:
        centre = self.outline.centroid
        return PROJECTIONS[self.projection](centre.x, centre.y)

    def to_km(self, lon: np.ndarray, lat: np.ndarray) -> Pair:
        """Return the places in the plane of the user's coordinates."""
        return self._plane.to_km(lon, lat)

    def from_km(self, x: np.ndarray, y: np.ndarray) -> Pair:
        """Return the user's coordinates, with longitudes that run on as `outline`'s do."""
        return self._plane.from_km(x, y)

    @cached_property
    def shape(self) -> "shapely.Geometry":
        """The outline in the plane, with the region on the left of each edge."""
        import shapely

        pieces = shapely.segmentize(self.outline, _PIECE * self.outline.length)
        flat = shapely.transform(pieces, lambda points: np.column_stack(self.to_km(*points.T)))
        flat = flat.simplify(_OUTLINE_ERROR * flat.length)
        parts = [shapely.geometry.polygon.orient(part) for part in shapely.get_parts(flat)]
        return shapely.MultiPolygon(parts)

    @property
    def area(self) -> float:
        """In km²."""
        return float(self.shape.area)

    @cached_property
    def edges(self) -> np.ndarray:
        """A row for each edge of `shape`: x and y of its start, and of its end."""
        import shapely

        rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(self.shape)))
        return np.vstack([np.hstack([ring[:-1], ring[1:]]) for ring in rings])

    def contains(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Flag the user's coordinates that lie in the region or on its edge."""
        import shapely

        if self.geographic:
            lon = east_of(lon, self.outline.bounds[0])
        # shapely prepares a geometry in place, which threads must not do to one that they share.
        return shapely.intersects_xy(shapely.from_wkb(self.outline.wkb), lon, lat)

    def contains_km(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Flag the places in the plane that lie in the region."""
        return self.contains(*self.from_km(x, y))

    def distance(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return how many km places in the plane lie outside the region."""
        import shapely

        return shapely.distance(self.shape, shapely.points(x, y))

    def within_zones(self, x: np.ndarray, y: np.ndarray, magnitudes: np.ndarray) -> np.ndarray:
        """Flag the events in the plane whose aftershock zones reach the region."""
        return self.distance(x, y) <= aftershock_radius_km(magnitudes)

    def sample(self, n: int, rng: np.random.Generator) -> Pair:
        """Draw `n` places in the plane, uniformly over the region."""
        west, south, east, north = self.shape.bounds
        per_place = (east - west) * (north - south) / self.area
        places = np.empty((0, 2))
        while len(places) < n:
            size = min(int(per_place * (n - len(places))) + 1, _MOST_CANDIDATES)
            tried = rng.uniform((west, south), (east, north), (size, 2))
            places = np.vstack([places, tried[self.contains_km(*tried.T)]])
        return places[:n, 0], places[:n, 1]

    def coordinates(self, frame: pd.DataFrame, what: str) -> Pair:
        """Return the user's coordinates of a table of events, checked against the region."""
        first, second = self.columns
        if first not in frame or second not in frame:
            raise ValueError(
                f"{what} needs the columns 'lon' and 'lat' in degrees, or 'x' and 'y' in km; for "
                f"this region it lacks {first!r} or {second!r}, among {list(frame.columns)}"
            )
        lon = finite_column(frame, first, what)
        lat = finite_column(frame, second, what)
        if self.geographic:
            _check_latitudes(lat, what)
            if np.abs(lon).max(initial=0) > TURN:
                raise ValueError(f"{what} has a longitude of {lon[np.abs(lon).argmax()]:g} degrees")
        return lon, lat

    def check_holds(self, lon: np.ndarray, lat: np.ndarray) -> None:
        """Refuse events of which none lies in the region, or whose coordinates are swapped."""
        n_inside = int(self.contains(lon, lat).sum())
        n_swapped = int(self.contains(lat, lon).sum())
        first, second = self.columns
        if n_swapped > max(_SWAPPED_GAIN * n_inside, len(lon) / 2 if n_inside else 0):
            raise ValueError(
                f"{first} and {second} seem to be swapped, in the events or in the region: "
                f"{n_inside:,} of {len(lon):,} events lie in it, and {n_swapped:,} would if they "
                f"were exchanged. Corners are ({first}, {second})"
            )
        if not n_inside:
            west, south, east, north = self.outline.bounds
            raise ValueError(
                f"the region holds no events: it spans {first} {west:g} to {east:g} and {second} "
                f"{south:g} to {north:g}, and the events {lon.min():g} to {lon.max():g} and "
                f"{lat.min():g} to {lat.max():g}"
            )

    def check_units(self, magnitude: float) -> None:
        """Refuse a region in km that could be in degrees, and could not hold such an event."""
        west, south, east, north = self.outline.bounds
        across = np.hypot(east - west, north - south)
        like_degrees = could_be_degrees([west, east], [south, north])
        if not self.geographic and like_degrees and across < rupture_length_km(magnitude):
            raise ValueError(
                f"x and y are taken as km, but then the region is {across:.2g} km across, less "
                f"than the rupture of its M{magnitude:g}; if they are degrees, name the columns "
                "lon and lat"
            )

    def in_words(self) -> str:
        """List the first corners."""
        return area_in_words(self.outline, self.columns)

    def stored(self) -> dict[str, str]:
        """Return plain values for a file."""
        return {"outline": self.outline.wkb_hex, "projection": self.projection}

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> "Region":
        """Rebuild the region that was `stored`."""
        import shapely

        return cls(shapely.from_wkb(stored["outline"]), stored["projection"])


def region_for(frame: pd.DataFrame, polygon: "Polygon | Region", projection: str | None) -> Region:
    """Return the region that the arguments mean; by default it is in km if the events are."""
    if isinstance(polygon, Region) and projection not in (None, polygon.projection):
        raise ValueError(f"the region has the projection {polygon.projection!r} already")
    if projection is None:
        projection = "km" if is_in_km(frame) else "equal-area"
    return Region.of(polygon, projection)


def _columns(projection: str) -> tuple[str, str]:
    return ("x", "y") if projection == "km" else ("lon", "lat")


def _check_latitudes(lat: np.ndarray, what: str) -> None:
    if np.abs(lat).max(initial=0) > POLE:
        raise ValueError(
            f"{what} has a latitude of {lat[np.abs(lat).argmax()]:g}: longitude and latitude seem "
            "to be swapped, or are not in degrees. The order is (lon, lat); for km, name the "
            "columns x and y"
        )

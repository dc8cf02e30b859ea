"""Maps between longitude and latitude, in degrees, and a plane, in km east and north."""

from dataclasses import dataclass

import numpy as np

from etaspy.catalogue.regions import EARTH_RADIUS_KM, TURN, east_of

KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180

Pair = tuple[np.ndarray, np.ndarray]

# The point opposite the centre has no one image, so it is moved by about a kilometre.
_LEAST_CLOSENESS = 1e-8


@dataclass(frozen=True)
class Projection:
    """The plane of coordinates that are in km already. `lon` and `lat` are a map's centre."""

    lon: float = 0.0
    lat: float = 0.0

    def to_km(self, lon: np.ndarray, lat: np.ndarray) -> Pair:
        """Return x and y."""
        return lon, lat

    def from_km(self, x: np.ndarray, y: np.ndarray) -> Pair:
        """Return longitudes within half a turn of the centre, and latitudes."""
        return x, y


class EqualArea(Projection):
    """Lambert's azimuthal projection, in which a rate per km² is one on the sphere too.

    Lengths are right to 0.3% within 1,000 km of the centre, and to 3% within 3,000 km.
    """

    def to_km(self, lon: np.ndarray, lat: np.ndarray) -> Pair:
        centre = np.radians(self.lat)
        north = np.radians(lat)
        east = np.radians(lon - self.lon)
        toward = np.cos(north) * np.cos(east)
        closeness = 1 + np.sin(centre) * np.sin(north) + np.cos(centre) * toward
        scale = EARTH_RADIUS_KM * np.sqrt(2 / np.maximum(closeness, _LEAST_CLOSENESS))
        x = scale * np.cos(north) * np.sin(east)
        y = scale * (np.cos(centre) * np.sin(north) - np.sin(centre) * toward)
        return x, y

    def from_km(self, x: np.ndarray, y: np.ndarray) -> Pair:
        centre = np.radians(self.lat)
        haversine = np.minimum((x * x + y * y) / (2 * EARTH_RADIUS_KM) ** 2, 1)
        scale = np.sqrt(1 - haversine) / EARTH_RADIUS_KM
        up = 1 - 2 * haversine
        sine = up * np.sin(centre) + scale * y * np.cos(centre)
        east = np.arctan2(scale * x, up * np.cos(centre) - scale * y * np.sin(centre))
        return self.lon + np.degrees(east), np.degrees(np.arcsin(np.clip(sine, -1, 1)))


class Equirectangular(Projection):
    """Degrees from the centre, those of longitude shortened as they are there, as in R's ETAS."""

    @property
    def _km_per_degree_east(self) -> float:
        return float(KM_PER_DEGREE * np.cos(np.radians(self.lat)))

    def to_km(self, lon: np.ndarray, lat: np.ndarray) -> Pair:
        east = east_of(lon - self.lon, -TURN / 2)
        return self._km_per_degree_east * east, KM_PER_DEGREE * (lat - self.lat)

    def from_km(self, x: np.ndarray, y: np.ndarray) -> Pair:
        return self.lon + x / self._km_per_degree_east, self.lat + y / KM_PER_DEGREE


PROJECTIONS = {"equal-area": EqualArea, "equirectangular": Equirectangular, "km": Projection}

"""Where the events of a space-time model lie."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from etaspy.catalogue.study_region import Region

ARRAYS = ("lon", "lat", "x", "y", "inside")

_DECIMALS = 3  # of a km: epicentres within a metre are the same
# Half of 0.1 degree, the coarsest step to which modern catalogues round their epicentres.
_WIDEST_SPREAD_KM = 5.5
# Multiples of these, modulo 1, fill a square evenly: they are 1/r and 1/r², where r³ = r + 1.
_EVEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])


@dataclass(frozen=True)
class Places:
    """The epicentres of some events, and their region.

    Attributes
    ----------
    lon, lat : ndarray
        The user's coordinates, whose names are ``region.columns``.
    x, y : ndarray
        In the region's plane, in km, with repeated epicentres moved apart.
    inside : ndarray of bool
    """

    region: Region
    lon: np.ndarray
    lat: np.ndarray
    x: np.ndarray
    y: np.ndarray
    inside: np.ndarray

    @classmethod
    def of(cls, events: pd.DataFrame, magnitudes: np.ndarray, region: Region) -> "Places":
        """Check and project the coordinates of `events`, which are in order of time."""
        lon, lat = region.coordinates(events, "total_data")
        region.check_holds(lon, lat)
        inside = region.contains(lon, lat)
        region.check_units(magnitudes[inside].max())
        x, y = _spread_repeats(np.column_stack(region.to_km(lon, lat))).T.copy()
        return cls(region, lon, lat, x, y, inside)

    def take(self, rows: np.ndarray) -> "Places":
        """Return the places of these events."""
        return Places(self.region, *(getattr(self, name)[rows] for name in ARRAYS))

    def columns(self) -> dict[str, np.ndarray]:
        """Return the user's coordinates under their names."""
        return dict(zip(self.region.columns, (self.lon, self.lat), strict=True))

    def nearby(self, magnitudes: np.ndarray) -> np.ndarray:
        """Flag the events that lie inside, or whose aftershock zone reaches the region."""
        near = self.inside.copy()
        outside = ~self.inside
        near[outside] = self.region.within_zones(
            self.x[outside], self.y[outside], magnitudes[outside]
        )
        return near


def _spread_repeats(points: np.ndarray) -> np.ndarray:
    """Move each repeat of an earlier epicentre within a square that reaches halfway to the next.

    A kernel that shrinks onto a repeated epicentre would raise the likelihood without end. Where
    epicentres are rounded, the square is the cell that they were rounded in.
    """
    from scipy.spatial import KDTree

    repeated = pd.DataFrame(points.round(_DECIMALS)).duplicated().to_numpy()
    if not repeated.any():
        return points
    distances, _ = KDTree(points[~repeated]).query(points[repeated], k=2)
    reach = np.minimum(distances[:, 1:] / 2, _WIDEST_SPREAD_KM)
    even = np.arange(1, repeated.sum() + 1)[:, None] * _EVEN_STEPS % 1
    moved = points.copy()
    moved[repeated] += reach * (2 * even - 1)
    return moved

"""Where the background events fall: a mixture of maps, each a density over the region.

A map smooths the events, weighted by their chance of being background (Zhuang, Ogata and
Vere-Jones, 2002), with kernels whose widths follow the distances between them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from etaspy.catalogue.projection import KM_PER_DEGREE
from etaspy.catalogue.study_region import Region
from etaspy.models.observations import Observations
from etaspy.models.spacetime.boundary import region_shares
from etaspy.models.spacetime.sums import source_table, total
from etaspy.models.spacetime.triggering import Triggering


class Smoother(NamedTuple):
    """Kernels with the power `q`, whose width is `scale` times the distance to a `neighbour`."""

    neighbour: int
    scale: float
    least_km: float
    q: float


# With this q and s = 2 q sd², the power law is a Gaussian to six digits.
_GAUSSIAN_Q = 1e7
_GAUSSIAN_SCALE = float(np.sqrt(2 * _GAUSSIAN_Q))

# None is the uniform map. The Gaussian one is that of R's ETAS.
_MAPS = {
    "adaptive": (None, Smoother(2, 0.45, 0.01, 1.5), Smoother(12, 0.8, 0.05, 1.5)),
    "uniform": (None,),
    "gaussian": (Smoother(5, _GAUSSIAN_SCALE, 0.05 * KM_PER_DEGREE, _GAUSSIAN_Q),),
}
# A fitted event sees the adaptive maps without the events that lie within this share of the
# catalogue's span from it, kept to this range of days. Its own sequence would otherwise pass for
# lasting background, so a catalogue of a few weeks is fitted on a uniform one.
_LEFT_OUT_DAYS = (90.0, 365.0)
_LEFT_OUT_SHARE = 0.25
_UNIFORM_EVENTS = 1.0  # spread over each adaptive map, which is then defined without any event
_QUALITY = 2  # gives the maps to about 1%
_RAYS = 100_000  # in all, and within the range below for each kernel
_RAYS_EACH = (4, 512)
_MOST_TRIES = 200  # a kernel that misses the region so often gives way to a uniform place


@dataclass(frozen=True)
class Background:
    """The maps of one `kind`, which smooth the events at `origins` (t, x, y) with `weights`.

    Attributes
    ----------
    widths, shares : ndarray, shape (parts, events)
        Each kernel's s in km², and the share of it that lies in the region.
    """

    kind: str
    region: Region
    origins: np.ndarray
    weights: np.ndarray
    widths: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, kind: str, data: Observations) -> "Background":
        """Lay out the kernels, with every event counted as background."""
        from scipy.spatial import KDTree

        assert data.places is not None
        region = data.places.region
        origins = np.column_stack([data.ts, data.places.x, data.places.y])
        origins = origins[: 0 if kind == "uniform" else None]
        widths = np.zeros((len(_MAPS[kind]), len(origins)))
        shares = np.zeros_like(widths)
        for part, smoother in enumerate(_MAPS[kind]):
            if smoother is None:
                continue
            distance = KDTree(origins[:, 1:]).query(origins[:, 1:], [smoother.neighbour + 1])[0]
            distance = np.where(np.isinf(distance), np.sqrt(region.area), distance)[:, 0]
            widths[part] = (smoother.scale * np.maximum(distance, smoother.least_km)) ** 2
            counts = np.full(len(origins), np.clip(_RAYS // len(origins), *_RAYS_EACH))
            kernels = Triggering.steady(1.0, widths[part], smoother.q)
            shares[part] = region_shares(region, origins, kernels, counts)
        return cls(kind, region, origins, np.ones(len(origins)), widths, shares)

    def weighted(self, weights: np.ndarray) -> "Background":
        """Return the maps with other chances of being background."""
        return replace(self, weights=weights)

    @property
    def _uniform_events(self) -> float:
        return 0.0 if self.kind == "gaussian" else _UNIFORM_EVENTS

    @cached_property
    def _masses(self) -> np.ndarray:
        """Running sums of the weight in the region, shape (parts, events + 1)."""
        return np.pad(self.weights * self.shares, ((0, 0), (1, 0))).cumsum(axis=1)

    def _density(self, points: np.ndarray, gap: float) -> np.ndarray:
        """Return the maps at `points` (t, x, y), without the events within `gap` of each."""
        area = self.region.area
        density = np.full((len(points), len(self.widths)), 1 / area)
        first = np.searchsorted(self.origins[:, 0], points[:, 0] - gap)
        last = np.searchsorted(self.origins[:, 0], points[:, 0] + gap)
        lags = (gap, -gap) if gap else (-np.inf, np.inf)
        for part, smoother in enumerate(_MAPS[self.kind]):
            if smoother is None:
                continue
            kernels = Triggering.steady(self.weights, self.widths[part], smoother.q)
            table = source_table(kernels, self.origins, *lags)
            sums = total(table, points, _UNIFORM_EVENTS / area, _QUALITY, in_time=False)
            masses = self._masses[part]
            mass = masses[-1] - (masses[last] - masses[first]) + self._uniform_events
            density[:, part] = (sums + self._uniform_events / area) / mass
        return density

    def density(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return each map at some places, per km², shape (places, parts)."""
        return self._density(np.column_stack([np.zeros(len(x)), x, y]), 0.0)

    def at_events(self, points: np.ndarray) -> np.ndarray:
        """Return each map as the events at `points` (t, x, y) see it."""
        if self.kind != "adaptive":
            return self._density(points, 0.0)
        start, end = self.origins[[0, -1], 0]
        gap = float(np.clip(_LEFT_OUT_SHARE * (end - start), *_LEFT_OUT_DAYS))
        fitted = points[:, 0] <= end
        density = np.empty((len(points), len(self.widths)))
        density[fitted] = self._density(points[fitted], gap)
        density[~fitted] = self._density(points[~fitted], 0.0)
        return density

    def _sample_map(self, part: int, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw from a map: a kernel by its weight in the region, then places until one is in."""
        places = np.empty((2, n))
        placed = np.zeros(n, bool)
        smoother = _MAPS[self.kind][part]
        if smoother is not None:
            masses = self._masses[part]
            levels = rng.random(n) * (masses[-1] + self._uniform_events)
            kernel = np.searchsorted(masses, levels, "right") - 1
            waiting = np.flatnonzero(kernel < len(self.origins))
            for _ in range(_MOST_TRIES):
                if not waiting.size:
                    break
                kernels = Triggering.steady(1.0, self.widths[part, kernel[waiting]], smoother.q)
                places[:, waiting] = self.origins[kernel[waiting], 1:].T + kernels.sample_offsets(
                    rng
                )
                placed[waiting] = self.region.contains_km(*places[:, waiting])
                waiting = waiting[~placed[waiting]]
        places[:, ~placed] = self.region.sample(int((~placed).sum()), rng)
        return places

    def sample(self, shares: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw a place in the region for each row of `shares`, the weights of the maps."""
        part = (rng.random((len(shares), 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
        places = np.empty((2, len(shares)))
        for each in np.unique(part):
            places[:, part == each] = self._sample_map(each, int(np.sum(part == each)), rng)
        return places[0], places[1]

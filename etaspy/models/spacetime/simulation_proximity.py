"""How near simulated events are to earlier ones, measured as it is for fitted events.

The nearest is often a sibling or a bystander. Proximity to the parent alone would make events
too isolated, and forecasts some 7% too low.
"""

from dataclasses import dataclass

import numpy as np

from etaspy.models.observations import Observations
from etaspy.models.spacetime.geometry_kernels import insert_columns, lower_proximities
from etaspy.models.spacetime.neighbourhood import MEMORY, PROXIMITY_FLOOR

_FITTED = 2000  # fitted events to compare with; using all moves a median by about 1%


@dataclass(frozen=True)
class Predecessors:
    """Events of some catalogues, as rows t, x, y, ``10^-M`` and the key by which they are sorted.

    That is the catalogue, plus the time since `start` as a share of `span`, which is below 1.
    """

    events: np.ndarray
    start: float
    span: float

    @classmethod
    def none(cls, start: float, end: float) -> "Predecessors":
        """Return catalogues without events, for times from `start` to `end`."""
        return cls(np.empty((5, 0)), start, 2 * (end - start))

    @classmethod
    def fitted(cls, data: Observations, end: float) -> "Predecessors":
        """Return the fitted events that are likeliest to be nearest, as catalogue 0."""
        assert data.places is not None
        latest = np.arange(len(data.ts))[-MEMORY:]
        # The ground on which an event is the nearest grows as 10^M over its age.
        ages = (data.T2 - data.ts[latest]) * 10.0 ** -data.magnitudes[latest]
        kept = latest[np.argsort(ages, kind="stable")[:_FITTED]]
        points = np.stack([data.ts[kept], data.places.x[kept], data.places.y[kept]])
        return cls.none(points[0].min(), end).adding(0, points, data.magnitudes[kept])

    @property
    def keys(self) -> np.ndarray:
        return self.events[-1]

    def _keys(self, catalogues: np.ndarray | int, ts: np.ndarray) -> np.ndarray:
        return catalogues + (ts - self.start) / self.span

    def adding(
        self, catalogues: np.ndarray | int, points: np.ndarray, magnitudes: np.ndarray
    ) -> "Predecessors":
        """Return the catalogues with more events, whose `points` are rows t, x and y."""
        keys = self._keys(catalogues, points[0])
        order = np.argsort(keys)
        places = np.searchsorted(self.keys, keys[order])
        new = np.vstack([points, 10.0**-magnitudes, keys]).take(order, axis=1)
        return Predecessors(insert_columns(self.events, places, new), self.start, self.span)

    def lower(self, least: np.ndarray, catalogues: np.ndarray | int, points: np.ndarray) -> None:
        """Lower each point's `least` proximity to that of any earlier event of its catalogue."""
        ends = np.searchsorted(self.keys, self._keys(catalogues, points[0]))
        firsts = np.maximum(np.searchsorted(self.keys, catalogues), ends - MEMORY)
        lower_proximities(points, self.events, firsts, ends, PROXIMITY_FLOOR, least)

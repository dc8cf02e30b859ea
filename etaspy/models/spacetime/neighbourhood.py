"""The local shape of the seismicity, as the events before each event show it.

It is measured by nearest neighbours, so no length has to suit the catalogue.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from etaspy.models.observations import Observations
from etaspy.models.spacetime.geometry_kernels import (
    cell_centres,
    earlier_neighbours,
    lower_proximities,
    z_order,
)
from etaspy.models.spacetime.sources import N_FEATURES, Sources

NEAR = 4
FAR = 32
"""The numbers of neighbours that show the two scales."""

# The columns of the features.
_SPARSENESS = 0
_ISOLATION = 1
_NEAR_DIRECTION = slice(2, 4)
_FAR_DIRECTION = slice(4, 6)

# In California, aftershocks and background events part near this proximity at every magnitude.
_HALF_ISOLATED = 5.5e-4
PROXIMITY_FLOOR = 1e-5  # no event is nearer than 10 km to an M7, or 100 m to an M3
MEMORY = 30_000  # neighbours come from so many latest events, which bounds the work for each
_LEAST_SQUARE = 1e-6  # km²: neighbours within a metre are no nearer than that
_WIDEST_SPARSENESS = 4.0  # a log distance, beyond which nothing is extrapolated
_EVENTS_AT_ONCE = 20_000
# New events are described by the centre of their cell in a quadtree of so many levels, whose
# cells are halved until they hold one known event at most. Its root is this much wider than those.
_LEVELS = 20
_ROOT_WIDTH = 4.0
_LEAST_ROOT_KM = 100.0


def proximity(lag: np.ndarray, dx: np.ndarray, dy: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
    """Return ``lag (r² 10^-M + floor)`` from an earlier event of magnitude M, in days and km.

    It is small for that event's aftershocks (Zaliapin and Ben-Zion, 2013).
    """
    return lag * ((dx * dx + dy * dy) * 10.0**-magnitude + PROXIMITY_FLOOR)


def _isolation(proximities: np.ndarray) -> np.ndarray:
    """Return a number that rises from 0 within a cluster to 1 far from any."""
    return 1 - 1 / (1 + np.sqrt(proximities / _HALF_ISOLATED))


def _describe(dx: np.ndarray, dy: np.ndarray, n_known: np.ndarray) -> np.ndarray:
    """Return the raw features of places, from the offsets (places, FAR) of their neighbours.

    A feature is NaN until `n_known` events make up its neighbours, and so is the isolation.
    """
    squares = dx * dx + dy * dy + _LEAST_SQUARE
    raw = np.full((len(dx), N_FEATURES), np.nan)
    # Distances shrink as the root of the number of events, which is taken out.
    sparseness = np.log(squares[:, NEAR - 1] * np.maximum(n_known, 1)) / 2
    raw[:, _SPARSENESS] = np.where(n_known >= NEAR, sparseness, np.nan)
    tensors = np.stack([squares, dx * dx - dy * dy, 2 * dx * dy], axis=2)
    for k, columns in (NEAR, _NEAR_DIRECTION), (FAR, _FAR_DIRECTION):
        closeness = 1 / (1 + squares / squares[:, [k - 1]])
        weights = closeness * closeness * closeness * (np.arange(FAR) < n_known[:, None])
        moments = (weights[:, None] @ tensors)[n_known >= k, 0]
        raw[n_known >= k, columns] = moments[:, 1:] / moments[:, :1]
    return raw


def _centred(raw: np.ndarray, usual_sparseness: float) -> np.ndarray:
    """Return features that are 0 at a usual place, and where too little is known."""
    features = raw.copy()
    features[:, _SPARSENESS] -= usual_sparseness
    return np.clip(np.nan_to_num(features), -_WIDEST_SPARSENESS, _WIDEST_SPARSENESS)


def _events(data: Observations) -> np.ndarray:
    assert data.places is not None
    return np.column_stack([data.ts, data.places.x, data.places.y, data.magnitudes])


def _raw_features(events: np.ndarray, start: int) -> list[np.ndarray]:
    """Describe each event from `start` on by the events before it, in parts."""
    ts, x, y, magnitudes = events.T.copy()
    n_earlier: np.ndarray = np.asarray(np.searchsorted(ts, ts))
    marks = np.stack([ts, x, y, 10.0**-magnitudes])
    parts = []
    for first in range(start, len(x), _EVENTS_AT_ONCE):
        part = slice(first, first + _EVENTS_AT_ONCE)
        nearest = earlier_neighbours(x, y, n_earlier[part], first, FAR, MEMORY)
        n_known = np.minimum(n_earlier[part], MEMORY)
        raw = _describe(x[nearest] - x[part, None], y[nearest] - y[part, None], n_known)
        least = np.full(len(raw), np.inf)
        candidates = (n_earlier[part] - n_known, n_earlier[part])
        lower_proximities(marks[:3, part].copy(), marks, *candidates, PROXIMITY_FLOOR, least)
        raw[:, _ISOLATION] = _isolation(least)
        parts.append(raw)
    return parts


@dataclass(frozen=True)
class Surroundings:
    """The `raw` features of the fitted `events` (t, x, y, M), and their `usual` sparseness."""

    events: np.ndarray
    raw: np.ndarray
    usual: float

    @classmethod
    def of(cls, data: Observations) -> "Surroundings":
        """Describe each event."""
        events = _events(data)
        raw = np.vstack(_raw_features(events, 0))
        known = raw[data.inside & ~np.isnan(raw[:, _SPARSENESS]), _SPARSENESS]
        return cls(events, raw, float(np.median(known)) if known.size else np.nan)

    def features(self, data: Observations) -> np.ndarray:
        """Return the features of `data`, which may begin with the fitted events."""
        events = _events(data)
        n = min(len(events), len(self.events))
        same = (events[:n] == self.events[:n]).all(axis=1)
        n_same = int(np.argmin(np.r_[same, False]))
        return _centred(np.vstack([self.raw[:n_same], *_raw_features(events, n_same)]), self.usual)


@dataclass(frozen=True)
class Neighbourhood:
    """The latest epicentres of a catalogue, which shape the kernels of the events to come.

    `usual` is None for a model whose kernels are alike everywhere.
    """

    points: np.ndarray
    usual: float | None
    M0: float
    _described: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Observations, surroundings: Surroundings | None) -> "Neighbourhood":
        """Remember the end of `data`."""
        usual = surroundings.usual if surroundings else None
        return cls(_events(data)[-MEMORY:, 1:3], usual, data.law.M0)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points)

    @cached_property
    def _grid(self) -> tuple[np.ndarray, float]:
        """The south-west corner of the quadtree, and the side of its smallest cell."""
        low = self.points.min(axis=0)
        high = self.points.max(axis=0)
        width = max(_ROOT_WIDTH * (high - low).max(), _LEAST_ROOT_KM)
        return (low + high - width) / 2, width / 2**_LEVELS

    def _pixels(self, places: np.ndarray) -> np.ndarray:
        corner, side = self._grid
        return np.clip((places - corner) / side, 0, 2**_LEVELS - 1).astype(np.int64)

    @cached_property
    def _codes(self) -> np.ndarray:
        return np.sort(z_order(self._pixels(self.points)))

    def _at(self, places: np.ndarray) -> np.ndarray:
        assert self.usual is not None
        n_known = len(self.points)
        parts = []
        for part in np.array_split(places, len(places) // _EVENTS_AT_ONCE + 1):
            nearest = np.minimum(self._tree.query(part, FAR)[1], n_known - 1)
            dx, dy = (self.points[nearest] - part[:, None]).transpose(2, 0, 1)
            parts.append(_describe(dx, dy, np.full(len(part), n_known)))
        return _centred(np.vstack(parts), self.usual)

    def _features(self, places: np.ndarray) -> np.ndarray:
        """Return the features of the cells of `places`, each of which is described only once."""
        pixels = self._pixels(places)
        centres = cell_centres(pixels, z_order(pixels), self._codes, _LEVELS)
        which, cells = pd.factorize(centres)
        # Threads share this memory, so it is replaced whole and never changed.
        known, table = self._described.get("cells", (cells[:0], np.empty((0, N_FEATURES))))
        new = np.setdiff1d(cells, known, assume_unique=True)
        if new.size:
            corner, side = self._grid
            half_pixels = np.column_stack(np.divmod(new, 2 ** (_LEVELS + 1)))
            table = np.vstack([table, self._at(corner + side / 2 * half_pixels)])
            known = np.r_[known, new]
            order = np.argsort(known, kind="stable")
            known, table = self._described["cells"] = (known[order], table[order])
        return table[np.searchsorted(known, cells)[which]]

    def sources(
        self,
        t: np.ndarray,
        x: np.ndarray,
        y: np.ndarray,
        magnitudes: np.ndarray,
        proximities: np.ndarray,
    ) -> Sources:
        """Return the sources of new events, given each one's `proximity` to its parent, or inf."""
        sources = Sources.plain(t, x, y, magnitudes - self.M0)
        if self.usual is None:
            return sources
        features = self._features(np.column_stack([x, y]))
        features[:, _ISOLATION] = _isolation(proximities)
        return replace(sources, features=features)

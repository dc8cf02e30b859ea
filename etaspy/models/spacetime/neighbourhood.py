"""The local shape of the seismicity, as the events before each event show it.

Everything is measured by nearest neighbours, so no length has to suit the catalogue.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from etaspy.models.observations import Observations
from etaspy.models.spacetime.geometry_kernels import cell_centres, earlier_neighbours, z_order
from etaspy.models.spacetime.sources import N_FEATURES, Sources

NEAR = 4
FAR = 32
"""The numbers of neighbours that show the two scales."""

_MEMORY = 30_000  # neighbours come from so many latest events, which bounds the work for each
_LEAST_SQUARE = 1e-6  # km²: neighbours within a metre are no nearer than that
_WIDEST_SPARSENESS = 4.0  # a log distance, beyond which nothing is extrapolated
_EVENTS_AT_ONCE = 20_000
# New events are described by the centre of their cell in a quadtree of so many levels, whose
# cells are halved until they hold one known event at most. Its root is this much wider than those.
_LEVELS = 20
_ROOT_WIDTH = 4.0
_LEAST_ROOT_KM = 100.0


def _describe(dx: np.ndarray, dy: np.ndarray, n_known: np.ndarray) -> np.ndarray:
    """Return the raw features of places, from the offsets (places, FAR) of their neighbours.

    A scale has none, but NaN, until `n_known` events make up its number of neighbours.
    """
    squares = dx * dx + dy * dy + _LEAST_SQUARE
    columns = []
    for k in NEAR, FAR:
        # Distances shrink as the root of the number of events, which is taken out.
        sparseness = np.log(squares[:, k - 1] * np.maximum(n_known, 1)) / 2
        closeness = 1 / (1 + squares / squares[:, [k - 1]]) ** 3
        closeness[np.arange(FAR) >= n_known[:, None]] = 0
        spread = (closeness * squares).sum(axis=1) + _LEAST_SQUARE
        along_axes = (closeness * (dx * dx - dy * dy)).sum(axis=1) / spread
        along_diagonals = (closeness * 2 * dx * dy).sum(axis=1) / spread
        columns += [
            np.where(n_known >= k, each, np.nan)
            for each in (sparseness, along_axes, along_diagonals)
        ]
    return np.column_stack(columns)


def _centred(raw: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return features that are 0 at a usual place, and where too little is known."""
    return np.clip(np.nan_to_num(raw - usual), -_WIDEST_SPARSENESS, _WIDEST_SPARSENESS)


def _origins(data: Observations) -> np.ndarray:
    assert data.places is not None
    return np.column_stack([data.ts, data.places.x, data.places.y])


def _raw_features(origins: np.ndarray, start: int) -> list[np.ndarray]:
    """Describe each event from `start` on by the events before it, in parts."""
    ts, x, y = origins.T.copy()
    n_earlier = np.searchsorted(ts, ts)
    parts = []
    for first in range(start, len(x), _EVENTS_AT_ONCE):
        part = slice(first, first + _EVENTS_AT_ONCE)
        nearest = earlier_neighbours(x, y, n_earlier[part], first, FAR, _MEMORY)
        n_known = np.minimum(n_earlier[part], _MEMORY)
        parts.append(_describe(x[nearest] - x[part, None], y[nearest] - y[part, None], n_known))
    return parts


@dataclass(frozen=True)
class Surroundings:
    """The `raw` features of the fitted events at `origins` (t, x, y), and the `usual` ones."""

    origins: np.ndarray
    raw: np.ndarray
    usual: np.ndarray

    @classmethod
    def of(cls, data: Observations) -> "Surroundings":
        """Describe each event. A usual place has the median sparseness, and no direction."""
        origins = _origins(data)
        raw = np.vstack(_raw_features(origins, 0))
        usual = np.zeros(N_FEATURES)
        for column in 0, N_FEATURES // 2:
            known = raw[data.inside & ~np.isnan(raw[:, column]), column]
            usual[column] = np.median(known) if known.size else np.nan
        return cls(origins, raw, usual)

    def features(self, data: Observations) -> np.ndarray:
        """Return the features of `data`, which may begin with the fitted events."""
        origins = _origins(data)
        n = min(len(origins), len(self.origins))
        same = (origins[:n] == self.origins[:n]).all(axis=1)
        n_same = int(np.argmin(np.r_[same, False]))
        return _centred(np.vstack([self.raw[:n_same], *_raw_features(origins, n_same)]), self.usual)


@dataclass(frozen=True)
class Neighbourhood:
    """The latest epicentres of a catalogue, which shape the kernels of the events to come.

    `usual` is None for a model whose kernels are alike everywhere.
    """

    points: np.ndarray
    usual: np.ndarray | None
    M0: float
    _described: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Observations, surroundings: Surroundings | None) -> "Neighbourhood":
        """Remember the end of `data`."""
        usual = surroundings.usual if surroundings else None
        return cls(_origins(data)[-_MEMORY:, 1:], usual, data.law.M0)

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
        table = self._described.get("cells", pd.DataFrame(np.empty((0, N_FEATURES))))
        new = cells[table.index.get_indexer(cells) < 0]
        if new.size:
            corner, side = self._grid
            half_pixels = np.column_stack(np.divmod(new, 2 ** (_LEVELS + 1)))
            described = pd.DataFrame(self._at(corner + side / 2 * half_pixels), new)
            table = self._described["cells"] = pd.concat([table, described])
        return table.to_numpy()[table.index.get_indexer(cells)][which]

    def sources(
        self, t: np.ndarray, x: np.ndarray, y: np.ndarray, magnitudes: np.ndarray
    ) -> Sources:
        """Return the sources of new events."""
        sources = Sources.plain(t, x, y, magnitudes - self.M0)
        if self.usual is None:
            return sources
        return replace(sources, features=self._features(np.column_stack([x, y])))

"""Square cells over a region, and the share of some weighted points that each one holds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import ndimage

from _fieldquake.checks import number
from etaspy.catalogue.projection import KM_PER_DEGREE
from etaspy.catalogue.regions import TURN, east_of
from etaspy.catalogue.study_region import Region

MAX_CELLS = 1_000_000  # a few seconds to lay out, and more than a figure has pixels

_WIDEST_DEGREES = 10.0  # a larger cell was meant in km, or is far from square
_ROUND_SIZES = np.array([1, 2, 5, 10])
# In cells. A place that is this close below an edge is on it, as 0.3 is on the third of 0.1.
_ON_EDGE = 1e-9
_DECIMALS = 10  # clears the noise of products such as 3 * 0.1
# So many points give a cell's share to about 14%. Cells with fewer are pooled.
_ENOUGH_POINTS = 50
# Points to draw: this many a cell, within a range that gives a busy cell to 2% in a few seconds.
_POINTS_PER_CELL = 100
_POINTS = (200_000, 3_000_000)


def round_size(size: float) -> float:
    """Return the nearest of 1, 2 and 5 times a power of ten."""
    sizes = _ROUND_SIZES * 10.0 ** math.floor(math.log10(size))
    return float(f"{sizes[np.abs(np.log(sizes / size)).argmin()]:.0e}")


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells that overlap a region. Their edges are multiples of `cell`, in its coordinates.

    Values by cell run north first and then east, as in CSEP's files.

    Attributes
    ----------
    lon_edges, lat_edges : ndarray
        Of the rectangle about the region. Longitudes run on past 180 as its outline does.
    cover : ndarray, shape (columns, rows)
        The share of each cell of the rectangle that lies in the region.
    west : float
        Tables give longitudes within a turn from here.
    """

    region: Region
    cell: float
    lon_edges: np.ndarray
    lat_edges: np.ndarray
    cover: np.ndarray
    west: float

    @classmethod
    def over(cls, region: Region, cell: float | None, across: int, west: float = -TURN / 2) -> Self:
        """Lay out cells of this size, or else of a round one that gives about `across` a side."""
        corners = np.reshape(region.outline.bounds, (2, 2))
        if cell is None:
            cell = round_size(np.ptp(corners, axis=0).max() / across)
        cell = number(cell, "cell", above=0)
        first = np.floor(corners[0] / cell + _ON_EDGE)
        last = np.maximum(np.ceil(corners[1] / cell - _ON_EDGE), first + 1)
        if np.prod(last - first) > MAX_CELLS:
            raise ValueError(
                f"cell = {cell:g} gives {np.prod(last - first):,.0f} cells and the limit is "
                f"{MAX_CELLS:,}; it is in {'degrees' if region.geographic else 'km'}"
            )
        lon_edges, lat_edges = (
            (cell * np.arange(start, end + 1)).round(_DECIMALS)
            for start, end in zip(first, last, strict=True)
        )
        if region.geographic and cell > _WIDEST_DEGREES:
            raise ValueError(f"cell is in degrees, and at most {_WIDEST_DEGREES:g}; got {cell:g}")
        return cls(region, cell, lon_edges, lat_edges, _cover(region, lon_edges, lat_edges), west)

    def __len__(self) -> int:
        return len(self.corners[0])

    @property
    def overlaps(self) -> np.ndarray:
        return self.cover > 0

    @cached_property
    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The south-west corner of each cell."""
        column, row = np.nonzero(self.overlaps)
        return self.lon_edges[column], self.lat_edges[row]

    @cached_property
    def areas(self) -> np.ndarray:
        """The km² of each cell that lie in the region."""
        areas = self.cover[self.overlaps] * self.cell**2
        if not self.region.geographic:
            return areas
        return areas * KM_PER_DEGREE**2 * np.cos(np.radians(self.corners[1] + self.cell / 2))

    def size_in_words(self) -> str:
        """Word the side of a cell."""
        return f"{self.cell:g}°" if self.region.geographic else f"{self.cell:g} km"

    def table(self, **values: np.ndarray) -> pd.DataFrame:
        """Return the cells' centres and areas, with these `values`."""
        lon, lat = (corner + self.cell / 2 for corner in self.corners)
        if self.region.geographic:
            lon = east_of(lon, self.west)
        centres = zip(self.region.columns, np.round([lon, lat], _DECIMALS), strict=True)
        return pd.DataFrame({**dict(centres), "area": self.areas, **values})

    def image(self, values: np.ndarray, elsewhere: float = np.nan) -> np.ndarray:
        """Lay values by cell out on the rectangle."""
        image = np.full(self.cover.shape, elsewhere, float)
        image[self.overlaps] = values
        return image

    @cached_property
    def _nearest_cell(self) -> np.ndarray:
        """A place on the region's edge may fall just beyond its cells, and goes to the nearest."""
        nearest = ndimage.distance_transform_edt(
            ~self.overlaps, return_distances=False, return_indices=True
        )
        return self.image(np.arange(len(self)))[tuple(nearest)].astype(int)

    def index(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Return the cell of each place in the region."""
        if self.region.geographic:
            lon = east_of(lon, self.lon_edges[0] - self.cell)
        column, row = (
            np.clip((values - edges[0]) / self.cell + _ON_EDGE, 0, len(edges) - 2).astype(int)
            for values, edges in ((lon, self.lon_edges), (lat, self.lat_edges))
        )
        return self._nearest_cell[column, row]

    def index_of(self, events: pd.DataFrame | Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the cell of each event in the region."""
        return self.index(*(np.asarray(events[name], float) for name in self.region.columns))

    @property
    def n_points(self) -> int:
        """How many points to draw from a density, to learn its share in each cell."""
        return int(np.clip(_POINTS_PER_CELL * len(self), *_POINTS))

    def tally(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the weight and the number of the points in each cell, as two rows."""
        lon, lat = self.region.from_km(x, y)
        inside = self.region.contains(lon, lat) & (weights > 0)
        cells = self.index(lon[inside], lat[inside])
        totals = np.bincount(cells, weights[inside], len(self))
        return np.stack([totals, np.bincount(cells, minlength=len(self))]).astype(float)

    def smooth(self, tally: np.ndarray) -> np.ndarray:
        """Return the weight in each cell, sharing out that of the cells with few points.

        Each of those takes the mean density of the like cells about it, as far out as gives enough
        points. Their sum stays the same but for one more point, so none is left at 0.
        """
        totals, n_points = tally
        quiet = n_points < _ENOUGH_POINTS
        if not quiet.any() or not n_points.any():
            return totals
        lightest = np.min(totals[n_points > 0] / n_points[n_points > 0])
        total = totals[quiet].sum() + lightest
        images = [self.image(quiet * values, 0) for values in (totals, n_points, self.areas)]
        density = np.full(self.cover.shape, total / self.areas[quiet].sum())
        for doublings in reversed(range(int(math.log2(max(self.cover.shape))))):
            sd = 2.0**doublings
            weight, points, area = ndimage.gaussian_filter(images, (0, sd, sd), mode="constant")
            # A Gaussian mean is as precise as a plain one over 4 pi sd² cells.
            enough = 4 * np.pi * sd**2 * points >= _ENOUGH_POINTS
            density[enough] = weight[enough] / area[enough]
        shared = quiet * self.areas * density[self.overlaps]
        return np.where(quiet, total * shared / shared.sum(), totals)


def _cover(region: Region, lon_edges: np.ndarray, lat_edges: np.ndarray) -> np.ndarray:
    import shapely

    boxes = shapely.box(lon_edges[:-1, None], lat_edges[:-1], lon_edges[1:, None], lat_edges[1:])
    outline = shapely.from_wkb(region.outline.wkb)  # a copy, as preparing it is not thread-safe
    shapely.prepare(outline)
    cover = shapely.contains(outline, boxes).astype(float)
    on_edge = shapely.intersects(outline, boxes) & (cover == 0)
    parts = shapely.intersection(boxes[on_edge], outline)
    cover[on_edge] = shapely.area(parts) / shapely.area(boxes[on_edge])
    return np.where(cover > _ON_EDGE * cover.max(), cover, 0.0)

"""The share of each kernel that lies in the region, from rays cast to its boundary.

Beyond a distance R along a ray lies the share ``(1 + Q(R) / s)^(1 - q)`` of that direction's
mass. It is lost where the ray leaves the region, and won back where the ray enters it again.
"""

from dataclasses import dataclass

import numpy as np

from _fieldquake.arrays import ragged_range
from etaspy.catalogue.study_region import Region
from etaspy.models.spacetime.geometry_kernels import cross_edges
from etaspy.models.spacetime.sum_kernels import shares_inside
from etaspy.models.spacetime.triggering import Triggering

_GOLDEN = (np.sqrt(5) - 1) / 2
_RAYS_AT_ONCE = 500_000  # bounds the memory


def even_grids(counts: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Give item ``first + i`` ``counts[i]`` evenly spaced numbers in (0, 1); return i and these.

    Each item's grid has another offset, so that the errors of many items cancel.
    """
    item = np.repeat(np.arange(len(counts)), counts)
    offset = (first + item + 1) * _GOLDEN % 1
    return item, (ragged_range(0, counts) + offset) / counts[item]


def chunks(counts: np.ndarray) -> list[slice]:
    """Cut a sequence of items into slices whose `counts` add up to a size that fits in memory."""
    cuts = np.flatnonzero(np.diff(counts.cumsum() // _RAYS_AT_ONCE)) + 1
    return [slice(*ends) for ends in zip([0, *cuts], [*cuts, len(counts)], strict=True)]


def _crossings(rays: np.ndarray, region: Region) -> tuple[np.ndarray, np.ndarray]:
    room = 2 * len(rays)  # enough for a convex region
    while True:
        found = np.empty(room, np.int64)
        distances = np.empty(room)
        n = cross_edges(rays, region.edges, found, distances)
        if n <= room:
            return found[:n], distances[:n]
        room = n


@dataclass(frozen=True)
class Rays:
    """Where the rays of some sources cross the boundary.

    Attributes
    ----------
    inside : ndarray
        1 for a source in the region, and 0 for one outside.
    starts : ndarray
        The crossings of source j are the rows from ``starts[j]`` to ``starts[j + 1]``.
    crossings : ndarray
        Rows (dx, dy, weight). The weight is the ray's share of the kernel that it was cast for,
        times Q there, so that it serves for another ellipse too.
    """

    inside: np.ndarray
    starts: np.ndarray
    crossings: np.ndarray

    @classmethod
    def cast(
        cls, region: Region, origins: np.ndarray, triggering: Triggering, counts: np.ndarray
    ) -> "Rays":
        """Cast `counts` rays from each of `origins` (t, x, y), for equal shares of its kernel."""
        inside, sizes, crossings = [], [], []
        for part in chunks(counts):
            source, turns = even_grids(counts[part], part.start)
            dx, dy = triggering.take(part.start + source).on_ellipse(2 * np.pi * turns)
            ray, signed = _crossings(np.column_stack([origins[part][source, 1:], dx, dy]), region)
            source = source[ray]
            distance = np.abs(signed)
            share = np.sign(signed) / counts[part][source]
            inside.append(np.bincount(source, share, len(counts[part])))
            sizes.append(np.bincount(source, minlength=len(counts[part])))
            columns = [distance * dx[ray], distance * dy[ray], share * distance**2]
            crossings.append(np.column_stack(columns))
        starts = np.r_[0, np.concatenate(sizes).cumsum()]
        return cls(np.concatenate(inside, dtype=float), starts, np.vstack(crossings))

    def shares(self, packed: np.ndarray, first: int = 0) -> np.ndarray:
        """Return the share in the region of the `packed` kernels from source `first` on."""
        return shares_inside(packed, self.inside[first:], self.starts[first:], self.crossings)


def region_shares(
    region: Region, origins: np.ndarray, triggering: Triggering, counts: np.ndarray
) -> np.ndarray:
    """Return the share of each kernel that lies in the region, from `counts` rays each."""
    shares = []
    for part in chunks(counts):
        own = triggering.take(np.arange(part.start, part.stop))
        rays = Rays.cast(region, origins[part], own, counts[part])
        shares.append(rays.shares(own.packed()[:, :, None].copy())[:, 0])
    return np.concatenate(shares)

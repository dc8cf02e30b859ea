"""Sums of many kernels at many points, without visiting every pair.

The points are halved again and again, in time and in space by turns. Each half inherits the list
of sources, and thins it: a source that could matter to any of its points stays, and the others
stay by chance and are weighted up. The sums are therefore unbiased for any kernel, and their
cost grows about as the power 1.3 of the number of events.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from etaspy.models.spacetime.sum_kernels import rates, systematic_sample
from etaspy.models.spacetime.triggering import Triggering
from etaspy.models.temporal.omori import Values

LEAST_RATE = 1e-100
"""Stands for a sum of 0, of which every source is a large share."""

_LEAF = 96  # points that share a list; thinning for fewer would cost more than it saves
_PILOT_SOURCES = 128  # these give a first, rough value of each sum
_PILOT_POINTS = 2000  # at a time
_SEED = 0  # the sums are a fixed function of their input, like any rule of quadrature


class Block(NamedTuple):
    """The `values` (points, sources) of some sources at some points, times the `weights`."""

    points: np.ndarray
    sources: np.ndarray
    weights: np.ndarray
    values: np.ndarray


def source_table(
    triggering: Triggering, origins: np.ndarray, since: Values, until: Values
) -> np.ndarray:
    """Return the columns that `rates` takes. `origins` has rows (t, x, y)."""
    lags = np.broadcast_arrays(since, until, triggering.s)[:2]
    return np.ascontiguousarray(np.vstack([triggering.packed().T[:8], origins.T, *lags]))


def sample_above(values: np.ndarray, threshold: float, phase: float) -> tuple[np.ndarray, ...]:
    """Return the positions and weights of a systematic sample that holds all above `threshold`."""
    return systematic_sample(values, np.array([0, len(values)]), np.array([threshold]), phase)


def _pilot(table: np.ndarray, points: np.ndarray) -> np.ndarray:
    stride = table.shape[1] // _PILOT_SOURCES + 1
    some = table[:, ::stride].copy()
    parts = np.array_split(points, len(points) // _PILOT_POINTS + 1)
    return stride * np.concatenate([rates(some, part, part).sum(axis=1) for part in parts])


def blocks(
    table: np.ndarray, points: np.ndarray, floor: Values, quality: float, in_time: bool = True
) -> Iterator[Block]:
    """Yield the values of the sources in `table` at `points`, which have rows (t, x, y).

    A source is sure to stay if its share of ``floor + sum``, added up over a block's points, may
    reach ``1 / quality``. Points are split by time only if the kernels fall `in_time`.
    """
    if not len(points) or not table.shape[1]:
        return
    rng = np.random.default_rng(_SEED)
    sensitivity = quality / (floor + _pilot(table, points) + LEAST_RATE)
    coordinates = points.T.copy()
    n_sources = table.shape[1]
    stack = [(np.arange(len(points)), np.arange(n_sources), np.ones(n_sources), table, in_time)]
    while stack:
        rows, sources, weights, table, by_time = stack.pop()
        own = coordinates.take(rows, axis=1)
        low = own.min(axis=1)[None]
        high = own.max(axis=1)[None]
        bounds = rates(table, low, high)[0]
        kept, boost = sample_above(bounds, 1 / sensitivity[rows].sum(), rng.random())
        sources = sources[kept]
        weights = weights[kept] * boost
        table = table.take(kept, axis=1)
        table[0] *= boost
        if len(rows) <= _LEAF:
            yield Block(rows, sources, weights, rates(table, points[rows], points[rows]))
            continue
        extent = (high - low)[0, 1:]
        axis = 0 if by_time or not extent.any() else 1 + extent.argmax()
        half = len(rows) // 2
        rows = rows[np.argpartition(own[axis], half)]
        for part in rows[:half], rows[half:]:
            stack.append((part, sources, weights, table, in_time and not by_time))


def total(
    table: np.ndarray, points: np.ndarray, floor: Values, quality: float, in_time: bool = True
) -> np.ndarray:
    """Return the sum over the sources at each point. The arguments are those of `blocks`."""
    sums = np.zeros(len(points))
    for block in blocks(table, points, floor, quality, in_time):
        sums[block.points] = block.values.sum(axis=1)
    return sums

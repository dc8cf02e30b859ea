"""The compiled loop of space-time simulation."""

import numpy as np

from _fieldquake.kernel import kernel

_BLOCK = 32  # events compared at once, between checks that older ones could still be nearer


@kernel(fastmath={"nnan", "nsz", "reassoc"})
def lower_proximities(
    points: np.ndarray,
    events: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    floor: float,
    least: np.ndarray,
) -> None:
    """Lower each point's `least` to any ``lag (r² scale + floor)`` from its earlier events.

    `points` has the rows t, x and y, and `events` also scale. Those of point i are in order of
    time, from ``firsts[i]`` to before ``ends[i]``.
    """
    t, x, y, scale = events[0], events[1], events[2], events[3]
    for i in range(len(least)):
        now, east, north = points[0, i], points[1, i], points[2, i]
        best = least[i]
        for end in range(ends[i], firsts[i], -_BLOCK):
            if (now - t[end - 1]) * floor > best:
                break
            # Unsigned indices cannot wrap round, which lets the loop vectorise.
            for j in range(np.uint64(max(end - _BLOCK, firsts[i])), np.uint64(end)):
                square = (x[j] - east) ** 2 + (y[j] - north) ** 2
                best = min(best, (now - t[j]) * (square * scale[j] + floor))
        least[i] = best

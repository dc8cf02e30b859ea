"""The compiled loops of the space-time sums.

A kernel is *packed* as ten numbers: its rate at the source, 1/c, p, 1/tau, the coefficients of
dx², dy² and dx dy in Q/s, q, 1/s, and K c.
"""

import numpy as np

from _fieldquake.kernel import kernel
from etaspy.models.spacetime.math_kernels import FAST, exp, exprel, log

_NEXT_TO_NONE = 1e-100  # daughters, which keep a mean over no span defined


@kernel(fastmath=FAST, forceinline=True)
def _form(packed: np.ndarray, j: int, dx: float, dy: float) -> float:
    """Q/s of the kernel in column `j`."""
    return packed[4, j] * (dx * dx) + packed[5, j] * (dy * dy) + packed[6, j] * (dx * dy)


@kernel(fastmath=FAST, forceinline=True)
def _rate(packed: np.ndarray, j: int, lag: float, dx: float, dy: float) -> float:
    """The rate of the kernel in column `j`."""
    slowing = 1 / (1 + lag * packed[3, j])
    in_time = packed[2, j] * log(1 + lag * slowing * packed[1, j])
    in_space = packed[7, j] * log(1 + _form(packed, j, dx, dy))
    return packed[0, j] * slowing * slowing * exp(-in_time - in_space)


@kernel(fastmath=FAST)
def rates(table: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return each source's rate at the nearest point of each box, shape (boxes, sources).

    A column of `table` is the first eight numbers of a packed kernel, then t, x, y, and the lags
    after which and until which it acts.
    If these two are in the wrong order it acts outside them. A box has corners `low` and
    `high`, each (t, x, y), and may be a point.
    """
    values = np.empty((len(low), table.shape[1]))
    for i in range(len(low)):
        start, west, south = low[i, 0], low[i, 1], low[i, 2]
        end, east, north = high[i, 0], high[i, 1], high[i, 2]
        row = values[i]
        for j in range(table.shape[1]):
            t, x, y = table[8, j], table[9, j], table[10, j]
            since, until = table[11, j], table[12, j]
            begun = end - t > since
            unfinished = start - t <= until
            acts = (begun & unfinished) | ((since > until) & (begun | unfinished))
            dx = min(max(x, west), east) - x
            dy = min(max(y, south), north) - y
            rate = _rate(table, j, max(start - t, 0.0), dx, dy)
            row[j] = rate if acts else 0.0
    return values


@kernel
def systematic_sample(
    values: np.ndarray, starts: np.ndarray, thresholds: np.ndarray, phase: float
) -> tuple[np.ndarray, np.ndarray]:
    """Keep each value with probability ``min(1, value / threshold)``, evenly along the array.

    The values from ``starts[i]`` to ``starts[i + 1]`` have ``thresholds[i]``. Returns the
    positions that are kept, and one over their probabilities. `phase` is uniform from 0 to 1.
    """
    positions = np.empty(len(values), np.int64)
    weights = np.empty(len(values))
    n = 0
    for i in range(len(thresholds)):
        scale = 1 / thresholds[i]
        for position in range(starts[i], starts[i + 1]):
            chance = values[position] * scale
            if chance >= 1:
                chance = 1.0
            else:
                phase += chance
                if phase < 1:
                    continue
                phase -= 1
            positions[n] = position
            weights[n] = 1 / chance
            n += 1
    return positions[:n], weights[:n]


@kernel(fastmath=FAST)
def add_pairs(
    packed: np.ndarray,
    origins: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add the weighted rate of each source at its `targets` to `total`, shape (points, draws).

    `packed` is (sources, 10, draws), and `origins` and `points` have rows (t, x, y). The pairs of
    source j are those from ``starts[j]`` to ``starts[j + 1]``.
    """
    for j in range(len(packed)):
        kernels = packed[j]
        for pair in range(starts[j], starts[j + 1]):
            i = targets[pair]
            lag = points[i, 0] - origins[j, 0]
            dx = points[i, 1] - origins[j, 1]
            dy = points[i, 2] - origins[j, 2]
            weight = np.float64(weights[pair])
            row = total[i]
            for draw in range(len(row)):
                row[draw] += weight * _rate(kernels, draw, lag, dx, dy)


@kernel(fastmath=FAST)
def shares_inside(
    packed: np.ndarray, inside: np.ndarray, starts: np.ndarray, crossings: np.ndarray
) -> np.ndarray:
    """Return `inside` less ``weight (1 + Q/s)^(1 - q) / Q`` of each crossing, by source and draw.

    A crossing is a row (dx, dy, weight).
    """
    total = np.empty((len(packed), packed.shape[2]))
    for j in range(len(packed)):
        kernels = packed[j]
        row = total[j]
        for draw in range(len(row)):
            row[draw] = inside[j]
        for k in range(starts[j], starts[j + 1]):
            dx, dy, weight = crossings[k, 0], crossings[k, 1], crossings[k, 2]
            for draw in range(len(row)):
                form = _form(kernels, draw, dx, dy)
                beyond = exp((1 - kernels[7, draw]) * log(1 + form))
                row[draw] -= weight * kernels[8, draw] / form * beyond
        for draw in range(len(row)):
            row[draw] = max(row[draw], 0.0)
    return total


@kernel(fastmath=FAST, forceinline=True)
def _daughters(packed: np.ndarray, j: int, start: float, end: float) -> float:
    """The expected daughters between two lags of the kernel in column `j`."""
    first = log(1 + packed[1, j] * start / (1 + start * packed[3, j]))
    last = log(1 + packed[1, j] * end / (1 + end * packed[3, j]))
    power = 1 - packed[2, j]
    return packed[9, j] * (last - first) * exprel(power * (last - first)) * exp(power * first)


@kernel(fastmath=FAST)
def listed_daughters(
    packed: np.ndarray, lags: np.ndarray, starts: np.ndarray, spans: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the daughters between two `lags` times their mean listed share, by source and draw.

    The mean is over a source's `spans`, each two lags, a weight, and the index of a row of
    `shares`, shape (rows, draws). A source without spans has the last row.
    """
    n_draws = packed.shape[2]
    total = np.empty((len(packed), n_draws))
    listed = np.empty(n_draws)
    sampled = np.empty(n_draws)
    for j in range(len(packed)):
        kernels = packed[j]
        for draw in range(n_draws):
            sampled[draw] = _NEXT_TO_NONE
            listed[draw] = _NEXT_TO_NONE * shares[-1, draw]
        for k in range(starts[j], starts[j + 1]):
            start, end, weight = spans[k, 0], spans[k, 1], spans[k, 2]
            share = shares[int(spans[k, 3])]
            for draw in range(n_draws):
                daughters = weight * _daughters(kernels, draw, start, end)
                sampled[draw] += daughters
                listed[draw] += daughters * share[draw]
        start, end = lags[j, 0], lags[j, 1]
        row = total[j]
        for draw in range(n_draws):
            row[draw] = _daughters(kernels, draw, start, end) * (listed[draw] / sampled[draw])
    return total

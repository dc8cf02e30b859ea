"""The compiled loops that find neighbours, and the places where rays leave a region."""

import numpy as np

from _fieldquake.kernel import kernel

_BLOCK = 64  # events whose distances are checked together, in vector instructions
_PIXEL_BITS = 20


@kernel(fastmath={"nnan", "nsz"})
def earlier_neighbours(
    x: np.ndarray, y: np.ndarray, ends: np.ndarray, first: int, k: int, memory: int
) -> np.ndarray:
    """Return the `k` nearest earlier events of some events, nearest first, or -1 for none.

    Row i is that of event ``first + i``, whose candidates are the `memory` before ``ends[i]``.
    """
    nearest = np.full((len(ends), k), -1)
    squares = np.empty(k)
    for i in range(len(ends)):
        east, north = x[first + i], y[first + i]
        squares[:] = np.inf
        oldest = max(ends[i] - memory, 0)
        for end in range(ends[i], oldest, -_BLOCK):
            start = max(end - _BLOCK, oldest)
            xs, ys = x[start:end], y[start:end]
            farthest = squares[k - 1]
            n_nearer = 0
            for j in range(len(xs)):
                n_nearer += (xs[j] - east) ** 2 + (ys[j] - north) ** 2 < farthest
            for j in range(len(xs) if n_nearer else 0):
                square = (xs[j] - east) ** 2 + (ys[j] - north) ** 2
                place = k - 1
                if square >= squares[place]:
                    continue
                while place > 0 and squares[place - 1] > square:
                    squares[place] = squares[place - 1]
                    nearest[i, place] = nearest[i, place - 1]
                    place -= 1
                squares[place] = square
                nearest[i, place] = start + j
    return nearest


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


@kernel
def insert_columns(old: np.ndarray, places: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return ``np.insert(old, places, new, axis=1)`` for sorted `places`, several times faster."""
    n_old = old.shape[1]
    joined = np.empty((len(old), n_old + len(places)))
    for row in range(len(old)):
        source, target = old[row], joined[row]
        copied = 0
        for j in range(len(places) + 1):
            place = places[j] if j < len(places) else n_old
            for i in range(np.uint64(copied), np.uint64(place)):
                target[i + np.uint64(j)] = source[i]
            if j < len(places):
                target[place + j] = new[row, j]
            copied = place
    return joined


@kernel
def cross_edges(
    rays: np.ndarray, edges: np.ndarray, found: np.ndarray, distances: np.ndarray
) -> int:
    """Find where `rays`, each (x, y, dx, dy), cross `edges`, and return the number of crossings.

    While there is room, each one's ray goes to `found` and its distance, as a multiple of
    (dx, dy), to `distances`. The distance is negative where the ray enters the region.
    """
    n = 0
    for i in range(len(rays)):
        x, y, dx, dy = rays[i, 0], rays[i, 1], rays[i, 2], rays[i, 3]
        for e in range(len(edges)):
            x0, y0 = edges[e, 0] - x, edges[e, 1] - y
            x1, y1 = edges[e, 2] - x, edges[e, 3] - y
            side0 = dx * y0 - dy * x0
            side1 = dx * y1 - dy * x1
            if (side0 > 0) == (side1 > 0):
                continue
            distance = (x0 * y1 - y0 * x1) / (side1 - side0)
            if distance > 0:
                if n < len(found):
                    found[n] = i
                    distances[n] = distance if side1 > 0 else -distance
                n += 1
    return n


@kernel
def z_order(pixels: np.ndarray) -> np.ndarray:
    """Interleave the bits of each row's column and line, so that a cell's codes are consecutive."""
    codes = np.zeros(len(pixels), np.int64)
    for bit in range(_PIXEL_BITS):
        for i in range(len(pixels)):
            pair = 2 * (pixels[i, 0] >> bit & 1) + (pixels[i, 1] >> bit & 1)
            codes[i] |= pair << 2 * bit
    return codes


@kernel
def cell_centres(
    pixels: np.ndarray, codes: np.ndarray, known: np.ndarray, levels: int
) -> np.ndarray:
    """Find for each pixel the largest cell that holds at most one of the sorted `known` codes.

    Returns its centre in half pixels, as ``column * 2^(levels + 1) + line``.
    """
    centres = np.empty(len(codes), np.int64)
    for i in range(len(codes)):
        place = 0
        length = len(known)
        while length > 1:
            half = length // 2
            place += half if known[place + half] <= codes[i] else 0
            length -= half
        # The two codes that share most leading bits with this one lie beside it.
        nearest = second = 1 << 2 * levels
        for other in range(max(place - 1, 0), min(place + 3, len(known))):
            difference = known[other] ^ codes[i]
            second = min(second, max(nearest, difference))
            nearest = min(nearest, difference)
        height = 0
        while second >> 2 * (height + 1):
            height += 1
        column = (2 * (pixels[i, 0] >> height) + 1) << height
        line = (2 * (pixels[i, 1] >> height) + 1) << height
        centres[i] = (column << levels + 1) + line
    return centres

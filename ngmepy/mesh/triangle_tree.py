"""Finding the triangle that holds a point.

A balanced tree of bounding boxes splits the triangles by count, not by area, so a search costs
O(log t) however strongly their sizes vary, and holes need no special care.
"""

import numpy as np

from _fieldquake.kernel import kernel
from ngmepy.mesh.coordinates import rounding_distance


class TriangleTree:
    """Boxes in heap order: box k encloses boxes 2 k and 2 k + 1, and the last half are leaves."""

    def __init__(self, loc: np.ndarray, tv: np.ndarray) -> None:
        corners = loc[tv]
        self.tolerance = rounding_distance(loc)
        self.triangles = _leaves(corners.sum(axis=1))
        self.corners = corners[self.triangles]
        x, y = np.moveaxis(self.corners.reshape(len(self.triangles), -1, 2), (2, 1), (0, 1)).copy()
        # With the upper limits negated, a parent's box is the minimum of its children's.
        level = np.column_stack([x.min(0), y.min(0), -x.max(0), -y.max(0)]) - self.tolerance
        levels = [level]
        while len(level) > 1:
            levels.append(level := np.minimum(level[::2], level[1::2]))
        self.boxes = np.concatenate([level, *levels[::-1]])

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's triangle and barycentric coordinates; -1 and zeros if it has none."""
        found, weights = np.full(len(points), -1), np.zeros((len(points), 3))
        _search(self.boxes, self.corners, self.triangles, self.tolerance, points, found, weights)
        return found, weights


def _leaves(centres: np.ndarray) -> np.ndarray:
    """Halve the triangles along the longer axis until at most four are left in each row."""
    count = len(centres)
    depth = max((count - 1).bit_length() - 2, 0)
    slots = -(-count >> depth) << depth
    groups = (np.arange(slots) * count // slots)[None, :]  # repeats fill the tree evenly
    xs, ys = centres.T.copy()
    for _ in range(depth):
        x, y = xs[groups], ys[groups]
        along = np.where((x.var(axis=1) > y.var(axis=1))[:, None], x, y)
        half = groups.shape[1] // 2
        groups = np.take_along_axis(groups, along.argpartition(half), axis=1).reshape(-1, half)
    return groups


@kernel
def _search(
    boxes: np.ndarray,
    corners: np.ndarray,
    triangles: np.ndarray,
    tolerance: float,
    points: np.ndarray,
    found: np.ndarray,
    weights: np.ndarray,
) -> None:
    leaves, width = triangles.shape
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        nearest = tolerance  # how far outside the best triangle so far the point lies
        k = 1
        while k > 0 and nearest > 0:
            hit = (x >= boxes[k, 0]) & (y >= boxes[k, 1]) & (-x >= boxes[k, 2])
            hit &= -y >= boxes[k, 3]
            if hit and k < leaves:
                k *= 2
                continue
            for j in range(width if hit else 0):
                ax, ay = corners[k - leaves, j, 0, 0] - x, corners[k - leaves, j, 0, 1] - y
                bx, by = corners[k - leaves, j, 1, 0] - x, corners[k - leaves, j, 1, 1] - y
                cx, cy = corners[k - leaves, j, 2, 0] - x, corners[k - leaves, j, 2, 1] - y
                a, b, c = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
                if a + b + c < 0:
                    a, b, c = -a, -b, -c
                outside = -a / (abs(bx - cx) + abs(by - cy))
                outside = max(outside, -b / (abs(cx - ax) + abs(cy - ay)))
                outside = max(outside, -c / (abs(ax - bx) + abs(ay - by)))
                if outside < nearest:
                    nearest = outside
                    a, b, c = max(a, 0.0), max(b, 0.0), max(c, 0.0)
                    found[i] = triangles[k - leaves, j]
                    weights[i, 0] = a / (a + b + c)
                    weights[i, 1] = b / (a + b + c)
                    weights[i, 2] = c / (a + b + c)
            # Climb while on a right child, then step to the sibling; past the root is 0.
            while k & 1:
                k >>= 1
            k += k > 0

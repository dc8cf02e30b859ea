"""Compiled loops that pass normal messages along a `Tree`, for eight problems at once.

A message is what some rows say about the columns of a boundary: the lower triangle of a precision
matrix, packed by rows, whose extra last row holds the precision times the mean. A step adds up
messages and rows in a dense front, and integrates out the columns that the receiver does not share.

A front is a square stored by rows, of which the lower triangle is used. Its rows are, in order:
some unit pivots that make the next count a multiple of `TILE`, the columns to integrate out, those
to keep, and the extra row.
"""

import numpy as np

from ngmepy.linalg.lanes import Lanes, Pointer, inlined, inner, sqrt

Array = np.ndarray
Four = tuple[Lanes, Lanes, Lanes, Lanes]

TILE = 4  # sixteen sums stay in the registers, and take one load for two multiplications


@inlined
def _four(at: Pointer, stride: int) -> Four:
    return at[0], at[stride], at[2 * stride], at[3 * stride]


@inlined
def _less(total: Four, multiple: Lanes, x: Four) -> Four:
    return (
        total[0] - multiple * x[0],
        total[1] - multiple * x[1],
        total[2] - multiple * x[2],
        total[3] - multiple * x[3],
    )


@inlined
def _put(at: Pointer, x: Four) -> None:
    at[0], at[1], at[2], at[3] = x


@inner
def eliminate(A: Pointer, stride: int, size: int, pivots: int, identity: int) -> None:
    """Replace the first `pivots` columns by their Cholesky factor, and the rest by what is left.

    Row i is known to be 0 before the column ``i - identity``. A pivot that is not positive gives
    NaN.
    """
    for j in range(0, size, TILE):
        above = A + j * stride
        end = min(size, j + TILE + identity) if j < pivots else size
        for i in range(j, end, TILE):
            rows = A + i * stride
            tile = rows + j
            first = _four(tile, 1)
            second = _four(tile + stride, 1)
            third = _four(tile + 2 * stride, 1)
            fourth = _four(tile + 3 * stride, 1)
            for k in range(max(i - identity, 0), min(j, pivots)):
                x = _four(above + k, stride)
                first = _less(first, rows[k], x)
                second = _less(second, rows[stride + k], x)
                third = _less(third, rows[2 * stride + k], x)
                fourth = _less(fourth, rows[3 * stride + k], x)
            _put(tile, first)
            _put(tile + stride, second)
            _put(tile + 2 * stride, third)
            _put(tile + 3 * stride, fourth)
        if j >= pivots:
            continue

        # The Cholesky factor L of the tile on the diagonal, with r the inverses of its pivots.
        D = above + j
        r0 = 1 / sqrt(D[0])
        L10 = D[stride] * r0
        L20 = D[2 * stride] * r0
        L30 = D[3 * stride] * r0
        r1 = 1 / sqrt(D[stride + 1] - L10 * L10)
        L21 = (D[2 * stride + 1] - L20 * L10) * r1
        L31 = (D[3 * stride + 1] - L30 * L10) * r1
        r2 = 1 / sqrt(D[2 * stride + 2] - L20 * L20 - L21 * L21)
        L32 = (D[3 * stride + 2] - L30 * L20 - L31 * L21) * r2
        r3 = 1 / sqrt(D[3 * stride + 3] - L30 * L30 - L31 * L31 - L32 * L32)
        for i in range(j + TILE, end):
            row = A + (i * stride + j)
            x0 = row[0] * r0
            x1 = (row[1] - x0 * L10) * r1
            x2 = (row[2] - x0 * L20 - x1 * L21) * r2
            _put(row, (x0, x1, x2, (row[3] - x0 * L30 - x1 * L31 - x2 * L32) * r3))


@inner
def clear(A: Pointer, stride: int, first: int) -> None:
    """Fill the tiles of a front with zeros, and put unit pivots before its `first` column."""
    for i in range(stride - 1):
        for j in range(i // TILE * TILE + TILE):
            A[i * stride + j] = 0.0
    for i in range(first):
        A[i * stride + i] = 1.0


@inner
def add_message(A: Pointer, stride: int, message: Pointer, size: int, at: Array) -> None:
    """Add a `message` of `size` rows, which are the rows `at` of the front."""
    for i in range(size):
        row = at[np.uint64(i)]
        for j in range(i + 1):
            column = at[np.uint64(j)]
            A[max(row, column) * stride + min(row, column)] += message[j]
        message = message + (i + 1)


@inner
def take_message(corner: Pointer, stride: int, message: Pointer, size: int) -> None:
    """Pack the triangle of `size` rows that begins at the `corner` of a front."""
    for i in range(size):
        for j in range(i + 1):
            message[j] = corner[i * stride + j]
        message = message + (i + 1)

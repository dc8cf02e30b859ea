"""Compiled loops over the rows to predict, which pass over their sparse design only once."""

import numpy as np

from _fieldquake.kernel import kernel

BATCH = 4  # columns at a time: one vector register, and most models have no more fixed effects

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The row pointers, the columns and the values of a CSR matrix."""


@kernel(inline="always")
def _add_row(
    matrix: Entries, i: int, columns: np.ndarray, sums: tuple[float, float, float, float]
) -> tuple[float, float, float, float]:
    indptr, indices, data = matrix
    a, b, c, d = sums
    for entry in range(indptr[i], indptr[i + 1]):
        j = indices[entry]
        a += data[entry] * columns[j, 0]
        b += data[entry] * columns[j, 1]
        c += data[entry] * columns[j, 2]
        d += data[entry] * columns[j, 3]
    return a, b, c, d


@kernel
def add_squares(A: Entries, X: Entries, W: np.ndarray, beta: np.ndarray, total: np.ndarray) -> None:
    """Add to `total` the row sums of (A W + X beta)^2, where W and beta have `BATCH` columns."""
    for i in range(len(total)):
        a, b, c, d = _add_row(X, i, beta, _add_row(A, i, W, (0.0, 0.0, 0.0, 0.0)))
        total[i] += a * a + b * b + c * c + d * d


@kernel
def list_pairs(A: Entries, n_nodes: int, keys: np.ndarray, weights: np.ndarray) -> None:
    """Fill in, row by row, each pair of nodes i, j as i n_nodes + j, and its weight.

    That is -a_i a_j for two nodes, and a_i times the row's sum for a node with itself.
    """
    indptr, indices, data = A
    pair = 0
    for row in range(len(indptr) - 1):
        total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += data[entry]
        for entry in range(indptr[row], indptr[row + 1]):
            for other in range(indptr[row], entry + 1):
                keys[pair] = np.int64(indices[entry]) * n_nodes + indices[other]
                weights[pair] = data[entry] * (total if other == entry else -data[other])
                pair += 1

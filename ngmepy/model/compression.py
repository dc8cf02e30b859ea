"""Many measurements of few unknowns, as with smooths, reduced to a row for each unknown.

Independent normal errors with one sd stay so under a rotation. Rotating [A, X, y] into the R of its
QR factors leaves rows of zeros below, which say nothing but that sd. So each step of a fit costs
the same for any number of rows (Wood, Goude and Shaw 2015, JRSS C 64, 139-155).
"""

import numpy as np
from scipy import sparse

from ngmepy.model.design import ROWS_AT_ONCE
from ngmepy.model.model import Model

FEWEST_ROWS = 1000
"""With fewer, a step of a fit is mostly overhead, and a rotation saves nothing."""

ROWS_A_COLUMN = 4
"""With fewer rows for each column, the dense triangle costs about as much as the rows do."""

LEAST_FILL = 0.1
"""Dense algebra is some ten times faster an entry, so it pays from this share of nonzeros."""


def is_worth_compressing(model: Model, A: sparse.csr_array, X: sparse.csr_array) -> bool:
    """Return whether these rows of `model` can be rotated, and are so many and dense as to gain."""
    has_one_sd = model.has_simple_residuals and model.measurement.blocks["sigma"].basis is None
    if not has_one_sd or model.n_levels or model.problem.weights is not None:
        return False
    n = A.shape[0]
    width = A.shape[1] + X.shape[1]
    return n >= max(FEWEST_ROWS, ROWS_A_COLUMN * width) and A.nnz > LEAST_FILL * n * width


def compressed(
    A: sparse.csr_array, X: sparse.csr_array, y: np.ndarray
) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray]:
    """Return the rows of the rotated A, X and y that are not zero."""
    triangle = np.zeros((0, A.shape[1] + X.shape[1] + 1))
    step = max(ROWS_AT_ONCE, ROWS_A_COLUMN * triangle.shape[1])
    for first in range(0, len(y), step):
        rows = slice(first, first + step)
        more = np.column_stack([A[rows].toarray(), X[rows].toarray(), y[rows]])
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, more]), mode="r"))
    of_A, of_X, of_y = np.split(triangle, [A.shape[1], -1], axis=1)
    return sparse.csr_array(of_A), sparse.csr_array(of_X), of_y[:, 0]

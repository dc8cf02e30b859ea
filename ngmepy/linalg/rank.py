"""Which columns of a sparse matrix the columns before them determine."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

SMALL_RIDGE = 1e-14
"""Added to a unit diagonal, this is just above the rounding error of the pivots."""

LARGE_RIDGE = 100 * SMALL_RIDGE

CLEARLY_FULL = 1e-8
"""An eigenvalue of M'M, with columns of length one, that is far above its rounding error."""

_SAFE_SQUARE = 1e200  # far enough from overflow that no product of two columns loses digits
_DENSE_SHARE = 0.1  # of entries that are not zero, above which BLAS beats a sparse product
_FEW_COLUMNS = 50  # their eigenvalues take less time than setting up a sparse factorisation


def cross_products(matrix: sparse.sparray) -> np.ndarray | sparse.sparray:
    """Return M'M, which is dense if M nearly is. It may overflow; see `are_safe`."""
    is_dense = matrix.nnz > _DENSE_SHARE * matrix.shape[0] * matrix.shape[1]
    factor = (matrix.toarray() if is_dense else matrix).astype(float, copy=False)
    with np.errstate(all="ignore"):
        return factor.T @ factor


def are_safe(squares: np.ndarray) -> bool:
    """Return whether columns with these squared lengths have `cross_products` to all digits."""
    return bool(((squares > 1 / _SAFE_SQUARE) & (squares < _SAFE_SQUARE)).all())


def is_plainly_full_rank(matrix: sparse.sparray) -> bool:
    """Return whether `matrix` has few columns, far from dependent, which is quickly seen."""
    if matrix.shape[1] > _FEW_COLUMNS:
        return False
    products = cross_products(matrix)
    gram = products if isinstance(products, np.ndarray) else products.toarray()
    if not are_safe(gram.diagonal()):
        return False
    lengths = np.sqrt(gram.diagonal())
    return bool((np.linalg.eigvalsh(gram / np.outer(lengths, lengths)) > CLEARLY_FULL).all())


def column_lengths(matrix: sparse.sparray) -> np.ndarray:
    """Return the Euclidean length of each column, or 1 for a column of zeros."""
    rows = sparse.csr_array(matrix)
    lengths = np.sqrt(np.bincount(rows.indices, rows.data**2, rows.shape[1]))
    return np.where(lengths > 0, lengths, 1.0)


def symmetric_lu(matrix: sparse.sparray, ordering: str = "MMD_AT_PLUS_A") -> SuperLU:
    """Return the LU factors of a positive definite matrix, pivoting on its diagonal."""
    options = {"SymmetricMode": True}
    return splu(sparse.csc_array(matrix), ordering, diag_pivot_thresh=0, options=options)


def dependent_columns(matrix: sparse.sparray) -> np.ndarray:
    """Find the columns that lie in the span of those before them.

    The pivots of M'M + r I are the squared lengths that each column has left after projection on
    the earlier ones. That of a dependent column consists of the ridge r alone, and grows with it.

    Returns
    -------
    ndarray of bool

    Examples
    --------
    >>> dependent_columns(sparse.csr_array([[1, 0, 2, 0], [0, 1, 2, 0], [0, 1, 2, 0]])).tolist()
    [False, False, True, True]
    """
    n = matrix.shape[1]
    if is_plainly_full_rank(matrix):
        return np.zeros(n, bool)
    unit = matrix @ sparse.diags_array(1 / column_lengths(matrix))
    gram = unit.T @ unit

    def pivots(ridge: float) -> np.ndarray:
        factors = symmetric_lu(gram + ridge * sparse.eye_array(n), "NATURAL")
        return factors.U.diagonal()[factors.perm_c]

    halfway = np.sqrt(LARGE_RIDGE / SMALL_RIDGE)
    return pivots(LARGE_RIDGE) > halfway * pivots(SMALL_RIDGE)

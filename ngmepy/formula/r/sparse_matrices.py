"""The arithmetic of sparse matrices whose result is sparse too."""

import numpy as np
from scipy import sparse

from ngmepy.formula.errors import FormulaError, check_size
from ngmepy.formula.r.values import Value, real


def has_sparse(*values: Value) -> bool:
    """Return whether any of `values` is one of SciPy's sparse matrices."""
    return any(map(sparse.issparse, values))


def _as_sparse(value: Value) -> sparse.csr_array:
    """Return a sparse matrix, of which a vector is one column."""
    matrix = value if has_sparse(value) else real(value)
    return sparse.csr_array(matrix.reshape(matrix.shape[0], -1), dtype=float)


def sparse_arithmetic(function: np.ufunc, left: Value, right: Value) -> sparse.csr_array:
    """Return the sum, difference or product by entry of two matrices, or a multiple of one."""
    if function is np.multiply and not has_sparse(left):
        return sparse_arithmetic(function, right, left)
    a = _as_sparse(left)
    b = _as_sparse(right)
    if function in (np.multiply, np.divide) and b.shape == (1, 1):
        return a * function(1, b[0, 0])
    if function not in (np.add, np.subtract, np.multiply) or a.shape != b.shape:
        raise FormulaError(
            "a sparse matrix can be multiplied or divided by a number, or joined to a matrix of "
            "its own shape by +, - or *"
        )
    if function is np.multiply:
        return a * b
    return a + b if function is np.add else a - b


def sparse_product(left: Value, right: Value) -> sparse.csr_array | np.ndarray:
    """Return ``left %*% right``, which is dense unless both are sparse."""
    a = _as_sparse(left)
    b = _as_sparse(right)
    if not has_sparse(left) and np.ndim(left) < 2:
        a = a.T.tocsr()
    if a.shape[1] != b.shape[0]:
        raise FormulaError(f"matrices of shapes {a.shape} and {b.shape} cannot be multiplied")
    check_size(np.diff(b.indptr)[a.indices].sum(dtype=float))
    if has_sparse(left) and has_sparse(right):
        return a @ b
    check_size(a.shape[0] * b.shape[1])
    return (a @ b).toarray()

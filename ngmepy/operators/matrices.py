"""Sparse matrices that depend on parameters, on patterns that do not."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ngmepy.linalg import Cholesky, Gram, Pattern, Product
from ngmepy.parameters import Function, differentiate

MAX_ENTRIES = 200_000_000


class Matrix:
    """A sparse matrix as a function of the parameters theta.

    Sums (``+``), products (``@``), scaling by a function of theta (``*``) and the methods below
    give new ones, so that an operator can be written as its formula.

    Parameters
    ----------
    rows, cols : ndarray
        Positions; repeats are added up.
    shape : (int, int)
    values : callable
        From theta to one value a position.
    """

    def __init__(
        self, rows: np.ndarray, cols: np.ndarray, shape: tuple[int, int], values: Function
    ) -> None:
        self.pattern, self.shape, self._values = Pattern(rows, cols, shape), shape, values

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        """Return the value of each entry of `pattern`."""
        return self.pattern.merge(self._values(theta))

    def at(self, theta: np.ndarray) -> sparse.csr_array:
        """Return the SciPy matrix at `theta`."""
        return self.pattern.matrix(self(theta))

    def _like(self, values: Function) -> "Matrix":
        return Matrix(self.pattern.rows, self.pattern.cols, self.shape, values)

    def using(self, part: slice) -> "Matrix":
        """Return this matrix as a function of a longer vector, of which it reads `part`."""
        return self._like(lambda theta: self(theta[part]))

    def __mul__(self, factor: Function) -> "Matrix":
        return self._like(lambda theta: factor(theta) * self(theta))

    def __add__(self, other: "Matrix") -> "Matrix":
        return place([(0, 0, self), (0, 0, other)], self.shape)

    def __matmul__(self, other: "Matrix") -> "Matrix":
        product = Product(self.pattern, other.pattern)
        result = product.pattern
        return Matrix(result.rows, result.cols, result.shape, lambda t: product(self(t), other(t)))

    @property
    def T(self) -> "Matrix":
        """The transpose."""
        return Matrix(self.pattern.cols, self.pattern.rows, self.shape[::-1], self)

    def kron(self, other: "Matrix") -> "Matrix":
        """Return the Kronecker product, in which the index of `other` runs fastest."""
        (m, n), left, right = other.shape, self.pattern, other.pattern
        if left.size * right.size > MAX_ENTRIES:
            raise ValueError(
                f"the operator would have {left.size * right.size:,} entries; "
                f"the limit is {MAX_ENTRIES:,}"
            )
        return Matrix(
            np.add.outer(left.rows * m, right.rows).ravel(),
            np.add.outer(left.cols * n, right.cols).ravel(),
            (self.shape[0] * m, self.shape[1] * n),
            lambda theta: np.outer(self(theta), other(theta)).ravel(),
        )


def constant(matrix: Any) -> Matrix:
    """Return a matrix that is free of the parameters."""
    entries = sparse.coo_array(matrix, dtype=float)
    return Matrix(entries.row, entries.col, entries.shape, lambda theta: entries.data)


def eye(n: int) -> Matrix:
    """Return the identity matrix."""
    return constant(sparse.eye_array(n))


def diagonal(n: int, values: Function) -> Matrix:
    """Return the diagonal matrix of `values`, which gives `n` numbers or one."""
    ones = np.ones(n)
    return Matrix(np.arange(n), np.arange(n), (n, n), lambda theta: values(theta) * ones)


def place(parts: Sequence[tuple[int, int, Matrix]], shape: tuple[int, int]) -> Matrix:
    """Return the sum of matrices, each with its corner at the given row and column."""
    return Matrix(
        np.concatenate([row + part.pattern.rows for row, _, part in parts]),
        np.concatenate([col + part.pattern.cols for _, col, part in parts]),
        shape,
        lambda theta: np.concatenate([part(theta) for _, _, part in parts]),
    )


def log_determinant(matrix: Matrix, *, definite: bool = False) -> Function:
    """Return log |det K| as a function of theta, with the derivative tr(K^-1 dK).

    A triangular K needs no factorisation. One that is symmetric and positive `definite` is
    factorised as it is, and any other through K'K. The trace uses the selected inverse.
    """
    pattern = matrix.pattern
    if len(pattern.diagonal) == pattern.shape[0] and (pattern.rows >= pattern.cols).all():
        return lambda theta: np.log(matrix(theta)[pattern.diagonal] ** 2).sum() / 2
    solver: Any = None
    last: tuple[bytes | None, float, np.ndarray] = None, 0.0, np.zeros(0)

    def factorize(values: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal solver
        if not definite:
            solver = solver or Gram(pattern)
            solver.factorize(values, np.ones(pattern.shape[0]))
            return solver.logdet() / 2, solver.covariances()[0]
        solver = solver or Cholesky(pattern.rows, pattern.cols, pattern.shape[0])
        triangle = np.zeros(solver.size)
        triangle[solver.slot] = values
        solver.factorize(triangle)
        return solver.logdet(), solver.inverse()[solver.inverse_slot]

    def logdet(theta: np.ndarray) -> Any:
        nonlocal last
        if last[0] != (key := theta.real.tobytes()):
            values, jacobian = differentiate(matrix, theta.real)
            value, inverse = factorize(values)
            last = key, value, jacobian @ inverse
        return last[1] + 1j * (last[2] @ theta.imag) if np.iscomplexobj(theta) else last[1]

    return logdet

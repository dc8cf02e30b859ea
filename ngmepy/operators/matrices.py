"""Sparse matrices that depend on parameters, on patterns that do not."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ngmepy.linalg import Cholesky, Gram, Pattern, Product
from ngmepy.linalg.gram import PRECISE
from ngmepy.parameters import Function, differentiate

MAX_ENTRIES = 200_000_000
"""A Kronecker product with this many entries takes about 10 GB with its derivatives."""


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
    is_constant : bool
        Whether `values` ignores theta. It is then called once.
    """

    def __init__(
        self,
        rows: np.ndarray,
        cols: np.ndarray,
        shape: tuple[int, int],
        values: Function,
        is_constant: bool = False,
    ) -> None:
        self.pattern = Pattern(rows, cols, shape)
        self.shape = shape
        self.is_constant = is_constant
        self._values = values

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        """Return the value of each entry of `pattern`."""
        if self.is_constant:
            return self._constant_values
        return self.pattern.merge(self._values(theta))

    @cached_property
    def _constant_values(self) -> np.ndarray:
        return self.pattern.merge(self._values(np.zeros(0)))

    def at(self, theta: np.ndarray) -> sparse.csr_array:
        """Return the SciPy matrix at `theta`."""
        return self.pattern.matrix(self(theta))

    def _like(self, values: Function) -> "Matrix":
        """Return a matrix with the same pattern and other `values`."""
        return Matrix(self.pattern.rows, self.pattern.cols, self.shape, values)

    def using(self, part: slice) -> "Matrix":
        """Return this matrix as a function of a longer vector, of which it reads `part`."""
        return self if self.is_constant else self._like(lambda theta: self(theta[part]))

    def __mul__(self, factor: Function) -> "Matrix":
        return self._like(lambda theta: factor(theta) * self(theta))

    def __add__(self, other: "Matrix") -> "Matrix":
        return place([(0, 0, self), (0, 0, other)], self.shape)

    def __matmul__(self, other: "Matrix") -> "Matrix":
        product = Product(self.pattern, other.pattern)
        result = product.pattern
        return Matrix(
            result.rows,
            result.cols,
            result.shape,
            lambda theta: product(self(theta), other(theta)),
            self.is_constant and other.is_constant,
        )

    @property
    def T(self) -> "Matrix":
        """The transpose."""
        pattern = self.pattern
        return Matrix(pattern.cols, pattern.rows, self.shape[::-1], self, self.is_constant)

    def kron(self, other: "Matrix") -> "Matrix":
        """Return the Kronecker product, in which the index of `other` runs fastest."""
        m, n = other.shape
        left = self.pattern
        right = other.pattern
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
            self.is_constant and other.is_constant,
        )


def constant(matrix: sparse.sparray | ArrayLike) -> Matrix:
    """Return a matrix that is free of the parameters."""
    entries = sparse.csr_array(matrix, dtype=float).sorted_indices().tocoo()  # so needs no merging
    return Matrix(entries.row, entries.col, entries.shape, lambda _: entries.data, is_constant=True)


def combination(matrices: Sequence[sparse.sparray], coefficients: Function) -> Matrix:
    """Return the sum of constant `matrices`, each times its entry of `coefficients`."""
    pattern, values = Pattern.of(*matrices)

    def entries(theta: np.ndarray) -> np.ndarray:
        return np.asarray(coefficients(theta)) @ values

    return Matrix(pattern.rows, pattern.cols, pattern.shape, entries)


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
        all(part.is_constant for _, _, part in parts),
    )


def log_determinant(matrix: Matrix, *, definite: bool = False) -> Function:
    """Return log |det K| as a function of theta, with the derivative tr(K^-1 dK).

    A triangular K needs no factorisation. One that is symmetric and positive `definite` is
    factorised as it is, and any other through K'K.
    """
    pattern = matrix.pattern
    if pattern.is_lower_triangular:
        # The square takes the place of an absolute value, which is not analytic.
        return lambda theta: np.log(matrix(theta)[pattern.diagonal] ** 2).sum() / 2
    return _FactorisedDeterminant(matrix, definite)


class _FactorisedDeterminant:
    """log |det K| by a real factorisation, which is kept until the real part of theta changes.

    A complex step gets its imaginary part from the gradient, which the selected inverse gives.
    """

    def __init__(self, matrix: Matrix, definite: bool) -> None:
        self._matrix = matrix
        self._definite = definite
        self._theta: np.ndarray | None = None
        self._value = 0.0
        self._gradient: np.ndarray | None = None

    @cached_property
    def _cholesky(self) -> Cholesky:
        pattern = self._matrix.pattern
        return Cholesky(pattern.rows, pattern.cols, pattern.shape[0])

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self._matrix.pattern, PRECISE)

    def _factorize(self, values: np.ndarray) -> float:
        """Factorise K with these `values`, and return log |det K|."""
        if not self._definite:
            self._gram.factorize(values, np.ones(self._matrix.shape[0]))
            return self._gram.logdet() / 2
        triangle = np.zeros(self._cholesky.size)
        triangle[self._cholesky.slot] = values
        self._cholesky.factorize(triangle)
        return self._cholesky.logdet()

    def _inverse_transposed(self) -> np.ndarray:
        """Return the transpose of K^-1, which is K (K'K)^-1, on the pattern of K."""
        if not self._definite:
            return self._gram.covariances()[0]
        return self._cholesky.inverse()[self._cholesky.inverse_slot]

    def __call__(self, theta: np.ndarray) -> complex:
        if self._theta is None or not np.array_equal(self._theta, theta.real):
            self._theta = None  # so that a failure leaves nothing stale
            self._gradient = None
            self._value = self._factorize(self._matrix(theta.real))
            self._theta = theta.real.copy()
        if not np.iscomplexobj(theta):
            return self._value
        if self._gradient is None:
            derivatives = differentiate(self._matrix, self._theta)[1]
            self._gradient = derivatives @ self._inverse_transposed()
        return self._value + 1j * (self._gradient @ theta.imag)

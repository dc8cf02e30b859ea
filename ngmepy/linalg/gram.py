"""Weighted least squares with a sparse matrix whose pattern is fixed."""

from functools import cached_property

import numpy as np

from _fieldquake.arrays import ragged_range
from ngmepy.linalg import cholmod, double_double, kernels
from ngmepy.linalg.cholesky import Cholesky
from ngmepy.linalg.pattern import Pattern, check_products

EPSILON = float(np.finfo(float).eps)

ROUGH = 0.01
"""A bound on the rounding error of log det P that is enough for sampling."""

PRECISE = 1e-6
"""One that is enough for climbing a likelihood."""

BAND_WORK = 25
"""The mean squared height of a narrow band's columns. A fuller factor pays more for extra digits,
so it waits for an error that is larger in proportion."""

MAX_WORK = 5_000
"""Beyond this mean squared height, 32 digits would take a hundred times as long as 16."""

MAX_CANCELLATION = 1e28
"""A pivot this much smaller than its diagonal entry is rounding, even with 32 digits."""


class Gram:
    """The Gaussian law with precision P = B' diag(weight) B, for any B on `pattern`.

    A row with weight 0 leaves the law as it is, and still gets its mean and variance.

    Forming P squares the condition number of B, and a smooth field on many nodes can then lose all
    16 digits. Where the error in log det P may pass `tolerance`, the work is redone with 32.
    """

    def __init__(self, pattern: Pattern, tolerance: float = ROUGH) -> None:
        cholmod.source()  # loads its BLAS now, so that callers can limit its threads
        self.pattern = pattern
        self.tolerance = tolerance
        self.n = pattern.shape[1]
        self.indptr = pattern.indptr.astype(np.uint32)
        self.cols = pattern.cols.astype(np.uint32)

    @cached_property
    def _cholesky(self) -> Cholesky:
        """The analysis of P."""
        return self._analysed(self.pattern.shape[0])

    def _analysed(self, n_rows: int) -> Cholesky:
        """Pair each entry in the first rows of B with those up to it in its row."""
        size = self.pattern.indptr[n_rows]
        first = self.pattern.indptr[self.pattern.rows[:size]]
        counts = np.arange(size) - first + 1
        check_products(counts.sum())
        partners = self.cols[ragged_range(first, counts)]
        return Cholesky(np.repeat(self.cols[:size], counts), partners, self.n)

    @property
    def _every_inverse_slot(self) -> np.ndarray:
        """The place in the factor of each pair in every row."""
        return self._cholesky.inverse_slot

    @cached_property
    def _allowed_error(self) -> float:
        """The error in log det P up to which 16 digits serve."""
        work = float(np.mean(self._cholesky.layout.height.astype(float) ** 2)) if self.n else 0
        if work > MAX_WORK:
            return np.inf
        return self.tolerance * max(work / BAND_WORK, 1)

    def __reduce__(self) -> tuple[type, tuple[Pattern, float]]:
        # CHOLMOD's memory cannot travel to a worker.
        return type(self), (self.pattern, self.tolerance)

    def _assemble(self, B: np.ndarray, weight: np.ndarray, values: np.ndarray) -> None:
        kernels.assemble(self.indptr, B, weight, self._cholesky.slot, values)

    def factorize(self, B: np.ndarray, weight: np.ndarray) -> None:
        """Factorise P for the values `B`; the other methods refer to the last such call.

        Raises `numpy.linalg.LinAlgError` unless P is positive definite.
        """
        self._B = B
        self._weight = weight
        self._long_factor: np.ndarray | None = None
        values = np.zeros(self._cholesky.size)
        self._assemble(B, weight, values)
        if self._allowed_error == np.inf:
            self._cholesky.factorize(values)
            return
        diagonal = values.take(self._cholesky.diagonal_slot)
        try:
            self._cholesky.factorize(values)
            error = EPSILON * self._cholesky.sensitivity(diagonal)
        except np.linalg.LinAlgError:
            error = np.inf
        if error > self._allowed_error:
            self._factorize_long(diagonal)

    def _factorize_long(self, diagonal: np.ndarray) -> None:
        """Assemble and factorise P with 32 digits."""
        layout = self._cholesky.layout
        factor = np.zeros((layout.size, 2))
        double_double.assemble(self.indptr, self._B, self._weight, self._every_inverse_slot, factor)
        double_double.factorize(tuple(layout), factor)
        pivots = factor[layout.start, 0]
        if not (pivots > np.abs(diagonal) / MAX_CANCELLATION).all():
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        self._long_factor = factor

    def logdet(self) -> float:
        """Return log det P."""
        if self._long_factor is None:
            return self._cholesky.logdet()
        return float(np.log(self._long_factor[self._cholesky.layout.start, 0]).sum())

    def times(self, B: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return B x for any values `B`."""
        return kernels.multiply(self.indptr, self.cols, B, x)

    def transposed_times(self, B: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return B' y for any values `B`."""
        return kernels.multiply_transposed(self.indptr, self.cols, B, y, self.n)

    def multiply(self, x: np.ndarray) -> np.ndarray:
        """Return B x."""
        return self.times(self._B, x)

    def solve(self, b: np.ndarray) -> np.ndarray:
        """Return P^-1 b."""
        if self._long_factor is None:
            return self._cholesky.solve(b)
        return self._solve_long(np.column_stack([b, np.zeros(self.n)]))

    def _solve_long(self, b: np.ndarray) -> np.ndarray:
        layout = tuple(self._cholesky.layout)
        return double_double.solve(layout, self._long_factor, self._cholesky.order, b)

    def regress(self, target: np.ndarray) -> np.ndarray:
        """Return the x that minimises the sum of weight (B x - target)^2.

        Adding noise of variance 1 / weight to `target` makes x a draw with covariance P^-1.
        """
        if self._long_factor is None:
            return self._cholesky.solve(self.transposed_times(self._B, self._weight * target))
        arguments = self.indptr, self.cols, self._B, self._weight * target, self.n
        return self._solve_long(double_double.multiply_transposed(*arguments))

    def _inverse(self) -> np.ndarray:
        if self._long_factor is None:
            return self._cholesky.inverse()
        return double_double.selected_inverse(tuple(self._cholesky.layout), self._long_factor)

    def covariances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return B P^-1 on the pattern of B, and the diagonal of B P^-1 B'."""
        loops = kernels if self._long_factor is None else double_double
        slots = self._every_inverse_slot
        return loops.cross_covariance(self.indptr, self._B, slots, self._inverse())

    def joint_covariance(self, columns: np.ndarray) -> np.ndarray:
        """Return the dense block of P^-1 on these increasing `columns`.

        One more row, with no weight, brings the whole block into the selected inverse.
        """
        k = len(columns)
        block = np.empty((k, k))
        if k == 0:
            return block
        n_rows = self.pattern.shape[0]
        rows = np.append(self.pattern.rows, np.full(k, n_rows))
        pattern = Pattern(rows, np.append(self.pattern.cols, columns), (n_rows + 1, self.n))
        wider = Gram(pattern, self.tolerance)
        wider.factorize(np.append(self._B, np.zeros(k)), np.append(self._weight, 0.0))
        lower = np.tri(k, dtype=bool)
        entries = wider._inverse()[wider._cholesky.inverse_slot[-lower.sum() :]]
        block[lower] = entries if entries.ndim == 1 else entries.sum(axis=1)
        return np.where(lower, block, block.T)

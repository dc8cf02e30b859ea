"""A `Gram` that hands to BLAS the last rows, which share their columns as those of smooths do."""

from functools import cached_property

import numpy as np

from ngmepy.linalg import kernels
from ngmepy.linalg.cholesky import Cholesky
from ngmepy.linalg.gram import Gram
from ngmepy.linalg.pattern import Pattern

_FEWEST_COLUMNS = 8  # one smooth of mgcv's usual size; with fewer the loops are as fast
_FEWEST_ROWS = 200  # with fewer, the calls cost more than they save


def gram_for(pattern: Pattern, tolerance: float) -> Gram:
    """Return the faster kind of `Gram` for `pattern`."""
    is_dense = _count_equal_last_rows(pattern) >= _FEWEST_ROWS
    return (DenseRows if is_dense else Gram)(pattern, tolerance)


def _count_equal_last_rows(pattern: Pattern) -> int:
    """Return how many rows at the end have the columns of the last, or 0 if it has too few."""
    indptr = pattern.indptr
    if len(indptr) < 2 or indptr[-1] - indptr[-2] < _FEWEST_COLUMNS:
        return 0
    sizes = np.diff(indptr)
    first = np.flatnonzero(sizes != sizes[-1]).max(initial=-1) + 1
    columns = pattern.cols[indptr[first] :].reshape(-1, sizes[-1])
    last_other = np.flatnonzero((columns != columns[-1]).any(axis=1)).max(initial=-1)
    return int(len(columns) - 1 - last_other)


class DenseRows(Gram):
    """The loops take the rows before the block, whose values lie in B as a dense matrix."""

    def __init__(self, pattern: Pattern, tolerance: float) -> None:
        super().__init__(pattern, tolerance)
        self._n_block = _count_equal_last_rows(pattern)
        self._first = pattern.shape[0] - self._n_block
        self._head = self.indptr[: self._first + 1]
        self._columns = pattern.cols[pattern.indptr[-2] :]
        self._lower = np.tril_indices(len(self._columns))
        self._last_pairs = slice(-len(self._lower[0]), None)

    def _block(self, B: np.ndarray) -> np.ndarray:
        return B[self._head[-1] :].reshape(self._n_block, -1)

    @cached_property
    def _cholesky(self) -> Cholesky:
        """The first row of the block stands for all."""
        return self._analysed(self._first + 1)

    @property
    def _every_inverse_slot(self) -> np.ndarray:
        slots = self._cholesky.inverse_slot
        return np.append(slots, np.tile(slots[self._last_pairs], self._n_block - 1))

    def _assemble(self, B: np.ndarray, weight: np.ndarray, values: np.ndarray) -> None:
        slots = self._cholesky.slot
        kernels.assemble(self._head, B, weight[: self._first], slots, values)
        block = self._block(B)
        values[slots[self._last_pairs]] += (block.T * weight[self._first :] @ block)[self._lower]

    def times(self, B: np.ndarray, x: np.ndarray) -> np.ndarray:
        head = kernels.multiply(self._head, self.cols, B, x)
        return np.concatenate([head, self._block(B) @ x[self._columns]])

    def transposed_times(self, B: np.ndarray, y: np.ndarray) -> np.ndarray:
        total = kernels.multiply_transposed(self._head, self.cols, B, y[: self._first], self.n)
        total[self._columns] += y[self._first :] @ self._block(B)
        return total

    def covariances(self) -> tuple[np.ndarray, np.ndarray]:
        if self._long_factor is not None:
            return super().covariances()
        inverse = self._inverse()
        slots = self._cholesky.inverse_slot
        head = kernels.cross_covariance(self._head, self._B[: self._head[-1]], slots, inverse)
        square = np.empty((len(self._columns),) * 2)
        square[self._lower] = square.T[self._lower] = inverse[slots[self._last_pairs]]
        block = self._block(self._B)
        cross = block @ square
        return np.append(head[0], cross), np.append(head[1], np.vecdot(block, cross))

"""Cholesky factors of a family of matrices with one pattern."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ngmepy.linalg import cholmod, kernels
from ngmepy.linalg.layout import Layout

MAX_BANDWIDTH = 12  # beyond this, CHOLMOD's dense blocks win
PANEL_WIDTH = 48


class Cholesky:
    """Analyse a symmetric pattern once; then factorise, solve and invert on it many times.

    Narrow bands, as time series give, are factorised as bands and all else by CHOLMOD.

    Parameters
    ----------
    rows, cols : ndarray
        Positions of the entries, in either triangle and with repeats allowed.
    n : int
        Order of the matrix.

    Attributes
    ----------
    slot : ndarray
        For each given position, its place in the `size` values that `factorize` takes.
    inverse_slot : ndarray
        For each given position, its place in what `inverse` returns.
    """

    def __init__(self, rows: np.ndarray, cols: np.ndarray, n: int) -> None:
        self.n = n
        rows, cols = np.asarray(rows, np.int32), np.asarray(cols, np.int32)
        graph = sparse.csc_array((np.ones(len(rows), bool), (rows, cols)), (n, n))
        graph = graph + graph.T + sparse.eye_array(n, dtype=bool, format="csc")
        order = reverse_cuthill_mckee(graph, symmetric_mode=True) if n else np.arange(0)
        rank = np.argsort(order)
        self._width = int(np.abs(rank[rows] - rank[cols]).max(initial=0)) + 1
        self._cholmod: Any = None
        if self._width <= MAX_BANDWIDTH + 1:
            column = np.arange(n)
            count = np.minimum(self._width, n - column)
            self._layout = Layout.of(column * self._width, column, count, column)
            self.size = (n + self._width) * self._width  # zeros at the end spare the edge cases
        else:
            lower = sparse.tril(graph, format="csc").astype(float)
            lower.sort_indices()
            starts = lower.indptr[:-1]
            lower.data[starts] = n + 1.0
            given = Layout.of(starts, starts, np.diff(lower.indptr), lower.indices)
            self.size, self.slot = lower.nnz, kernels.locate(*given, rows, cols)
            self._cholmod = cholmod.source()(lower)
            order, self._layout = self._cholmod.order, self._cholmod.layout
            self._share_rows()
        self._order, rank = order.astype(np.uint32), np.argsort(order).astype(np.int32)
        self.inverse_slot = kernels.locate(*self._layout, rank[rows], rank[cols])
        if self._cholmod is None:
            self.slot = self.inverse_slot
        self._inverse: np.ndarray | None = None

    def _share_rows(self) -> None:
        """Find the supernodes, let each use one list of rows, and cut them into panels."""
        start, row_start, count, rows = self._layout
        column = np.arange(self.n)
        parent = rows[np.minimum(row_start[:-1] + 1, len(rows) - 1)]
        follows = np.append(False, (count[:-1] == count[1:] + 1) & (parent == column[1:]))
        within = column - np.maximum.accumulate(np.where(follows, 0, column))
        self._layout = Layout.of(start, row_start[column - within] + within, count, rows)
        self._panels = np.append(np.flatnonzero(within % PANEL_WIDTH == 0), self.n)

    def factorize(self, values: np.ndarray) -> None:
        """Factorise the matrix with these `values`, which may be overwritten.

        Raises `numpy.linalg.LinAlgError` unless it is positive definite.
        """
        if self._cholmod is None:
            kernels.band_factorize(values, self.n, self._width)
            self._factor = values
        else:
            self._factor = self._cholmod.factorize(values)
        self._diagonal = self._factor.take(self._layout.start)
        if not (self._diagonal.min(initial=1) > 0 and self._diagonal.max(initial=1) < np.inf):
            raise np.linalg.LinAlgError("the matrix is not positive definite")

    def logdet(self) -> float:
        """Return the log-determinant of the matrix."""
        return 2 * float(np.log(self._diagonal).sum())

    def solve(self, b: np.ndarray) -> np.ndarray:
        """Return the inverse of the matrix times the vector `b`."""
        return kernels.solve(*self._layout, self._factor, self._order, np.ascontiguousarray(b))

    def inverse(self) -> np.ndarray:
        """Return the selected inverse (see `inverse_slot`), valid until the next call."""
        if self._inverse is None:
            self._inverse = np.zeros(len(self._factor))
        if self._cholmod is None:
            kernels.band_inverse(self._factor, self.n, self._width, self._inverse)
        else:
            kernels.supernodal_inverse(*self._layout, self._factor, self._panels, self._inverse)
        return self._inverse

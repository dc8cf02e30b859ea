"""Building a sparse design matrix, at a cost that does not grow with the number of levels.

A row is in one level of each factor, so every row of a term has the same few entries, however
many columns the term has. They fit in rectangular arrays, and an interaction is their product.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ngmepy.formula.errors import MAX_CELLS, check_size

_ROWS_AT_ONCE = 8192  # they stay in the cache while each term writes its part


class Entries(NamedTuple):
    """The matrix Z C, in which Z has the same number k of entries in every row.

    Attributes
    ----------
    columns, values : ndarray, shape (k, n_rows) or (k, 1)
        Where the entries of Z lie, and what they are. One column serves all rows.
    width : int
        The number of columns of Z.
    contrasts : csr_array, optional
        C, where it is not the identity.
    """

    columns: np.ndarray
    values: np.ndarray
    width: int
    contrasts: sparse.csr_array | None = None

    @classmethod
    def of_numbers(cls, matrix: np.ndarray) -> "Entries":
        """Return the entries of a dense matrix."""
        width = matrix.shape[1]
        return cls(np.arange(width)[:, None], matrix.T, width)

    @classmethod
    def of_zeros(cls, width: int) -> "Entries":
        """Return columns without any entry."""
        return cls(np.zeros((0, 1), np.intp), np.zeros((0, 1)), width)

    @classmethod
    def of_levels(
        cls, codes: np.ndarray, n_levels: int, contrasts: sparse.csr_array | None = None
    ) -> "Entries":
        """Return a factor's indicators, one column for each level, times its `contrasts`."""
        return cls(codes[None], np.ones((1, 1)), n_levels, contrasts)

    @classmethod
    def of_levels_but_first(cls, codes: np.ndarray, n_levels: int) -> "Entries":
        """Return treatment contrasts. A row in the first level gets a zero for its one entry."""
        return cls(np.maximum(codes - 1, 0)[None], (codes > 0)[None], n_levels - 1)

    def spread(self, rows: np.ndarray, n_rows: int) -> "Entries":
        """Return a matrix of `n_rows` rows that has this one in `rows` and zeros elsewhere."""
        check_size(len(self.values) * n_rows, MAX_CELLS, "entries in the design matrix")
        columns = np.zeros((len(self.columns), n_rows), np.intp)
        values = np.zeros((len(self.values), n_rows))
        columns[:, rows] = self.columns
        values[:, rows] = self.values
        return self._replace(columns=columns, values=values)

    def contrast_matrix(self) -> sparse.csr_array:
        """Return C, even where it is the identity."""
        if self.contrasts is None:
            return sparse.eye_array(self.width, format="csr")
        return self.contrasts


def interaction(parts: Sequence[Entries]) -> Entries:
    """Return the product of each choice of one column from each part; of none, the intercept."""
    if not parts:
        return Entries.of_numbers(np.ones((1, 1)))
    return functools.reduce(_product, parts)


def _product(first: Entries, second: Entries) -> Entries:
    """Multiply each column of one by each of the other. As in R, the first varies fastest."""
    k = len(first.values) * len(second.values)
    n_rows = max(first.values.shape[1], second.values.shape[1])
    check_size(k * n_rows, MAX_CELLS, "entries in the design matrix")
    columns = second.columns[:, None] * first.width + first.columns
    values = second.values[:, None] * first.values
    contrasts = None
    if first.contrasts is not None or second.contrasts is not None:
        factors = second.contrast_matrix(), first.contrast_matrix()
        check_size(factors[0].nnz * factors[1].nnz, MAX_CELLS, "entries in the contrasts")
        contrasts = sparse.kron(*factors, format="csr")
    return Entries(
        columns.reshape(k, -1), values.reshape(k, -1), first.width * second.width, contrasts
    )


def _fill(terms: Sequence[Entries], rows: slice, columns: np.ndarray, values: np.ndarray) -> None:
    """Write the entries of each term in these `rows` beside those of the terms before it."""

    def part(array: np.ndarray) -> np.ndarray:
        return (array if array.shape[1] == 1 else array[:, rows]).T

    filled = 0
    width = 0
    for term in terms:
        slots = slice(filled, filled + len(term.values))
        columns[:, slots] = part(term.columns) + width
        values[:, slots] = part(term.values)
        filled = slots.stop
        width += term.width


def side_by_side(terms: Sequence[Entries], n_rows: int) -> sparse.csr_array:
    """Return the matrix whose columns are those of each of `terms` in turn."""
    per_row = sum(len(term.values) for term in terms)
    check_size(per_row * n_rows, MAX_CELLS, "entries in the design matrix")
    columns = np.empty((n_rows, per_row), np.int32)
    values = np.empty((n_rows, per_row))
    for first in range(0, n_rows, _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        _fill(terms, rows, columns[rows], values[rows])
    width = sum(term.width for term in terms)
    row_starts = per_row * np.arange(n_rows + 1, dtype=np.int32)
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), row_starts), (n_rows, width))
    matrix.eliminate_zeros()
    if all(term.contrasts is None for term in terms):
        return matrix
    contrasts = sparse.block_diag([term.contrast_matrix() for term in terms], format="csr")
    n_entries = np.diff(contrasts.indptr)[matrix.indices].sum()
    check_size(n_entries, MAX_CELLS, "entries in the design matrix")
    product = matrix @ contrasts
    product.sort_indices()
    return product

"""The check that a design matrix determines its coefficients.

All columns are scaled to length one, so that their units play no part. One sparse Cholesky factor
of X'X then clears nearly every design. X'X has lost half the digits, though, so where it is nearly
singular it only points out the doubtful directions, and X itself is asked about those.
"""

import bisect
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from _fieldquake.text import listing
from ngmepy.formula.errors import MAX_CELLS, FormulaError, check_size
from ngmepy.linalg import Cholesky
from ngmepy.linalg.rank import CLEARLY_FULL, are_safe, cross_products, is_plainly_full_rank

_DEPENDENT = 1e-10  # |X v| for a unit vector v, below which only rounding keeps it from zero
_SHIFT = CLEARLY_FULL / 100  # added to X'X for inverse iteration
_ITERATIONS = 5  # each shrinks a clear direction a hundredfold, against a null direction
_FIRST_DIRECTIONS = 16  # searched at once; more only if all of them turn out doubtful
_NEGLIGIBLE_WEIGHT = 1e-8  # of the largest weight in a dependency
_MOST_FAULTS = 3  # each takes a search of its own


def check_full_rank(X: sparse.csr_array, names: Sequence[str]) -> None:
    """Raise a `FormulaError` that names the first columns which the earlier ones determine.

    Examples
    --------
    >>> X = sparse.csr_array([[1, 1, 1e3], [2, 0, 2e3], [4, 1, 4e3]])
    >>> check_full_rank(X, ["m", "z", "mm"])
    Traceback (most recent call last):
    ngmepy.formula.errors.FormulaError: the design matrix is not of full rank: mm depends on m
    """
    n_rows, n_columns = X.shape
    if n_rows < n_columns:
        raise FormulaError(
            f"the design matrix is not of full rank: it has {n_columns} columns "
            f"({listing(names)}) but only {n_rows} rows"
        )
    if is_plainly_full_rank(X):
        return
    if not np.isfinite(X.data).all():
        bad = [names[at] for at in np.unique(X.indices[~np.isfinite(X.data)])]
        raise FormulaError(f"the design matrix has missing or infinite values in {listing(bad)}")
    columns = _UnitColumns(X)
    if columns.null_vector(np.arange(n_columns)) is not None:
        faults = "; ".join(_dependencies(columns, names))
        raise FormulaError(f"the design matrix is not of full rank: {faults}")


def _over_largest_entries(X: sparse.csr_array) -> sparse.csr_array:
    """Return X with each column scaled so that its squares neither overflow nor vanish."""
    largest = np.zeros(X.shape[1])
    np.maximum.at(largest, X.indices, np.abs(X.data))
    largest[largest == 0] = 1
    return sparse.csr_array((X.data / largest[X.indices], X.indices, X.indptr), X.shape)


class _UnitColumns:
    """A matrix whose columns are taken to have length one, unless they are zero."""

    def __init__(self, X: sparse.csr_array) -> None:
        gram = sparse.coo_array(cross_products(X))
        if not are_safe(gram.diagonal()):
            X = _over_largest_entries(X)
            gram = sparse.coo_array(cross_products(X))
        self._X = X
        self.is_zero = gram.diagonal() == 0
        self._lengths = np.sqrt(gram.diagonal() + self.is_zero)
        gram.data /= self._lengths[gram.row] * self._lengths[gram.col]
        self._gram = gram.tocsr()

    def null_vector(self, chosen: np.ndarray) -> np.ndarray | None:
        """Return weights that sum the `chosen` columns to zero, or None if there are none."""
        everything = len(chosen) == len(self._lengths)
        gram = _ShiftedCholesky(self._gram if everything else self._gram[chosen][:, chosen])
        if gram.factorize(-CLEARLY_FULL):
            return None
        X = self._X[:, chosen] @ sparse.diags_array(1 / self._lengths[chosen])
        gram.factorize(_SHIFT)
        n_directions = _FIRST_DIRECTIONS
        while True:
            directions = _weakest_directions(X, gram, n_directions)
            triangle = np.linalg.qr(X @ directions, mode="r")
            _, lengths, combinations = np.linalg.svd(triangle)
            if lengths[-1] < _DEPENDENT:
                return directions @ combinations[-1]
            # A clear direction among the weakest shows that no doubtful one was left out.
            if lengths[0] ** 2 > CLEARLY_FULL or n_directions >= len(chosen):
                return None
            n_directions *= 4


class _ShiftedCholesky:
    """The Cholesky factor of a symmetric matrix plus a multiple of the identity."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        lower = sparse.tril(matrix, format="coo")
        diagonal = np.arange(matrix.shape[0])
        rows = np.append(lower.row, diagonal)
        columns = np.append(lower.col, diagonal)
        self._values = lower.data
        self._cholesky = Cholesky(rows, columns, len(diagonal))

    def factorize(self, shift: float) -> bool:
        """Factorise with this shift, and return whether the sum is positive definite."""
        cholesky = self._cholesky
        values = np.append(self._values, np.full(cholesky.n, shift))
        try:
            cholesky.factorize(np.bincount(cholesky.slot, values, cholesky.size))
        except np.linalg.LinAlgError:
            return False
        return True

    def solve(self, columns: np.ndarray) -> np.ndarray:
        """Return the inverse times `columns`."""
        return np.column_stack([self._cholesky.solve(column) for column in columns.T])


def _weakest_directions(X: sparse.csr_array, gram: _ShiftedCholesky, count: int) -> np.ndarray:
    """Return `count` orthonormal vectors that span those which X shortens most.

    This is inverse iteration, v <- shift (X'X + shift)^-1 v, written as a correction to v whose
    right side comes from X and so keeps all its digits.
    """
    n_rows, n_columns = X.shape
    check_size(n_rows * min(count, n_columns), MAX_CELLS, "values to find the rank of the design")
    if count >= n_columns:
        return np.eye(n_columns)
    directions = np.random.default_rng(0).normal(size=(n_columns, count))
    for _ in range(_ITERATIONS):
        directions = np.linalg.qr(directions - gram.solve(X.T @ (X @ directions))).Q
    return directions


def _dependencies(columns: _UnitColumns, names: Sequence[str]) -> list[str]:
    """Describe the columns that are zero, and the first few in the span of earlier ones."""
    faults = []
    zeros = [names[at] for at in np.flatnonzero(columns.is_zero).tolist()]
    if zeros:
        faults.append(f"{listing(zeros)} {'are' if len(zeros) > 1 else 'is'} zero in every row")
    kept = np.flatnonzero(~columns.is_zero)
    while kept.size and columns.null_vector(kept) is not None:
        if len(faults) == _MOST_FAULTS:
            return [*faults, "and more"]
        last, weights = _first_dependency(columns, kept)
        others = kept[:last][weights > _NEGLIGIBLE_WEIGHT * weights.max()]
        causes = listing([names[at] for at in others.tolist()])
        faults.append(f"{names[int(kept[last])]} depends on {causes}")
        kept = np.delete(kept, last)
    return faults


def _first_dependency(columns: _UnitColumns, chosen: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the first place in `chosen` that earlier ones determine, and their weights' sizes."""

    def is_dependent_up_to(last: int) -> bool:
        return columns.null_vector(chosen[: last + 1]) is not None

    last = bisect.bisect_left(range(len(chosen)), True, key=is_dependent_up_to)
    weights = columns.null_vector(chosen[: last + 1])
    assert weights is not None
    return last, np.abs(weights[:-1])

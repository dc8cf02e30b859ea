"""Linear functions of the fields and the fixed effects, and their variances under a normal law."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse

from _fieldquake.arrays import ragged_range
from ngmepy.inference.uncertainty.normal_law import Effects, NormalLaw
from ngmepy.inference.uncertainty.target_kernels import BATCH, add_squares
from ngmepy.model.model import Model
from ngmepy.model.system import System

_ROWS_A_NODE = 4  # a planar mesh has 3 edges a node, so more rows than this repeat pairs of nodes


class Targets:
    """The linear functions A W + X beta, and the system that gives their moments."""

    def __init__(
        self, model: Model, observed: np.ndarray, A: sparse.csr_array, X: sparse.csr_array
    ) -> None:
        self.A = A
        self.X = X
        self._expand = None
        rows = A
        if A.shape[0] > _ROWS_A_NODE * A.shape[1] > 0:
            rows, self._expand = _by_pairs_of_nodes(A)
        self.system = System(model, observed, rows if A.nnz else None, compress=True)

    def value(self, effects: Effects) -> np.ndarray:
        """Return A W + X beta."""
        return self.A @ effects.W + self.X @ effects.beta

    def variance(self, law: NormalLaw) -> np.ndarray:
        """Return the variances under `law`."""
        variance = np.zeros(self.A.shape[0])
        if self.A.nnz:
            found = law.target_variances()
            variance = (found if self._expand is None else self._expand @ found).clip(0)
        self.add_squares(variance, law.loadings())
        return variance

    def add_squares(self, total: np.ndarray, changes: Iterable[Effects]) -> None:
        """Add to `total` the square of the `value` of each of the `changes`."""
        remaining = iter(changes)
        while batch := list(islice(remaining, BATCH)):
            W = np.zeros((self.A.shape[1], BATCH))
            beta = np.zeros((self.X.shape[1], BATCH))
            for k, change in enumerate(batch):
                W[:, k] = change.W
                beta[:, k] = change.beta
            add_squares(*self._entries, W, beta, total)

    @cached_property
    def _entries(self) -> list[tuple[np.ndarray, ...]]:
        return [
            (each.indptr.astype(np.uint32), each.indices.astype(np.uint32), each.data)
            for each in (self.A, self.X)
        ]


def _by_pairs_of_nodes(A: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return few rows R, and the matrix that takes the variances of R W to those of A W.

    R holds W_i for each node and W_i - W_j for each pair in a row of A. With s a row's sum,

        Var sum_i a_i W_i = s sum_i a_i Var W_i - sum_(i < j) a_i a_j Var(W_i - W_j).
    """
    n, m = A.shape
    row = np.repeat(np.arange(n), np.diff(A.indptr))
    # Pair each entry with itself and with those before it in its row.
    counts = np.arange(A.nnz) - A.indptr[row] + 1
    second = ragged_range(A.indptr[row], counts)
    keys = np.repeat(A.indices.astype(np.int64) * m, counts) + A.indices[second]
    codes, distinct = pd.factorize(keys)
    ends = np.cumsum(counts)
    weights = -np.repeat(A.data, counts) * A.data[second]
    weights[ends - 1] = A.data * (A @ np.ones(m))[row]
    expand = sparse.csr_array((weights, codes, np.append(0, ends)[A.indptr]), (n, len(distinct)))
    i, j = np.divmod(distinct, m)
    nodes = sparse.eye_array(m, format="csr")
    return (nodes[i] - nodes[j].multiply((i != j)[:, None])).tocsr(), expand

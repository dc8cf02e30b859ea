"""Linear functions of the fields and the fixed effects, and their variances under a normal law."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse

from ngmepy.inference.uncertainty.normal_law import Effects, NormalLaw
from ngmepy.inference.uncertainty.target_kernels import BATCH, Entries, add_squares, list_pairs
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
        if A.nnz and A.shape[0] > _ROWS_A_NODE * A.shape[1]:
            rows, self._expand = _by_pairs_of_nodes(A)
        self.system = System(model, observed, rows if A.nnz else None, compress=True)

    def value(self, effects: Effects) -> np.ndarray:
        """Return A W + X beta."""
        value = self.A @ effects.W
        value += self.X @ effects.beta
        return value

    def variance(self, law: NormalLaw) -> np.ndarray:
        """Return the variances under `law`."""
        found = law.target_variances() if self.A.nnz else np.zeros(self.A.shape[0])
        variance = found.copy() if self._expand is None else self._expand @ found
        np.maximum(variance, 0, out=variance)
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
    def _entries(self) -> list[Entries]:
        return [_entries(self.A), _entries(self.X)]


def _entries(matrix: sparse.csr_array) -> Entries:
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data


def _by_pairs_of_nodes(A: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return few rows R, and the matrix that takes the variances of R W to those of A W.

    R holds W_i for each node and W_i - W_j for each pair in a row of A. With s a row's sum,

        Var sum_i a_i W_i = s sum_i a_i Var W_i - sum_(i < j) a_i a_j Var(W_i - W_j).
    """
    n, m = A.shape
    sizes = np.diff(A.indptr).astype(np.int64)
    indptr = np.append(0, np.cumsum(sizes * (sizes + 1) // 2))
    keys = np.empty(indptr[-1], np.int64)
    weights = np.empty(indptr[-1])
    list_pairs(_entries(A), m, keys, weights)
    codes, distinct = pd.factorize(keys, size_hint=_ROWS_A_NODE * m)
    expand = sparse.csr_array((weights, codes, indptr), (n, len(distinct)))
    i, j = np.divmod(distinct, m)
    nodes = sparse.eye_array(m, format="csr")
    return (nodes[i] - nodes[j].multiply((i != j)[:, None])).tocsr(), expand

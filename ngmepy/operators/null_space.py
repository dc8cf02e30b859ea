"""A sparse basis of the fields that satisfy some linear constraints.

A constraint over all nodes is a dense row, which would fill a sparse factorisation. Writing
W = Z x, where each column of Z contrasts two nodes, imposes it exactly and keeps everything sparse.
"""

import numpy as np
from scipy import sparse

from ngmepy.linalg import Cholesky

CANCELLED = 1e-10
"""A sum this much smaller than its terms is 0 but for rounding."""

MAX_ROUNDS = 100
"""Constraints that share nodes are imposed in turn, and each turn passes over all the nodes."""

MAX_NODES_A_COLUMN = 32
"""Each turn can double the nodes in a column of Z, and a fit costs their number squared."""


def null_basis(constraints: sparse.csr_array, graph: sparse.sparray) -> sparse.csr_array:
    """Return a Z of full column rank whose columns span the W with ``constraints @ W = 0``.

    Nodes that are eliminated close together in a factorisation on `graph` are contrasted with each
    other, so that Z adds little to its fill. Redundant constraints are dropped.

    Examples
    --------
    >>> Z = null_basis(sparse.csr_array(np.ones((1, 4))), sparse.eye_array(4))
    >>> Z.shape, Z.sum(axis=0).tolist()
    ((4, 3), [0.0, 0.0, 0.0])
    """
    n = constraints.shape[1]
    Z = sparse.eye_array(n, format="csr")
    pending = _product(constraints, Z)
    if not pending.nnz:
        return Z
    edges = graph.tocoo()
    turn = np.argsort(Cholesky(edges.row, edges.col, n).order)
    for _ in range(MAX_ROUNDS):
        now = _disjoint(pending)
        contrasts, kept = _contrasts(pending[now], turn)
        Z = Z @ contrasts
        turn = turn[kept]
        pending = _product(pending[~now], contrasts)
        if Z.nnz > MAX_NODES_A_COLUMN * n:
            break
        if not pending.nnz:
            return Z
    raise ValueError(
        "too many of the constraints share nodes for the model to stay sparse; for constraints "
        "along both ways of a table, give each way its own model and join them with tp()"
    )


def _product(constraints: sparse.csr_array, basis: sparse.csr_array) -> sparse.csr_array:
    """Return the constraints on the coefficients of `basis`, less those that hold already."""
    product = constraints @ basis
    rounding = CANCELLED * (abs(constraints) @ abs(basis))
    product = sparse.csr_array(product.multiply(abs(product) > rounding))
    product.eliminate_zeros()
    return product[np.diff(product.indptr) > 0]


def _disjoint(constraints: sparse.csr_array) -> np.ndarray:
    """Return a mask of the constraints that share no node with an earlier one."""
    entries = constraints.tocoo()
    count, n = constraints.shape
    first = np.full(n, count)
    np.minimum.at(first, entries.col, entries.row)
    return np.bincount(entries.row, first[entries.col] != entries.row, count) == 0


def _contrasts(
    constraints: sparse.csr_array, turn: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the basis for disjoint `constraints`, and the node that each column belongs to.

    The node in place p of a constraint is set against that in p less its lowest binary digit. In
    that tree most links are short and no path is long, so the basis is local and well conditioned.
    Large weights come first, so that no column divides by a weight much smaller than its own.
    """
    entries = constraints.tocoo()
    n = constraints.shape[1]
    largest = abs(constraints).max(axis=1).toarray().ravel()
    decade = np.floor(np.log10(largest[entries.row] / np.abs(entries.data)))
    order = np.lexsort((turn[entries.col], decade, entries.row))
    node = entries.col[order]
    weight = entries.data[order]
    start = constraints.indptr[entries.row[order]]
    place = np.arange(len(node)) - start
    partner = start + (place & (place - 1))

    is_child = place > 0
    shares = -weight / weight[partner]
    against = sparse.csr_array(
        (shares[is_child], (node[partner][is_child], node[is_child])), (n, n)
    )
    kept = np.delete(np.arange(n), node[~is_child])
    return sparse.csr_array(sparse.eye_array(n) + against)[:, kept], kept

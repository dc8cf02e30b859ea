"""Gaussian fields that are stated by a precision matrix and linear constraints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import SuperLU

from _fieldquake.checks import number, numbers
from ngmepy.linalg import Gram, Pattern
from ngmepy.linalg.gram import PRECISE
from ngmepy.linalg.rank import symmetric_lu
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.domain import Domain
from ngmepy.operators.labels import matrix_names, named_domain, node_names, node_numbers
from ngmepy.operators.matrices import Matrix, constant
from ngmepy.operators.null_space import null_basis
from ngmepy.operators.sites import FittedMap, Sites
from ngmepy.parameters import Block, Function, scalar
from ngmepy.spec import specification

ROUNDING = 1e-12
"""Entries of a matrix that differ by this share of their size are equal but for rounding."""

SINGULAR = 1e-10
"""Rounding leaves a zero pivot at under this share of its diagonal entry, up to a million nodes."""


@dataclass(frozen=True)
class ConstrainedField:
    """The field W = Z x, where x is normal with mean 0 and precision K'K.

    K has a row for each square in the quadratic form, such as one for each edge of a graph, so it
    may have more rows than columns.

    Attributes
    ----------
    K, Z : csr_array
    logdet : float
        Half of log det K'K.
    """

    K: sparse.csr_array
    Z: sparse.csr_array
    logdet: float

    @classmethod
    def independent(cls, n: int) -> "ConstrainedField":
        """Return `n` independent standard normal values."""
        identity = sparse.eye_array(n, format="csr")
        return cls(identity, identity, 0.0)

    @classmethod
    def of(cls, Q: sparse.csr_array, constraints: sparse.csr_array) -> "ConstrainedField":
        """Return the field with the density exp(-W'QW / 2) among the W with constraints W = 0."""
        Z = null_basis(constraints, Q)
        if not Z.shape[1]:
            raise ValueError("the constraints leave nothing free")
        factors = _positive_factors(Z.T @ Q @ Z)
        pivots = factors.U.diagonal()
        root = sum_of_squares(Q)
        if root is None:
            K = (sparse.diags_array(pivots**-0.5) @ factors.U)[:, factors.perm_c]
        else:
            K = root @ Z
        return cls(sparse.csr_array(K), Z, float(np.log(pivots).sum()) / 2)


def logdet_and_variances(K: sparse.csr_array, Z: sparse.csr_array) -> tuple[float, np.ndarray]:
    """Return half of log det K'K, and the diagonal of Z (K'K)^-1 Z'."""
    pattern, values = Pattern.of(sparse.vstack([K, Z]))
    is_row_of_K = np.arange(pattern.shape[0]) < K.shape[0]
    gram = Gram(pattern, PRECISE)
    gram.factorize(values[0], 1.0 * is_row_of_K)
    return gram.logdet() / 2, gram.covariances()[1][~is_row_of_K]


def sum_of_squares(Q: sparse.csr_array) -> sparse.csr_array | None:
    """Return an R as sparse as Q with R'R = Q, or None unless Q is diagonally dominant.

    W'QW is the sum of |Q_ij| (W_i + sign(Q_ij) W_j)^2 over the pairs, and of what that leaves of
    each Q_ii W_i^2.
    """
    pairs = sparse.triu(Q, 1).tocoo()
    size = np.sqrt(np.abs(pairs.data))
    row = np.tile(np.arange(pairs.nnz), 2)
    entries = np.append(size, size * np.sign(pairs.data)), (row, np.append(pairs.row, pairs.col))
    by_pair = sparse.csr_array(entries, (pairs.nnz, Q.shape[0]))
    left_over = Q.diagonal() - (by_pair**2).sum(axis=0)
    rounding = ROUNDING * np.abs(Q.diagonal())
    if (left_over < -rounding).any():
        return None
    by_node = sparse.diags_array(np.sqrt(left_over.clip(0)), format="csr")[left_over > rounding]
    return sparse.vstack([by_pair, by_node], format="csr")


def _positive_factors(matrix: sparse.sparray) -> SuperLU:
    failure = ValueError(
        "Q is not positive definite where the constraints hold; an intrinsic model needs a "
        "constraint for each direction that Q leaves free, such as a row of ones"
    )
    try:
        factors = symmetric_lu(matrix)
    except RuntimeError:  # how SciPy reports a pivot that is exactly 0
        raise failure from None
    pivots = factors.U.diagonal()[factors.perm_c]
    pivoted_on_diagonal = np.array_equal(factors.perm_r, factors.perm_c)
    if not (pivoted_on_diagonal and (pivots > SINGULAR * np.abs(matrix.diagonal())).all()):
        raise failure
    return factors


def symmetric_matrix(given: Any, name: str) -> sparse.csr_array:
    """Return a square, symmetric matrix of finite numbers, given as any array or table."""
    shape = np.shape(given)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(f"{name} must be a square matrix; its shape is {shape}")
    if not sparse.issparse(given):
        given = numbers(given, name).reshape(shape)
    matrix = sparse.csr_array(given, dtype=float, copy=True)
    matrix.eliminate_zeros()
    numbers(matrix.data, name)
    rows, cols = (abs(matrix - matrix.T) > ROUNDING * abs(matrix + matrix.T)).nonzero()
    if len(rows):
        i = rows[0]
        j = cols[0]
        raise ValueError(
            f"{name} must be symmetric, but has {matrix[i, j]:g} in row {i} and column {j} "
            f"(counted from 0), and {matrix[j, i]:g} the other way round"
        )
    return sparse.csr_array(matrix + matrix.T) / 2


def sigma_block(sigma: float | None) -> Block:
    """Return the block of log sigma, for a model that has its own scale."""
    log_sigma = None if sigma is None else np.log(number(sigma, "sigma", 0))
    return scalar("sigma", log_sigma, link=np.exp, shift=1)


def sum_of_fields(
    title: str,
    fields: Sequence[ConstrainedField],
    log_sds: Function,
    blocks: list[Block],
    domain: Domain,
) -> Structure:
    """Return W = sum_k exp(log_sds(theta)_k) W_k, for independent `fields` in each replicate.

    The scales go into K, so that Z is a constant and costs nothing to differentiate.
    """
    copies = domain.n // fields[0].Z.shape[0]
    replicates = sparse.eye_array(copies)
    unscaled = constant(sparse.kron(replicates, sparse.block_diag([each.K for each in fields])))
    Z = sparse.kron(replicates, sparse.hstack([each.Z for each in fields]), format="csr")
    heights, widths = np.transpose([each.K.shape for each in fields])
    pattern = unscaled.pattern
    field_of_entry = np.tile(np.repeat(np.arange(len(fields)), heights), copies)[pattern.rows]
    unscaled_logdet = sum(each.logdet for each in fields)

    def values(theta: np.ndarray) -> np.ndarray:
        return unscaled(theta) * np.exp(-log_sds(theta)).take(field_of_entry)

    return Structure(
        title,
        Matrix(pattern.rows, pattern.cols, pattern.shape, values),
        lambda theta: copies * (unscaled_logdet - widths @ log_sds(theta)),
        np.ones(pattern.shape[0]),
        blocks,
        domain,
        constant(Z),
        np.repeat(np.arange(copies), heights.sum()),
        own_scale=True,
        standard_noise=True,
    )


@specification
class precision(Operator):
    """A Gaussian field with the density exp(-W'QW / (2 sigma^2)) where ``constraints @ W = 0``.

    Q may be singular, as that of an intrinsic model is, if the constraints remove what it leaves
    free. They hold exactly, and the likelihood is that of the constrained field.

    Parameters
    ----------
    Q : matrix
        Symmetric; dense, sparse, or a data frame whose labels name the nodes. One that is not
        diagonally dominant is replaced by its Cholesky factor, and so costs more.
    constraints : array_like, optional
        A row for each constraint, or a vector for one.
    nodes : array_like, optional
        The name that the map uses for each row of Q. By default, its number.
    sigma : float, optional
        The scale; 1 in a simulation, and chosen from the data to start a fit.

    Returns
    -------
    Operator

    References
    ----------
    Rue and Held (2005). Gaussian Markov Random Fields: Theory and Applications. Chapman and Hall.

    Examples
    --------
    >>> from ngmepy import f, simulate
    >>> Q = [[1, -1, 0], [-1, 2, -1], [0, -1, 1]]
    >>> W = simulate(f([1, 2, 3], model=precision(Q, constraints=[1, 1, 1])), seed=1)[0]
    >>> bool(abs(W.sum()) < 1e-12)
    True
    """

    takes_tables: ClassVar[bool] = True
    Q: sparse.sparray | pd.DataFrame | ArrayLike | None = None
    constraints: sparse.sparray | ArrayLike | None = None
    nodes: ArrayLike | None = None
    sigma: float | None = None

    def for_map(self, map: FittedMap) -> "precision":
        if self.Q is None:
            raise TypeError("precision() needs the matrix Q")
        Q = symmetric_matrix(self.Q, "Q")
        n = Q.shape[0]
        nodes = matrix_names(self.Q) if self.nodes is None else node_names(self.nodes, n, "nodes")
        if nodes is None:
            nodes = node_numbers(n, map.distinct, "nodes")
        return replace(self, Q=Q, constraints=self._constraint_rows(n), nodes=nodes)

    def _constraint_rows(self, n: int) -> sparse.csr_array:
        given = np.zeros((0, n)) if self.constraints is None else self.constraints
        rows = sparse.csr_array(given if sparse.issparse(given) else np.atleast_2d(given))
        if rows.shape[1] != n:
            raise ValueError(f"constraints has {rows.shape[1]:,} columns for {n:,} nodes")
        numbers(rows.data, "constraints")
        return rows.astype(float)

    @cached_property
    def _field(self) -> ConstrainedField:
        return ConstrainedField.of(sparse.csr_array(self.Q), sparse.csr_array(self.constraints))

    def build(self, sites: Sites) -> Structure:
        domain = named_domain(np.asarray(self.nodes), sites, "Q")
        blocks = [sigma_block(self.sigma)]
        return sum_of_fields("Given precision", [self._field], lambda theta: theta, blocks, domain)

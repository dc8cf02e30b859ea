"""Thin plate regression splines (Wood 2003, JRSS B 65, 95-114): mgcv's ``bs = "tp"``.

The thin plate spline is sum_i delta_i eta(|x - x_i|) plus a polynomial, with T' delta = 0 for the
polynomials T at the points, and roughness delta' E delta for E_ij = eta(|x_i - x_j|). Keeping delta
among the k leading eigenvectors of E gives the best approximation of rank k.
"""

import itertools
import math

import numpy as np
import scipy  # its parts load on first use
from scipy import linalg
from scipy.sparse.linalg import eigsh

from ngmepy.formula.splines.family import Family, Penalised

ALL_POINTS = 2000
"""As in mgcv, up to this many distinct points are all knots."""

FEWEST_KNOTS = 400
KNOTS_A_FUNCTION = 4
"""Of more points, a subset serves that is this large, and finer than any of the functions."""

DENSE_ORDER = 150
"""Up to this order, all the eigenvectors cost no more than the leading ones by iteration."""

CELLS_AT_ONCE = 250_000
"""This many distances stay in the cache."""

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, and never in step with a grid


def n_polynomials(m: int, d: int) -> int:
    """Return the number of monomials in d variables with a degree below m."""
    return math.comb(m + d - 1, d)


def _polynomials(points: np.ndarray, m: int) -> np.ndarray:
    """Return the monomials with a degree below m, from the constant upwards."""
    axes = range(points.shape[1])
    products = (itertools.combinations_with_replacement(axes, degree) for degree in range(m))
    return np.column_stack(
        [points[:, list(each)].prod(axis=1) for each in itertools.chain(*products)]
    )


def _radial(points: np.ndarray, knots: np.ndarray, m: int) -> np.ndarray:
    """Return eta(r) = +-r^p, times log r if p = 2m - d is even; the sign makes a penalty of it."""
    p = 2 * m - points.shape[1]
    squares = scipy.spatial.distance.cdist(points, knots, "sqeuclidean")
    last = np.sqrt(squares) if p % 2 else np.log(np.where(squares > 0, squares, 1)) / 2
    return (-1) ** (p // 2 + 1) * squares ** (p // 2) * last


def _chosen_knots(points: np.ndarray, k: int) -> np.ndarray:
    distinct = np.unique(points, axis=0)
    if len(distinct) <= ALL_POINTS:
        return distinct
    shares = np.arange(max(FEWEST_KNOTS, KNOTS_A_FUNCTION * k)) * _GOLDEN % 1
    return distinct[np.unique(np.round(np.append(shares, 1) * (len(distinct) - 1)).astype(int))]


def _leading(E: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the k eigenvalues that are largest in size, and their vectors."""
    if len(E) > max(DENSE_ORDER, KNOTS_A_FUNCTION * k):
        # A start without symmetry reaches the odd functions as well as the even ones.
        return eigsh(E, k, v0=np.arange(len(E)) * _GOLDEN % 1)
    values, vectors = np.linalg.eigh(E)
    largest = np.argsort(-np.abs(values))[:k]
    return values[largest], vectors[:, largest]


def _make(points: np.ndarray, k: int, orders: list[int], given: np.ndarray | None) -> Penalised:
    (m,) = orders
    knots = _chosen_knots(points if given is None else given, k)
    if len(knots) < k:
        raise ValueError(f"k is {k}, but there are {len(knots)} distinct knots")
    T = _polynomials(knots, m)
    n_free = T.shape[1]
    if np.linalg.matrix_rank(T) < n_free:
        raise ValueError("the covariates of the smooth determine each other")
    values, vectors = _leading(_radial(knots, knots, m), k)
    allowed = linalg.null_space(T.T @ vectors)
    # At the knots, function j is E delta_j. This gives each, and each polynomial, about size 1.
    allowed /= np.linalg.norm(values[:, None] * allowed, axis=0) / np.sqrt(len(knots))
    sizes = np.sqrt(np.mean(_polynomials(points, m) ** 2, axis=0))
    weights = linalg.block_diag(np.diag(1 / sizes), vectors @ allowed)
    penalty = linalg.block_diag(np.zeros((n_free, n_free)), allowed.T * values @ allowed)
    return Penalised(knots, weights, penalty, np.eye(len(penalty), n_free))


def _evaluate(
    points: np.ndarray, knots: np.ndarray, orders: list[int], weights: np.ndarray
) -> np.ndarray:
    (m,) = orders
    of_polynomials, of_knots = np.split(weights, [len(weights) - len(knots)])
    values = _polynomials(points, m) @ of_polynomials
    if of_knots.any():
        step = max(CELLS_AT_ONCE // len(knots), 1)
        for first in range(0, len(points), step):
            rows = slice(first, first + step)
            values[rows] += _radial(points[rows], knots, m) @ of_knots
    return values


THIN_PLATE = Family(_make, _evaluate)

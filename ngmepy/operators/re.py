"""Random coefficients."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.checks import numbers
from ngmepy.formula.r.printing import matrix_lines
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.domain import Domain
from ngmepy.operators.matrices import Matrix
from ngmepy.operators.nodes import check_size
from ngmepy.operators.sites import Sites
from ngmepy.parameters import Block, standardiser
from ngmepy.spec import specification

MAX_COEFFICIENTS = 50
"""Their covariance then has 1,275 parameters, each with a derivative of its own."""


@cache
def _places(q: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and column of each parameter: the diagonal, then the rest column by column."""
    cols, rows = np.triu_indices(q, 1)
    return np.append(np.arange(q), rows), np.append(np.arange(q), cols)


def _unpack(theta: np.ndarray) -> np.ndarray:
    """Return the lower triangle with these parameters; those of its diagonal are logarithms."""
    q = math.isqrt(2 * len(theta))
    triangle = np.zeros((q, q), theta.dtype)
    triangle[_places(q)] = np.append(np.exp(theta[:q]), theta[q:])
    return triangle


def _pack(triangle: np.ndarray) -> np.ndarray:
    """Return the parameters of a lower triangle."""
    q = len(triangle)
    entries = triangle[_places(q)]
    return np.append(np.log(entries[:q]), entries[q:])


def of_inverse(theta: np.ndarray) -> np.ndarray:
    """Return the parameters of a triangle's inverse: ours for ngme2's, and ngme2's for ours."""
    return _pack(np.linalg.inv(_unpack(theta)))


class _Triangle:
    """The K of one replicate, as a function of a Cholesky factor L of the covariance.

    With X T^-1 standardised and L the triangle of the parameters, K = L^-1 T. So neither the units
    nor the origins of the covariates matter to a fit. Near a singular covariance the entries of K
    grow without limit along a curve, while those of L stay where they are.

    Attributes
    ----------
    rows, cols : ndarray
        The place of each parameter.
    """

    def __init__(self, X: np.ndarray) -> None:
        self.q = X.shape[1]
        self.rows, self.cols = _places(self.q)
        # Reversing the columns turns the upper triangle of a QR factorisation into a lower one.
        self.T = standardiser(X[:, ::-1], "the covariates of the random effect")[::-1, ::-1]

    def K(self, theta: np.ndarray) -> np.ndarray:
        """Return K for the covariates as they were given."""
        return np.linalg.solve(_unpack(theta), self.T)

    def logdet(self, theta: np.ndarray) -> np.ndarray:
        """Return log det K."""
        return np.log(self.T.diagonal()).sum() - theta[: self.q].sum()

    def covariance(self, theta: np.ndarray) -> np.ndarray:
        """Return (K'K)^-1."""
        root = np.linalg.solve(self.T, _unpack(theta))
        return root @ root.T

    def block(self, theta_K: ArrayLike | None) -> Block:
        """Return the parameters, which are reported as the entries of the covariance."""
        size = len(self.rows)
        given = np.zeros(size) if theta_K is None else numbers(theta_K, "theta_K")
        if len(given) != size:
            raise ValueError(f"theta_K has {len(given)} values but {self.q} effects need {size}")
        cols, rows = np.triu_indices(self.q)
        on_diagonal = self.rows == self.cols
        return Block(
            [f"Sigma_{row + 1}{col + 1}" for row, col in zip(rows, cols, strict=True)],
            _pack(self.T @ np.linalg.inv(_unpack(given))),
            link=lambda theta: self.covariance(theta)[rows, cols],
            given=theta_K is not None,
            guesses=[np.zeros(size)],
            shift=np.where(on_diagonal, 1, 0),
            power=np.where(on_diagonal, 0, 1),
            prior_scale=of_inverse,
        )


@specification
class re(Operator):
    """Random coefficients of the map's columns, drawn once for each replicate.

    Their covariance is (K'K)^-1, for a lower triangular K. Give the subjects as ``replicate=``.

    Parameters
    ----------
    map : array_like, optional
        The covariates, which `f` otherwise supplies.
    theta_K : array_like, optional
        The logarithms of K's diagonal, then its strict lower triangle column by column.

    Returns
    -------
    Operator
    """

    map: ArrayLike | None = None
    theta_K: ArrayLike | None = None

    def build(self, sites: Sites) -> Structure:
        X = self._covariates(sites)
        n, q = X.shape
        copies = sites.n_replicates
        check_size(copies * q)
        triangle = _Triangle(X if sites.map is None else X[sites.fitted])
        corners = q * np.arange(copies)[:, None]
        K = Matrix(
            (corners + triangle.rows).ravel(),
            (corners + triangle.cols).ravel(),
            (copies * q, copies * q),
            lambda theta: np.tile(triangle.K(theta)[triangle.rows, triangle.cols], copies),
        )
        columns = q * np.resize(sites.replicate, n)[:, None] + np.arange(q)
        A = sparse.csr_array((X.ravel(), columns.ravel(), q * np.arange(n + 1)), (n, copies * q))

        def lines(theta: np.ndarray) -> list[str]:
            return [" Covariance matrix (Sigma): ", *matrix_lines(triangle.covariance(theta))]

        return Structure(
            "Random effect",
            K,
            lambda theta: copies * triangle.logdet(theta),
            np.ones(copies * q),
            [triangle.block(self.theta_K)],
            Domain(np.tile(np.arange(q), copies), np.repeat(np.arange(copies), q), A),
            own_scale=True,
            lines=lines,
            theta_K=lambda theta: _pack(triangle.K(theta)),
        )

    def _covariates(self, sites: Sites) -> np.ndarray:
        given = np.asarray(self.map if sites.map is None else sites.map)
        X = numbers(given, "the covariates of a random effect").reshape(len(given), -1)
        if X.shape[1] > MAX_COEFFICIENTS:
            raise ValueError(
                f"the random effect has {X.shape[1]:,} coefficients; the limit is "
                f'{MAX_COEFFICIENTS}. For an effect of each level of a factor, use model="iid"'
            )
        return X

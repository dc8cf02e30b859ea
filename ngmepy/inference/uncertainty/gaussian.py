"""The exact law of the fields and the fixed effects of a Gaussian model, given the data."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from _fieldquake.arrays import ragged_range
from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.uncertainty.target_kernels import BATCH, add_squares
from ngmepy.model.model import Model
from ngmepy.model.point import Point
from ngmepy.model.system import System

_ROUNDING = 1e-7  # what is left of 1 - leverage in a row that alone determines a fixed effect
_ROWS_A_NODE = 4  # a planar mesh has 3 edges a node, so more rows than this repeat pairs of nodes


class Effects(NamedTuple):
    """A value of, or a change in, the stacked fields and the fixed effects."""

    W: np.ndarray
    beta: np.ndarray


class GaussianLaw:
    """The law of x and beta at `theta`. It is valid until `system` is factorised again.

    With `flat_effects`, beta is normal about its generalised least-squares estimate, and the mean
    of x moves with it (universal kriging; Cressie 1993, Statistics for Spatial Data). Otherwise
    beta is as in `theta`.
    """

    def __init__(self, system: System, theta: np.ndarray, flat_effects: bool) -> None:
        self.system = system
        self.point = point = Point(system, theta)
        self._weight = self._row_weights(point)
        self._root = np.zeros((len(system.model.beta), 0))
        if flat_effects:
            least_squares = FixedEffectsFit(point, self._weight)
            self._x, change = least_squares.solve(point.state.d)
            point.move_beta(change)
            self._root = least_squares.root()
        else:
            system.gram.factorize(point.state.B, self._weight)
            self._x = system.gram.regress(point.state.d)
        self._beta_at = system.model.at[system.model.beta]
        Z = system.model.Z
        self._Z = None if Z is None else Z.at(theta)

    def _row_weights(self, point: Point) -> np.ndarray:
        weight = 1 / (1 + point.state.nugget)
        weight[self.system.targets] = 0
        return weight

    def _field(self, x: np.ndarray) -> np.ndarray:
        return x if self._Z is None else self._Z @ x

    def _following(self, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how d and the mean of x change when beta does."""
        in_d = self.point.along(self.system.X @ change)
        return in_d, self.system.gram.regress(in_d)

    @property
    def mean(self) -> Effects:
        """The posterior mean."""
        return Effects(self._field(self._x), self.point.theta[self._beta_at])

    def loadings(self) -> Iterator[Effects]:
        """Yield how the mean moves with each independent standard normal part of beta."""
        for change in self._root.T:
            yield Effects(self._field(self._following(change)[1]), change)

    def beta_variances(self) -> np.ndarray:
        """Return the variances of the fixed effects."""
        return (self._root**2).sum(axis=1)

    def target_variances(self) -> np.ndarray:
        """Return the variances of the system's targets, given beta."""
        return self.system.gram.covariances()[1][self.system.targets]

    def change(self, step: np.ndarray) -> Effects:
        """Return the change in the mean over a short `step` in theta.

        One Newton step with the present factor gives it to first order, without a new factor.
        """
        system = self.system
        moved = Point(system, self.point.theta + step)
        B = system.pattern.matrix(moved.state.B)
        pull = self._row_weights(moved) * (moved.state.d - B @ self._x)
        given_beta = system.gram.solve(pull @ B)
        relieved = self._weight * system.gram.multiply(given_beta)
        beta_score = self.point.beta_score(relieved) - moved.beta_score(pull)
        change = self._root @ (beta_score @ self._root)
        x = self._x + given_beta + self._following(change)[1]
        W = x if system.model.Z is None else system.model.Z.at(moved.theta) @ x
        return Effects(W - self.mean.W, step[self._beta_at] + change)

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each response's error and variance given all the others, and whether they exist.

        With l a row's leverage, they are its residual and its noise variance, each over 1 - l.
        The measurement errors must be independent.
        """
        gram = self.system.gram
        rows = self.system.data
        residual = (gram.multiply(self._x) - self.point.state.d)[rows]
        given_beta = 1 - gram.covariances()[1][rows]
        spare = given_beta.copy()
        for change in self._root.T:
            in_d, in_x = self._following(change)
            spare -= (in_d - gram.multiply(in_x))[rows] ** 2
        predictable = spare >= np.minimum(_ROUNDING * given_beta, given_beta)
        if self.system.levels is not None:
            predictable &= ~self.system.levels.sole_rows()
        spare = spare.clip(np.finfo(float).eps)
        scale = self.point.scale[rows]
        return residual / scale / spare, 1 / scale**2 / spare, predictable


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
        self.system = System(model, observed, rows if A.nnz else None)

    def value(self, effects: Effects) -> np.ndarray:
        """Return A W + X beta."""
        return self.A @ effects.W + self.X @ effects.beta

    def variance(self, law: GaussianLaw) -> np.ndarray:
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

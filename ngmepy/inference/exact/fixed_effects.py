"""Generalised least squares for the fixed effects, at a cost that follows their sparsity."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import linalg

from ngmepy.inference.exact.centring import Centring
from ngmepy.linalg import Gram, Pattern
from ngmepy.model.point import Point
from ngmepy.model.system import System


class _Joint:
    """The pattern of [B, -S], where S is the change in d for each sparse column of X."""

    def __init__(self, system: System) -> None:
        pattern = system.pattern
        entries = system.X[:, system.design.sparse_columns].tocoo()
        self._rows = system.data.start + entries.row
        self._values = entries.data
        # Whitening carries the first row of a correlated pair into the second.
        first, second = system.pair_rows
        follower = np.full(pattern.shape[0], -1)
        follower[first] = second
        self._carried = np.flatnonzero(follower[self._rows] >= 0)
        self._is_second = np.isin(self._rows, second)

        cols = pattern.shape[1] + entries.col
        joint = Pattern(
            np.concatenate([pattern.rows, self._rows, follower[self._rows[self._carried]]]),
            np.concatenate([pattern.cols, cols, cols[self._carried]]),
            (pattern.shape[0], pattern.shape[1] + entries.shape[1]),
        )
        self.gram = Gram(joint, system.gram.tolerance)

    def values(self, point: Point) -> np.ndarray:
        """Return the entries at `point`."""
        root = np.sqrt(1 - point.rho**2)
        scaled = self._values * point.scale[self._rows]
        own = np.where(self._is_second, scaled / root, scaled)
        carried = -point.rho / root * scaled[self._carried]
        return self.gram.pattern.merge(np.concatenate([point.state.B, -own, -carried]))


class _LogdetSlope:
    """The change in log det B' diag(weight) B, to first order, from the factorised `gram`."""

    def __init__(self, gram: Gram, B: np.ndarray, weight: np.ndarray) -> None:
        cross, self._by_weight = gram.covariances()
        self._by_B = 2 * weight.take(gram.pattern.rows) * cross
        self._B = B
        self._weight = weight

    def __call__(self, B: np.ndarray, weight: np.ndarray) -> float:
        return float(self._by_B @ (B - self._B) + self._by_weight @ (weight - self._weight))


_JOINTS: WeakKeyDictionary[System, _Joint] = WeakKeyDictionary()
"""Each system's joint pattern, whose analysis is worth keeping for as long as the system lives."""


class FixedEffectsFit:
    """Minimises the sum of weight (B x - target - D change)^2 over x and the change in beta.

    D is the derivative of d in beta. Its sparse columns join x in one sparse factorisation. Its
    dense columns are then regressed on all of those, and fitted from their residuals (the theorem
    of Frisch, Waugh and Lovell). Aliased columns take no part in that. Those that a walk stands
    in for then get its mean level (see `Centring`), and the others have step and variance 0.

    This factorises ``system.gram`` with `weight`, and is valid until the next fit of that system.

    Parameters
    ----------
    point : Point
    weight : ndarray
        The inverse variance of each row.
    """

    def __init__(self, point: Point, weight: np.ndarray) -> None:
        system = point.system
        self._point = point
        self._design = system.design
        self._weight = weight
        self._fields = system.gram
        self._fields.factorize(point.state.B, weight)
        self._gram = self._fields
        if len(self._design.sparse_columns):
            if system not in _JOINTS:
                _JOINTS[system] = _Joint(system)
            self._gram = _JOINTS[system].gram
            self._gram.factorize(_JOINTS[system].values(point), weight)

        n_dense = self._design.basis.shape[1]
        self._coefficients = np.empty((n_dense, self._gram.n))
        self._residuals = np.empty((n_dense, len(weight)))
        for k, column in enumerate(self._design.basis.T):
            self._coefficients[k], self._residuals[k] = self._regress(point.along(column))
        information = (self._residuals * weight) @ self._residuals.T
        self._inverse_root = np.linalg.inv(np.linalg.cholesky(information)).T

    def _regress(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients of `target` on x and the sparse columns, and its residuals."""
        coefficients = self._gram.regress(target)
        return coefficients, target - self._gram.multiply(coefficients)

    @cached_property
    def _centring(self) -> Centring | None:
        aliased = self._point.system.model.aliased
        return Centring(self._point, self._weight) if aliased.any() else None

    def _shifted(self, target: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Return the `target` after a `change` in beta."""
        return target + self._point.along(self._point.system.X @ change)

    def solve(self, target: np.ndarray, centred: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return the best x and the best change in beta.

        The `target` d gives generalised least squares. Adding noise of variance 1 / weight to it
        gives a draw from the posterior under a flat prior on beta. Unless `centred`, the aliased
        effects stay, which gives the same likelihood for less work.
        """
        coefficients, residuals = self._regress(target)
        slope = self._residuals @ (self._weight * residuals)
        dense = -self._inverse_root @ (self._inverse_root.T @ slope)
        coefficients += dense @ self._coefficients
        change = self._design.to_beta @ dense
        change[self._design.sparse_columns] = coefficients[self._fields.n :]
        if not centred or self._centring is None:
            return coefficients[: self._fields.n], change
        change += self._centring.move(self._shifted(target, change))
        return self._fields.regress(self._shifted(target, change)), change

    def step(self, target: np.ndarray) -> np.ndarray:
        """Return the best change in beta; see `solve`."""
        return self.solve(target)[1]

    def newton(self, by_x: np.ndarray, by_beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the Newton step in x and in beta for any gradient, with this fit's curvature."""
        at = self._design.sparse_columns
        by_sparse = np.concatenate([by_x, by_beta[at]])
        slope = by_beta @ self._design.to_beta + self._coefficients @ by_sparse
        dense = self._inverse_root @ (slope @ self._inverse_root)
        step = self._gram.solve(by_sparse) + dense @ self._coefficients
        change = self._design.to_beta @ dense
        change[at] = step[len(by_x) :]
        return step[: len(by_x)], change

    def logdet(self) -> float:
        """Return log det X' Sigma^-1 X, up to a constant that is free of the parameters."""
        dense = -2 * float(np.log(self._inverse_root.diagonal()).sum())
        return dense + self._gram.logdet() - self._fields.logdet()

    def logdet_change(self, moved: Point, weight: np.ndarray) -> float:
        """Return the change in `logdet`, to first order, at a nearby point with this `weight`.

        The information of the dense columns is the least sum of squares of their residuals. So its
        first derivative is that with the coefficients held, which needs no new factor.
        """
        system = moved.system
        B = _JOINTS[system].values(moved) if self._gram is not self._fields else moved.state.B
        change = 0.0
        for column, coefficients, residuals in self._whitened:
            fitted = self._gram.times(B, coefficients)
            change += weight @ (moved.along(column) - fitted) ** 2 - self._weight @ residuals**2
        if self._gram is not self._fields:
            joint, fields = self._logdet_slopes
            change += joint(B, weight) - fields(moved.state.B, weight)
        return change

    @cached_property
    def _whitened(self) -> list[tuple[np.ndarray, ...]]:
        """Dense columns whose information is the identity, their coefficients and residuals."""
        parts = self._design.basis.T, self._coefficients, self._residuals
        return list(zip(*(self._inverse_root.T @ part for part in parts), strict=True))

    @cached_property
    def _logdet_slopes(self) -> tuple["_LogdetSlope", "_LogdetSlope"]:
        joint = _JOINTS[self._point.system].values(self._point)
        return (
            _LogdetSlope(self._gram, joint, self._weight),
            _LogdetSlope(self._fields, self._point.state.B, self._weight),
        )

    @cached_property
    def _dense_root(self) -> np.ndarray:
        """A root of the part of the covariance that comes from the dense columns."""
        moves = self._design.to_beta.copy()
        moves[self._design.sparse_columns] = self._coefficients[:, self._fields.n :].T
        return moves @ self._inverse_root

    @cached_property
    def _sparse_covariance(self) -> np.ndarray:
        """The covariance of the sparse columns' coefficients, given those of the dense ones."""
        return self._gram.joint_covariance(np.arange(self._fields.n, self._gram.n))

    def covariance(self) -> np.ndarray:
        """Return (X' Sigma^-1 X)^-1, of shape (p, p)."""
        covariance = self._dense_root @ self._dense_root.T
        at = self._design.sparse_columns
        covariance[np.ix_(at, at)] += self._sparse_covariance
        if self._centring is None:
            return covariance
        slopes = self._centring.slopes
        return slopes @ covariance @ slopes.T + self._centring.root @ self._centring.root.T

    def root(self, centred: bool = True) -> np.ndarray:
        """Return R with R R' = `covariance`. Unless `centred`, the aliased effects stay."""
        at = self._design.sparse_columns
        sparse_root = np.zeros((len(self._dense_root), len(at)))
        sparse_root[at] = linalg.cholesky(self._sparse_covariance, lower=True)
        root = np.hstack([self._dense_root, sparse_root])
        if not centred or self._centring is None:
            return root
        return np.hstack([self._centring.slopes @ root, self._centring.root])

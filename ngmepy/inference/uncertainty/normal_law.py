"""A normal law of the fields and the fixed effects, given the data and the other parameters."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ngmepy.model.point import Point
from ngmepy.model.system import System


class Effects(NamedTuple):
    """A value of, or a change in, the stacked fields and the fixed effects."""

    W: np.ndarray
    beta: np.ndarray


class NormalLaw:
    """The law of x and beta at `theta`. It is valid until `system` is factorised again.

    With `flat_effects`, beta is normal about its generalised least-squares estimate, and the mean
    of x moves with it (universal kriging; Cressie 1993, Statistics for Spatial Data). Otherwise
    beta is as in `theta`.

    Attributes
    ----------
    point : Point
    weight : ndarray
        That of each row, with which ``system.gram`` is factorised.
    """

    point: Point
    weight: np.ndarray
    _x: np.ndarray  # the mode

    def __init__(self, system: System, theta: np.ndarray, flat_effects: bool) -> None:
        self.system = system
        self._root = np.zeros((len(system.model.beta), 0))  # of the covariance of beta
        self._beta_at = system.model.at[system.model.beta]
        Z = system.model.Z
        self._Z = None if Z is None else Z.at(theta)

    def _field(self, x: np.ndarray) -> np.ndarray:
        return x if self._Z is None else self._Z @ x

    def _following(self, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how d and the mean of x change when beta does."""
        in_d = self.point.along(self.system.X @ change)
        return in_d, self.system.gram.regress(in_d)

    @cached_property
    def _row_variances(self) -> np.ndarray:
        """The variance of each row of B x, given beta."""
        return self.system.gram.covariances()[1]

    def _variances_from_beta(self) -> np.ndarray:
        """Return what the uncertainty of beta adds to the variance of each row of B x - d."""
        variances = np.zeros(len(self.weight))
        for change in self._root.T:
            in_d, in_x = self._following(change)
            variances += (in_d - self.system.gram.multiply(in_x)) ** 2
        return variances

    def _moved(self, moved: Point, x: np.ndarray, change: np.ndarray) -> Effects:
        """Return the difference from the mode of `x` at `moved`, with a `change` in its beta."""
        Z = self.system.model.Z
        W = x if Z is None else Z.at(moved.theta) @ x
        mode = self.mode
        return Effects(W - mode.W, moved.theta[self._beta_at] + change - mode.beta)

    @property
    def mode(self) -> Effects:
        """The posterior mode."""
        return Effects(self._field(self._x), self.point.theta[self._beta_at])

    @property
    def mean(self) -> Effects:
        """The posterior mean."""
        return self.mode

    def loadings(self) -> Iterator[Effects]:
        """Yield how the mean moves with each independent standard normal part of beta."""
        for change in self._root.T:
            yield Effects(self._field(self._following(change)[1]), change)

    def beta_variances(self) -> np.ndarray:
        """Return the variances of the fixed effects."""
        return (self._root**2).sum(axis=1)

    def target_variances(self) -> np.ndarray:
        """Return the variances of the system's targets, given beta."""
        return self._row_variances[self.system.targets]

    def sum_variances(self, A: sparse.csr_array) -> np.ndarray:
        """Return the variances of A W given beta, by a solve for each of its few, full rows."""
        rows = A if self._Z is None else sparse.csr_array(A @ self._Z)
        variances = np.zeros(A.shape[0])
        for k in np.flatnonzero(np.diff(rows.indptr)):
            row = rows[[k]].toarray()[0]
            variances[k] = row @ self.system.gram.solve(row)
        return variances

    def change(self, step: np.ndarray) -> Effects:
        """Return the change in the mode over a short `step` in theta.

        One Newton step with the present factor gives it to first order, without a new factor.
        """
        raise NotImplementedError

"""Terms with mean 0 that cancel much of the noise in a chain's score (control variates).

Each is added to the gradient in the standard form, before the chain rule takes that to theta.
"""

from typing import NamedTuple

import numpy as np

from ngmepy.linalg import kernels
from ngmepy.model.point import Point, State

_LEAST_WEIGHT = 0.01  # of a typical row's; it keeps the least squares well conditioned


class Guide(NamedTuple):
    """The mean of each v and the variance of each row's pull, as other chains have found them."""

    v: np.ndarray
    pull_variance: np.ndarray


class Balance:
    """Restores the balance of the rows' pulls on each x, B' pull = 0.

    They balance on average, but not in one sweep, which finds each pull at its own time. The score
    is nearly linear in the pulls, with slopes that are known at the mean of x and v. So the pulls
    are balanced by least squares, in which the noisiest move most.

    The object is valid until the next is made, as it uses the factor of the system.
    """

    def __init__(self, point: Point, guide: Guide) -> None:
        system = point.system
        state = point.state
        group = system.mixing.group
        self._point = point
        self._excess = np.append(guide.v - 1, 0.0).take(group)
        precision = 1 / (1 + state.nugget + state.gamma**2 / np.append(state.eta, 1.0).take(group))
        typical = np.mean(guide.pull_variance / precision) or 1.0
        self._weight = guide.pull_variance / typical + _LEAST_WEIGHT * precision
        system.gram.factorize(state.B, self._weight)

        # Each row gets its own x that fits it exactly, or its misfit would pass for its sigma.
        target = state.d + state.gamma * self._excess
        x = system.gram.regress(target)
        misfit = system.gram.multiply(x) - target
        self._x = x.take(system.pattern.cols) - _along_rows(point, misfit)

    def add_to(self, adjoint: State) -> None:
        """Add the change that balances the pulls, `adjoint.d`."""
        system = self._point.system
        gram = system.gram
        B = self._point.state.B
        imbalance = kernels.multiply_transposed(gram.indptr, gram.cols, B, adjoint.d, gram.n)
        change = -self._weight * gram.multiply(gram.solve(imbalance))
        adjoint.d[:] += change
        adjoint.gamma[:] += change * self._excess
        adjoint.B[:] -= change.take(system.pattern.rows) * self._x


def _along_rows(point: Point, products: np.ndarray) -> np.ndarray:
    """Return the multiple of each row of B whose product with that row is given."""
    rows = point.system.pattern.rows
    B = point.state.B
    norms = np.bincount(rows, B**2, len(products)) + np.finfo(float).tiny
    return B * (products / norms).take(rows)


def add_transport(point: Point, adjoint: State, stein: np.ndarray) -> None:
    """Add a term that cancels most of the noise from the v that many rows share.

    It is the score of letting v move with the parameters: against the scale of its rows as far as
    they determine it, and with the spread of its prior as far as they do not.
    """
    mixing = point.system.mixing
    kept = mixing.kept
    eta = point.state.eta[kept]
    n_rows = np.diff(mixing.indptr)[kept]
    determined = n_rows / (n_rows + 2 * eta + 1)  # the rows' share of the precision of log v
    by_scale = np.zeros(mixing.size + 1)
    by_scale[kept] = 2 * determined * stein[0] / n_rows
    adjoint.B[:] += _along_rows(point, by_scale[mixing.group])
    adjoint.eta[kept] -= (1 - determined) * stein[1] / (2 * eta)

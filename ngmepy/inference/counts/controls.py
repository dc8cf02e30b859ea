"""Control variates, which take most of the noise of v out of the score.

With u = log v and D = d log p(u | y) / du, any bounded psi(u) makes psi D + psi' a variable with
mean 0 (Assaraf and Caffarel 1999, Physical Review Letters 83). So does its product with anything
that is free of that v, such as what the other rows say about its own. The score is regressed on
the sums of such terms, which cuts its variance about tenfold where the data are weakest.
"""

import numpy as np

from ngmepy.inference.counts.sampler import Sweep
from ngmepy.model.point import Point

_KNEES = np.array([[0], [1 / 8], [1], [8], [64]])  # psi = v / (knee + v); they span the common v
_MEMORY = 400  # earlier sweeps that still count, as the best coefficients move with the parameters
_RIDGE = 1e-3  # of the sums of squares, as neighbouring controls are nearly collinear
_SWEEPS_A_CONTROL = 4  # with fewer, the error of the regression outweighs its gain


def controls(point: Point, sweep: Sweep, row_variance: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Return the controls of a sweep, given the `slope` of log p(y | v) in each log v."""
    mixing = point.system.mixing
    v = sweep.v
    p, a, b = mixing.gig(point.state.eta)
    D = p - (a * v - b / v) / 2 + slope
    psi = v / (_KNEES + v)
    terms = psi * (D + 1 - psi)

    # Dividing a row out of the sites' law leaves a precision and a tilt for its B x - d.
    rows = mixing.leaders
    normal = sweep.law.normal
    variance = normal.variance[rows]
    residual = (sweep.law.centre_rows - normal.target)[rows]
    precision = (1 / row_variance[rows] - 1 / variance).clip(0)
    tilt = precision * (residual + point.state.gamma[rows] * (v - 1)) + residual / variance
    is_alone = np.diff(mixing.indptr) == 1  # otherwise these depend on v through its other rows
    spread = 1 + point.state.gamma[rows] ** 2 / point.state.eta  # about the variance of the noise
    pull = is_alone * tilt * np.sqrt(spread) / (1 + precision * spread)
    leverage = is_alone * precision * spread / (1 + precision * spread)
    factors = np.array([np.ones(len(v)), pull, leverage, pull**2, pull * leverage])
    return np.ravel([factors[:, at] @ terms[:, at].T for _, at in mixing.laws])


class Regression:
    """Regresses scores on their controls. No chain's own sweeps enter its coefficients."""

    def __init__(self) -> None:
        self._products: np.ndarray | float = 0.0
        self._sweeps = 0

    def corrected(self, scores: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """Return each chain's mean score, less what its controls explain.

        The arguments have the shape (chains, sweeps, ...). The chains count in pairs, which may
        have shared their random numbers.
        """
        n_chains, n_sweeps, n_controls = controls.shape
        both = np.concatenate([controls, scores], axis=-1)
        both -= both.mean(axis=1, keepdims=True)
        both = both.reshape(n_chains // 2, 2 * n_sweeps, -1)
        by_pair = both[:, :, :n_controls].swapaxes(1, 2) @ both
        products = self._products + by_pair.sum(axis=0)
        sweeps = self._sweeps + n_chains * (n_sweeps - 1)
        self._sweeps = min(sweeps, max(_MEMORY, _SWEEPS_A_CONTROL * n_controls))
        self._products = products * self._sweeps / sweeps
        found = scores.mean(axis=1)
        if sweeps >= _SWEEPS_A_CONTROL * n_controls:
            squares, crossed = np.split(products - by_pair, [n_controls], axis=2)
            ridge = _RIDGE * products.diagonal()
            coefficients = np.linalg.solve(squares + np.diag(ridge + (ridge == 0)), crossed)
            found -= np.einsum("kc,kcp->kp", controls.mean(axis=1), coefficients.repeat(2, axis=0))
        return found

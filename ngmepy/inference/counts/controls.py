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
_MEMORY = 3000  # sweeps; the best coefficients move with the parameters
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
    pull = is_alone * tilt / (1 + precision)
    leverage = is_alone * precision / (1 + precision)
    factors = np.array([np.ones(len(v)), pull, leverage, pull**2, pull * leverage])
    return np.ravel([factors[:, at] @ terms[:, at].T for _, at in mixing.laws])


class Regression:
    """Regresses scores on their controls, with coefficients that come from earlier sweeps only."""

    def __init__(self) -> None:
        self._coefficients: np.ndarray | None = None
        self._products: np.ndarray | float = 0.0
        self._sweeps = 0.0

    def corrected(self, scores: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """Return the `scores` less what the `controls` explain."""
        return scores if self._coefficients is None else scores - controls @ self._coefficients

    def learn(self, scores: np.ndarray, controls: np.ndarray, places: np.ndarray) -> None:
        """Learn from chains of shape (chains, sweeps, ...), which ran at numbered `places`."""
        n_controls = controls.shape[-1]
        both = np.concatenate([controls, scores], axis=-1)
        for place in np.unique(places):
            both[places == place] -= both[places == place].mean(axis=(0, 1))
        both = both.reshape(-1, both.shape[-1])
        kept = _MEMORY / (_MEMORY + len(both))
        products = kept * self._products + both[:, :n_controls].T @ both
        self._products = products
        self._sweeps = kept * self._sweeps + len(both) - len(np.unique(places))
        if self._sweeps >= _SWEEPS_A_CONTROL * n_controls:
            squares, crossed = np.hsplit(products, [n_controls])
            ridge = _RIDGE * squares.diagonal()
            self._coefficients = np.linalg.solve(squares + np.diag(ridge + (ridge == 0)), crossed)

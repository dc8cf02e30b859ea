"""Newton's method for a function that is cheapest to evaluate in batches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Batched = Callable[[np.ndarray], np.ndarray]
"""A function of points, one a row, that returns a value for each."""

HUGE = 200_000
"""From this many events on, the likelihood is close to one Gaussian."""

_DIFFERENCE = 3e-4  # balances rounding and truncation in a second difference
_MAX_ITERATIONS = 200
_LONGEST_MOVE = 1.5  # of any coordinate in a full step; the quadratic model holds no further
_STEP_LENGTHS = np.array([2, 1, 0.5, 0.2, 0.05, 0.01, 1e-3])  # tried together, in one batch
_LOST_IN_ROUNDING = 1e-3  # a predicted gain this small may not be there to find


@dataclass(frozen=True)
class Maximum:
    """A maximum, with minus the Hessian there."""

    x: np.ndarray
    value: float
    curvature: np.ndarray
    converged: bool


def derivatives(
    function: Batched, x: np.ndarray, rough: bool = False
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the value, the gradient and minus the Hessian, by central differences.

    If `rough`, the mixed differences are one-sided, which halves the work and keeps three digits.
    """
    n = len(x)
    i, j = np.triu_indices(n, 1)
    axes = np.eye(n)
    shifts = _DIFFERENCE * np.vstack([axes, axes[i] + axes[j]])
    values = function(np.vstack([x, x + shifts, x - shifts[: n if rough else None]]))
    up, down = np.split(values[1:] - values[0], [len(shifts)])
    sides = [up] if rough else [up, down]
    mixed = np.mean([side[n:] - side[i] - side[j] for side in sides], axis=0)
    hessian = np.diag(up[:n] + down[:n])
    hessian[i, j] = hessian[j, i] = mixed
    return values[0], (up[:n] - down[:n]) / (2 * _DIFFERENCE), -hessian / _DIFFERENCE**2


def climb(function: Batched, x: np.ndarray, gain: float, floor: float) -> Maximum:
    """Climb from `x` until less than `gain` is left to win.

    Curvatures count by their size and as at least `floor`, so every step points uphill.
    """
    for _ in range(_MAX_ITERATIONS):
        with np.errstate(invalid="ignore"):
            value, gradient, curvature = derivatives(function, x)
        if not np.isfinite(curvature).all():
            return Maximum(x, value, np.zeros_like(curvature), converged=False)
        sizes, axes = np.linalg.eigh(curvature)
        step = axes @ (gradient @ axes / np.maximum(np.abs(sizes), floor))
        predicted_gain = gradient @ step / 2
        if predicted_gain < gain:
            return Maximum(x, value, curvature, converged=True)
        step /= max(1, np.abs(step).max() / _LONGEST_MOVE)
        trials = np.vstack([x, x + _STEP_LENGTHS[:, None] * step])
        values = function(trials)
        best = values.argmax()
        if best == 0:
            return Maximum(x, value, curvature, converged=predicted_gain < _LOST_IN_ROUNDING)
        x = trials[best]
        value = values[best]
    return Maximum(x, value, curvature, converged=False)


def maxima(
    function: Batched, starts: np.ndarray, n_events: int, gain: float, floor: float
) -> list[Maximum]:
    """Climb from the best of each group of `starts`; the highest maximum comes first.

    No single sequence dominates a huge catalogue, so it has one maximum and gets one climb.
    """
    if n_events >= HUGE:
        starts = np.concatenate(starts)[None]
    values = function(np.concatenate(starts)).reshape(len(starts), -1)
    tops = [
        climb(function, points[heights.argmax()], gain, floor)
        for points, heights in zip(starts, values, strict=True)
        if np.isfinite(heights.max())
    ]
    return sorted(tops, key=lambda top: -top.value)

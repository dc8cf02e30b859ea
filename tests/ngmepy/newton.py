"""Newton's method by finite differences, for likelihoods that share no code with ngmepy."""

from collections.abc import Callable

import numpy as np

_STEP = 0.01  # of the differences, in standard errors


def newton(
    loglik: Callable[[np.ndarray], float], x: np.ndarray, axes: np.ndarray, tolerance: float = 0.005
) -> tuple[np.ndarray, np.ndarray]:
    """Return the maximum near `x` and its standard errors.

    The columns of `axes` are about one standard error long. The last step is below `tolerance`
    along each of them.
    """
    shifts = _STEP * axes.T
    for _ in range(8):
        centre = loglik(x)
        up = np.array([loglik(x + shift) for shift in shifts])
        down = np.array([loglik(x - shift) for shift in shifts])
        H = np.diag(2 * centre - up - down)
        for i, j in zip(*np.triu_indices(len(x), 1), strict=True):
            both = loglik(x + shifts[i] + shifts[j]) + loglik(x - shifts[i] - shifts[j])
            H[i, j] = H[j, i] = (2 * centre - both - H[i, i] - H[j, j]) / 2
        step = np.linalg.solve(H, (up - down) / 2)
        x = x + step @ shifts
        if _STEP * np.abs(step).max() < tolerance:
            return x, np.sqrt(np.diag(shifts.T @ np.linalg.inv(H) @ shifts))
    raise RuntimeError("Newton's method did not converge")

"""A first outline of the posterior: its modes, and the ridge on which K trades off with alpha."""

from collections.abc import Iterator

import numpy as np

from etaspy.inference.maximise import HUGE, Batched, Maximum, climb, maxima
from etaspy.inference.mixture import Mixture

_ALPHA, _OTHERS = 2, [0, 1, 3, 4]
_NEGLIGIBLE = 10  # in the log posterior, below its top


def _covariance(curvature: np.ndarray) -> np.ndarray:
    """Invert a curvature, allowing no direction much more room than the prior has."""
    sizes, axes = np.linalg.eigh(curvature)
    return axes / np.maximum(sizes, 0.5) @ axes.T


def _ridge(
    log_posterior: Batched, top: Maximum, side: int
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """Step alpha away from the top, maximising the rest; yield heights, means and covariances."""
    slope = _covariance(top.curvature)[_ALPHA]
    x, step = top.x, side * 1.3 * slope / np.sqrt(slope[_ALPHA])
    for _ in range(20):
        guess = x + step

        def section(others: np.ndarray, alpha: float = guess[_ALPHA]) -> np.ndarray:
            return log_posterior(np.insert(others, _ALPHA, alpha, axis=1))

        best = climb(section, guess[_OTHERS], gain=0.5, floor=1.0)
        if not best.value > top.value - _NEGLIGIBLE:
            return
        reached = np.insert(best.x, _ALPHA, guess[_ALPHA])
        x, step = reached, reached - x
        covariance = 0.4 * np.outer(step, step)
        covariance[np.ix_(_OTHERS, _OTHERS)] += _covariance(best.curvature)
        yield best.value, x, covariance


def outline(log_posterior: Batched, starts: np.ndarray, n_events: int) -> Mixture:
    """Laplace's approximation at each mode and, unless the catalogue is huge, along the ridge."""
    tops = maxima(log_posterior, starts, n_events, gain=0.05, floor=1.0)
    if not tops:
        raise ValueError(
            "the likelihood is zero wherever the priors were tried; the links must give "
            "mu >= 0, K >= 0, c > 0 and 0 < p <= 100, and mu > 0 if an event has no parent"
        )
    parts: list[tuple[float, np.ndarray, np.ndarray]] = []
    for top in (top for top in tops if top.value >= tops[0].value - _NEGLIGIBLE):
        if not any(abs((top.x - x) @ top.curvature @ (top.x - x)) < 2 for _, x, _ in parts):
            parts.append((top.value, top.x, _covariance(top.curvature)))
    if n_events < HUGE:
        parts += [part for side in (-1, 1) for part in _ridge(log_posterior, tops[0], side)]
    heights, means, covariances = (np.array(each) for each in zip(*parts, strict=True))
    shares = np.exp((heights - heights.max()) / 4)  # low places get more than their due
    df = np.full(len(parts), np.clip(np.sqrt(n_events) / 30, 4, 25))
    return Mixture(shares / shares.sum(), means, np.linalg.cholesky(covariances), df)

"""A first outline of the posterior: its modes, and the ridge that a model may have."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from etaspy.inference.maximise import HUGE, Batched, Maximum, climb, maxima
from etaspy.inference.mixture import Mixture
from etaspy.models.model import Model

PRIOR_CURVATURE = 1.0  # on the internal scale
_LEAST_CURVATURE = 0.5  # no direction gets much more room than the prior has
# Gains in the log posterior that are not worth another step, at a mode and along the ridge.
_MODE_GAIN = 0.05
_RIDGE_GAIN = 0.5
_NEGLIGIBLE = 10  # in the log posterior, below its top
_SAME_MODE = 2  # a squared distance, in standard deviations
# The ridge is walked in strides of about this many standard deviations. Each part has a variance
# of this share of the squared stride, so that neighbours overlap.
_STRIDE = 1.3
_OVERLAP = 0.4
_MAX_STRIDES = 20
_TEMPERATURE = 4  # low places get more than their due, since a proposal must not be thin
# Tails lighten as the posterior nears a Gaussian: one degree of freedom for each 30 of the
# square root of the number of events, within this range.
_ROOT_EVENTS_PER_DEGREE = 30
_DEGREES = (4, 25)


class _Part(NamedTuple):
    height: float
    mean: np.ndarray
    covariance: np.ndarray


def normal_covariance(curvature: np.ndarray) -> np.ndarray:
    """Invert a curvature on the internal scale, taking it as about the prior's at least."""
    sizes, axes = np.linalg.eigh(curvature)
    return axes / np.maximum(sizes, _LEAST_CURVATURE) @ axes.T


def _along_ridge(log_posterior: Batched, top: Maximum, axis: int, side: int) -> Iterator[_Part]:
    """Step the coordinate `axis` away from the top, maximising over the others."""
    others = np.delete(np.arange(len(top.x)), axis)
    direction = normal_covariance(top.curvature)[axis]
    stride = side * _STRIDE * direction / np.sqrt(direction[axis])
    x = top.x
    for _ in range(_MAX_STRIDES):
        guess = x + stride

        def section(points: np.ndarray, held: float = guess[axis]) -> np.ndarray:
            return log_posterior(np.insert(points, axis, held, axis=1))

        best = climb(section, guess[others], _RIDGE_GAIN, PRIOR_CURVATURE)
        if not best.value > top.value - _NEGLIGIBLE:
            return
        reached = np.insert(best.x, axis, guess[axis])
        stride = reached - x
        x = reached
        covariance = _OVERLAP * np.outer(stride, stride)
        covariance[np.ix_(others, others)] += normal_covariance(best.curvature)
        yield _Part(best.value, x, covariance)


def _distinct_modes(tops: list[Maximum]) -> list[_Part]:
    parts: list[_Part] = []
    for top in tops:
        offsets = [top.x - part.mean for part in parts]
        known = any(abs(offset @ top.curvature @ offset) < _SAME_MODE for offset in offsets)
        if not known and top.value >= tops[0].value - _NEGLIGIBLE:
            parts.append(_Part(top.value, top.x, normal_covariance(top.curvature)))
    return parts


def outline(log_posterior: Batched, model: Model) -> Mixture:
    """Laplace's approximation at each mode and, unless the catalogue is huge, along the ridge."""
    n_events = model.data.n_scored
    tops = maxima(log_posterior, model.starts(), n_events, _MODE_GAIN, PRIOR_CURVATURE)
    if not tops:
        raise ValueError(
            "the likelihood is zero wherever the priors were tried; the links must give "
            "mu >= 0, K >= 0, c > 0 and 0 < p <= 100, and mu > 0 if an event has no parent"
        )
    parts = _distinct_modes(tops)
    if model.ridge is not None and n_events < HUGE:
        for side in -1, 1:
            parts += _along_ridge(log_posterior, tops[0], model.ridge, side)
    heights, means, covariances = map(np.array, zip(*parts, strict=True))
    shares = np.exp((heights - heights.max()) / _TEMPERATURE)
    degrees = np.clip(np.sqrt(n_events) / _ROOT_EVENTS_PER_DEGREE, *_DEGREES)
    factors = np.linalg.cholesky(covariances)
    return Mixture(shares / shares.sum(), means, factors, np.full(len(parts), degrees))

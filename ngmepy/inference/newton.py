"""Newton steps that stay safe where the curvature is wrong, noisy or absent."""

from collections.abc import Callable

import numpy as np

FLAT = 1e-8
"""Curvature below this, in standardised parameters, counts as none."""

_OVERSHOOT = 1.05  # a step may be this much longer than its radius
_MOST_DAMPINGS = 50  # the iteration converges fast, and usually takes two or three
_LEAST_CURVATURE = 0.2  # Powell's: an update keeps this share of the curvature along its step


def _spectrum(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues, made positive, and the eigenvectors of the symmetric part."""
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    return np.maximum(np.abs(values), FLAT), vectors


def positive(curvature: np.ndarray) -> np.ndarray:
    """Return the symmetric part of `curvature` with its eigenvalues made positive."""
    values, vectors = _spectrum(curvature)
    return vectors * values @ vectors.T


def inverse(curvature: np.ndarray) -> np.ndarray:
    """Return the inverse of ``positive(curvature)``."""
    values, vectors = _spectrum(curvature)
    return vectors / values @ vectors.T


def inverse_among(free: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Return the `inverse` among the coordinates in the mask `free`, and 0 for the others."""
    covariance = np.zeros_like(curvature)
    covariance[np.ix_(free, free)] = inverse(curvature[np.ix_(free, free)])
    return covariance


def bounded_step(curvature: np.ndarray, score: np.ndarray, radius: float) -> np.ndarray:
    """Return (H + damping I)^-1 score, damped just enough to be no longer than `radius`.

    The damping comes from Newton's method on 1 / length (More and Sorensen, 1983).
    """
    values, vectors = _spectrum(curvature)
    along = score @ vectors
    for _ in range(_MOST_DAMPINGS):
        step = along / values
        length = np.linalg.norm(step)
        if length <= _OVERSHOOT * radius:
            break
        values = values + (length / radius - 1) * length**2 / (step**2 / values).sum()
    return vectors @ step


def step_within(
    curvature: np.ndarray,
    score: np.ndarray,
    x: np.ndarray,
    radius: float,
    low: np.ndarray,
    high: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return where a `bounded_step` from `x` ends, and a mask of the coordinates that are free.

    The coordinate that first meets a bound is held there, and the others' step is found again.
    """
    end = x.copy()
    free = np.ones(len(x), bool)
    while free.any():
        end[free] = x[free]
        rest = (score - curvature @ (end - x))[free]
        end[free] += bounded_step(curvature[np.ix_(free, free)], rest, radius)
        beyond = abs(end - end.clip(low, high))
        if not beyond.any():
            break
        k = np.argmax(beyond / (abs(end - x) + FLAT))
        end[k] = end[k].clip(low[k], high[k])
        free[k] = False
    return end, free


def bfgs_update(curvature: np.ndarray, step: np.ndarray, fall: np.ndarray) -> np.ndarray:
    """Return the curvature that also explains the `fall` in the score over `step`.

    The update is damped so that it stays positive definite (Powell, 1978).
    """
    expected = curvature @ step
    bend = step @ expected
    if bend <= 0:
        return curvature
    if step @ fall < _LEAST_CURVATURE * bend:
        share = (1 - _LEAST_CURVATURE) * bend / (bend - step @ fall)
        fall = share * fall + (1 - share) * expected
    return curvature + np.outer(fall, fall) / (step @ fall) - np.outer(expected, expected) / bend


def differences(
    function: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    step: float,
    at_x: np.ndarray | None = None,
) -> np.ndarray:
    """Return the derivatives of `function` in rows: forward from `at_x`, or else central."""
    if not len(x):
        return np.zeros((0, 0))
    shifts = step * np.eye(len(x))
    ahead = np.array([function(x + shift) for shift in shifts])
    if at_x is not None:
        return (ahead - at_x) / step
    return (ahead - np.array([function(x - shift) for shift in shifts])) / (2 * step)

"""Walking on a `Surface`: up to its top, and from there down along a ridge.

The ridge of a function g holds, for each value of g, the best of the other parameters. It is
traced by a step along its tangent and then a climb across it, as in chapter 6 of Bates and Watts,
Nonlinear Regression Analysis and Its Applications (1988).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from ngmepy.inference.newton import bfgs_update, bounded_step, inverse
from ngmepy.inference.uncertainty.surface import Spot, Surface

Gradient = Callable[[np.ndarray], np.ndarray]
"""Gives the direction in which a function of x grows."""

_UNTRUSTED = 1.0  # a standard error, in large steps, that marks an estimate on a plateau
_PLAUSIBLE = 1.5  # large steps from the prior's centre, to which such an estimate is pulled in
_SAME_CURVATURE = 0.5  # large steps from the estimate, within which its information still serves
_MOST_CLIMBS = 40  # steps to the top; it takes 2 to 10
_MOST_CORRECTIONS = 4  # steps back onto a ridge; it takes 0 to 2
_CORRECTION_SLACK = 4.0  # times the tolerance: a gain this small is predicted and not checked
_SIGNIFICANT = 2.0  # times the gain that noise alone would promise
_UNCHECKED = 0.25  # large steps, over which the quadratic model can be trusted
_STRIDE = 1.3  # standard errors; a cubic follows the log posterior over such a step
_LONGEST_STEP = 1.25  # large steps
_CLIFF = 4.0  # a cubic cannot follow a greater fall in one step
_SHORTEST_STRIDE = 1 / 64  # of a full one; where that fails, the surface cannot be computed
_BLOCKED = 0.2  # of a step: if a bound leaves less, the ridge has reached it
_FURTHEST = 5.0  # large steps from the top: a factor of 150 is as good as 0 or infinity
_POINTS_A_STEP = 24  # linear interpolation between these is exact to 1e-3 standard errors


class Top(NamedTuple):
    """The end of a climb.

    Attributes
    ----------
    spot : Spot
        The last that was visited.
    curvature : ndarray
    x : ndarray
        The top by one more Newton step.
    value : float
        The value that this step promises.
    """

    spot: Spot
    curvature: np.ndarray
    x: np.ndarray
    value: float


class Arc(NamedTuple):
    """Close points `x` along a piece of a ridge, in rows, and the log posterior at each."""

    x: np.ndarray
    value: np.ndarray


def _gain(spot: Spot, curvature: np.ndarray, step: np.ndarray) -> float:
    return float(step @ (spot.score - curvature @ step / 2))


def _noise_gain(error: np.ndarray, curvature: np.ndarray) -> float:
    """Return the gain that the Monte Carlo error of a score seems to promise."""
    return float((error @ inverse(curvature) * error).sum() / 2) if error.size else 0.0


def _step(
    surface: Surface, spot: Spot, step: np.ndarray, curvature: np.ndarray
) -> tuple[Spot | None, np.ndarray]:
    """Return the spot after `step`, or None beyond a cliff, and the updated curvature."""
    try:
        with np.errstate(all="ignore"):
            there = surface.visit(spot.x + step, spot)
    except np.linalg.LinAlgError:
        return None, curvature
    if there.value < spot.value - _CLIFF:
        return None, curvature
    noise = _noise_gain(np.vstack([spot.error, there.error]), curvature)
    if step @ curvature @ step / 2 > surface.tolerance + noise:  # a shorter step shows only noise
        curvature = bfgs_update(curvature, step, spot.score - there.score)
    return there, curvature


def _climb(
    surface: Surface,
    spot: Spot,
    curvature: np.ndarray,
    directions: np.ndarray,
    tolerance: float,
    most_steps: int,
) -> Top:
    """Climb along the orthonormal columns of `directions`, by Newton steps in a trust region."""
    radius = _LONGEST_STEP
    for remaining in range(most_steps, -1, -1):
        reduced = directions.T @ curvature @ directions
        step = directions @ bounded_step(reduced, spot.score @ directions, radius)
        step = surface.confined(spot.x + step) - spot.x
        gain = _gain(spot, curvature, step)
        noise = _noise_gain(spot.error @ directions, reduced)
        if gain < tolerance + _SIGNIFICANT * noise:
            # Take the last step unchecked, as far as it is short and stands out from the noise.
            step *= 1 - noise / gain if gain > noise else 0
            step /= max(np.abs(step).max() / _UNCHECKED, 1)
            return Top(spot, curvature, spot.x + step, spot.value + _gain(spot, curvature, step))
        if not remaining:
            break
        there, curvature = _step(surface, spot, step, curvature)
        if there is not None and there.value > spot.value:
            spot = there
            radius = min(2 * radius, _LONGEST_STEP)
        else:
            radius = float(np.linalg.norm(step)) / 3
    return Top(spot, curvature, spot.x, spot.value)


def find_top(surface: Surface) -> Top:
    """Return the mode of the posterior, and the curvature there."""
    estimate = surface.estimated
    curvature = surface.estimated_curvature()
    # A coordinate of a ridge is uncertain too, but to move it alone would leave the ridge.
    on_plateau = surface.conditional_errors() > _UNTRUSTED * surface.width
    limit = _PLAUSIBLE * surface.width
    start = np.where(on_plateau, estimate.clip(-limit, limit), estimate)
    spot = surface.visit(surface.confined(start), None)
    if np.abs(spot.x - estimate).max() > _SAME_CURVATURE:
        curvature = surface.measured_curvature(spot, curvature)
    return top_from(surface, spot, curvature)


def top_from(surface: Surface, spot: Spot, curvature: np.ndarray) -> Top:
    """Return the top of the hill on which `spot` lies, given the curvature at `spot`."""
    top = _climb(surface, spot, curvature, np.eye(len(spot.x)), surface.tolerance, _MOST_CLIMBS)
    if np.abs(top.x - spot.x).max() > _SAME_CURVATURE:
        return top._replace(curvature=surface.measured_curvature(top.spot, top.curvature))
    return top


def _tangent(curvature: np.ndarray, gradient: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Return the step along a ridge that raises its function by one standard error."""
    step = np.zeros(len(gradient))
    step[free] = inverse(curvature[np.ix_(free, free)]) @ gradient[free]
    return step / np.sqrt(gradient @ step)


def _arc(start: Top, end: Top) -> Arc:
    """Join two points of a ridge by the cubic that has their values and their slopes."""
    chord = end.x - start.x
    first, last = (
        (top.spot.score - top.curvature @ (top.x - top.spot.x)) @ chord for top in (start, end)
    )
    rise = end.value - start.value
    t = np.linspace(0, 1, _POINTS_A_STEP + 1)[1:]
    bend = t * (1 - t) * ((first - rise) * (1 - t) - (last - rise) * t)
    return Arc(start.x + np.outer(t, chord), start.value + rise * t + bend)


def follow_ridge(surface: Surface, top: Top, gradient: Gradient, free: np.ndarray) -> Iterator[Arc]:
    """Yield the ridge of a function from the top upwards in that function, piece by piece.

    Only the coordinates in the mask `free` move. The ridge ends where it is as good as at a
    boundary, or where the surface cannot be computed.
    """
    here = top
    stride = 1.0
    tolerance = _CORRECTION_SLACK * surface.tolerance
    travelled = 0.0
    while travelled < _FURTHEST and stride >= _SHORTEST_STRIDE:
        rising = gradient(here.x)
        step = _STRIDE * _tangent(here.curvature, rising, free)
        step /= max(np.abs(step / surface.width).max() / _LONGEST_STEP, 1)
        goal = surface.confined(here.x + step)
        if rising @ (goal - here.x) < _BLOCKED * (rising @ step):
            return
        step = stride * (goal - here.spot.x)
        there, curvature = _step(surface, here.spot, step, here.curvature)
        if there is None:
            stride /= 2
            continue
        across = np.eye(len(free))[:, free] @ null_space(gradient(there.x)[None, free])
        reached = _climb(surface, there, curvature, across, tolerance, _MOST_CORRECTIONS)
        yield _arc(here, reached)
        # Every step counts for something, so that a ridge which curls round must end too.
        travelled += max(np.abs(step / surface.width).max(), _FURTHEST / _MOST_CLIMBS)
        here = reached
        stride = min(2 * stride, 1.0)

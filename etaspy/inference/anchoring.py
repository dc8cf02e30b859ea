"""The top of a space-time likelihood or posterior, by moving its anchor there.

Each round samples the likelihood at the anchor, climbs on that sample, and moves the anchor. The
first rounds also renew the background maps, by the events' chances of being background.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from _fieldquake.progress import progress
from etaspy.inference.maximise import Batched, Maximum, derivatives
from etaspy.models.spacetime.intensity import Intensity
from etaspy.models.spacetime.likelihood import DIFFERENCE, AnchoredLikelihood, padded
from etaspy.models.spacetime.model import SpaceTimeModel

# How often the maps are renewed. R's is iterated to its limit; the adaptive ones forecast no
# better for more.
_RENEWALS = {"adaptive": 3, "gaussian": 10, "uniform": 0}
_WEIGHT_QUALITY = 2  # gives the chances to about 1%
_SETTLED_WEIGHTS = 1e-3  # a root mean square change in the chances that ends the renewals
_MOST_ROUNDS = 20
# The anchor is near enough when this little is won from it. The error of the sample's curvature
# then moves no estimate by more than 0.03 sd.
_NEAR_GAIN = 5.0
# A climb ends when this little is left to win, or this share of what it has won: the next
# sample will differ by more.
_LAST_GAIN = 2e-3
_LAST_SHARE = 2e-3
_MOST_STEPS = 60
_LONGEST_MOVE = 1.0  # of any coordinate in a step
_TRUSTED_MOVE = 3.0  # and in a climb; farther off, a sample says little of the likelihood
_SHORTENING = 0.25
_SHORTEST_STEP = 1e-3
_BEND_STEP = 1e-3  # of a second difference of the terms that belong to no one event


@dataclass(frozen=True)
class Scale:
    """Coordinates to climb in, the log prior on them, and the least curvature to assume."""

    to_parameters: Batched
    log_prior: Batched
    floor: float


class _Slope(NamedTuple):
    value: float
    gradient: np.ndarray
    scores: np.ndarray


def _slope(
    model: SpaceTimeModel, likelihood: AnchoredLikelihood, scale: Scale, x: np.ndarray
) -> _Slope:
    """Return the value and the gradient at `x`, and that of each event's log rate."""
    d = len(x)
    points = padded(x + DIFFERENCE * np.eye(d + 1, d, -1))
    with np.errstate(all="ignore"):
        theta = scale.to_parameters(points)
        log_rates, rest = likelihood.sample.terms(model.process(theta))
        rest += likelihood.correction(theta) + model.magnitude_log_likelihood(theta)
        rest += scale.log_prior(points)
        scores = (log_rates[:, 1 : d + 1] - log_rates[:, :1]) / DIFFERENCE
        gradient = scores.sum(axis=0) + (rest[1 : d + 1] - rest[0]) / DIFFERENCE
        value = log_rates[:, 0].sum() + rest[0]
    return _Slope(value if np.isfinite(value + gradient.sum()) else -np.inf, gradient, scores)


def _first_curvature(
    model: SpaceTimeModel, scale: Scale, x: np.ndarray, slope: _Slope
) -> np.ndarray:
    """Return the Fisher information of the events, with that of the rest on its diagonal."""
    steps = _BEND_STEP * np.eye(len(x))
    points = np.vstack([x, x + steps, x - steps])
    values = model.magnitude_log_likelihood(scale.to_parameters(points)) + scale.log_prior(points)
    bend = (2 * values[0] - values[1:].reshape(2, -1).sum(axis=0)) / _BEND_STEP**2
    return slope.scores.T @ slope.scores + np.diag(np.maximum(bend, scale.floor))


def _climb(
    model: SpaceTimeModel, likelihood: AnchoredLikelihood, scale: Scale, x: np.ndarray
) -> tuple[np.ndarray, float]:
    """Climb by the quasi-Newton method BFGS; return the top and the gain."""
    here = _slope(model, likelihood, scale, x)
    start = here.value
    anchor = x
    if not np.isfinite(start):
        raise ValueError("the likelihood is zero; with mu = 0 each event needs an earlier one")
    curvature = _first_curvature(model, scale, x, here)
    length = 1.0
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(curvature, here.gradient)
        enough = max(_LAST_GAIN, _LAST_SHARE * (here.value - start))
        strayed = np.abs(x - anchor).max() > _TRUSTED_MOVE
        if here.gradient @ step / 2 < enough or length < _SHORTEST_STEP or strayed:
            break
        step *= length / max(1, np.abs(step).max() / _LONGEST_MOVE)
        there = _slope(model, likelihood, scale, x + step)
        change = here.gradient - there.gradient
        if np.isfinite(there.value) and change @ step > 0:
            expected = curvature @ step
            curvature += np.outer(change, change) / (change @ step)
            curvature -= np.outer(expected, expected) / (expected @ step)
        if there.value > here.value:
            x = x + step
            here = there
            length = 1.0
        else:
            length *= _SHORTENING
    return x, here.value - start


def _with_renewed_maps(
    model: SpaceTimeModel, scale: Scale, x: np.ndarray, report: Callable[[], object]
) -> tuple[SpaceTimeModel, np.ndarray]:
    """Climb and renew the maps by turns, on samples that are cheap and rough."""
    for _ in range(_RENEWALS[model.background.kind]):
        whole_layout = (
            model.whole_layout
        )  # made first, as the scored events take their maps from it
        parts = (model.layout, model.anchor, model.process, model.links)
        x, _ = _climb(model, AnchoredLikelihood.of(*parts, corrected=False), scale, x)
        anchor = scale.to_parameters(x[None])
        weights = Intensity(whole_layout, model.process(anchor), _WEIGHT_QUALITY).background
        change = np.sqrt(np.mean((weights - model.background.weights) ** 2))
        model = model.moved(anchor[0], model.background.weighted(weights))
        report()
        if change < _SETTLED_WEIGHTS:
            break
    return model, x


def anchored(
    model: SpaceTimeModel, scale: Scale, x: np.ndarray, rough: bool = False
) -> tuple[SpaceTimeModel, Maximum]:
    """Climb from `x`; return the model with its final maps and anchor, and the top.

    A `rough` curvature will do where a prior leaves no direction flat.
    """
    model = model.moved(scale.to_parameters(x[None])[0])
    with progress(desc="finding the maximum", unit=" rounds") as bar:
        model, x = _with_renewed_maps(model, scale, x, bar.update)
        for done in range(1, _MOST_ROUNDS + 1):
            x, gain = _climb(model, model.likelihood, scale, x)
            bar.update()
            if gain < _NEAR_GAIN or done == _MOST_ROUNDS:
                break
            model = model.moved(scale.to_parameters(x[None])[0])

    def height(points: np.ndarray) -> np.ndarray:
        return model.log_likelihood(scale.to_parameters(points)) + scale.log_prior(points)

    value, _, curvature = derivatives(height, x, rough)
    return model, Maximum(x, value, curvature, converged=gain < _NEAR_GAIN)

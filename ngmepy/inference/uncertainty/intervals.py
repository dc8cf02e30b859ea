"""Confidence intervals that follow the shape of the likelihood.

The interval of a function g of the parameters holds the values at which the restricted likelihood,
along the ridge of g, lies within z^2 / 2 of its highest (Venzon and Moolgavkar 1988, Applied
Statistics 37). A trace of the weak prior chooses the ridge, and keeps the other parameters off
their plateaus. So an interval reaches a boundary whenever the data allow the boundary.
"""

import contextlib
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtri

from _fieldquake.threads import single_threaded_blas
from ngmepy.inference.newton import inverse
from ngmepy.inference.standardised import Estimate, entries
from ngmepy.inference.uncertainty.analytic_surface import AnalyticSurface
from ngmepy.inference.uncertainty.mixture import NormalMixture
from ngmepy.inference.uncertainty.posterior import LINEAR, Posterior
from ngmepy.inference.uncertainty.profile import Arc, Gradient, Top, follow_ridge
from ngmepy.inference.uncertainty.surface import Surface
from ngmepy.model.model import Model
from ngmepy.parameters import Block, Function, differentiate, identity

_SPARSER = 6  # a function is flat where it turns, so every sixth point finds its extreme
_SIGN_SEARCH = 0.1, 0.3, 1.0, 3.0  # large steps along one coordinate, the nearest first
_PARALLEL = 0.9999  # the cosine of 1 degree
_FAR = 30.0  # large steps, over which an exponential reaches its limit to rounding
_LOG_HUGE = 700.0  # exp overflows a little beyond
_VANISHED = 1e-9  # a limit this much smaller than the value before it is 0


def _critical(alpha: float) -> float:
    return float(ndtri(1 - alpha / 2))


def wald_intervals(model: Model, estimate: Estimate, alpha: float) -> np.ndarray:
    """Return in rows each parameter +- z standard errors, cut to the range of its link."""
    values, slopes = differentiate(model.natural, estimate.theta)
    errors = np.sqrt((slopes * (estimate.covariance @ slopes)).sum(axis=0).clip(0))
    limits = values[:, None] + _critical(alpha) * np.outer(errors, [-1, 1])
    for block, at in model.at.items():
        if len(block) == 1 and block.link is not identity and block.role:
            ends = sorted(float(block.link(np.array([far]))[0]) for far in (-_LOG_HUGE, _LOG_HUGE))
            limits[at] = limits[at].clip(0.0 if abs(ends[0]) < _VANISHED else ends[0], ends[1])
    return limits


def parameter_intervals(
    model: Model, estimate: Estimate, posterior: Posterior, alpha: float
) -> np.ndarray:
    """Return in rows the lower and the upper limit of each parameter, on the natural scale."""
    limits = []
    surface = posterior.surface
    has_law = isinstance(surface, AnalyticSurface) and posterior.flat_effects
    # A walk's mean level is no coordinate of the likelihood, so it has no profile.
    unprofiled = surface is None or model.aliased.any()
    for block, at in model.at.items():
        if block is model.beta and has_law:
            limits += list(_fixed_effect_intervals(posterior, alpha))
        elif block is model.beta and unprofiled:
            half = _critical(alpha) * np.sqrt(estimate.covariance.diagonal()[at].clip(0))
            limits += list(estimate.theta[at, None] + np.outer(half, [-1, 1]))
        else:
            unbounded = block.link is identity
            for k in range(len(block)):
                parameter = partial(_natural, block, at, k)
                found = function_interval(parameter, estimate, posterior, alpha, unbounded)
                if block.role == "angle":
                    found = _within_a_period(model, estimate.theta, at.start, found)
                limits.append(found)
    return np.array(limits)


def _within_a_period(model: Model, theta: np.ndarray, k: int, limits: np.ndarray) -> np.ndarray:
    """Cut the `limits` of the angle ``theta[k]`` to the angles that give distinct models.

    Half a turn changes the signs of both noises, which their mu can undo unless it is held.
    """
    held_skews = entries(model, lambda block: block.role == "mu" and not block.free.all())
    period = 2 * np.pi if theta[held_skews].any() else np.pi
    return limits.clip(theta[k] - period / 2, theta[k] + period / 2)


def _natural(block: Block, at: slice, k: int, theta: np.ndarray) -> np.ndarray:
    return block.link(theta[at])[k]


def function_interval(
    function: Function,
    estimate: Estimate,
    posterior: Posterior,
    alpha: float,
    unbounded: bool = False,
) -> np.ndarray:
    """Return the lower and the upper limit of an analytic function of theta.

    The limit of an `unbounded` function, which can take any value, is infinite on a side where the
    likelihood does not fall far enough.
    """
    value, slope = differentiate(function, estimate.theta)
    if slope @ estimate.covariance @ slope <= 0:
        return np.array([value, value])
    z = _critical(alpha)
    if posterior.surface is None:
        step = z * _one_error(estimate.covariance, slope)
        return np.array([function(estimate.theta - step), function(estimate.theta + step)])
    mixings = posterior.surface.coordinates.mixings
    mixed = entries(posterior.surface.model, lambda block: any(block in m.blocks for m in mixings))
    with single_threaded_blas():
        hill = posterior.reported_hill if slope[mixed].any() else posterior.likelihood_hill
        z *= np.sqrt(posterior.surface.bartlett)
        low, high = _profile_interval(*hill, function, z, unbounded)
    # The restricted likelihood peaks a little to one side of the estimate.
    return np.array([min(low, value), max(high, value)])


def _fixed_effect_intervals(posterior: Posterior, alpha: float) -> np.ndarray:
    """Return in rows the posterior intervals of the fixed effects, from their normal laws."""
    surface = posterior.surface
    assert isinstance(surface, AnalyticSurface)
    means = []
    variances = []
    with single_threaded_blas():
        for theta in posterior.nodes_on_all_axes():
            law = surface.law(surface.system, theta, flat_effects=True)
            means.append(law.mean.beta)
            variances.append(law.beta_variances())
    mixture = NormalMixture(np.array(means), np.array(variances))
    return np.column_stack([mixture.quantile(alpha / 2), mixture.quantile(1 - alpha / 2)])


def _one_error(covariance: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Return the most likely step that raises a linear function by its standard error."""
    step = covariance @ slope
    return step / np.sqrt(slope @ step)


def _profile_interval(
    surface: Surface, top: Top, function: Function, z: float, unbounded: bool
) -> np.ndarray:
    coordinates = surface.coordinates

    def value(x: np.ndarray) -> float:
        return float(function(coordinates.theta(x)))

    def gradient(x: np.ndarray) -> np.ndarray:
        return differentiate(function, coordinates.theta(x))[1] @ coordinates.jacobian(x)

    step = _one_error(inverse(top.curvature), gradient(top.x))
    # Under heavy-tailed errors, a sharp peak of the fixed effects may stand on a broad shoulder.
    is_sharp = surface.model.measurement.law and gradient(top.x)[coordinates.is_effect].any()
    if np.abs(step).max() < LINEAR and not is_sharp:
        return np.array([value(top.x - z * step), value(top.x + z * step)])
    sides = [lambda x: -gradient(x), gradient]
    walks = [_likelihood_along(surface, top, side, z**2 / 2) for side in sides]
    inwards = int(value(top.x) < 0)
    walks[inwards] = _across_zero(surface, top, value, sides[inwards], walks[inwards], z**2 / 2)
    least = max(_highest(surface, walk.value) for walk in walks) - z**2 / 2
    # The highest point may lie well to one side of the top, so read both limits off one path.
    x = np.vstack([walks[0].x[::-1], walks[1].x])
    heights = np.append(walks[0].value[::-1], walks[1].value)
    ends = [
        _limit(surface, top, Arc(x[::-1], heights[::-1]), least, value, sides[0]),
        _limit(surface, top, Arc(x, heights), least, value, sides[1]),
    ]
    if unbounded:  # any finite end of such a function is only where the walk stopped, except 0
        is_open = (heights[[0, -1]] >= least) & (np.array(ends) != 0)
        ends = list(np.where(is_open, [-np.inf, np.inf], ends))
    # A bounded function, such as an entry of a stable matrix, may turn back before the ends.
    within = [value(point) for point in x[heights >= least][::_SPARSER]]
    return np.array([min(ends[0], *within), max(ends[1], *within)])


def _across_zero(
    surface: Surface,
    top: Top,
    value: Callable[[np.ndarray], float],
    inwards: Gradient,
    walk: Arc,
    fall: float,
) -> Arc:
    """Return the `walk` towards 0, or one that passes 0 where that one only creeps up to it.

    A product, such as a covariance or a skewness, nears 0 as one of its positive factors does. To
    change its sign, the walk must first follow the coordinate that carries the sign.
    """
    sign = np.sign(value(top.x))
    has_fallen = walk.value[-1] < _highest(surface, walk.value) - fall
    if has_fallen or sign * value(walk.x[-1]) <= 0:
        return walk
    axes = np.diag(surface.width)
    steps = (length * step for length in _SIGN_SEARCH for step in (*axes, *-axes))
    carrier = next((step for step in steps if sign * value(top.x + step) < 0), None)
    if carrier is None:
        return walk
    detour = _likelihood_along(
        surface, top, lambda x: carrier if sign * value(x) > 0 else inwards(x), fall
    )
    allowed = detour.x[detour.value >= _highest(surface, detour.value) - fall]
    return detour if sign * value(allowed[-1]) < 0 else walk


def _highest(surface: Surface, values: np.ndarray) -> float:
    """Return the best likelihood on a walk from the top. More than the prior hid is noise."""
    return float(min(values.max(), values[0] + surface.faint_power))


def _likelihood_along(
    surface: Surface, top: Top, gradient: Callable[[np.ndarray], np.ndarray], fall: float
) -> Arc:
    """Return one side of a ridge without the weak prior, until the likelihood has fallen enough."""
    x = top.x[None]
    values = np.array([top.value]) - surface.log_prior(x)
    for arc in follow_ridge(surface, top, gradient, np.ones(len(top.x), bool)):
        x = np.vstack([x, arc.x])
        values = np.append(values, arc.value - surface.log_prior(arc.x))
        if values[-1] < _highest(surface, values) - fall:
            break
    return Arc(x, values)


def _limit(
    surface: Surface,
    top: Top,
    path: Arc,
    least: float,
    value: Callable[[np.ndarray], float],
    gradient: Gradient,
) -> float:
    """Return the function where the likelihood along the `path` last falls through `least`."""
    x, heights = path
    last = int(np.flatnonzero(heights >= least)[-1])
    if last == len(x) - 1:
        return _boundary(value, x[-1], gradient)
    share = (heights[last] - least) / (heights[last] - heights[last + 1])
    crossing = x[last] + share * (x[last + 1] - x[last])
    first, final = gradient(top.x), gradient(crossing)
    if first @ final < _PARALLEL * np.linalg.norm(first) * np.linalg.norm(final):
        # A walk takes the contours of its function as straight, and cuts the corners of others.
        rise = value(crossing) - value(top.x)
        crossing = surface.furthest(
            lambda x: value(x) / rise, lambda x: gradient(x) / abs(rise), crossing, least
        )
    return value(crossing)


def _boundary(value: Callable[[np.ndarray], float], x: np.ndarray, gradient: Gradient) -> float:
    """Return the limit of a function far from `x`: the end of its range, or an infinity."""

    def stride(direction: np.ndarray) -> np.ndarray:
        return _FAR * direction / np.abs(direction).max()

    near = value(x)
    with np.errstate(all="ignore"), contextlib.suppress(np.linalg.LinAlgError):
        step = stride(gradient(x))
        far = value(x + step)
        # A function can level off along a line and still grow beside it, as s / cosh(t) does.
        onward = stride(gradient(x + step))
        further = value(x + step + (onward if np.isfinite(onward).all() else step))
        if not abs(further - far) <= abs(far - near) / 2:
            return float(np.copysign(np.inf, far - near))
        return 0.0 if abs(further) < _VANISHED * abs(near) else further
    return near

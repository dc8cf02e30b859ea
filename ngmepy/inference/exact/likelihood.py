"""The exact likelihood of a Gaussian model."""

from typing import NamedTuple

import numpy as np

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.model.point import Point, State
from ngmepy.model.system import System


class Likelihood(NamedTuple):
    """The log-likelihood and its gradient at `theta`, whose fixed effects may have been fitted.

    If they were, `least_squares` is that fit. An approximation may leave them a little off their
    best values, with the gradient `beta_score` in them and a value that is `shortfall` too low.
    """

    value: float
    score: np.ndarray
    theta: np.ndarray
    least_squares: FixedEffectsFit | None = None
    beta_score: np.ndarray | None = None
    shortfall: float = 0.0


def normal_likelihood(system: System, state: State) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the log-likelihood at v = 1 less the Jacobian, and the means of x and of B x - d.

    It is -(n log(2 pi) + log det P + sum of log w + r^2 / w) / 2, with w = 1 + nugget.
    """
    system.gram.factorize(state.B, 1 / (1 + state.nugget))
    x = system.gram.regress(state.d)
    value, residuals = _log_density(system, state, x)
    return value, x, residuals


def _log_density(system: System, state: State, x: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the value of `normal_likelihood` and B x - d, given the factor and the mean `x`."""
    variance = 1 + state.nugget
    residuals = system.gram.multiply(x) - state.d
    constant = len(system.y) * np.log(2 * np.pi) + np.log(variance).sum()
    return -(constant + system.gram.logdet() + residuals @ (residuals / variance)) / 2, residuals


def likelihood(
    system: System, theta: np.ndarray, profile: bool = False, score: bool = True
) -> Likelihood:
    """Evaluate the log-likelihood with every v at 1.

    Parameters
    ----------
    system : System
    theta : ndarray
    profile : bool
        First move the fixed effects to their best values.
    score : bool
        False saves the selected inverse, and leaves the gradient empty.

    Returns
    -------
    Likelihood
    """
    point = Point(system, theta)
    least_squares = None
    if profile:
        least_squares = FixedEffectsFit(point, 1 / (1 + point.state.nugget))
        x, change = least_squares.solve(point.state.d, centred=False)
        point.move_beta(change)
        value, residuals = _log_density(system, point.state, x)
    else:
        value, x, residuals = normal_likelihood(system, point.state)
    gradient = point.score(_adjoint(system, point.state, x, residuals)) if score else np.zeros(0)
    return Likelihood(value + point.log_jacobian, gradient, point.theta, least_squares)


def _adjoint(system: System, state: State, x: np.ndarray, residuals: np.ndarray) -> State:
    """Return the gradient of `normal_likelihood` in the state.

    By Fisher's identity it is the posterior mean of the gradient given x. That needs the covariance
    of each row with each x in it, which the selected inverse gives.
    """
    pattern = system.pattern
    weight = 1 / (1 + state.nugget)
    cross, row_variance = system.gram.covariances()
    by_d = weight * residuals
    by_B = -(by_d.take(pattern.rows) * x.take(pattern.cols) + weight.take(pattern.rows) * cross)
    by_nugget = (by_d**2 - weight * (1 - weight * row_variance)) / 2
    return State(by_B, by_d, np.zeros(len(by_d)), by_nugget, np.zeros(system.mixing.size))


def beta_covariance(system: System, theta: np.ndarray) -> np.ndarray:
    """Return the covariance of the fixed effects given the other parameters."""
    point = Point(system, theta)
    return FixedEffectsFit(point, 1 / (1 + point.state.nugget)).covariance()

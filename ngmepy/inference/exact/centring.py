"""Giving a meaning to the fixed effects that the free level or slope of a walk can stand in for.

With D the directions of beta that the walks can undo, beta moves by D a, where a = L x regresses
the walks on X D in the observed rows. The likelihood and the linear predictor stay as they are.
The intercept of ``1 + rw1`` thus becomes the mean level, and its variance that of L x.
"""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from ngmepy.inference.standardised import Estimate
from ngmepy.model.point import Point
from ngmepy.model.system import System

_REGRESSIONS: WeakKeyDictionary[System, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()
"""The result of `_regression` for each system, as it is the same at every theta."""


def _regression(system: System) -> tuple[np.ndarray, np.ndarray]:
    """Return D, and the matrix that takes the stacked W to a."""
    model = system.model
    directions = model.observed_design.directions(model.aliased)
    # Making the columns of X D orthonormal keeps their units out of the pseudo-inverse.
    triangle = np.linalg.qr(model.problem.X[model.observed] @ directions, mode="r")
    directions = directions @ np.linalg.inv(triangle)
    walks = [each for each in model.latents if each.free.shape[1] and not each.term.fix_W]
    to_rows = model.design(system.observed, walks)
    return directions, np.linalg.pinv(system.X @ directions) @ to_rows


class Centring:
    """The move of beta that centres the walks, given ``system.gram`` factorised with `weight`.

    Attributes
    ----------
    slopes : ndarray, shape (p, p)
        The derivative of the centred beta in beta.
    root : ndarray, shape (p, k)
        A root of the covariance of the move, given beta.
    """

    def __init__(self, point: Point, weight: np.ndarray) -> None:
        system = point.system
        if system not in _REGRESSIONS:
            _REGRESSIONS[system] = _regression(system)
        self._directions, from_W = _REGRESSIONS[system]
        assert system.model.Z is not None
        L = from_W @ system.model.Z.at(point.theta)
        solved = np.array([system.gram.solve(row) for row in L])
        # The mean of a is linear in the target, with these coefficients.
        self._by_target = np.array([weight * system.gram.multiply(row) for row in solved])
        by_beta = np.array([point.beta_score(row) for row in self._by_target])
        self.slopes = np.eye(len(self._directions)) + self._directions @ by_beta
        variances, axes = np.linalg.eigh(solved @ L.T)
        self.root = self._directions @ axes * np.sqrt(variances.clip(0))

    def move(self, target: np.ndarray) -> np.ndarray:
        """Return the change in beta that centres the walks in the x that best fits `target`."""
        return self._directions @ (self._by_target @ target)


WorkingModel = tuple[Point, np.ndarray, np.ndarray]
"""A normal model that stands for another: its point, and the weight and the target of each row."""


def same_variances(system: System, theta: np.ndarray) -> WorkingModel:
    """Return the normal model whose noises have the variances of those in `system`."""
    point = Point(system, theta)
    state = point.state
    skew_variance = state.gamma**2 * np.append(1 / state.eta, 0).take(system.mixing.group)
    return point, 1 / (1 + state.nugget + skew_variance), state.d


def centre_walks(
    system: System,
    found: Estimate,
    working_model: Callable[[System, np.ndarray], WorkingModel] = same_variances,
) -> Estimate:
    """Return the estimate with the walks' mean level (and slope) moved into the fixed effects.

    The move and its variance are those of the `working_model`.
    """
    model = system.model
    if not model.aliased.any() or model.problem.fix_beta or model.beta.priors:
        return found
    point, weight, target = working_model(system, found.theta)
    system.gram.factorize(point.state.B, weight)
    centring = Centring(point, weight)

    beta = model.at[model.beta]
    move = np.zeros(len(found.theta))
    move[beta] = centring.move(target)
    covariance = found.covariance.copy()
    covariance[beta] = centring.slopes @ covariance[beta]
    covariance[:, beta] = covariance[:, beta] @ centring.slopes.T
    covariance[beta, beta] += centring.root @ centring.root.T
    return found._replace(theta=found.theta + move, covariance=covariance, trace=found.trace + move)

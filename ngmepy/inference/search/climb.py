"""One climb of a Gaussian likelihood, by quasi-Newton steps within a trust region.

The method follows chapters 4 and 6 of Nocedal and Wright, Numerical Optimization (2006).
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ngmepy.inference.exact.likelihood import Likelihood, beta_covariance, likelihood
from ngmepy.inference.newton import bfgs_update, bounded_step, differences, inverse, positive
from ngmepy.inference.standardised import Coordinates, Estimate
from ngmepy.model.system import System

EXACT = 1e-7
"""The log-likelihood that is left to gain when a fit ends."""

MAX_STEPS = 300  # a climb takes 10 to 40, so this many mean that it is lost in rounding
_LONGEST_STEP = 2.0  # longer ones jump onto the plateau where a scale is 0
_SHORTEST_STEP = 1e-7  # a trust region this small has met rounding
FULL_STEP = 10.0  # bounds the Newton step along flat directions, to judge what is left to gain
_POOR = 0.1  # the share of the promised gain below which the trust region shrinks
_GOOD = 0.6  # and above which it grows
_FORWARD = 1e-4  # the step of a forward difference, whose error is of the order of the step
_CENTRAL = 1e-3  # that of a central one, whose error is of the order of its square
_COARSE = 0.03  # that of a second try, which outgrows the rounding of an ill-conditioned model
_ASYMMETRY = 0.03  # of the curvature, as a correlation, above which it is put down to rounding
_SETTLED = 0.05  # the Newton step, in standard errors, below which a parameter has converged
_SAME_HILL = 0.25  # large steps from a known maximum, within which a climb must end on it


def _without_rounding(hessian: np.ndarray) -> np.ndarray:
    """Return `hessian` with 0 where an entry's two measurements differ by more than their mean.

    Such an entry is rounding. Beside a flat direction it would double the others' variances.
    """
    disagreement = np.abs(hessian - hessian.T)
    mean = np.abs(hessian + hessian.T) / 2
    return np.where(disagreement > mean, 0.0, hessian)


class Maximum(NamedTuple):
    """The end of a climb: the log-likelihood plus the log prior, and where it was reached."""

    value: float
    estimate: Estimate


class Objective:
    """The log-likelihood plus the log prior, with the fixed effects profiled out if they can be.

    Parameters
    ----------
    system : System
    held : ndarray, optional
        A mask of entries of theta that no climb moves.
    tick : callable, optional
        Called at each evaluation.
    profile : bool
        False makes the fixed effects coordinates like any others.
    """

    def __init__(
        self,
        system: System,
        held: np.ndarray | None = None,
        tick: Callable[[], object] = lambda: None,
        profile: bool = True,
    ) -> None:
        self.system = system
        self.model = model = system.model
        self.tick = tick
        self.beta = model.at[model.beta]
        self.held = np.zeros(len(model.labels), bool) if held is None else held.copy()
        free = model.beta.free
        partly_held = (free & self.held[self.beta]).any()
        self.profiled = bool(profile and free.any() and not partly_held and not model.beta.priors)
        self.held[self.beta] |= self.profiled

    def climb(
        self,
        start: np.ndarray,
        held: np.ndarray | None = None,
        covariance: np.ndarray | None = None,
    ) -> "Climb":
        """Return a climb of this objective; see `Climb`."""
        return Climb(self, start, held, covariance=covariance)

    def __call__(self, theta: np.ndarray, score: bool = True) -> Likelihood:
        """Return the value and the gradient, and `theta` with its best fixed effects."""
        return self._with_prior(partial(likelihood, self.system, theta, self.profiled, score))

    def _with_prior(self, evaluate: Callable[[], Likelihood]) -> Likelihood:
        self.tick()
        with np.errstate(all="ignore"):  # overflow is caught below, and the step taken back
            found = evaluate()
        if not (np.isfinite(found.value) and np.isfinite(found.score).all()):
            raise np.linalg.LinAlgError("the likelihood is not finite")
        prior, slope = self.model.log_prior(found.theta)
        gradient = found.score + slope if len(found.score) else found.score
        # Climbs keep their points, and a fit of the fixed effects is as large as the data.
        return found._replace(value=found.value + prior, score=gradient, least_squares=None)

    def value(self, theta: np.ndarray) -> float:
        """Return the value alone, or minus infinity where it cannot be computed."""
        try:
            return self(theta, score=False).value
        except np.linalg.LinAlgError:
            return -np.inf


class Climb:
    """A climb from `start`, which can stop early and go on later.

    Parameters
    ----------
    objective : Objective
    start : ndarray
    held : ndarray, optional
        A mask of further entries that stay at their start.
    stiffness : callable, optional
        Given the coordinates, returns the precision of a normal prior on each, about the start.
    covariance : ndarray, optional
        That of theta at a maximum nearby, which saves measuring the first curvature.

    Attributes
    ----------
    x : ndarray
        The present point, in `coordinates`.
    here : Likelihood
        The objective there, with its gradient in x.
    curvature : ndarray
        Minus its second derivatives in x, as far as they are known.
    """

    def __init__(
        self,
        objective: Objective,
        start: np.ndarray,
        held: np.ndarray | None = None,
        stiffness: Callable[[Coordinates], np.ndarray] | None = None,
        covariance: np.ndarray | None = None,
    ) -> None:
        self.objective = objective
        held = objective.held if held is None else objective.held | held
        self.coordinates = Coordinates(objective.model, start, held, unit_free=True)
        self.x = np.zeros(self.coordinates.size)
        self._stiffness = stiffness(self.coordinates) if stiffness else np.zeros(len(self.x))
        self.here = self._evaluate(self.x)
        self._path = [(self.x, self.here.theta[objective.beta])]
        self._radius = 1.0
        self._steps = 0
        self._begin(covariance)

    def _begin(self, covariance: np.ndarray | None) -> None:
        """Find the first curvature."""
        if covariance is None or self.coordinates.mixings:
            self._measure(_FORWARD, central=False)
        else:
            self._assume(covariance)

    @property
    def value(self) -> float:
        """The objective at the present point."""
        return self.here.value

    @property
    def theta(self) -> np.ndarray:
        """The parameters at the present point."""
        return self.here.theta

    def _evaluate(self, x: np.ndarray) -> Likelihood:
        return self._in_coordinates(self.objective(self.coordinates.theta(x)), x)

    def _in_coordinates(self, found: Likelihood, x: np.ndarray) -> Likelihood:
        return found._replace(
            value=found.value - self._stiffness @ x**2 / 2,
            score=found.score @ self.coordinates.jacobian(x) - self._stiffness * x,
        )

    def _measure(self, step: float, central: bool) -> None:
        """Difference the gradient for the curvature, and the fixed effects for how they move."""
        p = len(self.x)

        def outputs(found: Likelihood) -> np.ndarray:
            return np.append(found.score, found.theta[self.objective.beta])

        at_x = None if central else outputs(self.here)
        slopes = differences(lambda x: outputs(self._evaluate(x)), self.x, step, at_x)
        slopes = slopes.reshape(p, p + len(self.objective.model.beta))
        hessian = slopes[:, :p]
        self.curvature = positive(-_without_rounding(hessian) if central else -hessian)
        self._beta_slopes = slopes[:, p:].T
        # Rounding in an ill-conditioned precision matrix shows as a lack of symmetry.
        sd = np.sqrt(inverse(self.curvature + np.eye(p)).diagonal())
        self._noisy = (np.abs(hessian - hessian.T) * np.outer(sd, sd) > _ASYMMETRY).any(axis=1)

    def _assume(self, covariance: np.ndarray) -> None:
        """Take the curvature from the covariance of theta."""
        sd = np.sqrt(covariance.diagonal())
        if self.objective.profiled:
            sd[self.objective.beta] = 0
        known = np.flatnonzero(sd)
        correlation = covariance[np.ix_(known, known)] / np.outer(sd[known], sd[known])
        slopes = self.coordinates.jacobian(self.x)[known] / sd[known, None]
        self.curvature = positive(slopes.T @ np.linalg.pinv(correlation) @ slopes)
        self._beta_slopes = np.zeros((len(self.objective.model.beta), len(self.x)))
        self._noisy = np.zeros(len(self.x), bool)

    def _newton(self, radius: float) -> np.ndarray:
        """Return the Newton step within `radius`, for the coordinates not held by a bound."""
        free = ~self.coordinates.blocked(self.x, self.here.score)
        step = np.zeros(len(self.x))
        step[free] = bounded_step(self.curvature[np.ix_(free, free)], self.here.score[free], radius)
        return step

    def _step(self) -> None:
        """Try one step, and learn from it how far to trust the quadratic model."""
        self._steps += 1
        step = self.coordinates.clip(self.x + self._newton(self._radius)) - self.x
        length = float(np.linalg.norm(step))
        promised = step @ (self.here.score - self.curvature @ step / 2)
        try:
            there = self._evaluate(self.x + step)
        except np.linalg.LinAlgError:
            self._radius = length / 4
            return
        gained = there.value - self.here.value
        if gained <= _POOR * promised:
            self._radius = length / 3
        elif gained > _GOOD * promised:
            self._radius = min(max(self._radius, 2 * length), _LONGEST_STEP)
        if gained > -abs(promised):  # a worse fall tells of a cliff, not of the curvature here
            self.curvature = bfgs_update(self.curvature, step, self.here.score - there.score)
        if gained > 0:
            self.x = self.x + step
            self.here = there
            self._path.append((self.x, there.theta[self.objective.beta]))

    def is_near(self, other: "Climb") -> bool:
        """Return whether this climb is so close to `other` that both are on one hill."""
        distance = np.abs(other.coordinates.locate(self.theta) - other.x)
        return bool(distance.max(initial=0) < _SAME_HILL)

    def ascend(self, tolerance: float, known: Sequence["Climb"] = ()) -> "Climb":
        """Climb until less than `tolerance` is left to gain, or a higher `known` climb is near."""
        while self._can_gain(tolerance) and not self._has_joined(known):
            self._step()
        return self

    def _can_gain(self, tolerance: float) -> bool:
        if self._steps >= MAX_STEPS or self._radius < _SHORTEST_STEP:
            return False
        return bool(self._newton(FULL_STEP) @ self.here.score / 2 >= tolerance)

    def _has_joined(self, known: Sequence["Climb"]) -> bool:
        return any(other.value >= self.value and self.is_near(other) for other in known)

    def errors(self) -> np.ndarray:
        """Return the standard error of each coordinate, by the curvature known so far."""
        return np.sqrt(inverse(self.curvature).diagonal())

    def finish(self, errors: bool = True) -> Maximum:
        """Climb to the top and, for the standard `errors`, measure the curvature there."""
        self.ascend(EXACT)
        while errors:
            measured_at = self.x
            self._measure(_CENTRAL, central=True)
            if self._noisy.any():
                self._measure(_COARSE, central=True)
            measured = self.curvature
            self._radius = max(self._radius, _CENTRAL)
            self.ascend(EXACT)
            if np.linalg.norm(self.x - measured_at) < _CENTRAL:
                if np.linalg.norm(self._newton(FULL_STEP)) < _CENTRAL:
                    self._step()  # with a measured curvature, one more step doubles the digits
                self.curvature = measured  # updates over such short steps learn only rounding
                break
        return Maximum(self.value, self._estimate())

    def _estimate(self) -> Estimate:
        covariance = inverse(self.curvature)
        unsettled = self._noisy | (np.abs(self._newton(FULL_STEP)) > _SETTLED * self.errors())
        path, betas = zip(*self._path, strict=True)
        found = self.coordinates.estimate(list(path), covariance, unsettled, np.zeros(len(self.x)))
        if self.objective.profiled:
            beta = self.objective.beta
            found.theta[beta] = betas[-1]
            found.trace[:, beta] = betas
            slopes = self.coordinates.jacobian(self.x)
            slopes[beta] = self._beta_slopes
            found.covariance[:] = slopes @ covariance @ slopes.T
            found.covariance[beta, beta] += self._beta_covariance()
        return self.coordinates.reported(found)

    def _beta_covariance(self) -> np.ndarray:
        """Return the covariance of the fixed effects, given the other parameters."""
        return beta_covariance(self.objective.system, self.theta)

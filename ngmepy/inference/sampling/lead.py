"""The first steps of a fit, for an optimiser that the user has named."""

import numpy as np

from ngmepy.inference.newton import inverse, positive
from ngmepy.inference.optimizers import Optimizer
from ngmepy.inference.sampling.information import RIDGE, measure
from ngmepy.inference.sampling.pairs import PAIRS
from ngmepy.inference.sampling.scores import N_CHAINS
from ngmepy.inference.sampling.stochastic import StochasticFit

_MOST_STEPS = 30  # a first-order method that is still far off by then would need hundreds
_WINDOW = 6  # steps between two measurements of the curvature
_SETTLING = 2  # sweeps before a pair of chains shows the difference between its points
_FIRST_CURVATURE = 100.0  # a guess that only spaces the first pairs of chains
_ARRIVED = 3.0  # standard errors from the maximum, which one Newton step covers


class Lead:
    """Lets an optimiser move a fit. It is the `Search` that the optimiser sees.

    Each step averages the score over about `sweeps` sweeps, of all the chains together.
    """

    def __init__(self, fit: StochasticFit, sweeps: int) -> None:
        self._fit = fit
        self._sweeps = -(-sweeps // N_CHAINS)
        self.n = len(fit.coordinates.model.observed)
        self.x = fit.x
        self.score = np.zeros(len(self.x))
        self.curvature = _FIRST_CURVATURE * np.eye(len(self.x))

    def secant(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the last step, and the fall in the score over it."""
        fit = self._fit
        found = fit.scores.between(np.array([fit.trace[-2:]] * PAIRS), _SETTLING, 1, fit.rng)
        return fit.x - fit.trace[-2], (found[:, 0] - found[:, 1]).mean(axis=0)

    def follow(self, optimizer: Optimizer) -> None:
        """Take the optimiser's steps until Newton's can take over."""
        fit = self._fit
        steps = optimizer.steps(self)
        for count in range(min(_MOST_STEPS, fit.steps_left)):
            if count % _WINDOW:
                self.score = fit.scores.at(fit.x, 0, self._sweeps, fit.rng).mean(axis=0)
            else:
                found = measure(fit.scores, fit.x, self.curvature, _SETTLING, _SETTLING, fit.rng)
                self.score = found.scores.mean(axis=0)
                self.curvature = positive(found.information) + RIDGE * np.eye(len(self.x))
                covariance = inverse(self.curvature)
                distance = abs(covariance @ self.score) / np.sqrt(covariance.diagonal())
                if count and distance.max() < _ARRIVED:
                    return
            fit.move(next(steps), f"a step of {type(optimizer).__name__}")
            self.x = fit.x

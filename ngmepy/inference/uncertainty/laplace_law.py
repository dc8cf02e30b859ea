"""The law of the fields and the fixed effects given counts, proportions or densities.

It is the normal law of the Laplace approximation, moved from the mode to the mean. With H the
Hessian, l the log density of each row and v the variance of its eta, the move is

    H^-1 A' (l''' v / 2),

which makes the expected gradient of the log posterior 0 to first order. It is the term by which
the fully exponential approximation of a mean differs from the mode (Tierney, Kass and Kadane 1989,
JASA 84).
"""

from functools import cached_property

import numpy as np

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.laplace import approximation
from ngmepy.inference.uncertainty.chain import Sample
from ngmepy.inference.uncertainty.normal_law import Effects, NormalLaw
from ngmepy.model.point import Point
from ngmepy.model.system import System

_LEAST_WEIGHT = 1e-12  # of a row, beside the mean of the others: it stands for 0, and can divide


def _best_fit(
    system: System, least_squares: FixedEffectsFit | None, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and the change in beta that fit `target`; beta stays without `least_squares`."""
    if least_squares is None:
        return system.gram.regress(target), np.zeros(len(system.model.beta))
    return least_squares.solve(target)


class LaplaceLaw(NormalLaw):
    """The `NormalLaw` that approximates the posterior of a model with a family of responses."""

    def __init__(self, system: System, theta: np.ndarray, flat_effects: bool) -> None:
        super().__init__(system, theta, flat_effects)
        self._found = approximation(system).mode(theta)
        self.point = self._found.point
        self.weight = self._found.weight
        self._x = self._found.x
        self._least_squares = None
        if flat_effects:
            self._least_squares = FixedEffectsFit(self.point, self.weight)
            self._root = self._least_squares.root()

    @cached_property
    def centre(self) -> tuple[np.ndarray, np.ndarray]:
        """The means of x and of beta."""
        rows = self.system.data
        variances = (self._row_variances + self._variances_from_beta())[rows]
        weight = self.weight[rows]
        pull = self._found.third * variances / 2
        target = self._found.target.copy()
        target[rows] -= np.divide(pull, weight, out=np.zeros(len(pull)), where=weight != 0)
        x, change = _best_fit(self.system, self._least_squares, target)
        return x, self.point.theta[self._beta_at] + change

    @property
    def mean(self) -> Effects:
        """The posterior mean."""
        x, beta = self.centre
        return Effects(self._field(x), beta)

    def change(self, step: np.ndarray) -> Effects:
        """Return the change in the mode over a short `step`, which includes that in beta."""
        system = self.system
        moved = Point(system, self.point.theta + step)
        B = system.pattern.matrix(moved.state.B)
        target = self._found.target + (moved.state.d - self.point.state.d)
        pull = self.weight * (target - B @ self._x)
        response = system.response
        assert response is not None
        for sign, point in (1, self.point), (-1, moved):  # the family's own parameters move too
            pull[system.data] += sign * response.derivatives(self._found.eta, point.values).first
        return self._moved(moved, self._x + system.gram.solve(pull @ B), np.zeros(len(self._root)))


class LaplaceChain:
    """Draws from the `LaplaceLaw`: its mean, plus the fit to noise of variance 1 / weight.

    A row whose log density is convex has a negative weight, which no noise can match. Such rows
    enter through auxiliary normal variables about the last draw. That is a Gibbs sampler, whose
    draws are independent if there are no such rows.
    """

    def __init__(self, system: System, flat_effects: bool, rng: np.random.Generator) -> None:
        self._system = system
        self._flat_effects = flat_effects
        self._rng = rng

    def move_to(self, theta: np.ndarray) -> None:
        """Go on at these parameters."""
        law = LaplaceLaw(self._system, theta, self._flat_effects)
        self._point = law.point
        self._x, self._beta = law.centre
        least = _LEAST_WEIGHT * np.abs(law.weight[self._system.data]).mean()
        self._weight = np.maximum(law.weight, least)
        self._convex = np.flatnonzero(law.weight < 0)
        self._deficit = -law.weight[self._convex]
        self._residuals = np.zeros(len(self._convex))
        self._least_squares = None
        if self._flat_effects:
            self._least_squares = FixedEffectsFit(law.point, self._weight)
        else:
            self._system.gram.factorize(law.point.state.B, self._weight)

    def skip(self, sweeps: int) -> None:
        """Make some sweeps and keep nothing, unless the draws are independent."""
        for _ in range(sweeps if len(self._convex) else 0):
            self.draw()

    def draw(self) -> Sample:
        """Return the next draw."""
        system = self._system
        pull = np.sqrt(self._weight) * self._rng.standard_normal(len(self._weight))
        auxiliary = self._rng.normal(self._deficit * self._residuals, np.sqrt(self._deficit))
        pull[self._convex] += auxiliary
        x, change = _best_fit(system, self._least_squares, pull / self._weight)
        if len(self._convex):
            residuals = system.gram.multiply(x) - self._point.along(system.X @ change)
            self._residuals = residuals[self._convex]
        return Sample(self._beta + change, self._x + x, self._x + x, np.zeros(0))

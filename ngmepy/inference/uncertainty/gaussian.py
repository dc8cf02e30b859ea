"""The exact law of the fields and the fixed effects of a Gaussian model, given the data."""

import numpy as np

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.uncertainty.normal_law import Effects, NormalLaw
from ngmepy.model.point import Point
from ngmepy.model.system import System


class GaussianLaw(NormalLaw):
    """The `NormalLaw` of a Gaussian model, which is exact."""

    def __init__(self, system: System, theta: np.ndarray, flat_effects: bool) -> None:
        super().__init__(system, theta, flat_effects)
        self.point = point = Point(system, theta)
        self.weight = self._row_weights(point)
        if flat_effects:
            least_squares = FixedEffectsFit(point, self.weight)
            self._x, change = least_squares.solve(point.state.d)
            point.move_beta(change)
            self._root = least_squares.root()
        else:
            system.gram.factorize(point.state.B, self.weight)
            self._x = system.gram.regress(point.state.d)

    def _row_weights(self, point: Point) -> np.ndarray:
        weight = 1 / (1 + point.state.nugget)
        weight[self.system.targets] = 0
        return weight

    def change(self, step: np.ndarray) -> Effects:
        """Return the change in the mode over a short `step`; any flat beta stays at its best."""
        system = self.system
        moved = Point(system, self.point.theta + step)
        B = system.pattern.matrix(moved.state.B)
        pull = self._row_weights(moved) * (moved.state.d - B @ self._x)
        given_beta = system.gram.solve(pull @ B)
        relieved = self.weight * system.gram.multiply(given_beta)
        beta_score = self.point.beta_score(relieved) - moved.beta_score(pull)
        change = self._root @ (beta_score @ self._root)
        return self._moved(moved, self._x + given_beta + self._following(change)[1], change)

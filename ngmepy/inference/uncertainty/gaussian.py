"""The exact law of the fields and the fixed effects of a Gaussian model, given the data."""

import numpy as np

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.uncertainty.normal_law import Effects, NormalLaw
from ngmepy.model.point import Point
from ngmepy.model.system import System

_ROUNDING = 1e-7  # what is left of 1 - leverage in a row that alone determines a fixed effect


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

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each response's error and variance given all the others, and whether they exist.

        With l a row's leverage, they are its residual and its noise variance, each over 1 - l.
        The measurement errors must be independent.
        """
        gram = self.system.gram
        rows = self.system.data
        residual = (gram.multiply(self._x) - self.point.state.d)[rows]
        given_beta = 1 - self._row_variances[rows]
        spare = given_beta - self._variances_from_beta()[rows]
        predictable = spare >= np.minimum(_ROUNDING * given_beta, given_beta)
        if self.system.levels is not None:
            predictable &= ~self.system.levels.sole_rows()
        spare = spare.clip(np.finfo(float).eps)
        scale = self.point.scale[rows]
        return residual / scale / spare, 1 / scale**2 / spare, predictable

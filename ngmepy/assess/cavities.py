"""The law of each response given all the others, where the rows are normal with known weights.

With l a row's leverage, its error is its residual over 1 - l, and its variance is that of its
noise over 1 - l. One selected inverse gives all the leverages.
"""

from collections.abc import Iterator

import numpy as np

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.model.point import Point

_ROUNDING = 1e-7  # what is left of 1 - leverage in a row that alone determines a fixed effect


class Cavities:
    """The data rows of the standard form, each taken out in turn.

    It is valid until the system of `point` is factorised again.

    Parameters
    ----------
    point : Point
    weight : ndarray
        The inverse variance of each row.
    flat_effects : bool
        Whether the fixed effects are integrated out.

    Attributes
    ----------
    variances : ndarray
        That of each data row's B x - d, given all the rows.
    predictable : ndarray of bool
        False for a row that alone determines a fixed effect.
    """

    def __init__(self, point: Point, weight: np.ndarray, flat_effects: bool) -> None:
        system = point.system
        self._point = point
        self._weight = weight
        self._least_squares = FixedEffectsFit(point, weight) if flat_effects else None
        if not flat_effects:
            system.gram.factorize(point.state.B, weight)
        # A correlated response also enters the whitened row of its partner, with this factor.
        self._carried = -point.rho / np.sqrt(1 - point.rho**2)

        cross, variances = system.gram.covariances()
        self._precision = self._gathered(weight, power=2)
        explained = self._gathered(weight**2 * variances, power=2)
        explained[system.measurement.pairs[0]] += self._through_partners(cross)
        given_beta = self._precision - explained
        for loading in self._loadings():
            variances += loading**2
            explained += self._gathered(weight * loading) ** 2
        self.variances = variances[system.data]
        left = self._precision - explained
        self.predictable = left >= np.minimum(_ROUNDING * given_beta, given_beta)
        self.predictable |= self._precision <= 0  # such a row determines nothing
        share = np.divide(left, self._precision, out=np.ones(len(left)), where=self._precision != 0)
        self._spare = share.clip(np.finfo(float).eps)  # 1 - leverage

    def _gathered(self, by_row: np.ndarray, power: int = 1) -> np.ndarray:
        """Return for each response the sum over the rows that it enters, times its factors."""
        system = self._point.system
        total = by_row[system.data].copy()
        first, second = system.measurement.pairs
        total[first] += self._carried**power * total[second]
        return total

    def _through_partners(self, cross: np.ndarray) -> np.ndarray:
        """Return what the covariance of its two rows adds for the first response of each pair."""
        system = self._point.system
        first, second = system.pair_rows
        left, right = system.pair_entries
        products = self._point.state.B[left] * cross[right]
        between = np.bincount(system.pattern.rows[left], products, len(self._weight))[first]
        return 2 * self._carried * self._weight[first] * self._weight[second] * between

    def _loadings(self) -> Iterator[np.ndarray]:
        """Yield how B x - d moves with each independent standard normal part of beta."""
        if self._least_squares is None:
            return
        system = self._point.system
        for change in self._least_squares.root().T:
            in_d = self._point.along(system.X @ change)
            yield system.gram.multiply(system.gram.regress(in_d)) - in_d

    def _residuals(self, target: np.ndarray) -> np.ndarray:
        point = self._point
        gram = point.system.gram
        if self._least_squares is None:
            return gram.multiply(gram.regress(target)) - target
        x, change = self._least_squares.solve(target)
        return gram.multiply(x) - target - point.along(point.system.X @ change)

    def responses(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each response's error and variance, if B x is `target` plus noise."""
        point = self._point
        scale = point.scale[point.system.data] / point.gain
        scale[point.system.measurement.pairs[1]] /= np.sqrt(1 - point.rho**2)
        precision = self._precision * self._spare
        pull = self._gathered(self._weight * self._residuals(target))
        return pull / precision / scale, 1 / (precision * scale**2)

    def rows(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the variance of each data row's B x - `target`, without that row.

        The rows must be independent.
        """
        residuals = self._residuals(target)[self._point.system.data]
        return residuals / self._spare, self.variances / self._spare

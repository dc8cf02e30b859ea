"""Expectation propagation, which corrects the Laplace approximation where that is biased.

Laplace's method matches the curvature of each row's density at the mode. This one matches the mean
and the variance of eta instead (Minka 2001, Uncertainty in Artificial Intelligence 17). Both leave
a normal law for the fields. Its likelihood is stationary in the sites, so its gradient is that of
the normal model with the sites held.
"""

from functools import cached_property

import numpy as np

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.exact.likelihood import Likelihood
from ngmepy.inference.laplace.likelihood import Laplace, adjoint, log_normal_constant
from ngmepy.inference.laplace.mode import (
    CONVERGED,
    Memory,
    Mode,
    row_weights,
    times,
    transposed_times,
)
from ngmepy.inference.laplace.sites import Match, Matcher, Sites
from ngmepy.model.point import Point
from ngmepy.model.system import System

_MOST_SWEEPS = 200  # most fits need 3 to 10
_LEAST_DAMPING = 1 / 16  # a smaller share of each update would not settle in that many
_ROUNDING = 1e-6  # a mismatch this small that no longer falls is the rounding of the variances


class Propagation(Laplace):
    """The approximation for one system. Its `Mode` holds the mean, which is also the mode.

    The sweeps end when the squared mismatch of the moments is below `tolerance`.
    """

    def __init__(self, system: System, memory: Memory, tolerance: float = CONVERGED) -> None:
        super().__init__(system, memory)
        self._tolerance = tolerance

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.system)

    def mode(self, theta: np.ndarray, profile: bool = False) -> Mode:
        """Return the mean of x; with `profile`, at the best beta."""
        return self._propagate(theta, profile)[0]

    def likelihood(
        self,
        theta: np.ndarray,
        profile: bool = False,
        score: bool = True,
        tilt: np.ndarray | None = None,
    ) -> Likelihood:
        """Evaluate the log-likelihood; see `Laplace`. The profile is exact, and needs no tilt."""
        system = self.system
        mode, match, (cross, variance) = self._propagate(theta, profile)
        point = mode.point
        normaliser, normaliser_slopes = self._response.normaliser(point.values)
        squares = mode.pull * mode.residuals
        squares[system.data] = 0
        value = match.log_ratio + normaliser.sum() - squares.sum() / 2 + log_normal_constant(point)
        if not score:
            return Likelihood(value, np.zeros(0), point.theta, mode.least_squares)
        at_rest = np.zeros(len(mode.x)), np.zeros(len(mode.pull))
        gradient = point.score(adjoint(mode, mode.pull, cross, variance, *at_rest))
        for block, own, rest in zip(
            self._response.blocks.values(), match.slopes, normaliser_slopes, strict=True
        ):
            gradient[system.model.at[block]] = own + rest.sum()
        return Likelihood(value, gradient, point.theta, mode.least_squares)

    def _propagate(
        self, theta: np.ndarray, profile: bool
    ) -> tuple[Mode, Match, tuple[np.ndarray, np.ndarray]]:
        """Return the fixed point: from the last sites or, failing that, from Laplace's."""
        with np.errstate(all="ignore"):  # sweeps that overflow are given up
            if self._memory.sites is not None:
                try:
                    return self._sweeps(Point(self.system, theta), self._memory.sites, profile, 1)
                except np.linalg.LinAlgError:
                    pass
            mode = super().mode(theta, profile)
            self._last = None  # the sweeps overwrite its factor, and move its point
            data = self.system.data
            sites = Sites(mode.eta, mode.pull[data], mode.weight[data])
            return self._sweeps(mode.point, sites, profile, _LEAST_DAMPING)

    def _sweeps(
        self, point: Point, sites: Sites, profile: bool, least_damping: float
    ) -> tuple[Mode, Match, tuple[np.ndarray, np.ndarray]]:
        """Update all the sites at once until they settle, by a smaller share if they do not."""
        data = self.system.data
        least_weight = _ROUNDING * self._response.typical_slope() ** 2
        damping = 1.0
        previous = np.inf
        for _ in range(_MOST_SWEEPS):
            mode = self._normal_law(point, sites, profile)
            covariances = self.system.gram.covariances()
            variance = covariances[1][data]
            sites = sites.about(mode.eta)
            match = self._matcher(sites, variance, point.values)
            by_pull = match.sites.about(mode.eta).pull - sites.pull
            by_weight = match.sites.weight - sites.weight
            # A row's pull scatters by the root of its weight.
            mismatch = by_pull**2 @ (1 / (np.abs(sites.weight) + least_weight))
            mismatch += ((variance * by_weight) ** 2).sum()
            if mismatch < self._tolerance or previous <= mismatch < _ROUNDING:
                self._memory.sites = sites
                return mode, match, covariances
            if not mismatch < previous:
                damping /= 2
            if damping < least_damping or not np.isfinite(mismatch):
                break
            previous = mismatch
            sites = Sites(
                mode.eta, sites.pull + damping * by_pull, sites.weight + damping * by_weight
            )
        raise np.linalg.LinAlgError("expectation propagation does not settle")

    def _normal_law(self, point: Point, sites: Sites, profile: bool) -> Mode:
        """Factorise the model with these `sites`, and return its mean; `profile` moves `point`."""
        system = self.system
        data = system.data
        weight = row_weights(point, sites.weight)

        def pull_at(residuals: np.ndarray) -> np.ndarray:
            pull = weight * residuals
            pull[data] = sites.about(self._response.linear_y - residuals[data]).pull
            return pull

        at_zero = pull_at(-point.state.d)
        by_x = -transposed_times(point, at_zero)
        least_squares = None
        if profile:
            least_squares = FixedEffectsFit(point, weight)
            x, change = least_squares.newton(by_x, system.X_transposed @ at_zero[data])
            point.move_beta(change)
        else:
            system.gram.factorize(point.state.B, weight)
            x = system.gram.solve(by_x)
        residuals = times(point, x) - point.state.d
        eta = self._response.linear_y - residuals[data]
        third = np.zeros(len(eta))
        return Mode(point, x, eta, third, weight, pull_at(residuals), residuals, least_squares)

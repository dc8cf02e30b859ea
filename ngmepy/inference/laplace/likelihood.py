"""The Laplace approximation to the likelihood, and its gradient.

With f the joint log density, x its mode and P = B' diag(weight) B its curvature there,

    log p(y) = f(x) - log det(P) / 2 + log-Jacobian.

The weights move with the mode, so the determinant has a gradient s = -c d3 / 2 in the rows of the
data, where c is the variance of eta and d3 the third derivative of the log density. One solve,
u = P^-1 B' s, carries it through the mode to every parameter at once (Skaug and Fournier 2006,
Computational Statistics and Data Analysis 51).
"""

import numpy as np

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.exact.likelihood import Likelihood
from ngmepy.inference.laplace.mode import Memory, Mode, ModeSearch, times, transposed_times
from ngmepy.model.point import Point, State
from ngmepy.model.system import System


class Laplace:
    """The approximation for one system. Each evaluation starts from the mode and factor before."""

    def __init__(self, system: System, memory: Memory) -> None:
        assert system.response is not None
        self.system = system
        self._response = system.response
        self._memory = memory
        self._last: Mode | None = None

    def _search(
        self, theta: np.ndarray, profile: bool, tilt: np.ndarray | None
    ) -> tuple[ModeSearch, Mode]:
        if profile and tilt is None:
            tilt = np.zeros(len(self.system.model.beta))
        search = ModeSearch(self.system, theta, tilt if profile else None)
        last = self._last
        self._last = None  # a failure leaves no factor to use again
        with np.errstate(all="ignore"):  # a step that overflows is taken back
            self._last = search.run(self._memory, last)
        return search, self._last

    def mode(self, theta: np.ndarray, profile: bool = False) -> Mode:
        """Return the mode of x or, with `profile`, that of x and beta together."""
        return self._search(theta, profile, None)[1]

    def least_squares(self, theta: np.ndarray) -> FixedEffectsFit:
        """Return the fit of the fixed effects in the working normal model at `theta`."""
        mode = self._last
        if mode is None or not np.array_equal(mode.point.theta, theta):
            mode = self.mode(theta)
        return mode.least_squares or FixedEffectsFit(mode.point, mode.weight)

    def likelihood(
        self,
        theta: np.ndarray,
        profile: bool = False,
        score: bool = True,
        tilt: np.ndarray | None = None,
    ) -> Likelihood:
        """Evaluate the log-likelihood.

        Parameters
        ----------
        theta : ndarray
        profile : bool
            First move beta to its joint mode with x. The gradient then includes that movement.
        score : bool
            False saves the selected inverse, and leaves the gradient empty.
        tilt : ndarray, optional
            A gradient in beta that is added in finding the joint mode. It stands for that of the
            determinant, so adding `Likelihood.beta_score` to it brings beta nearer to its best.

        Returns
        -------
        Likelihood
        """
        system = self.system
        search, mode = self._search(theta, profile, tilt)
        point = mode.point
        normaliser, normaliser_slopes = self._response.normaliser(point.values)
        value = search.here.value + normaliser.sum() + log_normal_constant(point)
        if not score:
            return Likelihood(value, np.zeros(0), point.theta, mode.least_squares)

        cross, variance = system.gram.covariances()
        of_eta = variance[system.data]
        # The factor is one small step behind the mode.
        value += of_eta @ (search.here.density.second + mode.weight[system.data]) / 2
        direct = np.zeros(len(variance))
        direct[system.data] = -of_eta * mode.third / 2
        u, in_rows, beta_score, shortfall = self._through_mode(mode, direct)

        by_d = mode.pull - direct + mode.weight * in_rows
        gradient = point.score(adjoint(mode, by_d, cross, variance, u, in_rows))
        slopes = self._response.slopes(mode.eta, point.values)
        for block, own, rest in zip(
            self._response.blocks.values(), slopes, normaliser_slopes, strict=True
        ):
            in_mode = of_eta @ own[2] / 2 - in_rows[system.data] @ own[1]
            gradient[system.model.at[block]] = (own[0] + rest).sum() + in_mode
        return Likelihood(value, gradient, point.theta, mode.least_squares, beta_score, shortfall)

    def _through_mode(
        self, mode: Mode, direct: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, float]:
        """Return u and its change in B x - d, then any gradient left in beta and its worth."""
        system = self.system
        by_x = transposed_times(mode.point, direct)
        u = system.gram.solve(by_x)
        in_rows = times(mode.point, u)
        if mode.least_squares is None:
            return u, in_rows, None, 0.0
        by_d = mode.pull - direct + mode.weight * in_rows
        beta_score = system.X_transposed @ by_d[system.data]
        following, change = mode.least_squares.newton(np.zeros(len(u)), beta_score)
        in_rows += times(mode.point, following)
        in_rows[system.data] -= system.X @ change
        return u + following, in_rows, beta_score, change @ beta_score / 2


def log_normal_constant(point: Point) -> float:
    """Return what integrating x out adds to the log density at its mode, given the factor."""
    logdet = point.system.gram.logdet() + np.log1p(point.state.nugget).sum()
    return point.log_jacobian - logdet / 2


def adjoint(
    mode: Mode,
    by_d: np.ndarray,
    cross: np.ndarray,
    variance: np.ndarray,
    u: np.ndarray,
    in_rows: np.ndarray,
) -> State:
    """Return the gradient in the standard form, given that in d and `Gram.covariances`."""
    system = mode.point.system
    rows = system.pattern.rows
    cols = system.pattern.cols
    weight = mode.weight
    by_B = by_d.take(rows) * mode.x.take(cols)
    by_B += mode.pull.take(rows) * u.take(cols)
    by_B += weight.take(rows) * cross
    by_nugget = (mode.pull**2 - weight * (1 - weight * variance)) / 2 + in_rows * weight * mode.pull
    return State(-by_B, by_d, np.zeros(len(by_d)), by_nugget, np.zeros(system.mixing.size))

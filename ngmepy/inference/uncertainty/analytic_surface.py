"""The log posterior of a model whose likelihood can be computed, with its gradient."""

import contextlib
from collections.abc import Callable

import numpy as np
import scipy  # its parts load on first use

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.exact.likelihood import Likelihood, likelihood
from ngmepy.inference.newton import positive
from ngmepy.inference.standardised import Estimate, entries
from ngmepy.inference.uncertainty.gaussian import GaussianLaw
from ngmepy.inference.uncertainty.normal_law import NormalLaw
from ngmepy.inference.uncertainty.surface import Spot, Surface, has_flat_effects
from ngmepy.model.model import Model
from ngmepy.model.point import Point

_DIFFERENCE = 1e-3  # in large steps: well above rounding, and the surface is smooth on this scale
_SEARCH_REACH = 3.0  # large steps: a scale 20 times smaller is as good as 0
_MOST_SEARCH_STEPS = 25  # it takes 4 to 15
_SETTLED = 1e-3  # a step that lengthens an interval by a smaller share ends the search
_SAME_DIGITS = 7  # spots that agree to these differ only by rounding
_NO_ROOM = 1e3  # stands for an infinite fall in the likelihood, which SLSQP cannot take


def _shifted(x: np.ndarray, k: int | np.integer) -> np.ndarray:
    return x + _DIFFERENCE * (np.arange(len(x)) == k)


class AnalyticSurface(Surface):
    """The restricted likelihood and the priors.

    Integrating the fixed effects out adds -log det(X' Sigma^-1 X) / 2 to the likelihood at their
    best values. Nothing here is random, so the `seed` that a surface is given has no effect.
    """

    law: type[NormalLaw]
    tolerance = 0.02  # a gain this small is a fifth of a standard error away
    faint_power = 0.2  # it costs the likelihood 0.1 where a scale belongs at 0

    def __init__(
        self, model: Model, estimate: Estimate, unit_free: bool, held: np.ndarray | None = None
    ) -> None:
        super().__init__(model, estimate, unit_free, held)
        self._visited: dict[bytes, tuple[float, np.ndarray]] = {}

    def _likelihood(self, theta: np.ndarray, score: bool) -> Likelihood:
        """Return the likelihood, with a `least_squares` if the fixed effects have a flat prior."""
        raise NotImplementedError

    def _row_weights(self, point: Point) -> np.ndarray:
        """Return the weights of that `least_squares`."""
        raise NotImplementedError

    def _height(self, found: Likelihood) -> float:
        total = found.value + self.model.log_prior(found.theta)[0]
        if found.least_squares is not None:
            total -= found.least_squares.logdet() / 2
        return float(total)

    def value(self, x: np.ndarray) -> float:
        """Return the log posterior alone, or minus infinity where it cannot be computed."""
        try:
            total = self._height(self._likelihood(self.coordinates.theta(x), score=False))
        except np.linalg.LinAlgError:
            return -np.inf
        return total + float(self.log_prior(x)) if np.isfinite(total) else -np.inf

    def _restriction_score(self, x: np.ndarray, least_squares: FixedEffectsFit) -> np.ndarray:
        score = np.zeros(len(x))
        for k in np.flatnonzero(~self.integrated):
            moved = Point(self.system, self.coordinates.theta(_shifted(x, k)))
            score[k] = -least_squares.logdet_change(moved, self._row_weights(moved)) / 2
        return score / _DIFFERENCE

    def _without_weak_prior(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and the gradient at `x`.

        They are kept, since a range retraces the walk of its kappa, and a twin that of its leader.
        """
        key = x.round(_SAME_DIGITS).tobytes()
        if key not in self._visited:
            found = self._likelihood(self.coordinates.theta(x), score=True)
            by_theta = found.score + self.model.log_prior(found.theta)[1]
            score = by_theta @ self.coordinates.jacobian(x)
            value = self._height(found)
            if found.least_squares is not None:
                score += self._restriction_score(x, found.least_squares)
            self._visited[key] = value, score
        return self._visited[key]

    def visit(self, x: np.ndarray, last: Spot | None) -> Spot:
        """Return the spot at `x`."""
        value, score = self._without_weak_prior(x)
        if not np.isfinite([value, *score]).all():
            raise np.linalg.LinAlgError("the likelihood is not finite")
        value += float(self.log_prior(x))
        return Spot(x, value, score + self._prior_score(x), np.zeros((0, len(x))))

    def furthest(
        self,
        function: Callable[[np.ndarray], float],
        gradient: Callable[[np.ndarray], np.ndarray],
        start: np.ndarray,
        least: float,
    ) -> np.ndarray:
        """Return where `function` is largest, by sequential quadratic programming."""
        allowed = [start]

        def room(x: np.ndarray) -> float:
            found = self._without_weak_prior(x)[0] - least
            if found > -self.tolerance:
                allowed.append(x.copy())
            return found if found > -_NO_ROOM else -_NO_ROOM

        def room_gradient(x: np.ndarray) -> np.ndarray:
            return self._without_weak_prior(x)[1].copy()

        reach = _SEARCH_REACH * self.width
        with np.errstate(all="ignore"), contextlib.suppress(np.linalg.LinAlgError):
            scipy.optimize.minimize(
                lambda x: -function(x),
                start,
                jac=lambda x: -gradient(x),
                method="SLSQP",
                bounds=scipy.optimize.Bounds(
                    self.confined(start - reach), self.confined(start + reach)
                ),
                constraints={"type": "ineq", "fun": room, "jac": room_gradient},
                options={"ftol": _SETTLED, "maxiter": _MOST_SEARCH_STEPS},
            )
        return max(allowed, key=function)

    def measured_curvature(self, spot: Spot, guide: np.ndarray) -> np.ndarray:
        """Return minus the differences of the gradient.

        Among the fixed effects, which may be many, the curvature changes little and stays as it is.
        """
        curvature = guide.copy()
        for k in np.flatnonzero(~self.integrated):
            fall = spot.score - self.visit(_shifted(spot.x, k), spot).score
            curvature[k] = fall / _DIFFERENCE
            curvature[self.integrated, k] = curvature[k, self.integrated]
        return positive(curvature)


class ExactSurface(AnalyticSurface):
    """The surface of a Gaussian model. Fixed effects with a flat prior are no coordinates of it."""

    law = GaussianLaw

    def __init__(self, model: Model, estimate: Estimate, seed: int, unit_free: bool = True) -> None:
        self._profiled = has_flat_effects(model)
        held = entries(model, lambda block: block is model.beta and self._profiled)
        super().__init__(model, estimate, unit_free, held)

    def _likelihood(self, theta: np.ndarray, score: bool) -> Likelihood:
        return likelihood(self.system, theta, self._profiled, score)

    def _row_weights(self, point: Point) -> np.ndarray:
        return 1 / (1 + point.state.nugget)

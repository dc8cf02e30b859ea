"""A climb of an approximate likelihood, in which the fixed effects have no closed form.

They are fitted with the fields, so their number costs as little as in a Gaussian model. That joint
mode overlooks their effect on the determinant. So the climb holds that effect as a constant slope,
the tilt, and corrects it whenever there is more to gain from that than from a step.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ngmepy.inference.exact.likelihood import Likelihood
from ngmepy.inference.laplace import approximation
from ngmepy.inference.newton import inverse, positive
from ngmepy.inference.search.climb import FULL_STEP, Climb, Maximum, Objective
from ngmepy.inference.search.components import is_random_intercept
from ngmepy.inference.search.gaussian import ROUGHLY, GaussianSearch, Terms, highest
from ngmepy.inference.search.start import MIDDLE, ROUGH, SMOOTH, Guesses
from ngmepy.inference.standardised import WEAK, Estimate
from ngmepy.model.system import System

_AT_TOP = 1e-6  # the log-likelihood left to gain at the end, 0.0014 standard errors away
_STILL_VALID = 0.01  # large steps, within which a measured curvature is kept
_SETTLED = 1e-3  # a shortfall this large is 0.05 standard errors
_USUAL_TILTS = 8  # each leaves under a tenth of the shortfall, unless the fields are very wide
_MOST_TILTS = 100  # for fixed effects that are too many to become coordinates instead
_LEAST_SHARE = 0.1  # of a correction to the tilt; less shows that only rounding is left
_FINE = 0.01  # standard errors: the step of a forward difference
_LONGEST_FINE = 1e-3  # and its limit in large steps, where the standard error is large
_COARSENING = 30.0  # the factor on those steps for a second try, by central differences
_ASYMMETRY = 0.03  # of the curvature, as a correlation, above which it is put down to rounding
_JUST_BELOW = 0.25  # in log-likelihood
_ALIGNED = 0.7  # the cosine of about 45 degrees
_NO_SCATTER = 0.01  # the share of the variance that is then left to the response
_MOST_MEASURED = 50  # fixed effects; each costs an evaluation, so more keep the working curvature


class LaplaceObjective(Objective):
    """The approximate log-likelihood plus the log prior; see `Objective`."""

    def __init__(
        self,
        system: System,
        held: np.ndarray | None = None,
        tick: Callable[[], object] = lambda: None,
        profile: bool = True,
    ) -> None:
        super().__init__(system, held, tick, profile)
        self.approximation = approximation(system)

    def climb(
        self,
        start: np.ndarray,
        held: np.ndarray | None = None,
        covariance: np.ndarray | None = None,
    ) -> "LaplaceClimb":
        return LaplaceClimb(self, start, held, covariance)

    def __call__(
        self, theta: np.ndarray, score: bool = True, tilt: np.ndarray | None = None
    ) -> Likelihood:
        evaluate = partial(self.approximation.likelihood, theta, self.profiled, score, tilt)
        return self._with_prior(evaluate)

    def as_given(self, theta: np.ndarray) -> Likelihood:
        """Return the value and the gradient with the fixed effects as they are in `theta`."""
        return self._with_prior(partial(self.approximation.likelihood, theta))


class LaplaceSearch(GaussianSearch):
    """The search among the maxima, which also tries a response with next to no scatter.

    Where the fields have a value for every observation, they can take over the scatter of a Gamma
    or beta response, or the extra variance of a negative binomial one. That is a hill of its own.
    """

    def _screened(self, guesses: Guesses, present: Terms) -> list[np.ndarray]:
        if len(present) == 1 and is_random_intercept(present[0]):
            # These starts differ only a little in one size, so comparing them gains nothing.
            return [guesses.at_level(level, present) for level in (MIDDLE, ROUGH, SMOOTH)]
        return super()._screened(guesses, present)

    def climbs(self) -> list[Climb]:
        found = super().climbs()
        model = self.model
        response = self.objective.system.response
        assert response is not None
        needs_scatter = response.family.edge(response.y).any() and not response.family.discrete
        is_free = any(block.free.any() for block in response.blocks.values())
        if is_free and not needs_scatter and model.size >= len(response.y):
            best = highest(found)
            present = tuple(model.latents)
            shapes = [{each: best.theta[model.operator_span(each)] for each in present}]
            if best.errors().max(initial=0) > WEAK:  # a climb cannot leave a shape at a boundary
                shapes.append({each: self.guesses.shape(each, MIDDLE) for each in present})
            for shape in shapes:
                self._climb(self.guesses.start(shape, _NO_SCATTER), present, found)
        return found


class LaplaceClimb(Climb):
    """A `Climb` that also corrects the tilt, and measures the curvature in the fixed effects."""

    objective: LaplaceObjective

    def __init__(
        self,
        objective: LaplaceObjective,
        start: np.ndarray,
        held: np.ndarray | None,
        covariance: np.ndarray | None,
    ) -> None:
        self._tilt = np.zeros(len(objective.model.beta))
        self._tilt_share = 1.0
        self._is_few = len(self._tilt) <= _MOST_MEASURED
        self._tilts_left = _USUAL_TILTS if self._is_few else _MOST_TILTS
        self._held = objective.held if held is None else objective.held | held
        self._beta_root: np.ndarray | None = None
        super().__init__(objective, start, held, covariance=covariance)

    def _evaluate(self, x: np.ndarray) -> Likelihood:
        return self._in_coordinates(self.objective(self.coordinates.theta(x), tilt=self._tilt), x)

    def _correct_tilt(self) -> None:
        """Try a better tilt, and take a smaller share of the correction next time if it fails."""
        assert self.here.beta_score is not None
        self._tilts_left -= 1
        before = self._tilt
        self._tilt = before + self._tilt_share * self.here.beta_score
        try:
            there = self._evaluate(self.x)
        except np.linalg.LinAlgError:
            there = self.here
        if there.value > self.here.value:
            self.here = there
            self._path[-1] = self.x, there.theta[self.objective.beta]
        else:
            self._tilt = before
            self._tilt_share /= 2

    def ascend(self, tolerance: float, known: Sequence[Climb] = ()) -> "LaplaceClimb":
        while not self._has_joined(known):
            can_tilt = self._tilt_share >= _LEAST_SHARE and self._tilts_left > 0
            shortfall = self.here.shortfall if can_tilt else 0.0
            if self._can_gain(max(tolerance, shortfall)):
                self._step()
            elif shortfall > tolerance:
                self._correct_tilt()
            else:
                break
        return self

    def _has_joined(self, known: Sequence[Climb]) -> bool:
        return super()._has_joined(known) or any(map(self._is_bound_for, known))

    def _is_bound_for(self, other: Climb) -> bool:
        """Whether this climb is just below `other`, heads for it, and expects to end no higher.

        On the way to a scale of 0, two climbs of one hill may never come near each other.
        """
        if not 0 <= other.value - self.value < _JUST_BELOW:
            return False
        step = self._newton(FULL_STEP)
        if self.value + step @ self.here.score / 2 + self.here.shortfall > other.value + ROUGHLY:
            return False
        way = self.coordinates.locate(other.theta) - self.x
        return bool(step @ way > _ALIGNED * np.linalg.norm(step) * np.linalg.norm(way))

    def finish(self, errors: bool = True) -> Maximum:
        self.ascend(_AT_TOP)
        if self.here.shortfall > _AT_TOP and self._is_few:
            return self._with_effects_as_coordinates().finish(errors)
        while errors:
            measured_at = self.x
            self._measure_jointly()
            measured = self.curvature
            self._radius = max(self._radius, _STILL_VALID)
            self.ascend(_AT_TOP)
            if np.linalg.norm(self.x - measured_at) < _STILL_VALID:
                self.curvature = measured
                break
        return Maximum(self.value, self._estimate())

    def _with_effects_as_coordinates(self) -> "LaplaceClimb":
        """Return a climb from here that needs no tilt."""
        held = self._held.copy()
        held[self.objective.beta] = False
        plain = LaplaceObjective(self.objective.system, held, self.objective.tick, profile=False)
        return plain.climb(self.theta)

    def _estimate(self) -> Estimate:
        found = super()._estimate()
        found.unsettled[self.objective.beta] |= self.here.shortfall > _SETTLED
        model = self.objective.model
        if model.response and "p" in model.response.blocks:
            # The unit of phi is that of y^(2 - p), so only its error given p is free of units.
            phi, p = (model.at[model.response.blocks[name]].start for name in ("phi", "p"))
            both = found.covariance[phi, phi] * found.covariance[p, p]
            if both > 0:
                found.relative_error[phi] *= np.sqrt(1 - found.covariance[phi, p] ** 2 / both)
        return found

    def _working_root(self) -> np.ndarray:
        """Return a root of the covariance of the fixed effects, in the working normal model."""
        if not self.objective.profiled:
            return np.zeros((len(self._tilt), 0))
        return self.objective.approximation.least_squares(self.theta).root(centred=False)

    def _beta_covariance(self) -> np.ndarray:
        root = self._working_root() if self._beta_root is None else self._beta_root
        return root @ root.T

    def _measure_jointly(self) -> None:
        """Difference the gradient in x and in beta, along axes that are nearly independent."""
        curvatures, axes = np.linalg.eigh(positive(self.curvature))
        in_x = axes * np.minimum(_FINE / np.sqrt(curvatures), _LONGEST_FINE)
        in_beta = _FINE * self._working_root()
        k = len(self.x)
        measured = k + in_beta.shape[1] * (in_beta.shape[1] <= _MOST_MEASURED)
        for central in False, True:
            along = _FINE**2 * np.eye(k + in_beta.shape[1])
            along[:measured] = self._differences(in_x, in_beta, measured, central)
            along[measured:, :k] = along[:k, measured:].T
            sizes = np.sqrt(np.abs(along.diagonal()) + _LONGEST_FINE**2)  # so that 0 is no divisor
            is_noisy = (np.abs(along - along.T) > _ASYMMETRY * np.outer(sizes, sizes)).any()
            if not is_noisy:
                break
        self._noisy = np.full(k, is_noisy)
        along = (along + along.T) / 2
        given_x = inverse(along[k:, k:] / _FINE**2) / _FINE**2
        following = -given_x @ along[k:, :k]
        to_axes = np.linalg.inv(in_x)
        self.curvature = positive(to_axes.T @ (along[:k, :k] + along[:k, k:] @ following) @ to_axes)
        self._beta_slopes = in_beta @ following @ to_axes
        self._beta_root = in_beta @ np.linalg.cholesky(given_x)

    def _differences(
        self, in_x: np.ndarray, in_beta: np.ndarray, count: int, central: bool
    ) -> np.ndarray:
        """Return the first `count` rows of minus the Hessian, in units of these steps."""
        k = len(self.x)
        beta = self.objective.beta

        def gradient(shares: np.ndarray) -> np.ndarray:
            x = self.x + in_x @ shares[:k]
            theta = self.coordinates.theta(x)
            if self.objective.profiled:
                theta[beta] = self.theta[beta] + in_beta @ shares[k:]
            score = self.objective.as_given(theta).score
            return np.append(score @ self.coordinates.jacobian(x) @ in_x, score[beta] @ in_beta)

        steps = np.eye(count, k + in_beta.shape[1])
        if central:
            falls = [gradient(-step) - gradient(step) for step in _COARSENING * steps]
            return np.reshape(falls, steps.shape) / (2 * _COARSENING)
        centre = gradient(np.zeros(steps.shape[1]))
        return np.reshape([centre - gradient(step) for step in steps], steps.shape)

"""The starts of a non-Gaussian fit.

Variances and correlations come from maxima of the Gaussian limit. That cannot tell which part has
the heavy tails, so where several could, there is a start for each.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ngmepy.inference.exact.likelihood import normal_likelihood
from ngmepy.inference.newton import FLAT
from ngmepy.inference.search.climb import Climb, Objective
from ngmepy.inference.search.gaussian import GaussianSearch
from ngmepy.inference.search.rotation import best_rotations, free_angle, negentropy, turned
from ngmepy.inference.search.start import (
    ROUGH,
    SMOOTH,
    Part,
    blocks_of,
    has_free_scale,
    has_users_start,
    scaled,
    shape_entries,
)
from ngmepy.inference.search.symmetry import exchangeable
from ngmepy.inference.standardised import (
    UNIDENTIFIED,
    Coordinates,
    Estimate,
    entries,
    fixed_entries,
)
from ngmepy.model.model import Model
from ngmepy.model.point import Point
from ngmepy.model.system import System

_TOLERANCE = 0.05  # of log-likelihood; the sampler's first steps move further than this
_SCALE_STIFFNESS = 4.0  # keeps a scale within a factor of about e^0.5, unless the data insist
_PLAUSIBLE = 8.0  # Gaussian maxima this far below the best may still win with the right noise
_OUT_OF_REACH = 10.0  # a full search of one Gaussian term adds less than this to a rough climb
_MOST_MAXIMA = 5  # of the Gaussian limit, that become starts
_NOTICEABLE = 1.0  # the loss of log-likelihood at which a part is large enough to be sampled
_MOST_DOUBLINGS = 40  # of a part that has vanished; they undo two climbs to the bound
_NEARLY_NORMAL = 3.0  # added to log nu; it leaves a twentieth of the excess kurtosis
_NORMAL = 12.0  # and this is as far as a fit may go
_ONE_SIDED = 3.0  # the t of a `Skew` at which sigma is a tenth of the noise's size


def _non_gaussian_parts(model: Model) -> list[Part]:
    parts: list[Part] = [each for each in model.latents if any(rows.law for rows in each.noises)]
    return [*parts, None] if model.measurement.law else parts


def is_contested(model: Model) -> bool:
    """Return whether parts of the model can take each other's roles."""
    return len(model.latents) > 1 or len(_non_gaussian_parts(model)) > 1


def _stiffness(coordinates: Coordinates) -> np.ndarray:
    scales = [np.any(block.shift) for block in coordinates.owners]
    return np.where(scales, _SCALE_STIFFNESS, 1.0)


def _distinct(climbs: list[Climb]) -> list[Climb]:
    """Return the climbs that are not near an earlier one."""
    kept: list[Climb] = []
    for climb in climbs:
        if not any(climb.is_near(other) for other in kept):
            kept.append(climb)
    return kept


class SampledStarts:
    """Makes the starts of a non-Gaussian fit from its Gaussian limit."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.model = system.model
        self._limit = Objective(system, shape_entries(self.model))
        self._search = GaussianSearch(self._limit)
        self._terms = tuple(self.model.latents)
        self.guesses = self._search.guesses

    def users(self) -> np.ndarray | None:
        """Return the user's values with the others fitted to them, if there are any that work."""
        model = self.model
        if not has_users_start(model):
            return None
        try:
            start = self._search.users_start()
            theta = self._settled(start, entries(model, lambda block: block.given)).theta
        except np.linalg.LinAlgError:
            return None
        if model.beta.given:
            theta[model.at[model.beta]] = model.beta.value
        return best_rotations(self.system, theta, keep_given=True)

    def own(self) -> Iterator[np.ndarray]:
        """Yield the starts that come from the data alone, the most promising first."""
        best, *others = (best_rotations(self.system, each.theta) for each in self._maxima)
        yield best
        yield from self._with_noises_traded(best)
        heavy = _non_gaussian_parts(self.model)
        if len(heavy) > 1:
            yield from (self._with_one_heavy(best, part) for part in heavy)
        yield from others

    @cached_property
    def _climbs(self) -> list[Climb]:
        return self._search.climbs()

    def can_be_normal(self) -> bool:
        """Return whether the Gaussian limit is nested in the model."""
        shapes = [rows.blocks["nu"] for rows in self.model.noises if rows.law]
        return all(block.free.all() and not block.priors for block in shapes)

    def limit_above(self, value: float) -> Climb | None:
        """Return the highest maximum of the Gaussian limit, if that is above `value`."""
        if len(self._terms) <= 1 and value > self._maxima[0].value + _OUT_OF_REACH:
            return None
        return max(
            (each for each in self._climbs if each.value > value),
            key=lambda each: each.value,
            default=None,
        )

    def nearly_normal(self, theta: np.ndarray) -> np.ndarray:
        """Return a start close to a point of the Gaussian limit."""
        return self._lightened(theta, _non_gaussian_parts(self.model), _NEARLY_NORMAL)

    def one_sided(self, found: Estimate) -> np.ndarray | None:
        """Return a start with nearly all of each skewed noise in its jumps, if that may be better.

        Without measurement noise, such a noise has a sharp edge. The likelihood then has a maximum
        of its own where the rows just clear that edge, which no climb from a smooth noise finds.
        """
        model = self.model
        sd = model.measurement.blocks["sigma"]
        is_precise = (found.relative_error[model.at[sd]] > UNIDENTIFIED).any()
        sees_jumps = len(model.observed) > model.n_rows / 2  # sums of many jumps have no edge
        if model.measurement.law or not (is_precise and sees_jumps):
            return None
        errors = np.sqrt(found.covariance.diagonal())
        theta = next(self.own())
        skews = [
            skew
            for skew in Coordinates(model, theta).skews
            if abs(found.theta[skew.mu]) > errors[skew.mu]
            and found.relative_error[skew.sigma] < UNIDENTIFIED
        ]
        for skew in skews:
            log_s = theta[skew.sigma] + np.log(np.cosh(skew.t(theta)))
            skew.set(theta, np.copysign(_ONE_SIDED, found.theta[skew.mu]), log_s)
        return theta if skews else None

    def at_limit(self, limit: Climb) -> Estimate:
        """Return the Gaussian `limit` as the estimate of the whole model, with nu at its bound."""
        found = limit.finish().estimate
        theta = self._lightened(found.theta, _non_gaussian_parts(self.model), _NORMAL)
        at = np.flatnonzero(shape_entries(self.model) & ~fixed_entries(self.model))
        found.covariance[at, at] = 1 / FLAT
        found.relative_error[at] = np.inf
        return found._replace(theta=theta, trace=np.vstack([found.trace, theta]))

    def _settled(self, start: np.ndarray, held: np.ndarray | None = None) -> Climb:
        """Fit the Gaussian limit roughly, keeping each scale away from 0, where sampling stalls."""
        return Climb(self._limit, start, held, _stiffness).ascend(_TOLERANCE)

    @cached_property
    def _maxima(self) -> list[Climb]:
        """Return the distinct ways in which the Gaussian limit can share out the variance."""
        if len(self._terms) > 1:
            climbs = self._climbs
            floor = max((climb.value for climb in climbs), default=0) - _PLAUSIBLE
            plausible = sorted((each for each in climbs if each.value > floor), key=self._promise)
            starts = [self._revived(climb.theta) for climb in _distinct(plausible[::-1])]
        elif is_contested(self.model):  # the two ends of the ridge between a field and its noise
            starts = [self.guesses.at_level(SMOOTH), self.guesses.at_level(ROUGH)]
        else:
            starts = self._search.most_likely(self._terms)[:1]
        if not starts:
            raise np.linalg.LinAlgError("the Gaussian limit has no likelihood")
        settled = _distinct([self._settled(start) for start in starts])
        return settled[:_MOST_MAXIMA]

    def _promise(self, climb: Climb) -> float:
        """Return a Gaussian maximum's value, plus about what non-normal noises would add to it.

        Each row of such a noise adds the negentropy of its estimates.
        """
        noise = normal_likelihood(self.system, Point(self.system, climb.theta).state)[2]
        samples = [noise[at] for rows, at in self.system.noises if rows.law]
        return climb.value + sum(len(sample) * negentropy(sample) for sample in samples)

    def _revived(self, theta: np.ndarray) -> np.ndarray:
        """Return `theta` with each part that has vanished grown until the data notice it."""
        for part in (*self._terms, None):
            if not has_free_scale(self.model, part):
                continue
            floor = self._limit.value(theta) - _NOTICEABLE
            for _ in range(_MOST_DOUBLINGS):
                larger = scaled(self.model, theta, part, 2.0)
                if self._limit.value(larger) < floor:
                    break
                theta = larger
        return theta

    def _with_one_heavy(self, theta: np.ndarray, heavy: Part) -> np.ndarray:
        """Return `theta` with every noise but that of the part `heavy` nearly normal."""
        others = [part for part in _non_gaussian_parts(self.model) if part is not heavy]
        return self._lightened(theta, others, _NEARLY_NORMAL)

    def _lightened(self, theta: np.ndarray, parts: list[Part], step: float) -> np.ndarray:
        """Return `theta` with `step` added to each free log nu of some parts."""
        theta = theta.copy()
        for part in parts:
            for block in blocks_of(self.model, part):
                if block.role == "nu" and block.free.all():
                    theta[self.model.at[block]] += block.constant(step)
        return theta

    def _with_noises_traded(self, theta: np.ndarray) -> Iterator[np.ndarray]:
        """Yield `theta` a quarter turn on, for each bivariate term whose noises differ in kind."""
        for latent in self._terms:
            if free_angle(latent) and len(latent.noises) == 2 and not exchangeable(latent):
                other = turned(self.model, latent, theta, np.pi / 2)
                if other is not None:
                    yield other

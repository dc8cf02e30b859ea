"""Maximum likelihood for non-Gaussian models, by Newton steps on sampled scores.

Each step measures the score and the information, and pools them with those of the last steps that
lie within a standard error. The sweeps of a step grow as the steps shrink into the Monte Carlo
error. One rule ends the fit, as in Booth and Hobert (1999), with `tolerance` at 0.1 by default:

1. The Monte Carlo error of every estimate is under `tolerance` standard errors.
2. The last Newton step moves none by more than twice that. So no parameter's profile
   log-likelihood has 0.02 left to gain, and the step is then taken too.
3. The Monte Carlo error of every standard error is under 1.5 `tolerance` of its size. A standard
   error above one large step counts as that of a parameter which is known to within such a step.
"""

from typing import Any, NamedTuple

import numpy as np

from ngmepy.inference.control import control_opt
from ngmepy.inference.newton import inverse, inverse_among, step_within
from ngmepy.inference.sampling.chart import Chart
from ngmepy.inference.sampling.information import (
    RIDGE,
    inner_bounds,
    measure,
    measure_score,
    tempered,
)
from ngmepy.inference.sampling.pairs import PAIRS
from ngmepy.inference.sampling.pool import Pool
from ngmepy.inference.sampling.scores import N_CHAINS, Chains, Scores
from ngmepy.inference.standardised import WEAK, Estimate

# The second and third parts of the rule, in tolerances.
_LAST_STEP = 2.0
_ERROR_OF_ERRORS = 1.5

_KNOWN = 1.2  # tolerances; an information this precise has met the rule with room to spare
_SETTLING = 2  # sweeps after a step, whose scores still answer for the parameters before it
_SETTLING_SHARE = 0.2  # of a long step, which is long because the chains mix slowly
_GROWTH = 0.6  # the most that a step adds to the pool, as the errors that call for it are rough
_MOST_SWEEPS = 64  # of one step; more would only delay the next look at the rule
_SWEEPS_AN_ITERATION = 4  # `iterations` caps the work too, at this many sweeps of each chain
_FIRST_ERROR = 0.1  # in large steps; a guess that only spaces the first pairs of chains
_WANDER = 0.6  # twice the most, in large steps, that noise may move a flat coordinate
_NOISY = 0.4  # an error that only a step of several standard errors can bear
_NEAR_A_LIMIT = 2.0  # standard errors; a longer step says nothing about where the climb will end
_SIGNIFICANT = 2.0  # Monte Carlo errors; noise must not fling a fit to where chains mix worst
_NEGLIGIBLE = 0.05  # in log-likelihood; a limit so near the maximum is a third of an error away
_DRAG = 0.5  # large steps; if a limit moves the others further, it is the end of a ridge
_FAR = 40.0  # exp(-40) is 0 for any purpose, and beyond every bound
_TRUSTED_STEPS = 4  # that are taken on the information of another fit before it is measured
_MOST_FAILURES = 4


class Newton(NamedTuple):
    """The Newton step from the mean of a pool, and the three measures of the rule.

    Attributes
    ----------
    centre, score : ndarray
        Where the step starts, and the score there.
    free : ndarray
        A mask of the coordinates that no bound holds. The others have a covariance of 0.
    covariance : ndarray
    target : ndarray
        Where the step ends, within the bounds and `max_absolute_step`.
    error, length, error_of_error : ndarray
        In each coordinate's standard error: the Monte Carlo error of the estimate, the step, and
        the Monte Carlo error of that standard error.
    error_slopes : ndarray
        The argument of `Pool.error_of_errors` that gave the last.
    """

    centre: np.ndarray
    score: np.ndarray
    free: np.ndarray
    covariance: np.ndarray
    target: np.ndarray
    error: np.ndarray
    length: np.ndarray
    error_of_error: np.ndarray
    error_slopes: np.ndarray

    def describe(self) -> str:
        """Return the largest of each measure, as text."""
        return (
            f"in standard errors, error {self.error.max():.2f}, step {self.length.max():.2f}, "
            f"their own error {self.error_of_error.max():.2f}"
        )

    def has_arrived(self, tolerance: float) -> bool:
        """Return whether the end is so near that the next measurement will stay in the pool."""
        return bool(self.length.max() < _LAST_STEP * tolerance)

    def unsettled(self, tolerance: float, errors: bool) -> np.ndarray:
        """Return which coordinates break the rule, or without `errors` its first two parts."""
        broken = (self.error > tolerance) | (self.length > _LAST_STEP * tolerance)
        return broken | (errors & (self.error_of_error > _ERROR_OF_ERRORS * tolerance))


def _in_errors(covariance: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return in columns what a score does to each linear function in `rows`, in its error."""
    errors = np.sqrt(np.diagonal(rows @ covariance @ rows.T))
    return covariance @ rows.T / np.where(errors > 0, errors, 1.0)


class StochasticFit:
    """One climb from the origin of some coordinates, which can stop early and go on later.

    Parameters
    ----------
    chains : Chains
    coordinates : Chart
    control : control_opt
    rng : Generator
    bar : tqdm
        Counts the steps.
    information : ndarray, optional
        That of a fit nearby. If no standard errors are wanted, it is not measured again.

    Attributes
    ----------
    trace : list of ndarray
        The coordinates at the start and after each step.
    """

    def __init__(
        self,
        chains: Chains,
        coordinates: Chart,
        control: control_opt,
        rng: np.random.Generator,
        bar: Any,
        information: np.ndarray | None = None,
    ) -> None:
        self.scores = Scores(chains, coordinates)
        self.coordinates = coordinates
        self.control = control
        self.rng = rng
        self.bar = bar
        size = self.coordinates.size
        self.trace = [np.zeros(size)]
        self._is_guided = information is not None
        first = np.eye(size) / _FIRST_ERROR**2 if information is None else information
        self._pool = Pool(first, self.coordinates, self._is_guided)
        self._newton: Newton | None = None
        self._sweeps = 1
        self._spent = 0
        self._runaway = np.zeros(size, bool)
        self._failures = 0

    @property
    def x(self) -> np.ndarray:
        """The present point."""
        return self.trace[-1]

    @property
    def steps_left(self) -> int:
        """How many more steps `iterations` allows."""
        used = max(len(self.trace) - 1, self._spent // _SWEEPS_AN_ITERATION)
        return self.control.iterations - used

    def burn_in(self) -> None:
        """Bring the chains to the present point, from wherever they were."""
        self.scores.at(self.x, 0, -(-self.control.burnin // N_CHAINS) or 1, self.rng)

    def move(self, step: np.ndarray, note: str) -> None:
        """Take a step, as far as `max_absolute_step` and the bounds allow."""
        longest = np.abs(step).max() / self.control.max_absolute_step
        self.trace.append(self.coordinates.clip(self.x + step / max(longest, 1)))
        self.bar.update()
        if self.control.verbose or self.control.print_check_info:
            print(f"iteration {len(self.trace) - 1}: {note}")

    def settle(self, tolerance: float, errors: bool = True, steps: float = np.inf) -> None:
        """Take at most so many `steps` until the rule holds; its third part only for `errors`."""
        last = len(self.trace) + steps
        while self.steps_left > 0 and len(self.trace) < last:
            if self._newton and not self._newton.unsettled(tolerance, errors).any():
                return
            try:
                self._measure(tolerance, errors)
            except np.linalg.LinAlgError:
                self._retreat()
                continue
            self._newton = newton = self._look()
            step = self._damped(self._target(newton) - self.x, newton, tolerance)
            bounds = inner_bounds(self._pool.information, self.coordinates, self.x)
            step = (self.x + step).clip(*bounds) - self.x
            self.move(step, f"{self._sweeps} sweeps; {newton.describe()}")
            self._sweeps = self._sweeps_needed(newton, tolerance, errors)

    def _measure(self, tolerance: float, errors: bool) -> None:
        """Add a measurement at the present point to the pool."""
        pool = self._pool
        last = self._newton
        is_known = self._is_guided and not errors and len(self.trace) <= _TRUSTED_STEPS
        noise = np.inf
        if last:
            noise = last.error.max() * np.sqrt(pool.sweeps)
            # A measurement further off than its noise explains would hold the pool's mean back.
            reach = _LAST_STEP * max(tolerance, last.error.max())
            pool.move_to(
                self.x, reach * np.sqrt(np.where(last.free, last.covariance.diagonal(), 1))
            )
            is_known |= pool.error_of_errors(last.error_slopes).max() < _KNOWN * tolerance
        settling = max(_SETTLING, int(_SETTLING_SHARE * self._sweeps))
        self._spent += settling + self._sweeps
        effort = settling, self._sweeps, self.rng
        if is_known:
            pool.add(measure_score(self.scores, self.x, *effort))
        else:
            # Only the standard errors need every fixed effect's axis, and only at the end.
            on_the_way = last is not None and not (errors and last.has_arrived(tolerance))
            where = self.scores, self.x, pool.information
            pool.add(measure(*where, *effort, quick=on_the_way, noise=noise))

    def _retreat(self) -> None:
        """Go back from a point at which floating point fails, and do not go so far again.

        An unbounded likelihood leads there. The parameters that ran away count as not converged.
        """
        self._failures += 1
        if self._failures > _MOST_FAILURES or len(self.trace) == 1:
            raise np.linalg.LinAlgError("the sampler fails in floating point")
        self._runaway |= np.abs(self.x) > np.abs(self.x).max() / 2
        self.trace.append(self.trace[3 * (len(self.trace) - 2) // 4])
        self.coordinates.confine(self.x, self._runaway)

    def _look(self, is_last: bool = False) -> Newton:
        """Return what the pool now says. Only the last step may go right up to a bound."""
        pool = self._pool
        centre, score = pool.mean()
        identity = np.eye(len(score))
        information = pool.information + RIDGE * identity
        bounds = inner_bounds(pool.information, self.coordinates, self.x)
        if is_last:
            bounds = self.coordinates.bounds(self.x)
        radius = self.control.max_absolute_step
        target, free = step_within(information, score, centre, radius, *bounds)
        covariance = inverse_among(free, information)
        step = np.where(free, 0.0, target - centre)
        step += covariance @ (score - information @ step)

        plain = self.coordinates.plain_slopes(self.x)
        slopes = _in_errors(covariance, identity), _in_errors(covariance, plain)
        error = np.maximum(*map(pool.error, slopes))
        length = np.maximum(*(abs(step @ information @ each) for each in slopes))
        length[~free] = (abs(step) / np.sqrt(inverse(information).diagonal()))[~free]
        error_slopes = _in_errors(inverse_among(free, tempered(pool.information)), identity)
        measures = error, length, pool.error_of_errors(error_slopes)
        return Newton(centre, score, free, covariance, target, *measures, error_slopes)

    def _target(self, newton: Newton) -> np.ndarray:
        """Return the maximum, or the best point within `max_absolute_step` of the pool's mean."""
        radius = self.control.max_absolute_step
        step = newton.target - newton.centre

        # Towards a variance of 0, the log-likelihood is quadratic in u = exp(rate x), and
        # Newton steps in x fall short. The others follow u, as their covariance with x says.
        rates = 2.0 * self.coordinates.is_scale * newton.free
        is_plain = (newton.length > _SIGNIFICANT * newton.error) & (newton.length < _NEAR_A_LIMIT)
        for k in np.flatnonzero((rates * step < 0) & is_plain):
            fall = -rates[k] * step[k]
            left = (1 - 2 * fall) / (1 - fall) if fall < 1 / 2 else 0.0  # of u, by Newton's step
            left = max(left, np.exp(-abs(rates[k]) * radius))
            step += (
                newton.covariance[k] / newton.covariance[k, k] * ((left - 1) / rates[k] - step[k])
            )
            step[k] = np.log(left) / rates[k]
        return np.where(newton.free, newton.centre + step, newton.target)

    def _damped(self, step: np.ndarray, newton: Newton, tolerance: float) -> np.ndarray:
        """Return `step`, shortened in the flat directions, where it may be nothing but noise."""
        information = self._pool.information + RIDGE * np.eye(len(step))
        damping = (min(newton.error.max(), _NOISY) / _WANDER) ** 2
        if newton.length.max() < _LAST_STEP * tolerance:
            damping = 1 / WEAK**2  # there is nothing to gain, and to move would empty the pool
        to_bounds = np.where(newton.free, 0.0, step)
        damped = information + damping * np.eye(len(step))
        return to_bounds + inverse_among(newton.free, damped) @ information @ (step - to_bounds)

    def _sweeps_needed(self, newton: Newton, tolerance: float, errors: bool) -> int:
        """Return the sweeps that would meet the rule, or make the error small beside the step."""
        length = newton.length.max()
        goal = max(tolerance, min(length / _LAST_STEP, _NOISY * np.sqrt(length)))
        excess = newton.error.max() / goal
        if errors and np.isfinite(newton.error_of_error).all():
            excess = max(excess, newton.error_of_error.max() / _ERROR_OF_ERRORS / goal)
        batches = -(-len(self.x) // PAIRS)
        if not newton.has_arrived(tolerance):
            batches = min(batches, 1 + (~self.coordinates.is_effect).sum() // PAIRS)
        pooled = self._pool.sweeps / batches
        most = min(max(_GROWTH * pooled, self._sweeps + 3), _MOST_SWEEPS)
        return int(np.clip(np.ceil(pooled * (1.2 * excess**2 - 1)), -(-self._sweeps // 2), most))

    def finish(self, errors: bool = True) -> Estimate:
        """Go on until the rule holds, its third part only for `errors`; return the result."""
        tolerance = self.control.tolerance
        self.settle(tolerance, errors)
        newton = self._newton
        if newton is None:  # a named optimiser used every step
            self._measure(tolerance, errors)
            newton = self._look()
        unsettled = newton.unsettled(tolerance, errors) | self._runaway
        free = newton.free
        if not unsettled.any():
            last = self._look(is_last=True)
            free = last.free & ~self._take_last_step(last)
        information = self._pool.information
        covariance = inverse_among(free, information)
        covariance[~free, ~free] = inverse(information).diagonal()[~free]
        slopes = _in_errors(inverse_among(free, information), self.coordinates.plain_slopes(self.x))
        precision = newton.error, self._pool.error_of_errors(slopes)
        return self.coordinates.estimate(self.trace, covariance, unsettled, *precision)

    def _take_last_step(self, newton: Newton) -> np.ndarray:
        """Go to the maximum, and return a mask of the coordinates that have it at their limit."""
        rates = 2.0 * self.coordinates.is_scale
        variances = newton.covariance.diagonal()
        fall = -rates * (newton.covariance @ newton.score)
        # In the model of `_target`, the log-likelihood at the limit is this far below its maximum.
        is_falling = fall > 0
        loss = (1 - 2 * fall).clip(0) ** 2 / (1 - fall.clip(max=1 / 2)) / 2
        at_limit = is_falling & (loss < _NEGLIGIBLE * rates**2 * variances)
        drag = np.abs(newton.covariance - np.diag(variances)).max(axis=1)
        at_limit &= drag < _DRAG * abs(rates) * variances
        x = self._target(newton)
        x[at_limit] -= _FAR / rates[at_limit]
        self.trace[-1] = self.coordinates.clip(x)
        return at_limit

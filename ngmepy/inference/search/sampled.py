"""The choice among the starts of a non-Gaussian fit.

Each start gets a short trial, and path sampling compares where the trials end. If parts of the
model can take each other's roles, the best few go on to a second round. The winner is finished.

Near a degenerate noise, path sampling can be far off either way. So places are ranked by the value
that they surely reach, and a lucky estimate does not win. A finish can also go astray there, so it
must stand comparison with the other finalists and with the Gaussian limit.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from _fieldquake.progress import progress
from ngmepy.inference.control import control_ngme, control_opt
from ngmepy.inference.sampling.evidence import QUICK, log_likelihood
from ngmepy.inference.sampling.stochastic import StochasticFit
from ngmepy.inference.search.sampled_starts import SampledStarts, is_contested
from ngmepy.inference.search.start import ROUGH
from ngmepy.inference.search.symmetry import fold_rotations
from ngmepy.inference.standardised import Coordinates, Estimate
from ngmepy.model.system import System

_FINALISTS = 3  # trials that go on to the second round, beside any from the user's start
_FIRST_SWEEPS = 200  # give a log-likelihood to about 1
_SECOND_SWEEPS = 800  # and these to about 0.3
_STILL_IN_THE_RUNNING = 4.0  # what following a ridge can add to a log-likelihood
_DOUBT = 2.0  # Monte Carlo errors by which a log-likelihood may be off
_NOTICEABLY = 0.3  # in log-likelihood; a fit that tends to a bound stops nearer to it than this
_USERS_MARGIN = 0.3  # another start must beat the user's by more than the error of the comparison
_ROUGH_STEPS = 25  # enough to cross a ridge; a fit that needs more is only gaining precision
_ROUGH_TOLERANCE = 0.25  # in standard errors; it leaves about 0.1 of log-likelihood to gain
_ONE_PLACE = 0.5  # in large steps; trials scatter by about this much around one maximum


class _Value(NamedTuple):
    """Confidence bounds of a log-likelihood plus a log prior."""

    low: float
    high: float


class _Rival(NamedTuple):
    """A place from which a fit can be finished, and the value that it surely has."""

    value: float
    theta: np.ndarray


_WORTHLESS = _Value(-np.inf, -np.inf)


class SampledSearch:
    """Tries the starts of a non-Gaussian fit, with `sweeps` Gibbs sweeps for each step."""

    def __init__(
        self, system: System, control: control_opt, sweeps: int, rng: np.random.Generator, bar: Any
    ) -> None:
        self.system = system
        self.model = system.model
        self.control = control
        self.sweeps = sweeps
        self.rng = rng
        self.bar = bar
        self._users: StochasticFit | None = None
        self._values: dict[StochasticFit, _Value] = {}

    def run(self) -> Estimate:
        """Return the estimate."""
        starts = SampledStarts(self.system)
        self._users = self._begin(starts.users())
        begun = [self._users, *map(self._begin, starts.own())]
        fits = [fit for fit in begun if fit is not None]
        if len(fits) > 1:
            fits = self._round(fits, self._approach, _FIRST_SWEEPS)
        if len(fits) > 1 and is_contested(self.model):
            users = [fit for fit in fits if fit is self._users]
            others = [fit for fit in fits[:_FINALISTS] if fit is not self._users]
            fits = self._round(users + others, self._settle_roughly, _SECOND_SWEEPS)
        if not fits:
            raise np.linalg.LinAlgError("no start can be sampled")
        guess = starts.guesses.at_level(ROUGH)
        found = finish(fits[0], self.sweeps, guess)
        if not is_contested(self.model):
            return found
        return self._defended(found, fits[0].v, self._rivals(fits[1:], starts), guess)

    def _rivals(self, fits: list[StochasticFit], starts: SampledStarts) -> list[_Rival]:
        """Return the finalists that lost and the Gaussian limit, the highest first."""
        rivals = [_Rival(self._values[fit].low, fit.coordinates.theta(fit.x)) for fit in fits]
        with contextlib.suppress(np.linalg.LinAlgError):
            limit = starts.best_of_limit()
            rivals.append(_Rival(limit.value, starts.all_but_normal(limit.theta)))
        return sorted(rivals, key=lambda rival: -rival.value)

    def _defended(
        self, found: Estimate, v: np.ndarray, rivals: list[_Rival], guess: np.ndarray
    ) -> Estimate:
        """Finish each rival that stands plainly above the best estimate, and return the best."""
        seed = int(self.rng.integers(2**63))
        best = self._value(found.theta, v, _SECOND_SWEEPS, seed)
        for rival in rivals:
            if rival.value < best.high + _NOTICEABLY:
                break
            fit = self._begin(rival.theta)
            if fit is None:
                continue
            with contextlib.suppress(np.linalg.LinAlgError):
                other = finish(fit, self.sweeps, guess)
                value = self._value(other.theta, fit.v, _SECOND_SWEEPS, seed)
                if value.low > best.low:
                    found = other
                    best = value
        return found

    def _begin(self, start: np.ndarray | None) -> StochasticFit | None:
        """Return a fit with its chain burnt in, unless there is no start or it fails."""
        if start is None:
            return None
        coordinates = Coordinates(self.model, start, unit_free=True)
        try:
            return StochasticFit(self.system, coordinates, self.control, self.rng, self.bar)
        except np.linalg.LinAlgError:
            return None

    def _approach(self, fit: StochasticFit) -> None:
        if fit.coordinates.size:
            fit.search(self.sweeps)

    def _settle_roughly(self, fit: StochasticFit) -> None:
        """Take Newton steps, which follow the flat ridges that an approach hardly moves along."""
        cap = min(len(fit.trace) + _ROUGH_STEPS, self.control.iterations)
        fit.control = replace(self.control, tolerance=_ROUGH_TOLERANCE, iterations=cap)
        fit.average()
        fit.control = self.control

    def _round(
        self, fits: list[StochasticFit], advance: Callable[[StochasticFit], None], sweeps: int
    ) -> list[StochasticFit]:
        """Advance each fit, and return those that may yet be the best, the most likely first.

        Of fits that end in one place, the earliest is kept.
        """
        apart: list[StochasticFit] = []
        for fit in fits:
            with contextlib.suppress(np.linalg.LinAlgError):
                advance(fit)
                if not any(_in_one_place(fit, other) for other in apart):
                    apart.append(fit)
        if len(apart) <= 1:
            return apart
        seed = int(self.rng.integers(2**63))  # common random numbers sharpen the comparison
        for fit in apart:
            self._values[fit] = self._value(fit.coordinates.theta(fit.x), fit.v, sweeps, seed)
        floor = max(self._values[fit].low for fit in apart) - _STILL_IN_THE_RUNNING
        running = [fit for fit in apart if self._values[fit].high >= floor]
        return sorted(running, key=self._rank, reverse=True)

    def _rank(self, fit: StochasticFit) -> float:
        return self._values[fit].low + (_USERS_MARGIN if fit is self._users else 0.0)

    def _value(self, theta: np.ndarray, v: np.ndarray, sweeps: int, seed: int) -> _Value:
        """Return the value at `theta`, from a chain that starts at `v`."""
        rng = np.random.default_rng(seed)
        try:
            value, error = log_likelihood(self.system, theta, sweeps, rng, QUICK, v)
        except np.linalg.LinAlgError:
            return _WORTHLESS
        value += self.model.log_prior(theta)[0]
        # One sweep has an error of about 1 for each v. A larger one means that rounding rules.
        if not (np.isfinite(value) and error**2 <= len(v)):
            return _WORTHLESS
        return _Value(value - _DOUBT * error, value + _DOUBT * error)


def _in_one_place(fit: StochasticFit, other: StochasticFit) -> bool:
    """Whether two fits stand at one maximum, or at copies of it that a rotation makes."""
    coordinates = other.coordinates
    places = []
    for each in fit, other:
        found = Estimate.exactly(each.coordinates.theta(each.x))
        places.append(coordinates.locate(fold_rotations(coordinates.model, found).theta))
    return bool(np.abs(places[0] - places[1]).max(initial=0) < _ONE_PLACE)


def finish(fit: StochasticFit, sweeps: int, guess: np.ndarray) -> Estimate:
    """Run a fit to its end, and return its estimate as it is reported.

    A scale counts as at its bound if it ends further than its reach from the data's `guess`. The
    fit's own bounds lie about its start, which may already have run most of that way.
    """
    coordinates = fit.coordinates
    model = coordinates.model
    if not coordinates.size:
        return Estimate.exactly(coordinates.theta(fit.x))
    found = fit.run(sweeps)
    distances = np.abs(coordinates.locate(guess) - fit.x)
    errors = found.relative_error.copy()
    for k, block in enumerate(coordinates.owners):
        if coordinates.is_scale[k] and distances[k] > block.reach:
            errors[model.at[block]] = np.inf
    return fold_rotations(model, coordinates.reported(found._replace(relative_error=errors)))


def climb_from(
    system: System,
    theta: np.ndarray,
    held: np.ndarray | None,
    control: control_opt,
    rng: np.random.Generator,
) -> Estimate:
    """Return the maximum nearest to `theta`, with the entries in the mask `held` kept."""
    coordinates = Coordinates(system.model, theta, held, unit_free=True)
    fit = StochasticFit(system, coordinates, control, rng, progress(disable=True))
    return finish(fit, control_ngme().n_gibbs_samples, theta)

"""The choice among the starts of a non-Gaussian fit.

Each start is climbed roughly, and path sampling compares where the climbs end. The winner is
finished. It must then stand comparison with the best fit of the Gaussian limit, which is nested in
the model and whose likelihood is exact.
"""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from _fieldquake.progress import progress
from ngmepy.inference.chains import chains_of
from ngmepy.inference.control import control_opt
from ngmepy.inference.sampling.chart import Chart
from ngmepy.inference.sampling.lead import Lead
from ngmepy.inference.sampling.scores import N_CHAINS
from ngmepy.inference.sampling.stochastic import StochasticFit
from ngmepy.inference.search.sampled_starts import SampledStarts
from ngmepy.inference.search.start import ROUGH
from ngmepy.inference.search.symmetry import fold_rotations
from ngmepy.inference.standardised import Estimate
from ngmepy.model.system import System

_ROUGH_TOLERANCE = 0.3  # in standard errors; it leaves up to 0.4 of log-likelihood to gain
_ROUGH_STEPS = 15  # enough to cross a ridge; a fit that needs more is only gaining precision
_ONE_PLACE = 0.5  # in large steps; rough climbs scatter by about this much around one maximum
_SWEEPS = 160, 640, 2560  # of path sampling, tried in turn while a comparison is in doubt
_DOUBT = 2.0  # Monte Carlo errors by which a log-likelihood may be off
_NOTICEABLY = 0.1  # a smaller loss of log-likelihood is not worth more sweeps
_USERS_MARGIN = 0.3  # another start must beat the user's by more than a rough climb leaves


class _Value(NamedTuple):
    """A log-likelihood plus a log prior, and its Monte Carlo error."""

    value: float
    error: float

    @property
    def low(self) -> float:
        """What it surely reaches. Places are ranked by this, so that luck does not win."""
        return self.value - _DOUBT * self.error

    def may_beat(self, other: "_Value") -> bool:
        """Return whether this could be noticeably above `other`.

        Chains that lag far behind their path fall short, by more than their error shows: by
        up to half the variance of one chain (Jarzynski, 1997).
        """
        doubt = _DOUBT * np.hypot(self.error, other.error) + N_CHAINS * self.error**2 / 2
        return self.value + doubt > other.value + _NOTICEABLY


class SampledSearch:
    """Tries the starts of a non-Gaussian fit. A named optimiser takes `sweeps` sweeps a step."""

    def __init__(
        self, system: System, control: control_opt, sweeps: int, rng: np.random.Generator, bar: Any
    ) -> None:
        self.system = system
        self.model = system.model
        self.control = control
        self.sweeps = sweeps
        self.rng = rng
        self.bar = bar
        self._chains = chains_of(system, control.n_jobs)
        self._starts = SampledStarts(system)

    def run(self) -> Estimate:
        """Return the estimate."""
        users = self._starts.users()
        own = list(self._starts.own())
        starts = own if users is None else [users, *own]
        if len(starts) == 1 or not self._fit_at(own[0]).coordinates.size:
            fit = self._begun(starts[0])
        else:
            fit = self._best_of(starts, users)
        found = self._finished(fit)
        if not fit.coordinates.size:
            return found
        return self._no_worse_than_gaussian(self._no_worse_than_one_sided(found))

    def _fit_at(self, start: np.ndarray) -> StochasticFit:
        return StochasticFit(
            self._chains, Chart(self.system, start), self.control, self.rng, self.bar
        )

    def _begun(self, start: np.ndarray) -> StochasticFit:
        """Return a fit with its chains burnt in, after the steps of any named optimiser."""
        fit = self._fit_at(start)
        fit.burn_in()
        if self.control.optimizer is not None and fit.coordinates.size:
            Lead(fit, self.sweeps).follow(self.control.optimizer)
        return fit

    def _finished(self, fit: StochasticFit) -> Estimate:
        return _finish(fit, self._starts.guesses.at_level(ROUGH))

    def _best_of(self, starts: list[np.ndarray], users: np.ndarray | None) -> StochasticFit:
        """Climb roughly from each start, and return the highest, with its chains."""
        states: dict[StochasticFit, Any] = {}
        margins: dict[StochasticFit, float] = {}
        for start in starts:
            with contextlib.suppress(np.linalg.LinAlgError):
                fit = self._begun(start)
                for _ in range(_ROUGH_STEPS):
                    fit.settle(_ROUGH_TOLERANCE, errors=False, steps=1)
                    if any(_in_one_place(fit, other) for other in states):
                        break
                else:
                    states[fit] = self._chains.state
                    margins[fit] = _USERS_MARGIN if start is users else 0.0
        if not states:
            raise np.linalg.LinAlgError("no start can be sampled")

        running = list(states)
        for sweeps in _SWEEPS:
            if len(running) == 1:
                break
            values = {}
            for fit in running:
                self._chains.state = states[fit]
                value, error = self._value(fit.coordinates.theta(fit.x), sweeps)
                values[fit] = _Value(value + margins[fit], error)
            best, *others = sorted(running, key=lambda fit: -values[fit].low)
            running = [best, *(fit for fit in others if values[fit].may_beat(values[best]))]
        self._chains.state = states[running[0]]
        return running[0]

    def _value(self, theta: np.ndarray, sweeps: int) -> _Value:
        """Return the value at `theta`, which is minus infinity where it cannot be computed."""
        with contextlib.suppress(np.linalg.LinAlgError):
            value, error = self._chains.log_likelihood(theta, sweeps, self.rng)
            # One sweep adds a variance of about 1 for each row. More means that rounding rules.
            if np.isfinite(value) and error**2 < self.model.n_rows + len(self.model.observed):
                return _Value(value + self.model.log_prior(theta)[0], error)
        return _Value(-np.inf, 0.0)

    def _is_below(self, theta: np.ndarray, exact: float, first: _Value | None = None) -> bool:
        """Return whether the value at `theta`, roughly `first`, is below `exact`."""
        found = first or self._value(theta, _SWEEPS[0])
        for sweeps in _SWEEPS[1:]:
            is_plain = found.low > exact or not found.may_beat(_Value(exact - _NOTICEABLY, 0.0))
            if is_plain or found.error < _NOTICEABLY / 2:
                break
            found = self._value(theta, sweeps)
        return found.value < exact

    def _no_worse_than_one_sided(self, found: Estimate) -> Estimate:
        """Return `found`, unless a climb from noises of jumps alone ends higher."""
        start = self._starts.one_sided(found)
        if start is None:
            return found
        state = self._chains.state
        with contextlib.suppress(np.linalg.LinAlgError):
            first = self._value(found.theta, _SWEEPS[0])
            fit = self._begun(start)
            fit.settle(_ROUGH_TOLERANCE, errors=False, steps=_ROUGH_STEPS)
            second = self._value(fit.coordinates.theta(fit.x), _SWEEPS[0])
            if second.low > first.value + _DOUBT * first.error + _NOTICEABLY:
                return self._finished(fit)
        self._chains.state = state
        return found

    def _no_worse_than_gaussian(self, found: Estimate) -> Estimate:
        """Return `found`, unless the Gaussian limit or a maximum that lies near it is higher."""
        if not self._starts.can_be_normal():
            return found
        rough = self._value(found.theta, _SWEEPS[0])
        if not np.isfinite(rough.value):
            return found
        limit = self._starts.limit_above(rough.low)
        if limit is None or not self._is_below(found.theta, limit.value, rough):
            return found
        if found.unsettled.any():  # a longer climb might yet pass the limit
            return self._starts.at_limit(limit)._replace(unsettled=found.unsettled)
        with contextlib.suppress(np.linalg.LinAlgError):
            other = self._finished(self._begun(self._starts.nearly_normal(limit.theta)))
            if not self._is_below(other.theta, limit.value):
                return other
        return self._starts.at_limit(limit)


def _in_one_place(fit: StochasticFit, other: StochasticFit) -> bool:
    """Whether two fits stand at one maximum, or at copies of it that a rotation makes."""
    coordinates = other.coordinates
    places = []
    for each in fit, other:
        found = Estimate.exactly(each.coordinates.theta(each.x))
        places.append(coordinates.locate(fold_rotations(coordinates.model, found).theta))
    return bool(np.abs(places[0] - places[1]).max(initial=0) < _ONE_PLACE)


def _finish(fit: StochasticFit, guess: np.ndarray, errors: bool = True) -> Estimate:
    """Run a fit to its end, and return its estimate as it is reported.

    A scale counts as at its bound if it ends further than its reach from the data's `guess`. The
    fit's own bounds lie about its start, which may already have run most of that way.
    """
    coordinates = fit.coordinates
    model = coordinates.model
    if not coordinates.size:
        return Estimate.exactly(coordinates.theta(fit.x))
    found = fit.finish(errors)
    distances = np.abs(coordinates.locate(guess) - coordinates.locate(found.theta))
    relative = found.relative_error.copy()
    for k, block in enumerate(coordinates.owners):
        if coordinates.is_scale[k] and distances[k] > block.reach:
            relative[model.at[block]] = np.inf
    return fold_rotations(model, coordinates.reported(found._replace(relative_error=relative)))


def climb_from(
    system: System,
    theta: np.ndarray,
    held: np.ndarray | None,
    control: control_opt,
    rng: np.random.Generator,
    covariance: np.ndarray | None = None,
    errors: bool = True,
) -> Estimate:
    """Return the maximum nearest to `theta`; see `ngmepy.inference.estimators.refit`."""
    coordinates = Chart(system, theta, held)
    information = None
    if covariance is not None and held is None and coordinates.size:
        information = coordinates.information_at_start(theta, covariance)
    chains = chains_of(system, control.n_jobs)
    fit = StochasticFit(chains, coordinates, control, rng, progress(disable=True), information)
    fit.burn_in()
    return _finish(fit, theta, errors)

"""The log-likelihood of the times, in linear time, for many draws at once.

With q(t) the share of events that the catalogue holds, it is the sum of ``log(q lambda)`` at
the scored events minus the integral of ``q lambda``. Missed events trigger too, so an event
seen at share q also carries the mean productivity of the ``1/q - 1`` events that it stands for.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from etaspy.models.observations import Observations
from etaspy.models.temporal.detection import Detection
from etaspy.models.temporal.exponentials import Exponentials, omori_exponentials, similar_decays
from etaspy.models.temporal.likelihood_kernels import advance
from etaspy.models.temporal.process import Process

# These two keep a block's arrays in the processor's cache.
_TIMES_PER_BLOCK = 512
_CELLS_PER_BLOCK = 16_384
# A floor on exponents keeps subnormal numbers, which are slow, out of the loop.
_LEAST_EXPONENT = -150


class _Block(NamedTuple):
    """For some `draws` and `times`: lambda at each time, and ``q lambda``'s integral up to it."""

    draws: np.ndarray
    times: slice
    rate: np.ndarray
    area: np.ndarray


class Likelihood:
    """The likelihood of the times of `data`, with Omori's law to a relative `tolerance`.

    It steps through every time at which something changes: an event, the state of detection,
    or an end of the window. `own` holds the index of each event that has a factor in the
    `Process`, or -1.
    """

    def __init__(
        self, data: Observations, detection: Detection, own: np.ndarray, tolerance: float
    ) -> None:
        self.detection = detection
        self.tolerance = tolerance
        changes = detection.states.times
        changes = changes[(changes > data.T1) & (changes < data.T2)]
        times = np.concatenate([data.ts, changes, [data.T1, data.T2]])
        order = np.argsort(times, kind="stable")
        times = times[order]
        self.span = (times[-1] - times[0]) or 1.0
        self.waits = np.diff(times, prepend=times[0])
        self.in_window = times > data.T1
        self.state = detection.states(times)
        self.is_event = order < len(data.ts)
        self.excess = np.zeros(len(times))
        self.excess[self.is_event] = data.magnitudes - data.law.M0
        self.own = np.where(own < 0, -1, np.flatnonzero(self.is_event)[own])
        # Simultaneous events do not trigger each other: all are scored at the first of them.
        self.position = np.searchsorted(times, data.ts[data.scored])
        self.multiplicity = np.bincount(self.position, minlength=len(times)).astype(float)
        n_states = len(detection.thresholds)
        self.events_by_state = np.bincount(self.state[self.position], minlength=n_states)
        self.time_by_state = np.bincount(self.state, self.waits * self.in_window, n_states)

    def _productivity(self, alpha: np.ndarray, factors: np.ndarray, times: slice) -> np.ndarray:
        values = np.exp(alpha * self.excess[times])
        for column in np.flatnonzero((self.own >= times.start) & (self.own < times.stop)):
            values[:, self.own[column] - times.start] *= factors[:, column]
        return values

    def _decays(self, kernel: Exponentials, times: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return each exponential's factor over each wait, and its integral inside the window."""
        # In place, since fresh arrays of this size cost as much as the arithmetic.
        exponent = self.waits[times, None] * -kernel.rates
        np.maximum(exponent, _LEAST_EXPONENT, out=exponent)
        integral = np.expm1(exponent)
        integral *= 1 / -kernel.rates
        integral[~self.in_window[times]] = 0
        return np.exp(exponent, out=exponent), integral

    def _sweep_alike(self, process: Process, draws: np.ndarray) -> Iterator[_Block]:
        """Pass through the catalogue with `draws`, which share one set of exponentials."""
        process = process.take(draws)
        mu, K, _, c, p = np.ascontiguousarray(process.theta.T)
        kernel = omori_exponentials(c, p, self.span, self.tolerance)
        weights = K[:, None] * kernel.weights
        shares = self.detection.shares(process)
        missed = self.detection.missed_productivity(process)
        memory = np.zeros_like(weights)
        for start in range(0, len(self.waits), _TIMES_PER_BLOCK):
            times = slice(start, start + _TIMES_PER_BLOCK)
            decay, integral = self._decays(kernel, times)
            exposure = self.waits[times] * self.in_window[times]
            timeline = (decay, integral, exposure, self.state[times], self.is_event[times])
            height = _CELLS_PER_BLOCK // len(decay)
            for first in range(0, len(draws), height):
                part = slice(first, first + height)
                jumps = self._productivity(process.alpha[part], process.factors[part], times)
                model = (mu[part], weights[part], kernel.used[part], shares[part], missed[part])
                rate, area = advance(memory[part], jumps, *model, *timeline)
                yield _Block(draws[part], times, rate, area)

    def _sweep(self, process: Process) -> Iterator[_Block]:
        valid = np.flatnonzero(process.valid())
        for alike in similar_decays(process.theta[valid, 4]):
            yield from self._sweep_alike(process, valid[alike])

    def log_shares(self, process: Process) -> np.ndarray:
        """Return the sum of ``log q`` at the scored events."""
        occupied = self.events_by_state > 0
        return np.log(self.detection.shares(process)[:, occupied]) @ self.events_by_state[occupied]

    def exposure(self, process: Process) -> np.ndarray:
        """Return the integral of q over the window."""
        return self.detection.shares(process) @ self.time_by_state

    def terms(self, process: Process) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of ``log(q lambda)`` and its integral; NaN for a draw that is invalid."""
        with np.errstate(all="ignore"):
            log_sum = np.where(process.valid(), self.log_shares(process), np.nan)
            integral = np.zeros(len(process))
            for draws, times, rate, area in self._sweep(process):
                multiplicity = self.multiplicity[times]
                # Where nothing is scored the rate may be 0, whose logarithm would spoil the sum.
                rate += multiplicity == 0
                log_sum[draws] += np.log(rate, out=rate) @ multiplicity
                integral[draws] += area.sum(axis=1)
        return log_sum, integral

    def averages(self, process: Process) -> tuple[np.ndarray, np.ndarray]:
        """Average ``mu / lambda`` and the integral from T1 over the draws, at the scored events.

        The integral has one more entry, for T2.
        """
        background = np.zeros(len(self.waits))
        areas = np.zeros(len(self.waits))
        for draws, times, rate, area in self._sweep(process):
            mu = process.theta[draws, :1]
            background[times] += (mu / np.maximum(rate, np.finfo(float).tiny)).sum(axis=0)
            areas[times] += area.sum(axis=0)
        integral = areas.cumsum()[np.r_[self.position, -1]]
        return background[self.position] / len(process), integral / len(process)

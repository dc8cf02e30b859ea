"""Which events the catalogue holds, at each time.

Two things hide events. Below a *threshold*, given by the user, events are left out altogether.
In the *gap* after a large event, the network detects an event of magnitude m with probability::

    q = 1 / (1 + exp(-2 beta (m - mc))),    mc = M - G - 0.75 log10(t)

which rises from 10% to 90% over a unit of magnitude. Its slope is tied to beta because the
share of the events above a threshold h that is detected then has a closed form::

    arctan(N) / N,    N = exp(beta (mc - h))

G is a parameter, so each network's own gap is learnt from the magnitudes that it reports.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from etaspy.magnitudes.completeness import COMPLETE, Helmstetter, Steps, helmstetter_steps
from etaspy.models.observations import Observations
from etaspy.models.temporal.process import Process

LEAST_G = 2.5
"""Gaps are laid out for this G, below that of any network; a draw's own G lowers them all."""

# A gap falls in steps of this height, each lasting about twice as long as the one before.
_GAP_STEP = 0.2
# At a usual G of 4, the gap starts just below the magnitude of the event that opened it.
_OVERSHOOT = 1.2
# Heights above the gap are pooled in bins this wide, a ninth of the scale on which q changes.
_HEIGHT_BIN = 0.025
# arctan(N) / N is 1 to rounding at the first of these, and nothing is seen at the second.
_LOG_N_RANGE = (-40.0, 40.0)


@dataclass(frozen=True)
class Detection:
    """The states through which detection passes.

    Attributes
    ----------
    states : Steps
        The index of the state at each time.
    thresholds, gaps : ndarray, shape (states,)
        Each state's threshold, and its mc at `LEAST_G` or ``-inf``, above the lowest magnitude.
    """

    states: Steps
    thresholds: np.ndarray
    gaps: np.ndarray

    @classmethod
    def of(cls, data: Observations, gradual: bool) -> "Detection":
        """Combine the threshold of `data` with gaps after its large events, if `gradual`."""
        gaps = COMPLETE
        if gradual:
            events = (data.ts, data.magnitudes)
            form = Helmstetter(G=LEAST_G)
            gaps = helmstetter_steps(form, *events, data.law.lowest, _GAP_STEP, _OVERSHOOT)
        times = np.union1d(data.steps.times, gaps.times)
        pairs = np.column_stack([data.steps.levels_between(times), gaps.levels_between(times)])
        distinct, states = np.unique(pairs, axis=0, return_inverse=True)
        thresholds, tops = distinct.T
        middles = np.where(tops > 0, tops - _GAP_STEP / 2, -np.inf)
        return cls(Steps(times, states.ravel()), thresholds, middles)

    @cached_property
    def _has_gaps(self) -> bool:
        return bool(np.isfinite(self.gaps).any())

    def _hidden_odds(self, process: Process) -> np.ndarray:
        """Return N for each draw and state."""
        above_threshold = self.gaps - (process.G - LEAST_G) - self.thresholds
        return np.exp(np.clip(process.law.beta * above_threshold, *_LOG_N_RANGE))

    def gap_shares(self, process: Process) -> np.ndarray:
        """Return the share detected of the events above the threshold, by draw and state."""
        N = self._hidden_odds(process)
        return np.arctan(N) / N

    def shares(self, process: Process) -> np.ndarray:
        """Return the share of all events from M0 that the catalogue holds, by draw and state."""
        above_threshold = np.exp(-process.law.beta * self.thresholds)
        return above_threshold * self.gap_shares(process) if self._has_gaps else above_threshold

    def missed_productivity(self, process: Process) -> np.ndarray:
        """Return the productivity of the missed events that each listed one stands for.

        A gap counts as the threshold that hides as much productivity when alpha is beta.
        """
        hidden = self.thresholds
        if self._has_gaps:
            hidden = hidden + np.log1p(self._hidden_odds(process) ** 2) / (2 * process.law.beta)
        return process.law.productivity_below(process.alpha, hidden) / self.shares(process)


class MagnitudeLikelihood:
    """The likelihood of some events' magnitudes, given that they were listed when they were."""

    def __init__(self, data: Observations, detection: Detection, chosen: np.ndarray) -> None:
        self.detection = detection
        state = detection.states(data.ts[chosen])
        excess = data.magnitudes[chosen] - data.law.lowest
        self.per_state = np.bincount(state, minlength=len(detection.gaps))
        self.total_excess = float((excess - detection.thresholds[state]).sum())
        # A rounded magnitude stands for the middle of its bin.
        heights = excess + data.law.delta_m / 2 - detection.gaps[state]
        bins = np.round(heights[np.isfinite(heights)] / _HEIGHT_BIN)
        bins, self.per_height = np.unique(bins, return_counts=True)
        self.heights = _HEIGHT_BIN * bins

    def __call__(self, process: Process) -> np.ndarray:
        """Return the sum of the log of ``density * q / share``, for each draw."""
        beta = process.law.beta
        density = self.per_state.sum() * process.law.log_peak_density() - beta * self.total_excess
        above_mc = self.heights + (process.G - LEAST_G)
        detected = -np.log1p(np.exp(-2 * beta * above_mc)) @ self.per_height
        shares = np.log(self.detection.gap_shares(process)) @ self.per_state
        return density[:, 0] + detected - shares

"""What the two temporal models share: everything that follows from their `Process`."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from _fieldquake.checks import whole
from etaspy.arguments import MAX_EVENTS
from etaspy.magnitudes.gutenberg_richter import GutenbergRichter
from etaspy.models.model import Model
from etaspy.models.temporal.counting import CountSimulator
from etaspy.models.temporal.detection import Detection
from etaspy.models.temporal.history import History
from etaspy.models.temporal.likelihood import Likelihood
from etaspy.models.temporal.process import Process
from etaspy.models.temporal.simulation import DRAWS_FOR_LIMIT, EventSimulator, runaway_size
from etaspy.models.temporal.simulation_parents import KnownParents

# A subcritical cascade ends by itself; this limit only keeps its counts within 64 bits.
_SUBCRITICAL_LIMIT = 1e11
# This relative error is a thousandth of the Poisson scatter of a million events.
_COUNT_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class TemporalModel(Model):
    """A model whose first five parameters are mu, K, alpha, c and p."""

    @abstractmethod
    def process(self, theta: np.ndarray) -> Process:
        """Return what rows of parameters mean."""

    @property
    @abstractmethod
    def tolerance(self) -> float:
        """The relative error allowed in Omori's law."""

    @property
    def gradual_gaps(self) -> bool:
        """Whether the model has a parameter G for detection after large events."""
        return False

    @property
    def own_events(self) -> np.ndarray:
        """The indices of the events that have a productivity of their own."""
        return np.empty(0, int)

    @cached_property
    def detection(self) -> Detection:
        return Detection.of(self.data, self.gradual_gaps)

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.data, self.detection, self.own_events, self.tolerance)

    @cached_property
    def history(self) -> History:
        return History.of(self.data, self.detection, self.own_events)

    @cached_property
    def known_parents(self) -> KnownParents:
        return KnownParents.of(self.data, self.detection, self.own_events)

    def completeness_in_words(self) -> str:
        """Say in a sentence how missed events are allowed for."""
        form = self.data.form
        if form:
            return (
                f"Events below M - {form.G:g} - {form.H:g} log10(t), t days after one of "
                "magnitude M, are left out and allowed for."
            )
        sentences = []
        if self.data.steps.levels.any():
            sentences.append("Events below the given completeness are left out and allowed for.")
        if self.gradual_gaps:
            sentences.append(
                "Half of the events at M - G - 0.75 log10(t) are taken to be missed, t days "
                "after one of magnitude M, and G is fitted."
            )
        return " ".join(sentences) or "The catalogue is taken to be complete from M0."

    def terms(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of the log rate of listed events at the scored ones, and its integral."""
        return self.likelihood.terms(self.process(theta))

    def expected_counts(self, theta: np.ndarray) -> np.ndarray:
        """Return the integral of `terms`, which on its own needs fewer exponentials."""
        rough = Likelihood(self.data, self.detection, self.own_events, _COUNT_TOLERANCE)
        return rough.terms(self.process(theta))[1]

    def averages(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Average ``mu / lambda`` and the integral from T1 over `theta`, at the scored events.

        The integral has one more entry, for T2.
        """
        return self.likelihood.averages(self.process(theta))

    def time_log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of the times alone, ``-inf`` where it is not defined."""
        log_sum, integral = self.terms(theta)
        with np.errstate(invalid="ignore"):
            value = log_sum - integral
        return np.where(np.isfinite(value), value, -np.inf)

    def exposure(self, theta: np.ndarray) -> np.ndarray:
        """Return the window's length, weighted by the share of events that are listed."""
        return self.likelihood.exposure(self.process(theta))

    def poisson_log_likelihood(self, rate: np.ndarray | float, theta: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of a constant `rate`, seen through each draw's detection."""
        log_shares = self.likelihood.log_shares(self.process(theta))
        return self.data.n_scored * np.log(rate) + log_shares - rate * self.exposure(theta)

    def magnitude_law(self, theta: np.ndarray) -> GutenbergRichter:
        return self.process(theta).law

    def branching_ratio(self, theta: np.ndarray, horizon: float) -> np.ndarray:
        return self.process(theta).branching_ratio(horizon)

    def _runaway_size(self, process: Process, duration: float) -> float:
        some = process.take(np.arange(min(len(process), DRAWS_FOR_LIMIT)))
        return runaway_size(self.history.first_generation(some, duration))

    def catalogue_simulator(
        self, theta: np.ndarray, duration: float, least: float, Mmax: float, max_events: int | None
    ) -> EventSimulator:
        process = self.process(theta).up_to(Mmax)
        if max_events is None:
            max_events = int(min(self._runaway_size(process, duration), MAX_EVENTS))
        limit = whole(max_events, "max_events", most=MAX_EVENTS)
        start = self.data.T2
        return EventSimulator(process, self.known_parents, start, start + duration, least, limit)

    def count_simulator(
        self,
        theta: np.ndarray,
        horizons: np.ndarray,
        thresholds: np.ndarray,
        Mmax: float,
        max_events: int | None,
    ) -> CountSimulator:
        process = self.process(theta).up_to(Mmax)
        if max_events is None:
            runaway = min(self._runaway_size(process, horizons[-1]), _SUBCRITICAL_LIMIT)
            subcritical = process.branching_ratio(horizons[-1]) < 1
            limits = np.where(subcritical, _SUBCRITICAL_LIMIT, runaway)
        else:
            limit = whole(max_events, "max_events", most=_SUBCRITICAL_LIMIT)
            limits = np.full(len(process), float(limit))
        return CountSimulator(process, self.history, horizons, thresholds, limits)

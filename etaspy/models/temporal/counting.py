"""Simulated counts of events, at a cost that does not grow with their number.

Time is cut into bins that double in length, and magnitude into narrow classes. A class that
expects many events in a bin gets one Poisson number, and only the rare large events are drawn
one by one. The events of a bin then trigger as if spread evenly over it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import exprel

from etaspy.magnitudes.completeness import LARGE_EXCESS
from etaspy.magnitudes.gutenberg_richter import DECIMALS, TOLERANCE, round_up
from etaspy.models.model import Counts
from etaspy.models.temporal.counting_kernels import count_events
from etaspy.models.temporal.exponentials import omori_exponentials
from etaspy.models.temporal.history import History
from etaspy.models.temporal.process import MAX_P, Process

# The first bin ends at this share of the first horizon, and each later one at most doubles that.
_FIRST_BIN = 2.0**-8
_GROWTH = 2.0
_TOLERANCE = 1e-4  # of Omori's law; far below the noise of any simulation
# Extrapolation below M0 stops at this many events for each one above, to keep counts in range.
_MOST_BELOW = 1e6


def _time_edges(horizons: np.ndarray) -> np.ndarray:
    first = _FIRST_BIN * horizons[0]
    n_doublings = int(np.log(horizons[-1] / first) / np.log(_GROWTH)) + 1
    doubling = first * _GROWTH ** np.arange(n_doublings)
    return np.union1d(np.r_[0, doubling[doubling < horizons[-1]]], horizons)


@dataclass(frozen=True)
class CountSimulator:
    """Counts from each of the increasing `thresholds` and up to each of the increasing `horizons`.

    A draw's catalogue has run away once it has `limits` events from M0.
    """

    process: Process
    history: History
    horizons: np.ndarray
    thresholds: np.ndarray
    limits: np.ndarray

    def __len__(self) -> int:
        return len(self.process)

    def take(self, rows: np.ndarray) -> "CountSimulator":
        return replace(self, process=self.process.take(rows), limits=self.limits[rows])

    def _time_bins(self) -> tuple[np.ndarray, ...]:
        """Return the arguments of `count_events` that concern time."""
        mu, K, _, c, p = np.ascontiguousarray(self.process.theta.T)
        span = self.horizons[-1] + self.history.ages[-1]
        rates, weights, _ = omori_exponentials(c, np.minimum(p, MAX_P), span, _TOLERANCE)
        weights *= K[:, None]
        remaining = np.exp(-self.history.ages[:, None] * rates)
        memory = weights * (self.history.productivity(self.process) @ remaining)

        edges = _time_edges(self.horizons)
        widths = np.diff(edges)
        e_folds = widths[:, None] * rates
        mean_decay = exprel(-e_folds)
        # The daughters that an event at a uniform time in a bin has before the bin ends.
        within = weights @ ((1 - mean_decay) / rates).T
        horizon = np.searchsorted(self.horizons, edges[1:])
        return mu, memory, weights, within, widths, np.exp(-e_folds), mean_decay, horizon

    def _magnitude_classes(self) -> tuple[np.ndarray, ...]:
        """Return the arguments of `count_events` that concern magnitude."""
        law = self.process.law
        cuts = np.minimum(round_up(self.thresholds, law.delta_m) - law.lowest, law.width)
        edges = np.union1d(law.class_edges().round(DECIMALS), cuts.round(DECIMALS))
        lower = edges[:-1]
        with np.errstate(over="ignore", invalid="ignore"):
            survival = np.minimum(law.survival(edges), _MOST_BELOW)
            productivity = law.class_productivity(self.process.alpha, edges)
        # K already includes the triggering by events below M0.
        productivity = np.where(lower < 0, 0.0, productivity)
        scatter = np.where(lower >= LARGE_EXCESS - TOLERANCE, self.process.scatter, 0.0)
        thresholds_reached = np.searchsorted(cuts, lower + TOLERANCE)
        return survival, productivity, scatter, thresholds_reached

    def run(self, rng: np.random.Generator) -> Iterator[Counts]:
        """Yield counts (catalogues, horizons, thresholds), and which had run away by then."""
        n_horizons = len(self.horizons)
        cells = np.zeros((len(self), n_horizons, len(self.thresholds) + 1), np.int64)
        model = (*self._time_bins(), *self._magnitude_classes())
        ran_away_at = count_events(rng, *model, self.limits, cells)
        yield Counts.of_cells(cells, ran_away_at[:, None] <= np.arange(n_horizons))

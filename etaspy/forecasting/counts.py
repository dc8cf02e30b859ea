"""The distribution of the number of events to come, by horizon and magnitude."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from _fieldquake.checks import Seed, numbers, whole
from etaspy.forecasting.ensemble import Ensemble, draws_for, usual_n_counted
from etaspy.inference.results import Fit
from etaspy.magnitudes.gutenberg_richter import LARGEST_MAGNITUDE

# A task holds a count for each catalogue, horizon and magnitude; these keep that under 100 MB.
MAX_HORIZONS = 400
MAX_MAGNITUDES = 100

# With more than this share cut, a 95% range has no upper end.
_RUNAWAY_SHARE = 0.025
# Counts wait to be pooled until there are this many, since pooling sorts all that is known.
_PENDING_COUNTS = 30_000
# A count and its cell are packed into one integer, of which the count takes these bits.
_COUNT_BITS = 47
_CUT = 2**_COUNT_BITS - 1  # the count of a catalogue that ran away, above all others


@dataclass(frozen=True)
class CountDistribution:
    """How many of `n_cat` simulated catalogues had each count, by horizon and magnitude.

    Attributes
    ----------
    days, magnitudes : ndarray
        The horizons and the thresholds, both increasing. Results have a row for each horizon
        and a column for each threshold.
    keys, frequencies : ndarray
        Each distinct pair of a cell and a count, packed and sorted, and how often it came.
    """

    days: np.ndarray
    magnitudes: np.ndarray
    n_cat: int
    keys: np.ndarray
    frequencies: np.ndarray

    @classmethod
    def of(
        cls, counts: np.ndarray, cut: np.ndarray, days: float, magnitude: float
    ) -> "CountDistribution":
        """Return the distribution of some catalogues' `counts` at one horizon and magnitude."""
        keys, frequencies = np.unique(np.where(cut, _CUT, counts), return_counts=True)
        return cls(np.array([days]), np.array([magnitude]), len(counts), keys, frequencies)

    @property
    def _cells(self) -> np.ndarray:
        shape = (len(self.days), len(self.magnitudes))
        return np.arange(shape[0] * shape[1]).reshape(shape)

    def at_least(self, count: int) -> np.ndarray:
        """Return the probability of `count` events or more, taking a runaway to have them."""
        fewer = np.searchsorted(self.keys, (self._cells << _COUNT_BITS) + count)
        # Every cell holds each catalogue once, so the running total passes n_cat with each cell.
        running_total = np.r_[0, self.frequencies.cumsum()]
        return ((self._cells + 1) * self.n_cat - running_total[fewer]) / self.n_cat

    def quantile(self, level: float) -> np.ndarray:
        """Return the least count that is not exceeded with probability `level`, or infinity."""
        rank = max(np.ceil(round(level * self.n_cat, 6)), 1)  # rounding clears float noise
        place = np.searchsorted(self.frequencies.cumsum(), self._cells * self.n_cat + rank)
        counts = self.keys[place] & _CUT
        return np.where(counts == _CUT, np.inf, counts)

    def histogram(self, horizon: int, magnitude: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct counts at these indices and their frequencies, without runaways."""
        counts = self.keys & _CUT
        chosen = (self.keys >> _COUNT_BITS == self._cells[horizon, magnitude]) & (counts < _CUT)
        return counts[chosen], self.frequencies[chosen]

    @property
    def cut(self) -> np.ndarray:
        """The share of catalogues that had run away by each horizon."""
        return self.at_least(_CUT)[:, 0]

    def runaway(self) -> np.ndarray:
        """Return the horizons by which so many catalogues ran away that no range can be given."""
        return self.cut > _RUNAWAY_SHARE


class _Tally:
    """Frequencies of packed counts, in memory that grows only with the number of distinct ones."""

    def __init__(self) -> None:
        self.keys = np.empty(0, np.int64)
        self.frequencies = np.empty(0, np.int64)
        self.pending: list[np.ndarray] = []

    def add(self, counts: np.ndarray, ran_away: np.ndarray) -> None:
        counts = np.where(ran_away[:, :, None], _CUT, np.minimum(counts, _CUT - 1))
        cells = np.arange(counts[0].size).reshape(counts[0].shape)
        self.pending.append(((cells << _COUNT_BITS) + counts).ravel())
        if len(self.pending) * counts.size >= max(_PENDING_COUNTS, len(self.keys)):
            self.pool()

    def pool(self) -> None:
        new, repeats = np.unique(np.concatenate([self.keys[:0], *self.pending]), return_counts=True)
        self.keys, which = np.unique(np.r_[self.keys, new], return_inverse=True)
        self.frequencies = np.bincount(which, np.r_[self.frequencies, repeats]).astype(np.int64)
        self.pending = []


def count_distribution(
    fit: Fit,
    magnitudes: Sequence[float] | np.ndarray,
    days: Sequence[float] | np.ndarray,
    n_cat: int | None = None,
    *,
    Mmax: float = LARGEST_MAGNITUDE,
    max_events: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> CountDistribution:
    """Simulate the numbers of events from each magnitude in each number of days after a fit.

    The arguments are those of `forecast_table`. Magnitudes below the fit's M0 are allowed, and
    follow Gutenberg and Richter's law.
    """
    horizons = np.unique(numbers(days, "a horizon", above=0))
    thresholds = np.unique(numbers(magnitudes, "a magnitude"))
    whole(len(horizons), "the number of horizons", most=MAX_HORIZONS)
    # One more is allowed for events larger than the mainshock.
    whole(len(thresholds), "the number of magnitudes", most=MAX_MAGNITUDES + 1)
    if n_cat is None:
        n_cat = usual_n_counted(fit, horizons, thresholds)
    rng = np.random.default_rng(seed)
    theta = draws_for(fit, n_cat, rng)
    simulator = fit.model.count_simulator(theta, horizons, thresholds, Mmax, max_events)
    ensemble = Ensemble.plan(simulator, n_cat, rng)
    tally = _Tally()
    for counts, ran_away in ensemble.batches(n_jobs):
        tally.add(counts, ran_away)
    tally.pool()
    return CountDistribution(horizons, thresholds, ensemble.n_cat, tally.keys, tally.frequencies)

"""Finding where a catalogue is complete: from which magnitude, and since when.

`estimate_mc` searches for a threshold, and on a complete catalogue often ends above the right
one. Here the user's threshold stands unless the magnitudes refute it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri

from etaspy.magnitudes.completeness import Helmstetter, helmstetter_steps
from etaspy.magnitudes.gutenberg_richter import TOLERANCE, Values, beta_from_excess, round_up

# Thresholds are tried in steps of this size, and the band above each is tested.
_STEP = 0.1
_BAND = 0.3
# Gaps after large events are not held against the threshold. These outlast most networks'.
_LONG_GAPS = Helmstetter(G=3.8)
# The slope above the band counts b = 1 as this many events, so that a few events can be tested.
_PRIOR_EVENTS = 10
# The latest decade is always fitted, as it was when the generic prior was learnt.
_RECENT_DAYS = 3652.5
# Earlier times are compared with later events, and with b = 1 as the generic prior weighs it.
_PRIOR_EVENTS_OF_ERA = 120
# A complete catalogue with b = 1 reaches this log-likelihood ratio under once in 100.
_ERA_LOG_RATIO = 5.5


class _Evidence(NamedTuple):
    """How far a band falls short: as a share of its expected events, and in standard errors."""

    shortfall: float
    score: float

    def exceeds(self, bar: "_Evidence") -> bool:
        return self.shortfall > bar.shortfall and self.score > bar.score


# Strong evidence is needed to overrule the user. Once that is done, a hint is enough to go on.
_TO_RAISE = _Evidence(shortfall=0.15, score=-ndtri(0.001))
_TO_GO_ON = _Evidence(shortfall=0.05, score=1.0)


def _evidence(magnitudes: np.ndarray, threshold: float, band: float, delta_m: float) -> _Evidence:
    """Compare the count in the band above `threshold` with what the larger events imply."""
    first = np.searchsorted(magnitudes, threshold - TOLERANCE)
    split = np.searchsorted(magnitudes, threshold + band - TOLERANCE)
    n_band = int(split - first)
    above = magnitudes[split:]
    if not above.size:
        return _Evidence(0.0, 0.0)
    # Measured from the smallest of them, the slope is right even if the band is far too low.
    prior_excess = np.full(_PRIOR_EVENTS, 1 / math.log(10))
    beta = beta_from_excess(np.r_[above[1:] - above[0], prior_excess], delta_m)
    share = -math.expm1(-beta * band)
    odds = math.expm1(beta * band)
    binomial_score = -ndtri(betainc(len(above), n_band + 1, 1 - share))
    # The error of beta adds to the binomial variance of the log odds.
    binomial_variance = 1 / (len(above) * share)
    slope_variance = (beta * band / share) ** 2 / (len(above) + _PRIOR_EVENTS)
    score = binomial_score / math.sqrt(1 + slope_variance / binomial_variance)
    return _Evidence(1 - n_band / (odds * len(above)), score)


def _outside_gaps(ts: np.ndarray, magnitudes: np.ndarray, step: float) -> np.ndarray:
    """Flag the events that no large one hid.

    Gaps are measured from the smallest event, since an M0 far below it would make all a gap.
    """
    gaps = helmstetter_steps(_LONG_GAPS, ts, magnitudes, magnitudes.min(), step)
    return gaps(ts) == 0


def _sparse_era_length(excess: np.ndarray, n_old: int) -> int:
    """Count the first events, `n_old` at most, whose magnitudes run higher than the later ones'."""
    n_all = len(excess) + _PRIOR_EVENTS_OF_ERA
    total = excess.sum() + _PRIOR_EVENTS_OF_ERA / math.log(10)
    n_early = np.arange(1, n_old + 1)
    early_total = excess[:n_old].cumsum()
    n_late = n_all - n_early
    mean = total / n_all
    # The ratio is for exponential magnitudes with two means against one. Smaller ones do not count.
    early_mean = np.maximum(early_total / n_early, mean)
    late_mean = np.minimum((total - early_total) / n_late, mean)
    log_ratio = n_early * np.log(mean / early_mean) + n_late * np.log(mean / late_mean)
    return int(log_ratio.argmax()) + 1 if log_ratio.max(initial=0) > _ERA_LOG_RATIO else 0


def complete_since(
    ts: np.ndarray, magnitudes: np.ndarray, T1: float, T2: float, delta_m: float
) -> float:
    """Return `T1`, or the end of the early years in which the network missed small events.

    Those years would pass for a low b-value, and so for a high chance of large events.
    """
    recent = T2 - _RECENT_DAYS
    if not np.any((ts > T1) & (ts < recent)):
        return T1
    quiet = _outside_gaps(ts, magnitudes, float(round_up(_STEP, delta_m))) & (ts > T1)
    times = ts[quiet]
    excess = magnitudes[quiet] - magnitudes.min() + delta_m / 2
    first = 0
    # A network improves in stages, so what remains is tested again.
    while length := _sparse_era_length(excess[first:], int(np.sum(times[first:] < recent))):
        first += length
    return float(times[first - 1]) if first else T1


class Shortfall(NamedTuple):
    """A catalogue that is complete from `mc`, with this share of its events from there on."""

    mc: float
    share_above: float

    @classmethod
    def of(cls, ts: np.ndarray, magnitudes: np.ndarray, mc: float, delta_m: float) -> "Shortfall":
        """Count the sorted events that no large one hid."""
        quiet = magnitudes[_outside_gaps(ts, magnitudes, float(round_up(_STEP, delta_m)))]
        return cls(mc, float(np.mean(quiet >= mc - TOLERANCE)))

    def listed(self, beta: Values, lowest: float) -> Values:
        """Return the share of the events from `lowest` that are listed, at the slope `beta`."""
        return np.minimum(np.exp(-beta * (self.mc - lowest)) / self.share_above, 1)


def complete_threshold(ts: np.ndarray, magnitudes: np.ndarray, M0: float, delta_m: float) -> float:
    """Return `M0`, or the higher magnitude from which the sorted events look complete."""
    step = float(round_up(_STEP, delta_m))
    band = float(round_up(_BAND, delta_m))
    threshold = float(round_up(M0, delta_m))
    smallest = magnitudes.min(initial=math.inf)
    if smallest == magnitudes.max(initial=smallest):
        return M0
    quiet = np.sort(magnitudes[_outside_gaps(ts, magnitudes, step)])
    if not _evidence(quiet, threshold, band, delta_m).exceeds(_TO_RAISE):
        return M0
    threshold = max(threshold, step * math.floor((smallest + TOLERANCE) / step))
    while _evidence(quiet, threshold, band, delta_m).exceeds(_TO_GO_ON):
        threshold += step
    return round(threshold, 10)

"""The known events as parents of simulated ones, at a cost that does not grow with their number."""

from dataclasses import dataclass

import numpy as np

from etaspy.models.observations import Observations
from etaspy.models.temporal.detection import Detection
from etaspy.models.temporal.process import Process
from etaspy.models.temporal.simulation_kernels import Bands

# Magnitudes of a kind differ by less than this, and ages in a band by less than this ratio.
# About two daughters in three then survive thinning.
_KIND_WIDTH = 0.2
_AGE_RATIO = 2**0.5


def _firsts(*keys: np.ndarray) -> np.ndarray:
    """Return the places where any of the sorted `keys` changes."""
    return np.flatnonzero(np.diff(keys, axis=1, prepend=np.nan).any(axis=0))


def _size_kinds(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each event's kind, and the middle and half the range of each kind's magnitudes."""
    classes, kind = np.unique(np.floor(excess / _KIND_WIDTH), return_inverse=True)
    least = np.full(len(classes), np.inf)
    greatest = np.full(len(classes), -np.inf)
    np.minimum.at(least, kind, excess)
    np.maximum.at(greatest, kind, excess)
    return kind, (greatest + least) / 2, (greatest - least) / 2


def _bands(
    T1: float,
    ts: np.ndarray,
    kind: np.ndarray,
    offset: np.ndarray,
    label: np.ndarray,
    reaches: np.ndarray,
) -> Bands:
    """Sort members by their age at `T1`, and then by kind. A later one has a band of its own."""
    age_band = np.floor(np.log(np.maximum(T1 - ts, np.finfo(float).tiny)) / np.log(_AGE_RATIO))
    alone = np.where(ts <= T1, -1, np.arange(len(ts)))
    # The largest events come first in a band, where the search for a cell begins.
    order = np.lexsort((-kind, -age_band, alone))
    band_starts = _firsts(alone[order], age_band[order])
    cell_starts = _firsts(alone[order], age_band[order], kind[order])
    cell_kinds = kind[order][cell_starts]
    return Bands(
        latest=np.maximum.reduceat(ts[order], band_starts),
        first_cell=np.r_[np.searchsorted(cell_starts, band_starts), len(cell_starts)],
        kind=cell_kinds,
        reach=reaches[cell_kinds],
        first_member=np.r_[cell_starts, len(ts)],
        ts=ts[order],
        offset=offset[order],
        label=label[order],
    )


@dataclass(frozen=True)
class KnownParents:
    """Known events in `bands` of age, and in kinds that are about equally productive.

    The kinds are, in order: the missed events of each state of `detection`, which count as part
    of the listed event that stands for them; narrow classes of magnitude; and each event that has
    a factor of its own.

    Attributes
    ----------
    middles, reaches : ndarray
        The middle of each class and own event above M0, and half its range.
    """

    bands: Bands
    middles: np.ndarray
    reaches: np.ndarray
    detection: Detection | None = None

    @classmethod
    def plain(
        cls, ts: np.ndarray, excess: np.ndarray, labels: np.ndarray, T1: float
    ) -> "KnownParents":
        """Prepare the events of R's model, whose magnitudes above M0 are `excess`."""
        kind, middles, reaches = _size_kinds(excess)
        return cls(_bands(T1, ts, kind, excess - middles[kind], labels, reaches), middles, reaches)

    @classmethod
    def of(cls, data: Observations, detection: Detection, own: np.ndarray) -> "KnownParents":
        """Prepare a fit's events. `own` indexes those with a factor, or is -1 for one it lacks."""
        excess = data.magnitudes - data.law.M0
        ordinary = ~np.isin(np.arange(len(excess)), own)
        kind = np.empty(len(excess), int)
        kind[ordinary], middles, reaches = _size_kinds(excess[ordinary])
        kind[own[own >= 0]] = len(middles) + np.flatnonzero(own >= 0)
        middles = np.r_[middles, excess[own]]
        reaches = np.r_[reaches, np.zeros(len(own))]

        state = detection.states(data.ts)
        n_states = len(detection.gaps)
        hides = ((detection.thresholds > 0) | np.isfinite(detection.gaps))[state]
        bands = _bands(
            data.T2,
            ts=np.r_[data.ts[hides], data.ts],
            kind=np.r_[state[hides], n_states + kind],
            offset=np.r_[np.zeros(hides.sum()), excess - middles[kind]],
            label=np.r_[data.rows[hides], data.rows],
            reaches=np.r_[np.zeros(n_states), reaches],
        )
        return cls(bands, middles, reaches, detection)

    def bounds(self, process: Process) -> np.ndarray:
        """Return the greatest ``w exp(alpha (m - M0))`` of each kind, by draw."""
        listed = np.exp(process.alpha * self.middles + np.abs(process.alpha) * self.reaches)
        n_own = process.factors.shape[1]
        listed[:, listed.shape[1] - n_own :] *= process.factors
        if self.detection is None:
            return listed
        # A state in which nothing could be seen has no members, so its value is never read.
        with np.errstate(all="ignore"):
            return np.hstack([self.detection.missed_productivity(process), listed])

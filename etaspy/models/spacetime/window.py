"""The daughters of each source that the catalogue would list within the window.

They are the integral of its kernel over the window, times the mean share that is listed in the
spans of time between changes of detection. There may be thousands of spans, so each source samples
them. A mean of shares stays positive however far the parameters move, as a difference would not.
"""

from dataclasses import dataclass

import numpy as np

from etaspy.magnitudes.completeness import Steps
from etaspy.models.spacetime.boundary import chunks, even_grids
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.sources import Sources
from etaspy.models.spacetime.sum_kernels import listed_daughters
from etaspy.models.spacetime.sums import sample_above
from etaspy.models.spacetime.triggering import Triggering

_MOST_LAGS = 20_000  # for one source; by then it has met every span that matters
_LEAST_SPANS = 12  # of a source's lags, about so many stay however little is missed at them
_PHASE = 0.5


def _spans_met(
    sources: Sources,
    triggering: Triggering,
    lags: np.ndarray,
    counts: np.ndarray,
    states: Steps,
    part: slice,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Lay `counts` quantiles between the `lags` of a `part` of the sources.

    Returns, for each span that holds one, the source, the span's two lags, and its state.
    """
    j, levels = even_grids(counts[part], part.start)
    j += part.start
    times = sources.t[j] + triggering.take(j).lag_quantile(lags[j, 0], lags[j, 1], levels)
    span = np.searchsorted(states.times, times)
    is_new = (np.diff(span, prepend=-1) != 0) | (np.diff(j, prepend=-1) != 0)
    j = j[is_new]
    span = span[is_new]
    bounds = np.r_[-np.inf, states.times, np.inf]
    first = np.maximum(bounds[span] - sources.t[j], lags[j, 0])
    last = np.minimum(bounds[span + 1] - sources.t[j], lags[j, 1])
    return j, first, last, states.levels[span]


@dataclass(frozen=True)
class Spans:
    """The `lags` (sources, 2) that bound the window, and a sample of the spans between them.

    The `rows` of source j, from ``starts[j]`` to the next, are (lag, lag, weight, state).
    """

    lags: np.ndarray
    starts: np.ndarray
    rows: np.ndarray

    @classmethod
    def sample(
        cls,
        sources: Sources,
        triggering: Triggering,
        lags: np.ndarray,
        states: Steps,
        losses: np.ndarray,
        per_daughter: float,
    ) -> "Spans":
        """Sample the spans, of which one is sure to stay if it loses ``1 / per_daughter``.

        `losses` is the share of the usual listed events that is missed in each of the `states`.
        """
        daughters = triggering.daughters(*lags.T)
        counts = np.ceil(np.minimum(per_daughter * daughters, _MOST_LAGS)).astype(int)
        owners = [np.empty(0, int)]
        rows = [np.empty((0, 4))]
        for part in chunks(counts) if losses.any() else []:
            j, first, last, state = _spans_met(sources, triggering, lags, counts, states, part)
            expected = triggering.take(j).daughters(first, last)
            step = daughters[j] / counts[j]
            # A span was met for certain if it holds a step of the grid.
            stands_for = np.maximum(step, expected)
            # The root leaves room for draws under which more is missed.
            importance = np.maximum(np.sqrt(losses[state]), _LEAST_SPANS / counts[j])
            is_usual = np.bincount(j - part.start, losses[state])[j - part.start] == 0
            chances = np.where(is_usual | (expected <= 0), 0, importance * stands_for / step)
            kept, boost = sample_above(chances, 1.0, _PHASE)
            weights = boost * stands_for[kept] / expected[kept]
            owners.append(j[kept])
            rows.append(np.column_stack([first[kept], last[kept], weights, state[kept]]))
        starts = np.searchsorted(np.concatenate(owners), np.arange(len(sources) + 1))
        return cls(lags, starts, np.vstack(rows))

    @staticmethod
    def shares(process: SpaceTimeProcess) -> np.ndarray:
        """Return the listed share in each state, and then the usual one, by draw."""
        return np.vstack([process.listed_shares.T, process.usual_share]).copy()

    def daughters(self, packed: np.ndarray, shares: np.ndarray, first: int = 0) -> np.ndarray:
        """Return the listed daughters over the plane of the `packed` kernels from `first` on."""
        return listed_daughters(packed, self.lags[first:], self.starts[first:], self.rows, shares)

"""The daughters of each source that the catalogue would list within the window.

They are the integral of its kernel over the window, less the share that is missed in each span
of incomplete detection. There may be thousands of spans, so each source samples them.
"""

from dataclasses import dataclass

import numpy as np

from etaspy.magnitudes.completeness import Steps
from etaspy.models.spacetime.boundary import chunks, even_grids
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.sources import Sources
from etaspy.models.spacetime.sum_kernels import sum_spans
from etaspy.models.spacetime.sums import sample_above
from etaspy.models.spacetime.triggering import Triggering

_MOST_LAGS = 20_000  # for one source; by then it has met every span that matters
_PHASE = 0.5


def window_lags(sources: Sources, T1: float, T2: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the lags between which each source acts within a window."""
    start = np.maximum(T1 - sources.t, sources.since)
    return start, np.maximum(np.minimum(T2 - sources.t, sources.until), start)


@dataclass(frozen=True)
class Spans:
    """Rows (lag, lag, weight, state); those of source j run from ``starts[j]`` to the next.

    The state -1 marks the whole window.
    """

    starts: np.ndarray
    rows: np.ndarray

    @classmethod
    def sample(
        cls,
        sources: Sources,
        triggering: Triggering,
        window: tuple[float, float],
        states: Steps,
        shares: np.ndarray,
        per_daughter: float,
    ) -> "Spans":
        """Keep each span in which a source expects to lose ``1 / per_daughter``, and sample others.

        `shares` is the share of the events listed in each of the `states`, over the usual one.
        """
        start, end = window_lags(sources, *window)
        owners = [np.flatnonzero(end > start)]
        rows = [np.column_stack(np.broadcast_arrays(start, end, 1.0, -1.0))[owners[0]]]
        # The root leaves room for draws under which more is missed.
        importance = np.sqrt(1 - np.minimum(shares, 1))[states.levels]
        daughters = triggering.daughters(start, end)
        counts = np.ceil(np.minimum(per_daughter * daughters, _MOST_LAGS)).astype(int)
        bounds = np.r_[-np.inf, states.times, np.inf]
        for part in chunks(counts) if importance.any() else []:
            j, levels = even_grids(counts[part], part.start)
            j += part.start
            lags = triggering.take(j).lag_quantile(start[j], end[j], levels)
            span = np.searchsorted(states.times, sources.t[j] + lags)
            is_new = (np.diff(span, prepend=-1) != 0) | (np.diff(j, prepend=-1) != 0)
            hit = is_new & (importance[span] > 0)
            j = j[hit]
            span = span[hit]
            first = np.maximum(bounds[span] - sources.t[j], start[j])
            last = np.minimum(bounds[span + 1] - sources.t[j], end[j])
            # A span was met for certain if it holds one step of the grid.
            stands_for = triggering.take(j).daughters(first, last)
            weights = np.maximum(daughters[j] / counts[j] / stands_for, 1)
            values = np.where(last > first, weights * stands_for * importance[span], 0)
            kept, boost = sample_above(values, 1 / per_daughter, _PHASE)
            owners.append(j[kept])
            columns = [first[kept], last[kept], weights[kept] * boost, states.levels[span[kept]]]
            rows.append(np.column_stack(columns))
        owner = np.concatenate(owners)
        starts = np.r_[0, np.bincount(owner, minlength=len(sources)).cumsum()]
        return cls(starts, np.vstack(rows)[np.argsort(owner, kind="stable")])

    @staticmethod
    def factors(process: SpaceTimeProcess) -> np.ndarray:
        """Return the listed share in each state less the usual one, and then that, by draw."""
        return np.ascontiguousarray(
            np.vstack([process.listed_shares.T - process.usual_share, process.usual_share])
        )

    def daughters(
        self, packed: np.ndarray, triggering: Triggering, factors: np.ndarray, first: int = 0
    ) -> np.ndarray:
        """Return the listed daughters over the plane of the `packed` kernels from `first` on."""
        starts = self.starts[first : first + len(packed) + 1]
        return triggering.K * triggering.c * sum_spans(packed, starts, self.rows, factors)

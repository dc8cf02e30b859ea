"""The log-likelihood of the times and places, for many draws at once.

It is the sum of ``log(q lambda)`` at the scored events minus the integral of ``q lambda`` over
the region and the window, where q(t) is the share of events that the catalogue holds.

Near one set of parameters, the *anchor*, an event's rate is mostly that of a few parents. A
`Sample` keeps each parent whose probability there is above ``1 / quality``, and draws the others
with weights, as it does the rays and the spans of the integral. Its cost is linear in the events.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from etaspy.models.observations import Observations
from etaspy.models.spacetime.boundary import Rays
from etaspy.models.spacetime.parameters import Links
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.sources import Sources
from etaspy.models.spacetime.sum_kernels import add_pairs, systematic_sample
from etaspy.models.spacetime.sums import LEAST_RATE, blocks, source_table
from etaspy.models.spacetime.triggering import Triggering
from etaspy.models.spacetime.window import Spans
from etaspy.models.temporal.detection import Detection

_LANES = 32
# The kernels of so many sources and draws stay in the processor's cache.
_DRAWS_AT_ONCE = 64
_SOURCES_AT_ONCE = 256
# For each unit of quality: what the sums need, and the rays and the spans for each daughter.
# These make the four errors about alike.
_SUM_QUALITY = 1 / 8
_RAYS = 1 / 32
_SPANS = 1 / 8
_MOST_RAYS = 1024
_LEAST_LOSS = 1e-12  # marks a state in which another draw could miss events
_SEED = 0

# The slope at the anchor comes from a sample of this quality, which gives estimates to 0.05 sd.
_FINE_QUALITY = 512
# Draws are scored on a sample of at least this quality, which gives their sd to a few percent.
# A small catalogue has a wide posterior, and can afford this much quality times events.
_COARSE_QUALITY = 16
_COARSE_EFFORT = 30_000
DIFFERENCE = 1e-6
"""The step of a slope, on the scale of a link; it balances rounding and truncation."""


@dataclass(frozen=True)
class Layout:
    """All that the likelihood needs of a catalogue, whatever the parameters.

    Attributes
    ----------
    points : ndarray
        The scored events, as rows (t, x, y).
    maps : ndarray, shape (points, parts)
        The background's densities there.
    """

    data: Observations
    detection: Detection
    sources: Sources
    points: np.ndarray
    maps: np.ndarray

    @cached_property
    def origins(self) -> np.ndarray:
        return self.sources.origins

    @cached_property
    def source_blocks(self) -> list[tuple[int, Sources]]:
        """The sources in short runs, each with the index of its first."""
        firsts = range(0, len(self.sources), _SOURCES_AT_ONCE)
        return [(i, self.sources.take(slice(i, i + _SOURCES_AT_ONCE))) for i in firsts]

    @cached_property
    def lags(self) -> np.ndarray:
        """For each source, the lags between which it acts within the window."""
        sources = self.sources
        start = np.maximum(self.data.T1 - sources.t, sources.since)
        end = np.minimum(self.data.T2 - sources.t, sources.until)
        return np.column_stack([start, np.maximum(end, start)])

    @cached_property
    def states(self) -> np.ndarray:
        """The state of detection at each point."""
        return self.detection.states(self.points[:, 0])

    @cached_property
    def _time_by_state(self) -> np.ndarray:
        states = self.detection.states
        bounds = np.clip(np.r_[-np.inf, states.times, np.inf], self.data.T1, self.data.T2)
        return np.bincount(states.levels, np.diff(bounds), len(self.detection.gaps))

    @cached_property
    def _events_by_state(self) -> np.ndarray:
        return np.bincount(self.states, minlength=len(self.detection.gaps))

    def exposure(self, process: SpaceTimeProcess) -> np.ndarray:
        """Return the integral of q over the window."""
        return process.listed_shares @ self._time_by_state

    def log_shares(self, process: SpaceTimeProcess) -> np.ndarray:
        """Return the sum of ``log q`` at the points."""
        occupied = self._events_by_state > 0
        return np.log(process.listed_shares[:, occupied]) @ self._events_by_state[occupied]

    def background(self, process: SpaceTimeProcess) -> np.ndarray:
        """Return the background rate by point and draw."""
        return self.maps @ (process.mu * process.background_shares.T)

    def triggering(self, anchor: SpaceTimeProcess) -> Triggering:
        """Return the kernels of the sources under one draw."""
        return anchor.triggering(self.sources, np.zeros(len(self.sources), int))

    def table(self, triggering: Triggering) -> np.ndarray:
        """Return the sources as the sums take them."""
        return source_table(triggering, self.origins, self.sources.since, self.sources.until)

    def ray_counts(self, triggering: Triggering, quality: float) -> np.ndarray:
        """Return a number of rays for each source that suits its daughters in the window."""
        daughters = triggering.daughters(*self.lags.T)
        return np.ceil(np.minimum(_RAYS * quality * daughters, _MOST_RAYS)).astype(int)

    def spans(self, anchor: SpaceTimeProcess, triggering: Triggering, quality: float) -> Spans:
        """Sample the spans of incomplete detection."""
        losses = 1 - anchor.listed_shares[0] / anchor.usual_share
        in_gap = (self.detection.thresholds > 0) | np.isfinite(self.detection.gaps)
        detection = (self.detection.states, np.where(in_gap, np.maximum(losses, _LEAST_LOSS), 0))
        return Spans.sample(self.sources, triggering, self.lags, *detection, _SPANS * quality)


@dataclass(frozen=True)
class Sample:
    """The terms that stand for the likelihood near an anchor.

    Attributes
    ----------
    pairs : sparse array, shape (points, sources)
        The weights of the pairs that are kept, stored by source.
    """

    layout: Layout
    pairs: sparse.csc_array
    rays: Rays
    spans: Spans

    def terms(self, process: SpaceTimeProcess) -> tuple[np.ndarray, np.ndarray]:
        """Return ``log lambda`` by point and draw, and the rest of the log-likelihood by draw."""
        layout = self.layout
        rates = layout.background(process)
        integral = process.mu * layout.exposure(process)
        listed = Spans.shares(process)
        pairs = (self.pairs.indices, self.pairs.data)
        for first, sources in layout.source_blocks:
            part = slice(first, first + _SOURCES_AT_ONCE)
            packed = process.packed(sources)
            starts = self.pairs.indptr[first : part.stop + 1]
            add_pairs(packed, layout.origins[part], starts, *pairs, layout.points, rates)
            daughters = self.spans.daughters(packed, listed, first)
            shares = self.rays.shares(packed, first)
            integral += np.einsum("jd,jd->d", daughters, shares)
        return np.log(rates, out=rates), layout.log_shares(process) - integral

    def __call__(self, process: SpaceTimeProcess) -> np.ndarray:
        """Return the log-likelihood of each draw."""
        values = []
        for first in range(0, len(process), _DRAWS_AT_ONCE):
            draws = np.arange(first, min(first + _DRAWS_AT_ONCE, len(process)))
            log_rates, rest = self.terms(process.take(padded(draws)))
            values.append((np.ones(len(log_rates)) @ log_rates + rest)[: len(draws)])
        return np.concatenate(values)


def padded(rows: np.ndarray) -> np.ndarray:
    """Repeat `rows` until they fill whole vector registers, as a loop's remainder is slow."""
    return rows[np.arange(len(rows) + -len(rows) % _LANES) % len(rows)]


def _sampled_pairs(
    layout: Layout, table: np.ndarray, background: np.ndarray, qualities: tuple[float, ...]
) -> list[sparse.csc_array]:
    """Sample each point's parents at each of the falling `qualities`, each from the one before."""
    rng = np.random.default_rng(_SEED)
    none = np.empty(0, np.int32)
    found = [[(none, none, np.empty(0, np.float32))] for _ in qualities]
    for block in blocks(table, layout.points, background, _SUM_QUALITY * qualities[0]):
        rates = background[block.points] + block.values.sum(axis=1) + LEAST_RATE
        values = block.values.ravel()
        n_listed = len(block.sources)
        starts = n_listed * np.arange(len(rates) + 1)
        cells = None
        for quality, parts in zip(qualities, found, strict=True):
            kept, boost = systematic_sample(values, starts, rates / quality, rng.random())
            if cells is None:
                cells = kept
                weights = block.weights[kept % max(n_listed, 1)] * boost
            else:
                cells = cells[kept]
                weights = weights[kept] * boost
            values = values[kept] * boost
            starts = np.searchsorted(kept, starts)
            points = np.repeat(block.points.astype(np.int32), np.diff(starts))
            sources = block.sources[cells % max(n_listed, 1)].astype(np.int32)
            parts.append((points, sources, weights.astype(np.float32)))
    matrices = []
    while found:
        points, sources, weights = map(np.concatenate, zip(*found.pop(0), strict=True))
        shape = (len(layout.points), len(layout.sources))
        matrices.append(sparse.csc_array((weights, (points, sources)), shape))
    return matrices


def draw_samples(
    layout: Layout, anchor: SpaceTimeProcess, qualities: tuple[float, ...]
) -> list[Sample]:
    """Return a `Sample` at each of some falling `qualities`, from one pass over the pairs."""
    assert layout.data.places is not None
    triggering = layout.triggering(anchor)
    background = layout.background(anchor)[:, 0]
    matrices = _sampled_pairs(layout, layout.table(triggering), background, qualities)
    samples = []
    for quality, pairs in zip(qualities, matrices, strict=True):
        counts = layout.ray_counts(triggering, quality)
        rays = Rays.cast(layout.data.places.region, layout.origins, triggering, counts)
        samples.append(Sample(layout, pairs, rays, layout.spans(anchor, triggering, quality)))
    return samples


def coarse_quality(n_points: int) -> float:
    """Return the quality of the sample on which draws are scored."""
    return float(np.clip(_COARSE_EFFORT / max(n_points, 1), _COARSE_QUALITY, _FINE_QUALITY))


@dataclass(frozen=True)
class AnchoredLikelihood:
    """A coarse sample, with a linear term that gives it the value and the slope of a fine one.

    Attributes
    ----------
    process : callable
        What rows of parameters mean.
    centre, slope : ndarray
        The anchor and the correction to the slope, on the scales of the `links`.
    """

    sample: Sample
    process: Callable[[np.ndarray], SpaceTimeProcess]
    links: Links
    centre: np.ndarray
    offset: float
    slope: np.ndarray

    @classmethod
    def of(
        cls,
        layout: Layout,
        anchor: np.ndarray,
        process: Callable[[np.ndarray], SpaceTimeProcess],
        links: Links,
        corrected: bool = True,
    ) -> "AnchoredLikelihood":
        """Sample the likelihood at `anchor`; unless `corrected`, the slope errs by some 0.3 sd."""
        quality = coarse_quality(len(layout.points))
        centre = links.to_free(anchor[None])[0]
        if not corrected or quality == _FINE_QUALITY:
            (sample,) = draw_samples(layout, process(anchor[None]), (quality,))
            return cls(sample, process, links, centre, 0.0, np.zeros(len(anchor)))
        fine, coarse = draw_samples(layout, process(anchor[None]), (_FINE_QUALITY, quality))
        steps = DIFFERENCE * np.eye(len(anchor) + 1, len(anchor), -1)
        around = process(links.to_values(centre + steps))
        errors = fine(around) - coarse(around)
        slope = (errors[1:] - errors[0]) / DIFFERENCE
        return cls(coarse, process, links, centre, float(errors[0]), slope)

    def correction(self, theta: np.ndarray) -> np.ndarray:
        """Return the linear term for rows of parameters."""
        moving = self.slope != 0  # a parameter that is held at its bound is infinite here
        moves = self.links.to_free(theta)[:, moving] - self.centre[moving]
        return self.offset + moves @ self.slope[moving]

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of each row of parameters."""
        return self.sample(self.process(theta)) + self.correction(theta)

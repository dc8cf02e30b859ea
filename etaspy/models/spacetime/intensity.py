"""The rates that one set of parameters gives to a catalogue, for scores and checks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from etaspy.models.spacetime.boundary import region_shares
from etaspy.models.spacetime.likelihood import Layout
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.sums import blocks, total
from etaspy.models.spacetime.triggering import Triggering
from etaspy.models.spacetime.window import Spans

_SUM_QUALITY = 32  # gives each rate to a few tenths of a percent, and their mean far better
_INTEGRAL_QUALITY = 512
_LEAST_RAYS = 8
# Between two events the rate is smooth in the logarithm of the time since the first.
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(5)


@dataclass(frozen=True)
class Intensity:
    """The intensity of the listed events of a `layout` under a `process` of one draw.

    Arrays have an entry for each scored event, unless they say otherwise.
    """

    layout: Layout
    process: SpaceTimeProcess
    quality: float = _SUM_QUALITY

    @cached_property
    def triggering(self) -> Triggering:
        """The kernel of each source."""
        return self.layout.triggering(self.process)

    @cached_property
    def _background(self) -> np.ndarray:
        return self.layout.background(self.process)[:, 0]

    @cached_property
    def _complete_density(self) -> np.ndarray:
        table = self.layout.table(self.triggering)
        return self._background + total(table, self.layout.points, self._background, self.quality)

    def _listed(self, times: np.ndarray) -> np.ndarray:
        return self.process.listed_shares[0, self.layout.detection.states(times)]

    @property
    def density(self) -> np.ndarray:
        """Listed events per day and km²."""
        return self._listed(self.layout.points[:, 0]) * self._complete_density

    @property
    def background(self) -> np.ndarray:
        """The probability of having no parent."""
        return self._background / self._complete_density

    def parents(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the index in the data of the likeliest parent, or -1, and its probability."""
        layout = self.layout
        parent = np.full(len(layout.points), -1)
        probability = np.zeros(len(layout.points))
        table = layout.table(self.triggering)
        for block in blocks(table, layout.points, self._background, self.quality):
            if not block.sources.size:
                continue
            events, firsts = np.unique(layout.sources.event[block.sources], return_index=True)
            by_event = np.add.reduceat(block.values / block.weights, firsts, axis=1)
            best = by_event.max(axis=1)
            parent[block.points] = np.where(best > 0, events[by_event.argmax(axis=1)], -1)
            rates = self._background[block.points] + block.values.sum(axis=1)
            probability[block.points] = best / rates
        return parent, probability

    @cached_property
    def _region_shares(self) -> np.ndarray:
        assert self.layout.data.places is not None
        counts = np.maximum(self.layout.ray_counts(self.triggering, _INTEGRAL_QUALITY), _LEAST_RAYS)
        region = self.layout.data.places.region
        return region_shares(region, self.layout.origins, self.triggering, counts)

    def rate_at(self, times: np.ndarray) -> np.ndarray:
        """Return the listed events per day in the region, just before any `times`."""
        table = self.layout.table(self.triggering)
        table[0] = self.triggering.K * self._region_shares
        table[7] = 0  # with this q a kernel is the same at every place
        points = np.column_stack([times, np.zeros((len(times), 2))])
        mu = self.process.mu[0]
        return self._listed(times) * (mu + total(table, points, mu, self.quality))

    @cached_property
    def rate(self) -> np.ndarray:
        """Listed events per day in the region."""
        return self.rate_at(self.layout.points[:, 0])

    @cached_property
    def daughters(self) -> np.ndarray:
        """For each source, its expected listed daughters in the window, over the whole plane."""
        spans = self.layout.spans(self.process, self.triggering, _INTEGRAL_QUALITY)
        packed = self.process.packed(self.layout.sources)
        return spans.daughters(packed, Spans.shares(self.process))[:, 0]

    @property
    def exposure(self) -> float:
        """The window's length, weighted by the share of events that are listed."""
        return float(self.layout.exposure(self.process)[0])

    @property
    def integral(self) -> float:
        """The expected number of listed events in the region and the window."""
        return float(self.process.mu[0] * self.exposure + self.daughters @ self._region_shares)

    def transformed_times(self) -> np.ndarray:
        """Return the integral of `rate` from T1 to each scored event, and then to T2."""
        data = self.layout.data
        changes = np.r_[data.ts, self.layout.detection.states.times, data.T1, data.T2]
        changes = np.unique(np.clip(changes, data.T1, data.T2))
        c = self.triggering.c.min()
        growth = np.log1p(np.diff(changes) / c)[:, None]
        lags = c * np.expm1(growth * (_NODES + 1) / 2)
        rates = self.rate_at((changes[:-1, None] + lags).ravel()).reshape(lags.shape)
        integrals = np.r_[0, (rates * (c + lags) * growth @ _NODE_WEIGHTS / 2).cumsum()]
        return integrals[np.searchsorted(changes, np.r_[self.layout.points[:, 0], data.T2])]

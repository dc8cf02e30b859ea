"""The known events as parents of simulated ones, without their kernels under every draw."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from etaspy.catalogue.study_region import Region
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.simulation_births import Births, Born
from etaspy.models.spacetime.sources import Sources
from etaspy.models.spacetime.triggering import Triggering

# The usual number of daughters is a mean over as many draws as give this many kernels.
_KERNELS_FOR_USUAL = 100_000
_DRAWS_FOR_USUAL = (2, 64)
# Distant sources are left out while they bring the region less than this share of its events.
_NEGLIGIBLE = 1e-4
# Sources whose rates move alike from draw to draw form a stratum. Its magnitudes span this much.
_STRATUM_WIDTH = 2.0
# Each draw is tried on so many sources in all, and on at least so many of each stratum.
_PROBES = 32
_LEAST_PROBES = 6


class Ratios(NamedTuple):
    """The `mean` and the `greatest` ratio of daughters to the usual, by draw and stratum."""

    mean: np.ndarray
    greatest: np.ndarray


def _reach(sources: Sources, kernels: Triggering, region: Region) -> np.ndarray:
    """Bound the share of each source's daughters that fall in the region, by draw."""
    west, south, east, north = region.shape.bounds
    dx = (np.clip(sources.x, west, east) - sources.x)[:, None]
    dy = (np.clip(sources.y, south, north) - sources.y)[:, None]
    reach = np.ones(kernels.K.shape)
    beyond = np.flatnonzero((dx != 0) | (dy != 0))
    reach[beyond] = region.area * kernels.take(beyond).density(dx[beyond], dy[beyond])
    return np.minimum(reach, 1)


def inside_shares(x: np.ndarray, y: np.ndarray, kernels: Triggering, region: Region) -> np.ndarray:
    """Return roughly the share of daughters in the region, and 0 for a source outside it.

    `x` and `y` broadcast with the `kernels`.
    """
    peak_density = (kernels.q - 1) / (np.pi * kernels.s)
    return region.contains_km(x, y) * np.minimum(region.area * peak_density, 1)


def _that_matter(reaching: np.ndarray, distant: np.ndarray, background: float) -> np.ndarray:
    """Flag the sources to keep, from the daughters that each sends to the region."""
    candidates = np.flatnonzero(distant)
    candidates = candidates[np.argsort(reaching[candidates])]
    negligible = reaching[candidates].cumsum() <= _NEGLIGIBLE * (reaching.sum() + background)
    kept = reaching > 0
    kept[candidates[negligible]] = False
    return kept


@dataclass(frozen=True)
class KnownSources:
    """The `sources` that act from `start` to `end`, with their `usual` numbers of daughters.

    They are sorted into strata, each of which begins at one of `firsts`. Of the usual daughters,
    about `usual_inside` fall in the region.
    """

    sources: Sources
    start: float
    end: float
    usual: np.ndarray
    usual_inside: np.ndarray
    firsts: np.ndarray

    @classmethod
    def of(
        cls, process: SpaceTimeProcess, sources: Sources, region: Region, start: float, end: float
    ) -> "KnownSources":
        """Find what is usual under the first few draws."""
        n_draws = np.clip(_KERNELS_FOR_USUAL // max(len(sources), 1), *_DRAWS_FOR_USUAL)
        kernels = process.take(np.arange(min(n_draws, len(process)))).triggering(sources)
        daughters = kernels.daughters(start - sources.t[:, None], end - sources.t[:, None])
        reach = _reach(sources, kernels, region)
        distant = reach.max(axis=1) < 1
        background = process.mu.mean() * (end - start)
        kept = np.flatnonzero(_that_matter((daughters * reach).mean(axis=1), distant, background))

        keys = np.stack([sources.own, sources.excess // _STRATUM_WIDTH, distant])
        kept = kept[np.lexsort(keys[:, kept])]
        firsts = np.flatnonzero(np.diff(keys[:, kept], prepend=np.nan).any(axis=0))
        shares = inside_shares(sources.x[:, None], sources.y[:, None], kernels, region)
        usual = daughters[kept].mean(axis=1)
        usual_inside = (daughters * shares)[kept].mean(axis=1)
        return cls(sources.take(kept), start, end, usual, usual_inside, firsts)

    @cached_property
    def totals(self) -> np.ndarray:
        """The usual number of daughters of each stratum."""
        return np.add.reduceat(self.usual, self.firsts)

    @cached_property
    def _levels(self) -> np.ndarray:
        """A running total in which stratum k runs from k to k + 1."""
        sizes = np.diff(self.firsts, append=len(self.usual))
        return (self.usual / np.repeat(self.totals, sizes)).cumsum()

    def _pick(self, strata: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Turn numbers from 0 to 1 into sources of these strata, by their usual daughters."""
        lasts = np.r_[self.firsts[1:], len(self.usual)] - 1
        picked = np.searchsorted(self._levels, strata + shares)
        return np.clip(picked, self.firsts[strata], lasts[strata])

    def under(
        self, process: SpaceTimeProcess, picked: np.ndarray, draws: np.ndarray
    ) -> tuple[Triggering, np.ndarray]:
        """Return the kernels of sources under `draws`, and their daughters over the usual."""
        sources = self.sources.take(picked)
        kernels = process.triggering(sources, draws)
        daughters = kernels.daughters(self.start - sources.t, self.end - sources.t)
        return kernels, daughters / self.usual[picked]

    def ratios(self, process: SpaceTimeProcess) -> Ratios:
        """Estimate how each draw differs from the usual, on a few sources of each stratum."""
        counts = np.maximum(_PROBES * self.totals / self.totals.sum(), _LEAST_PROBES).astype(int)
        strata = np.repeat(np.arange(len(counts)), counts)
        starts = counts.cumsum() - counts
        shares = (np.arange(len(strata)) - starts[strata] + 0.5) / counts[strata]
        probes, which = np.unique(self._pick(strata, shares), return_inverse=True)
        ts = self.sources.t[probes, None]
        kernels = process.triggering(self.sources.take(probes))
        daughters = kernels.daughters(self.start - ts, self.end - ts)
        ratios = (daughters / self.usual[probes, None])[which]
        mean = np.add.reduceat(ratios, starts).T / counts
        return Ratios(mean, np.maximum.reduceat(ratios, starts).T)

    def draw(
        self, process: SpaceTimeProcess, gain: np.ndarray, births: Births
    ) -> tuple[np.ndarray, Born, Triggering]:
        """Return the draw, the birth and the kernel of each daughter, at `gain` times the rate.

        Candidates come at the greatest ratio to the usual rate, and are thinned. One that should
        be kept with a chance above 1 may be kept twice, so every expected number is exact.
        """
        rng = births.rng
        mean, greatest = self.ratios(process)
        draws, strata = (each.ravel() for each in np.indices(greatest.shape))
        expected = gain[:, None] * greatest * self.totals
        inside = np.add.reduceat(self.usual_inside, self.firsts) / self.totals
        born = births.draw(expected.ravel(), draws, (inside * mean / greatest).ravel())
        draws = draws[born.parents]
        strata = strata[born.parents]
        picked = self._pick(strata, rng.random(len(draws)))
        kernels, ratios = self.under(process, picked, draws)
        chances = ratios / greatest[draws, strata]

        copies = np.ceil(chances).astype(int)
        rows = np.repeat(np.arange(len(draws)), copies)
        members = rng.binomial(born.members[rows], chances[rows] / copies[rows])
        rows = rows[members > 0]
        kept = Born(picked[rows], born.ranks[rows], members[members > 0])
        return draws[rows], kept, kernels.take(rows)

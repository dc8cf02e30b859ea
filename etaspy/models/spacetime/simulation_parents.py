"""The known events as parents of simulated ones, without their kernels under every draw."""

from dataclasses import dataclass

import numpy as np

from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.sources import Sources
from etaspy.models.spacetime.triggering import Triggering

# The usual number of daughters is a mean over as many draws as give this many kernels.
_KERNELS_FOR_USUAL = 100_000
_DRAWS_FOR_USUAL = (2, 64)
# Each draw is tried on this many sources. About one candidate in as many beats the best of them.
_PROBES = 48


@dataclass(frozen=True)
class KnownSources:
    """The `sources` that act from `start` to `end`, with their `usual` numbers of daughters."""

    sources: Sources
    start: float
    end: float
    usual: np.ndarray
    running_total: np.ndarray

    @classmethod
    def of(
        cls, process: SpaceTimeProcess, sources: Sources, start: float, end: float
    ) -> "KnownSources":
        """Find what is usual under the first few draws."""
        n_draws = np.clip(_KERNELS_FOR_USUAL // max(len(sources), 1), *_DRAWS_FOR_USUAL)
        kernels = process.take(np.arange(min(n_draws, len(process)))).triggering(sources)
        usual = kernels.daughters(start - sources.t[:, None], end - sources.t[:, None]).mean(axis=1)
        fertile = np.flatnonzero(usual > 0)
        return cls(sources.take(fertile), start, end, usual[fertile], usual[fertile].cumsum())

    @property
    def total(self) -> float:
        """The usual number of daughters of them all."""
        return float(self.running_total[-1]) if len(self.usual) else 0.0

    def pick(self, levels: np.ndarray) -> np.ndarray:
        """Turn numbers from 0 to 1 into sources, each as often as it usually has daughters."""
        return np.searchsorted(self.running_total, levels * self.total)

    def under(
        self, process: SpaceTimeProcess, picked: np.ndarray, draws: np.ndarray
    ) -> tuple[Triggering, np.ndarray]:
        """Return the kernels of sources under `draws`, and their daughters over the usual."""
        sources = self.sources.take(picked)
        kernels = process.triggering(sources, draws)
        daughters = kernels.daughters(self.start - sources.t, self.end - sources.t)
        return kernels, daughters / self.usual[picked]

    def ratios(self, process: SpaceTimeProcess) -> tuple[np.ndarray, np.ndarray]:
        """Estimate each draw's mean and greatest ratio of daughters to the usual number."""
        if not self.total:
            return np.zeros(len(process)), np.zeros(len(process))
        picked = self.pick((np.arange(_PROBES) + 0.5) / _PROBES)
        probes, repeats = np.unique(picked, return_counts=True)
        ts = self.sources.t[probes, None]
        kernels = process.triggering(self.sources.take(probes))
        ratios = kernels.daughters(self.start - ts, self.end - ts) / self.usual[probes, None]
        return repeats @ ratios / _PROBES, ratios.max(axis=0)

    def draw(
        self,
        process: SpaceTimeProcess,
        greatest: np.ndarray,
        gain: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray, Triggering]:
        """Return the draw, the source and the kernel of each daughter, at `gain` times the rate.

        Candidates come at the `greatest` ratio to the usual rate, and are thinned. One that should
        be kept with a chance above 1 may be kept twice, so every expected number is exact.
        """
        draws = np.repeat(np.arange(len(process)), rng.poisson(gain * greatest * self.total))
        picked = self.pick(rng.random(len(draws)))
        kernels, ratios = self.under(process, picked, draws)
        copies = (ratios / greatest[draws] + rng.random(len(draws))).astype(int)
        kept = np.repeat(np.arange(len(draws)), copies)
        return draws[kept], picked[kept], kernels.take(kept)

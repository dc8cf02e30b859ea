"""Which simulated events a catalogue would list, if it always lacks some of its smallest."""

from dataclasses import dataclass

import numpy as np

from etaspy.magnitudes.gutenberg_richter import TOLERANCE, GutenbergRichter, round_up
from etaspy.magnitudes.mc import BIN_WIDTH
from etaspy.models.observations import Observations
from etaspy.models.spacetime.process import SpaceTimeProcess


@dataclass(frozen=True)
class Omissions:
    """The `shares` of the events that are not listed, between magnitudes `edges`; else none."""

    edges: np.ndarray
    shares: np.ndarray

    @classmethod
    def none(cls) -> "Omissions":
        return cls(np.zeros(1), np.empty(0))

    @classmethod
    def of(cls, data: Observations, process: SpaceTimeProcess) -> "Omissions":
        """Spread the share that the fit takes to be listed as the catalogue's magnitudes are."""
        if data.shortfall is None:
            return cls.none()
        lowest = data.law.lowest
        lower = np.arange(
            lowest, data.shortfall.mc - TOLERANCE, round_up(BIN_WIDTH, data.law.delta_m)
        )
        edges = np.r_[lower, data.shortfall.mc]
        counts, _ = np.histogram(data.magnitudes[data.scored], edges - TOLERANCE)
        survival = process.law.survival(np.minimum(edges - lowest, process.law.width)).mean(axis=0)
        listed = (process.usual_share.mean() - survival[-1]) * counts / max(counts.sum(), 1)
        occurring = np.maximum(-np.diff(survival), np.finfo(float).tiny)
        return cls(edges, 1 - np.clip(listed / occurring, 0, 1))

    def listed(
        self, magnitudes: np.ndarray, members: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw how many of the `members` of each magnitude are listed."""
        if not self.shares.size:
            return members
        band = np.searchsorted(self.edges, magnitudes + TOLERANCE)
        return rng.binomial(members, 1 - np.r_[0, self.shares, 0][band])

    def listed_from(self, law: GutenbergRichter, magnitudes: np.ndarray) -> np.ndarray:
        """Return the listed events from each magnitude for each event from M0, by draw."""
        least = round_up(magnitudes, law.delta_m)

        def survival(edge: float) -> np.ndarray:
            return law.survival(np.minimum(np.maximum(least, edge) - law.lowest, law.width))

        bands = zip(self.shares, self.edges, self.edges[1:], strict=False)
        omitted = sum(share * (survival(low) - survival(high)) for share, low, high in bands)
        return survival(-np.inf) - omitted

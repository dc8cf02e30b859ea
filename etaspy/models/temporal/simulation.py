"""Simulated catalogues, event by event."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from etaspy.magnitudes.completeness import LARGE_EXCESS
from etaspy.magnitudes.gutenberg_richter import DECIMALS, TOLERANCE, GutenbergRichter
from etaspy.models.model import Catalogues
from etaspy.models.temporal.process import Process
from etaspy.models.temporal.simulation_kernels import (
    ENTRY_SIZE,
    Columns,
    Magnitudes,
    simulate_catalogues,
)
from etaspy.models.temporal.simulation_parents import KnownParents

# Room for events beyond one full catalogue, so that many small ones fit in a batch.
_SPARE_ROWS = 250_000
# No table has two billion rows, and narrow columns are quicker to fill and to join.
_TYPES = (float, float, int, np.int32, np.int32)

# A catalogue has run away at this many events, or this many times its first generation if that
# is more. A cascade multiplies by 1 / (1 - branching ratio), so 100 takes a ratio of 0.99.
_RUNAWAY_SIZE = 100_000
_RUNAWAY_GROWTH = 100
DRAWS_FOR_LIMIT = 200


def runaway_size(first_generations: np.ndarray) -> float:
    """Return the size at which a catalogue has run away, from some draws' first generations."""
    return max(_RUNAWAY_SIZE, _RUNAWAY_GROWTH * float(np.median(first_generations)))


@dataclass(frozen=True)
class Listing:
    """The magnitudes that a simulator lists: those of the `fitted` law, continued down to `least`.

    Events below M0 have no daughters, since K already includes what they trigger.
    """

    fitted: GutenbergRichter
    scatter: float
    least: float

    @property
    def law(self) -> GutenbergRichter:
        """The law of the listed magnitudes, with the mean slope of the draws."""
        return replace(self.fitted, beta=float(self.fitted.beta.mean()), M0=self.least)

    @property
    def gain(self) -> np.ndarray:
        """The number of listed events for each one from M0, as a column with a row a draw."""
        return np.exp(self.fitted.beta * (self.fitted.lowest - self.law.lowest))

    @property
    def magnitudes(self) -> Magnitudes:
        """The law as the compiled loops take it."""
        listed = self.law
        return Magnitudes(
            M0=float(self.fitted.M0),
            lowest=listed.lowest,
            width=float(listed.width),
            delta_m=float(listed.delta_m),
            corner=float(listed.corner),
            fertile=self.fitted.lowest - TOLERANCE,
            large=self.fitted.lowest + LARGE_EXCESS - TOLERANCE,
            scatter=float(self.scatter),
        )


@dataclass(frozen=True)
class EventSimulator:
    """Catalogues from `T1` to `T2` of the events from magnitude `least`, which is at most M0."""

    process: Process
    known: KnownParents
    T1: float
    T2: float
    least: float
    max_events: int

    def __len__(self) -> int:
        return len(self.process)

    def take(self, rows: np.ndarray) -> "EventSimulator":
        return replace(self, process=self.process.take(rows))

    @property
    def _listing(self) -> Listing:
        return Listing(self.process.law, self.process.scatter, self.least)

    @property
    def law(self) -> GutenbergRichter:
        return self._listing.law

    def _parameters(self) -> np.ndarray:
        """Return rows of mu, K, alpha, c, p and beta, with the rates of events from `least`."""
        thetas = np.hstack([self.process.theta, self.process.law.beta])
        thetas[:, :2] *= self._listing.gain
        return np.ascontiguousarray(thetas)

    def run(self, rng: np.random.Generator) -> Iterator[Catalogues]:
        """Yield as many catalogues at a time as there is room for."""
        thetas = self._parameters()
        law = self._listing.magnitudes
        bands = self.known.bands
        bounds = self.known.bounds(self.process)
        extent = (self.T1, self.T2, self.max_events)
        heap = np.empty((1 + len(bands.latest) + self.max_events, ENTRY_SIZE))
        totals = np.empty(len(bands.kind))
        while len(thetas):
            room = Columns(*(np.empty(self.max_events + _SPARE_ROWS, kind) for kind in _TYPES))
            sizes = np.empty(len(thetas), np.int64)
            done = simulate_catalogues(
                rng, thetas, law, bands, bounds, *extent, heap, totals, room, sizes
            )
            for column in room:
                column.resize(sizes[:done].sum(), refcheck=False)  # in place, so without a copy
            if law.delta_m:
                room.magnitudes.round(DECIMALS, out=room.magnitudes)
            yield Catalogues(room._asdict(), sizes[:done], sizes[:done] == self.max_events)
            thetas = thetas[done:]
            bounds = bounds[done:]

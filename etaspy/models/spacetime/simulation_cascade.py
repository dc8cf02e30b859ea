"""Some catalogues over the whole plane, grown together a generation at a time."""

from dataclasses import dataclass

import numpy as np

from etaspy.models.observations import Observations
from etaspy.models.simulated_events import NO_PARENT, Events
from etaspy.models.spacetime.background import Background
from etaspy.models.spacetime.neighbourhood import Neighbourhood
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.simulation_parents import KnownSources
from etaspy.models.spacetime.simulation_proximity import Predecessors
from etaspy.models.spacetime.sources import Sources
from etaspy.models.spacetime.triggering import Triggering
from etaspy.models.temporal.simulation import Listing
from etaspy.models.temporal.simulation_kernels import BACKGROUND, OF_KNOWN_EVENT, draw_magnitudes

# A heavy tail can throw a daughter off the Earth. None of a farther one's would come back.
_FARTHEST_KM = 5000.0
# A Poisson number whose mean is twice the limit and this much more surely passes the limit.
_SURE_MARGIN = 100


@dataclass(frozen=True)
class Setting:
    """What a fit knows at the end of its window, apart from its parameters."""

    data: Observations
    history: Sources
    neighbourhood: Neighbourhood
    background: Background


def draw_offsets(
    kernels: Triggering, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw an offset east and north from each kernel, or 0 if it is too far, and flag the near."""
    with np.errstate(invalid="ignore"):
        dx, dy = kernels.sample_offsets(rng)
    near = np.maximum(np.abs(dx), np.abs(dy)) < _FARTHEST_KM
    return np.where(near, dx, 0), np.where(near, dy, 0), near


def _select(events: Events, kept: np.ndarray) -> Events:
    return {name: column[kept] for name, column in events.items()}


def _concatenate(parts: list[Events]) -> Events:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Cascade:
    """One catalogue for each draw of `process`, cut at the time when it has `limit` events.

    Attributes
    ----------
    fitted, simulated : Predecessors
        The events that new ones may be near to. `fitted` is None if no kernel depends on that.
    ends : ndarray
        The time up to which each catalogue is exact. Later events may remain, to be left out.
    """

    def __init__(
        self,
        process: SpaceTimeProcess,
        known: KnownSources,
        fitted: Predecessors | None,
        neighbourhood: Neighbourhood,
        background: Background,
        least: float,
        limit: int,
        rng: np.random.Generator,
    ) -> None:
        self.process = process
        self.known = known
        self.fitted = fitted
        self.simulated = Predecessors.none(known.start, known.end)
        self.neighbourhood = neighbourhood
        self.background = background
        listing = Listing(process.law, process.scatter, least)
        self.magnitudes = listing.magnitudes
        self.gain = listing.gain[:, 0]
        self.limit = limit
        self.rng = rng
        self.ends = np.full(len(process), known.end)

    def _background_events(self) -> Events:
        start, end = self.known.start, self.known.end
        counts = self.rng.poisson(self.gain * self.process.mu * (end - start))
        catalogue = np.repeat(np.arange(len(counts)), counts)
        x, y = self.background.sample(self.process.background_shares[catalogue], self.rng)
        none = np.full(len(x), NO_PARENT, np.int32)
        return {
            "catalogue": catalogue,
            "ts": self.rng.uniform(start, end, len(x)),
            "x": x,
            "y": y,
            "gen": np.full(len(x), BACKGROUND),
            "parent": none,
            "known_parent": none,
        }

    def _daughters_of_known(self, greatest: np.ndarray) -> Events:
        known = self.known
        catalogue, source, kernels = known.draw(self.process, greatest, self.gain, self.rng)
        ts = known.sources.t[source]
        lags = kernels.lag_quantile(known.start - ts, known.end - ts, self.rng.random(len(ts)))
        dx, dy, near = draw_offsets(kernels, self.rng)
        events = {
            "catalogue": catalogue,
            "ts": np.clip(ts + lags, known.start, known.end),  # the sum may round past an end
            "x": known.sources.x[source] + dx,
            "y": known.sources.y[source] + dy,
            "gen": np.full(len(ts), OF_KNOWN_EVENT),
            "parent": np.full(len(ts), NO_PARENT, np.int32),
            "known_parent": known.sources.event[source].astype(np.int32),
        }
        return _select(events, near)

    def _kernels(self, parents: Events) -> Triggering:
        """Return the kernels of new events, which join the predecessors of those to come.

        An event of a later generation may yet come before one of these, and is not seen by it.
        """
        catalogues = parents["catalogue"]
        ts, x, y = points = np.stack([parents["ts"], parents["x"], parents["y"]])
        proximities = np.full(len(catalogues), np.inf)
        if self.fitted is not None:
            self.simulated = self.simulated.adding(catalogues, points, parents["magnitudes"])
            self.simulated.lower(proximities, catalogues, points)
            self.fitted.lower(proximities, 0, points)
        sources = self.neighbourhood.sources(ts, x, y, parents["magnitudes"], proximities)
        return self.process.triggering(sources, catalogues)

    def _daughters(self, parents: Events, factors: np.ndarray, first_row: int) -> Events:
        """Draw the next generation; `factors` multiply the productivities of the `parents`."""
        remaining = self.ends[parents["catalogue"]] - parents["ts"]
        fertile = np.flatnonzero((factors > 0) & (remaining > 0))
        remaining = remaining[fertile]
        draws = parents["catalogue"][fertile]
        kernels = self._kernels(_select(parents, fertile))
        expected = self.gain[draws] * factors[fertile] * kernels.daughters(0.0, remaining)

        # Of more daughters than a catalogue can hold, only the earliest are drawn.
        drawn = np.minimum(expected, 2 * self.limit + _SURE_MARGIN)
        which = np.repeat(np.arange(len(fertile)), self.rng.poisson(drawn))
        shares = self.rng.random(len(which)) * drawn[which] / expected[which]
        kernels = kernels.take(which)
        row = fertile[which]
        dx, dy, near = draw_offsets(kernels, self.rng)
        lags = kernels.lag_quantile(0.0, remaining[which], shares)
        events = {
            "catalogue": draws[which],
            "ts": np.minimum(parents["ts"][row] + lags, self.known.end),
            "x": parents["x"][row] + dx,
            "y": parents["y"][row] + dy,
            "gen": np.maximum(parents["gen"][row], BACKGROUND) + 1,
            "parent": (first_row + row).astype(np.int32),
            "known_parent": np.full(len(row), NO_PARENT, np.int32),
        }
        return _select(events, near)

    def _cut(self, generations: list[Events], catalogue: int) -> None:
        """End a catalogue at its last event within the limit."""
        ts = np.concatenate([each["ts"][each["catalogue"] == catalogue] for each in generations])
        self.ends[catalogue] = np.partition(ts, self.limit - 1)[self.limit - 1]

    def grow(self, greatest: np.ndarray) -> Events:
        """Return all events by generation; `greatest` is that of `KnownSources.ratios`."""
        newest = _concatenate([self._background_events(), self._daughters_of_known(greatest)])
        generations: list[Events] = []
        sizes = np.zeros(len(self.process), int)
        while not generations or len(newest["ts"]):
            first_row = int(sizes.sum())
            betas = self.process.law.beta[newest["catalogue"], 0]
            newest["magnitudes"], factors = draw_magnitudes(self.rng, self.magnitudes, betas)
            generations.append(newest)
            born = np.bincount(newest["catalogue"], minlength=len(sizes))
            sizes += born
            for catalogue in np.flatnonzero((born > 0) & (sizes >= self.limit)):
                self._cut(generations, int(catalogue))
            newest = self._daughters(newest, factors, first_row)
        return _concatenate(generations)

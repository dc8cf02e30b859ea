"""Some catalogues over the whole plane, grown together a generation at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etaspy.models.observations import Observations
from etaspy.models.simulated_events import NO_PARENT, Events
from etaspy.models.spacetime.background import Background
from etaspy.models.spacetime.neighbourhood import Neighbourhood
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.simulation_births import Births
from etaspy.models.spacetime.simulation_parents import KnownSources, inside_shares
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


class _Parents(NamedTuple):
    """Simulated `events` that can have daughters, and their `kernels`.

    They have three more columns: their ``row`` among all events, the ``factor`` on their kernel's
    number of daughters, and the share of those that falls ``inside`` the region.
    """

    events: Events
    kernels: Triggering

    @classmethod
    def joined(cls, parts: list["_Parents"]) -> "_Parents":
        events = _concatenate([part.events for part in parts])
        columns = zip(*(part.kernels for part in parts), strict=True)
        return cls(events, Triggering(*map(np.concatenate, columns)))


class Cascade:
    """One catalogue for each draw of `process`, cut at the time when it has `limit` events.

    Attributes
    ----------
    stages : sequence of KnownSources
        The known events in consecutive windows, each of which is finished before the next.
    fitted, simulated : Predecessors
        The events that new ones may be near to. `fitted` is None if no kernel depends on that.
    births : Births
    ends : ndarray
        The time up to which each catalogue is exact. Later events may remain, to be left out.
    """

    def __init__(
        self,
        process: SpaceTimeProcess,
        stages: Sequence[KnownSources],
        fitted: Predecessors | None,
        neighbourhood: Neighbourhood,
        background: Background,
        least: float,
        limit: int,
        births: Births,
    ) -> None:
        self.process = process
        self.stages = stages
        self.fitted = fitted
        self.simulated = Predecessors.none(stages[0].start, stages[-1].end)
        self.neighbourhood = neighbourhood
        self.background = background
        listing = Listing(process.law, process.scatter, least)
        self.magnitudes = listing.magnitudes
        self.gain = listing.gain[:, 0]
        self.limit = limit
        self.births = births
        self.rng = births.rng
        self.ends = np.full(len(process), stages[-1].end)
        self._generations: list[Events] = []
        self._sizes = np.zeros(len(process))

    def _background_events(self, stage: KnownSources) -> Events:
        expected = self.gain * self.process.mu * (stage.end - stage.start)
        born = self.births.draw(expected, np.arange(len(expected)), np.ones(len(expected)))
        x, y = self.background.sample(self.process.background_shares[born.parents], self.rng)
        none = np.full(len(x), NO_PARENT, np.int32)
        return {
            "catalogue": born.parents,
            "ts": self.rng.uniform(stage.start, stage.end, len(x)),
            "x": x,
            "y": y,
            "gen": np.full(len(x), BACKGROUND),
            "parent": none,
            "known_parent": none,
            "rank": born.ranks,
            "members": born.members,
        }

    def _daughters_of_known(self, stage: KnownSources) -> Events:
        catalogue, born, kernels = stage.draw(self.process, self.gain, self.births)
        source = born.parents
        ts = stage.sources.t[source]
        lags = kernels.lag_quantile(stage.start - ts, stage.end - ts, self.rng.random(len(ts)))
        dx, dy, near = draw_offsets(kernels, self.rng)
        events = {
            "catalogue": catalogue,
            "ts": np.clip(ts + lags, stage.start, stage.end),  # the sum may round past an end
            "x": stage.sources.x[source] + dx,
            "y": stage.sources.y[source] + dy,
            "gen": np.full(len(ts), OF_KNOWN_EVENT),
            "parent": np.full(len(ts), NO_PARENT, np.int32),
            "known_parent": stage.sources.event[source].astype(np.int32),
            "rank": born.ranks,
            "members": born.members,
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

    def _daughters(self, parents: _Parents, stage: KnownSources) -> Events:
        """Draw the direct daughters of `parents` within a stage."""
        events, kernels = parents
        draws = events["catalogue"]
        first = np.maximum(stage.start - events["ts"], 0)
        last = np.maximum(np.minimum(self.ends[draws], stage.end) - events["ts"], first)
        expected = events["factor"] * kernels.daughters(first, last)

        # Of more daughters than a catalogue can hold, only the earliest are drawn.
        drawn = np.minimum(expected, 2 * self.limit + _SURE_MARGIN)
        which, ranks, members = self.births.draw(drawn, draws, events["inside"])
        shares = self.rng.random(len(which)) * drawn[which] / expected[which]
        kernels = kernels.take(which)
        dx, dy, near = draw_offsets(kernels, self.rng)
        lags = kernels.lag_quantile(first[which], last[which], shares)
        daughters = {
            "catalogue": draws[which],
            "ts": np.clip(events["ts"][which] + lags, stage.start, stage.end),
            "x": events["x"][which] + dx,
            "y": events["y"][which] + dy,
            "gen": np.maximum(events["gen"][which], BACKGROUND) + 1,
            "parent": events["row"][which],
            "known_parent": np.full(len(which), NO_PARENT, np.int32),
            "rank": ranks,
            "members": members,
        }
        return _select(daughters, near)

    def _cut(self, catalogue: int) -> None:
        """End a catalogue at its last event within the limit."""
        own = [(each, each["catalogue"] == catalogue) for each in self._generations]
        ts = np.concatenate([each["ts"][rows].repeat(each["members"][rows]) for each, rows in own])
        self.ends[catalogue] = np.partition(ts, self.limit - 1)[self.limit - 1]

    def _add(self, newest: Events) -> _Parents:
        """Give a generation its magnitudes, and return those of it that can have daughters."""
        first_row = sum(len(each["ts"]) for each in self._generations)
        draws = newest["catalogue"]
        betas = self.process.law.beta[draws, 0]
        ranks = newest.pop("rank")
        newest["magnitudes"], factors = draw_magnitudes(self.rng, self.magnitudes, betas, ranks)
        self._generations.append(newest)
        born = np.bincount(draws, newest["members"], len(self._sizes))
        self._sizes += born
        for catalogue in np.flatnonzero((born > 0) & (self._sizes >= self.limit)):
            self._cut(int(catalogue))

        fertile = np.flatnonzero((factors > 0) & (newest["ts"] < self.ends[draws]))
        events = _select(newest, fertile)
        kernels = self._kernels(events)
        events["row"] = (first_row + fertile).astype(np.int32)
        events["factor"] = self.gain[draws[fertile]] * factors[fertile] * events["members"]
        events["inside"] = np.zeros(len(fertile))
        if np.isfinite(self.births.singly):  # only groups depend on it, and it takes time
            region = self.background.region
            events["inside"] = inside_shares(events["x"], events["y"], kernels, region)
        return _Parents(events, kernels)

    def grow(self) -> Events:
        """Return all events by generation. Each stands for its number of ``members``."""
        parents: list[_Parents] = []
        for stage in self.stages:
            first = [self._daughters_of_known(stage), self._background_events(stage)]
            if parents:
                parents = [_Parents.joined(parents)]
                first.append(self._daughters(parents[0], stage))
            parents.append(self._add(_concatenate(first)))
            while len((newest := self._daughters(parents[-1], stage))["ts"]):
                parents.append(self._add(newest))
        return _concatenate(self._generations)

"""Simulated catalogues with places, and their counts in the region.

Events outside the region trigger like any others, but are not listed. Nor are the small events
that the fitted catalogue lacks at all times, so that a forecast can be tested against it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from _fieldquake.checks import whole
from etaspy.arguments import MAX_EVENTS
from etaspy.catalogue.regions import TURN, east_of
from etaspy.magnitudes.gutenberg_richter import DECIMALS, TOLERANCE, GutenbergRichter
from etaspy.models.model import Catalogues, Counts
from etaspy.models.observations import Observations
from etaspy.models.simulated_events import NO_PARENT, Events, take_events
from etaspy.models.spacetime.background import Background
from etaspy.models.spacetime.neighbourhood import Neighbourhood
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.simulation_births import Births
from etaspy.models.spacetime.simulation_cascade import Cascade
from etaspy.models.spacetime.simulation_cascade import Setting as Setting
from etaspy.models.spacetime.simulation_listing import Omissions
from etaspy.models.spacetime.simulation_parents import KnownSources
from etaspy.models.spacetime.simulation_proximity import Predecessors
from etaspy.models.temporal.simulation import DRAWS_FOR_LIMIT, Listing, runaway_size

# Catalogues grow together until they expect this many events, which take about 100 MB.
_EVENTS_AT_ONCE = 300_000
# One catalogue's first generation is drawn at once, and this many take a few gigabytes.
_LARGEST_FIRST_GENERATION = 10_000_000
_NEARLY_CRITICAL = 0.999  # keeps the expected size of a cascade finite

# In a busy table so many of a catalogue's largest events are placed singly, and the rest in groups.
_SINGLY = 100
# With its groups, that catalogue places about this many times as many.
_PLACED_PER_SINGLE = 30
# A table is busy from this many events in a first generation; fewer take only seconds as they are.
_BUSY = 300
# Groups grow with the count so far, so each horizon this many times shorter is finished first.
_STAGE_RATIO = 3.0


def westmost_longitude(data: Observations) -> float:
    """Return where the user's longitudes begin: at 0 if some pass 180, and else at -180."""
    assert data.places is not None
    return 0.0 if (data.places.lon > TURN / 2).any() else -TURN / 2


@dataclass(frozen=True)
class PlaceSimulator:
    """Catalogues of the events from magnitude `least`, which is at most M0.

    Attributes
    ----------
    rows : ndarray
        What each fitted event is called as a parent.
    west : float
        Longitudes are given within a turn from here.
    singly : float
        If it is finite, smaller events come in groups, which can be counted but not listed.
    stages : tuple of KnownSources
        The parts of the window of `known`, if it is simulated in parts.
    """

    process: SpaceTimeProcess
    known: KnownSources
    fitted: Predecessors | None
    neighbourhood: Neighbourhood
    background: Background
    omissions: Omissions
    rows: np.ndarray
    west: float
    least: float
    max_events: int
    lists_outside: bool = False
    singly: float = np.inf
    stages: tuple[KnownSources, ...] = ()

    def __len__(self) -> int:
        return len(self.process)

    def take(self, rows: np.ndarray) -> "PlaceSimulator":
        return replace(self, process=self.process.take(rows))

    def everywhere(self) -> "PlaceSimulator":
        """Return the simulator that lists the events outside the region, and omits none."""
        return replace(self, lists_outside=True, omissions=Omissions.none())

    @property
    def _listing(self) -> Listing:
        return Listing(self.process.law, self.process.scatter, self.least)

    @property
    def law(self) -> GutenbergRichter:
        return self._listing.law

    def first_generations(self, ratios: np.ndarray) -> np.ndarray:
        """Return each draw's expected background events and daughters of known ones."""
        background = self.process.mu * (self.known.end - self.known.start)
        return self._listing.gain[:, 0] * (background + ratios @ self.known.totals)

    def usual_first_generations(self) -> np.ndarray:
        """Return `first_generations` for as many draws as show what is usual."""
        some = self.take(np.arange(min(len(self), DRAWS_FOR_LIMIT)))
        return some.first_generations(self.known.ratios(some.process).mean)

    def _most_placed(self) -> float:
        """Return about as many events as groups leave to place; those outside add to them."""
        background = self.process.mu.mean() * (self.known.end - self.known.start)
        everywhere = max(background + self.known.usual.sum(), 1)
        inside = max(background + self.known.usual_inside.sum(), 1)
        return _PLACED_PER_SINGLE * self.singly * everywhere / inside

    def expected_sizes(self, ratios: np.ndarray) -> np.ndarray:
        """Return about as many events as each draw's catalogue will place, or more."""
        branching = self.process.branching_ratio(self.known.end - self.known.start)
        first = self.first_generations(ratios)
        sizes = first / (1 - np.minimum(branching, _NEARLY_CRITICAL))
        sizes = np.maximum(np.minimum(sizes, self.max_events), first)
        return np.minimum(sizes, self._most_placed())

    def _refuse_size(self, greatest: np.ndarray) -> None:
        largest = self.first_generations(greatest).max()
        if not largest <= _LARGEST_FIRST_GENERATION:
            raise ValueError(
                f"a catalogue would begin with up to {largest:.2g} events to place, and the limit "
                f"is {_LARGEST_FIRST_GENERATION:,}; raise M0, or shorten the forecast"
            )

    def _listed(self, events: Events, ends: np.ndarray, rng: np.random.Generator) -> Events:
        """Return the events to list, with the user's coordinates in place of the plane's."""
        region = self.background.region
        lon, lat = region.from_km(events.pop("x"), events.pop("y"))
        listed = events["ts"] <= ends[events["catalogue"]]
        events["members"] = self.omissions.listed(events["magnitudes"], events["members"], rng)
        listed &= events["members"] > 0
        if not self.lists_outside:
            listed &= region.contains(lon, lat)
        if region.geographic:
            lon = east_of(lon, self.west)
        events |= dict(zip(region.columns, (lon, lat), strict=True))
        return take_events(events, np.flatnonzero(listed))

    def _grown(self, rng: np.random.Generator) -> Iterator[tuple[Cascade, Events]]:
        mean, greatest = self.known.ratios(self.process)
        self._refuse_size(greatest)
        batch = self.expected_sizes(mean).cumsum() // _EVENTS_AT_ONCE
        for draws in np.split(np.arange(len(self)), np.flatnonzero(np.diff(batch)) + 1):
            past = (self.stages or (self.known,), self.fitted, self.neighbourhood, self.background)
            births = Births(len(draws), self.singly, rng)
            cascade = Cascade(self.process.take(draws), *past, self.least, self.max_events, births)
            yield cascade, cascade.grow()

    def first_cascade(self, rng: np.random.Generator) -> tuple[Cascade, Events]:
        """Return the first batch of catalogues, and all their events in the plane."""
        return next(self._grown(rng))

    def cascades(self, rng: np.random.Generator) -> Iterator[tuple[Events, np.ndarray]]:
        """Yield the listed events of some catalogues in no order, and the time each one ends."""
        for cascade, events in self._grown(rng):
            yield self._listed(events, cascade.ends, rng), cascade.ends

    def run(self, rng: np.random.Generator) -> Iterator[Catalogues]:
        """Yield as many catalogues at a time as grow together."""
        for events, ends in self.cascades(rng):
            del events["members"]
            events = take_events(events, np.lexsort((events["ts"], events["catalogue"])))
            sizes = np.bincount(events.pop("catalogue"), minlength=len(ends))
            known = events["known_parent"]
            known[known != NO_PARENT] = self.rows[known[known != NO_PARENT]]
            if self.law.delta_m:
                events["magnitudes"] = events["magnitudes"].round(DECIMALS)
            leading = ("ts", "magnitudes", "gen", *self.background.region.columns)
            columns = {name: events[name] for name in leading} | events
            yield Catalogues(columns, sizes, ends < self.known.end)


@dataclass(frozen=True)
class RegionCounter:
    """Counts in the region from each of the `thresholds` up to each of the `horizons`."""

    simulator: PlaceSimulator
    horizons: np.ndarray
    thresholds: np.ndarray

    def __len__(self) -> int:
        return len(self.simulator)

    def take(self, rows: np.ndarray) -> "RegionCounter":
        return replace(self, simulator=self.simulator.take(rows))

    def run(self, rng: np.random.Generator) -> Iterator[Counts]:
        """Count each batch of catalogues, and keep none of its events."""
        times = self.simulator.known.start + self.horizons
        for events, ends in self.simulator.cascades(rng):
            horizon = np.searchsorted(times, events["ts"])
            reached = np.searchsorted(self.thresholds, events["magnitudes"] + TOLERANCE)
            shape = (len(ends), len(times), len(self.thresholds) + 1)
            cell = np.ravel_multi_index((events["catalogue"], horizon, reached), shape)
            cells = np.bincount(cell, events["members"], np.prod(shape)).astype(int).reshape(shape)
            yield Counts.of_cells(cells, ends[:, None] < times)


def catalogue_simulator(
    process: SpaceTimeProcess,
    setting: Setting,
    duration: float,
    least: float,
    max_events: int | None,
) -> PlaceSimulator:
    """Prepare to list the events from magnitude `least` in the `duration` after the data."""
    data = setting.data
    known = KnownSources.of(
        process, setting.history, setting.background.region, data.T2, data.T2 + duration
    )
    is_local = setting.neighbourhood.usual is not None
    simulator = PlaceSimulator(
        process=process,
        known=known,
        fitted=Predecessors.fitted(data, known.end) if is_local else None,
        neighbourhood=setting.neighbourhood,
        background=setting.background,
        omissions=Omissions.of(data, process),
        rows=data.rows,
        west=westmost_longitude(data),
        least=least,
        max_events=MAX_EVENTS,
    )
    if max_events is None:
        max_events = int(min(runaway_size(simulator.usual_first_generations()), MAX_EVENTS))
    return replace(simulator, max_events=whole(max_events, "max_events", most=MAX_EVENTS))


def _stage_ends(horizons: np.ndarray) -> list[float]:
    """Return the last of the increasing `horizons`, after those that are each far shorter."""
    ends = [horizons[-1]]
    for horizon in horizons[::-1]:
        if _STAGE_RATIO * horizon <= ends[0]:
            ends.insert(0, horizon)
    return ends


def count_simulator(
    process: SpaceTimeProcess,
    setting: Setting,
    horizons: np.ndarray,
    thresholds: np.ndarray,
    max_events: int | None,
) -> RegionCounter:
    """Prepare to count the events in the region after the data."""
    least = min(thresholds[0], process.law.M0)
    simulator = catalogue_simulator(process, setting, horizons[-1], least, max_events)
    if np.median(simulator.usual_first_generations()) > _BUSY:
        times = setting.data.T2 + np.r_[0, _stage_ends(horizons)]
        known = (process, setting.history, setting.background.region)
        stages = tuple(KnownSources.of(*known, start, end) for start, end in pairwise(times))
        simulator = replace(simulator, singly=_SINGLY, stages=stages)
    return RegionCounter(simulator, horizons, thresholds)

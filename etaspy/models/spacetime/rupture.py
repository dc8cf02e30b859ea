"""The rupture of a large event, as its first aftershocks trace it.

Part of its daughters come from patches at those aftershocks instead of from its epicentre, after
Helmstetter, Kagan and Jackson (2006). The patches are renewed each time that their number has
tripled, and act only from then on, so no event is explained by its own place. A forecast
renews them at its start, and so uses every aftershock that is known by then.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from etaspy.catalogue.regions import aftershock_radius_km
from etaspy.magnitudes.gutenberg_richter import TOLERANCE
from etaspy.models.spacetime.sources import Sources

# A smaller rupture is under 4 km long, which is about the error of an epicentre.
_LEAST_MAGNITUDE = 5.5
_LOCATION_ERROR_KM = 5.0
_TRACING_DAYS = 30.0
_STAGES = (2, 6, 18, 54)  # numbers of patches
_EPICENTRE_WORTH = 2  # in patches: the first few aftershocks say little more than it does
_SIZE_NEIGHBOUR = 2  # a patch reaches half of the way to this neighbour
_LEAST_PATCH = 1e-6  # km²


def _traced(events: Sources, magnitudes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each large event, and its aftershocks in order of time."""
    for index in np.flatnonzero(magnitudes >= _LEAST_MAGNITUDE - TOLERANCE).tolist():
        time = events.t[index]
        later = np.arange(*np.searchsorted(events.t, [time, time + _TRACING_DAYS], "right"))
        distance = np.hypot(events.x[later] - events.x[index], events.y[later] - events.y[index])
        yield index, later[distance <= aftershock_radius_km(magnitudes[index], _LOCATION_ERROR_KM)]


def _stage(events: Sources, index: int, tracers: np.ndarray, since: float, until: float) -> Sources:
    """Return an event's epicentre and its patches at `tracers`, which act between two lags."""
    n = len(tracers)
    places = np.r_[index, tracers]
    x = events.x[places]
    y = events.y[places]
    squares = np.sort((x[1:, None] - x) ** 2 + (y[1:, None] - y) ** 2, axis=1)
    return replace(
        events.take(np.full(n + 1, index)),
        x=x,
        y=y,
        since=np.full(n + 1, since),
        until=np.full(n + 1, until),
        moved=np.r_[-n, np.ones(n)] / (n + _EPICENTRE_WORTH),
        patch=np.r_[0, squares[:, _SIZE_NEIGHBOUR] / 4 + _LEAST_PATCH],
    )


def with_ruptures(events: Sources, magnitudes: np.ndarray) -> Sources:
    """Add the patches of the large ones to `events`, which are in order of time."""
    until = events.until.copy()
    stages = []
    for index, tracers in _traced(events, magnitudes):
        sizes = [size for size in _STAGES if size <= len(tracers)]
        lags = [events.t[tracers[size - 1]] - events.t[index] for size in sizes] + [np.inf]
        until[index] = lags[0]
        for size, start, end in zip(sizes, lags, lags[1:], strict=False):
            stages.append(_stage(events, index, tracers[:size], start, end))
    return Sources.joined([replace(events, until=until), *stages])


def with_latest_ruptures(events: Sources, magnitudes: np.ndarray) -> Sources:
    """Return the sources that act after the last of `events`."""
    whole = np.ones(len(events), bool)
    stages = []
    for index, tracers in _traced(events, magnitudes):
        if len(tracers) >= _STAGES[0]:
            whole[index] = False
            stages.append(_stage(events, index, tracers[: _STAGES[-1]], 0.0, np.inf))
    return Sources.joined([events.take(whole), *stages])

"""From the options of a command to the events, the window and the threshold of a fit."""

import math
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from _fieldquake.checks import number, numbers
from _fieldquake.warning import warn
from etaspy.catalogue import zones
from etaspy.catalogue.reading import read_catalogue
from etaspy.catalogue.regions import Polygon, coordinate_names, is_in_km
from etaspy.catalogue.selection import DAY, Moment, select_events
from etaspy.catalogue.study_region import Region, region_for
from etaspy.catalogue.times import timestamp
from etaspy.errors import DataWarning
from etaspy.magnitudes.gutenberg_richter import TOLERANCE
from etaspy.magnitudes.mc import BIN_WIDTH, estimate_mc, magnitude_histogram
from etaspy.magnitudes.placeholders import is_undetermined_zero

READING = ("dayfirst", "date_format", "timezone", "time_unit", "origin", "encoding", "sheet")
REGION = ("lon", "lat", "depth", "radius", "keep_blasts")
SELECTION = ("columns", "start", "end", "fit_start", "M0", "polygon", "around")
_PLACES = ("lon", "lat", "polygon", "around", "radius")

# So few magnitudes, spanning less than this, show no aftershock, and so no threshold.
_FEW_EVENTS = 3
_LEAST_SPAN = 1.0
# A forecast then reaches this far below the mainshock, as networks do within minutes of it.
_BELOW_MAINSHOCK = 3.0
# After a great earthquake it still reaches the smallest events that do damage.
_HIGHEST_UNSEEN_M0 = 5.0


@dataclass(frozen=True)
class Selected:
    """The selected `events` of every magnitude, and the window and threshold to fit them with.

    Those that `trigger` are the same, or for the space-time model those outside its `region` too.
    """

    events: pd.DataFrame
    trigger: pd.DataFrame
    region: Region | None
    M0: float
    T1: float
    T2: float

    @property
    def from_M0(self) -> pd.DataFrame:
        return self.trigger[self.trigger["magnitudes"] >= self.M0 - TOLERANCE]


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that the user set."""
    values = {name: getattr(options, name) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _polygon(words: list[str]) -> str | np.ndarray:
    """Return the name of a file, or corners."""
    if len(words) == 1:
        return words[0]
    if len(words) % 2:
        raise ValueError("--polygon needs a longitude and a latitude for each corner")
    return numbers(words, "--polygon").reshape(-1, 2)


def _region(options: Namespace) -> dict[str, Any]:
    region = given(options, *REGION)
    if options.polygon:
        region["polygon"] = _polygon(options.polygon)
    if options.around:
        region["around"] = options.around[0] if len(options.around) == 1 else options.around
    return region


def _corners(places: dict[str, Any], events: pd.DataFrame, end: Moment | None) -> Polygon:
    """Return the region that the options of place mean, or else the one that `events` cover."""
    if places and places.keys() <= {"around", "radius"}:
        circled = select_events(events, end=end, **places)
        events.attrs["provenance"] = circled.attrs["provenance"]
        return zones.circle_of(circled)
    if places.keys() == {"polygon"}:
        return places["polygon"]
    if places.keys() & {"lon", "lat"} and is_in_km(events):
        raise ValueError("the catalogue is in km, so its region is --polygon or --around")
    if places.keys() == {"lon", "lat"}:
        return zones.box(places["lon"], places["lat"])
    if places:
        raise ValueError("--space takes one region: --polygon, --around, or both --lon and --lat")
    corners = zones.covered_ground(events)
    warn(
        "the region is drawn about the bulk of the events and the mainshock's aftershock zone; "
        "--polygon, --around, or --lon and --lat set another",
        DataWarning,
    )
    return corners


def _select_places(options: Namespace) -> tuple[pd.DataFrame, pd.DataFrame, Region | None]:
    """Return the events in the region, those that trigger, and a space-time model's region."""
    columns = {role: int(at) if at.isdecimal() else at for role, at in options.columns or ()}
    catalogue = read_catalogue(options.file, columns, **given(options, *READING))
    end = pd.Timestamp.now("UTC") if options.end == "now" else options.end
    criteria = _region(options)
    if not options.space:
        events = select_events(catalogue, options.start, end, **criteria)
        return events, events, None

    names = list(coordinate_names(catalogue))
    if catalogue[names].isna().all().any():
        raise ValueError(
            "--space needs longitudes and latitudes, or km east and north; name theirs with "
            "--columns, as lon= and lat=, or x= and y="
        )
    places = {name: criteria.pop(name) for name in _PLACES if name in criteria}
    events = select_events(catalogue, options.start, end, **criteria)
    unplaced = events[events[names].isna().any(axis=1)]
    if len(unplaced):
        first = unplaced["time" if events.attrs["origin"] else "ts"].iloc[0]
        raise ValueError(
            f"{len(unplaced):,} event(s) lack {' or '.join(names)}, the first at {first}"
        )
    region = region_for(events, _corners(places, events, end), None)
    coordinates = region.coordinates(events, "the catalogue")
    region.check_holds(*coordinates)
    return events[region.contains(*coordinates)], events, region


def _window_start(options: Namespace, events: pd.DataFrame) -> float:
    origin = events.attrs["origin"]
    if options.fit_start is None:
        # Without --start, nothing says that the network was listening before its first event.
        return events.attrs["T1"] if options.start else events["ts"].min()
    if origin is None:
        return number(options.fit_start, "--fit-start")
    return (timestamp(options.fit_start, "--fit-start") - pd.Timestamp(origin)) / DAY


def _lowest_threshold(magnitudes: np.ndarray) -> float:
    """Return where the magnitudes begin in earnest: the first bin with half of the fullest's count.

    `estimate_mc` would take the events missed after a mainshock for a high threshold, and discard
    most of a young sequence. The fit allows for those, and raises this threshold if it must.
    """
    magnitudes = magnitudes[~is_undetermined_zero(magnitudes)]
    edges, counts = magnitude_histogram(magnitudes, BIN_WIDTH)
    return float(edges[np.argmax(counts >= counts.max() / 2)])


def _shows_no_threshold(magnitudes: np.ndarray) -> bool:
    return len(magnitudes) <= _FEW_EVENTS and np.ptp(magnitudes) < _LEAST_SPAN


def select(options: Namespace) -> Selected:
    """Read and select the events, and choose M0 unless it is given."""
    generic = options.method in (None, "exact") and options.settings is None
    fit_raises_M0 = options.completeness in (None, "auto") and options.method != "inlabru"
    events, trigger, region = _select_places(options)
    T1 = _window_start(options, events)
    T2 = events.attrs["T2"]
    magnitudes = events["magnitudes"].to_numpy()
    M0 = options.M0
    if M0 is None and generic and _shows_no_threshold(magnitudes):
        M0 = min(float(math.floor(magnitudes.max() - _BELOW_MAINSHOCK)), _HIGHEST_UNSEEN_M0)
        T1 = T2  # with no window to score, the lack of aftershocks is no evidence
        warn(
            "the events do not show from which magnitude the catalogue is complete, so the "
            "forecast rests on the priors alone; with --M0, a lack of aftershocks counts too",
            DataWarning,
        )
    elif M0 is None:
        if fit_raises_M0:
            M0 = _lowest_threshold(magnitudes)
        else:
            M0 = estimate_mc(magnitudes, delta_m=options.delta_m)
        warn(f"taking {M0:g} as the completeness magnitude; --M0 sets another", DataWarning)
    if T1 == T2 and not generic:
        raise ValueError("only the default model can forecast from a mainshock alone")
    n_below = int(np.sum(magnitudes < M0 - TOLERANCE))
    if n_below == len(events):
        largest = events["magnitudes"].max()
        raise ValueError(f"no event reaches --M0 {M0:g}; the largest is {largest:g}")
    if n_below:
        events.attrs["left_out"]["below M0"] = n_below
    return Selected(events, trigger, region, M0, T1, T2)

"""Choosing the events to fit."""

import datetime
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd

from _fieldquake.checks import number
from _fieldquake.names import checked_keywords
from _fieldquake.warning import warn
from etaspy.arguments import Table, as_frame
from etaspy.catalogue import polygons, regions
from etaspy.catalogue.event_types import standard_types, unwanted_types
from etaspy.catalogue.mainshock import mainshock_index
from etaspy.catalogue.times import timestamp
from etaspy.errors import DataWarning
from etaspy.magnitudes.gutenberg_richter import TOLERANCE
from etaspy.magnitudes.placeholders import is_code

# A date, or days in a catalogue without dates.
Moment: TypeAlias = str | float | datetime.date | np.datetime64
Bounds: TypeAlias = tuple[float | None, float | None]

DAY = pd.Timedelta(days=1)
MAINSHOCK = "mainshock"
# Agencies differ by seconds on an origin time, and people quote it to the minute.
_NEAR_A_TIME = pd.Timedelta(minutes=2)
# Losses that the caller did not ask for, and so is warned of.
_UNASKED = ("without a magnitude", "without a place", "blasts and the like", "duplicates")


@dataclass
class _Selection:
    """The events that have passed every test so far, and the account of the others."""

    events: pd.DataFrame
    left_out: dict[str, int] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    region: list[str] = field(default_factory=list)
    circle: tuple[float, float, float] | None = None

    def keep(self, passes: pd.Series | np.ndarray, reason: str) -> None:
        n_failing = len(passes) - int(passes.sum())
        if n_failing:
            self.left_out[reason] = self.left_out.get(reason, 0) + n_failing
            self.events = self.events[np.asarray(passes)]
        if self.events.empty:
            reasons = ", ".join(f"{n:,} {reason}" for reason, n in self.left_out.items())
            raise ValueError(f"no event is selected: {reasons}")

    def coordinates(self, *names: str) -> list[np.ndarray]:
        """Return columns of the place, after leaving out the events that lack one."""
        for name in names:
            if name not in self.events or self.events[name].isna().all():
                raise ValueError(f"the catalogue has no {name} to select by")
        self.keep(self.events[list(names)].notna().all(axis=1), "without a place")
        columns = [self.events[name].to_numpy(float) for name in names]
        if regions.is_in_km(names):
            regions.check_km(columns[0], columns[1], self.events["magnitudes"].to_numpy(float))
        return columns

    def warn_of_losses(self) -> None:
        losses = [
            f"{self.left_out[reason]:,} {reason}{self.details.get(reason, '')}"
            for reason in _UNASKED
            if reason in self.left_out
        ]
        if losses:
            warn(f"left out: {', '.join(losses)}", DataWarning)


def _with_times(table: Table) -> tuple[pd.DataFrame, str]:
    """Return a copy of the table, and the name of its column of times: ``time`` or ``ts``."""
    events = as_frame(table, ("ts", "magnitudes"), "events").reset_index(drop=True)
    if events.empty:
        raise ValueError("no event is selected: the catalogue is empty")
    dated = "time" in events and events["time"].notna().any()
    clock = "time" if dated else "ts"
    if "magnitudes" not in events or clock not in events:
        raise ValueError("events needs the columns 'time' and 'magnitudes'; see read_catalogue")
    if dated:
        if events["time"].dtype.kind in "iuf":
            raise ValueError("'time' holds numbers; name the column 'ts' if they are days")
        events["time"] = pd.to_datetime(events["time"], utc=True, format="ISO8601")
    if events[clock].isna().any():
        raise ValueError(f"{events[clock].isna().sum():,} events have no time")
    return events, clock


def _select_earthquakes(selection: _Selection, types: pd.Series, keep_blasts: bool) -> None:
    """Leave out the other events. `types` covers the whole catalogue, as they are judged on it."""
    unwanted = unwanted_types(types, keep_blasts)
    remaining = types[selection.events.index]
    dropped = remaining.isin(unwanted)
    counts = ", ".join(
        f"{n:,} {label:.40}" for label, n in remaining[dropped].value_counts().items()
    )
    selection.details["blasts and the like"] = f" ({counts:.300})"
    selection.keep(~dropped, "blasts and the like")


def _select_range(selection: _Selection, name: str, bounds: Bounds) -> None:
    if np.asarray(bounds, object).shape != (2,):
        raise ValueError(f"{name} must be a pair (low, high), not {bounds!r:.60}")
    low = -np.inf if bounds[0] is None else number(bounds[0], name)
    high = np.inf if bounds[1] is None else number(bounds[1], name)
    if high < low and name != "lon":
        raise ValueError(f"{name} must be (low, high), not ({low:g}, {high:g})")
    (values,) = selection.coordinates(name)
    if name == "lon":
        inside = regions.between_meridians(values, low, high)
    else:
        inside = (values >= low) & (values <= high)
    selection.keep(inside, f"outside {name}")
    selection.region.append(f"{name} {low:g} to {high:g}")


def _select_polygon(selection: _Selection, polygon: regions.Polygon) -> None:
    import shapely

    names = regions.coordinate_names(selection.events)
    east, north = selection.coordinates(*names)
    area = polygons.as_area(polygon, names)
    if regions.is_in_km(names):
        selection.keep(shapely.intersects_xy(area, east, north), "outside the polygon")
    else:
        selection.keep(regions.in_area(east, north, area), "outside the polygon")
    selection.region.append(regions.area_in_words(area, names))


def _largest(events: pd.DataFrame, clock: str) -> pd.Series:
    return events.sort_values(["magnitudes", clock], ascending=[False, True]).iloc[0]


def _largest_at(events: pd.DataFrame, clock: str, when: Moment) -> pd.Series:
    """Return the largest event of a day, or within minutes of a time."""
    if clock != "time":
        raise ValueError("around= cannot be a date, as the catalogue has none")
    moment = timestamp(when, "around, if not 'mainshock' or (lon, lat),")
    latest = moment + (DAY if moment == moment.floor("D") else _NEAR_A_TIME)
    events = events[events["time"].between(moment - _NEAR_A_TIME, latest)]
    if events.empty:
        raise ValueError(f"no selected event is at {moment}, to be the mainshock")
    return _largest(events, clock)


def _event_in_words(event: pd.Series, clock: str) -> str:
    when = f"{event['time']:%Y-%m-%d}" if clock == "time" else f"day {event['ts']:g}"
    return f"M{round(event['magnitudes'], 2):g} of {when}"


def _current_mainshock(events: pd.DataFrame, clock: str, end: pd.Timestamp | float) -> pd.Series:
    """Return the event that a forecast from `end` is about, and warn if a larger one is older."""
    events = events.sort_values(clock)
    ages = (end - events[clock]) / (DAY if clock == "time" else 1)
    magnitudes = events["magnitudes"].to_numpy(float)
    mainshock = events.iloc[mainshock_index(ages.to_numpy(float), magnitudes)]
    if mainshock["magnitudes"] < magnitudes.max():
        warn(
            f"the mainshock is the {_event_in_words(mainshock, clock)}, and not the older "
            f"{_event_in_words(_largest(events, clock), clock)}; around= takes a date or a place "
            "to choose another",
            DataWarning,
        )
    return mainshock


def _select_circle(
    selection: _Selection,
    clock: str,
    end: pd.Timestamp | float,
    around: Moment | tuple[float, float],
    radius: float | None,
) -> pd.Series | None:
    """Keep the events in a circle, and return the mainshock if it is about one."""
    names = regions.coordinate_names(selection.events)
    mainshock = None
    if isinstance(around, str | datetime.date | np.datetime64):
        if isinstance(around, str) and around == MAINSHOCK:
            mainshock = _current_mainshock(selection.events, clock, end)
        else:
            mainshock = _largest_at(selection.events, clock, around)
        centre = mainshock.reindex(names).to_numpy(float, na_value=np.nan)
        if selection.events.reindex(columns=names).isna().all().any():
            raise ValueError(
                "a circle needs places, and the catalogue has neither lon and lat nor x and y; "
                "name their columns with columns= when it is read"
            )
        if np.isnan(centre).any():
            raise ValueError("the mainshock has no lon and lat; give around=(lon, lat)")
        if radius is None:
            radius = regions.aftershock_radius_km(mainshock["magnitudes"])
    else:
        centre = regions.checked_point(around, "around", regions.is_in_km(names))
    if radius is None:
        raise ValueError("a circle about a place needs radius=, in km")
    radius = number(radius, "radius", above=0)
    east, north = selection.coordinates(*names)
    if regions.is_in_km(names):
        distances = np.hypot(east - centre[0], north - centre[1])
    else:
        distances = regions.distance_km(east, north, *centre)
    selection.keep(distances <= radius, "outside the circle")
    words = f"within {radius:.4g} km of {names[0]} {centre[0]:g}, {names[1]} {centre[1]:g}"
    if mainshock is not None:
        words += f", the epicentre of the {_event_in_words(mainshock, clock)}"
    selection.region.append(words)
    selection.circle = (float(centre[0]), float(centre[1]), radius)
    return mainshock


def _sorted_without_copies(selection: _Selection, clock: str) -> pd.DataFrame:
    facts = (clock, "magnitudes", *regions.coordinate_names(selection.events), "depth")
    same = [name for name in facts if name in selection.events]
    if selection.events[clock].is_unique:  # the usual case, and much the quicker
        return selection.events.sort_values(clock, ignore_index=True)
    selection.keep(~selection.events.duplicated(same), "duplicates")
    return selection.events.sort_values(same, ignore_index=True)


@checked_keywords
def select_events(
    events: Table,
    start: Moment | None = None,
    end: Moment | None = None,
    M0: float | None = None,
    *,
    lon: Bounds | None = None,
    lat: Bounds | None = None,
    polygon: "regions.Polygon | None" = None,
    depth: Bounds | None = None,
    around: Moment | tuple[float, float] | None = None,
    radius: float | None = None,
    origin: Moment | None = None,
    keep_blasts: bool = False,
) -> pd.DataFrame:
    """Select from the result of `read_catalogue`, and turn its dates into days.

    Events whose type is not an earthquake, exact duplicates, and events that lack a magnitude or
    a needed coordinate are left out, and counted in a `DataWarning`. All bounds are inclusive.
    For a table with ``x`` and ``y`` in km instead of degrees, `polygon` and `around` are in km too.

    Parameters
    ----------
    events : DataFrame
    start, end : date, optional
        A date without a time is its midnight, and without a zone is UTC. For a catalogue of
        elapsed times they are days.
    M0 : float, optional
        The smallest magnitude.
    lon, lat, depth : (low, high), optional
        ``lon=(170, -170)`` crosses the date line.
    polygon : array of (lon, lat), or shapely geometry, optional
        Each edge goes the short way round the Earth, so it may cross the date line.
    around : "mainshock", date or (lon, lat), optional
        The centre of a circle: the largest event of the 90 days before `end`, or an earlier one
        that dwarfs it; the largest on that day or at that time; or a place.
    radius : float, optional
        In km. About a mainshock of magnitude M the default is ``15 + 1.5 L``, at most 500, with
        the rupture length ``L = 10^(0.69 M - 3.22)`` of Wells and Coppersmith (1994).
    origin : date or "mainshock", optional
        Time 0: by default `start`, or else midnight before the first selected event. A later
        one gives the events before it negative times, to serve as history. ``"mainshock"`` is the
        event at the centre of the circle, or else the largest.
    keep_blasts : bool
        Keep blasts, landslides and other sources. Rows typed as duplicates or as not existing
        are still left out.

    Returns
    -------
    DataFrame
        ``ts`` in days, ``magnitudes``, ``idx_p`` and the other columns. Its ``attrs`` hold
        ``origin``, the window ``T1`` and ``T2``, the counts ``left_out``, the lon, lat and radius
        of any ``circle``, and the file and region under ``provenance``.

    Examples
    --------
    >>> events = {"time": ["2020-01-02T12:00", "2020-01-04T00:00"], "magnitudes": [3.1, 2.0]}
    >>> chosen = select_events(events, "2020-01-01", "2020-02-01", M0=3)
    >>> chosen["ts"].tolist(), chosen.attrs["T2"]
    ([1.5], 31.0)
    """
    catalogue, clock = _with_times(events)
    if radius is not None and around is None:
        raise ValueError("radius= needs around=, the centre of the circle")
    if origin is not None and clock == "ts":
        raise ValueError("the catalogue has no dates; give origin= to read_catalogue instead")
    # `clock` names the column of times: "time" for dates, or "ts" for elapsed days.
    read = timestamp if clock == "time" else number
    first = catalogue[clock].min() if start is None else read(start, "start")
    last = catalogue[clock].max() if end is None else read(end, "end")
    if start is not None and end is not None and last <= first:
        raise ValueError(f"end ({last}) must be later than start ({first})")

    selection = _Selection(catalogue)
    selection.keep(catalogue[clock].between(first, last), "outside the time")
    if M0 is not None:
        too_small = selection.events["magnitudes"] < number(M0, "M0") - TOLERANCE
        selection.keep(~too_small.fillna(False), "below M0")
    for name, bounds in (("lon", lon), ("lat", lat), ("depth", depth)):
        if bounds is not None:
            _select_range(selection, name, bounds)
    if polygon is not None:
        _select_polygon(selection, polygon)
    magnitudes = selection.events["magnitudes"].to_numpy(float, na_value=np.nan)
    selection.keep(~np.isnan(magnitudes) & ~is_code(magnitudes), "without a magnitude")
    if "event_type" in catalogue:
        _select_earthquakes(selection, standard_types(catalogue["event_type"]), keep_blasts)
    # The circle comes last, as its centre is an event that passes the other tests.
    mainshock = None if around is None else _select_circle(selection, clock, last, around, radius)
    chosen = _sorted_without_copies(selection, clock)
    selection.warn_of_losses()

    zero: pd.Timestamp | None = None
    if clock == "time":
        if start is None:
            first = chosen["time"].min().floor("D")
        zero = first if origin is None else _time_zero(origin, chosen, mainshock)
        chosen["ts"] = (chosen["time"] - zero) / DAY
        first = (first - zero) / DAY
        last = (last - zero) / DAY
    chosen["idx_p"] = np.arange(1, len(chosen) + 1)
    leading = ["ts", "magnitudes", "idx_p"]
    chosen = chosen[[*leading, *chosen.columns.drop(leading)]]
    chosen.attrs = {
        **catalogue.attrs,
        "origin": None if zero is None else zero.isoformat(),
        "T1": float(first),
        "T2": float(last),
        "left_out": selection.left_out,
        "circle": selection.circle or catalogue.attrs.get("circle"),
        "provenance": _provenance(catalogue, selection.region),
    }
    return chosen


def _time_zero(origin: Moment, chosen: pd.DataFrame, mainshock: pd.Series | None) -> pd.Timestamp:
    if not (isinstance(origin, str) and origin == MAINSHOCK):
        return timestamp(origin, "origin")
    if mainshock is None:
        mainshock = _largest(chosen, "time")
    return mainshock["time"]


def _provenance(catalogue: pd.DataFrame, region: list[str]) -> dict[str, str]:
    """Add this selection's region to the file and the region that the catalogue came with."""
    provenance = dict(catalogue.attrs.get("provenance", {}))
    if "region" in provenance:
        region = [provenance["region"], *region]
    if region:
        provenance["region"] = "; ".join(region)
    return provenance

"""From the text of a table to times, magnitudes and places."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from etaspy.catalogue.event_types import standard_types
from etaspy.catalogue.files import unused
from etaspy.catalogue.files.cells import blank, numbers, refuse_unread
from etaspy.catalogue.files.columns import FURTHER_MAGNITUDES, METRES, TIME_ROLES, Mapped, unit_of
from etaspy.catalogue.files.cutting import Table
from etaspy.catalogue.files.time_columns import UnknownUnitError, times_of
from etaspy.catalogue.times import TimeOptions, no_times
from etaspy.magnitudes.placeholders import is_code

_LOCAL_TIME = re.compile(
    r"(?i)local|(?:utc|gmt)\s*[+-]\s*0?[1-9]|\b(?:[jpekcmi]st|[pe]dt|ces?t|nz[sd]t|wib)\b"
)
_STARTS_AS_A_TIME = r"[-+.]?\d|\w{3,9}\.?,? .*\d{4}."
# No earthquake is deeper than about 700 km, whichever way the axis points.
_RANGES = {"lat": (-90.0, 90.0), "lon": (-180.0, 360.0), "depth": (-900.0, 900.0)}
_RANGES |= dict.fromkeys(("x", "y"), (-np.inf, np.inf))  # their unit is judged where they are used
_METRES_PER_KM = 1000
# Depths point up if nearly all are negative, and lie deeper than volcanoes are high.
_ABOVE_ANY_VOLCANO = -3
_NEARLY_ALL = 0.9
_SCALE_NAME = r"(?i)^m[a-z]{0,3}\s*|\s*m[a-z]{0,3}$"
_VERY_SHALLOW = "ごく浅い"  # what JMA writes for a depth of 0
_DEPTH_UNIT = r"(?i)\s*km\.?$"
_ANGLE = (
    r"(?i)^(?P<before>[NSEW])?\s*(?P<sign>-)?(?P<degrees>[\d.,]+)\s*(?:[°º]\s*"
    r"(?:(?P<minutes>[\d.,]+)\s*['′]\s*(?:(?P<seconds>[\d.,]+)\s*(?:\"|″|''))?)?)?"  # noqa: RUF001
    r"\s*(?P<after>[NSEW])?$"
)


def _angles(text: pd.Series) -> pd.Series:
    """Read coordinates such as 12.5S or 37°31.0'N."""
    parts = text.str.extract(_ANGLE).fillna("")
    minutes = numbers(parts["minutes"]).fillna(0) + numbers(parts["seconds"]).fillna(0) / 60
    negative = (parts["before"] + parts["sign"] + parts["after"]).str.contains("[-SWsw]")
    return np.where(negative, -1, 1) * (numbers(parts["degrees"]) + minutes / 60)


def _numbers_with_units(text: pd.Series, role: str) -> pd.Series:
    values = numbers(text)
    worded = text[values.isna()]
    worded = worded[~blank(worded)]
    if worded.empty:
        return values
    if role in ("lon", "lat"):
        return values.fillna(_angles(worded))
    worded = worded.replace(_VERY_SHALLOW, "0")
    unit = _DEPTH_UNIT if role in ("x", "y", "depth") else _SCALE_NAME
    return values.fillna(numbers(worded.str.replace(unit, "", regex=True)))


def _in_km_downward(depths: pd.Series, heading: str, notes: list[str]) -> pd.Series:
    if unit_of(heading) in METRES or depths.abs().median() > _METRES_PER_KM:
        depths = depths / _METRES_PER_KM
        notes.append("depths were in metres and are now in km")
    if depths.median() < _ABOVE_ANY_VOLCANO and (depths <= 0).mean() > _NEARLY_ALL:
        depths = 0 - depths  # a minus sign alone would give -0
        notes.append("depths were negative downward and are now positive")
    return depths


def _measure(table: Table, role: str, notes: list[str]) -> pd.Series:
    """Return a column of magnitudes or coordinates, with NaN for impossible values."""
    if role not in table.cells:
        return pd.Series(np.nan, table.cells.index)
    text = table.cells[role]
    heading = table.headings[role]
    values = _numbers_with_units(text, role)
    refuse_unread(values, text, f"a number, in the column {heading!r}")
    if role == "depth":
        values = _in_km_downward(values, str(heading), notes)
    if role in ("x", "y") and unit_of(str(heading)) in METRES:
        values = values / _METRES_PER_KM
        notes.append(f"{heading!r} was in metres and is now in km")
    if role in _RANGES:
        impossible = values.notna() & ~values.between(*_RANGES[role])
    else:
        impossible = pd.Series(is_code(values.to_numpy()), values.index)
    if impossible.any():
        example = f"line {values.index[impossible][0]}: {text[impossible].iloc[0]}"
        if impossible.mean() > 0.5 and values[impossible].nunique() > 1:
            raise ValueError(f"the column {heading!r} cannot hold {role} ({example}); set columns=")
        notes.append(
            f"{impossible.sum():,} impossible value(s) of {heading!r} count as missing ({example})"
        )
    return values.mask(impossible)


def _magnitudes(table: Table, notes: list[str]) -> pd.Series:
    magnitudes = _measure(table, "magnitudes", notes)
    further = [role for role in FURTHER_MAGNITUDES if role in table.cells]
    for role in further:
        other = _measure(table, role, notes)
        # Among several scales, 0 stands for "not determined".
        lacking = magnitudes.isna() | ((magnitudes == 0) & other.notna())
        magnitudes = magnitudes.mask(lacking, other)
    if further:
        scales = ", else ".join(str(table.headings[role]) for role in ("magnitudes", *further))
        notes.append(f"each magnitude is {scales}; columns= picks one scale")
    return magnitudes


def _with_conventions(table: Table, options: TimeOptions) -> TimeOptions:
    """Add the conventions of a named format, and refuse local times of an unknown zone."""
    known = table.known
    if known and options.dayfirst is None:
        options = replace(options, dayfirst=known.dayfirst)
    if known and known.timezone and options.timezone is None:
        options = replace(options, timezone=known.timezone)
        options.notes.append(f"{known.name}'s times are at {known.timezone} and are now in UTC")
    for role, heading in table.headings.items():
        if role in TIME_ROLES and options.timezone is None and _LOCAL_TIME.search(str(heading)):
            raise ValueError(f"the column {heading!r} is not in UTC; set timezone=")
    return options


def _without_remarks(table: Table, notes: list[str]) -> Table:
    """Drop footers and lines of units, which have neither a time nor a number for a magnitude."""
    cells = table.cells
    doubtful = cells
    for role in cells.columns.intersection(["year", "date", "time", "ts"]):
        doubtful = doubtful[~doubtful[role].str.match(_STARTS_AS_A_TIME)]
    remarks = doubtful.index[numbers(doubtful["magnitudes"]).isna()]
    skipped = sorted([*remarks, *table.skipped])
    if skipped:
        notes.append(f"{len(skipped):,} line(s) are not events, from line {skipped[0]}")
    if len(remarks) == len(cells):
        raise ValueError("there is a header but no event")
    return replace(table, cells=cells.drop(remarks))


def _check_lost_times(table: Table, times: pd.Series, notes: list[str]) -> None:
    """Refuse a time that is given and unreadable, and count those that are blank."""
    lost = table.cells.loc[times.isna(), [role for role in TIME_ROLES if role in table.cells]]
    if lost.empty:
        return
    given = lost[~lost.apply(blank).any(axis=1)]
    text = pd.Series([" ".join(row) for row in given.to_numpy()], given.index, dtype=str)
    refuse_unread(times[given.index], text, "a time; mend it, or set date_format=")
    if len(lost) == len(times):
        raise ValueError("no row has a time")
    notes.append(
        f"{len(lost):,} row(s) without a time were left out (the first is line {lost.index[0]})"
    )


def _times(table: Table, options: TimeOptions, mapped: Mapped) -> pd.Series:
    """Return the times, once it is clear that no date or time of day was passed over unnoticed."""
    try:
        times = times_of(table, _with_conventions(table, options))
    except UnknownUnitError as error:  # beside a column of dates, they are likely hhmmss
        raise ValueError(
            ". Or ".join(filter(None, [str(error), unused.overlooked_dates(table)]))
        ) from None
    if times is None:
        raise ValueError(unused.missing_date(table))
    _check_lost_times(table, times, options.notes)
    overlooked = unused.overlooked_column(table, times)
    if overlooked:
        # The caller may have chosen so, and a column headed as days is not in doubt.
        chosen = mapped.keys() & TIME_ROLES or options.time_unit or "ts" in table.cells
        if not chosen:
            raise ValueError(f"{overlooked}. To do without it, name only the others")
        options.notes.append(overlooked)
    elif times.dtype.kind != "M":
        options.notes.extend(filter(None, [unused.unused_dates(table)]))
    elif unused.at_midnight(times.dropna()):
        options.notes.append("no time of day was found, so every event is at midnight")
    return times


def events_of(table: Table, options: TimeOptions, mapped: Mapped) -> pd.DataFrame:
    """Interpret a table; ``options.notes`` receives what was left out or reinterpreted."""
    notes = options.notes
    table = _without_remarks(table, notes)
    times = _times(table, options, mapped)
    dated = times.dtype.kind == "M"
    events = pd.DataFrame({"time": times if dated else no_times(times.index)})
    events["magnitudes"] = _magnitudes(table, notes)
    places = ("x", "y") if "x" in table.cells or "y" in table.cells else ("lon", "lat")
    for role in (*places, "depth"):
        events[role] = _measure(table, role, notes)
    events["event_type"] = standard_types(table.cells.get("event_type", pd.Series("", times.index)))
    if not dated:
        events["ts"] = times
    if "mc" in table.cells:
        events["mc"] = _measure(table, "mc", notes)
        if "mc" not in mapped:
            notes.append(
                f"the column {table.headings['mc']!r} is taken as each event's completeness"
            )
    return events[times.notna()]

"""From the text of a table to times, magnitudes and places."""

import re

import numpy as np
import pandas as pd

from etaspy.catalogue.cells import blank, numbers, refuse_unread
from etaspy.catalogue.columns import FURTHER_MAGNITUDES, unit_of
from etaspy.catalogue.table import Table
from etaspy.catalogue.time_columns import times_of
from etaspy.catalogue.times import TimeOptions, no_times

_LOCAL = re.compile(
    r"(?i)local|(?:utc|gmt)\s*[+-]\s*0?[1-9]|\b(?:[jpekcmi]st|[pe]dt|ces?t|nz[sd]t)\b"
)
_RANGES = {"magnitudes": (-8, 10), "lat": (-90, 90), "lon": (-180, 360), "depth": (-900, 900)}
_EVENT_TYPES = {
    "eq": "earthquake",
    "le": "earthquake",
    "re": "earthquake",
    "ts": "earthquake",
    "qb": "quarry blast",
    "ex": "explosion",
    "nt": "nuclear explosion",
    "sn": "sonic boom",
    "sh": "controlled explosion",
    "x": "other event",
    **dict.fromkeys(("ke", "se", "fe", "de"), "earthquake"),
    **dict.fromkeys(("kh", "km", "sm", "kn", "kx", "sx"), "explosion"),
}


def _measure(table: Table, role: str, notes: list[str]) -> pd.Series:
    if role not in table.cells:
        return pd.Series(np.nan, table.cells.index)
    text, heading = table.cells[role], table.headings[role]
    values = numbers(text)
    rest = text[values.isna()]
    if len(rest) and role.startswith("magnitudes"):  # "ML 3.5"
        values[rest.index] = numbers(rest.str.replace(r"(?i)^m[a-z]{0,3}\s*", "", regex=True))
    elif len(rest):
        side = np.where(rest.str.contains(r"(?i)[SW]$"), -1, 1)
        values[rest.index] = side * numbers(
            rest.str.replace(r"(?i)[\s°]*([NSEW]|km)?$", "", regex=True)
        )
    refuse_unread(values, text, f"a number, in the column {heading!r}")
    if role == "depth":
        if unit_of(heading) in ("m", "meters", "metres") or values.abs().median() > 1000:
            values /= 1000
            notes.append("depths were in metres and are now in km")
        if values.median() < -3 and (values <= 0).mean() > 0.9:
            values = 0 - values
            notes.append("depths were negative downward and are now positive")
    outside = values.notna() & ~values.between(*_RANGES[role.split()[0]])
    if outside.any():
        example = f"line {values.index[outside][0]}: {text[outside].iloc[0]}"
        if outside.mean() > 0.5 and values[outside].nunique() > 1:
            raise ValueError(f"the column {heading!r} cannot hold {role} ({example}); set columns=")
        notes.append(f"{outside.sum():,} impossible {role} value(s) count as missing ({example})")
    return values.mask(outside)


def _magnitudes(table: Table, notes: list[str]) -> pd.Series:
    roles = [role for role in ("magnitudes", *FURTHER_MAGNITUDES) if role in table.cells]
    first, *others = (_measure(table, role, notes) for role in roles)
    for other in others:  # among several scales, 0 stands for "not determined"
        first = first.mask(first.isna() | ((first == 0) & other.notna()), other)
    if others:
        scales = ", else ".join(table.headings[role] for role in roles)
        notes.append(f"each magnitude is {scales}; columns= picks one scale")
    return first


def events_of(table: Table, options: TimeOptions, time_unit: str | None) -> pd.DataFrame:
    """Interpret a table; `options.notes` receives what was left out or reinterpreted."""
    cells = table.cells
    when = [role for role in cells if role not in (*_RANGES, *FURTHER_MAGNITUDES, "event_type")]
    for heading in (table.headings[role] for role in when):
        if options.timezone is None and _LOCAL.search(heading):
            raise ValueError(f"the column {heading!r} is not in UTC; set timezone=")
    # A footer or a line of units has neither a date nor a number for its magnitude.
    doubtful = cells[~cells[when[0]].str.match(r"[-+.]?\d|\w{3,9}\.?,? .*\d{4}.")]
    remarks = doubtful.index[numbers(doubtful["magnitudes"]).isna()]
    if skipped := sorted([*remarks, *table.skipped]):
        options.notes.append(f"{len(skipped):,} line(s) are not events, from line {skipped[0]}")
    table = Table(cells := cells.drop(remarks), table.headings, skipped)
    if cells.empty:
        raise ValueError("there is a header but no event")
    times = times_of(cells, table.headings, options, time_unit)
    dated = times.dtype.kind == "M"
    if dated and len(times) > 1 and (times.dt.floor("D") == times).all():
        options.notes.append("no time of day was found, so every event is at midnight")
    if len(lost := cells.loc[times.isna(), when]):
        given = lost[~lost.apply(blank).any(axis=1)]
        text = pd.Series([" ".join(row) for row in given.to_numpy()], given.index, dtype=str)
        refuse_unread(times[given.index], text, "a time; mend it, or set date_format=")
        if len(lost) == len(cells):
            raise ValueError("no row has a time")
        options.notes.append(
            f"{len(lost):,} row(s) without a time were left out (the first is line {lost.index[0]})"
        )
    events = pd.DataFrame({"time": times if dated else no_times(cells.index)})
    events["magnitudes"] = _magnitudes(table, options.notes)
    for role in ("lon", "lat", "depth"):
        events[role] = _measure(table, role, options.notes)
    kinds = cells.get("event_type", pd.Series("", cells.index)).str.lower().str.replace("_", " ")
    events["event_type"] = kinds.replace(_EVENT_TYPES)
    return (events if dated else events.assign(ts=times))[times.notna()]

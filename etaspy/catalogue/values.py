"""From the text of a table to times, magnitudes and places."""

import re

import numpy as np
import pandas as pd

from etaspy.catalogue import times as clock
from etaspy.catalogue.columns import unit_of
from etaspy.catalogue.table import Table
from etaspy.catalogue.times import TimeOptions

_MISSING = ("", "-", "--", "?", "*", ".", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-.-")
_UNITS = {
    "d": "days",
    "day": "days",
    "h": "hours",
    "min": "minutes",
    "s": "seconds",
    "sec": "seconds",
}
_LOCAL = re.compile(
    r"(?i)local|(?:utc|gmt)\s*[+-]\s*0?[1-9]|\b(?:[jpekcmi]st|[pe]dt|ces?t|nz[sd]t)\b"
)
_RANGES = {"magnitudes": (-8, 9.8), "lat": (-90, 90), "lon": (-180, 360), "depth": (-900, 900)}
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
}


def _blank(text: pd.Series) -> pd.Series:
    return text.str.lower().isin(_MISSING)


def _numbers(text: pd.Series) -> pd.Series:
    """Read numbers with a decimal point or comma; what cannot be read is NaN."""
    text = text.str.replace("\N{MINUS SIGN}", "-")
    if text.str.contains(",", regex=False).any():
        text = text.str.replace(r"(?<=\d)[ '\u00a0\u202f](?=\d{3})", "", regex=True)
        if text.str.contains(r",\d{3}\.").any():
            text = text.str.replace(",", "")
        elif text.str.contains(r"\.\d{3},").any():
            text = text.str.replace(".", "", regex=False)
        text = text.str.replace(",", ".")
    try:
        values = text.mask(text == "", "nan").astype(float)
    except ValueError:
        values = pd.to_numeric(text, errors="coerce").astype(float)
    return values.where(np.isfinite(values))


def _refuse_unread(values: pd.Series, text: pd.Series, what: str, advice: str = "") -> None:
    lost = text[values.isna()]
    if len(lost := lost[~_blank(lost)]):
        raise ValueError(f"line {lost.index[0]}: {lost.iloc[0]!r:.60} is not {what}{advice}")


def _measure(table: Table, role: str, notes: list[str]) -> pd.Series:
    if role not in table.cells:
        return pd.Series(np.nan, table.cells.index)
    text, heading = table.cells[role], table.headings[role]
    values = _numbers(text)
    if role != "magnitudes" and len(rest := text[values.isna()]):
        side = np.where(rest.str.contains(r"(?i)[SW]$"), -1, 1)
        values[rest.index] = side * _numbers(
            rest.str.replace(r"(?i)[\s°]*([NSEW]|km)?$", "", regex=True)
        )
    _refuse_unread(values, text, f"a number, in the column {heading!r}")
    if role == "depth":
        if unit_of(heading) in ("m", "meters", "metres") or values.abs().median() > 1000:
            values /= 1000
            notes.append("depths were in metres and are now in km")
        if values.median() < -3 and (values <= 0).mean() > 0.9:
            values = 0 - values
            notes.append("depths were negative downward and are now positive")
    outside = values.notna() & ~values.between(*_RANGES[role])
    if outside.any():
        example = f"line {values.index[outside][0]}: {text[outside].iloc[0]}"
        if outside.mean() > 0.5 and values[outside].nunique() > 1:
            raise ValueError(f"the column {heading!r} cannot hold {role} ({example}); set columns=")
        notes.append(f"{outside.sum():,} impossible {role} value(s) count as missing ({example})")
    return values.mask(outside)


def _guess_unit(values: pd.Series, heading: str) -> str:
    low, high, unit = values.min(), values.max(), unit_of(heading)
    if re.search(r"(?i)dec.*y", heading):
        return "decimal_year"
    if high > 1e11 and high < 1e13:
        return "unix_ms"
    if 2e8 < values.median() < 5e9:
        return "unix"
    if (unit := _UNITS.get(unit, unit)) in clock.DAYS_PER_UNIT:
        return unit
    if (low > 1000 and high < 2200) or (low > 10_000 and high < 80_000) or high > 1e6:
        raise ValueError(
            f"the times in {heading!r} run from {low:g} to {high:g}, which is ambiguous; set "
            f"time_unit= to one of {', '.join(clock.TIME_UNITS)}"
        )
    return "days"


def _date_in_parts(cells: pd.DataFrame) -> pd.Series:
    year, month, day = (_numbers(cells[part]) for part in ("year", "month", "day"))
    names = "jan feb mar apr may jun jul aug sep oct nov dec"
    by_name = {name: float(i) for i, name in enumerate(names.split(), 1)}
    month = month.fillna(
        cells["month"][month.isna()].str[:3].str.lower().map(by_name).astype(float)
    )
    # ZMAP's decimal year can round up to the next year on 31 December.
    rounded_up = (year % 1 == 0) & (month == 12) & (day > 27) & ((year % 1).median() > 0)
    return clock.calendar(clock.full_year(year // 1 - rounded_up), month, day)


def _dated(cells: pd.DataFrame, options: TimeOptions) -> pd.Series:
    """Read times that are given as dates, whole or in pieces."""
    in_parts = {"year", "month", "day"} <= set(cells)
    if "time" in cells and "minute" not in cells:
        text = cells["time"].str.replace(
            r"^(\d\d)\.?(\d\d)\.?(\d\d([.,]\d+)?)$", r"\1:\2:\3", regex=True
        )
        if text.str.match(r"\d{1,2}:\d").mean() <= 0.5:
            return clock.parse_times(cells["time"], options)
        if in_parts:
            date = _date_in_parts(cells).dt.strftime("%Y-%m-%d").fillna("?")
        elif "date" in cells:
            date = cells["date"].str.replace(r"[ T]00:00:00$", "", regex=True)
        else:
            raise ValueError("there are times of day but no dates; name their column in columns=")
        return clock.parse_times((date + " " + text).where(~_blank(text), ""), options)
    if "minute" not in cells and "date" in cells:
        return clock.parse_times(cells["date"], options)
    if in_parts:
        dates = _date_in_parts(cells)
    elif "date" in cells:
        dates = clock.parse_times(cells["date"], TimeOptions(options.dayfirst, options.date_format))
    elif "year" in cells and (_numbers(cells["year"]) % 1).median() > 0:
        return clock.from_numbers(_numbers(cells["year"]), "decimal_year")
    else:
        raise ValueError("the date lacks its year, month or day; name their columns in columns=")
    text = cells.reindex(columns=["hour", "minute", "second"], fill_value="")
    hour, minute, second = (_numbers(text[part].mask(_blank(text[part]), "0")) for part in text)
    return clock.to_utc(dates + clock.time_of_day(hour, minute, second, options), options.timezone)


def _times(table: Table, options: TimeOptions, unit: str | None) -> tuple[pd.Series, bool]:
    """Return dates, or else days from an unknown origin, and which of the two."""
    cells = table.cells
    dated = set(cells) & {"date", "year"}
    role = next((role for role in ("time", "ts", "date") if role in cells), None)
    if role is None or options.date_format or ("minute" in cells and dated):
        return _dated(cells, options), True
    text = cells[role]
    sample = text[~_blank(text)].head(1000)
    compact = sample.str.fullmatch(r"(1\d|20)\d\d[01]\d[0-3]\d(\d{6}(\.\d+)?)?").all()
    if _numbers(sample).notna().mean() <= 0.5 or (compact and unit is None):
        cells = cells.assign(**{"time" if role == "ts" else role: text})
        if compact and role != "date":
            cells["time"] = text.str.replace(r"^(\d{8})(\d{6})", r"\1T\2", regex=True)
        return _dated(cells, options), True
    values = _numbers(text)
    if role == "time" and dated and unit is None:
        dates = _dated(cells.drop(columns="time"), TimeOptions(options.dayfirst))
        drift = (dates - dates.min()).dt.total_seconds() / 86_400 - values
        if values.max() > 1000 and (values % 100).max() < 61 and drift.max() - drift.min() > 1.5:
            clocks = values.map("{:013.6f}".format).where(values.notna(), text)
            return _dated(cells.assign(time=clocks), options), True
        if values.between(0, 1).all() and dates.nunique() > 1:
            return clock.to_utc(dates + clock.duration(86_400 * values), options.timezone), True
    heading = table.headings[role]
    named_days = role == "ts" and not values.median() > 2e8
    unit = unit or ("days" if named_days else _guess_unit(values, heading))
    if unit in clock.DAYS_PER_UNIT:
        return values * clock.DAYS_PER_UNIT[unit], False
    times = clock.from_numbers(values, unit)
    return times if unit.startswith("unix") else clock.to_utc(times, options.timezone), True


def events_of(table: Table, options: TimeOptions, time_unit: str | None) -> pd.DataFrame:
    """Interpret a table; `options.notes` receives what was left out or reinterpreted."""
    cells = table.cells
    when = [role for role in cells if role not in (*_RANGES, "event_type")]
    for heading in (table.headings[role] for role in when):
        if options.timezone is None and _LOCAL.search(heading):
            raise ValueError(f"the column {heading!r} is not in UTC; set timezone=")
    # A footer or a line of units has no date and, a total aside, no number for a magnitude.
    wordy = ~cells[when[0]].str.match(r"[-+.]?\d|\w{3,9}\.?,? .*\d{4}.")
    doubtful = cells[wordy]
    remark = _numbers(doubtful["magnitudes"]).isna() | doubtful[when[0]].str.match(r"(?i)total|sum")
    if remark.any():
        first = doubtful.index[remark][0]
        options.notes.append(f"{remark.sum():,} line(s) are not events (the first is line {first})")
        table = Table(cells := cells.drop(doubtful.index[remark]), table.headings)
    if cells.empty:
        raise ValueError("there is a header but no event")
    times, dated = _times(table, options, time_unit)
    if len(lost := cells.loc[times.isna(), when]):
        given = lost[~lost.apply(_blank).any(axis=1)]
        text = pd.Series([" ".join(row) for row in given.to_numpy()], given.index, dtype=str)
        _refuse_unread(times[given.index], text, "a time", "; mend it, or set date_format=")
        if len(lost) == len(cells):
            raise ValueError("no row has a time")
        options.notes.append(
            f"{len(lost):,} row(s) without a time were left out (the first is line {lost.index[0]})"
        )
    events = pd.DataFrame({"time": times if dated else clock.no_times(cells.index)})
    for role in ("magnitudes", "lon", "lat", "depth"):
        events[role] = _measure(table, role, options.notes)
    kinds = cells.get("event_type", pd.Series("", cells.index)).str.lower().str.replace("_", " ")
    events["event_type"] = kinds.replace(_EVENT_TYPES)
    return (events if dated else events.assign(ts=times))[times.notna()]

"""Dates and times as catalogues spell them.

One rule covers second 60, minute 67, hour 24 and their like: a time of day is added to its
date as a duration, so whatever is over carries into the next minute, hour or day.
"""

import datetime
import re
import zoneinfo
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

DAYS_PER_UNIT = {"days": 1.0, "hours": 1 / 24, "minutes": 1 / 1440, "seconds": 1 / 86_400}
_EPOCHS = {
    "unix": ("1970-01-01", 1),
    "unix_ms": ("1970-01-01", 1e-3),
    "excel": ("1899-12-30", 86_400),
}
TIME_UNITS = (*DAYS_PER_UNIT, *_EPOCHS, "decimal_year")

_CLOCK = re.compile(
    r"^(?P<date>.*?)[\sT,_-]*(?<!\d)(?P<hour>\d{1,2}):(?P<minute>\d{1,2})"
    r"(?::(?P<second>\d{1,2}(?:[.,]\d*)?))?\s*(?P<half>[ap]\.?m\.?)?\s*"
    r"(?P<zone>(?:Z|UTC?|GMT)?(?:(?P<sign>[+-])(?P<zone_h>\d{1,2}):?(?P<zone_m>\d\d)?)?)$",
    re.IGNORECASE,
)
_NUMERIC_DATE = r"^(\d{1,4})[-/.\s年]\s*(\d{1,2})[-/.\s月]\s*(\d{1,4})[.日]?$"
_ISO_DATE = r"\d{4}-\d\d-\d\d|\d{8}"
_ZONED = r"(?i).*\d:\d.*(?:Z|UTC?|GMT|[+-]\d{1,2}:?\d{0,2})"


@dataclass
class TimeOptions:
    """How times are to be read, and the notes that reading them leaves."""

    dayfirst: bool | None = None
    date_format: str | None = None
    timezone: str | None = None
    notes: list[str] = field(default_factory=list)


def no_times(index: pd.Index) -> pd.Series:
    return pd.Series(pd.NaT, index, "datetime64[us]")


def duration(seconds: pd.Series) -> np.ndarray:
    return (seconds.where(seconds.abs() < 1e12) * 1e6).round().to_numpy(float).astype("m8[us]")


def calendar(year: pd.Series, month: pd.Series, day: pd.Series) -> pd.Series:
    """Return the dates, and NaT for any that does not exist."""
    valid = year.between(1, 9999) & month.between(1, 12) & day.between(1, 31)
    valid &= (month % 1 == 0) & (day % 1 == 0)
    months = ((year - 1970) * 12 + month - 1).where(valid).to_numpy(float).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).where(valid).to_numpy(float).astype("m8[D]")
    return pd.Series(dates.astype("M8[us]"), year.index).where(dates.astype("M8[M]") == months)


def full_year(year: pd.Series) -> pd.Series:
    """Put two-digit years in the hundred years up to now, unless others have four digits."""
    if not year.max() < 100:
        return year
    return year + np.where(year + 2000 > datetime.date.today().year, 1900, 2000)


def time_of_day(hour: Any, minute: Any, second: Any, options: TimeOptions) -> np.ndarray:
    if over := int(((hour >= 24) | (minute >= 60) | (second >= 60)).sum()):
        options.notes.append(f"{over:,} time(s) such as second 60 or hour 24 were carried over")
    sound = hour.between(0, 24) & minute.between(0, 99) & second.between(0, 100)
    return duration((3600 * hour + 60 * minute + second).where(sound))


def to_utc(local: pd.Series, timezone: str | None) -> pd.Series:
    """Convert times without a zone to UTC, still without one."""
    if timezone is None:
        return local
    try:
        if timezone.startswith(("+", "-")):
            zone = datetime.datetime.strptime(timezone, "%z").tzinfo
        else:
            zone = zoneinfo.ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"timezone {timezone!r} is not like 'Asia/Tokyo' or '+09:00'") from None
    times = local.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").dt.tz_convert(None)
    if (lost := times.isna() & local.notna()).any():
        raise ValueError(
            f"{local[lost].iloc[0]} falls in a change of the clocks in {timezone}; give the "
            "times in UTC, or timezone= as a fixed offset"
        )
    return times


def _day_comes_first(parts: pd.DataFrame, example: str, dayfirst: bool | None) -> bool:
    if dayfirst is not None:
        return dayfirst
    day_first, month_first = (parts[0] > 12).any(), (parts[1] > 12).any()
    if parts[2].max() < 100:
        raise ValueError(
            f"the date {example!r} has a two-digit year, so its order is ambiguous; set dayfirst="
            "True or dayfirst=False if the year is last, and otherwise date_format="
        )
    if day_first == month_first and (parts[0] != parts[1]).any():
        raise ValueError(
            f"day and month are ambiguous in dates such as {example!r}; set dayfirst=True for "
            "day/month/year or dayfirst=False for month/day/year"
        )
    return bool(day_first)


def _dates(text: pd.Series, dayfirst: bool | None) -> pd.Series:
    codes, spellings = pd.factorize(text)
    unique = (
        pd.Series(spellings)
        .str.strip()
        .str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    )
    parts = unique.str.extract(_NUMERIC_DATE).astype(float)
    year, month, day = (parts[i].copy() for i in range(3))
    if (last := parts[0].notna() & ~unique.str.match(r"\d{3}")).any():
        swap = _day_comes_first(parts[last], unique[last].iloc[0], dayfirst)
        year[last], month[last] = full_year(parts[2][last]), parts[int(swap)][last]
        day[last] = parts[1 - swap][last]
    dates = calendar(year, month, day)
    named = unique.str.contains(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
    named &= (unique.str.count(r"\d+") == 2) & ~unique.str.contains(":")
    if named.any():
        read = pd.to_datetime(unique[named], format="mixed", errors="coerce", utc=True)
        years = read.dt.year.where(unique[named].str.contains(r"\d{4}"))
        years = years.fillna(full_year(read.dt.year % 100))
        dates[named] = calendar(years, read.dt.month, read.dt.day)
    return pd.Series(dates.to_numpy()[codes], text.index)


def _spelt_out(text: pd.Series, options: TimeOptions) -> pd.Series:
    parts = text.str.extract(_CLOCK)
    parts["second"] = parts["second"].str.replace(",", ".")
    hour, minute, second, zone_h, zone_m = (
        parts[name].astype(float).fillna(0)
        for name in ("hour", "minute", "second", "zone_h", "zone_m")
    )
    half = parts["half"].fillna("").str[:1].str.lower()
    hour = hour.where(half == "", hour % 12 + 12 * (half == "p"))
    offset = np.where(parts["sign"] == "-", -60, 60) * (60 * zone_h + zone_m)
    dates = _dates(parts["date"].fillna(text), options.dayfirst)
    return dates + time_of_day(hour, minute, second, options) - duration(offset)


def parse_times(text: pd.Series, options: TimeOptions) -> pd.Series:
    """Read dates with or without a time of day as UTC; what cannot be read is NaT."""
    times, text = no_times(text.index), text[text.str.len().between(6, 80)]
    if text.empty:
        return times
    layout = options.date_format or "ISO8601"
    direct = text if options.date_format else text[text.str.match(_ISO_DATE)]
    read = pd.to_datetime(direct, format=layout, errors="coerce", utc=True)
    times[direct.index] = read.dt.tz_localize(None).dt.as_unit("us")
    rest = text[times[text.index].isna()]
    if len(rest) and not options.date_format:
        times[rest.index] = _spelt_out(rest, options)
    if options.timezone:
        local = text.index[~text.str.fullmatch(_ZONED)]
        times[local] = to_utc(times[local], options.timezone)
    return times


def from_numbers(values: pd.Series, unit: str) -> pd.Series:
    """Read numbers that count from a fixed date."""
    if unit in _EPOCHS:
        start, seconds = _EPOCHS[unit]
        return pd.Series(np.datetime64(start, "us") + duration(values * seconds), values.index)
    year, first = values // 1, pd.Series(1.0, values.index)
    begin, end = calendar(year, first, first), calendar(year + 1, first, first)
    return begin + duration((end - begin).dt.total_seconds() * (values - year))


def timestamp(value: Any, name: str) -> pd.Timestamp:
    """Read one date that a user gave; without a zone it is UTC."""
    moment = pd.NaT
    if isinstance(value, str):
        text = value.strip() + "-01-01" * bool(re.fullmatch(r"\d{4}", value.strip()))
        if re.match(r"\d{4}|.*[a-zA-Z]{3}.*\d{4}|.*\d{4}$", text):
            moment = parse_times(pd.Series([text]), TimeOptions()).iloc[0]
    elif isinstance(value, datetime.date | np.datetime64):
        moment = pd.Timestamp(value)
    if pd.isna(moment):
        raise ValueError(f"{name} must be a date such as '2009-04-06 01:32', not {value!r:.60}")
    return (moment.tz_convert if moment.tzinfo else moment.tz_localize)("UTC").as_unit("us")

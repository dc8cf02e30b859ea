"""Putting an event's time together from whichever columns a table has."""

import re

import pandas as pd

from etaspy.catalogue import times as clock
from etaspy.catalogue.cells import blank, numbers
from etaspy.catalogue.columns import unit_of
from etaspy.catalogue.times import TimeOptions

_UNITS = {"d": "days", "h": "hours", "min": "minutes", "s": "seconds", "sec": "seconds"}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_CLOCK_ONLY = r"\d{1,2}:\d|\d\d\.\d\d\.\d\d(?:[.,]\d+)?$"
_DIGITS_ONLY = r"(?:1\d|20)\d\d[01]\d[0-3]\d(?:\d{6}(?:\.\d+)?)?"


def _kind(text: pd.Series) -> str:
    """Judge what a column holds from its first cells: nothing, numbers, clocks or dates."""
    sample = text[text != ""].head(1000)
    if (sample := sample[~blank(sample)]).empty:
        return "nothing"
    if sample.str.fullmatch(_DIGITS_ONLY).all():
        return "dates"
    if numbers(sample).notna().mean() > 0.5:
        return "numbers"
    return "clocks" if sample.str.match(_CLOCK_ONLY).mean() > 0.5 else "dates"


def _guess_unit(values: pd.Series, heading: str) -> str:
    low, high, unit = values.min(), values.max(), unit_of(heading)
    if re.search(r"(?i)dec.*y", heading):
        return "decimal_year"
    if 1e11 < high < 1e13:
        return "unix_ms"
    if 2e8 < values.median() < 5e9:
        return "unix"
    if re.search(r"(?i)day|^ts$|diff", heading):
        return "days"
    if (unit := _UNITS.get(unit, unit)) in clock.DAYS_PER_UNIT:
        return unit
    if (low > 1000 and high < 2200) or (low > 8000 and high < 80_000) or high > 1e6:
        raise ValueError(
            f"the times in {heading!r} run from {low:g} to {high:g}, which is ambiguous; set "
            f"time_unit= to one of {', '.join(clock.TIME_UNITS)}"
        )
    return "days"


def _counted(values: pd.Series, unit: str, options: TimeOptions) -> pd.Series:
    if unit in clock.DAYS_PER_UNIT:
        return values * clock.DAYS_PER_UNIT[unit]
    times = clock.from_numbers(values, unit)
    return times if unit.startswith("unix") else clock.to_utc(times, options.timezone)


def _days(cells: pd.DataFrame, options: TimeOptions, unit: str | None) -> pd.Series | None:
    """Return the dates of a table that gives the time of day apart, if it has any."""
    if {"year", "month", "day"} <= set(cells):
        year, month, day = (numbers(cells[part]) for part in ("year", "month", "day"))
        by_name = {name: float(i) for i, name in enumerate(_MONTHS.split(), 1)}
        month = month.fillna(cells["month"][month.isna()].str[:3].str.lower().map(by_name))
        # ZMAP's decimal year can round up to the next year on 31 December.
        rounded_up = (year % 1 == 0) & (month == 12) & (day > 27) & ((year % 1).median() > 0)
        return clock.calendar(clock.full_year(year // 1 - rounded_up), month.astype(float), day)
    if "date" not in cells:
        return None
    if _kind(cells["date"]) != "numbers" or options.date_format:
        reading = TimeOptions(options.dayfirst, options.date_format)
        return clock.parse_times(cells["date"], reading).dt.floor("D")
    if unit != "excel":
        raise ValueError("the dates are numbers; set time_unit='excel' or date_format=")
    return clock.from_numbers(numbers(cells["date"]) // 1, unit)


def _join(days: pd.Series, clocks: pd.Series, options: TimeOptions) -> pd.Series:
    clocks = clocks.str.replace(r"^(\d\d)\.?(\d\d)\.?(\d\d([.,]\d+)?)$", r"\1:\2:\3", regex=True)
    dates = pd.Series(days.to_numpy().astype("M8[D]").astype(str), days.index, str)
    reading = TimeOptions(timezone=options.timezone, notes=options.notes)
    return clock.parse_times((dates + " " + clocks).mask(blank(clocks), ""), reading)


def _beside_dates(days: pd.Series, values: pd.Series, options: TimeOptions) -> pd.Series | None:
    """Read numbers as a time of day, unless they count days along with the dates."""
    drift = (days - days.min()).dt.total_seconds() / 86_400 - values
    if values.between(0, 1).all() and days.nunique() > 1:
        return clock.to_utc(days + clock.duration(86_400 * values), options.timezone)
    if drift.max() - drift.min() <= 1.5 or values.max() > 240_000:
        return None
    if values.max() > 2400 and (values % 100).max() < 61:
        return _join(days, values.map("{:013.6f}".format), options)
    raise ValueError("the times are numbers that are neither hhmmss nor days; set time_unit=")


def times_of(
    cells: pd.DataFrame, headings: dict[str, str], options: TimeOptions, unit: str | None
) -> pd.Series:
    """Return UTC dates, or else days from an unknown origin; NaT or NaN where unreadable."""
    kinds = {role: _kind(cells[role]) for role in ("time", "ts", "date", "hour") if role in cells}
    role = next((role for role, kind in kinds.items() if kind != "nothing"), "")
    kind = kinds.get(role)
    if kinds.get("hour") == "clocks" and role not in ("time", "ts"):
        role, kind = "hour", "clocks"
    has_clock = kinds.get("hour") == "numbers"
    if options.date_format and "date" in cells and kind in ("clocks", "numbers") and role != "date":
        if re.search("%[HI]", options.date_format):
            return clock.parse_times(cells["date"] + " " + cells[role], options)
    elif options.date_format and role in ("time", "date"):
        kind = "dates"
    if kind == "dates" and not (role == "date" and has_clock):
        text = cells[role].str.replace(r"^(\d{8})(\d{6})", r"\1T\2", regex=True)
        return clock.parse_times(cells[role] if options.date_format else text, options)
    if kind == "numbers" and role != "hour" and not (has_clock and {"date", "day"} & set(cells)):
        values = numbers(cells[role])
        if role == "time" and unit in (None, "excel"):
            days = _days(cells, options, unit)
            if days is not None and (times := _beside_dates(days, values, options)) is not None:
                return times
        return _counted(values, unit or _guess_unit(values, headings[role]), options)

    if (days := _days(cells, options, unit)) is None:
        if "year" in cells and (numbers(cells["year"]) % 1).median() > 0:
            return _counted(numbers(cells["year"]), "decimal_year", options)
        raise ValueError("the times lack a date, or part of one; name its columns in columns=")
    if kind == "clocks":
        return _join(days, cells[role], options)
    text = cells.reindex(columns=["hour", "minute", "second"], fill_value="")
    hour, minute, second = (numbers(text[part].mask(blank(text[part]), "0")) for part in text)
    return clock.to_utc(days + clock.time_of_day(hour, minute, second, options), options.timezone)

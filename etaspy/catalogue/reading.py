"""One reader for the files that agencies and colleagues hand out."""

import bz2
import datetime
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Mapping
from io import BufferedIOBase
from pathlib import Path

import numpy as np
import pandas as pd

from _fieldquake.checks import one_of
from _fieldquake.files import PathLike
from _fieldquake.names import checked_keywords
from _fieldquake.warning import warn
from etaspy.arguments import named
from etaspy.catalogue.files.bulletins import OPENING, is_bulletin, read_bulletin
from etaspy.catalogue.files.columns import ROLES, Mapped
from etaspy.catalogue.files.cutting import find_sheet, find_table
from etaspy.catalogue.files.geojson import geojson_table, is_json
from etaspy.catalogue.files.values import events_of
from etaspy.catalogue.regions import coordinate_names
from etaspy.catalogue.times import SECONDS_PER_DAY, TIME_UNITS, TimeOptions, duration, timestamp
from etaspy.errors import DataWarning

MAX_BYTES = 1_000_000_000
_CHUNK_BYTES = 10_000_000
_OPENERS: dict[str, Callable[..., BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)


def _content(path: Path) -> bytes:
    """Return a file's bytes. A compressed one is read in chunks, to stop at the limit."""
    too_large = ValueError(f"it holds over {MAX_BYTES:,} bytes, the limit")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    chunks = []
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            chunks.append(chunk)
            if sum(map(len, chunks)) > MAX_BYTES:
                raise too_large
    if not chunks:
        raise ValueError("it is empty")
    return b"".join(chunks)


def _no_header(mapped: Mapped, opening: str) -> ValueError:
    wanted = f"the columns {list(mapped.values())}" if mapped else "a time and a magnitude"
    message = f"found no header that names {wanted}"
    if opening:
        message += f" (the first line is {opening.strip().splitlines()[0]!r:.120})"
    return ValueError(
        f"{message}; name the columns, as in columns={{'time': 'When', 'magnitudes': 'Size'}}, or "
        "number them from 0. If the text is not UTF-8, set encoding="
    )


def _read_text(
    content: bytes, encoding: str, sep: str | None, mapped: Mapped, options: TimeOptions
) -> pd.DataFrame:
    # A place name in another encoding must not stop the numbers beside it from being read.
    text = content.decode(encoding, errors="replace").removeprefix("\ufeff")
    opening = text.lstrip()[:OPENING]
    if not opening:
        raise ValueError("it is empty")
    if opening.count("\0") > 1:
        raise ValueError(f"it is not {encoding} text; for UTF-16 set encoding='utf-16'")
    if is_bulletin(opening):
        return read_bulletin(content, options.notes)
    table = geojson_table(text, mapped) if is_json(opening) else find_table(text, mapped, sep)
    if table is not None:
        return events_of(table, options, mapped)
    try:  # ObsPy's other formats do not name themselves
        return read_bulletin(content, options.notes)
    except (ImportError, ValueError):
        raise _no_header(mapped, opening) from None


def _read_workbook(
    content: bytes, sheet: str | int | None, mapped: Mapped, options: TimeOptions
) -> pd.DataFrame:
    table = find_sheet(content, mapped, sheet)
    if table is None:
        raise _no_header(mapped, "")
    return events_of(table, options, mapped)


@checked_keywords
def read_catalogue(
    path: PathLike,
    columns: Mapping[str, str | int] | None = None,
    *,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    time_unit: str | None = None,
    origin: str | datetime.date | np.datetime64 | None = None,
    sep: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read an earthquake catalogue.

    It takes ComCat, CSEP and other CSV, FDSN text, GeoJSON, ZMAP, hypoDD, GrowClust, the files of
    many agencies and spreadsheets, and with ObsPy also QuakeML, ISF and ObsPy's other formats.
    Text may be compressed (``.gz``, ``.bz2``, ``.xz``). Every event is kept, whatever its type. A
    `DataWarning` counts the rows without a magnitude, which stay as NaN, and anything left out or
    reinterpreted.

    Parameters
    ----------
    path : path
    columns : dict, optional
        Headings, or positions from 0, of columns that are not recognised. The keys are ``time``,
        ``date``, ``year``, ``month``, ``day``, ``hour``, ``minute``, ``second``, ``ts`` (days),
        ``magnitudes``, ``lon``, ``lat``, ``x`` and ``y`` (km east and north), ``depth``,
        ``event_type`` and ``mc`` (the completeness magnitude at each event).
    dayfirst : bool, optional
        Whether 01/02/2024 is in February. It is needed only where the file does not settle it.
    date_format : str, optional
        A `strptime` format for the date and time, joined by a space if they are apart.
    timezone : str, optional
        Such as ``"Asia/Tokyo"`` or ``"+09:00"``, for times that give none. The default is UTC.
    time_unit : str, optional
        For times that are numbers: ``days``, ``hours``, ``minutes`` or ``seconds`` from `origin`,
        or ``unix``, ``unix_ms``, ``excel`` or ``decimal_year``.
    origin : date, optional
        The date of time 0 for elapsed times.
    sep, encoding, sheet : optional
        The separator (by default found), the text's encoding, and the sheet of a workbook.

    Returns
    -------
    DataFrame
        ``time`` (UTC), ``magnitudes``, ``lon``, ``lat``, ``depth`` (km, downward) and
        ``event_type``, in order of time. Elapsed times without an `origin` are in a further
        column ``ts``, in days, and ``time`` is then NaT. There is a column ``mc`` if the file
        has one. Places in km are in ``x`` and ``y``, instead of ``lon`` and ``lat``.
        ``attrs["notes"]`` holds the warnings.
    """
    mapped = named({} if columns is None else columns, ROLES, "columns")
    if time_unit is not None:
        one_of(time_unit, "time_unit", TIME_UNITS)
    if sep is not None and len(sep) > 1:
        raise ValueError(f"sep must be one character, not {sep!r}")
    options = TimeOptions(dayfirst, date_format, timezone, time_unit)
    file = Path(path)
    try:
        if file.suffix.lower() in _WORKBOOKS:
            events = _read_workbook(_content(file), sheet, mapped, options)
        else:
            events = _read_text(_content(file), encoding, sep, mapped, options)
    except (ValueError, LookupError, *_DAMAGE) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    notes = options.notes
    if origin is not None:
        if "ts" not in events:
            raise ValueError(f"origin= is for elapsed times, and {path} has dates")
        zero = timestamp(origin, "origin").to_datetime64()
        events["time"] = zero + duration(events.pop("ts") * SECONDS_PER_DAY)
    events["time"] = events["time"].dt.tz_localize("UTC")
    events = _in_order(events)
    n_missing = events["magnitudes"].isna().sum()
    if n_missing:
        notes.append(f"{n_missing:,} of {len(events):,} events have no magnitude")
    events.attrs = {"notes": notes, "provenance": {"file": file.name}}
    if notes:
        warn(f"{file.name}: {'; '.join(notes)}", DataWarning)
    return events


def _in_order(events: pd.DataFrame) -> pd.DataFrame:
    """Sort by time, and simultaneous events so that the order in the file does not matter."""
    clock = "ts" if "ts" in events else "time"
    keys = [clock] if events[clock].is_unique else [clock, "magnitudes", *coordinate_names(events)]
    return events.sort_values(keys, ignore_index=True)

"""Recognising the columns of a catalogue by their headings."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

# Spellings in order of preference, without case, accents, punctuation or units.
_SCALES = ("mw", "ml", "mlv", "mlh", "mj", "mjma", "md", "mb", "ms")
_PARTS = {
    "year": "year yr yyyy yyy yy y anno ano jahr annee yil 年",
    "month": "month mon mo mese mes monat mois ay 月",
    "day": "day da dy dd d giorno dia tag jour gun 日",
    "hour": "hour hr ho hh h ora hora stunde heure saat 時 时",
    "minute": "minute min mi mn minutes minuto dakika 分",
    "second": "second sec se sc ss s seconds secs secondo segundo sekunde seconde saniye 秒",
}
_WHOLE = {
    "ts": "ts days timedays timeindays elapseddays elapsedtime timediff",
    "date": "date origindate eventdate yymmdd yyymmdd yyyymmdd data datum fecha tanggal tarih "
    "olustarihi дата ημερομηνια 日付 日期 年月日 发震日期",
    "time": "timestring datetime origintime eventtime timestamp time ot otime dateandtime hhmmssss "
    "hhmmss tempoorigine dataora fechahora datahora dateheure herdzeit zeit uhrzeit ora hora heure "
    "tempo tiempo saat oluszamani время ωρα 時刻 时间 发震时刻 発生時刻 "
    "hrmn hhmm decimalyear decyear epoch t",
    "magnitudes": "magnitudes magnitude mag prefmag preferredmagnitude magnitudevalue magnitudo "
    "magnitud magnituda buyukluk starke магнитуда μεγεθος マグニチュード 震级 規模 m",
    "lon": "longitude lon long lng evlo longitudine longitud lange langengrad boylam долгота "
    "経度 经度",
    "lat": "latitude lat evla latitudine latitud breite breitengrad enlem широта 緯度 纬度",
    "x": "x xkm xm east easting",
    "y": "y ykm ym north northing",
    "depth": "depth dep evdp focaldepth profondita profundidad profundidade profondeur prof tiefe "
    "derinlik der глубина βαθος 深さ 深度 z",
    "event_type": "eventtype evtype etype et type tipo typ tip",
    "mc": "mc mccurrent completeness completenessmagnitude magnitudeofcompleteness",
}
ROLES = (*_WHOLE, *_PARTS)
CLOCK_PARTS = ("hour", "minute", "second")
DATE_PARTS = ("year", "month", "day")
TIME_ROLES = (*DATE_PARTS, "date", "time", "ts", *CLOCK_PARTS)
METRES = ("m", "meters", "metres")
FURTHER_MAGNITUDES = ("magnitudes 2", "magnitudes 3", "magnitudes 4", "magnitudes 5")

# The heading, or the position from 0, of each role's column.
Mapped = Mapping[str, str | int]

_BRACKETS = re.compile(r"[(\[][^()\[\]]*[)\]]")
_QUALIFIER = re.compile(r"(?:utc|gmt|km|deg|degrees|local|wgs84|ml|mw|[nem])$")
_SHORTEST_QUALIFIED = 4  # "min" is not "mi" in the north, nor "mon" "mo"
_LONGEST_HEADING = 100  # more is a sentence, and slow to search


def _plain(heading: str) -> str:
    letters = unicodedata.normalize("NFKD", heading.casefold().replace("ı", "i"))  # noqa: RUF001
    return "".join(filter(str.isalnum, letters))


_SPELLINGS = {role: [*map(_plain, names.split())] for role, names in (_WHOLE | _PARTS).items()}


def _forms(heading: str) -> set[str]:
    """A heading without its bracketed unit, and also without a trailing one as in depth_km."""
    bare = _plain(_BRACKETS.sub("", heading[:_LONGEST_HEADING]))
    if len(bare) < _SHORTEST_QUALIFIED:
        return {bare}
    return {bare, _QUALIFIER.sub("", bare)}


def unit_of(heading: str) -> str:
    """The last word of a heading such as ``Depth/km`` or ``time (s)``."""
    words = re.findall(r"[^\W_]+", heading.casefold())
    return words[-1] if len(words) > 1 else ""


class _Header:
    """A row of headings, whose columns are given to roles one by one."""

    def __init__(self, headings: Sequence[str], mapped: Mapped) -> None:
        self.mapped = mapped
        self.roles: dict[str, int] = {}
        folded = [heading.casefold() for heading in headings]
        for role, name in mapped.items():
            if isinstance(name, int):
                self.roles[role] = name
            elif name in headings:
                self.roles[role] = headings.index(name)
            elif name.strip().casefold() in folded:
                self.roles[role] = folded.index(name.strip().casefold())
        self.places: dict[str, list[int]] = {}
        # Where a file has local time and UTC, UTC comes first.
        for at in sorted(range(len(headings)), key=lambda at: "utc" not in folded[at]):
            for form in _forms(headings[at]):
                self.places.setdefault(form, []).append(at)

    def claim(self, role: str, spellings: Sequence[str] = (), only_at: int | None = None) -> None:
        """Give `role` the free column with the most preferred spelling, if it has none yet."""
        if role in self.roles or role in self.mapped:
            return
        for spelling in spellings or _SPELLINGS[role]:
            for at in self.places.get(spelling, ()):
                if at not in self.roles.values() and only_at in (None, at):
                    self.roles[role] = at
                    return

    def release(self, roles: Sequence[str]) -> None:
        """Take back the columns of `roles`, unless the caller named them."""
        for role in set(roles) - self.mapped.keys():
            self.roles.pop(role, None)


def _claim_times(header: _Header) -> None:
    roles = header.roles
    for role in _PARTS:
        header.claim(role)
    # "mm" and "m" are the minute just after the hour, the month beside a year, or a magnitude.
    if "hour" in roles and roles.keys() & {"day", "second"}:
        header.claim("minute", ("mm", "m"), only_at=roles["hour"] + 1)
    if {"year", "day"} <= roles.keys():
        header.claim("month", ("mm", "m"))
    # Naming the time's column, or its parts, rules out the other way of giving it.
    named_whole = bool(header.mapped.keys() & {"ts", "time"})
    if named_whole or not roles.keys() & {"minute", "day"}:  # a lone H is a depth
        header.release(CLOCK_PARTS)
    if not roles.keys() >= set(DATE_PARTS):  # a lone Mo is a moment
        header.release(("month", "day"))
    header.claim("date")
    if not named_whole and "hour" not in header.mapped:
        header.claim("ts")
        header.claim("time")
    if "time" in roles:
        header.claim("second", only_at=roles["time"] + 1)
    if "date" in roles and "time" not in roles:
        header.claim("hour", ("hour", "hr"))


def _claim_plane(header: _Header, headings: Sequence[str]) -> None:
    """Take x and y only where they give a unit of length, as they may be degrees or the year."""
    for at, heading in enumerate(headings):
        if unit_of(heading) in ("km", *METRES):
            header.claim("x", only_at=at)
            header.claim("y", only_at=at)


def find_roles(headings: Sequence[str], mapped: Mapped) -> dict[str, int]:
    """Return the position of each column that is recognised or `mapped`."""
    header = _Header(headings, mapped)
    _claim_plane(header, headings)
    _claim_times(header)
    for role in ("magnitudes", "lon", "lat", "depth", "event_type"):
        header.claim(role)
    if "lon" in header.roles:
        header.release(("x", "y"))
    # Among scales, Mc is the coda magnitude and not the completeness.
    header.claim("mc", _SPELLINGS["mc"][1:] if header.places.keys() & _SCALES else ())
    # Without a general magnitude, each scale's column fills the gaps of the one before.
    if "magnitudes" not in header.roles and "magnitudes" not in mapped:
        for role in ("magnitudes", *FURTHER_MAGNITUDES):
            header.claim(role, _SCALES)
    return header.roles


def is_header(roles: Mapping[str, int]) -> bool:
    """Whether the roles give a magnitude and some form of time."""
    return "magnitudes" in roles and bool(roles.keys() & {"ts", "time", "date", "year", "hour"})

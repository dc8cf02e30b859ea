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
    "date": "date origindate eventdate yyymmdd yyyymmdd data datum fecha tarih olustarihi дата "
    "ημερομηνια 日付 日期 年月日 发震日期",
    "time": "timestring datetime origintime eventtime timestamp time ot otime dateandtime hhmmssss "
    "hhmmss tempoorigine dataora fechahora datahora dateheure herdzeit zeit uhrzeit ora hora heure "
    "tempo tiempo saat oluszamani время ωρα 時刻 时间 发震时刻 発生時刻 "
    "decimalyear decyear epoch t",
    "magnitudes": "magnitudes magnitude mag prefmag preferredmagnitude magnitudevalue magnitudo "
    "magnitud magnituda buyukluk starke магнитуда μεγεθος マグニチュード 震级 規模 m",
    "lon": "longitude lon long lng evlo longitudine longitud lange langengrad boylam долгота "
    "経度 经度",
    "lat": "latitude lat evla latitudine latitud breite breitengrad enlem широта 緯度 纬度",
    "depth": "depth dep evdp focaldepth profondita profundidad profundidade profondeur prof tiefe "
    "derinlik глубина βαθος 深さ 深度 z",
    "event_type": "eventtype evtype etype et type tipo typ",
}
ROLES = (*_WHOLE, *_PARTS)
FURTHER_MAGNITUDES = ("magnitudes 2", "magnitudes 3", "magnitudes 4", "magnitudes 5")

_BRACKETS = re.compile(r"[(\[][^()\[\]]*[)\]]")
_QUALIFIER = re.compile(r"(?:utc|gmt|km|deg|degrees|local|wgs84|ml|mw|[nem])$")


def _plain(heading: str) -> str:
    letters = unicodedata.normalize("NFKD", heading.casefold().replace("ı", "i"))  # noqa: RUF001
    return "".join(filter(str.isalnum, letters))


_SPELLINGS = {role: [*map(_plain, names.split())] for role, names in (_WHOLE | _PARTS).items()}


def _forms(heading: str) -> tuple[str, str]:
    """A heading without its bracketed unit, and also without a trailing one as in depth_km."""
    bare = _plain(_BRACKETS.sub("", heading[:100]))
    return bare, _QUALIFIER.sub("", bare) if len(bare) > 3 else bare


def unit_of(heading: str) -> str:
    """The last word of a heading such as ``Depth/km`` or ``time (s)``."""
    words = re.findall(r"[^\W_]+", heading.casefold())
    return words[-1] if len(words) > 1 else ""


def find_roles(headings: Sequence[str], mapped: Mapping[str, str | int]) -> dict[str, int]:
    """Return the position of each column that is recognised or `mapped`."""
    folded = [heading.strip().casefold() for heading in headings]
    roles = {role: name for role, name in mapped.items() if isinstance(name, int)}
    for role, name in mapped.items():
        if isinstance(name, str) and name.strip().casefold() in folded:
            exact = name in headings
            roles[role] = headings.index(name) if exact else folded.index(name.strip().casefold())
    forms = [_forms(heading) for heading in headings]
    # Where a file has local time and UTC, take UTC.
    order = sorted(range(len(headings)), key=lambda i: "utc" not in folded[i])

    def claim(role: str, spellings: Sequence[str], places: Sequence[int] = order) -> None:
        free = [i for i in places if i not in roles.values()]
        hits = (i for name in spellings for i in free if name in forms[i])
        if role not in roles and role not in mapped and (hit := next(hits, None)) is not None:
            roles[role] = hit

    # Naming the time's column, or its parts, rules out the other way of giving it.
    whole, parts = mapped.keys() & {"ts", "time"}, mapped.keys() & _PARTS.keys()
    for role in _PARTS:
        claim(role, _SPELLINGS[role])
    # "mm" and "m" are the minute just after the hour, the month beside a year, or a magnitude.
    if "hour" in roles and roles.keys() & {"day", "second"}:
        claim("minute", ("mm", "m"), range(len(headings))[roles["hour"] + 1 :][:1])
    if {"year", "day"} <= roles.keys():
        claim("month", ("mm", "m"))
    if whole or ("minute" not in roles and "day" not in roles):  # a lone H is a depth
        for role in {"hour", "minute", "second"} - parts:
            roles.pop(role, None)
    for role in _WHOLE:
        if not (role in ("ts", "time") and (whole or "hour" in parts)):
            claim(role, _SPELLINGS[role])
    # Without a general magnitude, each scale's column fills the gaps of the one before.
    if "magnitudes" not in roles:
        for role in ("magnitudes", *FURTHER_MAGNITUDES):
            claim(role, _SCALES)
    return roles


def is_header(roles: Mapping[str, int]) -> bool:
    return "magnitudes" in roles and bool(roles.keys() & {"ts", "time", "date", "year"})

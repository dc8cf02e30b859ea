"""PEER's AT2, VT2 and DT2 files, as PEER and other programs write them."""

import re
from pathlib import Path

import numpy as np

from gansynth.records.directions import names_a_direction
from gansynth.records.io import saved_labels, text
from gansynth.records.io.channels import Channel, Hints, split_stem
from gansynth.records.io.text import NUMBER
from gansynth.records.labels import LABELS
from gansynth.records.record import Meta
from gansynth.records.units import QUANTITIES, lookup, to_si

SUFFIXES = {".at2": "acceleration", ".vt2": "velocity", ".dt2": "displacement"}
TITLE = "Ground motion written by gansynth"
"""Begins the first line of our own files; their labels follow."""

_HEADER_LINES = 20  # PEER writes four, and other programs add comments
_SIZE_LINE = re.compile(r"(?i)^\W*(NPTS\s*[=:].*\bDT|DT\s*[=:].*\bNPTS|\d+[\s,].*NPTS[\s,]*DT)")
# Under another suffix only PEER's own wording counts, since a table's title may give DT and NPTS.
_PEERS_OWN_SIZE_LINE = re.compile(r"(?i)^\s*(NPTS\s*=\s*\d+[\s,]*DT\s*=|\d+[\s,].*NPTS\s*,\s*DT)")
_KIND_LINE = re.compile(r"(?i)^(?:.*\W)?(ACC(?:EL\w*)?|VEL\w*|DISP\w*)\b(.*)")
_OLD_SCENARIO = re.compile(rf"{TITLE} for M({NUMBER}) R({NUMBER})km Vs({NUMBER})m/s ([a-z-]+)")
_VALUES_A_ROW = 10  # at most; some programs fill the last row with zeros


def recognises(lines: list[str]) -> bool:
    """Return whether the header has PEER's line of size and time step."""
    return text.first_match(_PEERS_OWN_SIZE_LINE, lines[:_HEADER_LINES]) is not None


def _size(line: str) -> tuple[int, float]:
    """Read "NPTS= 4096, DT= .0100 SEC" in either order, or the older "4096 0.01 NPTS, DT"."""
    count = re.search(r"(?i)NPTS\s*[=:]\s*(\d+)", line) or re.match(r"\W*(\d+)[\s,]", line)
    step = re.search(rf"(?i)DT\s*[=:]\s*({NUMBER})", line)
    step = step or re.match(rf"\W*\d+[\s,]+({NUMBER})", line)
    if count is None or step is None:
        raise ValueError(f"NPTS and DT must be numbers, in {line.strip()!r}")
    return int(count[1]), float(step[1])


def _stated_kind(line: str) -> tuple[str, str] | None:
    """Return the quantity and unit in "ACCELERATION ... UNITS OF G" or "Accel (cm/s2)"."""
    kind = _KIND_LINE.match(line)
    if kind is None:
        return None
    words = [word.rstrip(".") for word in re.split(r"[\s,;:=()\[\]]+", kind[2])]
    units = [word for word in words if lookup(word) and word.upper() != "IN"]
    quantity = next(name for name in QUANTITIES if name[0] == kind[1][0].lower())
    return (quantity, units[0]) if units else None


def _unit(path: Path, kind: tuple[str, str] | None, hints: Hints) -> tuple[float, str]:
    """Return the factor to SI and the quantity, which must be what the suffix promises."""
    if kind is None:
        factor, quantity = hints.unit(None)
    else:
        quantity, spelling = kind
        factor = to_si(spelling, quantity)
    if SUFFIXES.get(path.suffix.lower(), quantity) != quantity:
        raise ValueError(f"it is mislabelled: named {path.suffix}, but it holds {quantity}")
    return factor, quantity


def _values(lines: list[str], first_line: int, count: int) -> np.ndarray:
    values = text.numbers(lines, first_line, mark=",")
    if values.size < count + _VALUES_A_ROW and not values[count:].any():
        values = values[:count]
    text.check_count(values.size, count)
    text.check_last_number(lines)
    return values


def _own_labels(title: str) -> Meta:
    """Return the labels in the title of a file that gansynth wrote, in this release or 0.1."""
    if scenario := _OLD_SCENARIO.match(title):
        cells = zip(LABELS, scenario.groups(), strict=True)
        return {name: saved_labels.label_value(name, cell, 1) for name, cell in cells}
    return saved_labels.decode(title.split()[-1]) if title.startswith(TITLE) else {}


def _names(line: str, components: list[str]) -> tuple[str, str, Meta]:
    """Return the direction, the recording and the labels in "event, date, station, direction".

    The older style joins event and date, and adds an agency in brackets.
    """
    *place, direction = (field.strip() for field in line.split(","))
    label = re.sub(r"\(.*", "", direction).strip()
    if len(place) < 2 or not label:
        return "", "", {}
    first_word = re.split(r"[\s_-]", label)[0]  # of "140-Matched", for example
    if names_a_direction(first_word) and not (names_a_direction(label) or label in components):
        label = first_word
    dated = len(place) > 2 and "/" in place[1]
    station = place[2:] if dated else place[1:]
    meta = {"event": place[0] or None, "station": ", ".join(station)}
    if dated:
        meta["date"] = place[1] if place[1].strip("0/") else None
    return label, ", ".join(place), meta


def parse(path: Path, lines: list[str], hints: Hints) -> list[Channel]:
    """Read the header's lines (title, names, units, size) and the series after them."""
    found = text.first_match(_SIZE_LINE, lines[:_HEADER_LINES])
    if found is None:
        raise ValueError("it has no line with NPTS and DT, so it is truncated or not a PEER file")
    size_at, _ = found
    count, dt = _size(lines[size_at][: text.HEADER_WIDTH])
    header = [line[: text.HEADER_WIDTH] for line in lines[:size_at] if line.strip()]
    *_, names_line, kind_line = ["", "", *header]
    kinds = filter(None, map(_stated_kind, [kind_line, *header]))
    factor, quantity = _unit(path, next(kinds, None), hints)
    values = _values(lines[size_at + 1 :], size_at + 2, count) * factor

    own = _own_labels(lines[0])
    label, recording, meta = _names(names_line, saved_labels.written_order(own))
    stem, direction = split_stem(path)
    recording = recording or stem
    if rsn := re.match(r"RSN(\d+)_", path.name, re.IGNORECASE):
        meta["rsn"] = int(rsn[1])
        recording += f" (RSN{rsn[1]})"  # two instruments can share a station's name
    meta |= own
    return [Channel(values, dt, label or direction, recording, path, meta, quantity)]

"""Single components as the parsers deliver them, and their assembly into a record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gansynth import arguments
from gansynth.errors import RecordError
from gansynth.records.directions import DIRECTION, is_down, is_vertical
from gansynth.records.io.saved_labels import ORDER, written_order
from gansynth.records.record import Meta, Record, differentiate, resample
from gansynth.records.units import QUANTITIES, Unit, known_unit, lookup

QUANTITY_TAGS = {"acceleration": "", "velocity": ".vel", "displacement": ".disp"}
"""What tells a table of each quantity from the others, as in ``site_H1.vel.txt``."""

_OF_THE_FIRST_ROW = ("orientation", "pulse_angle")


@dataclass(frozen=True)
class Channel:
    """One series in SI units.

    Attributes
    ----------
    label : str
        The direction, as the file names it.
    recording : str
        The same for the components of one earthquake at one instrument.
    start : float
        Seconds from any fixed moment to the first sample, where the file gives it.
    """

    values: np.ndarray
    dt: float
    label: str
    recording: str
    path: Path
    meta: Meta = field(default_factory=dict)
    quantity: str = "acceleration"
    start: float = 0.0

    def __post_init__(self) -> None:
        arguments.series(self.values, "the series")
        arguments.time_step(self.dt)

    @property
    def vertical(self) -> bool:
        return is_vertical(self.label)

    @property
    def end(self) -> float:
        return self.start + self.values.size * self.dt

    @property
    def integrations(self) -> int:
        """How often acceleration was integrated to give this series."""
        return QUANTITIES[::-1].index(self.quantity)

    def acceleration(self) -> np.ndarray:
        """Return the acceleration, with up positive."""
        values = -self.values if is_down(self.label) else self.values
        for _ in range(self.integrations):
            values = differentiate(values, self.dt)
        return values


@dataclass(frozen=True)
class Hints:
    """What the user states for files that do not state it themselves."""

    units: str | None = None
    dt: float | None = None
    sensitivity: float | None = None
    components: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.units is not None:
            known_unit(self.units)
        if self.dt is not None:
            arguments.time_step(self.dt)
        if self.sensitivity is not None and not 0 < self.sensitivity < np.inf:
            raise ValueError(f"sensitivity must be positive, not {self.sensitivity!r}")

    def listed(self, labels: Meta) -> "Hints":
        """Put first what a metadata.csv says of this file."""
        units = labels.get("units", self.units)
        return Hints(units, labels.get("dt", self.dt), self.sensitivity, written_order(labels))

    def unit(self, stated: str | None) -> Unit:
        """Return the file's unit, or else the user's."""
        spelling = stated or self.units
        if spelling is None:
            raise ValueError(
                "the file does not state its units, and they are never guessed; "
                "give units, such as 'g' or 'cm/s2'"
            )
        unit = known_unit(spelling)
        if self.units is not None and lookup(self.units) != unit:
            raise ValueError(f"the file gives its units as {spelling!r}, not {self.units!r}")
        return unit


def plain_stem(path: Path) -> str:
    """Return a file's name without its suffix and the tag of its quantity."""
    name, dot, tag = path.stem.rpartition(".")
    return name if name and dot + tag in QUANTITY_TAGS.values() else path.stem


def split_stem(path: Path, components: Sequence[str] = ()) -> tuple[str, str]:
    """Split a file name such as ``site_H1.csv`` into its recording and its direction, if any.

    The direction is one of the `components`, or else a usual one.
    """
    stem = plain_stem(path)
    for label in components:
        if stem.endswith(f"_{label}"):
            return stem.removesuffix(f"_{label}"), label
    match = re.fullmatch(rf"(.+)[-_. ]({DIRECTION})", stem, re.IGNORECASE)
    return (match[1], match[2]) if match else (stem, "")


def _in_order(channels: list[Channel]) -> list[Channel]:
    """Return one labelled channel for each direction, with the vertical last."""
    fewest = min(channel.integrations for channel in channels)
    covered = {channel.label for channel in channels if channel.integrations == fewest}
    kept = [c for c in channels if c.integrations == fewest or c.label not in covered]
    kept.sort(key=lambda channel: channel.vertical)
    return [
        channel if channel.label else replace(channel, label="V" if row == 2 else f"H{row + 1}")
        for row, channel in enumerate(kept)
    ]


def _check_one_record(channels: list[Channel]) -> None:
    labels = [channel.label for channel in channels]
    verticals = sum(channel.vertical for channel in channels)
    if verticals > 1 or len(labels) - verticals > 2 or len(set(labels)) < len(labels):
        listed = ", ".join(labels)
        raise ValueError(f"the components {listed} are not two horizontals and a vertical")
    starts = [channel.start for channel in channels]
    ends = [channel.end for channel in channels]
    if max(ends) - min(starts) > arguments.MAX_SAMPLES * min(c.dt for c in channels):
        raise ValueError(f"together they span over {arguments.MAX_SAMPLES:,} samples")
    if max(starts) >= min(ends):
        raise ValueError("the components do not overlap in time")


def _aligned(channels: list[Channel], dt: float) -> np.ndarray:
    """Return the accelerations at one time step, padded with zeros to a common start and end."""
    start = min(channel.start for channel in channels)
    rows = []
    for channel in channels:
        row = channel.acceleration()
        if channel.dt != dt:
            row = resample(row, channel.dt, dt)
        rows.append(np.append(np.zeros(round((channel.start - start) / dt)), row))
    acc = np.zeros((len(rows), max(map(len, rows))))
    for padded, row in zip(acc, rows, strict=True):
        padded[: len(row)] = row
    return acc


def _as_written(channels: list[Channel], order: list[str]) -> list[Channel]:
    """Return the channels in `order`, and then any that it does not list."""
    rows = {label: row for row, label in enumerate(order)}
    return sorted(channels, key=lambda c: (c.vertical, rows.get(c.label, len(rows))))


def assemble(channels: list[Channel], listed: Meta, *, order_given: bool) -> Record:
    """Join channels into a record: the horizontals, and then the vertical.

    Unless the user has given their order, horizontals take the one in which they were written.
    All take the finest time step among them. The labels `listed` prevail over the headers'.
    """
    channels = _in_order(channels)
    try:
        _check_one_record(channels)
    except ValueError as error:
        files = ", ".join(dict.fromkeys(str(channel.path) for channel in channels))
        raise RecordError(f"{files}: {error}") from None
    meta = {key: value for c in channels for key, value in c.meta.items() if value is not None}
    meta |= listed
    order = written_order(meta)
    meta.pop(ORDER, None)
    if not order_given:
        channels = _as_written(channels, order)
    if order and channels[0].label != order[0]:
        meta = {key: value for key, value in meta.items() if key not in _OF_THE_FIRST_ROW}
    meta["components"] = tuple("UP" if is_down(c.label) else c.label for c in channels)
    meta["files"] = tuple(dict.fromkeys(channel.path.name for channel in channels))
    dt = min(channel.dt for channel in channels)
    return Record(_aligned(channels, dt), dt, meta)

"""Plain tables: an optional column of time, and columns of motion."""

import math
from pathlib import Path

import numpy as np

from gansynth import arguments
from gansynth.records.directions import is_vertical, names_a_direction
from gansynth.records.io import saved_labels
from gansynth.records.io.channels import Channel, Hints, plain_stem, split_stem
from gansynth.records.io.columns import Column, Layout, even_step, find_layout, read_columns
from gansynth.records.io.headings import column_label, name_and_unit, seconds_in, stated_order
from gansynth.records.io.wrapped import wrapped_series

META_PREFIX = "# gansynth 1 "
_DT_TOLERANCE = 1e-3  # between a column of time and the step that the user gives
_MOSTLY_RISING = 0.9  # of its steps: no motion rises so often
_ROWS_TO_JUDGE = 10


def saved_word(header: list[str]) -> str:
    """Return what gansynth wrote above a table, which a spreadsheet may have quoted and padded."""
    line = next((line for line in header if META_PREFIX in line), "")
    return line.partition(META_PREFIX)[2].rstrip(',;|"\t ')


def _named_time(columns: list[Column]) -> tuple[int, float] | None:
    """Return the position and the step in seconds of a column whose heading says time."""
    for position, (heading, values) in enumerate(columns):
        seconds = seconds_in(heading)
        if seconds is None:
            continue
        if step := even_step(values):
            return position, step * seconds
        if heading.upper() != "T":  # T may be the transverse component
            raise ValueError(
                f"the column {heading!r} does not rise in even steps; rows are missing or "
                "repeated, or times are rounded too coarsely"
            )
    return None


def _unnamed_time(columns: list[Column]) -> tuple[int, float] | None:
    """Return the same for a first column that rises evenly."""
    if len(columns) == 1:
        return None
    heading, values = columns[0]
    if step := even_step(values):
        if heading:
            raise ValueError(f"the column {heading!r} looks like time; name it 'time (s)'")
        return 0, step
    if len(values) > _ROWS_TO_JUDGE and (np.diff(values) > 0).mean() > _MOSTLY_RISING:
        raise ValueError("the first column looks like time but does not rise in even steps")
    return None


def _motions_and_step(columns: list[Column], hints: Hints) -> tuple[list[Column], float]:
    time = _named_time(columns) or _unnamed_time(columns)
    if time is None:
        if hints.dt is None:
            raise ValueError("it has no column of evenly spaced times; give dt, the time step in s")
        return columns, hints.dt
    position, dt = time
    if hints.dt is not None and not math.isclose(dt, hints.dt, rel_tol=_DT_TOLERANCE):
        raise ValueError(f"its times rise by {dt:g} s, but dt is given as {hints.dt:g}")
    return columns[:position] + columns[position + 1 :], dt


def _by_elimination(labels: list[str]) -> list[str]:
    """Call "V" the only one of three columns that is not named as a horizontal; else the last."""
    counted = labels == ["1", "2", "3"]  # these are not azimuths
    unplaced = [i for i, label in enumerate(labels) if counted or not names_a_direction(label)]
    if len(unplaced) != 1 and len(labels) - 1 not in unplaced:
        raise ValueError(
            f"its headings {', '.join(labels)} do not make plain which column is the vertical; "
            "name it, as in 'UD (g)'"
        )
    return ["V" if i == unplaced[-1] else label for i, label in enumerate(labels)]


def _labels(names: list[str], header: list[str]) -> list[str]:
    """Return the directions of several columns of one quantity."""
    labels = [column_label(name) for name in names]
    if any(map(is_vertical, labels)):
        return labels
    if len(labels) == 2 and any(map(names_a_direction, labels)):
        return labels
    if stated := stated_order(header, len(labels)):
        return stated
    return _by_elimination(labels) if len(labels) == arguments.MAX_COMPONENTS else labels


def _lone_label(heading: str, quantity: str, n_quantities: int) -> str:
    """Return the direction in the heading of a table's only series, if it gives one."""
    named = column_label(heading)
    # In "a, v, d", the last two mean neither vertical nor down.
    is_symbol = n_quantities > 1 and named.lower() == quantity[0]
    return named if names_a_direction(named) and not is_symbol else ""


def _columns(lines: list[str], layout: Layout) -> list[Column]:
    directions = [column_label(name_and_unit(heading)[0]) for heading in layout.headings]
    named = any(map(seconds_in, layout.headings)) or all(map(names_a_direction, directions))
    series = None if named else wrapped_series(lines, layout)
    return series or read_columns(lines, layout)


def parse(path: Path, lines: list[str], hints: Hints) -> list[Channel]:
    """Read the acceleration in a table, or the nearest quantity to it that the table has."""
    layout = find_layout(lines)
    header = lines[: layout.first_line - 1]
    meta = saved_labels.decode(saved_word(header))
    columns = _columns(lines, layout)
    n = len(columns[0].values)
    promised = meta.pop("samples", n)
    if promised != n:
        raise ValueError(f"it has {n:,} of its {promised:,.0f} samples; it is truncated")
    motions, dt = _motions_and_step(columns, hints)

    by_quantity: dict[str, list[Column]] = {}
    for heading, values in motions:
        name, spelling = name_and_unit(heading)
        factor, quantity = hints.unit(spelling)
        by_quantity.setdefault(quantity, []).append(Column(name, values * factor))
    most = max(map(len, by_quantity.values()), default=0)
    if not 1 <= most <= arguments.MAX_COMPONENTS:
        raise ValueError(f"it has {most} columns of motion; a record has 1 to 3")

    channels = []
    for quantity, group in by_quantity.items():
        labels = [column.heading for column in group]
        recording = plain_stem(path) + path.suffix
        if labels == saved_labels.written_order(meta):
            stem, direction = split_stem(path, labels)
            if labels == [direction]:  # it may have the other components beside it
                recording = stem
        elif most == 1:
            recording, direction = split_stem(path, hints.components)
            labels = [direction or _lone_label(labels[0], quantity, len(by_quantity))]
        else:
            labels = _labels(labels, [line for line in header if META_PREFIX not in line])
        for label, column in zip(labels, group, strict=True):
            channels.append(Channel(column.values, dt, label, recording, path, meta, quantity))
    return channels

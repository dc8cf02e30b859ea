"""Selecting and joining simulated events, so that each keeps its parent."""

from collections.abc import Iterable

import numpy as np

NO_PARENT = -1

Events = dict[str, np.ndarray]
"""Columns by name, among them ``parent``, which is a row of the same columns or `NO_PARENT`."""


def take_events(events: Events, rows: np.ndarray) -> Events:
    """Return these `rows`, numbered anew. An event whose parent is not among them has none."""
    # The extra entry at the end is where NO_PARENT points.
    new_row = np.full(len(events["parent"]) + 1, NO_PARENT, np.int32)
    new_row[rows] = np.arange(len(rows))
    taken = {name: column[rows] for name, column in events.items()}
    return taken | {"parent": new_row[taken["parent"]]}


def join_events(parts: Iterable[Events]) -> Events:
    """Put events end to end, so that each ``parent`` is a row of the whole.

    The columns grow in place, so that each part can be freed before the next is made.
    """
    joined: Events = {}
    first = 0
    for part in parts:
        for name, values in part.items():
            column = joined.setdefault(name, np.empty(0, values.dtype))
            column.resize(first + len(values), refcheck=False)
            column[first:] = values
        joined["parent"][first:] += np.int32(first) * (part["parent"] != NO_PARENT)
        first += len(part["parent"])
    return joined

"""Selecting and joining tables of simulated events, so that each keeps its parent."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

NO_PARENT = -1


def take_events(events: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Return these `rows`, numbered anew. An event whose parent is not among them has none."""
    # The extra entry at the end is where NO_PARENT points.
    new_row = np.full(len(events) + 1, NO_PARENT, np.int32)
    new_row[rows] = np.arange(len(rows))
    columns = {name: events[name].to_numpy()[rows] for name in events}
    columns["parent"] = new_row[columns["parent"]]
    return pd.DataFrame(columns, copy=False)


def join_events(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Put tables of events end to end, so that each ``parent`` is a row of the whole.

    The columns grow in place, so that each part can be freed before the next is made.
    """
    columns: dict[str, np.ndarray] = {}
    first = 0
    for part in parts:
        for name in part:
            values = part[name].to_numpy()
            column = columns.setdefault(name, np.empty(0, values.dtype))
            column.resize(first + len(part), refcheck=False)
            column[first:] = values
        parents = columns["parent"][first:]
        parents += np.int32(first) * (parents != NO_PARENT)
        first += len(part)
    return pd.DataFrame(columns, copy=False)

"""Which real events a forecast speaks of."""

import pandas as pd

from etaspy.arguments import EVENT_COLUMNS, Table, as_frame, event_arrays
from etaspy.catalogue.study_region import Region
from etaspy.inference.results import Fit
from etaspy.magnitudes.gutenberg_richter import TOLERANCE


def region_of(fit: Fit) -> Region | None:
    """Return the region of a space-time fit."""
    return None if fit.data.places is None else fit.data.places.region


def events_within(
    events: Table, region: Region | None, T1: float, T2: float, least: float, what: str = "observed"
) -> pd.DataFrame:
    """Return the rows in any `region`, after `T1` and up to `T2`, from magnitude `least`."""
    frame = as_frame(events, EVENT_COLUMNS, what)
    ts, magnitudes = event_arrays(frame, what)
    if not frame["ts"].dtype == frame["magnitudes"].dtype == float:
        frame = frame.assign(ts=ts, magnitudes=magnitudes)
    frame = frame[(ts > T1) & (ts <= T2) & (magnitudes >= least - TOLERANCE)]
    if region is None:
        return frame
    return frame[region.contains(*region.coordinates(frame, what))]

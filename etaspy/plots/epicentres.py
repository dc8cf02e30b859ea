"""The map of a catalogue before any model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from _fieldquake.names import checked_keywords
from etaspy.arguments import EVENT_COLUMNS, Table, as_frame, finite_column
from etaspy.catalogue.regions import POLE, Polygon, coordinate_names, is_in_km
from etaspy.catalogue.study_region import Region, region_for
from etaspy.catalogue.zones import without_jump
from etaspy.forecasting.map_charts import events_figure

# The least half side of a map, about 10 km, so that it frames a single event too.
_LEAST_REACH = {"lon": 0.1, "x": 10.0}


def _bounds(lon: np.ndarray, lat: np.ndarray, reach: float) -> tuple[float, ...]:
    """Frame the places, in a rectangle that is nowhere narrower than twice `reach`."""
    low = np.array([lon.min(), lat.min()])
    high = np.array([lon.max(), lat.max()])
    widening = np.maximum(reach - (high - low) / 2, 0)
    return (*(low - widening), *(high + widening))


@checked_keywords
def catalogue_map(
    total_data: Table, region: "Polygon | Region | None" = None, *, ax: Axes | None = None
) -> Figure:
    """Map epicentres as circles that grow with magnitude; of more than 20,000, the largest.

    Parameters
    ----------
    total_data : DataFrame or dict
        ``magnitudes``, and ``lon`` and ``lat`` in degrees or ``x`` and ``y`` in km.
    region : polygon, optional
        As in `Spatiotemporal_ETAS`. The map frames it, or else all the events.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib.figure.Figure
    """
    frame = as_frame(total_data, (*EVENT_COLUMNS, "lon", "lat"), "total_data")
    finite_column(frame, "magnitudes", "total_data")
    if region is not None:
        area = region_for(frame, region, None)
        area.check_holds(*area.coordinates(frame, "total_data"))
        return events_figure(frame, area.outline.bounds, area.geographic, area.outline, ax)
    if frame.empty:
        raise ValueError("total_data has no events to map")
    geographic = not is_in_km(frame)
    names = coordinate_names(frame)
    lon, lat = (finite_column(frame, name, "total_data") for name in names)
    if geographic and np.abs(lat).max() > POLE:
        raise ValueError("total_data has a latitude beyond 90: lon and lat seem to be swapped")
    bounds = _bounds(without_jump(lon) if geographic else lon, lat, _LEAST_REACH[names[0]])
    return events_figure(frame, bounds, geographic, None, ax)

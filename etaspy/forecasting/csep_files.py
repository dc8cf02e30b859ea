"""The two kinds of forecast file that pyCSEP reads."""

import itertools

import numpy as np
import pandas as pd

from _fieldquake.files import PathLike, atomic_path
from etaspy.catalogue.regions import TURN, east_of
from etaspy.catalogue.study_region import Region
from etaspy.forecasting.ensemble import MAX_ROWS
from etaspy.forecasting.grid import Grid
from etaspy.magnitudes.gutenberg_richter import TOLERANCE

_MICROSECONDS_PER_DAY = 86_400e6
_IN_THE_TEST = 1  # CSEP's flag for a cell that counts


def check_geographic(region: Region) -> None:
    """Refuse a region in km, which has no place on CSEP's maps."""
    if not region.geographic:
        raise ValueError("pyCSEP needs longitudes and latitudes, and this forecast is in km")


def write_catalogues(
    path: PathLike,
    events: pd.DataFrame,
    counts: np.ndarray,
    places: dict[str, pd.Series | str],
    zero: pd.Timestamp,
    overwrite: bool,
) -> None:
    """Write simulated `events` at the ``lon``, ``lat`` and ``depth`` of `places`."""
    microseconds = (events["ts"].to_numpy() * _MICROSECONDS_PER_DAY).round()
    dates = zero.tz_localize(None).to_datetime64() + microseconds.astype("timedelta64[us]")
    table = pd.DataFrame(
        {
            "lon": places["lon"],
            "lat": places["lat"],
            "mag": events["magnitudes"],
            "time_string": np.datetime_as_string(dates, "us"),
            "depth": places["depth"],
            "catalog_id": events["cat_idx"],
            "event_id": events.index.astype(str),
        }
    )
    # A row with nothing but its number stands for a catalogue without events.
    empty = pd.DataFrame({"catalog_id": np.flatnonzero(counts == 0)})
    table = pd.concat([table, empty]).sort_values("catalog_id", kind="stable")
    with atomic_path(path, overwrite=overwrite) as scratch:
        table.to_csv(scratch, index=False)


def _western_edges(grid: Grid) -> np.ndarray:
    """Return the cells' longitudes as the user's catalogue has them."""
    running_on = grid.corners[0]
    lon = east_of(running_on, grid.west)
    cells_to_wrap = TURN / 2 / grid.cell
    wraps = np.ptp(lon - running_on) > TURN / 2
    if wraps and abs(cells_to_wrap - round(cells_to_wrap)) > TOLERANCE:
        raise ValueError(
            f"pyCSEP needs one regular grid, and cell = {grid.cell:g} does not divide the 180 "
            "degrees at which this region's longitudes wrap"
        )
    return lon


def write_rates(
    path: PathLike,
    grid: Grid,
    rates: np.ndarray,
    magnitudes: np.ndarray,
    shares: np.ndarray,
    depth: np.ndarray,
    overwrite: bool,
) -> None:
    """Write each cell's rate, cut into `shares` between the edges `magnitudes`."""
    check_geographic(grid.region)
    if len(grid) * len(shares) > MAX_ROWS:
        raise ValueError(
            f"{len(grid):,} cells of {len(shares)} magnitudes pass the limit of {MAX_ROWS:,} rows; "
            "use larger cells or a higher magnitude"
        )
    lows_and_highs = itertools.pairwise(magnitudes)
    bins = [f"{depth[0]:g} {depth[1]:g} {low:.10g} {high:.10g}" for low, high in lows_and_highs]
    cells = zip(_western_edges(grid), grid.corners[1], rates, strict=True)
    with atomic_path(path, overwrite=overwrite) as scratch, scratch.open("w") as file:
        for lon, lat, rate in cells:
            cell = f"{lon:.10g} {lon + grid.cell:.10g} {lat:.10g} {lat + grid.cell:.10g}"
            values = zip(bins, (rate * shares).tolist(), strict=True)
            file.writelines(f"{cell} {each} {value:.6e} {_IN_THE_TEST}\n" for each, value in values)

"""A year of daily forecasts of California, written to files and tested by pyCSEP itself.

The model is fitted once with its defaults, to the years before 2007.
"""

import argparse
import contextlib
import io
import tempfile
import warnings
from pathlib import Path
from typing import Any

import csep
import numpy as np
import pandas as pd
from csep.core import catalog_evaluations
from csep.core.catalogs import CSEPCatalog

import etaspy
from _fieldquake.progress import progress
from benchmarks.case import SHARED
from tests.etaspy.regional import SPLITS, load

NAME = "ComCat"
LEVEL = 0.05
CELL = 0.1


def _observed(events: pd.DataFrame, region: Any) -> CSEPCatalog:
    rows = [(str(e.Index), 0, e.lat, e.lon, 10, e.magnitudes) for e in events.itertuples()]
    return CSEPCatalog(data=rows, region=region)


def _quantiles(path: Path, observed: CSEPCatalog) -> dict[str, float]:
    """Return each test's shares of catalogues above and below, NaN where it cannot be made."""
    forecast = csep.load_catalog_forecast(str(path), region=observed.region)
    row = {"observed": observed.event_count}
    for test in "number", "spatial", "magnitude":
        with contextlib.redirect_stdout(io.StringIO()):
            result = getattr(catalog_evaluations, f"{test}_test")(forecast, observed, verbose=False)
        shares = (np.nan, np.nan) if result.status == "not-valid" else result.quantile
        row[f"{test}_above"], row[f"{test}_below"] = shares
    return row


def daily_tests(fit: etaspy.Fit, year: int, n_cat: int, folder: Path) -> pd.DataFrame:
    """Forecast each day of `year` from the events before it."""
    events = load(SHARED, NAME).events
    etaspy.forecast_map(fit, cell=CELL, n_cat=1, seed=0).to_csep(folder / "rates.dat")
    region = csep.load_gridded_forecast(str(folder / "rates.dat")).region
    days = pd.date_range(f"{year}-01-01", f"{year}-12-31")
    rows = []
    for now in progress((days - pd.Timestamp(SPLITS[NAME].dates[0])).days):
        forecast = etaspy.forecast(etaspy.advance(fit, events, now), 1, n_cat, seed=now)
        forecast.to_csep(folder / "day.csv")
        came = events[(events["ts"] > now) & (events["ts"] <= now + 1)]
        rows.append(_quantiles(folder / "day.csv", _observed(came, region)))
    return pd.DataFrame(rows, days)


def passed(table: pd.DataFrame) -> pd.DataFrame:
    """Count the days passed, those that pyCSEP could test, and those with something to test."""
    with_events = table[table["observed"] > 0]
    margins = {
        "number": table[["number_above", "number_below"]].min(axis=1) - LEVEL / 2,
        "spatial": with_events["spatial_below"] - LEVEL,
        "magnitude": with_events["magnitude_above"] - LEVEL,
    }
    rows = {test: ((each >= 0).sum(), each.count(), len(each)) for test, each in margins.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["passed", "tested", "days"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("years", nargs="*", type=int, default=[2007])
    parser.add_argument("--n-cat", type=int, default=1000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", etaspy.EtasWarning)
    events, region, M0, T1, T2, _ = load(SHARED, NAME)
    fit = etaspy.Spatiotemporal_ETAS(
        events, M0, T1, T2, region, origin=SPLITS[NAME].dates[0], seed=1
    )
    with tempfile.TemporaryDirectory() as folder:
        for year in options.years:
            print(year, passed(daily_tests(fit, year, options.n_cat, Path(folder))), sep="\n")


if __name__ == "__main__":
    main()

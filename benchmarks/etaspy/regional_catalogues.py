"""Real catalogues with their regions and windows, from the folder `shared` beside the checkout."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

SHARED = Path(__file__).parents[3] / "shared"
REFERENCE = SHARED / "reference" / "spacetime"


class Split(NamedTuple):
    """A file, its region, M0, and the dates that start the fit, end it, and end the test."""

    file: Path
    region: str
    M0: float
    dates: tuple[str, str, str]


_FILES = REFERENCE / "data"
_SANJAC = SHARED / "data" / "large_catalogs" / "sanjac_10.csv.gz"
_COMCAT = _FILES / "comcat_25.csv.gz"
_SCEDC = _FILES / "scedc_20.csv.gz"
SPLITS = {
    "SanJac": Split(_SANJAC, "sanjac_10", 1.0, ("2009", "2016", "2018")),
    "ComCat": Split(_COMCAT, "comcat_25", 2.5, ("1981", "2007", "2020-01-17")),
    "WHITE": Split(_FILES / "white_06.csv.gz", "white_06", 0.6, ("2009", "2017", "2021")),
    "SCEDC_20": Split(_SCEDC, "scedc_20", 2.0, ("1985", "2014", "2020")),
    "SCEDC_30": Split(_SCEDC, "scedc_20", 3.0, ("1985", "2014", "2020")),
    "ComCat_38": Split(_COMCAT, "comcat_25", 3.8, ("1981", "2007", "2020-01-17")),
    "Iran": Split(_FILES / "iran_m40.csv.gz", "iran_m40", 4.5, ("1991", "2011", "2016")),
}


class Catalogue(NamedTuple):
    """Events from M0, and the days that start the fit, end it, and end the test."""

    events: pd.DataFrame
    region: np.ndarray
    M0: float
    T1: float
    T2: float
    T3: float


def load(name: str) -> Catalogue:
    """Read one of `SPLITS`, with magnitudes rounded half up to 0.1, as the peers round them."""
    split = SPLITS[name]
    table = pd.read_csv(split.file).rename(columns={"longitude": "lon", "latitude": "lat"})
    origin = pd.Timestamp(split.dates[0])
    day = pd.Timedelta(days=1)
    events = table[["lon", "lat"]].assign(
        ts=(pd.to_datetime(table["time"], format="ISO8601") - origin) / day,
        magnitudes=np.floor(10 * table["magnitude"] + 0.5) / 10,
    )
    polygon = json.loads((_FILES / "regions.json").read_text())[split.region]["polygon"]
    corners = np.column_stack([polygon["lon"], polygon["lat"]])
    days = [(pd.Timestamp(date) - origin) / day for date in split.dates]
    return Catalogue(events[events["magnitudes"] >= split.M0], corners, split.M0, *days)

"""Real catalogues with their regions and windows, from the folder `shared` beside the checkout."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import etaspy
from etaspy.catalogue.projection import KM_PER_DEGREE

REFERENCE = Path("reference/spacetime")


class Split(NamedTuple):
    """A file, its region, M0, and the dates that start the fit, end it, and end the test."""

    file: Path
    region: str
    M0: float
    dates: tuple[str, str, str]


_FILES = REFERENCE / "data"
_SANJAC = Path("data/large_catalogs/sanjac_10.csv.gz")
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


def load(shared: Path, name: str) -> Catalogue:
    """Read one of `SPLITS`, with magnitudes rounded half up to 0.1, as the peers round them."""
    split = SPLITS[name]
    table = pd.read_csv(shared / split.file).rename(columns={"longitude": "lon", "latitude": "lat"})
    origin = pd.Timestamp(split.dates[0])
    day = pd.Timedelta(days=1)
    events = table[["lon", "lat"]].assign(
        ts=(pd.to_datetime(table["time"], format="ISO8601") - origin) / day,
        magnitudes=np.floor(10 * table["magnitude"] + 0.5) / 10,
    )
    polygon = json.loads((shared / _FILES / "regions.json").read_text())[split.region]["polygon"]
    corners = np.column_stack([polygon["lon"], polygon["lat"]])
    days = [(pd.Timestamp(date) - origin) / day for date in split.dates]
    return Catalogue(events[events["magnitudes"] >= split.M0], corners, split.M0, *days)


def held_out(catalogue: Catalogue) -> pd.Series:
    """Fit with the defaults, and score the test years."""
    events, corners, M0, T1, T2, T3 = catalogue
    fit = etaspy.Spatiotemporal_ETAS(events, M0, T1, T2, corners, seed=1)
    score = etaspy.held_out_score(fit, events, T3)
    return pd.Series({"n": score.n, "temporal": score.temporal, "spatial": score.spatial})


def an_hour_after_ridgecrest(shared: Path) -> etaspy.PosteriorFit:
    """Fit M2+ about the M7.1 of 2019, whose next year is expected to have some 20,000 events."""
    events = load(shared, "SCEDC_20").events
    day = (pd.Timestamp("2019-07-06") - pd.Timestamp(SPLITS["SCEDC_20"].dates[0])).days
    now = events["ts"][events["magnitudes"][events["ts"] > day].idxmax()] + 1 / 24
    events = etaspy.select_events(events, now - 365, now, around="mainshock")
    region = etaspy.aftershock_zone(events)
    return etaspy.Spatiotemporal_ETAS(events, 2, now - 365, now, region, seed=1)


def iran_as_in_r(iran: Catalogue) -> etaspy.MLEFit:
    """Fit the model of R's package ETAS."""
    events, corners, M0, T1, T2, _ = iran
    options = {"projection": "equirectangular", "kernel": "classic", "background": "gaussian"}
    return etaspy.fit_mle(events, M0, T1, T2, region=corners, delta_m=0, **options)


def iran_beside_r(shared: Path) -> pd.DataFrame:
    """Our estimates and R's in our units, and their distance in standard errors."""
    iran = load(shared, "Iran")
    fit = iran_as_in_r(iran)
    recorded = json.loads((shared / REFERENCE / "fits/r_etas_iran.json").read_text())
    r = recorded["parameters"]
    theirs = {name: r[name] for name in ("alpha", "c", "p", "gamma", "q")} | {
        "mu": r["mu"] * recorded["integral_of_u_over_region_and_period"] / (iran.T2 - iran.T1),
        "K": r["A"] * (r["p"] - 1) / r["c"],
        "D": r["D"] * KM_PER_DEGREE**2,
    }
    table = pd.DataFrame({"ours": fit.params, "R": pd.Series(theirs)}).dropna()
    table["errors"] = (table["ours"] - table["R"]) / fit.bse
    per_square_degree = fit.llf + fit.data.n_scored * np.log(KM_PER_DEGREE**2)
    table.loc["log-likelihood"] = [per_square_degree, recorded["log_likelihood"], np.nan]
    return table

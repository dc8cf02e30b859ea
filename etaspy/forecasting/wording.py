"""A forecast table in words, claiming no more precision than it has."""

import math

import numpy as np
import pandas as pd

from etaspy.catalogue.regions import TURN, east_of
from etaspy.catalogue.study_region import Region
from etaspy.forecasting.table import EXTRAPOLATED, RUNAWAY
from etaspy.models.observations import Observations

# Neither 10,000 catalogues nor the model can tell smaller or larger probabilities apart.
_LEAST_CHANCE = 0.001
_GREATEST_CHANCE = 0.99
_MARK = "*"


def chance(probability: float) -> str:
    """Word a probability as a percentage of two digits."""
    if math.isnan(probability):
        return RUNAWAY
    if probability < _LEAST_CHANCE:
        return f"< {_LEAST_CHANCE:.1%}"
    if probability > _GREATEST_CHANCE:
        return f"> {_GREATEST_CHANCE:.0%}"
    return f"{100 * probability:.2g}%"


def _extent_in_words(region: Region) -> str:
    west, south, east, north = region.outline.bounds
    if region.geographic:
        west, east = east_of(np.array([west, east]), -TURN / 2)
    first, second = region.columns
    return (
        f"{region.area:,.0f} km² between {first} {west:.5g} and {east:.5g}, {second} {south:.5g} "
        f"and {north:.5g}"
    )


def region_in_words(data: Observations, corners: bool = False) -> str:
    """Say where a fit's events were selected and how far its region reaches; empty if unknown."""
    places = [data.provenance.get("region", "")]
    if data.places is not None:
        region = data.places.region
        places += [_extent_in_words(region), region.in_words() if corners else ""]
    return "; ".join(filter(None, places))


def _amount(count: float) -> str:
    return f"{count:,.0f}" if math.isfinite(count) else RUNAWAY


def _horizon_rows(rows: pd.DataFrame) -> list[tuple[str, ...]]:
    first = rows.iloc[0]
    name = f"{first['horizon']}{_MARK}" if first["note"] == EXTRAPOLATED else first["horizon"]
    worded = []
    for row in rows.to_dict("records"):
        bounds = f"{_amount(row['lower'])} to {_amount(row['upper'])}"
        if row["note"] == RUNAWAY:
            bounds = RUNAWAY
        numbers = (_amount(row["median"]), bounds, chance(row["probability"]))
        worded.append((name, f"{row['magnitude']:g}+", *numbers))
    larger = f"> M{round(first['mainshock'], 2):g}"
    return [*worded, (name, larger, "", "", chance(first["p_larger"]))]


def published(table: pd.DataFrame) -> pd.DataFrame:
    """Word a `forecast_table`, with a row in each horizon for an event above the mainshock."""
    rows = [row for _, each in table.groupby("horizon", sort=False) for row in _horizon_rows(each)]
    return pd.DataFrame(rows, columns=["Next", "Magnitude", "Median", "Range", "At least one"])


def doubts(table: pd.DataFrame) -> list[str]:
    """Return a sentence for each kind of note in a `forecast_table`."""
    sentences = []
    ran_away = table[table["note"] == RUNAWAY]
    if len(ran_away):
        first = ran_away.iloc[0]
        sentences.append(
            f"The fitted model runs away: in {first['cut']:.0%} of its simulations the sequence "
            f"grows without end by day {first['days']:g}. No numbers are given from there on."
        )
    unsupported = table[table["note"] == EXTRAPOLATED]
    if len(unsupported):
        names = ", ".join(unsupported["horizon"].unique())
        sentences.append(
            f"The catalogue is too short to support the horizons marked {_MARK} ({names}). "
            "Their numbers extrapolate the decay and the background."
        )
    return sentences

"""The ``forecast.json`` in which the US Geological Survey publishes its aftershock forecasts."""

import json
import math
import time

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, number
from _fieldquake.files import PathLike, atomic_path
from _fieldquake.names import checked_keywords
from _fieldquake.warning import warn
from etaspy.arguments import Table
from etaspy.catalogue.times import SECONDS_PER_DAY
from etaspy.errors import RunawayWarning
from etaspy.forecasting.counts import CountDistribution, count_distribution
from etaspy.forecasting.observed import events_within, region_of
from etaspy.forecasting.table import supported_horizon
from etaspy.inference.results import Fit, as_fit
from etaspy.magnitudes.gutenberg_richter import LARGEST_MAGNITUDE, TOLERANCE
from etaspy.plots.narrative import as_sentence, software

# The USGS's own windows, bins, fractiles and bars.
_WINDOWS = {"1 Day": 1, "1 Week": 7, "1 Month": 30, "1 Year": 365}
_MAGNITUDES = (3.0, 4.0, 5.0, 6.0, 7.0)
_FRACTILES = [thousandths / 1000 for thousandths in range(10, 991, 5)]
_BAR_STARTS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500)
_RANGE = {"p95minimum": 0.025, "median": 0.5, "p95maximum": 0.975}
# The window that the USGS highlights, until the sequence is this many days old.
_ADVISORY_UNTIL = {"1 Week": 26, "1 Month": 343, "1 Year": math.inf}
_MILLISECONDS = 1000


class _Summary:
    """The statistics that the file gives, each an array by window and magnitude."""

    def __init__(self, counts: CountDistribution) -> None:
        self.magnitudes = counts.magnitudes
        self.probability = counts.at_least(1)
        self.fractiles = np.stack([counts.quantile(level) for level in _FRACTILES], axis=-1)
        from_bar_start = np.stack([counts.at_least(start) for start in _BAR_STARTS], axis=-1)
        self.bars = -np.diff(from_bar_start, append=0)

    def runs_away(self, window: int) -> bool:
        return not np.isfinite(self.fractiles[window]).all()

    def bin(self, window: int, magnitude: float, with_range: bool = True) -> dict[str, object]:
        cell = (window, int(np.searchsorted(self.magnitudes, magnitude)))
        fractiles = self.fractiles[cell].astype(int).tolist()
        bounds = {name: fractiles[_FRACTILES.index(level)] for name, level in _RANGE.items()}
        return {
            "magnitude": magnitude,
            **(bounds if with_range else {}),
            "probability": float(self.probability[cell]),
            "fractileValues": fractiles,
            "barPercentages": np.rint(100 * self.bars[cell]).astype(int).tolist(),
        }


def _epoch_milliseconds(fit: Fit, days_after_fit: float) -> int:
    seconds = pd.Timestamp(fit.data.origin).timestamp()
    seconds += (fit.data.T2 + days_after_fit) * SECONDS_PER_DAY
    return round(_MILLISECONDS * seconds)


def _observations(fit: Fit, events: Table | None) -> list[dict[str, float]]:
    """Count the aftershocks that the catalogue lists so far."""
    listed = fit.data.frame() if events is None else events
    window = (fit.mainshock.ts, fit.data.T2)
    aftershocks = events_within(listed, region_of(fit), *window, min(_MAGNITUDES), "events")
    return [
        {"magnitude": least, "count": int(np.sum(aftershocks["magnitudes"] >= least - TOLERANCE))}
        for least in _MAGNITUDES
    ]


def _doubts(fit: Fit, given: list[str]) -> str:
    """Word what a reader must know, for a file with the windows `given`."""
    sentences = [as_sentence(note) for note in fit.notes]
    if min(_MAGNITUDES) < fit.M0:
        sentences.append(f"Numbers below magnitude {fit.M0:g} are extrapolated from larger events.")
    unsupported = [label for label in given if _WINDOWS[label] > supported_horizon(fit)]
    if unsupported:
        sentences.append(f"The catalogue is too short to support: {', '.join(unsupported)}.")
    withheld = [label for label in _WINDOWS if label not in given]
    if withheld:
        sentences.append(
            f"The model runs away, so there is no forecast for: {', '.join(withheld)}."
        )
        warn(sentences[-1], RunawayWarning)
    return " ".join(sentences)


def _document(
    fit: Fit, summary: _Summary, mainshock: float, events: Table | None
) -> dict[str, object]:
    windows = {
        label: {
            "timeStart": _epoch_milliseconds(fit, 0),
            "timeEnd": _epoch_milliseconds(fit, days),
            "label": label,
            "bins": [summary.bin(window, magnitude) for magnitude in _MAGNITUDES],
            "aboveMainshockMag": summary.bin(window, mainshock, with_range=False),
        }
        for window, (label, days) in enumerate(_WINDOWS.items())
        if not summary.runs_away(window)
    }
    if not windows:
        raise ValueError(
            "the fitted model runs away within a day, so there is no forecast to write"
        )
    longest = list(windows)[-1]
    age = fit.data.T2 - fit.mainshock.ts
    advisory = next(label for label, until in _ADVISORY_UNTIL.items() if age < until)
    if advisory not in windows:
        advisory = longest
    estimates = fit.table().iloc[:, 0]
    parameters = {"magMain": mainshock, "Mc": fit.M0, **estimates, "b": fit.b_value}
    return {
        "creationTime": round(_MILLISECONDS * time.time()),
        "expireTime": windows[longest]["timeEnd"],
        "advisoryTimeFrame": advisory,
        "template": "Mainshock",
        "injectableText": _doubts(fit, list(windows)),
        "observations": _observations(fit, events),
        "model": {
            "name": fit.model.title,
            "reference": software(),
            "parameters": parameters | fit.data.provenance,
        },
        "fractileProbabilities": _FRACTILES,
        "barLabels": _BAR_STARTS,
        "forecast": list(windows.values()),
        "nextForecastTime": windows[advisory]["timeEnd"],
    }


@checked_keywords
def write_usgs_forecast(
    fit: Fit,
    path: PathLike,
    *,
    events: Table | None = None,
    mainshock: float | None = None,
    n_cat: int | None = None,
    Mmax: float = LARGEST_MAGNITUDE,
    max_events: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
    overwrite: bool = True,
) -> None:
    """Write the forecast that follows a fit in the layout of the USGS's ``forecast.json``.

    It has windows of a day, a week, a month and a year, each with bins for M3+ to M7+ and for an
    event as large as the mainshock. Doubts go in ``injectableText``, and a window in which the
    model runs away is left out.

    Parameters
    ----------
    fit : PosteriorFit or MLEFit
        Of a catalogue with dates.
    path : path
    events : DataFrame, optional
        The events to count as ``observations``, by default the fitted ones.
    mainshock, n_cat, Mmax, max_events, seed, n_jobs
        As in `forecast_table`.
    overwrite : bool

    Returns
    -------
    None
    """
    fit = as_fit(fit)
    if fit.data.origin is None:
        raise ValueError("forecast.json needs dates, and the fit has only days; set origin=")
    mainshock = fit.mainshock.magnitude if mainshock is None else number(mainshock, "mainshock")
    with atomic_path(path, overwrite=overwrite) as scratch:
        counts = count_distribution(
            fit,
            [*_MAGNITUDES, mainshock],
            list(_WINDOWS.values()),
            n_cat,
            Mmax=Mmax,
            max_events=max_events,
            seed=seed,
            n_jobs=n_jobs,
        )
        document = _document(fit, _Summary(counts), mainshock, events)
        scratch.write_text(json.dumps(document, allow_nan=False) + "\n", "utf-8")

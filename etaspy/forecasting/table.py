"""The table of ranges and probabilities that agencies publish."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, number, numbers, whole
from _fieldquake.names import checked_keywords
from _fieldquake.warning import warn
from etaspy.errors import RunawayWarning
from etaspy.forecasting.counts import MAX_MAGNITUDES, CountDistribution, count_distribution
from etaspy.inference.results import Fit, as_fit
from etaspy.magnitudes.gutenberg_richter import LARGEST_MAGNITUDE, TOLERANCE

Horizons = Mapping[str, float] | Sequence[float]

HORIZONS = {"day": 1.0, "week": 7.0, "month": 30.0, "year": 365.0}

RUNAWAY = "runaway"
EXTRAPOLATED = "extrapolated"

# By default the table reaches M7, as the USGS's does, and at least this far above M0.
_USUAL_TOP = 7
_LEAST_REACH = 3


def days_in_words(days: float) -> str:
    """Word a length of time."""
    return "1 day" if f"{days:g}" == "1" else f"{days:g} days"


def check_reachable(fit: Fit, magnitude: float) -> None:
    """Refuse to forecast from below the magnitude that the fit was asked for."""
    if magnitude < fit.data.requested_M0 - TOLERANCE:
        raise ValueError(
            f"magnitude {magnitude:g} is below M0, which is {fit.data.requested_M0:g}; "
            f"fit with an M0 of {magnitude:g} to forecast from there"
        )


def _named_horizons(horizons: Horizons | None) -> list[tuple[float, str]]:
    """Return pairs of a length and its name, the shortest first."""
    if horizons is None:
        horizons = HORIZONS
    if not isinstance(horizons, Mapping):
        lengths = numbers(horizons, "a horizon").tolist()
        horizons = {days_in_words(days): days for days in lengths}
    return sorted((number(days, "a horizon", above=0), name) for name, days in horizons.items())


def _thresholds(fit: Fit, magnitudes: Sequence[float] | None) -> np.ndarray:
    if magnitudes is None:
        M0 = fit.data.requested_M0
        floor = math.floor(M0)
        return np.array([M0, *range(floor + 1, max(_USUAL_TOP, floor + _LEAST_REACH) + 1)])
    thresholds = np.unique(numbers(magnitudes, "a magnitude"))
    whole(len(thresholds), "the number of magnitudes", most=MAX_MAGNITUDES)
    check_reachable(fit, thresholds[0])
    return thresholds


def _just_above(magnitude: float) -> float:
    """Return the threshold that a rounded or a continuous magnitude must reach to be larger."""
    return magnitude + 3 * TOLERANCE


def supported_horizon(fit: Fit) -> float:
    """Return the longest horizon that the fitted window, or else the model's prior, speaks for."""
    return max(fit.data.T2 - fit.data.T1, fit.model.prior_horizon)


def _tabulate(
    counts: CountDistribution,
    horizons: list[tuple[float, str]],
    thresholds: np.ndarray,
    mainshock: float,
    level: float,
) -> pd.DataFrame:
    lengths, names = zip(*horizons, strict=True)
    row = np.repeat(np.searchsorted(counts.days, lengths), len(thresholds))
    column = np.tile(np.searchsorted(counts.magnitudes, thresholds), len(horizons))
    larger = np.searchsorted(counts.magnitudes, _just_above(mainshock))
    any_event = counts.at_least(1)
    return pd.DataFrame(
        {
            "horizon": np.repeat(names, len(thresholds)),
            "days": counts.days[row],
            "magnitude": counts.magnitudes[column],
            "lower": counts.quantile((1 - level) / 2)[row, column],
            "median": counts.quantile(0.5)[row, column],
            "upper": counts.quantile((1 + level) / 2)[row, column],
            "probability": any_event[row, column],
            "cut": counts.cut[row],
            "mainshock": mainshock,
            "p_larger": any_event[row, larger],
            "note": np.where(counts.runaway()[row], RUNAWAY, ""),
        }
    )


def _withhold_runaways(table: pd.DataFrame) -> None:
    ran_away = table["note"] == RUNAWAY
    if not ran_away.any():
        return
    table.loc[ran_away, ["lower", "median", "probability", "p_larger"]] = np.nan
    table.loc[ran_away, "upper"] = np.inf
    first = table[ran_away].iloc[0]
    warn(
        f"the fitted model runs away: {first['cut']:.0%} of its catalogues grow without end by "
        f"day {first['days']:g}, so no numbers are given from there on. Lower Mmax, or fit "
        "without link_functions; raise max_events if you set it",
        RunawayWarning,
    )


@checked_keywords
def forecast_table(
    fit: Fit,
    magnitudes: Sequence[float] | None = None,
    horizons: Horizons | None = None,
    n_cat: int | None = None,
    *,
    level: float = 0.95,
    mainshock: float | None = None,
    Mmax: float = LARGEST_MAGNITUDE,
    max_events: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Tabulate what follows a fit's window.

    Small events are counted and not listed, so neither time nor memory grows with their number.
    A space-time fit counts the events in its region, and places the small ones of a busy
    sequence in groups.

    Parameters
    ----------
    fit : PosteriorFit or MLEFit
    magnitudes : sequence of float, optional
        By default M0 and the whole magnitudes above it, up to 7 or ``M0 + 3``.
    horizons : dict or sequence of float, optional
        Lengths of time, by default a day, a week, a month (30 days) and a year.
    level : float
        The probability of the range from ``lower`` to ``upper``.
    mainshock : float, optional
        The magnitude that ``p_larger`` refers to, by default that of ``fit.mainshock``.
    n_cat : int, optional
        The number of catalogues, by default 10,000. For a space-time fit the default falls
        towards 1,000 when they would place over three million events in all.
    Mmax, max_events, seed, n_jobs
        As in `forecast`, except that by default no subcritical temporal catalogue is cut.

    Returns
    -------
    DataFrame
        For each ``horizon`` (its length is ``days``) and ``magnitude``: the ``lower``,
        ``median`` and ``upper`` number of events of at least that magnitude, and the
        ``probability`` of one or more. For each horizon: the probability ``p_larger`` of an event
        larger than the ``mainshock``, the share of catalogues that were ``cut``, which rank above
        all others, and a ``note``. That is ``"extrapolated"`` if the data cannot support the
        horizon. It is ``"runaway"`` if over 2.5% were cut, and then the numbers are withheld.

    Examples
    --------
    >>> from etaspy import Temporal_ETAS
    >>> fit = Temporal_ETAS({"ts": [0], "magnitudes": [6.5]}, M0=3, T1=0, T2=0.01, seed=1)
    >>> forecast_table(fit, [5], seed=2)["note"].tolist()
    ['', '', '', 'extrapolated']
    """
    fit = as_fit(fit)
    level = number(level, "level", above=0, below=1)
    mainshock = fit.mainshock.magnitude if mainshock is None else number(mainshock, "mainshock")
    spans = _named_horizons(horizons)
    thresholds = _thresholds(fit, magnitudes)
    counts = count_distribution(
        fit,
        np.r_[thresholds, _just_above(mainshock)],
        [days for days, _ in spans],
        n_cat,
        Mmax=Mmax,
        max_events=max_events,
        seed=seed,
        n_jobs=n_jobs,
    )
    table = _tabulate(counts, spans, thresholds, mainshock, level)
    unsupported = (table["days"] > supported_horizon(fit)) & (table["note"] == "")
    table.loc[unsupported, "note"] = EXTRAPOLATED
    _withhold_runaways(table)
    table.attrs["n_cat"] = counts.n_cat
    return table

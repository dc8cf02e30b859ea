"""Did the forecast hold? The tests of CSEP for forecasts made of simulated catalogues."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from _fieldquake.checks import number
from _fieldquake.names import checked_keywords
from _fieldquake.warning import warn
from etaspy.arguments import Table
from etaspy.errors import DataWarning
from etaspy.evaluation.printing import rounded_repr
from etaspy.forecasting.catalogues import Forecast
from etaspy.forecasting.grid import Grid
from etaspy.forecasting.maps import CELLS_ACROSS, NO_PLACES
from etaspy.forecasting.observed import events_within
from etaspy.magnitudes.gutenberg_richter import TOLERANCE

SIGNIFICANCE = 0.05
_TIE = 1e-9  # statistics this close are equal, but were summed in another order
_FINEST_STEP = 0.01  # no catalogue gives magnitudes more finely


@dataclass(frozen=True, repr=False)
class ForecastTest:
    """A CSEP test of a forecast against what happened.

    Attributes
    ----------
    observed : float
        The statistic of the real catalogue.
    delta1, delta2 : float
        The shares of simulated catalogues whose statistic is at least, and at most, that.
    passed : bool
        Whether the forecast stands at the 5% level.
    distribution : ndarray
        The statistic of each simulated catalogue.
    """

    observed: float
    delta1: float
    delta2: float
    passed: bool
    distribution: np.ndarray = field(repr=False, compare=False)

    __repr__ = rounded_repr


def _observed(forecast: Forecast, observed: Table, least: float) -> pd.DataFrame:
    return events_within(observed, forecast.region, forecast.T1, forecast.T2, least)


def _shares(distribution: np.ndarray, value: float) -> tuple[float, float]:
    """Return the shares of `distribution` that are at least, and at most, `value`."""
    at_least = np.mean(distribution >= value - _TIE)
    at_most = np.mean(distribution <= value + _TIE)
    return float(at_least), float(at_most)


@checked_keywords
def number_test(
    forecast: Forecast, observed: Table, magnitude: float | None = None
) -> ForecastTest:
    """CSEP's number test, which fails if either share is below 2.5%.

    Parameters
    ----------
    forecast : Forecast
    observed : DataFrame
        A table of events, of which those in the forecast's window, and in any region, are counted.
    magnitude : float, optional
        The smallest to count, by default M0.

    Returns
    -------
    ForecastTest

    References
    ----------
    Savran et al. (2020), Bull. Seismol. Soc. Am. 110, 1799-1817.
    """
    least = forecast.law.M0 if magnitude is None else magnitude
    counts = forecast.count(least)
    n = len(_observed(forecast, observed, least))
    at_least, at_most = _shares(counts, n)
    passed = min(at_least, at_most) >= SIGNIFICANCE / 2
    return ForecastTest(n, at_least, at_most, passed, counts)


def _simulated_statistics(
    forecast: Forecast, bins: np.ndarray, log_pooled: np.ndarray, n_observed: int
) -> np.ndarray:
    """Return the statistic of each catalogue that has events, without forming its histogram.

    An empty histogram has the statistic ``sum(log_pooled^2)``, and each filled bin changes that.
    """
    n_bins = len(log_pooled)
    cells = forecast.fore_df["cat_idx"].to_numpy() * n_bins + bins
    filled_cells, counts = np.unique(cells, return_counts=True)
    catalogue, filled_bin = np.divmod(filled_cells, n_bins)
    log_own = np.log10(counts * n_observed / forecast.counts[catalogue] + 1)
    change = (log_pooled[filled_bin] - log_own) ** 2 - log_pooled[filled_bin] ** 2
    statistics = log_pooled @ log_pooled + np.bincount(catalogue, change, forecast.n_cat)
    return statistics[forecast.counts > 0]


@checked_keywords
def magnitude_test(forecast: Forecast, observed: Table, step: float = 0.1) -> ForecastTest:
    """CSEP's magnitude test for simulated catalogues, which fails if ``delta1`` is below 5%.

    A catalogue's histogram h, in bins of `step`, and the forecast's pooled one H are scaled to
    the observed number; the statistic is the sum of ``(log10(H + 1) - log10(h + 1))^2``.
    Catalogues without events have none.

    Returns
    -------
    ForecastTest

    References
    ----------
    Savran et al. (2020), Bull. Seismol. Soc. Am. 110, 1799-1817.
    """
    step = number(step, "step", least=_FINEST_STEP)
    lowest = forecast.law.lowest
    real = _observed(forecast, observed, lowest)["magnitudes"].to_numpy()
    simulated = forecast.fore_df["magnitudes"].to_numpy()
    if not len(real) or not len(simulated):
        raise ValueError("the magnitude test needs an observed and a simulated event in the window")
    real_bins = ((real - lowest + TOLERANCE) // step).astype(int)
    simulated_bins = ((simulated - lowest + TOLERANCE) // step).astype(int)
    n_bins = max(real_bins.max(), simulated_bins.max()) + 1
    pooled = np.bincount(simulated_bins, minlength=n_bins) * len(real) / len(simulated)
    log_pooled = np.log10(pooled + 1)
    log_real = np.log10(np.bincount(real_bins, minlength=n_bins) + 1)
    value = float(np.sum((log_pooled - log_real) ** 2))
    statistics = _simulated_statistics(forecast, simulated_bins, log_pooled, len(real))
    at_least, at_most = _shares(statistics, value)
    return ForecastTest(value, at_least, at_most, at_least >= SIGNIFICANCE, statistics)


def _mean_log_share(shares: np.ndarray) -> float:
    """Score the observed events, leaving out as pyCSEP does those where none was simulated."""
    unforeseen = int((shares == 0).sum())
    if unforeseen == len(shares):
        return -np.inf
    if unforeseen:
        warn(
            f"{unforeseen:,} of {len(shares):,} events lie in cells that no catalogue reached, and "
            "the spatial test leaves them out; raise n_cat or cell",
            DataWarning,
        )
    return float(np.log(shares[shares > 0]).mean())


@checked_keywords
def spatial_test(forecast: Forecast, observed: Table, cell: float | None = None) -> ForecastTest:
    """CSEP's spatial test for simulated catalogues, which fails if ``delta2`` is below 5%.

    A catalogue's statistic is the mean over its events of ``log s``, where s is the share of all
    simulated events that lies in the event's cell. `cell` is as in `forecast_map`. Observed events
    in cells with no share are left out, and the test fails if that leaves none.

    Returns
    -------
    ForecastTest

    References
    ----------
    Savran et al. (2020), Bull. Seismol. Soc. Am. 110, 1799-1817.
    """
    region = forecast.region
    if region is None:
        raise ValueError(NO_PLACES)
    real = _observed(forecast, observed, forecast.law.lowest)
    simulated = forecast.fore_df
    if not len(real) or not len(simulated):
        raise ValueError("the spatial test needs an observed and a simulated event in the window")
    grid = Grid.over(region, cell, CELLS_ACROSS)
    cells = grid.index_of(simulated)
    shares = np.bincount(cells, minlength=len(grid)) / len(cells)
    sums = np.bincount(simulated["cat_idx"], np.log(shares[cells]), forecast.n_cat)
    statistics = sums[forecast.counts > 0] / forecast.counts[forecast.counts > 0]
    value = _mean_log_share(shares[grid.index_of(real)])
    at_least, at_most = _shares(statistics, value)
    return ForecastTest(value, at_least, at_most, at_most >= SIGNIFICANCE, statistics)

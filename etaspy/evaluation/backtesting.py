"""Refitting and forecasting period by period, as if the future were unknown."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, flag, number, whole
from _fieldquake.names import checked_keywords
from _fieldquake.parallel import map_tasks
from _fieldquake.progress import progress
from _fieldquake.warning import warn
from etaspy.arguments import EVENT_COLUMNS, Table, as_frame
from etaspy.catalogue.cleaning import clean_events
from etaspy.catalogue.regions import Polygon
from etaspy.catalogue.study_region import Region, region_for
from etaspy.errors import ConvergenceWarning, DataWarning, EtasWarning, IncompletenessWarning
from etaspy.evaluation.csep import SIGNIFICANCE, magnitude_test, spatial_test
from etaspy.forecasting.advancing import advance
from etaspy.forecasting.catalogues import forecast
from etaspy.forecasting.counts import CountDistribution, count_distribution
from etaspy.forecasting.observed import events_within, region_of
from etaspy.inference.fitting import Temporal_ETAS
from etaspy.inference.results import Fit
from etaspy.inference.spacetime import Spatiotemporal_ETAS
from etaspy.magnitudes.completeness import Completeness
from etaspy.models.temporal.prior import Link

if TYPE_CHECKING:
    from plotnine import ggplot

_MAX_PERIODS = 100_000  # a day of one core
_SAME_TIME = 1e-9  # days; sums of periods differ from a date by rounding
# Work is counted in events fitted, and a small fit costs as much as one of this many events.
_LEAST_EVENTS_OF_WORK = 1000
_LONG_JOB = 50_000  # about ten seconds, beside which starting processes is cheap


@dataclass(frozen=True, repr=False, eq=False)
class Backtest:
    """Forecasts beside what happened.

    Attributes
    ----------
    table : DataFrame
        For each period from ``T1`` to ``T2``: the ``observed`` count from ``magnitude``, which
        is the fit's M0; the forecast's ``median`` and 95% range from ``lower`` to ``upper``, and
        whether that ``covered`` it; ``delta1`` and ``delta2`` of `number_test`; the share of
        catalogues ``cut``; and whether the fit ``converged``. With a region: ``spatial_delta``,
        which is ``delta2`` of `spatial_test`, and ``magnitude_delta``, which is ``delta1`` of
        `magnitude_test`. They are NaN for a period without events.
    """

    table: pd.DataFrame

    @property
    def coverage(self) -> float:
        """The share of periods whose count lay in the 95% range, ends included."""
        return float(self.table["covered"].mean())

    @property
    def passed(self) -> pd.Series:
        """The share of the periods that each test could be made on, and passed at 5%."""
        table = self.table
        shares = {"number": (table[["delta1", "delta2"]].min(axis=1) >= SIGNIFICANCE / 2).mean()}
        for test in "spatial", "magnitude":
            if f"{test}_delta" in table:
                shares[test] = (table[f"{test}_delta"].dropna() >= SIGNIFICANCE).mean()
        return pd.Series(shares)

    def __repr__(self) -> str:
        table = self.table
        others = self.passed.drop("number").dropna()
        tests = "".join(f"; {share:.1%} passed the {test} test" for test, share in others.items())
        return (
            f"Backtest: the 95% range held the count in {table['covered'].sum()} of {len(table)} "
            f"periods ({self.coverage:.1%}); {(table['observed'] > table['upper']).sum()} were "
            f"above it and {(table['observed'] < table['lower']).sum()} below{tests}"
        )

    def plot(self) -> "ggplot":
        """Draw the forecasts over time.

        Returns
        -------
        ggplot
            Each period's range and median, and its observed count.
        """
        from etaspy.evaluation.charts import backtest_plot

        return backtest_plot(self.table)


def _number_columns(counts: CountDistribution, observed: int) -> dict[str, Any]:
    lower, median, upper = (counts.quantile(level).item() for level in (0.025, 0.5, 0.975))
    return {
        "observed": observed,
        "lower": lower,
        "median": median,
        "upper": upper,
        "covered": lower <= observed <= upper,
        "delta1": counts.at_least(observed).item(),
        "delta2": 1 - counts.at_least(observed + 1).item(),
        "cut": counts.cut.item(),
    }


@dataclass(frozen=True)
class _Trial:
    """What every period shares: the `events`, those that count as having come, and the options."""

    events: pd.DataFrame
    came: pd.DataFrame
    fitter: Callable[..., Fit]
    clean: bool
    length: float
    n_cat: int
    cell: float | None

    def _tests(self, fit: Fit, seed: Seed) -> dict[str, Any]:
        """Set the forecast from the end of `fit` beside the events that followed."""
        now = fit.data.T2
        region = region_of(fit)
        came = events_within(self.came, region, now, now + self.length, fit.M0)
        if region is None:
            counts = count_distribution(
                fit, [fit.M0], [self.length], self.n_cat, seed=seed, n_jobs=1
            )
            return _number_columns(counts, len(came))
        listed = forecast(fit, self.length, self.n_cat, seed=seed, n_jobs=1).above(fit.M0)
        counts = CountDistribution.of(listed.counts, listed.truncated, self.length, fit.M0)
        spatial = magnitudes = np.nan
        if len(came) and listed.counts.any():
            spatial = spatial_test(listed, came, self.cell).delta2
            magnitudes = magnitude_test(listed, came).delta1
        tests = {"spatial_delta": spatial, "magnitude_delta": magnitudes}
        return _number_columns(counts, len(came)) | tests

    def periods(self, starts: np.ndarray, seeds: list[Seed]) -> list[dict[str, Any]]:
        """Fit the events up to the first of `starts`, and forecast from each."""
        rows: list[dict[str, Any]] = []
        with warnings.catch_warnings(action="ignore", category=EtasWarning):
            fit = self.fitter(self.events, T2=starts[0], seed=seeds[0], n_jobs=1)
            for now, seed in zip(starts, seeds, strict=True):
                current = advance(fit, self.events, now, clean=self.clean) if rows else fit
                period = {"T1": now, "T2": now + self.length, "magnitude": fit.M0}
                rows.append(period | self._tests(current, seed) | {"converged": fit.converged})
        return rows


def _fitter(
    shared: dict[str, Any], links: Mapping[str, Link] | None, space: dict[str, Any]
) -> Callable[..., Fit]:
    """Return the fitting function with its options; `space` holds those that need a region."""
    space = {name: value for name, value in space.items() if value is not None}
    if "region" not in space:
        if space:
            raise ValueError(f"{next(iter(space))} needs region=, for the space-time model")
        return partial(Temporal_ETAS, link_functions=links, **shared)
    if links is not None:
        raise ValueError("link_functions are of the temporal model; give them without region")
    space.pop("cell", None)
    return partial(Spatiotemporal_ETAS, **shared, **space)


def _warn_of_doubts(table: pd.DataFrame, M0: float, ess: int) -> None:
    short = (~table["converged"]).sum()
    if short:
        warn(f"{short} of {len(table)} fits fell short of ess = {ess}", ConvergenceWarning)
    raised = (table["magnitude"] > M0).sum()
    if raised:
        warn(
            f"{raised} of {len(table)} fits raised M0, which is below completeness; their counts "
            "are from the column 'magnitude'",
            IncompletenessWarning,
        )


@checked_keywords
def backtest(
    total_data: Table,
    M0: float,
    T1: float,
    start: float,
    n_periods: int,
    period: float = 1,
    link_functions: Mapping[str, Link] | None = None,
    *,
    region: "Polygon | Region | None" = None,
    kernel: str | None = None,
    background: str | None = None,
    cell: float | None = None,
    refit: int = 1,
    regime: str | None = None,
    completeness: Completeness = "auto",
    delta_m: float | None = None,
    clean: bool = True,
    n_cat: int = 2000,
    ess: int = 500,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> Backtest:
    """Forecast `n_periods` periods from `start`, each from its own past.

    The parameters, beta and the rounding are all estimated from the events up to the start of
    each period. `total_data` must cover the last period, or its counts will be too low.

    Parameters
    ----------
    total_data, M0, T1, link_functions, regime, completeness, delta_m, clean, ess
        As in `Temporal_ETAS`.
    start, n_periods, period
        The first forecast's time, their number and the length of each.
    region, kernel, background : optional
        As in `Spatiotemporal_ETAS`. With a region that model is tried, in space too.
    cell : float, optional
        That of `spatial_test`.
    refit : int
        Fit before every this many periods, and `advance` the last fit in between.
    n_cat : int
        Catalogues in each forecast.
    seed : int or Generator, optional
    n_jobs : int, optional
        joblib workers that share the periods. The result does not depend on it.

    Returns
    -------
    Backtest
    """
    period = number(period, "period", above=0)
    n_periods = whole(n_periods, "n_periods", most=_MAX_PERIODS)
    refit = whole(refit, "refit")
    T1 = number(T1, "T1")
    starts = number(start, "start", least=T1) + period * np.arange(n_periods)
    end = starts[-1] + period
    events = as_frame(total_data, EVENT_COLUMNS, "total_data")
    data_end = events.attrs.get("T2", np.inf)
    if end > data_end + _SAME_TIME:
        raise ValueError(f"the last period ends at {end:g}, the data at {data_end:g}")

    repair = flag(clean, "clean") and (link_functions is None or completeness is not None)
    area = None if region is None else region_for(events, region, None)
    cleaned = clean_events(events, number(M0, "M0"), T1, end, repair, area)
    for note in cleaned.notes:
        warn(note, DataWarning)
    # Duplicates and placeholders that the fits leave out must not count as events that came.
    came = events.iloc[cleaned.rows].assign(ts=cleaned.ts)
    shared = {"M0": M0, "T1": T1, "regime": regime, "completeness": completeness}
    shared |= {"delta_m": delta_m, "clean": clean, "ess": ess}
    space = {"region": region, "kernel": kernel, "background": background, "cell": cell}
    fitter = _fitter(shared, link_functions, space)
    trial = _Trial(events, came[came["ts"] > starts[0]], fitter, repair, period, n_cat, cell)

    seeds = np.random.default_rng(seed).spawn(n_periods)
    firsts = range(0, n_periods, refit)
    tasks = ((starts[first : first + refit], seeds[first : first + refit]) for first in firsts)
    # A fit is mostly Python, so only processes help, and only a long job pays for them.
    work = n_periods * max(len(events), _LEAST_EVENTS_OF_WORK)
    blocks = map_tasks(trial.periods, tasks, n_jobs, "processes" if work > _LONG_JOB else "threads")
    with warnings.catch_warnings(action="ignore", category=EtasWarning):  # threads share filters
        done = progress(blocks, total=len(firsts), desc="backtesting")
        table = pd.DataFrame([row for rows in done for row in rows])
    _warn_of_doubts(table, M0, ess)
    return Backtest(table)

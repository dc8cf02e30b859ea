"""Forecasts as sets of simulated catalogues."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, number, whole
from _fieldquake.files import PathLike, atomic_path
from _fieldquake.names import checked_keywords
from _fieldquake.warning import warn
from etaspy.arguments import PARAMETERS, Table, parameter_rows, window
from etaspy.catalogue.times import timestamp
from etaspy.errors import DataWarning, RunawayError, RunawayWarning
from etaspy.forecasting.ensemble import MAX_ROWS, Ensemble, draws_for
from etaspy.forecasting.simulation import KnownEvents
from etaspy.inference.results import Fit
from etaspy.magnitudes.gutenberg_richter import (
    ENOUGH_FOR_ROUNDING,
    LARGEST_MAGNITUDE,
    TOLERANCE,
    GutenbergRichter,
    detect_rounding,
)
from etaspy.models.model import CatalogueSimulator
from etaspy.models.simulated_events import join_events, take_events
from etaspy.models.temporal.process import Process

if TYPE_CHECKING:
    from plotnine import ggplot

_MAX_KEPT_CATALOGUES = 10_000_000
# Below a raised M0, events are listed down to this far, which is ten times as many.
_LISTED_BELOW_M0 = 1.0
_MICROSECONDS_PER_DAY = 86_400e6


@dataclass(frozen=True, repr=False, eq=False)
class Forecast:
    """Simulated catalogues for the window from `T1` to `T2`.

    Attributes
    ----------
    fore_df : DataFrame
        ``ts``, ``magnitudes``, ``gen`` and ``cat_idx``, which runs from 0 to ``n_cat - 1``.
        A catalogue without events has no rows, so count with `counts` or `count`. An event's
        parent is the row ``parent`` of this table, or the position ``known_parent`` in the table
        that was fitted, or in ``Ht``. The other is -1, and for the background both are.
    n_cat : int
    counts : ndarray, shape (n_cat,)
        The number of events in each catalogue.
    truncated : ndarray of bool, shape (n_cat,)
        Which catalogues were cut at the limit on events; each is exact up to its last event.
    law : GutenbergRichter
        ``law.M0`` is the smallest magnitude that is listed.
    origin : str or None
        The date of time 0.
    """

    fore_df: pd.DataFrame
    n_cat: int
    counts: np.ndarray
    truncated: np.ndarray
    T1: float
    T2: float
    law: GutenbergRichter
    origin: str | None

    def count(self, magnitude: float) -> np.ndarray:
        """Count the events of at least this magnitude.

        Returns
        -------
        ndarray, shape (n_cat,)
            The number in each catalogue.
        """
        least = number(magnitude, "magnitude", least=self.law.M0 - TOLERANCE) - TOLERANCE
        large = self.fore_df["magnitudes"].to_numpy() >= least
        return np.bincount(self.fore_df["cat_idx"].to_numpy()[large], minlength=self.n_cat)

    def __repr__(self) -> str:
        low, median, high = np.quantile(self.counts, [0.025, 0.5, 0.975], method="inverted_cdf")
        return (
            f"Forecast of {self.n_cat:,} catalogues from time {self.T1:g} to {self.T2:g}: median "
            f"{median:,} events, 95% from {low:,} to {high:,}; {self.truncated.sum():,} cut"
        )

    def plot(self, observed: int | None = None) -> "ggplot":
        """Draw the distribution of the counts.

        Returns
        -------
        ggplot
            A histogram, with a line at the `observed` number.
        """
        from etaspy.forecasting.charts import counts_plot

        return counts_plot(self.counts, observed)

    def to_csep(
        self,
        path: PathLike,
        lon: float,
        lat: float,
        depth: float = 10,
        origin: object = None,
        *,
        overwrite: bool = True,
    ) -> None:
        """Write the CSV file that ``csep.load_catalog_forecast`` reads.

        The model has no space, so every event is placed at `lon`, `lat` and `depth`. `origin`
        is the date of time 0, by default the one that `select_events` recorded.
        """
        if origin is None and self.origin is None:
            raise ValueError("give origin=, the date of time 0")
        zero = timestamp(self.origin if origin is None else origin, "origin").tz_localize(None)
        events = self.fore_df
        microseconds = (events["ts"].to_numpy() * _MICROSECONDS_PER_DAY).round()
        dates = zero.to_datetime64() + microseconds.astype("timedelta64[us]")
        table = pd.DataFrame(
            {
                "lon": repr(number(lon, "lon")),
                "lat": repr(number(lat, "lat")),
                "mag": events["magnitudes"],
                "time_string": np.datetime_as_string(dates, "us"),
                "depth": repr(number(depth, "depth")),
                "catalog_id": events["cat_idx"],
                "event_id": events.index.astype(str),
            }
        )
        # A row with nothing but its number stands for a catalogue without events.
        empty = pd.DataFrame({"catalog_id": np.flatnonzero(self.counts == 0)})
        table = pd.concat([table, empty]).sort_values("catalog_id", kind="stable")
        with atomic_path(path, overwrite=overwrite) as scratch:
            table.to_csv(scratch, index=False)


def _refuse_size(sizes: np.ndarray, cut: np.ndarray, max_events: int) -> None:
    """Say why the catalogues so far, of these `sizes`, have filled all the rows."""
    if sizes[cut].sum() > sizes[~cut].sum():
        raise RunawayError(
            f"the model runs away: {cut.sum():,} of the first {len(sizes):,} catalogues reached "
            f"max_events = {max_events:,}, which fills the limit of {MAX_ROWS:,} rows. Lower "
            "max_events or Mmax, shorten the forecast, or use forecast_table"
        )
    raise ValueError(
        f"the forecast has over {MAX_ROWS:,} rows, the limit; lower n_cat, raise M0, or use "
        "forecast_table, which keeps only counts"
    )


def _collect(
    simulator: CatalogueSimulator,
    n_cat: int,
    window: tuple[float, float],
    origin: str | None,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Forecast:
    whole(n_cat, "n_cat, which forecast_table allows to be larger,", most=_MAX_KEPT_CATALOGUES)
    limit = simulator.max_events
    all_sizes: list[np.ndarray] = []
    all_cut: list[np.ndarray] = []

    def parts() -> Iterator[pd.DataFrame]:
        n_rows = 0
        for events, sizes, cut in Ensemble.plan(simulator, n_cat, rng).batches(n_jobs):
            all_sizes.append(sizes)
            all_cut.append(cut)
            n_rows += len(events)
            if n_rows > MAX_ROWS:
                _refuse_size(np.concatenate(all_sizes), np.concatenate(all_cut), limit)
            yield events

    events = join_events(parts())
    sizes = np.concatenate(all_sizes)
    # R's four columns come first.
    events.insert(3, "cat_idx", pd.Series(np.repeat(np.arange(len(sizes)), sizes), copy=False))
    cut = np.concatenate(all_cut)
    if cut.any():
        warn(
            f"{cut.sum():,} of {len(sizes):,} catalogues were cut at max_events = {limit:,}. They "
            "still count, so quantiles below that limit are right, but means are too low",
            RunawayWarning,
        )
    return Forecast(events, len(sizes), sizes, cut, *window, simulator.law, origin)


def _impose(result: Forecast, rows: pd.DataFrame) -> Forecast:
    """Add the same events to every catalogue."""
    if len(rows) * result.n_cat > MAX_ROWS:
        raise ValueError(f"{len(rows):,} events of Ht lie after T1: too many to impose on each")
    catalogues = pd.DataFrame({"cat_idx": np.arange(result.n_cat)})
    copies = rows.merge(catalogues, how="cross")
    events = join_events([result.fore_df, copies])
    events = take_events(events, np.lexsort((events["ts"], events["cat_idx"])))
    return replace(result, fore_df=events, counts=result.counts + len(rows))


@checked_keywords
def Temporal_ETAS_forecast(
    post_samp: Table,
    n_cat: int,
    beta_p: float,
    M0: float,
    T1: float,
    T2: float,
    Ht: Table | None,
    ncore: int | None = None,
    *,
    Mmax: float = LARGEST_MAGNITUDE,
    delta_m: float | None = None,
    max_events: int = 100_000,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> Forecast:
    """Simulate `n_cat` catalogues of R's model, each from one posterior sample.

    Parameters
    ----------
    post_samp : DataFrame
        Rows of mu, K, alpha, c, p. They are used in random order, and equally often. The generic
        model has more parameters, so use `forecast` for it.
    n_cat : int
    beta_p, M0, T1, T2, Ht, Mmax
        As in `generate_temporal_ETAS_synthetic`. Events of `Ht` after `T1` are imposed on every
        catalogue, as in R; an event at `T1` is history.
    ncore : int, optional
        R's name for `n_jobs`.
    delta_m : float, optional
        Magnitudes are simulated on this step, as they were fitted. By default it is that of
        the fit behind `post_samp`, or else of `Ht` if that has 30 events.
    max_events : int
        A catalogue that reaches this size is cut, flagged in ``truncated`` and still counted.
    seed : int or Generator, optional
    n_jobs : int, optional
        joblib workers. The result does not depend on it.

    Returns
    -------
    Forecast
    """
    thetas = parameter_rows(post_samp, "post_samp")
    if "productivity_1" in getattr(post_samp, "columns", ()):
        warn(
            f"post_samp is of the generic model, and only its {', '.join(PARAMETERS)} are used "
            "here, without the mainshock's own productivity. Use forecast(fit), or fit R's model "
            "with link_functions={}",
            DataWarning,
        )
    T1, T2 = window(T1, T2)
    known = KnownEvents.read(Ht, number(M0, "M0"), T2)
    if delta_m is None:
        detected = detect_rounding(known.magnitudes) if len(known.ts) >= ENOUGH_FOR_ROUNDING else 0
        delta_m = getattr(post_samp, "attrs", {}).get("delta_m", detected)
    law = GutenbergRichter.checked(beta_p, M0, delta_m, Mmax)
    simulator = known.simulator(Process.plain(thetas, law), T1, T2, max_events)
    origin = getattr(Ht, "attrs", {}).get("origin")
    workers = ncore if n_jobs is None else n_jobs
    result = _collect(simulator, n_cat, (T1, T2), origin, np.random.default_rng(seed), workers)
    inside = known.ts > T1
    return _impose(result, known.imposed(inside)) if inside.any() else result


@checked_keywords
def forecast(
    fit: Fit,
    duration: float = 1,
    n_cat: int = 1000,
    *,
    Mmax: float = LARGEST_MAGNITUDE,
    max_events: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> Forecast:
    """Simulate the catalogues of the `duration` that follows a fit's window.

    Events that the fit takes to have been missed trigger too, and the forecast is of all events
    from M0, detected or not. If M0 was raised, they start at the one that was asked for, but at
    most a unit lower. A fit from `fit_mle` brings no uncertainty of parameters.

    Parameters
    ----------
    fit : PosteriorFit or MLEFit
    duration : float
    n_cat : int
        The number of catalogues, each from its own draw of the parameters.
    Mmax : float
        The largest magnitude. The generic model's magnitudes taper off before the default.
    max_events : int, optional
        A catalogue that reaches this size is cut, flagged in ``truncated`` and still counted.
        The default is 100,000, or 100 times the first generation if that is more.
    seed : int or Generator, optional
    n_jobs : int, optional
        joblib workers. The result does not depend on it.

    Returns
    -------
    Forecast
    """
    duration = number(duration, "duration", above=0)
    rng = np.random.default_rng(seed)
    theta = draws_for(fit, n_cat, rng)
    data = fit.data
    least = max(data.requested_M0, fit.M0 - _LISTED_BELOW_M0)
    simulator = fit.model.catalogue_simulator(theta, duration, least, Mmax, max_events)
    return _collect(simulator, n_cat, (data.T2, data.T2 + duration), data.origin, rng, n_jobs)

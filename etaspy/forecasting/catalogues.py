"""Forecasts as sets of simulated catalogues."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, number, whole
from _fieldquake.files import PathLike
from _fieldquake.names import checked_keywords
from _fieldquake.warning import warn
from etaspy.arguments import PARAMETERS, Table, parameter_rows, window
from etaspy.catalogue.study_region import Region
from etaspy.catalogue.times import timestamp
from etaspy.errors import DataWarning, RunawayError, RunawayWarning
from etaspy.forecasting.csep_files import check_geographic, write_catalogues
from etaspy.forecasting.ensemble import MAX_ROWS, Ensemble, draws_for
from etaspy.forecasting.observed import region_of
from etaspy.forecasting.simulation import KnownEvents
from etaspy.inference.results import Fit
from etaspy.magnitudes.gutenberg_richter import (
    ENOUGH_FOR_ROUNDING,
    LARGEST_MAGNITUDE,
    TOLERANCE,
    GutenbergRichter,
    detect_rounding,
)
from etaspy.models.model import Catalogues, CatalogueSimulator
from etaspy.models.simulated_events import Events, join_events, take_events
from etaspy.models.temporal.process import Process

if TYPE_CHECKING:
    from plotnine import ggplot

_MAX_KEPT_CATALOGUES = 10_000_000
# Below a raised M0, events are listed down to this far, which is ten times as many.
_LISTED_BELOW_M0 = 1.0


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
        A space-time fit adds ``lon`` and ``lat``, or ``x`` and ``y``. It lists the events in its
        region, so a simulated parent outside is -1 too.
    n_cat : int
    counts : ndarray, shape (n_cat,)
        The number of events in each catalogue.
    truncated : ndarray of bool, shape (n_cat,)
        Which catalogues were cut at the limit on events; each is exact up to its last event.
    law : GutenbergRichter
        ``law.M0`` is the smallest magnitude that is listed.
    origin : str or None
        The date of time 0.
    region : Region or None
        That of a space-time fit.
    """

    fore_df: pd.DataFrame
    n_cat: int
    counts: np.ndarray
    truncated: np.ndarray
    T1: float
    T2: float
    law: GutenbergRichter
    origin: str | None
    region: Region | None = None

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

    def above(self, magnitude: float) -> "Forecast":
        """Keep the events of at least this magnitude, to test or export only those.

        Returns
        -------
        Forecast
        """
        counts = self.count(magnitude)
        columns = {str(name): column.to_numpy() for name, column in self.fore_df.items()}
        rows = np.flatnonzero(columns["magnitudes"] >= magnitude - TOLERANCE)
        events = pd.DataFrame(take_events(columns, rows), copy=False)
        return replace(self, fore_df=events, counts=counts, law=replace(self.law, M0=magnitude))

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
        lon: float | None = None,
        lat: float | None = None,
        depth: float = 10,
        origin: object = None,
        *,
        overwrite: bool = True,
    ) -> None:
        """Write the CSV file that ``csep.load_catalog_forecast`` reads.

        The events of a temporal model have no places, and are all put at `lon` and `lat`. Every
        event is put at `depth`. `origin` is the date of time 0, by default the one that
        `select_events` recorded.
        """
        if origin is None and self.origin is None:
            raise ValueError("give origin=, the date of time 0")
        zero = timestamp(self.origin if origin is None else origin, "origin")
        places = self._places(lon, lat) | {"depth": repr(number(depth, "depth"))}
        write_catalogues(path, self.fore_df, self.counts, places, zero, overwrite)

    def _places(self, lon: float | None, lat: float | None) -> dict[str, pd.Series | str]:
        if self.region is None:
            if lon is None or lat is None:
                raise ValueError("a temporal forecast has no places; give lon and lat for them all")
            return {"lon": repr(number(lon, "lon")), "lat": repr(number(lat, "lat"))}
        check_geographic(self.region)
        if lon is not None or lat is not None:
            raise ValueError("the events of this forecast have their own places; omit lon and lat")
        return {"lon": self.fore_df["lon"], "lat": self.fore_df["lat"]}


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
    simulator: CatalogueSimulator, n_cat: int, rng: np.random.Generator, n_jobs: int | None
) -> Catalogues:
    whole(n_cat, "n_cat, which forecast_table allows to be larger,", most=_MAX_KEPT_CATALOGUES)
    sizes: list[np.ndarray] = []
    cut: list[np.ndarray] = []

    def parts() -> Iterator[Events]:
        n_rows = 0
        for batch in Ensemble.plan(simulator, n_cat, rng).batches(n_jobs):
            sizes.append(batch.sizes)
            cut.append(batch.cut)
            n_rows += batch.n_rows
            if n_rows > MAX_ROWS:
                _refuse_size(np.concatenate(sizes), np.concatenate(cut), simulator.max_events)
            yield batch.columns

    events = join_events(parts())
    catalogues = Catalogues(events, np.concatenate(sizes), np.concatenate(cut))
    if catalogues.cut.any():
        warn(
            f"{catalogues.cut.sum():,} of {len(catalogues.cut):,} catalogues were cut at "
            f"max_events = {simulator.max_events:,}. They still count, so quantiles below that "
            "limit are right, but means are too low",
            RunawayWarning,
        )
    return catalogues


def _impose(catalogues: Catalogues, imposed: Events) -> Catalogues:
    """Add the same events to every catalogue."""
    n_imposed = len(imposed["ts"])
    n_cat = len(catalogues.sizes)
    if n_imposed * n_cat > MAX_ROWS:
        raise ValueError(f"{n_imposed:,} events of Ht lie after T1: too many to impose on each")
    copies = {name: np.tile(column, n_cat) for name, column in imposed.items()}
    events = join_events([catalogues.columns, copies])
    indices = np.arange(n_cat)
    catalogue = np.r_[np.repeat(indices, catalogues.sizes), np.repeat(indices, n_imposed)]
    events = take_events(events, np.lexsort((events["ts"], catalogue)))
    return Catalogues(events, catalogues.sizes + n_imposed, catalogues.cut)


def _as_forecast(
    catalogues: Catalogues,
    window: tuple[float, float],
    law: GutenbergRichter,
    origin: str | None,
    region: Region | None = None,
) -> Forecast:
    events, sizes, cut = catalogues
    as_in_r = {name: events[name] for name in ("ts", "magnitudes", "gen")}
    as_in_r["cat_idx"] = np.repeat(np.arange(len(sizes)), sizes)
    table = pd.DataFrame(as_in_r | events, copy=False)
    return Forecast(table, len(sizes), sizes, cut, *window, law, origin, region)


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
    catalogues = _collect(simulator, n_cat, np.random.default_rng(seed), workers)
    if (known.ts > T1).any():
        catalogues = _impose(catalogues, known.imposed(known.ts > T1))
    return _as_forecast(catalogues, (T1, T2), simulator.law, origin)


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

    A space-time fit gives the events in its region, with their places. If it has found that the
    catalogue always lacks some of its smallest events, the forecast lacks them too.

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
    catalogues = _collect(simulator, n_cat, rng, n_jobs)
    window = (data.T2, data.T2 + duration)
    return _as_forecast(catalogues, window, simulator.law, data.origin, region_of(fit))

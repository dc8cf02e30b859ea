"""Where the events of a space-time fit are expected: the forecast and the background, by cell."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, number, numbers, one_of
from _fieldquake.files import PathLike
from _fieldquake.names import checked_keywords
from _fieldquake.threads import single_threaded_blas
from etaspy.arguments import Table
from etaspy.forecasting.csep_files import write_rates
from etaspy.forecasting.ensemble import Ensemble, draws_for, usual_n_cat
from etaspy.forecasting.expected import background_numbers, expected_numbers
from etaspy.forecasting.grid import Grid
from etaspy.forecasting.observed import events_within
from etaspy.forecasting.table import check_reachable, days_in_words
from etaspy.inference.results import Fit, as_fit
from etaspy.magnitudes.gutenberg_richter import (
    DECIMALS,
    LARGEST_MAGNITUDE,
    TOLERANCE,
    GutenbergRichter,
    round_up,
)
from etaspy.models.model import Catalogues
from etaspy.models.observations import Observations
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.spacetime.simulation import westmost_longitude
from etaspy.models.spacetime.simulation_listing import Omissions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CELLS_ACROSS = 100  # gives CSEP's 0.1 degree in California
NO_PLACES = "a temporal model has no places; fit with Spatiotemporal_ETAS"

_DRAWS_FOR_BACKGROUND = 1000
_DAYS_PER_YEAR = 365.25
_RECENT_DAYS = 30.0  # a map shows the events of this time, which shape it most
# A probability that follows from the rate is right to a third, as a count of this many is.
_PRIOR_HITS = 10.0
# Cells that expect fewer events than this in all catalogues show how the quiet ones cluster.
_QUIET_EVENTS = 100.0
# CSEP's bins of magnitude. The last starts at about 9, and has no upper end.
_BIN_WIDTH = 0.1
_LAST_BIN = 9.0


def space_model(fit: Fit) -> SpaceTimeModel:
    """Return the model of a fit, which must have places."""
    if not isinstance(fit.model, SpaceTimeModel):
        raise ValueError(NO_PLACES)
    return fit.model


def grid_for(fit: Fit, cell: float | None, across: int = CELLS_ACROSS) -> Grid:
    """Return the cells over a fit's region."""
    region = space_model(fit).background.region
    return Grid.over(region, cell, across, westmost_longitude(fit.data))


@dataclass(frozen=True, eq=False)
class _MixedLaw:
    """The law of the magnitudes to come: that of each draw, by its share of the events."""

    law: GutenbergRichter
    weights: np.ndarray
    omissions: Omissions

    def from_M0(self, magnitudes: np.ndarray) -> np.ndarray:
        """Return the number of listed events from each magnitude, for each event from M0."""
        return self.weights @ self.omissions.listed_from(self.law, magnitudes)


@dataclass(frozen=True, repr=False, eq=False)
class ForecastMap:
    """A forecast by cell, of the events from `magnitude` after `T1` and up to `T2`.

    Attributes
    ----------
    table : DataFrame
        For each cell that overlaps the region: its centre, as ``lon`` and ``lat`` or ``x`` and
        ``y``; and for its part in the region, the ``area`` in km², the expected number of events
        ``rate``, and the ``probability`` of at least one.
    magnitude, T1, T2 : float
    grid : Grid
        ``grid.cell`` is the side of a cell.
    """

    table: pd.DataFrame
    magnitude: float
    T1: float
    T2: float
    grid: Grid
    _data: Observations = field(repr=False)
    _law: _MixedLaw = field(repr=False)

    @property
    def likeliest(self) -> pd.Series:
        """The row of the cell that expects most events."""
        return self.table.iloc[int(self.table["rate"].argmax())]

    def __repr__(self) -> str:
        likeliest = self.likeliest
        place = ", ".join(f"{name} {likeliest[name]:g}" for name in self.grid.region.columns)
        return (
            f"Map of {len(self.grid):,} cells of {self.grid.size_in_words()} from time {self.T1:g} "
            f"to {self.T2:g}: {self.table['rate'].sum():.3g} events of magnitude "
            f"{self.magnitude:g} or more are expected. The likeliest cell, at {place}, has a "
            f"probability of {likeliest['probability']:.2g}"
        )

    def plot(
        self, what: str = "probability", observed: Table | None = None, *, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the map, with the events of the 30 days before it.

        Parameters
        ----------
        what : {"probability", "rate"}
        observed : DataFrame, optional
            Events, of which those that the forecast speaks of are drawn instead.
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib.figure.Figure
        """
        from etaspy.forecasting.map_charts import forecast_figure

        values = self.table[one_of(what, "what", ("probability", "rate"))].to_numpy()
        if observed is None:
            events = self._data.frame().query(f"ts > {self.T1 - _RECENT_DAYS}")
            caption = f"The {_RECENT_DAYS:g} days before"
        else:
            events = events_within(observed, self.grid.region, self.T1, self.T2, self.magnitude)
            caption = "Observed"
        window = f"{days_in_words(self.T2 - self.T1)} from {self._data.when(self.T1)}"
        title = f"Magnitude {self.magnitude:g} or more\nin {window}"
        return forecast_figure(self.grid, values, what, events, caption, title, ax)

    def to_csep(
        self, path: PathLike, depth: tuple[float, float] = (0, 30), *, overwrite: bool = True
    ) -> None:
        """Write the file that ``csep.load_gridded_forecast`` reads; its name must end in ``.dat``.

        Each cell's rate is cut into bins of 0.1 from `magnitude` to 9, the last without an upper
        end. `depth` is the range in km that the file states; the model has no depths.
        """
        bounds = numbers(depth, "depth")
        if len(bounds) != 2 or bounds[0] >= bounds[1]:
            raise ValueError(f"depth must be (top, bottom), not {depth!r:.60}")
        width = round_up(_BIN_WIDTH, self._law.law.delta_m)
        n_bins = max(int((_LAST_BIN - self.magnitude) / width + TOLERANCE), 0) + 1
        edges = (self.magnitude + width * np.arange(n_bins + 1)).round(DECIMALS)
        at_least = self._law.from_M0(edges[:-1])
        shares = -np.diff(at_least, append=0) / at_least[0]
        rates = self.table["rate"].to_numpy()
        write_rates(path, self.grid, rates, edges, shares, bounds, overwrite)


def _count_hits(
    ensemble: Ensemble[Catalogues], grid: Grid, magnitude: float, n_jobs: int | None
) -> np.ndarray:
    """Return the number of catalogues that have an event from `magnitude` in each cell."""
    hits = np.zeros(len(grid))
    for events, sizes, _ in ensemble.batches(n_jobs):
        large = events["magnitudes"] >= magnitude - TOLERANCE
        cells = grid.index_of(events)[large]
        catalogues = np.repeat(np.arange(len(sizes)), sizes)[large]
        distinct = np.unique(catalogues * len(grid) + cells)
        hits += np.bincount(distinct % len(grid), minlength=len(grid))
    return hits


def _probabilities(hits: np.ndarray, n_cat: int, rates: np.ndarray) -> np.ndarray:
    """Return the share of catalogues that hit each cell, leaning on its rate where few did.

    The prior is that of clusters that come at random, with the size that the quiet cells show.
    """
    quiet = n_cat * rates < _QUIET_EVENTS
    per_event = (hits[quiet].sum() + _PRIOR_HITS) / (n_cat * rates[quiet].sum() + _PRIOR_HITS)
    prior = -np.expm1(-min(per_event, 1) * rates)
    probabilities = prior * (hits + _PRIOR_HITS) / (n_cat * prior + _PRIOR_HITS)
    return np.minimum(probabilities, rates)


@checked_keywords
def forecast_map(
    fit: Fit,
    duration: float = 1,
    magnitude: float | None = None,
    cell: float | None = None,
    n_cat: int | None = None,
    *,
    Mmax: float = LARGEST_MAGNITUDE,
    max_events: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> ForecastMap:
    """Map the rate and the probability of events in the `duration` that follows a fit's window.

    The rate is the expected number, with the aftershocks of the events to come, and is never 0.
    Events cluster, so the probability is less than ``1 - exp(-rate)``. It is
    ``(h + 10) / (n_cat + 10 / q)`` for a cell that h catalogues hit, where q follows from its rate.

    Parameters
    ----------
    fit : PosteriorFit or MLEFit
        A fit with a region.
    duration : float
        In days.
    magnitude : float, optional
        The smallest that counts, by default M0.
    cell : float, optional
        The side of a cell, in degrees, or in km for a region in km. The default is a round size
        that gives about 100 cells across the region.
    n_cat, Mmax, max_events, seed, n_jobs
        As in `forecast_table`.

    Returns
    -------
    ForecastMap
    """
    fit = as_fit(fit)
    model = space_model(fit)
    data = fit.data
    duration = number(duration, "duration", above=0)
    magnitude = data.requested_M0 if magnitude is None else number(magnitude, "magnitude")
    check_reachable(fit, magnitude)
    grid = grid_for(fit, cell)
    least = min(magnitude, fit.M0)
    n_cat = usual_n_cat(fit, duration, least) if n_cat is None else n_cat
    rng = np.random.default_rng(seed)
    theta = draws_for(fit, n_cat, rng)
    process = model.process(theta).up_to(Mmax)
    if magnitude >= process.law.Mmax:
        raise ValueError(f"magnitude ({magnitude:g}) must be below Mmax ({Mmax:g})")

    with single_threaded_blas():
        rates, weights = expected_numbers(grid, process, model.setting, duration, rng)
    law = _MixedLaw(process.law, weights, Omissions.of(data, process))
    rates *= law.from_M0(np.array([magnitude]))
    simulator = model.catalogue_simulator(theta, duration, least, Mmax, max_events)
    ensemble = Ensemble.plan(simulator, n_cat, rng)
    hits = _count_hits(ensemble, grid, magnitude, n_jobs)
    table = grid.table(rate=rates, probability=_probabilities(hits, ensemble.n_cat, rates))
    return ForecastMap(table, magnitude, data.T2, data.T2 + duration, grid, data, law)


@dataclass(frozen=True, repr=False, eq=False)
class BackgroundMap:
    """The rate of the events that have no parent.

    Attributes
    ----------
    table : DataFrame
        For each cell, as in `ForecastMap`: its centre and ``area``, its ``rate`` of events from
        the fit's M0 a day, and their ``density`` a day and km².
    grid : Grid
    """

    table: pd.DataFrame
    grid: Grid
    _data: Observations = field(repr=False)

    def __repr__(self) -> str:
        return (
            f"Background in {len(self.grid):,} cells of {self.grid.size_in_words()}: "
            f"{self.table['rate'].sum():.3g} events a day from magnitude {self._data.law.M0:g}"
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the density a year, with the largest of the fitted events.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from etaspy.forecasting.map_charts import background_figure

        yearly = _DAYS_PER_YEAR * self.table["density"].to_numpy()
        return background_figure(self.grid, yearly, self._data.frame(), self._data.law.M0, ax)


@checked_keywords
def background_map(fit: Fit, cell: float | None = None) -> BackgroundMap:
    """Map the background ``mu u(x, y)`` of a fit with a region, as a mean over its posterior.

    `cell` is as in `forecast_map`.

    Returns
    -------
    BackgroundMap

    References
    ----------
    Zhuang, Ogata and Vere-Jones (2002), J. Am. Stat. Assoc. 97, 369-380.
    """
    fit = as_fit(fit)
    model = space_model(fit)
    grid = grid_for(fit, cell)
    rng = np.random.default_rng(0)  # the points only integrate, so each call gives the same map
    process = model.process(fit.parameter_sets(_DRAWS_FOR_BACKGROUND, rng))
    rates = background_numbers(grid, model.background, process, 1.0, rng)
    return BackgroundMap(grid.table(rate=rates, density=rates / grid.areas), grid, fit.data)

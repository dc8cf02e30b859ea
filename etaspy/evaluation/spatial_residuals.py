"""Did the events fall where the model put them?"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri, pdtr, pdtrc

from _fieldquake.names import checked_keywords
from _fieldquake.threads import single_threaded_blas
from etaspy.arguments import Table
from etaspy.evaluation.checks import draws_for_rates, held_out_model
from etaspy.forecasting.expected import window_numbers
from etaspy.forecasting.grid import Grid
from etaspy.forecasting.maps import grid_for, space_model
from etaspy.inference.results import Fit, as_fit
from etaspy.magnitudes.completeness import Completeness
from etaspy.models.spacetime.model import SpaceTimeModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CELLS_ACROSS = 25  # few enough that the busy ones hold many events
_LEAST_EXPECTED = 5.0  # the usual rule for Pearson's test
_LEAST_TAIL = 1e-300  # keeps a residual finite


@dataclass(frozen=True, repr=False, eq=False)
class SpatialResiduals:
    """The events in each cell, beside the integral of the intensity over it.

    Attributes
    ----------
    table : DataFrame
        For each cell, as in `ForecastMap`: its centre and ``area``, the ``observed`` and the
        ``expected`` number, and the ``residual``, in standard deviations.
    statistic, degrees, p_value : float
        Pearson's test on the cells that expect five events, and all others as one. With no
        degree of freedom the p-value is NaN.
    grid : Grid
    """

    table: pd.DataFrame
    statistic: float
    degrees: int
    p_value: float
    grid: Grid
    _events: pd.DataFrame = field(repr=False)

    def __repr__(self) -> str:
        table = self.table
        return (
            f"Residuals in {len(table):,} cells of {self.grid.size_in_words()}: "
            f"{table['observed'].sum():,} events against {table['expected'].sum():,.1f} expected; "
            f"Pearson's statistic {self.statistic:.1f} on {self.degrees} degrees of freedom, "
            f"p = {self.p_value:.2g}"
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Map the residuals, with the largest events.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from etaspy.forecasting.map_charts import residuals_figure

        return residuals_figure(self.grid, self.table["residual"].to_numpy(), self._events, ax)


def _normal_scores(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the normal score of the middle of each count's step, from its smaller tail."""
    fewer = np.where(observed > 0, pdtr(observed - 1, expected), 0)
    at_least = np.where(observed > 0, pdtrc(observed - 1, expected), 1)
    below = (fewer + pdtr(observed, expected)) / 2
    above = (at_least + pdtrc(observed, expected)) / 2
    score = ndtri(np.maximum(np.minimum(below, above), _LEAST_TAIL))
    return np.where(below < above, score, -score)


def _pearson(observed: np.ndarray, expected: np.ndarray) -> tuple[float, int]:
    """Return the statistic and its degrees of freedom."""
    group = np.where(expected >= _LEAST_EXPECTED, 1 + np.arange(len(expected)), 0)
    observed = np.bincount(group, observed)
    expected = np.bincount(group, expected)
    tested = expected >= _LEAST_EXPECTED
    return float(((observed - expected)[tested] ** 2 / expected[tested]).sum()), int(tested.sum())


@checked_keywords
def spatial_residuals(
    fit: Fit,
    total_data: Table | None = None,
    T2: float | None = None,
    cell: float | None = None,
    *,
    completeness: Completeness = None,
) -> SpatialResiduals:
    """Compare the number N of events in each cell with the integral L of the intensity over it.

    The residual is ``Phi^-1(P(X < N) + P(X = N) / 2)``, for X Poisson with mean L. The background
    map is drawn from the fitted events and flatters them, so later ones are the sterner test.

    Parameters
    ----------
    fit : PosteriorFit or MLEFit
        A fit with a region.
    total_data, T2, completeness : optional
        As in `held_out_score`, to test the events after the fit. By default the fitted ones are.
    cell : float, optional
        As in `forecast_map`, but by default about 25 cells span the region.

    Returns
    -------
    SpatialResiduals

    References
    ----------
    Clements, Schoenberg and Schorlemmer (2011), Ann. Appl. Stat. 5, 2549-2571.
    """
    fit = as_fit(fit)
    model = space_model(fit)
    grid = grid_for(fit, cell, _CELLS_ACROSS)
    if total_data is not None and T2 is not None:
        later = held_out_model(fit, total_data, fit.data.T2, T2, completeness)
        assert isinstance(later, SpaceTimeModel)
        model = later
    elif total_data is not None or T2 is not None or completeness is not None:
        raise ValueError("to test the events after the fit, give both total_data and T2")

    rng = np.random.default_rng(0)  # the points only integrate, so each call gives the same map
    with single_threaded_blas():
        expected = window_numbers(grid, model, draws_for_rates(fit, model), rng)
    events = model.data.frame()[model.data.scored]
    observed = np.bincount(grid.index_of(events), minlength=len(grid))
    residual = _normal_scores(observed, expected)
    statistic, degrees = _pearson(observed, expected)
    p_value = float(chdtrc(degrees, statistic)) if degrees else np.nan
    table = grid.table(observed=observed, expected=expected, residual=residual)
    return SpatialResiduals(table, statistic, degrees, p_value, grid, events)

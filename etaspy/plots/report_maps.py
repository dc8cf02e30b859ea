"""The maps of a report on a space-time fit, and what they say."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from etaspy.evaluation.spatial_residuals import SpatialResiduals, spatial_residuals
from etaspy.forecasting.maps import BackgroundMap, ForecastMap, background_map, forecast_map
from etaspy.inference.results import Fit
from etaspy.plots.epicentres import catalogue_map
from etaspy.plots.narrative import MISFIT_P_VALUE, chance_in_words, leading_horizon


@dataclass(frozen=True)
class ReportMaps:
    """There is no `forecast` if the model runs away, and no `residuals` of a few events."""

    events: pd.DataFrame
    forecast: ForecastMap | None
    background: BackgroundMap
    residuals: SpatialResiduals | None

    @classmethod
    def of(cls, fit: Fit, table: pd.DataFrame, checked: bool, **options: Any) -> "ReportMaps":
        """Map the horizon that the report leads with; `options` are those of `forecast_map`."""
        rows = leading_horizon(table)
        forecast = None
        if len(rows):
            forecast = forecast_map(fit, rows["days"].iloc[0], rows["magnitude"].iloc[0], **options)
        residuals = spatial_residuals(fit) if checked else None
        return cls(fit.data.frame(), forecast, background_map(fit, options["cell"]), residuals)

    def statements(self) -> list[str]:
        """Say where an event is likeliest."""
        if self.forecast is None:
            return []
        grid = self.forecast.grid
        cell = self.forecast.likeliest
        place = " and ".join(f"{name} {cell[name]:g}" for name in grid.region.columns)
        return [
            f"They are likeliest near {place}, where a cell of {grid.size_in_words()} has a chance "
            f"of {chance_in_words(cell['probability'])} of at least one."
        ]

    def doubts(self) -> list[str]:
        """Say so if the residuals speak against the map."""
        if self.residuals is None or not self.residuals.p_value < MISFIT_P_VALUE:
            return []
        return [
            "Some places had more or fewer events than the model explains (see the map of "
            "residuals), so the chance in a single cell is less sure than that in the region."
        ]

    def figures(self) -> Iterator[tuple[str, Figure]]:
        """Draw each map, under its name in the page."""
        if self.forecast is not None:
            yield "forecast_map", self.forecast.plot()
        yield "epicentres", catalogue_map(self.events, self.background.grid.region)
        yield "background_map", self.background.plot()
        if self.residuals is not None:
            yield "residuals_map", self.residuals.plot()

"""Maps of a region with its events, a scale, and a value in each cell. Nothing is downloaded."""

from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from etaspy.catalogue.projection import KM_PER_DEGREE
from etaspy.catalogue.regions import TURN, east_of
from etaspy.forecasting.grid import Grid, round_size

_INK = "#1c2530"
_EVENTS_COLOUR = "#08306b"
_RATE_COLOURS = "YlOrRd"
_MARGIN = 0.04  # of the longer side, about the region
_NARROWEST = 0.5  # of the longer side, which leaves room for the labels and the scale
_TICKS = 6  # at most, along the longer side
# In inches: the longer side of the map, and the room for what stands about it.
_MAP_SIDE = 5.6
_ROOM = (2.2, 1.7)
_COLOUR_BAR = (1.03, 0.0, 0.04, 1.0)  # left, bottom, width and height, as shares of the map's
_SCALE_SHARE = 0.2  # of the map's width
_DECADES = 4  # colours span no more, so that the busy part of the map has many of them
_FEW_DECADES = 3  # with fewer, the colour bar is labelled at 3 as well as at 1
# The ends of the colour bar that get an arrow, by whether values lie below it and above it.
_ARROWS = {
    (False, False): "neither",
    (True, False): "min",
    (False, True): "max",
    (True, True): "both",
}
_MOST_RESIDUAL = 4.0  # standard deviations; a true model gives none beyond
# More circles than this would hide the colours beneath them, or one another.
_EVENTS_OVER_CELLS = 100
_EVENTS_ALONE = 20_000
# In points: a circle's width at the smallest and the largest magnitude shown, at most.
_WIDTHS = (2.5, 15.0)
_FEW_EVENTS = 30  # so few are drawn as wide as may be, and filled, to show on any colour
_FILL_OPACITY = 0.6
_LINE_WIDTH = 0.7
_RIM_WIDTH = 1.6
_KEY: dict[str, Any] = {
    "marker": "o",
    "linestyle": "",
    "fillstyle": "none",
    "color": _EVENTS_COLOUR,
}
_STAR: dict[str, Any] = {  # marks the largest event
    "marker": "*",
    "markersize": 14,
    "markerfacecolor": "white",
    "markeredgecolor": _INK,
    "linestyle": "",
    "zorder": 4,
}
_LEAST_SPAN = 3.0  # magnitudes over which those widths are spread


def _degrees(value: float, positive: str, negative: str) -> str:
    value = round(value, 6)
    side = "" if abs(value) in (0, TURN / 2) else positive if value > 0 else negative
    return f"{abs(value):g}°{side}"


def _longitude(value: float, _: int | None = None) -> str:
    return _degrees(float(east_of(np.asarray(value), -TURN / 2)), "E", "W")


def _latitude(value: float, _: int | None = None) -> str:
    return _degrees(value, "N", "S")


def _path(outline: shapely.Geometry) -> Path:
    """Holes must wind the other way to be left open."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(outline)))
    paths = (Path(shapely.get_coordinates(ring), closed=True) for ring in rings)
    return Path.make_compound_path(*paths)


def _widths(magnitudes: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Return the widths of circles, on a map whose events have the magnitudes `shown`."""
    span = max(np.ptp(shown), _LEAST_SPAN)
    narrowest = shown.max() - span if len(shown) <= _FEW_EVENTS else shown.min()
    return _WIDTHS[0] * (_WIDTHS[1] / _WIDTHS[0]) ** ((magnitudes - narrowest) / span)


@dataclass(frozen=True)
class Map:
    """Axes in degrees or km, on which a km is as long east as north in the middle."""

    figure: Figure
    ax: Axes
    geographic: bool

    @classmethod
    def of(cls, bounds: tuple[float, ...], geographic: bool, title: str, ax: Axes | None) -> "Map":
        """Frame the `bounds` (west, south, east, north), and draw the scale."""
        west, south, east, north = bounds
        shortening = np.cos(np.radians((south + north) / 2)) if geographic else 1.0
        sides = np.array([(east - west) * shortening, north - south])
        shown = np.maximum(sides, _NARROWEST * sides.max()) + 2 * _MARGIN * sides.max()
        margins = (shown - sides) / 2 / [shortening, 1]
        if ax is None:
            size = _MAP_SIDE * shown / shown.max() + _ROOM
            _, ax = plt.subplots(figsize=size, layout="compressed")
        ax.set_xlim(west - margins[0], east + margins[0])
        ax.set_ylim(south - margins[1], north + margins[1])
        ax.set_aspect(1 / shortening)
        ax.set_title(title, fontsize="medium")
        for axis, side in zip((ax.xaxis, ax.yaxis), shown / shown.max(), strict=True):
            axis.set_major_locator(MaxNLocator(round(_TICKS * side), steps=[1, 2, 5, 10]))
        if geographic:
            ax.xaxis.set_major_formatter(FuncFormatter(_longitude))
            ax.yaxis.set_major_formatter(FuncFormatter(_latitude))
        else:
            ax.set(xlabel="x (km)", ylabel="y (km)")

        km_per_unit = KM_PER_DEGREE * shortening if geographic else 1.0
        km = round_size(_SCALE_SHARE * np.ptp(ax.get_xlim()) * km_per_unit)
        bar = (km / km_per_unit, f"{km:g} km")
        scale = AnchoredSizeBar(ax.transData, *bar, "lower left", pad=0.3, borderpad=2, sep=3)
        scale.patch.set(alpha=0.8, linewidth=0)
        ax.add_artist(scale)
        return cls(ax.figure.figure, ax, geographic)

    @property
    def has_cells(self) -> bool:
        return any(isinstance(each, QuadMesh) for each in self.ax.collections)

    def outline(self, outline: shapely.Geometry) -> PathPatch:
        """Draw the boundary of a region."""
        patch = PathPatch(_path(outline), facecolor="none", edgecolor=_INK, linewidth=1, zorder=2)
        self.ax.add_patch(patch)
        return patch

    def _in_view(self, events: pd.DataFrame) -> pd.DataFrame:
        """Return the ``lon``, ``lat`` and ``magnitudes`` of the events in view, largest first."""
        west, east = self.ax.get_xlim()
        lon, lat = events[["lon", "lat"] if self.geographic else ["x", "y"]].to_numpy(float).T
        if self.geographic:
            lon = east_of(lon, (west + east - TURN) / 2)
        magnitudes = events["magnitudes"].to_numpy(float)
        table = pd.DataFrame({"lon": lon, "lat": lat, "magnitudes": magnitudes})
        in_view = table["lon"].between(west, east) & table["lat"].between(*self.ax.get_ylim())
        return table[in_view].sort_values("magnitudes", ascending=False, kind="stable")

    def _key(self, magnitudes: np.ndarray, star: Line2D, caption: str) -> None:
        """Show the smallest and the middle circle, and the star."""
        keyed = np.unique(np.linspace(magnitudes[-1], magnitudes[0], 3)[:2].round(1))
        if len(magnitudes) == 1:
            keyed = keyed[:0]
        circles = [Line2D([], [], markersize=size, **_KEY) for size in _widths(keyed, magnitudes)]
        self.ax.legend(
            [*circles, star],
            [f"M{magnitude:g}" for magnitude in (*keyed, magnitudes[0].round(1))],
            title=caption,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=2.0 if self.geographic else 3.5,  # clears the labels of the axis
            ncols=len(keyed) + 1,
            frameon=False,
        )

    def events(self, events: pd.DataFrame, caption: str, most: int) -> None:
        """Draw a circle for each of the `most` largest events in view, and a star on the first."""
        in_view = self._in_view(events)
        if in_view.empty:
            return
        if len(in_view) > most:
            caption += f": the largest {most:,} of {len(in_view):,}"
        lon, lat, magnitudes = in_view.head(most).to_numpy().T
        # A pale rim keeps a dark circle in sight on a dark cell.
        rim = [withStroke(linewidth=_RIM_WIDTH, foreground="white")] if self.has_cells else []
        self.ax.scatter(
            lon,
            lat,
            _widths(magnitudes, magnitudes) ** 2,
            facecolors=(1, 1, 1, _FILL_OPACITY) if len(lon) <= _FEW_EVENTS else "none",
            edgecolors=_EVENTS_COLOUR,
            linewidths=_LINE_WIDTH,
            path_effects=rim,
            zorder=3,
        )
        (star,) = self.ax.plot(lon[0], lat[0], **_STAR)
        self._key(magnitudes, star, caption)


def _cells_map(
    grid: Grid,
    values: np.ndarray,
    colours: tuple[str, Normalize],
    label: str,
    title: str,
    ax: Axes | None,
) -> Map:
    chart = Map.of(grid.region.outline.bounds, grid.region.geographic, title, ax)
    cmap, norm = colours
    image = grid.image(values).T
    mesh = chart.ax.pcolormesh(grid.lon_edges, grid.lat_edges, image, cmap=cmap, norm=norm)
    mesh.set(clip_path=chart.outline(grid.region.outline), rasterized=True)
    low, high = mesh.get_clim()
    extend = _ARROWS[bool(values.min() < low), bool(values.max() > high)]
    bar = chart.figure.colorbar(mesh, chart.ax.inset_axes(_COLOUR_BAR), label=label, extend=extend)
    if isinstance(norm, LogNorm):
        bar.locator = LogLocator(subs=(1, 3) if np.log10(high / low) < _FEW_DECADES else (1,))
        bar.formatter = FuncFormatter(lambda value, _: f"{value:g}")
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
    return chart


def _rate_colours(values: np.ndarray, grid: Grid) -> tuple[str, LogNorm]:
    """Span the whole cells, over one decade at least so that noise does not look like a pattern."""
    whole = values[grid.cover[grid.overlaps] >= grid.cover.max() / 2]
    top = values.max()
    return _RATE_COLOURS, LogNorm(np.clip(whole.min(), top / 10**_DECADES, top / 10), top)


def forecast_figure(
    grid: Grid,
    values: np.ndarray,
    what: str,
    events: pd.DataFrame,
    caption: str,
    title: str,
    ax: Axes | None,
) -> Figure:
    """Draw the probability or the rate in each cell."""
    quantity = "Expected number of events"
    if what == "probability":
        quantity = "Chance (%) of at least one event"
        values = 100 * values
    label = f"{quantity}\nin a cell of {grid.size_in_words()}"
    chart = _cells_map(grid, values, _rate_colours(values, grid), label, title, ax)
    chart.events(events, caption, _EVENTS_OVER_CELLS)
    return chart.figure


def background_figure(
    grid: Grid, yearly: np.ndarray, events: pd.DataFrame, M0: float, ax: Axes | None
) -> Figure:
    """Draw the background's density."""
    title = f"Background of magnitude {M0:g} or more"
    label = "Events a year and km²"
    chart = _cells_map(grid, yearly, _rate_colours(yearly, grid), label, title, ax)
    chart.events(events, "Events", _EVENTS_OVER_CELLS)
    return chart.figure


def residuals_figure(
    grid: Grid, residuals: np.ndarray, events: pd.DataFrame, ax: Axes | None
) -> Figure:
    """Draw each cell's excess of events, in standard deviations."""
    colours = ("RdBu_r", CenteredNorm(halfrange=_MOST_RESIDUAL))
    title = "More events than the model expects (red), and fewer (blue)"
    chart = _cells_map(grid, residuals, colours, "Standard deviations", title, ax)
    chart.events(events, "Events", _EVENTS_OVER_CELLS)
    return chart.figure


def events_figure(
    events: pd.DataFrame,
    bounds: tuple[float, ...],
    geographic: bool,
    outline: shapely.Geometry | None,
    ax: Axes | None,
) -> Figure:
    """Draw the epicentres, and a region if there is one."""
    chart = Map.of(bounds, geographic, "", ax)
    if outline is not None:
        chart.outline(outline)
    chart.events(events, "Events", _EVENTS_ALONE)
    return chart.figure

"""One self-contained HTML page about a fit and its forecast."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources
from typing import Any

import jinja2
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import plotnine as p9
from matplotlib.figure import Figure

from _fieldquake.checks import Seed
from _fieldquake.files import PathLike, atomic_path
from _fieldquake.names import checked_keywords
from etaspy.evaluation.checks import Residuals, residuals
from etaspy.evaluation.declustering import background_probability
from etaspy.forecasting.maps import grid_for
from etaspy.forecasting.observed import region_of
from etaspy.forecasting.table import Horizons, forecast_table
from etaspy.forecasting.wording import published, region_in_words
from etaspy.inference.results import PosteriorFit
from etaspy.inlabru.posterior import get_posterior_param, posterior_of
from etaspy.magnitudes.completeness import find_gap
from etaspy.magnitudes.gutenberg_richter import LARGEST_MAGNITUDE
from etaspy.magnitudes.placeholders import is_code
from etaspy.plots import narrative
from etaspy.plots.catalogue import catalogue_plot, counts_and_law_plot
from etaspy.plots.report_maps import ReportMaps

_DPI = 110
_LARGEST_LISTED = 5
# With fewer events, a histogram or a test of residuals shows nothing.
_FEWEST_TO_CHECK = 10
_SEEDS = 10**6  # few enough digits to copy by hand
_EVENT_COLUMNS = {
    "magnitudes": "Magnitude",
    "lon": "Longitude",
    "lat": "Latitude",
    "x": "East (km)",
    "y": "North (km)",
    "depth": "Depth (km)",
    "event_type": "Type",
}


def _embedded(plot: p9.ggplot | Figure) -> str:
    image = io.BytesIO()
    if isinstance(plot, Figure):
        plot.savefig(image, format="png", dpi=_DPI)
        plt.close(plot)
    else:
        plot.save(image, format="png", dpi=_DPI, verbose=False)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _images(fit: PosteriorFit, events: pd.DataFrame, checked: Residuals | None) -> dict[str, str]:
    """Draw the plots that the number of events allows."""
    plots = {"posterior": get_posterior_param(fit).post_plot}
    if fit.data.inside.sum() > 1:
        plots["catalogue"] = catalogue_plot(fit.data.frame()[fit.data.inside])
    if fit.data.inside.sum() >= _FEWEST_TO_CHECK:
        magnitudes = events["magnitudes"].to_numpy(float)
        counts = counts_and_law_plot(magnitudes, fit.M0, fit.data.law.delta_m, fit.beta)
        plots["frequency"] = counts + p9.theme(figure_size=(6, 4), legend_position="top")
    if checked is not None:
        plots["residuals"] = checked.plot()
    return {name: _embedded(plot) for name, plot in plots.items()}


def _largest_events(fit: PosteriorFit, events: pd.DataFrame) -> pd.DataFrame:
    largest = events.nlargest(_LARGEST_LISTED, "magnitudes")
    shown = largest.reindex(columns=list(_EVENT_COLUMNS)).replace("not reported", None)
    shown = shown.dropna(axis=1, how="all").astype(object)
    shown = shown.where(shown.notna(), "")
    shown.insert(0, "Time", largest["ts"].map(fit.data.when))
    return shown.rename(columns=_EVENT_COLUMNS)


def _unallowed_gap(fit: PosteriorFit) -> str | None:
    """Describe the events that are missing after large ones, if the fit takes no account of it."""
    if fit.model.gradual_gaps or fit.data.steps.times.size:
        return None
    near = fit.data.nearby()
    return find_gap(near.ts, near.magnitudes, fit.M0, fit.data.T1)


def printable_seed(seed: Seed) -> int:
    """Return `seed` if it is a number, or else draw one, so that a reader can repeat a run."""
    if isinstance(seed, int | np.integer):
        return int(seed)
    return int(np.random.default_rng(seed).integers(_SEEDS))


def _page(
    fit: PosteriorFit,
    table: pd.DataFrame,
    events: pd.DataFrame,
    title: str,
    notes: Sequence[str],
    simulation: dict[str, float],
    maps: ReportMaps | None,
) -> str:
    checked = residuals(fit) if fit.data.n_scored >= _FEWEST_TO_CHECK else None
    opening, statements = narrative.forecast_in_words(fit, table)
    doubts = narrative.doubts_in_words(fit, table, checked)
    images = _images(fit, events, checked)
    if maps is not None:
        statements += maps.statements()
        doubts += maps.doubts()
        images |= {name: _embedded(figure) for name, figure in maps.figures()}
    gap = _unallowed_gap(fit)
    if gap:
        doubts.append(
            f"Small events seem to be missing after large ones: {gap}. The fit ignores that."
        )
    provenance = events.attrs.get("provenance", {}) | fit.data.provenance
    source = resources.files("etaspy.plots").joinpath("report.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        title=title,
        fit=fit,
        opening=opening,
        statements=statements,
        doubts=doubts,
        notes=[narrative.as_sentence(note) for note in notes if note],
        forecast=published(table),
        simulation=simulation,
        left_out=events.attrs.get("left_out", {}) | fit.left_out,
        largest=_largest_events(fit, events),
        # b is shown once, with the magnitudes.
        parameters=fit.table().drop(index="b", errors="ignore").reset_index(names="parameter"),
        b_error=fit.bse.get("b"),
        residuals=checked,
        background=background_probability(fit)["background"].mean() if checked else None,
        maps=maps,
        images=images,
        software=narrative.software(),
        provenance=provenance,
        region=region_in_words(replace(fit.data, provenance=provenance), corners=True),
    )


@checked_keywords
def write_report(
    fit: PosteriorFit,
    path: PathLike,
    title: str = "ETAS report",
    *,
    events: pd.DataFrame | None = None,
    magnitudes: Sequence[float] | None = None,
    horizons: Horizons | None = None,
    mainshock: float | None = None,
    notes: Sequence[str] = (),
    cell: float | None = None,
    n_cat: int | None = None,
    Mmax: float = LARGEST_MAGNITUDE,
    max_events: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
    overwrite: bool = True,
) -> None:
    """Write a forecast, the doubts about it and the evidence for it as one HTML file.

    The page opens with the forecast in plain words, and ends with the version, seed, priors,
    region and input file. It has no scripts and loads nothing, and all text in it is escaped.
    A space-time fit adds maps of the forecast, the events, the background and the residuals.

    Parameters
    ----------
    fit : PosteriorFit
    path : path
    title : str
    events : DataFrame, optional
        The result of `select_events`, best without a cut in magnitude, for the completeness
        plot and the account of what was left out. By default the fitted events.
    notes : sequence of str
        Remarks to show beside the forecast.
    cell : float, optional
        As in `forecast_map`.
    magnitudes, horizons, mainshock, n_cat, Mmax, max_events, n_jobs
        As in `forecast_table`.
    seed : int or Generator, optional
        Unless it is a number, one is drawn, so that the page can state it.
    overwrite : bool

    Returns
    -------
    None
    """
    fit = posterior_of(fit)
    seed = printable_seed(seed)
    if events is None:
        events = fit.data.frame()
    sizes = events["magnitudes"].to_numpy(float)
    events = events[(events["ts"] <= fit.data.T2) & ~np.isnan(sizes) & ~is_code(sizes)]
    region = region_of(fit)
    if region is not None:
        events = events[region.contains(*region.coordinates(events, "events"))]
    if cell is not None:
        grid_for(fit, cell)  # refuses it before the work, if it must
    limits: dict[str, Any] = {
        "Mmax": Mmax,
        "max_events": max_events,
        "seed": seed,
        "n_jobs": n_jobs,
    }
    with atomic_path(path, overwrite=overwrite) as scratch:
        table = forecast_table(fit, magnitudes, horizons, n_cat, mainshock=mainshock, **limits)
        maps = None
        if region is not None:
            checked = fit.data.n_scored >= _FEWEST_TO_CHECK
            maps = ReportMaps.of(fit, table, checked, cell=cell, n_cat=n_cat, **limits)
        simulation = limits | {"n_cat": table.attrs["n_cat"], "cut": table["cut"].max()}
        scratch.write_text(_page(fit, table, events, title, notes, simulation, maps), "utf-8")

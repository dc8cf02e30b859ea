"""One self-contained HTML page about a fit and its forecast."""

import base64
import io
from collections.abc import Sequence
from importlib import resources

import jinja2
import numpy as np
import pandas as pd
import plotnine as p9

from _fieldquake.checks import Seed
from _fieldquake.files import PathLike, atomic_path
from _fieldquake.names import checked_keywords
from etaspy.evaluation.checks import Residuals, residuals
from etaspy.evaluation.declustering import background_probability
from etaspy.forecasting.table import Horizons, forecast_table
from etaspy.forecasting.wording import published
from etaspy.inference.results import PosteriorFit
from etaspy.inlabru.posterior import get_posterior_param, posterior_of
from etaspy.magnitudes.completeness import find_gap
from etaspy.magnitudes.gutenberg_richter import LARGEST_MAGNITUDE
from etaspy.magnitudes.placeholders import is_code
from etaspy.plots import narrative
from etaspy.plots.catalogue import catalogue_plot, counts_and_law_plot

_DPI = 110
_LARGEST_LISTED = 5
# With fewer events, a histogram or a test of residuals shows nothing.
_FEWEST_TO_CHECK = 10
_SEEDS = 10**6  # few enough digits to copy by hand
_EVENT_COLUMNS = {
    "magnitudes": "Magnitude",
    "lon": "Longitude",
    "lat": "Latitude",
    "depth": "Depth (km)",
    "event_type": "Type",
}


def _embedded(plot: p9.ggplot) -> str:
    image = io.BytesIO()
    plot.save(image, format="png", dpi=_DPI, verbose=False)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _images(fit: PosteriorFit, events: pd.DataFrame, checked: Residuals | None) -> dict[str, str]:
    """Draw the plots that the number of events allows."""
    plots = {"posterior": get_posterior_param(fit).post_plot}
    if len(fit.data.ts) > 1:
        plots["catalogue"] = catalogue_plot(fit.data.frame())
    if len(fit.data.ts) >= _FEWEST_TO_CHECK:
        magnitudes = events["magnitudes"].to_numpy(float)
        counts = counts_and_law_plot(magnitudes, fit.M0, fit.data.law.delta_m, fit.beta)
        plots["frequency"] = counts + p9.theme(figure_size=(6, 4), legend_position="top")
    if checked is not None:
        plots["residuals"] = checked.plot()
    return {name: _embedded(plot) for name, plot in plots.items()}


def _largest_events(fit: PosteriorFit, events: pd.DataFrame) -> pd.DataFrame:
    largest = events.nlargest(_LARGEST_LISTED, "magnitudes")
    shown = largest.reindex(columns=list(_EVENT_COLUMNS)).replace("not reported", None)
    shown = shown.dropna(axis=1, how="all").astype(object).fillna("")
    shown.insert(0, "Time", largest["ts"].map(fit.data.when))
    return shown.rename(columns=_EVENT_COLUMNS)


def _unallowed_gap(fit: PosteriorFit) -> str | None:
    """Describe the events that are missing after large ones, if the fit takes no account of it."""
    if fit.model.gradual_gaps or fit.data.steps.times.size:
        return None
    return find_gap(fit.data.ts, fit.data.magnitudes, fit.M0, fit.data.T1)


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
) -> str:
    checked = residuals(fit) if fit.data.n_scored >= _FEWEST_TO_CHECK else None
    opening, statements = narrative.forecast_in_words(fit, table)
    doubts = narrative.doubts_in_words(fit, table, checked)
    gap = _unallowed_gap(fit)
    if gap:
        doubts.append(
            f"Small events seem to be missing after large ones: {gap}. The fit ignores that."
        )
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
        images=_images(fit, events, checked),
        software=narrative.software(),
        provenance=events.attrs.get("provenance", {}) | fit.data.provenance,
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
    n_cat: int = 10_000,
    Mmax: float = LARGEST_MAGNITUDE,
    max_events: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
    overwrite: bool = True,
) -> None:
    """Write a forecast, the doubts about it and the evidence for it as one HTML file.

    The page opens with the forecast in plain words, and ends with the version, seed, priors,
    region and input file. It has no scripts and loads nothing, and all text in it is escaped.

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
    with atomic_path(path, overwrite=overwrite) as scratch:
        table = forecast_table(
            fit,
            magnitudes,
            horizons,
            n_cat,
            mainshock=mainshock,
            Mmax=Mmax,
            max_events=max_events,
            seed=seed,
            n_jobs=n_jobs,
        )
        simulation = {"n_cat": n_cat, "Mmax": Mmax, "seed": seed, "cut": table["cut"].max()}
        scratch.write_text(_page(fit, table, events, title, notes, simulation), "utf-8")

"""The effect of each smooth: a curve with its band, or a surface."""

from typing import Literal

import numpy as np
import pandas as pd
import plotnine as p9
from scipy.spatial import KDTree

from _fieldquake.checks import Seed, flag
from _fieldquake.names import checked_keywords
from ngmepy.fit.results import FittedModel, check_fit
from ngmepy.model.curves import Curve, curves
from ngmepy.plots.style import ALPHA, BLUE, RED, in_given_order, panel_theme
from ngmepy.prediction.effects import effect_table
from ngmepy.prediction.predictive import Linear

_POINTS = {1: 200, 2: 50}  # along each axis, by the number of covariates
_TOO_FAR = (
    0.1  # of the covariates' ranges: a surface is left blank so far from all data, as in mgcv
)
_MOST_MARKS = 500  # more merge into a bar
_PANELS_A_ROW = 3


def _grid(curve: Curve) -> np.ndarray:
    """Return in rows even points over the range of the covariates."""
    points = curve.points
    low = points.min(axis=0)
    span = np.ptp(points, axis=0)
    axes = [np.linspace(0, 1, _POINTS[len(low)])] * len(low)
    grid = np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)])
    if len(low) > 1:
        grid = grid[KDTree((points - low) / span).query(grid)[0] < _TOO_FAR]
    return low + grid * span


def _effect(
    fit: FittedModel, curve: Curve, conditional: bool, rng: np.random.Generator
) -> pd.DataFrame:
    grid = _grid(curve)
    linear = Linear(np.zeros(len(grid)), *curve.design(grid))
    table = effect_table(fit, linear, ALPHA, conditional, rng)
    return table.assign(smooth=curve.name, **dict(zip("xy", grid.T, strict=False)))


def _marks(curve: Curve) -> pd.DataFrame:
    x = np.unique(curve.points)
    return pd.DataFrame({"smooth": curve.name, "x": x[:: -(-len(x) // _MOST_MARKS)]})


def _lines(frame: pd.DataFrame, chosen: list[Curve]) -> p9.ggplot:
    marks = in_given_order(pd.concat(map(_marks, chosen)), "smooth")
    variables = {curve.variables[0] for curve in chosen}
    return (
        p9.ggplot(frame, p9.aes("x"))
        + p9.geom_hline(yintercept=0, color="gray", linetype="dashed")
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill=BLUE, alpha=0.25)
        + p9.geom_line(p9.aes(y="mean"), color=BLUE)
        + p9.geom_rug(data=marks, alpha=0.3)
        + p9.labs(x=variables.pop() if len(variables) == 1 else "", y="effect and 95% interval")
    )


def _surfaces(frame: pd.DataFrame, chosen: list[Curve]) -> p9.ggplot:
    pairs = {tuple(curve.variables) for curve in chosen}
    x, y = pairs.pop() if len(pairs) == 1 else ("", "")
    return (
        p9.ggplot(frame, p9.aes("x", "y", fill="mean"))
        + p9.geom_tile()
        + p9.scale_fill_gradient2(low=BLUE, high=RED)
        + p9.labs(x=x, y=y, fill="effect")
    )


def _chosen(fit: FittedModel, name: str | int | None) -> list[Curve]:
    smooths = curves(fit.model)
    if not smooths:
        raise ValueError("the model has no s() term")
    if name is None:
        fewest = min(len(curve.variables) for curve in smooths)
        return [curve for curve in smooths if len(curve.variables) == fewest]
    by_levels = [curve for curve in smooths if curve.name.startswith(f"{name}:")]
    chosen = by_levels or [curve for curve in smooths if curve.latent is fit.latent(name)]
    if not chosen:
        raise ValueError(f"the term {name!r} is no smooth; use plot_field")
    return chosen


@checked_keywords
def plot_smooth(
    fit: FittedModel,
    name: str | int | None = None,
    seed: Seed = None,
    *,
    conditional: bool = False,
) -> p9.ggplot:
    """Plot the effect of each ``s()`` on the linear predictor, over the range of the data.

    A curve has a pointwise 95% band, which includes the uncertainty of its smoothness, and a mark
    for the data's values. A smooth of two covariates is shown as a surface.

    Parameters
    ----------
    fit : Fit
    name : str or int, optional
        A smooth, such as "s(x)", which includes its curves for the levels of ``by``. By default
        all curves or, if there are none, all surfaces.
    seed : int or Generator, optional
    conditional : bool
        Take the estimates as the true parameters, those of the straight part too.

    Returns
    -------
    ggplot
        Its `data` hold the plotted values.
    """
    chosen = _chosen(check_fit(fit), name)
    dimension = len(chosen[0].variables)
    if dimension not in _POINTS:
        raise ValueError(f"{chosen[0].name} has {dimension} covariates, too many to plot")
    rng = np.random.default_rng(seed)
    effects = [_effect(fit, curve, flag(conditional, "conditional"), rng) for curve in chosen]
    frame = in_given_order(pd.concat(effects, ignore_index=True), "smooth")
    plot = _lines(frame, chosen) if dimension == 1 else _surfaces(frame, chosen)
    scales: Literal["free_x", "free"] = "free_x" if dimension == 1 else "free"
    plot += p9.facet_wrap("smooth", scales=scales, ncol=min(len(chosen), _PANELS_A_ROW))
    return plot + panel_theme(len(chosen), _PANELS_A_ROW)

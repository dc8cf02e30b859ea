"""The effect of each smooth: a curve with its band, or a surface."""

import math

import numpy as np
import pandas as pd
import plotnine as p9
from plotnine.composition import Compose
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
_BOTH_WIDTH = 7.0  # inches, for curves and surfaces together
_ROW_HEIGHT = 3.0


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
        return smooths
    by_levels = [curve for curve in smooths if curve.name.startswith(f"{name}:")]
    chosen = by_levels or [curve for curve in smooths if curve.latent is fit.latent(name)]
    if not chosen:
        raise ValueError(f"the term {name!r} is no smooth; use plot_field")
    return chosen


def _panels(
    fit: FittedModel, chosen: list[Curve], conditional: bool, rng: np.random.Generator
) -> p9.ggplot:
    """Return the plot of smooths that all have one covariate, or all two."""
    effects = [_effect(fit, curve, conditional, rng) for curve in chosen]
    frame = in_given_order(pd.concat(effects, ignore_index=True), "smooth")
    ncol = min(len(chosen), _PANELS_A_ROW)
    if len(chosen[0].variables) == 1:
        plot = _lines(frame, chosen) + p9.facet_wrap("smooth", scales="free_x", ncol=ncol)
    else:
        plot = _surfaces(frame, chosen) + p9.facet_wrap("smooth", scales="free", ncol=ncol)
    return plot + panel_theme(len(chosen), _PANELS_A_ROW)


@checked_keywords
def plot_smooth(
    fit: FittedModel,
    name: str | int | None = None,
    seed: Seed = None,
    *,
    conditional: bool = False,
) -> p9.ggplot | Compose:
    """Plot the effect of each ``s()`` on the linear predictor, over the range of the data.

    A curve has a pointwise 95% band, which includes the uncertainty of its smoothness, and a mark
    for the data's values. A smooth of two covariates is shown as a surface.

    Parameters
    ----------
    fit : Fit
    name : str or int, optional
        A smooth, such as "s(x)", with its curves for the levels of ``by``. By default all.
    seed : int or Generator, optional
    conditional : bool
        Take the estimates as the true parameters, those of the straight part too.

    Returns
    -------
    ggplot
        Its `data` hold the plotted values. Curves and surfaces together give a stack of two.
    """
    chosen = _chosen(check_fit(fit), name)
    rng = np.random.default_rng(seed)
    conditional = flag(conditional, "conditional")
    by_dimension: dict[int, list[Curve]] = {}
    for curve in chosen:
        if len(curve.variables) not in _POINTS:
            raise ValueError(f"{curve.name} has too many covariates to plot; name another smooth")
        by_dimension.setdefault(len(curve.variables), []).append(curve)
    plots = [_panels(fit, each, conditional, rng) for each in by_dimension.values()]
    if len(plots) == 1:
        return plots[0]
    rows = sum(math.ceil(len(each) / _PANELS_A_ROW) for each in by_dimension.values())
    return (plots[0] / plots[1]) & p9.theme(figure_size=(_BOTH_WIDTH, _ROW_HEIGHT * rows))

"""Plots of a fit. All but the map of a plane field are plotnine plots."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
import plotnine as p9
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtr, ndtri

from _fieldquake.checks import Seed, flag, numbers, one_of, whole
from _fieldquake.names import checked_keywords
from ngmepy.assess.noise_density import noise_density
from ngmepy.assess.residuals import held_out, quantile_residuals
from ngmepy.fit.hurdle import AnyFit, check_any_fit
from ngmepy.fit.results import FittedModel, check_fit
from ngmepy.fit.selection import parameter_labels
from ngmepy.inference.standardised import entries, fixed_entries
from ngmepy.model.rows import NoiseRows
from ngmepy.noise.families import as_noise, ngme_noise
from ngmepy.operators.smooth import smooth
from ngmepy.plots.fields import Time, field_plot
from ngmepy.plots.smooths import plot_smooth
from ngmepy.plots.style import BLUE, RED, in_given_order, panel_theme

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_VECTOR_POINTS = 5000  # more make a PDF slow to open
_QQ_GRID = np.linspace(-6, 6, 4000)  # ranks near these normal quantiles are shown: all in the tails
_NOISES_A_ROW = 3


def _by_name(hline: Mapping[str, float], labels: list[str], prefix: str) -> dict[str, float]:
    lines = {}
    for key, value in hline.items():
        options = [label for label in labels if label in (key, f"{prefix}{key}")]
        options = options or [label for label in labels if label.endswith(f".{key}")]
        label = options[0] if len(options) == 1 else key
        lines[one_of(label, "parameter in hline", labels)] = float(value)
    return lines


def _in_order(fit: FittedModel, values: np.ndarray, labels: list[str]) -> dict[str, float] | None:
    """Give the `values` to our panels or else to R's, or return None if they fit neither.

    R has no panel for a held parameter or a spare scale, and may have one for a hidden rotation.
    """
    model = fit.model
    names = np.array(model.labels)
    absent = names[fixed_entries(model) | entries(model, lambda block: block.spare)]
    rotations = names[entries(model, lambda block: block.role == "angle")]
    in_r = [label for label in labels if label not in absent]
    turned = [name for name in rotations if name.removesuffix("theta") + "rho" in labels[:2]]
    for panels in labels, in_r, [*turned, *labels], [*turned, *in_r]:
        if len(panels) == len(values):
            return dict(zip(panels, values, strict=True))
    return None


def _panels(
    fit: FittedModel, name: str | int | None, hline: ArrayLike | Mapping[str, float] | None
) -> tuple[list[str], dict[str, float]]:
    """Return the parameters to plot, and the height of each one's reference line."""
    labels = parameter_labels(fit, "general" if name is None else name)
    if hline is None:
        return labels, {}
    if isinstance(hline, Mapping | pd.Series):
        is_term = isinstance(name, int) or name in [each.name for each in fit.model.latents]
        owner = fit.latent(cast(int, name)).name if is_term else "noise"
        return labels, _by_name(dict(hline), labels, f"{owner}.")
    values = numbers(hline, "hline")
    choices = [labels, parameter_labels(fit, "all")] if name is None else [labels]
    for panels in choices:
        lines = _in_order(fit, values, panels)
        if lines is not None:
            return panels, lines
    raise ValueError(f"hline has {len(values)} values for the parameters {labels}")


def _trace_panels(trace: pd.DataFrame, lines: dict[str, float], ncol: int) -> p9.ggplot:
    labels = list(trace.columns)
    long = trace.reset_index().melt("iteration", var_name="parameter")
    plot = p9.ggplot(in_given_order(long, "parameter"), p9.aes("iteration", "value"))
    plot += p9.geom_line(color=BLUE) if len(trace) > 1 else p9.geom_point(color=BLUE)
    marked = [label for label in labels if label in lines]
    if marked:
        heights = [lines[label] for label in marked]
        marks = pd.DataFrame({"parameter": pd.Categorical(marked, labels), "value": heights})
        plot += p9.geom_hline(p9.aes(yintercept="value"), marks, color=RED, linetype="dashed")
    return (
        plot
        + p9.facet_wrap("parameter", scales="free_y", ncol=min(ncol, len(labels)))
        + p9.labs(y="")
        + panel_theme(len(labels), ncol)
    )


@checked_keywords
def traceplot(
    ngme: FittedModel,
    name: str | int | None = None,
    moving_window: int = 1,
    hline: ArrayLike | Mapping[str, float] | None = None,
    combine: bool = True,
    ncol: int | None = None,
) -> p9.ggplot | list[p9.ggplot]:
    """Plot the parameters against the iteration.

    Parameters
    ----------
    ngme : Fit
    name : str or int, optional
        A term; "general", "data" or "noise" for the measurement noise and then the fixed effects;
        or "all" for the terms and then those. By default "general", unless `hline` fits "all".
    moving_window : int
        Smooth over this many iterations.
    hline : array_like or dict, optional
        Reference values, in the order of the panels or by name.
    combine : bool
        False gives each parameter a plot of its own.
    ncol : int, optional
        By default 2, or 3 for more than four panels.

    Returns
    -------
    ggplot, or a list of them
    """
    labels, lines = _panels(check_fit(ngme), name, hline)
    averages = (
        ngme.trace[labels].rolling(whole(moving_window, "moving_window"), min_periods=1).mean()
    )
    ncol = whole(ncol or (3 if averages.shape[1] > 4 else 2), "ncol")
    if combine:
        return _trace_panels(averages, lines, ncol)
    return [_trace_panels(averages[[label]], lines, ncol) for label in averages]


@checked_keywords
def plot_residuals(fit: AnyFit, seed: Seed = None) -> p9.ggplot:
    """Plot `quantile_residuals` against the row and against the held-out prediction.

    Returns
    -------
    ggplot
        95% of the points should lie between its outer lines.
    """
    mean, z = held_out(check_any_fit(fit), np.random.default_rng(seed))
    against = {"row": np.arange(len(z)), "prediction": mean}
    response = fit.parts[-1].model.response
    if response is not None:  # means of counts crowd near 0
        link = response.family.link_function
        against[f"{link.name} of the prediction"] = link.of_mean(against.pop("prediction"))
    frame = pd.concat(
        pd.DataFrame({"against": name, "x": x, "z": z}) for name, x in against.items()
    )
    raster = len(z) > _MOST_VECTOR_POINTS
    return (
        p9.ggplot(in_given_order(frame.dropna(), "against"), p9.aes("x", "z"))
        + p9.geom_point(color=BLUE, alpha=0.5, size=1.2, stroke=0, raster=raster)
        + p9.geom_hline(yintercept=[-1.96, 0, 1.96], color=RED, linetype="dashed")
        + p9.facet_wrap("against", scales="free_x")
        + p9.labs(x="", y="quantile residual")
        + panel_theme(2, 2)
    )


@checked_keywords
def plot_qq(fit: AnyFit, seed: Seed = None) -> p9.ggplot:
    """Plot `quantile_residuals` against normal quantiles.

    Returns
    -------
    ggplot
        With a pointwise 95% band, from the beta law of each order statistic.
    """
    z = np.sort(pd.Series(quantile_residuals(fit, seed)).dropna())
    n = len(z)
    rank = 1 + np.unique(np.round(ndtr(_QQ_GRID) * (n - 1)).astype(int))
    low, high = (ndtri(betaincinv(rank, n + 1 - rank, p)) for p in (0.025, 0.975))
    frame = pd.DataFrame({"x": ndtri((rank - 0.5) / n), "z": z[rank - 1], "low": low, "high": high})
    return (
        p9.ggplot(frame, p9.aes("x", "z"))
        + p9.geom_ribbon(p9.aes(ymin="low", ymax="high"), alpha=0.2)
        + p9.geom_abline(color=RED, linetype="dashed")
        + p9.geom_point(color=BLUE, size=1.5, stroke=0)
        + p9.labs(x="normal quantile", y="quantile residual")
        + panel_theme(1, 1)
    )


def plot_noise(
    *objects: FittedModel | ngme_noise, log: bool = False, **named: ngme_noise
) -> p9.ggplot:
    """Plot the density at h = 1 of each noise, or of each noise in a fit.

    Parameters
    ----------
    *objects, **named : Fit or noise
        A parameter that varies is taken at its median.
    log : bool
        Use a logarithmic axis, which shows the tails.

    Returns
    -------
    ggplot
        A dashed line shows the normal law with the same variance.
    """
    curves = []
    for j, each in enumerate(objects):
        if isinstance(each, FittedModel):
            for label, rows in each.model.named_noises().items():
                if each.model.response is None or rows is not each.model.measurement:
                    curves.append(noise_density(rows, each.values).assign(noise=label))
        else:
            named[f"noise {j + 1}"] = each
    for label, noise in named.items():
        rows = NoiseRows.of(as_noise(noise), np.ones(noise.rows), np.zeros(noise.rows, int))
        curves.append(noise_density(rows, rows.given()).assign(noise=label))
    if not curves:
        raise TypeError("plot_noise needs a noise, or a fit that has one")
    plot = (
        p9.ggplot(in_given_order(pd.concat(curves), "noise"), p9.aes("x", "density"))
        + p9.geom_line(p9.aes(y="normal"), color="gray", linetype="dashed")
        + p9.geom_line(color=BLUE)
        + p9.facet_wrap("noise", scales="free", ncol=min(len(curves), _NOISES_A_ROW))
        + p9.labs(x="")
        + panel_theme(len(curves), _NOISES_A_ROW)
    )
    return plot + p9.scale_y_log10() if log else plot


@checked_keywords
def plot_field(
    fit: FittedModel,
    name: str | int = 0,
    replicate: int | str = 0,
    time: Time = None,
    seed: Seed = None,
    *,
    conditional: bool = False,
) -> "p9.ggplot | Figure":
    """Show a term's posterior at its nodes, with the uncertainty of the parameters.

    Parameters
    ----------
    fit : Fit
    name : str or int
    replicate : int or str
        A position counted from 0, or a label as text.
    time : float or date, optional
        For a product model, the node of the first factor to show; by default the last.
    seed : int or Generator, optional
    conditional : bool
        Take the estimates as the true parameters.

    Returns
    -------
    ggplot or Figure
        On a line, the mean with a 95% band. In the plane, matplotlib maps of the mean and the
        standard deviation, cut to the sites with a margin. Levels and regions each get an
        interval, and a smooth gets `plot_smooth`. Where the doubt about a field's level would hide
        its shape, the field is shown less its average at the data, and the title says so.
    """
    latent = check_fit(fit).latent(name)
    if isinstance(latent.term.model, smooth) and time is None:
        return cast(p9.ggplot, plot_smooth(fit, name, seed, conditional=conditional))
    conditional = flag(conditional, "conditional")
    return field_plot(fit, latent, replicate, time, conditional, np.random.default_rng(seed))

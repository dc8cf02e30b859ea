"""Plots of the triggering function and of Omori's law, under the prior or the posterior.

Each returns a plotnine plot with a grey curve per sample and black 2.5% and 97.5% quantiles.
"""

import numpy as np
import pandas as pd
import plotnine as p9

from _fieldquake.checks import Seed, number, whole
from _fieldquake.names import checked_keywords
from etaspy.arguments import PARAMETERS, Table, parameter_rows
from etaspy.inference.results import PosteriorFit
from etaspy.inlabru.input_list import ListLike, entries, required
from etaspy.inlabru.posterior import temporal_posterior_of
from etaspy.models.temporal.omori import omori_decay
from etaspy.models.temporal.prior import Links

_DEFAULT_CURVES = 1000
_CURVES_DRAWN = 300  # more only darken the figure
# These keep the table of rates under 100 MB.
_MAX_CURVES = 10_000
_MAX_RATES = 10_000_000
_FIRST_TIME = 1e-6  # as in R, since the rate is 0 at the event itself
_BAND = [0.025, 0.975]


def _posterior_rows(
    input_list: ListLike, post_samp: Table | None, n_samp: int | None, seed: Seed
) -> np.ndarray:
    n = None if n_samp is None else whole(n_samp, "n_samp", most=_MAX_CURVES)
    if post_samp is None:
        return temporal_posterior_of(input_list).parameter_sets(n or _DEFAULT_CURVES, seed)
    rows = parameter_rows(post_samp, "post_samp")
    order = np.random.default_rng(seed).permutation(len(rows))
    return rows[np.resize(order, n or min(len(rows), _MAX_CURVES))]


def _prior_rows(input_list: ListLike, n_samp: int, seed: Seed) -> np.ndarray:
    n = whole(n_samp, "n_samp", most=_MAX_CURVES)
    rng = np.random.default_rng(seed)
    given = entries(input_list)
    links = given.get("link_functions")
    if links is None and isinstance(given.get("model_fit"), PosteriorFit):
        return temporal_posterior_of(input_list).model.sample_prior(n, rng)
    return Links(links).to_etas(rng.standard_normal((n, len(PARAMETERS))))


def _columns(rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return each of R's parameters as a column, to broadcast against a row of times."""
    return {name: rows[:, [at]] for at, name in enumerate(PARAMETERS)}


def _lines(t: np.ndarray, curves: np.ndarray, color: str, alpha: float = 1) -> p9.geom_segment:
    # plotnine draws segments as one collection, and lines with a pass over the frame each.
    segments = {
        "t": np.tile(t[:-1], len(curves)),
        "rate": curves[:, :-1].ravel(),
        "to": np.tile(t[1:], len(curves)),
        "next": curves[:, 1:].ravel(),
    }
    mapping = p9.aes("t", "rate", xend="to", yend="next")
    return p9.geom_segment(mapping, pd.DataFrame(segments), color=color, alpha=alpha)


def _curves_plot(
    rows: np.ndarray, heights: np.ndarray | float, t_end: float, n_breaks: int
) -> p9.ggplot:
    n = whole(n_breaks, "n_breaks", least=2, most=_MAX_RATES // len(rows))
    t = np.linspace(_FIRST_TIME, number(t_end, "t_end", above=_FIRST_TIME), n)
    theta = _columns(rows)
    rates = heights * omori_decay(t, theta["c"], theta["p"])
    return (
        p9.ggplot()
        + _lines(t, rates[:_CURVES_DRAWN], "#bbbbbb", alpha=0.5)
        + _lines(t, np.quantile(rates, _BAND, axis=0), "black")
        + p9.labs(x="Time since the event", y="Relative rate")
        + p9.theme_bw()
    )


def _triggering_plot(
    input_list: ListLike, rows: np.ndarray, magnitude: float, t_end: float, n_breaks: int
) -> p9.ggplot:
    M0 = number(required(entries(input_list), "M0"), "M0")
    theta = _columns(rows)
    heights = theta["K"] * np.exp(theta["alpha"] * (number(magnitude, "magnitude") - M0))
    return (
        _curves_plot(rows, heights, t_end, n_breaks)
        + p9.geom_hline(yintercept=np.quantile(theta["mu"], _BAND), color="red")
        + p9.labs(y="Event rate")
    )


@checked_keywords
def triggering_fun_plot(
    input_list: ListLike,
    post_samp: Table | None = None,
    n_samp: int | None = 10,
    magnitude: float = 4,
    t_end: float = 1,
    n_breaks: int = 100,
    *,
    seed: Seed = None,
) -> p9.ggplot:
    """Plot `gt` for an event of this `magnitude`, with the 95% interval of mu in red.

    Parameters
    ----------
    input_list : fit, dict or InputList
        It must hold ``model_fit``, or ``M0`` if `post_samp` is given.
    post_samp : DataFrame, optional
        Samples to use in place of new ones.
    n_samp : int or None
        How many samples to use; None means all of `post_samp`, or 1,000 new ones. All enter
        the quantiles, and up to 300 are drawn.
    magnitude, t_end, n_breaks
        The curves have `n_breaks` points up to `t_end`.
    seed : int or Generator, optional

    Returns
    -------
    ggplot
    """
    rows = _posterior_rows(input_list, post_samp, n_samp, seed)
    return _triggering_plot(input_list, rows, magnitude, t_end, n_breaks)


@checked_keywords
def triggering_fun_plot_prior(
    input_list: ListLike,
    magnitude: float = 4,
    n_samp: int = 10,
    t_end: float = 1,
    n_breaks: int = 100,
    *,
    seed: Seed = None,
) -> p9.ggplot:
    """`triggering_fun_plot` under the list's ``link_functions`` and ``M0``, before any data.

    Returns
    -------
    ggplot
    """
    rows = _prior_rows(input_list, n_samp, seed)
    return _triggering_plot(input_list, rows, magnitude, t_end, n_breaks)


@checked_keywords
def omori_plot_posterior(
    input_list: ListLike,
    post_samp: Table | None = None,
    n_samp: int | None = 10,
    t_end: float = 1,
    n_breaks: int = 100,
    *,
    seed: Seed = None,
) -> p9.ggplot:
    """Plot `omori` under the posterior; the arguments are those of `triggering_fun_plot`.

    Returns
    -------
    ggplot
    """
    return _curves_plot(_posterior_rows(input_list, post_samp, n_samp, seed), 1, t_end, n_breaks)


@checked_keywords
def omori_plot_prior(
    input_list: ListLike,
    n_samp: int = 10,
    t_end: float = 1,
    n_breaks: int = 100,
    *,
    seed: Seed = None,
) -> p9.ggplot:
    """Plot `omori` under the list's ``link_functions``, before any data.

    Returns
    -------
    ggplot
    """
    return _curves_plot(_prior_rows(input_list, n_samp, seed), 1, t_end, n_breaks)

"""Marginal posteriors of the parameters, from a table of draws."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
import plotnine as p9

from _fieldquake.checks import flag, number, one_of, whole
from _fieldquake.names import checked_keywords
from ngmepy.fit.selection import BOOKKEEPING, one_table
from ngmepy.plots.style import BLUE, RED, in_given_order, panel_theme

_TAILS = 0.025, 0.975  # a 95% interval


class _Summarised(Protocol):
    """What `ngme_sgld_ci` returns."""

    @property
    def samples(self) -> pd.DataFrame | None: ...


@checked_keywords
def posterior_plot(
    x: pd.DataFrame | list[pd.DataFrame] | _Summarised,
    parameters: str | Sequence[str] | None = None,
    type: str = "density",
    by_chain: bool = False,
    show_estimate: bool = True,
    show_interval: bool = True,
    lower: float | None = None,
    upper: float | None = None,
    bins: int = 30,
    ncol: int | None = None,
) -> p9.ggplot:
    """Plot the law of each parameter's draws.

    Parameters
    ----------
    x : DataFrame, a list of them, or Intervals
        From `ngme_sgld_samples` or `ngme_sgld_ci`.
    parameters : list of str, optional
        By default all that vary.
    type : {"density", "histogram"}
    by_chain : bool
        Give each value of the column ".chain" a colour.
    show_estimate, show_interval : bool
        Mark the mean with a solid line, and the interval with dashed ones.
    lower, upper : float, optional
        The probabilities at the ends of the interval: those of `x`, or 0.025 and 0.975.
    bins : int
        For a histogram.
    ncol : int, optional
        By default 2.

    Returns
    -------
    ggplot
    """
    tails = _TAILS
    if not isinstance(x, pd.DataFrame) and hasattr(x, "samples"):
        tails = x.lower, x.upper  # type: ignore[union-attr]
        x = x.samples
    lower = number(tails[0] if lower is None else lower, "lower", 0, 1)
    upper = number(tails[1] if upper is None else upper, "upper", lower, 1)
    ncol = 2 if ncol is None else whole(ncol, "ncol")
    table = one_table(x)
    draws = _chosen(table.drop(columns=BOOKKEEPING, errors="ignore"), parameters)

    long = in_given_order(draws.melt(var_name="parameter"), "parameter")
    plot = p9.ggplot(long, p9.aes("value"))
    style: dict[str, Any] = {"color": BLUE, "fill": BLUE, "alpha": 0.3}
    if flag(by_chain, "by_chain"):
        chains = table[one_of(".chain", "column", table.columns)].astype(str)
        long["chain"] = np.tile(chains, draws.shape[1])
        plot = p9.ggplot(long, p9.aes("value", color="chain", fill="chain"))
        style = {"alpha": 0.3}
    if one_of(type, "type", ("density", "histogram")) == "density":
        plot += p9.geom_density(**style)
    else:
        plot += p9.geom_histogram(bins=whole(bins, "bins"), position="identity", **style)
    if flag(show_estimate, "show_estimate"):
        plot += _marks(draws.mean().to_frame().T, "solid")
    if flag(show_interval, "show_interval"):
        plot += _marks(draws.quantile([lower, upper]), "dashed")
    return (
        plot
        + p9.facet_wrap("parameter", scales="free", ncol=min(ncol, draws.shape[1]))
        + p9.labs(x="")
        + panel_theme(draws.shape[1], ncol)
    )


def _chosen(draws: pd.DataFrame, parameters: str | Sequence[str] | None) -> pd.DataFrame:
    if parameters is not None:
        names = np.ravel(parameters).tolist()
        return draws[[one_of(name, "parameter", draws.columns) for name in names]]
    varying = draws.loc[:, draws.nunique() > 1]
    if varying.empty:
        raise ValueError("no parameter varies between the draws")
    return varying


def _marks(places: pd.DataFrame, linetype: str) -> p9.geom_vline:
    marks = in_given_order(places.melt(var_name="parameter"), "parameter")
    return p9.geom_vline(p9.aes(xintercept="value"), marks, color=RED, linetype=linetype)

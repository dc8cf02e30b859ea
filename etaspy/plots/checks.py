"""Plots that set a model or a forecast beside the data."""

import numpy as np
import pandas as pd
import plotnine as p9

BLUE, RED = "#1f5fa8", "#c0392b"
_KOLMOGOROV_95 = 1.358


def residuals_plot(tau: np.ndarray, total: float) -> p9.ggplot:
    n = len(tau)
    shown = np.unique(np.linspace(0, n - 1, 3000).astype(int))
    waits = np.sort(-np.expm1(-np.diff(tau, prepend=0)))
    panels = {
        "Events minus expected, by rescaled time": (tau, np.arange(1, n + 1) - tau * n / total, n),
        "Share of waits minus expected, by quantile": (waits, np.arange(1, n + 1) / n - waits, 1),
    }
    curves = pd.concat(
        pd.DataFrame({"x": x[shown], "y": y[shown], "panel": name})
        for name, (x, y, _) in panels.items()
    )
    bands = pd.DataFrame(
        {"panel": name, "y": side * _KOLMOGOROV_95 * scale / np.sqrt(n)}
        for name, (_, _, scale) in panels.items()
        for side in (-1, 1)
    )
    return (
        p9.ggplot(curves, p9.aes("x", "y"))
        + p9.geom_hline(p9.aes(yintercept="y"), bands, linetype="dashed", color=RED)
        + p9.geom_hline(yintercept=0, color="grey")
        + p9.geom_line(color=BLUE)
        + p9.facet_wrap("panel", scales="free")
        + p9.labs(x="", y="", caption="A true model stays between the dashed lines 95% of the time")
        + p9.theme_bw()
        + p9.theme(figure_size=(8, 3.6))
    )


def counts_plot(counts: np.ndarray, observed: int | None) -> p9.ggplot:
    low, first, third, high = np.quantile(counts, [0, 0.25, 0.75, 0.99])
    top = max(min(high, third + 10 * (third - first + 1)), observed or 0)
    width = 1 + (top - low) // 60
    heights, edges = np.histogram(counts, np.arange(low - 0.5, top + width, width))
    bars = pd.DataFrame({"N": edges[:-1] + width / 2, "share": heights / len(counts)})
    beyond = f"{np.mean(counts > edges[-1]):.1%} of catalogues lie further right"
    return (
        p9.ggplot(bars, p9.aes("N", "share"))
        + p9.geom_col(width=width, fill=BLUE)
        + ([] if observed is None else [p9.geom_vline(xintercept=observed, color=RED)])
        + p9.labs(x="Number of events", y="Share of catalogues", caption=beyond)
        + p9.theme_bw()
    )


def backtest_plot(table: pd.DataFrame) -> p9.ggplot:
    table = table.assign(count=np.where(table["covered"], "in the 95% range", "outside it"))
    return (
        p9.ggplot(table, p9.aes("T1"))
        + p9.geom_linerange(p9.aes(ymin="lower", ymax="upper"), color=BLUE, alpha=0.3, size=1.5)
        + p9.geom_line(p9.aes(y="median"), color=BLUE)
        + p9.geom_point(p9.aes(y="observed", color="count"), size=1.3)
        + p9.scale_color_manual({"in the 95% range": "black", "outside it": RED})
        + p9.scale_y_continuous(trans="log1p", breaks=[0, 1, 3, 10, 30, *10 ** np.arange(2, 7)])
        + p9.labs(x="Start of the period", y="Number of events", color="Observed")
        + p9.theme_bw()
        + p9.theme(figure_size=(8, 4), legend_position="top")
    )

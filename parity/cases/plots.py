"""The numbers behind ngme2's plots."""

from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

import ngmepy as ng
from parity.case import Case, Given
from parity.cases.common import ngme, paste
from parity.cases.fits import AR1, BY_SPREAD, EXACT_STEPS, GAUSSIAN, control
from parity.sources import PLOTS
from parity.tolerances import Close, Estimate

NOISE = "noise_nig(mu = 1, sigma = 1.5, nu = 2)"


def density(g: Given) -> np.ndarray:
    curve: Any = ng.plot_noise(paste(NOISE, g)).data
    return CubicSpline(curve.x, curve.density)(np.linspace(-3, 3, 400)[::21])


def ends_of_traces(g: Given) -> dict[str, Estimate]:
    fit = ngme(AR1, control(EXACT_STEPS), g)
    plot: Any = ng.traceplot(fit, "ar")
    ends = plot.data.groupby("parameter")["value"].last()
    return {name.removeprefix("ar."): Estimate(ends[name], fit.bse[name]) for name in ends.index}


CASES = [
    Case(
        "plots/noise",
        "plot.ngme_noise",
        PLOTS,
        f"ggplot2::layer_data(plot({NOISE}, xlim = c(-3, 3)))$y[seq(1, 400, 21)]",
        density,
        Close(1e-4, "our curve is interpolated to R's points"),
    ),
    Case(
        "plots/traces",
        "traceplot",
        PLOTS,
        f"""plot <- traceplot(ngme({AR1}, data, {control(EXACT_STEPS)}), "ar")
        lapply(attr(plot, "avg_lines"), tail, 1)""",
        ends_of_traces,
        BY_SPREAD["ar1"],
        GAUSSIAN,
    ),
]

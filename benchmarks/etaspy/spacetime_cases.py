"""Timings of the space-time fit. A size is a number of scored events."""

from functools import partial

import numpy as np
import pandas as pd

import etaspy
from benchmarks.case import SHARED, Call, case
from tests.etaspy import regional

SIDE_KM = 600.0
SQUARE = [(0, 0), (SIDE_KM, 0), (SIDE_KM, SIDE_KM), (0, SIDE_KM)]
DAYS = 10_000.0
N_FAULTS = 200
M0 = 1.0
MMAX = 7.5
BETA = np.log(10)
# About those of southern California, with a branching ratio of 0.7.
THETA = {"alpha": 1.6, "c": 0.005, "p": 1.15, "D": 0.02, "gamma": 1.3, "q": 1.6}
DAUGHTERS_AT_M0 = 0.215


def faulted_catalogue(n: int) -> pd.DataFrame:
    """Simulate the classic model on straight faults, and keep the first `n` events inside."""
    rng = np.random.default_rng(n)
    centres = rng.uniform(0, SIDE_KM, (N_FAULTS, 2))
    half_lengths = rng.normal(0, 15, (N_FAULTS, 2))
    n_background = n // 2
    fault = rng.choice(N_FAULTS, n_background, p=rng.dirichlet(np.ones(N_FAULTS)))
    places = centres[fault] + rng.uniform(-1, 1, (n_background, 1)) * half_lengths[fault]
    places += 0.3 * rng.standard_t(2, places.shape)
    ts = rng.uniform(0, DAYS, n_background)
    generations = []
    while len(ts):
        excess = rng.exponential(1 / BETA, len(ts)) % (MMAX - M0)
        generations.append(np.column_stack([ts, (M0 + excess).round(2), places]))
        counts = rng.poisson(DAUGHTERS_AT_M0 * np.exp(THETA["alpha"] * excess))
        parent = np.repeat(np.arange(len(ts)), counts)
        lags = THETA["c"] * rng.pareto(THETA["p"] - 1, len(parent))
        widths = THETA["D"] * np.exp(THETA["gamma"] * excess[parent])
        radii = np.sqrt(widths * rng.pareto(THETA["q"] - 1, len(parent)))
        angles = rng.uniform(0, 2 * np.pi, len(parent))
        ts = ts[parent] + lags
        places = places[parent] + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        places = places[ts < DAYS]
        ts = ts[ts < DAYS]
    events = pd.DataFrame(np.vstack(generations), columns=["ts", "magnitudes", "x", "y"])
    inside = events["x"].between(0, SIDE_KM) & events["y"].between(0, SIDE_KM)
    return events[inside].sort_values("ts").head(n)


def real_fit(name: str) -> Call:
    events, corners, M0, T1, T2, _ = regional.load(SHARED, name)
    return partial(etaspy.Spatiotemporal_ETAS, events, M0, T1, T2, corners, seed=1)


def simulated_fit(n: int) -> Call:
    events = faulted_catalogue(n)
    return partial(etaspy.Spatiotemporal_ETAS, events, M0, 0, events["ts"].max(), SQUARE, seed=1)


@case("etaspy/space-time posterior, ComCat M3.8+", 2840, target=1.5)
def _(_: int) -> Call:
    return real_fit("ComCat_38")


@case("etaspy/space-time posterior, Iran", 695, target=2, r_seconds=235)
def _(_: int) -> Call:
    return real_fit("Iran")


@case("etaspy/space-time maximum, R's model of Iran", 695, target=2, r_seconds=235)
def _(_: int) -> Call:
    return partial(regional.iran_as_in_r, regional.load(SHARED, "Iran"))


@case("etaspy/space-time posterior, ComCat M2.5+", 53_725, target=30, once=True)
def _(_: int) -> Call:
    return real_fit("ComCat")


@case("etaspy/space-time posterior", 5000, 50_000, target=30)
def _(n: int) -> Call:
    return simulated_fit(n)


@case("etaspy/space-time posterior, a million events", 1_000_000, target=900, once=True)
def _(n: int) -> Call:
    return simulated_fit(n)

"""A plain space-time ETAS with known parameters, in a region across 180 degrees."""

from dataclasses import replace

import numpy as np
import pandas as pd

import etaspy
from etaspy.catalogue.study_region import Region

CORNERS = [(179.0, -21.0), (-179.0, -21.0), (-179.0, -20.0), (180.0, -19.0), (179.0, -19.0)]
REGION = Region.of(CORNERS)
M0 = 3.0
# Below M0 + 2 every event has the usual productivity.
MMAX = 4.9
TRUE = {"mu": 0.6, "K": 1.2, "alpha": 1.3, "c": 0.05, "p": 1.3, "b": 1.0}
TRUE |= {"D": 4.0, "gamma": 1.0, "q": 1.7}


def omori(start, end, theta=TRUE):
    """The integral of Omori's law between two lags."""
    c, p = theta["c"], theta["p"]
    return c * ((1 + start / c) ** (1 - p) - (1 + end / c) ** (1 - p)) / (p - 1)


def productivity(magnitudes, theta=TRUE):
    return theta["K"] * np.exp(theta["alpha"] * (np.asarray(magnitudes) - M0))


def squared_width(magnitudes, theta=TRUE):
    return theta["D"] * np.exp(theta["gamma"] * (np.asarray(magnitudes) - M0))


def kernel(squares, magnitudes, theta=TRUE):
    s = squared_width(magnitudes, theta)
    return (theta["q"] - 1) / (np.pi * s) * (1 + squares / s) ** -theta["q"]


def plain_catalogue(T2, seed, theta=TRUE):
    """Simulate one event at a time. ``parent`` is a row, and -1 for the background."""
    rng = np.random.default_rng(seed)
    n = rng.poisson(theta["mu"] * T2)
    events = [
        [t, x, y, -1] for t, x, y in zip(rng.uniform(0, T2, n), *REGION.sample(n, rng), strict=True)
    ]
    for row, event in enumerate(events):
        t, x, y, _ = event
        event.append(M0 + rng.exponential(1 / (np.log(10) * theta["b"])) % (MMAX - M0))
        for _ in range(rng.poisson(productivity(event[-1], theta) * omori(0, 1e99, theta))):
            lag = theta["c"] * (rng.random() ** (1 / (1 - theta["p"])) - 1)
            stretch = rng.random() ** (1 / (1 - theta["q"])) - 1
            r = np.sqrt(squared_width(event[-1], theta) * stretch)
            angle = rng.uniform(0, 2 * np.pi)
            if t + lag <= T2 and r < 2000:
                events.append([t + lag, x + r * np.cos(angle), y + r * np.sin(angle), row])
    table = pd.DataFrame(events, columns=["ts", "east", "north", "parent", "magnitudes"])
    lon, lat = REGION.from_km(table["east"], table["north"])
    return table.assign(lon=(lon + 180) % 360 - 180, lat=lat)


def plain_fit(events, T2, region=CORNERS, **options):
    options |= {"kernel": "classic", "background": "uniform", "completeness": None}
    return etaspy.Spatiotemporal_ETAS(
        events, M0, 0, T2, region, clean=False, origin="2020", ess=50, seed=1, **options
    )


def held_at(fit, *thetas):
    """Return the fit whose draws are these parameters, with no productivity of an event's own."""
    rows = np.array([[theta.get(name, 1.0) for name in fit.model.names] for theta in thetas])
    return replace(fit, model=replace(fit.model, anchor=rows[0]), draws=rows[None])

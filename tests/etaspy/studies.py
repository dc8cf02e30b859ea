"""Studies of accuracy against a known truth or a published score."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import etaspy
from etaspy.forecasting.counts import count_distribution
from etaspy.models.observations import observe
from etaspy.models.temporal.generic import GenericModel
from etaspy.models.temporal.generic_prior import GLOBAL_PRIOR

TUTORIAL_LINKS = {
    "mu": partial(etaspy.gamma_t, a=0.3, b=0.6),
    "K": partial(etaspy.unif_t, a=0, b=10),
    "alpha": partial(etaspy.unif_t, a=0, b=10),
    "c": partial(etaspy.unif_t, a=0, b=10),
    "p": partial(etaspy.unif_t, a=1, b=10),
}

INFORMATIVE_LINKS = {
    "mu": partial(etaspy.gamma_t, a=8, b=16),
    "K": partial(etaspy.loggaus_t, m=0, s=0.3),
    "alpha": partial(etaspy.unif_t, a=0.8, b=1.7),
    "c": partial(etaspy.loggaus_t, m=-3.3, s=0.3),
    "p": partial(etaspy.unif_t, a=1.1, b=1.6),
}

FITS: dict[str, dict[str, Any]] = {
    "plain": {"link_functions": {}, "completeness": None},
    "helmstetter": {"link_functions": {}},
}


def covers(fit: etaspy.PosteriorFit, truth: dict[str, float], level: float) -> pd.Series:
    bounds = fit.conf_int(1 - level).loc[list(truth)]
    return (bounds[0] <= pd.Series(truth)) & (pd.Series(truth) <= bounds[1])


def calibration(n: int = 1000) -> pd.Series:
    """Share of 90% intervals that hold the parameters drawn from the prior."""
    hits = []
    for rng in np.random.default_rng(0).spawn(n):
        truth = {name: link(rng.standard_normal()) for name, link in INFORMATIVE_LINKS.items()}
        events = etaspy.generate_temporal_ETAS_synthetic(truth, 2.3, 2.5, 0, 200, seed=rng)
        fit = etaspy.Temporal_ETAS(
            events, 2.5, 0, 200, INFORMATIVE_LINKS, completeness=None, seed=rng
        )
        hits.append(covers(fit, truth, 0.9))
    return pd.DataFrame(hits).mean()


def _detected(events: pd.DataFrame, truth: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Thin a complete catalogue from M3 by the logistic law of the gaps after events of M5."""
    large = events[events["magnitudes"] >= 5]
    lag = events["ts"].to_numpy()[:, None] - large["ts"].to_numpy()
    decades = np.log10(np.where(lag > 0, lag, np.inf))
    mc = (large["magnitudes"].to_numpy() - truth["G"] - 0.75 * decades).max(axis=1)
    chance = expit(2 * np.log(10) * truth["b"] * (events["magnitudes"] - mc))
    return events[rng.random(len(events)) < chance]


def generic_calibration(n: int = 400) -> pd.Series:
    """Shares of 90% intervals that hold the truth, a day after an M6 drawn from the prior.

    The forecast is of M4+ in the next week, and its interval is randomised to be exact.
    """
    shock = pd.DataFrame({"ts": [0.0], "magnitudes": [6.0]})
    at_the_shock = observe(shock, 3, 0, 0, delta_m=0, generic=True)
    model = GenericModel.of(at_the_shock, GLOBAL_PRIOR, gradual=True, beta=None)
    hits = []
    for rng in np.random.default_rng(0).spawn(n):
        theta = model.sample_prior(1, rng)
        truth = pd.Series(theta[0], model.names)
        rows = next(model.catalogue_simulator(theta, 8, 3, 10, 10**6).run(rng)).events
        events = pd.concat([shock, rows[["ts", "magnitudes"]]], ignore_index=True)
        seen = _detected(events[events["ts"] <= 1], truth, rng)
        fit = etaspy.Temporal_ETAS(seen, 3, 0, 1, delta_m=0, ess=500, seed=rng)
        counts = count_distribution(fit, [4], [7], 2000, seed=rng)
        came = len(events.query("ts > 1 and magnitudes >= 4"))
        level = rng.uniform(counts.at_least(came + 1).item(), counts.at_least(came).item())
        inside = covers(fit, truth.drop("productivity_1").to_dict(), 0.9)
        inside["forecast"] = 0.05 < level < 0.95
        hits.append(inside)
    return pd.DataFrame(hits).mean()


def thinned(truth: dict[str, float], rng: np.random.Generator) -> pd.DataFrame:
    """A year with an M7, less every event under Helmstetter's threshold after any M4.5."""
    shock = {"ts": [100], "magnitudes": [7]}
    events = etaspy.generate_temporal_ETAS_synthetic(
        truth, 2.3, 2.5, 0, 365, shock, "df", Mmax=7, seed=rng
    )
    large = events[events["magnitudes"] >= 4.5]
    lag = events["ts"].to_numpy()[:, None] - large["ts"].to_numpy()
    mc = large["magnitudes"].to_numpy() - 4.5 - 0.75 * np.log10(np.where(lag > 0, lag, np.inf))
    return events[events["magnitudes"] >= mc.max(axis=1)]


def incompleteness(n: int = 200) -> pd.DataFrame:
    """Mean estimate and coverage of 95% intervals, with and without allowing for the gap."""
    truth = {"mu": 0.5, "K": 1.5, "alpha": 2.0, "c": 0.01, "p": 1.2}
    rows = []
    for rng in np.random.default_rng(0).spawn(n):
        events = thinned(truth, rng)
        for name, options in FITS.items():
            fit = etaspy.Temporal_ETAS(events, 2.5, 0, 365, ess=500, seed=rng, **options)
            rows.append(fit.quantile(0.5)[list(truth)].rename(f"{name}: mean of medians"))
            rows.append(covers(fit, truth, 0.95).rename(f"{name}: coverage").astype(float))
    return pd.DataFrame(rows).groupby(level=0).mean().T.assign(truth=pd.Series(truth))


def sanjac(shared: Path) -> etaspy.HeldOutScore:
    """EarthquakeNPP's split: 2008 triggers, 2009-2015 is fitted, 2016-2017 is scored."""
    events = etaspy.read_catalogue(shared / "data/large_catalogs/sanjac_10.csv.gz")
    events["magnitudes"] = np.floor(events["magnitudes"] * 10 + 0.5) / 10
    box: dict[str, Any] = {"lon": (-117, -116), "lat": (33, 34)}
    events = etaspy.select_events(events, "2008", "2018", 1.0, origin="2009", **box)
    fit = etaspy.Temporal_ETAS(events, 1.0, 0, 2556, {}, completeness=None, seed=0)
    return etaspy.held_out_score(fit, events, events.attrs["T2"])

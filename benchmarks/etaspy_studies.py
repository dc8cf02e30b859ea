"""Accuracy studies of etaspy: ``python -m benchmarks.etaspy_studies NAME``."""

import argparse
import json
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import etaspy
from benchmarks.case import SHARED
from etaspy.arguments import PARAMETERS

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


def covers(fit: etaspy.PosteriorFit, truth: dict[str, float], level: float) -> pd.Series:
    bounds = fit.conf_int(1 - level)
    return (bounds["lower"] <= pd.Series(truth)) & (pd.Series(truth) <= bounds["upper"])


def calibration(n: int = 1000) -> pd.Series:
    """Share of 90% intervals that hold the parameters drawn from the prior."""
    hits = []
    for rng in np.random.default_rng(0).spawn(n):
        truth = {name: link(rng.standard_normal()) for name, link in INFORMATIVE_LINKS.items()}
        events = etaspy.generate_temporal_ETAS_synthetic(truth, 2.3, 2.5, 0, 200, seed=rng)
        fit = etaspy.Temporal_ETAS(events, 2.5, 0, 200, INFORMATIVE_LINKS, seed=rng)
        hits.append(covers(fit, truth, 0.9))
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
        for name, form in ("plain", None), ("helmstetter", "helmstetter"):
            fit = etaspy.Temporal_ETAS(events, 2.5, 0, 365, completeness=form, ess=500, seed=rng)
            rows.append(fit.quantile(0.5).rename(f"{name}: mean of medians"))
            rows.append(covers(fit, truth, 0.95).rename(f"{name}: coverage").astype(float))
    return pd.DataFrame(rows).groupby(level=0).mean().T.assign(truth=pd.Series(truth))


def recorded() -> pd.DataFrame:
    """Worst distances from R's fits, in its sd, and from the long chains, in standard errors."""
    folder, rows, levels = SHARED / "reference/etas", {}, np.array([[0.025], [0.5], [0.975]])
    for name in ("tutorial1", "tutorial2", "history", "laquila", "large"):
        r, exact = (json.loads((folder / f"{name}{e}.json").read_text()) for e in ("", "_exact"))
        data = (pd.read_csv(folder / f"{name}.csv"), r["M0"], r["T1"], r["T2"], TUTORIAL_LINKS)
        initial = {f"th_{key}": value for key, value in r["initial"]["internal"].items()}
        options = {"bru_max_iter": 70, "bru_initial": initial}
        ours, sd = (
            etaspy.Temporal_ETAS(*data, bru_opt=options, method="inlabru"),
            r["internal"]["sd"],
        )
        quantiles = np.array([exact["etas"][key]["quantiles"][::2] for key in PARAMETERS]).T
        sizes = np.array([exact["etas"][key]["ess"] for key in PARAMETERS])
        error = np.sqrt(levels * (1 - levels) * (1 / 2000 + 1 / sizes))
        fits = [etaspy.Temporal_ETAS(*data, seed=seed) for seed in range(10)]
        shares = np.array([(fit.marginals() < quantiles[:, None]).mean(axis=1) for fit in fits])
        rows[name] = {
            "inlabru mean": np.abs((ours.internal_mean - r["internal"]["mean"]) / sd).max(),
            "inlabru sd": np.abs(ours.internal_sd / sd - 1).max(),
            "exact rms": np.sqrt((((shares - levels) / error) ** 2).mean()),
            "exact worst": np.abs((shares - levels) / error).max(),
            "least ess": min(fit.ess.min() for fit in fits),
        }
    return pd.DataFrame(rows).T


def sanjac() -> etaspy.HeldOutScore:
    """EarthquakeNPP's split: 2008 triggers, 2009-2015 is fitted, 2016-2017 is scored."""
    events = etaspy.read_catalogue(SHARED / "data/large_catalogs/sanjac_10.csv.gz")
    events["magnitudes"] = np.floor(events["magnitudes"] * 10 + 0.5) / 10
    box: dict[str, Any] = {"lon": (-117, -116), "lat": (33, 34)}
    events = etaspy.select_events(events, "2008", "2018", 1.0, origin="2009", **box)
    fit = etaspy.Temporal_ETAS(events, 1.0, 0, 2556, seed=0)
    return etaspy.held_out_score(fit, events, events.attrs["T2"])


def laquila() -> dict[str, etaspy.Backtest]:
    """Daily forecasts for the 120 days from one minute after the mainshock."""
    events = etaspy.read_catalogue(SHARED / "data/horus_m2.5.csv.gz")
    events = etaspy.select_events(events, "2009", "2010", 2.5, lon=(10.5, 16), lat=(40.5, 45))
    start = events["ts"][events["magnitudes"].idxmax()] + 1 / 1440
    return {
        str(form): etaspy.backtest(events, 2.5, 0, start, 120, completeness=form, seed=0)
        for form in (None, "helmstetter")
    }


def main() -> None:
    studies: dict[str, Any] = {
        study.__name__: study for study in (calibration, incompleteness, recorded, sanjac, laquila)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    for category in etaspy.DataWarning, etaspy.IncompletenessWarning:
        warnings.simplefilter("ignore", category)
    result = studies[parser.parse_args().study]()
    print(result.to_string() if hasattr(result, "to_string") else result)


if __name__ == "__main__":
    main()

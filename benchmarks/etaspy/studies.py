"""Accuracy studies of etaspy: ``python -m benchmarks.etaspy.studies NAME``."""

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
from etaspy.forecasting.maps import space_model
from etaspy.models.spacetime.simulation import RegionCounter
from tests.etaspy import double_sum, placed_studies, regional
from tests.etaspy.sequences import read_sequences
from tests.etaspy.studies import (
    TUTORIAL_LINKS,
    calibration,
    generic_calibration,
    incompleteness,
    sanjac,
)


def recorded() -> pd.DataFrame:
    """Worst distances from R's fits, in its sd, and from the long chains, in standard errors."""
    folder = SHARED / "reference/etas"
    levels = np.array([[0.025], [0.5], [0.975]])
    rows = {}
    for name in ("tutorial1", "tutorial2", "history", "laquila", "large"):
        r, exact = (json.loads((folder / f"{name}{e}.json").read_text()) for e in ("", "_exact"))
        data = (pd.read_csv(folder / f"{name}.csv"), r["M0"], r["T1"], r["T2"], TUTORIAL_LINKS)
        initial = {f"th_{key}": value for key, value in r["initial"]["internal"].items()}
        options = {"bru_max_iter": 70, "bru_initial": initial}
        ours = etaspy.Temporal_ETAS(*data, bru_opt=options, method="inlabru")
        sd = r["internal"]["sd"]
        quantiles = np.array([exact["etas"][key]["quantiles"][::2] for key in PARAMETERS]).T
        sizes = np.array([exact["etas"][key]["ess"] for key in PARAMETERS])
        error = np.sqrt(levels * (1 - levels) * (1 / 2000 + 1 / sizes))
        fits = [etaspy.Temporal_ETAS(*data, completeness=None, seed=seed) for seed in range(10)]
        shares = np.array([(fit.marginals() < quantiles[:, None]).mean(axis=1) for fit in fits])
        rows[name] = {
            "inlabru mean": np.abs((ours.internal_mean - r["internal"]["mean"]) / sd).max(),
            "inlabru sd": np.abs(ours.internal_sd / sd - 1).max(),
            "exact rms": np.sqrt((((shares - levels) / error) ** 2).mean()),
            "exact worst": np.abs((shares - levels) / error).max(),
            "least ess": min(fit.ess.min() for fit in fits),
        }
    return pd.DataFrame(rows).T


def laquila() -> etaspy.Backtest:
    """Daily forecasts for the 120 days from one minute after the mainshock."""
    events = etaspy.read_catalogue(SHARED / "data/horus_m2.5.csv.gz")
    events = etaspy.select_events(events, "2009", "2010", 2.5, lon=(10.5, 16), lat=(40.5, 45))
    start = events["ts"][events["magnitudes"].idxmax()] + 1 / 1440
    return etaspy.backtest(events, 2.5, 0, start, 120, seed=0)


def held_out() -> pd.DataFrame:
    """Scores of the default space-time fit on the test years of EarthquakeNPP."""
    names = ("SanJac", "ComCat", "WHITE", "SCEDC_20", "SCEDC_30")
    return pd.DataFrame({name: regional.held_out(regional.load(SHARED, name)) for name in names}).T


def first_hour() -> pd.DataFrame:
    """The spatial test of the day from an hour after each mainshock, if that had ten events."""
    hour = 1 / 24
    rows = {}
    for sequence in read_sequences(SHARED / "data/aftershock_sequences"):
        facts = sequence.facts
        T1 = -min(facts["history_days"], 365)
        events = sequence.events.query(f"ts >= {T1}")
        if events["ts"].between(hour, hour + 1).sum() < 10:
            continue
        circle = (facts["lon"], facts["lat"]), facts["radius_km"]
        region = etaspy.aftershock_zone(events, *circle)
        fit = etaspy.Spatiotemporal_ETAS(events, facts["mc"], T1, hour, region, seed=1)
        test = etaspy.spatial_test(etaspy.forecast(fit, 1, 2000, seed=1), events)
        rows[facts["id"]] = {"M": facts["magnitude"], "share": test.delta2, "passed": test.passed}
    table = pd.DataFrame.from_dict(rows, "index")
    print(table["passed"].sum(), "of", len(table), "pass; the others:")
    return table[~table["passed"]]


def groups() -> pd.DataFrame:
    """A table's counts from M2 an hour after Ridgecrest, over those of listed catalogues."""
    fit = regional.an_hour_after_ridgecrest(SHARED)
    table = etaspy.forecast_table(fit, [2], n_cat=1000, seed=1).set_index("days")
    theta = fit.parameter_sets(1000, seed=1)
    listing = space_model(fit).catalogue_simulator(theta, 365, 2, 10, None)
    singly = RegionCounter(listing, table.index.to_numpy(), np.array([2.0]))
    counts = np.concatenate([batch.counts for batch in singly.run(np.random.default_rng(1))])
    quantiles = np.quantile(counts[:, :, 0], [0.025, 0.5, 0.975], axis=0).T
    return table[["lower", "median", "upper"]] / quantiles


def against_double_sum() -> pd.Series:
    """How far the plain sums would move the estimates for ComCat M3.8+, in posterior sd."""
    events, corners, M0, T1, T2, _ = regional.load(SHARED, "ComCat_38")
    fit = etaspy.Spatiotemporal_ETAS(events, M0, T1, T2, corners, seed=1)
    return pd.Series(double_sum.shifts(fit), list(fit.model.names))


def long_chain() -> pd.DataFrame:
    """The posterior for ten years of M4.2+ in the Mojave, against a chain on the plain sums."""
    events = regional.load(SHARED, "ComCat_38").events
    mojave = [(-117.2, 33.8), (-116, 33.8), (-116, 35), (-117.2, 35)]
    events = events[events["lon"].between(-117.5, -115.7) & events["lat"].between(33.5, 35.3)]
    fit = etaspy.Spatiotemporal_ETAS(
        events.query("ts > 2500"), 4.2, 3000, 6500, mojave, ess=4000, seed=1
    )
    print(fit.data.n_scored, "events")
    return placed_studies.long_chain(fit, 20_000)


def main() -> None:
    studies: dict[str, Any] = {
        "calibration": calibration,
        "generic-calibration": generic_calibration,
        "incompleteness": incompleteness,
        "recorded": recorded,
        "sanjac": partial(sanjac, SHARED),
        "laquila": laquila,
        "held-out": held_out,
        "first-hour": first_hour,
        "groups": groups,
        "iran": partial(regional.iran_beside_r, SHARED),
        "double-sum": against_double_sum,
        "long-chain": long_chain,
        "space-calibration": lambda: placed_studies.calibration().mean(),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    for category in etaspy.DataWarning, etaspy.IncompletenessWarning:
        warnings.simplefilter("ignore", category)
    result = studies[parser.parse_args().study]()
    print(result.to_string() if hasattr(result, "to_string") else result)


if __name__ == "__main__":
    main()

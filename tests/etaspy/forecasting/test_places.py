"""Simulated catalogues with places, against closed forms and the temporal simulator."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import etaspy
from tests.etaspy import placed
from tests.etaspy.forecasting.test_simulation import assert_counts_match
from tests.etaspy.placed import M0, MMAX, REGION, TRUE, held_at

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")


def everywhere(fit, days, n_cat):
    theta = fit.parameter_sets(n_cat, seed=1)
    simulator = fit.model.catalogue_simulator(theta, days, M0, MMAX, None).everywhere()
    (batch,) = simulator.run(np.random.default_rng(1))
    return batch.events.assign(cat_idx=np.repeat(np.arange(n_cat), batch.sizes)), theta


def test_known_events_have_their_daughters_under_each_draw(true_fit):
    """The two draws favour different events, so no one rate of candidates suits both."""
    thetas = [TRUE, TRUE | {"K": 0.02, "alpha": 2.6, "p": 1.05}]
    events, drawn = everywhere(held_at(true_fit, *thetas), 20, 8000)
    past = true_fit.data.frame()
    for theta in thetas:
        own = events[(drawn[events["cat_idx"], 1] == theta["K"]) & (events["gen"] == 0)]
        counts = own["known_parent"].value_counts().reindex(past.index, fill_value=0)
        ages = 500 - past["ts"].to_numpy()
        each = placed.productivity(past["magnitudes"], theta) * placed.omori(ages, ages + 20, theta)
        assert_counts_match(counts.to_numpy(), 4000 * each)


def test_daughters_follow_their_parents_kernels(true_fit, placed_events):
    events, _ = everywhere(true_fit, 20, 1500)
    known = placed_events.query("ts <= 500")
    for column, table in ("parent", events), ("known_parent", known):
        daughters = events[events[column] >= 0]
        parents = table.iloc[daughters[column]].set_axis(daughters.index)
        offsets = np.subtract(*(REGION.to_km(e["lon"], e["lat"]) for e in (daughters, parents)))
        stretch = (offsets**2).sum(axis=0) / placed.squared_width(parents["magnitudes"])
        start = np.maximum(500 - parents["ts"], 0)
        lags = placed.omori(start, daughters["ts"] - parents["ts"])
        for uniform in (
            (1 + stretch) ** (1 - TRUE["q"]),
            np.arctan2(*offsets) / (2 * np.pi) % 1,
            lags / placed.omori(start, 520 - parents["ts"]),
        ):
            assert len(uniform) > 1000
            assert stats.kstest(uniform, "uniform").pvalue > 0.001
    background = events.query("gen == 1")
    assert REGION.contains(background["lon"], background["lat"]).all()
    assert len(background) == pytest.approx(18_000, abs=4 * 18_000**0.5)


def test_counts_over_the_plane_are_those_of_the_temporal_simulator(true_fit):
    theta = TRUE | {"K": 2.6}
    events, _ = everywhere(held_at(true_fit, theta), 10, 4000)
    past = true_fit.data.frame()
    five = dict(list(theta.items())[:5])
    arguments = (five, 4000, np.log(10), M0, 500, 510, past)
    temporal = etaspy.Temporal_ETAS_forecast(*arguments, Mmax=MMAX, seed=2)
    assert events["gen"].max() > 6
    assert stats.ks_2samp(np.bincount(events["cat_idx"]), temporal.counts).pvalue > 0.001


def test_a_forecast_lists_the_region_in_order_with_parents(true_fit):
    wide = held_at(true_fit, TRUE | {"D": 2000})
    result = etaspy.forecast(wide, 20, 300, Mmax=MMAX, seed=1)
    events = result.fore_df
    assert REGION.contains(events["lon"], events["lat"]).all()
    assert events["lon"].between(-180, 180).all()
    assert (events["lon"] < 0).any()
    assert events.equals(events.sort_values(["cat_idx", "ts"]))
    assert result.count(M0).tolist() == result.counts.tolist()
    daughters = events.query("parent >= 0")
    parents = events.loc[daughters["parent"]].set_axis(daughters.index)
    assert (daughters["cat_idx"] == parents["cat_idx"]).all()
    assert (daughters["gen"] == parents["gen"].clip(1) + 1).all()
    assert len(events.query("gen >= 2 and parent < 0")) > 10  # those of events outside

    large = result.above(3.5)
    assert large.counts.tolist() == result.count(3.5).tolist()
    kept = large.fore_df.query("parent >= 0")
    assert (large.fore_df["cat_idx"][kept["parent"]].to_numpy() == kept["cat_idx"]).all()


def test_the_table_counts_what_is_listed(placed_fit):
    table = etaspy.forecast_table(placed_fit, [3, 4], [0.5, 5], 4000, seed=1)
    events = etaspy.forecast(placed_fit, 5, 4000, seed=2).fore_df
    for row in table.itertuples():
        chosen = events.query(f"ts <= 200 + {row.days} and magnitudes >= {row.magnitude}")
        counts = np.bincount(chosen["cat_idx"], minlength=4000)
        assert row.probability == pytest.approx(np.mean(counts > 0), abs=4 * (0.5 / 4000) ** 0.5)
        assert row.median == pytest.approx(np.median(counts), abs=1)


def test_events_below_M0_follow_the_law_and_trigger_nothing(true_fit):
    theta = true_fit.parameter_sets(1500)
    simulator = true_fit.model.catalogue_simulator(theta, 10, M0 - 1, MMAX, None).everywhere()
    events = pd.concat([batch.events for batch in simulator.run(np.random.default_rng(1))])
    usual, _ = everywhere(true_fit, 10, 1500)
    assert np.sum(events["magnitudes"] >= M0) == pytest.approx(len(usual), rel=0.06)
    assert np.mean(events["magnitudes"] >= M0) == pytest.approx(0.099, abs=0.004)


def test_the_limit_does_not_move_the_quantiles_below_it(true_fit):
    fit = held_at(true_fit, TRUE | {"K": 2.6, "D": 1e-3})
    free = etaspy.forecast(fit, 10, 3000, Mmax=MMAX, seed=1).fore_df
    with pytest.warns(etaspy.RunawayWarning):
        cut = etaspy.forecast(fit, 10, 3000, Mmax=MMAX, max_events=20, seed=2)
    assert cut.counts.max() == 20
    assert 0.1 < cut.truncated.mean() < 0.9
    # The time of the 20th event has the same law, so a cut catalogue is exact up to there.
    twentieth = [each.groupby("cat_idx")["ts"].nth(19) for each in (free, cut.fore_df)]
    assert stats.ks_2samp(*twentieth).pvalue > 0.001
    assert len(twentieth[0]) == pytest.approx(len(twentieth[1]), rel=0.15)


def test_a_runaway_is_stopped_and_said(true_fit):
    fit = held_at(true_fit, TRUE | {"K": 30})
    with pytest.warns(etaspy.RunawayWarning, match="runs away"):
        table = etaspy.forecast_table(fit, [3], [1e-4, 30], 10, max_events=1000, seed=1)
    assert table["note"].tolist() == ["", "runaway"]
    with pytest.raises(etaspy.RunawayError, match="no rate to map"):
        etaspy.forecast_map(fit, 30, cell=1)
    with pytest.raises(ValueError, match="the limit is 10,000,000"):
        etaspy.forecast(held_at(true_fit, TRUE | {"mu": 1e9}))


def test_a_lone_mainshock_does_not_run_away_in_a_year():
    shock = {"ts": [0.0], "magnitudes": [6.5], "x": [0.0], "y": [0.0]}
    square = [(-100, -100), (100, -100), (100, 100), (-100, 100)]
    fit = etaspy.Spatiotemporal_ETAS(shock, 4, 0, 0, square, ess=200, seed=1)
    result = etaspy.forecast(fit, 365, 2000, seed=1)
    assert not result.truncated.any()
    temporal = etaspy.forecast(etaspy.Temporal_ETAS(shock, 4, 0, 0, seed=1), 365, 2000, seed=1)
    assert 0.5 < np.median(result.counts) / np.median(temporal.counts) < 1.5
    first = result.fore_df.query("gen == 0")
    assert 2 < np.median(np.hypot(first["x"], first["y"])) < 30  # an M6.5 is about 20 km long
    with pytest.raises(ValueError, match="in km"):
        result.to_csep("unwritten.csv", origin="2020")


def test_an_advanced_fit_forecasts_as_one_given_the_same_events(true_fit, placed_events):
    doubled = pd.concat([placed_events.query("520 < ts < 540").head(1), placed_events])
    later = etaspy.advance(true_fit, placed_events, 600, clean=False)
    direct = held_at(placed.plain_fit(placed_events, 600), TRUE)
    pd.testing.assert_frame_equal(later.data.frame(), direct.data.frame())
    ours = etaspy.forecast(later, 0.5, 5000, Mmax=MMAX, seed=1)
    theirs = etaspy.forecast(direct, 0.5, 5000, Mmax=MMAX, seed=2)
    assert (
        stats.ks_2samp(ours.fore_df["known_parent"], theirs.fore_df["known_parent"]).pvalue > 0.001
    )
    assert (ours.T1, ours.T2) == (600, 600.5)
    assert ours.origin == theirs.origin
    with pytest.warns(etaspy.DataWarning):
        mended = etaspy.advance(true_fit, doubled, 600).data.frame()
    assert not mended["ts"].duplicated().any()
    assert doubled["lon"].iloc[mended.index].tolist() == mended["lon"].tolist()
    with pytest.raises(ValueError, match="must also hold the fitted events"):
        etaspy.advance(true_fit, placed_events.query("ts > 500"), 600)
    with pytest.raises(ValueError, match="at least 500"):
        etaspy.advance(true_fit, placed_events, 400)


def test_a_great_distant_event_leaves_the_local_counts_alone(true_fit, placed_events):
    """Its daughters outnumber all others, and differ ten thousandfold between the two draws."""
    local = pd.DataFrame({"ts": [499.9], "magnitudes": 4.9, "lon": 179.5, "lat": -20.0})
    distant = local.assign(magnitudes=8.5, lon=150.0)
    theta = TRUE | {"mu": 1e-9, "q": 3.0}
    counts = []
    for shocks in [local], [local, distant]:
        fit = etaspy.advance(true_fit, pd.concat([placed_events, *shocks]), 500, clean=False)
        fit = held_at(fit, theta | {"K": 0.02, "alpha": 2.4}, theta | {"K": 5, "alpha": 0.2})
        counts.append(etaspy.forecast(fit, 1, 2000, Mmax=MMAX, seed=len(shocks)).counts)
    assert stats.ks_2samp(*counts).pvalue > 0.001


def test_the_likelihood_expects_as_many_events_as_are_simulated(placed_fit):
    """Here productivity depends on the nearest earlier event, which is seldom just the parent."""
    values = dict(zip(placed_fit.model.names, placed_fit.model.anchor, strict=True))
    values |= {"G": 30, "mu": 3, "K_isolated": -6, "K_sparse": 0, "K_flat": 5, "K": 1}
    fit = held_at(placed_fit, values)
    theta = fit.parameter_sets(1)
    theta[:, 1] *= 0.95 / fit.model.branching_ratio(theta, 365)
    simulator = fit.model.catalogue_simulator(theta, 300, M0, 10, None).everywhere()
    past = fit.data.frame()
    totals = np.zeros(2)
    for rng in np.random.default_rng(1).spawn(4):
        events = next(simulator.run(rng)).events
        # Large events have a random productivity, so the test stops at the first of the largest.
        end = np.min(events["ts"][events["magnitudes"] > 6.5].to_numpy(), initial=500)
        model = fit.model_on(pd.concat([past, events[past.columns]]), 200, end)
        totals += model.data.n_scored, model.intensity(theta[0]).integral
    assert totals[0] == pytest.approx(totals[1], abs=4 * totals[1] ** 0.5)

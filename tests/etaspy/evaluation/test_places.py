"""Declustering, scores, residuals and backtests, against plain sums and a known truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import etaspy
from tests.etaspy import placed
from tests.etaspy.placed import M0, REGION, TRUE

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")


def pair_rates(targets, events):
    """The rate per day over the plane, and per day and km², that each event adds at each target."""
    lag, dx, dy = (
        targets[name].to_numpy()[:, None] - events[name].to_numpy()
        for name in ("ts", "east", "north")
    )
    decay = (lag > 0) * (1 + np.abs(lag) / TRUE["c"]) ** -TRUE["p"]
    in_time = placed.productivity(events["magnitudes"]) * decay
    return in_time, in_time * placed.kernel(dx**2 + dy**2, events["magnitudes"])


def test_parents_are_those_of_the_double_sum_and_are_calibrated(true_fit, placed_events):
    events = placed_events.query("ts <= 500")
    table = etaspy.likely_parents(true_fit)
    targets = events.iloc[table.index]
    assert len(targets) == REGION.contains(events["lon"], events["lat"]).sum() < len(events)
    _, pairs = pair_rates(targets, events)
    rates = TRUE["mu"] / REGION.area + pairs.sum(axis=1)
    assert_allclose(table["background"], TRUE["mu"] / REGION.area / rates, atol=0.02)
    assert_allclose(table["parent_probability"], pairs.max(axis=1) / rates, atol=0.02)
    clear = pairs.max(axis=1) / rates > 0.05
    assert (table["parent"] == pairs.argmax(axis=1))[clear].all()
    assert table["parent"].iloc[0] == -1

    named = np.where(table["parent"] < 0, -2, events.index[table["parent"]])
    truths = {"parent_probability": named == targets["parent"], "background": targets["parent"] < 0}
    for column, truth in truths.items():
        chances = table[column].to_numpy()
        assert abs(truth.sum() - chances.sum()) < 4 * np.sqrt(chances @ (1 - chances))


def test_declustering_keeps_the_background_and_leaves_a_poisson_process(true_fit, placed_events):
    kept = etaspy.decluster(true_fit, seed=1)
    events = placed_events.query("ts <= 500")
    assert np.mean(events["parent"].iloc[kept.index] < 0) > 0.85
    assert len(kept) == pytest.approx(np.sum(events["parent"] < 0), rel=0.08)
    waits = [np.diff(np.sort(table["ts"])) for table in (kept, events)]
    declustered, clustered = (
        stats.binomtest(np.sum(each < each.mean() / 10), len(each), 1 - np.exp(-0.1)).pvalue
        for each in waits
    )
    assert clustered < 0.001 < declustered  # by the number of short waits
    assert not kept.equals(etaspy.decluster(true_fit, seed=2))


def test_held_out_scores_are_the_plain_sums(true_fit, placed_events):
    events = placed_events.query("ts <= 700")
    targets = events[(events["ts"] > 500) & REGION.contains(events["lon"], events["lat"])]
    # The share of each kernel in the region, from its quantiles of distance in each direction.
    levels = (np.arange(400) + 0.5) / 400
    widths = placed.squared_width(events["magnitudes"])[:, None]
    r = np.sqrt(widths * (levels ** (1 / (1 - TRUE["q"])) - 1))
    angles = np.arange(400) * np.pi * (3 - 5**0.5)
    x, y = (events[name].to_numpy()[:, None] for name in ("east", "north"))
    shares = REGION.contains_km(x + r * np.cos(angles), y + r * np.sin(angles)).mean(axis=1)
    in_time, in_space = pair_rates(targets, events)
    rates = TRUE["mu"] + in_time @ shares
    lags = placed.omori(np.maximum(500 - events["ts"], 0), 700 - events["ts"])
    integral = 200 * TRUE["mu"] + placed.productivity(events["magnitudes"]) * lags @ shares

    score = etaspy.held_out_score(true_fit, placed_events, 700)
    assert score.n == len(targets)
    assert score.temporal == pytest.approx((np.log(rates).sum() - integral) / score.n, abs=0.01)
    densities = TRUE["mu"] / REGION.area + in_space.sum(axis=1)
    assert score.spatial == pytest.approx(np.log(densities / rates).mean(), abs=0.01)
    expected = etaspy.spatial_residuals(true_fit, placed_events, 700).table["expected"]
    assert expected.sum() == pytest.approx(integral, rel=0.01)


def test_residuals_pass_the_truth_and_find_a_swarm(true_fit, placed_events):
    for checked in (
        etaspy.spatial_residuals(true_fit, cell=0.25),
        etaspy.spatial_residuals(true_fit, placed_events, 1000, 0.25),
    ):
        assert checked.degrees > 30
        assert checked.p_value > 0.001
        assert 0.7 < checked.table["residual"].std() < 1.3
    swarm = pd.DataFrame({"ts": np.arange(505, 1000, 10), "magnitudes": M0, "lat": -20.6})
    swarm["lon"] = np.linspace(-179.45, -179.3, len(swarm))
    checked = etaspy.spatial_residuals(true_fit, pd.concat([placed_events, swarm]), 1000, 0.25)
    worst = checked.table.loc[checked.table["residual"].idxmax()]
    assert worst[["lon", "lat"]].tolist() == [-179.375, -20.625]
    assert checked.p_value < 0.001
    with pytest.raises(ValueError, match="both total_data and T2"):
        etaspy.spatial_residuals(true_fit, placed_events)


def test_a_backtest_in_space_counts_the_region_and_passes_the_truth(placed_events):
    model = {"region": placed.CORNERS, "kernel": "classic", "background": "uniform"}
    options = {"refit": 15, "cell": 0.25, "n_cat": 3000, "ess": 50, "clean": False, "seed": 1}
    result = etaspy.backtest(placed_events, M0, 0, 400, 30, 10, **model, **options)
    inside = placed_events[REGION.contains(placed_events["lon"], placed_events["lat"])]
    counts, _ = np.histogram(inside["ts"], np.arange(400, 701, 10))
    assert result.table["observed"].tolist() == counts.tolist()
    assert result.passed.index.tolist() == ["number", "spatial", "magnitude"]
    assert result.passed.min() >= 0.8  # 24 of 30 or fewer has a chance of 0.3% at a true 95%
    for test in "spatial", "magnitude":
        assert stats.kstest(result.table[f"{test}_delta"], "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": 0.1}, "cell needs region="),
        ({"region": placed.CORNERS, "link_functions": {}}, "without region"),
        ({"refit": 0}, "refit must be a whole number"),
    ],
)
def test_a_backtest_ignores_no_option(placed_events, options, message):
    with pytest.raises(ValueError, match=message):
        etaspy.backtest(placed_events, M0, 0, 400, 1, **options)


def test_a_temporal_backtest_sees_new_events_between_its_fits(calm_events):
    shock = pd.DataFrame({"ts": [501.99], "magnitudes": [7.0]})
    events = pd.concat([calm_events, shock])
    medians = etaspy.backtest(events, 2.5, 0, 500, 3, refit=3, ess=50, seed=1).table["median"]
    assert medians[2] > 10 * max(medians[0], medians[1], 1)


def test_the_users_own_rows_come_back(placed_events):
    events = placed_events.query("ts <= 100").sample(frac=1, random_state=1).rename("ev{}".format)
    fit = placed.held_at(placed.plain_fit(events, 100), TRUE)
    plain = etaspy.likely_parents(fit).iloc[1:]
    own = etaspy.likely_parents(fit, events).iloc[1:]
    assert own["east"].equals(events["east"][own.index])
    assert own["parent"].tolist() == events.index[plain["parent"]].tolist()
    kept = etaspy.decluster(fit, events, seed=1)
    assert kept.index.tolist() == events.index[etaspy.decluster(fit, seed=1).index].tolist()
    with pytest.raises(ValueError, match="the table that was fitted"):
        etaspy.decluster(fit, events.sort_values("ts"))

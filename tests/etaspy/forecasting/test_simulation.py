import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import etaspy
from tests.etaspy.support import BETA, CALM, TRUTH, plain_integral, simulate

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.RunawayWarning")


@pytest.mark.parametrize("p", [0.8, 1.0, 1.25, 4.0])
def test_rescaled_times_are_a_poisson_process(p):
    theta = CALM | {"p": p, "K": 0.2 if p <= 1 else 1 if p < 2 else 12}
    known = pd.DataFrame({"ts": [-3, -0.1, 200], "magnitudes": [7, 6.5, 6]})
    events = simulate(theta, 600, Ht=known)
    everything = pd.concat([known[:2], events])
    ts, sizes = (
        everything["ts"].to_numpy(),
        np.exp(1.4 * (everything["magnitudes"].to_numpy() - 2.5)),
    )
    drawn = events.query("gen >= 0")
    tau = [plain_integral(list(theta.values()), 0, t, ts, sizes) for t in drawn["ts"]]
    assert stats.kstest(np.diff(tau, prepend=0), "expon").pvalue > 0.001
    assert abs(len(tau) - tau[-1]) < 4 * len(tau) ** 0.5
    assert stats.kstest(drawn["magnitudes"], "expon", (2.5, 1 / 2.3)).pvalue > 0.001


def test_generations_have_the_codes_and_layout_of_r():
    known = {"ts": [-1, 50, 400], "magnitudes": [6, 6, 7]}  # R fails on an event after T2
    parts = etaspy.generate_temporal_ETAS_synthetic(CALM, 2.3, 2.5, 0, 100, known, seed=1)
    codes = [sorted(set(part["gen"])) for part in parts]
    assert codes == [[-1], [0, 1], *([gen] for gen in range(2, len(parts)))]
    assert parts[0]["ts"].tolist() == [50]
    flat = pd.concat(parts).sort_values("ts", ignore_index=True)
    pd.testing.assert_frame_equal(flat, simulate(T2=100, Ht=known))


def test_an_imposed_event_is_never_lost():
    quiet = TRUTH | {"mu": 0.01}
    catalogues = [simulate(quiet, 10, seed, {"ts": [5], "magnitudes": [3]}) for seed in range(20)]
    assert all((events["gen"] == -1).sum() == 1 for events in catalogues)
    assert min(map(len, catalogues)) == 1


@pytest.mark.parametrize("alpha", [2.0, -0.5])
def test_daughters_of_a_long_history_fall_in_the_window_at_the_right_rate(alpha):
    past = simulate(T2=300, Ht={"ts": [293], "magnitudes": [6.5]})
    theta = CALM | {"mu": 0, "K": 0.2 if alpha > 0 else 3, "alpha": alpha}
    ts, sizes = past["ts"].to_numpy(), np.exp(alpha * (past["magnitudes"].to_numpy() - 2.5))
    grid = np.linspace(300, 305, 400)
    curve = np.array([plain_integral(list(theta.values()), 300, t, ts, sizes) for t in grid])
    ensemble = etaspy.Temporal_ETAS_forecast(theta, 3000, 2.3, 2.5, 300, 305, past, seed=1)
    many = theta | {"K": 3000 * theta["K"]}
    direct = etaspy.sample_temporal_ETAS_generation(many, 2.3, past, 2.5, 300, 305, seed=1)
    for times in ensemble.fore_df.query("gen == 0")["ts"], direct["ts"]:
        assert abs(len(times) - 3000 * curve[-1]) < 4 * (3000 * curve[-1]) ** 0.5
        assert stats.kstest(np.interp(times, grid, curve / curve[-1]), "uniform").pvalue > 0.001


def test_forecasts_after_laquila(shared):
    events = pd.read_csv(shared("reference/etas/laquila.csv"))
    faults = json.loads(shared("reference/etas/faults.json").read_text())
    for case in faults["history_daughters"]["cases"]:
        T1, T2 = case["T1"], case["T2"]
        past = events[events["ts"] < T1]
        result = etaspy.Temporal_ETAS_forecast(TRUTH, 2000, BETA, 2.5, T1, T2, past, seed=1)
        first = case["first_generation"]["analytic"]
        assert abs((result.fore_df["gen"] == 0).sum() / 2000 - first) < 4 * (first / 2000) ** 0.5
        right = case["total_count_quantiles"]["correct_simulator_4000"][1:4]
        assert np.quantile(result.counts, [0.25, 0.5, 0.75]) == pytest.approx(right, 0.02, 1)


def test_a_runaway_is_an_error_that_gives_the_branching_ratio():
    shock = {"ts": [1], "magnitudes": [9.5]}
    with pytest.raises(etaspy.RunawayError, match=r"branching ratio is 1\.34"):
        etaspy.generate_temporal_ETAS_synthetic(TRUTH, BETA, 2.5, 0, 365, shock, max_events=10_000)


def test_cut_and_empty_catalogues_count():
    samples = pd.DataFrame([CALM | {"mu": 0}, CALM | {"mu": 5, "K": 500}])
    with pytest.warns(etaspy.RunawayWarning, match="50 of 100"):
        result = etaspy.Temporal_ETAS_forecast(samples, 100, 2.3, 2.5, 0, 9, None, max_events=300)
    assert sorted(result.counts) == [0] * 50 + [300] * 50
    assert result.truncated.tolist() == (result.counts == 300).tolist()
    assert result.count(2.5).tolist() == result.counts.tolist()


def test_the_limit_does_not_move_the_quantiles_below_it():
    arguments = (CALM | {"K": 2}, 4000, 2.3, 2.5, 0, 20, None)
    free = etaspy.Temporal_ETAS_forecast(*arguments, seed=1).counts
    limited = etaspy.Temporal_ETAS_forecast(*arguments, max_events=30, seed=2).counts
    assert 0.1 < np.mean(limited == 30) < 0.5
    assert stats.ks_2samp(np.minimum(free, 30), limited).pvalue > 0.001


def test_events_of_ht_inside_a_forecast_are_imposed():
    known = {"ts": [0, 0.5], "magnitudes": [4, 5]}
    result = etaspy.Temporal_ETAS_forecast(CALM, 20, 2.3, 2.5, 0, 1, known, seed=1)
    assert result.fore_df.query("gen == -1")["ts"].tolist() == [0.5] * 20
    assert result.count(2.5).tolist() == result.counts.tolist()


def test_magnitudes_stop_at_the_largest():
    for values in (
        etaspy.sample_GR_magnitudes(5000, 1, 2.5, Mmax=4, seed=1),
        etaspy.generate_temporal_ETAS_synthetic(CALM, 1, 2.5, 0, 2000, None, "df", Mmax=4, seed=1)[
            "magnitudes"
        ],
    ):
        assert values.max() <= 4
        assert stats.kstest(values, "truncexpon", (1.5, 2.5)).pvalue > 0.001
    assert set(etaspy.sample_GR_magnitudes(500, 1, 2.45, Mmax=2.7, delta_m=0.1)) == {2.5, 2.6, 2.7}


def test_injection_events():
    events = etaspy.sample_temporal_injection_events(500, 2, 3, 2.3, 1, T_i=5, T2=11, seed=1)
    assert len(events) == pytest.approx(3000 * (1 - np.exp(-2)), abs=4 * 51)
    assert stats.kstest(events["ts"], "truncexpon", (2, 5, 3)).pvalue > 0.001
    assert etaspy.sample_temporal_injection_events(beta_p=2, M0=1, T_i=5, T2=4).empty


def test_limits_are_refused_at_once():
    with pytest.raises(ValueError, match="limit"):
        etaspy.sample_GR_magnitudes(10**12, 2.3, 2.5)
    with pytest.raises(ValueError, match="limit"):
        etaspy.Temporal_ETAS_forecast(CALM, 10**12, 2.3, 2.5, 0, 1, None)
    with pytest.raises(etaspy.RunawayError):
        etaspy.sample_temporal_ETAS_generation(CALM | {"K": 1e15}, 2.3, [[0, 3]], 2.5, 0, 1)


def assert_counts_match(counts, expected):
    """Pearson's test of Poisson counts, with the rare ones pooled."""
    rare = expected < 5
    counts = np.r_[counts[~rare], counts[rare].sum()]
    expected = np.r_[expected[~rare], expected[rare].sum() + 1e-9]
    assert stats.chi2.sf(((counts - expected) ** 2 / expected).sum(), len(counts)) > 0.001


def omori_shares(lags, lengths, c=CALM["c"], p=CALM["p"]):
    """The integral of Omori's law from each lag over each length."""
    return c * ((1 + lags / c) ** (1 - p) - (1 + (lags + lengths) / c) ** (1 - p)) / (p - 1)


def test_each_known_event_is_the_parent_of_as_many_as_it_should_be():
    past = simulate(T2=300, Ht={"ts": [293], "magnitudes": [5]}).sample(frac=1, random_state=1)
    events = etaspy.Temporal_ETAS_forecast(CALM, 20_000, 2.3, 2.5, 300, 305, past, seed=1).fore_df
    assert ((events["known_parent"] >= 0) == (events["gen"] == 0)).all()
    counts = np.bincount(events.query("gen == 0")["known_parent"], minlength=len(past))
    sizes = np.exp(CALM["alpha"] * (past["magnitudes"].to_numpy() - 2.5))
    assert_counts_match(counts, 20_000 * sizes * omori_shares(300 - past["ts"].to_numpy(), 5))


def test_simulated_parents_have_daughters_by_their_size_and_omoris_law():
    known = {"ts": [2.0], "magnitudes": [4.0]}  # imposed, so that the rows are sorted again
    events = etaspy.Temporal_ETAS_forecast(CALM, 2000, 2.3, 2.5, 0, 9, known, seed=1).fore_df
    daughters = events.query("parent >= 0")
    parents = events.loc[daughters["parent"]].set_axis(daughters.index)
    assert len(daughters) == (events["gen"] >= 2).sum()
    assert (daughters["cat_idx"] == parents["cat_idx"]).all()
    assert (daughters["gen"] == parents["gen"].clip(1) + 1).all()
    shares = omori_shares(0, daughters["ts"] - parents["ts"]) / omori_shares(0, 9 - parents["ts"])
    assert stats.kstest(shares, "uniform").pvalue > 0.001
    drawn = events.query("gen >= 0")
    expected = np.exp(CALM["alpha"] * (drawn["magnitudes"] - 2.5)) * omori_shares(
        0, 9 - drawn["ts"]
    )
    by_size = np.bincount((4 * drawn["magnitudes"]).astype(int), expected)
    counts = np.bincount((4 * parents["magnitudes"]).astype(int), minlength=len(by_size))
    assert_counts_match(counts, by_size)


@pytest.mark.parametrize("layout", ["df", "list"])
def test_a_synthetic_catalogue_names_parents_in_either_layout(layout):
    arguments = (CALM, 2.3, 2.5, 0, 100, {"ts": [50, -1], "magnitudes": [6, 6]}, layout)
    events = etaspy.generate_temporal_ETAS_synthetic(*arguments, parents=True, seed=1)
    events = pd.concat(events) if layout == "list" else events
    daughters = events.query("gen >= 2")
    parents = events.loc[daughters["parent"]].set_axis(daughters.index)
    assert (daughters["gen"] == parents["gen"].clip(1) + 1).all()
    assert (daughters["ts"] > parents["ts"]).all()
    assert events.query("gen == 0 and ts < 50")["known_parent"].unique().tolist() == [1]
    assert events.query("gen == 0 and ts > 50")["known_parent"].median() == 0


@pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")
def test_a_fits_parents_include_its_own_productivities_and_missed_events():
    past = simulate(T2=30.2, Ht=[[30, 6], [29, 5]], Mmax=5).sample(frac=1, random_state=1)
    fit = etaspy.Temporal_ETAS(past, 2.5, 0, 30.2, ess=50, seed=1)
    draws = fit.parameter_sets(50, seed=1)
    theta = draws[[draws[:, fit.model.names.index("G")].argmin()]]  # the one that misses most
    process = fit.model.process(theta)
    _, K, alpha, c, p = theta[0, :5]
    sizes = np.exp(alpha * (fit.data.magnitudes - fit.M0))
    sizes[fit.model.own_events] *= process.factors[0]
    missed = fit.model.detection.missed_productivity(process)[0]
    missed = missed[fit.model.detection.states(fit.data.ts)]
    assert missed.sum() > 0.005 * sizes.sum()
    simulator = fit.model.catalogue_simulator(np.repeat(theta, 5000, axis=0), 1, fit.M0, 3, None)
    events = pd.concat([batch.events for batch in simulator.run(np.random.default_rng(1))])
    counts = np.bincount(events.query("gen == 0")["known_parent"], minlength=len(past))
    expected = 5000 * K * (sizes + missed) * omori_shares(30.2 - fit.data.ts, 1, c, p)
    assert_counts_match(counts[fit.data.rows], expected)

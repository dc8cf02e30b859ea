from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import etaspy
from etaspy.models.spacetime.sources import Sources
from tests.etaspy import double_sum, placed, placed_studies, regional

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.DataWarning")

BOX = [(-60, -60), (60, -60), (60, 60), (-60, 60)]
PLAIN = {"kernel": "classic", "background": "uniform"}


def sequence(n=250, seed=1):
    """An M6.8 whose rupture runs 40 km north-east, and which hides its first small aftershocks."""
    rng = np.random.default_rng(seed)
    ts = np.sort(10 ** rng.uniform(-3, 1, n))
    along = rng.uniform(0, 28, n)
    places = along + rng.normal(0, 0.7, (2, n))
    magnitudes = 3 + rng.exponential(1 / np.log(10), n) % 2.4
    events = pd.DataFrame({"ts": ts, "magnitudes": magnitudes, "x": places[0], "y": places[1]})
    events = events[events["magnitudes"] > 6.8 - 5 - 0.75 * np.log10(ts)]
    others = {"ts": [-30, -9, 0], "magnitudes": [3.4, 4.1, 6.8], "x": [5, 70, 0], "y": [-40, 3, 0]}
    return pd.concat([pd.DataFrame(others), events], ignore_index=True)


@pytest.fixture(scope="module")
def sequence_fit():
    return etaspy.Spatiotemporal_ETAS(sequence(), 3, -20, 10, BOX, seed=1)


def test_the_fast_likelihood_moves_no_estimate_from_that_of_the_double_sum(sequence_fit):
    assert sequence_fit.converged
    assert np.abs(double_sum.shifts(sequence_fit)).max() < 0.1


def test_the_fast_likelihood_holds_across_the_posterior(sequence_fit):
    model = sequence_fit.model
    theta = sequence_fit.parameter_sets(10, seed=0)
    maps = double_sum.adaptive_maps(model)
    plain = [double_sum.log_likelihood(model, row, maps) for row in theta]
    np.testing.assert_allclose(model.likelihood(theta), plain, atol=0.3)


def test_rates_and_their_integrals_are_the_plain_ones_under_a_threshold(placed_events):
    events = placed_events.query("ts <= 500")
    threshold = {"ts": [100, 250], "mc": [3.4, 3.0]}
    fit = etaspy.Spatiotemporal_ETAS(
        events, 3, 50, 500, placed.CORNERS, completeness=threshold, ess=50, seed=1
    )
    model = fit.model
    intensity = model.intensity(model.anchor)
    plain = double_sum.densities(model, model.anchor, double_sum.adaptive_maps(model))
    np.testing.assert_allclose(intensity.density, plain, rtol=0.02)
    ends = [model.layout.points[200, 0], 500]
    expected = [double_sum.expected_count(model, model.anchor, end) for end in ends]
    np.testing.assert_allclose(intensity.transformed_times()[[200, -1]], expected, rtol=2e-3)
    assert intensity.integral == pytest.approx(expected[1], rel=2e-3)
    assert intensity.integral == pytest.approx(fit.data.n_scored, rel=0.05)


def test_a_large_events_daughters_follow_its_rupture(sequence_fit):
    model = sequence_fit.model
    sources = model.history.take(model.history.excess > 3)
    kernels = model.process(model.anchor[None]).triggering(sources, np.zeros(len(sources), int))
    daughters = kernels.daughters(10.0, 11.0)

    def density(x, y):
        return daughters @ kernels.density(x - sources.x, y - sources.y)

    # All three are as far from the epicentre.
    assert density(20, 20) > 20 * max(density(-20, -20), density(20, -20))


def test_a_forecast_traces_the_rupture_with_every_aftershock_so_far():
    """Only the last 9 of 15 show that the rupture runs 60 km north."""
    north = np.r_[0, np.linspace(-3, 3, 6), np.linspace(20, 60, 9)]
    events = {"ts": np.arange(16) / 400, "magnitudes": np.r_[7.2, np.full(15, 4.0)]}
    events |= {"x": np.zeros(16), "y": north}
    square = [(-100, -100), (100, -100), (100, 100), (-100, 100)]
    fit = etaspy.Spatiotemporal_ETAS(events, 4, 0, 0.04, square, ess=50, seed=1)
    daughters = etaspy.forecast(fit, 1, 200, seed=1).fore_df.query("known_parent == 0")
    assert (daughters["y"] > 15).mean() > 0.35


@pytest.mark.parametrize(("east", "doubted"), [(200.0, True), (2000.0, False)])
def test_only_a_great_event_nearby_is_doubted_for_lack_of_aftershocks(east, doubted):
    giant = pd.DataFrame({"ts": [-15.0], "magnitudes": 9.0, "x": east, "y": 0.0})
    fit = etaspy.Spatiotemporal_ETAS(
        pd.concat([giant, sequence(60)]), 3, -20, 10, BOX, ess=50, seed=1
    )
    assert any("M9" in note for note in fit.notes) == doubted


def test_no_event_is_explained_by_what_came_after_it(sequence_fit):
    whole = sequence_fit.model_on(sequence(), 0, 10)
    early = replace(
        sequence_fit.model,
        surroundings=replace(sequence_fit.model.surroundings, events=np.empty((0, 4))),
    )
    early = replace(early, data=sequence_fit.model_on(sequence(), 0, 0.03).data)
    assert 6 < early.data.n_scored < 54
    plain = [double_sum.densities(m, m.anchor, m.layout.maps) for m in (early, whole)]
    np.testing.assert_allclose(plain[0], plain[1][: len(plain[0])], rtol=1e-3)


def test_no_place_is_supercritical_under_the_prior(sequence_fit):
    model = sequence_fit.model
    rng = np.random.default_rng(2)
    for row in model.sample_prior(20, rng):
        process = model.process(row[None])
        edges = np.linspace(0, 7, 701)
        chances = -np.diff(process.law.survival(edges))[0]
        zeros = np.zeros(700)
        sources = Sources.plain(zeros, zeros, zeros, edges[1:] - 0.005)
        features = np.tile([rng.uniform(-4, 4), rng.random(), 0, 0, 0, 0], (700, 1))
        daughters = process.triggering(replace(sources, features=features)).daughters(0.0, 365.0)
        assert chances @ daughters[:, 0] < 1


def test_a_sequence_without_its_mainshock_is_not_taken_for_background():
    events = sequence(600).query("0.02 < ts <= 2")
    fit = etaspy.Spatiotemporal_ETAS(events, 3, 0.02, 2, BOX, ess=50, seed=1)
    assert fit.params["mu"] * 2 < 0.02 * len(events)


def test_a_largest_magnitude_changes_no_kernel(sequence_fit):
    model = sequence_fit.model
    process = model.process(sequence_fit.parameter_sets(3, seed=0))
    rows = np.array([2, 0])
    capped = process.up_to(5).take(rows).triggering(model.history)
    np.testing.assert_allclose(capped, process.take(rows).triggering(model.history))


def test_a_lone_mainshock_has_the_temporal_prior():
    shock = {"ts": [0.0], "magnitudes": [6.5], "x": [0.0], "y": [0.0]}
    fit = etaspy.Spatiotemporal_ETAS(shock, 3, 0, 0, BOX, regime="stable", ess=2000, seed=1)
    temporal = etaspy.Temporal_ETAS(shock, 3, 0, 0, regime="stable", seed=2)
    assert fit.branching_ratio == pytest.approx(temporal.branching_ratio, abs=0.04)
    shared = ["mu", "alpha", "p", "b", "G"]
    np.testing.assert_allclose(fit.quantile(0.5)[shared], temporal.quantile(0.5)[shared], rtol=0.1)


def test_the_maximum_is_that_of_the_double_sum_and_holds_the_truth(placed_events):
    fit = etaspy.fit_mle(placed_events, 3, 100, 1000, region=placed.CORNERS, **PLAIN)
    assert (~fit.data.inside).any()
    names = [name for name in placed.TRUE if name != "b"]
    assert ((fit.params - pd.Series(placed.TRUE)) / fit.bse)[names].abs().max() < 3
    model = fit.model

    def plain(shift):
        parameters = fit.params.to_numpy() + shift * fit.bse.to_numpy()
        return double_sum.log_likelihood(model, parameters, model.layout.maps)

    zero = np.zeros(len(model.names))
    assert plain(zero) == pytest.approx(fit.llf, abs=0.2)
    scale = np.maximum(fit.bse, 1e-9)
    correlation = fit.covariance / np.outer(scale, scale)
    assert np.abs(correlation @ optimize.approx_fprime(zero, plain, 1e-5)).max() < 0.1


@pytest.mark.parametrize("step", [0.05, None])
def test_rounded_or_repeated_epicentres_leave_the_width_near_the_truth(placed_events, step):
    events = placed_events.query("ts <= 500").copy()
    if step:
        events[["lon", "lat"]] = (events[["lon", "lat"]] / step).round() * step
    else:  # an agency gives every third aftershock its parent's place
        copied = events[events["parent"] >= 0].iloc[::3]
        events.loc[copied.index, ["lon", "lat"]] = events.loc[
            copied["parent"], ["lon", "lat"]
        ].values
    fit = etaspy.fit_mle(events, 3, 0, 500, region=placed.CORNERS, **PLAIN)
    assert fit.converged

    def median_distance(theta):
        return np.sqrt(theta["D"] * (2 ** (1 / (theta["q"] - 1)) - 1))

    assert 0.5 < median_distance(fit.params) / median_distance(placed.TRUE) < 2


@pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")
def test_the_maximum_without_background_needs_a_parent_for_every_event():
    options = {"region": BOX, "fixed": {"mu": 0}, **PLAIN}
    events = sequence(60).query("ts >= 0")
    fit = etaspy.fit_mle(events, 3, 0, 10, **options)
    assert fit.model.intensity(fit.params.to_numpy()).integral == pytest.approx(
        len(events) - 1, rel=0.02
    )
    with pytest.raises(ValueError, match="each event needs an earlier one"):
        etaspy.fit_mle(events, 3, -1, 10, **options)


def test_a_slightly_incomplete_catalogue_keeps_its_events_and_its_b():
    rng = np.random.default_rng(3)
    columns = rng.uniform((0, -60, -60), (1000, 60, 60), (2500, 3)).T
    events = pd.DataFrame(dict(zip(("ts", "x", "y"), columns, strict=True)))
    events["magnitudes"] = 3 + rng.exponential(1 / np.log(10), 2500)
    events = events[(events["magnitudes"] > 3.3) | (rng.random(2500) < 0.5)]
    with pytest.warns(etaspy.IncompletenessWarning, match="lacks some of its events below 3"):
        fit = etaspy.Spatiotemporal_ETAS(events, 3, 0, 1000, BOX, ess=50, seed=1, **PLAIN)
    assert fit.data.n_scored == len(events)
    assert fit.b_value == pytest.approx(1, abs=0.08)  # all the events would give 0.8
    assert fit.params["mu"] == pytest.approx(2.5, rel=0.12)
    with pytest.warns(etaspy.IncompletenessWarning, match="M0 was raised from 2.5"):
        etaspy.Spatiotemporal_ETAS(events, 2.5, 0, 500, BOX, ess=50, seed=1, **PLAIN)


def test_a_large_event_far_away_hides_nothing_and_is_no_mainshock():
    far = pd.DataFrame({"ts": [5.0], "magnitudes": [8.0], "x": [3000.0], "y": [0.0]})
    fit = etaspy.Spatiotemporal_ETAS(
        pd.concat([sequence(40), far]), 3, -20, 10, BOX, ess=50, seed=1
    )
    assert fit.mainshock.magnitude == 6.8
    before, after = fit.model.detection.states(np.array([4.999, 5.001]))
    assert before == after


def test_the_order_of_rows_and_the_workers_change_nothing(sequence_fit):
    shuffled = sequence().sample(frac=1, random_state=0)
    again = etaspy.Spatiotemporal_ETAS(shuffled, 3, -20, 10, BOX, seed=1, n_jobs=2)
    np.testing.assert_allclose(again.draws, sequence_fit.draws)


def test_a_saved_fit_has_the_same_likelihood_and_forecast(sequence_fit, tmp_path):
    sequence_fit.save(tmp_path / "fit.npz")
    loaded = etaspy.load_fit(tmp_path / "fit.npz")
    assert str(loaded) == str(sequence_fit)
    theta = loaded.parameter_sets(3, seed=0)
    likelihoods = [fit.model.log_likelihood(theta) for fit in (loaded, sequence_fit)]
    np.testing.assert_allclose(*likelihoods)
    forecasts = [etaspy.forecast(fit, 5, 20, seed=1).fore_df for fit in (loaded, sequence_fit)]
    pd.testing.assert_frame_equal(*forecasts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "classic"}, "give region= too"),
        ({"region": BOX, "kernel": "round"}, "kernel"),
        ({"region": BOX, "fixed": {"q": 1}}, "q in fixed must be above 1"),
        ({"region": BOX, "fixed": {"mu": 0}}, "no background to map"),
        ({"region": BOX, "fixed": {"tau": 5}, **PLAIN}, "tau"),
        ({"region": BOX, "fixed": {"b": 1.1}, "beta_p": 2}, "both hold the slope"),
    ],
)
@pytest.mark.filterwarnings("ignore::etaspy.IncompletenessWarning")
def test_no_option_of_the_maximum_is_ignored(options, message):
    with pytest.raises(ValueError, match=message):
        etaspy.fit_mle(sequence(), 3, -20, 10, **options)


@pytest.mark.filterwarnings("ignore::etaspy.IncompletenessWarning")
def test_the_model_of_r_gives_its_fit_of_iran(shared):
    table = regional.iran_beside_r(shared("reference").parent)
    assert table["errors"].abs().max() < 0.1
    ours, theirs, _ = table.loc["log-likelihood"]
    assert ours == pytest.approx(theirs, abs=0.1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::etaspy.IncompletenessWarning")
@pytest.mark.parametrize(
    ("name", "n", "temporal", "spatial"),
    [("SanJac", 4399, 1.14, -5.16), ("ComCat", 21881, 1.44, -8.57), ("WHITE", 24080, 2.03, -4.13)],
)
def test_held_out_scores_pass_the_published_ones(shared, name, n, temporal, spatial):
    score = regional.held_out(regional.load(shared("reference").parent, name))
    assert score["n"] == n
    assert score["temporal"] > temporal
    assert score["spatial"] > spatial


@pytest.mark.slow
def test_intervals_cover():
    covered = placed_studies.calibration(60, seed=1).drop(columns=["converged", "events"])
    assert 0.87 < covered.to_numpy().mean() < 0.93

"""The generic model against plain sums and quadrature, and against its own simulations."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit

import etaspy
from etaspy.magnitudes.gutenberg_richter import GutenbergRichter
from etaspy.models.mainshocks import large_events, mainshock
from etaspy.models.observations import observe
from etaspy.models.temporal.generic import GenericModel
from etaspy.models.temporal.generic_prior import GLOBAL_PRIOR
from etaspy.models.temporal.regimes import REGIMES
from tests.etaspy.support import CALM, DATA, plain_integral, plain_rate, simulate

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.DataWarning")
LONE = {"ts": [0], "magnitudes": [6.5]}


def model_of(events, M0, T1, T2, gradual=True):
    return GenericModel.of(observe(events, M0, T1, T2, generic=True), GLOBAL_PRIOR, gradual, None)


@pytest.fixture(scope="module")
def sequence():
    return simulate(T2=30, Ht={"ts": [10, 10.5], "magnitudes": [6.5, 5.5]})


def test_the_likelihood_of_a_complete_catalogue_is_the_double_sum(sequence):
    model = model_of(sequence, 2.5, 2, 30, gradual=False)
    ts, excess = sequence["ts"].to_numpy(), sequence["magnitudes"].to_numpy() - 2.5
    own = [np.flatnonzero(ts == event.ts)[0] for event in model.large]
    assert len(own) >= 2
    thetas = model.sample_prior(20, np.random.default_rng(1))
    for theta, ours in zip(thetas, model.log_likelihood(thetas), strict=True):
        productivity = np.exp(theta[2] * excess)
        productivity[own] *= theta[6:]
        log_rates = np.log(plain_rate(theta[:5], ts[ts > 2], ts, productivity)).sum()
        integral = plain_integral(theta[:5], 2, 30, ts, productivity)
        sizes = stats.expon(scale=1 / (theta[5] * np.log(10))).logpdf(excess[(ts > 2) & (ts != 10)])
        assert ours == pytest.approx(log_rates - integral + sizes.sum(), abs=1e-4 * (integral + 99))


def test_gradual_detection_against_quadrature():
    """With one parent and no other triggering, the formula can be integrated as it stands."""
    ts = np.r_[0, np.geomspace(2e-3, 3, 60)]
    excess = np.r_[4, np.random.default_rng(1).uniform(0.3, 1.9, 60)]
    model = model_of({"ts": ts, "magnitudes": 2.5 + excess}, 2.5, 0, 4)
    beta = np.log(10)

    def plain(G):
        def listed(t, x):
            gap = 4 - G - 0.75 * np.log10(t)
            rate = 0.5 + 3000 * (1 + t / 0.01) ** -1.1
            return rate * beta * np.exp(-beta * x) * expit(2 * beta * (x - gap))

        t = np.geomspace(1e-7, 4, 3000)
        x = np.linspace(0, 9, 1500)
        total = np.trapezoid(np.trapezoid(listed(t[:, None], x), x), t)
        return np.log(listed(ts[1:], excess[1:])).sum() - total, total

    for G in 3.3, 4.0, 5.5:
        theta = np.array([[0.5, 3e-9, 0, 0.01, 1.1, 1, G, 1e12]])
        value, total = plain(G)
        assert model.terms(theta)[1][0] == pytest.approx(total, rel=0.01)
        # The gap falls in steps of 0.2, which moves each event's term a little either way.
        assert model.log_likelihood(theta)[0] == pytest.approx(value, abs=1.5)


@pytest.mark.parametrize("alpha", [1.0, 2.3, 2.8])
def test_mean_productivity_of_the_tapered_law(alpha):
    def survival(x):
        return np.exp(-2.3 * x + 10 ** (1.5 * (3 - 7.5)) - 10 ** (1.5 * (3 + x - 7.5)))

    by_parts = 1 + alpha * quad(lambda x: np.exp(alpha * x) * survival(x), 0, 7)[0]
    law = GutenbergRichter(2.3, 3, corner=7.5)
    assert law.mean_productivity(alpha) == pytest.approx(by_parts, rel=0.02)


def test_simulated_magnitudes_taper():
    fit = etaspy.Temporal_ETAS({"ts": [0], "magnitudes": [7.4]}, 6.05, 0, 0, beta_p=2, seed=1)
    sizes = etaspy.forecast(fit, 30, 40_000, seed=1).fore_df["magnitudes"]
    for m in 6.5, 7.5, 8.0, 8.3:
        expected = len(sizes) * np.exp(-2 * (m - 6.1) + 10**-2.85 - 10 ** (1.5 * (m - 8)))
        assert abs((sizes >= m - 1e-6).sum() - expected) < 4 * expected**0.5
    assert sizes.max() < 8.9


@pytest.mark.parametrize("M0", [0, 3, 6])
def test_the_prior_is_subcritical(M0):
    model = model_of(LONE, M0, 0, 1)
    ratios = model.branching_ratio(model.sample_prior(5000, np.random.default_rng(1)), 365)
    assert 0.9 < ratios.max() < 1


def test_without_data_the_posterior_is_the_prior():
    fit = etaspy.Temporal_ETAS(LONE, 3, 0, 0, seed=1)
    prior = fit.model.sample_prior(50_000, np.random.default_rng(2))
    levels = np.array([0.05, 0.5, 0.95])[:, None]
    shares = (fit.marginals() < np.quantile(prior, levels[:, 0], axis=0)[:, None]).mean(axis=1)
    assert np.abs((shares - levels) / np.sqrt(levels * (1 - levels) / 2000)).max() < 4


def test_the_sampler_against_importance_sampling_from_the_prior():
    ts = [0, 0.003, 0.01, 0.02, 0.021, 0.03, 0.2, 0.9]
    events = {"ts": ts, "magnitudes": [5.8, 4, 3.4, 5.2, 3.6, 3.1, 3, 3.3]}
    fit = etaspy.Temporal_ETAS(events, 3, -5, 1, seed=1)
    prior = fit.model.sample_prior(150_000, np.random.default_rng(2))
    weights = np.exp(fit.model.log_likelihood(prior))
    levels = np.array([0.05, 0.5, 0.95])
    quantiles = np.quantile(prior, levels, axis=0, weights=weights, method="inverted_cdf")
    shares = (fit.marginals() < quantiles[:, None]).mean(axis=1).T
    variance = levels * (1 - levels) * (1 / 2000 + weights @ weights / weights.sum() ** 2)
    assert np.abs((shares - levels) / np.sqrt(variance)).max() < 4


def test_a_lone_mainshock_is_forecast_alike_from_any_M0():
    # A median of a few events jumps, so it takes many draws to settle.
    fits = [etaspy.Temporal_ETAS(LONE, M0, 0, 0.001, ess=30_000, seed=1) for M0 in (2, 4.5)]
    low, high = (
        etaspy.forecast_table(fit, [4.5], [7], 100_000, seed=1)["median"][0] for fit in fits
    )
    assert 0.5 <= low / high <= 2


def test_the_data_take_over():
    truth = CALM | {"mu": 5, "K": 2.0, "alpha": 1.0, "c": 0.05, "p": 1.4}
    events = etaspy.generate_temporal_ETAS_synthetic(truth, 2.6, 2.5, 0, 1500, format="df", seed=1)
    fit = etaspy.Temporal_ETAS(events, 2.5, 0, 1500, ess=200, seed=1)
    # The truth lies far from the centre of the prior.
    for name, value in (truth | {"b": 2.6 / np.log(10)}).items():
        assert abs(fit.params[name] - value) < 4 * fit.bse[name]
    without_prior = etaspy.fit_mle(events, 2.5, 0, 1500)
    assert ((fit.params - without_prior.params).abs() / without_prior.bse).max() < 2
    assert (fit.bse / without_prior.bse).max() < 1.5


def test_a_few_busy_days_of_a_region_show_their_background():
    events = simulate(CALM | {"mu": 200}, T2=3)
    low, high = etaspy.Temporal_ETAS(events, 2.5, 0, 3, ess=200, seed=1).conf_int(0.002).loc["mu"]
    assert 50 < low < 200 < high


def test_a_regime_moves_the_forecast_its_way():
    def week(regime):
        fit = etaspy.Temporal_ETAS(LONE, 3, 0, 0, regime=regime, ess=500, seed=1)
        return etaspy.forecast_table(fit, [3], [7], 4000, seed=1)["median"][0]

    assert 1.5 * week("oceanic") < week(None) < week("cal_hydrothermal") / 1.5
    assert all(abs(regime.contrast()) < 2.5 for regime in REGIMES.values())


@pytest.mark.parametrize(
    ("ts", "magnitudes", "expected"),
    [
        ([-2, 0, 0.5], [6.4, 7.1, 5], 7.1),
        ([-30, 0], [6, 5.4], 6),
        ([-2000, 0], [7.3, 5.5], 5.5),
        ([-180, 0], [7, 4.5], 7),
    ],
)
def test_the_mainshock_is_that_of_the_present_sequence(ts, magnitudes, expected):
    data = observe({"ts": ts, "magnitudes": magnitudes}, 3, -3000, 1)
    assert mainshock(data).magnitude == expected == large_events(data)[0].magnitude


def test_a_saved_fit_is_the_same_model(sequence, tmp_path):
    fit = etaspy.Temporal_ETAS(sequence, 2.5, 0, 30, regime="stable", origin="2020", ess=50, seed=1)
    fit.save(tmp_path / "fit")
    loaded = etaspy.load_fit(tmp_path / "fit")
    assert loaded.summary() == fit.summary()
    assert loaded.model.prior == fit.model.prior
    assert etaspy.forecast_table(loaded, seed=1).equals(etaspy.forecast_table(fit, seed=1))


def test_a_fit_of_format_1_stays_the_model_of_r():
    fit = etaspy.load_fit(DATA / "fit_v1.npz")
    with np.load(DATA / "fit_v1.npz") as stored:
        np.testing.assert_array_equal(fit.draws, stored["draws"])
    assert fit.model.names == ("mu", "K", "alpha", "c", "p")
    theta = fit.parameter_sets(3, seed=1)
    plain = etaspy.log_likelihood(theta, fit.data.frame(), fit.M0, fit.data.T1, fit.data.T2)
    np.testing.assert_allclose(fit.model.log_likelihood(theta), plain)

"""Predicting, simulating and saving counts, proportions and densities."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats

import ngmepy as ng

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
links = sm.families.links
SERIES = "y ~ x + f(t, model='ar1', name='w')"


def survey(family, n=150, seed=1):
    """Return a series with a covariate, whose response is of the `family`."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"t": np.arange(n) // 3, "x": rng.normal(size=n)})
    eta = 0.5 + 0.5 * data.x + np.sin(data.t / 3)
    mu = np.exp(eta)
    p = special.expit(eta)
    draws = {
        "poisson": lambda: rng.poisson(mu),
        "nbinom2": lambda: rng.poisson(mu * rng.gamma(2, 0.5, n)),
        "binomial": lambda: rng.binomial(1, p),
        "Gamma(link='log')": lambda: mu * rng.gamma(3, 1 / 3, n),
        "beta": lambda: rng.beta(8 * p, 8 * (1 - p)),
        "tweedie": lambda: rng.gamma(rng.poisson(2 * mu**0.5), mu**0.5 / 2),
        "delta_gamma": lambda: rng.binomial(1, p) * mu * rng.gamma(3, 1 / 3, n),
    }
    return data.assign(y=draws[family]())


FAMILIES = ["poisson", "nbinom2", "binomial", "Gamma(link='log')", "beta", "tweedie"]


@pytest.fixture(scope="module", params=FAMILIES)
def fit(request):
    return ng.ngme(SERIES, survey(request.param), request.param)


@pytest.mark.parametrize(
    ("family", "of", "theirs"),
    [
        ("poisson", "poisson", sm.families.Poisson()),
        ("binomial", "binomial", sm.families.Binomial()),
        ("binomial(link='cloglog')", "binomial", sm.families.Binomial(links.CLogLog())),
        ("poisson(link='sqrt')", "poisson", sm.families.Poisson(links.Sqrt())),
    ],
)
@pytest.mark.filterwarnings("ignore:The Sqrt link")
def test_the_delta_method_is_that_of_a_glm(family, of, theirs):
    data = survey(of)
    new = pd.DataFrame({"x": [-1.0, 0.5, 2.0]})
    exact = smf.glm("y ~ x", data, family=theirs).fit(method="newton").get_prediction(new)
    found = ng.ngme("y ~ x", data, family).predict(data=new, type="expected", wald=True, q=0.025)
    np.testing.assert_allclose(found.mean, exact.predicted_mean, rtol=1e-3)
    np.testing.assert_allclose(found.sd, exact.se_mean, rtol=5e-3)
    np.testing.assert_allclose(found[0.025], exact.conf_int()[:, 0], rtol=5e-3)


def test_the_quantiles_of_a_decreasing_link_are_in_order():
    y = np.random.default_rng(1).gamma(3, 2, 200)
    inverse, log = (
        ng.ngme("y ~ 1", {"y": y}, f"Gamma(link='{link}')").predict(type="expected").to_frame()
        for link in ("inverse", "log")
    )
    np.testing.assert_allclose(inverse.drop(columns="sd"), log.drop(columns="sd"), rtol=0.005)
    np.testing.assert_allclose(inverse.sd, log.sd, rtol=0.02)


def test_joint_draws_have_the_law_that_predict_summarises(fit):
    exact = fit.predict(type="expected", q=0.8)
    means = fit.simulate(1500, seed=1, m_noise=False).to_numpy()
    assert abs((means.mean(axis=1) - exact.mean) / exact.sd).max() < 0.15
    assert (means < exact[0.8][:, None]).mean() == pytest.approx(0.8, abs=0.015)
    assert np.median(means.std(axis=1) / exact.sd) == pytest.approx(1, abs=0.03)
    responses = fit.simulate(1500, seed=2).to_numpy()
    by_row = fit.predict(type="response", seed=3)
    np.testing.assert_allclose(by_row.mean, exact.mean)
    assert np.median(responses.std(axis=1) / by_row.sd) == pytest.approx(1, abs=0.03)
    assert responses.mean() == pytest.approx(fit.y.mean(), rel=0.06)


def test_every_family_survives_saving(fit, tmp_path):
    fit.save(tmp_path / "fit")
    loaded = ng.load(tmp_path / "fit")
    assert loaded.summary() == fit.summary() and repr(loaded) == repr(fit)
    new = {"data": {"t": [3, 60], "x": [0.0, 1.0]}, "type": "response", "seed": 1}
    pd.testing.assert_frame_equal(loaded.predict(**new).to_frame(), fit.predict(**new).to_frame())


def test_a_new_count_has_the_negative_binomial_predictive_law():
    fit = ng.ngme("y ~ offset(log(e))", {"y": [9, 11], "e": [1.0, 3.0]}, "poisson")
    levels = [0.1, 0.9]
    found = fit.predict(data={"e": [2.2]}, type="response", q=levels, sampling_size=40_000, seed=1)
    exact = stats.nbinom(20, 4 / 6.2)
    assert [found[p][0] for p in levels] == exact.ppf(levels).tolist()
    assert found.mode[0] == exact.pmf(np.arange(40)).argmax()
    assert (found.mean[0], found.sd[0]) == pytest.approx((exact.mean(), exact.std()), rel=0.02)


def test_an_offset_can_be_replaced():
    fit = ng.ngme("y ~ offset(log(e))", {"y": [9, 11], "e": [1.0, 3.0]}, "poisson")
    np.testing.assert_allclose(fit.fittedvalues, [5, 15], rtol=1e-4)
    np.testing.assert_allclose(fit.resid, [4, -4], rtol=1e-3)
    np.testing.assert_allclose(fit.predict(type="expected", offset=0).mean, 5, rtol=1e-4)
    cells = {"k": np.log([2.0, 4.0])}
    np.testing.assert_allclose(
        fit.predict(None, cells, "expected", offset="k").mean, [10, 20], 1e-4
    )
    with pytest.raises(ng.FormulaError, match="offset=0"):
        fit.predict(data=cells)


def test_a_new_binomial_response_needs_its_trials():
    fit = ng.ngme("cbind(s, f) ~ 1", {"s": [300, 500], "f": [700, 500]}, "binomial")
    new = {"data": {"n": [4, 100]}, "type": "response"}
    with pytest.raises(ValueError, match="give trials="):
        fit.predict(**new)
    found = fit.predict(**new, trials="n", seed=1)
    np.testing.assert_allclose(
        found.sd, np.sqrt(0.24 / np.array([4, 100]) + 0.24 / 2000), rtol=0.05
    )
    with pytest.raises(ValueError, match="whole numbers"):
        fit.predict(**new, trials=2.5)
    with pytest.raises(ValueError, match="trials is for"):
        fit.predict(data={"n": [4]}, trials=4)


def test_parts_of_the_predictor_add_up(fit):
    parts = [fit.predict(type=part).mean for part in ("fe", "w", ["fe", "w"], "lp")]
    np.testing.assert_allclose(parts[2:], [parts[0] + parts[1]] * 2, atol=1e-5)


def test_the_delta_method_of_a_gaussian_fit_adds_the_slopes_of_its_mean():
    data = survey("Gamma(link='log')", 60)
    fit = ng.ngme(SERIES, data)

    def kriged(params):
        a, b, rho, sigma, noise = params
        signal = (
            sigma**2 / (1 - rho**2) * rho ** abs(data.t.to_numpy() - data.t.to_numpy()[:, None])
        )
        trend = a + b * data.x.to_numpy()
        return trend + signal @ np.linalg.solve(signal + noise**2 * np.eye(60), data.y - trend)

    steps = 1e-5 * np.eye(5)
    J = np.array([kriged(fit.params + step) - kriged(fit.params - step) for step in steps]) / 2e-5
    variance = fit.predict(conditional=True).sd ** 2 + (J * (fit.cov_params().values @ J)).sum(
        axis=0
    )
    np.testing.assert_allclose(fit.predict(wald=True).sd, np.sqrt(variance), rtol=2e-3)


def test_the_mean_of_a_new_level_among_few_stays_within_its_interval():
    g = np.repeat(np.arange(3), 6)
    fit = ng.ngme(
        "y ~ (1 | g)", {"g": g, "y": np.array([1, 8, 40])[g] + np.arange(18) % 2}, "poisson"
    )
    for kind in "expected", "response":
        found = fit.predict(pd.DataFrame({"g": [9]}), type=kind, seed=1)
        assert found.median[0] < found.mean[0] < found[0.95][0]
        assert found.sd[0] < 10 * found.mean[0]
    population = fit.predict(type=["fe", "expected"], conditional=True).mean
    np.testing.assert_allclose(population, np.exp(fit.feff.iloc[0]))
    new = fit.predict(pd.DataFrame({"g": [9]}), type=["fe", "expected"], conditional=True)
    np.testing.assert_allclose(new.mean, population[0])

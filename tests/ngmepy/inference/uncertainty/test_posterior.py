"""Default predictions and intervals, against closed forms, grids and simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats

import ngmepy as ng
from ngmepy.inference.uncertainty.gibbs_chain import GibbsChain
from ngmepy.model.system import System
from tests.ngmepy import coverage, zoo
from tests.ngmepy.scipy_nig import scipy_nig

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
HALF_CHI2 = stats.chi2.ppf(0.95, 1) / 2


def regression(n):
    rng = np.random.default_rng(n)
    return pd.DataFrame({"x": rng.normal(size=n), "y": rng.normal(size=n)})


def groups(count, sd, seed):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(count), 5)
    return pd.DataFrame({"g": g, "y": rng.normal(0, sd, count)[g] + rng.normal(size=len(g))})


def anova_likelihood(data, between, within):
    """Return the restricted log-likelihood of balanced groups of 5, from the sums of squares."""
    means = data.groupby("g").y.transform("mean")
    count = data.g.nunique()
    total = within**2 + 5 * between**2
    inner = 4 * count * np.log(within**2) + ((data.y - means) ** 2).sum() / within**2
    outer = (count - 1) * np.log(total) + ((means - data.y.mean()) ** 2).sum() / total
    return -(inner + outer) / 2


@pytest.mark.parametrize("n", [6, 12, 30, 90, 500])
def test_a_linear_model_has_students_intervals(n):
    data = regression(n)
    fit = ng.ngme("y ~ x", data)
    exact = smf.ols("y ~ x", data).fit()
    new = pd.DataFrame({"x": [0.0, 4.0]})
    for kind in "lp", "response":
        found = fit.predict(data=new, type=kind, q=0.975)
        low, high = exact.get_prediction(new).conf_int(obs=kind == "response").T
        np.testing.assert_allclose(found.mean, (low + high) / 2, atol=1e-8)
        np.testing.assert_allclose(found[0.975] - found.mean, (high - low) / 2, rtol=0.02)
    np.testing.assert_allclose(np.diff(fit.conf_int()[:2]), np.diff(exact.conf_int()), rtol=0.02)


def test_conditional_takes_the_estimates_as_known():
    fit = ng.ngme("y ~ x", regression(12))
    assert not fit.predict(conditional=True).sd.any()
    found = fit.predict(type="response", conditional=True)
    np.testing.assert_allclose(found.sd, fit.params["noise.sigma"])
    draws = fit.simulate(3, seed=1, m_noise=False, conditional=True)
    np.testing.assert_allclose(draws.T, [found.mean] * 3)


@pytest.mark.parametrize(("count", "sd"), [(5, 0.0), (5, 2.0), (12, 0.3), (12, 1.0), (25, 0.0)])
def test_the_interval_of_a_variance_component_is_the_profile_of_anova(count, sd):
    data = groups(count, sd, seed=count)

    def profile(between):
        def cost(within):
            return -anova_likelihood(data, between, within)

        return -optimize.minimize_scalar(cost, bounds=(0.1, 10)).fun

    top = -optimize.minimize_scalar(lambda x: -profile(x), bounds=(0, 20)).fun
    low, high = ng.ngme("y ~ f(g, model='iid')", data).conf_int().loc["field1.sigma"]
    assert top - profile(high) == pytest.approx(HALF_CHI2, abs=0.1)
    if top - profile(0) < HALF_CHI2:
        assert low == 0
    else:
        assert top - profile(low) == pytest.approx(HALF_CHI2, abs=0.1)


@pytest.mark.parametrize(("count", "sd"), [(6, 0.0), (6, 1.5), (15, 0.5)])
def test_a_new_groups_mean_has_the_posterior_found_on_a_grid(count, sd):
    data = groups(count, sd, seed=1)
    x, z = np.meshgrid(np.linspace(-8, 5, 300), np.linspace(-3, 2, 200))
    between = data.y.std(ddof=0) * 0.7**0.5 * np.exp(x)
    within = data.y.std(ddof=0) * np.exp(z)
    weight = np.exp(anova_likelihood(data, between, within)) / np.cosh(x) / np.cosh(z) ** 2
    spread = np.sqrt(between**2 * (1 + 1 / count) + within**2 / len(data))
    found = ng.ngme("y ~ f(g, model='iid')", data).predict(data={"g": [99]}, q=0.975)
    below = np.average(stats.norm.cdf(found[0.975], data.y.mean(), spread), weights=weight)
    assert below == pytest.approx(0.975, abs=0.005)


@pytest.mark.parametrize("name", ["ar1", "re", "bv_normal"])
def test_draws_have_the_law_that_predict_summarises(name):
    fit = zoo.fitted(name, 60, seed=1)[1]
    exact = fit.predict(type="response")
    draws = fit.simulate(3000, seed=1)
    assert abs((draws.mean(axis=1) - exact.mean) / exact.sd).max() < 0.15
    np.testing.assert_allclose(draws.std(axis=1), exact.sd, rtol=0.1)


def test_draws_of_a_field_include_what_the_intercept_leaves_open():
    many = ng.control_ngme(n_post_samples=3000)
    fit = ng.ngme("y ~ f(g, model='iid')", groups(8, 3.0, seed=1), control_ngme=many)
    for conditional in False, True:
        exact = fit.predict(np.arange(8), type="field1", conditional=conditional)
        draws = ng.ngme_post_samples(fit, conditional=conditional)
        np.testing.assert_allclose(draws.std(axis=1), exact.sd, rtol=0.1)
    assert (fit.predict(np.arange(8), type="field1").sd > 2 * exact.sd).all()


def test_the_sampler_draws_a_location_from_its_exact_posterior():
    y = coverage.nig(np.random.default_rng(1), 15, 1.0, 1.0, 0.5)
    family = ng.noise_nig(1, 1, 0.5, fix_theta_mu=True, fix_theta_sigma=True, fix_theta_nu=True)
    found = ng.ngme("y ~ 1", {"y": y}, family, seed=1).predict(sampling_size=6000, seed=1)
    grid = np.linspace(-4, 4, 2001)
    law = stats.norminvgauss(np.sqrt(0.5 * 1.5), 0.5**0.5, -1, 0.5**0.5)
    weight = law.pdf(y[:, None] - grid).prod(axis=0)
    mean = np.average(grid, weights=weight)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=weight))
    assert found.mean[0] == pytest.approx(mean, abs=0.15 * sd)
    assert found.sd[0] == pytest.approx(sd, rel=0.1)


def test_a_sampled_interval_is_the_profile_of_the_exact_likelihood():
    y = coverage.nig(np.random.default_rng(1), 150, 0.0, 1.0, 0.5)
    fit = ng.ngme("y ~ 0", {"y": y}, ng.noise_nig(mu=0, fix_theta_mu=True), seed=1)

    def profile(nu):
        def cost(sigma):
            return -stats.norminvgauss.logpdf(y, nu, 0, 0, sigma * nu**0.5).sum()

        return -optimize.minimize_scalar(cost, bounds=(0.2, 5)).fun

    falls = [profile(fit.params["noise.nu"]) - profile(nu) for nu in fit.conf_int().loc["noise.nu"]]
    np.testing.assert_allclose(falls, HALF_CHI2, atol=0.5)


@pytest.mark.parametrize("seed", range(3))
def test_a_noise_of_jumps_alone_has_the_exact_upper_limit_of_sigma(seed):
    y = np.random.default_rng(seed).exponential(size=100)
    fit = ng.ngme("y ~ 1", {"y": y}, "nig", seed=1)

    def profile(sigma):
        def cost(free):
            place, mu, nu = free[0], *np.exp(free[1:])
            law = scipy_nig(mu, sigma, nu, place)
            return -law.logpdf(y).sum()

        return -optimize.minimize(cost, [-0.1, 0, 0], method="Nelder-Mead").fun

    assert fit.params["noise.sigma"] < 0.02
    fall = profile(0.01) - profile(fit.conf_int().loc["noise.sigma", 1])
    assert fall == pytest.approx((1 + 2 * 4 / 100) * HALF_CHI2, abs=0.7)


def line_with_a_run_of_outliers():
    rng = np.random.default_rng(1)
    t = np.arange(-12.0, 12)
    y = 12 + t + rng.normal(0, 0.7, len(t))
    y[14:20] += np.linspace(100, 190, 6)
    return {"t": t, "y": y}


def test_outliers_on_one_side_leave_the_median_prediction_on_the_line():
    fit = ng.ngme("y ~ t", line_with_a_run_of_outliers(), "nig", seed=1)
    found = fit.predict(data={"t": [-8, 10]}, type="response", seed=1)
    # A quarter of the rows lie above, so the median is the others' 67% quantile, or near it.
    np.testing.assert_allclose(found.median, [4, 22], atol=4)


def test_outliers_on_one_side_leave_the_skewness_without_an_upper_limit():
    data = line_with_a_run_of_outliers()
    limits = ng.ngme("y ~ t", data, "nig", seed=1).conf_int()

    def profile(mu):
        def cost(free):
            sigma, nu = np.exp(free[2:])
            place = free[0] + free[1] * data["t"]
            law = scipy_nig(mu, sigma, nu, place)
            return -law.logpdf(data["y"]).sum()

        return -optimize.minimize(cost, [12, 1, np.log(mu) / 2, -np.log(mu)]).fun

    top = max(profile(mu) for mu in (25, 35, 50))
    assert top - profile(1e4) < 1
    assert limits.loc["noise.mu", 1] == limits.loc["(Intercept)", 1] == np.inf
    bartlett = 1 + 2 * 5 / 24
    fall = top - profile(limits.loc["noise.mu", 0])
    assert fall == pytest.approx(bartlett * HALF_CHI2, abs=0.5)


def test_normal_errors_leave_nu_without_an_upper_limit():
    y = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    low, high = ng.ngme("y ~ 1", {"y": y}, "nig", seed=1).conf_int().loc["noise.nu"]
    assert 1 < low < 30 and high == np.inf


@pytest.mark.parametrize("effects", ["1", "x"])
def test_the_intercept_beside_a_walk_has_the_interval_of_the_mean_level(effects):
    data = zoo.simulated("rw1", 60, seed=1)[0]
    fit = ng.ngme(f"y ~ {effects} + f(s, model='rw1')", data)
    level = fit.predict(data=data.assign(x=0), return_samples=True, seed=1).samples.mean(axis=0)
    expected = np.quantile(level, [0.025, 0.975])
    alone = fit.predict(data={"x": [0.0]}, type="fe", q=[0.025, 0.975])
    for found in fit.conf_int().iloc[0], np.r_[alone[0.025], alone[0.975]]:
        np.testing.assert_allclose(found, expected, atol=0.4 * level.std())


def test_the_answer_does_not_depend_on_units_or_on_the_order_of_rows():
    data = zoo.simulated("ar1", 60, seed=3)[0]
    other = data.assign(y=1e6 * data.y + 3e7, x=data.x / 500)[::-1]
    first, second = (ng.ngme("y ~ x + f(t, model='ar1')", each) for each in (data, other))
    np.testing.assert_allclose(second.predict().sd[::-1], 1e6 * first.predict().sd, rtol=0.01)
    units = np.array([[5e8], [1], [1e6], [1e6]])
    np.testing.assert_allclose(second.conf_int()[1:], units * first.conf_int()[1:], rtol=0.01)


def test_a_users_prior_replaces_the_weak_one():
    data = regression(8)
    known = ng.noise_normal(1, fix_theta_sigma=True)
    fit = ng.ngme("y ~ 1", data, known, prior_beta=ng.prior_normal(2, 0.5))
    found = fit.predict()
    assert found.mean[0] == pytest.approx((data.y.sum() + 4 * 2) / 12, abs=0.005)
    assert found.sd[0] == pytest.approx(12**-0.5, rel=0.02)


def test_the_fixed_effects_survive_a_leap_along_the_ridge_of_a_skewed_noise():
    y = 1 + coverage.nig(np.random.default_rng(1), 60, 100.0, 0.3, 0.05)
    fit = ng.ngme("y ~ 1", {"y": y}, "nig", seed=1)
    chain = GibbsChain(System(fit.model), True, np.random.default_rng(1))
    edge = y.min() - 1
    for mu in 30, 3000, 30:  # the same law of the small jumps, with ever rarer large ones
        chain.move_to(np.array([edge + mu, mu, np.log(0.3), np.log(5 / mu)]))
        chain.skip(16)
        assert chain.draw().beta[0] - mu == pytest.approx(edge, abs=1)

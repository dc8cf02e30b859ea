"""y = sigma (X beta + W + noise) against its dense likelihood and normal laws."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import ngmepy as ng

N = 120
RNG = np.random.default_rng(5)
T = np.arange(N)
X = RNG.normal(size=N)
W = ng.simulate(ng.f(T, "ar1", rho=0.8), seed=6)[0]
DATA = {"y": 2 + X + W + RNG.normal(size=N), "x": X, "t": T}
SHARED = ng.noise_normal(shared_sigma=True)


def test_the_warning_gives_the_maximum_of_the_shared_model():
    with pytest.warns(ng.NgmeWarning, match="divide the fixed effects"):
        fit = ng.ngme("y ~ x + f(t, model = 'ar1', name = 'ar')", DATA, SHARED)
    found = fit.params
    sigma = found["noise.sigma"]
    beta = fit.feff.to_numpy() / sigma
    correlation = found["ar.rho"] ** np.abs(T[:, None] - T)
    field = (found["ar.sigma"] / sigma) ** 2 / (1 - found["ar.rho"] ** 2) * correlation
    law = stats.multivariate_normal(sigma * (beta[0] + beta[1] * X), sigma**2 * (field + np.eye(N)))
    assert_allclose(law.logpdf(DATA["y"]), fit.llf)


BASIS = np.column_stack([np.ones(N), 2 + np.sin(T / 7)])
DESIGN = np.column_stack([np.ones(N), X])
VARYING = ng.noise_normal(B_sigma=BASIS, shared_sigma=True)
TRUTH = np.array([2, 1, 0.8, 0, 0.5, 0.6])  # beta, rho, log sigma of the field, theta_sigma
SCALED = DATA | {"y": np.exp(BASIS @ TRUTH[4:]) * DATA["y"]}
FORMULA = "y ~ x + f(t, model = 'ar1', name = 'ar')"
expects_units = pytest.mark.filterwarnings("ignore:with shared_sigma")


def dense_law(theta):
    """Return the mean and the covariance of y, and the variances of its noise."""
    sigma = np.exp(BASIS @ theta[4:])
    field = np.exp(2 * theta[3]) / (1 - theta[2] ** 2) * theta[2] ** np.abs(T[:, None] - T)
    return sigma * (DESIGN @ theta[:2]), np.outer(sigma, sigma) * (field + np.eye(N)), sigma**2


def dense_loglike(theta):
    mean, covariance, _ = dense_law(theta)
    root = stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
    return stats.multivariate_normal(mean, root).logpdf(SCALED["y"])


def in_units_of_sigma(fit):
    beta_0, beta_1, rho, scale, *theta_sigma = fit.params
    unit = np.exp(np.mean(BASIS @ theta_sigma))
    return np.array([beta_0 / unit, beta_1 / unit, rho, np.log(scale / unit), *theta_sigma])


@pytest.fixture(scope="module")
def varying():
    with pytest.warns(ng.NgmeWarning, match="geometric mean"):
        return ng.ngme(FORMULA, SCALED, VARYING)


def test_a_varying_sigma_reaches_the_maximum_of_the_dense_likelihood(varying):
    bounds = [(-0.99, 0.99) if k == 2 else (-5, 5) for k in range(len(TRUTH))]
    top = optimize.minimize(lambda theta: -dense_loglike(theta), TRUTH, bounds=bounds)
    assert_allclose(varying.llf, dense_loglike(in_units_of_sigma(varying)))
    assert_allclose(varying.llf, -top.fun, atol=1e-3)


def test_a_varying_sigma_scales_predictions_sums_and_draws(varying):
    mean, covariance, noise = dense_law(in_units_of_sigma(varying))
    signal = covariance - np.diag(noise)
    smoother = np.linalg.solve(covariance, signal).T
    expected = mean + smoother @ (SCALED["y"] - mean)
    spread = signal - smoother @ signal
    found = varying.predict(type="expected", conditional=True)
    assert_allclose([found.mean, found.sd**2], [expected, spread.diagonal()])
    found = varying.predict(type="response", conditional=True, return_samples=True, seed=1)
    assert_allclose(found.sd**2, spread.diagonal() + noise)
    assert_allclose((found.samples.mean(axis=1) - expected) / found.sd, 0, atol=0.1)
    assert_allclose(found.samples.std(axis=1), found.sd, rtol=0.08)
    total = varying.total(conditional=True).iloc[0]
    assert_allclose([total["mean"], total.se**2], [expected.sum(), spread.sum()])
    fresh = varying.simulate(2000, seed=1, posterior=False, conditional=True)
    assert_allclose(fresh.std(axis=1), np.sqrt(covariance.diagonal()), rtol=0.08)


def test_a_varying_sigma_scales_rows_that_are_held_out(varying):
    mean, covariance, _ = dense_law(in_units_of_sigma(varying))
    precision = np.linalg.inv(covariance)
    errors = precision @ (SCALED["y"] - mean) / precision.diagonal()
    assert_allclose(ng.quantile_residuals(varying), errors * np.sqrt(precision.diagonal()))
    each = ng.cross_validation(varying, "loo", refit=False)
    assert_allclose(each.mean_scores.MSE, np.mean(errors**2))
    one = ng.cross_validation(varying, "custom", test_idx=[[9]], refit=False)
    assert_allclose(one.mean_scores.MSE, errors[9] ** 2)


@expects_units
def test_the_uncertainty_of_a_mean_includes_that_of_its_sigma():
    """The reference is the delta method on the expected information, which 4,000 rows justify."""
    rng = np.random.default_rng(1)
    basis = np.column_stack([np.ones(4000), rng.uniform(-1, 1, 4000)])
    y = np.exp(basis @ [0.3, 0.5]) * (5 + rng.normal(size=4000))
    fit = ng.ngme("y ~ 1", {"y": y}, ng.noise_normal(B_sigma=basis, shared_sigma=True))
    sigma = np.exp(basis @ fit.params.iloc[1:])
    level = fit.feff.iloc[0] / stats.gmean(sigma)
    by_mean = np.column_stack([np.ones(4000), level * basis])  # in units of each sigma
    by_log_sigma = np.column_stack([np.zeros(4000), basis])
    covariance = np.linalg.inv(by_mean.T @ by_mean + 2 * by_log_sigma.T @ by_log_sigma)
    sd = sigma * np.sqrt(np.sum(by_mean @ covariance * by_mean, axis=1))
    assert_allclose(fit.predict(type="expected").sd, sd, rtol=0.05)


@expects_units
def test_skewed_noise_shares_a_varying_sigma_too():
    rng = np.random.default_rng(1)
    basis = np.column_stack([np.ones(600), rng.uniform(-1, 1, 600)])
    y = np.exp(basis @ [0.3, 0.5]) * (2 + ng.rnig(600, -1, 1, 0.7, 1, seed=rng))

    def loglike(theta):
        level, mu, log_nu, *theta_sigma = theta
        sigma = np.exp(basis @ theta_sigma)
        return np.sum(
            ng.dnig(y / sigma, level - mu, mu, np.exp(log_nu), 1, log=True) - np.log(sigma)
        )

    top = optimize.minimize(lambda theta: -loglike(theta), [2, 1, 0, 0.3, 0.5])
    fit = ng.ngme("y ~ 1", {"y": y}, ng.noise_nig(B_sigma=basis, shared_sigma=True), seed=1)
    level, mu, *theta_sigma, nu = fit.params
    unit = np.exp(np.mean(basis @ theta_sigma))
    assert loglike([level / unit, mu / unit, np.log(nu), *theta_sigma]) > -top.fun - 0.2


@expects_units
def test_new_rows_take_the_shared_sigma_of_their_group():
    data = DATA | {"g": np.where(T % 2, "big", "small"), "y": np.where(T % 2, 5, 1) * DATA["y"]}
    fit = ng.ngme(FORMULA, data, ng.noise_normal(by_group=True, shared_sigma=True), group="g")
    big, small = fit.predict(
        data={"t": [N, N], "x": [0, 0], "g": ["big", "small"]}, type="expected", conditional=True
    ).mean
    assert_allclose(big / small, fit.params["noise.sigma_big"] / fit.params["noise.sigma_small"])
    with pytest.raises(ValueError, match="wald is not available"):
        fit.predict(type="expected", wald=True)
    with pytest.raises(ValueError, match="data= is not available"):
        ng.cross_validation(fit, data=data)


PAIRED = ng.noise_normal(B_sigma=BASIS, shared_sigma=True, corr_measurement=True, index_corr=T // 2)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x", {"family": PAIRED}, "errors are correlated"),
        ("y ~ offset(x)", {}, "an offset"),
        ("y ~ x", {"prior_beta": ng.prior_normal(0, 1)}, "has a prior"),
        ("y ~ f(t, model = 'ar1', noise = noise_normal(2, fix_sigma = TRUE))", {}, "is held"),
        ("y ~ x", {"control_opt": {"estimation": False}}, "estimation=False"),
    ],
)
def test_it_is_refused_where_it_would_change_the_model(formula, options, cause):
    with pytest.raises(ValueError, match=cause):
        ng.ngme(formula, DATA, **{"family": SHARED} | options)

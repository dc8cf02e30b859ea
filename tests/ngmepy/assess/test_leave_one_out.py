import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ngmepy as ng
from ngmepy.assess.leave_one_out import of_gaussian
from ngmepy.assess.splits import spread_folds
from ngmepy.inference.uncertainty.posterior import Posterior
from tests.ngmepy import coverage, zoo
from tests.ngmepy.grid_filter import GridFilter

GIVEN = {"control_opt": ng.control_opt(estimation=False)}
GRID = np.arange(-14, 30, 0.2)


def skewed_series(n, seed):
    rng = np.random.default_rng(seed)
    W = coverage.autoregression(0.7, coverage.nig(rng, coverage.WARM_UP + n, 1.0, 1.0, 0.5))
    return pd.DataFrame({"t": np.arange(n), "y": W + rng.normal(0, 0.5, n)})


def test_a_nig_series_has_the_scores_of_the_exact_smoother():
    data = skewed_series(300, seed=1)
    formula = "y ~ 0 + f(t, model=ar1(rho=0.7), noise=noise_nig(mu=1, sigma=1, nu=0.5))"
    fit = ng.ngme(formula, data, ng.noise_normal(0.5), **GIVEN)
    found = ng.cross_validation(fit, "loo", seed=1, keep_pred=True).predictions

    y = data.y.to_numpy()[:, None]
    laws = GridFilter("nig", GRID, 0.7, 1, 1, 0.5).left_out(stats.norm.pdf(y, GRID, 0.5))
    mean = laws @ GRID
    sd = np.sqrt(laws @ GRID**2 - mean**2 + 0.25)
    fine = np.arange(-14, 30, 0.02)
    cdf = laws @ stats.norm.cdf(fine, GRID[:, None], 0.5)
    crps = 0.02 * ((cdf - (fine >= y)) ** 2).sum(axis=1)
    assert np.sqrt((((found["mean"] - mean) / sd) ** 2).mean()) < 0.15
    assert found.CRPS.mean() == pytest.approx(crps.mean(), rel=0.02)


@pytest.mark.parametrize("name", ["nig measurement", "nig pairs"])
def test_non_normal_errors_score_as_with_a_chain_for_each_row(name):
    fit = zoo.simulated(name, 60, seed=2)[1]
    options = {"seed": 1, "keep_pred": True}
    found = ng.cross_validation(fit, "loo", **options).predictions[:20]
    each = [[row] for row in range(20)]
    slow = ng.cross_validation(fit, "custom", test_idx=each, n_gibbs_samples=80, **options)
    expected = slow.predictions
    assert np.sqrt((((found["mean"] - expected["mean"]) / expected.sd) ** 2).mean()) < 0.2
    assert (found.sd / expected.sd).median() == pytest.approx(1, abs=0.1)


def test_correlated_errors_with_free_effects_are_left_out_as_by_dense_algebra():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"t": np.arange(30) // 2, "x": rng.normal(size=30)})
    data["y"] = rng.normal(size=30)
    family = ng.noise_normal(0.7, corr_measurement=True, index_corr=data.t, rho=0.6)
    fit = ng.ngme("y ~ x + f(t, model=ar1(rho=0.5))", data, family, **GIVEN)
    found = of_gaussian(fit.model, Posterior.at(fit.theta, flat_effects=True)).forecast

    lags = np.abs(np.subtract.outer(*2 * [data.t.to_numpy()]))
    covariance = 0.5**lags / 0.75 + 0.49 * (0.6 * (lags == 0) + 0.4 * np.eye(30))
    X = np.column_stack([np.ones(30), data.x])
    Q = np.linalg.inv(covariance)
    Q -= Q @ X @ np.linalg.solve(X.T @ Q @ X, X.T @ Q)
    np.testing.assert_allclose(found.variances[0], 1 / Q.diagonal())
    np.testing.assert_allclose(found.errors[0], Q @ data.y / Q.diagonal())


def test_neighbours_fall_in_different_folds_whatever_the_order_of_the_rows():
    data = skewed_series(100, seed=1).sample(frac=1, random_state=1)
    fit = ng.ngme("y ~ f(t, model='ar1', noise=noise_nig())", data, **GIVEN)
    folds = spread_folds(fit.model, np.arange(100)[:, None], 10, np.random.default_rng(1))
    assert {*np.ravel([np.diff(np.sort(data.t.iloc[fold.test])) for fold in folds])} == {10}

"""ngme2's intervals and draws, against the closed forms of a linear model."""

import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from scipy import signal, stats

import ngmepy as ng

N = 14
X = np.column_stack([np.ones(N), np.arange(N)])
Y = X @ [2, 0.5] + np.random.default_rng(1).normal(0, 3, N)
BETA, (RSS,) = np.linalg.lstsq(X, Y)[:2]
SLOPE = stats.t(N - 2, BETA[1], np.sqrt(RSS / (N - 2) * np.linalg.inv(X.T @ X)[1, 1]))


@pytest.fixture(scope="module")
def fit():
    control = ng.control_opt(optimizer=ng.sgld(0.01), stepsize_control=ng.poly_decay(0.6, t0=10))
    return ng.ngme("y ~ x", {"y": Y, "x": X[:, 1]}, control_opt=control, seed=1)


@pytest.fixture(scope="module")
def draws(fit):
    return ng.compute_ngme_sgld_samples(fit, iterations=6000, alpha=0.6, thinning=10, n=4000)


def test_intervals_are_those_of_the_data_whatever_the_iterations(fit):
    found = ng.compute_ngme_CI(fit, iterations=8000, M=10, level=0.9, name="general")
    assert list(found.table.index) == ["noise.sigma", "(Intercept)", "x"]
    assert found.conf_int.loc["x"].to_numpy() == pytest.approx(SLOPE.interval(0.9), rel=0.01)
    assert ng.summary(found).covariance.loc["x", "x"] == pytest.approx(fit.bse.x**2)


def test_unconstrained_intervals_are_normal(fit):
    found = ng.ngme_batch_ci(fit, apply_transform=False).table.loc["noise.sigma"]
    law = stats.norm(np.log(RSS / N) / 2, (2 * N) ** -0.5)
    assert found.to_numpy() == pytest.approx([law.mean(), law.std(), *law.interval(0.95)], rel=1e-3)


def test_a_misspelt_setting_is_not_taken_for_tuning(fit):
    with pytest.raises(TypeError, match="levle"):
        ng.compute_ngme_ci(fit, levle=0.9)
    with pytest.raises(ValueError, match="temperature"):
        ng.sgld(temperature=2)


def test_draws_follow_the_posterior_of_a_linear_model(draws):
    # The largest distance of 4,000 exact draws exceeds 0.03 once in 700 times.
    assert stats.kstest(draws.x, SLOPE.cdf).statistic < 0.03
    assert stats.kstest(RSS / draws["noise.sigma"] ** 2, stats.chi2(N - 2).cdf).statistic < 0.03


def test_the_effects_spread_more_in_the_draws_with_a_larger_sigma(draws):
    sigma = draws["noise.sigma"]
    z = (draws.x - BETA[1]) / (sigma * np.sqrt(np.linalg.inv(X.T @ X)[1, 1]))
    spreads = z.groupby(pd.qcut(sigma, 3, labels=False)).std()
    assert spreads.to_numpy() == pytest.approx(1, abs=0.08)  # independent draws give 1.25 and 0.8


def test_draws_are_summarised_by_their_quantiles():
    chains = [pd.DataFrame({".chain": k, "a": np.arange(k, 101, 2)}) for k in (0, 1)]
    found = ng.ngme_sgld_ci(chains, 0.1, 0.8)
    assert found.ci.to_dict("index") == {"a": {"lower": 10, "upper": 80}}
    assert found.estimates.a == 50


def test_the_plot_shows_the_draws_their_mean_and_the_stored_interval(draws):
    plot = ng.posterior_plot(ng.ngme_sgld_ci(draws, 0.1, 0.8), parameters=["x"])
    assert plot.data.value.tolist() == draws.x.tolist()
    lines = [layer.geom.data for layer in plot.layers if isinstance(layer.geom, p9.geom_vline)]
    expected = [draws.x.mean(), *np.quantile(draws.x, [0.1, 0.8])]
    assert pd.concat(lines).value.to_numpy() == pytest.approx(expected)
    with pytest.raises(ValueError, match="unknown parameter"):
        ng.posterior_plot(draws, "z")


def test_a_path_ends_at_the_estimate(fit):
    path = ng.get_trace_trajectories(fit, "data", apply_transform=False)
    assert path.trajectories["noise.sigma"][-1, 0] == pytest.approx(np.log(RSS / N) / 2, rel=1e-4)
    assert ng.compute_log_like(fit) == pytest.approx(-N / 2 * (1 + np.log(2 * np.pi * RSS / N)))


def test_batches_end_where_the_paper_says():
    # With alpha = 2/3 and N = 2.01 they end at 8, 64 and, for the last, 216.
    found = ng.batch_means_estimator(np.arange(216.0), alpha=2 / 3, M=2, N=2.01)
    means = np.array([np.arange(8, 64).mean(), np.arange(64, 216).mean()])
    assert found.batch_sizes.tolist() == [56, 152]
    expected = [56, 152] @ (means - np.arange(8, 216).mean()) ** 2 / 2
    assert found.covariance.iloc[0, 0] == pytest.approx(expected)


def test_batch_means_find_the_error_of_an_autoregressions_mean():
    noise = np.random.default_rng(1).normal(size=(20, 20_000))
    paths = list(signal.lfilter([1], [1, -0.5], noise))
    found = ng.batch_means_ci(paths, M=40)
    assert found.std_error[0] == pytest.approx(1 / 0.5 / np.sqrt(noise.size), rel=0.1)

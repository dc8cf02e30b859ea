"""Residuals and scores of counts, proportions and densities."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

import ngmepy as ng
from ngmepy.assess.forecasts import FamilyForecast
from ngmepy.assess.rules import COLUMNS, sample_scores
from ngmepy.responses.rows import ResponseRows
from tests.ngmepy.coverage import WARM_UP, autoregression

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
SERIES = "y ~ x + f(t, model='ar1')"


def tweedie(rng, eta):
    """With p = 1.5 and phi = 1, it is a Poisson sum of exponentials."""
    root = np.exp(eta / 2)
    return rng.gamma(rng.poisson(2 * root), root / 2)


DRAWS = {
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "nbinom2": lambda rng, eta: rng.negative_binomial(2, 2 / (2 + np.exp(eta))),
    "binomial": lambda rng, eta: rng.binomial(1, expit(eta)),
    "Gamma": lambda rng, eta: rng.gamma(3, np.exp(eta) / 3),
    "beta": lambda rng, eta: rng.beta(20 * expit(eta), 20 * expit(-eta)),
    "tweedie": tweedie,
    "delta_gamma": lambda rng, eta: rng.binomial(1, expit(eta)) * DRAWS["Gamma"](rng, eta),
}


@cache
def simulated(family, n):
    rng = np.random.default_rng(n)
    data = pd.DataFrame({"t": np.arange(n), "x": rng.normal(size=n)})
    eta = 0.5 * data.x.to_numpy() + autoregression(0.9, rng.normal(0, 0.35, WARM_UP + n))
    data["y"] = DRAWS[family](rng, eta)
    return data, ng.ngme(SERIES, data, family)


@pytest.mark.parametrize("family", DRAWS)
def test_residuals_are_normal_under_the_true_family(family):
    z = ng.quantile_residuals(simulated(family, 600)[1], seed=1)
    assert stats.kstest(z, "norm").pvalue > 0.01
    assert abs(z.std() - 1) < 0.1


def test_residuals_and_log_scores_expose_overdispersion():
    data, right = simulated("nbinom2", 600)
    wrong = ng.ngme("y ~ x", data, "poisson")
    assert ng.quantile_residuals(wrong, seed=1).std() > 1.25
    scores = ng.cross_validation({"right": right, "wrong": wrong}, seed=1).mean_scores
    assert list(scores) == ["MAE", "MSE", "CRPS", "sCRPS", "LogS"]
    assert scores.LogS.wrong > scores.LogS.right + 0.2


@pytest.mark.parametrize(
    ("y", "mean", "sd"), [(0, 1, 3), (0, 4, 0.3), (2, 0, 1), (400, 5, 2), (60, 0, 0.4), (1, -6, 2)]
)
def test_quadrature_holds_for_sharp_and_for_outlying_counts(y, mean, sd):
    rows = ResponseRows.of(ng.poisson(), np.array([y], float))
    found = FamilyForecast(rows, [{}], np.array([[mean]], float), np.array([[sd]], float))
    eta = np.linspace(-30, 20, 50_001)

    def integral(function):
        return integrate.trapezoid(function(y, np.exp(eta)) * stats.norm.pdf(eta, mean, sd), eta)

    assert found.log_density[0] == pytest.approx(np.log(integral(stats.poisson.pmf)), abs=0.002)
    assert found.tails()[1][0] == pytest.approx(integral(stats.poisson.cdf), abs=0.002)


@pytest.mark.parametrize("family", ["poisson", "binomial", "delta_gamma"])
def test_leaving_one_out_matches_holding_out_each_row_in_turn(family):
    fit = simulated(family, 600)[1]
    options = {"seed": 1, "keep_pred": True, "refit": False}
    found = ng.cross_validation(fit, "loo", **options).predictions[::40].reset_index()
    each = [[row] for row in range(0, 600, 40)]
    expected = ng.cross_validation(fit, "custom", test_idx=each, **options).predictions
    np.testing.assert_allclose(found["mean"], expected["mean"], rtol=0.03)
    np.testing.assert_allclose(found.LogS, expected.LogS, atol=0.04)


def test_a_fold_scores_what_a_fit_to_its_training_rows_predicts():
    data, fit = simulated("poisson", 200)
    test = np.arange(0, 200, 5)
    found = ng.cross_validation(fit, "custom", seed=1, test_idx=test, keep_pred=True).predictions
    trained = ng.ngme(SERIES, data.assign(y=data.y.mask(data.index.isin(test))), "poisson")
    options = {"return_samples": True, "sampling_size": 16_000, "seed": 1}
    means = np.exp(trained.predict(**options).samples[test])
    y = data.y.to_numpy()[test, None]
    counts = np.arange(30)
    cdf = np.array([stats.poisson.cdf(k, means).mean(axis=1) for k in counts]).T
    np.testing.assert_allclose(found["mean"], means.mean(axis=1), rtol=0.05)
    np.testing.assert_allclose(
        found.log_density, np.log(stats.poisson.pmf(y, means).mean(1)), atol=0.1
    )
    assert found.CRPS.mean() == pytest.approx(((cdf - (counts >= y)) ** 2).sum(1).mean(), rel=0.02)


@pytest.mark.parametrize("kind", ["k-fold", "loo"])
def test_covariates_of_pure_noise_lose_on_counts(kind):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(120, 12))).add_prefix("x")
    formula = "y ~ " + " + ".join(data)
    data["y"] = rng.poisson(3, 120)
    fits = [ng.ngme("y ~ 1", data, "poisson"), ng.ngme(formula, data, "poisson")]
    null, junk = ng.cross_validation(fits, kind, seed=1).mean_scores.LogS
    assert null < junk
    null, junk = ng.cross_validation(fits, kind, seed=1, refit=False).mean_scores.LogS
    assert null > junk


def test_an_event_too_rare_to_be_drawn_still_gets_its_scores():
    p = np.array([1e-5, 1e-5, 1 - 1e-5])
    y = np.array([0.0, 1.0, 1.0])
    draws = np.tile(p.round()[:, None], 100)
    found = pd.DataFrame(sample_scores(y, draws, p, edges=(0, 1)), columns=COLUMNS)
    E2 = 2 * p * (1 - p)
    np.testing.assert_allclose(found.sCRPS, abs(y - p) / E2 + np.log(E2) / 2, rtol=1e-3)


def test_rows_count_by_their_weights():
    data = simulated("poisson", 200)[0].assign(w=np.arange(200) % 3)
    fit = ng.ngme("y ~ x", data, "poisson", weights="w")
    for options in {"type": "loo"}, {"type": "custom", "test_idx": range(50)}:
        found = ng.cross_validation(fit, seed=1, keep_pred=True, **options)
        expected = np.average(found.predictions.LogS, weights=data.w[found.predictions.row])
        assert found.mean_scores.LogS.item() == pytest.approx(expected)

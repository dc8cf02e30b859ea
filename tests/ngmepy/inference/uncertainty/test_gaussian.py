"""The exact parts, against dense algebra."""

import numpy as np
import pytest

from ngmepy.inference.uncertainty.gaussian import GaussianLaw
from ngmepy.inference.uncertainty.posterior import Posterior
from ngmepy.inference.uncertainty.targets import Targets
from ngmepy.prediction.predictive import Linear, Predictive
from tests.ngmepy import dense, zoo

MODELS = ["ar1", "arma", "rw2", "matern", "re", "bv_normal", "varying sigmas", "known V"]
TRAIN = np.arange(50)
TEST = np.arange(50, 60)


def kriging(model, theta, train, test, response=False):
    """Return the moments by universal kriging, with the fixed effects and any levels as trend."""
    mean, signal, noise = dense.moments(model, theta)
    trend = np.hstack([model.problem.X.toarray()[:, ~model.aliased], dense.levels(model)])
    total = signal + noise
    own = total if response else signal
    zeros = np.zeros((trend.shape[1],) * 2)
    left = np.block([[total[np.ix_(train, train)], trend[train]], [trend[train].T, zeros]])
    right = np.hstack([own[np.ix_(test, train)], trend[test]])
    gain = np.linalg.solve(left, right.T).T
    predicted = mean[test] + gain[:, : len(train)] @ (model.problem.y - mean)[train]
    return predicted, own[test, test] - (gain * right).sum(axis=1)


@pytest.mark.parametrize("name", MODELS)
def test_integrating_the_fixed_effects_out_is_universal_kriging(name):
    fit = zoo.simulated(name, 60, seed=1)[1]
    test = np.arange(1, 60, 6)  # their partners, if the errors are paired, are observed
    train = np.setdiff1d(np.arange(60), test)
    posterior = Posterior.at(fit.theta, flat_effects=True)
    found = Predictive.of_responses(fit.model, posterior, test, train).mixture()
    expected = kriging(fit.model, fit.theta, train, test, response=True)
    np.testing.assert_allclose([found.mean, found.sd**2], expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_the_delta_method_has_the_slope_of_the_kriging_mean(name):
    fit = zoo.simulated(name, 60, seed=2)[1]
    step = 1e-5 * np.random.default_rng(2).normal(size=len(fit.theta))
    _, X, A = Linear.of(fit.model, TEST)
    targets = Targets(fit.model, TRAIN, A, X)
    found = targets.value(GaussianLaw(targets.system, fit.theta, True).change(step))
    ahead, behind = (kriging(fit.model, fit.theta + s * step, TRAIN, TEST)[0] for s in (1, -1))
    np.testing.assert_allclose(found, (ahead - behind) / 2, atol=2e-3 * abs(found).max())


@pytest.mark.parametrize("name", ["matern", "cyclic rw1 and ar1", "arma"])
def test_many_points_get_the_variances_that_few_get(name):
    data, fit = zoo.simulated(name, 60, seed=3)
    many = fit.predict(data=data.iloc[np.arange(3000) % 60])
    np.testing.assert_allclose(many.sd[:60], fit.predict().sd, rtol=1e-7)

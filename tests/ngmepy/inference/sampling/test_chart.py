"""The coordinates of a sampled fit, and the pairs of chains that measure it."""

import numpy as np
import pytest
from scipy import optimize, stats

import ngmepy as ng
from ngmepy.inference.newton import differences
from ngmepy.inference.sampling.chart import Chart
from ngmepy.inference.sampling.pairs import PAIRS, run_pairs
from ngmepy.inference.sampling.scores import Scores
from ngmepy.model.model import Model
from ngmepy.model.system import System
from tests.ngmepy import zoo

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")


def chart_of(name):
    truth = zoo.simulated(name, 48, seed=1)[1]
    return Chart(System(Model(truth.model.problem)), truth.theta), truth


@pytest.mark.parametrize("name", zoo.MIXED)
def test_the_jacobian_is_the_numerical_one(name):
    chart, _ = chart_of(name)
    x = chart.clip(np.random.default_rng(1).uniform(-0.3, 0.3, chart.size))
    numerical = differences(chart.theta, x, 1e-6)
    np.testing.assert_allclose(chart.jacobian(x).T, numerical, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", zoo.MIXED)
def test_the_origin_is_the_start(name):
    chart, truth = chart_of(name)
    origin = chart.theta(np.zeros(chart.size))
    np.testing.assert_allclose(chart.locate(origin), chart.locate(truth.theta), atol=1e-8)


class ExactChains:
    """Gives the score of n normal residuals of variance 1, whose model variance is 0.9 + sigma^2."""

    def __init__(self, n):
        self.n = n

    def scores(self, thetas, *_):
        nugget = np.exp(2 * thetas)
        total = 0.9 + nugget
        return self.n * nugget * (1 - total) / total**2


def test_pairs_have_little_bias_in_a_small_measurement_variance():
    n = 500
    model = ng.ngme("y ~ 0", {"y": np.random.default_rng(1).normal(size=n)}).model
    chart = Chart(System(model), np.log([0.1]) / 2)  # the maximum
    information = np.array([[2 * n * 0.1**2]])
    x = np.zeros(1)
    moves = np.full((PAIRS, 1), 0.3)  # about a standard error; straight in log sigma it errs by 0.8
    effort = 0, 1, None
    found = run_pairs(Scores(ExactChains(n), chart), x, moves, chart.bounds(x), information, effort)
    assert abs(found.scores).max() < 0.02 * np.sqrt(information[0, 0])
    np.testing.assert_allclose(found.falls / found.steps, information[0, 0], rtol=0.03)


@pytest.mark.parametrize("unit", [1, 400])
def test_a_very_skewed_sample_reaches_the_maximum_of_its_density(unit):
    law = stats.norminvgauss
    y = unit * law.rvs(0.6, 0.57, size=300, random_state=1)
    fit = ng.ngme("y ~ 1", {"y": y}, "nig", seed=1)

    def minus_loglik(z):
        return -law.logpdf(y / unit, np.hypot(z[0], np.exp(z[1])), z[0], z[2], np.exp(z[3])).sum()

    best = optimize.minimize(minus_loglik, [0.57, -1.7, 0, 0], method="Nelder-Mead", tol=1e-8)
    assert fit.converged
    assert fit.llf == pytest.approx(-best.fun - len(y) * np.log(unit), abs=0.1)

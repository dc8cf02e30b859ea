"""Series of booms and busts, whose best maximum may have a noise of jumps alone."""

import numpy as np
import pytest
from scipy import optimize
from scipy.signal import lfilter

import ngmepy as ng
from tests.ngmepy.scipy_nig import scipy_nig

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")


def best_without_measurement_noise(y):
    def cost(free):
        mean, rho, mu = free[0], np.tanh(free[1]), free[2]
        sigma, nu = np.exp(free[3:].clip(-6, 6))
        root = np.sqrt(1 - rho**2)
        jumps = np.append(root * (y[0] - mean), y[1:] - mean - rho * (y[:-1] - mean))
        law = scipy_nig(mu, sigma, nu)
        return -law.logpdf(jumps).clip(-1e3).sum() - np.log(root)

    starts = [[y.mean(), rho, (1 - rho) * y.mean(), np.log(0.3), -1] for rho in (0.1, 0.3, 0.7)]
    return -min(optimize.minimize(cost, start).fun for start in starts)


def shortfall(seed):
    shocks = np.random.default_rng(seed).normal(0, 0.52, 170)
    y = np.exp(lfilter([1], [1, -1.38, 0.74], shocks)[50:])
    formula = 'y ~ 1 + f(t, model="ar1", noise=noise_nig())'
    fit = ng.ngme(formula, {"t": np.arange(len(y)), "y": y}, seed=1)
    return best_without_measurement_noise(y) - fit.llf


def test_most_default_fits_reach_the_exact_maximum_and_none_is_far_below():
    shortfalls = np.array([shortfall(seed) for seed in range(10)])
    assert (shortfalls < 0.5).sum() >= 8
    assert shortfalls.max() < 2

"""Counts on fields that are not normal, against their prior and against a filter on a grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import ngmepy as ng
from ngmepy.inference.counts.chains import CountChains
from ngmepy.inference.counts.drift import DRIFTS
from ngmepy.inference.counts.sampler import CountSampler, Draw, Tuning
from ngmepy.inference.counts.sites import Expansion, Sites
from ngmepy.model.point import Point
from ngmepy.model.system import System
from ngmepy.noise.gal import Gamma
from ngmepy.noise.nig import InverseGaussian
from ngmepy.noise.student import InverseGamma
from tests.ngmepy.grid_filter import GridFilter
from tests.ngmepy.inference.counts.series import PHI, TRUTH, Series
from tests.ngmepy.newton import newton

GIVEN = ng.control_opt(estimation=False)
CASES = [("poisson", "nig"), ("nbinom2", "gal"), ("binomial", "nig")]


@pytest.mark.parametrize(
    ("family", "noise", "mu", "sigma"),
    [
        *((*case, 0.4, 0.8) for case in CASES),
        ("poisson", "gal", 0.9, 0.2),
        ("binomial", "nig", -2, 0.1),
    ],
)
def test_geweke_the_sampler_keeps_the_joint_law(family, noise, mu, sigma):
    """Alternate y given the field with a sweep, and compare the field and v with their prior.

    The sites are poor and the steps long, so that only the Metropolis rule keeps the law. The
    last two noises are so skewed that they slide.
    """
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"t": [1, 2, 3], "y": [0, 1, 1]})
    term = f"f(t, model=ar1(rho=0.6), noise=noise_{noise}(mu={mu}, sigma={sigma}, nu=1.5))"
    fit = ng.ngme(f"y ~ 0 + {term}", data, family, GIVEN)
    model = fit.model
    W, V = model.latents[0].draw(fit.values, 20_000, rng)
    draw = Draw(W[:, 0].copy(), V[:, 0].copy())
    system = System(model)
    sampler = CountSampler(Point(system, fit.theta))
    tuning = Tuning(Sites(Expansion(*np.outer([1, 0, 0, 0.5], np.ones(3)))))
    tuning.steps = 2
    found = np.empty((4000, 6))
    for row in found:
        system.response.y[:] = system.response.draw(draw.x, fit.values, rng)
        sampler.burn(draw, tuning, 1, rng)
        row[:] = *draw.x, *draw.v

    def summaries(W, v):
        return np.array([W[0] > 0, W[2] > 1, W[1] < -1, W[0] * W[1] > 0.5, v[1] > 2, v[2] < 0.3])

    batches = summaries(found.T[:3], found.T[3:]).reshape(6, 40, -1).mean(axis=2)
    gaps = batches.mean(axis=1) - summaries(W, V).mean(axis=1)
    assert (abs(gaps) < 3.5 * stats.sem(batches, axis=1)).all()


@pytest.mark.parametrize(
    ("law", "quantile"),
    [
        (InverseGaussian, lambda p, eta: stats.invgauss.ppf(p, 1 / eta, scale=eta)),
        (Gamma, lambda p, eta: stats.gamma.ppf(p, eta, scale=1 / eta)),
        (InverseGamma, lambda p, eta: stats.invgamma.ppf(p, eta / 2, scale=eta / 2)),
    ],
)
def test_the_drift_follows_the_quantiles(law, quantile):
    p, eta = (part.ravel() for part in np.meshgrid([0.001, 0.3, 0.9, 0.9999], [0.1, 2.0, 300.0]))
    expected = np.log(quantile(p, 1.001 * eta) / quantile(p, 0.999 * eta)) / (0.002 * eta)
    np.testing.assert_allclose(DRIFTS[law](eta, quantile(p, eta)), expected, rtol=1e-3)


@pytest.mark.parametrize(("family", "noise"), CASES)
def test_the_score_and_the_likelihood_are_those_of_the_grid_filter(family, noise):
    series = Series(family, noise, 100)
    fit = series.true_model()
    shown = np.isin(fit.model.labels, fit.params.index)

    def exact(step):
        return series.exact(fit.model.natural(fit.theta + step)[shown])

    steps = 1e-4 * np.eye(len(shown))[shown]
    expected = np.array([exact(step) - exact(-step) for step in steps]) / 2e-4
    rng = np.random.default_rng(1)
    chains = CountChains(System(fit.model))
    thetas = np.tile(fit.theta, (16, 1))
    chains.scores(thetas, 2, 6, False, rng)  # the chains part company and tune their sites
    found = chains.scores(thetas, 0, 28, False, rng)[:, shown]
    assert (abs(found.mean(axis=0) - expected) < 4 * stats.sem(found)).all()
    assert stats.sem(found).max() < 0.3  # so the test sees a bias of a fifth of a score's sd
    value, error = fit.loglike(sweeps=600, seed=1)
    assert abs(value - exact(0)) < 3.5 * error < 0.7


def test_predictions_are_those_of_the_grid_filter():
    series = Series("poisson", "nig", 60)
    data = series.data
    new = pd.DataFrame({"t": np.arange(63), "x": np.append(data.x, np.zeros(3))})
    found = series.true_model().predict(data=new, sampling_size=1500, seed=1)

    grid = np.arange(-9, 12, 0.08)
    eta = TRUTH[0] + TRUTH[1] * new.x.to_numpy()[:, None] + grid
    densities = np.ones(eta.shape)
    densities[:60] = stats.poisson.pmf(data.y.to_numpy()[:, None], np.exp(eta[:60]))
    laws = GridFilter("nig", grid, *TRUTH[2:]).left_out(densities) * densities
    mean = np.average(eta, 1, laws)
    sd = np.sqrt(np.average((eta - mean[:, None]) ** 2, 1, laws))
    assert (abs(found.mean - mean) / sd).max() < 0.15
    np.testing.assert_allclose(found.sd, sd, rtol=0.15)


@pytest.mark.parametrize(
    ("family", "noise"), [CASES[0], pytest.param(*CASES[2], marks=pytest.mark.slow)]
)
def test_a_default_fit_is_the_exact_maximum(family, noise):
    series = Series(family, noise, 500)
    fit = series.fit(seed=1)
    axes = np.linalg.cholesky(fit.cov_params())
    mle, errors = newton(series.exact, fit.params.to_numpy(), axes, tolerance=0.3)
    assert fit.converged
    assert (abs(fit.params - mle) / errors).max() < 0.3
    assert (fit.bse / errors).between(0.7, 1.4).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
def test_a_negative_binomial_fit_is_as_high_as_an_exact_climb_from_the_truth():
    """A rough field can take the place of phi, so the maximum may have no standard errors."""
    series = Series("nbinom2", "gal", 500)
    fit = series.fit(seed=1)
    scale = np.array([0.1, 0.05, 0.05, 0.1, 0.07, 0.3, 0.05])  # about a standard error each

    def deviance(x):
        *others, inverse_phi = x * scale
        return -series.exact(np.array([*others, 1 / inverse_phi]))

    start = np.append(TRUTH, 1 / PHI) / scale
    bounds = [(x - 2.5, x + 4) for x in start[:-1]] + [(1e-3, None)]
    best = optimize.minimize(deviance, start, bounds=bounds, options={"ftol": 1e-6, "eps": 1e-5})
    assert fit.converged
    assert series.exact(fit.params.to_numpy()) > -best.fun - 0.1

"""The steps across gaps in a series, against its joint law and against quadrature."""

import numpy as np
import pytest
from scipy import stats

import ngmepy as ng
from ngmepy.inference.sampling.gibbs import rows_given
from ngmepy.inference.uncertainty.gaps import Gaps
from ngmepy.model.point import Point
from ngmepy.model.system import System
from tests.ngmepy.scipy_nig import scipy_nig

NOISES = [
    "noise_nig(mu=3, sigma=0.5, nu=0.5)",
    "noise_gal(mu=-2, sigma=0.5, nu=0.7)",
    "noise_skew_t(mu=2, sigma=0.5, nu=4)",
    "noise_normal_nig(mu=3, sigma=0.5, nu=0.5, sigma_normal=0.7)",
]


def given(y, operator, noise):
    formula = f"y ~ 0 + f(t, model={operator}, noise={noise})"
    data = {"t": np.arange(len(y)), "y": y}
    return ng.ngme(formula, data, ng.noise_normal(1e-3), ng.control_opt(estimation=False))


@pytest.mark.parametrize("operator", ["ar1(rho=0.6)", "ar(rho=c(0.9, -0.5), order=2)"])
@pytest.mark.parametrize("noise", NOISES)
def test_the_steps_keep_the_joint_law(operator, noise):
    n = 6000
    fit = given(np.where(np.arange(n) % 4 == 3, 0.0, np.nan), operator, noise)
    system = System(fit.model)
    state = Point(system, fit.theta).state
    gaps = Gaps(system, np.arange(len(state.d)) < n)
    law = system.mixing.laws[0][0]
    rng = np.random.default_rng(1)

    def from_prior():
        v = law.draw(state.eta, rng)
        variance, target = rows_given(system.mixing, state, v)
        return v, target - state.d + np.sqrt(variance) * rng.standard_normal(len(target))

    before = []
    after = []
    for _ in range(5):
        v, residuals = from_prior()
        before.append(v.copy())
        gaps.move(state, residuals, v, rng)
        after.append(v)
    assert stats.ks_2samp(np.ravel(before), np.ravel(after)).pvalue > 0.001
    neighbours = stats.spearmanr(np.ravel(after)[1:], np.ravel(after)[:-1])
    assert neighbours.pvalue > 0.001


def test_a_missing_value_between_precise_jumps_has_its_exact_law():
    rho, mu, sigma, nu = 0.2, 10.0, 0.05, 0.5
    y = np.array([-5, 0, np.nan, 30, 0])
    fit = given(y, f"ar1(rho={rho})", f"noise_nig(mu={mu}, sigma={sigma}, nu={nu})")
    found = fit.predict(data={"t": [2]}, sampling_size=4000, seed=1)

    law = scipy_nig(mu, sigma, nu)
    grid = np.arange(-12, 210, 0.01)
    weights = law.pdf(grid - rho * y[1]) * law.pdf(y[3] - rho * grid)
    mean = np.average(grid, weights=weights)
    sd = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
    assert found.mean[0] == pytest.approx(mean, abs=0.15 * sd)
    assert found.sd[0] == pytest.approx(sd, rel=0.25)

"""Moments, divergences and calibration, against SciPy's laws and quadrature."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

import ngmepy as ng
from tests.ngmepy.scipy_nig import scipy_nig


@pytest.mark.parametrize("seed", range(4))
def test_nig_moments_are_scipys(seed):
    mu, sigma, nu = np.random.default_rng(seed).uniform([-3, 0.2, 0.2], [3, 3, 5])
    found = ng.noise_nig_moments(mu, sigma, nu)[["variance", "skewness", "excess_kurtosis"]]
    assert found.to_numpy() == pytest.approx(np.array(scipy_nig(mu, sigma, nu).stats("vsk")))


def test_gal_with_unit_shape_has_the_moments_of_an_asymmetric_laplace_law():
    kappa = 0.6
    law = stats.laplace_asymmetric(kappa)
    found = ng.noise_gal_moments(mu=1 / kappa - kappa, sigma=np.sqrt(2), nu=1)
    expected = np.array(law.stats("vsk"))
    assert found[["variance", "skewness", "excess_kurtosis"]].to_numpy() == pytest.approx(expected)


def test_gal_moments_are_those_of_its_density():
    found = ng.noise_moments(ng.noise_gal(mu=-1.5, sigma=0.7, nu=2.5))
    for power, name in (2, "variance"), (3, "central_moment3"), (4, "central_moment4"):
        moment = integrate.quad(lambda x, k: x**k * ng.dgal(x, 1.5, -1.5, 2.5, 0.7), -60, 60, power)
        assert found[name] == pytest.approx(moment[0], rel=1e-6)


def test_a_normal_part_adds_variance_and_no_other_cumulant():
    plain = ng.noise_nig_moments(1, 2, 3)
    summed = ng.noise_moments(ng.noise_normal_nig(sigma_normal=2, mu=1, sigma_nig=2, nu=3))
    assert summed.variance == pytest.approx(plain.variance + 4)
    assert summed.central_moment3 == pytest.approx(plain.central_moment3)


def test_moments_need_a_stationary_noise_that_has_them():
    with pytest.raises(ValueError, match="its mu varies"):
        ng.noise_moments(ng.noise_nig(theta_mu=[0, 1], B_mu=np.eye(2)))
    with pytest.raises(ValueError, match="'t'"):
        ng.noise_moments(ng.noise_t())


@pytest.mark.parametrize(
    ("first", "p", "second", "q"),
    [
        (
            ng.noise_nig(2, 1, 0.5),
            scipy_nig(2, 1, 0.5),
            ng.noise_nig(-1, 2, 3),
            scipy_nig(-1, 2, 3),
        ),
        (ng.noise_nig(0, 30, 40), scipy_nig(0, 30, 40), ng.noise_normal(25), stats.norm(0, 25)),
        (ng.noise_gal(0, 2**0.5, 1), stats.laplace(), ng.noise_t(4), stats.t(4)),
        (ng.noise_t(6), stats.t(6), ng.noise_normal(2), stats.norm(0, 2)),
    ],
)
def test_the_divergence_is_the_integral_over_the_whole_line(first, p, second, q):
    def integrand(x):
        return p.pdf(x) * (p.logpdf(x) - q.logpdf(x)) if p.pdf(x) > 0 else 0

    edges = p.std() * np.array([-100, -10, -1, 0, 1, 10, 100])
    expected = sum(integrate.quad(integrand, a, b)[0] for a, b in pairwise(edges))
    assert ng.compare_noise_kld(first, q=second).q == pytest.approx(expected, rel=1e-4)


def test_a_law_without_a_variance_is_infinitely_far_from_the_normal():
    found = ng.compare_noise_kld(ng.noise_t(1.5), ng.noise_normal(), ng.noise_t(1.5))
    assert found.to_dict() == {"noise_2": np.inf, "noise_3": 0}


def test_the_calibrated_prior_gives_heavier_tails_the_stated_probability():
    mu, sigma, h, c = 1.0, 2.0, 0.25, 2.5
    found = ng.calibrate_inv_exp_lambda(r_target=1.5, alpha=0.2, c=c, mu=mu, sigma=sigma, h=h)

    def ratio(nu):
        # V is inverse Gaussian with mean h and shape nu h^2.
        V = stats.invgauss(1 / (nu * h), scale=nu * h**2)

        def beyond(v):
            given_v = stats.norm(mu * (v - h), sigma * np.sqrt(v))
            limit = c * sigma * np.sqrt(h)
            return V.pdf(v) * (given_v.cdf(-limit) + given_v.sf(limit))

        return integrate.fixed_quad(beyond, 0, 20 * h, n=400)[0] / (2 * stats.norm.sf(c))

    assert ratio(found.nu_r) == pytest.approx(1.5, rel=1e-6)
    assert ratio(2 * found.nu_r) < 1.5
    assert stats.expon(scale=1 / found.lambda_).sf(1 / found.nu_r) == pytest.approx(0.2)


def test_a_tail_ratio_that_no_nu_reaches_is_an_error():
    with pytest.raises(ValueError, match="no nu gives the tail ratio 50"):
        ng.calibrate_inv_exp_lambda(r_target=50, c=2)


def test_the_pc_prior_of_nu_has_the_stated_tail():
    x = np.linspace(-12, 25, 200_001)
    weights = np.exp(ng.prior_pc_nu(U=2, alpha=0.05).log_density(x))
    assert weights[np.exp(-x) > 2].sum() / weights.sum() == pytest.approx(0.05, rel=1e-3)

"""The law given counts and proportions, against quadrature and dense algebra."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import ngmepy as ng
from ngmepy.inference.uncertainty.laplace_law import LaplaceChain, LaplaceLaw
from ngmepy.model.system import System

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
HELD = ng.control_opt(estimation=False)
GRID = np.linspace(-8, 8, 4001)


@pytest.mark.parametrize(
    ("family", "y", "density"),
    [
        ("poisson", [0, 1, 2, 9], lambda y, eta: stats.poisson.pmf(y, np.exp(eta))),
        (
            'Gamma("log", phi=2)',
            [0.1, 0.5, 1, 6],
            lambda y, eta: stats.gamma.pdf(y, 2, scale=np.exp(eta) / 2),
        ),
    ],
)
def test_the_mean_of_an_effect_is_far_closer_to_the_exact_one_than_its_mode(family, y, density):
    fit = ng.ngme("y ~ 0 + f(1:4, model='iid')", {"y": y}, family, control_opt=HELD)
    weights = density(np.array(y)[:, None], GRID) * stats.norm.pdf(GRID)
    weights /= weights.sum(axis=1, keepdims=True)
    mean = weights @ GRID
    mode = fit.predict(conditional=True).mean
    np.testing.assert_allclose(mode, GRID[weights.argmax(axis=1)], atol=0.004)
    assert (abs(fit.predict().mean - mean) < abs(mode - mean) / 6).all()
    np.testing.assert_allclose(fit.predict(type="expected").mean, weights @ np.exp(GRID), rtol=0.04)


def test_a_rate_has_the_gamma_posterior_of_its_count():
    data = {"g": list("aabb"), "y": [4, 6, 30, 50]}
    found = ng.ngme("y ~ g", data, "poisson").predict(data={"g": list("ab")}, q=[0.025, 0.975])
    counts = np.array([10, 80])
    np.testing.assert_allclose(found.mean, special.digamma(counts) - np.log(2), atol=1e-3)
    for p in 0.025, 0.975:
        below = stats.gamma.cdf(2 * np.exp(found[p]), counts)
        np.testing.assert_allclose(below, p, atol=0.016)


@pytest.mark.parametrize("flat", [False, True])
def test_draws_have_the_inverse_hessian_though_some_rows_have_negative_weight(flat):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"g": np.arange(12) % 3, "x": rng.normal(size=12)})
    data["y"] = special.expit(rng.normal(0, 3, 12))
    start = ng.control_ngme(feff=[1.5])
    text = "y ~ 0 + x + f(g, model='iid', noise=noise_normal(sigma=0.5))"
    fit = ng.ngme(text, data, "Beta(phi=6)", control_opt=HELD, control_ngme=start)
    system = System(fit.model)
    weight = LaplaceLaw(system, fit.theta, flat).weight[system.data]
    assert weight.min() < -0.3
    design = np.column_stack([np.eye(3)[data.g], data.x])[:, : 3 + flat]
    hessian = design.T * weight @ design + np.diag([4, 4, 4, 0][: 3 + flat])
    chain = LaplaceChain(system, flat, rng)
    chain.move_to(fit.theta)
    samples = [chain.draw() for _ in range(5000)]
    draws = np.array([[*each.x, *each.beta][: 3 + flat] for each in samples])
    whitened = draws @ np.linalg.cholesky(hessian)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(3 + flat), atol=0.08)

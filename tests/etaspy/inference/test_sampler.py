"""The sampler on posteriors whose law is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from etaspy.inference.mixture import Mixture
from etaspy.inference.sampler import sample_posterior
from etaspy.inference.warp import Warp, WarpedMixture


class Skewed:
    """Independent logarithms of gamma variables, whose left tails are exponential."""

    shapes = np.array([0.7, 1, 1, 2, 3, 5, 10, 30])
    data = SimpleNamespace(ts=np.arange(100), n_scored=100)

    def __init__(self, ridge):
        self.ridge = ridge

    def for_workers(self):
        return self

    def to_parameters(self, z):
        return z

    def log_prior(self, z):
        return np.zeros(len(z))

    def log_likelihood(self, z):
        return (self.shapes * z - np.exp(np.minimum(z, 50))).sum(axis=1)

    def starts(self):
        return np.zeros((1, 1, len(self.shapes)))


@pytest.mark.parametrize("ridge", [None, 0])
def test_quantiles_are_as_precise_as_the_stated_effective_size(ridge):
    levels = np.array([0.025, 0.5, 0.975])[:, None]
    exact = stats.loggamma.ppf(levels, Skewed.shapes)
    scores = []
    for seed in range(8):
        chains = sample_posterior(Skewed(ridge), 2000, 100_000, np.random.default_rng(seed), 1)
        assert chains.ess.min() >= 2000
        shares = (np.concatenate(chains.draws)[:, None] < exact).mean(axis=0)
        scores.append((shares - levels) / np.sqrt(levels * (1 - levels) / chains.ess))
    assert np.sqrt(np.mean(np.square(scores))) < 1.2
    # Points that taught a proposal are weighed by it too, which could thin the tails.
    assert np.abs(np.mean(scores, axis=(0, 2))).max() < 0.5


def test_a_warp_removes_skewness_and_keeps_its_density():
    rng = np.random.default_rng(1)
    z = np.log(rng.gamma(2, size=(3000, 1)))
    warp = Warp.fit(z, np.full(len(z), 1 / len(z)))
    u, _ = warp.forward(z)
    assert stats.skew(z) < -0.6 and abs(stats.skew(u)) < 0.15
    np.testing.assert_allclose(warp.backward(u), z, atol=1e-12)

    law = WarpedMixture(Mixture.standard(1, 30), warp)
    grid = np.linspace(-30, 10, 40_001)
    below = np.exp(law.log_density(grid[:, None])).cumsum() * (grid[1] - grid[0])
    assert below[-1] == pytest.approx(1, abs=1e-3)
    assert stats.kstest(law.sample(5000, rng)[:, 0], lambda x: np.interp(x, grid, below))[1] > 0.01

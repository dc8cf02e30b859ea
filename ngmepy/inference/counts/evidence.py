"""The log-likelihood, by path sampling from the model whose responses are the normal sites.

With r the responses' density over the sites', log p(y) is that model's log-likelihood plus the
integral over t from 0 to 1 of E log r, under that model's posterior times r^t (Gelman and Meng
1998, Statistical Science 13).
"""

from dataclasses import replace

import numpy as np

from ngmepy.inference.counts.sampler import CountSampler
from ngmepy.inference.counts.sites import Sites
from ngmepy.inference.sampling.chains import CollapsedChains
from ngmepy.model.model import Model
from ngmepy.model.point import Point
from ngmepy.model.system import System
from ngmepy.noise.families import noise_normal

_NODES = 8  # of a Gauss-Legendre rule in sqrt(t), as the tails of eta change fastest near t = 0
_BATCHES = 5  # at each node; their scatter gives the Monte Carlo error
_BURN_IN = 10  # sweeps at each node
_PILOT = 100  # sweeps that refine the sites, and so flatten the path


def _of_sites(point: Point, sites: Sites) -> tuple[System, np.ndarray]:
    """Return the system whose responses are the `sites`, with normal errors, and its theta."""
    model = point.system.model
    observed = point.system.observed
    y = np.full(len(model.linear_y), np.nan)
    y[observed] = model.linear_y[observed] - sites.target
    log_sd = np.zeros((len(y), 1))
    log_sd[observed, 0] = np.log(sites.variance) / 2
    family = noise_normal(theta_sigma=1, B_sigma=log_sd)
    normal = Model(replace(model.problem, y=y, family=family, trials=None, weights=None))
    n_shared = normal.at[normal.measurement.blocks["sigma"]].start
    return System(normal), np.append(point.theta[:n_shared], 1.0)


def path_sampling(point: Point, sweeps: int, rng: np.random.Generator) -> tuple[float, float]:
    """Return the log-likelihood and its Monte Carlo error, from about twice `sweeps` sweeps."""
    sampler = CountSampler(point)
    draw, tuning = sampler.warm_up(rng)
    sampler.burn(draw, tuning, _PILOT, rng)
    tuning.adapt(memory=0)
    sites = tuning.sites
    normal, theta = _of_sites(point, sites)
    value, error = CollapsedChains(normal).log_likelihood(theta, sweeps, rng)
    variance = error**2
    # The sites count as 1 at their mean e, and not as densities.
    at_mean = np.log(2 * np.pi * sites.variance) + sites.mean.slope**2 * sites.variance
    value += at_mean.sum() / 2 + sampler.responses.constant()[0]

    z, weights = np.polynomial.legendre.leggauss(_NODES)
    for root, weight in zip((1 - z) / 2, weights, strict=True):
        width = weight * root
        length = max(round(sweeps * weight / 2 / _BATCHES), 1)
        sampler.burn(draw, tuning, _BURN_IN, rng, root**2)
        run = sampler.sweeps(draw, tuning, _BATCHES * length, rng, root**2)
        excess = np.reshape([sweep.position.excess for sweep in run], (_BATCHES, length))
        value += width * excess.mean()
        variance += width**2 * excess.mean(axis=1).var(ddof=1) / _BATCHES
    return float(value), float(np.sqrt(variance))

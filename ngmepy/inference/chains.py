"""The Markov chains that give a model's score and likelihood. They are chosen here, once."""

import numpy as np

from ngmepy.inference.counts.chains import CountChains
from ngmepy.inference.sampling.chains import CollapsedChains
from ngmepy.inference.sampling.scores import Chains
from ngmepy.model.system import System


def chains_of(system: System, n_jobs: int | None = None) -> Chains:
    """Return new chains for `system`, which may use `n_jobs` threads."""
    if system.response is not None:
        return CountChains(system)
    return CollapsedChains(system, n_jobs)


def log_likelihood(
    system: System, theta: np.ndarray, sweeps: int | None, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the log-likelihood and its Monte Carlo error, from about `sweeps` sweeps if given."""
    return chains_of(system).log_likelihood(theta, sweeps, rng)

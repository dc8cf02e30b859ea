"""The exact posterior, by adaptive importance sampling.

Points do not depend on each other, so thousands are scored in one pass over the catalogue. The
proposal starts as Laplace's approximation and is refitted in each round. Rounds go on until the
points, resampled by their weights, are worth the number of draws that was asked for.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from _fieldquake.parallel import map_tasks
from _fieldquake.progress import progress
from etaspy.inference.ess import effective_sample_size
from etaspy.inference.laplace import outline
from etaspy.inference.maximise import Batched
from etaspy.inference.proposals import LeanPool, Pool, ThoroughPool, effective_number
from etaspy.models.model import Model

CHAINS = 4

Start = Callable[[Batched, np.random.Generator], Pool]
"""Makes the first pool from the log posterior, for a model whose outline is known already."""

# A worker's task visits about this many events, within a range of draws.
_EVENTS_PER_TASK = 5e6
_DRAWS_PER_TASK = (400, 2000)

# A round adds at most this many points for each effective one so far: until those are many, the
# next proposal will be much better than this one.
_POINTS_PER_EFFECTIVE = 2
_MARGIN = 1.1  # on the estimated need, which saves a last small round


@dataclass(frozen=True)
class Chains:
    """Draws of shape (chains, n, d) on the internal scale, and the size they are worth."""

    draws: np.ndarray
    ess: np.ndarray
    evaluations: int


class _LogPosterior:
    """A model's log posterior on the internal scale, which counts its evaluations."""

    def __init__(
        self, model: Model, budget: int, n_jobs: int | None, report: Callable[[int], object]
    ) -> None:
        self.model = model
        self.log_likelihood = model.for_workers().log_likelihood
        self.budget = budget
        self.n_jobs = n_jobs
        self.report = report
        self.evaluations = 0
        self.per_task = int(np.clip(_EVENTS_PER_TASK / len(model.data.ts), *_DRAWS_PER_TASK))

    @property
    def left(self) -> int:
        return self.budget - self.evaluations

    def __call__(self, z: np.ndarray) -> np.ndarray:
        self.evaluations += len(z)
        parts = np.array_split(self.model.to_parameters(z), math.ceil(len(z) / self.per_task))
        workers = self.n_jobs if len(parts) > 1 else 1
        values = []
        for part in map_tasks(self.log_likelihood, zip(parts), workers):
            values.append(part)
            self.report(len(part))
        return np.concatenate(values) + self.model.log_prior(z)


def _resample(pool: Pool, rng: np.random.Generator) -> np.ndarray:
    """Return the points in random order, each repeated by its weight; shape (chains, n, d).

    Repeats stay side by side, so the usual diagnostics of Markov chains see what unequal weights
    cost (Andral, Douc, Marival and Robert, 2024).
    """
    order = rng.permutation(len(pool.z))
    cumulative = np.exp(pool.log_weights[order]).cumsum()
    n = len(order) - len(order) % CHAINS
    levels = (np.arange(n) + rng.random()) / n * cumulative[-1]
    chosen = order[np.searchsorted(cumulative, levels)]
    return pool.z[chosen.reshape(CHAINS, -1)]


def _add_round(pool: Pool, worth: float, goal: int, budget: int) -> None:
    """Add points to a pool that is `worth` so many draws: a batch, or more within the `budget`."""
    needed = len(pool.z) * (_MARGIN * goal / worth - 1)
    justified = _POINTS_PER_EFFECTIVE * effective_number(pool.log_weights)
    pool.grow(int(max(pool.batch, min(needed, justified, budget))))


def _first_pool(log_posterior: _LogPosterior, rng: np.random.Generator) -> Pool:
    model = log_posterior.model
    # A ridge comes of priors that leave the parameters free to trade off.
    kind = LeanPool if model.ridge is None else ThoroughPool
    return kind(log_posterior, outline(log_posterior, model), model.data.n_scored, rng)


def _sample(
    log_posterior: _LogPosterior, pool: Pool, goal: int, rng: np.random.Generator
) -> Chains:
    if not pool.OUTLINE_MAY_SUFFICE:
        _add_round(pool, effective_number(pool.log_weights), goal, log_posterior.left)
    while True:
        spent = log_posterior.left <= 0
        # The weights alone give a cheap and hopeful figure, which must pass first.
        worth = effective_number(pool.log_weights)
        if worth >= goal or spent:
            draws = _resample(pool, rng)
            ess = np.array([effective_sample_size(chains) for chains in np.moveaxis(draws, 2, 0)])
            worth = ess.min()
            if worth >= goal or spent:
                return Chains(draws, ess, log_posterior.evaluations)
        _add_round(pool, worth, goal, log_posterior.left)


def sample_posterior(
    model: Model,
    goal: int,
    max_evaluations: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    start: Start | None = None,
) -> Chains:
    """Sample until every parameter has an effective sample size of `goal`, if the budget allows."""
    with progress(desc="fitting", unit=" evaluations") as bar:
        log_posterior = _LogPosterior(model, max_evaluations, n_jobs, bar.update)
        pool = (start or _first_pool)(log_posterior, rng)
        return _sample(log_posterior, pool, goal, rng)

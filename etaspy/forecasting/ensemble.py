"""Many simulated catalogues, in fixed batches so that workers do not change the result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, Self

import numpy as np

from _fieldquake.checks import whole
from _fieldquake.parallel import map_tasks
from _fieldquake.progress import progress
from etaspy.inference.results import Fit
from etaspy.magnitudes.gutenberg_richter import LARGEST_MAGNITUDE
from etaspy.models.model import Batch, Simulator
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.spacetime.simulation import PlaceSimulator

MAX_CATALOGUES = 100_000_000  # some hours of one core
MAX_ROWS = 30_000_000  # about a gigabyte of listed events

# These resolve a chance of 0.1% and of 1%. Between them, a few seconds' events are placed.
_USUAL_CATALOGUES = 10_000
_FEWEST_CATALOGUES = 1000
_EVENTS_TO_PLACE = 3_000_000
_DRAWS_FOR_SIZE = 200
_SIZING_SEED = 0  # so that the number depends on the fit alone

_CATALOGUES_PER_TASK = 250
_MOST_DRAWS = 20_000  # several times what a default fit is worth; more would only repeat


def _simulate(simulator: Simulator[Batch], seed: tuple[int, int]) -> list[Batch]:
    batches = []
    n_rows = 0
    for batch in simulator.run(np.random.default_rng(seed)):
        batches.append(batch)
        n_rows += batch.n_rows
        if n_rows > MAX_ROWS:  # the caller will refuse them, so the rest would be wasted
            break
    return batches


def _affordable(simulator: PlaceSimulator) -> int:
    """Return the number of catalogues that a few seconds can place."""
    cascade, events = simulator.first_cascade(np.random.default_rng(_SIZING_SEED))
    affordable = _EVENTS_TO_PLACE * len(cascade.ends) // max(len(events["ts"]), 1)
    return int(np.clip(round(affordable, -3), _FEWEST_CATALOGUES, _USUAL_CATALOGUES))


def usual_n_cat(fit: Fit, duration: float, least: float) -> int:
    """Return the default number of listed catalogues, as for a map."""
    if not isinstance(fit.model, SpaceTimeModel):
        return _USUAL_CATALOGUES
    theta = fit.parameter_sets(_DRAWS_FOR_SIZE, _SIZING_SEED)
    least = min(least, fit.M0)
    listing = fit.model.catalogue_simulator(theta, duration, least, LARGEST_MAGNITUDE, None)
    return _affordable(listing)


def usual_n_counted(fit: Fit, horizons: np.ndarray, thresholds: np.ndarray) -> int:
    """Return the default number of catalogues behind a table."""
    if not isinstance(fit.model, SpaceTimeModel):
        return _USUAL_CATALOGUES
    theta = fit.parameter_sets(_DRAWS_FOR_SIZE, _SIZING_SEED)
    counter = fit.model.count_simulator(theta, horizons, thresholds, LARGEST_MAGNITUDE, None)
    return _affordable(counter.simulator)


def draws_for(fit: Fit, n_cat: int, rng: np.random.Generator) -> np.ndarray:
    """Return the fit's parameters for an ensemble of `n_cat` catalogues."""
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must come from Temporal_ETAS or fit_mle, not {type(fit).__name__}")
    return fit.parameter_sets(min(whole(n_cat, "n_cat", most=MAX_CATALOGUES), _MOST_DRAWS), rng)


@dataclass(frozen=True)
class Ensemble(Generic[Batch]):
    """`n_cat` catalogues that use the simulator's draws in turn, in a random `order`."""

    simulator: Simulator[Batch]
    order: np.ndarray
    n_cat: int
    entropy: int

    @classmethod
    def plan(cls, simulator: Simulator[Batch], n_cat: int, rng: np.random.Generator) -> Self:
        """Fix everything that is random, so that tasks can run anywhere."""
        n_cat = whole(n_cat, "n_cat", most=MAX_CATALOGUES)
        return cls(simulator, rng.permutation(len(simulator)), n_cat, int(rng.integers(2**63)))

    def _task(self, first: int) -> tuple[Simulator[Batch], tuple[int, int]]:
        catalogues = np.arange(first, min(first + _CATALOGUES_PER_TASK, self.n_cat))
        draws = self.order[catalogues % len(self.order)]
        return self.simulator.take(draws), (self.entropy, first)

    def batches(self, n_jobs: int | None) -> Iterator[Batch]:
        """Yield the simulator's batches, in the order of the catalogues."""
        firsts = range(0, self.n_cat, _CATALOGUES_PER_TASK)
        results = map_tasks(_simulate, map(self._task, firsts), n_jobs)
        for batches in progress(results, total=len(firsts), desc="simulating"):
            yield from batches

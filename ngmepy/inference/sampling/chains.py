"""The `Chains` of a model whose rows are all normal given their mixing variables."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import joblib
import numpy as np

from _fieldquake.parallel import n_workers
from ngmepy.inference.sampling import evidence
from ngmepy.inference.sampling.collapsed import Means, Pack, plan_of
from ngmepy.inference.sampling.controls import Balance, Guide, add_transport
from ngmepy.inference.sampling.operators import SharingPoint
from ngmepy.inference.sampling.scores import N_CHAINS
from ngmepy.linalg.lane_arithmetic import WIDTH
from ngmepy.model.point import Point, State
from ngmepy.model.system import System

Result = TypeVar("Result")

# Work is counted in multiplications, of which a core makes about 3e9 a second.
_WORTH_THREADS = 4e9  # for less, threads would add more CPU time than they take off the clock
_SHORTEST_FIT = 100  # sweeps of a pack
_LIKELIHOOD_WORK = 5e9  # the most that a log-likelihood takes by default, beyond its first sweeps
_LIKELIHOOD_SWEEPS = 1200  # over all chains; they seldom leave an error above 0.3
_LIKELIHOOD_ERROR = 0.1  # it leaves a difference of two AIC good to 0.3


class CollapsedChains:
    """Packs of the collapsed sampler, each of which can have a thread.

    Parameters
    ----------
    system : System
    n_jobs : int, optional
        The most threads. By default each pack has one once the work has proved long.
    """

    def __init__(self, system: System, n_jobs: int | None = None) -> None:
        self.system = system
        self._plan = plan_of(system)
        self._packs = [Pack(self._plan) for _ in range(N_CHAINS // WIDTH)]
        self._n_jobs = n_jobs

    @property
    def state(self) -> np.ndarray:
        """The v of each chain, in columns."""
        return np.hstack([pack.v for pack in self._packs])

    @state.setter
    def state(self, v: np.ndarray) -> None:
        for pack, own in zip(self._packs, np.hsplit(v, len(self._packs)), strict=True):
            pack.v[:] = own

    @contextlib.contextmanager
    def _undoing_failure(self) -> Iterator[None]:
        before = self.state
        try:
            yield
        except np.linalg.LinAlgError:
            self.state = before
            raise

    def _threads(self) -> int:
        if self._n_jobs is not None:
            return n_workers(self._n_jobs)
        sweeps = max(sum(pack.sweeps for pack in self._packs), _SHORTEST_FIT)
        return joblib.cpu_count() if sweeps * self._plan.cost > _WORTH_THREADS else 1

    def _each(
        self, work: Callable[[int, Pack, np.random.Generator], Result], rng: np.random.Generator
    ) -> list[Result]:
        """Return ``work(number, pack, rng)`` for each pack, which has its own random numbers."""
        seeds = rng.integers(2**63, size=len(self._packs))
        rngs = [np.random.Generator(np.random.SFC64(seed)) for seed in seeds]  # NumPy's fastest
        tasks = range(len(self._packs)), self._packs, rngs
        threads = self._threads()
        if threads == 1:
            return list(map(work, *tasks))
        # The packs are too large to send to joblib's workers at every step, and free the GIL.
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, *tasks))

    def scores(
        self, thetas: np.ndarray, burn_in: int, sweeps: int, paired: bool, rng: np.random.Generator
    ) -> np.ndarray:
        """Return in rows each chain's mean score; see `Chains`."""
        distinct, places = np.unique(thetas, axis=0, return_inverse=True)
        points = [SharingPoint(self.system, theta) for theta in distinct]

        def work(number: int, pack: Pack, rng: np.random.Generator) -> Means:
            if paired:
                pack.v[:, 1::2] = pack.v[:, ::2]
            pack.load([points[k].state for k in places[number * WIDTH :][:WIDTH]])
            pack.run(burn_in, rng, paired)
            pack.run(sweeps, rng, paired)
            return pack.means()

        with self._undoing_failure():
            means = self._each(work, rng)
            # A pack's controls take their coefficients from the other, so their mean stays 0.
            guides = [
                Guide(own.moments[:, 1].mean(axis=0), pack.pull_variance())
                for own, pack in zip(means, self._packs, strict=True)
            ]
            found = []
            for own, at, guide in zip(means, np.split(places, 2), guides[::-1], strict=True):
                found.append(_scores([points[k] for k in at], own, guide))
            return np.vstack(found)

    def log_likelihood(
        self, theta: np.ndarray, sweeps: int | None, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Return the log-likelihood and its Monte Carlo error; see `Chains` and `evidence`."""
        with self._undoing_failure():
            estimate = partial(evidence.path_sampling, Point(self.system, theta), self._each)
            if sweeps is not None:
                return estimate(sweeps, rng)
            sweeps = _LIKELIHOOD_SWEEPS
            value, error = estimate(sweeps, rng)
            affordable = int(WIDTH * _LIKELIHOOD_WORK / self._plan.cost)
            while error > _LIKELIHOOD_ERROR and affordable > 2 * sweeps:
                wanted = 2 * sweeps * (error / _LIKELIHOOD_ERROR) ** 2  # the error is itself rough
                sweeps = int(min(wanted, affordable))
                affordable -= sweeps
                value, error = estimate(sweeps, rng)
            return value, error


def _scores(points: list[Point], means: Means, guide: Guide) -> np.ndarray:
    """Return in rows the score of each chain of a pack."""
    system = points[0].system
    mixing = system.mixing
    found = []
    for k, point in enumerate(points):
        own = Means._make(np.ascontiguousarray(each[k]) for each in means)
        by_eta = mixing.score(point.state.eta, own.moments)
        adjoint = State(own.B, own.d, own.gamma, own.nugget, by_eta)
        if len(mixing.kept) < mixing.size and system.model.size:  # or the pulls balance already
            if not k or point is not points[k - 1]:
                balance = Balance(point, guide)
            balance.add_to(adjoint)
        if len(mixing.kept):
            add_transport(point, adjoint, own.stein)
        found.append(point.score(adjoint))
    return np.array(found)

"""The `Chains` of a model whose rows are all normal given their mixing variables."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, TypeVar

import joblib
import numpy as np

from _fieldquake.parallel import n_workers
from ngmepy.inference.sampling import evidence
from ngmepy.inference.sampling.collapsed import Means, Pack, plan_of
from ngmepy.inference.sampling.scores import N_CHAINS
from ngmepy.linalg import kernels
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


class _SharingPoint(Point):
    """A point that takes the operators' derivatives from the `known` ones if they are the same."""

    def __init__(self, system: System, theta: np.ndarray, known: dict[bytes, Any]) -> None:
        super().__init__(system, theta)
        self._known = known

    @cached_property
    def _operators(self) -> Any:
        model = self.system.model
        key = b"".join(self.theta[model.operator_span(each)].tobytes() for each in model.latents)
        if key not in self._known:
            self._known[key] = super()._operators
        return self._known[key]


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
        self._model_in_use = threading.Lock()  # an operator may keep a factor for its determinant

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
        made: dict[bytes, Point] = {}
        derivatives: dict[bytes, Any] = {}

        def point_at(theta: np.ndarray) -> Point:
            if theta.tobytes() not in made:
                made[theta.tobytes()] = _SharingPoint(self.system, theta, derivatives)
            return made[theta.tobytes()]

        def work(number: int, pack: Pack, rng: np.random.Generator) -> np.ndarray:
            with self._model_in_use:
                points = [point_at(theta) for theta in thetas[number * WIDTH :][:WIDTH]]
            if paired:
                pack.v[:, 1::2] = pack.v[:, ::2]
            pack.load([point.state for point in points])
            pack.run(burn_in, rng, paired)
            pack.run(sweeps, rng, paired)
            by_chain = list(map(Means._make, zip(*pack.means(), strict=True)))
            with self._model_in_use:
                found = np.array(list(map(_score, points, by_chain)))
                if self.system.X.shape[1]:
                    found[:, self.system.model.at[self.system.model.beta]] -= _explained(
                        points, by_chain
                    )
                return found

        with self._undoing_failure():
            return np.vstack(self._each(work, rng))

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


def _score(point: Point, means: Means) -> np.ndarray:
    """Return the score from the means of one chain."""
    mixing = point.system.mixing
    by_eta = mixing.score(point.state.eta, means.moments)
    adjoint = State(means.B, means.d, means.gamma, means.nugget, by_eta)
    if len(mixing.kept):
        _add_transport(point, adjoint, means.stein)
    return point.score(adjoint)


def _explained(points: list[Point], by_chain: list[Means]) -> np.ndarray:
    """Return the part of each chain's score in beta that has mean 0 and most of the noise.

    The rows' pulls on each x balance on average, but not in one sweep, which finds each at its own
    time. So the part of a fixed effect that x can stand in for is taken out, by least squares with
    the variances that the rows have on average.
    """
    system = points[0].system
    gram = system.gram
    state = points[0].state
    eta = np.append(state.eta, 1.0).take(system.mixing.group)
    weight = 1 / (1 + state.nugget + state.gamma**2 / eta)
    gram.factorize(state.B, weight)
    found = []
    for point, means in zip(points, by_chain, strict=True):
        pulls = np.ascontiguousarray(means.d)
        imbalance = kernels.multiply_transposed(
            gram.indptr, gram.cols, point.state.B, pulls, gram.n
        )
        found.append(points[0].beta_score(weight * gram.multiply(gram.solve(imbalance))))
    return np.array(found)


def _add_transport(point: Point, adjoint: State, stein: np.ndarray) -> None:
    """Add a term with mean 0 that cancels most of the noise from the v that many rows share.

    It is the score of letting v move with the parameters: against the scale of its rows as far as
    they determine it, and with the spread of its prior as far as they do not.
    """
    mixing = point.system.mixing
    kept = mixing.kept
    rows = point.system.pattern.rows
    B = point.state.B
    eta = point.state.eta[kept]
    n_rows = np.diff(mixing.indptr)[kept]
    determined = n_rows / (n_rows + 2 * eta + 1)  # the rows' share of the precision of log v
    by_scale = np.zeros(mixing.size + 1)
    by_scale[kept] = 2 * determined * stein[0] / n_rows
    norms = np.bincount(rows, B**2, len(mixing.group)) + np.finfo(float).tiny
    adjoint.B[:] += B * (by_scale[mixing.group] / norms)[rows]
    adjoint.eta[kept] -= (1 - determined) * stein[1] / (2 * eta)

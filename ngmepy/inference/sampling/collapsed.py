"""The collapsed Gibbs sampler: each v given the data and the other v, with x integrated out.

Drawing v given x and x given v stalls where the two all but fix each other: on a mesh that is finer
than the data, with heavy tails, and where a skewed noise has sigma near 0. Integrating x out (Liu,
1994) avoids that. Gerlach, Carter and Kohn (2000) did it for time series in linear time; here their
two passes follow a tree, so that a sweep over any sparse model costs a few Cholesky factors.

A v that many rows share cannot be drawn at one leaf. It is "kept" through the sweep, and then drawn
given x.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ngmepy.inference.sampling import sweep_kernels
from ngmepy.inference.sampling.gibbs import Sampler
from ngmepy.inference.sampling.lattice_kernels import MOST_NODES, Cavities, Lattice
from ngmepy.inference.sampling.sweep_kernels import Rows, Space, Sums, Values
from ngmepy.linalg import Gram
from ngmepy.linalg.dissection import dissect
from ngmepy.linalg.front_kernels import TILE
from ngmepy.linalg.gram import EPSILON, ROUGH
from ngmepy.linalg.lane_arithmetic import WIDTH
from ngmepy.linalg.lanes import zeros
from ngmepy.linalg.schedule import Schedule, schedule
from ngmepy.model.point import State
from ngmepy.model.system import System

_MOST_LONG_COST = 2e8  # multiplications; with 32 digits such a sweep takes a second
_UPDATE_COST = 2000  # of drawing one v, in multiplications
_CALL_COST = 100_000  # and of the Python around a sweep


class Plan:
    """What the sweeps of one system have in common, whatever its parameters.

    Attributes
    ----------
    upward, sweep : Schedule
    passes : int
        The turns that each v has at a visit to its leaf: two if reaching the leaves costs most.
    cost : float
        Of a sweep, in multiplications.
    allowed_error : float
        In log det P, up to which 16 digits serve. It is larger where 32 would cost more.
    """

    def __init__(self, system: System) -> None:
        self.pattern = pattern = system.pattern
        self.mixing = mixing = system.mixing
        together = np.maximum(np.arange(pattern.shape[0]), mixing.partner)
        tree = dissect(pattern, together, mixing.partner >= 0)
        self.upward, self.sweep = schedule(tree)
        updates = _UPDATE_COST * mixing.size
        # A second turn takes a third off the variance of the score, and a third little more.
        self.passes = 2 if tree.cost > updates and not len(mixing.kept) else 1
        calls = 1 + WIDTH * bool(len(mixing.kept))
        self.cost = tree.cost + self.passes * updates + calls * _CALL_COST
        dearness = max(tree.cost / (_UPDATE_COST * pattern.shape[1] + 1), 1.0)
        self.allowed_error = ROUGH * dearness if tree.cost < _MOST_LONG_COST else np.inf
        self.widest_leaf = int(tree.front[tree.children == 0].max())
        self.widest_front = max(int(tree.front.max()), 2 * self.widest_leaf)
        group = np.where(mixing.group < 0, mixing.size, mixing.group)
        self.rows = Rows(pattern.indptr, pattern.cols, group, mixing.partner)


_PLANS: WeakKeyDictionary[System, Plan] = WeakKeyDictionary()


def plan_of(system: System) -> Plan:
    """Return the plan of `system`, which is made once."""
    if system not in _PLANS:
        _PLANS[system] = Plan(system)
    return _PLANS[system]


def _space(plan: Plan, long: bool) -> Space:
    """Return room for a sweep, with 32 digits if `long`."""
    leaf = plan.widest_leaf
    front = (plan.widest_front + 2 * TILE + 1) ** 2
    sizes = plan.sweep.address[-1], front, leaf, leaf**2, 2 * leaf, 2, 2, 1
    return Space(*(zeros(size, long=long) for size in sizes))


class Means(NamedTuple):
    """Means over some sweeps, with a line for each chain.

    Attributes
    ----------
    B, d, gamma, nugget : ndarray
        The gradient of the log-likelihood, less the Jacobian's.
    moments : ndarray
        Those of log v, v and 1 / v, in three rows.
    stein : ndarray
        For each kept v, those of D and u D + 1, where D = d log p(u | y) / du and u = log v. Both
        tend to 0 (Stein, 1972).
    """

    B: np.ndarray
    d: np.ndarray
    gamma: np.ndarray
    nugget: np.ndarray
    moments: np.ndarray
    stein: np.ndarray


class Pack:
    """`WIDTH` chains that sweep side by side, each with its own parameters.

    Attributes
    ----------
    v : ndarray
        Their state, a column for each. Call `load` after changing it.
    gig : ndarray
        The p, a and b of each v's prior, of shape (v, 3, chain). It may be changed at any time.
    sweeps : int
        How many it has made.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        n_rows, n_columns = plan.pattern.shape
        n_v = plan.mixing.size
        sizes = plan.pattern.size, n_rows, n_rows, n_rows
        by_v = zeros(n_v, 3), zeros(n_v + 1), zeros(n_v, 3 * plan.passes)
        self._values = Values._make([*map(zeros, sizes), *by_v])
        self._values.v[:] = np.append(plan.mixing.start, 1.0)[:, None]
        self.v = self._values.v[:-1]
        self.gig = self._values.gig
        self._sums = Sums._make([*map(zeros, sizes), zeros(n_v, 3)])
        self._nugget = zeros(n_rows)
        self._pulls = np.zeros((2, n_rows, WIDTH))  # their sums and those of their squares
        self._sweeps_at_load = 0
        self._stein = zeros(len(plan.mixing.kept), 2)
        self._space = _space(plan, long=False)
        self._cavities = Cavities(*(zeros(2) for _ in Cavities._fields))
        self._lattice = Lattice(*(zeros(2 * MOST_NODES) for _ in Lattice._fields))
        self._indices = np.full((3, n_columns + 1), sweep_kernels.UNPLACED)
        self._gram = Gram(plan.pattern)  # its own, as packs run in threads
        self.sweeps = 0
        self._states: Sequence[State] = []

    def _follow(self, steps: Schedule) -> None:
        arrays = self.plan.rows, self._indices, self.plan.passes, self._values, self._sums
        sweep_kernels.follow(steps, *arrays, self._space, self._cavities, self._lattice)

    def load(self, states: Sequence[State]) -> None:
        """Go on with these parameters, one for each chain."""
        self._states = states
        self._pulls[:] = 0
        self._sweeps_at_load = self.sweeps
        mixing = self.plan.mixing
        for lane, state in enumerate(states):
            self._values.B[:, lane] = state.B
            self._values.d[:, lane] = state.d
            self._values.gamma[:, lane] = state.gamma
            self._nugget[:, lane] = state.nugget
            self.gig[:, :, lane] = mixing.gig(state.eta).T
        self.widen(np.zeros(len(self._nugget)))

    def widen(self, variance: np.ndarray) -> None:
        """Go on with this `variance` added to the nugget that each row was loaded with."""
        np.add(self._nugget, variance[:, None], out=self._values.nugget)
        self._follow(self.plan.upward)

    def run(self, sweeps: int, rng: np.random.Generator, paired: bool = False) -> None:
        """Make some sweeps. If `paired`, the chains 2k and 2k + 1 share their random numbers.

        A smooth field on many nodes can lose all 16 digits. Then these sweeps are made again with
        32, and so are all later ones.
        """
        before = self.v.copy()
        self._run(sweeps, rng, paired)
        if self._space.sensitivity.dtype != float or not sweeps:
            return
        error = EPSILON * self._space.sensitivity.max() / sweeps
        if not error < self.plan.allowed_error and self.plan.allowed_error < np.inf:
            self._space = _space(self.plan, long=True)
            self.v[:] = before
            self._pulls[:] = 0
            self._sweeps_at_load = self.sweeps
            self._follow(self.plan.upward)
            self._run(sweeps, rng, paired)

    def _run(self, sweeps: int, rng: np.random.Generator, paired: bool) -> None:
        self._space.sensitivity[:] = 0
        for total in (*self._sums, self._stein):
            total[:] = 0
        self._last_run = sweeps * self.plan.passes
        self.sweeps += sweeps
        uniforms = self._values.uniforms
        for _ in range(sweeps):
            before = self._sums.d.copy()
            if paired:
                uniforms[..., ::2] = uniforms[..., 1::2] = rng.random(uniforms[..., ::2].shape)
            else:
                rng.random(out=uniforms)
            if len(self.plan.mixing.kept):
                self._sweep_and_draw_kept(rng, paired)
            else:
                self._follow(self.plan.sweep)
            pulls = self._sums.d - before
            self._pulls[0] += pulls
            self._pulls[1] += pulls**2

    def pull_variance(self) -> np.ndarray:
        """Return that of each row, over the chains and the sweeps since `load`."""
        mean, square = self._pulls.mean(axis=2) / (self.sweeps - self._sweeps_at_load)
        return (square - mean**2).clip(0)

    def means(self) -> Means:
        """Return the means over the last `run`. Raises `numpy.linalg.LinAlgError` if it failed."""
        found = Means(*(total.T / self._last_run for total in (*self._sums, self._stein)))
        if not (np.isfinite(found.d).all() and np.isfinite(self.v).all()):
            raise np.linalg.LinAlgError("the precision matrix is not positive definite")
        return found

    def _by_kept(self) -> np.ndarray:
        """Return the sum so far of the slope of log p(y | v) in each kept v."""
        mixing = self.plan.mixing
        by_row = self._sums.nugget + self._values.gamma * self._sums.d
        return np.add.reduceat(by_row[mixing.members], mixing.indptr[:-1])[mixing.kept]

    def _sweep_and_draw_kept(self, rng: np.random.Generator, paired: bool) -> None:
        kept = self.plan.mixing.kept
        before = self._by_kept()
        self._follow(self.plan.sweep)
        v = self.v[kept]
        u = np.log(v)
        p, a, b = self.gig[kept].swapaxes(0, 1)
        D = p - (a * v - b / v) / 2 + v * (self._by_kept() - before)
        self._sums.moments[kept] += np.stack([u, v, 1 / v], axis=1)
        self._stein += np.stack([D, u * D + 1], axis=1)

        seeds = rng.integers(2**63, size=WIDTH)
        for lane, state in enumerate(self._states):
            gig = np.ascontiguousarray(self.gig[:, :, lane].T)
            widened = state._replace(nugget=self._values.nugget[:, lane].copy())
            sampler = Sampler(self._gram, self.plan.mixing, widened, gig)
            own = np.random.default_rng(seeds[lane // 2 if paired else lane])
            self.v[kept, lane] = sampler.burn(self.v[:, lane], 1, own)[kept]
        self._follow(self.plan.upward)

"""Gibbs draws of the fields, their mixing variables and the fixed effects."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_bipartite_matching

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.sampling.collapsed import Pack, plan_of
from ngmepy.inference.sampling.gibbs import rows_given
from ngmepy.inference.sampling.lattice_kernels import LEAST_V
from ngmepy.inference.uncertainty.chain import Sample
from ngmepy.inference.uncertainty.gaps import Gaps
from ngmepy.linalg.lane_arithmetic import WIDTH
from ngmepy.model.point import Point
from ngmepy.model.system import System
from ngmepy.noise.mixing_law import Law

_SWEEPS_A_BETA = 2  # given v its draws are independent, and one costs several sweeps


def _seen_rows(system: System) -> np.ndarray:
    """Return a mask of the rows on which the data depend.

    Pair each row of the operators with a node that it determines. The data depend only on the rows
    that lead to an observed node.
    """
    pattern = system.pattern
    m = pattern.shape[1]
    square = pattern.matrix(np.ones(pattern.size))[:m]
    row_of = np.arange(m) if square.diagonal().all() else maximum_bipartite_matching(square)
    sources = np.minimum(pattern.rows, m)  # all the data are the one vertex m
    ends = row_of[pattern.cols]
    graph = sparse.csr_array((np.ones(pattern.size), (sources, ends)), (m + 1, m + 1))
    seen = np.arange(pattern.shape[0]) >= m
    seen[breadth_first_order(graph, m, return_predecessors=False)[1:]] = True
    return seen


def unseen(system: System) -> list[tuple[Law, np.ndarray]]:
    """Return the v that the data say nothing about, such as those of the future, by their law.

    They are drawn from their prior, which Gibbs steps would explore very slowly.
    """
    mixing = system.mixing
    free = np.setdiff1d(np.arange(mixing.size), mixing.group[_seen_rows(system)])
    return [(law, free[(free >= at.start) & (free < at.stop)]) for law, at in mixing.laws]


def _gaps(system: System) -> Gaps:
    """Return the nodes that have no data but lie before some."""
    n_rows, n_nodes = system.pattern.shape
    return Gaps(system, _seen_rows(system) & (np.arange(n_rows) < n_nodes))


class GibbsChain:
    """Draws from a pack of collapsed chains, each in its turn; a sweep is one chain's turn.

    The chains keep their v when the parameters change. Each has its own beta, drawn given its v.
    A Gaussian model has no v, and one chain of independent draws.
    """

    def __init__(self, system: System, flat_effects: bool, rng: np.random.Generator) -> None:
        self.system = system
        self.rng = rng
        self._flat_effects = flat_effects
        self._pack = Pack(plan_of(system)) if system.mixing.size else None
        # Only a v that many rows share is drawn given x, and so needs the help.
        self._unseen = unseen(system) if len(system.mixing.kept) else []
        self._gaps = _gaps(system) if self._pack else None

    def move_to(self, theta: np.ndarray) -> None:
        """Go on at these parameters."""
        self._points = [Point(self.system, theta) for _ in range(WIDTH if self._pack else 1)]
        is_stuck = self._gaps and self._gaps.are_slow(self._points[0].state)
        self._slow_gaps = self._gaps if is_stuck else None
        self._least_squares: FixedEffectsFit | None = None
        self._turn = WIDTH
        self._rounds = 0

    def _given(self, chain: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a chain's v, and each row's variance and expected B x given it."""
        v = self._pack.v[:, chain].copy() if self._pack else np.zeros(0)
        return v, *rows_given(self.system.mixing, self._points[chain].state, v)

    def _noisy(self, variance: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return a target whose least-squares fit is a draw from the posterior."""
        return target + np.sqrt(variance) * self.rng.standard_normal(len(target))

    def _draw_beta(self, chain: int) -> None:
        """Draw beta given v, with x integrated out."""
        _, variance, target = self._given(chain)
        if self._pack or self._least_squares is None:
            self._least_squares = FixedEffectsFit(self._points[chain], 1 / variance)
        self._points[chain].move_beta(self._least_squares.step(self._noisy(variance, target)))

    def _cross_gaps(self, gaps: Gaps, pack: Pack, chain: int) -> None:
        state = self._points[chain].state
        gram = self.system.gram
        _, variance, target = self._given(chain)
        gram.factorize(state.B, 1 / variance)
        x = gram.regress(self._noisy(variance, target))
        gaps.move(state, gram.multiply(x) - state.d, pack.v[:, chain], self.rng)

    def _next_chain(self, pack: Pack) -> int:
        """Return the chain whose turn it is, after a sweep of the pack if each has had one."""
        if self._turn == WIDTH:
            # The first round is a sweep alone: v that suit other parameters would mislead beta.
            has_steps = self._flat_effects or self._slow_gaps is not None
            is_due = has_steps and self._rounds % _SWEEPS_A_BETA == 1
            for chain in range(WIDTH if is_due else 0):
                if self._flat_effects:
                    self._draw_beta(chain)
                if self._slow_gaps:
                    self._cross_gaps(self._slow_gaps, pack, chain)
            for law, at in self._unseen:
                eta = np.repeat(self._points[0].state.eta[at, None], WIDTH, axis=1)
                pack.v[at] = law.draw(eta, self.rng).clip(LEAST_V)
            if is_due or self._unseen or not self._rounds:  # loading costs half a sweep
                pack.load([point.state for point in self._points])
            pack.run(1, self.rng)
            self._rounds += 1
            self._turn = 0
        self._turn += 1
        return self._turn - 1

    def draw(self) -> Sample:
        """Return the next draw."""
        chain = self._next_chain(self._pack) if self._pack else 0
        if self._flat_effects and not self._pack:
            self._draw_beta(chain)
        point = self._points[chain]
        gram = self.system.gram
        v, variance, target = self._given(chain)
        if self._pack or not self._rounds:
            gram.factorize(point.state.B, 1 / variance)
        x = gram.regress(self._noisy(variance, target))
        beta = point.theta[self.system.model.at[self.system.model.beta]]
        if self._pack:
            return Sample(beta, x, gram.regress(target), v)
        self._rounds += 1
        return Sample(beta, x, x, v)

    def skip(self, sweeps: int) -> None:
        """Make some sweeps and keep nothing. A Gaussian model's draws are independent anyway."""
        if self._pack:
            for _ in range(sweeps):
                self._next_chain(self._pack)

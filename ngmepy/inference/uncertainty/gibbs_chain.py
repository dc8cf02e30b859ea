"""Gibbs draws of the fields, their mixing variables and the fixed effects."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_bipartite_matching

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.sampling.gibbs import Sampler
from ngmepy.inference.uncertainty.chain import Sample
from ngmepy.model.point import Point
from ngmepy.model.system import System
from ngmepy.noise.mixing_law import Law

_SWEEPS_A_BETA = 4  # given v its draws are independent, and one costs as much as a sweep or two
_SMALLEST_V = 1e-30  # a gamma draw can round to 0


def _unseen(system: System) -> list[tuple[Law, np.ndarray]]:
    """Return the v that the data say nothing about, such as those of the future, by their law.

    Pair each row of the operators with a node that it determines. The data depend only on the rows
    that lead to an observed node. The other v are drawn from their prior, which Gibbs steps would
    explore very slowly.
    """
    pattern = system.pattern
    mixing = system.mixing
    m = pattern.shape[1]
    square = pattern.matrix(np.ones(pattern.size))[:m]
    row_of = np.arange(m) if square.diagonal().all() else maximum_bipartite_matching(square)
    sources = np.minimum(pattern.rows, m)  # all the data are the one vertex m
    ends = row_of[pattern.cols]
    graph = sparse.csr_array((np.ones(pattern.size), (sources, ends)), (m + 1, m + 1))
    seen = np.arange(len(mixing.group)) >= m
    seen[breadth_first_order(graph, m, return_predecessors=False)[1:]] = True
    free = np.setdiff1d(np.arange(mixing.size), mixing.group[seen])
    return [(law, free[(free >= at.start) & (free < at.stop)]) for law, at in mixing.laws]


class GibbsChain:
    """A Gibbs sampler that keeps its v when the parameters change, and also draws beta."""

    def __init__(self, system: System, flat_effects: bool, rng: np.random.Generator) -> None:
        self.system = system
        self.rng = rng
        self.v = system.mixing.start.copy()
        self._flat_effects = flat_effects
        self._is_gaussian = not system.mixing.size
        self._unseen = [] if self._is_gaussian else _unseen(system)

    def move_to(self, theta: np.ndarray) -> None:
        """Go on at these parameters."""
        self.point = Point(self.system, theta)
        self._sampler = Sampler(
            self.system.gram, self.system.mixing, self.point.state, slide_from=1.0
        )
        self._condition()
        self._sweeps = 0

    def _condition(self) -> None:
        self._variance, self._target = self._sampler.condition(self.v)
        self._least_squares: FixedEffectsFit | None = None

    def _draw_beta(self) -> None:
        """Draw beta given v, with x integrated out: fit it to the target plus noise."""
        if self._least_squares is None:
            self._least_squares = FixedEffectsFit(self.point, 1 / self._variance)
        noise = np.sqrt(self._variance) * self.rng.standard_normal(len(self._target))
        before = self.point.state.d.copy()
        self.point.move_beta(self._least_squares.step(self._target + noise))
        self._sampler.state = self.point.state
        self._target = self._target + (self.point.state.d - before)

    def _prepare(self) -> None:
        """Draw all that x depends on, and factorise its precision."""
        if not self._is_gaussian:
            for law, at in self._unseen:
                self.v[at] = law.draw(self.point.state.eta[at], self.rng).clip(_SMALLEST_V)
            self._condition()
        if self._flat_effects and (self._is_gaussian or self._sweeps % _SWEEPS_A_BETA == 0):
            self._draw_beta()

    def draw(self) -> Sample:
        """Return the next draw."""
        self._prepare()
        model = self.system.model
        beta = self.point.theta[model.at[model.beta]]
        v = self.v.copy()
        mean = None if self._is_gaussian else self.system.gram.regress(self._target)
        x = self._advance()
        return Sample(beta, x, x if mean is None else mean, v)

    def _advance(self) -> np.ndarray:
        """Return a draw of x after `_prepare`, and draw the next v."""
        self._sweeps += 1
        return self._sampler.advance(self.v, self._variance, self._target, self.rng)

    def skip(self, sweeps: int) -> None:
        """Make some sweeps and keep nothing. A Gaussian model's draws are independent anyway."""
        for _ in range(0 if self._is_gaussian else sweeps):
            self._prepare()
            self._advance()

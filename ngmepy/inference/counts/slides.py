"""Metropolis steps for a strongly skewed noise, in which x and v move together.

Where gamma is large, x and v all but fix each other, and drawing each given the other barely moves
them. A slide moves one x, and the v of its rows so that their residuals stay as they are. Nodes of
one colour share no row, so they all slide at once.
"""

from weakref import WeakKeyDictionary

import numpy as np

from ngmepy.inference.counts.hamiltonian import Hamiltonian
from ngmepy.model.point import Point
from ngmepy.model.system import System

_SKEWED = 1.0  # a row slides once its skewed part has this many times the variance of the rest
_WIDTH = 2.5  # in standard deviations, as is usual for Metropolis steps in one dimension
_MOST_COLOURS = 16  # a planar mesh needs about 12; nodes that would need more do not slide

_OWNERS: WeakKeyDictionary[System, np.ndarray] = WeakKeyDictionary()


def _owners(system: System) -> np.ndarray:
    """Return for each colour and each row the node of that colour in it, or else their number."""
    if system not in _OWNERS:
        pattern = system.pattern
        n_rows, n_nodes = pattern.shape
        by_node = pattern.matrix(np.ones(pattern.size)).tocsc()
        owners = np.full((_MOST_COLOURS, n_rows), n_nodes)
        for node, rows in enumerate(np.split(by_node.indices, by_node.indptr[1:-1])):
            free = np.flatnonzero((owners[:, rows] == n_nodes).all(axis=1))
            if len(free):
                owners[free[0], rows] = node
        _OWNERS[system] = owners[(owners < n_nodes).any(axis=1)]
    return _OWNERS[system]


class Slides:
    """The slides at the parameters of `point`; there are none unless some `rows` need them."""

    def __init__(self, point: Point) -> None:
        self._point = point
        mixing = point.system.mixing
        eta = point.state.eta
        gamma = point.state.gamma[mixing.leaders]
        is_alone = np.diff(mixing.indptr) == 1
        self._at = np.flatnonzero(is_alone & (gamma**2 * np.minimum(eta, 1 / eta) > _SKEWED))
        self.rows = mixing.leaders[self._at]
        self._gamma = gamma[self._at]
        self._gig = mixing.gig(eta)[:, self._at]
        # Such a row resists a move through the prior of its v, whose scale is eta if that is small.
        self._stiffness = np.maximum(eta, 1 / eta**2)[self._at] / self._gamma**2

    def _widths(self, law: Hamiltonian) -> np.ndarray:
        """Return the longest step of each node. It must not depend on anything that slides."""
        pattern = self._point.system.pattern
        stiffness = 1 / law.normal.variance
        stiffness[self.rows] = self._stiffness
        squares = self._point.state.B**2 * stiffness[pattern.rows]
        return _WIDTH / np.sqrt(np.bincount(pattern.cols, squares, pattern.shape[1]))

    def _log_densities(
        self, law: Hamiltonian, rows: np.ndarray, v: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        """Return that of each row, given B x, and the `v` and `residuals` of those that slide."""
        normal = law.normal
        found = -((rows - normal.target) ** 2) / (2 * normal.variance)
        true = law.responses.at(rows[normal.data] - normal.d).value
        found[normal.data] += law.power * (true - found[normal.data])
        p, a, b = self._gig
        variance = v + self._point.state.nugget[self.rows]
        deviance = a * v + b / v + np.log(variance) + residuals**2 / variance
        found[self.rows] = (p - 1) * np.log(v) - deviance / 2
        return found

    def move(
        self, law: Hamiltonian, x: np.ndarray, v: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Slide `x` and `v` in place, where `law` is that of x given `v`; return the new B x."""
        gram = self._point.system.gram
        rows = law.normal.multiply(x)
        residuals = (rows - law.normal.target)[self.rows]
        signed = rng.uniform(-1, 1, gram.n)
        steps = self._widths(law) * signed * np.abs(signed)  # squared, to try many sizes
        levels = -rng.standard_exponential(gram.n + 1)
        with np.errstate(all="ignore"):  # a v below 0 gives NaN, and is rejected
            densities = self._log_densities(law, rows, v[self._at], residuals)
            for owner in _owners(self._point.system):
                is_moving = np.bincount(owner, minlength=len(levels))[:-1] > 0
                change = gram.multiply(steps * is_moving)
                slid = v[self._at] + change[self.rows] / self._gamma
                proposed = self._log_densities(law, rows + change, slid, residuals)
                accepted = np.bincount(owner, proposed - densities, len(levels)) > levels
                moved = accepted[owner]
                x[: gram.n] += steps * (is_moving & accepted[:-1])
                rows += change * moved
                v[self._at] = np.where(moved[self.rows], slid, v[self._at])
                densities = np.where(moved, proposed, densities)
        return rows

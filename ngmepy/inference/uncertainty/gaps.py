"""Metropolis steps for the nodes of a series that have no data, with their v integrated out.

Precise data on both sides of a gap fix a sum of its jumps. Where a noise is mostly mu (V - h), they
then fix a sum of its v, and no v can move while the others are held.
"""

import numpy as np

from ngmepy.inference.sampling import mixing_kernels
from ngmepy.model.point import State
from ngmepy.model.system import System
from ngmepy.noise.distributions.bessel import log_kve

_MOST_ROWS = 4  # of a node, as in an AR(3); with more, hardly any proposal suits them all
_TRIES = 4  # many proposals fail, and all of these share one draw of x
_SLOW = 10.0  # sweeps that a v needs to cross its range; with fewer these steps do not pay
_LEAST = 1e-100  # keeps the density finite at a cusp


def _log_density(mixed: np.ndarray, gamma: np.ndarray, gig: np.ndarray) -> np.ndarray:
    """Return that of gamma v + sqrt(v) Z at `mixed`, less a constant, for v ~ GIG(p, a, b).

    It is exp(gamma m) (b' / a')^(p' / 2) K_p'(sqrt(a' b')), with p' = p - 1/2, a' = a + gamma^2
    and b' = b + m^2.
    """
    order = gig[0] - 0.5
    b = gig[2] + mixed**2 + _LEAST
    z = np.sqrt((gig[1] + gamma**2 + _LEAST) * b)
    return gamma * mixed + order / 2 * np.log(b) + log_kve(order, z) - z


class Gaps:
    """The nodes whose rows all lie in the mask `informed`, and each have a v of their own."""

    def __init__(self, system: System, informed: np.ndarray) -> None:
        pattern = system.pattern
        self._mixing = system.mixing
        n_rows, n_nodes = pattern.shape
        is_free = informed & (self._mixing.partner == np.arange(n_rows))
        counts = np.bincount(pattern.cols, minlength=n_nodes)
        is_gap = np.bincount(pattern.cols, is_free[pattern.rows], n_nodes) == counts
        is_gap &= (counts > 1) & (counts <= _MOST_ROWS)
        self._size = int(is_gap.sum())

        entries = np.flatnonzero(is_gap[pattern.cols])
        self._entries = entries[np.argsort(pattern.cols[entries], kind="stable")]
        self._rows, self._row_of = np.unique(pattern.rows[self._entries], return_inverse=True)
        self._counts = counts[is_gap]
        self._first = np.cumsum(self._counts) - self._counts
        self._node_of = np.repeat(np.arange(self._size), self._counts)
        self._groups = self._mixing.group[self._rows]

    def are_slow(self, state: State) -> bool:
        """Return whether sweeps alone are slow. One moves a v by a share 1 / (gamma sqrt(v))."""
        large_v = 1 + 1 / state.eta[self._groups]
        return bool((state.gamma[self._rows] ** 2 * large_v > _SLOW).any())

    def _apart(self, rng: np.random.Generator) -> np.ndarray:
        """Return a random mask of nodes of which no two share a row."""
        rank = rng.random(self._size)[self._node_of]
        highest = np.zeros(len(self._rows))
        np.maximum.at(highest, self._row_of, rank)
        return np.logical_and.reduceat(rank == highest[self._row_of], self._first)

    def _from_prior(self, state: State, rng: np.random.Generator) -> np.ndarray:
        """Return a draw of gamma v + sqrt(v) Z for each row."""
        v = np.empty(len(self._rows))
        for law, at in self._mixing.laws:
            own = (self._groups >= at.start) & (self._groups < at.stop)
            v[own] = law.draw(state.eta[self._groups[own]], rng)
        return state.gamma[self._rows] * v + np.sqrt(v) * rng.standard_normal(len(v))

    def move(
        self, state: State, residuals: np.ndarray, v: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Update `v` in place, given a draw of B x - d that goes with it."""
        gamma = state.gamma[self._rows]
        gig = self._mixing.gig(state.eta)[:, self._groups]
        slopes = state.B[self._entries]

        # The normal part that a nugget adds to a row is drawn, and then stays as it is.
        own = v[self._groups]
        nugget = state.nugget[self._rows]
        share = own / (own + nugget)
        mixed = gamma * own + share * (residuals[self._rows] + gamma - gamma * own)
        mixed += np.sqrt(share * nugget) * rng.standard_normal(len(own))

        density = _log_density(mixed, gamma, gig)
        for _ in range(_TRIES):
            # One row of each node takes a value from its prior, and the others judge it.
            leads = self._first + rng.integers(self._counts)
            moves = self._apart(rng) & (slopes[leads] != 0)
            wanted = (self._from_prior(state, rng) - mixed)[self._row_of[leads]]
            shifts = np.divide(wanted, slopes[leads], out=np.zeros(self._size), where=moves)
            proposed = mixed + np.bincount(self._row_of, slopes * shifts[self._node_of])
            proposed_density = _log_density(proposed, gamma, gig)
            gains = (proposed_density - density)[self._row_of]
            gains[leads] = 0
            moves &= np.add.reduceat(gains, self._first) > -rng.standard_exponential(self._size)
            changed = self._row_of[moves[self._node_of]]
            mixed[changed] = proposed[changed]
            density[changed] = proposed_density[changed]

        each = np.arange(len(own) + 1)
        rows = mixed - gamma, gamma, np.zeros(len(own)), np.zeros(0)
        seed = np.uint64(rng.integers(2**63))
        mixing_kernels.update_mixing(own, np.ascontiguousarray(gig), each, each[:-1], *rows, seed)
        v[self._groups] = own

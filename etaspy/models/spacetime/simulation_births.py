"""Which events of a generation are placed, and how many each one stands for.

An event's *rank* is the share of all events that are larger, so it is uniform from 0 to 1. In a
catalogue that expects `level` times as many events as are to be placed singly, those of a rank
below ``1 / level`` are placed singly. The others come in groups of about ``rank * level``, which
share one time, place and magnitude. So each unit of magnitude costs the same, and every expected
number is that of a simulation event by event.
"""

from typing import NamedTuple

import numpy as np

_GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, are spread as evenly as any can be


class Born(NamedTuple):
    """For each placed event: the index of its parent, its rank, and the events it stands for."""

    parents: np.ndarray
    ranks: np.ndarray
    members: np.ndarray

    def take(self, rows: np.ndarray) -> "Born":
        return Born(*(column[rows] for column in self))


class Births:
    """The births in some catalogues. Of those in the region, the `singly` largest are single."""

    def __init__(self, n_catalogues: int, singly: float, rng: np.random.Generator) -> None:
        self.singly = singly
        self.rng = rng
        self.expected_inside = np.zeros(n_catalogues)

    def _singles(self, expected: np.ndarray, levels: np.ndarray) -> Born:
        parents = np.repeat(np.arange(len(expected)), self.rng.poisson(expected / levels))
        ranks = (1 - self.rng.random(len(parents))) / levels[parents]
        return Born(parents, ranks, np.ones(len(parents), int))

    def _groups(self, expected: np.ndarray, levels: np.ndarray) -> Born:
        """Spread groups evenly over the parents and over log rank; only their sizes are Poisson.

        A random number of groups would make the count of events vary far too much.
        """
        passed = (self.rng.random() + np.cumsum(expected * np.log(levels) / levels)).astype(int)
        parents = np.repeat(np.arange(len(expected)), np.diff(passed, prepend=0))
        even = (self.rng.random() + _GOLDEN * np.arange(len(parents))) % 1
        mean_sizes = levels[parents] ** even
        born = Born(parents, mean_sizes / levels[parents], self.rng.poisson(mean_sizes))
        return born.take(born.members > 0)

    def draw(self, expected: np.ndarray, catalogues: np.ndarray, inside: np.ndarray) -> Born:
        """Draw the daughters of parents that expect so many, of which a share falls `inside`."""
        self.expected_inside += np.bincount(
            catalogues, expected * inside, len(self.expected_inside)
        )
        levels = np.maximum(self.expected_inside / self.singly, 1)[catalogues]
        singles = self._singles(expected, levels)
        if np.isinf(self.singly):
            return singles
        return Born(*map(np.concatenate, zip(singles, self._groups(expected, levels), strict=True)))

"""The mixing variables of a whole model: which rows share each one, and its law."""

from collections.abc import Sequence

import numpy as np

from ngmepy.model.rows import NoiseRows
from ngmepy.noise.law import Law


class Mixing:
    """Numbers the mixing variables v of several noises.

    Attributes
    ----------
    group : ndarray
        The v of each row, or -1 for a normal row.
    indptr, members : ndarray
        The rows of each v, in compressed form.
    leaders : ndarray
        The row that sets the shape of each v.
    laws : list of (Law, slice)
    start : ndarray
        Each v's first value.
    """

    def __init__(self, noises: Sequence[tuple[NoiseRows, slice | np.ndarray]], n_rows: int) -> None:
        self.group, self.laws = np.full(n_rows, -1), list[tuple[Law, slice]]()
        first: dict[NoiseRows, int] = {}
        leaders, start, self.size = [np.zeros(0, int)], [np.zeros(0)], 0
        for rows, at in noises:
            if rows.law is None:
                continue
            if rows.shares is None:
                own, first[rows] = rows.leaders(), self.size
                leaders.append(np.arange(n_rows)[at][own])
                start.append((rows.V / rows.h)[own])
                self.laws.append((rows.law, slice(self.size, self.size + len(own))))
                self.size += len(own)
            self.group[at] = first[rows.shares or rows] + rows.group
        self.leaders, self.start = np.concatenate(leaders), np.concatenate(start)
        mixed = np.flatnonzero(self.group >= 0)
        self.members = mixed[np.argsort(self.group[mixed], kind="stable")]
        self.indptr = np.append(0, np.cumsum(np.bincount(self.group[mixed], minlength=self.size)))

    def gig(self, eta: np.ndarray) -> np.ndarray:
        """Return the p, a and b of each v's law, in three rows."""
        parameters = np.empty((3, self.size))
        for law, at in self.laws:
            parameters[0, at], parameters[1, at], parameters[2, at] = law.gig(eta[at])
        return parameters

    def score(self, eta: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """Return the gradient in `eta`, given the means of log v, v and 1 / v in three rows."""
        return np.concatenate(
            [np.zeros(0), *(law.score(eta[at], *moments[:, at]) for law, at in self.laws)]
        )

"""The free levels and slopes of walks, and the prior that each one gets."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from ngmepy.linalg import Gram, Pattern
from ngmepy.linalg.rank import dependent_columns
from ngmepy.model.latent import Latent
from ngmepy.parameters import spans

TIGHTNESS = 1e9
"""How many times smaller than its own size the sd of a quantity is, when it is held in place."""

_ROUNDING = 1e-7  # what is left of 1 - leverage in a row that alone determines a level


class FreeLevels:
    """Decides which free levels (and slopes) the `observed` rows determine.

    Those get a flat prior, which gives the diffuse likelihood of Durbin and Koopman (2012, section
    7.2). Its height is the peak of a normal density whose sd is the level's `spread`, so that the
    likelihood changes with the unit of the response as that of any other model does.

    A level that no data reach, as that of a new replicate, gets a normal law with that sd about the
    mean of the others. One that another term's levels duplicate is held at 0, which leaves the sum
    of the terms as it is.

    Attributes
    ----------
    unreached : ndarray of bool
        The levels that no data reach.
    precision_root : ndarray
        1 / sd of each level's normal law, and 0 where its prior is flat.
    log_jacobian : float
        The sum of the logarithms of the heights of the priors, less that of the standard normal.
    columns : csc_array
        What each level with a flat prior adds to the observed rows.
    """

    def __init__(self, latents: Sequence[Latent], observed: np.ndarray, spread: np.ndarray) -> None:
        effects = [each.A[observed] @ each.free for each in latents]
        together = sparse.hstack([sparse.csc_array((len(observed), 0)), *effects], format="csc")
        places = spans([range(each.shape[1]) for each in effects])
        every = np.arange(together.shape[1])

        unreached = np.zeros(len(every), bool)
        ranked = [every[:0]]
        for k in sorted(range(len(latents)), key=lambda k: _precedence(latents[k])):
            if not latents[k].term.fix_W:  # a known field determines its own level
                unreached[places[k]] = dependent_columns(effects[k])
                ranked.append(every[places[k]][~unreached[places[k]]])
        reached = np.concatenate(ranked)
        duplicate = reached[dependent_columns(together[:, reached])]

        self._latents = latents
        self._observed = observed
        self._places = places
        self.unreached = unreached
        self.precision_root = np.zeros(len(every))
        self.precision_root[unreached] = 1 / spread[unreached]
        self.precision_root[duplicate] = TIGHTNESS / spread[duplicate]
        self.log_jacobian = float(np.log(np.maximum(self.precision_root, 1 / spread)).sum())
        self.columns = together[:, reached[~np.isin(reached, duplicate)]]

    def centres(self, explained: np.ndarray) -> np.ndarray:
        """Return the mean of each level's prior, given what the levels add to the observed rows.

        An unreached level takes its field's average of that. A slope, and any other level, has 0.
        """
        centres = np.zeros(len(self.unreached))
        explained = explained.copy()
        for k in sorted(range(len(self._latents)), key=lambda k: _precedence(self._latents[k])):
            for free, rows in _walks(self._latents[k], self._observed):
                mean = explained[rows].mean()
                explained[rows] -= mean
                level = free.indptr[:-1]  # each node lists its level before its slope
                centres[self._places[k].start + free.indices[level]] = mean / free.data[level]
        return np.where(self.unreached, centres, 0)

    def sole_rows(self) -> np.ndarray:
        """Return a mask of the observed rows without which some level would be unreached."""
        if not self.columns.shape[1]:
            return np.zeros(len(self._observed), bool)
        pattern, values = Pattern.of(self.columns)
        gram = Gram(pattern, tolerance=_ROUNDING)
        gram.factorize(values[0], np.ones(len(self._observed)))
        return gram.covariances()[1] > 1 - _ROUNDING


def level_spreads(latents: Sequence[Latent], observed: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return for each level the sd of `y` in its field's rows, as fields may differ in units."""
    spreads = []
    for latent in latents:
        own = np.full(latent.free.shape[1], y.std() or 1.0)
        for free, rows in _walks(latent, observed):
            own[free.indices] = y[rows].std() or y.std() or 1.0
        by = latent.term.by
        if by is not None:  # the level is then a slope, in the units of y over those of `by`
            own /= np.sqrt(np.nanmean(by[observed] ** 2))
        spreads.append(own)
    return np.concatenate(spreads)


def _walks(latent: Latent, observed: np.ndarray) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
    """Yield `free` at the nodes of each field with levels, and a mask of its `observed` rows."""
    if not latent.free.shape[1]:
        return
    n_fields = len(latent.structure.field_names) or 1
    for nodes in np.split(np.arange(latent.free.shape[0]), n_fields):
        free = latent.free[nodes].sorted_indices()
        in_field = np.bincount(nodes, minlength=latent.free.shape[0])
        rows = (abs(latent.A) @ in_field)[observed] > 0
        if free.nnz and rows.any():
            yield free, rows


def _precedence(latent: Latent) -> tuple[int, bool]:
    """Rank who keeps a shared level: the term with most levels, and a trend before a cycle."""
    return -latent.free.shape[1], latent.structure.Z is not None

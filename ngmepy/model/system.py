"""Every model in one standard form.

The rows of each operator and the measurements are stacked, and divided by sigma sqrt(h)::

    B x - d = gamma (v - 1) + sqrt(v + nugget) Z

Z is standard normal, and v is 1 or a mixing variable with shape eta. The second row of a
correlated pair is made independent of the first. Inference sees nothing but this form.
`System` holds what is the same for every theta, and `Point` the rest.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from _fieldquake.arrays import ragged_range
from ngmepy.linalg import Pattern, Product
from ngmepy.linalg.dense_rows import gram_for
from ngmepy.linalg.gram import PRECISE, ROUGH
from ngmepy.model.compression import compressed, is_worth_compressing
from ngmepy.model.design import Design
from ngmepy.model.levels import TIGHTNESS, FreeLevels
from ngmepy.model.mixing import Mixing
from ngmepy.model.model import Model
from ngmepy.model.rows import Index, NoiseRows
from ngmepy.parameters import spans


class System:
    """The pattern of the standard form, given the response in `observed` rows.

    The rows of B are, in order: the operators, the priors of the free levels, the measurements,
    the pins of known fields, and the targets.

    Parameters
    ----------
    model : Model
    observed : ndarray, optional
        By default, every row with a response.
    targets : csr_array, optional
        Linear functions of W. They become the last rows, which carry no weight.
    compress : bool
        Allow rotated measurements (see `compression`), for a caller that reads no single row.

    Attributes
    ----------
    y, X, A
        `Model.linear_y` less the offset, and the two design matrices, in the observed rows.
    response : ResponseRows or None
        That of the observed rows, in which eta = linear_y - (B x - d).
    n_silent : int
        The measurements that a rotation has made zero, which have no rows.
    data, pins, targets : slice
        The rows of the measurements, of known fields and of the targets.
    noises : list
        Each `NoiseRows` with the rows that it drives.
    entries : list of slice
        The entries of B in each operator, then in the levels' priors, then in all the rows below.
    levels : FreeLevels or None
        The priors of the walks' free levels.
    level_priors : ndarray
        The values of the last entries but one.
    lower : ndarray
        The values of the last entries, before any product with Z (which `lift` makes).
    pinned : ndarray
        d in the rows of the pins.
    constant_jacobian : float
        The part of the log-Jacobian that belongs to the pins and the levels.
    pair_rows, pair_entries
        The rows and the entries of the first and of the second members of correlated pairs.
    """

    def __init__(
        self,
        model: Model,
        observed: np.ndarray | None = None,
        targets: sparse.csr_array | None = None,
        compress: bool = False,
    ) -> None:
        problem = model.problem
        self.model = model
        self.observed = model.observed if observed is None else observed
        self.y = (model.linear_y - problem.offset)[self.observed]
        self.X = problem.X[self.observed]
        A = model.design(self.observed)
        if compress and is_worth_compressing(model, A, self.X):
            A, self.X, self.y = compressed(A, self.X, self.y)
        self.A = A
        self.n_silent = len(self.observed) - len(self.y)
        self.X_transposed = self.X.T  # SciPy takes longer to make this than to multiply by it
        self.measurement = model.measurement.take(self.observed[: len(self.y)])
        self.response = model.response.take(self.observed) if model.response else None

        pins, self.pinned = _pins(model)
        self.constant_jacobian = float(np.log(pins.data / np.sqrt(2 * np.pi)).sum())
        self.level_priors = np.zeros(0)
        self.levels: FreeLevels | None = None
        if model.n_levels:
            levels = model.observed_levels if observed is None else model.free_levels(observed)
            self.level_priors = levels.precision_root
            self.levels = levels
            self.constant_jacobian += levels.log_jacobian

        self.data = slice(model.n_rows, model.n_rows + len(self.y))
        self.pins = slice(self.data.stop, self.data.stop + pins.shape[0])
        self.targets = slice(self.pins.stop, None)
        self.noises: list[tuple[NoiseRows, Index]] = []
        for latent, own in zip(model.latents, model.rows, strict=True):
            for rows, at in zip(latent.noises, latent.places, strict=True):
                self.noises.append((rows, _compact(own.start + at)))
        self.noises.append((self.measurement, self.data))

        below = [-A, pins]
        if targets is not None:
            below.append(targets)
        self._stack(self._lower_pattern(sparse.vstack(below, "csr")))
        self._find_pairs()
        self.mixing = Mixing(self.noises, self.pattern)
        self.gram = gram_for(self.pattern, ROUGH if self.mixing.size else PRECISE)

    @cached_property
    def design(self) -> Design:
        """X, prepared for least squares."""
        if self.observed is self.model.observed and not self.n_silent:
            return self.model.observed_design
        return Design(self.X, None if self.levels is None else self.levels.columns)

    @cached_property
    def level_targets(self) -> np.ndarray:
        """The values of d in the rows of the levels' priors."""
        if self.levels is None or not self.levels.unreached.any():
            return np.zeros(len(self.level_priors))
        return self.level_priors * self.levels.centres(self.design.explained_by_free(self.y))

    def _lower_pattern(self, A: sparse.csr_array) -> Pattern:
        """Return the pattern of A Z, and keep the values of `A` and the means to multiply them."""
        # The rows of a pair get one pattern, so that they can be combined entry by entry.
        pairs = self.measurement.pairs
        swap = (np.ones(pairs.size), (pairs.ravel(), pairs[::-1].ravel()))
        partner = sparse.csr_array(swap, (A.shape[0], A.shape[0]))
        filled = sparse.csr_array((np.ones(A.nnz), A.indices, A.indptr), A.shape)
        pattern, values = Pattern.of(A, partner @ filled)
        self.lower = values[0]
        self.lift = None
        if self.model.has_lift and self.model.Z is not None:
            self.lift = Product(pattern, self.model.Z.pattern)
            return self.lift.pattern
        return pattern

    def _stack(self, lower: Pattern) -> None:
        """Make the pattern of B from those of the operators, the levels and the `lower` rows."""
        model = self.model
        rows = []
        cols = []
        for k, latent in enumerate(model.latents):
            rows.append(model.rows[k].start + latent.K.pattern.rows)
            cols.append(np.r_[model.columns[k], model.level_columns[k]][latent.K.pattern.cols])
        from_end = np.arange(-model.n_levels, 0)
        rows += [model.n_rows + from_end, model.n_rows + lower.rows]
        cols += [model.size + from_end, lower.cols]
        shape = model.n_rows + lower.shape[0], model.size
        self.pattern = Pattern(np.concatenate(rows), np.concatenate(cols), shape)
        self.entries = spans(rows)

    def _find_pairs(self) -> None:
        indptr = self.pattern.indptr
        self.pair_rows = self.data.start + self.measurement.pairs
        counts = np.diff(indptr)[self.pair_rows[0]]
        self.pair_entries = np.array([ragged_range(indptr[at], counts) for at in self.pair_rows])


def _pins(model: Model) -> tuple[sparse.csr_array, np.ndarray]:
    """Return rows that hold each known W in place, and the values that they must take."""
    n_nodes = sum(each.A.shape[1] for each in model.latents)
    known = np.zeros(n_nodes)
    weight = np.zeros(n_nodes)
    for latent, own in zip(model.latents, model.nodes, strict=True):
        if latent.term.fix_W and latent.term.W is not None:
            known[own] = latent.term.W
            weight[own] = TIGHTNESS / (np.abs(latent.term.W).max() or 1.0)
    at = np.flatnonzero(weight)
    rows = sparse.csr_array((weight[at], (np.arange(len(at)), at)), (len(at), n_nodes))
    return rows, weight[at] * known[at]


def _compact(rows: np.ndarray) -> Index:
    """Return increasing `rows` as a slice if they have no gaps, as slices index much faster."""
    if rows[-1] - rows[0] == len(rows) - 1:
        return slice(rows[0], rows[-1] + 1)
    return rows

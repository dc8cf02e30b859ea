"""A latent term laid out on its nodes: the operator, its noise and the matrix A."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from _fieldquake.checks import flag, one_of
from _fieldquake.names import suggest
from ngmepy.formula.r.printing import indent
from ngmepy.model.problem import Term
from ngmepy.model.rows import NoiseRows, Values
from ngmepy.noise.families import as_noise, ngme_noise
from ngmepy.operators import Sites, Structure
from ngmepy.operators.labels import sorted_levels
from ngmepy.operators.matrices import Matrix, constant, place
from ngmepy.parameters.priors import attach
from ngmepy.spec import arguments

NOISE_ROLES = "mu", "sigma", "nu", "sigma_normal"
"""ngme2's order of the parameters of a noise."""

BIVARIATE_TYPES = {
    (True, True): "G1 noise (single_V && share_V)",
    (True, False): "G2 noise (single_V)",
    (False, True): "G3 noise (share_V)",
    (False, False): "G4 noise",
}
"""The printed name for each pair of single_V and share_V."""

CANCELLED = 1e-9
"""A sum this much smaller than its terms is 0 but for rounding."""

OFF_ZERO = 0.1
"""Added to the parameters, this keeps an entry from being 0 only because one of them is."""


class Latent:
    """A term on its nodes.

    Parameters
    ----------
    term : Term
    replicate, labels, n_fitted
        Those of the `Problem`.

    Attributes
    ----------
    structure : Structure
    A : csr_array
        From the nodes to all rows of the data.
    free : csr_array
        A column over the nodes for each free level or slope.
    K : Matrix
        The structure's K, and after it any columns for the free levels.
    noises : list of NoiseRows
        One, or one for each field.
    places : list of ndarray
        The rows of K that each of `noises` drives.
    shared : bool
        Whether two fields share their V.
    blocks : list of Block
        The operator's parameters, then those of the noise in ngme2's order.
    """

    def __init__(self, term: Term, replicate: np.ndarray, labels: list[str], n_fitted: int) -> None:
        self._arguments = term, replicate, labels, n_fitted
        self.term = term
        self.name = term.name
        rows = _rows(term, n_fitted)
        sites = _sites(term, rows, replicate, labels, n_fitted)
        self.structure = term.model.build(sites)
        self.A = self._observation_matrix(rows, sites)
        self.free = self.structure.free_columns
        self.K = _with_free_levels(self.structure)
        self._lay_out_noises(sites.n_replicates)
        self._prepare_operator_blocks()
        self._prepare_noise_blocks()
        self.blocks = list(self.structure.blocks)
        for role in NOISE_ROLES:
            self.blocks += [rows.blocks[role] for rows in self.noises if role in rows.blocks]
        self._check_known_field()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Latent, self._arguments

    def _observation_matrix(self, rows: np.ndarray, sites: Sites) -> sparse.csr_array:
        m = self.structure.domain.n
        A = (self.structure.domain.A if self.term.A is None else self.term.A[rows]).tocoo()
        if A.shape[1] not in (m, m / sites.n_replicates):
            raise ValueError(f"A has {A.shape[1]:,} columns for {m:,} nodes")
        cols = A.col
        if A.shape[1] != m:  # it covers one replicate, and serves them all
            cols = cols + A.shape[1] * sites.replicate[A.row]
        values = A.data if self.term.by is None else A.data * self.term.by[rows[A.row]]
        matrix = sparse.csr_array((values, (rows[A.row], cols)), (self.term.n, m))
        if self.term.by is not None:
            matrix.eliminate_zeros()
        return matrix

    def _lay_out_noises(self, n_replicates: int) -> None:
        structure = self.structure
        noises, self.shared = _field_noises(self.term.noise, structure)
        if any(noise.corr_measurement for noise in noises):
            raise ValueError("corr_measurement is for the measurement noise, in family=")
        if structure.standard_noise and not all(map(_is_standard, noises)):
            raise ValueError(
                "this model is Gaussian and has a sigma of its own, so it takes no noise=; write "
                "sigma= in the model, and its prior as prior=priors(sigma=...)"
            )
        if len(noises) == 1:
            self.places = [np.arange(len(structure.h))]
        else:
            self.places = [np.flatnonzero(structure.field_of == k) for k in (0, 1)]
        self.noises = [
            NoiseRows.of(noise, structure.h[at], structure.replicate[at], n_replicates)
            for noise, at in zip(noises, self.places, strict=True)
        ]

    def _prepare_operator_blocks(self) -> None:
        """Give the operator's parameters their priors, and hold those that must not move."""
        blocks = self.structure.blocks
        attach(self.term.prior, [block for block in blocks if not block.hidden], "theta")
        # Noise that is normal given one V looks the same from every angle.
        isotropic = self.shared or all(rows.noise.law is None for rows in self.noises)
        for block in blocks:
            block.fixed = block.fixed | self.term.fix_K
            if block.role == "angle" and isotropic and not block.fixed:
                block.fixed = True
                block.unidentified = True

    def _prepare_noise_blocks(self) -> None:
        """Name the noises' parameters by their fields, and hold or tie those that are not free."""
        structure = self.structure
        for k, rows in enumerate(self.noises):
            if structure.own_scale:
                sigma = rows.blocks["sigma"]
                sigma.fixed = True
                sigma.hidden = not (structure.field_names or sigma.given)
                if structure.standard_noise:  # the operator's own parameter has the usual name
                    sigma.hidden = True
                    sigma.names = ["noise_sigma"]
            if len(self.noises) == 2:
                for block in rows.blocks.values():
                    block.names = [f"{structure.field_names[k]}.{name}" for name in block.names]
                    block.field = k
        if self.shared:
            first, second = self.noises
            if len(first.blocks["nu"]) != len(second.blocks["nu"]):
                raise ValueError("with share_V, the two noises must have the same basis for nu")
            second.shares = first
            second.blocks["nu"].tie = first.blocks["nu"]

    def _check_known_field(self) -> None:
        W = self.term.W
        n_nodes = self.structure.domain.n
        if W is not None and len(W) != n_nodes:
            raise ValueError(f"W has {len(W):,} values for {n_nodes:,} nodes")
        if self.term.fix_W and self.structure.Z is not None:
            raise ValueError(
                "fix_W is not available with a constraint, moving average or odd alpha"
            )

    @property
    def time_step(self) -> str | None:
        """The step of a discrete-time model on dates, such as "1 week"."""
        domain = self.structure.domain
        steps = [each.time_step for each in domain.factors or [domain] if each.time_step]
        return " and ".join(steps) or None

    def given(self) -> Values:
        """Return the parameters as they were specified."""
        return {block: (block.tie or block).value for block in self.blocks}

    def theta(self, values: Values) -> np.ndarray:
        """Return the operator's parameter vector."""
        return np.concatenate([np.zeros(0), *(values[block] for block in self.structure.blocks)])

    def draw(
        self, values: Values, draws: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return W and V from the prior, a column for each draw. Free levels are 0."""
        theta = self.theta(values)
        h = self.structure.h_at(theta)
        noise, V = np.empty((2, len(h), draws))
        v = None
        for rows, at in zip(self.noises, self.places, strict=True):
            noise[at], v = rows.draw(values, h[at], draws, rng, v if rows.shares else None)
            V[at] = h[at, None] * v
        if self.term.fix_W and self.term.W is not None:
            return np.repeat(self.term.W[:, None], draws, axis=1), V
        return self.structure.lift(theta, self.structure.solve(theta, noise)), V

    def describe(self, values: Values) -> list[str]:
        """Return the printed lines."""
        lines = self.structure.describe(self.theta(values))
        if self.structure.standard_noise:
            return lines
        if len(self.noises) == 1:
            return lines + self.noises[0].describe(values)
        kind = BIVARIATE_TYPES[self.noises[0].noise.single_V, self.shared]
        lines.append(f" Bivariate type-{kind}:")
        for name, rows in zip(self.structure.field_names, self.noises, strict=True):
            lines += indent(rows.describe(values, name))
        return [*lines, ""]


def _with_free_levels(structure: Structure) -> Matrix:
    """Return [K, -K N], where N holds the free columns.

    The field is W = x + N c, with K x = noise, so K W - K N c = noise. A walk's differences cancel
    N in all but its starting rows. So taking W itself as the unknown keeps the system banded.
    A structure with a Z has no such shortcut, and `Model.Z` adds N c instead.
    """
    if structure.free is None or structure.Z is not None:
        return structure.K
    N = structure.free
    K = structure.K.at(structure.theta + OFF_ZERO)
    felt = abs(K @ N).sum(axis=1) > CANCELLED * (abs(K) @ abs(N)).sum(axis=1)
    starts = constant(sparse.diags_array(-1.0 * felt)) @ structure.K @ constant(N)
    m, k = N.shape
    both = place([(0, 0, structure.K), (0, m, starts)], (m, m + k))
    return both if structure.blocks else constant(both.at(structure.theta))  # evaluated once


def _rows(term: Term, n_fitted: int) -> np.ndarray:
    """Return the rows that the term applies to."""
    chosen = np.ones(term.n, bool) if term.subset is None else term.subset.copy()
    if term.which_group is not None:
        if term.group is None:
            raise ValueError("which_group needs group=, the label of each row")
        for label in term.which_group:
            one_of(label, "group", np.unique(term.group).tolist())
        chosen &= np.isin(term.group, term.which_group)
    if not chosen[:n_fitted].any():
        raise ValueError("the term applies to no row")
    return np.flatnonzero(chosen)


def _nested_replicates(own: np.ndarray, outer: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Split the `outer` replicates by a term's `own` labels; return the codes and the labels."""
    codes, names = sorted_levels(own)
    present, nested = np.unique(outer * len(names) + codes, return_inverse=True)
    return nested, names[present % len(names)].tolist()


def _sites(
    term: Term, rows: np.ndarray, replicate: np.ndarray, labels: list[str], n_fitted: int
) -> Sites:
    """Return what the operator needs to know of the term and its `rows`."""
    if term.model.spans_replicates:
        replicate = np.zeros_like(replicate)
        labels = labels[:1]
    if term.replicate is not None:
        replicate, labels = _nested_replicates(term.replicate, replicate)
    n_map = len(term.maps[0])
    if n_map != term.n:  # A is given, and the map only describes the nodes
        if len(labels) > 1:
            raise ValueError("with replicates, the map needs one row for each row of A")
        every = np.arange(n_map)
        return Sites(term.map, 0 * every, labels, None, every, every >= 0, dated=term.dated)

    maps = tuple(each[rows] for each in term.maps)
    noises = _given_noises(term)
    by_node = term.A is not None or term.W is not None or any(each.rows > 1 for each in noises)
    sites = Sites(
        maps if len(maps) > 1 else maps[0],
        replicate[rows],
        labels,
        None if term.group is None else term.group[rows],
        np.where(rows < n_fitted, rows, rows - n_fitted),  # new rows are counted on their own
        rows < n_fitted,
        dated=term.dated,
        plain_nodes=by_node or term.model.uses_group,
        normal=all(each.law is None for each in noises),
    )
    if term.by is not None:
        sites.refuse(~np.isfinite(term.by[rows]), "by is missing or infinite")
    columns = [column for each in maps for column in each.reshape(len(rows), -1).T]
    for name, column in zip(term.map_columns or ["the map"] * len(columns), columns, strict=True):
        if column.dtype.kind == "f":
            sites.refuse(~np.isfinite(column), f"{name} is missing or infinite")
    return sites


def _is_standard(noise: ngme_noise) -> bool:
    return noise.law is None and arguments(noise) == arguments(as_noise("normal"))


def _given_noises(term: Term) -> list[ngme_noise]:
    if isinstance(term.noise, Mapping):
        return [as_noise(noise) for name, noise in term.noise.items() if name != "share_V"]
    return [as_noise(term.noise)]


def _field_noises(
    given: str | ngme_noise | Mapping[str, object], structure: Structure
) -> tuple[list[ngme_noise], bool]:
    """Return the noise of each field, or one for all rows, and whether the fields share V."""
    names = structure.field_names
    if isinstance(given, Mapping):
        return _noise_pair(given, names)
    noise = as_noise(given)
    if noise.share_V and not names:
        raise ValueError("share_V needs a bivariate model")
    if not names or (structure.common_noise and not noise.share_V):
        return [noise], False
    return [noise, noise], noise.share_V


def _noise_pair(
    given: Mapping[str, object], names: tuple[str, ...]
) -> tuple[list[ngme_noise], bool]:
    """Return the noises of the two fields `names`, and whether they share V."""
    if not names:
        raise ValueError("a list of noises needs a bivariate model")
    for key in given:
        if key not in (*names, "share_V"):
            raise ValueError(f"the noise {key!r} matches no sub-model; {suggest(key, names)}")
    for name in names:
        if name not in given:
            raise ValueError(f"the list of noises lacks {name!r}")
    first, second = (as_noise(given[name]) for name in names)
    shared = flag(given.get("share_V", False), "share_V") or first.share_V or second.share_V
    if first.single_V != second.single_V:
        raise ValueError("the two noises must agree on single_V")
    if shared and (first.law is None or type(first.law) is not type(second.law)):
        raise ValueError("share_V needs two non-Gaussian noises of one type")
    return [first, second], shared

"""The nodes that a term lives on, for all replicates at once, and its basis at the sites."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.arrays import ragged_range
from _fieldquake.text import name_rows
from ngmepy.errors import SizeError
from ngmepy.formula.r.values import label
from ngmepy.mesh import Mesh, Mesh1D, OutsideMeshError, SplineMesh, fm_basis, fm_fem, fm_mesh_1d
from ngmepy.operators.calendar import count_steps
from ngmepy.operators.nodes import Nodes, check_size
from ngmepy.operators.sites import Sites

MeshLike: TypeAlias = Mesh | ArrayLike | Sequence[Mesh] | Mapping[Any, Mesh] | None
"""A mesh or the nodes of a line; one mesh for each replicate; or None, for the map's values."""

Growth = Literal["anywhere", "after", "never"]
"""Where a default mesh may gain nodes for prediction, and leave the fitted model as it is:
anywhere, in even steps after its last node, or never."""

CROWDED = 0.02
"""A smooth field has no node within this share of the median gap from the one before, because its
precision matrix would be all but singular."""

SPARSE_RANGE = 10_000, 10
"""An index is sparse if more integers in its range are unused than the first, and more than the
second for each that is used. A model that can jump over long gaps then does so."""

LONG_GAP = 10
"""Jumping over fewer integers than this costs more than giving them nodes."""

MAX_UNUSED = {"normal": 2_000_000, "other": 100_000}
"""By the kind of noise, the most unused integers that a model which cannot jump gives nodes to.
Either would take about a minute to fit."""

MAX_UNUSED_RATIO = 100
"""This many unused integers for each used one are always allowed."""


@dataclass(frozen=True)
class Domain(Nodes):
    """The nodes of every replicate, one replicate after another.

    Attributes
    ----------
    loc : ndarray, shape (m,) or (m, 2)
    replicate : ndarray, shape (m,)
    A : csr_array, shape (n, m)
        The basis functions at the sites.
    given : list of Mesh, optional
        The user's mesh of each replicate.
    factors : (Domain, Domain), optional
        Those of a product model.
    time_step : str, optional
        What one unit of `loc` stands for, where the map held dates.
    labels : ndarray of str, optional
        The level or region of each node, where nodes have names and `loc` only counts them.
    """

    A: sparse.csr_array
    given: list[Mesh] | None = None
    factors: "tuple[Domain, Domain] | None" = None
    time_step: str | None = None
    labels: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        mesh: MeshLike,
        sites: Sites,
        growth: Growth,
        dims: tuple[int, ...] = (1,),
        smooth: bool = False,
        splines: bool = False,
    ) -> "Domain":
        """Return the domain of `mesh`, in one of `dims` dimensions, or else of the map's values.

        For a `smooth` field, values that crowd the one before are not made nodes. A model that is
        stated in finite elements can take `splines`.
        """
        if mesh is not None:
            domain = cls._of_meshes(_replicate_meshes(mesh, sites), sites, dims)
            if domain.has_splines and not splines:
                raise ValueError(
                    "a mesh of degree 2 serves matern and generic; give this model degree=1"
                )
            return domain
        if sites.map is None:
            raise ValueError("the operator has no mesh yet; give one, or use it inside f()")
        if sites.integer:
            return cls.of_integers(sites, growth)
        points = sites.points(1)
        is_node = sites.settled() | (growth == "anywhere")
        nodes = Nodes.distinct(points[is_node], sites.replicate[is_node])
        least = 0.0
        if smooth:
            gaps = nodes.thinned().gaps_in(sites.replicate[sites.fitted])
            least = CROWDED * float(np.median(gaps))
        nodes = nodes.thinned(least)
        if growth == "after":
            nodes = nodes.continued(points[~is_node], sites.replicate[~is_node], 1)
        return cls.on(nodes, sites)

    @classmethod
    def of_integers(cls, sites: Sites, growth: Growth, memory: int | None = None) -> "Domain":
        """Return the integers in the range of the map; dates are counted in their own step.

        A model that looks `memory` steps back, and can jump over long gaps, may get only that many
        nodes at the end of each.
        """
        time_step = None
        if any(sites.dated):
            sites, time_step = count_steps(sites)
        points = sites.points(1)
        sites.refuse(points != np.round(points), "the index is not a whole number")
        is_node = sites.settled() | (growth != "never")
        used = Nodes.distinct(points[is_node], sites.replicate[is_node])
        counts = _nodes_up_to(used, sites.normal, memory)
        loc = ragged_range(used.loc - counts + 1, counts)
        nodes = Nodes(loc, np.repeat(used.replicate, counts))
        return replace(cls.on(nodes, sites), time_step=time_step)

    @classmethod
    def on(cls, nodes: Nodes, sites: Sites) -> "Domain":
        """Return the domain with these `nodes` on a line, which must reach every site."""
        points = sites.points(1)
        outside = nodes.outside(points, sites.replicate)
        if outside.any():
            own = nodes.loc[nodes.replicate == sites.replicate[outside][0]]
            raise _outside_error(Mesh1D(own), sites.rows[outside])
        return cls(nodes.loc, nodes.replicate, nodes.basis(points, sites.replicate))

    @classmethod
    def _of_meshes(cls, meshes: list[Mesh], sites: Sites, dims: tuple[int, ...]) -> "Domain":
        if meshes[0].dim not in dims:
            raise ValueError(f"this model needs a {dims[0]}-D mesh; got {meshes[0]!r}")
        sizes = np.array([each.n for each in meshes])
        check_size(sizes.sum())
        loc = np.concatenate([each.loc for each in meshes])
        replicate = np.repeat(np.arange(len(sizes)), sizes)
        return cls(loc, replicate, _basis(meshes, sizes, sites), meshes)

    @property
    def has_splines(self) -> bool:
        """Whether W holds the coefficients of quadratic splines, and not values at the nodes."""
        return any(isinstance(mesh, SplineMesh) for mesh in self.given or ())

    @cached_property
    def meshes(self) -> list[Mesh]:
        """The mesh of each replicate that has nodes."""
        ends = np.flatnonzero(self.is_first)[1:]
        return self.given or [Mesh1D(loc) for loc in np.split(self.loc, ends)]

    def fem(self) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the diagonal of the lumped mass matrix C, and the stiffness matrix G."""
        if min(mesh.n for mesh in self.meshes) < 2:
            raise ValueError("the model needs at least two nodes in each replicate; give a mesh")
        matrices = {mesh: fm_fem(mesh) for mesh in set(self.meshes)}
        parts = [matrices[mesh] for mesh in self.meshes]
        mass = np.concatenate([part.c0.diagonal() for part in parts])
        return mass, sparse.block_diag([part.g1 for part in parts], format="csr")

    def lengths(self) -> np.ndarray:
        """Return three lengths to start a fit from: three node spacings, up to half the mesh."""
        loc = self.loc.reshape(self.n, -1)
        low, high = np.quantile(loc, [0.05, 0.95], axis=0)  # far outer nodes say little of the data
        extent = float(np.linalg.norm(high - low)) or float(np.ptp(loc)) or 1.0
        nodes_across = (self.position.max() + 1) ** (1 / loc.shape[1])
        shortest = extent * min(3 / nodes_across, 1 / 8)
        return np.geomspace(shortest, extent / 2, 3)


def _nodes_up_to(used: Nodes, normal: bool, memory: int | None) -> np.ndarray:
    """Return how many consecutive nodes end at each of the `used` integers."""
    counts = np.nan_to_num(used.gap, nan=1)
    unused = counts.sum() - used.n
    least, ratio = SPARSE_RANGE
    if memory is not None and unused > max(least, ratio * used.n):
        starts_run = used.is_first | (counts > LONG_GAP + 2 * memory)
        counts[starts_run] = max(memory, 1)
    elif unused > max(MAX_UNUSED["normal" if normal else "other"], MAX_UNUSED_RATIO * used.n):
        raise ValueError(
            f"the index has {used.n:,} values, and {unused:,.0f} unused integers between them (the "
            f"longest gap ends at {used.loc[counts.argmax()]:.0f}). Only an ar or arma with one "
            "normal noise can jump over so many. Check the index, give the far stretches their "
            'own replicate=, or use model="ou"'
        )
    check_size(counts.sum())
    return counts.astype(int)


def _replicate_meshes(mesh: Any, sites: Sites) -> list[Mesh]:
    """Return a mesh for each replicate, given one for all, a list or a dict by label."""
    if isinstance(mesh, Mapping):
        named = {label(key): each for key, each in mesh.items()}
        for name in sites.labels:
            if name not in named:
                raise SizeError(f"there is no mesh for the replicate {name!r}")
        mesh = [named[name] for name in sites.labels]
    if not (isinstance(mesh, list | tuple) and mesh and isinstance(mesh[0], Mesh)):
        return [mesh if isinstance(mesh, Mesh) else fm_mesh_1d(mesh)] * sites.n_replicates
    if len(mesh) != sites.n_replicates:
        raise SizeError(f"there are {len(mesh)} meshes for {sites.n_replicates} replicates")
    return list(mesh)


def _outside_error(mesh: Mesh, rows: np.ndarray) -> OutsideMeshError:
    return OutsideMeshError(f"points lie outside {mesh!r} in {name_rows(rows)}", rows)


def _basis(meshes: list[Mesh], sizes: np.ndarray, sites: Sites) -> sparse.csr_array:
    """Return the basis at the sites, evaluated in one pass for each distinct mesh."""
    points = sites.points(meshes[0].dim)
    numbers = {mesh: k for k, mesh in enumerate(dict.fromkeys(meshes))}
    mesh_of_site = np.array([numbers[mesh] for mesh in meshes])[sites.replicate]
    ends = np.cumsum(np.bincount(mesh_of_site, minlength=len(numbers)))
    groups = np.split(np.argsort(mesh_of_site, kind="stable"), ends[:-1])
    first_node = np.cumsum(sizes) - sizes
    triplets = []
    for mesh, chosen in zip(numbers, groups, strict=True):
        try:
            part = fm_basis(mesh, points[chosen]).tocoo()
        except OutsideMeshError as error:
            raise _outside_error(mesh, sites.rows[chosen[error.rows]]) from None
        at = chosen[part.row]
        triplets.append((part.data, at, first_node[sites.replicate[at]] + part.col))
    values, rows, cols = map(np.concatenate, zip(*triplets, strict=True))
    return sparse.csr_array((values, (rows, cols)), (len(points), sizes.sum()))

"""Fields on the regions of a map: the intrinsic autoregression, alone or beside noise."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from _fieldquake.checks import number
from _fieldquake.text import listing
from ngmepy.formula.r.printing import assignment
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.graphs import GraphLike, read_graph
from ngmepy.operators.labels import check_numbers_reach_end, named_domain
from ngmepy.operators.null_space import null_basis
from ngmepy.operators.precision import (
    ConstrainedField,
    logdet_and_variances,
    sigma_block,
    sum_of_fields,
    sum_of_squares,
)
from ngmepy.operators.sites import FittedMap, Sites
from ngmepy.parameters import Block, Function, natural, scalar
from ngmepy.spec import specification

LOGIT_STEP = 2.0
"""This step in the logit of the mixing changes the ratio of the two parts' sds by a factor e."""

_ISLAND_ADVICE = "a list of edges leaves out a region with no neighbour, so name all in regions="


def intrinsic_field(adjacency: sparse.csr_array, scaled: bool) -> ConstrainedField:
    """Return the field whose precision is the graph's Laplacian, with sum 0 in each component.

    An island is standard normal. If `scaled`, the variances of each component have the geometric
    mean 1 (Freni-Sterrantino, Ventrucci and Rue 2018).
    """
    degree = adjacency.sum(axis=1)
    is_island = degree == 0
    Q = sparse.csr_array(sparse.diags_array(degree + is_island) - adjacency)
    component = csgraph.connected_components(adjacency, directed=False)[1]
    sums = sparse.csr_array((1.0 * ~is_island, (component, np.arange(len(component)))))
    Z = null_basis(sums, Q)
    K = sum_of_squares(Q) @ Z
    logdet, variances = logdet_and_variances(K, Z)
    if scaled:
        mean_log = np.bincount(component, np.log(variances)) / np.bincount(component)
        Z = sparse.diags_array(np.exp(-mean_log / 2)[component]) @ Z
    return ConstrainedField(K, Z, logdet)


def expit(theta: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + exp(-theta)): the link of a share. SciPy's takes no complex numbers."""
    return 1 / (1 + np.exp(-theta))


class _Areal(Operator):
    takes_tables: ClassVar[bool] = True
    graph: GraphLike
    regions: ArrayLike | str | None
    scale_model: bool
    constr: bool

    def for_map(self, map: FittedMap) -> Self:
        if self.graph is None:
            raise TypeError(f"{type(self).__name__}() needs a graph")
        if not self.constr:
            raise ValueError("constr = FALSE is not supported: the intercept carries the level")
        adjacency, regions = read_graph(self.graph, self.regions, map)
        if not adjacency.nnz:
            raise ValueError("no two regions of the graph are neighbours")
        if self.regions is None:
            check_numbers_reach_end(regions, map.distinct, "regions")
        return replace(self, graph=adjacency, regions=regions)  # type: ignore[type-var]

    @cached_property
    def _intrinsic(self) -> ConstrainedField:
        return intrinsic_field(self.graph, self.scale_model)

    def _structure(
        self,
        title: str,
        fields: list[ConstrainedField],
        log_sds: Function,
        blocks: list[Block],
        sites: Sites,
    ) -> Structure:
        regions = np.asarray(self.regions)
        domain = named_domain(regions, sites, "the graph", _ISLAND_ADVICE)
        islands = regions[np.diff(self.graph.indptr) == 0]
        has_rows = np.bincount(domain.A.indices % len(regions), minlength=len(regions)) > 0
        notable = {"islands": islands, "without data": regions[~has_rows & has_rows.any()]}
        names = [block.role for block in blocks]

        def lines(theta: np.ndarray) -> list[str]:
            shown = list(map(assignment, names, natural(blocks, theta)))
            return shown + [f"{kind}: {listing(own)}" for kind, own in notable.items() if len(own)]

        return replace(sum_of_fields(title, fields, log_sds, blocks, domain), lines=lines)


@specification
class besag(_Areal):
    """The intrinsic autoregression on a graph, W = sigma u.

    The density of u is proportional to exp(-sum w_ij (u_i - u_j)^2 / 2) over the pairs of
    neighbours. In each connected part of the graph u sums to zero, and is scaled so that the
    geometric mean of its variances is 1. On an island it is standard normal.

    Parameters
    ----------
    graph : matrix, table of edges, dict or polygons
        A symmetric matrix of the weights w_ij, dense or sparse; a table whose two columns name
        neighbours; a dict of each region's neighbours; or Shapely or GeoPandas polygons, which are
        neighbours if they share a point.
    regions : array_like or str, optional
        The name that the map uses for each row of the matrix or each polygon, or the polygons'
        column that holds it. For edges, all the regions, islands included. By default the graph's
        own labels, or else numbers.
    sigma : float, optional
        The typical standard deviation; 1 in a simulation, and chosen from the data to start a fit.
    scale_model : bool
        False leaves u unscaled, as INLA does by default, so that sigma depends on the graph.
    constr : bool
        INLA's name for the sum to zero, which must hold.

    Returns
    -------
    Operator

    References
    ----------
    Besag, York and Mollie (1991). Bayesian image restoration, with two applications in spatial
    statistics. Annals of the Institute of Statistical Mathematics 43, 1-20.

    Freni-Sterrantino, Ventrucci and Rue (2018). A note on intrinsic conditional autoregressive
    models for disconnected graphs. Spatial and Spatio-temporal Epidemiology 26, 25-34.

    Examples
    --------
    >>> from ngmepy import f
    >>> f([1, 2, 3, 4, 5], model=besag([[1, 2], [2, 4], [4, 5]], sigma=2))
    Model type: Besag
        sigma = 2
        islands: 3
    """

    graph: GraphLike = None
    regions: ArrayLike | str | None = None
    sigma: float | None = None
    scale_model: bool = True
    constr: bool = True

    def build(self, sites: Sites) -> Structure:
        blocks = [sigma_block(self.sigma)]
        return self._structure("Besag", [self._intrinsic], lambda theta: theta, blocks, sites)


@specification
class bym2(_Areal):
    """W = sigma (sqrt(mixing) u + sqrt(1 - mixing) v), with u as in `besag` and v standard normal.

    Parameters
    ----------
    graph, regions, sigma, scale_model, constr
        As for `besag`.
    mixing : float, optional
        The share of the variance that is spatial, strictly between 0 and 1; by default one half.
        Its estimate is often at either end, and its interval then reaches that end.

    Returns
    -------
    Operator

    References
    ----------
    Riebler, Sorbye, Simpson and Rue (2016). An intuitive Bayesian spatial model for disease mapping
    that accounts for scaling. Statistical Methods in Medical Research 25, 1145-1165.
    """

    graph: GraphLike = None
    regions: ArrayLike | str | None = None
    sigma: float | None = None
    mixing: float | None = None
    scale_model: bool = True
    constr: bool = True

    def build(self, sites: Sites) -> Structure:
        logit = None
        if self.mixing is not None:
            share = number(self.mixing, "mixing", 0, 1)
            logit = np.log(share / (1 - share))
        mixing = scalar("mixing", logit, link=expit, guesses=[np.zeros(1)], unit=LOGIT_STEP)
        blocks = [sigma_block(self.sigma), mixing]
        fields = [self._intrinsic, ConstrainedField.independent(self.graph.shape[0])]

        def log_sds(theta: np.ndarray) -> np.ndarray:
            log_sigma, logit = theta
            return log_sigma + np.log(expit(np.array([logit, -logit]))) / 2

        return self._structure("BYM2", fields, log_sds, blocks, sites)

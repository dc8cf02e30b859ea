"""Which regions are neighbours, read from a matrix, a list of edges or polygons."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.names import suggest
from _fieldquake.text import listing, name_rows
from ngmepy.formula.r.values import as_text, from_python
from ngmepy.mesh.geometries import geometry_array, holds_geometry
from ngmepy.operators.labels import matrix_names, node_names, node_numbers, sorted_levels
from ngmepy.operators.precision import symmetric_matrix
from ngmepy.operators.sites import FittedMap

GraphLike: TypeAlias = Any
"""An adjacency matrix, a table of edges, a dict of each region's neighbours, or polygons."""

SNAP = 1e-8
"""Polygons this share of the map's extent apart touch but for the rounding of their corners."""

FEW_ISLANDS = 2
MOST_ISLANDS = 0.2
"""Where more numbers have no edge than these few, and than this share of those that have, the edges
are of another map, or the numbers are codes with gaps."""


class Graph(NamedTuple):
    """The weight of each pair of neighbours, in a symmetric matrix, and the name of each region."""

    adjacency: sparse.csr_array
    regions: np.ndarray


def read_graph(graph: GraphLike, regions: ArrayLike | str | None, map: FittedMap) -> Graph:
    """Return the graph with its regions named as the `map` names them."""
    if isinstance(graph, str):
        raise TypeError("graph must be a matrix, a table of edges or polygons; read the file first")
    if holds_geometry(graph):
        return _of_polygons(graph, regions, map)
    if isinstance(graph, Mapping):
        return _of_edges(_edges_of_neighbours(graph), regions, map)
    graph = from_python(graph)
    if not (sparse.issparse(graph) or isinstance(graph, pd.DataFrame)):
        graph = np.asarray(graph, dtype=None if hasattr(graph, "dtype") else object)
    if _is_edge_list(graph):
        return _of_edges(pd.DataFrame(graph), regions, map)
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1]:
        raise ValueError(
            "graph must be a square matrix, a table of edges with two columns, a dict of "
            f"neighbours or polygons; its shape is {graph.shape}"
        )
    return _of_matrix(graph, regions, map)


def _is_edge_list(table: Any) -> bool:
    """A table of two edges is square too, but no edge list has a diagonal of zeros."""
    if sparse.issparse(table) or table.shape[1:] != (2,):
        return False
    return len(table) != 2 or bool((np.asarray(table, object).diagonal() != 0).any())


def _of_matrix(matrix: Any, regions: ArrayLike | None, map: FittedMap) -> Graph:
    weights = symmetric_matrix(matrix, "the adjacency matrix")
    adjacency = sparse.csr_array(weights - sparse.diags_array(weights.diagonal()))
    adjacency.eliminate_zeros()
    negative = np.unique((adjacency < 0).nonzero()[0])
    if len(negative):
        raise ValueError(
            f"the adjacency matrix is negative in its {name_rows(negative)}; "
            "for a precision matrix, use precision()"
        )
    n = adjacency.shape[0]
    names = matrix_names(matrix) if regions is None else node_names(regions, n, "regions")
    return Graph(adjacency, node_numbers(n, map.distinct, "regions") if names is None else names)


def _joining(pairs: np.ndarray, n: int) -> sparse.csr_array:
    """Return the adjacency of these pairs of positions, in columns, however often each is there."""
    first, second = pairs
    apart = first != second
    counts = sparse.csr_array((np.ones(apart.sum()), (first[apart], second[apart])), (n, n))
    return sparse.csr_array((counts + counts.T) > 0, dtype=float)


def _edges_of_neighbours(neighbours: Mapping[Any, Any]) -> pd.DataFrame:
    """Return the edges, and each region paired with itself so that the islands are listed too."""
    pairs = [(region, other) for region, own in neighbours.items() for other in np.ravel(own)]
    return pd.DataFrame([*pairs, *zip(neighbours, neighbours, strict=True)], dtype=object)


def _of_edges(edges: pd.DataFrame, regions: ArrayLike | None, map: FittedMap) -> Graph:
    first = edges.iloc[:, 0].to_numpy(object)
    second = edges.iloc[:, 1].to_numpy(object)
    if pd.isna(first).any():
        raise ValueError(f"the edges have no region in {name_rows(np.flatnonzero(pd.isna(first)))}")
    second = np.where(pd.isna(second), first, second)  # a region without a partner is an island
    ends = as_text(np.append(first, second))
    if regions is None:
        names = _with_numbered_islands(sorted_levels(ends)[1], map.distinct)
    else:
        names = node_names(regions, np.size(regions), "regions")
    positions = pd.Index(names).get_indexer(ends)
    unknown = positions < 0
    if unknown.any():
        rows = np.flatnonzero(unknown.reshape(2, -1).any(axis=0))
        strays = listing(pd.unique(ends[unknown]))
        raise ValueError(f"regions lacks {strays}, which the edges have in {name_rows(rows)}")
    return Graph(_joining(positions.reshape(2, -1), len(names)), names)


def _with_numbered_islands(listed: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Return the `listed` regions and, if they are numbered consecutively, those with no edge.

    A list of edges cannot show an island, but a gap in the numbers does. One before the first or
    after the last edge shows only if the data, whose labels are `used`, hold every number.
    """
    has_every_number = _numbers_between(used, 0) is not None and np.isin(listed, used).all()
    most_islands = max(FEW_ISLANDS, MOST_ISLANDS * len(listed))
    if has_every_number and len(used) - len(listed) <= most_islands:
        return sorted_levels(used)[1]
    of_edges = _numbers_between(listed, most_islands)
    return listed if of_edges is None else of_edges


def _numbers_between(labels: np.ndarray, most_gaps: float) -> np.ndarray | None:
    """Return every number in the range of `labels`, if those are whole numbers with few gaps."""
    if not (len(labels) and np.strings.isdecimal(labels).all()):
        return None
    numbers = [int(label) for label in labels]
    every = range(min(numbers), max(numbers) + 1)
    if every.stop - every.start - len(labels) > most_gaps:
        return None
    text = np.array([str(number) for number in every])
    return text if np.isin(labels, text).all() else None  # "007" is a name, and not 7


def _of_polygons(table: GraphLike, regions: ArrayLike | str | None, map: FittedMap) -> Graph:
    """Return the graph in which regions that share a point of their borders are neighbours."""
    import shapely

    polygons = geometry_array(table)
    is_area = shapely.get_dimensions(polygons) == 2
    others = np.flatnonzero(~is_area | shapely.is_empty(polygons))
    if len(others):
        raise ValueError(f"the graph has no polygon in its {name_rows(others)}")
    names = _polygon_names(table, polygons, regions, map)
    # A table in long form repeats each polygon, and a region may consist of several.
    pieces = pd.DataFrame({"name": names, "shape": shapely.to_wkb(polygons)}).drop_duplicates()
    polygons = polygons[pieces.index]
    region, names = pd.factorize(names[pieces.index])
    extent = np.ptp(shapely.total_bounds(polygons).reshape(2, 2), axis=0).max()
    pairs = shapely.STRtree(polygons).query(polygons, "dwithin", distance=SNAP * extent)
    return Graph(_joining(region[pairs], len(names)), names.astype(str))


def _polygon_names(
    table: GraphLike, polygons: np.ndarray, regions: ArrayLike | str | None, map: FittedMap
) -> np.ndarray:
    """Return each polygon's region: as given, by the map's column, by the index, or by number."""
    n = len(polygons)
    columns = getattr(table, "columns", [])
    if isinstance(regions, str):
        if regions not in columns:
            raise ValueError(
                f"the polygons have no column {regions!r}; {suggest(regions, columns)}"
            )
        regions = table[regions]
    elif regions is None and map.name in columns:
        regions = table[map.name]
    elif regions is None and _are_rows_of(map.data, polygons):
        regions = map.values
    elif regions is None and isinstance(table, pd.Series | pd.DataFrame):
        regions = None if table.index.equals(pd.RangeIndex(n)) else table.index
    if regions is None:
        return node_numbers(n, map.distinct, "regions")
    values = np.ravel(regions)
    if len(values) != n or pd.isna(values).any():
        raise ValueError(f"regions must name each of the {n:,} polygons")
    return as_text(values)


def _are_rows_of(data: pd.DataFrame | None, polygons: np.ndarray) -> bool:
    """Whether the polygons are a column of the data, so that each row names its own."""
    if data is None or len(data) != len(polygons):
        return False
    columns = (geometry_array(column) for _, column in data.items() if holds_geometry(column))
    return any(bool((column == polygons).all()) for column in columns)

"""Joining borders, lines and points into a graph whose edges meet only at their ends."""

import numpy as np
import scipy  # its parts load on first use
import shapely

from ngmepy.mesh.frame import GRID
from ngmepy.mesh.segments import segments_of
from ngmepy.mesh.thinning import thin


def planar_graph(
    regions: list[shapely.Geometry],
    lines: shapely.Geometry,
    points: np.ndarray,
    cutoff: float,
    resolution: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the nodes, the edges, and which edges lie on the border of the last region."""
    border = segments_of(regions[-1])
    inner_lines = shapely.union_all([*shapely.boundary(regions[:-1]), lines], grid_size=GRID)
    segments = np.concatenate([border, segments_of(inner_lines)])
    tree = shapely.STRtree(shapely.linestrings(segments))

    points = points[_can_be_nodes(points, regions[-1], tree, cutoff, resolution)]
    vertices, points = thin([segments.reshape(-1, 2), points], resolution)
    nodes = np.concatenate([vertices, points])
    _, ends = scipy.spatial.KDTree(vertices).query(segments)

    touching = tree.query(shapely.points(nodes), "dwithin", resolution / 2)
    pieces, segment_of_piece = _split(nodes, ends, *touching)
    edges, which = np.unique(np.sort(pieces, axis=1), axis=0, return_inverse=True)
    # Where merging has laid two pieces of the border on each other, they cancel.
    on_border = np.bincount(which, segment_of_piece < len(border)) % 2 == 1
    return nodes, edges, on_border


def _can_be_nodes(
    points: np.ndarray,
    region: shapely.Geometry,
    segments: shapely.STRtree,
    cutoff: float,
    resolution: float,
) -> np.ndarray:
    """A point just beside a line would force tiny triangles, but one on the line can join it."""
    as_geometries = shapely.points(points)
    beside_a_line, _ = segments.query(as_geometries, "dwithin", cutoff / 2)
    on_a_line, _ = segments.query(as_geometries, "dwithin", resolution / 2)
    wanted = shapely.intersects_xy(region, points)
    wanted[beside_a_line] = False
    wanted[on_a_line] = True
    return wanted


def _split(
    nodes: np.ndarray, ends: np.ndarray, touching: np.ndarray, touched: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut each segment at the nodes that touch it.

    Segment i joins the two nodes ``ends[i]``, and node ``touching[j]`` lies on segment
    ``touched[j]``. Returns the two nodes of each piece, and the segment that it came from.
    """
    start = nodes[ends[touched, 0]]
    direction = nodes[ends[touched, 1]] - start
    along = ((nodes[touching] - start) * direction).sum(axis=1)
    is_between = (along > 0) & (along < (direction * direction).sum(axis=1))

    # List the stops of every segment, which are its start, the nodes between and its end.
    every = np.arange(len(ends))
    node = np.concatenate([ends[:, 0], touching[is_between], ends[:, 1]])
    segment = np.concatenate([every, touched[is_between], every])
    place = np.concatenate([np.zeros(len(ends)), along[is_between], np.full(len(ends), np.inf)])
    order = np.lexsort([place, segment])
    node = node[order]
    segment = segment[order]

    is_piece = (segment[:-1] == segment[1:]) & (node[:-1] != node[1:])
    return np.column_stack([node[:-1], node[1:]])[is_piece], segment[1:][is_piece]

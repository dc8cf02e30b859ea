"""From a user's points and boundaries to the regions, lines and nodes that a mesh must have."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use
import shapely

from _fieldquake.text import name_rows
from _fieldquake.warning import warn
from ngmepy.errors import NgmeWarning
from ngmepy.mesh.coordinates import cross, distinct
from ngmepy.mesh.frame import GRID, GRID_SLACK, Frame, snap
from ngmepy.mesh.planar_graph import planar_graph
from ngmepy.mesh.segments import Segm, enclosed_area, simple_parts
from ngmepy.mesh.thinning import thin

_RIGHT_ANGLE_COSINE = -1e-9  # zero, less its rounding error


class Border(NamedTuple):
    """How a layer is bounded: by `segments`, or else by a polygon round what it encloses.

    The polygon has `n_sides` and passes at the distance `offset`, which is a share of the width
    if negative.
    """

    segments: Segm | None
    offset: float
    n_sides: int


@dataclass(frozen=True)
class Outline:
    """A planar graph that the triangles must contain, in the frame.

    Attributes
    ----------
    nodes : ndarray, shape (n, 2)
    edges : ndarray, shape (k, 2)
        Pairs of nodes; edges meet only at their ends.
    on_border : ndarray of bool, shape (k,)
        Which edges have the mesh on one side only.
    regions : list of shapely geometries
        The inner region and, if there is an outer layer, the whole.
    extended : bool
        Whether any border was made from an offset.
    """

    nodes: np.ndarray
    edges: np.ndarray
    on_border: np.ndarray
    regions: list[shapely.Geometry]
    extended: bool


def outline(
    frame: Frame,
    loc: np.ndarray,
    loc_domain: np.ndarray,
    borders: list[Border],
    interior: Segm | None,
    cutoff: float,
) -> Outline:
    """Return the outline of a mesh with one of `borders` for each layer, the inner first."""
    # The slack settles points exactly one cutoff apart, as on a grid, in favour of merging.
    cutoff = max(frame.length(cutoff) + GRID_SLACK, frame.resolution)
    loc = frame.inward(loc)
    loc_domain = frame.inward(loc_domain)
    lines = shapely.MultiLineString() if interior is None else _linework(interior, frame)
    covered = np.concatenate([loc, loc_domain, shapely.get_coordinates(lines)])
    enclosed = [
        None if border.segments is None else region_of(border.segments, frame) for border in borders
    ]
    shapes, points = _apply_cutoff([*enclosed, lines], loc, cutoff)
    *enclosed, lines = shapes

    regions, extended = _regions(frame, borders, enclosed, covered, cutoff)
    whole = regions[-1]
    _warn_of_outsiders(whole, loc, "loc")
    _warn_of_outsiders(whole, loc_domain, "loc_domain")
    lines = lines.intersection(whole, grid_size=GRID)
    nodes, edges, on_border = planar_graph(regions, lines, points, cutoff, frame.resolution)
    return Outline(nodes, edges, on_border, regions, extended)


def region_of(segm: Segm, frame: Frame) -> shapely.Geometry:
    """Return the region that a boundary encloses, in the frame."""
    corners, which = distinct(frame.inward(segm.loc)[segm.idx.ravel()])
    loose_ends = corners[np.bincount(which) % 2 == 1]
    if loose_ends.size:
        place = frame.outward(loose_ends)[0].tolist()
        raise ValueError(f"the boundary is not closed: it ends at {place}")
    region = shapely.build_area(_linework(segm, frame))
    if region.is_empty:
        raise ValueError("the boundary encloses no area")
    return region


def _linework(segm: Segm, frame: Frame) -> shapely.Geometry:
    """Return the segments as lines that meet only at their ends."""
    lines = shapely.line_merge(shapely.multilinestrings(frame.inward(segm.loc)[segm.idx]))
    return shapely.line_merge(shapely.union_all(lines, grid_size=GRID))


def _apply_cutoff(
    shapes: list[shapely.Geometry], loc: np.ndarray, cutoff: float
) -> tuple[list[shapely.Geometry], np.ndarray]:
    """Merge close points; the corners that give a shape its form stay first, and `loc` last."""
    corners = shapely.get_coordinates(shapely.simplify(shapes, cutoff / 2))
    *vertices, points = thin([corners, shapely.get_coordinates(shapes), loc], cutoff)
    kept = scipy.spatial.KDTree(np.concatenate(vertices))
    moved = shapely.transform(shapes, lambda xy: kept.data[kept.query(xy)[1]])
    mended = shapely.make_valid(moved, method="structure", keep_collapsed=False)
    return list(shapely.set_precision(mended, GRID)), points


def _regions(
    frame: Frame,
    borders: list[Border],
    enclosed: list[shapely.Geometry | None],
    covered: np.ndarray,
    cutoff: float,
) -> tuple[list[shapely.Geometry], bool]:
    """Return the region within each border, and whether any was made from an offset."""
    regions: list[shapely.Geometry] = []
    extended = False
    for border, region in zip(borders, enclosed, strict=True):
        if border.segments is not None and not _is_hole(border.segments, region, frame, covered):
            regions.append(region)
            continue
        inside = np.concatenate([covered, shapely.get_coordinates([region, *regions])])
        margin = frame.length(border.offset) if border.offset > 0 else border.offset
        polygon = _enclosure(inside, border.n_sides, margin, cutoff)
        regions.append(polygon if region is None else polygon.difference(region, grid_size=GRID))
        extended = True
    if len(regions) == 2:
        parts = simple_parts(regions[0].intersection(regions[1], grid_size=GRID))
        regions[0] = shapely.MultiPolygon(list(parts[shapely.get_dimensions(parts) == 2]))
    if regions[0].area <= frame.resolution * regions[0].length:
        raise ValueError(
            "the region to mesh has no area: points on one line need an offset, a boundary must "
            "be wider than the cutoff, and an inner boundary must lie inside the outer one"
        )
    shapely.prepare(regions)
    return regions, extended


def _is_hole(segm: Segm, region: shapely.Geometry, frame: Frame, points: np.ndarray) -> bool:
    """A clockwise boundary is a hole, as in fmesher, unless half of the points lie within it."""
    if enclosed_area(frame.inward(segm.loc)[segm.idx]) >= 0:
        return False
    return shapely.intersects_xy(region, points).sum() < len(points) / 2


def _enclosure(points: np.ndarray, n_sides: int, margin: float, cutoff: float) -> shapely.Geometry:
    """Return the polygon with evenly turning sides that pass at `margin` from the points.

    Side i is the line ``normals[i] . x = distances[i]``. A negative margin is a share of the
    greatest width.
    """
    if len(points) == 0:
        raise ValueError("an inner region needs loc, loc_domain or its own boundary")
    angles = 2 * np.pi * np.arange(n_sides) / n_sides
    normals = np.column_stack([np.sin(angles), -np.cos(angles)])
    low, high = np.array([(along.min(), along.max()) for along in map(points.dot, normals)]).T
    if margin < 0:
        margin = -margin * (high - low).max()
    distances = high + margin
    while True:
        corners = _corners(normals, distances)
        side = _side_to_drop(corners, normals, cutoff)
        if side is None:
            return shapely.set_precision(shapely.MultiPoint(snap(corners)).convex_hull, GRID)
        normals = np.delete(normals, side, axis=0)
        distances = np.delete(distances, side)


def _corners(normals: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return where each side meets the next, by Cramer's rule."""
    next_normals = np.roll(normals, -1, axis=0)
    next_distances = np.roll(distances, -1)
    x = distances * next_normals[:, 1] - next_distances * normals[:, 1]
    y = next_distances * normals[:, 0] - distances * next_normals[:, 0]
    return np.column_stack([x, y]) / cross(normals, next_normals)[:, None]


def _side_to_drop(corners: np.ndarray, normals: np.ndarray, cutoff: float) -> int | None:
    """Return the shortest side below the cutoff whose neighbours can meet in its place.

    Letting them meet leaves no point outside, as merging the side's two ends would. They must
    turn by no more than a right angle, or they would meet far away.
    """
    lengths = snap(np.hypot(*(corners - np.roll(corners, 1, axis=0)).T))
    cosines = (np.roll(normals, 1, axis=0) * np.roll(normals, -1, axis=0)).sum(axis=1)
    short = np.flatnonzero((cosines > _RIGHT_ANGLE_COSINE) & (lengths < cutoff))
    return int(short[lengths[short].argmin()]) if short.size else None


def _warn_of_outsiders(region: shapely.Geometry, loc: np.ndarray, name: str) -> None:
    rows = np.flatnonzero(~shapely.intersects_xy(region, loc))
    rows = rows[~shapely.dwithin(region, shapely.points(loc[rows]), GRID_SLACK)]
    if rows.size:
        warn(
            f"{name} lies outside the boundary, and so outside the mesh, in {name_rows(rows)}; "
            "an outer layer, as from max_edge=(inner, outer), would cover it",
            NgmeWarning,
        )

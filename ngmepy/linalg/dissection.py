"""A binary tree over the rows of a sparse matrix, whose branches share few columns.

This is nested dissection (George, 1973), of the rows and not the columns. All that the rows under a
node say about the others passes through its boundary: the columns that occur both there and
elsewhere. `front_kernels` sends such messages along the tree.

The rows are placed in space by their distances from a few landmarks (Harel and Koren, 2002), and
each part is cut across the direction that severs the fewest columns. All the parts of one level are
cut at once.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from _fieldquake.arrays import ragged_range
from ngmepy.linalg.pattern import Pattern

_LANDMARKS = 6  # enough to span a mesh in space and time
_SMOOTHINGS = 15  # distances count whole steps, and would leave the cuts ragged
_DIRECTIONS = 8  # tried for each cut, in the plane of the part's two longest axes
_HUB = 8  # a column in this many times more rows than another of its row is a short cut
_FEW_COLUMNS = 6  # a part this small is never worth cutting
_STEP_COST = 1500  # what a step costs beside its arithmetic, in multiplications
_COPY_COST = 4  # and what each entry of its front costs to fill


class Tree(NamedTuple):
    """The nodes of a dissection. The root is node 0, and parents come before their children.

    Attributes
    ----------
    children : ndarray
        The first child of each node, whose second is the next node; 0 for a leaf.
    boundary_start, boundary : ndarray
        The boundary of each node, in compressed form.
    front : ndarray
        The number of columns that meet at each node: all those of a leaf, or else the boundaries of
        the two children.
    leaf : ndarray
        The leaf of each row.
    cost : float
        About how many multiplications a sweep takes.
    """

    children: np.ndarray
    boundary_start: np.ndarray
    boundary: np.ndarray
    front: np.ndarray
    leaf: np.ndarray
    cost: float


class _Level(NamedTuple):
    """The parts at one depth of the tree, which are numbered from 0.

    Attributes
    ----------
    columns, updates : ndarray
        For each part, the number of its columns, and of its rows that change in a sweep.
    owner, boundary : ndarray
        The part and the column of each entry of the boundaries.
    is_cut : ndarray
        Which parts have children at the next depth.
    items, part : ndarray
        The items that reach this depth, and the part of each.
    """

    columns: np.ndarray
    updates: np.ndarray
    owner: np.ndarray
    boundary: np.ndarray
    is_cut: np.ndarray
    items: np.ndarray
    part: np.ndarray


def dissect(pattern: Pattern, together: np.ndarray, changes: np.ndarray) -> Tree:
    """Return the tree on which a sweep is cheapest, of those that the cuts allow.

    Rows with one label in `together` stay in one leaf. The mask `changes` marks the rows whose
    weights a sweep changes, which costs an update of their leaf's covariance.
    """
    item = _items(pattern, together)
    shape = item.max() + 1, pattern.shape[1]
    incidence = sparse.csr_array((np.ones(pattern.size), (item[pattern.rows], pattern.cols)), shape)
    levels = _levels(incidence, np.bincount(item, changes))
    tree = _pruned(levels)
    return tree._replace(leaf=tree.leaf[item])


def _items(pattern: Pattern, together: np.ndarray) -> np.ndarray:
    """Return the item of each row. Rows with the same columns gain nothing by being parted."""
    fingerprints = np.random.default_rng(0).random(pattern.shape[1])
    by_label = np.bincount(together[pattern.rows], fingerprints[pattern.cols], together.max() + 1)
    return np.unique(by_label[together], return_inverse=True)[1]


def _best_of_each(values: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Return for each label, in order, the first place of its largest value."""
    top = np.full(label.max() + 1, -np.inf)
    np.maximum.at(top, label, values)
    places = np.flatnonzero(values == top[label])
    return places[np.unique(label[places], return_index=True)[1]]


def _positions(incidence: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the connected component of each item, and its distances from that one's landmarks."""
    n_items, n_columns = incidence.shape
    items, columns = incidence.tocoo().coords
    degree = np.bincount(columns)[columns]
    least = np.full(n_items, degree.max(initial=0))
    np.minimum.at(least, items, degree)
    local = degree <= _HUB * least[items]
    ends = np.array([items[local], n_items + columns[local]], np.int32)
    size = n_items + n_columns
    graph = sparse.csr_array((np.ones(ends.size), (ends.ravel(), ends[::-1].ravel())), (size, size))
    component = csgraph.connected_components(graph)[1]

    def distances(remoteness: np.ndarray) -> np.ndarray:
        return csgraph.dijkstra(graph, indices=_best_of_each(remoteness, component), min_only=True)

    found = [distances(distances(np.zeros(size)))]
    while len(found) < _LANDMARKS:
        found.append(distances(np.min(found, axis=0)))
    position = np.column_stack(found)
    neighbours = graph.sum(axis=1).clip(1)[:, None]
    for _ in range(2 * _SMOOTHINGS):  # from the items to the columns, and back
        position = graph @ position / neighbours
    return component[:n_items], position[:n_items]


def _two_longest_axes(position: np.ndarray, part: np.ndarray) -> np.ndarray:
    """Return in two rows the items' places along the principal axes of their sorted parts."""
    counts = np.bincount(part)
    starts = np.cumsum(counts) - counts
    centred = position - (np.add.reduceat(position, starts) / counts[:, None])[part]
    scatter = np.add.reduceat(centred[:, :, None] * centred[:, None], starts)
    axes = np.linalg.eigh(scatter)[1][:, :, :-3:-1]
    return np.einsum("ik,ika->ai", centred, axes[part])


def _sides(
    part: np.ndarray, component: np.ndarray, position: np.ndarray, by_column: sparse.csc_array
) -> np.ndarray:
    """Return the side of each item in the best cut of its part. No column spans two parts.

    A cut is judged by the columns that it severs, over the product of the sizes of its two sides.
    """
    n = len(part)
    counts = np.bincount(part)
    before = np.arange(n) - (np.cumsum(counts) - counts)[part]
    balance = before * (counts[part] - before)
    block = np.unique(part * (component.max() + 1) + component, return_inverse=True)[1]
    along, across = _two_longest_axes(position, part)
    best = np.full(len(counts), -1.0)
    side = np.zeros(n, bool)
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        key = np.cos(angle) * along + np.sin(angle) * across
        rank = np.empty(n, int)
        rank[np.argsort(block + key / (3 * np.abs(key).max() + 1), kind="stable")] = np.arange(n)
        ranks = rank[by_column.indices]
        opened = np.bincount(np.minimum.reduceat(ranks, by_column.indptr[:-1]) + 1, minlength=n + 1)
        closed = np.bincount(np.maximum.reduceat(ranks, by_column.indptr[:-1]) + 1, minlength=n + 1)
        merit = balance / (1 + np.cumsum(opened - closed)[:n])  # of a cut just before each rank
        cut = _best_of_each(merit, part)
        side = np.where((merit[cut] > best)[part], rank >= cut[part], side)
        best = np.maximum(best, merit[cut])
    return side


def _levels(incidence: sparse.csr_array, updates: np.ndarray) -> list[_Level]:
    """Cut the items in two, again and again, until each part is small."""
    n_items, n_columns = incidence.shape
    degree = np.bincount(incidence.indices, minlength=n_columns)
    component, position = _positions(incidence)
    items = np.arange(n_items)
    part = np.zeros(n_items, int)
    levels: list[_Level] = []
    while True:
        # Each part gets its own copy of the columns that it uses.
        rows = incidence[items]
        keys = np.repeat(part, np.diff(rows.indptr)) * n_columns + rows.indices
        keys, copy, uses = np.unique(keys, return_inverse=True, return_counts=True)
        owner, column = np.divmod(keys, max(n_columns, 1))
        shared = uses < degree[column]
        columns = np.bincount(owner, minlength=part[-1] + 1)
        is_cut = (columns > _FEW_COLUMNS) & (np.bincount(part) > 1)
        changes = np.bincount(part, updates[items])
        levels.append(_Level(columns, changes, owner[shared], column[shared], is_cut, items, part))
        if not is_cut.any():
            return levels

        by_column = sparse.csr_array((rows.data, copy, rows.indptr)).tocsc()
        side = _sides(part, component[items], position[items], by_column)
        child = (2 * (np.cumsum(is_cut) - 1)[part] + side)[is_cut[part]]
        order = np.argsort(child, kind="stable")
        items = items[is_cut[part]][order]
        part = child[order]


def _message_cost(front: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return the multiplications that reduce a front to `kept` columns."""
    return (front**3.0 - kept**3.0) / 6 + _COPY_COST * front**2.0 + _STEP_COST


def _pruned(levels: list[_Level]) -> Tree:
    """Return the tree without the cuts that cost more than they save; `leaf` is by item."""
    first = np.cumsum([0] + [len(level.columns) for level in levels])
    owner = np.concatenate([at + level.owner for at, level in zip(first, levels, strict=False)])
    size = np.bincount(owner, minlength=first[-1])
    front = np.concatenate([level.columns for level in levels])
    updates = np.concatenate([level.updates for level in levels])
    # A leaf is inverted, which is to reduce a front twice as large, and then sends its message.
    cost = _message_cost(front, size) + (front / 2 + 4 * _COPY_COST + 2 * updates) * front**2.0
    children = np.zeros(first[-1], int)
    for depth in range(len(levels) - 2, -1, -1):
        nodes = first[depth] + np.flatnonzero(levels[depth].is_cut)
        left = first[depth + 1] + 2 * np.arange(len(nodes))
        below = levels[depth + 1]
        meeting = np.unique(below.owner // 2 * (below.boundary.max(initial=0) + 1) + below.boundary)
        met = np.bincount(meeting // (below.boundary.max(initial=0) + 1), minlength=len(nodes))
        messages = _message_cost(met, size[[nodes, left, left + 1]]).sum(axis=0)
        if_cut = cost[left] + cost[left + 1] + messages
        pays = if_cut < cost[nodes]
        children[nodes[pays]] = left[pays]
        front[nodes[pays]] = met[pays]
        cost[nodes[pays]] = if_cut[pays]

    reached = np.arange(first[-1]) == 0
    leaf = np.zeros(len(levels[0].items), int)
    for at, level in zip(first, levels, strict=False):
        nodes = at + np.arange(len(level.columns))
        left = children[nodes[reached[nodes] & (children[nodes] > 0)]]
        reached[[left, left + 1]] = True
        leaf[level.items] = np.where(reached[at + level.part], at + level.part, leaf[level.items])
    number = np.cumsum(reached) - 1
    boundary = np.concatenate([level.boundary for level in levels])
    boundary = boundary[ragged_range((np.cumsum(size) - size)[reached], size[reached])]
    starts = np.append(0, np.cumsum(size[reached]))
    return Tree(number[children[reached]], starts, boundary, front[reached], number[leaf], cost[0])

"""The order in which a sweep passes messages along a `Tree`, and where it keeps them.

Each edge of the tree carries one message at a time: upwards from the rows below it, or downwards
from all the others. A sweep goes depth first. On its way down it sends a child what the parent and
the sibling say, and on its way back it sends the parent what the children now say. So each leaf is
visited with the exact law of its columns, however the leaves before it have changed their rows.
"""

from typing import NamedTuple

import numpy as np

from ngmepy.linalg.dissection import Tree

# The columns of a step. It adds up the messages on the edges ONE and OTHER, which are named after
# the nodes below them, and the rows from FIRST_ROW to END_ROW. The result goes to the RECEIVER.
ONE, OTHER, FIRST_ROW, END_ROW, RECEIVER = range(5)

NOTHING = 0  # the root's edge, whose message says nothing
VISIT = -1  # in place of a receiver: the front is inverted, for the leaf's rows to use


class Schedule(NamedTuple):
    """The steps of a pass over a tree.

    Attributes
    ----------
    steps : ndarray
    order : ndarray
        The rows, leaf by leaf.
    boundary_start, boundary : ndarray
        The columns that each edge's message is about.
    address : ndarray
        Where each edge's message begins; the last entry is the space that all of them need.
    """

    steps: np.ndarray
    order: np.ndarray
    boundary_start: np.ndarray
    boundary: np.ndarray
    address: np.ndarray


def schedule(tree: Tree) -> tuple[Schedule, Schedule]:
    """Return the pass that only sends messages upwards, and the sweep that can follow it."""
    children = tree.children.tolist()
    order = np.argsort(tree.leaf, kind="stable")
    starts = np.searchsorted(tree.leaf[order], np.arange(len(children) + 1)).tolist()
    upward: list[tuple[int, ...]] = []
    sweep: list[tuple[int, ...]] = []
    depth = np.zeros(len(children), int)

    def descend(node: int) -> None:
        left = children[node]
        right = left + 1
        rows = starts[node], starts[node + 1]
        if left:
            depth[left : right + 1] = depth[node] + 1
            sweep.append((node, right, *rows, left))
            descend(left)
            sweep.append((node, left, *rows, right))
            descend(right)
        else:
            sweep.append((node, NOTHING, *rows, VISIT))
        if node:
            upward.append((left, right if left else NOTHING, *rows, node))
            sweep.append(upward[-1])

    descend(0)
    shared = order, tree.boundary_start, tree.boundary, _addresses(tree, depth)
    return (
        Schedule(np.array(upward, int).reshape(-1, RECEIVER + 1), *shared),
        Schedule(np.array(sweep), *shared),
    )


def _addresses(tree: Tree, depth: np.ndarray) -> np.ndarray:
    """Return where each message begins, and then the total.

    Only those of second children must last from sweep to sweep. The first children of one depth
    share a place, which halves the memory.
    """
    rows = np.diff(tree.boundary_start) + 1
    is_first = np.arange(len(rows)) % 2 == 1
    place = np.where(is_first, len(rows) + depth, np.arange(len(rows)))
    room = np.zeros(place.max() + 1, int)
    np.maximum.at(room, place, rows * (rows + 1) // 2)
    return np.append((np.cumsum(room) - room)[place], room.sum())

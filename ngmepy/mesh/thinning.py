"""Merging points that lie closer than a cutoff."""

import numpy as np

from ngmepy.mesh.coordinates import as_complex, distinct


def thin(groups: list[np.ndarray], cutoff: float) -> list[np.ndarray]:
    """Choose from each group points over `cutoff` apart that leave none farther than it.

    Earlier groups take precedence, and the order within a group does not matter. A square of
    side cutoff / sqrt(2) can keep only one point, and squares three steps apart cannot
    conflict, so nine sweeps settle them all.
    """
    chosen: list[np.ndarray] = []
    for group in groups:
        left = distinct(group)[0]
        left = left[clear_of(np.concatenate([left[:0], *chosen]), left, cutoff)]
        kept = [left[:0]]
        for sweep in range(9):
            squares = np.floor(left / (cutoff / np.sqrt(2)))
            turn = np.flatnonzero(squares % 3 @ [3, 1] == sweep)
            kept.append(left[turn[np.unique(as_complex(squares[turn]), return_index=True)[1]]])
            left = np.delete(left, turn, axis=0)
            left = left[clear_of(kept[-1], left, cutoff)]
        chosen.append(np.concatenate(kept))
    return chosen


def clear_of(others: np.ndarray, points: np.ndarray, distance: float) -> np.ndarray:
    """Return which of `points` have none of `others` within `distance`."""
    from scipy.spatial import KDTree

    tree = KDTree(others, balanced_tree=False)
    return np.isinf(tree.query(points, distance_upper_bound=distance)[0])

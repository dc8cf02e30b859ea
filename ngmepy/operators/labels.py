"""Nodes that have names, such as groups and regions, in place of a position."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.text import listing
from ngmepy.formula.r.values import as_text, r_sorted
from ngmepy.operators.domain import Domain
from ngmepy.operators.nodes import check_size
from ngmepy.operators.sites import Sites


def sorted_levels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each label's level, counted from 0, and the levels: numbers by value, text as in R."""
    codes, names = pd.factorize(labels)
    as_numbers = pd.to_numeric(names, errors="coerce")
    if np.isfinite(as_numbers).all():
        ordered = names[np.argsort(as_numbers)].tolist()
    else:
        ordered = r_sorted(names.tolist())
    return pd.Index(ordered).get_indexer(names)[codes], np.array(ordered, str)


def node_names(given: ArrayLike, n: int, argument: str) -> np.ndarray:
    """Return the names that the user gave to `n` nodes, as distinct text."""
    values = np.ravel(given)
    if len(values) != n:
        raise ValueError(f"{argument} has {len(values):,} names for {n:,} nodes")
    if pd.isna(values).any():
        raise ValueError(f"{argument} has a missing name")
    names = as_text(values)
    repeated = names[pd.Index(names).duplicated()]
    if len(repeated):
        raise ValueError(f"{argument} repeats {listing(np.unique(repeated))}")
    return names


def node_numbers(n: int, used: np.ndarray, argument: str) -> np.ndarray:
    """Return the numbers of `n` unnamed nodes: from 1 as in R, or from 0 if the data count so.

    `used` holds the distinct labels of the data. A wrong guess would shift every node by one and
    still fit, so data that suit both countings are refused.
    """
    numbers = np.arange(n + 1).astype(str)
    if len(used) and np.isin(used, numbers[1:-1]).all():
        raise ValueError(
            f"the data number neither 0 nor {n:,}, so the {n:,} nodes may count from 0 or from 1; "
            f"write {argument}=1:{n} or {argument}=0:{n - 1}"
        )
    from_zero = numbers[0] in used and numbers[-1] not in used
    return numbers[:-1] if from_zero else numbers[1:]


def check_numbers_reach_end(names: np.ndarray, used: np.ndarray, argument: str) -> None:
    """Refuse data that hold just the first few of some consecutively numbered nodes.

    So do data that were numbered afresh after some nodes were dropped, and those of a smaller map.
    Either would fit, with each row at the wrong node.
    """
    n = len(names)
    for first in 0, 1:
        numbers = np.arange(first, first + n).astype(str)
        is_a_start = 0 < len(used) < n and np.isin(used, numbers[: len(used)]).all()
        if is_a_start and np.isin(names, numbers).all():
            raise ValueError(
                f"the data have only the first {len(used):,} of the {n:,} {argument}, as if they "
                f"were numbered afresh or are of another map; if the numbers do agree, write "
                f"{argument}={first}:{first + n - 1}"
            )


def matrix_names(matrix: object) -> np.ndarray | None:
    """Return the names of the rows and columns of a square table, if it has any."""
    if not isinstance(matrix, pd.DataFrame):
        return None
    axes = [as_text(axis) for axis in matrix.axes if not _is_placeholder(axis)]
    if len(axes) == 2 and not np.array_equal(axes[0], axes[1]):
        at = int(np.argmax(axes[0] != axes[1]))
        raise ValueError(
            f"row {at} of the matrix (counted from 0) is named {str(axes[0][at])!r}, but that "
            f"column {str(axes[1][at])!r}; give them the same names in the same order"
        )
    return node_names(axes[0], len(matrix), "the matrix") if axes else None


def _is_placeholder(axis: pd.Index) -> bool:
    """Whether names only count, as pandas does from 0 and R with V1, V2, ... or X1, X2, ..."""
    names = as_text(axis)
    counts = np.arange(len(names) + 1).astype(str)
    usual = counts[:-1], np.char.add("V", counts[1:]), np.char.add("X", counts[1:])
    return any(np.array_equal(names, each) for each in usual)


def named_domain(names: np.ndarray, sites: Sites, owner: str, advice: str = "") -> Domain:
    """Return the nodes `names` in each replicate, among which every site must find its label."""
    n = len(names)
    copies = sites.n_replicates
    check_size(n * copies)
    if np.ndim(sites.map) > 1:
        raise ValueError("the map must be one column, which names a node in each row")
    labels = as_text([] if sites.map is None else sites.map)
    node = pd.Index(names).get_indexer(labels)
    unknown = node < 0
    if unknown.any():
        strays = listing([repr(str(each)) for each in pd.unique(labels[unknown])])
        reason = (
            f"{owner} (whose nodes are {listing(names, 3)}) lacks {strays}, which the data have"
        )
        sites.refuse(unknown, reason, advice)
    rows = np.arange(len(node))
    entries = np.ones(len(node)), (rows, n * sites.replicate + node)
    return Domain(
        np.tile(np.arange(1.0, n + 1), copies),
        np.repeat(np.arange(copies), n),
        sparse.csr_array(entries, (len(node), n * copies)),
        labels=np.tile(names, copies),
    )

"""Random walks."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.domain import Domain, Sites
from ngmepy.operators.matrices import constant
from ngmepy.spec import specification

FIRST_STEP = 0.01  # ngme2's h for the first node, which starts the walk close to 0


def _lag(domain: Domain, keep: np.ndarray) -> sparse.csr_array:
    """Return the matrix that takes each node in `keep` to the node before it."""
    rows = np.flatnonzero(keep)
    return sparse.csr_array((np.ones(len(rows)), (rows, rows - 1)), (domain.n, domain.n))


class _Walk(Operator):
    order: ClassVar[int]
    mesh: Any
    cyclic: bool
    constr: bool

    def build(self, sites: Sites) -> Structure:
        closed = self.cyclic or self.constr
        growth: Any = "never" if closed else "later" if self.order == 1 else "after"
        domain = Domain.of(self.mesh, sites, growth)
        title = f"Random walk (order {self.order})"
        identity, position = sparse.eye_array(domain.n, format="csr"), domain.position
        step = identity - _lag(domain, position > 0)
        K = step if self.order == 1 else (identity - _lag(domain, position > 1)) @ step
        if self.order == 2:
            K += _lag(domain, position == 1)
        h = np.nan_to_num(domain.gap, nan=FIRST_STEP)
        if not closed:
            return Structure(title, constant(K), lambda _: 0.0, h, [], domain)

        from scipy.sparse.linalg import splu

        sizes = np.bincount(domain.replicate)[domain.replicate]
        if sizes.min() < 3:
            raise ValueError("a cyclic or constrained walk needs at least three nodes")
        last, before = position == sizes - 1, np.nan_to_num(domain.gap)
        after = np.where(last, 0, np.roll(before, -1))
        # Differences of free values sum to zero, so the constraints hold exactly and sparsely.
        Z = step[position > 0].T
        if self.cyclic:
            mean_gap = np.bincount(domain.replicate, before)[domain.replicate] / (sizes - 1)
            h, nodes = np.where(last, mean_gap, after), np.arange(domain.n)
            around = identity - identity[np.where(last, nodes - position, nodes + 1)]
            stencil = around if self.order == 1 else around @ around
            # Steps round a circle sum to zero: a free drift takes up the sum of the noise.
            drift = sparse.csr_array((h, (nodes, np.cumsum(position == 0) - 1)))
            K, Z = sparse.hstack([stencil @ Z, drift]), sparse.hstack([Z, 0 * drift]).tocsr()
            Z.eliminate_zeros()
            rows = position >= 0
        else:
            rows = position >= self.order
            if self.order == 2:
                Z = (step @ sparse.diags_array(1 / h) @ step)[rows].T
            stencil, Z = K[rows], sparse.diags_array(2 / (before + after)) @ Z
            K = stencil @ Z
        logdet = np.log(np.abs(splu(sparse.csc_array(K)).U.diagonal())).sum()
        extras: dict[str, Any] = {"replicate": domain.replicate[rows], "stencil": stencil}
        return Structure(
            title, constant(K), lambda _: logdet, h[rows], [], domain, constant(Z), **extras
        )


@specification
class rw1(_Walk):
    """A random walk: W_i - W_(i-1) is noise whose h is the gap between the nodes.

    Parameters
    ----------
    mesh : array_like or Mesh1D, optional
        By default, the distinct values of the map.
    cyclic : bool
        Join the last node to the first. The walk then sums to zero.
    constr : bool
        Make the integral of the walk zero. Otherwise it starts close to zero.
    """

    order: ClassVar[int] = 1
    mesh: Any = None
    cyclic: bool = False
    constr: bool = False


@specification
class rw2(_Walk):
    """A second-order walk: W_i - 2 W_(i-1) + W_(i-2) is noise, whatever the spacing.

    The arguments are those of `rw1`; `constr` also removes the linear trend.
    """

    order: ClassVar[int] = 2
    mesh: Any = None
    cyclic: bool = False
    constr: bool = False

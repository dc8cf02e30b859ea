"""The mesh of an interval and the mesh of a plane region."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.names import checked_keywords
from _fieldquake.text import name_rows
from _fieldquake.warning import warn
from ngmepy.errors import NgmeWarning
from ngmepy.mesh import splines
from ngmepy.mesh.coordinates import Points, as_coordinates, signed_areas
from ngmepy.mesh.triangle_tree import TriangleTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES_ON_A_LINE = 20_000_000  # its matrices then take a few gigabytes
_STRIP = (6.4, 1.2)  # inches: a figure of matplotlib's usual width for a mesh with no height


class _Mesh:
    """An immutable value: equal to, and pickled as, the arrays that it was built from."""

    loc: np.ndarray

    def __init__(self, *arrays: np.ndarray) -> None:
        self._arrays = arrays
        for array in arrays:
            array.flags.writeable = False

    @property
    def n(self) -> int:
        """The number of nodes."""
        return len(self.loc)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        return type(self), self._arrays

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Mesh) or type(other) is not type(self):
            return False
        return all(map(np.array_equal, self._arrays, other._arrays))

    def __hash__(self) -> int:
        last_node = self.loc[-1:].ravel().tolist()  # enough to tell most meshes apart, at no cost
        return hash((self.n, *last_node))


class Mesh1D(_Mesh):
    """Nodes on a line, which carry piecewise linear basis functions.

    Parameters
    ----------
    loc : array_like, shape (n,)
        Strictly increasing nodes. `fm_mesh_1d` takes them in any order.

    Examples
    --------
    >>> Mesh1D([0, 0.5, 2])
    Mesh1D(3 nodes on [0, 2])
    """

    dim = 1

    def __init__(self, loc: ArrayLike) -> None:
        self.loc = as_coordinates(loc, 1, "loc")
        if self.n == 0:
            raise ValueError("loc is empty; a mesh needs at least one node")
        if self.n > MAX_NODES_ON_A_LINE:
            raise ValueError(f"loc has {self.n:,} nodes and the limit is {MAX_NODES_ON_A_LINE:,}")
        rows = np.flatnonzero(np.diff(self.loc) <= 0) + 1
        if rows.size:
            raise ValueError(
                f"loc must increase strictly and does not in {name_rows(rows)}; "
                "fm_mesh_1d sorts the nodes and drops repeats"
            )
        super().__init__(self.loc)

    def __repr__(self) -> str:
        return f"Mesh1D({self.n:,} node{'s' if self.n > 1 else ''} on {_span(self.loc)})"

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the nodes on `ax` or a new figure; `style` goes to matplotlib's ``plot``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ax = ax or new_axes(figsize=_STRIP)
        ax.plot(self.loc, np.zeros(self.n), **{"marker": "|", "color": "0.3", **style})
        ax.set_yticks([])
        return ax


class SplineMesh(Mesh1D):
    """Quadratic B-splines on a line, which ``fm_mesh_1d(degree=2)`` makes.

    Attributes
    ----------
    knots : ndarray
    loc : ndarray
        The place of each basis function, which fmesher calls ``mid``.
    """

    def __init__(self, knots: ArrayLike, free: ArrayLike, clamped: ArrayLike) -> None:
        self.knots = Mesh1D(knots).loc
        if len(self.knots) < 2:
            raise ValueError("degree=2 needs at least two knots")
        self._ends = np.full(2, free, bool), np.full(2, clamped, bool)
        self.loc = splines.centres(self.knots, self._ends[0])
        _Mesh.__init__(self, self.knots, *self._ends)

    def basis(self, points: np.ndarray, order: int = 0) -> sparse.csr_array:
        """Return the basis functions, or their derivatives, at `points` within the knots."""
        return splines.evaluate(self.knots, *self._ends, points, order)

    def __repr__(self) -> str:
        return f"Mesh1D({self.n:,} quadratic splines on {_span(self.knots)})"


class Mesh2D(_Mesh):
    """Triangles in the plane, whose corners carry piecewise linear basis functions.

    Parameters
    ----------
    loc : array_like, shape (n, 2)
        Nodes. A third column of zeros, as in fmesher's ``mesh$loc``, is dropped.
    tv : array_like, shape (t, 3)
        The nodes of each triangle, counted from 0: ``mesh$graph$tv - 1`` in R. Either
        orientation will do.

    Examples
    --------
    >>> Mesh2D([[0, 0], [2, 0], [2, 1], [0, 1]], [[0, 1, 2], [0, 2, 3]])
    Mesh2D(4 nodes, 2 triangles on [0, 2] x [0, 1])
    """

    dim = 2

    def __init__(self, loc: Points, tv: ArrayLike) -> None:
        self.loc = as_coordinates(loc, 2, "loc")
        self.tv = _node_numbers(tv, self.n)
        _check_geometry(self.loc, self.tv)
        super().__init__(self.loc, self.tv)

    @cached_property
    def search_tree(self) -> TriangleTree:
        """Finds the triangle that holds a point; built on first use."""
        return TriangleTree(self.loc, self.tv)

    def __repr__(self) -> str:
        x, y = self.loc.T
        return f"Mesh2D({self.n:,} nodes, {len(self.tv):,} triangles on {_span(x)} x {_span(y)})"

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the triangles on `ax` or a new figure; `style` goes to matplotlib's ``triplot``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from matplotlib.cbook import normalize_kwargs
        from matplotlib.lines import Line2D

        ax = ax or new_axes()
        style = {"color": "0.4", "linewidth": 0.4, **normalize_kwargs(style, Line2D)}
        ax.triplot(*self.loc.T, self.tv, **style)
        ax.set_aspect("equal")
        return ax


Mesh = Mesh1D | Mesh2D


def check_mesh(mesh: object) -> None:
    """Refuse anything but a mesh."""
    if not isinstance(mesh, Mesh):
        raise TypeError(
            f"mesh must come from fm_mesh_1d, fm_mesh_2d or Mesh2D; got {type(mesh).__name__}"
        )


@checked_keywords
def fm_mesh_1d(
    loc: ArrayLike,
    interval: ArrayLike | None = None,
    boundary: str | Sequence[str] | None = None,
    degree: int = 1,
    free_clamped: bool | Sequence[bool] = False,
    *,
    max_edge: object = None,
) -> Mesh1D:
    """Make a mesh whose nodes are the sorted distinct values of `loc`.

    Parameters
    ----------
    loc : array_like
        The nodes, in any order.
    interval : (float, float), optional
        Ends of the mesh. They must enclose `loc`, and become nodes.
    boundary : {"neumann", "free"}, or one for each end
        Both give a field the natural boundary. For degree 2, the splines are flat at a "neumann"
        end, which is the default, and a "free" end has one more.
    degree : {1, 2}
        The basis is piecewise linear, or else quadratic B-splines with the nodes as knots. Those
        serve `matern` and `generic`, whose W then holds their coefficients.
    free_clamped : bool, or one for each end
        Whether the last spline at a free end is 1 there. It has no meaning for a linear basis.
    max_edge
        Has no effect, here or in R, and draws a warning.

    Returns
    -------
    Mesh1D

    Examples
    --------
    >>> fm_mesh_1d([3, 1, 2, 1], interval=(0, 3)).loc
    array([0., 1., 2., 3.])
    """
    if degree not in (1, 2):
        raise ValueError(f"degree={degree!r} is not available: choose 1 or 2")
    sides = np.ravel("neumann" if boundary is None else boundary)
    if len(sides) not in (1, 2) or not set(sides) <= {"neumann", "free"}:
        raise ValueError(
            f"boundary={boundary!r} is not available: choose 'neumann' or 'free'; "
            "for a cyclic walk give cyclic=True to rw1 or rw2"
        )
    if max_edge is not None:
        warn("max_edge adds no nodes to a line, here or in R; put them in loc", NgmeWarning)
    nodes = as_coordinates(loc, 1, "loc")
    if interval is not None:
        ends = as_coordinates(interval, 1, "interval")
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise ValueError(f"interval must be (low, high); got {ends.tolist()}")
        rows = np.flatnonzero((nodes < ends[0]) | (nodes > ends[1]))
        if rows.size:
            raise ValueError(f"loc lies outside the interval {_span(ends)} in {name_rows(rows)}")
        nodes = np.concatenate([nodes, ends])
    if degree == 2:
        if np.size(free_clamped) not in (1, 2):
            raise ValueError("free_clamped must be one true or false, or one for each end")
        return SplineMesh(np.unique(nodes), sides == "free", free_clamped)
    return Mesh1D(np.unique(nodes))


def _span(values: np.ndarray) -> str:
    return f"[{values.min():.7g}, {values.max():.7g}]"


def new_axes(**options: Any) -> "Axes":
    """Return the axes of a new figure."""
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained", **options)[1]


def _node_numbers(tv: ArrayLike, n: int) -> np.ndarray:
    given = np.asarray(tv)
    if given.ndim != 2 or given.shape[1] != 3 or len(given) == 0:
        raise ValueError(f"tv must have one row of three nodes a triangle; got shape {given.shape}")
    if given.dtype.kind not in "iuf" or (given != np.round(given)).any():
        raise ValueError("tv must hold whole numbers")
    low = given.min()
    high = given.max()
    if low < 0 or high >= n:
        advice = "; subtract 1 from R's numbers" if (low, high) == (1, n) else ""
        raise ValueError(f"tv runs from {low} to {high} but the nodes are 0 to {n - 1}{advice}")
    numbers = np.array(given, dtype=np.intp, order="C")
    unused = np.flatnonzero(np.bincount(numbers.ravel(), minlength=n) == 0)
    if unused.size:
        raise ValueError(f"no triangle uses the nodes in {name_rows(unused)} of loc")
    return numbers


def _check_geometry(loc: np.ndarray, tv: np.ndarray) -> None:
    areas = signed_areas(loc[tv])
    if not areas.all():
        rows = np.flatnonzero(areas == 0)
        raise ValueError(f"the triangles in {name_rows(rows)} of tv have no area")
    # Anticlockwise neighbours run along their common side in opposite directions, so a side that
    # is run twice in one direction has two triangles on the same hand.
    anticlockwise = np.where(areas[:, None] > 0, tv, tv[:, ::-1])
    sides = anticlockwise * len(loc) + np.roll(anticlockwise, 1, axis=1)  # one number for each
    ordered = np.sort(sides, axis=None)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if repeated.size:
        rows = np.flatnonzero(np.isin(sides, repeated).any(axis=1))
        raise ValueError(f"the triangles in {name_rows(rows)} of tv overlap")

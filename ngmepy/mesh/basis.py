"""The basis functions of a mesh at given points."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from _fieldquake.names import checked_keywords
from _fieldquake.text import name_rows
from ngmepy.mesh.coordinates import Points, as_coordinates, rounding_distance
from ngmepy.mesh.meshes import Mesh, Mesh1D, SplineMesh, check_mesh


class OutsideMeshError(ValueError):
    """Some points lie outside the mesh; `rows` holds their positions, counted from 0."""

    def __init__(self, message: str, rows: np.ndarray) -> None:
        super().__init__(message)
        self.rows = rows

    def __reduce__(self) -> tuple[type, tuple[str, np.ndarray]]:
        return type(self), (str(self), self.rows)


@checked_keywords
def fm_basis(
    mesh: Mesh,
    loc: Points,
    weights: ArrayLike | None = None,
    *,
    outside: Literal["error", "fmesher"] = "error",
) -> csr_array:
    """Evaluate the basis functions of a mesh: ``A[i, j] = weights[i] * phi_j(loc[i])``.

    Parameters
    ----------
    mesh : Mesh1D or Mesh2D
    loc : array_like, shape (m,) or (m, 2)
        The points, which may be those of Shapely or GeoPandas.
    weights : float or array_like of shape (m,), optional
        A factor for each row.
    outside : {"error", "fmesher"}
        What a point outside the mesh gets: an error, or as in fmesher the nearest end in
        one dimension and a row of zeros in two.

    Returns
    -------
    csr_array, shape (m, mesh.n)

    Raises
    ------
    OutsideMeshError
        If a point lies outside the mesh by more than rounding.

    Examples
    --------
    >>> fm_basis(Mesh1D([0, 1, 3]), [0.25, 3]).toarray()
    array([[0.75, 0.25, 0.  ],
           [0.  , 0.  , 1.  ]])
    """
    check_mesh(mesh)
    if outside not in ("error", "fmesher"):
        raise ValueError(f"outside must be 'error' or 'fmesher'; got {outside!r}")
    points = as_coordinates(loc, mesh.dim, "loc")
    if isinstance(mesh, Mesh1D):
        basis, beyond = _on_line(mesh, points)
    else:
        triangles, values = mesh.search_tree.locate(points)
        basis = _by_rows(mesh.tv.take(triangles, axis=0), values, mesh.n)
        beyond = triangles < 0
    if outside == "error" and beyond.any():
        rows = np.flatnonzero(beyond)
        raise OutsideMeshError(
            f"points lie outside the mesh in {name_rows(rows)}: the first is at "
            f"{points[rows[0]].tolist()} and the mesh is {mesh!r}; "
            "check the units and the order of the coordinates, or enlarge the mesh",
            rows,
        )
    if weights is not None:
        factors = as_coordinates(weights, 1, "weights")
        if len(factors) not in (1, len(points)):
            raise ValueError(f"there are {len(factors)} weights for {len(points)} points")
        basis.data *= np.repeat(np.broadcast_to(factors, len(points)), np.diff(basis.indptr))
    basis.eliminate_zeros()
    basis.sort_indices()
    return basis


def _by_rows(nodes: np.ndarray, values: np.ndarray, n: int) -> csr_array:
    row_starts = np.arange(0, values.size + 1, values.shape[1])
    return csr_array((values.ravel(), nodes.ravel(), row_starts), shape=(len(values), n))


def _on_line(mesh: Mesh1D, points: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """Return the basis at the nearest place on the mesh, and which points are beyond its ends."""
    nodes = mesh.knots if isinstance(mesh, SplineMesh) else mesh.loc
    inside = np.clip(points, nodes[0], nodes[-1])
    beyond = np.abs(points - inside) > rounding_distance(nodes[[0, -1]])
    if isinstance(mesh, SplineMesh):
        return mesh.basis(inside), beyond
    left = np.searchsorted(nodes, inside, side="right") - 1
    right = np.minimum(left + 1, len(nodes) - 1)
    gap = np.where(right > left, nodes[right] - nodes[left], 1.0)  # the last node has no interval
    share = (inside - nodes[left]) / gap
    values = np.column_stack([1 - share, share])
    return _by_rows(np.column_stack([left, right]), values, mesh.n), beyond

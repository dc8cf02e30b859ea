"""ngme2's small helpers."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.checks import flag, numbers, one_of
from _fieldquake.names import checked_keywords
from _fieldquake.text import name_rows
from ngmepy.formula import Scope
from ngmepy.inference.optimizers import Optimizer
from ngmepy.mesh import Mesh1D, Mesh2D, fm_mesh_1d, fm_mesh_2d
from ngmepy.model.columns import as_column, as_frame, as_levels, callers_variables
from ngmepy.model.maps import read_map
from ngmepy.noise.families import FAMILIES
from ngmepy.operators import model_types
from ngmepy.operators.domain import check_size
from ngmepy.operators.generic import TRANSFORMS
from ngmepy.parameters import Function, identity
from ngmepy.spec import SPECIFICATIONS

_INVERSE_TRANSFORMS: dict[str, Function] = {
    "identity": identity,
    "exp": np.log,
    "exp2": lambda y: np.log(y) / 2,
    "exp4": lambda y: np.log(y) / 4,
    "sqrt": np.square,
    "square": np.sqrt,
    "log": np.exp,
    "tanh": lambda y: 2 * np.arctanh(y),
    "sech": lambda y: 2 * np.arccosh(1 / y),
}


@checked_keywords
def name2fun(trans: str, inv: bool = False) -> Function:
    """Return the transform that `generic` knows by the name `trans`, or its inverse.

    Returns
    -------
    callable
        The inverses of "square" and "sech" give the root that is not negative.

    Examples
    --------
    >>> float(name2fun("tanh")(name2fun("tanh", inv=True)(0.5)).round(12))
    0.5
    """
    known = _INVERSE_TRANSFORMS if flag(inv, "inv") else TRANSFORMS
    return known[one_of(trans, "transform", known)]


def ngme_model_types() -> list[str]:
    """Return the names that ``f(model=)`` takes.

    Returns
    -------
    list of str
    """
    return sorted(model_types())


def ngme_noise_types() -> list[str]:
    """Return the names of the families of noise.

    Returns
    -------
    list of str
    """
    return list(FAMILIES)


def ngme_optimizers() -> list[str]:
    """Return the names of the optimisers.

    Returns
    -------
    list of str
    """
    return [name for name, kind in SPECIFICATIONS.items() if issubclass(kind, Optimizer)]


@checked_keywords
def ngme_ts_make_A(
    loc: ArrayLike, replicate: ArrayLike | None = None, range: ArrayLike | None = None
) -> sparse.csr_array:
    """Return the matrix that picks integer times out of a range.

    Parameters
    ----------
    loc : array_like
        The times.
    replicate : array_like, optional
        The label of each time. Every replicate gets a block of columns.
    range : pair of numbers, optional
        The first and the last time; by default those of `loc`.

    Returns
    -------
    csr_array

    Examples
    --------
    >>> ngme_ts_make_A([1, 3, 2], replicate=[1, 1, 2]).toarray().astype(int).tolist()
    [[1, 0, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 1, 0]]
    """
    times = numbers(loc, "loc")
    n = len(times)
    low, high = (times.min(), times.max()) if range is None else numbers(range, "range")
    bad = np.flatnonzero((times < low) | (times > high) | ((times - low) % 1 != 0))
    if bad.size:
        raise ValueError(f"loc is not a whole step from {low:g} to {high:g} in {name_rows(bad)}")
    codes = np.zeros(n, int)
    if replicate is not None:
        codes, _ = as_levels(as_column(replicate, "replicate", None, n))
    width = int(high - low + 1)
    n_columns = width * (int(codes.max()) + 1)
    check_size(n_columns)
    columns = (times - low).astype(int) + width * codes
    return sparse.csr_array((np.ones(n), columns, np.arange(n + 1)), (n, n_columns))


@checked_keywords
def ngme_make_mesh_repls(
    data: object, map: ArrayLike | str, replicate: ArrayLike | str, mesh_type: str = "regular"
) -> dict[str, Mesh1D | Mesh2D]:
    """Return a mesh for each replicate, for ``f(mesh=)``.

    Parameters
    ----------
    data : DataFrame
    map, replicate : array_like or str
        As for `f`.
    mesh_type : {"regular"}

    Returns
    -------
    dict
        By the replicate's label. On a line the nodes are its distinct values. In the plane they
        are its points, with `fm_mesh_2d`'s defaults.
    """
    one_of(mesh_type, "mesh_type", ["regular"])
    frame = as_frame(data)
    points = read_map(map, Scope(frame, callers_variables()))
    codes, levels = as_levels(as_column(replicate, "replicate", frame, len(points)))
    by_replicate = points[np.argsort(codes, kind="stable")]
    parts = np.split(by_replicate, np.cumsum(np.bincount(codes))[:-1])
    meshes = (fm_mesh_1d(part) if points.ndim == 1 else fm_mesh_2d(part) for part in parts)
    return dict(zip(levels, meshes, strict=True))

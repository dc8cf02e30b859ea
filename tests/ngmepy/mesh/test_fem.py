"""Given meshes: validation, finite element matrices and basis functions."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh

from ngmepy.mesh import (
    Mesh1D,
    Mesh2D,
    OutsideMeshError,
    directional_fem,
    fm_basis,
    fm_fem,
    fm_mesh_1d,
    fm_mesh_2d,
    fm_segm,
)

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]
HALVES = [[0, 1, 2], [0, 2, 3]]


def dense(recorded):
    entries = (recorded["x"], (recorded["i"], recorded["j"]))
    return csr_array(entries, shape=recorded["shape"]).toarray()


def recorded_mesh(shared, name):
    folder = shared("reference/ngme/meshes")
    return Mesh2D(*(pd.read_csv(folder / f"{name}_{part}.csv") for part in ("nodes", "triangles")))


@pytest.fixture(scope="module")
def square():
    """An irregular mesh of the unit square, half of whose triangles run clockwise."""
    mesh = fm_mesh_2d(np.random.default_rng(1).random((30, 2)), boundary=SQUARE, max_edge=0.2)
    tv = mesh.tv.copy()
    tv[::2] = tv[::2, ::-1]
    return Mesh2D(mesh.loc, tv)


@pytest.mark.parametrize("dim", [1, 2])
def test_matrices_and_basis_match_fmesher(shared, dim):
    r = json.loads(shared("reference/ngme/deterministic/mesh_fem.json").read_text())
    r = r if dim == 2 else r["mesh_1d"]
    mesh = recorded_mesh(shared, "vignette") if dim == 2 else fm_mesh_1d(r["nodes"])
    fem, basis = fm_fem(mesh), fm_basis(mesh, r["points"], outside="fmesher")
    assert_allclose(fem.c0.toarray(), np.diag(r["c0"]), atol=1e-10, rtol=0)
    for name, ours in {"c1": fem.c1, "g1": fem.g1, "basis": basis}.items():
        assert isinstance(ours, csr_array)
        assert_allclose(ours.toarray(), dense(r[name]), atol=1e-10, rtol=0)


def test_directional_matrices_rebuild_the_spacetime_operator_of_r(shared):
    cases = json.loads(shared("reference/ngme/deterministic/operators.json").read_text())["cases"]
    mesh = recorded_mesh(shared, "small")
    fem, d, n, gx, gy = fm_fem(mesh), directional_fem(mesh), mesh.n, 0.5, -0.3
    space = 1.5**2 * fem.c0 + fem.g1 + gx**2 * d.Bx + gy**2 * d.By
    streamline = gx**4 * d.Hxx + gy**4 * d.Hyy + (gx * gy) ** 2 * (d.Hxy + d.Hxy.T)
    block = fem.c0 + (space + fem.c0 @ streamline / np.sqrt(n * (gx**2 + gy**2))) / 2
    recorded = dense(cases["spacetime_stabilized"]["K"])[-n:, -n:]
    assert_allclose(block.toarray(), recorded, atol=1e-10, rtol=0)


def test_matrices_integrate_linear_functions_exactly(square):
    fem, d = fm_fem(square), directional_fem(square)
    x, y = square.loc.T
    u, v = 2 * x + 3 * y, 1 + 5 * x - 7 * y
    forms = [u @ matrix @ v for matrix in (fem.g1, d.Hxx, d.Hyy, d.Hxy, d.Bx, d.By)]
    assert_allclose(forms, [10 - 21, 10, -21, -14, 0, 0], atol=1e-7)
    assert_allclose([u @ d.Bx @ x, u @ d.By @ x, x @ fem.c1 @ y], [1, 1.5, 0.25])
    assert_allclose([x @ fem.c1 @ x, fem.c0.sum()], [1 / 3, 1])
    g1 = fem.g1.toarray()
    assert_allclose(fem.g2.toarray(), g1 @ np.linalg.solve(fem.c0.toarray(), g1), atol=1e-7)


def test_first_neumann_eigenvalue_converges_quadratically():
    errors = []
    for max_edge in (0.2, 0.05):
        fem = fm_fem(fm_mesh_2d(boundary=SQUARE, max_edge=max_edge))
        values = eigsh(fem.g1, 2, fem.c1, sigma=-1, return_eigenvectors=False)
        errors.append(values.max() - np.pi**2)
    assert 10 < errors[0] / errors[1] < 25


@pytest.mark.parametrize("origin", [0, 5e6])
def test_basis_interpolates_on_a_strongly_graded_mesh(origin):
    rng = np.random.default_rng(2)
    cloud = rng.normal(size=(300, 2)) * 10 ** rng.uniform(-1, 4, (300, 1))
    mesh = fm_mesh_2d(cloud + origin)
    holders = mesh.tv[rng.integers(len(mesh.tv), size=5000)]
    weights, field = rng.dirichlet([1, 1, 1], 5000), rng.normal(size=mesh.n)
    basis = fm_basis(mesh, (weights[..., None] * mesh.loc[holders]).sum(axis=1))
    assert_allclose(basis @ field, (weights * field[holders]).sum(axis=1), atol=1e-5)
    assert basis.has_canonical_format


def test_basis_at_nodes_and_on_edges(square):
    assert_array_equal(fm_basis(square, square.loc).toarray(), np.eye(square.n))
    points = square.loc[square.tv[:, :2]].mean(axis=1)
    points = np.vstack([points, [[1 + 1e-12, 0.3], [-1e-12, -1e-12]]])
    basis = fm_basis(square, points, weights=2)
    assert basis.data.min() > 0
    assert_allclose(basis @ square.loc, 2 * points, atol=1e-9)


def test_points_in_a_hole_or_beyond_the_border_are_named():
    ring = fm_segm(fm_segm(SQUARE), fm_segm(np.array(SQUARE) / 5 + 0.4))
    mesh, points = fm_mesh_2d(boundary=ring), [[0.1, 0.1], [0.5, 0.5], [1, 1], [1.000001, 0.5]]
    with pytest.raises(OutsideMeshError, match="rows 1, 3") as caught:
        fm_basis(mesh, points)
    assert_array_equal(pickle.loads(pickle.dumps(caught.value)).rows, [1, 3])
    assert_allclose(fm_basis(mesh, points, outside="fmesher").sum(axis=1), [1, 0, 1, 0])


def test_basis_on_a_line():
    rng = np.random.default_rng(3)
    mesh, field, points = fm_mesh_1d(rng.random(20), (0, 1)), rng.random(22), rng.normal(size=200)
    assert_allclose(
        fm_basis(mesh, points, outside="fmesher") @ field, np.interp(points, mesh.loc, field)
    )
    with pytest.raises(OutsideMeshError, match="row 2 "):
        fm_basis(mesh, [0.3 - 0.2 - 0.1, 1, 1.001])
    assert_array_equal(fm_basis(Mesh1D([4]), [4, 4]).toarray(), [[1], [1]])
    assert fm_basis(mesh, []).shape == (0, 22)


def test_meshes_are_immutable_values(square):
    for mesh in (square, fm_mesh_1d([3, 1, 2])):
        copy = pickle.loads(pickle.dumps(mesh))
        assert copy == mesh and hash(copy) == hash(mesh)
        with pytest.raises(ValueError, match="read-only"):
            copy.loc[0] = 9
    assert square != Mesh2D(SQUARE, HALVES) != Mesh1D([0, 1])
    assert Mesh2D(np.column_stack([SQUARE, np.zeros(4)]), HALVES) == Mesh2D(SQUARE, HALVES)


def test_plots_draw_every_edge_and_node():
    import matplotlib.pyplot as plt

    ax = Mesh2D(SQUARE, HALVES).plot(lw=2)
    assert np.isnan(ax.lines[0].get_xdata()).sum() == 5 and ax.lines[0].get_linewidth() == 2
    assert np.isnan(fm_segm(SQUARE).plot(ax).lines[-1].get_xdata()).sum() == 4
    assert_array_equal(Mesh1D([0, 2, 3]).plot().lines[0].get_xdata(), [0, 2, 3])
    plt.close("all")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Mesh1D([0, 2, 1]), "increase strictly.*row 2"),
        (lambda: Mesh1D([]), "empty"),
        (lambda: fm_mesh_1d([0, np.nan]), "missing or infinite in row 1"),
        (lambda: fm_mesh_1d(["a"]), "real numbers"),
        (lambda: fm_mesh_1d(pd.date_range("2020", periods=3)), "real numbers"),
        (lambda: fm_mesh_1d([0, 5], interval=(0, 1)), "outside the interval"),
        (lambda: fm_mesh_1d([0, 1], degree=3), "degree=3"),
        (lambda: fm_mesh_1d([0, 1], boundary="cyclic"), "cyclic=True"),
        (lambda: fm_mesh_1d([0, 1], intervall=(0, 1)), "did you mean 'interval'"),
        (lambda: Mesh2D(SQUARE, np.add(HALVES, 1)), "subtract 1"),
        (lambda: Mesh2D(SQUARE, HALVES[:1]), "no triangle uses.*row 3"),
        (lambda: Mesh2D(SQUARE, [*HALVES, [0, 1, 1]]), "row 2.*no area"),
        (lambda: Mesh2D(SQUARE, [*HALVES, [3, 1, 0]]), "overlap"),
        (lambda: fm_basis(Mesh2D(SQUARE, HALVES), [0.1, 0.2, 0.3]), "two columns"),
        (lambda: fm_basis(Mesh1D([0, 1]), [0], outside="zero"), "'fmesher'"),
        (lambda: fm_basis(Mesh1D([0, 1]), [0, 1, 1], [1, 2]), "2 weights for 3"),
        (lambda: fm_fem([0, 1]), "fm_mesh_1d"),
        (lambda: fm_fem(Mesh1D([0])), "two nodes"),
        (lambda: fm_fem(Mesh1D([0, 1]), order=3), "1 or 2"),
        (lambda: directional_fem(Mesh1D([0, 1])), "two-dimensional"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()

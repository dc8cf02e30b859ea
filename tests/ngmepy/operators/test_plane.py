"""Matern fields with directions, with a barrier, and with another term's range."""

import re

import numpy as np
import pytest
import shapely

import ngmepy as ng
from ngmepy.operators import anisotropy
from ngmepy.parameters import differentiate
from tests.ngmepy import dense, zoo

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
DATA, ENV = zoo.inputs(60)
MESH = ENV["mesh"]
POINTS = DATA[["east", "north"]].to_numpy()
SPACE = "f(~ east + north, matern(mesh{}), name='w')"


def rotation(degrees):
    turn = np.radians(degrees)
    return np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])


@pytest.mark.parametrize(("ratio", "angle", "alpha"), [(3, 30, 2), (1.5, -80, 4), (2, 0, 2.6)])
def test_an_anisotropic_field_is_an_isotropic_one_in_stretched_coordinates(ratio, angle, alpha):
    stretch = rotation(angle) * [ratio**-0.5, ratio**0.5]
    stretched = ng.Mesh2D(MESH.loc @ stretch, MESH.tv)
    expected = dense.covariance(ng.f(POINTS @ stretch, ng.matern(stretched, alpha)))
    term = ng.f(POINTS, ng.matern(MESH, alpha, anisotropy=(ratio, angle)))
    np.testing.assert_allclose(dense.covariance(term), expected, rtol=1e-7)
    assert f"ratio of ranges = {ratio}\n    angle = {angle}" in repr(term)


@pytest.mark.parametrize("function", [anisotropy.metric, anisotropy.elongation, anisotropy.angle])
def test_the_functions_of_the_directions_are_analytic(function):
    theta = np.array([-0.4, 0.7])
    numerical = [(function(theta + h) - function(theta - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(differentiate(function, theta)[1], numerical, rtol=1e-6)


def test_turning_and_scaling_the_coordinates_leaves_the_fit_as_it_is():
    data, env = zoo.simulated("matern", 240, seed=1)[0], zoo.inputs(240)[1]
    formula = "y ~ x + " + SPACE.format(", anisotropy=TRUE")
    first = ng.ngme(formula, data, env=env)
    change = 1000 * rotation(50)
    moved = data.copy()
    moved[["east", "north"]] = data[["east", "north"]].to_numpy() @ change
    other = ng.ngme(
        formula, moved, env={"mesh": ng.Mesh2D(env["mesh"].loc @ change, env["mesh"].tv)}
    )
    assert other.llf == pytest.approx(first.llf, abs=1e-5)


def test_a_barrier_field_has_the_precision_of_its_definition():
    centres = MESH.loc[MESH.tv].mean(axis=1)
    land = (abs(centres[:, 0] - 2.15) < 0.45) & (centres[:, 1] < 2)
    M, G, C = np.zeros((3, MESH.n, MESH.n))
    for corners, weight in zip(MESH.tv, np.where(land, 0.2**2, 1), strict=True):
        fem = ng.fm_fem(ng.Mesh2D(MESH.loc[corners], [[0, 1, 2]]))
        at = np.ix_(corners, corners)
        M[at] += fem.c1.toarray()
        G[at] += weight * fem.g1.toarray()
        C[at] += weight * fem.c0.toarray()
    reach = 1.5
    B = M + reach**2 / 8 * G
    expected = np.linalg.inv(2 / (np.pi * reach**2) * B @ np.linalg.solve(C, B))
    kappa = np.sqrt(8) / reach
    for barrier in land, ENV["land"]:
        term = ng.f(MESH.loc, ng.matern(MESH, kappa=kappa, barrier=barrier, range_fraction=0.2))
        found = 4 * np.pi * kappa**2 * dense.covariance(term)
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_polygons_serve_inside_a_pair_of_fields_and_are_saved(tmp_path):
    fields = "list(a=matern(barrier=land), b=matern(anisotropy=c(2, 10)))"
    formula = f"y ~ f(~ east + north, model=bv_normal(mesh, {fields}))"
    fit = ng.ngme(formula, DATA, control_opt=dense.GIVEN, group="g", env=ENV)
    fit.save(tmp_path / "fit")
    assert ng.load(tmp_path / "fit").llf == pytest.approx(dense.loglik(fit.model, fit.theta))


def test_correlation_does_not_cross_a_barrier():
    mesh = ng.fm_mesh_2d(loc_domain=[[0, 0], [4, 0], [4, 3], [0, 3]], max_edge=0.25)
    shores = [[1.6, 1.0], [2.4, 1.0]]
    correlations = []
    for barrier in None, shapely.box(1.8, -9, 2.2, 9):
        S = dense.covariance(ng.f(shores, ng.matern(mesh, kappa=1.4, barrier=barrier)))
        correlations.append(S[0, 1] / np.sqrt(S[0, 0] * S[1, 1]))
    assert correlations[0] > 0.5 and abs(correlations[1]) < 0.05


@pytest.mark.parametrize("order", [1, -1])
def test_a_field_like_another_has_its_parameters_which_count_once(order):
    data, env = zoo.simulated("shared range", 240, seed=1)[0], zoo.inputs(240)[1]
    yearly = "f(list(day, ~ east + north), tp(iid(), matern(like='w')), name='e')"
    terms = [SPACE.format(", anisotropy=TRUE"), yearly][::order]
    fit = ng.ngme("y ~ x + " + " + ".join(terms), data, env=env)
    for name in "kappa", "H11", "H12":
        assert fit.params[f"e.second.{name}"] == pytest.approx(fit.params[f"w.{name}"], rel=1e-12)
    assert fit.converged and fit.n_params == 8
    assert fit.llf >= zoo.simulated("shared range", 240, seed=1)[1].llf


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("f(t, matern(anisotropy=TRUE))", "need a mesh in the plane"),
        (SPACE.format(", anisotropy=c(1, 2, 3)"), "c(ratio, angle in degrees)"),
        (SPACE.format(", barrier=c(3, 5)"), "for each triangle"),
        (SPACE.format(", barrier=c(TRUE, FALSE)"), "has 2 values for"),
        (SPACE.format(", barrier=far"), "covers no triangle"),
        (SPACE.format(", alpha=4, barrier=land"), "needs alpha = 2"),
        (SPACE.format(", range_fraction=0.3"), "needs barrier="),
        (SPACE.format(", like='w'"), "no like= itself"),
        (SPACE.format("") + " + f(~ east + north, matern(like='ww'))", "did you mean 'w'"),
        (
            SPACE.format("") + " + f(~ east + north, matern(like='w', kappa=2))",
            "kappa is that of 'w'",
        ),
        (
            SPACE.format("") + " + f(~ east + north, matern(like='w'), fix_K=TRUE)",
            "to the term 'w'",
        ),
        ("f(t, 'ar1', name='w') + f(t, matern(like='w'))", "one Matern field"),
    ],
)
def test_what_cannot_be_fitted_is_named(terms, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        ng.ngme(f"y ~ {terms}", DATA, env=ENV | {"far": shapely.box(50, 50, 60, 60)})

"""Fields on quadratic splines. Their matrices are compared with fmesher's in `parity`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ngmepy as ng

RNG = np.random.default_rng(3)
X = np.sort(RNG.uniform(0, 10, 120))
DATA = {"x": X, "y": np.sin(X) + RNG.normal(0, 0.1, len(X))}
FORMULA = "y ~ f(x, model = matern(mesh), name = 'w')"


def fitted(degree):
    mesh = ng.fm_mesh_1d(np.linspace(0, 10, 9), boundary="free", degree=degree)
    return ng.ngme(FORMULA, DATA, env={"mesh": mesh})


@pytest.mark.parametrize("boundary", ["neumann", "free"])
def test_the_field_has_the_matern_covariance(boundary):
    mesh = ng.fm_mesh_1d(np.linspace(-10, 10, 201), boundary=boundary, degree=2)
    operator = ng.matern(mesh, kappa=1)
    x = np.array([0, 0.33, 1.07, 2.5])
    root = ng.fm_basis(mesh, x) @ np.linalg.inv(operator.K.toarray()) * np.sqrt(operator.h)
    assert_allclose(root @ root[0], (1 + x) * np.exp(-x) / 4, rtol=0.005)


@pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
def test_few_splines_follow_a_curve_and_survive_saving(tmp_path):
    fit = fitted(2)
    new = {"x": np.linspace(0, 10, 50)}
    errors = [np.std(each.predict(data=new).mean - np.sin(new["x"])) for each in (fit, fitted(1))]
    assert errors[0] < 0.75 * errors[1]
    fit.save(tmp_path / "fit")
    assert_allclose(ng.load(tmp_path / "fit").predict(data=new).mean, fit.predict(data=new).mean)
    shown = ng.plot_field(fit, "w").data
    at = {"x": fit.replicates[0].models["w"].mesh.loc}
    assert_allclose(shown["mean"], fit.predict(data=at, type="w").mean, atol=1e-8)
    with pytest.raises(ng.OutsideMeshError):
        fit.predict(data={"x": [11.0]})


def test_a_model_of_values_at_nodes_refuses_them():
    with pytest.raises(ValueError, match="degree 2 serves matern"):
        ng.f(X, ng.rw2(ng.fm_mesh_1d(np.arange(11), degree=2)))


def test_the_bending_of_clamped_splines_is_that_of_a_parabola():
    # fmesher's g2 is off at a clamped end. The coefficients of x^2 are products of two knots.
    mesh = ng.fm_mesh_1d([1, 2, 4, 5], boundary="free", degree=2, free_clamped=True)
    coefficients = np.array([1, 2, 8, 20, 25])
    assert_allclose(ng.fm_basis(mesh, [1.5, 3, 5]) @ coefficients, [2.25, 9, 25])
    assert_allclose(coefficients @ ng.fm_fem(mesh).g2 @ coefficients, 2**2 * 4)


def test_free_clamped_has_a_value_for_each_end_at_most():
    with pytest.raises(ValueError, match="one for each end"):
        ng.fm_mesh_1d([1, 2, 3], degree=2, free_clamped=[True, False, True])

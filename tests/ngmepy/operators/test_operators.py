import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse
from statsmodels.tsa.arima_process import arma_acovf

import ngmepy as ng
from ngmepy.formula import Scope, evaluate
from ngmepy.operators.ar import predictors
from tests.ngmepy.dense import covariance
from tests.ngmepy.recorded import read_mesh

# What is deliberately not R's; the tests below check each against its mathematics.
DIFFERENT = {
    "ou": "K", "ou_irregular": "K h", "ou_nonstationary": "K h", "iid_repeated": "K h",
    "rw2_irregular": "K h A",
    "spacetime_advection": "K", "spacetime_stabilized": "K",
    "bv_normal_ar1": "theta_K", "bv_normal_matern": "theta_K", "bv_normal_c1c2": "theta_K",
}  # fmt: skip


def recorded(reference, name):
    record = json.loads((reference / f"deterministic/{name}.json").read_text())
    inputs = json.loads((reference / "deterministic/operators.json").read_text())["inputs"]
    env = {name: np.array(value) for name, value in inputs.items()}
    env |= {"m2": read_mesh(reference, "small"), "m1": ng.fm_mesh_1d(env["irr"])}
    return record, Scope(None, env, {name: getattr(ng, name) for name in ng.__all__})


def dense(value):
    if isinstance(value, dict):
        value = sparse.coo_array((value["x"], (value["i"], value["j"])), value["shape"])
    return value.toarray() if sparse.issparse(value) else np.atleast_1d(value)


def test_operators_are_rs_except_for_the_listed_differences(reference):
    record, scope = recorded(reference, "operators")
    for name, case in record["cases"].items():
        call = case["call"]
        if name.startswith("spacetime"):  # recorded when the first slice was white noise
            call = call.removesuffix(")") + ", stationary_init=FALSE)"
        term, different = evaluate(call, scope), []
        for part in "K", "h", "A", "theta_K":
            ours, theirs = dense(getattr(term, part)), dense(case[part])
            if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=0, atol=1e-10):
                different.append(part)
        assert " ".join(different) == DIFFERENT.get(name, ""), name
        if not name.startswith(("bv_normal", "bv_matern_normal", "re_")):
            assert repr(term).split("\n") == case["printed"], name


def test_equal_steps_give_rs_walk_on_uneven_nodes(reference):
    record, scope = recorded(reference, "operators")
    case = record["cases"]["rw2_irregular"]
    term = evaluate(case["call"].removesuffix(")") + ", equal_steps=TRUE)", scope)
    for part in "K", "h", "A":
        np.testing.assert_allclose(dense(getattr(term, part)), dense(case[part]), atol=1e-12)


def test_multivariate_precisions_are_rs(reference):
    record, scope = recorded(reference, "precision_multivariate")
    for case in record["cases"]:
        Q = evaluate(case["call"], scope).toarray()
        if "Q" in case:
            np.testing.assert_allclose(Q, dense(case["Q"]), rtol=0, atol=1e-10)
        else:  # R stops on these
            assert np.linalg.eigvalsh(Q).min() > 0


def test_multivariate_matern_fields_have_the_variances_asked_for():
    mesh = ng.fm_mesh_1d(np.linspace(0, 30, 301))
    Q = ng.precision_matrix_multivariate_spde(
        2, mesh, 0.7, alpha_list=[2, 4], variance_list=[3, 0.5]
    )
    np.testing.assert_allclose(
        np.linalg.inv(Q.toarray()).diagonal()[[150, 451]], [3, 0.5], rtol=0.01
    )


@given(st.lists(st.floats(-3, 3), max_size=4), st.lists(st.floats(-3, 3), max_size=3))
def test_arma_is_stationary_from_its_first_node(auto, moving):
    ar, ma = predictors(np.array(auto))[-1], -predictors(np.array(moving))[-1]
    found = covariance(ng.f(np.arange(8), ng.arma(ar=ar, ma=ma)))
    expected = arma_acovf(np.r_[1, -ar], np.r_[1, ma], 8)
    np.testing.assert_allclose(found, linalg.toeplitz(expected), rtol=1e-6, atol=1e-8)


@given(st.lists(st.floats(0.01, 5), min_size=1, max_size=8), st.floats(0.01, 10))
def test_ou_has_the_exponential_covariance_at_uneven_times(gaps, theta):
    t = np.cumsum([0, *gaps])
    expected = np.exp(-theta * abs(t[:, None] - t)) / (2 * theta)
    np.testing.assert_allclose(covariance(ng.f(t, ng.ou(theta=theta))), expected, atol=1e-10)


@pytest.mark.parametrize("model", [ng.rw1, ng.rw2])
def test_a_cyclic_walk_is_the_intrinsic_model_that_sums_to_zero(model):
    term = ng.f([0, 0.5, 1.7, 2, 3.5, 4, 6], model(cyclic=True))
    K = term.K.toarray()
    np.testing.assert_allclose(covariance(term), np.linalg.pinv(K.T / term.h @ K), atol=1e-9)


@pytest.mark.parametrize(("model", "moments"), [(ng.rw1, 1), (ng.rw2, 2)])
def test_a_constrained_walk_has_free_steps_and_no_integral(model, moments):
    t = np.array([0, 0.5, 1.7, 2, 3.5, 4, 6])
    term = ng.f(t, model(t, constr=True))
    W, steps = ng.simulate(term, 3, seed=1).to_numpy(), np.diff(np.eye(7), axis=0)
    if moments == 2:  # changes of slope, over the median gap
        steps = np.diff(0.5 * steps / np.diff(t)[:, None], axis=0)
    for power in range(moments):
        np.testing.assert_allclose(np.trapezoid(W.T * t**power, t), 0, atol=1e-10)
    np.testing.assert_allclose(steps @ covariance(term) @ steps.T, np.diag(term.h), atol=1e-10)


@pytest.mark.parametrize("alpha", [0.9, 1.5, 2.6, 3.5])
def test_fractional_matern_is_close_to_the_spectral_power(alpha):
    t = np.arange(60) / 4
    fem = ng.fm_fem(ng.fm_mesh_1d(t))
    values, vectors = linalg.eigh((fem.c0 + fem.g1).toarray(), fem.c0.toarray())
    expected = vectors * values**-alpha @ vectors.T
    found = covariance(ng.f(t, ng.matern(alpha=alpha, kappa=1)))
    assert abs(found - expected).max() < 0.006 * expected.max()


@pytest.mark.parametrize("stabilization", [False, True])
@pytest.mark.parametrize("gamma", [(2, 0), (-2, 0), (0, 2)])
def test_a_spacetime_field_drifts_with_its_velocity(gamma, stabilization):
    mesh = ng.fm_mesh_2d(loc_domain=[[-5, -5], [5, -5], [5, 5], [-5, 5]], max_edge=0.6)
    options = {"theta_gamma_x": gamma[0], "theta_gamma_y": gamma[1], "stabilization": stabilization}
    model = ng.spacetime([[0, 0.5, 1.5], mesh], cc=5, kappa=1e-3, stationary_init=False, **options)
    mass, impulse = ng.fm_fem(mesh).c0.diagonal(), np.zeros(3 * mesh.n)
    impulse[start := np.linalg.norm(mesh.loc, axis=1).argmin()] = 1
    last = mass * sparse.linalg.spsolve(model.K.tocsc(), impulse)[-mesh.n :]
    np.testing.assert_allclose(
        last @ mesh.loc - mesh.loc[start], np.array(gamma) * 1.5 / 5, atol=0.02
    )


def test_a_tensor_product_has_the_product_covariance():
    t, s = np.array([1, 1, 2, 3, 3]), np.array([0.0, 1.5, 0.7, 0.0, 2.0])
    first, second = ng.arma11(ar=0.5, ma=0.3), ng.ou(theta=0.4)
    expected = covariance(ng.f(t, first)) * covariance(ng.f(s, second))
    np.testing.assert_allclose(covariance(ng.f((t, s), ng.tp(first, second))), expected, atol=1e-12)


def test_var1_follows_its_recursion():
    term = ng.f([1, 2, 3] * 2, ng.var1(p1=0.4, p2=0.5, p3=0.2, p4=0.7), group=list("aaabbb"))
    A = term.params[:4].to_numpy().reshape(2, 2)
    found = covariance(term)
    np.testing.assert_allclose(found[np.ix_([2, 5], [0, 3])], A @ A, atol=1e-12)
    assert abs(np.linalg.eigvals(A)).max() < 1 and abs(A[0, 1] - A[1, 0]) > 0.1


def test_generic_operators_can_state_a_matern_model():
    mesh, B = ng.fm_mesh_1d([0, 1, 3, 4]), np.c_[np.ones(4), np.arange(4)]
    fem = ng.fm_fem(mesh)
    matrices, h = [fem.c0, fem.g1], fem.c0.diagonal()
    plain = ng.generic({"k": 0.3}, matrices, h, {"k": ["exp2", "null"]})
    varying = ng.generic_ns(
        {"k": [0.3, 0.1]}, matrices, [[1, 2], 3], h, B_theta_K={"k": B}, trans={"k": "exp2"}
    )
    np.testing.assert_allclose(dense(plain.K), dense(ng.matern(mesh, theta_K=0.3).K))
    np.testing.assert_allclose(
        dense(varying.K), dense(ng.matern(mesh, theta_K=[0.3, 0.1], B_K=B).K)
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('f(t, model="ar1", rho=0.5)', "f(t, model=ar1(rho=0.5))"),
        ('f(t, model="matern", mesh=m, theta_K=log(2))', "f(t, model=matern(mesh=m, kappa=2))"),
        ('f(t, model="ou", theta_K=log(2))', "f(t, model=ou(theta=2))"),
        (
            'f(t, model="bv", rho=1, sub_models=c(a="ar1", b="rw1"), group=g)',
            "f(t, model=bv(sub_models=list(a=ar1(), b=rw1()), rho=1), group=g)",
        ),
    ],
)
def test_old_and_new_syntax_build_the_same_model(old, new):
    env = {"t": np.array([1, 2, 4, 3]), "g": list("abab"), "m": ng.fm_mesh_1d(np.arange(6))}
    first, second = (
        evaluate(text, Scope(None, env, {name: getattr(ng, name) for name in ng.__all__}))
        for text in (old, new)
    )
    assert repr(first) == repr(second)
    for part in "K", "h", "A":
        np.testing.assert_allclose(dense(getattr(first, part)), dense(getattr(second, part)))


def test_the_matrices_c_and_g_restate_a_model_for_generic():
    series, field = ng.ar1(np.arange(5), rho=0.5), ng.matern([0, 1, 3, 4], kappa=2)
    restated = ng.generic({"rho": np.log(3)}, [series.C, series.G], series.h, {"rho": "tanh"})
    np.testing.assert_allclose(dense(restated.K), dense(series.K))
    np.testing.assert_allclose(dense(4 * field.C + field.G), dense(field.K))


def test_models_past_the_limits_are_refused():
    with pytest.raises(ValueError, match="51 coefficients; the limit is 50"):
        ng.f(np.ones((6, 51)), "re")
    with pytest.raises(ValueError, match="matrices has 101 entries; the limit is 100"):
        ng.f([1, 2], ng.generic(matrices=[np.eye(2)] * 101, h=[1, 1]))


def test_a_smooth_field_on_a_very_fine_mesh_is_that_of_a_coarser_one():
    t = np.linspace(0, 100, 2000)
    data = {"t": t, "y": np.sin(t / 5) + np.random.default_rng(1).normal(0, 0.3, 2000)}
    fine, coarse = (
        ng.ngme(f"y ~ f(t, model=matern({mesh}alpha=4))", data) for mesh in ("", "(0:200) / 2, ")
    )
    assert fine.converged
    np.testing.assert_allclose(fine.params[1:], coarse.params[1:], rtol=0.02)
    np.testing.assert_allclose(fine.bse, coarse.bse, rtol=0.03)

"""ngme2's faults are not ours. See test_distributions for F18-19 and test_operators for F20-21."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ngmepy as ng
from ngmepy.formula import Scope, evaluate
from tests.ngmepy import dense, zoo
from tests.ngmepy.dense import GIVEN

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
MANY = ng.control_ngme(n_post_samples=2000)
PAIR = "model='bv', sub_models=list(a='ar1', b='ar1')"


def term(text, **env):
    return evaluate(text, Scope(None, env, {name: getattr(ng, name) for name in ng.__all__}))


def test_f1_a_start_in_another_copy_of_the_mode_gives_the_same_estimate():
    data, truth = zoo.simulated("G4", 900, seed=1)
    noise = zoo.pair("nig", "mu=1, sigma=1.5", "mu=1.5, sigma=1")
    fit = ng.ngme(
        f"y ~ x + f(u, {PAIR}, theta=0.3 - pi/2, rho=1, {noise})", data, group="g", seed=1
    )
    assert fit.trace["field1.theta"].between(-np.pi / 4, np.pi / 4).all()
    # This sample's maximum has one sigma at 0, where a standard error means nothing.
    assert (abs(fit.params - truth.params) < 4 * fit.bse).drop("field1.a.sigma").all()
    assert fit.llf > truth.llf


def test_f2_f7_draws_under_correlated_noise_have_the_exact_spread():
    family = ng.noise_normal(0.3, corr_measurement=True, index_corr=[1, 1, 2, 2, 3, 3], rho=0.7)
    fit = ng.ngme("y ~ 0 + f(1:6, model='iid')", {"y": np.arange(6.0)}, family, GIVEN, MANY, seed=1)
    assert ng.ngme_post_samples(fit).std(axis=1).mean() == pytest.approx(0.2819463, abs=0.008)


def test_f3_a_gal_fit_finds_its_autoregression():
    _, fit = zoo.fitted("gal", 600, seed=1)
    assert abs(fit.params["field1.rho"] - 0.5) < 3 * fit.bse["field1.rho"] < 0.1


@pytest.mark.parametrize("family", ["nig", "gal"])
def test_f4_a_single_v_has_its_exact_posterior(family):
    y, v = np.array([2.0, -1.5, 3.0, 0.5, -2.5, 1.0]), np.linspace(0.001, 40, 20000)
    formula = f"y ~ 0 + f(1:6, model='iid', noise=noise_{family}(0.3, 1, 2, single_V=TRUE))"
    V = ng.ngme_post_samples(ng.ngme(formula, {"y": y}, "normal", GIVEN, MANY, seed=1), type="V")
    prior = stats.invgauss(0.5, scale=2) if family == "nig" else stats.gamma(2, scale=0.5)
    weights = prior.pdf(v) * stats.norm.pdf(y[:, None], 0.3 * (v - 1), np.sqrt(v + 1)).prod(axis=0)
    assert (V.nunique() == 1).all()
    assert abs(V.iloc[0].mean() - np.average(v, weights=weights)) < 4 * V.iloc[0].sem()


def test_f5_a_seed_repeats_a_fit():
    first, second = (zoo.fitted("nig", 120, seed=1)[1] for _ in range(2))
    assert first.params.equals(second.params)
    assert ng.ngme_post_samples(first).equals(ng.ngme_post_samples(second))


def test_f6_draws_and_predictions_follow_the_changing_v():
    formula = "y ~ 0 + f(1, model='iid', noise=noise_nig(mu=1, sigma=1, nu=0.5))"
    fit = ng.ngme(formula, {"y": [6.0]}, "normal", GIVEN, MANY, seed=1)
    draws, predicted = ng.ngme_post_samples(fit).iloc[0], fit.predict(sampling_size=8000, seed=1)
    np.testing.assert_allclose([draws.mean(), *predicted.mean], 5.544074, atol=0.08)
    np.testing.assert_allclose([draws.std(), *predicted.sd], 1.018484, atol=0.06)


def test_f8_the_sd_is_that_of_the_interpolated_field_without_the_fixed_effects():
    fit = ng.ngme("y ~ 1 + f(1:2, model='ar1', name='w')", {"y": [99.0, 101.0]}, "normal", GIVEN)
    between = ng.ngme(
        "y ~ 1 + f(1:2, model=ar1(1:2), name='w')", {"y": [99.0, 101.0]}, "normal", GIVEN
    )
    np.testing.assert_allclose(fit.predict({"w": [1]}).sd, np.sqrt(0.5))
    np.testing.assert_allclose(between.predict({"w": [1.5]}).sd, 0.5)


@pytest.mark.parametrize("noise", ["noise_normal(0.5)", "noise_nig(0, 0.5, 1e4)"])
def test_f9_scores_include_measurement_noise(noise):
    y = np.random.default_rng(1).normal(size=400)
    fit = ng.ngme(f"y ~ 0 + f(1:400, model='iid', noise={noise})", {"y": y}, "normal", GIVEN)
    found = ng.cross_validation(fit, "custom", seed=1, test_idx=[np.arange(200)]).mean_scores.iloc[
        0
    ]
    sd = np.sqrt(1.25)
    E1, E2 = stats.foldnorm(abs(y[:200]) / sd, scale=sd).mean(), 2 * sd / np.sqrt(np.pi)
    expected = np.mean(E1 - E2 / 2), np.mean(E1 / E2 + np.log(E2) / 2)
    np.testing.assert_allclose(found[["CRPS", "sCRPS"]], expected, atol=0.006)


def test_f10_the_covariance_has_sigma_and_is_stationary():
    formula = "y ~ 0 + f(t, model='ar1', rho=0.6, name='ar', noise=noise_normal(sigma=2))"
    t = np.array([3, 1, 2, 5, 5])
    fit = ng.ngme(formula, {"y": np.arange(5.0), "t": t}, control_opt=GIVEN)
    for name, at in ("ar", np.arange(5)), ("data", t):
        np.testing.assert_allclose(
            ng.ngme_cov_matrix(fit, name), 6.25 * 0.6 ** abs(at[:, None] - at)
        )


def test_f11_bv_normal_keeps_rho_and_drops_theta():
    with pytest.warns(ng.NgmeWarning, match="theta"):
        model = ng.f(
            [1, 1],
            "bv_normal",
            theta=0.3,
            rho=0.5,
            sub_models={"a": "iid", "b": "iid"},
            group=["a", "b"],
        )
    assert "theta = 0\n    rho = 0.5" in repr(model) and model.K[1, 0] == -0.5


def test_f12_sigma_normal_counts():
    draws = ng.simulate(ng.noise_normal_nig(sigma_normal=10), h=np.ones(20000), seed=1)[0]
    assert draws.std() == pytest.approx(np.sqrt(101), rel=0.02)


def test_f13_which_group_finds_its_own_rows():
    data = {"y": [-25.0] * 3 + [25.0] * 3, "t": [1, 2, 3] * 2, "g": list("aaabbb")}
    fit = ng.ngme(
        "y ~ 0 + f(t, model='iid', which_group='b')", data, ng.noise_normal(1e-3), GIVEN, group="g"
    )
    np.testing.assert_allclose(fit.fittedvalues, [0, 0, 0, 25, 25, 25], atol=1e-3)


def test_f14_the_order_of_levels_does_not_swap_the_fields():
    group = pd.Categorical(["b", "a"], ["b", "a"])
    assert term(f"f(c(1, 1), {PAIR}, group=g)", g=group).A.toarray().tolist() == [[0, 1], [1, 0]]


def test_f15_share_v_shares_v_alone():
    model = term(
        f"f(rep(1:50, 2), {PAIR}, group=rep(c('a', 'b'), each=50), {zoo.pair('nig', extra=', share_V=TRUE')})"
    )
    V, W = (ng.simulate(model, seed=1, type=kind)[0].to_numpy().reshape(2, 50) for kind in "VW")
    assert (V[0] == V[1]).all() and (W[0] != W[1]).all()


def test_f16_the_first_row_of_ar1_follows_rho():
    result = ng.ngme_result(zoo.fitted("ar1", 120, seed=1)[1], "field1")
    assert result.K[0, 0] == pytest.approx(np.sqrt(1 - result.rho**2)) and result.rho > 0.5


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("f(t, model='matern', alpha=4)", 1),
        ("f(season, model='iid')", 1),
        ("east + north + fe(~ 0 + x, which_group='a')", 4),
        ("f(~ 1, model='re')", 1),
        ("f(t, model='ar1') + fe(~ 0 + x, which_group='b')", 2),
        ("x:east + f(t, model='ar1')", 2),
    ],
)
def test_f17_valid_formulas_fit(terms, columns):
    control = ng.control_opt(preconditioner="none", precond_by_diff_chain=False)
    fit = ng.ngme(f"y ~ {terms}", zoo.inputs(60)[0], "normal", control, group="g", replicate="half")
    assert fit.converged and len(fit.feff) == columns
    assert fit.llf == pytest.approx(dense.loglik(fit.model, fit.theta), abs=1e-4)


def test_fixed_effects_are_weighted_by_the_correlation_of_pairs():
    fit = zoo.fitted("bv_normal", 120, seed=1)[1]
    _, signal, noise = dense.moments(fit.model, fit.theta)
    X, y = fit.model.problem.X.toarray(), fit.model.problem.y
    weighted = np.linalg.solve(signal + noise, X).T
    np.testing.assert_allclose(fit.feff, np.linalg.solve(weighted @ X, weighted @ y))


def test_a_varying_matern_keeps_alpha_4():
    mesh = ng.fm_mesh_1d(range(5))
    varying = ng.matern(mesh, 4, theta_K=[0.3, 0], B_K=np.c_[np.ones(5), range(5)])
    np.testing.assert_allclose(varying.K.toarray(), ng.matern(mesh, 4, theta_K=0.3).K.toarray())


def test_share_param_ties_the_sub_models():
    fit = zoo.fitted("bv shared", 120, seed=1)[1]
    assert fit.params["field1.a.rho"] == fit.params["field1.b.rho"] != 0 and fit.n_params == 7


def test_normal_errors_send_the_measurement_nu_to_a_finite_limit():
    y = stats.norm.ppf((np.arange(300) + 0.5) / 300)
    with pytest.warns(ng.IdentifiabilityWarning, match="at a boundary.*noise.nu"):
        fit = ng.ngme("y ~ 1", {"y": y}, "nig", seed=1)
    assert 1e4 < fit.params["noise.nu"] < np.inf
    assert fit.params["noise.sigma"] == pytest.approx(y.std(), abs=0.01)
    assert fit.llf == pytest.approx(stats.norm.logpdf(y, 0, y.std()).sum(), abs=0.05)


def test_adamw_does_not_shrink_the_estimate():
    default = zoo.fitted("nig regression", 300, seed=1)[1]
    decayed = zoo.fitted("nig regression", 300, seed=1, optimizer=ng.adamW(lambda_=0.2))[1]
    assert (abs(decayed.params - default.params) < 0.1 * default.bse).all()


def test_replicates_get_their_own_random_numbers():
    data = {"y": [1.0, 2.0] * 2, "t": [1, 2] * 2}
    fit = ng.ngme(
        "y ~ 0 + f(t, model='ar1')", data, "normal", GIVEN, MANY, replicate=[1, 1, 2, 2], seed=1
    )
    first, second = (ng.ngme_post_samples(fit, replicate=k).iloc[0] for k in (0, 1))
    assert abs(first.corr(second)) < 0.08


def test_cross_validation_heeds_its_options_also_for_loo():
    fit = zoo.simulated("nig", 24, seed=1)[1]
    plain, burnt, doubled = (
        ng.cross_validation(
            fit, "loo", seed=1, n_gibbs_samples=4, **options
        ).mean_scores.CRPS.item()
        for options in (
            {"n_burnin": 0},
            {"n_burnin": 3},
            {"n_burnin": 0, "transform": lambda y: 2 * y},
        )
    )
    assert burnt != plain and doubled == pytest.approx(2 * plain)


def test_raw_coordinates_on_a_standardised_mesh_are_an_error():
    data, env = zoo.inputs(60)
    with pytest.raises(ng.OutsideMeshError, match=r"'spde'.*rows 0, 1, 2"):
        ng.ngme("y ~ f(~ I(east + 9e5) + north, model=matern(mesh), name='spde')", data, env=env)

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats

import ngmepy as ng
from ngmepy.inference.exact.likelihood import likelihood
from ngmepy.inference.newton import differences
from ngmepy.inference.search.climb import Objective
from ngmepy.model.system import System
from tests.ngmepy import dense, zoo
from tests.ngmepy.recorded import fitter, record, relabel

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
AR1 = 'y ~ x + f(t, model="ar1", name="ar")'


@pytest.mark.parametrize("name", zoo.GAUSSIAN)
def test_likelihood_is_the_dense_one_and_its_gradient_the_numerical_one(name):
    data, _ = zoo.simulated(name, 60, seed=1)
    data.loc[[3, 17], "y"] = np.nan
    model = zoo.call(zoo.CASES[name], data, truth=True, control_opt=dense.GIVEN)
    system, theta = (
        System(model.model),
        model.theta + np.random.default_rng(2).normal(0, 0.1, len(model.theta)),
    )
    theta[[label.endswith("noise_sigma") for label in model.model.labels]] = 0  # 1 by definition
    found = likelihood(system, theta)
    assert found.value == pytest.approx(dense.loglik(model.model, theta), abs=1e-6)
    numerical = differences(lambda x: likelihood(system, x).value, theta, 1e-5)
    np.testing.assert_allclose(found.score, numerical, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", zoo.GAUSSIAN)
def test_each_model_recovers_its_parameters(name):
    truth, fit = zoo.fitted(name, 800, seed=3)
    assert fit.converged
    # A standard error says nothing at a boundary; the likelihood ratio below covers that case.
    inside = fit.estimate.relative_error[[label in fit.params for label in fit.model.labels]] < 3
    close = abs(fit.params - truth.params) <= 4 * fit.bse + 1e-12
    # Beside a walk the intercept is the mean level, and not the simulation's first one.
    assert close[inside].drop(fit.feff.index[fit.model.aliased]).all()
    assert (~inside).sum() <= 1
    assert 0 <= 2 * (fit.llf - truth.llf) < stats.chi2.isf(1e-4, fit.n_params)


@pytest.mark.parametrize("name", ["ex1", "ex3", "ex3_strong", "random_intercept_slope"])
def test_recorded_cases_reach_the_exact_maximum(reference, name):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit, exact = fitter(reference, name)(), record(reference, f"{name}_exact")
    assert fit.converged and fit.llf == pytest.approx(exact["loglik_mle"], abs=0.01)
    if name == "ex1":
        assert "at a boundary or not identified: bv.W2.sigma" in [
            str(each.message) for each in caught
        ]
    else:
        np.testing.assert_allclose(fit.bse, relabel(exact["standard_errors"], fit), rtol=0.05)
        assert (abs(fit.params - relabel(exact["mle"], fit)) < 0.01 * fit.bse).all()


def test_arma_with_measurement_error_is_statsmodels_state_space_model():
    data, _ = zoo.simulated("ar2", 300, seed=4)
    data.loc[50:60, "y"] = np.nan
    fit = ng.ngme("y ~ x + f(t, model=ar(order=2))", data)
    peer = sm.tsa.SARIMAX(data.y, sm.add_constant(data.x), order=(2, 0, 0), measurement_error=True)
    ours = np.r_[fit.params[:4], fit.params.iloc[[5, 4]] ** 2]
    assert fit.llf == pytest.approx(peer.loglike(ours), abs=1e-6)
    assert fit.llf >= peer.fit(disp=False, maxiter=200).llf - 1e-6
    assert fit.nobs == 289 and "289 (11 with a missing response left out)" in repr(fit)


def test_random_slopes_are_statsmodels_mixed_model():
    data, _ = zoo.simulated("re", 400, seed=5)
    fit = ng.ngme("y ~ x + f(~ 1 + x, model='re')", data, replicate="label")
    peer = sm.MixedLM.from_formula("y ~ x", data, re_formula="~x", groups="label").fit(
        reml=False, gtol=1e-8
    )
    expected = np.r_[peer.fe_params, peer.cov_re.to_numpy()[np.triu_indices(2)], peer.scale**0.5]
    assert fit.llf == pytest.approx(peer.llf, abs=1e-5)
    np.testing.assert_allclose(fit.params, expected, rtol=2e-3)
    np.testing.assert_allclose(fit.bse[:2], peer.bse_fe, rtol=0.01)


def test_without_latent_terms_it_is_least_squares():
    data = zoo.inputs(60)[0]
    fit, peer = (
        ng.ngme("y ~ x * g + offset(east)", data),
        sm.OLS.from_formula("I(y - east) ~ x + g + x:g", data).fit(),
    )
    np.testing.assert_allclose(np.sort(fit.feff), np.sort(peer.params))
    assert fit.llf == pytest.approx(peer.llf) and fit.aic == pytest.approx(peer.aic + 2)


@pytest.mark.parametrize("name", ["ar1", "matern", "re", "bv_normal"])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_fits_do_not_depend_on_units_or_row_order(name, unit):
    data, _ = zoo.simulated(name, 400, seed=6)
    changed = data.assign(y=unit * data.y, x=1e3 * data.x + 1e4).sample(frac=1, random_state=1)
    first, second = (zoo.call(zoo.CASES[name], each, truth=False) for each in (data, changed))
    assert second.llf == pytest.approx(first.llf - 400 * np.log(unit), abs=1e-4)
    assert second.params["noise.sigma"] == pytest.approx(
        unit * first.params["noise.sigma"], rel=2e-3
    )


def test_matern_fits_do_not_depend_on_the_unit_of_length():
    data, _ = zoo.simulated("matern", 400, seed=6)
    mesh, fits = zoo.inputs(400)[1]["mesh"], []
    for unit, origin in (1, 0), (1e5, 4e6):
        moved = data.assign(east=unit * data.east + origin, north=unit * data.north + origin)
        env = {"mesh": ng.Mesh2D(unit * mesh.loc + origin, mesh.tv)}
        fits.append(ng.ngme("y ~ f(~ east + north, model=matern(mesh))", moved, env=env))
    np.testing.assert_allclose(fits[1].params * [1, 1e5, 1e5, 1], fits[0].params, rtol=1e-3)


def test_fixed_parameters_stay_and_are_not_counted():
    data, _ = zoo.simulated("ar1", 200, seed=7)
    text = (
        "y ~ x + f(t, model=ar1(rho=0.3), fix_K=TRUE, noise=noise_normal(2, fix_theta_sigma=TRUE))"
    )
    fit = ng.ngme(text, data, control_ngme=ng.control_ngme(feff=[0, 2], fix_feff=True))
    np.testing.assert_allclose(fit.params[:4], [0, 2, 0.3, 2])
    assert fit.n_params == 1 and (fit.bse[:4] == 0).all() and fit.bse["noise.sigma"] > 0


def test_with_every_variance_held_it_is_generalised_least_squares():
    data = zoo.inputs(60)[0]
    text = (
        "y ~ x + f(t, model=ar1(rho=0.7), fix_K=TRUE, noise=noise_normal(2, fix_theta_sigma=TRUE))"
    )
    fit = ng.ngme(text, data, ng.noise_normal(0.3, fix_theta_sigma=True))
    peer = sm.GLS(
        data.y, sm.add_constant(data.x), sum(dense.moments(fit.model, fit.theta)[1:])
    ).fit()
    np.testing.assert_allclose([fit.feff, fit.bse[:2]], [peer.params, peer.bse / peer.scale**0.5])


def test_a_known_field_gives_the_joint_likelihood():
    data = zoo.inputs(60)[0]
    W = ng.simulate(ng.f(data.t, "ar1", rho=0.7), seed=8)[0].to_numpy()
    fit = ng.ngme("y ~ 0 + f(t, model='ar1', W=W, fix_W=TRUE)", data.assign(y=data.y + W))
    peer = sm.tsa.ARIMA(W, order=(1, 0, 0), trend="n").fit()
    sd = np.sqrt(np.mean(data.y**2))
    np.testing.assert_allclose(fit.params, [peer.params[0], peer.params[1] ** 0.5, sd], rtol=1e-3)
    assert fit.llf == pytest.approx(peer.llf + stats.norm(0, sd).logpdf(data.y).sum(), abs=1e-4)


def test_a_given_a_replaces_the_basis():
    data, _ = zoo.simulated("ar1", 200, seed=9)
    env = {"A": 2 * sparse.eye_array(200)}
    doubled, plain = ng.ngme(AR1.replace("name", "A=A, name"), data, env=env), ng.ngme(AR1, data)
    np.testing.assert_allclose(doubled.params * [1, 1, 1, 2, 1], plain.params, rtol=1e-3)
    basis = ng.ngme(
        "y ~ f(1:3, model='iid', A=cbind(x, east, north))", data, control_opt=dense.GIVEN
    )
    np.testing.assert_array_equal(
        basis.replicates[0].models["field1"].A.toarray(), data[["x", "east", "north"]]
    )


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (ng.prior_normal(0.5, 0.05), stats.lognorm(0.05, scale=np.exp(0.5))),
        (ng.ngme_prior("normal", [0.5, 400]), stats.lognorm(0.05, scale=np.exp(0.5))),
        (ng.prior_pc_sd(0.1, 0.01), stats.expon(scale=0.1 / np.log(100))),
        (ng.prior_half_cauchy(0.01), stats.halfcauchy(scale=0.01)),
        (ng.prior_inv_exp(30), stats.invgamma(1, scale=30)),
    ],
)
def test_priors_give_the_posterior_mode_of_the_unconstrained_parameter(prior, law):
    y, grid = zoo.inputs(60)[0].y.to_numpy(), np.exp(np.linspace(-1, 1, 20001))
    fit = ng.ngme("y ~ 0", {"y": y}, ng.noise_normal(prior=ng.priors(sigma=prior)))
    posterior = stats.norm.logpdf(y[:, None], 0, grid).sum(axis=0) + law.logpdf(grid) + np.log(grid)
    assert fit.params.item() == pytest.approx(grid[posterior.argmax()], rel=3e-4)


def test_priors_on_fixed_effects_and_operators_hold_them_near_their_means():
    data, _ = zoo.simulated("ar1", 200, seed=10)
    text = "y ~ x + f(t, model=ar1(), name='ar', prior=priors(rho=prior_normal(0.2, 1e-3)))"
    with pytest.warns(ng.IdentifiabilityWarning):
        fit = ng.ngme(text, data, prior_beta=ng.priors(x=ng.prior_normal(1, 1e-4)))
    np.testing.assert_allclose(fit.params[["x", "ar.rho"]], [1, np.tanh(0.1)], atol=1e-3)


def test_start_takes_an_earlier_fits_estimates():
    data, _ = zoo.simulated("ar1", 200, seed=11)
    first = ng.ngme(AR1, data)
    pd.testing.assert_series_equal(
        ng.ngme(AR1, data, start=first, control_opt=dense.GIVEN).params, first.params
    )
    assert len(ng.ngme(AR1, data, start=first).trace) <= 2 < len(first.trace)


def test_two_terms_that_cannot_be_told_apart_draw_a_warning_that_names_them():
    with pytest.warns(ng.IdentifiabilityWarning, match="field1.sigma, noise.sigma"):
        fit = ng.ngme("y ~ f(t, model='iid')", zoo.inputs(60)[0])
    assert np.isfinite(fit.bse).all()


def test_the_summary_holds_the_estimates_errors_and_intervals():
    fit = ng.ngme(AR1, zoo.simulated("ar1", 200, seed=12)[0])
    np.testing.assert_allclose(
        fit.conf_int(0.1, wald=True)[1][:3], (fit.params + 1.6448536 * fit.bse)[:3]
    )
    row = next(line for line in fit.summary().split("\n") if line.startswith("ar.rho"))
    expected = [fit.params["ar.rho"], fit.bse["ar.rho"], *fit.conf_int().loc["ar.rho"]]
    np.testing.assert_allclose([float(x) for x in row.split()[1:]], expected, rtol=1e-3)
    assert f"{fit.aic:.2f}" in fit.summary() and "\nnoise.sigma" not in ng.summary(fit, "ar")
    assert ng.ngme_result(fit, "ar").rho == fit.params["ar.rho"]
    assert ng.ngme_result(fit)["data"]["sigma"] == fit.params["noise.sigma"]


def test_errors_beside_a_vanished_noise_match_second_differences_of_the_likelihood():
    _, fit = zoo.fitted("matern fractional", 800, seed=3)
    assert fit.params["noise.sigma"] < 0.01
    at = [k for k, label in enumerate(fit.model.labels) if label.startswith("field1.")]
    step = 0.03
    shifts = step * np.eye(len(fit.theta))[at]
    value = Objective(System(fit.model)).value

    def second_difference(a, b):
        along = value(fit.theta + a + b) + value(fit.theta - a - b)
        across = value(fit.theta + a - b) + value(fit.theta - a + b)
        return (along - across) / (4 * step**2)

    curvature = -np.array([[second_difference(a, b) for a in shifts] for b in shifts])
    expected = np.sqrt(np.linalg.inv(curvature).diagonal())
    assert np.sqrt(fit.estimate.covariance.diagonal()[at]) == pytest.approx(expected, rel=0.05)

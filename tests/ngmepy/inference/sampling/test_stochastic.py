import numpy as np
import pytest
from scipy import signal, special, stats

import ngmepy as ng
from ngmepy.inference.bivariate import in_scales_of
from ngmepy.inference.chains import chains_of
from ngmepy.inference.exact.likelihood import likelihood
from ngmepy.inference.newton import differences
from ngmepy.inference.sampling.scores import N_CHAINS
from ngmepy.inference.search.sampled import SampledSearch
from ngmepy.inference.search.start import Guesses
from ngmepy.inference.search.symmetry import fold_rotations
from ngmepy.inference.standardised import WEAK, Coordinates, Estimate
from ngmepy.model.model import Model
from ngmepy.model.system import System
from tests.ngmepy import zoo
from tests.ngmepy.dense import GIVEN
from tests.ngmepy.grid_filter import exact_loglik
from tests.ngmepy.known_truth import problem
from tests.ngmepy.random_models import random_model
from tests.ngmepy.recorded import fitter, record, relabel

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
NIG = "y ~ x + f(t, model='ar1', name='ar', noise=noise_nig())"
LONG = {"nig both", "gal matern", "bv_matern_nig", "G4 gal"}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def series():
    data = zoo.simulated("nig", 300, seed=1)[0]
    return data, ng.ngme(NIG, data, seed=1)


@pytest.mark.parametrize("name", [slow(name) if name in LONG else name for name in zoo.MIXED])
def test_each_model_recovers_its_parameters(name):
    truth, fit = zoo.fitted(name, 900, seed=2)
    assert fit.converged
    # Shapes and scales are compared in their logarithms, where their errors are nearer normal.
    true = in_scales_of(fit.model, truth.theta, fit.theta).copy()
    aliased = np.flatnonzero(fit.model.aliased)
    true[aliased] = fit.theta[aliased]  # beside a walk, the intercept is the walk's mean level
    assert (abs(fit.theta - true) <= 4 * np.sqrt(fit.estimate.covariance.diagonal()) + 1e-12).all()


@pytest.mark.parametrize(
    "name", ["ar1_nig_n1000", "ar1_gal", "ar1_nig_replicates", slow("ar1_nig_n10000")]
)
def test_recorded_cases_reach_the_exact_maximum(reference, name):
    fit, exact = fitter(reference, name)(seed=1), record(reference, f"{name}_exact")
    se = relabel(exact["standard_errors"], fit)
    assert fit.converged and (abs(fit.params - relabel(exact["mle"], fit)) < 0.3 * se).all()
    np.testing.assert_allclose(fit.bse, se, rtol=0.3)
    assert abs(fit.llf - exact["loglik_mle"]) < 4 * fit.llf_se + 0.05 and fit.llf_se < 0.6


def test_a_maximum_on_the_boundary_is_approached_and_named(reference):
    with pytest.warns(ng.IdentifiabilityWarning, match="noise.sigma"):
        fit = fitter(reference, "ar1_nig_measurement")(seed=1)
    assert abs(fit.llf - record(reference, "ar1_nig_measurement_exact")["loglik_mle"]) < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_series_without_measurement_noise_is_reported_at_that_boundary(seed):
    noise = ng.simulate(ng.f(range(300), "iid", ng.noise_nig(mu=0.5, sigma=1, nu=1)), seed=3)[0]
    y = signal.lfilter([1, 0.5], [1, -0.6], noise)  # smoother than any AR(1) plus noise
    with pytest.warns(ng.IdentifiabilityWarning, match="boundary.*noise.sigma"):
        fit = ng.ngme("y ~ f(1:300, model='ar1', noise=noise_nig())", {"y": y}, seed=seed)
    assert fit.converged
    assert fit.params["noise.sigma"] < 1e-3 * y.std()


def test_a_skewed_field_at_sigma_0_is_not_given_up_for_the_gaussian_limit(reference):
    fit = fitter(reference, "cienaga")
    start = fit(seed=1)
    theta = start.theta.copy()
    theta[2:5] = 28.0, -2.8, 4.13  # the end of its ridge, where a short path falls 10 to 20 short
    for seed in range(2):
        rng = np.random.default_rng(seed)
        search = SampledSearch(System(start.model), ng.control_opt(), 5, rng, None)
        assert not search._is_below(theta, -145.79)  # the Gaussian limit, 1.8 lower


def test_the_likelihood_is_right_where_the_v_of_skewed_errors_fix_each_other():
    """With sigma near 0 and more rows than the fields can fit, no single v can move by itself."""
    inside = random_model(3033, gaussian=False).climbed()
    theta = inside.theta.copy()
    theta[-3:] = 1.44, -5.19, 2.48  # the end of a ridge along which the likelihood is level
    chains = chains_of(System(inside.model))
    value, error = chains.log_likelihood(theta, 2500, np.random.default_rng(1))
    assert abs(value - inside.llf) < 3 * error + 0.5 < 4


@pytest.mark.parametrize(("nu", "warns"), [(0.4, True), (3, False)])
def test_a_regression_warns_of_the_cusp_of_gal_errors(recwarn, nu, warns):
    rng = np.random.default_rng(1)
    y = np.sqrt(rng.gamma(nu, 1 / nu, 400)) * rng.normal(size=400)
    ng.ngme("y ~ 1", {"y": y}, "gal", ng.control_opt(seed=1, iterations=40))
    assert any("cusp" in str(each.message) for each in recwarn) == warns


def test_light_tails_end_at_the_gaussian_limit_and_not_below_it():
    y = np.random.default_rng(1).uniform(size=300)
    with pytest.warns(ng.IdentifiabilityWarning, match="boundary.*noise.nu"):
        fit = ng.ngme("y ~ 1", {"y": y}, "t", seed=1)
    assert fit.llf == pytest.approx(stats.norm.logpdf(y, y.mean(), y.std()).sum(), abs=0.01)


def test_a_walk_of_one_jump_has_its_exact_likelihood_and_beats_the_normal_walk():
    nile = pytest.importorskip("statsmodels.datasets.nile").load_pandas().data
    fit = ng.ngme("volume ~ 0 + f(year, model='rw1', noise=noise_nig())", nile, seed=1)
    value, error = fit.loglike(sweeps=20_000)
    assert abs(value + 636.3) < 3 * error + 0.15 < 0.6  # the maximum by a filter on a grid
    assert value > ng.ngme("volume ~ 0 + f(year, model='rw1')", nile).llf + 1.5


def test_a_converged_fit_meets_the_rule_and_threads_do_not_change_it(series):
    data, fit = series
    identified = fit.estimate.relative_error < 1
    assert fit.converged
    assert (fit.estimate.mc_error < 0.1).all()
    assert (fit.estimate.se_error[identified] > 0).all()
    assert (fit.estimate.se_error[identified] < 0.15).all()
    threaded = ng.ngme(NIG, data, control_opt=ng.control_opt(seed=1, n_jobs=2))
    np.testing.assert_array_equal(threaded.theta, fit.theta)


@pytest.mark.slow
def test_a_walk_too_smooth_for_sixteen_digits_has_the_score_of_its_gaussian_limit():
    t = np.arange(30_000)
    y = np.sin(t / 10_000) + np.random.default_rng(1).normal(0, 0.3, len(t))
    formula = "y ~ 0 + f(t, model='rw2', noise=noise_normal(2e-8))"
    normal, nearly = (
        ng.ngme(formula, {"y": y, "t": t}, family, GIVEN)
        for family in (ng.noise_normal(0.3), ng.ngme_noise("t", sigma=0.3, nu=1e7))
    )
    thetas = np.tile(nearly.theta, (N_CHAINS, 1))
    found = chains_of(System(nearly.model)).scores(thetas, 1, 1, False, np.random.default_rng(1))
    exact = likelihood(System(normal.model), normal.theta).score
    np.testing.assert_allclose(found.mean(axis=0)[:2], exact, atol=0.2)


@pytest.mark.parametrize("seed", [0, *map(slow, range(1, 10))])
def test_the_bivariate_example_finds_its_truth_in_the_principal_rotation(reference, seed):
    fit = fitter(reference, "ex2")(seed=seed)
    assert fit.converged and abs(fit.params["bv.theta"]) <= np.pi / 4
    assert (abs(fit.params - relabel(record(reference, "ex2")["truth"], fit)) < 3 * fit.bse).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["matern2d_nig", "argo_float", "cienaga"])
def test_fields_vary_little_over_seeds(reference, name):
    fits = [fitter(reference, name)(seed=seed) for seed in range(10)]
    assert all(fit.converged for fit in fits)
    spread = np.std([fit.params for fit in fits], axis=0, ddof=1)
    is_steady = spread < 0.2 * np.median([fit.bse for fit in fits], axis=0)
    # On a flat ridge, of which the fit warns, only the likelihood can be the same.
    is_weak = np.median([fit.estimate.relative_error for fit in fits], axis=0) > WEAK
    assert (is_steady | is_weak).all()
    assert np.std([fit.llf for fit in fits], ddof=1) < 0.2


def test_the_likelihood_is_that_of_a_grid_filter_and_prefers_the_true_family(series):
    data, fit = series
    exact = exact_loglik("nig", data, np.arange(-25, 45, 0.15), fit.params.to_numpy())
    assert abs(fit.llf - exact) < 4 * fit.llf_se + 0.02 < 0.6
    table = ng.compare(nig=fit, normal=ng.ngme("y ~ x + f(t, model='ar1')", data))
    assert (
        table.n_params.tolist() == [7, 5]
        and table.delta_aic["normal"] > 10 * table.delta_aic_se["normal"] > 0
    )


@pytest.mark.parametrize("family", ["t", "nig", "gal"])
def test_the_likelihood_is_right_with_a_wild_outlier(family):
    y, u = np.append(np.random.default_rng(4).normal(size=60), 1e3), np.linspace(-300, 16, 60001)
    noise = ng.ngme_noise(family, sigma=1.3, nu=0.05 if family == "gal" else 1.5)
    fit = ng.ngme(
        "y ~ 0 + f(1:61, model='iid', noise=noise)",
        {"y": y},
        "normal",
        GIVEN,
        seed=1,
        env={"noise": noise},
    )
    laws = {"t": stats.invgamma(0.75, scale=0.75), "nig": stats.invgauss(1 / 1.5, scale=1.5)}
    prior = laws.get(family, stats.gamma(0.05, scale=20)).logpdf(np.exp(u)) + u
    given_v = stats.norm.logpdf(y[:, None], 0, np.sqrt(1 + 1.3**2 * np.exp(u)))
    exact = (special.logsumexp(prior + given_v, axis=1) + np.log(u[1] - u[0])).sum()
    assert fit.llf == pytest.approx(exact, abs=0.1)


def test_the_likelihood_of_a_single_v_is_its_integral():
    y, v = np.random.default_rng(5).standard_t(4, (30, 12)), np.geomspace(0.01, 50, 2000)
    formula = "y ~ 0 + f(rep(1:12, 30), model='iid', noise=noise_nig(0.3, 1, 2, single_V=TRUE))"
    fit = ng.ngme(
        formula,
        {"y": y.ravel()},
        ng.noise_normal(0.5),
        GIVEN,
        replicate=np.arange(360) // 12,
        seed=1,
    )
    given_v = stats.norm.pdf(y[..., None], 0.3 * (v - 1), np.sqrt(v + 0.25)).prod(axis=1)
    exact = np.log(np.trapezoid(given_v * stats.invgauss(0.5, scale=2).pdf(v), v)).sum()
    assert abs(fit.llf - exact) < 4 * fit.llf_se < 2


@pytest.mark.parametrize(
    ("noise", "family"), [("mu=0, sigma=1, nu=1", "normal"), ("", "noise_normal(1e-5)")]
)
def test_a_start_far_from_the_data_does_not_trap_the_fit(series, noise, family):
    data, fit = series
    other = ng.ngme(
        NIG.replace("nig()", f"nig({noise})"), data.assign(y=1e3 * data.y), family, seed=1
    )
    assert (abs(other.params / [1e3, 1e3, 1, 1e3, 1e3, 1, 1e3] - fit.params) < 0.4 * fit.bse).all()


def test_a_t_regression_is_scipys_maximum():
    y = 3 + 2 * np.random.default_rng(3).standard_t(4, 500)
    fit, (df, loc, scale) = (
        ng.ngme("y ~ 1", {"y": y}, "t", seed=1),
        stats.t.fit(y),
    )
    assert (abs(fit.params - [loc, scale, df]) < 0.1 * fit.bse).all()
    assert fit.llf == pytest.approx(stats.t.logpdf(y, df, loc, scale).sum(), abs=0.05)


@pytest.mark.parametrize(
    "optimizer",
    [
        ng.adam(), ng.adamW(), ng.adagrad(0.2), ng.rmsprop(), ng.momentum(0.5), ng.sgd(0.2),
        ng.adaptive_gd(), ng.bfgs(), ng.precond_sgd(),
    ],
    ids=repr,
)  # fmt: skip
def test_every_optimiser_reaches_the_same_maximum(series, optimizer):
    data, default = series
    fit = ng.ngme(NIG, data, control_opt=ng.control_opt(seed=2, optimizer=optimizer))
    assert fit.converged and (abs(fit.params - default.params) < 0.4 * default.bse).all()


def test_a_named_optimiser_drives_the_fit_and_iterations_is_a_cap(series):
    control = ng.control_opt(seed=1, optimizer=ng.adam(stepsize=1e-5), iterations=30)
    with pytest.warns(ng.ConvergenceWarning, match=r"raise iterations.*ar\.mu"):
        fit = ng.ngme(NIG, series[0], control_opt=control)
    assert not fit.converged and len(fit.trace) == 31 and abs(fit.params["ar.mu"]) < 0.01


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_fits_do_not_depend_on_units_or_row_order(series, unit):
    data, fit = series
    other = ng.ngme(NIG, data.assign(y=unit * data.y).sample(frac=1, random_state=1), seed=1)
    assert (
        abs(other.params / [unit, unit, 1, unit, unit, 1, unit] - fit.params) < 0.4 * fit.bse
    ).all()


@pytest.mark.parametrize("quarters", range(-3, 5))
def test_folding_a_rotation_keeps_the_law_of_the_field(quarters):
    truth = zoo.simulated("G4", 24, seed=1)[1]
    model, theta = truth.model, truth.theta.copy()
    theta[model.labels.index("field1.theta")] += quarters * np.pi / 2
    folded = fold_rotations(model, Estimate.exactly(theta)).theta

    def cumulants(theta):
        latent, values = model.latents[0], model.values(theta)
        root = np.linalg.inv(latent.structure.K.at(latent.theta(values)).toarray())
        mu, sigma, nu = (
            np.repeat([each.value(x, values) for each in latent.noises], 12)
            for x in ("mu", "sigma", "nu")
        )
        variance = sigma**2 + mu**2 / nu
        return root * variance @ root.T, root**2 * (3 * mu * variance / nu) @ root.T

    assert folded[model.labels.index("field1.theta")] == pytest.approx(0.3)
    np.testing.assert_allclose(cumulants(folded), cumulants(theta), atol=1e-9)


@pytest.mark.parametrize("name", ["G3", "single V", "nig both"])
def test_the_coordinates_jacobian_is_the_numerical_one(name):
    model = Model(zoo.simulated(name, 48, seed=1)[1].model.problem)
    start = Guesses(model).typical()
    coordinates = Coordinates(model, start)
    x = np.random.default_rng(1).normal(size=coordinates.size)
    np.testing.assert_allclose(coordinates.theta(0 * x), start, atol=1e-12)
    np.testing.assert_allclose(
        coordinates.jacobian(x).T, differences(coordinates.theta, x, 1e-6), atol=1e-6
    )


@pytest.mark.slow
def test_steps_that_are_noisier_than_a_standard_error_still_settle():
    _, truth, call = problem("bv G2", 10_000)  # 1,000 replicates, each with one V for a field
    fit = call()
    assert fit.converged and (abs(fit.params - truth.params) < 4 * fit.bse).all()

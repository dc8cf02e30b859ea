"""A default fit is as good as one started at the truth, and as any model nested in it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import ngmepy as ng
from ngmepy.inference.estimators import refit
from ngmepy.inference.sampling.chains import CollapsedChains
from ngmepy.model.system import System
from tests.ngmepy import zoo
from tests.ngmepy.random_models import GIVEN, RandomModel, random_model

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
SLOW = pytest.mark.slow


@pytest.mark.parametrize("seed", range(8))
def test_a_random_gaussian_model_reaches_the_maximum_near_its_truth(seed):
    model = random_model(seed, gaussian=True)
    fit = model.fit()
    assert fit.converged and model.shortfall(fit) < 0.5


@SLOW
def test_random_non_gaussian_models_reach_the_maximum_near_their_truth():
    models = [random_model(seed, gaussian=False) for seed in range(8)]
    shortfalls = np.array([model.shortfall(model.fit(seed=1)) for model in models])
    # Both fits and both likelihoods have Monte Carlo errors, so a few come out further apart.
    assert (shortfalls < 0.5).sum() >= 6 and shortfalls.max() < 3


def simulated(terms, seed, n=1000):
    model = RandomModel(terms, "noise_normal(<0.5>)", pd.DataFrame({"t": range(n), "y": 0.0}))
    truth = model.fit(truth=True, control_opt=GIVEN, control_ngme=ng.control_ngme(feff=[0]))
    y = truth.simulate(seed=seed, posterior=False)[0]
    return model._replace(data=model.data.assign(y=y))


TWINS = ["f(t, model=ar1(<rho=0.5>))", "f(t, model=ar1(<rho=0.99>)<, noise=noise_normal(0.3)>)"]
OPPOSED = ["f(t, model=ar1(<rho=-0.8>))", "f(t, model=ar1(<rho=0.9>))"]
CYCLE = ["f(t, model=ar(<rho=c(0, -0.9),> order=2))", "f(t, model=ar1(<rho=0.95>))"]


@pytest.mark.parametrize(
    ("terms", "llf"), [(TWINS, -1599.3), (OPPOSED, -2066.9), (CYCLE, -2073.1)], ids=str
)
def test_two_terms_end_neither_as_twins_nor_with_one_collapsed(terms, llf):
    model = simulated(terms, seed=0)
    fit = model.fit()
    assert fit.llf == pytest.approx(llf, abs=0.06)  # that of a fit started at the truth
    assert fit.llf > model.fit(truth=True, control_opt=GIVEN).llf


def test_a_skewed_term_beside_a_walk_keeps_its_sign():
    skewed = "f(t, model=ar1(<rho=-0.8>), noise=noise_nig(<mu=1, nu=0.5>))"
    fit = simulated([skewed, "f(t, model=rw1())"], seed=3).fit(seed=1)
    assert fit.params["field1.rho"] == pytest.approx(-0.8, abs=0.05)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=SLOW) for seed in range(1, 6))])
def test_no_fit_ends_below_a_model_nested_in_it(seed):
    terms = ["f(t, model=ar1(<rho=0.8>))", "f(t, model=ou(<theta=0.02>))", "f(t, model=matern())"]
    model = simulated(terms[:2], seed, n=80)
    fit = model.fit(terms=terms)
    for nested in terms[1:], terms[::2], terms[:2], terms[:1], []:
        assert fit.llf > model.fit(terms=nested).llf - 0.02


def test_the_users_start_is_climbed_from_and_a_bad_one_does_no_harm():
    model = simulated(OPPOSED, seed=1, n=300)
    default = model.fit()
    for first, second in (-0.8, 0.9), (0.9, -0.8):
        fit = model.fit(terms=[f"f(t, model=ar1(rho={rho}))" for rho in (first, second)])
        assert fit.trace["field1.rho"].iloc[0] == pytest.approx(first)
        assert fit.params["field1.rho"] * first > 0 and fit.llf > default.llf - 1e-3
    twins = model.fit(terms=["f(t, model=ar1(rho=0.1), noise=noise_normal(1e-4))"] * 2)
    assert twins.llf == pytest.approx(default.llf, abs=1e-3)


def nig(rng, n, mu, sigma, nu):
    V = rng.wald(1, nu, n)
    return mu * (V - 1) + sigma * np.sqrt(V) * rng.normal(size=n)


@pytest.mark.parametrize("seed", [pytest.param(0, marks=SLOW), pytest.param(1, marks=SLOW), 2])
def test_the_field_and_the_measurements_do_not_swap_their_heavy_tails(seed):
    rng = np.random.default_rng(seed)
    y = lfilter([1], [1, -0.7], nig(rng, 400, 0, 1, 1)) + nig(rng, 400, 2, 1, 0.3)
    formula = "y ~ f(1:400, model='ar1', name='a', noise=noise_nig())"
    fit = ng.ngme(formula, {"y": y}, "nig", seed=1)
    assert abs(fit.params["a.rho"] - 0.7) < 3 * fit.bse["a.rho"] < 0.3


@pytest.mark.parametrize(("luck", "error"), [(20, 12), (1e9, 1e7)])
def test_a_lucky_estimate_of_the_likelihood_does_not_win(monkeypatch, luck, error):
    skewed = "f(t, model=ar1(<rho=-0.8>), noise=noise_nig(<mu=1, nu=0.5>))"
    model = simulated([skewed, OPPOSED[1]], seed=0, n=200)
    lucky = []
    log_likelihood = CollapsedChains.log_likelihood

    def lucky_where_the_terms_are_swapped(chains, theta, *args):
        found = log_likelihood(chains, theta, *args)
        if theta[chains.system.model.labels.index("field1.rho")] < 0:
            return found
        lucky.append(theta)
        return found[0] + luck, error

    monkeypatch.setattr(CollapsedChains, "log_likelihood", lucky_where_the_terms_are_swapped)
    fit = model.fit(seed=1, control_opt=ng.control_opt(iterations=20))
    assert lucky and fit.params["field1.rho"] == pytest.approx(-0.8, abs=0.1)


@SLOW
@pytest.mark.parametrize("seed", [2, 3, 4])
def test_a_degenerate_noise_does_not_lead_the_search_astray(seed):
    model = random_model(1038, gaussian=False)  # one start tends to a sinusoid with nu near 0
    assert abs(model.shortfall(model.fit(seed=seed))) < 0.5


def test_a_fit_that_is_cut_short_does_not_end_below_its_gaussian_limit():
    signs = np.random.default_rng(1).choice([-1.0, 1.0], (2, 200))  # lighter tails than any NIG
    y = lfilter([1], [1, 0.8], signs[0]) + 0.3 * lfilter([1], [1, -0.9], signs[1])
    model = RandomModel(OPPOSED, "noise_normal()", pd.DataFrame({"t": range(200), "y": y}))
    terms = ["f(t, model=ar1(), noise=noise_nig())", "f(t, model=ar1(), noise=noise_gal())"]
    fit = model.fit(terms=terms, seed=1, control_opt=ng.control_opt(iterations=1))
    assert not fit.converged
    assert fit.llf > model.fit().llf - 0.3


def test_a_refit_on_some_rows_is_the_fit_of_those_rows():
    data, _ = zoo.simulated("ar1", 200, seed=1)
    formula = "y ~ x + f(t, model='ar1')"
    full = ng.ngme(formula, data)
    rows = np.flatnonzero(np.arange(200) % 5)
    part = ng.ngme(formula, data.assign(y=data.y.where(np.arange(200) % 5 > 0)))
    found = refit(System(full.model, rows), full.theta, covariance=full.estimate.covariance)
    assert found.value == pytest.approx(part.llf, abs=1e-5)
    np.testing.assert_allclose(found.estimate.covariance, part.estimate.covariance, atol=1e-3)


def test_a_refit_holds_what_it_is_told_to():
    data, _ = zoo.simulated("ar1", 200, seed=1)
    full = ng.ngme("y ~ x + f(t, model='ar1')", data)
    held = np.array(full.model.labels) == "x"
    found = refit(System(full.model), np.where(held, 1.5, full.theta), held=held, errors=False)
    offset = ng.ngme("y ~ offset(1.5 * x) + f(t, model='ar1')", data)
    assert found.value == pytest.approx(offset.llf, abs=1e-4)
    assert found.estimate.theta[held] == 1.5

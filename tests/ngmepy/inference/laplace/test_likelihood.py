"""The two approximations against dense algebra, quadrature and finite differences."""

import itertools

import numpy as np
import pytest

import ngmepy as ng
from ngmepy.inference.laplace import approximation
from ngmepy.inference.newton import differences
from ngmepy.model.system import System
from tests.ngmepy import dense, zoo
from tests.ngmepy.response_models import FAMILIES, by_quadrature, clustered, dense_laplace, on_zoo

PAIRS = list(zip(zoo.GAUSSIAN, itertools.cycle(FAMILIES)))


def laid_out(name, family, **options):
    rng = np.random.default_rng(2)
    weights = rng.uniform(0.5, 2, 60)
    fit = on_zoo(
        name, family, 60, 1, truth=True, control_opt=dense.GIVEN, weights=weights, **options
    )
    theta = fit.theta + rng.normal(0, 0.1, len(fit.theta))
    theta[fit.model.at[fit.model.measurement.blocks["sigma"]]] = 0
    theta[[label.endswith("noise_sigma") for label in fit.model.labels]] = 0  # 1 by definition
    return fit.model, theta


def assert_gradient(model, theta, profile, rtol):
    """Check the gradient along two random directions, in every parameter that is read."""
    laplace = approximation(System(model))
    directions = np.random.default_rng(3).normal(size=(2, len(theta)))
    directions[:, model.at[model.measurement.blocks["sigma"]]] = 0
    if profile:
        directions[:, model.at[model.beta]] = 0
    numerical = differences(
        lambda t: laplace.likelihood(theta + t @ directions, profile).value, np.zeros(2), 1e-4
    )
    found = directions @ laplace.likelihood(theta, profile).score
    assert found == pytest.approx(numerical, rel=rtol, abs=rtol)


@pytest.mark.parametrize(("name", "family"), PAIRS)
def test_laplace_is_the_dense_one_and_its_gradient_the_numerical_one(name, family):
    model, theta = laid_out(name, family)
    found = approximation(System(model)).likelihood(theta)
    assert found.value == pytest.approx(dense_laplace(model, theta), abs=1e-6)
    assert_gradient(model, theta, profile=False, rtol=1e-4)
    assert_gradient(model, theta, profile=True, rtol=1e-4)


@pytest.mark.parametrize(("name", "family"), PAIRS[::4])
def test_the_gradient_of_expectation_propagation_is_the_numerical_one(name, family):
    assert_gradient(*laid_out(name, family, approximation="ep"), profile=True, rtol=1e-3)


@pytest.mark.parametrize("sd", [0.01, 1, 5])
def test_expectation_propagation_is_exact_for_one_random_intercept(sd):
    data = clustered(80, 3, -1, sd, seed=1)
    options = {"control_opt": dense.GIVEN, "approximation": "ep"}
    model = ng.ngme("y ~ x + f(g, model=iid())", data, "binomial", **options).model
    theta = np.array([-1, 1, np.log(sd), 0])
    found = approximation(System(model)).likelihood(theta).value
    assert found == pytest.approx(by_quadrature(data, theta), abs=1e-5)


def test_expectation_propagation_is_far_nearer_than_laplace_to_a_filter_on_a_grid():
    rho, sigma = 0.8, 1.5
    t = np.arange(300)
    W = ng.simulate(ng.f(t, ng.ar1(rho=rho), ng.noise_normal(sigma=sigma)), seed=1)[0]
    y = np.random.default_rng(2).logistic(size=len(t)) < W.to_numpy()
    grid = np.linspace(-15, 15, 121)
    step = np.exp(-(((grid[:, None] - rho * grid) / sigma) ** 2) / 2)
    state = np.exp(-((grid / sigma) ** 2) * (1 - rho**2) / 2)
    exact = 0.0
    for success in y:
        state = state / state.sum() / (1 + np.exp(-grid if success else grid))
        exact += np.log(state.sum())
        state = step @ state

    formula = f"y ~ 0 + f(t, model=ar1(rho={rho}), noise=noise_normal(sigma={sigma}))"
    errors = {}
    for method in "laplace", "ep":
        fit = ng.ngme(formula, {"y": y, "t": t}, "binomial", dense.GIVEN, approximation=method)
        errors[method] = abs(approximation(System(fit.model)).likelihood(fit.theta).value - exact)
    assert errors["ep"] < errors["laplace"] / 5

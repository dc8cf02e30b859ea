"""Crossed random intercepts, and the check of one measurement sd."""

import warnings

import numpy as np
import pytest

import ngmepy as ng
from ngmepy.inference.search.climb import Climb, Objective
from ngmepy.linalg import Gram
from ngmepy.model.system import System


def test_the_average_information_gives_the_same_fit_from_few_factorisations(monkeypatch):
    rng = np.random.default_rng(1)
    a, b = rng.integers(450, size=(2, 9000))
    y = rng.normal(size=450)[a] + rng.normal(0, 0.8, 450)[b] + rng.normal(size=9000)
    calls = []
    factorize = Gram.factorize
    monkeypatch.setattr(Gram, "factorize", lambda *given: calls.append(factorize(*given)))
    fit = ng.ngme("y ~ (1 | a) + (1 | b)", {"y": y, "a": a, "b": b})
    assert fit.converged and len(calls) <= 8
    by_differences = Climb(Objective(System(fit.model)), fit.theta + 0.1).finish().estimate
    errors = np.sqrt(by_differences.covariance.diagonal())
    assert (abs(fit.theta - by_differences.theta) <= 1e-3 * errors).all()
    assert np.sqrt(fit.estimate.covariance.diagonal()) == pytest.approx(errors, rel=0.01)


@pytest.mark.parametrize(("second_sd", "is_unequal"), [(0.5, False), (1.2, True)])
def test_the_score_test_lets_unequal_measurement_noise_through(second_sd, is_unequal):
    t = np.arange(600)
    field = ng.simulate(ng.f(t, ng.ar1(rho=0.9), ng.noise_normal(sigma=0.4)), seed=1)[0]
    y = field + np.random.default_rng(2).normal(size=600) * np.where(t % 2, second_sd, 0.5)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ng.ngme("y ~ f(t, model=ar1())", {"y": y, "t": t}, group=t % 2)
    assert any("one measurement sd" in str(each.message) for each in caught) == is_unequal

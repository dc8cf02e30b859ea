"""Rotated measurements against the plain ones, and the search among a smooth's maxima."""

import numpy as np
import pandas as pd
import pytest

import ngmepy as ng
from ngmepy.inference.exact.likelihood import beta_covariance, likelihood
from ngmepy.model.system import System
from tests.ngmepy import dense

RNG = np.random.default_rng(1)
DATA = pd.DataFrame({"x": 1e6 + RNG.random(1200), "z": RNG.random(1200), "g": np.arange(1200) % 6})
DATA["y"] = np.sin(6 * DATA.x) + DATA.g * DATA.z + RNG.normal(size=1200)
FORMULA = "y ~ x + s(x) + (1 + z | g)"


def test_rotated_rows_give_the_same_likelihood_gradient_and_fixed_effects():
    fit = ng.ngme(FORMULA, DATA.assign(y=DATA.y.mask(DATA.index < 9)), control_opt=dense.GIVEN)
    plain = System(fit.model)
    short = System(fit.model, compress=True)
    assert short.pattern.shape[0] < 50
    expected, found = (likelihood(system, fit.theta, profile=True) for system in (plain, short))
    assert found.value == pytest.approx(expected.value, abs=1e-6)
    np.testing.assert_allclose(found.score[2:], expected.score[2:], atol=1e-5)
    np.testing.assert_allclose(found.theta, expected.theta, rtol=1e-6)
    covariances = (beta_covariance(system, fit.theta) for system in (plain, short))
    np.testing.assert_allclose(*covariances, rtol=1e-6)


@pytest.mark.parametrize(
    ("terms", "family"),
    [
        ("", "noise_normal(B_sigma=cbind(1, z))"),
        ("", "noise_nig()"),
        ("", "poisson"),
        (" + f(g, model='rw1')", "normal"),
    ],
)
def test_other_rows_are_left_as_they_are(terms, family):
    data = DATA.assign(y=DATA.y.abs().round())
    fit = ng.ngme(FORMULA + terms, data, family, control_opt=dense.GIVEN)
    assert System(fit.model, compress=True).n_silent == 0


def test_a_smooth_with_two_maxima_ends_on_the_higher():
    from benchmarks.ngmepy.terms import maxima

    assert not maxima(59)["smooths missed"]

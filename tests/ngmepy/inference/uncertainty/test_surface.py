"""The gradient of the log posterior, against differences of its value."""

import numpy as np
import pytest

import ngmepy as ng
from ngmepy.inference.newton import differences
from tests.ngmepy import zoo
from tests.ngmepy.prediction.test_responses import SERIES, survey

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")


def assert_score_is_the_slope(fit):
    surface = fit.uncertainty().surface
    x = fit.uncertainty().centre + 0.2
    expected = differences(surface.value, x, 1e-4)
    np.testing.assert_allclose(surface.visit(x, None).score, expected, rtol=2e-3, atol=0.02)


@pytest.mark.parametrize("name", ["rw2", "matern", "arma", "bv_normal"])
def test_the_restricted_likelihood_has_its_gradient(name):
    assert_score_is_the_slope(zoo.fitted(name, 60, seed=1)[1])


def test_it_has_its_gradient_with_many_levels_of_a_factor():
    data = zoo.simulated("ar1", 120, seed=1)[0].assign(level=np.arange(120) % 20)
    assert_score_is_the_slope(ng.ngme("y ~ x + factor(level) + f(t, model='ar1')", data))


@pytest.mark.parametrize("family", ["nbinom2", "beta"])
def test_the_laplace_surface_has_its_gradient(family):
    assert_score_is_the_slope(ng.ngme(SERIES, survey(family, 60), family))

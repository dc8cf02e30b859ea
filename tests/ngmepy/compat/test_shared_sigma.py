"""y = sigma (X beta + W + noise) is the usual model in other units, or else is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ngmepy as ng

N = 120
RNG = np.random.default_rng(5)
T = np.arange(N)
X = RNG.normal(size=N)
W = ng.simulate(ng.f(T, "ar1", rho=0.8), seed=6)[0]
DATA = {"y": 2 + X + W + RNG.normal(size=N), "x": X, "t": T}
SHARED = ng.noise_normal(shared_sigma=True)


def test_the_warning_gives_the_maximum_of_the_shared_model():
    with pytest.warns(ng.NgmeWarning, match="divide the fixed effects"):
        fit = ng.ngme("y ~ x + f(t, model = 'ar1', name = 'ar')", DATA, SHARED)
    found = fit.params
    sigma = found["noise.sigma"]
    beta = fit.feff.to_numpy() / sigma
    correlation = found["ar.rho"] ** np.abs(T[:, None] - T)
    field = (found["ar.sigma"] / sigma) ** 2 / (1 - found["ar.rho"] ** 2) * correlation
    law = stats.multivariate_normal(sigma * (beta[0] + beta[1] * X), sigma**2 * (field + np.eye(N)))
    assert_allclose(law.logpdf(DATA["y"]), fit.llf)


VARYING = ng.noise_normal(
    B_sigma=np.column_stack([T * 0 + 1, X]), theta_sigma=[0, 0], shared_sigma=True
)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x", {"family": VARYING}, "sigma varies"),
        ("y ~ offset(x)", {}, "an offset"),
        ("y ~ x", {"prior_beta": ng.prior_normal(0, 1)}, "has a prior"),
        ("y ~ f(t, model = 'ar1', noise = noise_normal(2, fix_sigma = TRUE))", {}, "is held"),
        ("y ~ x", {"control_opt": {"estimation": False}}, "estimation=False"),
    ],
)
def test_it_is_refused_where_it_would_change_the_model(formula, options, cause):
    with pytest.raises(ValueError, match=cause):
        ng.ngme(formula, DATA, **{"family": SHARED} | options)

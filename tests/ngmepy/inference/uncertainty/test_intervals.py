"""Limits of parameters near a boundary, against profiles found by brute force."""

import numpy as np
import pytest
from scipy import optimize, stats

import ngmepy as ng

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
HALF_CHI2 = stats.chi2.ppf(0.95, 1) / 2
SUBJECTS = 15
DESIGN = np.column_stack([np.ones(8), np.arange(8.0)])


def restricted_likelihood(Y, Sigma, sd):
    """That of balanced growth curves, with a subject in each row of `Y`."""
    V = DESIGN @ Sigma @ DESIGN.T + sd**2 * np.eye(8)
    residuals = Y - DESIGN @ np.linalg.lstsq(DESIGN, Y.mean(axis=0))[0]
    information = DESIGN.T @ np.linalg.solve(V, DESIGN)
    logdets = len(Y) * np.linalg.slogdet(V)[1] + np.linalg.slogdet(information)[1]
    return -(logdets + (residuals.T * np.linalg.solve(V, residuals.T)).sum()) / 2


def best(Y, covariance):
    """Return the highest restricted likelihood at this covariance of intercept and slope."""

    def cost(free):
        first, rest, sd = free[:3]
        slope = free[3] if covariance is None else covariance / first
        L = np.array([[first, 0], [slope, rest]])
        return -restricted_likelihood(Y, L @ L.T, sd)

    return -optimize.minimize(cost, [1, 0.1, 1, 0], method="BFGS").fun


@pytest.mark.parametrize(
    ("seed", "level", "slope"), [(0, 2, 0), (1, 2, 0.01), (2, 0, 0.25), (3, 2, -0.25), (4, 0, 0)]
)
def test_a_singular_covariance_has_the_limits_of_its_profile(seed, level, slope):
    rng = np.random.default_rng(seed)
    Y = np.outer(rng.normal(size=SUBJECTS), DESIGN @ [level, slope])
    Y += rng.normal(size=Y.shape)
    subject, x = np.indices(Y.shape).reshape(2, -1)
    data = {"s": subject, "x": x, "y": Y.ravel()}
    fit = ng.ngme('y ~ x + f(~ 1 + x, model="re", name="w")', data, replicate="s")
    limits = fit.conf_int()
    assert np.isfinite(limits).all(axis=None)
    assert ((limits[0] <= fit.params) & (fit.params <= limits[1])).all()
    falls = [best(Y, None) - best(Y, limit) for limit in limits.loc["w.Sigma_21"]]
    np.testing.assert_allclose(falls, HALF_CHI2, atol=0.2)


def test_an_angle_that_the_data_leave_open_spans_one_period():
    """Normal noise looks the same from every angle."""
    rng = np.random.default_rng(1)
    data = {"t": np.tile(np.arange(30), 2), "g": np.repeat(["a", "b"], 30)}
    data["y"] = rng.normal(size=60)
    noise = "noise_nig(0, nu=50, fix_theta_mu=TRUE, fix_theta_nu=TRUE)"
    term = f"f(t, model='bv', sub_models=list(a='iid', b='iid'), noise={noise}, name='w')"
    known = ng.noise_normal(0.3, fix_theta_sigma=True)
    fit = ng.ngme(f"y ~ 0 + {term}", data, known, group="g", seed=1)
    low, high = fit.conf_int().loc["w.theta"] - fit.params["w.theta"]
    assert -np.pi / 2 - 1e-9 <= low < -np.pi / 8 and np.pi / 8 < high <= np.pi / 2 + 1e-9

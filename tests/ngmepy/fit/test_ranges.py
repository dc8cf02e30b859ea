import numpy as np
import pytest

import ngmepy as ng
from ngmepy.fit.ranges import LongAxis
from ngmepy.inference.standardised import Estimate
from tests.ngmepy import dense, zoo

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
LINE = {"t": np.linspace(0, 40, 801), "y": np.zeros(801), "g": np.resize(["a", "b"], 801)}


@pytest.mark.parametrize("alpha", [2, 2.6, 4])
def test_the_range_and_the_sd_are_those_of_the_fields_covariance(alpha):
    formula = (
        f"y ~ 0 + f(t, model=matern(alpha={alpha}, kappa=0.8), noise=noise_normal(3), name='s')"
    )
    fit = ng.ngme(formula, LINE, control_opt=dense.GIVEN)
    found = fit.field_params().estimate
    covariance = ng.ngme_cov_matrix(fit, "s")[400, 400:]
    assert found["s.marginal_sd"] == pytest.approx(covariance[0] ** 0.5, rel=0.01)
    correlation = np.interp(found["s.range"], LINE["t"][:401], covariance / covariance[0])
    assert correlation == pytest.approx(0.14, abs=0.01)


@pytest.mark.parametrize("shared", ["FALSE", "TRUE"])
def test_the_sds_of_two_skewed_fields_are_those_of_their_draws(shared):
    parts = "sub_models=list(a=matern(kappa=1), b=matern(kappa=2))"
    noise = zoo.pair("nig", "mu=2, sigma=1, nu=3", "mu=-3, sigma=2, nu=3", f", share_V={shared}")
    formula = f"y ~ 0 + f(t, model='bv', theta=0.4, rho=0.7, {parts}, {noise}, name='s')"
    fit = ng.ngme(formula, LINE, control_opt=dense.GIVEN, group="g")
    draws = fit.simulate(400, seed=1, posterior=False, m_noise=False).to_numpy()[100:700]
    found = fit.field_params().estimate[["s.a.marginal_sd", "s.b.marginal_sd"]]
    np.testing.assert_allclose(found, [draws[::2].std(), draws[1::2].std()], rtol=0.05)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ar1", {}),
        ("matern varying", {}),
        (
            "tp",
            {
                "field1.second.range": 8**0.5 / 2,
                "field1.second.marginal_sd": 3 / (4 * np.pi) ** 0.5 / 0.8,
            },
        ),
        ("bv_matern_normal", {"field1.a.range": 8**0.5 / 2, "field1.b.range": 8**0.5 / 3}),
    ],
)
def test_only_what_is_defined_is_reported(name, expected):
    found = zoo.simulated(name, 60, seed=1)[1].field_params()
    assert found.estimate.to_dict() == pytest.approx(expected)


def test_the_summary_shows_the_range_with_the_interval_of_kappa_inverted():
    fit = zoo.fitted("matern", 120, seed=1)[1]
    row = fit.field_params().loc["field1.range"]
    limits = 8**0.5 / fit.conf_int().loc["field1.kappa"][::-1]
    np.testing.assert_allclose(row[["lower", "upper"]], limits, rtol=1e-6)
    shown = next(line for line in fit.summary().splitlines() if line.startswith("field1.range"))
    assert list(map(float, shown.split()[1:])) == pytest.approx(list(row), rel=1e-3)
    assert "field1.marginal_sd" in fit.summary("field1")


@pytest.mark.parametrize("seed", range(4))
def test_a_mesh_too_coarse_for_the_range_is_announced_and_a_fine_one_is_not(seed, recwarn):
    rng = np.random.default_rng(seed)
    sites = 10 * rng.random((300, 2))
    fine = ng.fm_mesh_2d(loc_domain=sites, max_edge=[0.4, 2], offset=[0.3, 1])
    coarse = ng.fm_mesh_2d(loc_domain=sites, max_edge=[2, 4], offset=[1, 3])
    for kappa, mesh, warns in (2.8, coarse, True), (1.0, fine, False):
        field = ng.f(sites, ng.matern(fine, kappa=kappa), ng.noise_normal(3.5 * kappa))
        y = ng.simulate(field, seed=rng)[0] + rng.normal(0, 0.3, 300)
        recwarn.clear()
        ng.ngme("y ~ f(sites, model=matern(mesh))", {"y": y}, env={"sites": sites, "mesh": mesh})
        assert any("too coarse for field1" in str(each.message) for each in recwarn) == warns


@pytest.mark.parametrize("radius", [0.2, 0.7, 2.0])
def test_the_angles_allowed_are_those_whose_direction_fits(radius):
    covariance = np.array([[0.04, 0.015], [0.015, 0.02]])
    theta = radius * np.array([np.cos(3), np.sin(3)])
    estimate = Estimate.exactly(theta)._replace(covariance=covariance)
    angles = np.degrees(1.5) + np.linspace(-45, 45, 9001)
    across = np.array([-np.sin(np.radians(2 * angles)), np.cos(np.radians(2 * angles))])
    fits = (theta @ across) ** 2 < 1.96**2 * (across * (covariance @ across)).sum(axis=0)
    expected = angles[fits][[0, -1]] + (np.array([-45, 45]) if fits[0] else 0)
    np.testing.assert_allclose(LongAxis(slice(2)).interval(estimate, 0.05), expected, atol=0.02)

"""Sums over a grid, against closed forms and quadrature."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import ngmepy as ng
from tests.ngmepy.prediction.test_responses import SERIES, survey
from tests.ngmepy.response_coverage import HABITATS, shelf_index

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")


@pytest.fixture(scope="module")
def counts():
    return ng.ngme(SERIES, survey("poisson"), "poisson")


def test_the_sums_of_a_linear_model_have_students_intervals():
    data = survey("Gamma(link='log')", 12)
    cells = pd.DataFrame({"x": [0.0, 1.0, 3.0], "area": [2.0, 3.0, 4.0], "zone": list("bba")})
    found = ng.ngme("y ~ x", data).total(cells, "area", "zone", alpha=0.1)
    exact = smf.ols("y ~ x", data).fit().t_test([[4, 12], [5, 3]])
    assert found.index.tolist() == ["a", "b"]
    np.testing.assert_allclose(found["mean"], exact.effect)
    np.testing.assert_allclose(found.upper - found.lower, np.diff(exact.conf_int(0.1))[:, 0], 0.02)


def test_a_gaussian_field_sums_to_what_its_draws_do():
    data = survey("Gamma(link='log')", 60)
    fit = ng.ngme(SERIES, data)
    sums = fit.simulate(3000, seed=1, m_noise=False).groupby(data.x > 0).sum()
    found = fit.total(by=data.x > 0)
    np.testing.assert_allclose(found.se, sums.std(axis=1), rtol=0.05)
    np.testing.assert_allclose(found["mean"], sums.mean(axis=1), atol=0.1 * found.se.max())


def test_the_total_of_a_rate_has_its_gamma_interval():
    fit = ng.ngme("n ~ offset(log(hooks))", {"n": [30, 50], "hooks": [100, 300]}, "poisson")
    found = fit.total({"area": [10.0, 40.0]}, "area", offset=0, sampling_size=4000).iloc[0]
    exact = stats.gamma(80, scale=50 / 400)
    np.testing.assert_allclose(found, [10, exact.std(), *exact.interval(0.95)], rtol=0.025)


def test_each_correction_comes_closer_to_the_exact_mean():
    y = np.array([0, 1, 3])
    held = ng.control_opt(estimation=False)
    fit = ng.ngme(
        "y ~ 0 + f(t, model='iid')", {"y": y, "t": [1, 2, 3]}, "poisson", control_opt=held
    )
    grid = np.linspace(-8, 8, 2001)
    weights = stats.poisson.pmf(y[:, None], np.exp(grid)) * stats.norm.pdf(grid)
    exact = (weights @ np.exp(grid) / weights.sum(axis=1)).sum() + np.exp(0.5)
    cells = {"t": [1, 2, 3, 4]}
    found = [fit.total(cells, bias_correct=how)["mean"].item() for how in (False, True, "full")]
    errors = abs(np.array(found) / exact - 1)
    assert errors[0] > 0.15 and errors[1] < 0.03 and errors[2] < 0.01


def test_the_full_correction_sums_the_map(counts):
    data = survey("poisson")
    expected = pd.Series(counts.fittedvalues * data.x**2).groupby(data.t // 20).sum()
    found = counts.total(data, data.x**2, data.t // 20, bias_correct="full", sampling_size=50)
    np.testing.assert_allclose(found["mean"], expected, rtol=1e-5)


def test_a_dict_repeats_the_cells_and_the_answer_repeats(counts):
    cells = pd.DataFrame({"x": [0.0, 1.0], "area": [1.0, 2.0]})
    long = pd.concat([cells.assign(t=t) for t in (7, 3)])
    first = counts.total(cells, "area", {"t": [7, 3]}, sampling_size=100)
    pd.testing.assert_frame_equal(first, counts.total(long, "area", "t", sampling_size=100))
    both = counts.total(long, "area", ["t", "x"], wald=True)
    np.testing.assert_allclose(both["mean"].groupby("t").sum(), first["mean"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, -1]}, "weights is negative in row 1"),
        ({"weights": [1, np.nan]}, "weights is missing in row 1"),
        ({"weights": "aera"}, "not a column.*area"),
        ({"by": "year"}, "by='year' is not a column"),
        ({"by": {"t": [1]}}, "already"),
        ({"bias_correct": "all"}, "unknown bias_correct"),
        ({"wald": True, "conditional": True}, "choose one"),
    ],
)
def test_bad_arguments_are_named(counts, options, message):
    with pytest.raises(ValueError, match=message):
        counts.total({"t": [1, 2], "x": [0.0, 1.0], "area": [1.0, 2.0]}, **options)


def test_counts_on_a_skewed_field_sum_to_the_posterior_means_found_on_a_grid():
    y = np.array([0, 2, 12])
    text = "y ~ 0 + f(t, model='iid', noise=noise_nig(mu=0.3, sigma=0.7, nu=1))"
    held = ng.control_opt(estimation=False)
    fit = ng.ngme(text, {"y": y, "t": [1, 2, 3]}, "poisson", control_opt=held)
    grid = np.linspace(-12, 6, 3001)
    prior = stats.norminvgauss.pdf(grid, np.hypot(1, 3 / 7), 3 / 7, -0.3, 0.7)
    weights = stats.poisson.pmf(y[:, None], np.exp(grid)) * prior
    exact = weights @ np.exp(grid) / weights.sum(axis=1)
    found = fit.total(by=["a", "b", "c"], sampling_size=3000, seed=1)
    np.testing.assert_allclose(found["mean"], exact, rtol=0.06)
    np.testing.assert_allclose(fit.predict(type="response", seed=1).mean, exact, rtol=0.08)
    with pytest.raises(ValueError, match="wald needs normal noise"):
        fit.total(wald=True)


@pytest.mark.parametrize("habitat", ["cliff", "cup"])
def test_an_extrapolated_smooth_does_not_rule_the_interval(habitat):
    found = pd.DataFrame([shelf_index(np.random.default_rng(seed), habitat) for seed in range(8)])
    assert ((found.lower < 1) & (found.upper > 1)).sum() >= 7
    # Without a ceiling, a quarter of such upper limits pass this.
    assert (found.upper < 6 * found["mean"]).all()


def test_a_trend_that_the_data_establish_is_extrapolated_in_full():
    rng = np.random.default_rng(1)
    data = {"x": np.linspace(0, 1, 200)}
    data["y"] = rng.poisson(np.exp(2 + 2 * data["x"]))
    found = ng.ngme("y ~ x", data, "poisson").total({"x": [3.0]}, sampling_size=4000).iloc[0]
    exact = smf.poisson("y ~ x", pd.DataFrame(data)).fit(disp=False).t_test([1, 3]).conf_int()
    np.testing.assert_allclose([found.lower, found.upper], np.exp(exact[0]), rtol=0.03)


@pytest.mark.parametrize("habitat", ["cliff", "cup"])
def test_the_mean_stays_in_the_interval_far_beyond_the_data(habitat):
    for seed in range(100, 112):
        rng = np.random.default_rng(seed)
        depth = rng.uniform(-2, 2, 150)
        root = np.exp(HABITATS[habitat](depth) / 2)
        hauls = {"depth": depth, "y": rng.gamma(rng.poisson(root), root)}
        fit = ng.ngme("y ~ s(depth)", hauls, "tweedie")
        for kind in True, "full":
            found = fit.total({"depth": np.linspace(-6, 6, 40)}, bias_correct=kind).iloc[0]
            assert found.lower < found["mean"] < found.upper

"""What each plot draws, against dense algebra and closed forms."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import ngmepy as ng
from tests.ngmepy import dense, zoo
from tests.ngmepy.plots import drawn

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
Z = stats.norm.ppf(0.975)


def test_the_band_of_a_series_is_its_smoothed_mean_and_interval():
    t = np.arange(30)
    y = np.random.default_rng(1).normal(size=30)
    held = ng.control_opt(estimation=False)
    fit = ng.ngme("y ~ 0 + f(t, model='ar1', rho=0.6)", {"t": t + 5, "y": y}, control_opt=held)
    prior = 0.6 ** abs(t - t[:, None]) / (1 - 0.6**2)
    posterior = np.linalg.inv(np.linalg.inv(prior) + np.eye(30))
    mean = posterior @ y
    half = Z * np.sqrt(posterior.diagonal())
    (ax,) = drawn.panels(ng.plot_field(fit))
    np.testing.assert_allclose(drawn.line(ax), [t + 5, mean], atol=1e-9)
    np.testing.assert_allclose(drawn.band(ax), [t + 5, mean - half, mean + half], atol=1e-6)


def test_each_field_of_a_pair_is_in_its_own_panel():
    fit = zoo.simulated("bv_normal", 40, seed=1)[1]
    names = fit.latent(0).structure.field_names
    for ax, name in zip(drawn.panels(ng.plot_field(fit)), names, strict=True):
        x, mean = drawn.line(ax)
        np.testing.assert_allclose(mean, fit.predict(x, type="field1", group=name).mean, atol=1e-9)


@pytest.mark.parametrize("time", [None, 2])
def test_the_map_of_a_product_shows_the_time_asked_for(time):
    mesh = zoo.inputs(60)[1]["mesh"]
    fit = zoo.simulated("tp", 60, seed=1)[1]
    figure = ng.plot_field(fit, time=time)
    plt.close(figure)
    maps = [ax.collections[0].get_array() for ax in figure.axes if ax.get_title()]
    shown = fit.latent(0).term.maps[0].max() if time is None else time
    expected = fit.predict({"field1": (np.full(mesh.n, shown), mesh.loc)}, type="field1")
    np.testing.assert_allclose(maps, [expected.mean, expected.sd], atol=1e-8)


@pytest.fixture(scope="module")
def regression():
    """A fit, with each row's prediction and residual from the others, at the fit's parameters."""
    data, fit = zoo.simulated("ar1", 40, seed=2)
    mean, signal, noise = dense.moments(fit.model, fit.theta)
    precision = np.linalg.inv(signal + noise)
    error = precision @ (data.y - mean) / precision.diagonal()
    return fit, data.y.to_numpy() - error, error * np.sqrt(precision.diagonal())


def test_the_residual_plot_shows_held_out_errors(regression):
    fit, predicted, z = regression
    by_row, by_prediction = drawn.panels(ng.plot_residuals(fit))
    np.testing.assert_allclose(drawn.points(by_row), [np.arange(40), z], atol=1e-7)
    np.testing.assert_allclose(drawn.points(by_prediction), [predicted, z], atol=1e-7)


def test_the_qq_plot_shows_the_order_statistics_in_their_band(regression):
    fit, _, z = regression
    (ax,) = drawn.panels(ng.plot_qq(fit))
    expected = sm.ProbPlot(z, a=0.5)
    quantiles = [expected.theoretical_quantiles, expected.sample_quantiles]
    np.testing.assert_allclose(drawn.points(ax), quantiles, atol=1e-7)
    samples = np.sort(np.random.default_rng(1).normal(size=(20_000, 40)))
    np.testing.assert_allclose(
        drawn.band(ax)[1:], np.quantile(samples, [0.025, 0.975], axis=0), atol=0.04
    )


def test_the_noise_plot_shows_the_density_and_the_normal_one_with_its_variance():
    (ax,) = drawn.panels(ng.plot_noise(ng.noise_nig(mu=1, sigma=1, nu=0.5)))
    x, normal = drawn.line(ax, 0)
    law = stats.norminvgauss(np.sqrt(0.5 * 1.5), 0.5**0.5, -1, 0.5**0.5)
    np.testing.assert_allclose(normal, stats.norm.pdf(x, 0, law.std()), rtol=1e-3)
    np.testing.assert_allclose(drawn.line(ax, 1), [x, law.pdf(x)], rtol=2e-3)


def test_each_trace_ends_at_its_estimate_and_a_window_averages_it():
    fit = zoo.fitted("ar1", 60, seed=1)[1]
    names = ["field1.rho", "field1.sigma", "noise.sigma", "(Intercept)", "x"]
    plain, smooth = (drawn.panels(ng.traceplot(fit, "all", window)) for window in (1, 2))
    for name, ax, smoothed in zip(names, plain, smooth, strict=True):
        steps, path = drawn.line(ax)
        assert steps.tolist() == list(range(len(fit.trace)))
        assert path[-1] == pytest.approx(fit.params[name])
        np.testing.assert_allclose(drawn.line(smoothed)[1][1:], (path[1:] + path[:-1]) / 2)


@pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
def test_a_field_whose_level_is_unknown_is_shown_about_its_average():
    x = np.repeat(np.linspace(0, 10, 41), 6)
    data = {"x": x, "y": np.sin(x / 2) + np.random.default_rng(1).normal(0, 0.2, len(x))}
    fit = ng.ngme('y ~ f(x, model = "matern", name = "w")', data)
    assert fit.predict(type="w").sd.min() > 1
    shown = ng.plot_field(fit, seed=1).data
    assert set(shown.field) == {"w, less its average"}
    # The intercept cancels, so the whole predictor has the same shape.
    draws = fit.predict(return_samples=True, sampling_size=4000, seed=2).samples[::6]
    draws -= draws.mean(axis=0)
    np.testing.assert_allclose(shown["mean"], draws.mean(axis=1), atol=0.01)
    np.testing.assert_allclose(shown.high - shown.low, 3.92 * draws.std(axis=1), rtol=0.2)
    assert set(ng.plot_field(fit, conditional=True).data.field) == {"w"}

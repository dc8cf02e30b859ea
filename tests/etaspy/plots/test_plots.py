from copy import deepcopy

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import etaspy
from etaspy.forecasting.charts import RED
from tests.etaspy.support import LINKS, TRUTH, tutorial

pytestmark = pytest.mark.filterwarnings("error::plotnine.exceptions.PlotnineWarning")


def test_triggering_curves_are_gt_and_omori():
    samples, t = pd.DataFrame([TRUTH]), np.linspace(1e-6, 5, 20)[:-1]
    plots = {
        etaspy.triggering_fun_plot({"M0": 2.5}, samples, None, 4, 5, 20): etaspy.gt(
            TRUTH, t, 0, 4, 2.5
        ),
        etaspy.omori_plot_posterior(None, samples, None, 5, 20): etaspy.omori(TRUTH, t, 0),
    }
    for plot, expected in plots.items():
        assert_allclose(plot.layers[0].geom.data["rate"], expected)


def drawn(plot):
    """Draw a plot, and return the data of its layers as they reached the canvas."""
    built = deepcopy(plot)
    plt.close(built.draw())
    panels = built._build_objs.layout.layout
    return [layer.data.merge(panels, on="PANEL") for layer in built._build_objs.layers]


def test_marginals_are_densities_of_the_draws(tutorial_fit):
    truth = pd.DataFrame({"x": TRUTH.values(), "param": list(TRUTH)})
    plot = etaspy.get_posterior_param(tutorial_fit).post_plot
    curves, _, lines = drawn(plot + p9.geom_vline(p9.aes(xintercept="x"), truth))
    assert dict(zip(lines["param"], lines["xintercept"], strict=True)) == TRUTH
    assert set(curves["param"]) == set(TRUTH)
    for name, curve in curves.groupby("param"):
        below = cumulative_trapezoid(curve["y"], curve["x"], initial=0)
        quartiles = tutorial_fit.quantile([0.25, 0.5, 0.75])[name]
        assert_allclose(np.interp(quartiles, curve["x"], below), [0.25, 0.5, 0.75], atol=0.03)


def test_the_count_is_drawn_with_its_band_and_the_observed_number(tutorial_fit):
    count = etaspy.get_posterior_N(tutorial_fit)
    band, line, observed = drawn(count.post_plot_shaded)
    assert_allclose(line[["x", "y"]], count.post_df[["N", "mean"]])
    assert_allclose(band[["ymin", "ymax"]], count.post_df[["q0_025", "q0_975"]])
    assert observed["xintercept"].tolist() == [len(tutorial(1).query("0 < ts <= 365"))]


def test_pairs_show_each_correlation_and_contours_about_most_samples(tutorial_fit):
    pairs = etaspy.post_pairs_plot(tutorial_fit, 600, seed=1)
    samples = pairs.post_samp_df
    paths, labels = drawn(pairs.pair_plot)
    assert len(labels) == 10
    for label in labels.itertuples():
        assert label.label == f"r = {samples[label.row].corr(samples[label.column]):.2f}"
    contours = paths.query("row == 'p' and column == 'mu'").groupby("group")
    shares = [
        Path(line[["x", "y"]]).contains_points(samples[["mu", "p"]]).mean() for _, line in contours
    ]
    assert 0.15 < shares[0] < 0.4
    assert 0.85 < max(shares) < 0.99


def test_curves_of_the_posterior_and_the_prior_have_their_bands(tutorial_fit):
    scores = np.random.default_rng(2).standard_normal((5, 4000))
    prior = [link(z) for link, z in zip(LINKS.values(), scores, strict=True)]
    posterior = tutorial_fit.marginals().T
    options = {"n_samp": 4000, "n_breaks": 5, "seed": 1}
    t = 0.5
    cases = [
        (etaspy.triggering_fun_plot(tutorial_fit, **options), posterior, True),
        (
            etaspy.triggering_fun_plot_prior({"link_functions": LINKS, "M0": 2.5}, **options),
            prior,
            True,
        ),
        (etaspy.omori_plot_prior(tutorial_fit, **options), prior, False),
    ]
    for plot, (mu, K, alpha, c, p), whole in cases:
        rates = (1 + t / c) ** -p * (K * np.exp(1.5 * alpha) if whole else 1)
        curves, band, *background = drawn(plot)
        band = band[np.isclose(band["x"], t, atol=1e-5)]["y"]
        assert_allclose([np.mean(rates < each) for each in band], [0.025, 0.975], atol=0.015)
        curves = curves[np.isclose(curves["x"], t, atol=1e-5)]["y"]
        assert stats.ks_2samp(curves, rates).pvalue > 0.001
        assert len(background) == whole
        for lines in background:
            shares = [np.mean(mu < each) for each in lines["yintercept"]]
            assert_allclose(shares, [0.025, 0.975], atol=0.015)


def test_a_forecasts_bars_are_the_shares_of_its_counts(calm_fit):
    result = etaspy.forecast(calm_fit, 5, 300, seed=1)
    bars, observed = drawn(result.plot(observed=2))
    assert_allclose(bars["y"], [np.mean(result.counts == n) for n in bars["x"]])
    assert bars["y"].sum() >= 0.99
    assert observed["xintercept"].tolist() == [2]


def test_a_backtest_shows_ranges_and_marks_the_misses():
    columns = {"T1": [3, 4], "lower": [0, 1], "median": [2, 4], "upper": [9, 20]}
    table = pd.DataFrame(columns | {"observed": [30, 5], "covered": [False, True]})
    ranges, medians, points = drawn(etaspy.Backtest(table).plot())
    assert_allclose(np.expm1(ranges[["ymin", "ymax"]]), table[["lower", "upper"]])
    assert_allclose(np.expm1(medians["y"]), table["median"])
    assert_allclose(points[["x", "y"]], np.column_stack([[3, 4], np.log1p([30, 5])]))
    assert points["color"].tolist() == [RED, "black"]


def test_residuals_show_the_excess_of_events_and_kolmogorovs_distance(calm_fit):
    checked = etaspy.residuals(calm_fit)
    bands, _, curves = drawn(checked.plot())
    (_, counts), (_, waits) = curves.groupby("panel")
    n = len(checked.tau)
    assert_allclose(counts["x"], checked.tau)
    assert_allclose(counts["y"], np.arange(1, n + 1) - n * checked.tau / checked.total)
    assert waits["y"].abs().max() == pytest.approx(checked.statistic, abs=1.01 / n)
    limit = stats.kstwobign.ppf(0.95) / np.sqrt(n)
    assert_allclose(np.sort(bands["yintercept"]), np.array([-n, -1, 1, n]) * limit, rtol=1e-3)


def test_a_catalogue_and_its_magnitudes(calm_events):
    (points,) = drawn(etaspy.catalogue_plot(calm_events))
    assert_allclose(points.sort_values("x")[["x", "y"]], calm_events[["ts", "magnitudes"]])
    magnitudes = calm_events["magnitudes"].round(1)
    threshold, points, line = drawn(etaspy.frequency_magnitude_plot(magnitudes, 2.7))
    assert threshold["xintercept"].tolist() == [2.7]
    at_least, in_bin = (each for _, each in points.groupby("group"))
    assert_allclose(10 ** in_bin["y"], magnitudes.value_counts().sort_index())
    assert_allclose(10 ** at_least["y"], [np.sum(magnitudes > m - 0.05) for m in at_least["x"]])
    slope, _ = np.polyfit(line["x"], line["y"], 1)
    assert -slope == pytest.approx(etaspy.estimate_b_value(magnitudes, 2.7).b)
    assert 10 ** line["y"].iloc[0] == pytest.approx(np.sum(magnitudes >= 2.7))

"""A hurdle's results, against two separate GLMs and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import ngmepy as ng
from tests.ngmepy.prediction.test_responses import SERIES, survey

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")


@pytest.fixture(scope="module")
def data():
    return survey("delta_gamma")


@pytest.fixture(scope="module")
def fit(data):
    return ng.ngme(SERIES, data, "delta_gamma")


def test_the_mean_is_the_product_of_two_glms_and_only_one_has_the_offset(data):
    data = data.assign(e=1 + data.t % 3, present=1 * (data.y > 0))
    fit = ng.ngme("y ~ x + offset(log(e))", data, "delta_gamma")
    positives = data[data.y > 0]
    gamma = sm.families.Gamma(sm.families.links.Log())
    first = smf.glm("present ~ x", data, family=sm.families.Binomial()).fit()
    second = smf.glm("y ~ x", positives, family=gamma, offset=np.log(positives.e)).fit()
    np.testing.assert_allclose(fit.feff, [*first.params, *second.params], atol=1e-4)
    new = pd.DataFrame({"x": [-1.0, 2.0], "e": [5.0, 7.0]})
    expected = first.predict(new) * second.predict(new) * new.e
    np.testing.assert_allclose(
        fit.predict(data=new, type="expected", wald=True).mean, expected, 1e-3
    )
    np.testing.assert_allclose(fit.predict(data=new, wald=True).mean, np.log(expected), atol=1e-3)
    found = fit.total(new, offset=0, wald=True)["mean"].item()
    assert found == pytest.approx((expected / new.e).sum(), rel=1e-3)


def test_zeros_come_as_often_as_presence_fails(fit):
    absent = 1 - fit.presence.fittedvalues
    zeros = (fit.simulate(600, seed=1) == 0).mean(axis=1)
    assert abs(zeros - absent).max() < 0.08
    found = fit.predict(type="response", q=0.4, seed=1)
    assert (found[0.4][absent > 0.45] == 0).all() and (found[0.4][absent < 0.35] > 0).all()
    np.testing.assert_allclose(found.mean, (1 - absent) * fit.positive.fittedvalues)


def test_the_total_has_the_spread_of_simulated_means(fit):
    sums = fit.simulate(2000, seed=1, m_noise=False).sum()
    found = fit.total(bias_correct="full", sampling_size=2000).iloc[0]
    np.testing.assert_allclose(
        found.drop("se"), [sums.mean(), *sums.quantile([0.025, 0.975])], 0.03
    )
    assert found.se == pytest.approx(sums.std(), rel=0.08)


def test_it_survives_saving(fit, data, tmp_path):
    fit.save(tmp_path / "fit")
    loaded = ng.load(tmp_path / "fit")
    assert loaded.summary() == fit.summary() and repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.total(wald=True), fit.total(wald=True))
    np.testing.assert_allclose(loaded.resid + fit.fittedvalues, data.y, atol=1e-12)


def test_what_belongs_to_one_part_says_so(fit):
    assert "positive.w.rho" in fit.summary("w") and "positive.x" not in fit.summary("w")
    with pytest.raises(ValueError, match=r"fit\.presence"):
        fit.predict(type="w")
    with pytest.raises(TypeError, match=r"fit\.presence"):
        ng.plot_field(fit)

"""The plotted effects, against dense algebra and the known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ngmepy as ng
from ngmepy.plots.smooths import plot_smooth
from ngmepy.prediction.effects import ranef
from tests.ngmepy.plots import drawn

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"x": rng.uniform(20, 50, 400), "z": rng.random(400)})
    frame["sex"] = rng.choice(["F", "M"], 400)
    frame["n"] = rng.poisson(np.exp(2 + np.where(frame.sex == "F", np.sin(frame.x / 4), 0)))
    return frame.assign(y=np.sin(frame.x / 4) + 2 * frame.z + rng.normal(0, 0.3, 400))


def test_each_level_gets_its_own_curve_and_band(data):
    fit = ng.ngme("n ~ sex + s(x, by=sex)", data, "poisson")
    for ax, sex, size in zip(drawn.panels(plot_smooth(fit)), "FM", (1, 0), strict=True):
        own = data.x[data.sex == sex]
        x, mean = drawn.line(ax)
        _, lower, upper = drawn.band(ax)
        assert (x[0], x[-1]) == pytest.approx((own.min(), own.max()))
        new = {"x": x, "sex": [sex] * len(x)}
        found = fit.predict(data=new, type=f"s(x):sex{sex}", q=[0.025, 0.975])
        np.testing.assert_allclose([mean, lower, upper], [found.mean, found[0.025], found[0.975]])
        truth = size * (np.sin(x / 4) - np.sin(own / 4).mean())
        assert (abs(mean - truth) < 3 * found.sd).all()
    assert len(drawn.panels(plot_smooth(fit, "s(x)"))) == 2
    assert len(drawn.panels(ng.plot_field(fit, "s(x):sexM"))) == 1


def test_the_terms_add_up_to_the_predictor_and_edf_is_the_trace_of_the_smoother(data):
    fit = ng.ngme("y ~ s(x) + s(z)", data)
    both = fit.predict(type=["s(x)", "s(z)"], conditional=True).mean
    np.testing.assert_allclose(both + fit.feff.iloc[0], fit.predict(conditional=True).mean)
    parts = [fit.model.problem.X.toarray(), *(each.A.toarray() for each in fit.model.latents)]
    ratios = fit.params["noise.sigma"] / fit.params[["s(x).sigma", "s(z).sigma"]]
    penalty = np.repeat([0, *ratios**2], [part.shape[1] for part in parts])
    gram = np.hstack(parts).T @ np.hstack(parts)
    trace = np.trace(np.linalg.solve(gram + np.diag(penalty), gram))
    assert 1 + fit.edf.sum() == pytest.approx(trace, abs=1e-3)
    assert f"s(x) {fit.edf['s(x)']:.2f}" in fit.summary()


def test_a_surface_is_drawn_only_near_the_data(data):
    half = data[(data.x - 20) / 30 > data.z]
    fit = ng.ngme("y ~ s(x, z)", half.assign(x=half.x / 30))
    plot = plot_smooth(fit)
    cells = plot.data
    assert ((cells.y - (cells.x - 2 / 3)).max() < 0.2) and len(cells) > 1000
    expected = fit.predict(data={"x": cells.x, "z": cells.y}, type="s(x,z)").mean
    np.testing.assert_allclose(cells["mean"], expected, atol=1e-8)
    (ax,) = drawn.panels(plot)
    assert len(ax.collections[0].get_paths()) == len(cells)


def test_a_model_without_a_smooth_is_refused(data):
    with pytest.raises(ValueError, match=r"no s\(\) term"):
        plot_smooth(ng.ngme("y ~ x", data))


def test_levels_get_their_shrunken_means_in_order():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"g": np.repeat(list("ebdac"), 4)})
    data["y"] = np.repeat(rng.normal(0, 2, 5), 4) + rng.normal(size=20)
    fit = ng.ngme("y ~ (1 | g)", data)
    level, between, within = fit.params
    variance = 1 / (4 / within**2 + 1 / between**2)
    expected = (data.groupby("g").y.mean() - level) * 4 / within**2 * variance
    found = ranef(fit, conditional=True)["g"]
    assert found["mean"].to_dict() == pytest.approx(expected.to_dict())
    np.testing.assert_allclose(found.upper - found["mean"], stats.norm.ppf(0.975) * variance**0.5)
    (ax,) = drawn.panels(ng.plot_field(fit, conditional=True))
    x, place = drawn.points(ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == expected.sort_values().index.tolist()
    np.testing.assert_allclose(x[place.argsort()], expected[names])


def test_each_level_has_a_row_for_each_effect(data):
    data = data.assign(g=np.arange(400) % 7, y=data.y + (np.arange(400) % 7) * data.z)
    fit = ng.ngme("y ~ z + (1 + z | g)", data)
    effects = ranef(fit, "g")["mean"].unstack()
    rows = effects.loc[data.g.astype(str)].to_numpy()
    np.testing.assert_allclose(rows[:, 0] + rows[:, 1] * data.z, fit.predict(type="g").mean)


def test_curves_and_surfaces_are_all_drawn(data):
    fit = ng.ngme("y ~ s(x, z, k=10) + s(n, by=sex, k=4)", data[:150])
    assert len(drawn.panels(plot_smooth(fit))) == 3
    by_level = sum(fit.predict(type=f"s(n):sex{sex}").mean for sex in "FM")
    np.testing.assert_allclose(fit.predict(type="s(n)").mean, by_level, atol=1e-7)


def test_yearly_regions_are_shown_by_name_for_the_year_in_the_title():
    year, region = np.indices((2, 3)).reshape(2, -1)
    data = {"year": 2000 + year, "r": np.array(list("abc"))[region], "y": [0.0, 1, 5, 3, -2, 0]}
    text = "y ~ 0 + f(list(year, r), model=tp(iid(), besag(edges)), name='w')"
    held = ng.control_opt(estimation=False)
    fit = ng.ngme(text, data, control_opt=held, env={"edges": [["a", "b"], ["b", "c"]]})
    effects = ranef(fit, "w")["mean"]
    np.testing.assert_allclose(
        effects[list(zip(data["year"], data["r"], strict=True))], fit.fittedvalues
    )
    shown = ng.plot_field(fit, time=2000).data
    assert set(shown.effect) == {"w at 2000"}
    assert dict(zip(shown.level, shown["mean"], strict=True)) == pytest.approx(
        effects[2000].to_dict()
    )

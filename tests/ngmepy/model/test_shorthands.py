"""Bars, smooths and varying coefficients as users meet them."""

import re

import numpy as np
import pandas as pd
import pytest

import ngmepy as ng
from ngmepy.model.curves import curves
from tests.ngmepy import dense, zoo

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
DATA, ENV = zoo.inputs(60)


def given(terms, data=DATA, **options):
    return ng.ngme(f"y ~ {terms}", data, control_opt=dense.GIVEN, **{"env": ENV} | options)


def test_a_new_level_has_the_covariance_that_is_reported():
    data, _ = zoo.simulated("bars", 240, seed=1)
    fit = ng.ngme("y ~ x + (1 + x | label)", data)
    x = np.array([-2.0, 0.0, 3.0])
    found = fit.predict(data={"x": x, "label": ["new"] * 3}, conditional=True)
    first, second, cor = fit.params.iloc[2:5]
    np.testing.assert_allclose(found.mean, fit.feff.iloc[0] + fit.feff.iloc[1] * x)
    np.testing.assert_allclose(
        found.sd**2, first**2 + 2 * cor * first * second * x + (second * x) ** 2
    )


def test_correlated_effects_survive_saving_and_an_empty_table(tmp_path):
    fit = ng.ngme("y ~ x + (1 + x | g / day) + s(east, by=g)", DATA)
    fit.save(tmp_path / "fit")
    loaded = ng.load(tmp_path / "fit")
    new = DATA[:4].assign(day=[1, 2, 8, 9])
    found, expected = (each.predict(data=new, conditional=True).mean for each in (loaded, fit))
    np.testing.assert_array_equal(found, expected)
    assert not len(loaded.predict(data=new[:0], conditional=True).mean)


def test_a_line_that_the_formula_has_already_is_left_out_of_a_smooth():
    assert list(given("x + s(x)", DATA.assign(x=1e7 + DATA.x)).feff.index) == ["(Intercept)", "x"]
    names = given("0 + s(x) + s(x, by=g)").feff.index
    assert list(names) == ["s(x).fixed1", "s(x):ga.fixed1"]


def test_a_level_is_the_same_as_an_integer_a_float_or_text():
    fit = given("(1 | id)", DATA.assign(id=100_000 * DATA.day))
    means = [fit.predict(data={"id": [id]}).mean[0] for id in (100_000, 1e5, "100000", 7)]
    assert means[0] == means[1] == means[2] != means[3]


def test_a_factor_may_have_the_name_of_the_measurement_noise():
    assert given("(1 | noise)", DATA.assign(noise=DATA.day)).llf == given("(1 | day)").llf


def test_nested_levels_with_colons_stay_apart():
    data = pd.DataFrame({"a": ["p:q", "p"] * 3, "b": ["r", "q:r"] * 3, "y": range(6)})
    assert given("(1 | a:b)", data).latent("a:b").structure.domain.n == 2


def test_all_replicates_share_the_bars_and_smooths():
    terms = "s(x) + (1 | day)"
    assert given(terms, replicate="half").llf == pytest.approx(given(terms).llf)


def test_rows_without_a_response_do_not_shape_a_smooth():
    gappy = DATA.assign(y=DATA.y.mask(DATA.x > 1))
    assert given("s(x)", gappy).llf == pytest.approx(given("s(x)", gappy.dropna()).llf)


def test_a_smooth_of_many_points_recovers_its_curve():
    rng = np.random.default_rng(1)
    x = rng.lognormal(size=2500)
    fit = ng.ngme("y ~ s(x, k=20)", {"x": x, "y": np.sin(x / 2) + rng.normal(0, 0.2, len(x))})
    grid = np.linspace(0.1, 8, 30)
    found = fit.predict(data={"x": grid}, conditional=True)
    assert (abs(found.mean - np.sin(grid / 2)) < 4 * found.sd + 0.02).all() and found.sd.max() < 0.1


def test_a_smooth_of_few_values_takes_a_smaller_basis():
    assert given("s(day)").latent("s(day)").structure.domain.n == 3


def test_the_curves_add_up_to_the_prediction():
    fit = ng.ngme("y ~ 0 + g + s(east, by=g) + s(north, by=x, k=4)", DATA)
    W = np.random.default_rng(1).normal(size=fit.model.size)
    beta = fit.feff.to_numpy()
    total = beta[1 * (DATA.g == "b")]
    inputs = [(DATA.east, DATA.g == "a"), (DATA.east, DATA.g == "b"), (DATA.north, DATA.x)]
    for curve, (x, by) in zip(curves(fit.model), inputs, strict=True):
        X, A = curve.design(x.to_numpy())
        total = total + by * (X @ beta + A @ W)
        np.testing.assert_array_equal(curve.points[:, 0], x[by != 0])
    expected = fit.model.problem.X @ beta + fit.model.design(fit.model.observed) @ W
    np.testing.assert_allclose(total, expected, atol=1e-10)


def test_the_callers_own_function_s_keeps_its_meaning():
    assert list(given("s(x)", env={"s": np.sin}).feff.index) == ["(Intercept)", "s(x)"]
    assert given("mgcv::s(x)", env={"s": np.sin}).latent("s(x)")


def test_by_multiplies_the_covariance():
    plain = ng.f(DATA.t, ng.ar1(rho=0.5))
    varying = ng.f(DATA.t, ng.ar1(rho=0.5), by=DATA.x)
    expected = dense.covariance(plain) * np.outer(DATA.x, DATA.x)
    np.testing.assert_allclose(dense.covariance(varying), expected, atol=1e-12)


def test_a_walking_slope_does_not_depend_on_the_unit_of_its_covariate():
    data = DATA.assign(y=DATA.y + DATA.x * np.sin(DATA.t / 9) * 3)
    formula = "y ~ x + f(t, model='rw1', by=x)"
    first, other = (ng.ngme(formula, data.assign(x=unit * data.x)) for unit in (1, 1000))
    assert other.llf == pytest.approx(first.llf, abs=1e-4)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("(1 | I(0 * t))", "has one level"),
        ("(0 | day)", "no effect before the bar"),
        ("(1 | day + g)", "(1 | a) + (1 | b)"),
        ("(1 | day) + (x | day)", "(Intercept) of day is given twice"),
        ("(x + I(2 * x) | day)", "linearly dependent"),
        ("(factor(t) | day)", "the limit is 50"),
        ("(1 | ifelse(t == 3, NA, day))", "missing or infinite in row 2"),
        ("(1 | cbind(day, t))", "must be one column"),
        ("fe(~ (1 | day))", "belongs in the main formula"),
        ("s(g)", "a factor goes in by="),
        ("s(x):g", "write s(x, by = g)"),
        ("s(x) + s(x, k=5)", "s(x) is given twice"),
        ("s(day, k=6)", "only 5 distinct values"),
        ("s(x, k=1e9)", "the limit is 500"),
        ("s(x, I(2 * x))", "determine each other"),
        ("s(x, t, bs='cr')", "at most 1 covariate"),
        ("s(x, bs='cr', m=3)", "takes no m"),
        ("s(x, bs='cc', knots=c(0, 1))", "outside the cycle"),
        ("s(x, bs='fs')", 'bs = "fs" is not supported'),
        ("s(x, bs='tq')", "unknown bs"),
        ("s(day, bs='re')", "needs a factor"),
        ("s(x, by=I(0 * x))", "by is 0 in every row"),
        ("(s(x) | day)", "a smooth is a term of its own"),
        ("s(x, sp=1)", "does not take sp"),
        ("s(x, fx=TRUE)", "does not take fx"),
        ("s(x, id=1)", "does not take id"),
        ("s(x, df=4)", "no argument 'df'"),
        ("te(x, t)", "te() is not supported"),
        ("f(t, model='ar1', by=g)", "use replicate="),
        ("f(t, model='ar1', by=1 / (t - 3))", "by is missing or infinite in row 2"),
    ],
)
def test_what_cannot_be_fitted_is_named(terms, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        given(terms)


@pytest.mark.parametrize(
    ("terms", "new", "message"),
    [
        ("(1 | day)", {"x": [1]}, "no variable 'day'"),
        ("s(x, by=g)", {"x": [1], "g": ["c"]}, "'c'"),
        ("s(x)", {"x": [np.nan]}, "x is missing or infinite in row 0"),
    ],
)
def test_what_cannot_be_predicted_is_named(terms, new, message):
    with pytest.raises(ValueError, match=message):
        given(terms).predict(data=new)

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ngmepy as ng
from tests.ngmepy import zoo
from tests.ngmepy.dense import GIVEN

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
DATA, ENV = zoo.inputs(60)
HOLED = DATA.assign(hole=DATA.east.mask(DATA.index == 7), twice=2 * DATA.x, one=1.0)
PAIR = "sub_models=list(a='ar1', b='ar1')"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ f(t, model='ar11')", r"(?s)unknown model 'ar11'; did you mean 'ar1'.*\^"),
        ("y ~ f(t, model='ar1', rh=0.5)", r"no argument 'rh'; did you mean 'rho'"),
        ("y ~ f(t, model='ar1', nmae='a')", r"no argument 'nmae'; did you mean 'name'"),
        ("y ~ f(t, model='iid', control.group=list(model='ar1'))", r"over a group.*tp\(ar1"),
        ("y ~ f(t, model='iid', hyper=list(prec=list(prior='pc.prec')))", r"prior_pc_sd"),
        ("y ~ f(t, model='rw1', extraconstr=list(e=0))", r"precision\(Q, constraints\)"),
        ("y ~ f(t, model='iid', Cmatrix=diag(3))", r"precision\(Q\)"),
        ("y ~ f(t, model='rw1', values=1:3)", r"nodes as mesh ="),
        ("y ~ f(t, model=ar1(rho=1))", r"'field1'.*rho must lie strictly between -1 and 1"),
        ("y ~ f(t, model='ar1', noise=noise_nig(sigm=1))", "did you mean 'sigma'"),
        ("y ~ f(t, model='ar1', noise=noise_normal(nu=1))", "normal noise has no use for nu"),
        ("y ~ f(t, model='ar1'", r"(?s)f\(t.*\^"),
        ("y ~ f(t, model='rw1', cyclic=east)", "cyclic must be one TRUE or FALSE"),
        ("y ~ f(t)", "needs a model"),
        ("y ~ f(1:5, model='ar1')", "the map has 5 rows but the data have 60"),
        ("y ~ f(s, model='ar1')", r"not a whole number in rows 0, 1"),
        ("y ~ f(t * 1e9, model='ar1', noise=noise_nig())", "unused integers"),
        ("y ~ f(g, model='rw1')", "the map must be numeric"),
        ("y ~ hole", r"hole.*\b7\b"),
        (
            "y ~ f(~ north + hole, model=matern(mesh), name='spde')",
            r"'spde'.*the coordinate hole is missing.* row 7 ",
        ),
        ("y ~ f(cbind(north, hole), model=matern(mesh))", r"coordinate hole is missing.* row 7 "),
        ("y ~ f(data.frame(north, hole), model=matern(mesh))", "coordinate hole is missing"),
        ("y ~ f(cbind(north, hole + 0), model=matern(mesh))", r"column 2 of cbind\(.* is missing"),
        ("y ~ f(hole, model='ou')", "hole is missing"),
        ("y ~ f(list(t, ~ hole + north), model=tp(ar1(), matern(mesh)))", "coordinate hole is"),
        ("y ~ f(~ east + north, model='matern')", "need mesh=fm_mesh_2d"),
        ("y ~ f(t, model=matern(mesh))", "1 column.* needs 2"),
        ("y ~ f(t, model=ar1(1:58))", "outside .* rows 58, 59 "),
        ("y ~ f(t, model='ar1', group=g)", "write replicate="),
        ("y ~ x + twice", "twice"),
        ("y ~ f(t, model='bv', sub_models=list(a='ar1', c='ar1'))", "group 'b' in rows 1, 3"),
        (
            f"y ~ f(t, model='bv', {PAIR}, noise=list(a=noise_nig(), c=noise_nig()))",
            "noise 'c' matches no",
        ),
        (
            f"y ~ f(t, model='bv', {PAIR}, noise=list(a=noise_nig(), b=noise_gal(), share_V=TRUE))",
            "one type",
        ),
        ("y ~ f(t, model='ar1', which_group='z')", "unknown group 'z'"),
        (
            "y ~ f(t, model='ar1', name='a') + f(s, model='rw1', name='a')",
            "two terms are named 'a'",
        ),
        ("y ~ f(t, model='ar1', noise=noise_normal(B_sigma=cbind(1, 1:30)))", "30 rows but 60"),
        ("y ~ f(t, model='ar1', prior=priors(kappa=prior_normal()))", "unknown parameter.*'kappa'"),
        ("y ~ f(t, model=ar(rho=c(0.9, 0.5)))", "not stationary"),
        ("g ~ x", "the response must be one column of numbers"),
        ("one ~ f(t, model='ar1')", "the response is constant"),
        ("one ~ 0 + f(t, model='ar1')", "the response is constant"),
        ("twice ~ x", "an exact function of the fixed effects"),
    ],
)
def test_a_bad_formula_names_its_cause(formula, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ng.ngme(formula, HOLED, group="g", env=ENV)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "nigg"}, "did you mean 'nig'"),
        ({"replicate": "haf"}, "did you mean 'half'"),
        ({"replicate": [1, 2]}, "replicate has 2 values but there are 60 rows"),
        ({"group": "hole"}, "group is missing in row 7 "),
        ({"famly": "nig"}, "did you mean 'family'"),
        ({"control_opt": {"iteration": 5}}, "did you mean 'iterations'"),
        ({"control_ngme": ng.control_ngme(feff=[1])}, r"1 values for .*'x'"),
        (
            {"family": ng.noise_normal(corr_measurement=True, index_corr="triple")},
            "is 0 in rows 0, 1, 2 ",
        ),
    ],
)
def test_a_bad_argument_names_its_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ng.ngme("y ~ x", HOLED, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map": {"spd": [[1, 1]]}}, "did you mean 'spde'"),
        ({"map": {"spde": [[1, 1]]}}, "no variable 'x'"),
        ({"data": {"x": [1.0]}}, "'spde' needs its map"),
        ({"map": {"spde": [[1, 1], [99, 1]]}, "data": {"x": [1.0, 2.0]}}, "outside .* row 1 "),
        ({"map": {"spde": [[1, 1]]}, "data": {"x": [1.0, 2.0]}}, "one length"),
        ({"data": {"x": [1.0], "east": [1.0], "north": [np.nan]}}, "coordinate north is missing"),
        ({"type": "spd"}, "did you mean 'spde'"),
        ({"estimator": "meen"}, "did you mean 'mean'"),
        ({"train_idx": [60]}, "from 0 to 59"),
    ],
)
def test_a_bad_prediction_names_its_cause(options, message):
    fit = ng.ngme(
        "y ~ x + f(~ east + north, model=matern(mesh), name='spde')", DATA, "normal", GIVEN, env=ENV
    )
    with pytest.raises(ValueError, match=message):
        fit.predict(**options)


@pytest.mark.parametrize("noise", ["normal", "nig", "gal"])
@pytest.mark.parametrize("t", [[1, 2, 3], [1, 1, 2], [2, 2, 2]])
def test_three_observations_give_a_finite_result_with_a_warning(noise, t):
    with pytest.warns(ng.NgmeWarning):
        fit = ng.ngme(
            f"y ~ f(t, model='ar1', noise=noise_{noise}())", {"y": [1.0, 3.0, 2.5], "t": t}, seed=1
        )
    assert np.isfinite([*fit.params, *fit.bse, *fit.predict(sampling_size=20, seed=1).sd]).all()


@pytest.mark.parametrize("seed", range(3))
def test_repeated_rows_with_an_unbounded_likelihood_end_with_a_warning(seed):
    data = pd.concat([zoo.simulated("nig", 60, seed=1)[0]] * 2)
    with pytest.warns(ng.NgmeWarning, match="noise.sigma"):
        fit = ng.ngme(
            "y ~ x + f(t, model='ar1', noise=noise_nig())",
            data,
            control_opt=ng.control_opt(seed, iterations=100),
        )
    assert np.isfinite([*fit.params, *fit.bse]).all() and fit.params["noise.sigma"] < 1e-4


@pytest.mark.parametrize("model", ["matern", "rw2", "ou"])
def test_times_that_differ_only_by_rounding_are_one_time(model):
    y = np.tile(np.sin(np.arange(100) / 9), 2) + np.random.default_rng(1).normal(0, 0.3, 200)
    times = np.r_[np.arange(100) * 0.1, np.arange(100) / 10], np.tile(np.arange(100) / 10, 2)
    rounded, exact = (ng.ngme(f"y ~ f(t, model='{model}')", {"y": y, "t": t}) for t in times)
    assert rounded.converged and rounded.llf == pytest.approx(exact.llf, abs=1e-5)


def test_crowded_times_give_the_errors_of_an_even_mesh():
    rng = np.random.default_rng(1)
    t = rng.uniform(0, 100, 3000)
    data = {"t": t, "y": np.sin(t / 5) + rng.normal(0, 0.3, 3000)}
    own, even = (ng.ngme(f"y ~ f(t, model=matern({mesh}))", data) for mesh in ("", "(0:500) / 5"))
    assert own.converged
    np.testing.assert_allclose(own.bse, even.bse, rtol=0.03)


def test_huge_ids_stay_distinct_and_named_fixed_effects_find_their_place():
    control = ng.control_ngme(feff=pd.Series({"x": 1, "(Intercept)": 2}))
    fit = ng.ngme(
        "y ~ x + f(id, model='iid')", DATA.assign(id=10**17 + DATA.t), "normal", GIVEN, control
    )
    assert ng.ngme_result(fit, 0).K.shape == (60, 60) and fit.feff.tolist() == [2, 1]


def test_data_may_be_polars_arrays_dates_or_the_callers_variables():
    data = zoo.simulated("rw1", 60, seed=1)[0][["y", "t"]]
    before, formula = data.copy(), "y ~ f(t, model='rw1')"
    expected, y, t = ng.ngme(formula, data).llf, data.y.to_numpy(), list(data.t)  # noqa: F841
    dated = data.assign(t=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(data.t, "D"))
    for each in (
        pl.from_pandas(data),
        data.to_records(),
        dated,
        data.convert_dtypes(),
        data.set_index(data.y),
        None,
    ):
        assert ng.ngme(formula, each).llf == pytest.approx(expected)
    assert data.equals(before)

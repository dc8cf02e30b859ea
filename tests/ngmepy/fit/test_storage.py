import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ngmepy as ng
from tests.ngmepy import zoo

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
DATA = Path(__file__).parents[1] / "data"


def assert_same(first, second, **where):
    assert repr(first) == repr(second) and first.converged == second.converged
    for part in "params", "bse", "trace":
        assert getattr(first, part).equals(getattr(second, part))
    ours, theirs = (
        fit.predict(sampling_size=5, burnin_size=2, seed=1, **where) for fit in (first, second)
    )
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())


@pytest.mark.parametrize("name", zoo.CASES)
def test_every_model_survives_saving(name, tmp_path):
    fit = zoo.simulated(name, 48, seed=1)[1]
    fit.save(tmp_path / "fit.npz")
    assert_same(fit, ng.load(tmp_path / "fit.npz"))


@given(
    labels=st.lists(
        st.text(st.characters(categories="LNPSZ"), min_size=1), min_size=2, max_size=4, unique=True
    ),
    x0=st.floats(-5, 5),
)
def test_a_loaded_fit_predicts_without_the_callers_variables(tmp_path_factory, labels, x0):
    data = zoo.inputs(60)[0].assign(kind=np.resize(labels, 60))
    env = {"x0": x0, "degree": 2, "mesh": zoo.inputs(60)[1]["mesh"]}
    text = "y ~ kind + I((x - x0)^2) + poly(s, degree) + f(~ east + north, model=matern(mesh), prior=prior_normal())"
    fit, path = ng.ngme(text, data, env=env), tmp_path_factory.getbasetemp() / "fit"
    ng.save(fit, path)
    assert_same(fit, ng.load(path), data=data[:3].assign(x=1.0))


def test_a_users_function_is_asked_for_again(tmp_path):
    def twice(x):
        return 2 * x

    fit = ng.ngme("y ~ twice(x)", zoo.inputs(60)[0])
    fit.save(tmp_path / "fit")
    assert_same(fit, ng.load(tmp_path / "fit", {"twice": twice}), data={"x": [1.0]})
    with pytest.raises(ng.FormulaError, match="twice"):
        ng.load(tmp_path / "fit").predict(data={"x": [1.0]})


def test_fits_and_terms_can_be_pickled_for_workers():
    fit = zoo.fitted("bv_normal", 60, seed=1)[1]
    repr(fit), fit.llf  # fills the caches
    assert_same(fit, pickle.loads(pickle.dumps(fit)))
    term = ng.ngme_result(fit, 0)
    assert repr(pickle.loads(pickle.dumps(term))) == repr(term)


def test_a_file_of_format_1_still_opens():
    fit = ng.load(DATA / "fit_v1.npz")
    expected = pd.read_csv(DATA / "fit_v1_predictions.csv")
    found = fit.predict(data=expected, conditional=True)
    np.testing.assert_allclose([found.mean, found.sd], expected[["mean", "sd"]].T, rtol=1e-8)


@pytest.mark.parametrize("name", ["walks", "product", "pair", "var1", "re"])
def test_a_file_of_format_1_keeps_its_model_though_defaults_have_changed(name, tmp_path):
    """The files and the answers were written by release 0.1.0, from simulated data."""
    expected = json.loads((DATA / "fit_v1_answers.json").read_text())[name]
    old = ng.load(DATA / f"fit_v1_{name}.npz")
    old.save(tmp_path / "again")
    for fit in old, ng.load(tmp_path / "again"):
        assert fit.params.to_dict() == pytest.approx(expected["params"])
        assert fit.llf == pytest.approx(expected["llf"])
        assert "bse" not in expected or fit.bse.to_dict() == pytest.approx(expected["bse"])
        found = fit.predict(conditional=True)
        np.testing.assert_allclose(found.mean[::6], expected["mean"], rtol=1e-6)
        np.testing.assert_allclose(found.sd[::6], expected["sd"], rtol=1e-5)
    assert (old.predict().sd > 0.9 * found.sd).all()
    low, high = old.conf_int().T.to_numpy()
    assert ((low < high) == (old.bse > 0)).all() and (low <= high).all()


def test_other_files_are_refused(tmp_path):
    (tmp_path / "fit").write_bytes(pickle.dumps({"a": 1}))
    with pytest.raises(ValueError, match="not a saved ngmepy fit"):
        ng.load(tmp_path / "fit")


HOURS = pd.date_range("2024-10-26 20:00", periods=12, freq="h", tz="Europe/Oslo")
INDEXES = {
    "numbers": pd.Index(np.arange(12)[::-1] * 3),
    "text": pd.Index(list("abcdefghijkl")),
    "hours over a change of clocks": HOURS,
    "days": pd.date_range("2024-01-01", periods=12),
    "months": pd.period_range("2020-01", periods=12, freq="M"),
    "pairs": pd.MultiIndex.from_product([["a", "b"], HOURS[:6]]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_a_loaded_fit_finds_rows_by_their_labels(index, tmp_path):
    fit = replace(ng.ngme("y ~ 1", {"y": np.arange(12.0)}), index=index)
    fit.save(tmp_path / "fit")
    loaded = ng.load(tmp_path / "fit")
    mask = pd.Series(np.arange(12) < 3, index)[::-1]
    for rows in mask, index[:3]:
        assert loaded.rows(rows, "train_idx").tolist() == [0, 1, 2]
        assert loaded.predict(train_idx=rows).mean[0] == pytest.approx(1)

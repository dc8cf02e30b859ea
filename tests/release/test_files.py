"""What 0.1.0 saves opens with the same estimates and the same model, and can be saved again."""

from pathlib import Path

import numpy as np
import pytest

import etaspy
import gansynth
import ngmepy
from tests.release import save_files
from tests.release.conftest import run_python

pytestmark = pytest.mark.slow


def reopened(release, package, load, folder):
    """Yield the name of each file, its contents and the release's answers; then a copy's."""
    run_python(release, save_files.__file__, package, cwd=folder)
    files = sorted(folder.glob("*.saved"))
    assert files
    for file in files:
        with np.load(file.with_suffix(".npz")) as arrays:
            expected = dict(arrays)
        result = load(file)
        yield file.stem, result, expected
        copy = Path(f"{file}.again")
        result.save(copy)
        yield f"{file.stem}, saved again", load(copy), expected


def assert_same(name, found, expected, keys, precision):
    for key in keys:
        margin = precision * np.abs(np.nan_to_num(expected[key])).max()
        np.testing.assert_allclose(found[key], expected[key], atol=margin, err_msg=f"{name}: {key}")


@pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
def test_fits_of_ngmepy(release, tmp_path):
    for name, fit, expected in reopened(release, "ngmepy", ngmepy.load, tmp_path):
        found = save_files.ngmepy_answers(fit, conditional=True)
        assert list(found["names"]) == list(expected["names"]), name
        assert_same(name, found, expected, ["params", "bse"], 1e-6)
        if fit.llf_se == 0:
            assert_same(name, found, expected, ["llf", "mean", "sd"], 1e-5)
            continue
        # Both releases sample, so they agree to the error of 100 or more effective draws each.
        shifts = (found["mean"] - expected["mean"]) / np.maximum(expected["sd"], 1e-9)
        assert np.sqrt(np.mean(shifts**2)) < 0.15, name
        assert found["sd"].mean() == pytest.approx(expected["sd"].mean(), rel=0.1, abs=1e-9), name


def test_fits_of_etaspy(release, tmp_path):
    for name, fit, expected in reopened(release, "etaspy", etaspy.load_fit, tmp_path):
        assert_same(name, save_files.etaspy_answers(fit), expected, expected, 1e-6)


def test_models_of_gansynth(release, tmp_path):
    pytest.importorskip("torch")
    for name, model, expected in reopened(release, "gansynth", gansynth.load_model, tmp_path):
        assert_same(name, save_files.gansynth_answers(model), expected, expected, 1e-4)

"""The simulation studies: a quick slice of each, and the whole of each under the mark ``slow``."""

import math
import runpy
import sys
from pathlib import Path

import pytest

from tests.etaspy import studies

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")


def sizes(quick, whole):
    return pytest.mark.parametrize("n", [quick, pytest.param(whole, marks=pytest.mark.slow)])


def chance(level, n):
    """Three standard errors of a share of `n`."""
    return 3 * math.sqrt(level * (1 - level) / n)


@sizes(100, 1000)
def test_ninety_percent_intervals_are_calibrated(n):
    assert (studies.calibration(n) - 0.9).abs().max() <= chance(0.9, n)


@sizes(100, 400)
def test_the_generic_model_and_its_forecast_are_calibrated(n):
    assert (studies.generic_calibration(n) - 0.9).abs().max() <= chance(0.9, n)


@sizes(10, 100)
def test_allowing_for_missed_events_covers_the_truth(n):
    table = studies.incompleteness(n)
    assert table["helmstetter: coverage"].min() >= 0.95 - chance(0.95, n)
    assert table["plain: coverage"]["c"] < 0.1


@pytest.mark.slow
def test_sanjac_beside_the_published_scores(shared):
    shared("data/large_catalogs")
    score = studies.sanjac(shared(""))
    assert score.n == 4399
    assert score.poisson == pytest.approx(0.7939, abs=0.001)
    assert score.etas > 1.12


@pytest.mark.slow
@pytest.mark.parametrize("name", ["etas_synthetic.py", "etas_real_sequence.py"])
def test_vignettes_pass_their_own_checks(name, tmp_path, monkeypatch):
    if "real" in name:
        pytest.importorskip("csep")
    path = Path(__file__).parents[2] / "vignettes" / name
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(path)])
    assert runpy.run_path(str(path), run_name="__main__")["fit"].converged

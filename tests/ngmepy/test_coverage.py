"""A quick slice of each coverage study; ``python -m benchmarks.ngmepy.coverage`` runs them whole."""

import numpy as np
import pytest

import ngmepy as ng
from tests.ngmepy import coverage, response_coverage

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
DESIGNS = coverage.DESIGNS | response_coverage.DESIGNS

# design: (data sets, the columns that are shares of many predictions)
SLICES = {
    "regression": (20, ["mean", "response"]),
    "short series": (25, ["field", "mean"]),
    "few groups": (30, ["groups' means", "new groups' means"]),
    "kriging 60": (6, ["surface", "response"]),
    "counts in groups": (20, ["groups' rates", "new groups' rates"]),
    "nig series 100": (20, ["mean", "field"]),
    "nig field": (10, ["surface"]),
}


def faults(design):
    """Return what covers outside 92% to 98%, by more than two of its standard errors.

    The share of predictions that one data set covers has an sd of 0.15 at most. A larger one is
    itself a fault, and so does not widen the margin.
    """
    repeats, shares = SLICES[design]
    hits = coverage.study(DESIGNS[design], repeats, seed=1)
    found = {}
    for name in shares:
        margin = 2 * min(hits[name].std(), 0.15) / np.sqrt(repeats)
        if not 0.92 - margin < hits[name].mean() < 0.98 + margin:
            found[name] = hits[name].mean()
    others = hits.drop(columns=shares).to_numpy()
    if others.mean() < 0.92 - 2 * np.sqrt(0.05 * 0.95 / others.size):
        found["parameters"] = others.mean()
    return found


@pytest.mark.parametrize("design", SLICES)
def test_intervals_cover(design):
    assert not faults(design)


def test_a_slice_catches_predictions_that_take_the_estimates_as_known(monkeypatch):
    def conditional(fit, **options):
        return ng.predict(fit, conditional=True, **options)

    monkeypatch.setattr(ng.Fit, "predict", conditional)
    assert "mean" in faults("regression")

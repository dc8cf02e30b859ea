"""Tables of busy sequences, whose small events are placed in groups, against listed catalogues."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import etaspy
from etaspy.models.spacetime.simulation_births import Births
from tests.etaspy import placed
from tests.etaspy.placed import M0, MMAX, TRUE, held_at

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")

DAYS = np.array([0.1, 1, 10])
N_CAT = 400


@pytest.mark.parametrize("rank", [1, 0.1, 1e-2, 1e-4])
def test_the_count_above_any_magnitude_is_nearly_poisson(rank):
    n = 2000
    catalogues = np.arange(n).repeat(4)
    expected = np.tile([9000.0, 900, 99, 1], n)
    born = Births(n, 100, np.random.default_rng(1)).draw(expected, catalogues, np.ones(4 * n))
    assert len(born.parents) / n == pytest.approx(100 * (1 + np.log(100)), rel=0.05)
    above = born.members * (born.ranks <= rank)
    by_parent = np.bincount(born.parents, above, 4 * n).reshape(n, 4)
    errors = (by_parent.mean(axis=0) - rank * expected[:4]) / stats.sem(by_parent + 1e-9)
    assert np.abs(errors[rank * expected[:4] * n > 10]).max() < 4
    # The edge of the count passes through a group or two, each of a hundredth of it.
    count = 10_000 * rank
    assert 0.85 * count < by_parent.sum(axis=1).var() < 1.15 * count + 2 * (count / 100) ** 2


def counted_and_listed(fit):
    """Return the counts from M0 and M0 + 1.5 by horizon, and the events placed for each one."""
    thresholds = M0 + np.array([0, 1.5])
    theta = fit.parameter_sets(N_CAT, seed=1)
    counter = fit.model.count_simulator(theta, DAYS, thresholds, MMAX, None)
    counted = np.concatenate([batch.counts for batch in counter.run(np.random.default_rng(1))])
    events = etaspy.forecast(fit, DAYS[-1], N_CAT, Mmax=MMAX, seed=2).fore_df
    listed = np.zeros_like(counted)
    for h, m in np.ndindex(listed.shape[1:]):
        chosen = (events["ts"] <= fit.data.T2 + DAYS[h]) & (events["magnitudes"] >= thresholds[m])
        listed[:, h, m] = np.bincount(events["cat_idx"][chosen], minlength=N_CAT)
    _, some = counter.simulator.take(np.arange(5)).first_cascade(np.random.default_rng(1))
    return counted, listed, len(some["ts"]) / some["members"].sum()


def after(fit, events, magnitude, lon):
    shock = pd.DataFrame({"ts": [499.99], "magnitudes": magnitude, "lon": lon, "lat": -20.0})
    return etaspy.advance(fit, pd.concat([events, shock]), 500, clean=False)


def test_a_busy_table_has_the_law_of_listed_catalogues(true_fit, placed_events):
    """The draws differ as a posterior's do, by some 15% in productivity."""
    thetas = [TRUE | {"alpha": 2, "K": K, "D": 0.5} for K in np.geomspace(0.8, 1.3, 40)]
    fit = held_at(after(true_fit, placed_events, 7.5, 179.6), *thetas)
    counted, listed, share_placed = counted_and_listed(fit)
    assert share_placed < 0.5
    assert stats.ks_2samp(counted, listed).pvalue.min() > 0.001
    assert (np.diff(counted, axis=1) >= 0).all()


def test_events_outside_do_not_coarsen_the_few_in_the_region(true_fit, placed_events):
    theta = TRUE | {"alpha": 2, "K": 0.6, "D": 0.5}
    fit = held_at(after(true_fit, placed_events, 7.5, 178.5), theta)
    counted, listed, _ = counted_and_listed(fit)
    assert 5 < np.median(listed[:, -1, 0]) < 0.1 * placed.productivity(7.5, theta) * 0.1
    assert stats.ks_2samp(counted, listed).pvalue.min() > 0.001

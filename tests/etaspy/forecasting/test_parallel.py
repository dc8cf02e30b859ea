"""Results are the same on threads, spawned processes and a cluster that loses a worker."""

import contextlib
import multiprocessing
import os
import tracemalloc

import joblib
import numpy as np
import pytest

import etaspy
from tests.etaspy.placed import CORNERS
from tests.etaspy.support import LINKS, tutorial

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.RunawayWarning")


def everything(n_jobs, links=LINKS):
    common = {"seed": 1, "n_jobs": n_jobs}
    fit = etaspy.Temporal_ETAS(tutorial(1), 2.5, 0, 365, links, **common)
    return [
        fit.draws,
        etaspy.forecast(fit, 5, 800, **common).fore_df.to_numpy(),
        etaspy.forecast_table(fit, [3], [1, 9], 800, **common)["probability"],
        etaspy.backtest(tutorial(1), 2.5, 0, 40, 2, 1, links, ess=50, **common).table["delta1"],
    ]


def in_space(fit, events, n_jobs):
    common = {"seed": 1, "n_jobs": n_jobs}
    plain = {"region": CORNERS, "kernel": "classic", "background": "uniform", "ess": 50}
    return [
        etaspy.forecast(fit, 5, 1500, **common).fore_df.to_numpy(),
        etaspy.forecast_table(fit, [4], [1, 9], 800, **common)["probability"],
        etaspy.forecast_map(fit, 2, cell=0.5, n_cat=800, **common).table.to_numpy(),
        etaspy.backtest(
            events, 3, 0, 30, 4, 5, refit=2, n_cat=50, **plain, **common
        ).table.to_numpy(float),
    ]


def assert_same(ours, serial):
    for one, other in zip(ours, serial, strict=True):
        np.testing.assert_array_equal(one, other)


@contextlib.contextmanager
def local_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        yield client


def test_threads():
    assert_same(everything(2), everything(1))


def test_threads_in_space(placed_fit, placed_events):
    assert_same(in_space(placed_fit, placed_events, 2), in_space(placed_fit, placed_events, 1))


@pytest.mark.slow
def test_a_cluster_in_space(placed_fit, placed_events):
    with local_cluster() as client:
        ours = in_space(placed_fit, placed_events, None)
        n_tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(n_tasks.values()) > 0
    assert_same(ours, in_space(placed_fit, placed_events, 1))


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "links"), [("loky", LINKS), ("multiprocessing", None)])
def test_spawned_processes(backend, links, monkeypatch):
    # multiprocessing pickles plainly, so it takes no lambdas.
    monkeypatch.setattr(joblib.parallel, "DEFAULT_MP_CONTEXT", multiprocessing.get_context("spawn"))
    with joblib.parallel_config(backend=backend):
        ours = everything(2, links)
    assert_same(ours, everything(1, links))


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker(tmp_path):
    parent, marker = os.getpid(), tmp_path / "killed"

    def fatal_link(x):
        """Kills the first worker that uses it, in the middle of its task."""
        if os.getpid() != parent and not marker.exists():
            marker.touch()
            os._exit(1)
        return etaspy.unif_t(x, 0, 10)

    with local_cluster():
        ours = everything(None, LINKS | {"K": fatal_link})
    assert marker.exists()
    assert_same(ours, everything(1))


@pytest.mark.parametrize("n_cat", [100_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_table_needs_no_more_memory_for_more_catalogues(calm_fit, n_cat):
    peaks = []
    for n in 1000, 1000, n_cat:
        tracemalloc.start()
        etaspy.forecast_table(calm_fit, horizons=[1, 7], n_cat=n, seed=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 3e6

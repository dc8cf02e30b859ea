"""Gridded forecasts against quadrature and against many catalogues, and in pyCSEP."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import etaspy
from etaspy.catalogue.study_region import Region
from etaspy.catalogue.zones import circle
from etaspy.forecasting.grid import Grid
from tests.etaspy import placed
from tests.etaspy.placed import M0, MMAX, REGION, TRUE, held_at

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")


def by_cell(mapped, events):
    """Give each event the row of its cell, by plain rounding."""
    keys = [
        pd.MultiIndex.from_frame((table[["lon", "lat"]] // mapped.grid.cell).astype(int))
        for table in (mapped.table, events)
    ]
    return events.assign(cell=keys[0].get_indexer(keys[1]))


@settings(max_examples=15)
@given(st.floats(-180, 180), st.floats(-70, 70), st.floats(1, 500), st.integers(5, 40))
def test_cells_cover_any_circle_and_hold_their_places(lon, lat, radius, across):
    region = Region.of(circle(lon, lat, radius))
    grid = Grid.over(region, None, across)
    assert grid.areas.sum() == pytest.approx(np.pi * radius**2, rel=0.02)
    inner = region.from_km(*region.sample(50, np.random.default_rng(1)))
    places = np.hstack([inner, np.transpose(region.outline.exterior.coords)])
    centres = grid.table().iloc[grid.index((places[0] + 180) % 360 - 180, places[1])]
    apart = (centres[["lon", "lat"]].to_numpy().T - places + 180) % 360 - 180
    assert np.abs(apart[:, :50]).max() <= grid.cell / 2 * (1 + 1e-6)
    assert np.abs(apart).max() <= 1.5 * grid.cell


def test_a_poisson_process_has_its_closed_form(true_fit):
    fit = held_at(true_fit, TRUE | {"K": 1e-12})
    table = etaspy.forecast_map(fit, 100, 3.5, 0.25, 2000, seed=1).table
    rates = 100 * TRUE["mu"] * 10**-0.5 * table["area"] / REGION.area
    assert len(table) == 58  # 48 whole cells, and 10 in the corner of which the slope cuts 4
    assert_allclose(table["rate"], rates, rtol=0.1)
    assert table["rate"].sum() == pytest.approx(rates.sum(), rel=1e-3)
    chances = -np.expm1(-rates)
    assert (np.abs(table["probability"] - chances) < 4 * np.sqrt(chances / 2000)).all()
    background = etaspy.background_map(fit, 0.25).table
    assert_allclose(background["density"], TRUE["mu"] / REGION.area, rtol=0.1)


def test_the_first_generation_has_its_kernel_far_into_the_tail():
    shock = {"ts": [0.0], "magnitudes": [6.0], "x": [10.0], "y": [-30.0]}
    square = [(-200, -200), (200, -200), (200, 200), (-200, 200)]
    theta = TRUE | {"mu": 1e-15, "K": 1e-6, "q": 2.2}
    fit = held_at(placed.plain_fit(shock, 0, square), theta)
    table = etaspy.forecast_map(fit, 2, cell=10, n_cat=1, seed=1).table
    within = np.arange(-4.5, 5)
    dx = table["x"].to_numpy()[:, None, None] + within[:, None] - 10
    dy = table["y"].to_numpy()[:, None, None] + within + 30
    shares = placed.kernel(dx**2 + dy**2, 6, theta).sum(axis=(1, 2))
    errors = np.log(table["rate"] / (placed.productivity(6, theta) * placed.omori(0, 2) * shares))
    assert shares.min() < 1e-6 < 0.05 < shares.max()
    assert np.abs(errors[shares > 0.01]).max() < 0.08
    assert np.sqrt(np.mean(errors**2)) < 0.35
    assert np.abs(errors).max() < np.log(4)


def test_rates_and_probabilities_are_those_of_many_catalogues(placed_fit):
    options = {"Mmax": 5.5, "seed": 1}  # the mean of catalogues settles slowly with a larger one
    mapped = etaspy.forecast_map(placed_fit, 3, 3.2, 0.1, 1000, **options)
    n = 20_000
    events = etaspy.forecast(placed_fit, 3, n, Mmax=5.5, seed=2).above(3.2).fore_df
    events = by_cell(mapped, events)
    table = mapped.table
    rates = np.bincount(events["cell"], minlength=len(table)) / n
    hits = np.bincount(events.drop_duplicates(["cell", "cat_idx"])["cell"], minlength=len(table))
    assert table["rate"].sum() == pytest.approx(rates.sum(), rel=0.04)
    for ours, plain in (table["rate"], rates), (table["probability"], hits / n):
        bands = pd.qcut(ours, [0, 0.3, 0.6, 0.9, 0.98, 1], labels=False)
        assert_allclose(np.bincount(bands, ours), np.bincount(bands, plain), rtol=0.12)
    assert mapped.likeliest[["lon", "lat"]].tolist() == [-179.95, -20.25]
    assert mapped.likeliest["probability"] < 0.9 * -np.expm1(-mapped.likeliest["rate"])
    assert table["probability"].min() > 0


def test_the_background_map_finds_where_the_background_is(true_fit):
    events = true_fit.data.frame()
    west = events[events["lon"].between(179, 179.5)]
    fit = etaspy.Spatiotemporal_ETAS(west, M0, 0, 500, placed.CORNERS, ess=50, seed=1)
    table = etaspy.background_map(fit).table
    assert table["rate"].sum() == pytest.approx(fit.params["mu"], rel=0.02)
    assert table.query("179 < lon < 179.6")["rate"].sum() > 0.8 * table["rate"].sum()


def csep_catalogue(events, region):
    from csep.core.catalogs import CSEPCatalog

    rows = [(str(e.Index), 0, e.lat, e.lon, 10, e.magnitudes) for e in events.itertuples()]
    return CSEPCatalog(data=rows, region=region)


@pytest.mark.filterwarnings("ignore:divide by zero")  # pyCSEP takes the log of bins above Mmax
def test_pycsep_loads_and_tests_both_kinds_across_180_degrees(true_fit, placed_events, tmp_path):
    csep = pytest.importorskip("csep")
    from csep.core import catalog_evaluations, poisson_evaluations

    fit = held_at(true_fit, TRUE)
    mapped = etaspy.forecast_map(fit, 30, cell=0.5, n_cat=10, Mmax=MMAX, seed=1)
    mapped.to_csep(tmp_path / "rates.dat")
    gridded = csep.load_gridded_forecast(str(tmp_path / "rates.dat"))
    table = mapped.table
    cells = gridded.region.get_index_of(table["lon"].to_numpy(), table["lat"].to_numpy())
    assert_allclose(gridded.spatial_counts()[cells], table["rate"], rtol=1e-6)
    assert_allclose(gridded.magnitudes, np.arange(30, 91) / 10)
    law = stats.truncexpon(np.log(10) * (MMAX - M0), M0, 1 / np.log(10))
    shares = np.diff(law.cdf(gridded.magnitudes), append=1)
    assert_allclose(gridded.magnitude_counts() / gridded.event_count, shares, atol=1e-5)

    real = placed_events.query("500 < ts <= 530")
    observed = csep_catalogue(real[REGION.contains(real["lon"], real["lat"])], gridded.region)
    poisson = poisson_evaluations.number_test(gridded, observed)
    mean = table["rate"].sum()
    assert poisson.quantile[1] == pytest.approx(stats.poisson.cdf(observed.event_count, mean), 1e-4)
    likelihood = poisson_evaluations.likelihood_test(gridded, observed, num_simulations=20, seed=1)
    assert np.isfinite(likelihood.observed_statistic)

    listed = etaspy.forecast(fit, 30, 150, Mmax=MMAX, seed=1)
    listed.to_csep(tmp_path / "catalogues.csv")
    loaded = csep.load_catalog_forecast(str(tmp_path / "catalogues.csv"), region=gridded.region)
    assert [each.event_count for each in loaded] == listed.counts.tolist()
    for name, options in (
        ("number_test", {}),
        ("magnitude_test", {}),
        ("spatial_test", {"cell": 0.5}),
    ):
        theirs = getattr(catalog_evaluations, name)(loaded, observed, verbose=False)
        ours = getattr(etaspy, name)(listed, placed_events, **options)
        assert ours.observed == pytest.approx(theirs.observed_statistic)
        assert_allclose(ours.distribution, theirs.test_distribution)
        assert (ours.delta1, ours.delta2) == pytest.approx(theirs.quantile)


def test_the_spatial_test_fails_events_in_the_wrong_place(true_fit, placed_events):
    shock = pd.DataFrame({"ts": [500.0], "magnitudes": 6.5, "lon": -179.9, "lat": -20.3})
    fit = etaspy.advance(true_fit, pd.concat([placed_events, shock]), 500, clean=False)
    listed = etaspy.forecast(fit, 1, 1000, Mmax=MMAX, seed=1)
    near = pd.DataFrame({"ts": [500.1, 500.2, 500.3], "magnitudes": 3.1, "lat": -20.3})
    assert etaspy.spatial_test(listed, near.assign(lon=-179.9), 0.25).passed
    assert not etaspy.spatial_test(listed, near.assign(lon=179.1), 0.25).passed
    unforeseen = etaspy.spatial_test(listed, near.assign(lon=179.1), 0.005)
    assert (unforeseen.observed, unforeseen.passed) == (-np.inf, False)
    assert etaspy.number_test(listed, near.assign(lon=170)).observed == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": 1e-4}, "the limit is 1,000,000; it is in degrees"),
        ({"cell": 25}, "cell is in degrees"),
        ({"cell": 0}, "cell must be positive"),
        ({"magnitude": 2}, "below M0"),
        ({"magnitude": 7, "Mmax": 6}, "below Mmax"),
        ({"duration": -1}, "duration must be positive"),
    ],
)
def test_bad_arguments_are_named(true_fit, options, message):
    with pytest.raises(ValueError, match=message):
        etaspy.forecast_map(true_fit, **options)


def test_what_cannot_be_exported_is_refused(true_fit, calm_fit, tmp_path):
    with pytest.raises(ValueError, match="does not divide"):
        etaspy.forecast_map(true_fit, cell=0.7, n_cat=1).to_csep(tmp_path / "rates.dat")
    with pytest.raises(ValueError, match="own places"):
        etaspy.forecast(true_fit, n_cat=1).to_csep(tmp_path / "events.csv", 1, 2)
    with pytest.raises(ValueError, match="give lon and lat"):
        etaspy.forecast(calm_fit, n_cat=1).to_csep(tmp_path / "events.csv", origin="2020")
    for function in etaspy.forecast_map, etaspy.background_map, etaspy.likely_parents:
        with pytest.raises(ValueError, match="no places"):
            function(calm_fit)
    assert not list(tmp_path.iterdir())


def test_a_catalogue_that_always_lacks_small_events_is_forecast_as_it_is_listed():
    """A cut at M0 before rounding leaves half of the first bin, as in many published files."""
    events = placed.plain_catalogue(3000, seed=2, theta=TRUE | {"mu": 2, "K": 0})
    unrounded = etaspy.sample_GR_magnitudes(len(events), np.log(10), M0, seed=3)
    events["magnitudes"] = unrounded.round(1)
    fit = etaspy.Spatiotemporal_ETAS(
        events,
        M0,
        0,
        3000,
        placed.CORNERS,
        kernel="classic",
        background="uniform",
        clean=False,
        ess=50,
        seed=1,
    )
    assert fit.data.shortfall
    real = events[REGION.contains(events["lon"], events["lat"])]["magnitudes"]
    listed = etaspy.forecast(fit, 10, 1000, Mmax=MMAX, seed=1)
    sizes = listed.fore_df["magnitudes"]
    assert np.mean(sizes == M0) == pytest.approx(np.mean(real == M0), abs=0.015)
    assert listed.counts.mean() == pytest.approx(len(real) / 300, rel=0.05)
    for magnitude in M0, 3.1:
        rates = etaspy.forecast_map(fit, 10, magnitude, 1, 1, Mmax=MMAX, seed=1).table["rate"]
        assert rates.sum() == pytest.approx(listed.count(magnitude).mean(), rel=0.03)

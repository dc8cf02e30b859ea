import numpy as np
import pandas as pd
import pytest

import etaspy
from etaspy.catalogue.cleaning import clean_events
from etaspy.catalogue.study_region import region_for
from tests.etaspy.catalogue.merging import SECOND, merged
from tests.etaspy.support import CALM, simulate

M0 = 2.5
T2 = 1000


@pytest.fixture(scope="module")
def sound():
    return simulate(T2=T2)[["ts", "magnitudes"]]


def clean(events, T1=0, end=T2, **options):
    return clean_events(events, M0, T1, end, **options)


@pytest.mark.parametrize("share", [0.02, 0.2, 1])
@pytest.mark.parametrize(("seconds", "scatter"), [(0, 0), (1, 0), (3, 0.1), (10, 0.2)])
def test_second_listings_go_and_earthquakes_stay(sound, share, seconds, scatter):
    events = merged(sound, share, seconds, scatter, np.random.default_rng(1))
    found = clean(events)
    quakes = events["quake"].to_numpy()[found.rows]
    assert len(quakes) - len(set(quakes)) <= 1 + 0.03 * share * len(sound)
    assert len(set(quakes)) >= 0.995 * len(sound)
    assert f"{found.left_out['duplicates']:,} event(s) are duplicates" in found.notes[-1]


def test_doublets_survive_in_a_merged_catalogue(sound):
    doublets = [(500, 6.0, 10), (500 + 30 * SECOND, 6.0, 10), (600, 5, 10), (600 + SECOND, 5, 13)]
    doublets = pd.DataFrame(doublets, columns=["ts", "magnitudes", "lon"]).assign(lat=40)
    dirty = merged(sound.assign(lon=10, lat=40), 0.3, 2, 0.1, np.random.default_rng(2))
    found = clean(pd.concat([doublets, dirty]))
    assert {0, 1, 2, 3} <= set(found.rows)
    assert len(found.ts) < 1.01 * len(sound)


def test_a_few_close_pairs_are_kept_and_named():
    ts = np.arange(12) / 100
    events = pd.DataFrame({"ts": ts, "magnitudes": np.linspace(6, 3, 12)})
    again = events[-2:] + np.array([2 * SECOND, -0.4])
    found = clean(pd.concat([events, again]))
    assert len(found.ts) == 14
    assert "2 event(s) may be duplicates" in found.notes[0]


def test_a_first_hour_has_enough_pairs_to_show_its_duplicates():
    ts = np.geomspace(120, 3600, 12) * SECOND
    events = pd.DataFrame({"ts": ts, "magnitudes": np.linspace(6, 3, 12)})
    found = clean(pd.concat([events, events[2::3].assign(ts=ts[2::3] + SECOND)]))
    np.testing.assert_array_equal(found.ts, ts)


def test_a_lone_pair_of_mainshocks_is_kept_and_named():
    found = clean({"ts": [0, 2 * SECOND, 0.01], "magnitudes": [7.1, 7.0, 4]})
    assert len(found.ts) == 3
    assert "rows 0, 1" in found.notes[0]


@pytest.mark.parametrize("c", [0.05, 1e-3, 1e-4, 1e-5])
@pytest.mark.parametrize("delta_m", [0, 0.1])
def test_simulated_clustering_is_never_taken_for_duplicates(c, delta_m):
    theta = CALM | {"c": c, "K": CALM["K"] * CALM["c"] / c}
    for seed in range(25):
        events = simulate(theta, T2, seed, Ht=[[500, 7]], delta_m=delta_m)
        assert clean(events).left_out == {}


@pytest.mark.parametrize("code", [9.9, 9.99, 99, 999, 8.8, 9])
def test_placeholder_magnitudes_are_left_out_and_named(sound, code):
    events = sound.copy()
    events.loc[7::200, "magnitudes"] = code
    found = clean(events)
    assert set(events.index) - set(found.rows) == set(events.index[7::200])
    assert f"such as {code:g} (rows 7, 207" in found.notes[0]


@pytest.mark.parametrize(("km_apart", "n_listings"), [(5, 1), (300, 2)])
def test_places_in_km_tell_duplicates_from_distant_events(sound, km_apart, n_listings):
    here = sound.assign(x=500.0, y=4000.0)
    there = here.assign(ts=here["ts"] + SECOND, y=4000.0 + km_apart)
    region = region_for(here, [(0, 3500), (1000, 3500), (1000, 4500), (0, 4500)], None)
    found = clean(pd.concat([here, there], ignore_index=True), region=region)
    assert len(found.rows) == pytest.approx(n_listings * len(sound), rel=0.02)


@pytest.mark.parametrize(("first", "second"), [(0.0, 900.0), ("agency A", "agency B")])
def test_columns_x_and_y_hide_no_duplicates_from_a_temporal_fit(sound, first, second):
    """They may be metres, or no places at all."""
    here = sound.assign(x=first, y=first)
    again = sound.assign(ts=sound["ts"] + SECOND, x=second, y=second)
    found = clean(pd.concat([here, again], ignore_index=True))
    assert len(found.rows) == pytest.approx(len(sound), rel=0.02)


def test_one_great_magnitude_without_aftershocks_is_named(sound):
    events = sound.copy()
    events.loc[7, "magnitudes"] = 9
    (note,) = clean(events).notes
    assert "M9 (row 7)" in note
    just_now = events["ts"][7] + 60 * SECOND
    assert clean(events, end=just_now).notes == []
    assert clean(simulate(T2=T2, Ht=[[100, 9]], Mmax=6)).notes == []


def test_equal_great_earthquakes_with_aftershocks_are_real():
    events = simulate(T2=T2, Ht=[[100, 8.8], [400, 8.8], [700, 8.8]], Mmax=6)
    assert clean(events).notes == []


@pytest.mark.parametrize("strays", [[-18_262], [-43_829, -18_262], [-1500]])
def test_a_stray_date_does_not_stretch_the_window(sound, strays):
    events = pd.concat([sound, pd.DataFrame({"ts": strays, "magnitudes": 3})], ignore_index=True)
    found = clean(events, T1=strays[0])
    assert sound["ts"].min() == found.T1
    assert found.left_out == {"with a stray date": len(strays)}
    assert str(len(sound)) in found.notes[0]
    assert clean(events).notes == []


def test_a_quiet_decade_before_a_sequence_is_history():
    sequence = simulate(CALM | {"mu": 0}, 365, Ht=[[0, 7]])
    events = pd.concat([pd.DataFrame({"ts": [-3600], "magnitudes": 3}), sequence])
    found = clean(events, T1=-3652, end=365)
    assert (found.T1, found.notes) == (-3652, [])


def test_a_date_long_after_steady_activity_is_refused(sound):
    events = sound.copy()
    events.loc[5, "ts"] = 30_000
    with pytest.raises(ValueError, match=r"stray date, 79 year.*row 5"):
        clean(events, end=30_000)


@pytest.mark.parametrize("offset", [0, 0.5, 0.123456])
@pytest.mark.parametrize("last_rounded", [300, T2])
def test_times_rounded_to_days_are_refused(sound, offset, last_rounded):
    ts = sound["ts"].where(sound["ts"] > last_rounded, np.floor(sound["ts"])) + offset
    with pytest.raises(ValueError, match=r"rounded to whole days.*rows \d"):
        clean(sound.assign(ts=ts))


def test_times_rounded_to_hours_stay_in_their_hour_and_apart(sound):
    hours = np.floor(24 * sound["ts"])
    found = clean(sound.assign(ts=hours / 24))
    assert len(found.ts) == len(sound)
    assert np.diff(found.ts).min() > 0
    np.testing.assert_array_equal(np.floor(24 * found.ts + 1e-6), hours[found.rows])
    np.testing.assert_array_equal(found.magnitudes, sound["magnitudes"][found.rows])
    assert "rounded to hours" in found.notes[0]


def test_without_repair_defects_are_only_noted(sound):
    events = merged(sound, 0.2, 1, 0, np.random.default_rng(3))
    events.loc[7, "magnitudes"] = 9.9
    events.loc[50, "ts"] = -18_262
    found = clean(events, T1=-18_262, repair=False)
    np.testing.assert_array_equal(found.ts, np.sort(events["ts"]))
    assert (found.T1, found.left_out, len(found.notes)) == (-18_262, {}, 3)


@pytest.mark.filterwarnings("ignore::etaspy.DataWarning")
def test_the_default_fit_of_a_dirty_catalogue_is_that_of_the_sound_one(sound):
    again = sound[::5].assign(ts=lambda rows: rows["ts"] + SECOND)
    coded = sound[7::200].assign(ts=lambda rows: rows["ts"] + 0.3, magnitudes=9.9)
    dirty = pd.concat([sound, sound, again, coded, sound[:1].assign(ts=-18_262)])
    right = etaspy.Temporal_ETAS(sound, M0, sound["ts"].min(), T2, ess=100, seed=1)
    with pytest.warns(etaspy.DataWarning, match="duplicates"):
        fit = etaspy.Temporal_ETAS(dirty, M0, -18_262, T2, ess=100, seed=1)
    pd.testing.assert_series_equal(fit.params, right.params)
    assert len(fit.notes) == 3


@pytest.mark.parametrize(
    "fit",
    [
        lambda events: etaspy.fit_mle(events, M0, 0, 200),
        lambda events: etaspy.Temporal_ETAS(events, M0, 0, 200, {}, completeness=None, ess=50),
        lambda events: etaspy.Temporal_ETAS(events, M0, 0, 200, method="inlabru"),
        lambda events: etaspy.backtest(events, M0, 0, 199, 1, ess=50, n_cat=50),
    ],
)
@pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")
def test_no_route_to_a_fit_is_silent_about_duplicates(sound, fit):
    events = sound[sound["ts"] < 200]
    with pytest.warns(etaspy.DataWarning, match=r"\d+ event\(s\) are duplicates"):
        fit(pd.concat([events, events[::3].assign(ts=lambda rows: rows["ts"] + SECOND)]))


def test_the_order_of_rows_does_not_matter(sound):
    events = merged(sound, 0.3, 0, 0.1, np.random.default_rng(4)).assign(mc=lambda e: e["quake"])
    straight = clean(events)
    shuffled = clean(events.sample(frac=1, random_state=5))
    np.testing.assert_array_equal(straight.magnitudes, shuffled.magnitudes)
    np.testing.assert_array_equal(shuffled.mc, events["quake"][straight.rows])


@pytest.mark.parametrize(
    "name",
    [
        "catalog_formats/comcat_global.csv",  # holds M6.5 and M6.3 events 0.8 s and 25 km apart
        "catalog_formats/csep_ridgecrest.csv",
        "large_catalogs/sanjac_10.csv.gz",
        "large_catalogs/japan_jma_m45.csv.gz",
    ],
)
@pytest.mark.filterwarnings("ignore::etaspy.DataWarning")
def test_reviewed_catalogues_lose_nothing(name, shared):
    events = etaspy.select_events(etaspy.read_catalogue(shared(f"data/{name}")))
    for table in events, events[["ts", "magnitudes"]]:
        found = clean_events(table, 0, 0, events.attrs["T2"])
        assert (len(found.ts), found.notes) == (len(events), [])


def test_real_sequences_lose_nothing(shared):
    for _, events in pd.read_csv(shared("data/aftershock_sequences/events.csv.gz")).groupby("id"):
        for end in 1 / 24, 365:
            assert clean(events, T1=-3652, end=end).notes == []


def test_second_listings_are_found_in_a_dense_real_sequence(shared):
    path = shared("data/catalog_formats/csep_ridgecrest.csv")
    real = etaspy.select_events(etaspy.read_catalogue(path))
    events = merged(real, 0.3, 2, 0.1, np.random.default_rng(6))
    quakes = events["quake"].to_numpy()[clean(events).rows]
    assert len(quakes) - len(set(quakes)) < 0.02 * len(real)
    assert len(set(quakes)) > 0.98 * len(real)

"""The commands with --space."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely

import etaspy
from etaspy.catalogue.regions import distance_km
from tests.etaspy.cli.test_cli import run
from tests.etaspy.inference.test_spacetime import sequence
from tests.etaspy.placed import CORNERS, REGION
from tests.etaspy.plots.test_report import parsed

pytestmark = pytest.mark.filterwarnings("default::etaspy.EtasWarning")
POLYGON = "--polygon " + " ".join(f"{lon} {lat}" for lon, lat in CORNERS)
PLAIN = "--space --M0 3 --kernel classic --background uniform --no-clean --seed 1"


@pytest.fixture(autouse=True)
def catalogue(tmp_path, monkeypatch, placed_events):
    monkeypatch.chdir(tmp_path)
    events = placed_events.query("ts < 100")
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(events["ts"], "D")
    table = events[["magnitudes", "lon", "lat"]].assign(time=dates)
    table.to_csv("events.csv", index=False)
    pd.DataFrame(CORNERS, columns=["lon", "lat"]).to_csv("corners.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("place", "inside"),
    [
        (POLYGON, lambda e: REGION.contains(e["lon"], e["lat"])),
        (
            "--lon 179.5 -179.5 --lat -21 -20",
            lambda e: e.eval("abs(lon) > 179.5 and -21 < lat < -20"),
        ),
        ("--around 180 -20 --radius 70", lambda e: distance_km(e["lon"], e["lat"], 180, -20) < 70),
        ("--polygon corners.csv", lambda e: REGION.contains(e["lon"], e["lat"])),
    ],
)
def test_the_options_of_place_give_the_region_and_the_rest_triggers(catalogue, place, inside):
    assert run(f"fit events.csv {PLAIN} {place} -o fit.npz") == 0
    data = etaspy.load_fit("fit.npz").data
    assert len(data.ts) == len(catalogue)
    assert data.inside.tolist() == np.asarray(inside(catalogue.sort_values("time"))).tolist()


def test_the_default_region_holds_the_bulk_with_a_margin_and_no_stray(catalogue):
    strays = catalogue.head(2).assign(
        lon=0.0, lat=0.0, time=pd.Timestamp("2020-02-02"), magnitudes=[3.1, 4]
    )
    pd.concat([catalogue, strays]).to_csv("events.csv", index=False)
    assert run(f"fit events.csv {PLAIN} -o fit.npz") == 0
    places = etaspy.load_fit("fit.npz").data.places
    assert places.inside[REGION.contains(places.lon, places.lat)].all()
    assert not places.inside[places.lat == 0].any()
    inner = shapely.points(places.x[places.inside], places.y[places.inside])
    assert 14 < shapely.distance(places.region.shape.boundary, inner).min() < 16


def test_a_saved_fit_gives_the_map_both_csep_files_and_a_catalogue(true_fit, tmp_path, capsys):
    true_fit.save("fit.npz")
    fit = etaspy.load_fit("fit.npz")
    command = "forecast fit.npz --horizons 7 2 --magnitudes 3.5 4 --n-cat 50 --seed 1"
    assert run(f"{command} --cell 0.5 -o rates.dat") == 0
    assert "km² between lon 179 and -179, lat -21 and -19" in capsys.readouterr().out
    etaspy.forecast_map(fit, 2, 3.5, 0.5, 50, seed=1).to_csep("rates_here.dat")
    assert run(f"{command} --catalogues -o listed.csv") == 0
    etaspy.forecast(fit, 2, 50, seed=1).above(3.5).to_csep("listed_here.csv")
    for name in "rates{}.dat", "listed{}.csv":
        assert (tmp_path / name.format("")).read_text() == (
            tmp_path / name.format("_here")
        ).read_text()
    assert run(f"{command} --cell 0.5 -o map.svg") == 0
    assert "in 2 days from 2021-05-15" in (tmp_path / "map.svg").read_text("utf-8")
    assert run("simulate fit.npz --space --T2 50 --seed 1 -o simulated.csv") == 0
    expected = etaspy.forecast(fit, 50, 1, seed=1).fore_df[["ts", "lon", "lat"]] - [500, 0, 0]
    np.testing.assert_allclose(pd.read_csv("simulated.csv")[["ts", "lon", "lat"]], expected)


def test_the_report_has_its_maps(true_fit, tmp_path):
    true_fit.save("fit.npz")
    assert run("report fit.npz --n-cat 200 --cell 0.25 --seed 1 -o report.html") == 0
    tags, text = parsed(tmp_path / "report.html")
    assert sum(tag == "img" and each["alt"].startswith("Map") for tag, each in tags) == 4
    cell = etaspy.forecast_map(true_fit, 7, cell=0.25, n_cat=200, seed=1).likeliest
    words = " ".join(" ".join(text).split())
    assert f"near lon {cell['lon']:g} and lat {cell['lat']:g}" in words
    assert f"has a chance of {100 * cell['probability']:.2g}%" in words
    assert f"{np.sum(~true_fit.data.inside)} lie outside the region" in words


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit events.csv --kernel classic", "--kernel needs --space"),
        ("fit events.csv --space --lon 179 180", "one region"),
        ("fit events.csv --space --polygon 0 0 1 0 1 1", "holds no events"),
        ("fit events.csv --space --polygon 179 -21 180 -19 180 -21 179 -19", "crosses itself"),
        ("fit events.csv --space --method inlabru", "has no space"),
        ("fit gaps.csv --space", "1 event(s) lack lon or lat, the first at 2020-"),
        ("fit world.csv --space", "span too much of the Earth"),
        ("fit bare.csv --space", "needs longitudes and latitudes"),
        ("fit bare.csv --around mainshock", "name their columns with --columns"),
        ("forecast events.csv -o map.png", "need --space"),
        ("forecast events.csv --space --cell 1", "--cell is that of a map"),
        ("forecast events.csv --space --catalogues", "give -o"),
        ("forecast temporal.npz -o map.png", "is a temporal fit"),
        ("report temporal.npz --cell 1 -o report.html", "fit with --space"),
        ("simulate --space --T2 5", "needs a saved fit"),
        ("simulate fit.npz --T2 5 --mu 1", "--mu has no meaning"),
    ],
)
def test_errors_name_the_cause(line, message, catalogue, true_fit, calm_fit, capsys):
    catalogue.assign(lon=catalogue["lon"].mask(catalogue.index == catalogue.index[3])).to_csv(
        "gaps.csv", index=False
    )
    catalogue[["time", "magnitudes"]].to_csv("bare.csv", index=False)
    catalogue.assign(lon=np.linspace(-170, 170, len(catalogue))).to_csv("world.csv", index=False)
    true_fit.save("fit.npz")
    calm_fit.save("temporal.npz")
    assert run(line) == 1
    assert message in capsys.readouterr().err


@pytest.fixture
def in_km(placed_events):
    events = placed_events.query("ts < 100").sort_values("ts")
    table = events[["ts", "magnitudes"]].assign(x=events["east"] + 500, y=events["north"] + 4000)
    table.set_axis(["days", "mag", "x (km)", "y (km)"], axis=1).to_csv("km.csv", index=False)
    table.set_axis(["days", "mag", "E", "N"], axis=1).to_csv("unnamed.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("arguments", "inside"),
    [
        (
            "km.csv --polygon 450 3950 550 3950 550 4100 450 4100",
            "450 < x < 550 and 3950 < y < 4100",
        ),
        ("km.csv --around 480 3990 --radius 70", "(x - 480)**2 + (y - 3990)**2 < 70**2"),
        ("unnamed.csv --columns x=E y=N", None),
    ],
)
def test_a_catalogue_in_km(in_km, arguments, inside):
    assert run(f"fit {arguments} {PLAIN} -o fit.npz") == 0
    places = etaspy.load_fit("fit.npz").data.places
    np.testing.assert_allclose(np.c_[places.x, places.y], in_km[["x", "y"]])
    if inside:
        assert places.inside.tolist() == in_km.eval(inside).tolist()
    else:
        assert places.inside.mean() > 0.95


def test_a_simulated_catalogue_in_km_can_be_read(in_km):
    assert run(f"fit km.csv {PLAIN} -o fit.npz") == 0
    assert run("simulate fit.npz --T2 50 --seed 1 -o simulated.csv") == 0
    expected = etaspy.forecast(etaspy.load_fit("fit.npz"), 50, n_cat=1, seed=1).fore_df
    events = etaspy.read_catalogue("simulated.csv")
    np.testing.assert_allclose(events[["x", "y"]], expected[["x", "y"]])
    assert not events.attrs["notes"]


@pytest.mark.parametrize("output", ["-o rates.dat", "--catalogues -o simulated.csv"])
def test_km_are_refused_for_pycsep_before_any_simulation(output, in_km, monkeypatch, capsys):
    monkeypatch.setattr(etaspy, "forecast_table", lambda *_, **__: pytest.fail("it simulated"))
    assert run(f"forecast km.csv {PLAIN} {output}") == 1
    assert "needs longitudes and latitudes" in capsys.readouterr().err


@pytest.mark.parametrize(("east", "north"), [("x_m", "y_m"), ("Easting (m)", "Northing (m)")])
def test_metres_in_a_heading_become_km(in_km, east, north):
    metres = (in_km * [1, 1, 1000, 1000]).set_axis(["days", "mag", east, north], axis=1)
    metres.to_csv("metres.csv", index=False)
    with pytest.warns(etaspy.DataWarning, match="in metres"):
        events = etaspy.read_catalogue("metres.csv")
    np.testing.assert_allclose(events[["x", "y"]], in_km[["x", "y"]])


@pytest.mark.parametrize("options", ["--around mainshock", "--space"])
@pytest.mark.parametrize(("km", "message"), [(1000, "in metres"), (1 / 111, "are degrees")])
def test_a_sequence_in_other_units_is_refused(options, km, message, capsys):
    """A circle in km would hold the mainshock alone, or every event of the country."""
    events = sequence()
    events.assign(x=events["x"] * km, y=events["y"] * km).to_csv("other.csv", index=False)
    assert run(f"fit other.csv --columns x=x y=y {options}") == 1
    assert message in capsys.readouterr().err


def test_a_report_in_km_and_the_errors_of_other_units(in_km, capsys):
    assert run(f"report km.csv {PLAIN} --around mainshock --radius 90 --n-cat 50 -o page.html") == 0
    largest = in_km.loc[in_km["magnitudes"].idxmax()]
    assert (
        f"within 90 km of x {largest['x']:g}, y {largest['y']:g}" in Path("page.html").read_text()
    )
    (in_km * [1, 1, 1000, 1000]).to_csv("metres.csv", index=False)
    for line, message in {
        "metres.csv": "as lon= and lat=, or x= and y=",
        "metres.csv --columns x=x y=y": "in metres",
        "km.csv --lon 1 2 --lat 1 2": "is in km",
    }.items():
        assert run(f"fit {line} {PLAIN}") == 1
        assert message in capsys.readouterr().err

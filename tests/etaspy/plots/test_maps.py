"""What the maps draw: the values in their cells, the region, the events and the scale."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import shapely
from matplotlib.collections import PathCollection, QuadMesh
from numpy.testing import assert_allclose

import etaspy
from etaspy.catalogue.regions import distance_km
from tests.etaspy.placed import CORNERS, REGION

pytestmark = pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def only(ax, kind):
    (found,) = (each for each in ax.collections if isinstance(each, kind))
    return found


def assert_cells_hold(ax, table, values):
    mesh = only(ax, QuadMesh)
    corners = np.asarray(mesh.get_coordinates())
    drawn = ~mesh.get_array().mask
    centres = ((corners[:-1, :-1] + corners[1:, 1:]) / 2)[drawn]
    order = np.lexsort(centres.T[::-1])
    assert_allclose(centres[order], np.column_stack([table["lon"] % 360, table["lat"]]))
    assert_allclose(mesh.get_array()[drawn][order], values)


def assert_circles_are(ax, events):
    circles = only(ax, PathCollection)
    events = events.sort_values("magnitudes", ascending=False)
    assert_allclose(circles.get_offsets(), np.column_stack([events["lon"] % 360, events["lat"]]))
    (star,) = ax.lines
    assert_allclose(star.get_xydata(), circles.get_offsets()[:1])
    assert (np.diff(circles.get_sizes()) < 0).all()


@pytest.fixture(scope="module")
def mapped(true_fit):
    return etaspy.forecast_map(true_fit, 20, cell=0.2, n_cat=200, seed=1)


def test_a_forecast_map_across_180_degrees(mapped, placed_events):
    figure = mapped.plot(observed=placed_events)
    (ax,) = figure.axes
    (bar,) = ax.child_axes
    assert_cells_hold(ax, mapped.table, 100 * mapped.table["probability"])
    assert bar.get_ylabel() == "Chance (%) of at least one event\nin a cell of 0.2°"
    assert ax.get_title() == "Magnitude 3 or more\nin 20 days from 2021-05-15 00:00:00 UTC"
    came = placed_events.query("500 < ts <= 520")
    assert_circles_are(ax, came[REGION.contains(came["lon"], came["lat"])])
    (outline,) = ax.patches
    corners = [(lon % 360, lat) for lon, lat in CORNERS]
    assert shapely.Polygon(outline.get_path().vertices).equals(shapely.Polygon(corners))

    figure.canvas.draw()
    labels = dict(zip(ax.get_xticks(), [t.get_text() for t in ax.get_xticklabels()], strict=True))
    assert [labels[lon] for lon in (179.5, 180, 180.5)] == ["179.5°E", "180°", "179.5°W"]
    assert ax.yaxis.get_major_formatter()(-20) == "20°S"
    (scale,) = ax.artists
    (length,) = (each.get_width() for each in scale.size_bar.get_children())
    km = float(scale.txt_label.get_text().removesuffix(" km"))
    assert distance_km(180, -20, 180 + length, -20) == pytest.approx(km, rel=1e-3)
    centre, east, north = ax.transData.transform([(180, -20), (180 + length, -20), (180, -19)])
    assert (east - centre)[0] / km == pytest.approx((north - centre)[1] / 111.195, rel=1e-3)


def test_rates_are_drawn_on_given_axes_with_the_recent_events(mapped, placed_events):
    figure, axes = plt.subplots(1, 2)
    assert mapped.plot("rate", ax=axes[1]) is figure
    assert_cells_hold(axes[1], mapped.table, mapped.table["rate"])
    recent = placed_events.query("470 < ts <= 500 and abs(lon) > 178.91 and -21.08 < lat < -18.92")
    assert_circles_are(axes[1], recent)
    with pytest.raises(ValueError, match="unknown what"):
        mapped.plot("rates")


def test_the_background_and_the_residuals(true_fit):
    background = etaspy.background_map(true_fit, 0.2)
    yearly = 365.25 * background.table["density"]
    assert_cells_hold(background.plot().axes[0], background.table, yearly)
    checked = etaspy.spatial_residuals(true_fit)
    ax = checked.plot().axes[0]
    assert_cells_hold(ax, checked.table, checked.table["residual"])
    red, _, blue, _ = only(ax, QuadMesh).to_rgba(3.0)
    assert red > blue
    assert_circles_are(ax, true_fit.data.frame()[true_fit.data.scored].nlargest(100, "magnitudes"))
    assert ax.get_legend().get_title().get_text().endswith(f"100 of {true_fit.data.n_scored}")


def test_a_catalogue_frames_itself(placed_events):
    events = placed_events.query("parent < 0")
    ax = etaspy.catalogue_map(events).axes[0]
    assert np.ptp(ax.get_xlim()) < 2.5
    lon, lat = only(ax, PathCollection).get_offsets().T
    assert_allclose(np.sort(lon % 360), np.sort(events["lon"] % 360))
    assert_allclose(np.sort(lat), np.sort(events["lat"]))
    in_km = etaspy.catalogue_map({"magnitudes": [5], "x": [300], "y": [-400]}).axes[0]
    assert only(in_km, PathCollection).get_offsets().tolist() == [[300, -400]]
    assert in_km.get_xlabel() == "x (km)"
    with pytest.raises(ValueError, match="swapped"):
        etaspy.catalogue_map(events.rename(columns={"lon": "lat", "lat": "lon"}))
    with pytest.raises(ValueError, match="holds no events"):
        etaspy.catalogue_map(events, [(0, 0), (1, 0), (1, 1)])

import json

import numpy as np
import pandas as pd
import pytest
import shapely

import etaspy
from etaspy.catalogue.regions import EARTH_RADIUS_KM, distance_km
from etaspy.catalogue.study_region import Region

BOX = [(12.0, 41.0), (14.0, 41.0), (14.0, 43.0), (12.0, 43.0)]
LON, LAT = np.transpose(BOX)
GEOJSON = {"type": "Polygon", "coordinates": [[[*corner, 0] for corner in [*BOX, BOX[0]]]]}
EVENTS = pd.DataFrame(
    {"ts": [1, 2, 3.5], "magnitudes": [6.3, 3.2, 3.6], "lon": [13, 13.1, 13.3], "lat": 42.0}
)
IN_KM = EVENTS.rename(columns={"lon": "x", "lat": "y"})


@pytest.mark.parametrize(
    "polygon",
    [
        [(170, -40), (-175, -40), (-175, -30), (170, -30)],
        [(170, -30), (185, -30), (185, -40), (170, -40)],
        shapely.box(170, -40, 180, -30) | shapely.box(-180, -40, -175, -30),
    ],
)
def test_a_region_across_180_degrees_has_the_area_of_the_sphere(polygon):
    region = Region.of(polygon)
    band = np.sin(np.radians(40)) - np.sin(np.radians(30))
    assert region.area == pytest.approx(EARTH_RADIUS_KM**2 * np.radians(15) * band, rel=1e-4)
    lon = np.array([179, -179, 181, -174, 0.0])
    assert region.contains(lon, np.full(5, -35)).tolist() == [True, True, True, False, False]
    x, y = region.to_km(lon[:2], np.array([-35, -34]))
    assert np.hypot(*np.diff([x, y])) == pytest.approx(distance_km(179, -35, -179, -34), rel=1e-3)


@pytest.mark.parametrize("projection", ["equal-area", "equirectangular"])
def test_a_projection_is_undone(projection):
    region = Region.of(BOX, projection)
    places = np.random.default_rng(1).uniform((-20, 10), (40, 80), (100, 2)).T
    np.testing.assert_allclose(region.from_km(*region.to_km(*places)), places, atol=1e-9)


@pytest.mark.parametrize(
    "polygon",
    [
        GEOJSON,
        {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": GEOJSON}]},
        GEOJSON["coordinates"][0],
        {"lat": LAT, "long": LON},
        pd.DataFrame({"Latitude": LAT, "Longitude": LON}),
        json.dumps(GEOJSON),
        shapely.Polygon(BOX).wkt,
        "# corners\n12 41\n14 41\n14 43\n12 43",
        "lat,lon\n41,12\n41,14\n43,14\n43,12",
    ],
)
def test_polygons_are_read_as_people_keep_them(polygon, tmp_path):
    if isinstance(polygon, str):
        (tmp_path / "region").write_text(polygon)
        polygon = tmp_path / "region"
    assert Region.of(polygon).outline.equals(shapely.Polygon(BOX))


@pytest.mark.parametrize(
    ("events", "region", "message"),
    [
        (EVENTS.drop(columns="lat"), BOX, "needs the columns 'lon' and 'lat'"),
        (EVENTS.assign(lon=[13, None, 13.3]), BOX, r"\['lon'\] has 1 missing.* row 1"),
        (EVENTS.assign(lon=42, lat=EVENTS["lon"]), BOX, "seem to be swapped"),
        (EVENTS, np.fliplr(BOX), "seem to be swapped"),
        (EVENTS.assign(lat=-117), BOX, "latitude of -117.*swapped"),
        (EVENTS, [(35, -117), (36, -117), (36, -116)], "latitude of -117.*swapped"),
        (EVENTS, [(12, 41), (14, 43), (14, 41), (12, 43)], "crosses itself"),
        (EVENTS, [(12, 41), (13, 42), (14, 43)], "has no area"),
        (EVENTS, np.add(BOX, 5), "holds no events: it spans lon 17 to 19"),
        (EVENTS, BOX[:2], "region must be .* at least three corners"),
        (EVENTS, (12, 14, 41, 43), "region must be .* at least three corners"),
        (EVENTS, shapely.Point(13, 42), "must be an area"),
        (EVENTS, shapely.box(-180, -80, 180, 80), "a flat map holds to 5,000 km"),
        (IN_KM, BOX, "if they are degrees"),
        (IN_KM.assign(x=3.5e5, y=4.7e6), shapely.box(3e5, 4.6e6, 4e5, 4.8e6), "in metres"),
    ],
)
@pytest.mark.parametrize("fit", [etaspy.Spatiotemporal_ETAS, etaspy.fit_mle])
def test_bad_places_are_refused_with_their_cause(fit, events, region, message):
    with pytest.raises(ValueError, match=message):
        fit(events, 3, 0, 10, region=region)

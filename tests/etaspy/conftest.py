import pandas as pd
import pytest

import etaspy
from tests.etaspy import placed
from tests.etaspy.support import LINKS, simulate, tutorial


@pytest.fixture(scope="session")
def tutorial_fit():
    return etaspy.Temporal_ETAS(tutorial(1), 2.5, 0, 365, LINKS, completeness=None, seed=1)


@pytest.fixture(scope="session")
def calm_events():
    return simulate(T2=1500)


@pytest.fixture(scope="session")
def calm_fit(calm_events):
    return etaspy.Temporal_ETAS(
        calm_events.query("ts <= 1000"), 2.5, 0, 1000, {}, completeness=None, ess=500, seed=1
    )


@pytest.fixture(scope="session")
def placed_events():
    return placed.plain_catalogue(1000, seed=1)


@pytest.fixture(scope="session")
def true_fit(placed_events):
    """The first 500 days, under the parameters that they were simulated with."""
    return placed.held_at(placed.plain_fit(placed_events.query("ts <= 500"), 500), placed.TRUE)


@pytest.fixture(scope="session")
def placed_fit(placed_events):
    """The default model, just after a large event beside 180 degrees."""
    shock = pd.DataFrame({"ts": [199.9], "magnitudes": 5.5, "lon": -179.95, "lat": -20.25})
    events = pd.concat([placed_events.query("ts <= 200"), shock], ignore_index=True)
    return etaspy.Spatiotemporal_ETAS(
        events, 3, 0, 200, placed.CORNERS, origin="2020", ess=50, seed=1
    )

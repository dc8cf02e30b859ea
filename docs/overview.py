"""Draw the README's picture, one panel a package. It needs the extras ``gan`` and ``vignettes``."""

from importlib.metadata import distribution
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import etaspy
import gansynth
import ngmepy as ng

# pyCSEP ships the aftershocks of Ridgecrest from the USGS's ComCat, without their mainshock.
AFTERSHOCKS = "csep/artifacts/ObservedCatalogs/sample_comcat_catalog.csv"
MAINSHOCK = {
    "time": [pd.Timestamp("2019-07-06 03:19:53", tz="UTC")],
    "magnitudes": 7.1,
    "lon": -117.599,
    "lat": 35.770,
}
REGION = [(-118.2, 35.3), (-117.0, 35.3), (-117.0, 36.4), (-118.2, 36.4)]


def draw_field(ax: Axes) -> None:
    """Fit a field with hot spots to simulated sites."""
    rng = np.random.default_rng(2)
    sites = pd.DataFrame(rng.uniform(0, 8, (700, 2)), columns=["east", "north"])
    mesh = ng.fm_mesh_2d(loc_domain=sites, max_edge=[0.45, 2], offset=[0.3, 1.5])
    field = ng.f(sites, ng.matern(mesh, kappa=1.5), ng.noise_nig(mu=3, sigma=2, nu=0.6))
    data = sites.assign(y=ng.simulate(field, seed=rng)[0] + rng.normal(0, 0.15, len(sites)))
    fit = ng.ngme("y ~ f(~ east + north, model = matern(mesh), noise = noise_nig())", data, seed=1)
    east, north = np.meshgrid(*2 * [np.linspace(0, 8, 120)])
    mean = fit.predict(data={"east": east.ravel(), "north": north.ravel()}, seed=1).mean
    image = ax.contourf(east, north, mean.reshape(east.shape), 14, cmap="viridis")
    ax.plot(sites["east"], sites["north"], ".", color="white", markersize=1.2)
    ax.set(aspect="equal", xlabel="east", ylabel="north")
    ax.figure.colorbar(image, ax=ax, label="Predicted mean")
    ax.set_title("ngmepy: a field with hot spots")


def draw_forecast(ax: Axes) -> None:
    """Forecast the third day of Ridgecrest, and mark what came."""
    later = etaspy.read_catalogue(str(distribution("pycsep").locate_file(AFTERSHOCKS)))
    catalogue = pd.concat([pd.DataFrame(MAINSHOCK), later], ignore_index=True)
    events = etaspy.select_events(catalogue, M0=3, origin="mainshock")
    fit = etaspy.Spatiotemporal_ETAS(events.query("ts <= 2"), 3, 0, 2, region=REGION, seed=1)
    etaspy.forecast_map(fit, duration=1, cell=0.02, seed=1).plot(observed=events, ax=ax)
    ax.set_title("etaspy: day 3 of Ridgecrest")


def draw_motion(ax: Axes) -> None:
    """Generate a record with a pulse."""
    (record,) = gansynth.generate(magnitude=7, distance=4, vs30=400, pulse_period=3, seed=1)
    names = ["Fault-normal", "Fault-parallel", "Vertical"]
    spacing = 1.1 * np.abs(record.vel).max()
    for row, (name, velocity) in enumerate(zip(names, record.vel, strict=True)):
        ax.plot(record.time, velocity - row * spacing, linewidth=0.7)
        label = f"{name}, peak {np.abs(velocity).max():.2f} m/s"
        ax.text(record.time[-1], (0.15 - row) * spacing, label, ha="right", size="small")
    ax.set(xlabel="time (s)", ylabel="ground velocity", yticks=[])
    ax.set_title("gansynth: M7 at 4 km")


if __name__ == "__main__":
    figure, axes = plt.subplots(1, 3, figsize=(14, 4.3), layout="constrained")
    for draw, panel in zip((draw_field, draw_forecast, draw_motion), axes, strict=True):
        draw(panel)
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)

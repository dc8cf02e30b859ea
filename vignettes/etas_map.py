# %% [markdown]
# # From a catalogue to a tested map
#
# Two days after the M7.1 Ridgecrest earthquake of 6 July 2019, we map where the next day's
# aftershocks will be, and then test the map against those that came. The catalogue is from the
# USGS (ComCat) and comes with pyCSEP (`pip install pycsep`).

# %%
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import csep
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from csep.core import catalog_evaluations, poisson_evaluations

import etaspy

# %% [markdown]
# ## The catalogue and the region
#
# pyCSEP's file begins three minutes after the mainshock, so we put that back. The region is the
# polygon in which events are forecast. We select nothing by place, since events outside it
# trigger too.

# %%
sample = str(distribution("pycsep").locate_file("csep/artifacts/ObservedCatalogs"))
catalogue = etaspy.read_catalogue(f"{sample}/sample_comcat_catalog.csv")
time = pd.Timestamp("2019-07-06 03:19:53", tz="UTC")
mainshock = {"time": [time], "magnitudes": 7.1, "lon": -117.599, "lat": 35.770}
catalogue = pd.concat([pd.DataFrame(mainshock), catalogue], ignore_index=True)

M0 = 3.0
events = etaspy.select_events(catalogue, M0=M0, origin="mainshock")
region = [(-118.2, 35.3), (-117.0, 35.3), (-117.0, 36.4), (-118.2, 36.4)]
now = 2.0
known = events[events["ts"] <= now]
etaspy.catalogue_map(known, region)
plt.show()

# %% [markdown]
# ## The fit
#
# The defaults allow for the events that were missed in the first hours, and spread the
# mainshock's aftershocks along its rupture.

# %%
fit = etaspy.Spatiotemporal_ETAS(known, M0, T1=0, T2=now, region=region, seed=1)
fit.table().loc[["mu", "alpha", "p", "b", "q", "rupture"]].round(2)

# %% [markdown]
# Each event has a likeliest parent, named by its label in the table. The mainshock's is 0.
# Hardly any event is background, so declustering leaves next to nothing.

# %%
parents = etaspy.likely_parents(fit, known)
print(f"The mainshock is the likeliest parent of {np.mean(parents['parent'] == 0):.0%}")
print(
    len(etaspy.decluster(fit, known, seed=2)), "of", len(parents), "events are left by declustering"
)
parents[["ts", "magnitudes", "background", "parent", "parent_probability"]].tail(3).round(3)

# %% [markdown]
# ## The map
#
# Colours give the chance of at least one event in each cell within a day. The circles are the
# events that then came, of which the forecast knew nothing.

# %%
mapped = etaspy.forecast_map(fit, duration=1, cell=0.02, seed=3)
print(mapped)
mapped.plot(observed=events)
plt.show()

# %% [markdown]
# ## The tests
#
# CSEP's tests ask whether the real day looks like one of many simulated days: in its number of
# events, in their places, and in their magnitudes.

# %%
simulated = etaspy.forecast(fit, duration=1, n_cat=1000, seed=4)
tests = {
    "number": etaspy.number_test(simulated, events),
    "spatial": etaspy.spatial_test(simulated, events, cell=0.1),
    "magnitude": etaspy.magnitude_test(simulated, events),
}
for name, test in tests.items():
    print(name, test)

# %% [markdown]
# pyCSEP reads both kinds of forecast: rates on a grid, and the catalogues. On the catalogues its
# tests give the same numbers. Its test of the grid takes the events to be independent, which
# aftershocks are not, so that one rejects more readily.

# %%
with tempfile.TemporaryDirectory() as folder:
    rates_file = str(Path(folder, "rates.dat"))
    etaspy.forecast_map(fit, duration=1, cell=0.1, seed=3).to_csep(rates_file)
    gridded = csep.load_gridded_forecast(rates_file)

    observed = csep.load_catalog(f"{sample}/sample_comcat_catalog.csv")
    start, end = ((time + pd.Timedelta(days=days)).timestamp() * 1000 for days in (now, now + 1))
    observed.filter([f"origin_time > {start}", f"origin_time <= {end}", f"magnitude >= {M0}"])
    observed.filter_spatial(gridded.region)

    catalogues_file = str(Path(folder, "catalogues.csv"))
    simulated.to_csep(catalogues_file)
    catalogues = csep.load_catalog_forecast(catalogues_file, region=gridded.region)
    theirs = {
        name: getattr(catalog_evaluations, f"{name}_test")(catalogues, observed).quantile
        for name in tests
    }

for name, (above, below) in theirs.items():
    print(f"{name}: {above:.3f} of the catalogues lie above, and {below:.3f} below")
poisson = poisson_evaluations.spatial_test(gridded, observed, seed=5)
print(f"spatial test of the grid: quantile {poisson.quantile:.2f}")

# %% [markdown]
# ## The rest of the week
#
# The held-out score is the mean log density that the model gave to the place of each later event,
# knowing those before it. The residuals show where it expected too many or too few: it did not
# foresee how much the cluster in the north-west would grow.

# %%
end = events.attrs["T2"]
score = etaspy.held_out_score(fit, events, end)
even = -np.log(mapped.table["area"].sum())
print(f"{score.spatial:.2f} an event, against {even:.2f} for places spread evenly")
checked = etaspy.spatial_residuals(fit, events, end)
print(checked)
checked.plot()
plt.show()

# %% [markdown]
# A backtest repeats the fit, the forecast and the three tests, here for every half day.

# %%
trial = etaspy.backtest(
    events, M0, 0, start=0.5, n_periods=12, period=0.5, region=region, cell=0.1, seed=6
)
print(trial)
trial.table[["T1", "observed", "lower", "upper", "spatial_delta", "magnitude_delta"]].round(2)

# %%
for name, test in tests.items():
    assert np.allclose(theirs[name], (test.delta1, test.delta2)), name
assert score.spatial > even + 2

# %% [markdown]
# # Pressure and temperature: Gaussian or NIG?
#
# The errors of a weather forecast are small at most stations and large at a few. We model those of
# pressure and temperature together, once with a Gaussian field and once with NIG noise, and compare
# the two by likelihood and by leave-one-out scores.
#
# The analysis is meant for the forecast errors at 157 stations in the Pacific Northwest, collected
# by C. Mass and J. Baars and distributed as `weather` in the R package RandomFields. Gneiting,
# Kleiber and Schlather (2010, JASA 105) fit Gaussian fields to them. They are not ours to ship, so
# pass your copy as a CSV file with the columns `pressure`, `temperature`, `lon` and `lat`:
# `python weather.py stations.csv`. Without a file, as on this page, the data are simulated.

# %%
import sys

import numpy as np
import pandas as pd

import ngmepy as ng

own_file = sys.argv[1] if len(sys.argv) > 1 and "ipykernel" not in sys.modules else None
rng = np.random.default_rng(1)
stations = pd.DataFrame(rng.uniform([-125, 42], [-116, 50], (157, 2)), columns=["lon", "lat"])
if own_file:
    stations = pd.read_csv(own_file)

# %% [markdown]
# ## Distances and a mesh
#
# A degree of longitude is shorter than one of latitude, so we work in kilometres.

# %%
KM_A_DEGREE = 111.2
middle = stations[["lon", "lat"]].mean()
stations["x"] = KM_A_DEGREE * (stations.lon - middle.lon) * np.cos(np.radians(middle.lat))
stations["y"] = KM_A_DEGREE * (stations.lat - middle.lat)
mesh = ng.fm_mesh_2d(stations[["x", "y"]], max_edge=[120, 300], offset=[50, 250], cutoff=20)
mesh.plot().plot(stations.x, stations.y, ".", markersize=3)
mesh

# %% [markdown]
# ## One row for each measurement
#
# The two variables keep their own units, pascals and degrees. Each has its own intercept, range and
# measurement noise.

# %%
if not own_file:
    sites = stations[["x", "y"]]
    spiky = ng.noise_nig(mu=0, sigma=1, nu=2e-5)
    first, second = (
        ng.simulate(ng.f(sites, ng.matern(mesh, kappa=kappa), spiky), seed=rng)[0]
        for kappa in (0.008, 0.013)
    )
    stations["pressure"] = 6 * first + rng.normal(90, 40, len(sites))
    stations["temperature"] = 0.1 * second - 0.03 * first + rng.normal(0, 0.5, len(sites))
data = stations.melt(["x", "y"], ["pressure", "temperature"], "variable", "error")
data.groupby("variable").error.describe().round(1)

# %% [markdown]
# ## Two fits
#
# `theta`, `rho` and the two sigmas together say how the noises mix. With units this far apart, the
# data fix each of them poorly, even where they fix the mixing well.

# %%
formula = """error ~ 0 + variable + f(~ x + y, model = "{}", mesh = mesh, name = "field",
    sub_models = list(pressure = "matern", temperature = "matern"),
    noise = list(pressure = {noise}, temperature = {noise}))"""
options = {"family": ng.noise_normal(by_group=True), "group": "variable"}
fits = {
    "Gaussian": ng.ngme(formula.format("bv_normal", noise="noise_normal()"), data, **options),
    "NIG": ng.ngme(formula.format("bv", noise="noise_nig()"), data, seed=rng, **options),
}
pd.DataFrame({"estimate": fits["NIG"].params, "std err": fits["NIG"].bse})

# %% [markdown]
# ## By likelihood
#
# A gap in AIC counts when it is several times its Monte Carlo error, `delta_aic_se`.

# %%
table = ng.compare(fits)
table.round(2)

# %% [markdown]
# ## By leave-one-out scores
#
# Each measurement is predicted from all the others, including the other variable at its own
# station. Smaller is better. MAE and MSE judge the mean alone. CRPS and sCRPS judge the whole
# forecast, and so reward a model that knows where it is uncertain.

# %%
ng.cross_validation(fits, "loo", seed=rng).mean_scores.round(3)

# %% [markdown]
# ## Maps
#
# The Gaussian field's uncertainty depends only on where the stations are. That of the NIG field
# is largest where a peak may lie just beyond them. Both include the uncertainty of the intercept.

# %%
for name, fit in fits.items():
    ng.plot_field(fit, "field", seed=rng).suptitle(name)

# %%
gain = table.aic["Gaussian"] - table.aic["NIG"]
print(f"NIG noise lowers the AIC by {gain:.1f}")
assert own_file or gain > 10

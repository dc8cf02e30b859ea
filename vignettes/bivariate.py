# %% [markdown]
# # Two dependent fields
#
# Temperature and rainfall, or any two quantities measured side by side, are best modelled
# together. We simulate two pairs of fields and recover their parameters: skewed time series with
# correlated measurement errors, and then Gaussian fields in the plane. The models are those of
# Bolin and Wallin (2020), and the formulas are the ones you would write for ngme2.
#
# To fit your own pair of series, pass a CSV file with the columns `Y`, `x1`, `time` (integers) and
# `field` (two labels): `python bivariate.py series.csv`.

# %%
import sys

import numpy as np
import pandas as pd

import ngmepy as ng

own_file = sys.argv[1] if len(sys.argv) > 1 and "ipykernel" not in sys.modules else None
rng = np.random.default_rng(1)

# %% [markdown]
# ## The model
#
# Each field has an operator of its own, here an AR(1). A 2 by 2 matrix mixes the two: `rho` makes
# the fields dependent, and `theta` rotates the noise, which only shows when it is not Gaussian.
# The data are in long form, with a label that says which field each row observes.

# %%
n = 1000
data = pd.DataFrame({"time": np.tile(np.arange(n), 2), "field": np.repeat(["W1", "W2"], n)})
truth = ng.f(
    data.time,
    model="bv",
    theta=np.pi / 8,
    rho=2,
    sub_models={"W1": ng.ar1(rho=0.6), "W2": ng.ar1(rho=0.4)},
    group=data.field,
    noise={
        "W1": ng.noise_nig(mu=-1, sigma=1.5, nu=1),
        "W2": ng.noise_nig(mu=1, sigma=2, nu=0.5),
    },
)
truth

# %% [markdown]
# Non-Gaussian noise is normal noise whose variance V is random. Two switches give four types:
#
# | Type | Setting | Extremes come |
# |---|---|---|
# | G1 | `single_V` and `share_V` | in whole replicates, for both fields |
# | G2 | `single_V` | in whole replicates, for each field apart |
# | G3 | `share_V` | at single times, in both fields at once |
# | G4 | the default | at single times, in each field apart |
#
# ## Simulate and fit
#
# The two measurements made at one time share part of their error.

# %%
errors = ng.noise_normal(sigma=1, corr_measurement=True, index_corr=data.time, rho=0.7)
data["x1"] = rng.exponential(size=2 * n)
data["Y"] = -3 * data.x1 + ng.simulate(truth, seed=rng)[0] + ng.simulate(errors, seed=rng)[0]
if own_file:
    data = pd.read_csv(own_file)
first, second = sorted(data.field.unique())

fit = ng.ngme(
    f"""Y ~ 0 + fe(~ 1, which_group = "{first}") + fe(~ 1, which_group = "{second}") + x1 +
        f(time, model = "bv", name = "bv",
          sub_models = list(`{first}` = "ar1", `{second}` = "ar1"),
          noise = list(`{first}` = noise_nig(), `{second}` = noise_nig()))""",
    data,
    family=ng.noise_normal(corr_measurement=True, index_corr="time"),
    group="field",
    seed=rng,
)
fit.summary()

# %% [markdown]
# `fe()` gave each field its own intercept. The fit chose its start and stopped when the Monte Carlo
# error was small beside the standard errors. `print(fit)` gives ngme2's printout. The dashed lines
# below are the true values.

# %%
ng.traceplot(fit, "bv", hline=None if own_file else truth.params)

# %% [markdown]
# The fitted noises are far from the normal laws with the same variances:

# %%
ng.plot_noise(fit, log=True)

# %% [markdown]
# ## In the plane
#
# Matern fields live on a mesh, which should reach beyond the sites. With normal noise the model is
# `bv_normal`, and the fit is exact.

# %%
corners = [[0, 0], [10, 0], [10, 5], [0, 5]]
mesh = ng.fm_mesh_2d(loc_domain=corners, cutoff=0.2, max_edge=[0.5, 10])
sites = pd.DataFrame(
    np.tile(rng.uniform([0, 0], [10, 5], (500, 2)), (2, 1)), columns=["long", "lat"]
)
sites["field"] = np.repeat(["W1", "W2"], 500)
fields = ng.f(
    "~ long + lat",
    data=sites,
    model=ng.bv_normal(mesh, {"W1": ng.matern(kappa=2), "W2": ng.matern(kappa=4)}, rho=1),
    group="field",
    noise={"W1": ng.noise_normal(sigma=5), "W2": ng.noise_normal(sigma=10)},
)
sites["Y"] = ng.simulate(fields, seed=rng)[0] + rng.normal(0, 0.1, 1000)

spatial = ng.ngme(
    """Y ~ 0 + f(~ long + lat, mesh = mesh, model = "bv_normal", name = "bv",
                 sub_models = list(W1 = "matern", W2 = "matern"))""",
    sites,
    group="field",
)
spatial.summary()

# %%
figure = ng.plot_field(spatial, "bv")

# %%
distance = abs(fit.params["bv.rho"] - 2) / fit.bse["bv.rho"]
print(f"rho is {fit.params['bv.rho']:.2f}, with standard error {fit.bse['bv.rho']:.2f}")
assert own_file or distance < 3

# %% [markdown]
# # From a trawl survey to an index of abundance
#
# A survey samples other places each year, so the mean of its catches moves with where it went. We
# fit density as a function of depth, place and year, predict it over the whole shelf, and sum it.
#
# The survey here is simulated, so the index can be set beside the truth. To use your own, pass two
# CSV files: `python survey_index.py hauls.csv grid.csv`. The hauls need the columns `X` and `Y` (in
# km), `year`, `depth` and `density`; the grid needs `X`, `Y`, `depth` and `area`.

# %%
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm

import ngmepy as ng

own_files = sys.argv[1:] if "ipykernel" not in sys.modules else []
rng = np.random.default_rng(1)

# %% [markdown]
# ## The data
#
# The shelf is a grid of 4 km cells, and deepens away from a curved coast. The fish prefer about
# 150 m. They have grounds that last, and patches that change each year. Each survey has 200 hauls,
# and the later ones go deeper.


# %%
def patches(cells: pd.DataFrame, length: float) -> np.ndarray:
    """Return a smooth random surface with variance 1, as a sum of waves."""
    waves = cells[["X", "Y"]].to_numpy() @ rng.normal(0, 1 / length, (2, 200))
    return np.cos(waves + rng.uniform(0, 2 * np.pi, 200)).sum(axis=1) / 10


def simulate_survey() -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """Return the hauls, the grid, and the true biomass of each year."""
    X, Y = 4.0 * np.indices((40, 30)).reshape(2, -1)
    offshore = 150 - X + 15 * np.sin(Y / 20)
    grid = pd.DataFrame({"X": X, "Y": Y, "depth": 30 + 2.5 * offshore, "area": 16.0})
    grid = grid[grid.depth.between(40, 380)].reset_index(drop=True)
    habitat = -3 * np.log(grid.depth / 150) ** 2 + 0.8 * patches(grid, 18)
    hauls = []
    biomass = {}
    for k, level in enumerate([4.0, 4.3, 4.1, 3.5, 3.7, 4.2]):
        year = 2013 + 2 * k
        density = np.exp(level + habitat + 0.5 * patches(grid, 18))
        biomass[year] = density @ grid.area
        sampled = grid.sample(
            200, weights=grid.depth ** (0.8 * k - 1.5), replace=True, random_state=rng
        )
        root = np.sqrt(density[sampled.index])
        caught = rng.gamma(rng.poisson(root / 5), 5 * root)  # Tweedie, with p = 1.5 and phi = 10
        hauls.append(sampled.assign(year=year, density=caught))
    return pd.concat(hauls, ignore_index=True), grid, pd.Series(biomass)


hauls, grid, truth = (*map(pd.read_csv, own_files), None) if own_files else simulate_survey()
years = np.unique(hauls.year)
print(f"{len(hauls):,} hauls, of which {(hauls.density == 0).mean():.0%} caught nothing")

# %% [markdown]
# ## The model
#
# The Tweedie family has exact zeros and skewed positive values. Each year gets its own level, depth
# a smooth, and place two fields: one that lasts, and one for each year with the same range.

# %%
width = np.ptp(grid[["X", "Y"]], axis=0).max()
mesh = ng.fm_mesh_2d(
    loc_domain=pd.concat([grid, hauls])[["X", "Y"]],
    max_edge=[width / 11, width / 3],
    offset=[width / 40, width / 4],
)
formula = """density ~ 0 + factor(year) + s(log(depth))
    + f(~ X + Y, model = matern(mesh), name = "space")
    + f(list(year, ~ X + Y), model = tp(iid(), matern(like = "space")), name = "yearly")"""
fit = ng.ngme(formula, hauls, "tweedie")
fit.summary()

# %% [markdown]
# The smooth finds the preferred depth, on the scale of log density.

# %%
ng.plot_smooth(fit)

# %% [markdown]
# Under the right model, the randomised quantile residuals are normal, zeros included.

# %%
ng.plot_qq(fit, seed=rng)

# %% [markdown]
# ## Maps
#
# `type="expected"` is the mean density. Its relative error is least where that year's hauls were.

# %%
cells = grid.merge(pd.Series(years, name="year"), how="cross")
expected = fit.predict(data=cells, type="expected")
cells = cells.assign(density=expected.mean, cv=expected.sd / expected.mean)

shown = years[[0, len(years) // 2, -1]]
top = cells.density.max()
rows = [
    ("density", "density (kg / km²)", {"norm": LogNorm(top / 100, top), "cmap": "viridis"}),
    ("cv", "sd / mean", {"vmin": 0, "vmax": cells.cv.quantile(0.99), "cmap": "YlOrBr"}),
]
figure, axes = plt.subplots(2, 3, figsize=(10, 5), sharex=True, sharey=True, layout="compressed")
for row, (column, label, colours) in zip(axes, rows, strict=True):
    for ax, year in zip(row, shown, strict=True):
        table = cells[cells.year == year].pivot(index="Y", columns="X", values=column)
        image = ax.pcolormesh(table.columns, table.index, table, **colours)
        ax.set(aspect="equal", title=year if column == "density" else None)
        if column == "cv":
            ax.plot("X", "Y", "k.", markersize=1.5, data=hauls[hauls.year == year])
    figure.colorbar(image, ax=row, label=label)

# %% [markdown]
# ## The index
#
# `total` sums area times expected density over the grid, for each year. Summing the fields at their
# mode would give too little, so it corrects for that.

# %%
index = fit.total(grid, weights="area", by={"year": years}) / 1000  # tonnes
plug_in = fit.total(cells, "area", "year", bias_correct=False, wald=True)["mean"] / 1000
index.assign(correction=index["mean"] / plug_in).round(2)

# %% [markdown]
# The mean of the catches times the shelf's area is no substitute: it also follows the survey's
# drift into deep water.

# %%
figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
ax.fill_between(years, index.lower, index.upper, alpha=0.25, label="95% interval")
ax.plot(years, index["mean"], "o-", label="index")
raw = hauls.groupby("year").density.mean() * grid.area.sum() / 1000
ax.plot(years, raw, ":", color="gray", label="mean catch times area")
if truth is not None:
    ax.plot(years, truth / 1000, "kx", label="truth")
ax.set(xticks=years, ylim=0, ylabel="biomass (t)")
legend = ax.legend(ncols=2)

# %%
if truth is not None:
    errors = (index["mean"] - truth / 1000) / index.se
    print(f"The index is within {errors.abs().max():.1f} standard errors of the truth")
    assert errors.abs().max() < 3

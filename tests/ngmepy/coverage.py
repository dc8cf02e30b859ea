"""Designs with a known truth, and whether the default 95% intervals hold it.

Each design draws one data set, fits it with the defaults and returns the share of intervals that
cover, by what they are for. No design simulates with ngmepy, except for the Matern fields.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import ngmepy as ng
from tests.ngmepy.plane.fields import Design

Hits = dict[str, float]
LEVELS = [0.025, 0.975]
WARM_UP = 200  # steps that bring an autoregression to its stationary law
NIG_FIELD = 'y ~ f(~ east + north, model=matern(mesh), noise=noise_nig(), name="w")'


def covers(fit: ng.Fit, truth: object, **options: object) -> np.ndarray:
    low, high = fit.predict(estimator="mean", q=LEVELS, seed=1, **options).quantiles.values()
    return (low <= np.asarray(truth)) & (np.asarray(truth) <= high)


def parameters(fit: ng.Fit, truth: Mapping[str, float]) -> Hits:
    fields = fit.field_params()[["lower", "upper"]].set_axis([0, 1], axis=1)
    limits = pd.concat([fit.conf_int(), fields])
    return {name: float(limits[0][name] <= x <= limits[1][name]) for name, x in truth.items()}


def autoregression(rho: float, shocks: np.ndarray) -> np.ndarray:
    return lfilter([1], [1, -rho], shocks)[WARM_UP:]


def nig(rng: np.random.Generator, n: int, mu: float, sigma: float, nu: float) -> np.ndarray:
    V = rng.wald(1, nu, n)
    return mu * (V - 1) + sigma * np.sqrt(V) * rng.normal(size=n)


def local_level(rng: np.random.Generator) -> Hits:
    """A walk like the Nile's, of 100 steps."""
    W = 1100 + np.cumsum(rng.normal(0, 38, 100))
    data = {"t": np.arange(100), "y": W + rng.normal(0, 123, 100)}
    fit = ng.ngme('y ~ 1 + f(t, model="rw1", name="w")', data)
    level = covers(fit, W)
    hits = {"level at the start": level[:3].mean(), "level": level.mean()}
    return hits | parameters(fit, {"w.sigma": 38, "noise.sigma": 123})


def regression(rng: np.random.Generator) -> Hits:
    """30 rows and 5 covariates."""
    X = rng.normal(size=(130, 5))
    mean = X.sum(axis=1)
    data = pd.DataFrame(X, columns=list("abcde")).assign(y=mean + rng.normal(size=130))
    fit = ng.ngme("y ~ a + b + c + d + e", data[:30])
    return {
        "mean": covers(fit, mean[30:], data=data[30:]).mean(),
        "response": covers(fit, data.y[30:], data=data[30:], type="response").mean(),
    } | parameters(fit, {"a": 1, "noise.sigma": 1})


def trend(rng: np.random.Generator) -> Hits:
    """A trend and an AR(1) of 60 steps, forecast 20 more."""
    t = np.arange(80)
    y = 0.1 * t + autoregression(0.8, rng.normal(size=WARM_UP + 80)) + rng.normal(0, 0.5, 80)
    fit = ng.ngme('y ~ t + f(t, model="ar1", name="w")', {"t": t[:60], "y": y[:60]})
    ahead = covers(fit, y[60:], data={"t": t[60:]}, type="response")
    hits = {f"response {k} ahead": float(ahead[k - 1]) for k in (1, 10, 20)}
    return hits | parameters(fit, {"t": 0.1, "w.rho": 0.8, "w.sigma": 1, "noise.sigma": 0.5})


def short_series(rng: np.random.Generator, noise: float) -> Hits:
    """An AR(1) of 100 steps, whose measurement sd is often estimated at 0."""
    W = autoregression(0.6, rng.normal(size=WARM_UP + 100))
    data = {"t": np.arange(100), "y": W + rng.normal(0, noise, 100)}
    fit = ng.ngme('y ~ f(t, model="ar1", name="w")', data)
    truth = {"(Intercept)": 0, "w.rho": 0.6, "w.sigma": 1, "noise.sigma": noise}
    field = {"field": covers(fit, W, type="w").mean(), "mean": covers(fit, W).mean()}
    return (field if noise else {}) | parameters(fit, truth)


def growth_curves(rng: np.random.Generator) -> Hits:
    """18 subjects, each with an intercept, a slope and 10 rows."""
    subject = np.repeat(np.arange(18), 10)
    x = np.tile(np.arange(10.0), 18)
    mean = 250 + rng.normal(0, 24, 18)[subject] + (10 + rng.normal(0, 6, 18)[subject]) * x
    data = {"s": subject, "x": x, "y": mean + rng.normal(0, 25, 180)}
    fit = ng.ngme('y ~ x + f(~ 1 + x, model="re", name="w")', data, replicate="s")
    truth = {"x": 10, "w.Sigma_11": 24**2, "w.Sigma_21": 0, "w.Sigma_22": 36, "noise.sigma": 25}
    return {
        "population mean": covers(fit, 340, data={"x": [9.0], "s": [0]}, type="fe").mean(),
        "subjects' means": covers(fit, mean).mean(),
    } | parameters(fit, truth)


def few_groups(rng: np.random.Generator) -> Hits:
    """6 groups of 8 rows, and 50 new groups."""
    group = np.repeat(np.arange(6), 8)
    effects = rng.normal(0, 0.7, 56)
    data = {"g": group, "y": effects[group] + rng.normal(size=48)}
    fit = ng.ngme('y ~ f(g, model="iid", name="w")', data)
    found = covers(fit, effects, data={"g": np.arange(56)})
    hits = {"groups' means": found[:6].mean(), "new groups' means": found[6:].mean()}
    return hits | parameters(fit, {"(Intercept)": 0, "w.sigma": 0.7, "noise.sigma": 1})


@cache
def unit_square() -> ng.Mesh2D:
    corners = [[0, 0], [1, 0], [1, 1], [0, 1]]
    return ng.fm_mesh_2d(loc_domain=corners, max_edge=[0.12, 0.4], offset=[0.05, 0.4])


def kriging(rng: np.random.Generator, n: int) -> Hits:
    """A Matern field and 3 covariates at `n` sites, predicted at 200 more."""
    sites = rng.random((n + 200, 2))
    X = rng.normal(size=(n + 200, 3))
    term = ng.f(sites, ng.matern(unit_square(), kappa=7), ng.noise_normal(sigma=12))
    mean = X.sum(axis=1) + ng.simulate(term, seed=rng)[0].to_numpy()
    data = pd.DataFrame(np.c_[sites, X], columns=list("uvabc"))
    data["y"] = mean + rng.normal(0, 0.5, n + 200)
    formula = 'y ~ a + b + c + f(~ u + v, model=matern(mesh), name="w")'
    fit = ng.ngme(formula, data[:n], env={"mesh": unit_square()})
    draws = fit.predict(data=data[n:], return_samples=True, sampling_size=400, seed=1).samples
    low, high = np.quantile(draws.mean(axis=0), LEVELS, method="weibull")
    truth = {"(Intercept)": 0, "a": 1, "w.sigma": 12, "noise.sigma": 0.5}
    truth |= {"w.range": 8**0.5 / 7, "w.marginal_sd": 12 / 7 / (4 * np.pi) ** 0.5}
    return {
        "surface": covers(fit, mean[n:], data=data[n:]).mean(),
        "response": covers(fit, data.y[n:], data=data[n:], type="response").mean(),
        "areal mean": float(low <= mean[n:].mean() <= high),
    } | parameters(fit, truth)


def nig_series(rng: np.random.Generator, n: int) -> Hits:
    """A covariate and an AR(1) driven by skewed NIG noise, forecast 10 steps."""
    W = autoregression(0.7, nig(rng, WARM_UP + n + 10, 1.5, 1.0, 0.8))
    data = pd.DataFrame({"t": np.arange(n + 10), "x": rng.normal(size=n + 10)})
    mean = 1 + data.x + W
    data["y"] = mean + rng.normal(0, 0.7, n + 10)
    formula = 'y ~ x + f(t, model="ar1", noise=noise_nig(), name="w")'
    fit = ng.ngme(formula, data[:n], seed=rng)
    truth = {"(Intercept)": 1, "x": 1, "w.rho": 0.7, "w.mu": 1.5, "w.sigma": 1, "w.nu": 0.8}
    few = {"sampling_size": 800}
    return {
        "mean": covers(fit, mean[:n], **few).mean(),
        "field": covers(fit, W[:n], type="w", **few).mean(),
        "response": covers(fit, data.y[n:], data=data[n:], type="response", **few).mean(),
    } | parameters(fit, truth | {"noise.sigma": 0.7})


def nig_regression(rng: np.random.Generator) -> Hits:
    """100 rows, 2 covariates and NIG errors."""
    X = rng.normal(size=(200, 2))
    mean = X.sum(axis=1)
    data = pd.DataFrame(X, columns=["a", "b"]).assign(y=mean + nig(rng, 200, 0.5, 1.0, 0.6))
    fit = ng.ngme("y ~ a + b", data[:100], "nig", seed=rng)
    new = {"data": data[100:], "sampling_size": 800}
    return {
        "mean": covers(fit, mean[100:], **new).mean(),
        "response": covers(fit, data.y[100:], type="response", **new).mean(),
    } | parameters(fit, {"a": 1, "noise.mu": 0.5, "noise.sigma": 1, "noise.nu": 0.6})


def _nig_field(rng: np.random.Generator, n: int, truth: dict[str, float]) -> tuple[Design, dict]:
    """Return a field on 12 by 12 nodes at `n` + 50 sites, and the variables of its formula."""
    design = Design(12, n + 50, truth, rng=rng)
    return design, {"mesh": ng.Mesh2D(design.lattice.nodes, design.lattice.triangles)}


def nig_field(rng: np.random.Generator) -> Hits:
    """A NIG Matern field at 250 sites, predicted at 50 more."""
    truth = {"(Intercept)": 1, "w.kappa": 0.9, "w.mu": 0.5, "w.sigma": 1.2, "w.nu": 0.3}
    truth["noise.sigma"] = 0.12
    design, env = _nig_field(rng, 250, truth)
    data = design.table()
    fit = ng.ngme(NIG_FIELD, data[:250], env=env, seed=rng)
    surface = covers(fit, design.signal[0, 250:], data=data[250:], sampling_size=400)
    return {"surface": surface.mean()} | parameters(fit, truth)


def hot_spots(rng: np.random.Generator) -> Hits:
    """Poisson counts of about 12 on a NIG Matern field at 400 sites, predicted at 50 more."""
    truth = {"(Intercept)": 2.5, "w.kappa": 1.0, "w.mu": 0.3, "w.sigma": 1.3, "w.nu": 0.3}
    design, env = _nig_field(rng, 400, truth | {"noise.sigma": 0})
    data = design.table().assign(y=rng.poisson(np.exp(design.signal[0])))
    fit = ng.ngme(NIG_FIELD, data[:400], "poisson", env=env, seed=rng)
    surface = covers(fit, design.signal[0, 400:], data=data[400:], sampling_size=400)
    return {"surface": surface.mean()} | parameters(fit, truth)


DESIGNS: dict[str, Callable[[np.random.Generator], Hits]] = {
    "local level": local_level,
    "regression": regression,
    "trend": trend,
    "short series": partial(short_series, noise=0.6),
    "short series, no noise": partial(short_series, noise=0.0),
    "growth curves": growth_curves,
    "few groups": few_groups,
    "kriging 60": partial(kriging, n=60),
    "kriging 400": partial(kriging, n=400),
    "nig series 300": partial(nig_series, n=300),
    "nig series 100": partial(nig_series, n=100),
    "nig regression": nig_regression,
    "nig field": nig_field,
    "hot spots": hot_spots,
}


def study(design: Callable[[np.random.Generator], Hits], repeats: int, seed: int) -> pd.DataFrame:
    """Return the hits of a design, with a row for each data set."""
    streams = np.random.default_rng(seed).spawn(repeats)
    return pd.DataFrame(map(design, streams))

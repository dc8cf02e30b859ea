"""Designs of counts, proportions and densities, and whether the default 95% intervals cover.

As in `coverage`, each draws one data set, fits it with the defaults and returns the share of
intervals that hold the truth. None simulates with ngmepy, except for the Matern fields.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

import ngmepy as ng
from tests.ngmepy.coverage import WARM_UP, Hits, autoregression, covers, parameters

FEW_DRAWS = {"sampling_size": 400}


def counts_in_groups(rng: np.random.Generator) -> Hits:
    """Poisson counts of about 3 in 6 groups of 5 rows, and 50 new groups."""
    g = np.repeat(np.arange(6), 5)
    rates = np.exp(1 + rng.normal(0, 0.6, 56))
    fit = ng.ngme("y ~ (1 | g)", {"g": g, "y": rng.poisson(rates[g])}, "poisson")
    found = covers(fit, rates, data={"g": np.arange(56)}, type="expected")
    hits = {"groups' rates": found[:6].mean(), "new groups' rates": found[6:].mean()}
    return hits | parameters(fit, {"(Intercept)": 1, "g.sigma": 0.6})


def binary_in_groups(rng: np.random.Generator) -> Hits:
    """4 binary rows in each of 40 groups, where the plain Laplace approximation is poor."""
    g = np.repeat(np.arange(40), 4)
    x = rng.normal(size=160)
    p = expit(-0.5 + x + rng.normal(0, 1.5, 40)[g])
    fit = ng.ngme("y ~ x + (1 | g)", {"g": g, "x": x, "y": rng.binomial(1, p)}, "binomial")
    hits = {"probabilities": covers(fit, p, type="expected").mean()}
    return hits | parameters(fit, {"(Intercept)": -0.5, "x": 1, "g.sigma": 1.5})


def slopes(rng: np.random.Generator) -> Hits:
    """Poisson counts in 12 groups of 6 rows, with correlated intercepts and slopes."""
    g = np.repeat(np.arange(12), 6)
    x = np.tile(np.linspace(-1, 1, 6), 12)
    a, b = rng.multivariate_normal([1.5, 0.5], [[0.25, 0.075], [0.075, 0.09]], 12)[g].T
    rates = np.exp(a + b * x)
    fit = ng.ngme("y ~ x + (1 + x | g)", {"g": g, "x": x, "y": rng.poisson(rates)}, "poisson")
    truth = {"x": 0.5, "g.sd_(Intercept)": 0.5, "g.sd_x": 0.3, "g.cor_(Intercept)_x": 0.5}
    return {"rates": covers(fit, rates, type="expected").mean()} | parameters(fit, truth)


def regression(rng: np.random.Generator, family: str, n: int) -> Hits:
    """`n` rows, 3 covariates and phi = 3, predicted at 100 more."""
    X = rng.normal(size=(n + 100, 3))
    eta = 0.5 + 0.4 * X.sum(axis=1)
    mean = expit(eta) if family == "beta" else np.exp(1 + eta)
    y = mean * rng.gamma(3, 1 / 3, len(X))
    if family == "beta":
        y = rng.beta(3 * mean, 3 - 3 * mean).clip(max=1 - 1e-15)
    if family == "nbinom2":
        y = rng.poisson(y)
    data = pd.DataFrame(X, columns=list("abc")).assign(y=y)
    fit = ng.ngme("y ~ a + b + c", data[:n], family)
    return {
        "mean": covers(fit, mean[n:], data=data[n:], type="expected").mean(),
        "response": covers(fit, y[n:], data=data[n:], type="response").mean(),
    } | parameters(fit, {"a": 0.4, "family.phi": 3})


def count_series(rng: np.random.Generator) -> Hits:
    """Poisson counts of about 2 on an AR(1) of 80 steps, forecast 5 more."""
    rates = np.exp(0.5 + autoregression(0.7, rng.normal(0, 0.5, WARM_UP + 85)))
    data = {"t": np.arange(80), "y": rng.poisson(rates[:80])}
    fit = ng.ngme('y ~ f(t, model="ar1", name="w")', data, "poisson")
    found = covers(fit, rates, data={"t": np.arange(85)}, type="expected")
    hits = {"rates": found[:80].mean(), "future rates": found[80:].mean()}
    return hits | parameters(fit, {"(Intercept)": 0.5, "w.rho": 0.7, "w.sigma": 0.5})


def curve(rng: np.random.Generator) -> Hits:
    """80 Poisson counts along a sine."""
    x = rng.random(80)
    effect = np.sin(2 * np.pi * x)
    fit = ng.ngme("y ~ s(x)", {"x": x, "y": rng.poisson(np.exp(0.7 + effect))}, "poisson")
    return {
        "rates": covers(fit, np.exp(0.7 + effect), type="expected").mean(),
        "curve": covers(fit, effect - effect.mean(), type="s(x)").mean(),
    }


@cache
def lattice() -> tuple[np.ndarray, np.ndarray]:
    """Return the adjacency of 7 by 7 squares, and a root of the scaled Besag covariance."""
    line = np.eye(7, k=1) + np.eye(7, k=-1)
    adjacency = np.kron(line, np.eye(7)) + np.kron(np.eye(7), line)
    values, vectors = np.linalg.eigh(np.diag(adjacency.sum(axis=1)) - adjacency)
    root = vectors[:, 1:] / np.sqrt(values[1:])
    return adjacency, root / np.exp(np.log((root**2).sum(axis=1)).mean() / 2)


def disease_map(rng: np.random.Generator, mixing: float) -> Hits:
    """Poisson counts of about 8 in 49 regions, on a BYM2 field."""
    adjacency, root = lattice()
    field = mixing**0.5 * root @ rng.normal(size=48) + (1 - mixing) ** 0.5 * rng.normal(size=49)
    risks = np.exp(0.4 * field)
    e = rng.gamma(3, 8 / 3, 49)
    data = {"region": np.arange(1, 50), "e": e, "y": rng.poisson(e * risks)}
    formula = 'y ~ offset(log(e)) + f(region, model=bym2(graph), name="w")'
    fit = ng.ngme(formula, data, "poisson", env={"graph": adjacency})
    hits = {"risks": covers(fit, risks, type="expected", offset=0).mean()}
    return hits | parameters(fit, {"(Intercept)": 0, "w.sigma": 0.4, "w.mixing": mixing})


@cache
def bank() -> tuple[ng.Mesh2D, pd.DataFrame]:
    """Return a mesh of the unit square, and a grid of 100 cells."""
    corners = [[0, 0], [1, 0], [1, 1], [0, 1]]
    mesh = ng.fm_mesh_2d(loc_domain=corners, max_edge=[0.17, 0.5], offset=[0.03, 0.35])
    u, v = (np.indices((10, 10)).reshape(2, -1) + 0.5) / 10
    return mesh, pd.DataFrame({"u": u, "v": v})


def survey(rng: np.random.Generator, family: str) -> Hits:
    """50 hauls in each of 3 years on a field with sd 1, and each year's index over a grid."""
    mesh, cells = bank()
    hauls = pd.DataFrame(rng.random((150, 2)), columns=["u", "v"]).assign(year=np.arange(150) % 3)
    grid = pd.concat([cells.assign(year=year) for year in range(3)])
    rows = pd.concat([hauls, grid], ignore_index=True)
    term = ng.f(rows[["u", "v"]], ng.matern(mesh, kappa=5), ng.noise_normal(5 * (4 * np.pi) ** 0.5))
    first, second = ng.simulate(term, 2, seed=rng).to_numpy().T
    mean = np.exp(0.3 * rows.year.to_numpy() + first)
    truth = {"w.range": 8**0.5 / 5, "w.marginal_sd": 1}
    if family == "tweedie":
        y = rng.gamma(rng.poisson(mean**0.5), mean**0.5)
        truth |= {"family.phi": 2, "family.p": 1.5}
    else:
        y = rng.binomial(1, expit(0.5 + second)) * mean * rng.gamma(2, 0.5, len(mean))
        mean = mean * expit(0.5 + second)
        truth = {
            f"{part}.{name}": x for part in ("presence", "positive") for name, x in truth.items()
        }
    formula = 'y ~ factor(year) + f(~ u + v, model=matern(mesh), name="w")'
    fit = ng.ngme(formula, hauls.assign(y=y[:150]), family, env={"mesh": mesh})
    index = mean[150:].reshape(3, -1).sum(axis=1)
    found = fit.total(grid, by="year", **FEW_DRAWS)
    return {
        "densities": covers(fit, mean[150:], data=grid, type="expected", **FEW_DRAWS).mean(),
        "index": ((found.lower <= index) & (index <= found.upper)).mean(),
    } | parameters(fit, truth)


HABITATS = {"cliff": lambda depth: 1 - np.exp(1.5 * depth), "cup": lambda depth: depth**2 / 4}


def shelf_index(rng: np.random.Generator, habitat: str) -> pd.Series:
    """Return the index over its true value, from 150 Tweedie hauls that miss a third of the depths.

    Past a "cliff" the hauls are empty. In a "cup" the density more than triples beyond them.
    """
    depth = np.append(rng.uniform(-2, 2, 150), np.linspace(-3, 3, 120))
    mean = np.exp(HABITATS[habitat](depth))
    y = rng.gamma(rng.poisson(mean[:150] ** 0.5), mean[:150] ** 0.5)
    fit = ng.ngme("y ~ s(depth)", {"depth": depth[:150], "y": y}, "tweedie")
    return fit.total({"depth": depth[150:]}, **FEW_DRAWS).iloc[0] / mean[150:].sum()


def shelf(rng: np.random.Generator, habitat: str) -> Hits:
    """The interval of `shelf_index`."""
    found = shelf_index(rng, habitat)
    return {"index": found.lower <= 1 <= found.upper}


DESIGNS: dict[str, Callable[[np.random.Generator], Hits]] = {
    "counts in groups": counts_in_groups,
    "binary in groups": binary_in_groups,
    "count slopes": slopes,
    "nbinom2 40": partial(regression, family="nbinom2", n=40),
    "Gamma 15": partial(regression, family="Gamma(link='log')", n=15),
    "beta 25": partial(regression, family="beta", n=25),
    "count series": count_series,
    "count curve": curve,
    "bym2 unstructured": partial(disease_map, mixing=0.0),
    "bym2 mixed": partial(disease_map, mixing=0.5),
    "bym2 spatial": partial(disease_map, mixing=1.0),
    "tweedie survey": partial(survey, family="tweedie"),
    "hurdle survey": partial(survey, family="delta_gamma"),
    "shelf cliff": partial(shelf, habitat="cliff"),
    "shelf cup": partial(shelf, habitat="cup"),
}

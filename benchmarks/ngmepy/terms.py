"""Do bars and smooths reach the best maximum, and do the intervals of bym2 and smooths cover?

Run ``python -m benchmarks.ngmepy.terms maxima|bym2|curves [REPEATS]``.
"""

import sys
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import linalg, optimize

import ngmepy as ng

STARTS = 8
"""Of the dense optimiser that each fit is compared with."""

BEHIND = 0.01
"""A fit whose log-likelihood is this much lower has missed the maximum."""

SIDE = 8
"""The regions are a square lattice with this many on a side."""


def _dense_maximum(fit: ng.Fit, rng: np.random.Generator) -> float:
    """Return the best log-likelihood of dense algebra in lme4's parameters, from random starts."""
    problem = fit.model.problem
    X = problem.X.toarray()
    n = len(X)
    designs = [latent.A.toarray() for latent in fit.model.latents]
    widths = [len(getattr(term.model, "effects", [1])) for term in problem.terms]
    ends = np.cumsum([q * (q + 1) // 2 for q in widths])

    def minus_loglik(theta: np.ndarray) -> float:
        columns = []
        for A, q, own in zip(designs, widths, np.split(theta, ends[:-1]), strict=True):
            triangle = np.zeros((q, q))
            triangle[np.tril_indices(q)] = own
            columns.append((A.reshape(n, -1, q) @ triangle).reshape(n, -1))
        Z = np.hstack(columns)
        k = Z.shape[1]
        stacked = np.block([[Z, X, problem.y[:, None]], [np.eye(k, k + X.shape[1] + 1)]])
        pivots = np.abs(linalg.qr(stacked, mode="r", check_finite=False)[0].diagonal())
        return np.log(pivots[:k]).sum() + n / 2 * (1 + np.log(2 * np.pi * pivots[-1] ** 2 / n))

    starts = rng.choice([-1, 1], (STARTS, ends[-1])) * np.exp(rng.normal(0, 2, (STARTS, ends[-1])))
    return -min(optimize.minimize(minus_loglik, start, tol=1e-3).fun for start in starts)


def _band(fit: ng.Fit) -> tuple[np.ndarray, np.ndarray]:
    quantiles = fit.predict(q=[0.025, 0.975]).quantiles
    return quantiles[0.025], quantiles[0.975]


def maxima(seed: int) -> dict[str, float]:
    """Fit a small design, in which some variances are 0 and some curves are straight."""
    rng = np.random.default_rng(seed)
    n = rng.integers(40, 100)
    x, z, w = rng.normal(size=(3, n))
    g = rng.integers(rng.integers(4, 12), size=n)
    sizes = rng.choice([0, 0.3, 1, 3], 3)
    if seed % 2:
        formula = "y ~ s(x) + s(z) + s(w)"
        signal = sizes @ np.sin(rng.uniform(0.3, 4, (3, 1)) * [x, z, w])
    else:
        formula = "y ~ x + (1 + x | g)" if seed % 4 else "y ~ x + z + (1 + x + z | g)"
        signal = sizes @ (rng.normal(size=(3, n))[:, g] * [np.ones(n), x, z])
    fit = ng.ngme(formula, {"y": signal + rng.normal(size=n), "x": x, "z": z, "w": w, "g": g})
    gap = _dense_maximum(fit, rng) - fit.llf
    kind = "smooths" if seed % 2 else "bars"
    return {f"{kind} missed": gap > BEHIND, f"{kind} gap": gap, "converged": fit.converged}


def bym2(seed: int) -> dict[str, float]:
    """Fit counts or normal data on a lattice, whose true mixing is 0.1, 0.5 or 0.9."""
    rng = np.random.default_rng(seed)
    x, y = np.mgrid[:SIDE, :SIDE].reshape(2, -1)
    graph = abs(x - x[:, None]) + abs(y - y[:, None]) == 1
    truth = {"sigma": 0.5, "mixing": (0.1, 0.5, 0.9)[seed % 3]}
    region = np.arange(SIDE**2)
    field = ng.simulate(
        ng.f(region, ng.bym2(graph, None, truth["sigma"], truth["mixing"])), seed=rng
    )[0].to_numpy()
    family = ("poisson", "normal")[seed % 2]
    if family == "poisson":
        response = rng.poisson(np.exp(2 + field))
    else:
        region = np.tile(region, 2)
        response = rng.normal(2 + field[region], 0.4)
    data = {"y": response, "region": region}
    fit = ng.ngme("y ~ f(region, bym2(graph), name='w')", data, family, env={"graph": graph})
    limits = fit.conf_int()
    found = {"at an end": abs(fit.params["w.mixing"] - 0.5) > 0.499}
    for name, value in truth.items():
        low, high = limits.loc[f"w.{name}"]
        found[f"{family} {name}"] = low <= value <= high
    found[f"mixing of {truth['mixing']}"] = found[f"{family} mixing"]
    low, high = _band(fit)
    return found | {
        f"{family} field": np.mean((low <= 2 + field[region]) & (2 + field[region] <= high))
    }


def curves(seed: int) -> dict[str, float]:
    """Fit a line, a gentle curve or a wave, and average the band's coverage over the curve."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, 100)
    name, truth = [("line", x), ("bend", 2 * x**2), ("wave", np.sin(9 * x))][seed % 3]
    fit = ng.ngme("y ~ s(x)", {"x": x, "y": rng.normal(truth, 0.5)})
    low, high = _band(fit)
    return {name: float(np.mean((low <= truth) & (truth <= high)))}


STUDIES: dict[str, Callable[[int], dict[str, float]]] = {
    "maxima": maxima,
    "bym2": bym2,
    "curves": curves,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", ng.IdentifiabilityWarning)
    repeats = int(sys.argv[2]) if len(sys.argv) > 2 else 300
    results = pd.DataFrame(map(STUDIES[sys.argv[1]], range(repeats)), dtype=float)
    print(results.agg(["count", "mean", "max"]).T.round(3))

"""How right the fits of other responses are: ``python -m benchmarks.ngmepy.response_accuracy``.

``bias`` compares estimates with the exact maximum, and ``maxima`` with a climb from the truth.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special

import ngmepy as ng
from ngmepy.inference.standardised import fixed_entries
from tests.ngmepy.response_models import by_quadrature, clustered, on_random_terms

DATA_SETS = 5  # for each design
# the family, and (clusters, rows in each, intercept, sd)
CLUSTERED = [
    (ng.binomial(), (500, 2, -1, 2)),
    (ng.binomial(), (300, 7, -2, 4)),
    (ng.binomial(), (100, 10, 0, 1)),
    (ng.poisson(), (1000, 1, -1, 1)),
    (ng.poisson(), (500, 2, -2, 1.5)),
    (ng.poisson(), (100, 10, 0, 1)),
    (ng.nbinom2(phi=1), (500, 2, -1, 1)),
    (ng.Gamma(phi=0.5), (500, 2, 0, 1)),
]
TIMES = 400
ROWS_A_TIME = 2
FIRST_SEED = 2000  # the search was developed on lower seeds
MODELS = 70
CLOSE = 0.5  # in log-likelihood


def series(seed: int) -> dict[str, np.ndarray]:
    """Return binary rows on an AR(1) with rho 0.8 and sigma 1.2."""
    t = np.repeat(np.arange(TIMES), ROWS_A_TIME)
    eta = ng.simulate(ng.f(t, ng.ar1(rho=0.8), ng.noise_normal(sigma=1.2)), seed=seed)[0] - 1
    return {"t": t, "y": np.random.default_rng([seed, 1]).logistic(size=len(t)) < eta.to_numpy()}


def by_filter(data: dict[str, np.ndarray], theta: np.ndarray) -> float:
    """Return the log-likelihood of `series` at (intercept, 2 artanh rho, log sigma), on a grid."""
    rho = np.tanh(theta[1] / 2)
    z = np.linspace(-6, 6, 81)
    eta = theta[0] + z * np.exp(theta[2]) / np.sqrt(1 - rho**2)
    step = special.softmax(-((z[:, None] - rho * z) ** 2) / (2 - 2 * rho**2), axis=0)
    chances = special.expit(np.outer(2 * data["y"] - 1, eta))
    state = special.softmax(-(z**2) / 2)
    total = 0.0
    for seen in chances.reshape(TIMES, ROWS_A_TIME, -1).prod(axis=1):
        total += np.log(state @ seen)
        state = step @ (state * seen) / (state @ seen)
    return total


def _row(
    name: str, formula: str, family: str, make: Callable[[int], Any], exact: Callable[..., float]
) -> None:
    gaps = []
    corrected = 0
    for seed in range(DATA_SETS):
        data = make(seed)
        plain = ng.ngme(formula, data, family, approximation="laplace")
        default = ng.ngme(formula, data, family)
        free = ~fixed_entries(default.model)
        top = optimize.minimize(lambda theta, d=data: -exact(d, theta), default.theta[free]).x
        errors = np.sqrt(default.estimate.covariance.diagonal()[free])
        gaps.append([max(abs(fit.theta[free] - top) / errors) for fit in (plain, default)])
        corrected += default.model.problem.approximation == "ep"
    worst = np.max(gaps, axis=0)
    print(f"| {name} | {worst[0]:.2f} | {worst[1]:.2f} | {corrected} of {DATA_SETS} |", flush=True)


def bias() -> None:
    print("| design | Laplace | default | corrected |\n|---|--:|--:|--:|")
    for law, design in CLUSTERED:
        family = type(law).__name__
        name = "{}, {} clusters of {}, intercept {}, sd {}".format(family, *design)
        make = partial(clustered, *design, family=law)
        _row(name, "y ~ x + (1 | g)", family, make, partial(by_quadrature, family=family))
    name = f"binomial, AR(1) of {TIMES} times with {ROWS_A_TIME} rows"
    _row(name, "y ~ f(t, model=ar1())", "binomial", series, by_filter)


def maxima() -> None:
    close = 0
    for seed in range(FIRST_SEED, FIRST_SEED + MODELS):
        model = on_random_terms(seed)
        fit = model.fit(approximation="laplace")
        shortfall = model.shortfall(fit)
        close += shortfall < CLOSE
        if shortfall >= CLOSE or not fit.converged:
            print(f"{seed} {model.family}: {shortfall:.2f} short, converged {fit.converged}")
    print(f"{close} of {MODELS} end within {CLOSE} of a climb from the truth, or above it")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for study in bias, maxima:
        if study.__name__ in sys.argv[1:] or not sys.argv[1:]:
            study()

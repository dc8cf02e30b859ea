"""How often a default fit of several terms is as good as a climb from the true parameters.

Run ``python -m benchmarks.ngmepy.best_maximum [GAUSSIAN OTHERS]``; the default is 240 and 60 random
models. The search was developed on seeds below `FIRST_SEED`.
"""

import sys
import time

import numpy as np

import ngmepy as ng
from tests.ngmepy.random_models import random_model

FIRST_SEED = {"Gaussian": 1000, "others": 3000}
NEAR = 0.5  # in log-likelihood
_UNDECIDED = 3.0  # Monte Carlo errors from `NEAR`; where chains mix slowly, they are understated
_REPEATS = 4  # further runs of path sampling, which more than halve the error


def shortfalls(fit: ng.Fit, climbed: ng.Fit) -> tuple[float, float]:
    """Return how far `fit` lies below `climbed`: by their `llf`, and more surely if need be."""
    first = climbed.llf - fit.llf
    if abs(first - NEAR) >= _UNDECIDED * np.hypot(climbed.llf_se, fit.llf_se):
        return first, first
    seeds = range(2, 2 + _REPEATS)  # none is that of the fits
    further = [climbed.loglike(seed=seed)[0] - fit.loglike(seed=seed)[0] for seed in seeds]
    return first, float(np.mean([first, *further]))


def measure(seed: int, gaussian: bool) -> tuple[float, float]:
    """Print a line for one model, and return its shortfall and the CPU seconds of its fit."""
    model = random_model(seed, gaussian)
    begun = time.process_time()
    fit = model.fit(seed=1)
    seconds = time.process_time() - begun
    first, gap = shortfalls(fit, model.climbed())
    details = f"{len(model.terms)} terms, {seconds:.2f} s, converged {fit.converged}"
    print(f"{seed}: {gap:.2f} below ({first:.2f} by llf); {details}", flush=True)
    return gap, seconds


def study(count: int, gaussian: bool) -> str:
    """Print a line for each model, and return a line of the table."""
    kind = "Gaussian" if gaussian else "others"
    seeds = range(FIRST_SEED[kind], FIRST_SEED[kind] + count)
    gaps, seconds = np.transpose([measure(seed, gaussian) for seed in seeds])
    cells = [
        kind,
        str(count),
        f"{np.mean(gaps <= NEAR):.1%}",
        f"{gaps.max():.1f}",
        f"{np.mean(gaps < -NEAR):.1%}",
        f"{np.median(seconds):.2f}",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    n_gaussian, n_others = map(int, sys.argv[1:] or (240, 60))
    lines = [study(n, gaussian) for n, gaussian in ((n_gaussian, True), (n_others, False)) if n]
    print("| models | number | at most 0.5 below | worst | more than 0.5 above | median CPU s |")
    print("|---|--:|--:|--:|--:|--:|", *lines, sep="\n")

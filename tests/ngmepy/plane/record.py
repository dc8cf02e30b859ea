"""Work out the answers for the small fields: ``python -m tests.ngmepy.plane.record [NAME ...]``.

ngmepy's fit says only where to look and how long a step to take. Each answer is the mean of
independent runs, whose scatter gives its error.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy import stats

import ngmepy as ng
from tests.ngmepy.newton import newton
from tests.ngmepy.plane import likelihoods
from tests.ngmepy.plane.fields import DESIGNS, Design, Parameters

ANSWERS = Path(__file__).with_name("answers.json")
_RUNS = 4
_ONE = 'y ~ f(~ east + north, model=matern(mesh), noise=noise_nig(), name="w")'
_TWO = """y ~ 0 + g + f(~ east + north, model="bv", mesh=mesh, name="w",
    sub_models=list(a="matern", b="matern"), noise=list(a=noise_nig(), b=noise_nig()))"""


def fitted(design: Design, seed: int) -> ng.Fit:
    """Return ngmepy's default fit."""
    env = {"mesh": ng.Mesh2D(design.lattice.nodes, design.lattice.triangles)}
    if len(design.prefixes) == 2:
        return ng.ngme(_TWO, design.table(), group="g", env=env, seed=seed)
    return ng.ngme(_ONE, design.table(), replicate="replicate", env=env, seed=seed)


def _maximum(design: Design, fit: ng.Fit, rng: np.random.Generator) -> np.ndarray:
    """Return the maximum and its standard errors, in two rows."""
    near = fit.params.to_dict()
    if design.replicates > 1:
        relative = likelihoods.by_importance(design, 2**14, rng)
    else:
        W = likelihoods.draws(design, design.at(near), 2000, 12, rng)
        relative = likelihoods.by_chain(design, near, W)

    def loglik(x: np.ndarray) -> float:
        return relative(dict(zip(near, x, strict=True)))

    axes = np.linalg.cholesky(fit.cov_params())
    return np.array(newton(loglik, fit.params.to_numpy(), axes, tolerance=0.3))


def _value(design: Design, values: Parameters, rng: np.random.Generator) -> float:
    if design.replicates > 1:
        return likelihoods.by_importance(design, 2**17, rng)(values)
    return likelihoods.by_path(design, values, 1500, rng)


def _summary(name: str, runs: list) -> dict[str, object]:
    return {
        name: np.mean(runs, axis=0).round(5).tolist(),
        f"error_of_{name}": stats.sem(runs).round(5).tolist(),
    }


def answer(name: str) -> dict[str, object]:
    """Return the maximum, its standard errors and its value, each with its Monte Carlo error."""
    design = DESIGNS[name]()
    fit = fitted(design, seed=0)
    rngs = np.random.default_rng(0).spawn(_RUNS)
    maxima, errors = zip(*(_maximum(design, fit, rng) for rng in rngs), strict=True)
    best = dict(zip(fit.params.index, np.mean(maxima, axis=0), strict=True))
    values = [_value(design, best, rng) for rng in np.random.default_rng(1).spawn(_RUNS)]
    found = {"sum_of_y": design.y.sum(), "names": list(best)}
    found |= _summary("mle", maxima) | _summary("standard_errors", errors)
    return found | _summary("llf", values)


if __name__ == "__main__":
    answers = json.loads(ANSWERS.read_text())
    for design_name in sys.argv[1:] or DESIGNS:
        answers[design_name] = answer(design_name)
        ANSWERS.write_text(json.dumps(answers, indent=1) + "\n")

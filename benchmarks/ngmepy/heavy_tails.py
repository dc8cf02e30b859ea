"""Fit every operator with NIG, GAL and t noise, with few rows on a fine mesh and many on a coarse.

Run ``python -m benchmarks.ngmepy.heavy_tails [pattern]``. Each line gives the CPU seconds, the
steps, whether the fit converged, and the largest distance of an estimate from the truth in standard
errors, among those that are well identified.
"""

import itertools
import re
import sys
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

import ngmepy as ng
from ngmepy.inference.standardised import WEAK

PLANE = "~ east + north"
SERIES_PAIR = "sub_models=list(a=ar1(<rho=0.9>), b=ar1(<rho=0.5>))"
FIELD_PAIR = "sub_models=list(a=matern(<kappa=1>), b=matern(<kappa=2>))"

# The true values stand between < and >.
OPERATORS = {
    "iid": "t, model='iid'",
    "ar1": "t, model=ar1(<rho=0.9>)",
    "ar": "t, model=ar(<rho=c(1.2, -0.3),> order=2)",
    "arma": "t, model=arma(<ar=0.9, ma=0.4>)",
    "rw1": "t, model=rw1(line)",
    "rw2": "t, model=rw2(line)",
    "ou": "t, model=ou(line<, theta=0.1>)",
    "matern line": "t, model=matern(line<, kappa=0.2>)",
    "matern": f"{PLANE}, model=matern(mesh<, kappa=1>)",
    "matern alpha 4": f"{PLANE}, model=matern(mesh, 4<, kappa=1.5>)",
    "matern fractional": f"{PLANE}, model=matern(small, 2.6<, kappa=1>)",
    "tp": f"list(day, {PLANE}), model=tp(ar1(<rho=0.6>), matern(small<, kappa=1>))",
    "spacetime": f"list(day, {PLANE}), model=spacetime(list(1:4, small)<, cc=2, kappa=1>)",
    "bv": f"t, model='bv', mesh=line, <theta=0.3, rho=1,> {SERIES_PAIR}",
    "bv matern": f"{PLANE}, model='bv', mesh=small, <theta=0.3, rho=1,> {FIELD_PAIR}",
    "var1": "t, model=var1(<p1=0.3, p2=0.5>)",
}
NOISES = {
    "nig": "noise_nig(<mu=1, sigma=1, nu=0.5>)",
    "gal": "noise_gal(<mu=1, sigma=1, nu=0.5>)",
    "t": "noise_t(<nu=3>)",
}
MESHES = {"fine": (200, 800), "coarse": (3000, 120)}  # rows, and about how many nodes
SIDE = 8.0
SIGNAL = 5  # the field's sd over the measurements'


def square(nodes: int) -> ng.Mesh2D:
    corners = [[0, 0], [SIDE, 0], [SIDE, SIDE], [0, SIDE]]
    boundary = ng.fm_segm(corners, is_bnd=True)
    return ng.fm_mesh_2d(boundary=boundary, max_edge=1.55 * SIDE / nodes**0.5)


def problem(operator: str, noise: str, mesh: str) -> tuple[ng.Fit, dict[str, Any]]:
    """Return the true model, and the arguments of `ngme` that fit its simulated data."""
    n, nodes = MESHES[mesh]
    rng = np.random.default_rng(n)
    data = pd.DataFrame(rng.uniform(0, SIDE, (n, 2)), columns=["east", "north"])
    data["t"] = rng.integers(nodes, size=n)
    data["day"] = rng.integers(1, 5, n)
    data["g"] = rng.choice(["a", "b"], n)
    data["y"] = 0.0
    env = {"line": np.arange(nodes), "mesh": square(nodes), "small": square(nodes // 4)}
    options = {"env": env, "group": "g" if operator.startswith(("bv", "var")) else None}

    def formula(truth: bool) -> str:
        term = f"y ~ f({OPERATORS[operator]}, noise={NOISES[noise]})"
        return re.sub(r",\s*\)", ")", re.sub("<(.*?)>", r"\1" * truth, term))

    def true_model(sd: float) -> ng.Fit:
        given = ng.control_opt(estimation=False), ng.control_ngme(feff=[0.0])
        return ng.ngme(formula(True), data, ng.noise_normal(sd), *given, **options)

    field = true_model(1.0).simulate(seed=1, posterior=False, m_noise=False)[0]
    sd = np.diff(np.quantile(field, [0.16, 0.84]))[0] / 2 / SIGNAL
    data["y"] = field + sd * rng.standard_normal(n)
    return true_model(sd), {"formula": formula(False), "data": data, **options}


def report(operator: str, noise: str, mesh: str, **options: Any) -> str:
    """Return a line of the table."""
    truth, arguments = problem(operator, noise, mesh)
    start = time.process_time()
    fit = ng.ngme(**arguments, **options)
    seconds = time.process_time() - start
    errors = np.sqrt(fit.estimate.covariance.diagonal())
    judged = (errors > 0) & (fit.estimate.relative_error < WEAK)
    judged[: len(fit.model.beta)] &= ~fit.model.aliased
    distance = (abs(fit.theta - truth.theta)[judged] / errors[judged]).max(initial=0)
    cells = operator, noise, mesh, f"{seconds:.2f}", len(fit.trace) - 1, fit.converged
    return f"| {' | '.join(map(str, cells))} | {distance:.1f} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore", ng.NgmeWarning)
    report("iid", "nig", "coarse", seed=1)  # compiles
    print("| operator | noise | mesh | CPU s | steps | converged | distance |")
    print("|---|---|---|--:|--:|---|--:|")
    for names in itertools.product(OPERATORS, NOISES, MESHES):
        if re.search(sys.argv[1] if sys.argv[1:] else "", " ".join(names)):
            print(report(*names, seed=1), flush=True)

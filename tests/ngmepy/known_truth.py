"""Data of any size simulated from known parameters, for each kind of model."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import ngmepy as ng

BV = "model='bv', sub_models=list(a=ar1(<rho=0.7>), b=ar1(<rho=-0.3>)), <rho=1,>"

SKEWED = "<mu=-1, sigma=1.3, nu=0.8,>"

PLANE = "~ east + north"

# name: (terms with their true values between < and >, the two sizes, options of ngme)
MODELS: dict[str, tuple[str, tuple[int, int], dict[str, Any]]] = {
    "ar1": ("f(t, model=ar1(<rho=0.8>))", (100_000, 1_000_000), {"target": 20}),
    "ar(3)": ("f(t, model=ar(<rho=c(0.9, -0.5, 0.2),> order=3))", (10_000, 100_000), {}),
    "arma": ("f(t, model=arma(<ar=c(1.2, -0.5), ma=0.4,> ar_order=2))", (10_000, 100_000), {}),
    "iid": ("f(subject, model='iid')", (10_000, 100_000), {}),
    "rw1": ("f(s, model='rw1')", (10_000, 100_000), {"replicate": "subject"}),
    "rw2": ("f(t, model='rw2', <noise=noise_normal(0.01)>)", (10_000, 100_000), {}),
    "cyclic rw2": ("f(t %% 52, model=rw2(cyclic=TRUE))", (10_000, 100_000), {}),
    "ou": ("f(s, model=ou(<theta=0.2>))", (10_000, 100_000), {}),
    "re": ("f(~ 1 + x, model='re')", (10_000, 100_000), {"replicate": "subject", "target": 5}),
    "matern line": ("f(s, model=matern(<kappa=0.3>))", (10_000, 100_000), {"replicate": "subject"}),
    "matern": (f"f({PLANE}, model=matern(mesh<, kappa=0.3>))", (10_000, 100_000), {"target": 120}),
    "matern alpha 4": (f"f({PLANE}, model=matern(mesh, 4<, kappa=0.5>))", (1000, 10_000), {}),
    "matern fractional": (f"f({PLANE}, model=matern(mesh, 2.6<, kappa=0.4>))", (300, 3000), {}),
    "tp": (
        f"f(list(day, {PLANE}), model=tp(ar1(<rho=0.6>), matern(coarse<, kappa=0.3>)))",
        (500, 5000),
        {},
    ),
    "spacetime": (
        f"f(list(day, {PLANE}), model=spacetime(list(1:5, coarse)<, cc=0.5, kappa=0.3>))",
        (500, 5000),
        {},
    ),
    "bv_normal": (
        f"f(t %/% 2, {BV.replace('bv', 'bv_normal')})",
        (10_000, 100_000),
        {"group": "g"},
    ),
    "bv_matern_normal": (
        f"f({PLANE}, model='bv_matern_normal', mesh=mesh,"
        " sub_models=list(a=matern(<kappa=0.3>), b=matern(<kappa=0.5>)))",
        (1000, 10_000),
        {"group": "g"},
    ),
    "var1": ("f(t %/% 2, model=var1(<p1=0.3, p2=0.5>))", (10_000, 100_000), {"group": "g"}),
    "ar1 nig": (f"f(t, model=ar1(<rho=0.8>), noise=noise_nig({SKEWED}))", (2000, 20_000), {}),
    "ar1 gal": (f"f(t, model=ar1(<rho=0.8>), noise=noise_gal({SKEWED}))", (2000, 20_000), {}),
    "ar1 skew t": ("f(t, model=ar1(<rho=0.8>), noise=noise_skew_t(<mu=0.5>))", (2000, 20_000), {}),
    "ar1 normal_nig": (
        "f(t, model=ar1(<rho=0.8>), noise=noise_normal_nig(<mu=2, nu=0.1>))",
        (1000, 10_000),
        {},
    ),
    "ar1, nig errors": ("f(t, model=ar1(<rho=0.9>))", (2000, 20_000), {"family": "nig"}),
    "bv G3": (
        f"f(t %/% 2, {BV} noise=noise_nig({SKEWED} share_V=TRUE))",
        (2000, 20_000),
        {"group": "g"},
    ),
    "bv G4": (f"f(t %/% 2, {BV} noise=noise_nig({SKEWED}))", (2000, 20_000), {"group": "g"}),
    "bv G2": (
        f"f(t %/% 2, {BV} noise=noise_nig({SKEWED} single_V=TRUE))",
        (1000, 10_000),
        {"group": "g", "replicate": "subject"},
    ),
    "matern nig": (
        f"f({PLANE}, model=matern(mesh<, kappa=0.4>), noise=noise_nig(<mu=-1, nu=0.2>))",
        (500, 5000),
        {"target": 20},
    ),
}


def _square(side: float, nodes: int) -> ng.Mesh2D:
    corners = [[0, 0], [side, 0], [side, side], [0, side]]
    return ng.fm_mesh_2d(
        boundary=ng.fm_segm(corners, is_bnd=True), max_edge=1.55 * side / nodes**0.5
    )


def problem(name: str, n: int) -> tuple[pd.DataFrame, ng.Fit, Callable[[], ng.Fit]]:
    """Return simulated data with `n` rows (and at least `n` nodes), its true model, and its fit."""
    terms, _, settings = MODELS[name]
    rng = np.random.default_rng(n)
    t = np.arange(n)
    side = n**0.5  # one row for each unit of area
    columns = {
        "t": t,
        "s": np.cumsum(rng.uniform(0.2, 1.8, n)),
        "subject": t // 10,
        "day": t % 5 + 1,
        "x": rng.normal(size=n),
        "east": rng.uniform(0, side, n),
        "north": rng.uniform(0, side, n),
    }
    data = pd.DataFrame(columns).assign(g=np.where(t % 2, "b", "a"), y=0.0)
    options = {key: value for key, value in settings.items() if key != "target"}
    options["env"] = {
        key: _square(side, size) for key, size in (("mesh", n), ("coarse", n // 5)) if key in terms
    }
    given: dict[str, Any] = {
        "control_opt": ng.control_opt(estimation=False),
        "control_ngme": ng.control_ngme(feff=[1, 2]),
    }

    def formula(truth: bool) -> str:
        return re.sub(r",\s*\)", ")", re.sub("<(.*?)>", r"\1" * truth, f"y ~ x + {terms}"))

    def true_model() -> ng.Fit:
        return ng.ngme(formula(True), data, **given, **options)

    data["y"] = true_model().simulate(seed=1, posterior=False)[0]
    return data, true_model(), lambda: ng.ngme(formula(False), data, seed=1, **options)

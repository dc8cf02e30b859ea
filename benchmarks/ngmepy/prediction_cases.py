"""ngmepy: the first prediction from a small fit, and an index of abundance."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import ngmepy as ng
from benchmarks.case import SHARED, Call, case

POINTS = 100_000
DATA = SHARED / "reference" / "responses" / "data"
PCOD = """density ~ 0 + factor(year) + depth_scaled + depth_scaled2
    + f(list(year, ~ X + Y), model = tp(ar1(), matern(mesh)))"""


def _quietly(
    formula: str, data: pd.DataFrame, family: str, mesh: ng.Mesh2D, **options: Any
) -> ng.Fit:
    with warnings.catch_warnings(action="ignore", category=ng.NgmeWarning):
        return ng.ngme(formula, data, family, env={"mesh": mesh}, **options)


@case("ngmepy/predict 100,000 points from a small fit", 60, 400)
def small_fit(n: int) -> Call:
    """Time a fresh copy of the fit, so that tracing the posterior counts."""
    rng = np.random.default_rng(1)
    corners = [[0, 0], [1, 0], [1, 1], [0, 1]]
    mesh = ng.fm_mesh_2d(loc_domain=corners, max_edge=[n**-0.5, 0.4], offset=[0.05, 0.4])
    data = pd.DataFrame(rng.random((n + POINTS, 5)), columns=list("uvabc"))
    data["y"] = data.a + np.sin(5 * data.u) * np.cos(4 * data.v) + rng.normal(0, 0.5, len(data))
    fit = _quietly("y ~ a + b + c + f(~ u + v, model = matern(mesh))", data[:n], "normal", mesh)
    return lambda: replace(fit).predict(data=data[n:])


def _pcod_index(wald: bool) -> Call:
    hauls, grid, nodes, triangles = (
        pd.read_csv(DATA / f"pcod{name}.csv")
        for name in ("", "_grid", "_mesh_vertices", "_mesh_triangles")
    )
    mesh = ng.Mesh2D(nodes.to_numpy()[:, :2], triangles.to_numpy()[:, :3])
    fit = _quietly(PCOD, hauls, "tweedie", mesh, approximation="laplace" if wald else "auto")
    return lambda: replace(fit).total(grid, "area", {"year": hauls.year}, wald=wald)


@case("ngmepy/pcod index", 16_533, r_seconds=7.82)
def index(cells: int) -> Call:
    """R's time is that of sdmTMB's corrected index, with errors by the delta method."""
    return _pcod_index(wald=False)


@case("ngmepy/pcod index by the delta method", 16_533, r_seconds=7.82)
def index_as_in_r(cells: int) -> Call:
    """The same numbers as R's."""
    return _pcod_index(wald=True)

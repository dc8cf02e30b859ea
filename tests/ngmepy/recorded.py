"""The fits that R recorded, in the ``shared`` folder beside the checkout."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import ngmepy as ng

_LABELS = {
    "ar_rho": "ar.rho",
    "ar_rho_1": "bv.W1.rho",
    "ar_rho_2": "bv.W2.rho",
    "theta": "bv.theta",
    "rho": "bv.rho",
}


def read_mesh(folder: Path, name: str) -> ng.Mesh2D:
    """Read one of fmesher's meshes."""
    return ng.Mesh2D(
        *(pd.read_csv(folder / f"meshes/{name}_{part}.csv") for part in ("nodes", "triangles"))
    )


def record(folder: Path, name: str) -> dict[str, Any]:
    """Read the record of a fit, or with the suffix ``_exact`` its exact answer."""
    return json.loads((folder / f"fits/{name}.json").read_text())


def fitter(folder: Path, name: str) -> Callable[..., ng.Fit]:
    """Return the call that fits a case with R's formula; it takes further arguments of `ngme`."""
    case = record(folder, name)
    data = pd.read_csv(folder / f"fits/{name}_data.csv")
    env: dict[str, Any] = {"data": data}
    if "mesh_files" in case:
        env["mesh"] = read_mesh(folder, Path(case["mesh_files"][0]).name.split("_")[0])
    columns = {
        key: case[key].removeprefix("data$") for key in ("group", "replicate") if key in case
    }
    return lambda **options: ng.ngme(
        case["formula"], data, case["family"].strip('"'), env=env, **columns, **options
    )


def weather_fitter(folder: Path) -> Callable[[], ng.Fit]:
    """Return the call that fits a bivariate NIG field to the weather stations, in Pa and degrees."""
    stations = pd.read_csv(folder / "stations.csv")
    data = stations.melt(["x", "y"], ["pressure", "temperature"], "g", "error")
    mesh = ng.Mesh2D(*(pd.read_csv(folder / f"mesh_{part}.csv") for part in ("nodes", "triangles")))
    formula = """error ~ 0 + g + f(~ x + y, model="bv", mesh=mesh,
        sub_models=list(pressure="matern", temperature="matern"),
        noise=list(pressure=noise_nig(), temperature=noise_nig()))"""
    family = ng.noise_normal(by_group=True)
    return lambda: ng.ngme(formula, data, family, group="g", env={"mesh": mesh}, seed=1)


def relabel(values: dict[str, float], fit: ng.Fit) -> pd.Series:
    """Return recorded `values` under the labels of `fit`, in its order."""
    term = fit.model.latents[0].name

    def label(key: str) -> str:
        name, _, field = key.rpartition("_")
        if key in _LABELS:
            return _LABELS[key]
        if name == "beta":
            return field
        if name == "noise":
            return f"noise.{field}"
        return f"{term}.W{field}.{name}" if field in ("1", "2") else f"{term}.{key}"

    relabelled = {label(key): value for key, value in values.items()}
    return pd.Series(relabelled, dtype=float)[fit.params.index]

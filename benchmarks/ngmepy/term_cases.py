"""ngmepy: random slopes, smooths and fields on regions."""

from functools import partial

import numpy as np
from scipy import sparse

import ngmepy as ng
from benchmarks.case import Call, case

ROWS_PER_LEVEL = 10


@case("ngmepy/fit random slopes", 10_000, 100_000)
def random_slopes(n: int) -> Call:
    rng = np.random.default_rng(1)
    g = np.arange(n) // ROWS_PER_LEVEL
    x = rng.normal(size=n)
    intercept, slope = rng.normal(size=(2, g.max() + 1))
    y = rng.normal(intercept[g] + slope[g] * x / 2)
    return partial(ng.ngme, "y ~ x + (1 + x | g)", {"y": y, "x": x, "g": g})


def smooths(family: str, n: int) -> Call:
    """Fit a wave, a bend, a line and a covariate without effect."""
    rng = np.random.default_rng(1)
    data: dict[str, np.ndarray] = {name: rng.random(n) for name in "abcd"}
    mean = np.sin(6 * data["a"]) + data["b"] ** 2 + data["c"]
    data["y"] = rng.poisson(np.exp(mean)) if family == "poisson" else rng.normal(mean)
    return partial(ng.ngme, "y ~ s(a) + s(b) + s(c) + s(d)", data, family)


case("ngmepy/fit four smooths", 5000, 50_000)(partial(smooths, "normal"))
case("ngmepy/fit four smooths to counts", 1000, 10_000)(partial(smooths, "poisson"))


@case("ngmepy/fit bym2 to counts", 3025, 32_400)
def regions(n: int) -> Call:
    side = round(n**0.5)
    path = sparse.eye_array(side, k=1) + sparse.eye_array(side, k=-1)
    graph = sparse.kronsum(path, path)
    region = np.arange(n)
    field = ng.simulate(ng.f(region, ng.bym2(graph, sigma=0.5, mixing=0.7)), seed=1)[0]
    data = {"y": np.random.default_rng(1).poisson(np.exp(2 + field)), "region": region}
    return partial(
        ng.ngme, "y ~ f(region, model=bym2(graph))", data, "poisson", env={"graph": graph}
    )

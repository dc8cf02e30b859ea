"""ngmepy: counts, proportions and densities, each with its standard errors."""

from functools import partial

import numpy as np

import ngmepy as ng
from benchmarks.case import Call, case
from parity.cases.responses import REFERENCES, Reference
from tests.ngmepy.response_models import clustered

# name: (rows, the peer's recorded CPU seconds, how many times faster we must be)
PEERS = {
    "cbpp_binomial": (56, 0.04, 2),
    "owls_poisson": (599, 0.06, 2),
    "owls_nb2": (599, 0.14, 2),
    "verbagg_crossed": (7584, 0.92, 2),
    "polio_ar1": (168, 0.08, 2),
    "scotland_besag": (56, 0.21, 2),
    "ncsids_bym2": (100, 1.72, 2),
    "pennlc_bym2": (67, 0.42, 2),
    "meuse_beta": (153, 0.41, 2),
    "pcod_binomial": (2143, 0.38, 2),
    "pcod_gaussian": (990, 0.21, 2),
    "pcod_tweedie": (2143, 0.81, 2),
    "pcod_delta_gamma": (2143, 2.93, 2),
    "pcod_tweedie_aniso": (2143, 2.07, 5),
    "pcod_tweedie_st_iid": (2143, 5.04, 2),
    "pcod_tweedie_st_ar1": (2143, 20.47, 5),
    "yelloweye_nb2": (1559, 2.33, 5),
    "yelloweye_nb2_barrier": (1559, 2.48, 5),
    "scaling_poisson_2k": (20_000, 4.7, 2),
    "scaling_poisson_10k": (20_000, 19.46, 8),
    "scaling_gaussian_2k": (20_000, 4.39, 2),
    "scaling_gaussian_10k": (20_000, 25.26, 2),
}
ROWS_A_NODE = 10


def reference_fit(reference: Reference, _: int) -> Call:
    given = reference.inputs()
    return lambda: reference.fit(given).bse


for _reference in REFERENCES:
    _rows, _peer, _times = PEERS[_reference.name]
    _register = case(
        f"ngmepy/response {_reference.name}", _rows, target=_peer / _times, r_seconds=_peer
    )
    _register(partial(reference_fit, _reference))


@case("ngmepy/response Poisson field", 100_000, 1_000_000, target=300, once=True)
def poisson_field(n: int) -> Call:
    rng = np.random.default_rng(1)
    edge = np.sqrt(2.2 * ROWS_A_NODE / n)  # which gives about that many rows for each node
    mesh = ng.fm_mesh_2d(loc_domain=[[0, 0], [1, 0], [1, 1], [0, 1]], max_edge=edge, offset=0.02)
    places = rng.random((n, 2))
    term = ng.f(places, ng.matern(mesh, kappa=14), ng.noise_normal(sigma=40))
    x = rng.normal(size=n)
    y = rng.poisson(np.exp(0.5 + 0.3 * x + ng.simulate(term, seed=rng)[0]))
    data = {"y": y, "x": x, "X": places[:, 0], "Y": places[:, 1]}
    formula = "y ~ x + f(~ X + Y, model=matern(mesh))"
    return partial(ng.ngme, formula, data, "poisson", env={"mesh": mesh})


@case("ngmepy/response corrected binary pairs", 2000, 20_000)
def binary_pairs(n: int) -> Call:
    return partial(ng.ngme, "y ~ x + (1 | g)", clustered(n // 2, 2, -1, 2, seed=1), "binomial")


@case("ngmepy/response Poisson factor levels", 100, 1000)
def factor_levels(levels: int) -> Call:
    data = clustered(1000, 20, 1, 0.5, seed=1, family=ng.poisson())
    data["k"] = np.random.default_rng(2).permutation(len(data["y"])) % levels
    return partial(ng.ngme, "y ~ x + factor(k) + (1 | g)", data, "poisson")

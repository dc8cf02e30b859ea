"""Models of every kind with known parameters, which stand between < and >."""

import functools
import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

import ngmepy as ng


class Case(NamedTuple):
    terms: str
    family: str = "noise_normal(<sigma=0.4>)"
    replicate: str | None = None


def pair(noise, a="", b="", extra=""):
    return f"noise=list(a=noise_{noise}({a}), b=noise_{noise}({b}){extra})"


AR_PAIR = "sub_models=list(a=ar1(<rho=0.7>), b=ar1(<rho=-0.3>))"
MATERN_PAIR = "mesh=mesh, sub_models=list(a=matern(<kappa=2>), b=matern(<kappa=3>))"
SKEWED = "<mu=-1.5, sigma=1, nu=1,>", "<mu=1, sigma=1.5, nu=1,>"
SINGLE = [f"{each} single_V=TRUE" for each in SKEWED]
PAIRED = "corr_measurement=TRUE, index_corr='u'"
BV = f"model='bv', <theta=0.3, rho=1,> {AR_PAIR}"
UNTURNED = f"model='bv', <rho=1,> {AR_PAIR}"

GAUSSIAN = {
    "ar1": Case("f(t, model='ar1', <rho=0.8,> noise=noise_normal(<sigma=1.5>))"),
    "ar2": Case("f(t, model=ar(<rho=c(1.1, -0.5),> order=2))"),
    "arma": Case(
        "f(t, model=arma(<ar=0.6, ma=0.5>))", "noise_normal(sigma=0.3, fix_theta_sigma=TRUE)"
    ),
    "iid": Case("f(label, model='iid', noise=noise_normal(<sigma=2>))"),
    "rw1": Case("f(s, model='rw1', noise=noise_normal(<sigma=0.7>))"),
    "rw1 constrained": Case("f(s, model=rw1(constr=TRUE))"),
    "rw2": Case("f(t, model='rw2', noise=noise_normal(<sigma=0.02>))"),
    "rw2 constrained": Case("f(season, model=rw2(constr=TRUE))"),
    "cyclic rw1 and ar1": Case("f(season, model=rw1(cyclic=TRUE)) + f(t, model=ar1(<rho=0.9>))"),
    "cyclic rw2": Case("f(season, model='rw2', cyclic=TRUE, mesh=0:23)", replicate="half"),
    "bv with a walk": Case(
        "f(u, model='bv_normal', <rho=0.8,> sub_models=list(a=rw1(), b=ar1(<rho=0.6>)))"
    ),
    "ou": Case("f(s, model=ou(<theta=0.3>))"),
    "ou varying": Case("f(t, model='ou', <theta_K=c(-1, 0.7),> B_K=cbind(1, ramp))"),
    "matern line": Case("f(t, model=matern(<kappa=0.3>))", replicate="half"),
    "matern": Case(
        "f(~ east + north, model=matern(mesh<, kappa=2>), noise=noise_normal(<sigma=6>))"
    ),
    "matern 4": Case(
        "f(~ east + north, model=matern(mesh, 4<, kappa=3>), noise=noise_normal(<sigma=150>))"
    ),
    "matern varying": Case(
        "f(~ east + north, model='matern', mesh=mesh, <theta_K=c(0.8, 0.2),>"
        " B_K=cbind(1, mesh$loc[, 1] - 2), noise=noise_normal(<sigma=8>))"
    ),
    "matern fractional": Case(
        "f(t, model=matern(<alpha=1.4, kappa=0.3,> fix_alpha=FALSE))", "noise_normal(<sigma=0.2>)"
    ),
    "re": Case("f(~ 1 + x, model='re'<, theta_K=c(-0.3, 0.2, 0.5)>)", replicate="label"),
    "tp": Case(
        "f(list(day, ~ east + north), model=tp(ar1(<rho=0.6>), matern(mesh<, kappa=2>)),"
        " noise=noise_normal(<sigma=6>))"
    ),
    "tp over bv": Case(
        f"f(list(day, season), model='tp', first=ar1(<rho=0.5>), second=bv_normal(<rho=1,> {AR_PAIR}))"
    ),
    "spacetime": Case(
        "f(list(day, cbind(east, north)), model='spacetime', mesh=list(1:5, mesh),"
        " <cc=6, kappa=1.5, theta_gamma_x=3, theta_gamma_y=-2,> noise=noise_normal(<sigma=3>))"
    ),
    "bv_normal": Case(
        f"f(u, model='bv_normal', <rho=0.8,> {AR_PAIR}, {pair('normal', '<sigma=1>', '<sigma=2>')})",
        f"noise_normal(<sigma=1, rho=0.5,> {PAIRED})",
    ),
    "bv shared": Case(
        "f(u, model=bv(<rho=-1,> share_param=TRUE, sub_models=list(a=ar1(<rho=0.7>), b=ar1())))"
    ),
    "bv_matern_normal": Case(
        f"f(~ east + north, model='bv_matern_normal', <rho=1, sd1=2, sd2=0.7,> {MATERN_PAIR})"
    ),
    "var1": Case("f(u, model=var1(<p1=0.3, p2=0.5, p3=0.1, p4=0.6>))"),
    "generic": Case(
        "f(t, model=generic(c(k=<0.5 +> -0.5), list(C, G), ones, list(k=c('exp2', 'null'))))"
    ),
    "generic_ns": Case(
        "f(t, model=generic_ns(list(k=c(<-0.5 +> 0, <0.4 +> 0)), list(C, G), list(c(1, 2), 3), ones,"
        " B_theta_K=list(k=cbind(1, ramp)), trans=list(k='exp2')))"
    ),
    "varying sigmas": Case(
        "f(t, model=ar1(<rho=0.8>), noise=noise_normal(<theta_sigma=c(0, 0.5),> B_sigma=cbind(1, ramp)))",
        "noise_normal(<theta_sigma=c(-0.5, 0.3),> B_sigma=cbind(1, x))",
    ),
    "known V": Case(
        "f(t, model=ar1(<rho=0.6>), noise=noise_nig(<mu=1, sigma=2,> V=exp(x), fix_V=TRUE))"
    ),
    "bars": Case("(1 | label) + (0 + x | season)"),
    "smooths": Case("s(x, k=6) + s(season, bs='cc', k=4, by=g)", replicate="half"),
    "besag": Case("f(season, model=besag(graph<, sigma=1.5>))", replicate="half"),
    "bym2 by day": Case(
        "f(list(day, season), model=tp(ar1(<rho=0.5>), bym2(graph<, sigma=1.5, mixing=0.7>)))"
    ),
    "anisotropic with a barrier": Case(
        "f(~ east + north, model=matern(mesh, <kappa=2,> anisotropy=<c(2, 30) * >TRUE,"
        " barrier=land), noise=noise_normal(<sigma=6>))"
    ),
    "shared range": Case(
        "f(~ east + north, model=matern(mesh<, kappa=2>), noise=noise_normal(<sigma=6>), name='w') +"
        " f(list(day, ~ east + north), model=tp(iid(), matern(like='w')), noise=noise_normal(<sigma=4>))"
    ),
    "varying slope": Case("f(t, model=ar1(<rho=0.9>), by=x)"),
}

MIXED = {
    "nig": Case("f(t, model=ar1(<rho=0.7>), noise=noise_nig(<mu=1.5, sigma=1.2, nu=0.8>))"),
    "gal": Case("f(t, model=ar1(<rho=0.5>), noise=noise_gal(<mu=-1, sigma=1.5, nu=0.7>))"),
    "t": Case("f(t, model=ar1(<rho=0.8>), noise=noise_t(<nu=4, sigma=1>))"),
    "skew_t": Case("f(t, model=ar1(<rho=0.6>), noise=noise_skew_t(<mu=0.7, sigma=1, nu=7>))"),
    "normal_nig": Case(
        "f(t, model=ar1(<rho=0.8>), noise=noise_normal_nig(<sigma_normal=1, mu=2, sigma_nig=2, nu=0.1>))",
        "noise_normal(sigma=0.3, fix_theta_sigma=TRUE)",
    ),
    "nig varying": Case(
        "f(t, model=ar1(<rho=0.7>), noise=noise_nig(<theta_mu=c(0, 1), theta_nu=c(0, 0.7),>"
        " B_mu=cbind(1, ramp), B_nu=cbind(1, ramp), nu_lower_bound=0.1))"
    ),
    "nig rw1": Case(
        "f(s, model='rw1', noise=noise_nig(<mu=1, sigma=1, nu=0.5>))", replicate="half"
    ),
    "gal ou": Case("f(s, model=ou(<theta=0.3>), noise=noise_gal(<mu=1, sigma=1, nu=1>))"),
    "nig regression": Case("0", "noise_nig(<mu=1, sigma=1, nu=0.6>)"),
    "nig measurement": Case(
        "f(t, model=ar1(<rho=0.9>), noise=noise_normal(<sigma=0.5>))",
        "noise_nig(<mu=-0.7, sigma=1, nu=0.5>)",
    ),
    "gal measurement": Case(
        "f(t, model=ar1(<rho=0.9>), noise=noise_normal(<sigma=0.5>))",
        "noise_gal(<mu=0.5, sigma=1, nu=1>)",
    ),
    "nig both": Case(
        "f(t, model=ar1(<rho=0.9>), noise=noise_nig(<mu=0.5, sigma=1, nu=0.5>))",
        "noise_nig(<mu=-0.5, sigma=1, nu=0.5>)",
    ),
    "nig pairs": Case(
        f"f(u, model='bv_normal', <rho=0.5,> sub_models=list(a=ar1(<rho=0.9>), b=ar1(<rho=0.8>)), {pair('normal', '<sigma=0.5>', '<sigma=0.5>')})",
        f"noise_nig(<mu=0.5, sigma=1, nu=0.7, rho=0.6,> {PAIRED})",
    ),
    "nig re": Case("f(~ 1, model='re', noise=noise_nig(<mu=1, nu=1>))", replicate="triple"),
    "nig matern": Case(
        "f(~ east + north, model=matern(mesh<, kappa=2>), noise=noise_nig(<mu=-8, sigma=6, nu=2>))",
        "noise_normal(<sigma=0.2>)",
        "half",
    ),
    "gal matern": Case(
        "f(~ east + north, model=matern(mesh<, kappa=2>), noise=noise_gal(<mu=5, sigma=6, nu=2>))",
        "noise_normal(<sigma=0.2>)",
        "half",
    ),
    "single V": Case(
        "f(beat, model=ar1(<rho=0.6>), noise=noise_nig(<mu=0.5, sigma=1, nu=1.5,> single_V=TRUE))",
        replicate="bar",
    ),
    "G1": Case(f"f(step, {UNTURNED}, {pair('nig', *SINGLE, ', share_V=TRUE')})", replicate="bar"),
    "G2": Case(f"f(step, {BV}, {pair('nig', *SINGLE)})", replicate="bar"),
    "G3": Case(f"f(u, {UNTURNED}, {pair('nig', *SKEWED, ', share_V=TRUE')})"),
    "G4": Case(f"f(u, {BV}, {pair('nig', *SKEWED)})"),
    "G4 gal": Case(f"f(u, {BV}, {pair('gal', *SKEWED)})"),
    "bv_matern_nig": Case(
        f"f(~ east + north, model='bv_matern_nig', <theta=0.3, rho=0.5, sd1=2, sd2=1,> {MATERN_PAIR},"
        f" {pair('nig', '<mu=-2, nu=2>', '<mu=2, nu=2>')})",
        "noise_normal(<sigma=0.2>)",
        "half",
    ),
}
CASES = GAUSSIAN | MIXED


def ladder(n):
    """Return the adjacency of regions that touch the next two; the last region is an island."""
    apart = abs(np.subtract.outer(range(n - 1), range(n - 1)))
    return np.pad(np.isin(apart, (1, 2)), (0, 1))


@functools.cache
def inputs(n):
    """Return covariates with `n` rows, and the other variables that the formulas name."""
    rng, row = np.random.default_rng(n), np.arange(n)
    data = pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.normal(size=n),
            "t": row + 1,
            "s": np.cumsum(rng.uniform(0.2, 1.8, n)),
            "u": row // 2,
            "g": np.where(row % 2, "b", "a"),
            "half": 2 * row // n,
            "triple": row // 3,
            "label": [f"id{k}" for k in rng.permutation(n) // 8],
            "season": rng.permutation(n) % min(24, n // 5),
            "day": rng.permutation(n) % 5 + 1,
            "bar": row // 12,
            "beat": row % 12,
            "step": row % 12 // 2,
            "east": rng.uniform(0, 4, n),
            "north": rng.uniform(0, 3, n),
        }
    )
    edge = 14 / np.sqrt(n)
    mesh = ng.fm_mesh_2d(loc_domain=[[0, 0], [4, 0], [4, 3], [0, 3]], max_edge=edge, offset=0.3)
    fem = ng.fm_fem(ng.fm_mesh_1d(row))
    return data, {
        "mesh": mesh,
        "ramp": np.linspace(-1, 1, n),
        "C": fem.c0,
        "G": fem.g1,
        "ones": np.ones(n),
        "graph": ladder(data.season.max() + 1),
        "land": shapely.box(1.7, -1, 2.6, 2),
    }


def call(case, data, *, truth, inputs_of=None, **options):
    """Run `ngme` on a case, with its parameters given or left to the fit."""

    def text(template):
        filled = re.sub(r"<(.*?)>", r"\1" if truth else "", template)
        return re.sub(r",\s*\)", ")", filled)

    terms, env = text(case.terms), inputs(inputs_of or len(data))[1]
    formula = "y ~ x" if terms == "0" else f"y ~ x + {terms}"
    group = "g" if "sub_models" in terms or "var1" in terms else None
    return ng.ngme(
        formula, data, text(case.family), group=group, replicate=case.replicate, env=env, **options
    )


def simulated(name, n, seed):
    """Return data drawn from a case, and its true model with these data."""
    options = {
        "control_opt": ng.control_opt(estimation=False),
        "control_ngme": ng.control_ngme(feff=[1, 2]),
    }
    data = inputs(n)[0]
    model = call(CASES[name], data, truth=True, **options)
    data = data.assign(y=ng.simulate(model, seed=seed, posterior=False)[0])
    return data, call(CASES[name], data, truth=True, seed=seed, **options)


def fitted(name, n, seed, **control):
    """Return the true model and a fit to its own simulation, made without knowing the truth."""
    data, truth = simulated(name, n, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ng.IdentifiabilityWarning)
        return truth, call(
            CASES[name], data, truth=False, control_opt=ng.control_opt(seed, **control)
        )

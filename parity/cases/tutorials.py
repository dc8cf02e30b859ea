"""The long fits of R's tutorials. Their data and R's answers are in ``../shared/reference``."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, stats
from scipy.special import ndtri

import etaspy as et
import ngmepy as ng
from parity.case import Answer, Case, Difference, Given
from parity.cases import posteriors
from parity.cases.common import estimates, ngme, paste
from parity.cases.fits import TRUTH
from parity.recordings import SHARED
from parity.sources import ETAS, INLA, MAY
from parity.tolerances import (
    SAME_LAW,
    Estimate,
    LogLikelihood,
    Maximum,
    StandardErrors,
    Tolerance,
    dense,
)

NGME, QUAKES = SHARED / "reference" / "ngme", SHARED / "reference" / "etas"
NGME_VERSION = "ngme2 0.6.0 (commit ed9800f), fmesher 0.1.7.9009, R 4.5.3"
ETAS_VERSION = "ETAS.inlabru 1.1.1.9003 (commit a34b3c4), inlabru 2.14.1, INLA 26.06.08, R 4.5.3"
SHORTFALL = LogLikelihood(0.5, "the likelihood has a flat ridge, so the parameters may differ")
STOPPED_SHORT = LogLikelihood(
    1.92, "R stops on a flat ridge after 500 steps, inside the 95% interval of every parameter"
)
AR1_PAIR = """Y ~ 0 + x1 + x2 + f(loc, model = "{}", name = "bv",
    sub_models = list(W1 = "ar1", W2 = "ar1"), noise = list(W1 = {noise}, W2 = {noise}))"""
MATERN_PAIR = """Y ~ 0 + f(~ long + lat, model = "bv_normal", name = "bv", mesh = mesh,
    sub_models = list(W1 = "matern", W2 = "matern"),
    noise = list(W1 = noise_normal(), W2 = noise_normal()))"""
PAIRED = """group = data$group,
    family = noise_normal(corr_measurement = TRUE, index_corr = data$index_corr)"""
EX2_LABELS = """x1 x2 bv.theta bv.rho bv.W1.rho bv.W2.rho bv.W1.mu bv.W2.mu bv.W1.sigma bv.W2.sigma
    bv.W1.nu bv.W2.nu noise.sigma noise.rho"""
ARGO_LABELS = "(Intercept) sal spde.kappa spde.sigma noise.mu noise.sigma noise.nu"
ARGO_EFFECTS = ARGO_LABELS.split()[:2]
EX3_LABELS = "bv.rho bv.W1.kappa bv.W2.kappa bv.W1.sigma bv.W2.sigma noise.sigma"


def labelled(values: dict[str, float], labels: list[str]) -> dict[str, float]:
    """Give the reference's parameters our labels, which start with the fixed effects."""
    ordered = sorted(values, key=lambda name: not name.startswith("beta"))
    return dict(zip(labels, (values[name] for name in ordered), strict=True))


def read_fit(name: str, mesh: str | None, labels: list[str], names: list[str]) -> Answer:
    run = json.loads((NGME / f"fits/{name}.json").read_text())["runs"]["may2024"]
    given: dict[str, Any] = {"data": pd.read_csv(NGME / f"fits/{name}_data.csv")}
    if mesh:
        parts = (pd.read_csv(NGME / f"meshes/{mesh}_{x}.csv") for x in ("nodes", "triangles"))
        given["mesh"] = ng.Mesh2D(*(part.to_numpy() for part in parts))
    found = labelled(run["estimates"], labels)
    return Answer(given, {name: found[name] for name in names}, NGME_VERSION)


def _at_boundaries(fit: ng.Fit, names: list[str]) -> dict[str, Estimate]:
    """Return the estimates that have no standard error, with one that their interval implies.

    Such an interval lies on one side of the estimate, so its whole width is 1.96 errors.
    """
    labels = [name for name in names if fit._at_boundary[name]]
    if not labels:
        return {}
    limits = fit.conf_int()
    errors = (limits[1] - limits[0]) / ndtri(0.975)
    return {name: Estimate(fit.params[name], errors[name]) for name in labels}


def tutorial(
    name: str,
    formula: str,
    options: str,
    control: str,
    labels: str,
    mesh: str | None = None,
    likelihood: Callable[[Given, dict[str, float]], float] | None = None,
    compared: list[str] | None = None,
    tolerance: Tolerance = SHORTFALL,
    difference: Difference | None = None,
) -> Case:
    """Compare R's fit under the tutorial's `control` with our default one."""
    names = compared or labels.split()
    given = (
        f"""
    .read <- function(name) read.csv(file.path(shared, "reference/ngme", name))
    data <- .read("fits/{name}_data.csv")
    """
        + bool(mesh)
        * f"""mesh <- fmesher::fm_rcdt_2d(loc = as.matrix(.read("meshes/{mesh}_nodes.csv")),
        tv = as.matrix(.read("meshes/{mesh}_triangles.csv")) + 1L, delaunay = FALSE)"""
    )

    def python(g: Given) -> Any:
        fit = ngme(formula, f"{options}, control_opt = control_opt(seed = 1)", g)
        if likelihood:
            return Maximum(fit.llf, partial(likelihood, g))
        return estimates(fit, names) | _at_boundaries(fit, names)

    call = f"ngme({formula}, data, {options}, control_opt = control_opt({control}))"
    return Case(
        f"tutorials/{name}",
        "ngme",
        MAY,
        f'estimates({call}, "{labels}")[c{tuple(names)}]',
        python,
        tolerance,
        given,
        difference,
        reference=partial(read_fit, name, mesh, labels.split(), names),
        slow=True,
    )


def bivariate_likelihood(g: Given, theta: dict[str, float]) -> float:
    """Return the log-likelihood of a ``bv_normal`` model by dense algebra."""
    data, spatial = g.data, "bv.W1.kappa" in theta
    operators = (
        f'list(model = "matern", theta_K = log({theta[f"bv.{field}.kappa"]}))'
        if spatial
        else f'list(model = "ar1", rho = {theta[f"bv.{field}.rho"]})'
        for field in ("W1", "W2")
    )
    term = paste(
        """f({}, model = "bv_normal", rho = {}, group = data$group,
        sub_models = list(W1 = {}, W2 = {}),
        noise = list(W1 = noise_normal(), W2 = noise_normal()))""".format(
            "cbind(data$long, data$lat), mesh = mesh" if spatial else "data$loc",
            theta["bv.rho"],
            *operators,
        ),
        g,
    )
    sd = np.repeat([theta["bv.W1.sigma"], theta["bv.W2.sigma"]], len(term.h) // 2) * term.h**0.5
    root = term.A @ linalg.solve(dense(term.K), np.diag(sd))
    noise, mean = np.eye(len(data)), 0
    if not spatial:
        pairs = np.equal.outer(*2 * [data.index_corr.to_numpy()])
        noise += theta["noise.rho"] * (pairs - noise)
        mean = theta["x1"] * data.x1 + theta["x2"] * data.x2
    factor = linalg.cholesky(root @ root.T + theta["noise.sigma"] ** 2 * noise, lower=True)
    law = stats.multivariate_normal(cov=stats.Covariance.from_cholesky(factor))
    return law.logpdf(data.Y - mean)


def nig_field_likelihood(
    response: str, sites: str, replicate: str | None, g: Given, theta: dict[str, float]
) -> float:
    """Return our log-likelihood of a NIG Matern field at the parameters `theta`."""
    env = {
        "field": ng.matern(g.mesh, kappa=theta["spde.kappa"]),
        "jumps": ng.noise_nig(theta["spde.mu"], theta["spde.sigma"], theta["spde.nu"]),
    }
    given = ng.ngme(
        f"{response} ~ f({sites}, model = field, noise = jumps)",
        g.data,
        ng.noise_normal(theta["noise.sigma"]),
        ng.control_opt(estimation=False),
        ng.control_ngme(feff=[theta["(Intercept)"]]),
        replicate=replicate,
        env=env,
        seed=1,
    )
    return given.llf


def argo_effects(g: Given) -> dict[str, float]:
    """Maximise over the fixed effects by stochastic EM, with R's values for the rest."""
    theta, data = read_fit("argo_float", None, *2 * [ARGO_LABELS.split()]).value, g.data
    term = ng.f(data[["lon", "lat"]], "matern", mesh=g.mesh, theta_K=np.log(theta["spde.kappa"]))
    root = term.A @ linalg.solve(dense(term.K), np.diag(theta["spde.sigma"] * term.h**0.5))
    field, X, y = (
        root @ root.T,
        np.column_stack([np.ones(len(data)), data.sal]),
        data.temp.to_numpy(),
    )
    mu, sigma, nu = (theta[f"noise.{name}"] for name in ("mu", "sigma", "nu"))
    rng, U, path = np.random.default_rng(1), np.ones(len(y)), []
    for _ in range(150):
        centred, factor = y - mu * (U - 1), linalg.cho_factor(field + np.diag(sigma**2 * U))
        weighted = linalg.cho_solve(factor, X)
        path.append(np.linalg.solve(weighted.T @ X, weighted.T @ centred))
        # A draw of the noise given U: a draw from its prior, corrected by kriging.
        noise = sigma * U**0.5 * rng.standard_normal(len(y))
        left = centred - X @ path[-1] - noise - root @ rng.standard_normal(root.shape[1])
        noise += sigma**2 * U * linalg.cho_solve(factor, left) + mu * U
        a, b = nu + (mu / sigma) ** 2, nu + (noise / sigma) ** 2
        U = stats.geninvgauss.rvs(-1, np.sqrt(a * b), scale=np.sqrt(b / a), random_state=rng)
    return dict(zip(ARGO_EFFECTS, np.mean(path[30:], axis=0), strict=True))


def ex2_truth(g: Given) -> dict[str, float]:
    return labelled(json.loads((NGME / "fits/ex2.json").read_text())["truth"], EX2_LABELS.split())


def read_laquila(name: str, value: Callable[[dict[str, Any]], Any]) -> Answer:
    fit, run = (json.loads((QUAKES / f"{x}.json").read_text()) for x in ("laquila", name))
    given = {
        "events": pd.read_csv(QUAKES / "laquila.csv"),
        "samples": pd.read_csv(QUAKES / "laquila_posterior_samples.csv"),
        "T2": fit["T2"],
        "start": {f"th.{key}": x for key, x in fit["initial"]["internal"].items()},
    }
    return Answer(given, value(run), ETAS_VERSION)


def laquila_forecast(g: Given) -> np.ndarray:
    T1 = g.events.ts[g.events.magnitudes.idxmax()] + 1 / 1440
    history = g.events[g.events.ts < T1]
    return et.Temporal_ETAS_forecast(
        g.samples, 1000, 2.353157, 2.5, T1, T1 + 1, history, seed=1
    ).counts


LAQUILA = f"""{posteriors.OPTIONS}
events <- read.csv(file.path(shared, "reference/etas/laquila.csv")); T2 <- 364.34578854166796
samples <- read.csv(file.path(shared, "reference/etas/laquila_posterior_samples.csv"))
"""
CASES = [
    tutorial(
        "ex1",
        AR1_PAIR.format("bv_normal", noise="noise_normal()"),
        PAIRED,
        """optimizer = adam(stepsize = 0.01), iterations = 10000, preconditioner = "none",
        rao_blackwellization = TRUE, precond_by_diff_chain = FALSE, seed = 7""",
        "x1 x2 bv.rho bv.W1.rho bv.W2.rho bv.W1.sigma bv.W2.sigma noise.sigma noise.rho",
        likelihood=bivariate_likelihood,
    ),
    tutorial(
        "ex2",
        AR1_PAIR.format("bv", noise="noise_nig()"),
        PAIRED,
        "optimizer = adam(), seed = 113",
        EX2_LABELS,
        tolerance=TRUTH,
        difference=Difference(
            "The angle of `bv` is identified only modulo pi/2, and R averages chains that have "
            "found different copies of one mode. We map them to one copy first.",
            ex2_truth,
        ),
    ),
    tutorial(
        "ex3",
        MATERN_PAIR,
        "group = data$group",
        "rao_blackwellization = TRUE, seed = 50",
        EX3_LABELS,
        "vignette",
        bivariate_likelihood,
    ),
    tutorial(
        "matern2d_nig",
        'Y ~ f(~ long + lat, model = "matern", mesh = mesh, name = "spde", noise = noise_nig())',
        'family = "normal"',
        "optimizer = adam(), seed = 5",
        "(Intercept) spde.kappa spde.mu spde.sigma spde.nu noise.sigma",
        "vignette",
        partial(nig_field_likelihood, "Y", "~ long + lat", None),
        tolerance=STOPPED_SHORT,
    ),
    tutorial(
        "argo_float",
        'temp ~ sal + f(~ lon + lat, model = "matern", mesh = mesh, name = "spde")',
        'family = "nig"',
        "iterations = 100, seed = 7",
        ARGO_LABELS,
        "argo",
        compared=ARGO_EFFECTS,
        tolerance=StandardErrors(1, "the exact answer holds the other parameters at R's values"),
        difference=Difference(
            "The wrong weights under non-Gaussian measurement noise also move the effect of "
            "salinity in R's fit to the Argo floats.",
            argo_effects,
        ),
    ),
    tutorial(
        "cienaga",
        """temp ~ f(~ East_scale + North_scale, model = "matern", mesh = mesh, name = "spde",
            noise = noise_nig())""",
        "replicate = data$measurement",
        "n_slope_check = 10, seed = 8",
        "(Intercept) spde.kappa spde.mu spde.sigma spde.nu noise.sigma",
        "cienaga",
        partial(nig_field_likelihood, "temp", "~ East_scale + North_scale", "measurement"),
        tolerance=STOPPED_SHORT,
    ),
    Case(
        "tutorials/laquila",
        "Temporal.ETAS",
        INLA,
        ".moments(.fit_to(events))",
        lambda g: posteriors.moments(posteriors.fit(g)),
        posteriors.LINEARISED,
        LAQUILA,
        reference=partial(
            read_laquila, "laquila", lambda run: {x: run["internal"][x] for x in ("mean", "sd")}
        ),
        slow=True,
    ),
    Case(
        "tutorials/laquila_forecast",
        "Temporal.ETAS.forecast",
        ETAS,
        """T1 <- events$ts[which.max(events$magnitudes)] + 1 / 1440
        tabulate(Temporal.ETAS.forecast(samples, 1000, 2.353157, 2.5, T1, T1 + 1,
            events[events$ts < T1, ])$fore.df$cat.idx, 1000)""",
        laquila_forecast,
        SAME_LAW,
        LAQUILA,
        reference=partial(read_laquila, "laquila_forecast", lambda run: run["counts"]),
        slow=True,
    ),
]

"""Fits by ngme2 and lme4, on data simulated in plain R."""

from typing import Any

import numpy as np
from scipy import stats

import ngmepy as ng
from parity.case import Case, Difference, Given
from parity.cases.common import ar1_covariance, estimates, ngme
from parity.sources import LME4, MAY, OCTOBER, Source
from parity.tolerances import EachClose, LogLikelihood, Maximum, StandardErrors, Tolerance

SIMULATORS = """
.ar1 <- function(noise, rho) {
  noise[1] <- noise[1] / sqrt(1 - rho^2)
  as.numeric(stats::filter(noise, rho, "recursive"))
}
.mix <- function(V, mu, sigma) mu * (V - 1) + sigma * sqrt(V) * rnorm(length(V))
.nig <- function(n, mu, sigma, nu) .mix(rig(n, nu, nu, seed = sample(1e6, 1)), mu, sigma)
"""


def series(n: int, signal: str) -> str:
    """Return R code for n times with a covariate, whose response is 1 + 2 x + signal."""
    return f"""{SIMULATORS}
    n <- {n}; data <- data.frame(t = 1:n, x = round(rnorm(n), 2))
    data$y <- round(1 + 2 * data$x + {signal}, 2)
    """


GAUSSIAN = series(300, ".ar1(rnorm(n, sd = 1.5), 0.7) + rnorm(n)")
DENSE_MAXIMUM = """
.deviance <- function(x) {
  root <- chol(x[4]^2 * toeplitz(x[3]^(1:n - 1)) / (1 - x[3]^2) + diag(x[5]^2, n))
  2 * sum(log(diag(root))) + sum(forwardsolve(t(root), data$y - x[1] - x[2] * data$x)^2)
}
mle <- nlminb(c(1, 2, 0.7, 1.5, 1), .deviance, lower = c(-9, -9, 0, 0.1, 0.1),
              upper = c(9, 9, 0.99, 9, 9))$par
"""
SKEWED = series(500, ".ar1(.nig(n, 2, 1.5, 0.8), 0.7) + rnorm(n, sd = 0.8)")
OUTLIERS = series(500, ".ar1(rnorm(n), 0.9) + .nig(n, -1, 1, 0.8)")
# The maximum of that model's likelihood, by a filter on a grid of states.
FILTER = """
.grid <- seq(-10, 10, 0.2)
.density <- function(e, mu, sigma, nu) {
  a <- nu + (mu / sigma)^2; z <- (e + mu) / sigma; r <- sqrt(a * (nu + z^2))
  exp(nu + z * mu / sigma - r) * sqrt(nu) * a / (pi * sigma * r) * besselK(r, 1, TRUE)
}
.natural <- function(x) c(x[1:2], tanh(x[3]), exp(x[4]), x[5], exp(x[6:7]))
.loglik <- function(x) {
  x <- .natural(x); total <- 0
  step <- 0.2 * dnorm(outer(.grid, x[3] * .grid, "-"), sd = x[4])
  seen <- .density(-outer(.grid, data$y - x[1] - x[2] * data$x, "-"), x[5], x[6], x[7])
  state <- 0.2 * dnorm(.grid, sd = x[4] / sqrt(1 - x[3]^2))
  for (i in 1:n) {
    state <- state * seen[, i]; total <- total + log(sum(state));
    state <- step %*% state / sum(state)
  }
  total
}
mle <- .natural(optim(c(1, 2, 1.5, 0, -1, 0, 0), .loglik, method = "BFGS",
                      control = list(fnscale = -n, reltol = 1e-10))$par)
"""
GAMMA = series(1000, ".ar1(.mix(rgamma(n, 0.7, 0.7), 1.5, 1), 0.6) + rnorm(n, sd = 0.5)")
WALK = series(300, "cumsum(rnorm(n, sd = 0.5)) + rnorm(n)")
PANEL = series(400, "c(replicate(4, .ar1(rnorm(100), 0.7))) + rnorm(n, sd = 0.7)") + (
    "data$id <- rep(1:4, each = 100); data$t <- rep(1:100, 4)"
)
PAIRS = f"""{SIMULATORS}
.z <- matrix(rnorm(600), 300)
.fields <- c(.ar1(2 * .z[, 1], 0.8), .ar1((2 * .z[, 1] + 1.5 * .z[, 2]) / sqrt(2), -0.6))
.errors <- matrix(rnorm(600), 300) %*% chol(matrix(c(1, 0.5, 0.5, 1), 2))
data <- data.frame(t = 1:300, field = rep(c("a", "b"), each = 300),
  y = round(.fields + c(.errors), 2))
"""
SPATIAL = """
mesh <- fmesher::fm_mesh_2d(loc.domain = cbind(c(0, 6, 6, 0), c(0, 0, 4, 4)), max.edge = 1,
  offset = 0.5)
data <- data.frame(long = round(runif(300, 0, 6), 2), lat = round(runif(300, 0, 4), 2))
.fem <- fmesher::fm_fem(mesh)
.W <- Matrix::solve(1.5^2 * .fem$c0 + .fem$g1, 4 * sqrt(Matrix::diag(.fem$c0)) * rnorm(mesh$n))
data$y <- round(as.numeric(1 + fmesher::fm_basis(mesh, as.matrix(data)) %*% .W) +
  rnorm(300, sd = 0.3), 2)
"""
SUBJECTS = """
data <- data.frame(id = rep(1:40, each = 8), x = round(rnorm(320), 2))
.effects <- matrix(rnorm(80), 40) %*% chol(matrix(c(2, 0.6, 0.6, 1), 2))
data$y <- round(with(data, 1 + 2 * x + .effects[id, 1] + .effects[id, 2] * x +
  rnorm(320, sd = 0.7)), 2)
data$item <- rep(1:8, 40); data$score <- round(data$y + rnorm(8)[data$item], 2)
"""

STOCHASTIC = StandardErrors(
    1, "R reports the last step of a stochastic search, and has weak priors where we have none"
)
# From the table of ``python -m parity.spread``: three root mean squares, or the largest distance
# plus three sds if that is less. R itself needs a whole standard error in the other cases.
LIMITS = {
    "ar1": 0.25,
    "rw1": 0.3,
    "matern": 0.25,
    "bivariate_correlated_noise": 0.65,
    "fixed_effects_held": 0.35,
    "ar1_nig": 0.8,
    "adagrad": 0.5,
    "adamW": 0.85,
    "rmsprop": 0.65,
    # The maximum has no measurement noise, and with every seed R stops short of that.
    "replicates": 0.45,
    "prior": 0.65,
}
LIMITS["precond_sgd"] = LIMITS["ar1"]  # the same model and data
BY_SPREAD = {
    name: StandardErrors(limit, "R's own estimates scatter this far over its seeds")
    for name, limit in LIMITS.items()
}
TRUTH = StandardErrors(3.5, "an estimate is this near the truth in 99 data sets of 100")
OPTIMISED = EachClose(1e-4, "both maximise one likelihood, until its last digits stop changing")
AR1 = 'y ~ x + f(t, model = "ar1", name = "ar")'
AR1_NIG = 'y ~ x + f(t, model = "ar1", name = "ar", noise = noise_nig())'
SLOPES = 'y ~ x + f(~ 1 + x, model = "re", name = "re")'
AR1_LABELS = "(Intercept) x ar.rho ar.sigma noise.sigma"
NIG_LABELS = "(Intercept) x ar.rho ar.mu ar.sigma ar.nu noise.sigma"
OUTLIER_LABELS = "(Intercept) x ar.rho ar.sigma noise.mu noise.sigma noise.nu"
SLOPE_LABELS = "(Intercept) x re.Sigma_11 re.Sigma_21 re.Sigma_22 noise.sigma"
EXACT_STEPS = "rao_blackwellization = TRUE, "


def control(options: str = "", optimizer: str = "adam()", iterations: int = 1000) -> str:
    """Return settings under which R does not stop early."""
    return f"""control_opt = control_opt({options}optimizer = {optimizer},
        iterations = {iterations}, std_lim = 1e-6, max_num_threads = 1, seed = 1)"""


def fit(
    name: str,
    covers: str,
    given: str,
    formula: str,
    options: str,
    labels: str,
    source: Source = MAY,
    tolerance: Tolerance | None = None,
    ours: str | None = None,
    **more: Any,
) -> Case:
    """Compare the estimates from one call of ``ngme``, in which `ours` may be our formula."""
    return Case(
        f"fits/{name}",
        f"ngme control_opt {covers}",
        source,
        f'estimates(ngme({formula}, data, {options}), "{labels}")',
        lambda g: estimates(ngme(ours or formula, options, g), labels.split()),
        tolerance or BY_SPREAD.get(name, STOCHASTIC),
        given,
        **more,
    )


def ar1_maximum(g: Given) -> Maximum:
    def at(theta: dict[str, float]) -> float:
        covariance = ar1_covariance(g.data.t.to_numpy(), theta["ar.rho"], theta["ar.sigma"])
        covariance += theta["noise.sigma"] ** 2 * np.eye(g.n)
        mean = theta["(Intercept)"] + theta["x"] * g.data.x
        return stats.multivariate_normal.logpdf(g.data.y, mean, covariance)

    return Maximum(ng.ngme(AR1, g.data).llf, at)


def mixed(
    name: str, theirs: str, ours: str, replicate: str | None, labels: str, scale: str
) -> Case:
    """Compare with lme4's maximum likelihood; `scale` reads the variances from its fit."""

    def python(g: Given) -> dict[str, Any]:
        found = ng.ngme(ours, g.data, replicate=replicate)
        return {"params": found.params[labels.split()], "llf": found.llf, "aic": found.aic}

    r = f"""m <- lmer({theirs}, data, REML = FALSE, control = lmerControl("bobyqa"));
    v <- VarCorr(m)
    list(params = c(fixef(m), {scale}, sigma(m)), llf = c(logLik(m)), aic = AIC(m))"""
    return Case(f"fits/lme4_{name}", "lmer", LME4, r, python, OPTIMISED, SUBJECTS)


SCHEDULES = {
    "adagrad": "adagrad(stepsize = 0.3)",
    "adamW": "adamW(lambda = 0.001)",
    "momentum": "momentum()",
    "rmsprop": "rmsprop(stepsize = 0.01)",
}
CASES = [
    mixed(
        "slopes",
        "y ~ x + (x | id)",
        SLOPES,
        "id",
        SLOPE_LABELS,
        "v$id[lower.tri(v$id, diag = TRUE)]",
    ),
    mixed(
        "crossed",
        "score ~ x + (1 | id) + (1 | item)",
        'score ~ x + f(id, model = "iid", name = "id") + f(item, model = "iid", name = "item")',
        None,
        "(Intercept) x id.sigma item.sigma noise.sigma",
        "sqrt(c(v$id, v$item))",
    ),
    fit("ar1", "ar1 adam", GAUSSIAN, AR1, control(EXACT_STEPS), AR1_LABELS),
    Case(
        "fits/ar1_likelihood",
        "ngme",
        MAY,
        f'estimates(ngme({AR1}, data, {control(EXACT_STEPS)}), "{AR1_LABELS}")',
        ar1_maximum,
        LogLikelihood(0.5, "what an error of one standard error costs; by dense algebra"),
        GAUSSIAN,
    ),
    fit(
        "replicates", "ar1", PANEL, AR1, f"replicate = data$id, {control(EXACT_STEPS)}", AR1_LABELS
    ),
    fit(
        "rw1",
        "rw1",
        WALK,
        'y ~ 0 + x + f(t, model = "rw1", name = "rw")',
        control(EXACT_STEPS),
        "x rw.sigma noise.sigma",
        ours='y ~ 0 + x + f(t, model = "rw1", name = "rw", pinned = TRUE)',
    ),
    fit("random_slopes", "re", SUBJECTS, SLOPES, f"replicate = data$id, {control()}", SLOPE_LABELS),
    fit(
        "matern",
        "matern",
        SPATIAL,
        'y ~ f(~ long + lat, model = "matern", mesh = mesh, name = "spde")',
        control(EXACT_STEPS),
        "(Intercept) spde.kappa spde.sigma noise.sigma",
    ),
    fit(
        "bivariate_correlated_noise",
        "bv_normal noise_normal",
        PAIRS,
        """y ~ 0 + f(t, model = "bv_normal", name = "bv", sub_models = list(a = "ar1", b = "ar1"),
            noise = list(a = noise_normal(), b = noise_normal()))""",
        f"""family = noise_normal(corr_measurement = TRUE, index_corr = data$t),
            group = data$field, {control(EXACT_STEPS)}""",
        "bv.rho bv.a.rho bv.b.rho bv.a.sigma bv.b.sigma noise.sigma noise.rho",
    ),
    fit(
        "prior",
        "ngme_prior",
        GAUSSIAN,
        AR1.replace("name", 'prior_theta_K = ngme_prior("normal", c(0, 100)), name'),
        control(EXACT_STEPS),
        AR1_LABELS,
    ),
    fit(
        "fixed_effects_held",
        "control_ngme control_f",
        GAUSSIAN,
        AR1.replace("name", "control = control_f(numer_grad = FALSE), name"),
        "control_ngme = control_ngme(feff = c(0, 1), fix_feff = TRUE), "
        + control(EXACT_STEPS + "standardize_fixed = FALSE, "),
        AR1_LABELS,
    ),
    fit("ar1_nig", "noise_nig adam", SKEWED, AR1_NIG, control(), NIG_LABELS),
    fit(
        "nig_measurement",
        "noise_nig",
        OUTLIERS + FILTER,
        AR1,
        f'family = "nig", {control()}',
        OUTLIER_LABELS,
        tolerance=StandardErrors(0.3, "our search stops at a Monte Carlo error of 0.07 or less"),
        difference=Difference(
            "With non-Gaussian measurement noise, R's score for the fixed effects has the wrong "
            "weights, so it misses the maximum of the likelihood. We find it.",
            lambda g: dict(zip(OUTLIER_LABELS.split(), g.mle, strict=True)),
        ),
        slow=True,
    ),
    fit(
        "ar1_gal",
        "noise_gal",
        GAMMA,
        AR1_NIG.replace("nig", "gal"),
        control(iterations=500),
        NIG_LABELS,
        tolerance=TRUTH,
        difference=Difference(
            "R's finite differences ruin a fit with GAL noise. Ours finds the simulated truth.",
            lambda g: dict(zip(NIG_LABELS.split(), (1, 2, 0.6, 1.5, 1, 0.7, 0.5), strict=True)),
        ),
        slow=True,
    ),
    *(
        fit(name, name, SKEWED, AR1_NIG, control(optimizer=call), NIG_LABELS, slow=True)
        for name, call in SCHEDULES.items()
    ),
    *(
        fit(name, name, GAUSSIAN, AR1, control(EXACT_STEPS, f"{name}()"), AR1_LABELS, OCTOBER)
        for name in ("adaptive_gd", "precond_sgd")
    ),
    # With its default line search, R did not return from this fit within five minutes.
    fit(
        "bfgs",
        "bfgs",
        GAUSSIAN + DENSE_MAXIMUM,
        AR1,
        control(EXACT_STEPS, 'bfgs("backtracking")', 100),
        AR1_LABELS,
        OCTOBER,
        StandardErrors(0.01, "both maximise one likelihood, by finite differences in R"),
        difference=Difference(
            "R's `bfgs` diverges on a Gaussian AR(1) model. Our Gaussian fits always end on the "
            "maximum of the likelihood.",
            lambda g: dict(zip(AR1_LABELS.split(), g.mle, strict=True)),
        ),
    ),
]

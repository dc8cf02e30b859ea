"""Printed models, noises and fits, line by line; and the defaults of R's settings."""

import inspect
from collections.abc import Callable
from typing import Any

import ngmepy as ng
from parity.case import Case, Difference, Given
from parity.cases.common import UNFITTED, ngme, paste
from parity.cases.operators import AR_PAIR, GIVEN, NIG_PAIR, NORMAL_PAIR, spacetime
from parity.sources import MAY, OCTOBER, Source
from parity.tolerances import IDENTICAL

DATA = GIVEN + "data <- data.frame(y = c(1.2, 0.4, 2.2, 3.1, 2.5, 4), x = times, day, field)"
MODELS = {
    "ar1": 'f(day, model = "ar1", rho = 0.456, noise = noise_nig(mu = -2, sigma = 1.5, nu = 0.3))',
    "rw1": 'f(knots, model = "rw1")',
    "rw2": 'f(knots, model = "rw2", noise = noise_gal())',
    "iid": 'f(1:4, model = "iid")',
    "ou": 'f(knots, model = "ou", theta_K = 0.25)',
    "matern": 'f(sites, model = "matern", mesh = mesh, theta_K = 1.1)',
    "re": 'f(sites, model = "re", theta_K = c(0.3, -0.2, 0.5))',
    "tp": """f(list(day, day), model = "tp", first = list(model = "ar1", rho = 0.4),
        second = list(model = "ar1"))""",
    "bv": f'f(day, model = "bv", theta = pi / 8, rho = 0.5, {AR_PAIR}, {NIG_PAIR})',
    "bv_shared_V": f"""f(day, model = "bv", {AR_PAIR}, noise = list(
        u = noise_nig(single_V = TRUE), v = noise_nig(single_V = TRUE), share_V = TRUE))""",
    "bv_normal": f'f(day, model = "bv_normal", {AR_PAIR}, {NORMAL_PAIR})',
}
NOISES = {
    "normal": "noise_normal(sigma = 0.125)",
    "nig": "noise_nig(mu = -3, sigma = 1.98765, nu = 12)",
    "gal": "noise_gal(mu = 0.5, sigma = 200, nu = 0.004)",
    "normal_nig": "noise_normal_nig(sigma_normal = 4, mu = 1, sigma_nig = 2, nu = 0.7)",
    "correlated": "noise_normal(corr_measurement = TRUE, index_corr = c(1, 1, 2), rho = -0.25)",
    "nonstationary": "noise_nig(theta_sigma = c(0, 0.25), B_sigma = cbind(1, 1:4))",
}
FORMULA = 'y ~ x + f(day, model = "ar1", rho = 0.3, name = "trend", noise = noise_nig())'
FIT = f"ngme({FORMULA}, data, {UNFITTED})"
CORRELATED = f'f(day, model = "bv_normal", rho = 0.5, {AR_PAIR}, {NORMAL_PAIR})'
OPTIMIZERS = (
    "adagrad",
    "adam",
    "adamW",
    "adaptive_gd",
    "bfgs",
    "momentum",
    "precond_sgd",
    "rmsprop",
)


def printed(
    name: str,
    covers: str,
    call: str,
    python: Callable[[Given], Any] | None = None,
    source: Source = MAY,
) -> Case:
    """Compare the lines that are not blank, without their trailing spaces."""

    def lines(g: Given) -> list[str]:
        text = str(python(g) if python else paste(call, g))
        return [line.rstrip() for line in text.splitlines() if line.strip()]

    r = f'lines <- trimws(capture.output(print({call})), "right"); lines[nzchar(lines)]'
    return Case(f"printouts/{name}", covers, source, r, lines, IDENTICAL, DATA)


def defaults(name: str, arguments: tuple[str, ...]) -> dict[str, Any]:
    parameters = inspect.signature(getattr(ng, name)).parameters
    return {key: parameters["lambda_" if key == "lambda" else key].default for key in arguments}


def optimizer(name: str) -> Case:
    """Compare the defaults; that of ``momentum(beta2)`` is a formula, which we also follow."""
    arguments = [key.rstrip("_") for key in inspect.signature(getattr(ng, name)).parameters]
    shown = tuple(key for key in arguments if (name, key) != ("momentum", "beta2"))
    r = f"Filter(Negate(is.call), as.list(formals({name})))"
    return Case(
        f"printouts/defaults_{name}", name, OCTOBER, r, lambda g: defaults(name, shown), IDENTICAL
    )


CASES = [
    *(printed(name, "print.ngme_model", call) for name, call in MODELS.items()),
    *(
        printed(f"noise_{name}", f"print.ngme_noise {call.partition('(')[0]}", call)
        for name, call in NOISES.items()
    ),
    printed("operator", "print.ngme_operator", "ar1(1:5, rho = -0.25)"),
    printed("spacetime", "print.ngme_operator", spacetime("theta_gamma_x = 0.5"), source=OCTOBER),
    printed("fit", "print.ngme print.ngme_replicate", FIT, lambda g: ngme(FORMULA, UNFITTED, g)),
    printed(
        "term_of_fit",
        "ngme_result",
        f'ngme_result({FIT}, "trend")',
        lambda g: ng.ngme_result(ngme(FORMULA, UNFITTED, g), "trend"),
    ),
    Case(
        "printouts/bv_normal_rho",
        "bv_normal",
        MAY,
        f"{CORRELATED}$operator$theta_K[1]",
        lambda g: paste(CORRELATED, g)["rho"],
        given=DATA,
        difference=Difference(
            "The May build resets the `rho` of `bv_normal` to 0, as the bivariate tutorial's "
            "printout shows. We keep it.",
            lambda g: 0.5,
        ),
    ),
    *map(optimizer, OPTIMIZERS),
]

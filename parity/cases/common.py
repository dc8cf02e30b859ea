"""What the cases of several areas share."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

import ngmepy as ng
from ngmepy.formula import Scope, evaluate
from parity.case import Given
from parity.tolerances import Estimate

UNFITTED = "control_opt = control_opt(estimation = FALSE, standardize_fixed = FALSE, seed = 1)"
"""The argument of ``ngme`` that keeps the parameters as they were given."""


def _f_from_noise(*args: Any, **options: Any) -> ng.LatentModel:
    """Call `f` for the builds of ngme2 that are compared, whose `spacetime` starts from noise."""
    return ng.f(*args, **options, stationary_init=False)


def paste(text: str, given: Given) -> Any:
    """Evaluate R text with all of ngmepy's names, as R does with the package attached."""
    attached = {name: getattr(ng, name) for name in ng.__all__}
    if "spacetime" in text:
        attached |= {"f": _f_from_noise, "spacetime": partial(ng.spacetime, stationary_init=False)}
    return evaluate(text, Scope(None, vars(given), attached))


def pasted(text: str) -> Callable[[Given], Any]:
    """Return the Python side of a case whose R text needs no translation."""
    return lambda given: paste(text, given)


def ngme(formula: str, options: str, given: Given) -> ng.Fit:
    """Fit ``ngme(formula, data, options)``, both written as in R."""
    return ng.ngme(formula, given.data, **paste(f"list({options})", given), env=vars(given))


def refuses(call: Callable[[], Any], error: type[Exception]) -> str:
    """Return whether `call` raises `error`, in words."""
    try:
        call()
    except error:
        return "an error"
    return "no error"


def estimates(fit: ng.Fit, labels: Iterable[str]) -> dict[str, Estimate]:
    """Return some parameters of a fit with their standard errors."""
    values = fit.params
    errors = fit.bse
    return {label: Estimate(values[label], errors[label]) for label in labels}


def ar1_covariance(times: Any, rho: float, sigma: float) -> np.ndarray:
    """Return the covariance of a stationary AR(1) process whose innovations have sd `sigma`."""
    return sigma**2 * rho ** np.abs(np.subtract.outer(times, times)) / (1 - rho**2)

"""Finding out why a model cannot be fitted, and which term is to blame."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping

import numpy as np

from ngmepy.inference.units import least_squares
from ngmepy.linalg import Gram
from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.operators import Operator
from ngmepy.operators.base import model_types
from ngmepy.parameters import Function, differentiate
from ngmepy.spec import arguments

_ROUNDING = 1e-13  # residuals this much smaller than the response are rounding errors
_OFFSET = 0.3  # how far from the start derivatives are checked; at 0 many faults do not show
_WIDEST_OFFSET = 36.0  # means that differ by more than this logarithm differ by all 16 digits
_STEP = 1e-5  # balances rounding and truncation in central differences
_AGREEMENT = 1e-3  # far above the error of the differences, and far below that of a fault
_NOISE_FLOOR = 1e-7  # rounding in the differences, relative to the function's values


def check_response(model: Model) -> None:
    """Refuse a response that leaves no variation to model."""
    y = model.problem.y[model.observed]
    size = np.abs(model.linear_y[model.observed]).max()
    if model.response and model.response.family.discrete:
        return  # counts have a finite likelihood, however regular they are
    if len(y) > 1 and np.ptp(y) == 0:
        cause = "is constant"
    elif np.abs(least_squares(model)[1]).max() <= _ROUNDING * size:
        cause = "is an exact function of the fixed effects"
    else:
        return
    raise ValueError(f"the response {cause}, so there is no variation left to model")


def _is_users(model: object) -> bool:
    """Whether a model, in any of the ways of writing one, is or holds a user's own operator."""
    if isinstance(model, str):
        model = model_types().get(model)
    if isinstance(model, type):
        return issubclass(model, Operator) and not model.__module__.startswith("ngmepy.")
    if isinstance(model, Operator):
        return _is_users(type(model)) or _is_users(arguments(model))
    if isinstance(model, Mapping):
        model = list(model.values())
    return isinstance(model, list | tuple) and any(map(_is_users, model))


def _wrong_derivative(function: Function, theta: np.ndarray) -> int | None:
    """Return the first parameter in which the complex step disagrees with a difference."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        value, derivatives = differentiate(function, theta)
    floor = _NOISE_FLOOR * np.abs(value).max(initial=0)
    for k, step in enumerate(_STEP * np.eye(len(theta))):
        difference = (np.asarray(function(theta + step)) - function(theta - step)) / (2 * _STEP)
        allowed = _AGREEMENT * np.abs(difference).max(initial=0) + floor
        if np.abs(derivatives[k] - difference).max(initial=0) > allowed:
            return k
    return None


def check_derivatives(latent: Latent) -> None:
    """Refuse a user's own operator if its derivatives by the complex step are wrong."""
    structure = latent.structure
    if not len(structure.theta) or not _is_users(latent.term.model):
        return
    names = [name for block in structure.blocks for name in block.names]
    functions = {
        "K": structure.K,
        "Z": structure.Z,
        "h": structure.log_h,
        "log det K": structure.logdet,
    }
    offset = _OFFSET * np.random.default_rng(0).uniform(0.5, 1, len(names))
    for what, function in functions.items():
        for theta in structure.theta + offset, structure.theta - offset:
            try:
                wrong = None if function is None else _wrong_derivative(function, theta)
                reason = None if wrong is None else f"in {names[wrong]} fails a numerical check"
            except TypeError as error:
                reason = f"fails a numerical check ({error})"
            if reason:
                raise ValueError(
                    f"in the term {latent.name!r}: the derivative of {what} {reason}. Derivatives "
                    "are taken by the complex step, so use only analytic functions that accept "
                    "complex numbers (no abs, real, float or math)"
                )


def _fault(latent: Latent, theta: np.ndarray) -> str | None:
    """Return what is wrong with a term's operator alone, if anything."""
    K = latent.structure.K
    values = K(theta)
    if not np.isfinite(values).all():
        return "its operator K is not finite; check its parameters and its mesh"
    try:
        Gram(K.pattern).factorize(values, 1 / latent.structure.h_at(theta))
    except np.linalg.LinAlgError:
        return (
            "its operator K is singular in floating point. Check its matrices and parameters; if "
            "its mesh is far finer than a smooth field's range, give a coarser mesh="
        )
    return None


def _explanation(model: Model, theta: np.ndarray) -> str:
    for latent in model.latents:
        fault = _fault(latent, theta[model.operator_span(latent)])
        if fault:
            return f"in the term {latent.name!r}: {fault}"
    if model.response and not model.response.family.link_function.is_unbounded:
        family = model.response.family
        return (
            f"under the {family.link} link the best fit lies where a mean leaves the range of the "
            f"{family.title} family. Use its default link, under which every mean is valid"
        )
    if model.response and np.ptp(model.problem.offset[model.observed]) > _WIDEST_OFFSET:
        return (
            f"the offset ranges from {model.problem.offset.min():.3g} to "
            f"{model.problem.offset.max():.3g}, on the scale of the link. For an effort, write "
            "offset(log(effort))"
        )
    names = " and ".join(repr(latent.name) for latent in model.latents)
    where = f"in the term{'s' if len(model.latents) > 1 else ''} {names}: " if names else ""
    return (
        f"{where}the model's precision matrix is singular in floating point. The usual cause is a "
        "mesh far finer than a smooth field's range, so give a coarser mesh=; another is repeated "
        "rows with equal responses"
    )


@contextlib.contextmanager
def naming_failures(model: Model, theta: np.ndarray | None = None) -> Iterator[None]:
    """Turn a failure of linear algebra into an error that names the term and the cause.

    The terms are examined at `theta`, by default the parameters as they were specified.
    """
    try:
        yield
    except np.linalg.LinAlgError:
        at = np.concatenate([block.value for block in model.blocks]) if theta is None else theta
        raise ValueError(_explanation(model, at)) from None

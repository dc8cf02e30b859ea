"""From the response, `family=`, `weights=` and `offset=` to what a `Problem` holds of them."""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from _fieldquake.checks import one_of
from _fieldquake.names import suggest
from _fieldquake.text import name_rows
from ngmepy.formula import Expression, Scope
from ngmepy.formula.r.values import as_factor
from ngmepy.model.collinearity import check_full_rank
from ngmepy.model.columns import ColumnLike, as_column
from ngmepy.model.problem import Problem
from ngmepy.noise.families import FAMILIES as NOISES
from ngmepy.noise.families import as_noise, ngme_noise, noise_normal
from ngmepy.responses import (
    Beta,
    Gamma,
    Response,
    binomial,
    delta_gamma,
    nbinom2,
    poisson,
    tweedie,
)
from ngmepy.responses.base import is_fractional

Family: TypeAlias = ngme_noise | Response | delta_gamma

FamilyLike: TypeAlias = str | Family | type[Response] | type[delta_gamma]
"""A family, its name, or R text that calls it."""


def gaussian(link: str = "identity") -> ngme_noise:
    """Return normal measurement noise, under R's name for that family."""
    one_of(link, "link of the Gaussian family", ("identity",))
    return noise_normal()


_CALLS: dict[str, Any] = {
    **{kind.__name__: kind for kind in (poisson, nbinom2, binomial, Gamma, Beta, tweedie)},
    "beta_family": Beta,
    "delta_gamma": delta_gamma,
    "gaussian": gaussian,
    "nbinomial": nbinom2,  # INLA's name, and then mgcv's
    "nb": nbinom2,
    "tw": tweedie,
    "betar": Beta,
}
_LINKS = {link: link for kind in (poisson, binomial) for link in kind.links}
_BY_NAME = {name.lower(): kind for name, kind in _CALLS.items()}

# Families of R whose nearest spelling here would be another model.
_NEAREST = {
    "negative.binomial": 'use "nbinom2", or nbinom2(phi=theta, fix_phi=TRUE) for a known theta',
    "nbinom1": 'use "nbinom2", whose variance grows with the square of the mean',
    "quasipoisson": 'for counts with more variance, use "nbinom2"',
    "lognormal": 'fit log(y) with the default family, or use "Gamma"',
    "delta_lognormal": 'use "delta_gamma"',
    "student": 'use "t"',
    **dict.fromkeys(
        ("quasibinomial", "betabinomial"), 'use "binomial", with a random effect for each row'
    ),
}


class Observations(NamedTuple):
    """The response in each row, NaN where it is missing, and any trials and weights."""

    y: np.ndarray
    trials: np.ndarray | None = None
    weights: np.ndarray | None = None


def read_family(family: FamilyLike, scope: Scope) -> Family:
    """Return the family that the argument of `ngme` stands for."""
    given: Any = _from_text(family, scope) if isinstance(family, str) else family
    if any(given is kind for kind in _CALLS.values()):
        given = given()
    if not isinstance(given, Family):
        raise TypeError(
            'expected a noise or a family, such as noise_nig(), "poisson" or binomial("probit"); '
            f"got {type(given).__name__}"
        )
    return given


def _from_text(text: str, scope: Scope) -> object:
    """Return what a name or a call in R's words stands for."""
    head, bracket, arguments = text.partition("(")
    name = head.strip().rpartition("::")[2]
    if name.lower() in _NEAREST:
        raise ValueError(f"there is no family {name!r}; {_NEAREST[name.lower()]}")
    if bracket and name in _CALLS:  # R lets a link go without quotes
        names = ChainMap(_CALLS, _LINKS, dict(scope.env))
        return Expression(f"{name}({arguments}").evaluate(Scope(None, names, scope.functions))
    if bracket:
        return Expression(text).evaluate(scope)
    if name.lower() in NOISES:
        return as_noise(name)
    if name.lower() not in _BY_NAME:
        raise ValueError(f"unknown family {text!r}; {suggest(name, [*_CALLS, *NOISES])}")
    return _BY_NAME[name.lower()]


def read_observations(
    response: Expression, scope: Scope, family: Family, weights: ColumnLike | None
) -> Observations:
    """Return the response, checked against its family. A row with weight 0 counts as missing."""
    columns = _columns(response, scope, is_binomial=isinstance(family, binomial))
    found = _from_counts(*columns.T) if columns.shape[1] == 2 else Observations(columns[:, 0])
    if weights is not None:
        found = _weighted(found, by_row(weights, "weights", scope, len(columns)), family)
    if np.isnan(found.y).all():
        raise response.error("the response has no observed value")
    if isinstance(family, Response):
        family.check(found.y, np.ones(len(columns)) if found.trials is None else found.trials)
        _check_variation(found.y, family)
    return found


def by_row(value: ColumnLike, name: str, scope: Scope, n_rows: int) -> np.ndarray:
    """Return a finite number for each row, from values, a column's name or R text."""
    if isinstance(value, str) and (scope.data is None or value not in scope.data):
        value = Expression(value).evaluate(scope)
    column = np.asarray(as_column(scope.rows.align(value, name), name, scope.data, n_rows))
    if column.dtype.kind not in "fiub":
        raise ValueError(f"{name} must be numeric")
    _refuse(np.isinf(column), f"{name} is infinite")
    return column.astype(float)


def _refuse(bad: np.ndarray, fault: str) -> None:
    if bad.any():
        raise ValueError(f"{fault} in {name_rows(np.flatnonzero(bad))}")


def _columns(response: Expression, scope: Scope, is_binomial: bool) -> np.ndarray:
    """Return the response as a matrix of one column or, for the binomial family, of two."""
    given = response.evaluate(scope)
    value = np.atleast_1d(given)
    if value.dtype == object and pd.api.types.infer_dtype(value) == "boolean":
        value = np.where(pd.isna(value), np.nan, value).astype(float)  # logicals, some missing
    is_factor = isinstance(given, pd.Categorical) or value.dtype.kind in "OUT"
    if is_binomial and is_factor and value.ndim == 1:
        factor = as_factor(given).remove_unused_categories()
        if len(factor.categories) != 2:
            raise response.error(f"the response has {len(factor.categories)} levels, not two")
        value = np.where(factor.codes < 0, np.nan, factor.codes)  # as in R, the first is failure
    is_pair = value.ndim == 2 and value.shape[1] == 2
    if value.dtype.kind not in "fiub" or not (
        value.size == len(value) or (is_pair and is_binomial)
    ):
        advice = '; cbind(successes, failures) needs family="binomial"' if is_pair else ""
        raise response.error(f"the response must be one column of numbers{advice}")
    columns = value.astype(float).reshape(len(value), 2 if is_pair else 1)
    infinite = np.flatnonzero(np.isinf(columns).any(axis=1))
    if infinite.size:
        raise response.error(f"the response is infinite in {name_rows(infinite)}")
    return columns


def _from_counts(successes: np.ndarray, failures: np.ndarray) -> Observations:
    """Return the proportions and the trials. A row with no trials has no response."""
    for name, counts in ("successes", successes), ("failures", failures):
        _refuse(counts < 0, f"the number of {name} is negative")
        _refuse(is_fractional(counts), f"the number of {name} is not whole")
    trials = np.round(successes + failures)
    tried = trials > 0
    trials = np.where(tried, trials, 1)
    return Observations(np.where(tried, np.round(successes) / trials, np.nan), trials)


def _weighted(found: Observations, weights: np.ndarray, family: Family) -> Observations:
    if isinstance(family, ngme_noise):
        raise ValueError(
            'weights= is for families such as "poisson" and "binomial". For measurements of '
            "unequal precision, let the noise's sigma vary with B_sigma"
        )
    _refuse(weights < 0, "weights is negative")
    y = np.where(weights > 0, found.y, np.nan)
    weights = np.where(weights > 0, weights, 1)
    if isinstance(family, binomial) and found.trials is None:
        has_proportions = ((y > 0) & (y < 1)).any()
        if has_proportions or not is_fractional(weights).any():
            return Observations(y, trials=weights)
    return Observations(y, found.trials, weights)


def _check_variation(y: np.ndarray, family: Response) -> None:
    """Refuse a response that lies on one edge of its range in every row."""
    observed = np.flatnonzero(~np.isnan(y))
    edge = family.edge(y[observed])
    if edge[0] and (edge == edge[0]).all():
        raise ValueError(
            f"the response is {y[observed[0]]:g} in all of {name_rows(observed)}, so its mean has "
            "no finite estimate"
        )


def hurdle_parts(problem: Problem, family: delta_gamma) -> Iterator[Problem]:
    """Yield the problem of presence, and then that of the positive values.

    The second is checked only when it is needed, as a fit of the first names its faults better.
    """
    presence, positive = family.parts()
    is_present, amount = family.split(problem.y)
    _check_variation(is_present, presence)
    no_offset = np.zeros(len(amount))
    yield replace(problem, y=is_present, family=presence, offset=no_offset, uses_offset=False)
    try:
        check_full_rank(problem.X[~np.isnan(amount)], problem.columns)
    except ValueError as error:
        raise ValueError(f"in the rows with a positive response, {error}") from None
    yield replace(problem, y=amount, family=positive)

"""`ngme`: from a formula and data to a fit."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar, overload

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, one_of
from _fieldquake.names import checked_keywords
from _fieldquake.text import listing
from _fieldquake.threads import single_threaded_blas
from ngmepy.api.family import FamilyLike, by_row, hurdle_parts, read_family, read_observations
from ngmepy.api.fit import Fit, HurdleFit
from ngmepy.api.latent_term import PriorLike, formula_scope
from ngmepy.api.reading import read_problem
from ngmepy.compat.shared_sigma import check_shared_sigma
from ngmepy.fit.results import FittedModel, check_fit
from ngmepy.formula import Expression, Scope, parse_formula
from ngmepy.formula.r.scope import Names
from ngmepy.formula.r.tables import _UNLABELLED, Data
from ngmepy.inference import control as settings
from ngmepy.inference.estimators import corrected, estimate
from ngmepy.inference.laplace.separation import SeparationError
from ngmepy.inference.search.start import as_given
from ngmepy.inference.standardised import Estimate
from ngmepy.model.columns import ColumnLike, column_name
from ngmepy.model.model import Model
from ngmepy.model.problem import Problem
from ngmepy.model.system import System
from ngmepy.responses import delta_gamma
from ngmepy.spec import either

Settings = TypeVar("Settings")

_SEED_LIMIT = 2**63  # the seed that a fit keeps for its later draws is a signed 64-bit integer


@overload
def ngme(
    formula: str,
    data: Data | None,
    family: Literal["delta_gamma"] | delta_gamma,
    *args: Any,
    **options: Any,
) -> HurdleFit: ...


@overload
def ngme(
    formula: str, data: Data | None = None, family: FamilyLike = ..., *args: Any, **options: Any
) -> Fit: ...


@checked_keywords
def ngme(
    formula: str,
    data: Data | None = None,
    family: FamilyLike = "normal",
    control_opt: settings.control_opt | None = None,
    control_ngme: settings.control_ngme | None = None,
    group: ColumnLike | None = None,
    replicate: ColumnLike | None = None,
    start: Fit | HurdleFit | None = None,
    moving_window: int = 1,
    debug: bool = False,
    *,
    weights: ColumnLike | None = None,
    offset: ColumnLike | None = None,
    approximation: str = "auto",
    prior_beta: PriorLike | None = None,
    seed: Seed = None,
    env: Names | None = None,
) -> Fit | HurdleFit:
    """Fit a model with the linear predictor eta = X beta + sum_j A_j W_j by maximum likelihood.

    y is eta plus noise, or else a count, proportion or density whose mean has the link eta. A
    Gaussian model is fitted exactly, those other responses by the Laplace approximation, and noise
    that is not normal by Gibbs sampling with stochastic approximation. A warning names any
    parameter that has not converged, lies at a boundary or is barely identified.

    Parameters
    ----------
    formula : str
        R text, such as ``'y ~ x + f(t, model="ar1", noise=noise_nig())'``.
    data : DataFrame or dict, optional
        Rows whose response is missing or masked are left out of the likelihood, and can be
        predicted. Series are matched on their index, wherever they come from.
    family : str, noise or family
        Measurement noise, such as "normal", "nig" or `noise_nig`. Or the law of the response:
        "poisson", "nbinom2", "binomial", "Gamma", "beta", "tweedie" or "delta_gamma", or a call
        such as ``binomial(link="probit")``, which may be R text.
    control_opt, control_ngme : optional
    group : array_like or str, optional
        Each row's field, for bivariate terms and ``which_group``.
    replicate : array_like or str, optional
        Replicates share the parameters and have independent fields.
    start : Fit, optional
        Parameters with the same name start from this fit's estimates.
    moving_window, debug
        Have no meaning here.
    weights : array_like or str, optional
        For those laws, a factor on each row's log density, as in glmmTMB. For a binomial
        proportion, the number of trials. A row with weight 0 is left out.
    offset : array_like or str, optional
        Added to eta in the rows of `data`. New rows do not get it, as in sdmTMB; they do get an
        ``offset()`` in the formula.
    approximation : {"auto", "laplace", "ep"}
        For those laws. "laplace" is that of glmmTMB and sdmTMB, and "ep" the more accurate
        expectation propagation. "auto" is the first, unless the fit has an estimate that
        the second would move by over a third of its standard error.
    prior_beta : prior, optional
        For the fixed effects.
    seed : int or Generator, optional
        Short for ``control_opt(seed=seed)``.
    env : mapping, optional
        Where the formula finds names that are not in `data`; by default the caller's variables,
        modules included. The formula can call any function that it finds there. With ``env={}``
        it has only the model constructors and R's basics, and cannot touch a file.

    Returns
    -------
    Fit or, for a hurdle, HurdleFit
        The estimates with their errors, which can predict, simulate and be saved.

    References
    ----------
    Asar, Ö., Bolin, D., Diggle, P. J. and Wallin, J. (2020). Linear mixed effects models for
    non-Gaussian continuous repeated measurement data. Journal of the Royal Statistical Society,
    Series C 69, 1015-1065.

    Examples
    --------
    >>> from ngmepy import f, simulate
    >>> t = np.arange(2000)
    >>> W = simulate(f(t, model="ar1", rho=0.8), seed=1)[0]
    >>> y = 2 + W + np.random.default_rng(2).normal(0, 0.5, 2000)
    >>> fit = ngme('y ~ 1 + f(t, model = "ar1", name = "ar")', {"y": y, "t": t})
    >>> fit.params.round(1).to_dict()
    {'(Intercept)': 1.9, 'ar.rho': 0.8, 'ar.sigma': 1.0, 'noise.sigma': 0.5}
    """
    control = _as_settings(control_opt, settings.control_opt)
    sampling = _as_settings(control_ngme, settings.control_ngme)
    rng = np.random.default_rng(either(seed=seed, **{"control_opt's seed": control.seed}))
    start = either(start=start, **{"control_opt's start": control.start})
    one_of(approximation, "approximation", ("auto", "laplace", "ep"))

    parsed = parse_formula(formula)
    scope = formula_scope(data, env)
    chosen = read_family(family, scope)
    observations = read_observations(parsed.response, scope, chosen, weights)
    first = chosen.parts()[0] if isinstance(chosen, delta_gamma) else chosen
    problem, effects = read_problem(
        parsed, scope, observations, first, group, replicate, sampling, prior_beta
    )
    if offset is not None:
        added = by_row(offset, "offset", scope, len(problem.y))
        problem = replace(problem, offset=problem.offset + added)
    names = {
        "group": column_name(group, scope.data),
        "replicate": column_name(replicate, scope.data),
    }
    is_labelled = scope.data is not None and _UNLABELLED not in scope.data.attrs

    def fitted(problem: Problem, start: object) -> Fit:
        if approximation == "ep" and not control.estimation:
            problem = replace(problem, approximation="ep")
        model = Model(problem)
        check_shared_sigma(model, control.estimation)
        if approximation != "auto" and not (model.response and model.normal_fields):
            raise ValueError('approximation= is for families such as "binomial", on normal fields')
        if start is not None:
            _start_from(model, check_fit(start))
        if control.estimation:
            with single_threaded_blas(), _naming_levels(scope, formula):
                system = System(model, compress=True)
                found = estimate(system, control, sampling.n_gibbs_samples, rng)
                if approximation != "laplace":
                    model, found = corrected(system, found, always=approximation == "ep")
        else:
            found = Estimate.exactly(as_given(model))
        return Fit(
            formula=formula,
            model=model,
            effects=effects,
            estimate=found,
            column_names={argument: name for argument, name in names.items() if name},
            seed=int(rng.integers(_SEED_LIMIT)),
            n_post_samples=sampling.n_post_samples,
            estimated=control.estimation,
            index=scope.data.index if scope.data is not None and is_labelled else None,
        )

    fit: Fit | HurdleFit
    if isinstance(chosen, delta_gamma):
        starts = start.parts if isinstance(start, HurdleFit) else (start, start)
        fit = HurdleFit(*map(fitted, hurdle_parts(problem, chosen), starts))
    else:
        fit = fitted(problem, start)
    fit.warn()
    return fit


@contextlib.contextmanager
def _naming_levels(scope: Scope, formula: str) -> Iterator[None]:
    """Add to an error of separation the levels of the formula's variables that it covers."""
    try:
        yield
    except SeparationError as error:
        variables = Expression(formula.partition("~")[2]).variables
        levels = _whole_levels(scope.data, variables, error.rows)
        if levels:
            error.args = (f"{error}. These are all the rows with {listing(levels)}",)
        raise


def _whole_levels(
    data: pd.DataFrame | None, variables: Sequence[str], rows: np.ndarray
) -> list[str]:
    """Return the fewest levels of one variable that make up exactly these `rows`, if any do."""
    options = []
    for name in variables:
        if data is not None and name in data:
            levels = data[name].iloc[rows].unique()
            if len(levels) < len(rows) == data[name].isin(levels).sum():
                options.append([f"{name} = {level}" for level in levels])
    return min(options, key=len, default=[])


def _as_settings(given: Settings | Mapping[str, Any] | None, kind: type[Settings]) -> Settings:
    """Return settings of this `kind`, from a dict of their arguments if need be."""
    if given is None:
        return kind()
    if isinstance(given, Mapping):
        return kind(**given)
    if not isinstance(given, kind):
        raise TypeError(f"{kind.__name__} must come from {kind.__name__}(); got {given!r}")
    return given


def _start_from(model: Model, start: FittedModel) -> None:
    """Take the start of each parameter that an earlier fit also has."""
    earlier = dict(zip(start.model.labels, start.theta, strict=True))
    natural = dict(zip(start.model.labels, start.model.natural(start.theta), strict=True))
    shared = [
        (block, model.labels[place])
        for block, place in model.at.items()
        # A bivariate fit may carry its units in hidden, spare parameters.
        if len(block) and (block.spare or not block.hidden)
        if earlier.keys() >= set(model.labels[place])
    ]
    if not shared:
        raise ValueError("start shares no parameter with this model")
    for block, labels in shared:
        held_by_user = np.broadcast_to(block.fixed, len(block)) & block.given
        kept = held_by_user & (not block.spare)
        # One name may have two links, as a random effect's has on other covariates.
        wanted = np.array([natural[label] for label in labels])
        value = block.unconstrained(wanted, np.array([earlier[label] for label in labels]))
        block.value = np.where(kept, block.value, value)
        block.given = True

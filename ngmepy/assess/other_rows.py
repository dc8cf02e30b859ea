"""A fit's model and parameters, on rows that it was not fitted to."""

from dataclasses import replace
from typing import Any

import numpy as np

from ngmepy.fit.results import FittedModel
from ngmepy.formula import Scope, parse_formula
from ngmepy.formula.r.tables import Data, as_frame
from ngmepy.model.model import Model
from ngmepy.model.problem import Problem, Term
from ngmepy.noise.families import ngme_noise
from ngmepy.prediction.newdata import extend, new_noise

_BY_ROW = "map", "group", "subset", "replicate", "A", "by"


def on_rows(fit: FittedModel, data: Data) -> FittedModel:
    """Return `fit` with `data` in place of its own rows, and its parameters taken as known.

    Covariates, maps, groups and replicates are read as `predict` reads them. Meshes that the user
    gave are kept, and default ones are laid out on the new rows.
    """
    frame = as_frame(data)
    assert frame is not None
    old = fit.model.problem
    if old.trials is not None or old.weights is not None:
        raise ValueError("data= is not available for a fit with trials or weights")
    names = [str(latent.name) for latent in fit.model.latents]
    both = extend(fit, None, frame, None, None, names, fixed=True, with_offset=True)
    new = slice(old.n_fitted, None)
    extended = both.problem
    if old.group is not None and extended.group is None:
        raise ValueError("the data lack the column of groups; fit with group= naming a column")
    used, replicate = np.unique(extended.replicate[new], return_inverse=True)
    problem = replace(
        extended,
        y=_response(fit, Scope(frame, fit.functions), len(frame)),
        X=extended.X[new],
        offset=extended.offset[new],
        terms=[_term_on(term, new) for term in extended.terms],
        family=_family(both, old),
        group=_taken(extended.group, new),
        replicate=replicate,
        replicates=[extended.replicates[k] for k in used],
        n_fitted=len(frame),
    )
    model = Model(problem)
    estimate = fit.estimate._replace(theta=_same_parameters(fit, model))
    return replace(fit, model=model, estimate=estimate, estimated=False, index=frame.index)


def _response(fit: FittedModel, scope: Scope, n_rows: int) -> np.ndarray:
    response = parse_formula(fit.formula).response
    y = np.atleast_1d(response.evaluate(scope))
    if y.dtype.kind not in "fiub" or y.size != n_rows or np.isinf(y).any():
        raise response.error("the response must be one finite number in each row of the data")
    return y.astype(float).ravel()


def _taken(values: Any, rows: slice) -> Any:
    if isinstance(values, tuple):
        return tuple(each[rows] for each in values)
    return None if values is None else values[rows]


def _term_on(term: Term, rows: slice) -> Term:
    return replace(term, **{name: _taken(getattr(term, name), rows) for name in _BY_ROW})


def _family(both: Model, old: Problem) -> Any:
    """Return the family on the new rows of `both`, each of which has the noise of its group."""
    if not isinstance(old.family, ngme_noise):
        return old.family
    if old.family.corr_measurement:
        raise ValueError("data= is not available for correlated noise, whose pairs it cannot know")
    if both.measurement.has_gain:
        raise ValueError("data= is not available for a shared sigma that varies")
    noise = new_noise(both)
    bases: dict[str, Any] = {f"B_{role}": noise.basis(each) for role, each in noise.blocks.items()}
    return replace(old.family, V=None, **bases)


def _same_parameters(fit: FittedModel, model: Model) -> np.ndarray:
    """Return the theta of `model` that has the fit's natural values; a link may depend on data."""
    if model.labels != fit.model.labels:
        raise ValueError("on these data the model has other parameters than the fit")
    natural = fit.model.natural(fit.theta)
    parts = [block.unconstrained(natural[at], fit.theta[at]) for block, at in model.at.items()]
    return np.concatenate(parts)

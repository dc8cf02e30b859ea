"""From a formula and its data to a `Problem`."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from _fieldquake.checks import numbers
from ngmepy.api.family import Observations
from ngmepy.api.latent_term import read_term
from ngmepy.formula import FixedEffects, Formula, Scope
from ngmepy.inference.control import control_ngme
from ngmepy.model.collinearity import check_full_rank
from ngmepy.model.columns import ColumnLike, as_column, as_labels, as_levels
from ngmepy.model.correlation_index import compute_index_corr_from_map
from ngmepy.model.maps import read_map
from ngmepy.model.problem import Problem, Term
from ngmepy.model.shorthands import shorthand_terms, without_repeated_lines
from ngmepy.noise.families import ngme_noise
from ngmepy.operators import re
from ngmepy.parameters.priors import Prior
from ngmepy.responses import Response
from ngmepy.spec import either


def read_problem(
    formula: Formula,
    scope: Scope,
    observations: Observations,
    family: ngme_noise | Response,
    group: ColumnLike | None,
    replicate: ColumnLike | None,
    control: control_ngme,
    prior_beta: Prior | Mapping[str, Prior] | None,
) -> tuple[Problem, FixedEffects]:
    """Return the problem that the arguments of `ngme` describe, and how X was encoded."""
    y = observations.y
    n_rows = len(y)
    groups = as_labels(scope.rows.align(group, "group"), "group", scope.data, n_rows)
    codes, replicates = _replicates(replicate, scope, n_rows)

    observed = ~np.isnan(y)
    effects, X = FixedEffects.fit(formula, scope, n_rows, groups, observed)
    effects, X = without_repeated_lines(effects, X, observed)
    check_full_rank(X if observed.all() else X[observed], effects.names)

    terms = [read_term(call, scope, n_rows) for call in formula.latent]
    terms += shorthand_terms(formula, effects, scope, n_rows)
    terms = [replace(term, group=groups) if term.group is None else term for term in terms]
    labelled = [each for each in (groups, *(term.group for term in terms)) if each is not None]
    if isinstance(family, ngme_noise):
        noise = _measurement_noise(family, scope, n_rows)
        family = noise.for_groups(labelled[0] if labelled else None)
    problem = Problem(
        y=y,
        X=X,
        columns=effects.names,
        offset=effects.training_offset(scope, n_rows),
        terms=_with_names(terms),
        family=family,
        group=groups,
        replicate=codes,
        replicates=replicates,
        n_fitted=n_rows,
        beta=_given_effects(either(feff=control.feff, beta_init=control.beta_init), effects.names),
        fix_beta=bool(control.fix_feff or control.fix_beta),
        prior_beta=prior_beta,
        trials=observations.trials,
        weights=observations.weights,
    )
    return problem, effects


def _replicates(
    replicate: ColumnLike | None, scope: Scope, n_rows: int
) -> tuple[np.ndarray, list[str]]:
    """Return each row's replicate, counted from 0, and the label of each replicate."""
    if replicate is None:
        return np.zeros(n_rows, int), ["1"]
    aligned = scope.rows.align(replicate, "replicate")
    return as_levels(as_column(aligned, "replicate", scope.data, n_rows))


def _with_names(terms: list[Term]) -> list[Term]:
    """Give the unnamed terms ngme2's names, field1, field2, ... and effect1, effect2, ..."""
    counts = Counter[str]()
    named: dict[str, Term] = {}
    for term in terms:
        name = term.name
        if name is None:
            kind = "effect" if isinstance(term.model, re) else "field"
            counts[kind] += 1
            name = f"{kind}{counts[kind]}"
        if not isinstance(name, str) or name == "noise":
            raise ValueError(f"a term cannot be named {name!r}")
        if name in named:
            raise ValueError(f"two terms are named {name!r}")
        named[name] = replace(term, name=name)
    return list(named.values())


def _measurement_noise(family: ngme_noise, scope: Scope, n_rows: int) -> ngme_noise:
    noise = _in_row_order(family, scope)
    if not noise.corr_measurement:
        return noise
    index = noise.index_corr
    if index is None:
        index = compute_index_corr_from_map(read_map(noise.map_corr, scope))
    labels = as_labels(index, "index_corr", scope.data, n_rows)
    return replace(noise, index_corr=labels, map_corr=None)


def _in_row_order(noise: ngme_noise, scope: Scope) -> ngme_noise:
    """Align the Series and frames of a noise that was made outside the formula."""
    given = {field.name: getattr(noise, field.name) for field in dataclasses.fields(noise)}
    aligned = {
        name: scope.rows.align(value, name)
        for name, value in given.items()
        if isinstance(value, pd.Series | pd.DataFrame)
    }
    return replace(noise, **aligned) if aligned else noise


def _given_effects(
    feff: ArrayLike | Mapping[str, float] | None, names: list[str]
) -> np.ndarray | None:
    """Return the values of the fixed effects that were given, in order or by name."""
    if feff is None:
        return None
    if isinstance(feff, Mapping | pd.Series):
        by_name = dict(feff.items())
        if all(isinstance(key, str) for key in by_name):
            unmatched = sorted(by_name.keys() ^ set(names))
            if unmatched:
                raise ValueError(
                    f"feff must name the fixed effects {names}; check {unmatched[0]!r}"
                )
            feff = [by_name[name] for name in names]
    values = numbers(feff, "feff")
    if len(values) != len(names):
        raise ValueError(f"feff has {len(values)} values for the fixed effects {names}")
    return values

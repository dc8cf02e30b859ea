"""Giving a fit from a file of version 1 the model that it was estimated with.

Such a file holds the arguments that its model was given. Arguments that have been added since, and
whose defaults mean another model, are set here to the values that give the old one.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ngmepy.inference.standardised import Estimate
from ngmepy.model.model import Model
from ngmepy.model.problem import Problem
from ngmepy.operators.base import Operator, as_operator
from ngmepy.operators.re import of_inverse
from ngmepy.parameters import Block, differentiate

_VERSION_1_ARGUMENTS: dict[str, dict[str, object]] = {
    "rw1": {"pinned": True},
    "rw2": {"pinned": True, "equal_steps": True},
    "var1": {"contraction": True, "common_noise": True},
    "spacetime": {"stationary_init": False},
}


def problem_of_version_1(problem: Problem) -> Problem:
    """Return the problem that a file of version 1 means."""
    terms = [replace(term, model=_as_in_version_1(term.model)) for term in problem.terms]
    return replace(problem, terms=terms)


def estimate_of_version_1(model: Model, estimate: Estimate) -> Estimate:
    """Return the estimate in today's parameters. Those of `re` were a factor of the precision."""
    spans = [at for block, at in model.at.items() if _is_covariance(block)]
    if not spans:
        return estimate

    def converted(theta: np.ndarray) -> np.ndarray:
        theta = theta.copy()
        for at in spans:
            theta[at] = of_inverse(theta[at])
        return theta

    theta, slopes = differentiate(converted, estimate.theta)
    return estimate._replace(
        theta=theta,
        covariance=slopes.T @ estimate.covariance @ slopes,
        trace=np.array([converted(step) for step in estimate.trace]),
    )


def _is_covariance(block: Block) -> bool:
    return block.role != "beta" and block.names[0].split(".")[-1] == "Sigma_11"


def _as_in_version_1(model: Any) -> Operator:
    """Return a model in any of its spellings, with the old defaults in it and in its parts."""
    operator = as_operator(model)
    changes: dict[str, Any] = dict(_VERSION_1_ARGUMENTS.get(type(operator).__name__, {}))
    for factor in "first", "second":
        if hasattr(operator, factor):
            changes[factor] = _as_in_version_1(getattr(operator, factor))
    parts = getattr(operator, "sub_models", None)
    if isinstance(parts, Mapping):
        changes["sub_models"] = {name: _as_in_version_1(part) for name, part in parts.items()}
    return as_operator(operator, **changes)

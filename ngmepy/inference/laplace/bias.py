"""How far the Laplace approximation has moved an estimate."""

from dataclasses import replace

import numpy as np

from ngmepy.inference.laplace.mode import memory_of
from ngmepy.inference.laplace.propagation import Propagation
from ngmepy.inference.standardised import Estimate, fixed_entries
from ngmepy.model.system import System

TOLERATED = 1 / 3
"""The bias, in standard errors, that costs a 95% interval about 1% of its coverage."""

_ROUGHLY = 1e-3  # the mismatch of the sites that leaves the bias good to 0.03 standard errors


def is_biased(system: System, found: Estimate) -> bool:
    """Return whether this is a Laplace fit with more than the `TOLERATED` bias."""
    model = system.model
    if not (model.response and model.latents and model.normal_fields):
        return False
    try:
        return laplace_bias(system, found) > TOLERATED
    except np.linalg.LinAlgError:
        # The two methods disagree widely, unless the edge of a link has spoilt the quadrature.
        return model.response.family.link_function.is_unbounded


def laplace_bias(system: System, found: Estimate) -> float:
    """Return the largest bias of any parameter in a Laplace fit, in its standard errors.

    It is one Newton step from the estimate on the likelihood by expectation propagation.
    """
    score = Propagation(system, replace(memory_of(system)), _ROUGHLY).likelihood(found.theta).score
    score += system.model.log_prior(found.theta)[1]
    errors = np.sqrt(found.covariance.diagonal().clip(0))
    free = ~fixed_entries(system.model) & (errors > 0)
    return float(np.abs((found.covariance @ score)[free] / errors[free]).max(initial=0))

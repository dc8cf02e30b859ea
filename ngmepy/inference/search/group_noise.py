"""The check that one measurement sd serves every group."""

from dataclasses import replace

import numpy as np
from scipy.linalg import helmert
from scipy.special import chdtrc

from ngmepy.inference.exact.likelihood import likelihood, normal_likelihood
from ngmepy.inference.newton import differences
from ngmepy.inference.search.climb import Climb, Objective
from ngmepy.inference.search.start import shape_entries
from ngmepy.inference.standardised import WEAK, Estimate, entries
from ngmepy.inference.units import FEW_ROWS, group_spreads, least_squares, row_groups
from ngmepy.model.model import Model
from ngmepy.model.point import Point
from ngmepy.model.system import System

_MOST_GROUPS = 20  # more are not kinds of measurement, and would make the check slow
_LEVEL = 0.001  # of the test: an unasked warning should rarely be false
_SCREEN = 0.05  # of the score test, which spares most fits that test
_STEP = 1e-4  # in log sd, for a forward difference
_WORTH_SAYING = 1.5  # a smaller ratio of sds changes no answer much, however certain it is
_OTHER_UNITS = 10.0  # groups whose spreads and sds both differ by this factor need no test
_LEAST_START = 0.2  # of a group's spread; from much less, its own sd would not grow
_TOLERANCE = 0.1  # of log-likelihood, beside the 5 or more that the test needs


def unequal_noise(system: System, found: Estimate) -> str | None:
    """Return a note if a measurement sd for each group fits plainly better than the one `found`.

    The test is the likelihood ratio of the Gaussian limit. It is divided by (kurtosis - 1) / 2 of
    the residuals, which keeps its level under heavy tails (Box, 1953).
    """
    model = system.model
    theta = found.theta
    groups = row_groups(model)
    sigma = model.measurement.blocks["sigma"]
    if groups is None or sigma.basis is not None or sigma.fixed or sigma.priors:
        return None
    names, first_rows, codes, counts = np.unique_all(groups[model.observed])
    if not 2 <= len(names) <= _MOST_GROUPS or counts.min() < FEW_ROWS:
        return None
    wider = System(_with_own_sds(model, groups[:, None] == names))
    if model.gaussian and _is_plainly_equal(model, wider, found):
        return None
    if not model.gaussian:
        symmetric = np.where(entries(model, lambda block: block.role == "mu"), 0, theta)
        theta = Climb(_limit(system), symmetric).ascend(_TOLERANCE).theta
    spreads = group_spreads(model, least_squares(model)[1])[first_rows]
    value, sds = _best_sds(model, wider, theta, spreads)
    if _ratio(sds) < _WORTH_SAYING:
        return None
    if min(_ratio(spreads), _ratio(sds)) < _OTHER_UNITS:
        inflation = max((_kurtosis(System(model), theta, codes) - 1) / 2, 1)
        statistic = 2 * (value - _limit(system).value(theta)) / inflation
        if chdtrc(len(names) - 1, max(statistic, 0)) > _LEVEL:
            return None
    listed = ", ".join(f"{sd:.2g} for {name}" for name, sd in zip(names, sds, strict=True))
    family = f"noise_{model.measurement.noise.noise_type}(by_group=True)"
    return f"one measurement sd does not fit all groups (about {listed}); use family={family}"


def _ratio(sizes: np.ndarray) -> float:
    return sizes.max() / sizes.min()


def _limit(system: System) -> Objective:
    """Return the likelihood of a model's Gaussian limit, which a Gaussian model is itself."""
    return Objective(system, None if system.model.gaussian else shape_entries(system.model))


def _kurtosis(system: System, theta: np.ndarray, codes: np.ndarray) -> float:
    """Return the kurtosis of the residuals, each standardised within its group."""
    squares = normal_likelihood(system, Point(system, theta).state)[2][system.data] ** 2
    variances = np.bincount(codes, squares) / np.bincount(codes) + np.finfo(float).tiny
    return float(np.mean((squares / variances[codes]) ** 2))


def _with_own_sds(model: Model, indicators: np.ndarray) -> Model:
    """Return the model with a measurement sd for each group."""
    basis = indicators.astype(float)
    family = replace(
        model.measurement.noise, sigma=None, theta_sigma=None, B_sigma=basis, shared_sigma=False
    )
    return Model(replace(model.problem, family=family))


def _log_sds(model: Model) -> slice:
    return model.at[model.measurement.blocks["sigma"]]


def _widened(model: Model, theta: np.ndarray, log_sds: np.ndarray) -> np.ndarray:
    shared = _log_sds(model)
    return np.concatenate([theta[: shared.start], log_sds, theta[shared.stop :]])


def _is_plainly_equal(model: Model, wider: System, found: Estimate) -> bool:
    """Whether Rao's score test, which needs one gradient a group, sees no difference.

    It says nothing where the shared sd is near 0, as one group's may still be large.
    """
    shared = _log_sds(model)
    own = _log_sds(wider.model)
    if found.relative_error[shared].max() > WEAK:
        return False
    contrasts = helmert(own.stop - own.start)

    def scores(shift: np.ndarray) -> np.ndarray:
        """Return the gradient in the contrasts, and then that in the narrower model."""
        theta = _widened(model, found.theta, found.theta[shared] + shift @ contrasts)
        score = likelihood(wider, theta).score
        narrow = [score[: own.start], [score[own].sum()], score[own.stop :]]
        return np.concatenate([contrasts @ score[own], *narrow])

    k = len(contrasts)
    at_equal = scores(np.zeros(k))
    bends = -differences(scores, np.zeros(k), _STEP, at_equal)
    information = bends[:, :k] - bends[:, k:] @ found.covariance @ bends[:, k:].T
    if np.linalg.eigvalsh(information).min() <= 0:
        return False
    return bool(chdtrc(k, at_equal[:k] @ np.linalg.solve(information, at_equal[:k])) > _SCREEN)


def _best_sds(
    model: Model, wider: System, theta: np.ndarray, spreads: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the maximum near `theta` with a measurement sd for each group, and those sds."""
    own = np.maximum(theta[_log_sds(model)], np.log(_LEAST_START * spreads))
    climb = Climb(_limit(wider), _widened(model, theta, own)).ascend(_TOLERANCE)
    return climb.value, np.exp(climb.theta[_log_sds(wider.model)])

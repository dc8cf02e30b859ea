"""Scoring rules. Each function returns a row for each response, with the `COLUMNS`.

With Y and Y' independent draws of the prediction, E1 = E|Y - y| and E2 = E|Y - Y'|, the CRPS is
E1 - E2 / 2 (Gneiting and Raftery 2007, JASA 102) and the sCRPS is E1 / E2 + log(E2) / 2 (Bolin and
Wallin 2023, Statistical Science 38). LogS is minus the log density at y. Smaller is better.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import erf, logsumexp

SCORES = ["MAE", "MSE", "CRPS", "sCRPS", "LogS"]
COLUMNS = ["y", "mean", "sd", *SCORES]

_RARE = 0.1  # with a smaller share of the draws off an edge, too few of them measure E2


def _scores(
    distance: np.ndarray, E1: np.ndarray, E2: np.ndarray, log_density: np.ndarray | float
) -> list[np.ndarray]:
    scaled = E1 / E2 + np.log(E2) / 2
    return [distance, distance**2, E1 - E2 / 2, scaled, np.zeros(len(E1)) - log_density]


def _mean_distance(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return E|X| for a normal X."""
    z = mean / np.sqrt(2 * variance)
    return mean * erf(z) + np.sqrt(2 * variance / np.pi) * np.exp(-(z**2))


def log_normal(errors: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the log densities of normal errors."""
    return -(np.log(2 * np.pi * variances) + errors**2 / variances) / 2


def mixture_scores(
    y: np.ndarray, errors: np.ndarray, variances: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Score mixtures of normal laws, given with a row for each component.

    `errors` are the responses less the components' means.
    """
    E1 = (weights * _mean_distance(errors, variances)).sum(axis=0)
    E2 = (weights**2 * np.sqrt(4 * variances / np.pi)).sum(axis=0)
    for k in range(1, len(errors)):
        apart = _mean_distance(errors[:k] - errors[k], variances[:k] + variances[k])
        E2 += 2 * weights[k] * (weights[:k] * apart).sum(axis=0)
    error = (weights * errors).sum(axis=0)
    sd = np.sqrt((weights * (variances + (errors - error) ** 2)).sum(axis=0))
    log_density = logsumexp(log_normal(errors, variances), axis=0, b=weights)
    return np.column_stack([y, y - error, sd, *_scores(np.abs(error), E1, E2, log_density)])


def sample_scores(
    y: np.ndarray,
    draws: np.ndarray,
    mean: np.ndarray | None = None,
    log_density: np.ndarray | float = np.nan,
    edges: Sequence[float] = (),
) -> np.ndarray:
    """Score draws, one a column. E2 averages over all pairs, by sorting.

    Where nearly all draws lie at one of the `edges` of the range, as for a rare event, the `mean`
    gives the distance from that edge better than they do.
    """
    n = draws.shape[1]
    if mean is None:
        mean = draws.mean(axis=1)
    E1 = np.abs(draws - y[:, None]).mean(axis=1)
    # The k-th smallest draw is the larger in k pairs, and the smaller in n - 1 - k.
    E2 = np.sort(draws, axis=1) @ (2 * np.arange(n) - n + 1) * 2 / (n * (n - 1))
    for edge in edges:
        is_rare = (draws != edge).mean(axis=1) < _RARE
        missed = is_rare * (np.abs(mean - edge) - np.abs(draws - edge).mean(axis=1))
        E1 += missed * (y == edge)
        E2 += 2 * missed
    scores = _scores(np.abs(y - mean), E1, E2, log_density)
    return np.column_stack([y, mean, draws.std(axis=1, ddof=1), *scores])


def energy_scores(y: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Score vectors `y`, of shape (n, d), by draws of shape (n, d, draws).

    Distances are Euclidean. E2 pairs each draw with the one half the chain away.
    """
    distance = np.linalg.norm(y - draws.mean(axis=2), axis=1)
    E1 = np.linalg.norm(draws - y[:, :, None], axis=1).mean(axis=1)
    others = np.roll(draws, draws.shape[2] // 2, axis=2)
    E2 = np.linalg.norm(draws - others, axis=1).mean(axis=1)
    no_scalars = np.full((len(y), 3), np.nan)
    return np.column_stack([no_scalars, *_scores(distance, E1, E2, np.nan)])

"""Where the pairs of chains stand about a point, and what their scores say."""

from typing import NamedTuple

import numpy as np

from ngmepy.inference.newton import inverse
from ngmepy.inference.sampling.scores import N_CHAINS, Scores
from ngmepy.inference.standardised import Coordinates

PAIRS = N_CHAINS // 2

_LONGEST_FALL = 0.7  # of log sigma within a pair; it keeps a quarter of the variance


class Differences(NamedTuple):
    """What some pairs found, with a row for each.

    Attributes
    ----------
    scores : ndarray
        The mean of its two scores.
    offsets : ndarray
        How far its centre is from the point, which a bound may have caused.
    steps, falls : ndarray
        Half the distance between its chains, and half the fall in the score.
    """

    scores: np.ndarray
    offsets: np.ndarray
    steps: np.ndarray
    falls: np.ndarray


def box_cox_powers(information: np.ndarray, coordinates: Coordinates) -> np.ndarray:
    """Return for each coordinate x the c for which the log-likelihood is quadratic in exp(c x).

    A measurement variance is a share f of the variance of n residuals, so the error of log sigma is
    1 / (f sqrt(2 n)). The third derivative then vanishes at c = 2 - 8 f / 3. For the other
    coordinates no such n is known, and c is 0.
    """
    model = coordinates.model
    sigma = model.measurement.blocks.get("sigma")
    is_measurement = np.array([block is sigma for block in coordinates.owners])
    shares = 1 / np.sqrt(2 * len(model.observed) * inverse(information).diagonal())
    return np.where(is_measurement & (coordinates.is_scale > 0), (2 - 8 * shares / 3).clip(0), 0.0)


def _within(moves: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return each move backward and forward. A pair slides along its move to clear the bounds."""

    def overshoot(moves: np.ndarray) -> np.ndarray:
        """Return the share of each move that lies beyond the bounds."""
        beyond = moves - moves.clip(low, high)
        return np.divide(beyond, moves, out=np.zeros_like(moves), where=moves != 0).max(axis=1)

    slides = overshoot(-moves) - overshoot(moves)
    return ((slides[:, None] + [-1, 1])[..., None] * moves[:, None]).clip(low, high)


def run_pairs(
    scores: Scores,
    x: np.ndarray,
    moves: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    guide: np.ndarray,
    effort: tuple[int, int, np.random.Generator],
) -> Differences:
    """Run a pair on either side of `x` for each row of `moves`, given a `guide` to the information.

    The moves are straight in (exp(c dx) - 1) / c, for the c of `box_cox_powers`, where a pair has
    least bias. `effort` holds the last arguments of `Scores.between`.
    """
    powers = box_cox_powers(guide, scores.coordinates)
    bent = powers > 0
    c = powers[bent]
    inside = x.clip(*bounds)
    low, high = bounds - inside
    low[bent] = np.expm1(c * low[bent].clip(-_LONGEST_FALL)) / c
    sides = _within(moves, low, high)
    ends = inside + sides
    ends[..., bent] = inside[bent] + np.log1p(c * sides[..., bent]) / c
    batches = np.split(ends, len(moves) // PAIRS)
    found = np.vstack([scores.between(batch, *effort) for batch in batches]) / (1 + powers * sides)

    steps = (sides[:, 1] - sides[:, 0]) / 2
    # Back in x, the chain rule takes c times the score off the information.
    falls = (found[:, 0] - found[:, 1]) / 2 - steps * powers * found.mean(axis=(0, 1))
    return Differences(found.mean(axis=1), sides.mean(axis=1) + inside - x, steps, falls)

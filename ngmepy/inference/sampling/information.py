"""The observed information of a non-Gaussian model, from differences of the mean score.

Pairs of chains stand on either side of a point, along axes that the information known so far makes
uncorrelated. The difference of a pair's scores measures the information along its axis, and their
mean the score at the point. So the same sweeps give both.
"""

from typing import NamedTuple

import numpy as np

from ngmepy.inference.newton import inverse, inverse_among
from ngmepy.inference.sampling.pairs import PAIRS, run_pairs
from ngmepy.inference.sampling.scores import Scores
from ngmepy.inference.standardised import UNIDENTIFIED, WEAK, Coordinates

RIDGE = 1 / UNIDENTIFIED**2
"""Curvature added to steps and to error checks, so that flat directions stay in bounds."""

# A pair stands sqrt(_BEND * error) from the point, both in large steps. The bias of its mean grows
# as the square of that, and so is the same share of every standard error.
_BEND = 0.3
_LONGEST_SHIFT = 0.5  # large steps, beyond which a difference no longer tells the curvature
_MOST_ERRORS = 1.5  # and the same in standard errors, which binds for the sharpest axes
_FULL_NOISE = 0.3  # of a sweep's score; with more, shorter shifts would lengthen the fit
_LEAST_SHARE = 0.1  # of them; it leaves a hundredth of the bias
_MARGIN = 0.2  # standard errors from a bound; it costs a maximum there little, and is then crossed
_EFFECT_SHIFT = 0.5  # standard errors; the likelihood of an effect with few rows bends sooner
_FEW_EFFECTS = 2  # axes of the fixed effects that can stand for the others in a quick measurement


class Measurement(NamedTuple):
    """What the chains found about the point `x`.

    Attributes
    ----------
    x : ndarray
    scores : ndarray
        A row for each pair of chains.
    sweeps : float
        The independent sweeps behind each row.
    information : ndarray
    information_sweeps : int
        Those behind each axis of it, or 0 if it was not measured.
    is_complete : bool
        Whether every axis was.
    steps, falls : ndarray
        In rows, half the distance between the chains of each pair, and half the fall in the score.
    """

    x: np.ndarray
    scores: np.ndarray
    sweeps: float
    information: np.ndarray
    information_sweeps: int
    is_complete: bool
    steps: np.ndarray
    falls: np.ndarray


def tempered(information: np.ndarray) -> np.ndarray:
    """Return `information` with so much added that no standard error is a weak parameter's."""
    return information + np.eye(len(information)) / WEAK**2


def inner_bounds(
    information: np.ndarray, coordinates: Coordinates, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of where chains may stand. The score is far noisier right at a limit."""
    low, high = coordinates.bounds(x)
    errors = np.sqrt(inverse(tempered(information)).diagonal())
    margin = np.minimum(_MARGIN * errors, (high - low) / 2)
    return low + margin, high - margin


def conjugate_axes(information: np.ndarray, coordinates: Coordinates, x: np.ndarray) -> np.ndarray:
    """Return in columns steps of one standard error that are uncorrelated.

    The first each move a coordinate that is near its bound at `x`, and carry the rest along. The
    next move the operators. The next leave the operators alone, whose derivatives are costly. The
    last move only the fixed effects.
    """
    model = coordinates.model
    of_operators = [block for latent in model.latents for block in latent.structure.blocks]
    is_operator = np.array([block in of_operators for block in coordinates.owners], bool)
    low, high = inner_bounds(information, coordinates, x)
    information = tempered(information)
    room = np.minimum(x - low, high - x)
    errors = np.sqrt(inverse(information).diagonal())
    is_near = room < np.minimum(_MOST_ERRORS * errors, _LONGEST_SHIFT)
    alone = np.eye(len(x), dtype=bool)[is_near]
    groups = [*alone, is_operator, ~coordinates.is_effect, coordinates.is_effect]
    moving = np.ones(len(x), bool)
    parts = []
    for group in groups:
        leading = group & moving
        covariance = inverse_among(moving, information)
        values, vectors = np.linalg.eigh(covariance[np.ix_(leading, leading)])
        parts.append((covariance[:, leading] @ vectors / np.sqrt(values))[:, ::-1])
        moving &= ~leading
    return np.hstack(parts)


def measure_score(
    scores: Scores, x: np.ndarray, burn_in: int, sweeps: int, rng: np.random.Generator
) -> Measurement:
    """Measure the score alone, with independent chains, which halves its variance."""
    found = scores.at(x, burn_in, sweeps, rng).reshape(PAIRS, 2, -1).mean(axis=1)
    none = np.zeros((0, len(x)))
    return Measurement(x, found, 2 * sweeps, none, 0, False, none, none)


def measure(
    scores: Scores,
    x: np.ndarray,
    guide: np.ndarray,
    burn_in: int,
    sweeps: int,
    rng: np.random.Generator,
    *,
    quick: bool = False,
    noise: float = np.inf,
) -> Measurement:
    """Measure the score and the information at `x`, given a rough `guide` to the latter.

    If `quick`, only a few axes of the fixed effects are measured, and the others follow those.
    `noise` is that of one sweep's score, in standard errors. The less it is, the closer the pairs.
    """
    axes = conjugate_axes(guide, scores.coordinates, x)
    lengths = np.linalg.norm(axes, axis=0)
    n_others = int((~scores.coordinates.is_effect).sum())
    wanted = min(n_others + _FEW_EFFECTS, len(x)) if quick else len(x)
    wanted = min(wanted + -wanted % PAIRS, len(x))
    # Pairs that are left over repeat the longest axes, whose differences have the most noise.
    chosen = np.append(range(wanted), np.resize(np.argsort(-lengths[:wanted]), -wanted % PAIRS))
    shifts = np.minimum(np.sqrt(_BEND * lengths), _LONGEST_SHIFT) / lengths  # in standard errors
    shifts = shifts.clip(max=_MOST_ERRORS)
    # A difference has a bias as the square of its shift, so it is no longer than its noise needs.
    shifts *= np.clip(noise / _FULL_NOISE, _LEAST_SHARE, 1)
    if not quick:  # on the way, a longer one smooths over the wiggles of such a likelihood
        shifts[n_others:] = shifts[n_others:].clip(max=_EFFECT_SHIFT)
    moves = (axes * shifts).T[chosen]
    bounds = inner_bounds(guide, scores.coordinates, x)
    found = run_pairs(scores, x, moves, bounds, guide, (burn_in, sweeps, rng))
    steps, falls = found.steps, found.falls
    axes[:, :wanted] = steps[:wanted].T / shifts[:wanted]
    batches = len(chosen) // PAIRS

    # In the frame of the axes, each entry is measured along two of them.
    totals = np.zeros((len(x), len(x)))
    np.add.at(totals, chosen, falls @ axes)
    weights = np.bincount(chosen, minlength=len(x)) * shifts
    both = weights + weights[:, None]
    framed = np.divide(totals + totals.T, both, out=np.zeros_like(both), where=both > 0)
    skipped = np.flatnonzero(weights == 0)
    if len(skipped):
        framed[skipped, skipped] = framed.diagonal()[n_others : skipped[0]].mean()
    back = np.linalg.inv(axes)
    information = back.T @ framed @ back
    at_centre = found.scores + found.offsets @ information
    means = at_centre.reshape(batches, PAIRS, -1).mean(axis=0)
    is_complete = not len(skipped)
    behind = sweeps * batches
    return Measurement(x, means, behind, information, sweeps, is_complete, steps, falls)

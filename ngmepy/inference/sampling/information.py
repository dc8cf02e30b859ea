"""The observed information of a non-Gaussian model, from differences of the mean score.

Pairs of chains stand on either side of a point, along axes that the information known so far makes
uncorrelated. The difference of a pair's scores measures the information along its axis, and their
mean the score at the point. So the same sweeps give both.
"""

from typing import NamedTuple

import numpy as np

from ngmepy.inference.newton import inverse_among
from ngmepy.inference.sampling.scores import N_CHAINS, Scores
from ngmepy.inference.standardised import Coordinates

PAIRS = N_CHAINS // 2

RIDGE = 0.02
"""Curvature added to steps and to error checks, so that flat directions stay in bounds."""

# A difference has less noise the longer it is. Its bias in the score, in standard errors, is of the
# order of its length in large steps times its length in standard errors.
_BEND = 0.1
# A long one also leaves a curved ridge, the sooner the narrower that is.
_LONGEST_SHIFTS = 0.15, 0.35  # in large steps
_RIDGE_WIDTHS = 6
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
    """

    x: np.ndarray
    scores: np.ndarray
    sweeps: float
    information: np.ndarray
    information_sweeps: int
    is_complete: bool


def conjugate_axes(information: np.ndarray, coordinates: Coordinates) -> np.ndarray:
    """Return in columns steps of one standard error that are uncorrelated.

    The first move the operators, and carry the rest along. The next leave the operators alone,
    whose derivatives are costly. The last move only the fixed effects.
    """
    model = coordinates.model
    of_operators = [block for latent in model.latents for block in latent.structure.blocks]
    is_operator = np.array([block in of_operators for block in coordinates.owners], bool)
    moving = np.ones(len(information), bool)
    parts = []
    for leading in is_operator, ~is_operator & ~coordinates.is_effect, coordinates.is_effect:
        covariance = inverse_among(moving, information + RIDGE * np.eye(len(moving)))
        values, vectors = np.linalg.eigh(covariance[np.ix_(leading, leading)])
        parts.append((covariance[:, leading] @ vectors / np.sqrt(values))[:, ::-1])
        moving &= ~leading
    return np.hstack(parts)


def measure_score(
    scores: Scores, x: np.ndarray, burn_in: int, sweeps: int, rng: np.random.Generator
) -> Measurement:
    """Measure the score alone, with independent chains, which halves its variance."""
    found = scores.at(x, burn_in, sweeps, rng).reshape(PAIRS, 2, -1).mean(axis=1)
    return Measurement(x, found, 2 * sweeps, np.zeros((0, 0)), 0, False)


def measure(
    scores: Scores,
    x: np.ndarray,
    guide: np.ndarray,
    burn_in: int,
    sweeps: int,
    rng: np.random.Generator,
    *,
    quick: bool = False,
) -> Measurement:
    """Measure the score and the information at `x`, given a rough `guide` to the latter.

    If `quick`, only a few axes of the fixed effects are measured, and the others follow those.
    """
    axes = conjugate_axes(guide, scores.coordinates)
    lengths = np.linalg.norm(axes, axis=0)
    n_others = int((~scores.coordinates.is_effect).sum())
    wanted = min(n_others + _FEW_EFFECTS, len(x)) if quick else len(x)
    wanted = min(wanted + -wanted % PAIRS, len(x))
    # Pairs that are left over repeat the longest axes, whose differences have the most noise.
    chosen = np.append(range(wanted), np.resize(np.argsort(-lengths[:wanted]), -wanted % PAIRS))
    longest = np.clip(_RIDGE_WIDTHS * lengths.min(), *_LONGEST_SHIFTS)
    shifts = np.minimum(np.sqrt(_BEND * lengths), longest) / lengths  # in standard errors
    if not quick:  # on the way, a longer one smooths over the wiggles of such a likelihood
        shifts[n_others:] = shifts[n_others:].clip(max=_EFFECT_SHIFT)
    steps = (axes * shifts).T[chosen]
    ends = np.stack([x - steps, x + steps], axis=1)
    batches = np.split(ends, len(chosen) // PAIRS)
    found = np.array([scores.between(batch, burn_in, sweeps, rng) for batch in batches])

    # In the frame of the axes, each entry is measured along two of them.
    falls = (found[:, :, 0] - found[:, :, 1]).reshape(len(chosen), -1) @ axes / 2
    totals = np.zeros((len(x), len(x)))
    np.add.at(totals, chosen, falls)
    weights = np.bincount(chosen, minlength=len(x)) * shifts
    both = weights + weights[:, None]
    framed = np.divide(totals + totals.T, both, out=np.zeros_like(both), where=both > 0)
    skipped = np.flatnonzero(weights == 0)
    if len(skipped):
        framed[skipped, skipped] = framed.diagonal()[n_others : skipped[0]].mean()
    back = np.linalg.inv(axes)
    means = found.mean(axis=(0, 2))
    information = back.T @ framed @ back
    return Measurement(x, means, sweeps * len(batches), information, sweeps, not len(skipped))

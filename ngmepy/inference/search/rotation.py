"""The start of a bivariate model's rotation, which only the shape of its noise can tell."""

import numpy as np

from ngmepy.inference.bivariate import noise_mixings
from ngmepy.inference.exact.likelihood import normal_likelihood
from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.model.point import Point
from ngmepy.model.system import System
from ngmepy.parameters import Block

_N_ANGLES = 16  # steps of 6 degrees, well within the hill of the best one
_ANGLES = ((np.arange(_N_ANGLES) + 0.5) / _N_ANGLES - 0.5) * np.pi / 2

# The weights of Hyvarinen (1998), New approximations of differential entropy.
_ODD_WEIGHT = 36 / (8 * np.sqrt(3) - 9)
_EVEN_WEIGHT = 24 / (16 * np.sqrt(3) - 27)


def free_angle(latent: Latent) -> Block | None:
    """Return the rotation of a term, if it has one that is estimated."""
    angles = (block for block in latent.blocks if block.role == "angle" and not block.fixed)
    return next(angles, None)


def turned(model: Model, latent: Latent, theta: np.ndarray, turn: float) -> np.ndarray | None:
    """Return the Gaussian model `theta` with a term's noises turned, or None if it cannot be."""
    angle = free_angle(latent)
    assert angle is not None
    mixing = next((each for each in noise_mixings(model) if each.angle is angle), None)
    other = theta.copy() if mixing is None else mixing.unit_free(theta)
    other[model.at[angle]] += turn
    if mixing is None or mixing.is_free(theta, np.zeros(len(theta), bool)):
        return other
    return mixing.with_scales(other, theta[mixing.scales_at])


def negentropy(sample: np.ndarray) -> float:
    """Return Hyvarinen's approximation of how far a sample is from normal."""
    z = (sample - sample.mean()) / (sample.std() or 1.0)
    bell = np.exp(-(z**2) / 2)
    return _ODD_WEIGHT * np.mean(z * bell) ** 2 + _EVEN_WEIGHT * (bell.mean() - np.sqrt(0.5)) ** 2


def _can_turn(latent: Latent, keep_given: bool) -> bool:
    """Whether a term's rotation can be tried at other angles, with the same Gaussian model."""
    angle = free_angle(latent)
    if angle is None or latent.noises[0].noise.single_V:
        return False
    moved = [angle]
    if not latent.structure.own_scale:
        moved += [block for block in latent.blocks if block.role in ("dependence", "sigma")]
    if keep_given and any(block.given for block in moved):
        return False
    return not any(not block.free.all() or block.basis is not None for block in moved)


def best_rotations(system: System, theta: np.ndarray, keep_given: bool = False) -> np.ndarray:
    """Turn each free rotation to where the two estimated noises are least normal.

    This is independent component analysis. The likelihood can have several maxima in the rotation.
    With `keep_given`, a term is left alone if that would change a value that the user gave.
    """
    model = system.model
    for latent, own in zip(model.latents, model.columns, strict=True):
        if not _can_turn(latent, keep_given):
            continue
        turns = (turned(model, latent, theta, angle) for angle in _ANGLES)
        options = [option for option in turns if option is not None] or [theta]
        contrasts = []
        for option in options:
            noise = normal_likelihood(system, Point(system, option).state)[2][own]
            contrasts.append(sum(negentropy(noise[latent.structure.field_of == k]) for k in (0, 1)))
        theta = options[np.argmax(contrasts)]
    return theta

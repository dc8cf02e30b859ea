"""The one representative, among equivalent modes, of a bivariate model's rotation."""

import numpy as np

from ngmepy.inference.search.rotation import free_angle
from ngmepy.inference.standardised import Estimate
from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.parameters import Block


def _alike(one: Block, other: Block) -> bool:
    """Whether two blocks can trade values and leave the model as it is."""
    if one.priors or other.priors or not np.array_equal(one.free, other.free):
        return False
    if not one.free.all() and not np.array_equal(one.value, other.value):
        return False
    if one.basis is None or other.basis is None:
        return one.basis is other.basis
    return np.array_equal(one.basis, other.basis)


def exchangeable(latent: Latent) -> bool:
    """Return whether a term's two noises can trade places and leave the model as it is."""
    first = latent.noises[0]
    second = latent.noises[-1]
    if first.noise.noise_type != second.noise.noise_type or not np.allclose(first.h, second.h):
        return False
    if first is second:  # a quarter turn negates one mu, and one noise has only one
        return "mu" not in first.blocks
    return all(map(_alike, first.blocks.values(), second.blocks.values()))


def _period(latent: Latent) -> int:
    """Return the least number of quarter turns that a change of the noises can undo."""
    skews = [rows.blocks["mu"] for rows in latent.noises if "mu" in rows.blocks]
    if any(mu.priors or (not mu.free.all() and mu.value.any()) for mu in skews):
        return 4
    return 1 if exchangeable(latent) else 2


def _turn_back(model: Model, latent: Latent, quarters: int, relabel: np.ndarray) -> None:
    """Put into the matrix `relabel` the change of the noises that goes with turning back."""
    if quarters % 4 >= 2:
        for rows in latent.noises:
            if "mu" in rows.blocks:
                relabel[model.at[rows.blocks["mu"]]] *= -1
    if quarters % 2:
        for role, block in latent.noises[0].blocks.items():
            first = model.at[block]
            second = model.at[latent.noises[-1].blocks[role]]
            moved = relabel[first] * (-1 if role == "mu" else 1)
            relabel[first] = relabel[second]
            relabel[second] = moved


def fold_rotations(model: Model, estimate: Estimate) -> Estimate:
    """Turn each rotation into [-pi/4, pi/4], or into [-pi/2, pi/2] if its noises differ in kind.

    A quarter turn back makes the noises (mu_2, sigma_2, nu_2) and (-mu_1, sigma_1, nu_1); a half
    turn negates both mu.
    """
    relabel = np.eye(len(estimate.theta))
    shift = np.zeros(len(estimate.theta))
    for latent in model.latents:
        angle = free_angle(latent)
        if angle is None or angle.priors:
            continue
        at = model.at[angle].start
        period = _period(latent)
        quarters = period * round(estimate.theta[at] / (period * np.pi / 2))
        shift[at] = -quarters * np.pi / 2
        _turn_back(model, latent, quarters, relabel)
    source = np.abs(relabel).argmax(axis=1)
    return estimate._replace(
        theta=relabel @ estimate.theta + shift,
        covariance=relabel @ estimate.covariance @ relabel.T,
        trace=estimate.trace @ relabel.T + shift,
        unsettled=estimate.unsettled[source],
        relative_error=estimate.relative_error[source],
        mc_error=estimate.mc_error[source],
        se_error=None if estimate.se_error is None else estimate.se_error[source],
    )

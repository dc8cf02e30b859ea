"""The whole estimation: start, climb, and fold equivalent modes together."""

from collections.abc import Collection

import numpy as np

from _fieldquake.progress import progress
from ngmepy.inference.control import control_opt
from ngmepy.inference.coordinates import Coordinates, Estimate
from ngmepy.inference.gaussian import likelihood, maximize
from ngmepy.inference.start import NOISE_SHARES, Start, guess, least_squares, skewness_units
from ngmepy.inference.stochastic import StochasticFit
from ngmepy.inference.symmetry import fold_rotations
from ngmepy.model.model import Model
from ngmepy.model.system import System
from ngmepy.parameters import Block

VAGUE = 1.0
"""A standard error above this many large steps (a factor e for a scale) marks a weak parameter."""


def _check_data(model: Model) -> None:
    y, residuals = model.problem.y[model.observed], least_squares(model)[1]
    constant = len(y) > 1 and np.ptp(y) == 0
    if constant or np.abs(residuals).max() <= 1e-13 * np.abs(y).max():
        cause = "is constant" if constant else "is an exact function of the fixed effects"
        raise ValueError(f"the response {cause}, so there is no variation left to model")


def _ranked_starts(system: System) -> list[Start]:
    """Return the distinct starts, the most likely first."""
    ranked: list[tuple[float, Start]] = []
    for k in range(len(NOISE_SHARES)):
        start = guess(system.model, k)
        if not any(np.array_equal(start.theta, other.theta) for _, other in ranked):
            try:
                ranked.append(
                    (likelihood(system, start.theta, _profile(system.model, start)).value, start)
                )
            except np.linalg.LinAlgError:
                continue
    if not ranked:
        raise ValueError("the model's precision matrix is singular at its starting values")
    return [start for _, start in sorted(ranked, key=lambda pair: -pair[0])]


def _profile(model: Model, start: Start) -> np.ndarray:
    """Return the directions in which least squares can fit the fixed effects."""
    chosen = Coordinates(
        model, start.theta, start.units, lambda b: b is model.beta and not b.priors
    )
    return chosen.matrix[model.at[model.beta]]


def _fit_gaussian(system: System, starts: list[Start]) -> Estimate:
    model, best = system.model, None
    for start in starts:
        coordinates = Coordinates(
            model, start.theta, start.units, lambda b: b is not model.beta or bool(b.priors)
        )
        found = maximize(system, coordinates, _profile(model, start), model.log_prior)
        agrees = best is not None and abs(found.value - best.value) < 1e-3
        best = found if best is None or found.value > best.value + 1e-3 else best
        # A sharp maximum is trusted. A flat one may be a plateau, so try another start.
        if agrees or (best.estimate.vagueness.max() < VAGUE and not best.estimate.unsettled.any()):
            break
    assert best is not None
    return best.estimate


def _gaussian_start(system: System, start: Start, released: Collection[Block] = ()) -> Start:
    """Fit the Gaussian limit roughly, keeping each scale away from 0, where sampling stalls."""
    model = system.model

    def moves(block: Block) -> bool:
        return not block.given and block.role not in ("beta", "mu", "nu", "sigma_normal")

    coordinates = Coordinates(model, start.theta, start.units, moves, released)
    stiffness = np.array([4.0 if np.any(block.shift) else 1.0 for block in coordinates.owners])
    to_x = np.linalg.pinv(coordinates.matrix)

    def penalty(theta: np.ndarray) -> tuple[float, np.ndarray]:
        x = to_x @ (theta - start.theta)
        return -(stiffness @ x**2) / 2, -(stiffness * x) @ to_x

    profile = _profile(model, start)[:, : 0 if model.beta.given else None]
    theta = maximize(system, coordinates, profile, penalty, exact=False).estimate.theta
    return start._replace(theta=theta, units=start.units | skewness_units(model, theta))


def estimate(
    system: System, control: control_opt, sweeps: int, rng: np.random.Generator
) -> Estimate:
    """Return the maximum likelihood estimate or, with priors, the posterior mode."""
    model = system.model
    _check_data(model)
    starts = _ranked_starts(system)
    if model.gaussian:
        return _fit_gaussian(system, starts)
    start = _gaussian_start(system, starts[0])
    # At a given angle, rho can carry only so much of field 1 into field 2. Where a held angle
    # leaves it near that limit, let the Gaussian fit choose the angle to hold.
    cramped = [
        block for block in model.blocks if block.moot and abs(start.theta[model.at[block].stop]) > 2
    ]
    start = _gaussian_start(system, starts[0], cramped) if cramped else start
    coordinates = Coordinates(model, start.theta, start.units)
    if not coordinates.size:
        return Estimate.exactly(start.theta)
    with progress(desc="ngme", unit=" iterations") as bar:
        fit = StochasticFit(system, coordinates, control, rng, bar)
        fit.search(sweeps)
        return fold_rotations(model, fit.average())

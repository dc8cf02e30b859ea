"""The free parameters, standardised so that the optimisers need not know their units."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ngmepy.model.model import Model
from ngmepy.parameters import Block


class Coordinates:
    """theta = origin + matrix x, where a change of 1 in any x is a large step.

    Parameters
    ----------
    model : Model
    origin : ndarray
    units : dict
        The size of a large step, for blocks where the data set it.
    chosen : callable, optional
        Which blocks may move. Fixed parameters never do, and tied ones follow their leaders.
    """

    def __init__(
        self,
        model: Model,
        origin: np.ndarray,
        units: Mapping[Block, Any],
        chosen: Callable[[Block], bool] = lambda block: True,
    ) -> None:
        self.origin, self.owners, columns = origin, list[Block](), [np.zeros((len(origin), 0))]
        for block, at in model.at.items():
            free = ~np.broadcast_to(block.fixed, len(block))
            if block.tie or not free.any() or not chosen(block):
                continue
            part = np.diag(np.broadcast_to(units.get(block, block.unit), len(block)))[:, free]
            if block.basis is not None:
                R = np.linalg.qr(block.basis / np.sqrt(len(block.basis)), mode="r")
                if len(R) < len(block) or (abs(R.diagonal()) <= 1e-12 * abs(R).max(axis=0)).any():
                    raise ValueError(f"the basis of {model.labels[at.start]} lacks full rank")
                part = np.linalg.solve(R * np.sign(R.diagonal())[:, None], part)
            columns.append(np.zeros((len(origin), free.sum())))
            for each in model.blocks:
                if block in (each, each.tie):
                    columns[-1][model.at[each]] = part
            self.owners += [block] * free.sum()
        self.matrix, self.size = np.hstack(columns), len(self.owners)
        self.reach = np.array([block.reach for block in self.owners])

    def theta(self, x: np.ndarray) -> np.ndarray:
        """Return the parameters at `x`, or at each of its rows."""
        return self.origin + x @ self.matrix.T

    def clip(self, x: np.ndarray) -> np.ndarray:
        """Return the nearest x within the bounds."""
        return np.clip(x, -self.reach, self.reach)

    def blocked(self, x: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return which coordinates the score presses against their bounds."""
        return (np.abs(x) >= self.reach - 1e-9) & (x * score > 0)


class Estimate(NamedTuple):
    """What an optimiser found.

    Attributes
    ----------
    theta, covariance : ndarray
        The unconstrained estimate and the inverse of the observed information.
    trace : ndarray
        theta at each iteration.
    unsettled : ndarray
        Which entries of theta have not converged.
    vagueness : ndarray
        Each standard error in units of a large step; infinite at a bound.
    mc_error : ndarray
        Each Monte Carlo error in standard errors.
    """

    theta: np.ndarray
    covariance: np.ndarray
    trace: np.ndarray
    unsettled: np.ndarray
    vagueness: np.ndarray
    mc_error: np.ndarray

    @classmethod
    def exactly(cls, theta: np.ndarray) -> "Estimate":
        """Return parameters that were given, not estimated."""
        zeros = np.zeros(len(theta))
        return cls(theta, np.diag(zeros), theta[None], zeros > 0, zeros, zeros)


def vagueness(coordinates: Coordinates, x: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return `Estimate.vagueness`, given the `covariance` of `x`."""
    by_x = np.where(np.abs(x) >= coordinates.reach - 1e-6, 1e300, np.sqrt(covariance.diagonal()))
    return ((coordinates.matrix != 0) * by_x).max(axis=1, initial=0)

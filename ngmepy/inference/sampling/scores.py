"""Monte Carlo estimates of the score, from any chains that can give them."""

from typing import Any, Protocol

import numpy as np

from ngmepy.inference.standardised import Coordinates

N_CHAINS = 16


class Chains(Protocol):
    """`N_CHAINS` Markov chains on what a model does not observe.

    Their methods raise `numpy.linalg.LinAlgError` if floating point fails, and then leave the state
    as it was.

    Attributes
    ----------
    state
        A copy of where they stand, which can be assigned to return there.
    """

    state: Any

    def scores(
        self, thetas: np.ndarray, burn_in: int, sweeps: int, paired: bool, rng: np.random.Generator
    ) -> np.ndarray:
        """Return in rows each chain's mean score over `sweeps`, at its own row of `thetas`.

        If `paired`, each odd chain takes the state of the one before, and shares its random
        numbers.
        """

    def log_likelihood(
        self, theta: np.ndarray, sweeps: int | None, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Return the log-likelihood and its Monte Carlo error.

        It takes about `sweeps` over all the chains, or by default as many as its error calls for.
        """


class Scores:
    """The scores of some chains in standardised coordinates, with that of any prior."""

    def __init__(self, chains: Chains, coordinates: Coordinates) -> None:
        self.chains = chains
        self.coordinates = coordinates

    def at(self, x: np.ndarray, burn_in: int, sweeps: int, rng: np.random.Generator) -> np.ndarray:
        """Return in rows the scores of independent chains at `x`."""
        return self._run(x[None], burn_in, sweeps, rng)

    def between(
        self, ends: np.ndarray, burn_in: int, sweeps: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the scores at pairs of points, of shape (N_CHAINS / 2, 2, parameters).

        The two chains of a pair share their random numbers, so their difference has little noise.
        """
        return self._run(ends.reshape(N_CHAINS, -1), burn_in, sweeps, rng).reshape(ends.shape)

    def _run(
        self, points: np.ndarray, burn_in: int, sweeps: int, rng: np.random.Generator
    ) -> np.ndarray:
        coordinates = self.coordinates
        thetas, jacobians = map(
            np.array, zip(*map(coordinates.theta_and_jacobian, points), strict=True)
        )
        for_each = np.broadcast_to(thetas, (N_CHAINS, thetas.shape[1]))
        found = self.chains.scores(for_each, burn_in, sweeps, len(points) > 1, rng)
        found = found + [coordinates.model.log_prior(theta)[1] for theta in thetas]
        if not np.isfinite(found).all():
            raise np.linalg.LinAlgError("the score is not finite")
        return (found[:, None] @ jacobians)[:, 0]

"""What a skewed noise adds to the typical response, in terms of the fixed effects.

A noise has mean 0 because its skewed part is mu (V - h). With heavy tails most V are far below h,
and most of the field lies near K^-1 of the drift -mu h. The data fix that level, and say little of
the intercept, which is the mean. So a fit climbs in the fixed effects plus the drift's part.
"""

from functools import lru_cache

import numpy as np
from scipy import sparse

from ngmepy.inference.sampling.operators import linearised
from ngmepy.inference.sampling.scores import N_CHAINS
from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.model.system import System
from ngmepy.parameters import differentiate


def _as_effects(model: Model, columns: np.ndarray) -> np.ndarray:
    """Return the free fixed effects that come closest to `columns`, given in the observed rows."""
    return model.least_squares(columns) * model.beta.free[:, None]


class MeasurementDrift:
    """That of the measurement noise, which the response takes up as it is."""

    span = slice(0, 0)

    def __init__(self, model: Model) -> None:
        self._effects = _as_effects(model, np.ones((len(model.observed), 1)))

    def gain(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what `FieldDrift.gain` does."""
        return self._effects, np.zeros((0, *self._effects.shape))


class FieldDrift:
    """That of the term `k`: a constant in each field, which K takes closest to the drift.

    It is exact for a stationary field. Otherwise it only makes the climb less straight.

    Attributes
    ----------
    span : slice
        Where the operator's parameters lie in theta.
    """

    def __init__(self, system: System, k: int) -> None:
        model = system.model
        latent = model.latents[k]
        structure = latent.structure
        self.span = model.operator_span(latent)
        self._system = system
        self._k = k
        self._structure = structure
        field = _fields(latent)
        n_fields = field.max() + 1
        self._shape = len(field), n_fields

        pattern = latent.K.pattern
        where = pattern.rows * n_fields + field[pattern.cols], np.arange(pattern.size)
        weights = 1 / np.sqrt(structure.h[pattern.rows])
        self._row_sums = sparse.csr_array((weights, where), (len(field) * n_fields, pattern.size))
        self._drifts = np.zeros((len(field), len(latent.noises)))
        for column, at in zip(self._drifts.T, latent.places, strict=True):
            column[at] = np.sqrt(structure.h[at])

        # The fields' nodes are stacked, and each has as many.
        of_node = np.repeat(np.eye(n_fields), structure.domain.n // n_fields, axis=0)
        self._effects = _as_effects(model, latent.A[model.observed] @ of_node)
        self._lift_means = np.zeros((0, 0))
        if structure.Z is not None:
            lift = structure.Z.pattern
            self._lift_means = of_node[lift.rows].T / of_node.sum(axis=0)[:, None]
        self._gain = lru_cache(N_CHAINS)(self._compute)

    def gain(self, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fixed effects for a drift of h in each noise, and their slopes in `own`."""
        return self._gain(own.tobytes())

    def _compute(self, key: bytes) -> tuple[np.ndarray, np.ndarray]:
        own = np.frombuffer(key)
        K, derivatives, _ = linearised(self._system, self._k, own)
        sums = (self._row_sums @ K).reshape(self._shape)
        slopes = np.array([self._row_sums @ each for each in derivatives]).reshape(-1, *self._shape)
        inverse = np.linalg.pinv(sums.T @ sums, hermitian=True)
        levels = inverse @ sums.T @ self._drifts
        misfit = self._drifts - sums @ levels
        level_slopes = inverse @ (slopes.mT @ misfit - sums.T @ slopes @ levels)

        factor, factor_slopes = differentiate(self._factor, own)
        levels = (
            levels * factor[:, None],
            level_slopes * factor[:, None] + factor_slopes[..., None] * levels,
        )
        return self._effects @ levels[0], self._effects @ levels[1]

    def _factor(self, own: np.ndarray) -> np.ndarray:
        """Return for each field what Z, and any factor on h, make of a constant."""
        structure = self._structure
        factor = np.ones(self._shape[1]) * np.exp(structure.log_h(own) if structure.log_h else 0.0)
        return factor if structure.Z is None else factor * (self._lift_means @ structure.Z(own))


def _fields(latent: Latent) -> np.ndarray:
    field_of = latent.structure.field_of
    return np.zeros(len(latent.structure.h), int) if field_of is None else field_of


def has_level(latent: Latent) -> bool:
    """Return whether a drift shifts a term; it tilts a walk, whose level is free."""
    height, width = latent.K.shape
    return latent.structure.free is None and height == width

"""Coordinates whose fixed effects stand for the typical level of the response; see `drift`."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ngmepy.inference.sampling.drift import FieldDrift, MeasurementDrift, has_level
from ngmepy.inference.standardised import Coordinates, Skew
from ngmepy.model.rows import NoiseRows
from ngmepy.model.system import System


class _Source(NamedTuple):
    """A skewed noise, which is the `column` of a `drift`."""

    skew: Skew
    drift: FieldDrift | MeasurementDrift
    column: int


class Drifting(Coordinates):
    """`Coordinates` that know the drift of each skewed noise."""

    def __init__(
        self, system: System, start: np.ndarray, held: np.ndarray | None, unit_free: bool
    ) -> None:
        super().__init__(system.model, start, held, unit_free=unit_free)
        self._sources = self._find_sources(system) if self.is_effect.any() else []

    def _find_sources(self, system: System) -> list[_Source]:
        model = self.model
        skews = {skew.mu: skew for skew in self.skews}

        def skew_of(rows: NoiseRows) -> Skew | None:
            return skews.get(model.at[rows.blocks["mu"]].start) if "mu" in rows.blocks else None

        sources = []
        for k, latent in enumerate(model.latents):
            own = list(map(skew_of, latent.noises))
            if any(own) and has_level(latent):
                drift = FieldDrift(system, k)
                sources += [_Source(skew, drift, j) for j, skew in enumerate(own) if skew]
        if skew := skew_of(model.measurement):
            sources.append(_Source(skew, MeasurementDrift(model), 0))
        return sources

    def _add_drifts(self, inner: np.ndarray, slopes: np.ndarray, sign: float) -> None:
        """Add to the fixed effects what makes up for each drift, and the same to their `slopes`."""
        if not self._sources:
            return
        beta = self.model.at[self.model.beta]
        theta = self._bent(inner)
        theta_slopes = self._bent_slopes(inner, slopes)
        for skew, drift, column in self._sources:
            gain, gain_slopes = drift.gain(theta[drift.span])
            nu = np.exp(theta[skew.nu])
            share = 1 / (1 + (skew.floor + nu) * skew.cell)  # of h, which a typical V falls short
            by_share = -(share**2) * nu * skew.cell * theta_slopes[skew.nu]
            size = sign * theta[skew.mu] * share
            by_size = sign * (theta_slopes[skew.mu] * share + theta[skew.mu] * by_share)
            inner[beta] += size * gain[:, column]
            slopes[beta] += np.outer(gain[:, column], by_size)
            slopes[beta] += size * gain_slopes[..., column].T @ theta_slopes[drift.span]


class Levelled(Drifting):
    """The plain coordinates, with fixed effects that include the drifts.

    The change has Jacobian 1, so a flat prior of the fixed effects stays flat.
    """

    def _inner(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inner = self._origin + self.matrix @ x
        slopes = self.matrix.copy()
        # The limit of an interval is read so far out that an operator may be singular there.
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            self._add_drifts(inner, slopes, 1.0)
        return inner, slopes

    def _linear_part(self, theta: np.ndarray) -> np.ndarray:
        linear = self._straightened(theta)
        self._add_drifts(linear, np.zeros_like(self.matrix), -1.0)
        return linear

    def _slopes_at(self, x: np.ndarray) -> np.ndarray:
        return self.jacobian(x)

"""The coordinates in which a sampled fit climbs.

Its steps and its differences must be long to stand out from the Monte Carlo error, so the ridges of
the likelihood must be straight, and its limits regular. `shapes`, `columns` and `drift` see to
both.
"""

import numpy as np

from ngmepy.inference.newton import differences, inverse
from ngmepy.inference.sampling import shapes
from ngmepy.inference.sampling.columns import Columns
from ngmepy.inference.sampling.levelled import Drifting
from ngmepy.inference.sampling.shapes import Shape
from ngmepy.inference.standardised import NEAR_BOUND, Estimate, in_unit_free_form
from ngmepy.model.rows import NoiseRows
from ngmepy.model.system import System
from ngmepy.parameters import differentiate_at_once

_SMALL_STEP = 1e-6  # balances rounding and truncation in forward differences


class Chart(Drifting):
    """`Coordinates` with a `Shape` for each free nu, and fixed effects that include the drifts.

    Bivariate terms move by their `Columns`. `locate`, `covariance_of` and the errors of an
    `estimate` refer to the plain coordinates, such as log nu, as they do for every other fit.
    """

    def __init__(self, system: System, start: np.ndarray, held: np.ndarray | None = None) -> None:
        super().__init__(system, start, held, unit_free=True)
        model = self.model
        leaders = [rows for rows in model.noises if self._has_free_shape(rows)]
        self._shapes = [Shape.of(model, rows, self.skews) for rows in leaders]
        norms = np.linalg.norm(self.matrix, axis=0)
        self._to_plain = np.linalg.pinv(self.matrix / norms) / norms[:, None]
        self._chart_origin = self._charted(self._origin)
        self._bound_shapes()

        self._parts: list[Shape | Columns] = [*self._shapes]
        for mixing in self.mixings:
            if mixing.angle in self.owners:
                self._parts.append(Columns(mixing, self._origin))
                self._chart_origin[self._parts[-1].places] = 0.0
        for part in self._parts:
            # A size can fall along a ridge to heavier tails, where its noise is far from gone.
            self.is_scale[self.matrix[part.places].any(axis=0)] = 0

    def _bound_shapes(self) -> None:
        """Bound the q and p of each shape, in place of the log nu and t that they stand for."""
        for shape in self._shapes:
            for place, least in zip(shape.places[:2], (0.0, -shapes.REACH), strict=False):
                own = self.matrix[place] != 0
                self._low[own] = min(least - self._chart_origin[place], 0.0)
                self._high[own] = max(shapes.REACH - self._chart_origin[place], 0.0)
        shaped = [shape.skew for shape in self._shapes]
        self._bounded_skews = [skew for skew in self.skews if skew not in shaped]

    def _has_free_shape(self, rows: NoiseRows) -> bool:
        """Whether `rows` lead one free nu. A prior on log nu would be singular at the limits."""
        if not rows.law or any(block.priors for block in rows.blocks.values()):
            return False
        return rows.blocks["nu"].basis is None and rows.blocks["nu"] in self.owners

    def _charted(self, straightened: np.ndarray) -> np.ndarray:
        """Return the inverse of `_inner`, before the linear map."""
        charted = straightened.copy()
        self._add_drifts(charted, np.zeros_like(self.matrix), -1.0)
        for shape in self._shapes:
            charted[shape.places] = shape.to_chart(straightened[shape.places])
            charted[shape.nus] = charted[shape.nus[0]]
        return charted

    def _inner(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inner = self._chart_origin + self.matrix @ x
        slopes = self.matrix.copy()
        for part in self._parts:
            places = part.places
            inner[places], by_chart = differentiate_at_once(part.from_chart, inner[places])
            slopes[places] = by_chart.T @ slopes[places]
        for shape in self._shapes:
            inner[shape.nus] = inner[shape.nus[0]]
            slopes[shape.nus] = slopes[shape.nus[0]]
        self._add_drifts(inner, slopes, 1.0)
        return inner, slopes

    def plain_slopes(self, x: np.ndarray) -> np.ndarray:
        """Return the Jacobian of the plain coordinates at `x`."""
        return self._to_plain @ self._inner(x)[1]

    def information_at_start(self, theta: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Return the information in this chart, given the covariance of its start, `theta`."""
        start = np.zeros(self.size)
        # Unlike `plain_slopes`, these follow a bivariate term back to noises of size 1.
        slopes = differences(self._located, start, _SMALL_STEP, self._located(start))
        return slopes @ inverse(self.covariance_of(theta, covariance)) @ slopes.T

    def _located(self, x: np.ndarray) -> np.ndarray:
        return self.locate(self.theta(x))

    def estimate(
        self,
        path: list[np.ndarray],
        covariance: np.ndarray,
        unsettled: np.ndarray,
        mc_error: np.ndarray,
        se_error: np.ndarray | None = None,
    ) -> Estimate:
        """Return the `Estimate` at the end of `path`; the arguments refer to x."""
        x = path[-1]
        inner, slopes = self._inner(x)
        low, high = self.bounds(x)
        at_bound = (x <= low + NEAR_BOUND) | (x >= high - NEAR_BOUND)
        for shape in self._shapes:
            k = np.flatnonzero(self.matrix[shape.nus[0]])[0]
            at_bound[k] &= x[k] > low[k] + NEAR_BOUND  # a limit shows in the plain errors
            if shape.skew and x[k] <= low[k]:  # the doubt about it is then sigma's alone
                slopes[np.arange(len(slopes)) != shape.skew.mu, k] = 0
        plain = self._to_plain @ slopes
        errors = np.sqrt(np.diagonal(plain @ covariance @ plain.T))
        jacobian = self._bent_slopes(inner, slopes)
        found = super().estimate(path, covariance, unsettled, mc_error, se_error)
        return found._replace(
            covariance=jacobian @ covariance @ jacobian.T,
            relative_error=self._errors_by_entry(x, np.where(at_bound, np.inf, errors)),
        )

    def reported(self, found: Estimate) -> Estimate:
        """Return an `estimate` with its bivariate terms in R's form."""
        return super().reported(in_unit_free_form(self.mixings, found))

"""The score of the log-likelihood along a chain, with most of the noise of x taken out.

By Fisher's identity the score is the posterior mean of the complete-data score, which is quadratic
in x. Let x have the mean c and the covariance S under the sites, and let p be the `push` of a
draw. Stein's identity gives the true moments as

    E x = c + E p,    E (x - c) x' = S + E p x'.

The right sides are exact, and have no noise where the responses are normal.
"""

import numpy as np

from ngmepy.inference.counts.controls import controls
from ngmepy.inference.counts.drift import DRIFTS
from ngmepy.inference.counts.sampler import CountSampler, Sweep
from ngmepy.model.point import State
from ngmepy.noise.gal import Gamma

_DEEP = 1e-7  # below this a gamma's v has the density v^(eta - 1), whatever the data


class ShapeScores:
    """The two forms of the score of each v's shape, and the blend of them with the least noise.

    The centred form differentiates the prior of v. The other moves v with the shape and
    differentiates the likelihood, which is the quieter where the data say little about that v
    (Papaspiliopoulos, Roberts and Skold 2007, Statistical Science 22).
    """

    def __init__(self, size: int) -> None:
        self._centred_share = np.zeros(size)
        self._products = np.zeros(size)
        self._squares = np.full(size, np.finfo(float).tiny)

    def blend(self, centred: np.ndarray, moving: np.ndarray) -> np.ndarray:
        """Return the blend of one sweep's two forms."""
        gap = centred - moving
        self._products -= moving * gap
        self._squares += gap**2
        return moving + self._centred_share * gap

    def adapt(self) -> None:
        """Regress on the gap between the forms, whose mean is 0, over all the sweeps so far."""
        self._centred_share = (self._products / self._squares).clip(0, 1)


class Scorer:
    """Gives the score of each sweep of one `sampler`."""

    def __init__(self, sampler: CountSampler, shapes: ShapeScores) -> None:
        self._point = sampler.point
        self._responses = sampler.responses
        self._shapes = shapes
        self._constant = sampler.responses.constant()[1]

    def score(self, sweep: Sweep) -> tuple[np.ndarray, np.ndarray]:
        """Return the score in theta and its controls. The factorisation must be the sweep's."""
        point = self._point
        system = point.system
        assert system.response is not None
        cross, row_variance = system.gram.covariances()
        by_B, pull, by_variance = self._row_gradients(sweep, cross, row_variance)
        by_gamma = pull * (np.append(sweep.v, 1.0).take(system.mixing.group) - 1)
        by_v = np.bincount(system.mixing.group + 1, by_variance + point.state.gamma * pull)
        by_log_v = sweep.v * by_v[1:]  # normal rows are group -1
        by_shape = self._shape_score(sweep.v, by_log_v)
        score = point.score(State(by_B, pull, by_gamma, by_variance, by_shape))
        family = self._constant + self._responses.family_score(sweep.position.true.e)
        for block, slope in zip(system.response.blocks.values(), family, strict=True):
            score[system.model.at[block]] = slope
        return score, controls(point, sweep, row_variance, by_log_v)

    def _row_gradients(
        self, sweep: Sweep, cross: np.ndarray, row_variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the gradient of log p(y | v) in B, in d and in each row's variance.

        A row with residual r and variance w has the log density -(r^2 / w + log w) / 2.
        """
        system = self._point.system
        rows, cols = system.pattern.rows, system.pattern.cols
        _, law, position = sweep
        weight = 1 / law.normal.variance
        central = law.centre_rows - law.normal.target
        pushed = system.gram.multiply(position.push)
        squares = row_variance + central**2
        squares += pushed * (2 * central + position.rows - law.centre_rows)
        by_variance = weight * (weight * squares - 1) / 2
        by_variance[system.data] = 0

        central_pull = weight * central
        extra_pull = weight * pushed
        extra_pull[system.data] -= position.force  # the responses pull otherwise than their sites
        products = weight[rows] * cross + extra_pull[rows] * position.x[cols]
        products += central_pull[rows] * (law.centre + position.push)[cols]
        return -products, central_pull + extra_pull, by_variance

    def _shape_score(self, v: np.ndarray, by_log_v: np.ndarray) -> np.ndarray:
        """Return the score of each v's shape, given the slope of log p(y | v) in log v."""
        mixing = self._point.system.mixing
        eta = self._point.state.eta
        moving = by_log_v.copy()
        log_v = np.log(v)
        for law, at in mixing.laws:
            moving[at] *= DRIFTS[type(law)](eta[at], v[at])
            if isinstance(law, Gamma):  # the sampler has a floor, so put in the mean down there
                log_v[at] = np.where(v[at] < _DEEP, np.log(_DEEP) - 1 / eta[at], log_v[at])
        return self._shapes.blend(mixing.score(eta, np.array([log_v, v, 1 / v])), moving)

"""The measurements of a fit that are near enough to its present point to be averaged."""

import numpy as np

from ngmepy.inference.newton import bfgs_update, positive
from ngmepy.inference.sampling.information import PAIRS, Measurement, conjugate_axes
from ngmepy.inference.standardised import Coordinates

_NEAR = 1.0  # standard errors along every axis, within which the score is all but linear
_NEAR_IF_FLAT = 0.5  # and large steps, within which the information is all but constant
_GUIDE_SWEEPS = 1.0  # what the information of an earlier place is worth here
_LEAST_SHARE = 0.4  # of its last value; a curvature that falls further at once is noise
_LEAST_SHARE_ALONE = 0.1  # the same, for the mean of several measurements
_FEWEST_TO_COMPARE = 3  # measurements, whose scatter tells the precision of their mean


class Pool:
    """Averages measurements, weighted by their sweeps.

    The mean of the scores is the score at the mean of their points, so it does not depend on how
    well the information is known (Polyak and Juditsky, 1992).

    Parameters
    ----------
    information : ndarray
        A first idea of it.
    coordinates : Coordinates
    measured : bool
        Whether that idea comes from the data, and is worth keeping.

    Attributes
    ----------
    information : ndarray
        The best estimate so far, which is positive definite.
    """

    def __init__(self, information: np.ndarray, coordinates: Coordinates, measured: bool) -> None:
        self.information = information
        self._coordinates = coordinates
        self._guide = information if measured else None
        self._members: list[Measurement] = []
        self._latest: Measurement | None = None

    def __len__(self) -> int:
        return len(self._members)

    def move_to(self, x: np.ndarray, reach: np.ndarray) -> None:
        """Forget the measurements that are not near `x`, or are beyond `reach` in a coordinate."""
        if not self._members:
            return
        offsets = np.array([each.x - x for each in self._members])
        along_axes = np.linalg.solve(conjugate_axes(self.information, self._coordinates), offsets.T)
        near = abs(along_axes).max(axis=0) < _NEAR
        near &= (abs(offsets) < np.minimum(reach, _NEAR_IF_FLAT)).all(axis=1)
        self._members = [self._members[k] for k in np.flatnonzero(near)]
        if not self._informative():
            self._guide = self.information

    def _informative(self) -> list[Measurement]:
        """Return the members that have measured all the information, or else a part of it."""
        complete = [each for each in self._members if each.is_complete]
        return complete or [each for each in self._members if each.information_sweeps]

    def add(self, new: Measurement) -> None:
        """Take in a measurement."""
        has_leapt = not self._members and self._latest is not None
        self._members.append(new)
        if new.information_sweeps:
            self._average_information()
        if has_leapt and self._latest is not None:
            self._explain_fall(self._latest, new)
        self._latest = new

    def _explain_fall(self, before: Measurement, after: Measurement) -> None:
        """Raise the information along a step that has overshot; a short measurement is rough."""
        step = after.x - before.x
        falls = before.scores - after.scores
        along = falls @ step
        if along.mean() - along.std() > step @ self.information @ step:
            self.information = self._guide = bfgs_update(self.information, step, falls.mean(axis=0))

    def _average_information(self) -> None:
        weights = [float(each.information_sweeps) for each in self._informative()]
        matrices = [each.information for each in self._informative()]
        # Enough measurements stand alone, or the standard errors would lean to an earlier place.
        is_guided = len(weights) < _FEWEST_TO_COMPARE
        if is_guided and self._guide is not None:
            weights.append(_GUIDE_SWEEPS)
            matrices.append(self._guide)
        # Relative to the last estimate, noise scatters the eigenvalues about 1.
        root = np.linalg.cholesky(self.information)
        back = np.linalg.inv(root)
        values, vectors = np.linalg.eigh(back @ np.average(matrices, 0, weights) @ back.T)
        least = _LEAST_SHARE if is_guided else _LEAST_SHARE_ALONE
        values = np.abs(values).clip(least if len(weights) > 1 else 0.0)
        information = (root @ vectors) * values @ (root @ vectors).T
        self.information = positive(information)

    @property
    def sweeps(self) -> float:
        """The independent sweeps that each pair of chains has made."""
        return sum(each.sweeps for each in self._members)

    def _weights(self) -> np.ndarray:
        return np.array([each.sweeps for each in self._members]) / self.sweeps

    def mean(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean of the points, and the score there."""
        points = [each.x for each in self._members]
        scores = [each.scores.mean(axis=0) for each in self._members]
        return self._weights() @ points, self._weights() @ scores

    def error(self, slopes: np.ndarray) -> np.ndarray:
        """Return the Monte Carlo error of ``score @ slopes``, from the scatter between the chains.

        A chain's measurements may be correlated, so their sum shows its error. With so few chains
        that can be small by chance, and it is not taken to be less than if they were independent.
        """
        found = np.array([each.scores for each in self._members])
        parts = self._weights()[:, None, None] * (found - found.mean(axis=1)[:, None]) @ slopes
        by_chain = (parts.sum(axis=0) ** 2).mean(axis=0)
        if_independent = (parts**2).sum(axis=0).mean(axis=0)
        return np.sqrt(np.maximum(by_chain, if_independent) / (PAIRS - 1))

    def error_of_errors(self, slopes: np.ndarray) -> np.ndarray:
        """Return the relative Monte Carlo error of each standard error, or infinity if unknown.

        Each column s of `slopes` is that of the covariance over its standard error. A change dH in
        the information then changes that error by the share s' dH s / 2.
        """
        members = [each for each in self._members if each.is_complete]
        if len(members) < _FEWEST_TO_COMPARE:
            return np.full(slopes.shape[1], np.inf)
        weights = [each.information_sweeps for each in members]
        shares = np.array(
            [(each.information @ slopes * slopes).sum(axis=0) / 2 for each in members]
        )
        scatter = np.average((shares - np.average(shares, 0, weights)) ** 2, 0, weights)
        return np.sqrt(scatter / (len(members) - 1))

"""The measurements of a fit that are near enough to its present point to be averaged."""

import numpy as np

from ngmepy.inference.newton import bfgs_update, positive
from ngmepy.inference.sampling.information import Measurement, conjugate_axes
from ngmepy.inference.sampling.pairs import PAIRS
from ngmepy.inference.standardised import Coordinates

_NEAR = 1.0  # standard errors along every axis, within which the score is all but linear
_NEAR_IF_FLAT = 0.5  # and large steps, within which the information is all but constant
_CENTRED = 0.3  # standard errors; an information from further off biases them by over a tenth
_GUIDE_SWEEPS = 1.0  # what the information of an earlier place is worth here
_LEAST_SHARE = 0.4  # of its last value; a curvature that falls further at once is noise
_LEAST_SHARE_ALONE = 0.1  # the same, for the mean of several measurements
_FEWEST_TO_COMPARE = 2  # measurements, whose scatter tells the precision of their mean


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
        self._measured = information  # before it is kept from falling too fast
        self._coordinates = coordinates
        self._guide = information if measured else None
        self._members: list[Measurement] = []
        self._informative: list[Measurement] = []
        self._latest: Measurement | None = None

    def __len__(self) -> int:
        return len(self._members)

    def move_to(self, x: np.ndarray, reach: np.ndarray) -> None:
        """Forget the measurements that are not near `x`, or are beyond `reach` in a coordinate."""
        axes = conjugate_axes(self.information, self._coordinates, x)
        to_axes = np.linalg.inv(axes)

        def is_near(each: Measurement, reach: np.ndarray | float) -> bool:
            offset = each.x - x
            return bool((abs(offset) < reach).all() and abs(to_axes @ offset).max() < _NEAR)

        reach = np.minimum(reach, _NEAR_IF_FLAT)
        self._members = [each for each in self._members if is_near(each, reach)]
        self._informative = [each for each in self._informative if is_near(each, _NEAR_IF_FLAT)]
        while self._informative and not self._is_centred(x):
            del self._informative[0]
        if not self._informative:
            self._guide = self.information

    def _is_centred(self, x: np.ndarray) -> bool:
        """Return whether the information was measured around `x`, and not on the way there."""
        points = [each.x for each in self._informative]
        centre = np.average(points, 0, [each.information_sweeps for each in self._informative])
        axes = conjugate_axes(self.information, self._coordinates, x)
        return bool(abs(np.linalg.solve(axes, centre - x)).max() < _CENTRED)

    def add(self, new: Measurement) -> None:
        """Take in a measurement."""
        has_leapt = not self._members and self._latest is not None
        self._members.append(new)
        if new.information_sweeps:
            self._informative.append(new)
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
        members = [each for each in self._informative if each.is_complete] or self._informative
        weights = [float(each.information_sweeps) for each in members]
        matrices = [each.information for each in members]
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
        axes = root @ vectors
        self._measured = axes * abs(values) @ axes.T
        self.information = positive(axes * abs(values).clip(least * (len(weights) > 1)) @ axes.T)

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
        the information then changes that error by the share s' dH s / 2. The noise of a pair shows
        in how far its fall is from what the mean information predicts.
        """
        members = [each for each in self._informative if each.is_complete]
        if len(members) < _FEWEST_TO_COMPARE:
            return np.full(slopes.shape[1], np.inf)
        sweeps = np.array([each.information_sweeps for each in members])
        mean = np.average([each.information for each in members], 0, sweeps)
        misfits = np.array([(each.falls - each.steps @ mean) @ slopes for each in members])
        noise = np.einsum("m,mjk->k", sweeps, misfits**2) / (misfits[..., 0].size - len(mean))
        gains = [(np.linalg.lstsq(each.steps.T, slopes)[0] ** 2).sum(axis=0) for each in members]
        lag = ((self.information - self._measured) @ slopes * slopes).sum(axis=0)
        return np.hypot(np.sqrt(noise * (sweeps @ gains)) / sweeps.sum(), lag) / 2

"""The parameters that the space-time model adds to the temporal one, and their priors.

Each prior is normal on the scale of the parameter's link. The centres are rounded from fits to
the training years of four Californian catalogues, from M0.6 to M3.8.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

Function = Callable[[np.ndarray], np.ndarray]


class Link(NamedTuple):
    """A map from a parameter's range to all numbers, with its inverse and that one's slope."""

    to_free: Function
    to_value: Function
    slope: Function
    range_in_words: str


ANY = Link(np.positive, np.positive, np.ones_like, "finite")
POSITIVE = Link(np.log, np.exp, np.positive, "above 0")
SHARE = Link(logit, expit, lambda value: value * (1 - value), "between 0 and 1")
OVER_ONE = Link(
    lambda value: np.log(value - 1),
    lambda free: 1 + np.exp(free),
    lambda value: value - 1,
    "above 1",
)


class Parameter(NamedTuple):
    """A link, the centre and the sd of the prior, and the value in a model that lacks it."""

    link: Link
    centre: float
    sd: float
    absent: float
    meaning: str


SHARED = {
    "mu": "background events a day in the region",
    "K": "daughters a day just after an event, for each unit of exp(alpha (m - M0))",
    "alpha": "growth of log productivity with magnitude",
    "c": "days before Omori's decay sets in",
    "p": "power of that decay",
    "b": "slope of the magnitudes",
    "G": "half of the events at M - G are missed a day after one of magnitude M",
}
"""What the parameters of the temporal model mean here."""

CLASSIC = {
    # The prior of D is that of the squared width of an M7, and moves with the largest event.
    "D": Parameter(POSITIVE, 4.5, 1.4, np.nan, "squared width of the kernel at M0, in km²"),
    "gamma": Parameter(ANY, 0.9, 0.35, np.nan, "growth of its logarithm with magnitude"),
    "q": Parameter(OVER_ONE, -0.3, 0.4, np.nan, "power of the decay with squared distance"),
}
LOCAL = {
    "tau": Parameter(POSITIVE, 7.3, 1.2, np.inf, "days after which triggering tapers off"),
    "K_flat": Parameter(POSITIVE, 1.2, 0.9, 0.0, "productivity of any event, in units of K"),
    "c_small": Parameter(ANY, -3.2, 1.0, 0.0, "log c of an event at M0, less that of a large one"),
    "p_small": Parameter(ANY, -0.43, 0.1, 0.0, "the same for log p"),
    "tau_clustered": Parameter(ANY, -5.3, 1.2, 0.0, "the same for log tau, within a cluster"),
    "K_isolated": Parameter(
        ANY, -3.0, 0.6, 0.0, "effect of isolation on small events' productivity"
    ),
    "K_sparse": Parameter(ANY, -0.1, 0.2, 0.0, "effect of sparse neighbours on productivity"),
    "D_sparse": Parameter(ANY, 0.1, 0.3, 0.0, "their effect on log D"),
    "q_sparse": Parameter(ANY, -0.3, 0.25, 0.0, "their effect on log(q - 1)"),
    "align_near": Parameter(ANY, 0.4, 0.25, 0.0, "stretch of the kernel along near neighbours"),
    "align_far": Parameter(ANY, 0.4, 0.25, 0.0, "the same along far neighbours"),
    "rupture": Parameter(SHARE, 2.0, 0.8, 0.0, "share of a large event's daughters on its rupture"),
}
ADAPTIVE = {
    "uniform": Parameter(SHARE, -4.5, 1.0, np.nan, "share of the background that is uniform"),
    "sharp": Parameter(SHARE, 0.0, 0.8, np.nan, "share of the rest in the sharper map"),
}
PARAMETERS = CLASSIC | LOCAL | ADAPTIVE

KERNELS = {"local": (*CLASSIC, *LOCAL), "classic": (*CLASSIC,)}
BACKGROUNDS = {"adaptive": (*ADAPTIVE,), "uniform": (), "gaussian": ()}


def link_of(name: str) -> Link:
    """Return the link of any parameter of the model, those of the temporal one too."""
    if name in PARAMETERS:
        return PARAMETERS[name].link
    return ANY if name == "alpha" else POSITIVE


def is_absent(name: str, value: float) -> bool:
    """Return whether this value, which may be a bound, switches a parameter off."""
    return name in PARAMETERS and value == PARAMETERS[name].absent


class Links(NamedTuple):
    """The links of the parameters with these `names`, for arrays with a row for each draw."""

    names: tuple[str, ...]

    def to_free(self, theta: np.ndarray) -> np.ndarray:
        """Return parameters on the scales of their links."""
        columns = zip(self.names, theta.T, strict=True)
        with np.errstate(divide="ignore"):
            return np.column_stack([link_of(name).to_free(values) for name, values in columns])

    def to_values(self, free: np.ndarray) -> np.ndarray:
        """Undo `to_free`."""
        columns = zip(self.names, free.T, strict=True)
        with np.errstate(over="ignore"):
            return np.column_stack([link_of(name).to_value(values) for name, values in columns])

"""Other maxima in the smoothness of a curve.

The likelihood of a smooth often has two hills: a nearly straight line, and a curve that follows the
data. A climb finds one of them. The values along that one parameter show whether there is another.
"""

from collections.abc import Iterator

import numpy as np

from ngmepy.inference.search.climb import Climb
from ngmepy.inference.search.start import MIDDLE, Guesses
from ngmepy.model.curves import curves

_STEP = 1.0  # in log sigma; hills lie further apart than this
_STRAIGHT = -3.0  # log sigma, relative to the residuals, at which a curve is as good as a line
_WITHIN_REACH = 4.0  # what a climb can gain from a hill that was found with all else held


def other_hills(best: Climb, guesses: Guesses) -> Iterator[np.ndarray]:
    """Yield starts that differ from `best` in one smoothness, and lie on another hill."""
    model = guesses.model
    for curve in curves(model):
        latent = curve.latent
        at = model.at[latent.noises[0].blocks["sigma"]].start
        matched = guesses.with_term(best.theta, latent, guesses.shape(latent, MIDDLE), 1.0)[at]
        tried = matched + np.arange(_STRAIGHT, np.log(latent.structure.roughness) + _STEP, _STEP)
        own = best.theta[at]
        sizes = np.sort(np.append(tried[np.abs(tried - own) > _STEP / 2], own))
        starts = np.tile(best.theta, (len(sizes), 1))
        starts[:, at] = sizes
        values = np.array([best.objective.value(start) for start in starts])
        padded = np.pad(values, 1, constant_values=-np.inf)
        is_top = (values >= padded[:-2]) & (values >= padded[2:])
        yield from starts[is_top & (sizes != own) & (values > best.value - _WITHIN_REACH)]

"""The compiled loop that gives each source its kernel, by the formulas in `process`."""

import math
from typing import NamedTuple

import numpy as np

from _fieldquake.kernel import kernel
from etaspy.models.spacetime.math_kernels import FAST, exp, exprel, log

_SMALL_RANGE = 1.5  # magnitudes above M0 over which an event comes to behave as a large one
_LEAST_WIDTH = 1e-6  # km²: no epicentre is known to a metre


class Draws(NamedTuple):
    """An array of each parameter. `yearly` is ``K I``, and `n` the branching ratio up to 1."""

    yearly: np.ndarray
    n: np.ndarray
    alpha: np.ndarray
    c: np.ndarray
    p: np.ndarray
    tau: np.ndarray
    D: np.ndarray
    gamma: np.ndarray
    q: np.ndarray
    rupture: np.ndarray
    c_small: np.ndarray
    p_small: np.ndarray
    tau_clustered: np.ndarray
    K_isolated: np.ndarray
    K_sparse: np.ndarray
    D_sparse: np.ndarray
    q_sparse: np.ndarray
    align_near: np.ndarray
    align_far: np.ndarray


@kernel(fastmath=FAST)
def pack(
    draws: Draws,
    factors: np.ndarray,
    by_state: np.ndarray,
    marks: np.ndarray,
    own: np.ndarray,
    state: np.ndarray,
    firsts: np.ndarray,
    width: int,
    year: float,
) -> np.ndarray:
    """Return the packed kernels of some sources under `width` draws each.

    `factors` and `by_state` have a column for each draw, and a source uses their rows `own` and
    `state`. Its `marks` are its excess, moved share, patch and features, and its draws begin at
    its entry in `firsts`.
    """
    packed = np.empty((len(marks), 10, width))
    for j in range(len(marks)):
        excess, moved, patch = marks[j, 0], marks[j, 1], marks[j, 2]
        sparse, isolated = marks[j, 3], marks[j, 4]
        near_1, near_2, far_1, far_2 = marks[j, 5], marks[j, 6], marks[j, 7], marks[j, 8]
        is_epicentre = 1.0 if patch == 0 else 0.0
        is_ordinary = 1.0 if own[j] < 0 else 0.0
        root_small = exp(-excess / (2 * _SMALL_RANGE))
        small = root_small * root_small
        first = np.uint64(firsts[j])  # an unsigned index needs no test for being negative
        factor = factors[own[j]]
        added = by_state[state[j]]
        out = packed[j]
        for k in range(width):
            d = first + np.uint64(k)
            n = draws.n[d]
            size = factor[d] * exp(draws.alpha[d] * excess) + added[d]
            size *= is_epicentre + moved * draws.rupture[d]
            odds = draws.K_isolated[d] * (isolated * root_small) + draws.K_sparse[d] * sparse
            daughters = draws.yearly[d] * size / (n + (1 - n) * exp(-odds * is_ordinary))

            per_c = exp(-draws.c_small[d] * small) / draws.c[d]
            p = draws.p[d] * exp(draws.p_small[d] * small)
            per_tau = exp(-draws.tau_clustered[d] * ((1 - isolated) * root_small)) / draws.tau[d]
            growth = log(1 + per_c * year / (1 + year * per_tau))
            out[1, k] = per_c
            out[2, k] = p
            out[3, k] = per_tau
            out[9, k] = daughters / (growth * exprel((1 - p) * growth))
        for k in range(width):
            d = first + np.uint64(k)
            log_growth = draws.gamma[d] * (excess * is_epicentre) + draws.D_sparse[d] * sparse
            per_s = 1 / (draws.D[d] * exp(log_growth) + (patch + _LEAST_WIDTH))
            tail = (draws.q[d] - 1) * exp(draws.q_sparse[d] * sparse)
            e1 = draws.align_near[d] * near_1 + draws.align_far[d] * far_1
            e2 = draws.align_near[d] * near_2 + draws.align_far[d] * far_2
            e0 = math.sqrt(1 + e1 * e1 + e2 * e2)
            out[0, k] = out[9, k] * out[1, k] * tail * per_s * (1 / math.pi)
            out[4, k] = (e0 - e1) * per_s
            out[5, k] = (e0 + e1) * per_s
            out[6, k] = -2 * e2 * per_s
            out[7, k] = 1 + tail
            out[8, k] = per_s
    return packed

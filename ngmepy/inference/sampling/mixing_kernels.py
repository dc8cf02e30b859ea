"""Compiled loops that sample the mixing variables of the standard form (see `System`).

Each v has a GIG(p, a, b) law. In u = log v its log density, p u - (a v + b / v) / 2, is concave.
At a distance t above its mode m it has fallen by A (e^t - 1 - t) + B (e^-t - 1 + t), where
A = a m / 2 and B = b / (2 m).
"""

import numpy as np

from _fieldquake.kernel import kernel

Array = np.ndarray

_TAIL = 1e-4  # below this, a gamma v is redrawn from its prior
_LEAST_V = 1e-30  # keeps 1 / v and log v finite
_LEAST_B = 1e-100  # keeps a GIG proper when a residual is exactly 0
_LARGEST_EXPONENT = 600.0  # exp overflows at 710
_TANGENT_DROP = 0.8  # where the hat touches the log density; near 1, few draws are wasted
_STREAM_GAP = 0xD1342543DE82EF95  # a large odd number, which sets the streams of two v far apart


@kernel(inline="always")
def _uniform(state: np.uint64) -> tuple[float, np.uint64]:
    """Return a uniform number and the next state, by SplitMix64 (Steele, Lea and Flood, 2014).

    Each v has its own stream, so that chains with one seed stay coupled.
    """
    state += np.uint64(0x9E3779B97F4A7C15)
    z = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    top_53_bits = (z ^ (z >> np.uint64(31))) >> np.uint64(11)
    return (np.int64(top_53_bits) + 0.5) * 2.0**-53, state


@kernel
def gig_mode(p: float, a: float, b: float) -> float:
    """Return the v at which the density of u peaks, in the form that has no cancellation."""
    root = np.sqrt(p * p + a * b)
    return (p + root) / a if p > 0 else b / (root - p)


@kernel
def gig_reach(A: float, B: float, drop: float) -> float:
    """Return a bound on the t > 0 at which A (e^t - 1 - t) + B (e^-t - 1 + t) reaches `drop`."""
    x = drop / (A + B)
    by_both = x + np.sqrt(2 * x)  # each term grows at least as fast as the second
    x = drop / A
    by_first = np.log(1 + x + np.sqrt(2 * x))
    return min(by_both, by_first)


@kernel(inline="always")
def _fall(A: float, B: float, t: float, exp_t: float) -> float:
    """Return how far the log density lies below its peak, at a distance `t` above the mode."""
    return A * (exp_t - 1 - t) + B * (1 / exp_t - 1 + t)


@kernel
def _tangent(A: float, B: float) -> tuple[float, float]:
    """Return where a tangent to the log density leaves the level of the mode, and 1 / slope."""
    t = gig_reach(A, B, _TANGENT_DROP)
    exp_t = np.exp(min(t, _LARGEST_EXPONENT))
    run = 1 / (A * (exp_t - 1) + B * (1 - 1 / exp_t))
    return t - _fall(A, B, t, exp_t) * run, run


@kernel
def draw_gig(p: float, a: float, b: float, state: np.uint64) -> float:
    """Draw by rejection, under a hat that is flat at the mode and follows two tangents.

    The method is that of Devroye (2014), Statistics and Computing 24, 239-246.
    """
    mode = gig_mode(p, a, b)
    A = a * mode / 2
    B = b / (2 * mode)
    right, right_run = _tangent(A, B)
    left, left_run = _tangent(B, A)
    area = left_run + left + right + right_run
    while True:  # accepts about 85% of the time, and NaN at once
        position, state = _uniform(state)
        t = position * area - left_run - left
        log_hat = 0.0
        if t > right:
            log_hat = np.log(1 - (t - right) / right_run)
            t = right - right_run * log_hat
        elif t < -left:
            log_hat = np.log(1 + (t + left) / left_run)
            t = left_run * log_hat - left
        exp_t = np.exp(min(max(t, -_LARGEST_EXPONENT), _LARGEST_EXPONENT))
        log_ratio = -_fall(A, B, t, exp_t) - log_hat
        level, state = _uniform(state)
        # exp(x) >= 1 + x, so the first test spares most of the exponentials.
        if level < 1 + log_ratio or not level >= np.exp(log_ratio):
            return mode * exp_t


@kernel(inline="always")
def _deviance(e: float, gamma: float, nugget: float, v: float) -> float:
    """Return minus twice the log density of one row given v, less a constant."""
    return (e - gamma * (v - 1)) ** 2 / (v + nugget) + np.log(v + nugget)


@kernel
def update_mixing(
    v: Array,
    gig: Array,
    indptr: Array,
    members: Array,
    e: Array,
    gamma: Array,
    nugget: Array,
    normals: Array,
    seed: np.uint64,
) -> None:
    """Draw each v given the rows e = B x - d, which are ``members[indptr[g] : indptr[g + 1]]``.

    A row m = gamma v + sqrt(v) Z turns GIG(p, a, b) into GIG(p - 1/2, a + gamma^2, b + m^2).
    A row with a nugget is such an m plus normal noise, so its m is drawn first, from `normals`.
    """
    for g in range(len(v)):
        state = seed + np.uint64(g) * np.uint64(_STREAM_GAP)
        # Drawn whether or not they are needed, so that coupled chains stay in step.
        position, state = _uniform(state)
        level, state = _uniform(state)
        p = gig[0, g]
        a = gig[1, g]
        b = gig[2, g]
        now = v[g]
        if b == 0 and now < _TAIL:
            # Gibbs steps cross a long gamma tail slowly, so first propose a jump within it.
            # The proposal's density v^(p - 1) cancels the prior's power, and leaves exp(-a v / 2)
            # and the rows in the Metropolis ratio. `gain` is twice the log of that ratio.
            proposed = max(_TAIL * position ** (1 / p), _LEAST_V)
            gain = a * (now - proposed)
            for k in members[indptr[g] : indptr[g + 1]]:
                gain += _deviance(e[k], gamma[k], nugget[k], now)
                gain -= _deviance(e[k], gamma[k], nugget[k], proposed)
            if 2 * np.log(level) < gain:
                now = proposed
        for member in range(indptr[g], indptr[g + 1]):
            k = members[member]
            mixed = e[k] + gamma[k]  # gamma v + sqrt(v) Z, once the nugget's part is taken off
            if nugget[k] > 0:
                # The normal law of one part of a sum, given the sum.
                share = now / (now + nugget[k])
                mean = gamma[k] * now
                mixed = mean + share * (mixed - mean) + np.sqrt(share * nugget[k]) * normals[k]
            p -= 0.5
            a += gamma[k] ** 2
            b += mixed**2
        v[g] = max(draw_gig(p, a, b + _LEAST_B, state), _LEAST_V)

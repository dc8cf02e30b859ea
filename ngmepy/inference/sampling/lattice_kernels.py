"""Compiled loops for the law of one v given the data and all the other v, in eight chains at once.

Let t be a row's e = B x - d, less its present mean. Taking the row out of the normal law of x
leaves t a "cavity", exp(-precision t^2 / 2 + tilt t), as in expectation propagation. The row itself
says that t is normal with mean offset + gamma v and variance w = v + nugget. So t integrates out,
and u = log v has a density that is known up to a constant. Two rows that share a v have a cavity
each.

That density is laid on an even lattice in u. Its sums give the means that the score needs, by the
trapezoid rule, whose error is about 1e-8 with a node for each standard deviation. Joining the nodes
by straight lines gives the proposal of a Metropolis step, so the chain is exact. The proposal is
drawn by inversion, which keeps chains with common random numbers close.
"""

from typing import NamedTuple

import numpy as np

from ngmepy.linalg.lanes import (
    Lanes,
    Pointer,
    absolute,
    exp,
    full,
    inlined,
    inner,
    largest,
    log,
    maximum,
    minimum,
    sqrt,
    where,
)

MOST_NODES = 256  # an outlier that costs a thousand in log-likelihood takes about 50
LEAST_V = 1e-30  # keeps 1 / v and log v finite

_FEWEST_NODES = 8
_DEPTH = 13.0  # how far below its peak the log density is followed
_MOST_EXTRA_DEPTH = 12.0  # for a narrow prior, which can afford it and whose score needs it
_WALLS = 1.0  # as a curvature: a flat density still needs nodes to find where it falls away
_SHARP = 0.55  # one node's share of the weight; with a node for each sd it is at most 0.4
_LEVEL = 1e-4  # a change of the log density that counts as none
_TINY = 1e-300


class Cavities(NamedTuple):
    """The rows of one v, in arrays of two."""

    precision: Pointer
    tilt: Pointer
    gamma: Pointer
    offset: Pointer


class Lattice(NamedTuple):
    """The nodes, with their v and their weights. The last two fields have two lines, one a row.

    Attributes
    ----------
    shrink : ndarray
        1 / (1 + precision w), which is the variance of t over w.
    pull : ndarray
        The mean of the row's residual over w, which is the score of its d.
    """

    v: Pointer
    weight: Pointer
    root: Pointer
    shrink: Pointer
    pull: Pointer


class Prior(NamedTuple):
    """The GIG law of a v, and the nugget of its rows."""

    p: Lanes
    a: Lanes
    b: Lanes
    nugget: Lanes


@inlined
def given_v(cavities: Cavities, i: int, v: Lanes, nugget: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Return the `shrink` and `pull` of row i, and its log-likelihood less log(shrink) / 2."""
    w = v + nugget
    tilt = cavities.tilt[i]
    mean = cavities.offset[i] + cavities.gamma[i] * v
    shrink = 1 / (1 + cavities.precision[i] * w)
    pull = (tilt - cavities.precision[i] * mean) * shrink
    return shrink, pull, (tilt * shrink * (tilt * w + mean) + mean * pull) * 0.5


@inner
def _height(prior: Prior, cavities: Cavities, size: int, v: Lanes) -> tuple[Lanes, Lanes]:
    """Return u = log v and its log density."""
    u = log(v)
    height = prior.p * u - (prior.a * v + prior.b / v) * 0.5
    product = full(1.0)
    for i in range(size):
        shrink, _, exponent = given_v(cavities, i, v, prior.nugget)
        height += exponent
        product *= shrink
    return u, height + log(product) * 0.5


@inlined
def _mode(p: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """Return the v at which a GIG's density in u peaks, in the form that has no cancellation."""
    root = sqrt(p * p + a * b)
    return where(p > 0, p + root, b) / where(p > 0, a, root - p)


@inlined
def _reach(A: Lanes, B: Lanes, drop: Lanes) -> Lanes:
    """Return a bound on the t > 0 at which A (e^t - 1 - t) + B (e^-t - 1 + t) reaches `drop`."""
    x = drop / (A + B)
    by_both = x + sqrt(2 * x)  # each term grows at least as fast as the second
    x = drop / (A + _TINY)
    return minimum(by_both, log(1 + x + sqrt(2 * x)))


@inner
def _span(prior: Prior, cavities: Cavities, size: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return the lowest and highest u that matter, the curvature of the peaks, and a tail's mass.

    The density peaks near the prior's mode, or near the v that explains the cavities' centres.
    Where either the prior or the likelihood is too low to match the better of these, nothing
    matters. Below some v a gamma prior is a power and the likelihood constant: the last result is
    the integral over that tail for a density of 1 at its top, or 0 if the tail does not matter.
    """
    p, a, b, nugget = prior
    mode = _mode(p, a, b)
    known_a = a
    known_b = b
    blur = full(np.inf)
    ceiling = full(0.0)  # of the log-likelihood
    for i in range(size):
        variance = 1 / cavities.precision[i]
        gamma = cavities.gamma[i]
        centre = cavities.tilt[i] * variance - cavities.offset[i] + gamma * (variance + nugget)
        known_a += gamma * gamma
        known_b += centre * centre
        blur = minimum(blur, variance + nugget)
        ceiling += cavities.tilt[i] * cavities.tilt[i] * variance * 0.5
    explaining = _mode(p - size / 2, known_a, known_b) - blur
    explaining = where(explaining > 0, explaining, mode)
    u_mode, at_mode = _height(prior, cavities, size, mode)
    best = maximum(at_mode, _height(prior, cavities, size, explaining)[1])

    A = a * mode * 0.5
    B = b / (2 * mode)
    lower = minimum(mode, explaining)
    curvature = maximum(A + B, b / explaining + p)
    product = full(1.0)
    for i in range(size):
        precision = cavities.precision[i]
        shrink, pull, _ = given_v(cavities, i, explaining, nugget)
        slope = (pull + cavities.gamma[i]) * explaining
        curvature += slope * slope * precision * shrink
        product *= 1 + precision * (lower + nugget)
    conflict = p * u_mode - A - B + ceiling - log(product) * 0.5 - best
    depth = _DEPTH + maximum(conflict, 0.0) + minimum(2 * (A + B), _MOST_EXTRA_DEPTH)

    low = full(_TINY)
    high = full(1 / _TINY)
    steepness = p  # bounds the slope in v of the log density near v = 0, apart from its power
    for i in range(size):
        # The likelihood needs (miss - slope v)^2 < 2 depth precision (1 + precision w).
        precision = cavities.precision[i]
        miss = cavities.tilt[i] - precision * cavities.offset[i]
        slope = precision * cavities.gamma[i]
        linear = miss * slope + depth * precision * precision
        constant = miss * miss - 2 * depth * precision * (1 + precision * nugget)
        far = absolute(linear) + sqrt(maximum(linear * linear - slope * slope * constant, 0.0))
        low = maximum(low, where(linear > 0, constant / far, 0.0))
        high = minimum(where(linear > 0, far / (slope * slope), -constant / far), high)
        shrink, pull, _ = given_v(cavities, i, full(0.0), nugget)
        steepness += precision * shrink + absolute(pull) * (
            absolute(pull) + absolute(cavities.gamma[i])
        )
    first = maximum(log(low), u_mode - _reach(B, A, depth))
    last = minimum(log(maximum(high, _TINY)), u_mode + _reach(A, B, depth))
    flat = where(b > 0, -np.inf, log(_LEVEL / absolute(steepness)))
    return maximum(first, flat), last, curvature, where(first < flat, 1 / p, 0.0)


@inner
def _weigh(
    prior: Prior, cavities: Cavities, size: int, start: Lanes, step: Lanes, n: int, lattice: Lattice
) -> Lanes:
    """Fill `n` nodes from u = `start`, and return the heaviest one's share of the weight."""
    ratio = exp(step)
    inverse_ratio = 1 / ratio
    v = exp(start)
    inverse = 1 / v
    top = full(-np.inf)
    for j in range(n):
        height = prior.p * (start + j * step) - (prior.a * v + prior.b * inverse) * 0.5
        product = full(1.0)
        for i in range(size):
            shrink, pull, exponent = given_v(cavities, i, v, prior.nugget)
            lattice.shrink[i * MOST_NODES + j] = shrink
            lattice.pull[i * MOST_NODES + j] = pull
            height += exponent
            product *= shrink
        lattice.v[j] = v
        lattice.weight[j] = height
        lattice.root[j] = sqrt(product)
        top = maximum(top, height)
        v *= ratio
        inverse *= inverse_ratio
    total = full(0.0)
    heaviest = full(0.0)
    for j in range(n):
        weight = exp(lattice.weight[j] - top) * lattice.root[j]
        lattice.weight[j] = weight
        total += weight
        heaviest = maximum(heaviest, weight)
    return heaviest / total


@inner
def update(
    prior: Prior,
    cavities: Cavities,
    size: int,
    now: Lanes,
    uniforms: Pointer,
    lattice: Lattice,
    moments: Pointer,
) -> tuple[Lanes, int]:
    """Return the v that follows `now`, and the number of nodes, whose weights then add up to 1.

    It takes three `uniforms`, and adds the means of log v, v and 1 / v to `moments`.
    """
    first, last, curvature, tail = _span(prior, cavities, size)
    wanted = largest((last - first) * sqrt(curvature + _WALLS)) + 2
    n = max(int(wanted), _FEWEST_NODES) if wanted < MOST_NODES else MOST_NODES
    while True:
        step = (last - first) / (n - 2)
        start = first - step * uniforms[0]  # a random shift gives the rule's error a mean of 0
        share = _weigh(prior, cavities, size, start, step, n, lattice)
        if 2 * n > MOST_NODES or not largest(share) > _SHARP:
            break
        n *= 2
    weight = lattice.weight

    # The proposal has the tail below the first node, and then a trapezoid between each two.
    below = weight[0] * tail / step
    total = full(0.0)
    for j in range(n):
        total += weight[j]
    wanted_mass = uniforms[1] * (below + total - (weight[0] + weight[n - 1]) * 0.5)
    present = minimum(maximum(now, lattice.v[0]), lattice.v[n - 1])
    u, present_height = _height(prior, cavities, size, present)
    place = (u - start) / step
    present_density = weight[0] * maximum(1 - place, 0.0)
    mass = below
    cell = full(0.0)
    left = weight[0]
    right = weight[1]
    before = below
    for j in range(1, n):
        is_past = mass < wanted_mass
        cell = where(is_past, j - 1, cell)
        left = where(is_past, weight[j - 1], left)
        right = where(is_past, weight[j], right)
        before = where(is_past, mass, before)
        mass += (weight[j - 1] + weight[j]) * 0.5
        present_density += weight[j] * maximum(1 - absolute(place - j), 0.0)
    rest = maximum(wanted_mass - before, 0.0)
    density = sqrt(maximum(left * left + 2 * (right - left) * rest, 0.0))
    proposed = exp(start + step * (cell + 2 * rest / (left + density)))
    # In the tail the proposal is exact, so its Metropolis ratio is that of the first node.
    gain = exp(_height(prior, cavities, size, proposed)[1] - present_height)
    if largest(tail) > 0:
        proposed *= exp(tail * log(minimum(wanted_mass / (below + _TINY), 1.0) + _TINY))
    new = where(uniforms[2] * density > gain * present_density, now, maximum(proposed, LEAST_V))

    # Each step below the lattice multiplies the weight by exp(-p step); `series` sums them.
    series = where(tail > 0, 1 / (exp(prior.p * step) - 1), 0.0)
    scale = 1 / (total + series * weight[0])
    weight[0] *= 1 + series
    number = -series * weight[0] * scale  # the mean number of the first node and those below
    mean = full(0.0)
    mean_inverse = full(0.0)
    inverse = 1 / lattice.v[0]
    inverse_ratio = lattice.v[0] / lattice.v[1]
    for j in range(n):
        weight[j] *= scale
        number += weight[j] * j
        mean += weight[j] * lattice.v[j]
        mean_inverse += weight[j] * inverse
        inverse *= inverse_ratio
    moments[0] += start + step * number
    moments[1] += mean
    moments[2] += mean_inverse
    return new, n

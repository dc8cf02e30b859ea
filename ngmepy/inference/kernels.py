"""Compiled loops over the mixing variables of the standard form (see `System`).

Each v has a GIG(p, a, b) law. In u = log v its log density, p u - (a v + b / v) / 2, is concave.
"""

import numpy as np

from _fieldquake.kernel import kernel

Array = np.ndarray
_FAST = {"reassoc", "contract", "arcp", "nsz", "nnan"}

NODES = 24
_DEPTH = 13.0  # how far below its peak the log density is followed
_TAIL = 1e-4  # below this, a gamma v is redrawn from its prior
_DEEP = 1e-7  # below this, the data cannot tell one v from another


@kernel(inline="always")
def _uniform(state: np.uint64) -> tuple[float, np.uint64]:
    """One step of SplitMix64. Each v has its own stream, so coupled chains stay coupled."""
    state += np.uint64(0x9E3779B97F4A7C15)
    z = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) + 0.5) * 2.0**-53, state


@kernel
def _mode(p: float, a: float, b: float) -> float:
    root = np.sqrt(p * p + a * b)
    return (p + root) / a if p > 0 else b / (root - p)


@kernel
def _reach(A: float, B: float, drop: float) -> float:
    """Return a bound on the t > 0 at which A (e^t - 1 - t) + B (e^-t - 1 + t) reaches `drop`."""
    x = drop / (A + B)
    linear = x + np.sqrt(2 * x)
    if A * linear < 0.2 * drop:
        return linear
    x = drop / A
    return min(linear, np.log(1 + x + np.sqrt(2 * x)))


@kernel
def _tangent(A: float, B: float) -> tuple[float, float]:
    """Return where a tangent to the log density leaves the level of the mode, and 1 / slope."""
    t = _reach(A, B, 0.8)
    grown = np.exp(min(t, 600.0))
    run = 1 / (A * (grown - 1) + B * (1 - 1 / grown))
    return t - (A * (grown - 1 - t) + B * (1 / grown - 1 + t)) * run, run


@kernel
def draw_gig(p: float, a: float, b: float, state: np.uint64) -> float:
    """Draw by rejection, under a hat that is flat at the mode and follows two tangents."""
    mode = _mode(p, a, b)
    A, B = a * mode / 2, b / (2 * mode)
    (right, right_run), (left, left_run) = _tangent(A, B), _tangent(B, A)
    while True:  # accepts about 85% of the time, and NaN at once
        position, state = _uniform(state)
        t, hat = position * (left_run + left + right + right_run) - left_run - left, 0.0
        if t > right:
            hat = np.log(1 - (t - right) / right_run)
            t = right - right_run * hat
        elif t < -left:
            hat = np.log(1 + (t + left) / left_run)
            t = left_run * hat - left
        grown = np.exp(min(max(t, -600.0), 600.0))
        excess = -A * (grown - 1 - t) - B * (1 / grown - 1 + t) - hat
        level, state = _uniform(state)
        if level < 1 + excess or not level >= np.exp(excess):
            return mode * grown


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
    """Draw each v given the rows e = B x - d. `normals` split the nugget's share off e."""
    for g in range(len(v)):
        state = seed + np.uint64(g) * np.uint64(0xD1342543DE82EF95)
        p, a, b, old = gig[0, g], gig[1, g], gig[2, g], v[g]
        (first, state), (second, state) = _uniform(state), _uniform(state + np.uint64(1))
        if b == 0 and old < _TAIL:
            # Gibbs steps cross a long gamma tail slowly, so first propose a jump within it.
            new = max(_TAIL * first ** (1 / p), 1e-30)
            ratio = a * (old - new)
            for k in members[indptr[g] : indptr[g + 1]]:
                for sign, value in ((1.0, old), (-1.0, new)):
                    w = value + nugget[k]
                    ratio += sign * ((e[k] - gamma[k] * (value - 1)) ** 2 / w + np.log(w))
            old = new if 2 * np.log(second) < ratio else old
        for member in range(indptr[g], indptr[g + 1]):
            k = members[member]
            shifted = e[k] + gamma[k]
            if nugget[k] > 0:
                share, mean = old / (old + nugget[k]), gamma[k] * old
                shifted = mean + share * (shifted - mean) + np.sqrt(share * nugget[k]) * normals[k]
            p, a, b = p - 0.5, a + gamma[k] ** 2, b + shifted**2
        v[g] = max(draw_gig(p, a, b + 1e-100, state), 1e-30)


@kernel
def slide(
    v: Array,
    gig: Array,
    group: Array,
    sliding: Array,
    colptr: Array,
    rows: Array,
    B: Array,
    width: Array,
    e: Array,
    gamma: Array,
    nugget: Array,
    state: np.uint64,
) -> None:
    """Move each x, with the v of its `sliding` rows in step, by Metropolis steps on `e` and `v`.

    Where gamma is large, x and v all but fix each other, and Gibbs steps barely move. These keep
    the residuals of such rows as they are. `B` lists the entries by column.
    """
    for j in range(len(width)):
        if width[j] == 0:
            continue
        (size, state), (level, state) = _uniform(state), _uniform(state + np.uint64(1))
        step, ratio = width[j] * (2 * size - 1) * abs(2 * size - 1), 0.0
        for entry in range(colptr[j], colptr[j + 1]):
            k, change = rows[entry], B[entry] * step
            old = v[group[k]] if group[k] >= 0 else 1.0
            w, r = old + nugget[k], e[k] - gamma[k] * (old - 1)
            if not sliding[k]:
                ratio -= change * (2 * r + change) / (2 * w)
                continue
            new, g = old + change / gamma[k], group[k]
            ratio += (gig[0, g] - 1) * np.log(new / old) - np.log(
                (new + nugget[k]) / w
            ) / 2  # NaN if negative
            ratio -= (gig[1, g] * (new - old) + gig[2, g] * (1 / new - 1 / old)) / 2
            ratio -= r * r * (1 / (new + nugget[k]) - 1 / w) / 2
        if np.log(level) < ratio:
            for entry in range(colptr[j], colptr[j + 1]):
                k = rows[entry]
                e[k] += B[entry] * step
                if sliding[k]:
                    v[group[k]] += B[entry] * step / gamma[k]


@kernel
def prior_range(gig: Array) -> Array:
    """Return, in two rows, the range of v outside which its prior is negligible."""
    bounds = np.empty((2, gig.shape[1]))
    for g in range(gig.shape[1]):
        p, a, b = gig[0, g], gig[1, g], gig[2, g]
        if g and p == gig[0, g - 1] and a == gig[1, g - 1]:
            bounds[0, g], bounds[1, g] = bounds[0, g - 1], bounds[1, g - 1]
            continue
        mode = _mode(p, a, b)
        A, B = a * mode / 2, b / (2 * mode)
        bounds[0, g] = mode * np.exp(-_reach(B, A, _DEPTH))
        bounds[1, g] = mode * np.exp(_reach(A, B, _DEPTH))
    return bounds


@kernel(inline="always")
def _exp_negative(x: float) -> float:
    """Return exp(x) for x <= 0 to 1e-7, in a form that vectorises as the library's does not."""
    y = max(x, -40.0) / 128
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720))))))
    for _ in range(7):
        y *= y
    return y


@kernel(fastmath=_FAST)
def row_scores(
    v: Array,
    gig: Array,
    bounds: Array,
    group: Array,
    indptr: Array,
    e: Array,
    q: Array,
    gamma: Array,
    nugget: Array,
    rows: Array,
    moments: Array,
) -> None:
    """Fill `rows` and `moments` with expectations over x, and over each row's own v.

    `e` and `q` are the mean and variance of B x - d given v. With r the residual of a row and w
    its variance, `rows` gets the means of r / w, of r (e - mean) / (w q), of r (v - 1) / w and of
    the score of w; then the changes that this makes in the first two moments of e about its mean,
    over q and q^2. `moments` gets those of log v, v and 1 / v.

    Taking a row out of the normal law leaves a normal "cavity" for its e, so the law of its v
    given all the others is known up to a constant. The means are taken over a lattice in log v
    that passes through the current value. That is an exact conditional expectation: a coarse
    lattice costs variance, but brings no bias. A v of several rows stays as it is.
    """
    node, log_weight = np.empty(NODES), np.empty(NODES)
    slope, shrink, weight = np.empty(NODES), np.empty(NODES), np.empty(NODES)
    for k in range(len(e)):
        g, skew, extra = group[k], gamma[k], nugget[k]
        now = v[g] if g >= 0 else 1.0
        precision = 1 / (now + extra)
        pull = (e[k] - skew * (now - 1)) * precision
        rows[0, k], rows[1, k], rows[2, k] = pull, precision, pull * (now - 1)
        rows[3, k] = (pull * pull - precision * (1 - precision * q[k])) / 2
        rows[4, k] = rows[5, k] = 0.0
        if g < 0:
            continue
        p, a, b, u = gig[0, g], gig[1, g], gig[2, g], np.log(now)
        moments[0, g] = np.log(_DEEP) - 1 / p if b == 0 and now < _DEEP else u
        moments[1, g], moments[2, g] = now, 1 / now
        if indptr[g + 1] - indptr[g] > 1:
            continue
        variance = max(q[k], 1e-30)
        cavity, zero = max(1 / variance - precision, 0.0), -skew - e[k]
        low, high = bounds[0, g], bounds[1, g]
        if cavity * skew * skew > 1e-3:
            # The rest of the data confine v to where |centre - skew v| < 5.5 sd.
            centre = pull / cavity - zero
            middle = (centre * skew + 15) / skew**2
            half = middle**2 - (centre**2 - 30 * (1 / cavity + extra)) / skew**2
            half = np.sqrt(max(half, 0.0))
            low, high = max(low, middle - half), min(high, middle + half)
        lumped = False
        if b == 0:
            # Below `flat` the gamma prior is a power and the likelihood constant, so the rest of
            # the lattice is a geometric series, which joins the first node.
            tilt = (pull - cavity * zero) / (1 + cavity * extra)
            flat = 1e-3 / (p + cavity / (1 + cavity * extra) + tilt * tilt + abs(skew * tilt))
            lumped, low = low < flat, max(low, flat)
        if not ((lumped or low < now) and now < high and low < high):
            continue
        start = np.log(low)
        step = (np.log(high) - start) / NODES
        start += (u - start) - step * np.floor((u - start) / step)
        ratio, node[0] = np.exp(step), np.exp(start)
        for j in range(1, NODES):
            node[j] = node[j - 1] * ratio
        for j in range(NODES):
            w, offset = node[j] + extra, zero + skew * node[j]
            shrink[j] = 1 / (1 + cavity * w)
            slope[j] = (pull - cavity * offset) * shrink[j]
            fit = pull * pull * w * shrink[j] + offset * (pull * shrink[j] + slope[j])
            log_weight[j] = p * step * j + (fit - a * node[j] - b / node[j]) / 2
        top = log_weight[0]
        for j in range(1, NODES):
            top = log_weight[j] if log_weight[j] > top else top
        for j in range(NODES):
            weight[j] = _exp_negative(log_weight[j] - top) * np.sqrt(shrink[j])
        total = pulls = spread = skewed = widened = steps = mean = inverse = first = second = 0.0
        if lumped:
            series = 1 / np.expm1(p * step)
            weight[0] *= 1 + series
            steps = -series * weight[0]
        for j in range(NODES):
            weighted, w = weight[j] * slope[j], node[j] + extra
            total += weight[j]
            pulls += weighted
            moved = w * slope[j] + zero + skew * node[j]
            spread += weighted * moved + weight[j] * shrink[j]
            first += weight[j] * moved
            second += weight[j] * (moved * moved + w * shrink[j])
            skewed += weighted * (node[j] - 1)
            widened += weighted * slope[j] - weight[j] * cavity * shrink[j]
            steps += weight[j] * j
            mean += weight[j] * node[j]
            inverse += weight[j] / node[j]
        rows[0, k], rows[1, k] = pulls / total, spread / (total * variance)
        rows[2, k], rows[3, k] = skewed / total, widened / (2 * total)
        rows[4, k], rows[5, k] = (
            first / (total * variance),
            (second / total - variance) / variance**2,
        )
        moments[0, g] = start + step * steps / total
        moments[1, g], moments[2, g] = mean / total, inverse / total


@kernel(fastmath=_FAST)
def add_scores(
    indptr: Array,
    cols: Array,
    B: Array,
    group: Array,
    variance: Array,
    q: Array,
    x: Array,
    cross: Array,
    moved: Array,
    widened: Array,
    rows: Array,
    by_entry: Array,
    by_row: Array,
) -> None:
    """Add one sweep's gradient, and its control, to the sums.

    `cross` is B P^-1. `moved` and `widened` are the changes in the mean of x and in `cross` when
    each v in turn is integrated out. `by_entry` sums the gradient in B and the control of the
    normal rows. `by_row` sums the gradient in d, gamma and the nugget, then the control in d of the
    normal rows and that of the others.
    """
    for k in range(len(q)):
        shift = -q[k] * rows[4, k]  # a row's own v is in its score already
        for entry in range(indptr[k], indptr[k + 1]):
            shift += B[entry] * moved[cols[entry]]
        shift /= variance[k]
        for entry in range(indptr[k], indptr[k + 1]):
            column = cols[entry]
            by_entry[0, entry] -= rows[0, k] * x[column] + rows[1, k] * cross[entry]
            if group[k] < 0:
                change = shift * x[column] + rows[0, k] * moved[column]
                by_entry[1, entry] -= change + widened[entry] / variance[k]
        by_row[0, k] += rows[0, k]
        by_row[1, k] += rows[2, k]
        by_row[2, k] += rows[3, k]
        by_row[3 if group[k] < 0 else 4, k] += shift

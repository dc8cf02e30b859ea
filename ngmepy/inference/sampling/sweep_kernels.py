"""The compiled sweep of the collapsed sampler, and the score along it, in eight chains at once.

A sweep follows a `Schedule`. At each leaf it has the exact normal law of the leaf's x given every
v. It draws each v of the leaf with x integrated out (`lattice_kernels`), and corrects that law by a
change of rank one.

Given v, a row's residual r = B x - d - gamma (v - 1) has variance w = v + nugget, and its log
density is -(r^2 / w + log w) / 2. By Fisher's identity, the score is the posterior mean of that
density's gradient. Its slope in d, r / w, is called the row's pull. Both x and the row's own v are
integrated out of it.
"""

from typing import NamedTuple

import numpy as np

from _fieldquake.kernel import kernel
from ngmepy.inference.sampling.lattice_kernels import (
    MOST_NODES,
    Cavities,
    Lattice,
    Prior,
    given_v,
    update,
)
from ngmepy.linalg.front_kernels import TILE, add_message, clear, eliminate, take_message
from ngmepy.linalg.lanes import (
    Lanes,
    Pointer,
    as_precise,
    full,
    inlined,
    inner,
    lanes,
    largest,
    maximum,
    sqrt,
    where,
)
from ngmepy.linalg.schedule import END_ROW, FIRST_ROW, ONE, OTHER, RECEIVER, VISIT, Schedule

Array = np.ndarray

UNPLACED = -1
_KEPT = -2
_TINY = 1e-30  # keeps a variance positive
_ROUNDING = 1e-15  # of a sum, as a share of its terms
_TRUSTED = 100  # roundings; a smaller difference has under three digits left
_WORTH_WIDENING = (
    1e3  # of terms / w^2; below it, a cavity that rounding hides is too weak to matter
)


class Rows(NamedTuple):
    """The pattern of B, and each row's v and partner (see `Mixing`); v ends with a 1."""

    indptr: Array
    cols: Array
    group: Array
    partner: Array


class Values(NamedTuple):
    """The standard form and the state of the chains. `gig` and `uniforms` have three for each v."""

    B: Pointer
    d: Pointer
    gamma: Pointer
    nugget: Pointer
    gig: Pointer
    v: Pointer
    uniforms: Pointer


class Sums(NamedTuple):
    """The gradient, summed over the sweeps; `moments` has the log v, v and 1 / v of each v."""

    B: Pointer
    d: Pointer
    gamma: Pointer
    nugget: Pointer
    moments: Pointer


class Space(NamedTuple):
    """Room to work in.

    Attributes
    ----------
    messages, front
        See `front_kernels`.
    mean, covariance
        Of the x of a leaf, in the order of its front.
    cross
        In two lines, the covariance of those x with the rows of one v.
    variance, slope
        For those rows: their variances, and the slopes of their mean pulls in each other's t.
    sensitivity
        The sum of P_jj (P^-1)_jj over the visits, which is the error in log det P in roundings.
    """

    messages: Pointer
    front: Pointer
    mean: Pointer
    covariance: Pointer
    cross: Pointer
    variance: Pointer
    slope: Pointer
    sensitivity: Pointer


@inlined
def _score_given_v(
    rows: Rows, k: int, place: Array, f: int, values: Values, sums: Sums, space: Space
) -> None:
    """Add the score of a row whose v stays as it is."""
    v = values.v[rows.group[k]]
    precision = 1 / (v + values.nugget[k])
    residual = -values.d[k] - values.gamma[k] * (v - 1)
    for entry in range(rows.indptr[k], rows.indptr[k + 1]):
        residual += values.B[entry] * space.mean[place[rows.cols[entry]]]
    pull = residual * precision
    variance = full(0.0)
    for entry in range(rows.indptr[k], rows.indptr[k + 1]):
        j = place[rows.cols[entry]]
        cross = full(0.0)
        for other in range(rows.indptr[k], rows.indptr[k + 1]):
            cross += values.B[other] * space.covariance[j * f + place[rows.cols[other]]]
        variance += values.B[entry] * cross
        sums.B[entry] -= pull * space.mean[j] + precision * cross
    sums.d[k] += pull
    sums.gamma[k] += pull * (v - 1)
    sums.nugget[k] += (pull * pull - precision * (1 - precision * variance)) * 0.5


@inlined
def _turn(pair: Pointer, gap: int, cos: Lanes, sin: Lanes) -> None:
    """Rotate the two values that lie `gap` apart."""
    first = pair[0]
    pair[0] = cos * first + sin * pair[gap]
    pair[gap] = cos * pair[gap] - sin * first


@inner
def _fill_cavities(
    rows: Rows,
    members: tuple[int, int],
    size: int,
    place: Array,
    f: int,
    values: Values,
    space: Space,
    cavities: Cavities,
) -> tuple[Lanes, Lanes, Lanes]:
    """Fill `cavities` for the `size` rows of one v, and return the cos and sin of their turn.

    A pair's noise has no direction, so its rows are turned until they are uncorrelated. Dividing
    the normal law of t by the row's own density takes 1 / w off its precision, and tilts it by
    r / w.

    Where w is tiny, that difference is lost in rounding. The last result is then a w at which it
    would not be, and otherwise 0.
    """
    between = full(0.0)
    terms = full(0.0)  # the size of those that cancel in a row's variance
    for i in range(size):
        k = members[i]
        cross = space.cross + i * f
        for j in range(f):
            cross[j] = 0.0
        mean = -values.d[k]
        for entry in range(rows.indptr[k], rows.indptr[k + 1]):
            B = values.B[entry]
            at = place[rows.cols[entry]]
            mean += B * space.mean[at]
            terms += B * B * space.covariance[at * f + at]
            for j in range(f):
                cross[j] += B * space.covariance[at * f + j]
        variance = full(0.0)
        between = full(0.0)
        for entry in range(rows.indptr[k], rows.indptr[k + 1]):
            variance += values.B[entry] * cross[place[rows.cols[entry]]]
            between += values.B[entry] * space.cross[place[rows.cols[entry]]]
        space.variance[i] = variance
        cavities.gamma[i] = values.gamma[k]
        cavities.offset[i] = -values.gamma[k] - mean

    cos = full(1.0)
    sin = full(0.0)
    if size == 2:  # Jacobi's rotation
        gap = space.variance[0] - space.variance[1]
        root = sqrt(gap * gap + 4 * between * between + _TINY**2)
        tan = 2 * between / (gap + where(gap < 0, -root, root))
        cos = 1 / sqrt(1 + tan * tan)
        sin = tan * cos
        space.variance[0] += tan * between
        space.variance[1] -= tan * between
        _turn(cavities.gamma, 1, cos, sin)
        _turn(cavities.offset, 1, cos, sin)
        for j in range(f):
            _turn(space.cross + j, f, cos, sin)

    v = values.v[rows.group[members[0]]]
    w = v + values.nugget[members[0]]
    own = 1 / as_precise(w, terms)
    wider = full(0.0)
    for i in range(size):
        wider = where(w - space.variance[i] < _TRUSTED * _ROUNDING * terms, terms, wider)
        space.variance[i] = maximum(_TINY, space.variance[i])
        least = _ROUNDING * (terms * own + 1) * own  # no precision is known to be smaller
        cavities.precision[i] = maximum(least, 1 / space.variance[i] - own)
        cavities.tilt[i] = -(cavities.offset[i] + cavities.gamma[i] * v) * own
    return cos, sin, where(wider > _WORTH_WIDENING * w * w, wider + 1, 0.0)


@inner
def _update_v(
    rows: Rows,
    members: tuple[int, int],
    size: int,
    cos: Lanes,
    sin: Lanes,
    uniforms: Pointer,
    place: Array,
    f: int,
    values: Values,
    sums: Sums,
    space: Space,
    cavities: Cavities,
    lattice: Lattice,
) -> None:
    """Draw the v of some rows from their `cavities`, add their scores, and correct the law of x."""
    k = members[0]
    g = rows.group[k]
    nugget = values.nugget[k]
    prior = Prior(values.gig[3 * g], values.gig[3 * g + 1], values.gig[3 * g + 2], nugget)
    new, n = update(prior, cavities, size, values.v[g], uniforms, lattice, sums.moments + 3 * g)
    values.v[g] = new

    for i in range(size):
        pull = skew = squared = shrink = full(0.0)
        for j in range(n):
            weighted = lattice.weight[j] * lattice.pull[i * MOST_NODES + j]
            pull += weighted
            skew += weighted * lattice.v[j]
            squared += weighted * lattice.pull[i * MOST_NODES + j]
            shrink += lattice.weight[j] * lattice.shrink[i * MOST_NODES + j]
        # Given v, t has the mean w pull + offset + gamma v, and the covariance shrink with r / w.
        for other in range(size):
            product = cavities.offset[other] * pull + cavities.gamma[other] * skew
            for j in range(n):
                shift = (lattice.v[j] + nugget) * lattice.pull[other * MOST_NODES + j]
                product += lattice.weight[j] * lattice.pull[i * MOST_NODES + j] * shift
            space.slope[other] = (product + shrink if other == i else product) / space.variance[
                other
            ]
        # A pair has no nugget to estimate, so the score of w matters for a single row only.
        sums.nugget[k] += (squared - cavities.precision[i] * shrink) * 0.5
        for member in range(size):
            share = cos if member == i else (sin if member > i else -sin)
            row = members[member]
            sums.d[row] += share * pull
            sums.gamma[row] += share * (skew - pull)
            # Given the rows' t, x no longer depends on v, and is linear in t.
            for entry in range(rows.indptr[row], rows.indptr[row + 1]):
                at = place[rows.cols[entry]]
                by_x = pull * space.mean[at]
                for other in range(size):
                    by_x += space.slope[other] * space.cross[other * f + at]
                sums.B[entry] -= share * by_x

    for i in range(size):
        shrink, pull, _ = given_v(cavities, i, new, nugget)
        cross = space.cross + i * f
        inverse = 1 / space.variance[i]
        move = ((new + nugget) * pull + cavities.offset[i] + cavities.gamma[i] * new) * inverse
        growth = ((new + nugget) * shrink * inverse - 1) * inverse
        for at in range(f):
            space.mean[at] += move * cross[at]
            multiple = growth * cross[at]
            for j in range(f):
                space.covariance[at * f + j] += multiple * cross[j]


@inner
def _number(
    plan: Schedule, step: Array, rows: Rows, place: Array, columns: Array
) -> tuple[int, int]:
    """List the `columns` of a step's front and give each its `place` in the list.

    Returns how many are to be integrated out, which come first, and how many there are.
    """
    first = last = 0
    if step[RECEIVER] != VISIT:
        first = plan.boundary_start[step[RECEIVER]]
        last = plan.boundary_start[step[RECEIVER] + 1]
    for at in range(first, last):
        place[plan.boundary[at]] = _KEPT
    count = 0
    for source in range(ONE - step[END_ROW] + step[FIRST_ROW], OTHER + 1):
        # The rows come as the negative sources.
        listed = rows.cols if source < 0 else plan.boundary
        starts = rows.indptr if source < 0 else plan.boundary_start
        k = plan.order[step[END_ROW] + source] if source < 0 else step[source]
        for at in range(starts[k], starts[k + 1]):
            if place[listed[at]] == UNPLACED:
                place[listed[at]] = count
                columns[count] = listed[at]
                count += 1
    for at in range(first, last):
        place[plan.boundary[at]] = count + at - first
        columns[count + at - first] = plan.boundary[at]
    return count, count + last - first


@inner
def _add_row(
    A: Pointer, stride: int, f: int, rows: Rows, k: int, place: Array, values: Values
) -> None:
    """Add the row `k` to a front, whose `f` columns begin at `A`."""
    v = values.v[rows.group[k]]
    precision = 1 / as_precise(v + values.nugget[k], A[0])
    target = values.d[k] + values.gamma[k] * (v - 1)
    for entry in range(rows.indptr[k], rows.indptr[k + 1]):
        i = place[rows.cols[entry]]
        weighted = precision * values.B[entry]
        A[f * stride + i] += weighted * target
        for other in range(rows.indptr[k], entry + 1):
            j = place[rows.cols[other]]
            A[max(i, j) * stride + min(i, j)] += weighted * values.B[other]


@inner
def _reduce(
    plan: Schedule,
    step: Array,
    dropped: int,
    f: int,
    rows: Rows,
    indices: Array,
    values: Values,
    space: Space,
) -> None:
    """Fill a step's front, and send its message; or on a visit, find the mean and covariance."""
    place = indices[0]
    positions = indices[2]
    is_visit = step[RECEIVER] == VISIT
    first = -dropped % TILE
    # A visit puts the identity below the front, and finds minus the inverse beside that.
    size = first + f + 1 + (f if is_visit else 0)
    stride = size + -size % TILE + 1  # odd, so that a column spreads over the cache
    clear(space.front, stride, first)
    A = space.front + first * (stride + 1)
    for source in range(ONE, OTHER + 1):
        start = plan.boundary_start[step[source]]
        count = plan.boundary_start[step[source] + 1] - start
        for at in range(count):
            positions[at] = place[plan.boundary[start + at]]
        positions[count] = f
        add_message(A, stride, space.messages + plan.address[step[source]], count + 1, positions)
    for at in range(step[FIRST_ROW], step[END_ROW]):
        _add_row(A, stride, f, rows, plan.order[at], place, values)
    for j in range(f if is_visit else 0):
        space.mean[j] = A[j * stride + j]  # until it has been weighed against the variance
        A[(f + 1 + j) * stride + j] = 1.0
    eliminate(space.front, stride, size, first + dropped, f + 1 if is_visit else size)
    corner = A + dropped * (stride + 1)
    if not is_visit:
        take_message(corner, stride, space.messages + plan.address[step[RECEIVER]], f - dropped + 1)
        return
    for i in range(f):
        space.sensitivity[0] -= space.mean[i] * corner[(i + 1) * (stride + 1)]
        space.mean[i] = -corner[(i + 1) * stride]
        for j in range(i + 1):
            covariance = -corner[(i + 1) * stride + j + 1]
            space.covariance[i * f + j] = covariance
            space.covariance[j * f + i] = covariance


@kernel(_nrt=False)
def follow(
    plan: Schedule,
    rows: Rows,
    indices: Array,
    passes: int,
    all_values: Values,
    all_sums: Sums,
    all_space: Space,
    all_cavities: Cavities,
    all_lattice: Lattice,
) -> None:
    """Make the steps of `plan`. `indices` has room for three lists; the first is `UNPLACED`."""
    values = lanes(all_values)
    sums = lanes(all_sums)
    space = lanes(all_space)
    cavities = lanes(all_cavities)
    lattice = lanes(all_lattice)
    place = indices[0]
    columns = indices[1]
    for step in plan.steps:
        dropped, f = _number(plan, step, rows, place, columns)
        _reduce(plan, step, dropped, f, rows, indices, values, space)
        n_rows = step[END_ROW] - step[FIRST_ROW] if step[RECEIVER] == VISIT else 0
        for turn in range(passes * n_rows):
            k = plan.order[step[FIRST_ROW] + turn % n_rows]
            other = rows.partner[k]
            if other < 0:
                _score_given_v(rows, k, place, f, values, sums, space)
            if other < k:
                continue
            members = k, other
            size = 1 if other == k else 2
            cos, sin, wider = _fill_cavities(rows, members, size, place, f, values, space, cavities)
            if largest(wider) > 0:  # a cavity does not depend on its own rows' variance
                nugget = values.nugget[k]
                values.nugget[k] = values.nugget[other] = nugget + wider
                _reduce(plan, step, dropped, f, rows, indices, values, space)
                cos, sin, _ = _fill_cavities(rows, members, size, place, f, values, space, cavities)
                values.nugget[k] = values.nugget[other] = nugget
            uniforms = values.uniforms + 3 * (passes * rows.group[k] + turn // n_rows)
            _update_v(
                rows,
                members,
                size,
                cos,
                sin,
                uniforms,
                place,
                f,
                values,
                sums,
                space,
                cavities,
                lattice,
            )
        for j in range(f):
            place[columns[j]] = UNPLACED

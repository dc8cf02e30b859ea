"""Stationary autoregressions, with or without a moving average."""

from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.arrays import ragged_range
from _fieldquake.checks import number, numbers, whole
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.domain import Domain, MeshLike
from ngmepy.operators.jumps import jump_rows
from ngmepy.operators.matrices import Matrix
from ngmepy.operators.nodes import Nodes
from ngmepy.operators.sites import Sites
from ngmepy.parameters import Block, Function, correlation
from ngmepy.spec import either, specification

MAX_ORDER = 100
"""An evaluation costs the cube of the order, as each coefficient has a derivative of the band."""

PERSISTENCE_GUESSES = 0.2, 1.5, 4.0
"""Starts for 2 artanh of the first autocorrelation, which is then 0.1, 0.64 and 0.96."""

CYCLE_PERIODS = 3, 4, 6, 12, 30
"""The periods of the damped cycles that a fit may also start from."""

CYCLE_DAMPING = -0.7
"""The last partial autocorrelation of those starts: strong, yet well inside its range."""


def predictors(theta: np.ndarray) -> np.ndarray:
    """Return in row k the coefficients of the best predictor from k lags (Durbin and Levinson).

    tanh(theta / 2) are the partial autocorrelations, so every theta is a stationary model.
    """
    table = np.zeros((len(theta) + 1, len(theta)), theta.dtype)
    for k, partial in enumerate(correlation(theta)):
        table[k + 1, :k] = table[k, :k] - partial * table[k, :k][::-1]
        table[k + 1, k] = partial
    return table


def _unconstrained(coefficients: np.ndarray) -> np.ndarray | None:
    """Return the theta with these `coefficients`, or None if they are not stationary."""
    theta = np.zeros(len(coefficients))
    for k in reversed(range(len(theta))):
        partial = coefficients[k]
        if abs(partial) >= 1:
            return None
        theta[k] = 2 * np.arctanh(partial)
        coefficients = (coefficients[:k] + partial * coefficients[:k][::-1]) / (1 - partial**2)
    return theta


def _stride(domain: Domain) -> int:
    """Return the greatest common divisor of the gaps between rows, such as 7 for weeks in days."""
    used = np.bincount(domain.A.indices, minlength=domain.n) > 0
    nodes = Nodes(domain.loc[used], domain.replicate[used])
    return int(np.gcd.reduce(nodes.gap[~nodes.is_first].astype(np.int64))) or 1


def _with_starts(block: Block, domain: Domain) -> Block:
    """Give AR coefficients their starts: persistent, alternating and, from order 2, cyclic."""
    order = len(block)
    stride = _stride(domain)

    def first_order(rho: float) -> np.ndarray:
        # The data show only rho^stride, so the likelihood is flat unless that is far from 0.
        root = np.sign(rho) * abs(rho) ** (1 / stride)
        return 2 * np.arctanh(root) * (np.arange(order) == 0)

    alternatives = [first_order(CYCLE_DAMPING)] if order else []
    if order >= 2:  # a damped cycle has partial autocorrelations near cos(frequency) and -1
        for period in CYCLE_PERIODS:
            partials = [np.cos(2 * np.pi / period), CYCLE_DAMPING]
            alternatives.append(2 * np.arctanh(np.pad(partials, (0, order - 2))))
    guesses = [first_order(np.tanh(level / 2)) for level in PERSISTENCE_GUESSES]
    # A climb cannot cross 0 where the likelihood is flat there. An even stride hides the sign.
    detached = alternatives[:1] if stride > 1 and stride % 2 else []
    return replace(block, guesses=guesses, alternatives=alternatives, detached=detached)


def coefficient_block(
    name: str, given: ArrayLike | None, order: int | None, fixed: ArrayLike, sign: int = 1
) -> Block:
    """Return the block of AR coefficients, or with `sign` -1 of invertible MA coefficients."""
    values = None if given is None else numbers(given, name)
    if order is None and values is not None:
        order = len(values)
    if order is None or whole(order, f"the order of {name}", 0) > MAX_ORDER:
        raise ValueError(f"give {name}, or an order of at most {MAX_ORDER}")
    order = int(order)
    if values is None:
        values = np.zeros(order)
    if len(values) != order:
        raise ValueError(f"{name} has {len(values)} values but the order is {order}")
    theta = _unconstrained(sign * values)
    if theta is None:
        kind = "stationary" if sign > 0 else "invertible"
        raise ValueError(f"{name} = {values.tolist()} is not {kind}")

    held = np.broadcast_to(np.asarray(fixed, bool), order)
    # What is held is theta, and so a partial autocorrelation. A coefficient equals its partial
    # autocorrelation only if all the later ones are 0, so those must be held too, and at 0.
    free_after_held = (held[:-1] & ~held[1:]).any()
    if not held.all() and (free_after_held or theta[held][1:].any()):
        raise ValueError(f"fix all of {name}, or else one coefficient and zeros after it")
    return Block(
        [f"{name}{j + 1}" for j in range(order)],
        theta,
        link=lambda theta: sign * predictors(theta)[-1],
        given=given is not None,
        fixed=held,
        role=name,
    )


def integer_domain(mesh: MeshLike, sites: Sites) -> Domain:
    """Return a domain of consecutive integers. Dates are counted in their own step."""
    domain = Domain.of(mesh, replace(sites, integer=True), "anywhere")
    if (domain.gap[~domain.is_first] != 1).any():
        raise ValueError("the mesh of an autoregression must have nodes 1 apart")
    return domain


def _jumping_domain(mesh: MeshLike, sites: Sites, memory: int) -> Domain:
    """Return `integer_domain`, less the inside of long gaps where that can be integrated out."""
    if mesh is None and sites.normal and not sites.plain_nodes:
        return Domain.of_integers(sites, "anywhere", memory)
    return integer_domain(mesh, sites)


class _Rows(NamedTuple):
    """Some rows of K: their entries, and their part of log det K. K is lower triangular."""

    rows: np.ndarray
    cols: np.ndarray
    values: Function
    logdet: Function


def _prediction_errors(p: int, at: np.ndarray, lags: np.ndarray) -> _Rows:
    """Return the rows `at`, each x_t less its best predictor from its `lags` nodes before.

    Each row is scaled to the variance of the noise. A lag with partial autocorrelation phi
    multiplies the error's variance by 1 - phi^2, and with all p lags the error is the noise. So a
    row with k lags is scaled by the product of sqrt(1 - phi_j^2) over j > k.
    """
    rows = np.repeat(at, lags + 1)
    back = -ragged_range(-lags, lags + 1)  # k, ..., 1, 0 along a row with k lags
    # Entries are read by flat index from a table whose line is k and whose column is `back`.
    cell = np.repeat(lags, lags + 1) * (p + 1) + back
    rows_by_lags = np.bincount(lags, minlength=p + 1)

    def log_scales(theta: np.ndarray) -> np.ndarray:
        """Return the log of the scale for k = 0, ..., p."""
        log_roots = -np.log(np.cosh(theta[:p] / 2))  # 1 - tanh^2 is 1 / cosh^2
        return np.append(np.cumsum(log_roots[::-1])[::-1], 0)

    def values(theta: np.ndarray) -> np.ndarray:
        unscaled = np.hstack([np.ones((p + 1, 1)), -predictors(theta[:p])])
        return (unscaled * np.exp(log_scales(theta))[:, None]).take(cell)

    return _Rows(rows, rows - back, values, lambda theta: rows_by_lags @ log_scales(theta))


def _after_jumps(p: int, at: np.ndarray, lags: np.ndarray, gap: np.ndarray) -> _Rows:
    """Return the rows `at`, each of which lies `lags` nodes after the end of its `gap`.

    `jump_rows` has a block for each distinct gap. Its line k spans the p nodes before the gap and
    the first k + 1 after it, so that its column p + k is on the diagonal of K.
    """
    gaps, block = np.unique(gap, return_inverse=True)
    widths = p + lags + 1
    column = ragged_range(0, widths)
    cell = np.repeat(block, widths), np.repeat(lags, widths), column
    earliest_node = at - lags - p

    def blocks(theta: np.ndarray) -> np.ndarray:
        return jump_rows(predictors(theta[:p])[-1], gaps)

    return _Rows(
        rows=np.repeat(at, widths),
        cols=np.repeat(earliest_node, widths) + column,
        values=lambda theta: blocks(theta)[cell],
        logdet=lambda theta: np.log(blocks(theta)[block, lags, p + lags]).sum(),
    )


def _joined(first: _Rows, second: _Rows) -> _Rows:
    return _Rows(
        rows=np.append(first.rows, second.rows),
        cols=np.append(first.cols, second.cols),
        values=lambda theta: np.append(first.values(theta), second.values(theta)),
        logdet=lambda theta: first.logdet(theta) + second.logdet(theta),
    )


def _autoregression(title: str, block: Block, nodes: Nodes, domain: Domain) -> Structure:
    """Return the model whose K turns x on `nodes` into independent noise.

    The nodes fall into runs of consecutive integers, parted by gaps that have no nodes. The first
    p rows of a replicate have fewer than p lags, which starts it stationary. The first p rows of a
    later run jump back over the gap, to the last p nodes of the run before.
    """
    p = len(block)
    every = np.arange(nodes.n)
    run_start = np.maximum.accumulate(np.where(nodes.gap == 1, 0, every))
    lags = np.minimum(every - run_start, p)  # within the node's own run
    jumps = (lags < p) & ~nodes.is_first[run_start]

    parts = _prediction_errors(p, every[~jumps], lags[~jumps])
    if jumps.any():
        gap = nodes.gap[run_start[jumps]]
        parts = _joined(parts, _after_jumps(p, every[jumps], lags[jumps], gap))
    K = Matrix(parts.rows, parts.cols, (nodes.n, nodes.n), parts.values)
    h = np.ones(nodes.n)
    return Structure(title, K, parts.logdet, h, [block], domain, replicate=nodes.replicate)


@specification
class ar(Operator):
    """A stationary autoregression, W_t = rho_1 W_(t-1) + ... + rho_p W_(t-p) + noise.

    Parameters
    ----------
    mesh : array_like or Mesh1D, optional
        Consecutive integers. By default, all from the smallest to the largest of the map. Dates
        are counted in their own step, such as weeks or months.
    rho : array_like, optional
        The coefficients.
    order : int, optional
        Their number, if they are not given.

    Returns
    -------
    Operator
    """

    integer: ClassVar[bool] = True
    mesh: MeshLike = None
    rho: ArrayLike | None = None
    order: int | None = None

    def build(self, sites: Sites) -> Structure:
        block = coefficient_block("rho", self.rho, self.order, False)
        domain = _jumping_domain(self.mesh, sites, len(block))
        return _autoregression(f"AR({len(block)})", _with_starts(block, domain), domain, domain)


@specification
class ar1(Operator):
    """W_t = rho W_(t-1) + noise, started with sqrt(1 - rho^2) W_1 = noise.

    Parameters
    ----------
    mesh : array_like or Mesh1D, optional
        As for `ar`.
    rho : float, optional
        Between -1 and 1; 0 in a simulation, and chosen from the data to start a fit.
    theta_K : float, optional
        2 artanh(rho), in place of `rho`.

    Returns
    -------
    Operator

    Examples
    --------
    >>> ar1([1, 2, 3], rho=0.6).K.toarray()
    array([[ 0.8,  0. ,  0. ],
           [-0.6,  1. ,  0. ],
           [ 0. , -0.6,  1. ]])
    """

    integer: ClassVar[bool] = True
    mesh: MeshLike = None
    rho: float | None = None
    theta_K: float | None = None

    def build(self, sites: Sites) -> Structure:
        from_theta = None if self.theta_K is None else np.tanh(number(self.theta_K, "theta_K") / 2)
        given = either(rho=self.rho, theta_K=from_theta)
        rho = None if given is None else number(given, "rho", -1, 1)
        structure = ar(self.mesh, rho, 1).build(sites)
        structure.blocks[0].names = ["rho"]
        return structure


@specification
class arma(Operator):
    """A stationary ARMA(p, q): W_t = x_t + ma_1 x_(t-1) + ... + ma_q x_(t-q), with x an `ar`.

    Parameters
    ----------
    mesh : array_like or Mesh1D, optional
        As for `ar`.
    ar_order, ma_order : int, optional
        p and q; 1 unless the coefficients are given.
    ar, ma : array_like, optional
        The coefficients.
    fix_ar, fix_ma : bool or array_like of bool
        Hold them at their given values.

    Returns
    -------
    Operator
    """

    integer: ClassVar[bool] = True
    mesh: MeshLike = None
    ar_order: int | None = None
    ma_order: int | None = None
    ar: ArrayLike | None = None
    ma: ArrayLike | None = None
    fix_ar: ArrayLike = False
    fix_ma: ArrayLike = False

    def build(self, sites: Sites) -> Structure:
        ar_order = 1 if self.ar is None and self.ar_order is None else self.ar_order
        ma_order = 1 if self.ma is None and self.ma_order is None else self.ma_order
        auto = coefficient_block("ar", self.ar, ar_order, self.fix_ar)
        moving = coefficient_block("ma", self.ma, ma_order, self.fix_ma, sign=-1)
        p = len(auto)
        q = len(moving)
        domain = _jumping_domain(self.mesh, sites, p + q)
        auto = _with_starts(auto, domain)

        # x starts q steps before each run of W, so that W is stationary from its first node.
        counts = np.where(domain.gap == 1, 1, 1 + q)
        loc = ragged_range(domain.loc - counts + 1, counts)
        nodes = Nodes(loc, np.repeat(domain.replicate, counts))
        now = np.cumsum(counts) - 1

        def weights(theta: np.ndarray) -> np.ndarray:
            return np.tile(np.append(moving.link(theta[p:])[::-1], 1), domain.n)

        Z = Matrix(
            np.repeat(np.arange(domain.n), q + 1),
            (now[:, None] + np.arange(-q, 1)).ravel(),
            (domain.n, nodes.n),
            weights,
        )
        structure = _autoregression(f"ARMA({p}, {q})", auto, nodes, domain)
        return replace(structure, blocks=[auto, moving], Z=Z)


@specification
class arma11(Operator):
    """`arma` with one coefficient of each kind: W_t = x_t + ma x_(t-1), with x an `ar1`.

    Returns
    -------
    Operator
    """

    integer: ClassVar[bool] = True
    mesh: MeshLike = None
    ar: float | None = None
    ma: float | None = None
    fix_ar: bool = False
    fix_ma: bool = False

    def build(self, sites: Sites) -> Structure:
        return arma(self.mesh, 1, 1, self.ar, self.ma, self.fix_ar, self.fix_ma).build(sites)

"""Blocks of unconstrained parameters, their links to the natural scale, and derivatives."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy  # its parts load on first use
from numpy.typing import ArrayLike

from _fieldquake.checks import numbers
from ngmepy.errors import SizeError

Function = Callable[[np.ndarray], Any]
"""A function of the parameter vector. It must be analytic and accept complex numbers."""

MAX_COLUMNS = 1000
"""Each column of a basis is a parameter, and a fit holds dense matrices of their number squared."""

_COMPLEX_STEP = 1e-30  # its square vanishes beside any number that a model computes
_SAME = 1e-12  # numbers this close, for their size, differ by rounding
_DEPENDENT = 1e-12  # a column with less than this share of its own is lost in rounding


class LogDensity(Protocol):
    """What a block needs of a prior."""

    target: str

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """Return the log density, up to a constant."""


def differentiate(function: Function, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the value of `function` and its derivatives, one row a parameter.

    They come from the complex step, f'(x) = Im f(x + i e) / e, which involves no difference and
    is exact to rounding (Squire and Trapp, 1998). So each model states its matrices once, and
    never their derivatives.
    """
    if not len(theta):
        value = np.asarray(function(theta), float)
        return value, np.zeros((0, *value.shape))
    points = theta + 1j * _COMPLEX_STEP * np.eye(len(theta))
    results = [np.asarray(function(point)) for point in points]
    derivatives = np.array([result.imag for result in results]) / _COMPLEX_STEP
    return results[0].real.astype(float), derivatives


def differentiate_at_once(function: Function, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `differentiate` does, for a `function` that takes many points in columns."""
    results = function(theta[:, None] + 1j * _COMPLEX_STEP * np.eye(len(theta)))
    return results[:, 0].real, results.imag.T / _COMPLEX_STEP


def identity(theta: np.ndarray) -> np.ndarray:
    """Return `theta`: the link of a parameter that can take any value."""
    return theta


def invert(link: Function, natural: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Return the values whose `link` is `natural`, or comes closest; `guess` is tried first."""
    if np.allclose(link(guess), natural, rtol=_SAME, atol=0):
        return guess
    if link is identity:
        return natural
    # The natural values may have different units.
    units = np.linalg.norm(differentiate(link, guess)[1], axis=0)
    units[units == 0] = 1

    def misfit(theta: np.ndarray) -> np.ndarray:
        return (link(theta) - natural) / units

    tolerances = {"gtol": _SAME, "xtol": _SAME, "ftol": _SAME}
    return scipy.optimize.least_squares(misfit, guess, "cs", x_scale="jac", **tolerances).x


def correlation(theta: np.ndarray) -> np.ndarray:
    """Return rho = tanh(theta / 2): the link of a correlation."""
    return np.tanh(theta / 2)


@dataclass(eq=False)
class Block:
    """Parameters that share a link, such as one sigma or the coefficients of an AR(p).

    Attributes
    ----------
    names : list of str
        One for each parameter on the natural scale.
    value : ndarray
        The unconstrained values: the truth of a simulation and, if `given`, the start of a fit.
    link : callable
        From unconstrained to natural values.
    given, fixed : bool
        Whether the user chose `value`, and whether a fit keeps it. `fixed` may be a mask.
    guesses : sequence of ndarray
        Up to three starts to try when none is given, from rough fields to smooth ones.
    alternatives : sequence of ndarray
        Starts of other kinds, such as oscillations, for a search that needs more.
    detached : sequence of ndarray
        Starts that no climb from the `guesses` can reach, so that every search must compare them.
    basis : ndarray, optional
        The matrix B of a non-stationary parameter B theta.
    unit : float
        The size of a large step in these parameters.
    reach : float
        How many such steps they may go from their start, before they count as at a boundary.
    shift, power : int or ndarray
        Multiplying the field by s adds ``shift * log(s)`` to them, or multiplies them by s^power.
    ratio_power : int or ndarray
        Multiplying only the second of two fields by s multiplies them by s^ratio_power.
    field : int, optional
        The field of a bivariate model whose scale is meant.
    tie : Block, optional
        An earlier block whose values these copy.
    role : str
        The key that priors and the start of a fit know the block by, such as "sigma".
    hidden : bool
        Whether it is a constant of the model, left out of the results.
    spare : bool
        Whether it is a hidden constant that a fit may move from 0, where the other parameters
        could not otherwise express the maximum.
    unidentified : bool
        Whether it is fixed only because the data cannot identify it.
    priors : sequence
        A prior or None for each parameter, or nothing at all.
    prior_scale : callable
        From the unconstrained values to those that the priors are on.
    """

    names: list[str]
    value: np.ndarray
    link: Function = identity
    given: bool = False
    fixed: bool | np.ndarray = False
    guesses: Sequence[np.ndarray] = ()
    alternatives: Sequence[np.ndarray] = ()
    detached: Sequence[np.ndarray] = ()
    basis: np.ndarray | None = None
    unit: float = 1.0
    reach: float = 12.0
    shift: int | np.ndarray = 0
    power: int | np.ndarray = 0
    ratio_power: int | np.ndarray = 0
    field: int | None = None
    tie: "Block | None" = None
    role: str = ""
    hidden: bool = False
    spare: bool = False
    unidentified: bool = False
    priors: Sequence[LogDensity | None] = ()
    prior_scale: Function = identity

    def __len__(self) -> int:
        return len(self.names)

    @property
    def free(self) -> np.ndarray:
        """Which of the parameters a fit estimates."""
        return ~np.broadcast_to(self.fixed, len(self))

    def shown(self, theta: np.ndarray) -> bool:
        """Return whether the results list this block, when it has the values `theta`."""
        return not self.hidden or (self.spare and bool(theta.any()))

    def unconstrained(self, natural: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Return the values whose link is `natural`, or comes closest; `guess` is tried first."""
        return invert(self.link, natural, guess)

    def spread(self, theta: np.ndarray) -> np.ndarray:
        """Return B theta: a value for each row, or one for all."""
        return theta if self.basis is None else self.basis @ theta

    def constant(self, level: float) -> np.ndarray:
        """Return the coefficients whose `spread` comes closest to `level` everywhere."""
        if self.basis is None:
            return np.full(len(self), level)
        return np.linalg.lstsq(self.basis, np.full(len(self.basis), level))[0]


def scalar(name: str, value: ArrayLike | None, default: float = 0.0, **options: Any) -> Block:
    """Return a block of one parameter with the unconstrained `value`, or None if not given."""
    start = np.atleast_1d(np.asarray(default if value is None else value, float))
    options.setdefault("role", name)
    return Block([name], start, given=value is not None, **options)


def _basis(name: str, basis: ArrayLike | None) -> np.ndarray:
    """Return the matrix B, where a vector is one column and the default is a constant."""
    if basis is None:
        return np.ones((1, 1))
    given = np.atleast_1d(basis)
    return numbers(given, f"B_{name}").reshape(len(given), -1)


def linear(
    name: str,
    theta: ArrayLike | None,
    basis: ArrayLike | None,
    rows: int,
    link: Function,
    copies: int = 1,
    **options: Any,
) -> Block:
    """Return the block of a parameter link(B theta) that may vary over `rows` rows.

    Where the rows are those of several `copies`, as for replicates, `basis` may cover just one.
    """
    given = None if theta is None else numbers(theta, f"theta_{name}")
    B = _basis(name, basis)
    width = B.shape[1]
    if given is not None and len(given) != width:
        raise ValueError(
            f"theta_{name} has {len(given)} values but its basis has {width} column(s)"
        )
    if len(B) not in (1, rows, rows / copies):
        raise SizeError(f"the basis of {name} has {len(B):,} rows but {rows:,} are needed")
    if width > MAX_COLUMNS:
        raise ValueError(f"the basis of {name} has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    if width == 1 and (B == 1).all():
        return scalar(name, given, link=link, **options)
    options.setdefault("role", name)
    return Block(
        [f"theta_{name}{j + 1}" for j in range(width)],
        np.zeros(width) if given is None else given,
        given=given is not None,
        basis=np.tile(B, (rows // len(B), 1)),
        **options,
    )


def standardiser(basis: np.ndarray, name: str) -> np.ndarray:
    """Return the upper triangular R for which `basis` R^-1 has orthogonal columns of size 1."""
    R = np.asarray(np.linalg.qr(basis / np.sqrt(len(basis)), mode="r"))
    too_few_rows = len(R) < basis.shape[1]
    if too_few_rows or (abs(R.diagonal()) <= _DEPENDENT * abs(R).max(axis=0)).any():
        raise ValueError(f"{name} are linearly dependent")
    return R * np.sign(R.diagonal())[:, None]


def stack(blocks: Sequence[Block]) -> np.ndarray:
    """Return the unconstrained values of `blocks` as one vector."""
    return np.concatenate([np.zeros(0), *((block.tie or block).value for block in blocks)])


def spans(blocks: Sequence[Sized]) -> list[slice]:
    """Return where each of `blocks`, or of any sized things, lies when they are put in a row."""
    ends = np.cumsum([len(block) for block in blocks], dtype=int).tolist()
    return [slice(end - len(block), end) for block, end in zip(blocks, ends, strict=True)]


def natural(blocks: Sequence[Block], theta: np.ndarray) -> np.ndarray:
    """Return the parameters on the natural scale."""
    parts = (block.link(theta[at]) for block, at in zip(blocks, spans(blocks), strict=True))
    return np.concatenate([np.zeros(0), *parts])

"""Joint draws of the parameters, the fixed effects, the fields and their mixing variables."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from _fieldquake.progress import progress
from _fieldquake.threads import single_threaded_blas
from ngmepy.inference.estimators import estimator_of
from ngmepy.inference.uncertainty.chain import Chain
from ngmepy.inference.uncertainty.posterior import Posterior
from ngmepy.model.point import Point
from ngmepy.model.system import System

Index = slice | np.ndarray

MAX_STORED = 1_000_000_000  # 8 GB
_BURN_IN = 200  # sweeps before draws that are meant to be independent
_THINNING = 5  # sweeps between such draws
_SETTLING = 10  # sweeps after a change of the parameters, which moves the law of v only a little


class Draws(NamedTuple):
    """Draws at one value `theta` of the parameters, one a column.

    `mean_W` averages the exact means given V and beta, so it has less noise than the mean of `W`.
    """

    theta: np.ndarray
    beta: np.ndarray
    W: np.ndarray
    V: np.ndarray
    mean_W: np.ndarray

    @property
    def n(self) -> int:
        """The number of draws."""
        return self.W.shape[1]


def check_draws(size: int, n: int) -> None:
    """Refuse more draws than can be held."""
    if size * n > MAX_STORED:
        raise ValueError(
            f"{n:,} draws of {size:,} values exceed the limit of {MAX_STORED:,} numbers"
        )


def _known_means(point: Point) -> np.ndarray:
    """Return V / v in each row: h, or the user's V where that is held."""
    means = point.h.copy()
    for noise, at in point.system.noises:
        if noise.noise.fix_V:
            means[at] = noise.V
    return means


def _record(
    chain: Chain,
    point: Point,
    n: int,
    thinning: int,
    nodes: Index,
    rows: Index,
    tick: Callable[[], object],
) -> Draws:
    """Return `n` draws of a chain that has moved to the parameters of `point`."""
    system = point.system
    model = system.model
    theta = point.theta
    Z = None if model.Z is None else model.Z.at(theta)

    def field(x: np.ndarray) -> np.ndarray:
        return (x if Z is None else Z @ x)[nodes]

    means = _known_means(point)[rows]
    group = system.mixing.group[rows]
    total = np.zeros(system.gram.n)
    beta = np.empty((n, len(model.beta)))
    W = np.empty((n, len(field(total))))
    V = np.empty((n, len(means)))
    for k in range(n):
        chain.skip(thinning - 1)
        sample = chain.draw()
        beta[k] = sample.beta
        V[k] = means * np.append(sample.v, 1.0)[group]
        W[k] = field(sample.x)
        total += sample.mean
        tick()
    return Draws(theta, beta.T, W.T, V.T, field(total / n))


def draw_posterior(
    system: System,
    posterior: Posterior,
    n: int,
    burn_in: int,
    rng: np.random.Generator,
    *,
    nodes: Index = slice(None),
    rows: Index = slice(0),
    thinning: int = 1,
) -> list[Draws]:
    """Return `n` successive draws, in equal shares at several values of the parameters.

    They hold W at `nodes`, and V in `rows` of the standard form.
    """
    n_nodes = sum(latent.A.shape[1] for latent in system.model.latents)
    check_draws(len(np.arange(n_nodes)[nodes]) + len(system.mixing.group[rows]), n)
    thetas = posterior.sample(n, rng)
    shares = map(len, np.array_split(np.arange(n), len(thetas)))
    chain = estimator_of(system.model).chain(system, posterior.flat_effects, rng)
    found: list[Draws] = []
    with single_threaded_blas(), progress(total=n, desc="sampling") as bar:
        for theta, share in zip(thetas, shares, strict=True):
            chain.move_to(theta)
            chain.skip(min(_SETTLING, burn_in) if found else burn_in)
            point = Point(system, theta)
            found.append(_record(chain, point, share, thinning, nodes, rows, bar.update))
    return found


def draw_independent(
    system: System,
    posterior: Posterior,
    n: int,
    rng: np.random.Generator,
    *,
    nodes: Index = slice(None),
    rows: Index = slice(0),
) -> list[Draws]:
    """Return the draws of `draw_posterior`, far enough apart to be nearly independent."""
    return draw_posterior(
        system, posterior, n, _BURN_IN, rng, nodes=nodes, rows=rows, thinning=_THINNING
    )


def shuffled(parts: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Join the columns drawn at each value of the parameters, so that any few are a fair sample."""
    columns = np.hstack(parts)
    return columns if len(parts) == 1 else columns[:, rng.permutation(columns.shape[1])]

"""The optimisers that a user can name. They take the first steps of a stochastic fit.

Each turns the score into a step, in standardised parameters. The scores of `sgd`, `momentum` and
`adaptive_gd` are taken per observation, so that a step size suits any amount of data.
"""

import itertools
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from _fieldquake.checks import number, one_of
from ngmepy.inference.newton import bfgs_update, bounded_step
from ngmepy.spec import specification

Steps = Iterator[np.ndarray]

_RADIUS = 0.5  # of a Newton step, in large steps; the curvature is measured only now and then
_RETURN = 0.2  # the share of the way by which `bfgs` returns to the measured curvature at each step


class Search(Protocol):
    """What an optimiser sees; it changes after each step."""

    x: np.ndarray
    score: np.ndarray
    curvature: np.ndarray
    n: int

    def secant(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the last step, and the fall in the score over it."""


class Optimizer:
    """A rule for the steps of the search."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in ("stepsize", "epsilon"):
                number(value, name, 0)
            elif name in ("beta1", "beta2") and value is not None:
                self._check_weight(value, name)

    def _check_weight(self, value: float, name: str) -> None:
        number(value, name, below=1, least=0)

    def steps(self, search: Search) -> Steps:
        """Yield one step for each score.

        Yields
        ------
        ndarray
            The step to add to ``search.x``, from the score that `search` holds at that moment.
        """
        raise NotImplementedError


@specification
class precond_sgd(Optimizer):
    """`stepsize` times a Newton step.

    The other arguments tune R's preconditioner, and have no meaning here.
    """

    stepsize: float = 0.5
    preconditioner: str = "fast"
    numerical_eps: float = 1e-5
    precond_by_diff_chain: bool = False
    compute_precond_each_iter: bool = False

    def steps(self, search: Search) -> Steps:
        while True:
            yield bounded_step(search.curvature, self.stepsize * search.score, _RADIUS)


@specification
class sgd(Optimizer):
    """Steps of `stepsize` times the score.

    References
    ----------
    Robbins and Monro (1951). A stochastic approximation method. Annals of Mathematical
    Statistics 22, 400-407.
    """

    stepsize: float = 0.001

    def steps(self, search: Search) -> Steps:
        while True:
            yield self.stepsize * search.score / search.n


@specification
class momentum(Optimizer):
    """Steps of stepsize m, where m <- beta1 m + beta2 score and `beta2` defaults to 1 - beta1.

    References
    ----------
    Polyak (1964). Some methods of speeding up the convergence of iteration methods. USSR
    Computational Mathematics and Mathematical Physics 4, 1-17.
    """

    stepsize: float = 0.05
    beta1: float = 0.9
    beta2: float | None = None

    def _check_weight(self, value: float, name: str) -> None:
        if value != 1:  # nothing here divides by 1 - beta
            super()._check_weight(value, name)

    def steps(self, search: Search) -> Steps:
        share = 1 - self.beta1 if self.beta2 is None else self.beta2
        m = np.zeros_like(search.x)
        while True:
            m = self.beta1 * m + share * search.score / search.n
            yield self.stepsize * m


@specification
class adagrad(Optimizer):
    """Steps of stepsize score / (sqrt(s) + epsilon), where s sums the squared scores.

    See Duchi, Hazan and Singer (2011), Journal of Machine Learning Research 12, 2121-2159.
    """

    stepsize: float = 0.05
    epsilon: float = 1e-8

    def steps(self, search: Search) -> Steps:
        s = np.zeros_like(search.x)
        while True:
            s += search.score**2
            yield self.stepsize * search.score / (np.sqrt(s) + self.epsilon)


@specification
class rmsprop(Optimizer):
    """`adagrad`, with s <- beta1 s + (1 - beta1) score^2.

    References
    ----------
    Tieleman and Hinton (2012). Neural Networks for Machine Learning, lecture 6.5.
    """

    stepsize: float = 0.05
    beta1: float = 0.9
    epsilon: float = 1e-8

    def steps(self, search: Search) -> Steps:
        s = np.zeros_like(search.x)
        while True:
            s = self.beta1 * s + (1 - self.beta1) * search.score**2
            yield self.stepsize * search.score / (np.sqrt(s) + self.epsilon)


@specification
class adam(Optimizer):
    """Steps of stepsize m / (sqrt(s) + epsilon), from running means of the score and its square.

    See Kingma and Ba (2015), Adam: a method for stochastic optimization.
    """

    stepsize: float = 0.05
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def steps(self, search: Search) -> Steps:
        m = np.zeros_like(search.x)
        s = np.zeros_like(search.x)
        for k in itertools.count(1):
            m = self.beta1 * m + (1 - self.beta1) * search.score
            s = self.beta2 * s + (1 - self.beta2) * search.score**2
            root = np.sqrt(s / (1 - self.beta2**k)) + self.epsilon
            yield self.stepsize * m / (1 - self.beta1**k) / root


@specification
class adamW(Optimizer):
    """`adam`, with a decay of `lambda_` towards the start. It does not bias the estimate.

    See Loshchilov and Hutter (2019), Decoupled weight decay regularization.
    """

    stepsize: float = 0.05
    beta1: float = 0.9
    beta2: float = 0.999
    lambda_: float = 0.01
    epsilon: float = 1e-8

    def steps(self, search: Search) -> Steps:
        for step in adam(self.stepsize, self.beta1, self.beta2, self.epsilon).steps(search):
            yield step - self.stepsize * self.lambda_ * search.x


@specification
class adaptive_gd(Optimizer):
    """Gradient steps whose size follows the local curvature (Malitsky and Mishchenko, 2020)."""

    stepsize: float = 0.01

    def steps(self, search: Search) -> Steps:
        size = self.stepsize / search.n
        growth = 1.0
        while True:
            yield size * search.score
            step, fall = map(np.linalg.norm, search.secant())
            new = min(np.sqrt(1 + growth) * size, step / (2 * fall) if fall else np.inf)
            growth = new / size
            size = new


@specification
class bfgs(Optimizer):
    """Half quasi-Newton steps. A bound on their length stands in for the `line_search`.

    References
    ----------
    Nocedal and Wright (2006). Numerical Optimization, 2nd edition, chapter 6. Springer.
    """

    line_search: str = "wolfe"

    def steps(self, search: Search) -> Steps:
        one_of(self.line_search, "line search", ("wolfe", "backtracking"))
        curvature = search.curvature
        while True:
            yield bounded_step(curvature, search.score / 2, _RADIUS)
            # Drawing it towards the measured curvature keeps noisy secants from piling up.
            blended = (1 - _RETURN) * curvature + _RETURN * search.curvature
            curvature = bfgs_update(blended, *search.secant())

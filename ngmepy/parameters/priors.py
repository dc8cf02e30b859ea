"""Priors on the unconstrained parameters. With any of them, a fit finds the posterior mode."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.checks import number, numbers, one_of
from _fieldquake.names import checked_keywords
from ngmepy.parameters import Block
from ngmepy.spec import specification

_N_VALUES = {"none": 0, "normal": 2, "half.cauchy": 1, "pc.sd": 1}  # in `param` of `ngme_prior`


class Prior:
    """A density of the unconstrained parameter x.

    With ``target="coef"`` it holds for each coefficient, and with ``target="field"`` for each
    entry of B theta.
    """

    target: str

    def __post_init__(self) -> None:
        one_of(self.target, "target", ("coef", "field"))
        self.log_density(np.zeros(1))

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """Return the log density, up to a constant.

        Returns
        -------
        ndarray
            One value for each entry of `x`, with the Jacobian of the link included.
        """
        raise NotImplementedError


@specification
class prior_none(Prior):
    """A flat prior, which is the default everywhere."""

    target: str = "coef"

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return 0 * x


@specification
class prior_normal(Prior):
    """x is normal with this `mean` and `sd`."""

    mean: float = 0
    sd: float = 1
    target: str = "coef"

    def log_density(self, x: np.ndarray) -> np.ndarray:
        z = (x - number(self.mean, "mean")) / number(self.sd, "sd", 0)
        return -(z**2) / 2


@specification
class prior_pc_sd(Prior):
    """The standard deviation exp(x) is exponential, and exceeds `u` with probability `alpha`.

    This is the penalised-complexity prior of Simpson, Rue, Riebler, Martins and Sorbye (2017),
    Statistical Science 32, 1-28.
    """

    u: float
    alpha: float
    target: str = "coef"

    def log_density(self, x: np.ndarray) -> np.ndarray:
        rate = -np.log(number(self.alpha, "alpha", 0, 1)) / number(self.u, "u", 0)
        return x - rate * np.exp(x)


@specification
class prior_half_cauchy(Prior):
    """exp(x) is half-Cauchy with this `scale`.

    References
    ----------
    Gelman (2006). Prior distributions for variance parameters in hierarchical models. Bayesian
    Analysis 1, 515-534.
    """

    scale: float = 1
    target: str = "coef"

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return x - np.log(number(self.scale, "scale", 0) ** 2 + np.exp(2 * x))


@specification
class prior_inv_exponential(Prior):
    """1 / nu is exponential with rate `lambda_`, where nu = lower + exp(x)."""

    lambda_: float = 1
    lower: float = 0
    target: str = "coef"

    def log_density(self, x: np.ndarray) -> np.ndarray:
        nu = number(self.lower, "lower", least=0) + np.exp(x)
        return x - number(self.lambda_, "lambda", 0) / nu - 2 * np.log(nu)


prior_inv_exp = prior_inv_exponential


@checked_keywords
def prior_pc_nu(
    U: float = 2.5, alpha: float = 0.01, lower: float = 0, target: str = "coef"
) -> prior_inv_exponential:
    """Return the penalised-complexity prior of NIG noise: P(1 / nu > `U`) = `alpha`.

    1 / nu is exponential with rate -log(alpha) / U. Symmetric noise with h = 1 has the excess
    kurtosis 3 / nu. ngme2 1.0 puts this prior on every latent NIG noise; here none is the default.

    Parameters
    ----------
    U, alpha : float
    lower : float
        The noise's `nu_lower_bound`.
    target : {"coef", "field"}

    Returns
    -------
    prior_inv_exponential

    References
    ----------
    Cabral, Bolin and Rue (2023). Controlling the flexibility of non-Gaussian processes through
    shrinkage priors. Bayesian Analysis 18, 1223-1246.
    """
    rate = -np.log(number(alpha, "alpha", 0, 1)) / number(U, "U", 0)
    return prior_inv_exponential(float(rate), lower, target)


def priors(**by_name: Prior) -> dict[str, Prior]:
    """Give priors by parameter, as in ``priors(sigma=prior_pc_sd(1, 0.1))``.

    The names "theta" for an operator and "beta" for the fixed effects cover all the others.
    The fixed effects also answer to feff_1, feff_2, ... in their order.

    Returns
    -------
    dict
    """
    return by_name


def ngme_prior_types() -> list[str]:
    """List the types that `ngme_prior` takes.

    Returns
    -------
    list of str
    """
    return list(_N_VALUES)


def ngme_prior(type: str, param: ArrayLike = ()) -> Prior:
    """Make a prior in ngme2's older style.

    `param` is (mean, precision) for "normal", the scale for "half.cauchy" and the rate of the
    exponential law for "pc.sd".

    Returns
    -------
    Prior
    """
    values = numbers(param, "param")
    needed = _N_VALUES[one_of(type, "prior", _N_VALUES)]
    if len(values) != needed:
        raise ValueError(f"a {type} prior takes {needed} value(s) in param; got {len(values)}")
    if type == "none":
        return prior_none()
    last = number(values[-1], "the last value of param", 0)
    if type == "normal":
        return prior_normal(float(values[0]), last**-0.5)
    if type == "half.cauchy":
        return prior_half_cauchy(last)
    return prior_pc_sd(u=1 / last, alpha=np.exp(-1))


def _keys(block: Block) -> list[list[str]]:
    """Return the names that each parameter answers to, the most specific first."""
    if block.role == "beta":
        return [[name, f"feff_{j + 1}", block.role] for j, name in enumerate(block.names)]
    return [[name, block.role] for name in block.names]


def attach(given: object, blocks: Sequence[Block], catch_all: str | None = None) -> None:
    """Put one prior on all `blocks`, or priors on the parameters that they name."""
    if given is None:
        return
    named: dict[str | None, Any] = dict(given) if isinstance(given, Mapping) else {catch_all: given}
    if not all(isinstance(prior, Prior) for prior in named.values()):
        raise TypeError("a prior must come from prior_normal() or the like, or from priors()")
    default = named.pop(catch_all, None)
    known = [key for block in blocks for keys in _keys(block) for key in keys if key]
    for name in named:
        one_of(name, "parameter in priors()", known)
    for block in blocks:
        chosen = [
            next((named[key] for key in keys if key in named), default) for keys in _keys(block)
        ]
        if any(chosen):
            block.priors = chosen


def log_prior(block: Block, theta: np.ndarray) -> complex:
    """Return the log prior of the values `theta` of `block`, which may be complex."""
    first = block.priors[0]
    if first and first.target == "field":
        return first.log_density(block.spread(theta)).sum()
    pairs = zip(block.priors, block.prior_scale(theta), strict=True)
    return np.sum([prior.log_density(x) for prior, x in pairs if prior])

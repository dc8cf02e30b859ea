"""The specification of noise: mu (V - h) + sigma sqrt(V) Z."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.checks import flag, number, one_of
from ngmepy.formula import r_sorted
from ngmepy.formula.r.printing import assignment, indent
from ngmepy.noise.gal import Gamma
from ngmepy.noise.mixing_law import Law
from ngmepy.noise.nig import InverseGaussian
from ngmepy.noise.student import InverseGamma
from ngmepy.parameters import Block, Function, correlation, identity, linear, scalar, stack
from ngmepy.parameters.priors import Prior, attach
from ngmepy.spec import arguments, either, specification


class Family(NamedTuple):
    """A type of noise: the law of V, if it is random, and the parameters."""

    law: Law | None
    parameters: tuple[str, ...]


FAMILIES = {
    "normal": Family(None, ("sigma",)),
    "nig": Family(InverseGaussian(), ("mu", "sigma", "nu")),
    "gal": Family(Gamma(), ("mu", "sigma", "nu")),
    "normal_nig": Family(InverseGaussian(), ("mu", "sigma", "nu", "sigma_normal")),
    "t": Family(InverseGamma(), ("sigma", "nu")),
    "skew_t": Family(InverseGamma(), ("mu", "sigma", "nu")),
}

_PARAMETERS = FAMILIES["normal_nig"].parameters  # this family has them all

Switches = bool | Sequence[bool] | np.ndarray
"""One switch for all the coefficients of a parameter, or one for each."""

_OTHER_SPELLINGS = {
    "sigma_nig": "sigma",
    "theta_sigma_nig": "theta_sigma",
    "B_sigma_nig": "B_sigma",
    "fix_theta_sigma_nig": "fix_theta_sigma",
    "fix_mu": "fix_theta_mu",
    "fix_sigma": "fix_theta_sigma",
    "fix_nu": "fix_theta_nu",
}

# How far each parameter may go from its start, in large steps.
_MU_REACH = 1e3  # the fit bounds the skewness by its share of the variance instead
_NU_REACH = 8.0  # a shape of e^8 is as good as normal
_RHO_REACH = 10.0  # a correlation within 1e-4 of 1

_ROUNDING = 1e-9  # the relative error that a link and its inverse may leave


@specification
class ngme_noise:
    """Noise mu (V - h) + sigma sqrt(V) Z, with Z standard normal and V a mixing variable.

    `noise_normal`, `noise_nig` and the like are short forms, and take all these arguments. A value
    is the truth of a simulation and the start of a fit. Without one, a simulation uses mu = 0,
    sigma = 1 and nu = 1 (5 for t noise), and a fit chooses its start from the data.

    Parameters
    ----------
    noise_type : {"normal", "nig", "gal", "normal_nig", "t", "skew_t"}
    mu, sigma, nu, sigma_normal : float, optional
        Skewness, scale, shape (large is close to normal), and the scale of the independent normal
        part of "normal_nig".
    theta_mu, B_mu, theta_sigma, B_sigma, theta_nu, B_nu : array_like, optional
        Parameters that vary over the nodes or rows: mu = B theta, sigma = exp(B theta) and
        nu = nu_lower_bound + exp(B theta). Likewise `theta_sigma_normal` and `B_sigma_normal`.
    fix_theta_mu, fix_theta_sigma, fix_theta_nu, fix_theta_sigma_normal, fix_rho : bool
        Hold that parameter at its value. With a basis, there may be one switch for each column.
    V : array_like, optional
        The sampler's start or, with `fix_V`, the known mixing variables.
    single_V : bool
        V = v h for one random number v in each replicate.
    share_V : bool
        The two fields of a bivariate model have one V.
    corr_measurement : bool
        Measurements of one replicate with equal `index_corr` have correlation `rho`, and one V.
    index_corr : array_like or str
        A label for each row, or the name of a column. At most two rows may share one.
    map_corr : array_like, optional
        Coordinates from which `compute_index_corr_from_map` makes `index_corr`.
    prior : prior, optional
        One prior, or `priors` by parameter; `prior_mu`, `prior_sigma` and `prior_nu` do the same.
    by_group : bool
        For measurement noise: give each `group` its own mu and sigma, which have the units of the
        response. They are reported as ``noise.sigma_<group>``; nu is shared.
    groups : list of str, optional
        With `by_group`, the labels that the columns of the bases stand for; `ngme` fills it in.
    shared_sigma : bool
        ngme2's y = sigma (X beta + A W + unit noise). With one sigma this is the usual model in
        other units. One that varies also scales the mean, which ``predict(type="expected")`` gives.
        `ngme` reports the other estimates times sigma's geometric mean, so none can be held.

    References
    ----------
    Bolin, D. (2014). Spatial Matern fields driven by non-Gaussian noise. Scandinavian Journal of
    Statistics, 41, 557-579.

    Examples
    --------
    >>> noise_nig(mu=-2, nu=0.5)  # doctest: +NORMALIZE_WHITESPACE
    Noise type: NIG
    Noise parameters:
        mu = -2
        sigma = 1
        nu = 0.5
    """

    noise_type: str
    mu: float | None = None
    sigma: float | None = None
    nu: float | None = None
    B_mu: ArrayLike | None = None
    theta_mu: ArrayLike | None = None
    B_sigma: ArrayLike | None = None
    theta_sigma: ArrayLike | None = None
    B_nu: ArrayLike | None = None
    theta_nu: ArrayLike | None = None
    theta_sigma_normal: ArrayLike | None = None
    B_sigma_normal: ArrayLike | None = None
    fix_theta_mu: Switches = False
    fix_theta_sigma: Switches = False
    fix_rho: bool = False
    fix_theta_sigma_normal: Switches = False
    fix_theta_nu: Switches = False
    V: ArrayLike | None = None
    fix_V: bool = False
    single_V: bool = False
    share_V: bool = False
    corr_measurement: bool = False
    index_corr: ArrayLike | None = None
    map_corr: ArrayLike | None = None
    nu_lower_bound: float = 0
    rho: float | None = None
    prior: Prior | Mapping[str, Prior] | None = None
    prior_mu: Prior | None = None
    prior_sigma: Prior | None = None
    prior_nu: Prior | None = None
    sigma_normal: float | None = None
    by_group: bool = False
    groups: list[str] | None = None
    shared_sigma: bool = False

    def __post_init__(self) -> None:
        one_of(self.noise_type, "noise", FAMILIES)
        for name in arguments(self):
            if not self._has_use_for(name):
                raise ValueError(f"{self.noise_type} noise has no use for {name}")
        index = either(index_corr=self.index_corr, map_corr=self.map_corr)
        if self.corr_measurement != (index is not None):
            raise ValueError("correlated noise needs both corr_measurement=True and index_corr")
        if not self.corr_measurement and (self.rho is not None or self.fix_rho):
            raise ValueError("rho needs corr_measurement=True")
        if self.fix_V and self.V is None:
            raise ValueError("fix_V needs V")
        if self.groups is not None and not self.by_group:
            raise ValueError("groups needs by_group=True")
        if self.by_group and self.groups is None:
            self._check_by_group()
        self.blocks()

    def _has_use_for(self, argument: str) -> bool:
        """Whether the family has the parameter, if any, that an argument is about."""
        subject = argument.removesuffix("_lower_bound")
        for prefix in "fix_", "theta_", "prior_", "B_":
            subject = subject.removeprefix(prefix)
        if subject == "V":
            return self.law is not None
        return subject in self.parameters or subject not in _PARAMETERS

    def _check_by_group(self) -> None:
        for name in self._with_units:
            for argument in f"B_{name}", f"theta_{name}":
                if getattr(self, argument) is not None:
                    raise ValueError(f"give only one of by_group and {argument}")

    @property
    def _with_units(self) -> list[str]:
        """The parameters that have the units of the noise."""
        return [name for name in self.parameters if name != "nu"]

    def for_groups(self, labels: np.ndarray | None) -> "ngme_noise":
        """Return this noise, with the bases that `by_group` asks for on rows with these labels.

        Returns
        -------
        ngme_noise
            Itself, without `by_group`.
        """
        if not self.by_group:
            return self
        if labels is None:
            raise ValueError("by_group needs group=, the label of each row")
        groups = r_sorted(np.unique(labels).tolist())
        indicators = (labels[:, None] == np.array(groups)).astype(float)
        bases: dict[str, Any] = {f"B_{name}": indicators for name in self._with_units}
        return replace(self, groups=groups, **bases)

    @property
    def law(self) -> Law | None:
        """The law of the mixing variable; None for normal noise."""
        return FAMILIES[self.noise_type].law

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of this family's parameters."""
        return FAMILIES[self.noise_type].parameters

    @property
    def rows(self) -> int:
        """The number of rows that the bases and V imply."""
        given = self.B_mu, self.B_sigma, self.B_nu, self.B_sigma_normal, self.V
        return max((len(np.atleast_1d(each)) for each in given if each is not None), default=1)

    def _start(self, name: str) -> ArrayLike | None:
        """Return the unconstrained value that was given for a parameter, in either spelling."""
        value = getattr(self, name)
        if value is not None and name != "mu":
            least = self.nu_lower_bound if name == "nu" else 0
            value = np.log(number(value, name, least) - least)
        if value is not None and self.groups and name != "nu":
            value = np.full(len(self.groups), number(value, name))
        theta = getattr(self, f"theta_{name}")
        # A fitted noise states both, so that a script can read either.
        if np.isscalar(theta) and np.isscalar(value) and np.isclose(theta, value, _ROUNDING, 0):
            return theta
        return either(**{name: value, f"theta_{name}": theta})

    def _held(self, name: str, n_coefficients: int) -> bool | np.ndarray:
        argument = f"fix_theta_{name}"
        switches = np.array([flag(each, argument) for each in np.ravel(getattr(self, argument))])
        if len(switches) not in (1, n_coefficients):
            raise ValueError(
                f"{argument} has {len(switches)} values, and theta_{name} has {n_coefficients}"
            )
        return bool(switches[0]) if switches.all() == switches.any() else switches

    def _block(self, name: str, rows: int, copies: int) -> Block:
        """Return the block of mu, sigma, nu or sigma_normal."""
        floor = number(self.nu_lower_bound, "nu_lower_bound", least=0)
        link: Function
        options: dict[str, Any] = {}
        if name == "mu":
            link = identity
            options.update(power=1, reach=_MU_REACH)
        elif name == "nu":
            link = partial(_above, floor)
            options.update(reach=_NU_REACH)
        else:
            link = np.exp
            options.update(shift=1)
        basis = getattr(self, f"B_{name}")
        block = linear(name, self._start(name), basis, rows, link, copies, **options)
        block.fixed = self._held(name, len(block))
        if self.groups and name != "nu":
            block.names = [f"{name}_{group}" for group in self.groups]
            block.link = link
        if self.law and name == "nu" and not block.given:
            block.value = block.constant(np.log(self.law.default_nu))
        return block

    def blocks(self, rows: int | None = None, copies: int = 1) -> dict[str, Block]:
        """Return fresh parameter blocks, by role, for noise on `rows` rows.

        Returns
        -------
        dict of str to Block
        """
        if self.by_group and self.groups is None and rows is not None:
            raise ValueError("by_group is for the measurement noise, in family=")
        rows = self.rows if rows is None else rows
        blocks = {name: self._block(name, rows, copies) for name in self.parameters}
        if self.corr_measurement:
            rho = None if self.rho is None else 2 * np.arctanh(number(self.rho, "rho", -1, 1))
            options: dict[str, Any] = {"fixed": self.fix_rho, "reach": _RHO_REACH}
            blocks["rho"] = scalar("rho", rho, link=correlation, **options)
        attach(self.prior, list(blocks.values()))
        for name in {"mu", "sigma", "nu"} & set(blocks):
            attach(getattr(self, f"prior_{name}"), [blocks[name]])
        return blocks

    def _printed_name(self, block: Block) -> str:
        name = block.role
        if name == "rho":
            return "correlation(rho)"
        if name == "sigma" and self.noise_type == "normal_nig":
            name = "sigma_nig"
        if self.groups and name != "nu":
            return f"{name} ({', '.join(self.groups)})"
        return name if block.basis is None else f"theta_{name}"

    def describe(self, values: dict[Block, np.ndarray], label: str = "Noise type") -> list[str]:
        """Return the printed lines for these blocks and their unconstrained `values`.

        Returns
        -------
        list of str
        """
        lines = [
            assignment(self._printed_name(block), block.link(theta))
            for block, theta in values.items()
            if not block.hidden
        ]
        header = f"{label}: {self.noise_type.upper()}"
        return [header, "Noise parameters: ", *indent(lines)] if lines else [header]

    def __repr__(self) -> str:
        return "\n".join(self.describe({block: stack([block]) for block in self.blocks().values()}))


def _above(floor: float, theta: np.ndarray) -> np.ndarray:
    """The link of a parameter with a lower bound."""
    return floor + np.exp(theta)


def as_noise(noise: object) -> ngme_noise:
    """Return a noise that may have been given by the name of its family, or as a sum of two."""
    if isinstance(noise, list | tuple):
        return _normal_plus_nig([as_noise(part) for part in noise])
    if isinstance(noise, str):
        name = noise.lower()
        return ngme_noise("normal" if name == "gaussian" else name)
    if not isinstance(noise, ngme_noise):
        raise TypeError(f"expected a noise, such as noise_nig(); got {type(noise).__name__}")
    return noise


def _normal_plus_nig(parts: list[ngme_noise]) -> ngme_noise:
    by_type = {part.noise_type: part for part in parts}
    if len(parts) != 2 or set(by_type) != {"normal", "nig"}:
        raise ValueError(
            "a list of noises without names is a sum of noise_nig() and noise_normal(); "
            "those of a bivariate model need the names of its fields"
        )
    normal = arguments(by_type["normal"])
    del normal["noise_type"]
    for name in normal:
        if not name.endswith("sigma") or name in ("prior_sigma", "shared_sigma"):
            raise ValueError(f"the normal part of a sum of noises has no use for {name}")
    renamed = {f"{name}_normal": value for name, value in normal.items()}
    return replace(by_type["nig"], noise_type="normal_nig", **renamed)


def _noise(noise_type: str, options: dict[str, Any], **named: Any) -> ngme_noise:
    """Return a noise whose arguments may have any of the spellings of ngme2's scripts."""
    given = named | options
    spellings = _OTHER_SPELLINGS | ({"sigma_normal": "sigma"} if noise_type == "normal" else {})
    for other, usual in spellings.items():
        if other in given:
            given[usual] = either(**{usual: given.get(usual), other: given.pop(other)})
    return ngme_noise(noise_type, **given)


def noise_normal(
    sigma: float | None = None,
    theta_sigma: ArrayLike | None = None,
    B_sigma: ArrayLike | None = None,
    corr_measurement: bool = False,
    index_corr: ArrayLike | None = None,
    **options: Any,
) -> ngme_noise:
    """Normal noise, with V = h. See `ngme_noise` for the arguments.

    Returns
    -------
    ngme_noise
    """
    options |= {"corr_measurement": corr_measurement, "index_corr": index_corr}
    return _noise("normal", options, sigma=sigma, theta_sigma=theta_sigma, B_sigma=B_sigma)


def noise_nig(
    mu: float | None = None,
    sigma: float | None = None,
    nu: float | None = None,
    V: ArrayLike | None = None,
    **options: Any,
) -> ngme_noise:
    """Normal inverse Gaussian noise: V is inverse Gaussian, with mean h and variance h / nu.

    The noise has variance h (sigma^2 + mu^2 / nu). See `ngme_noise` for the arguments.

    Returns
    -------
    ngme_noise

    References
    ----------
    Barndorff-Nielsen (1997). Normal inverse Gaussian distributions and stochastic volatility
    modelling. Scandinavian Journal of Statistics 24, 1-13.
    """
    return _noise("nig", options, mu=mu, sigma=sigma, nu=nu, V=V)


def noise_gal(
    mu: float | None = None,
    sigma: float | None = None,
    nu: float | None = None,
    V: ArrayLike | None = None,
    **options: Any,
) -> ngme_noise:
    """Generalised asymmetric Laplace noise: V is gamma, with mean h and variance h / nu.

    The noise has variance h (sigma^2 + mu^2 / nu). See `ngme_noise` for the arguments.

    Returns
    -------
    ngme_noise

    References
    ----------
    Kotz, Kozubowski and Podgórski (2001). The Laplace Distribution and Generalizations. Birkhäuser.
    """
    return _noise("gal", options, mu=mu, sigma=sigma, nu=nu, V=V)


def noise_normal_nig(
    sigma_normal: float | None = None,
    mu: float | None = None,
    sigma_nig: float | None = None,
    nu: float | None = None,
    V: ArrayLike | None = None,
    **options: Any,
) -> ngme_noise:
    """NIG noise plus independent normal noise with variance h sigma_normal^2.

    `theta_sigma_nig` and `B_sigma_nig` are the `theta_sigma` and `B_sigma` of `ngme_noise`.

    Returns
    -------
    ngme_noise
    """
    options |= {"sigma_normal": sigma_normal, "sigma_nig": sigma_nig}
    return _noise("normal_nig", options, mu=mu, nu=nu, V=V)


def noise_t(
    nu: float | None = None, theta_nu: ArrayLike | None = None, **options: Any
) -> ngme_noise:
    """Student's t noise with `nu` degrees of freedom and scale sigma sqrt(h).

    ngme2 holds sigma at 1, as ``sigma=1, fix_theta_sigma=True`` does here.

    Returns
    -------
    ngme_noise
    """
    return _noise("t", options, nu=nu, theta_nu=theta_nu)


def noise_skew_t(
    mu: float | None = None, sigma: float | None = None, nu: float | None = None, **options: Any
) -> ngme_noise:
    """Skewed t noise: h / V is gamma with shape and rate nu / 2.

    As in ngme2 it is not centred: its mean is 2 mu h / (nu - 2).

    Returns
    -------
    ngme_noise
    """
    return _noise("skew_t", options, mu=mu, sigma=sigma, nu=nu)

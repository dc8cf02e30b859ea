"""A fitted model: estimates as in statsmodels, and the printout of ngme2."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from _fieldquake.checks import Seed, whole
from _fieldquake.names import suggest
from _fieldquake.threads import single_threaded_blas
from ngmepy.fit.base import Results
from ngmepy.fit.cautions import Caution, at_boundary, cautions
from ngmepy.fit.ranges import field_summaries, long_axes
from ngmepy.fit.replicates import Replicates
from ngmepy.fit.smoothness import degrees_of_freedom
from ngmepy.formula import FixedEffects
from ngmepy.formula.r.printing import indent, named_vector
from ngmepy.formula.r.tables import RowOrder
from ngmepy.inference.estimators import estimator_of, posterior_of
from ngmepy.inference.standardised import WEAK, Estimate, entries
from ngmepy.inference.uncertainty.intervals import (
    function_interval,
    parameter_intervals,
    wald_intervals,
)
from ngmepy.inference.uncertainty.posterior import Posterior
from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.model.rows import Values
from ngmepy.model.system import System
from ngmepy.parameters import Function, differentiate

Functions = Mapping[str, Callable[..., object]]
"""The user's own functions that a formula calls, by name."""


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel(Results):
    """A model with its estimates: the part of `Fit` that the other layers read."""

    formula: str
    model: Model
    effects: FixedEffects
    estimate: Estimate
    column_names: dict[str, str]
    seed: int
    n_post_samples: int
    estimated: bool
    functions: Functions | None = None
    index: pd.Index | None = None

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def parts(self) -> tuple["FittedModel", ...]:
        """The models whose responses multiply to this one's: only itself."""
        return (self,)

    @property
    def y(self) -> np.ndarray:
        """The response in each row; a binomial one as a proportion."""
        return self.model.problem.y

    @property
    def theta(self) -> np.ndarray:
        """All parameters on the unconstrained scale, in the order of ``model.labels``."""
        return self.estimate.theta

    @cached_property
    def values(self) -> Values:
        """`theta` by block."""
        return self.model.values(self.theta)

    @cached_property
    def _posterior(self) -> Posterior:
        if not self.estimated:
            return Posterior.at(self.theta)
        return posterior_of(self.model, self.estimate, self.seed)

    def uncertainty(self, conditional: bool = False) -> Posterior:
        """Return the posterior of the parameters or, if `conditional`, the estimate as if known.

        Returns
        -------
        Posterior
            On the unconstrained scale.
        """
        return Posterior.at(self.theta) if conditional else self._posterior

    @cached_property
    def _shown(self) -> np.ndarray:
        """A mask of the entries of `theta` that are reported."""
        return entries(self.model, lambda block: block.shown(self.values[block]))

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index(self.model.labels)[self._shown]

    def _series(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values[self._shown], self._names)

    @property
    def params(self) -> pd.Series:
        """The estimates on the natural scale."""
        return self._series(self.model.natural(self.theta))

    @property
    def feff(self) -> pd.Series:
        """The fixed effects."""
        return self.params.iloc[: len(self.model.beta)]

    def cov_params(self) -> pd.DataFrame:
        """Return the inverse observed information, on the natural scale by the delta method.

        Returns
        -------
        DataFrame
            With a row and a column for each of `params`.
        """
        slopes = differentiate(self.model.natural, self.theta)[1][:, self._shown]
        return pd.DataFrame(slopes.T @ self.estimate.covariance @ slopes, self._names, self._names)

    @property
    def mc_error(self) -> pd.Series:
        """The Monte Carlo error of each estimate; 0 for a Gaussian fit."""
        return self.bse * self._series(self.estimate.mc_error)

    @property
    def bse_mc_error(self) -> pd.Series:
        """The Monte Carlo error of each standard error; 0 for a fit that needs no sampling."""
        shares = self.estimate.se_error
        return self.bse * (0.0 if shares is None else self._series(shares))

    def _conf_int(self, alpha: float, wald: bool) -> pd.DataFrame:
        if wald:
            limits = wald_intervals(self.model, self.estimate, alpha)
        else:
            limits = parameter_intervals(self.model, self.estimate, self._posterior, alpha)
        return pd.DataFrame(limits[self._shown], self._names)

    def _field_params(self, alpha: float) -> pd.DataFrame:
        rows = {}
        for name, function in field_summaries(self.model).items():
            limits = function_interval(function, self.estimate, self._posterior, alpha)
            rows[name] = [*self._with_error(function), *limits]
        for name, axis in long_axes(self.model).items():
            rows[name] = [*self._with_error(axis.angle), *axis.interval(self.estimate, alpha)]
        columns = ["estimate", "std err", "lower", "upper"]
        return pd.DataFrame.from_dict(rows, "index", float, columns)

    def _with_error(self, function: Function) -> tuple[float, float]:
        value, slope = differentiate(function, self.theta)
        return float(value), np.sqrt(max(slope @ self.estimate.covariance @ slope, 0))

    @cached_property
    def edf(self) -> pd.Series:
        """The effective degrees of freedom of each smooth: 1 for a straight line."""
        return pd.Series(degrees_of_freedom(self.model, self.theta), dtype=float)

    @property
    def trace(self) -> pd.DataFrame:
        """The parameters at each iteration."""
        path = np.array([self.model.natural(theta) for theta in self.estimate.trace])
        return pd.DataFrame(path[:, self._shown], columns=self._names).rename_axis("iteration")

    @property
    def converged(self) -> bool:
        """Whether the estimation ran and every parameter settled."""
        return self.estimated and not self.estimate.unsettled.any()

    @property
    def nobs(self) -> int:
        """The number of rows with a response."""
        return len(self.model.observed)

    @property
    def n_params(self) -> int:
        """The number of free parameters."""
        return int(sum(block.free.sum() for block in self.model.blocks if not block.tie))

    def loglike(self, sweeps: int | None = None, seed: Seed = None) -> tuple[float, float]:
        """Return the log-likelihood and its Monte Carlo error, which falls as 1 / sqrt(sweeps).

        It is exact for a Gaussian model, and has no such error for any response on normal fields.
        Otherwise it comes from path sampling (Gelman and Meng 1998, Statistical Science 13).

        Parameters
        ----------
        sweeps : int, optional
            Of all the chains together. By default as many as bring the error under 0.1, within
            about two seconds' work beyond the first 1,200.
        seed : int or Generator, optional

        Returns
        -------
        value : float
        error : float
            Its standard error.
        """
        sweeps = None if sweeps is None else whole(sweeps, "sweeps")
        rng = np.random.default_rng(self.seed if seed is None else seed)
        system = System(self.model, compress=True)
        with single_threaded_blas():
            estimator = estimator_of(self.model)
            return estimator.log_likelihood(system, self.theta, sweeps, rng)

    @cached_property
    def _loglike(self) -> tuple[float, float]:
        return self.loglike()

    @property
    def llf(self) -> float:
        """The log-likelihood with all its constants, computed on first use; see `loglike`."""
        return self._loglike[0]

    @property
    def llf_se(self) -> float:
        """The Monte Carlo error of `llf`. That of `aic` and `bic` is twice this."""
        return self._loglike[1]

    @property
    def replicates(self) -> Replicates:
        """Each replicate's data and latent terms, by position or by label."""
        return Replicates(self.model, self.values)

    def rows(self, given: ArrayLike, name: str) -> np.ndarray:
        """Return the rows of the data that are `given` by position or by a mask.

        If the data had an index, a Series of booleans is aligned on it, and an Index holds labels.

        Returns
        -------
        ndarray of int
            Distinct positions from 0, rising. An error calls the argument `name`.
        """
        rows = np.ravel(self._by_position(given, name))
        n = len(self.model.problem.y)
        if rows.dtype == bool and len(rows) == n:
            return np.flatnonzero(rows)
        if rows.dtype == bool or not np.isin(rows, np.arange(n)).all():
            raise ValueError(f"{name} must hold row numbers from 0 to {n - 1:,}")
        return np.unique(rows).astype(int)

    def _by_position(self, given: ArrayLike, name: str) -> ArrayLike:
        if self.index is None:
            return given
        if isinstance(given, pd.Index):
            strays = given.difference(self.index)
            if len(strays):
                raise ValueError(f"{name} holds the label {strays[0]!r}, which the data lack")
            return self.index.isin(given)
        if isinstance(given, pd.Series) and pd.api.types.is_bool_dtype(given):
            return RowOrder(pd.DataFrame(index=self.index)).align(given, name)
        return given

    def latent(self, which: str | int) -> Latent:
        """Return a term by name, or by position counted from 0.

        Returns
        -------
        Latent
            The term laid out on its nodes; `ngme_result` gives it with its estimates.
        """
        for position, latent in enumerate(self.model.latents):
            if which in (position, latent.name):
                return latent
        names = [latent.name for latent in self.model.latents]
        raise ValueError(f"there is no term {which!r}; {suggest(which, names)}")

    @property
    def _at_boundary(self) -> pd.Series:
        return self._series(at_boundary(self.model, self.estimate))

    def _cautions(self) -> list[Caution]:
        return list(cautions(self.model, self.estimate, self._shown)) if self.estimated else []

    def _prefixes(self, name: str | int) -> tuple[str, ...]:
        return (f"{self.latent(name).name}.",)

    @property
    def _method(self) -> str:
        return estimator_of(self.model).method if self.estimated else "none"

    def _facts(self) -> list[str]:
        counts = f"{self.nobs:,}{self._missing()}   Replicates: {len(self.replicates):,}"
        lines = [f"Observations: {counts}"]
        if self.model.response is not None:
            lines.append(self.model.response.describe(self.values)[0])
        for latent in self.model.latents:
            if latent.time_step:
                lines.append(f"Time step of {latent.name}: {latent.time_step}")
        lines += self._monte_carlo_errors()
        if self.edf.size:
            counts = ", ".join(f"{name} {edf:.2f}" for name, edf in self.edf.items())
            lines.append(f"Effective degrees of freedom: {counts}")
        return lines

    def _monte_carlo_errors(self) -> list[str]:
        """Return the line on the largest of them, among the parameters that the data identify."""
        estimate = self.estimate
        is_effect = entries(self.model, lambda block: block is self.model.beta)
        counted = self._shown & (is_effect | (estimate.relative_error <= WEAK))
        if estimate.se_error is None or not counted.any():
            return []
        return [
            f"Monte Carlo errors: up to {estimate.mc_error[counted].max():.2f} standard errors in "
            f"the estimates, and {estimate.se_error[counted].max():.0%} in those errors"
        ]

    def _missing(self) -> str:
        missing = len(self.model.problem.y) - self.nobs
        return f" ({missing:,} with a missing response left out)" if missing else ""

    def __repr__(self) -> str:
        feff = self.feff
        lines = ["*** Ngme object ***", "", "Fixed effects: "]
        lines += named_vector(list(feff.index), feff) if len(feff) else ["  None"]
        lines += ["", "Models: "]
        for latent in self.model.latents:
            lines += [f"${latent.name}", *indent(latent.describe(self.values), 2), ""]
        if self.model.response is None:
            noise = self.model.measurement.describe(self.values)
            lines += ["Measurement noise: ", *indent(noise, 2)]
        else:
            lines += self.model.response.describe(self.values)
        lines += ["", "", f"Number of replicates is  {len(self.replicates)} "]
        if self._missing():
            lines.append(f"Number of observations is  {self.nobs:,}{self._missing()}")
        return "\n".join(lines)


def check_fit(fit: object) -> FittedModel:
    """Return `fit`, which must come from `ngme` and be one model."""
    if isinstance(fit, Results) and not isinstance(fit, FittedModel):
        raise TypeError("this takes one part of a hurdle at a time: fit.presence or fit.positive")
    if not isinstance(fit, FittedModel):
        raise TypeError(f"expected a fit from ngme(); got {type(fit).__name__}")
    return fit

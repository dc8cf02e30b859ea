"""What the fitting functions return."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from _fieldquake.checks import Seed, number, whole
from _fieldquake.files import PathLike
from _fieldquake.text import Text
from etaspy.arguments import MAX_SAMPLES, Table, python_name
from etaspy.inference.storage import pick, read_fit, write_fit
from etaspy.magnitudes.completeness import Completeness
from etaspy.models.mainshocks import Event, mainshock
from etaspy.models.model import Stored
from etaspy.models.observations import Observations, observe
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.spacetime.parameters import link_of
from etaspy.models.temporal.base import TemporalModel
from etaspy.models.temporal.linked import LinkedModel
from etaspy.models.temporal.prior import Links

_POSTERIOR = ("internal_draws", "draws", "internal_mean", "internal_covariance")
_SUMMARY_DRAWS = 2000  # enough for three digits of a median
_NORMAL_SCORES = 10_000  # the points that stand for a normal marginal
_LEVELS = {"2.5%": 0.025, "50%": 0.5, "97.5%": 0.975}


@dataclass(frozen=True, repr=False, eq=False)
class Fit(ABC):
    """What every fit has.

    Attributes
    ----------
    model : Model
        The prior, the likelihood and the simulators. ``model.names`` names the parameters.
    converged : bool
    """

    model: TemporalModel | SpaceTimeModel
    converged: bool

    @property
    def data(self) -> Observations:
        """The events and the window that were fitted."""
        return self.model.data

    @property
    def M0(self) -> float:
        """The smallest magnitude that was fitted, which is the raised one if it was raised."""
        return self.data.law.M0

    @property
    def beta(self) -> float:
        """The slope of the magnitude law, `beta_p`; its posterior mean if it is a parameter."""
        return float(self.model.magnitude_law(self._typical_draws()).beta.mean())

    @property
    def b_value(self) -> float:
        """`beta` over ``log(10)``."""
        return self.beta / math.log(10)

    @property
    def left_out(self) -> dict[str, int]:
        """Numbers of rows that were not used, by reason."""
        return self.data.left_out

    @property
    def mainshock(self) -> Event:
        """The largest event of the last 90 days, or an earlier one that dwarfs it."""
        return mainshock(self.data.nearby())

    @property
    def notes(self) -> list[str]:
        """Sentences on what was done to the catalogue, and on doubts about the fit."""
        raised = self.data.threshold_note()
        notes = [*self.data.notes, raised] if raised else [*self.data.notes]
        return notes if self.converged else [*notes, "the fit has not converged"]

    @property
    def branching_ratio(self) -> float:
        """The mean number of direct daughters of an event; for a posterior, the median of that.

        The generic model counts those within a year. R's counts all, and has no end for p <= 1.
        """
        horizon = max(self.model.branching_horizons().values())
        return self._branching(horizon)[1]

    @abstractmethod
    def parameter_sets(self, n: int, seed: Seed = None) -> np.ndarray:
        """Draw parameters that stand for this fit.

        Returns
        -------
        ndarray
            Up to `n` rows, with the columns ``model.names``: mu, K, alpha, c, p, and any others.
        """

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """Tabulate the estimates and their uncertainty.

        Returns
        -------
        DataFrame
            One row a parameter.
        """

    @abstractmethod
    def priors(self) -> list[str]:
        """Describe the priors.

        Returns
        -------
        list of str
            Sentences.
        """

    @abstractmethod
    def _headline(self) -> str: ...

    @abstractmethod
    def _stored(self) -> Stored: ...

    def model_on(
        self, total_data: Table, T1: float, T2: float, completeness: Completeness = None
    ) -> TemporalModel | SpaceTimeModel:
        """Apply the fitted model to other events or another window.

        By default the fit's own completeness carries over, and a table's last value holds on.

        Returns
        -------
        Model
            Its likelihood takes the rows of `parameter_sets`.
        """
        past = self.data
        if completeness is None:
            completeness = past.form or past.steps
        law = (past.law.delta_m, self.beta)
        region = past.places.region if past.places else None
        window = (self.M0, T1, T2)
        data = observe(total_data, *window, completeness, *law, raise_M0=False, region=region)
        return replace(self.model, data=replace(data, shortfall=past.shortfall))

    def _series(self, values: ArrayLike) -> pd.Series:
        return pd.Series(values, index=list(self.model.names), dtype=float)

    def _typical_draws(self) -> np.ndarray:
        return self.parameter_sets(_SUMMARY_DRAWS, seed=0)

    def _branching(self, horizon: float) -> list[float]:
        ratios = self.model.branching_ratio(self._typical_draws(), horizon)
        return np.quantile(ratios, list(_LEVELS.values()), method="nearest").tolist()

    def _data_lines(self) -> list[str]:
        data = self.data
        lines = [
            f"{data.n_scored:,} events of magnitude {self.M0:g} or more from time {data.T1:g} to "
            f"{data.T2:g}, and {np.sum(data.inside & ~data.scored):,} earlier ones as history",
        ]
        if data.places is not None:
            lines.append(
                f"The region has {data.places.region.area:,.0f} km²; "
                f"{np.sum(~data.inside):,} events outside it only trigger"
            )
        lines += [f"Left out: {n:,} {reason}" for reason, n in data.left_out.items()]
        if data.requested_M0 < self.M0:
            lines.append(f"M0 was raised from {data.requested_M0:g}")
        if data.steps.times.size:
            lines.append("The completeness magnitude varies in time")
        return lines

    def _law_lines(self) -> list[str]:
        law = self.model.magnitude_law(self._typical_draws())
        rounding = f", for magnitudes rounded to {law.delta_m:g}" if law.delta_m else ""
        lines = [f"beta {self.beta:.4g} (b-value {self.b_value:.3g}){rounding}"]
        reach = f"to magnitude {law.Mmax:g}"
        if law.corner < math.inf:
            reach = f"with magnitudes that taper at {law.corner:.2g}"
        for scope, horizon in self.model.branching_horizons().items():
            low, middle, high = self._branching(horizon)
            interval = f" (95%: {low:.3g} to {high:.3g})" if low < high else ""
            lines.append(f"Branching ratio {reach}, {scope}: {middle:.3g}{interval}")
        return lines

    def summary(self) -> str:
        """Describe the fit.

        Returns
        -------
        str
            The text that ``print(fit)`` shows.
        """
        lines = [
            self._headline() + ("" if self.converged else "; NOT CONVERGED"),
            *self._data_lines(),
            "",
            self.table().to_string(float_format="{:.5g}".format),
            "",
            *self.model.legend(),
            *self._law_lines(),
        ]
        return Text("\n".join(lines))

    def __repr__(self) -> str:
        return str(self.summary())

    def save(self, path: PathLike, *, overwrite: bool = True) -> None:
        """Write the fit, with its events, to a file that `load_fit` reads."""
        content, arrays = self._stored()
        content["converged"] = bool(self.converged)
        write_fit(path, self.model, (content, arrays), overwrite)


@dataclass(frozen=True, repr=False, eq=False)
class PosteriorFit(Fit):
    """The posterior that `Temporal_ETAS` and `Spatiotemporal_ETAS` return.

    Attributes
    ----------
    method : {"exact", "inlabru"}
    internal_draws, draws : ndarray, shape (chains, n, parameters)
        Draws on the internal scale, and as ``model.names``.
    internal_mean, internal_covariance : ndarray
        Moments on the internal scale. For ``"inlabru"`` they define the posterior.
    ess : Series
        Each parameter's effective sample size: the least of its bulk and tail sizes.
    iterations : int
        Evaluations of the likelihood, or for ``"inlabru"`` linearisations.
    """

    method: str
    internal_draws: np.ndarray
    draws: np.ndarray
    internal_mean: np.ndarray
    internal_covariance: np.ndarray
    ess: pd.Series
    iterations: int

    @property
    def link_functions(self) -> Links | None:
        """The links of R's model, or None for a model whose prior is joint."""
        return self.model.links if isinstance(self.model, LinkedModel) else None

    @property
    def internal_sd(self) -> np.ndarray:
        """Standard deviations on the internal scale."""
        return np.sqrt(self.internal_covariance.diagonal())

    def marginals(self) -> np.ndarray:
        """List equally likely values of each parameter.

        Returns
        -------
        ndarray
            One column a parameter. The rows need not be joint draws.
        """
        if self.method == "exact":
            return np.concatenate(self.draws)
        scores = ndtri((np.arange(_NORMAL_SCORES) + 0.5) / _NORMAL_SCORES)[:, None]
        return self.model.to_parameters(self.internal_mean + scores * self.internal_sd)

    @property
    def params(self) -> pd.Series:
        """Posterior means."""
        return self._series(self.marginals().mean(axis=0))

    @property
    def bse(self) -> pd.Series:
        """Posterior standard deviations."""
        return self._series(self.marginals().std(axis=0))

    def quantile(self, q: float | Sequence[float]) -> pd.Series | pd.DataFrame:
        """Find posterior quantiles.

        Returns
        -------
        Series or DataFrame
            As `pandas.DataFrame.quantile` gives them.
        """
        return pd.DataFrame(self.marginals(), columns=list(self.model.names)).quantile(q)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Find central credible intervals of probability ``1 - alpha``.

        Returns
        -------
        DataFrame
            The bounds of each parameter, in columns 0 and 1.
        """
        return self.quantile([alpha / 2, 1 - alpha / 2]).set_axis([0, 1]).T

    def parameter_sets(self, n: int, seed: Seed = None) -> np.ndarray:
        n = whole(n, "n_samp", most=MAX_SAMPLES)
        rng = np.random.default_rng(seed)
        if self.method == "exact":
            draws = np.concatenate(self.draws)
            return draws[np.resize(rng.permutation(len(draws)), n)]
        z = rng.multivariate_normal(self.internal_mean, self.internal_covariance, n)
        return self.model.to_parameters(z)

    def _typical_draws(self) -> np.ndarray:
        # A slope that is a parameter must read the same in the table and beneath it.
        return self.marginals() if "b" in self.model.names else super()._typical_draws()

    def table(self) -> pd.DataFrame:
        quantiles = self.quantile(list(_LEVELS.values())).set_axis(list(_LEVELS)).T
        table = pd.DataFrame({"mean": self.params, "sd": self.bse}).join(quantiles)
        return table.assign(ess=self.ess.astype(int)) if self.method == "exact" else table

    def priors(self) -> list[str]:
        return self.model.priors_in_words()

    def _headline(self) -> str:
        title = self.model.title
        if self.method == "exact":
            return f"{title}, exact posterior, effective sample size {int(self.ess.min()):,}"
        return f"{title}, inlabru's linearised posterior after {self.iterations} iterations"

    def _stored(self) -> Stored:
        arrays = pick(vars(self), _POSTERIOR) | {"ess": self.ess.to_numpy()}
        return {"method": self.method, "iterations": self.iterations}, arrays

    def to_arviz(self) -> Any:
        """Hand the chains to ArviZ, which the extra ``arviz`` installs.

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
            Whichever the installed ArviZ uses.
        """
        try:
            import arviz
        except ImportError as error:
            raise ImportError("to_arviz() needs: pip install 'fieldquake[arviz]'") from error
        chains = {name: self.draws[..., i] for i, name in enumerate(self.model.names)}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(posterior=chains)
        return arviz.from_dict({"posterior": chains})


@dataclass(frozen=True, repr=False, eq=False)
class MLEFit(Fit):
    """The maximum of the likelihood that `fit_mle` returns.

    Attributes
    ----------
    params : Series
    covariance : DataFrame
    llf : float
        The log-likelihood of the times, and of any places, given the magnitudes.
    fixed : tuple of str
    """

    params: pd.Series
    covariance: pd.DataFrame
    llf: float
    fixed: tuple[str, ...]

    @property
    def bse(self) -> pd.Series:
        """Standard errors: 0 if fixed, and infinite if the data do not determine the parameter."""
        return self._series(np.sqrt(np.diag(self.covariance)))

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        n_free = len(self.params) - len(self.fixed)
        return 2 * (n_free - self.llf)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Form Wald intervals of level ``1 - alpha``, on scales that have no bounds.

        Returns
        -------
        DataFrame
            The bounds of each parameter, in columns 0 and 1.
        """
        bounds = {}
        for name, error in self.bse.items():
            link = link_of(str(name))
            estimate = self.params[name]
            margin = ndtri(1 - alpha / 2) * error * np.array([-1, 1])
            with np.errstate(all="ignore"):
                free = link.to_free(estimate) + margin / link.slope(estimate)
                bounds[name] = link.to_value(free) if error else [estimate, estimate]
        return pd.DataFrame(bounds).T

    def ogata(self, reference_magnitude: float) -> pd.Series:
        """Convert to Ogata's form ``K exp(alpha (m - reference_magnitude)) / (t + c)^p``.

        Returns
        -------
        Series
            The estimates, of which only K changes.
        """
        K, alpha, c, p = self.params[["K", "alpha", "c", "p"]]
        shift = number(reference_magnitude, "reference_magnitude") - self.M0
        converted = self.params.copy()
        converted["K"] = K * np.exp(alpha * shift) * c**p
        return converted

    def parameter_sets(self, n: int, seed: Seed = None) -> np.ndarray:
        return self.params.to_numpy()[None]

    def table(self) -> pd.DataFrame:
        bounds = self.conf_int().set_axis(["2.5%", "97.5%"], axis=1)
        return pd.DataFrame({"estimate": self.params, "std error": self.bse}).join(bounds)

    def priors(self) -> list[str]:
        return ["None: the parameters are those of maximum likelihood."]

    def _headline(self) -> str:
        held = f", with {', '.join(self.fixed)} fixed" if self.fixed else ""
        return f"{self.model.title}, maximum log-likelihood {self.llf:.4f}{held}"

    def _stored(self) -> Stored:
        arrays = {"params": self.params.to_numpy(), "covariance": self.covariance.to_numpy()}
        return {"method": "mle", "llf": self.llf, "fixed": self.fixed}, arrays


def as_fit(holder: Any) -> Fit:
    """Return a fit, or the ``model_fit`` of a dict or an `InputList`."""
    if isinstance(holder, Fit):
        return holder
    if not hasattr(holder, "keys"):
        raise TypeError(f"expected a fit or a dict that holds one, not {type(holder).__name__}")
    given = {python_name(name): value for name, value in dict(holder).items()}
    if given.get("model_fit") is None:
        raise ValueError(f"input_list needs an entry 'model_fit'; it has {', '.join(given)}")
    return given["model_fit"]


def _rebuild(model: TemporalModel | SpaceTimeModel, stored: Stored) -> Fit:
    content, arrays = stored
    names = list(model.names)
    if content["method"] == "mle":
        return MLEFit(
            model,
            **pick(content, ("converged", "llf")),
            params=pd.Series(arrays["params"], names),
            covariance=pd.DataFrame(arrays["covariance"], names, names),
            fixed=tuple(content["fixed"]),
        )
    return PosteriorFit(
        model,
        **pick(content, ("converged", "method", "iterations")),
        **pick(arrays, _POSTERIOR),
        ess=pd.Series(arrays["ess"], names),
    )


def load_fit(path: PathLike) -> Any:
    """Read a fit that was written by its ``save`` method, in this or an earlier release.

    Links come back as monotone interpolations of their values from -8 to 8 on the internal
    scale, so the file needs none of the code that defined them.

    Returns
    -------
    PosteriorFit or MLEFit
        With the model and the priors that it was fitted with.
    """
    return read_fit(path, _rebuild)

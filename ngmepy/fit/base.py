"""What every fit reports, whether it is one model or the two parts of a hurdle."""

import math
import textwrap
from abc import ABC, abstractmethod

import numpy as np
import pandas as pd

from _fieldquake.checks import flag, number
from _fieldquake.text import Text
from _fieldquake.warning import warn
from ngmepy.fit.cautions import Caution

_LINE_WIDTH = 88
_DIGITS = "{:.4g}".format


class Results(ABC):
    """Estimates and their uncertainty, under the names of statsmodels."""

    formula: str

    @property
    @abstractmethod
    def params(self) -> pd.Series:
        """The estimates on the natural scale."""

    @property
    @abstractmethod
    def feff(self) -> pd.Series:
        """The fixed effects."""

    @abstractmethod
    def cov_params(self) -> pd.DataFrame:
        """Return the inverse observed information, on the natural scale by the delta method.

        Returns
        -------
        DataFrame
            With a row and a column for each of `params`.
        """

    @property
    @abstractmethod
    def llf(self) -> float:
        """The log-likelihood with all its constants."""

    @property
    @abstractmethod
    def llf_se(self) -> float:
        """The Monte Carlo error of `llf`. That of `aic` and `bic` is twice this."""

    @property
    @abstractmethod
    def converged(self) -> bool:
        """Whether the estimation ran and every parameter settled."""

    @property
    @abstractmethod
    def nobs(self) -> int:
        """The number of rows with a response."""

    @property
    @abstractmethod
    def n_params(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def _conf_int(self, alpha: float, wald: bool) -> pd.DataFrame: ...

    @abstractmethod
    def _field_params(self, alpha: float) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def _at_boundary(self) -> pd.Series:
        """A mask of the `params` at which the likelihood has no curvature to give an error."""

    @abstractmethod
    def _cautions(self) -> list[Caution]: ...

    @abstractmethod
    def _prefixes(self, name: str | int) -> tuple[str, ...]:
        """Return what the labels of a term's parameters begin with."""

    @abstractmethod
    def _facts(self) -> list[str]:
        """Return the lines of the summary that describe the data and the model."""

    @property
    @abstractmethod
    def _method(self) -> str: ...

    @property
    def bse(self) -> pd.Series:
        """The standard errors; 0 for a parameter that was held."""
        covariance = self.cov_params()
        return pd.Series(np.sqrt(np.diag(covariance).clip(0)), covariance.index)

    @property
    def tvalues(self) -> pd.Series:
        """The fixed effects in standard errors."""
        return self.feff / self.bse[self.feff.index]

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided normal p-values of the fixed effects. With few data, go by `conf_int`."""
        return self.tvalues.abs().map(lambda z: math.erfc(z / math.sqrt(2)))

    @property
    def aic(self) -> float:
        """2 n_params - 2 llf."""
        return 2 * self.n_params - 2 * self.llf

    @property
    def bic(self) -> float:
        """log(nobs) n_params - 2 llf."""
        return float(np.log(self.nobs)) * self.n_params - 2 * self.llf

    def conf_int(self, alpha: float = 0.05, *, wald: bool = False) -> pd.DataFrame:
        """Return confidence intervals that follow the shape of the likelihood.

        A parameter's interval holds the values at which the profile of the restricted likelihood
        is within chi^2 / 2 of its top (Venzon and Moolgavkar 1988, Applied Statistics 37). It
        ends at 0 or at infinity where the data allow that. With normal fields, the fixed
        effects get their posterior intervals, which in a linear model are Student's.

        Parameters
        ----------
        alpha : float
            One less the level.
        wald : bool
            Give the estimate +- z `bse` instead, cut where it leaves a parameter's range.

        Returns
        -------
        DataFrame
            The lower limits in column 0 and the upper in column 1, as in statsmodels.
        """
        return self._conf_int(number(alpha, "alpha", 0, 1), flag(wald, "wald"))

    def field_params(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the range and the marginal sd of each stationary Matern field.

        The correlation is about 0.14 at the range, sqrt(8 alpha - 4 dim) / kappa. An anisotropic
        field also has the ranges along its two axes, and the direction of the longer in degrees
        anticlockwise from x. A product has an sd if its other factor is `iid` or `ar1`, and
        `bv_matern` has its sds among `params`.

        Parameters
        ----------
        alpha : float
            One less the level of the intervals, which are found as in `conf_int`.

        Returns
        -------
        DataFrame
            Rows such as "spde.range" and "spde.marginal_sd", and the columns "estimate",
            "std err", "lower" and "upper".
        """
        return self._field_params(number(alpha, "alpha", 0, 1))

    def warn(self) -> None:
        """Warn of parameters that have not converged or are poorly identified, and of misfits."""
        for category, text in self._cautions():
            warn(text, category)

    def summary(self, name: str | int | None = None, alpha: float = 0.05) -> Text:
        """Return a table of the estimates, their errors and `conf_int`, then `field_params`.

        A parameter at a boundary has no standard error, and its interval says what is known.

        Parameters
        ----------
        name : str or int, optional
            Show only this term.
        alpha : float
            One less the level of the intervals.

        Returns
        -------
        str
        """
        prefixes = ("",) if name is None else self._prefixes(name)
        errors = self.bse.mask(self._at_boundary)
        parameters = pd.concat([self.params, errors, self.conf_int(alpha)], axis=1)
        columns = ["estimate", "std err", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        sections = ["\n".join(self._heading())]
        for table in parameters, self.field_params(alpha):
            chosen = table.loc[[label.startswith(prefixes) for label in table.index]]
            if len(chosen):
                sections.append(chosen.to_string(header=columns, na_rep="--", float_format=_DIGITS))
        sections += [f"Warning: {text}" for _, text in self._cautions()]
        return Text("\n\n".join(sections))

    def _heading(self) -> list[str]:
        error = f" (Monte Carlo error {self.llf_se:.2f})" if self.llf_se else ""
        return [
            textwrap.fill(" ".join(self.formula.split()), _LINE_WIDTH, subsequent_indent="    "),
            *self._facts(),
            f"Method: {self._method}   Converged: {self.converged}",
            f"Log-likelihood: {self.llf:.2f}{error}   AIC: {self.aic:.2f}   BIC: {self.bic:.2f}",
        ]

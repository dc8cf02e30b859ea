"""The fit that users hold."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from _fieldquake.files import PathLike
from ngmepy.fit.hurdle import AnyFit, FittedHurdle, check_any_fit
from ngmepy.fit.results import FittedModel, Functions
from ngmepy.fit.storage import read, save
from ngmepy.prediction.predict import predict
from ngmepy.prediction.simulation import simulate
from ngmepy.prediction.summaries import Prediction
from ngmepy.prediction.totals import total


class _Uses:
    """What can be done with either kind of fit."""

    @property
    def _fit(self) -> AnyFit:
        return check_any_fit(self)

    def predict(self, *args: Any, **options: Any) -> Prediction:
        """Return a prediction at new points or at the rows of the data; see `ngmepy.predict`.

        Returns
        -------
        Prediction
        """
        return predict(self._fit, *args, **options)

    def simulate(self, *args: Any, **options: Any) -> pd.DataFrame:
        """Return simulated responses, one set a column; see `ngmepy.simulate`.

        Returns
        -------
        DataFrame
        """
        return simulate(self._fit, *args, **options)

    def total(self, *args: Any, **options: Any) -> pd.DataFrame:
        """Return weighted sums of the expected response; see `ngmepy.total`.

        Returns
        -------
        DataFrame
        """
        return total(self._fit, *args, **options)

    @cached_property
    def fittedvalues(self) -> np.ndarray:
        """The posterior mean of the expected response in each row."""
        return self.predict(type="expected", estimator="mean", seed=self._fit.parts[0].seed).mean

    @property
    def resid(self) -> np.ndarray:
        """The response less `fittedvalues`."""
        return self._fit.y - self.fittedvalues

    def save(self, path: PathLike) -> None:
        """Write the fit and its data to one file, which `load` reads."""
        save(self._fit, path)


class Fit(_Uses, FittedModel):
    """What `ngme` returns. ``print(fit)`` is ngme2's printout, and `summary` adds the errors."""


class HurdleFit(_Uses, FittedHurdle):
    """What `ngme` returns for a hurdle. Its parts `presence` and `positive` are each a `Fit`."""

    presence: Fit
    positive: Fit


def load(path: PathLike, functions: Functions | None = None) -> Fit | HurdleFit:
    """Read a fit that `save` wrote. It predicts without the variables that its formula named.

    Parameters
    ----------
    path : str or Path
    functions : dict, optional
        Your own Python functions, by name, if the formula applies any to its covariates. A file
        holds no code.

    Returns
    -------
    Fit or HurdleFit
        With the estimates and the model that were saved, whichever release wrote them.
    """
    parts = [Fit(**fields) for fields in read(path, functions)]
    return parts[0] if len(parts) == 1 else HurdleFit(*parts)

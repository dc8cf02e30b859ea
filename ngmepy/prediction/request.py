"""What a prediction is asked for: where, of which terms, and with which uncertainty."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.checks import flag, numbers, one_of
from ngmepy.fit.results import FittedModel
from ngmepy.inference.estimators import estimator_of
from ngmepy.inference.uncertainty.posterior import Posterior, wald_posterior
from ngmepy.model.columns import ColumnLike, as_column, as_frame
from ngmepy.model.curves import curves
from ngmepy.model.latent import Latent
from ngmepy.model.measurement import Measurement
from ngmepy.model.model import Model
from ngmepy.prediction.means import Mean, Outcome
from ngmepy.prediction.newdata import Labels, Map, extend, new_noise
from ngmepy.prediction.predictive import Linear, Predictive
from ngmepy.responses import binomial
from ngmepy.responses.base import is_fractional

WHOLE_MODEL = "lp", "expected", "response"
"""The types of prediction that hold every term."""


def scale_of(type: str | Sequence[str]) -> str:
    """Return which of `WHOLE_MODEL` has the scale that `type` asks for."""
    asked = type if isinstance(type, list | tuple) else [type]
    return next((scale for scale in ("response", "expected") if scale in asked), "lp")


@dataclass(frozen=True)
class Request:
    """The arguments of `predict` that choose a law."""

    type: str | Sequence[str]
    map: Map | Mapping[str, Map] | None = None
    data: object = None
    group: Labels = None
    replicate: Labels = None
    offset: ColumnLike | None = None
    trials: ColumnLike | None = None
    train_idx: ArrayLike | None = None
    conditional: bool = False
    wald: bool = False

    def __post_init__(self) -> None:
        if flag(self.conditional, "conditional") & flag(self.wald, "wald"):
            raise ValueError("conditional holds the parameters, and wald does not; choose one")
        if not self.has_new_rows and (self.group is not None or self.replicate is not None):
            raise ValueError("group and replicate describe new rows, which need map or data")

    @property
    def has_new_rows(self) -> bool:
        """Whether the rows are other than those of the fit."""
        return self.map is not None or self.data is not None

    @property
    def plug_in(self) -> bool:
        """Whether the summaries are taken at the mode of the fields, as R takes them."""
        return self.conditional or self.wald

    def by_row(self, value: ColumnLike, name: str, n: int) -> np.ndarray:
        """Return `n` numbers from one for all rows, one for each, or the name of a column."""
        if np.ndim(value) == 0 and not isinstance(value, str):
            value = np.full(n, value)
        return numbers(as_column(value, name, as_frame(self.data), n), name)

    def law(self, fit: FittedModel) -> Predictive:
        """Return the law that is asked for."""
        terms, fixed = self._terms(fit)
        model = fit.model
        rows = np.arange(len(model.problem.y))
        if self.has_new_rows:
            with_offset = fixed and self.offset is None and model.problem.uses_offset
            where = self.map, self.data, self.group, self.replicate
            model = extend(fit, *where, terms, fixed, with_offset)
            rows = np.arange(len(rows), len(model.problem.y))
        observed = model.observed
        if self.train_idx is not None:
            observed = np.intersect1d(observed, fit.rows(self.train_idx, "train_idx"))
        only = [latent for latent in model.latents if latent.name in terms]
        linear = self._with_offset(model, Linear.of(model, rows, only, fixed), fixed)
        if not fixed:
            linear = _with_straight_parts(model, linear, rows, only)
        scale = scale_of(self.type)
        noise = self._noise(model) if scale == "response" and model.response is None else None
        gains = self._noise(model) if scale != "lp" and model.measurement.has_gain else None
        if gains is not None and self.wald:
            raise ValueError("wald is not available for a shared sigma that varies; leave it out")
        outcome = self._outcome(model, rows)
        posterior = self._posterior(fit)
        return Predictive(model, posterior, linear, observed, noise, rows, outcome, gains)

    def _noise(self, model: Model) -> Measurement:
        return new_noise(model) if self.has_new_rows else model.measurement

    def _terms(self, fit: FittedModel) -> tuple[list[str], bool]:
        """Return the terms that `type` asks for, and whether it asks for the fixed effects."""
        names = [str(latent.name) for latent in fit.model.latents]
        if self.type in WHOLE_MODEL:
            return names, True
        if self.type == "link" and "link" not in names:
            raise ValueError('the scale of the link is type="lp"')
        is_list = isinstance(self.type, list | tuple)
        # "s(x)" stands for its curves for all the levels of by=.
        families = {each.name: re.sub(r"\):.*", ")", each.name) for each in curves(fit.model)}
        known = list(dict.fromkeys(["fe", *names, *families.values()]))
        known += ["expected", "response"] if is_list else WHOLE_MODEL
        parts = [one_of(part, "type", known) for part in (self.type if is_list else [self.type])]
        chosen = [name for name in names if name in parts or families.get(name) in parts]
        if not chosen and "fe" not in parts:
            raise ValueError('a list in type must name "fe" or a term')
        return chosen, "fe" in parts

    def _with_offset(self, model: Model, linear: Linear, fixed: bool) -> Linear:
        if self.offset is None or not model.problem.uses_offset:
            return linear
        if not fixed:
            raise ValueError("offset belongs to the fixed effects, which this type leaves out")
        return linear._replace(offset=self.by_row(self.offset, "offset", len(linear.offset)))

    def _outcome(self, model: Model, rows: np.ndarray) -> Outcome | None:
        scale = scale_of(self.type)
        needs_trials = isinstance(model.problem.family, binomial) and scale == "response"
        if self.trials is not None and not needs_trials:
            raise ValueError('trials is for type="response" with the binomial family')
        if model.response is None or scale == "lp":
            return None
        if scale == "expected":
            return Mean(model.response.family)
        response = model.response.take(rows)
        if self.trials is not None:
            trials = self.by_row(self.trials, "trials", len(rows))
            if (is_fractional(trials) | (trials < 1)).any():
                raise ValueError("trials must be whole numbers from 1")
            return replace(response, trials=trials)
        if self.has_new_rows and (model.response.trials > 1).any():
            raise ValueError("give trials=, the number of trials in each new row")
        return response

    def _posterior(self, fit: FittedModel) -> Posterior:
        if not self.wald:
            return fit.uncertainty(self.conditional)
        if estimator_of(fit.model).law is None:
            raise ValueError("wald needs normal noise; the default allows for the parameters too")
        return wald_posterior(fit.model, fit.estimate)


def _with_straight_parts(
    model: Model, linear: Linear, rows: np.ndarray, latents: list[Latent]
) -> Linear:
    """Add to `linear` the fixed effects that belong to any smooths among the `latents`."""
    X = linear.X
    for curve in curves(model):
        if curve.latent in latents:
            term = curve.latent.term
            straight = curve.design(term.map[rows].reshape(len(rows), -1))[0]
            X = X + (straight if term.by is None else sparse.diags_array(term.by[rows]) @ straight)
    return linear._replace(X=sparse.csr_array(X))

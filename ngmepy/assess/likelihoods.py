"""Likelihoods of several fits by one method, so that their differences are the models' own."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ngmepy.fit.hurdle import AnyFit
from ngmepy.fit.results import FittedModel
from ngmepy.inference.estimators import CountSampling, Laplace, Propagation, estimator_of
from ngmepy.model.model import Model


def corrections(fits: Mapping[str, AnyFit]) -> dict[str, float]:
    """Return what to add to the `llf` of each fit.

    The Laplace approximation can be several units off even where its estimates are right. That
    partly cancels between two such fits, but not beside a more exact one. Then each is evaluated by
    expectation propagation, at its own estimate.
    """
    kinds = {type(estimator_of(part.model)) for fit in fits.values() for part in fit.parts}
    if kinds.isdisjoint({Propagation, CountSampling}):
        return dict.fromkeys(fits, 0.0)
    return {name: sum(map(_correction, fit.parts)) for name, fit in fits.items()}


def _correction(fit: FittedModel) -> float:
    if type(estimator_of(fit.model)) is Laplace and fit.model.latents:
        model = Model(replace(fit.model.problem, approximation="ep"))
        with contextlib.suppress(np.linalg.LinAlgError):  # as where the fit itself kept Laplace's
            return replace(fit, model=model).llf - fit.llf
    return 0.0

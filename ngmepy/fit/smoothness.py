"""How much each smooth bends, in effective degrees of freedom."""

import numpy as np
from scipy import sparse

from _fieldquake.threads import single_threaded_blas
from ngmepy.inference.estimators import estimator_of
from ngmepy.inference.uncertainty.surface import has_flat_effects
from ngmepy.inference.uncertainty.targets import Targets
from ngmepy.model.curves import curves
from ngmepy.model.model import Model


def degrees_of_freedom(model: Model, theta: np.ndarray) -> dict[str, float]:
    """Return those of each smooth, if the fields have a normal law.

    A penalised coefficient counts by the share of its prior variance that the data remove, and an
    unpenalised one counts fully. That is the trace of the smoother, which mgcv reports as edf.
    """
    smooths = curves(model)
    kind = estimator_of(model).law
    if not smooths or kind is None:
        return {}
    nodes = [np.r_[model.nodes[model.latents.index(curve.latent)]] for curve in smooths]
    A = sparse.eye_array(model.nodes[-1].stop, format="csr")[np.concatenate(nodes)]
    targets = Targets(model, model.observed, A, sparse.csr_array((A.shape[0], len(model.beta))))
    with single_threaded_blas():
        variances = targets.variance(kind(targets.system, theta, has_flat_effects(model)))
    found = {}
    for curve, own in zip(smooths, nodes, strict=True):
        left, variances = np.split(variances, [len(own)])
        prior = curve.latent.noises[0].value("sigma", model.values(theta)) ** 2
        found[curve.name] = len(curve.columns) + float((1 - left / prior).sum())
    return found

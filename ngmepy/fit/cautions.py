"""What a fit warns of."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngmepy.errors import ConvergenceWarning, IdentifiabilityWarning, NgmeWarning
from ngmepy.fit.ranges import matern_fields
from ngmepy.inference.estimators import estimator_of
from ngmepy.inference.standardised import UNIDENTIFIED, WEAK, Estimate, entries
from ngmepy.model.curves import curves
from ngmepy.model.model import Model
from ngmepy.noise.gal import Gamma

_EDGES_A_RANGE = 1.5  # a mesh cannot show a shorter range, and estimates one at up to this


class Caution(NamedTuple):
    """The category and the text of a warning."""

    category: type[NgmeWarning]
    text: str


def at_boundary(model: Model, estimate: Estimate) -> np.ndarray:
    """Return a mask of the parameters that are at a boundary, or not identified."""
    is_effect = entries(model, lambda block: block is model.beta)
    return (estimate.relative_error > UNIDENTIFIED) & ~is_effect


def cautions(model: Model, estimate: Estimate, shown: np.ndarray) -> Iterator[Caution]:
    """Yield what is doubtful in an estimate; `shown` is a mask of the reported parameters."""
    labels = np.array(model.labels)
    error = np.where(_may_be_vague(model), 0, estimate.relative_error)
    advice = estimator_of(model).advice
    checks = [
        (ConvergenceWarning, f"not converged ({advice})", estimate.unsettled),
        (IdentifiabilityWarning, "at a boundary or not identified", error > UNIDENTIFIED),
        (
            IdentifiabilityWarning,
            "barely identified by the data",
            (error > WEAK) & (error <= UNIDENTIFIED),
        ),
        (
            IdentifiabilityWarning,
            "held, as normal noise or a shared V cannot identify it",
            entries(model, lambda block: block.unidentified),
        ),
    ]
    for category, text, concerned in checks:
        names = labels[concerned & shown]
        if len(names):
            yield Caution(category, f"{text}: {', '.join(names)}")
    yield from _coarse_meshes(model, estimate.theta)
    yield from _cusp(model, estimate)
    for note in estimate.notes:
        yield Caution(NgmeWarning, note)


def _may_be_vague(model: Model) -> np.ndarray:
    """Return a mask of the parameters for which a large error is an ordinary result.

    A smooth with a sigma of 0 is a straight line, and BYM2's mixing is usually at one of its ends.
    """
    of_smooths = [block for curve in curves(model) for block in curve.latent.blocks]
    return entries(
        model, lambda block: block is model.beta or block in of_smooths or block.role == "mixing"
    )


def _cusp(model: Model, estimate: Estimate) -> Iterator[Caution]:
    """A GAL density has a cusp below a shape of 1, and only a latent term would smooth it."""
    errors = model.measurement
    if model.latents or not isinstance(errors.law, Gamma) or not estimate.covariance.any():
        return
    nu = float(np.min(errors.value("nu", model.values(estimate.theta))))
    if nu < 1:
        yield Caution(
            IdentifiabilityWarning,
            f"GAL errors with nu = {nu:.2g} have a cusp, so the likelihood peaks wherever rows are "
            "fitted exactly. The estimates depend on the seed and their standard errors are too "
            "small; NIG errors have no cusp",
        )


def _coarse_meshes(model: Model, theta: np.ndarray) -> Iterator[Caution]:
    for field in matern_fields(model):
        kappa = field.block("kappa")
        edge = None if kappa and kappa.tie else field.edge()  # its leader speaks for both
        range_ = float(field.range(theta))
        if edge is not None and range_ < _EDGES_A_RANGE * edge:
            yield Caution(
                NgmeWarning,
                f"the mesh is too coarse for {field.label}: its range is {range_:.3g} and the "
                f"edges are {edge:.3g} long. What the mesh cannot show passes for measurement "
                "noise, so use edges of at most a fifth of the range",
            )

"""What a fit warns of."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngmepy.errors import ConvergenceWarning, IdentifiabilityWarning, NgmeWarning
from ngmepy.fit.ranges import matern_fields
from ngmepy.inference.estimators import estimator_of
from ngmepy.inference.standardised import WEAK, Estimate, entries
from ngmepy.model.model import Model

_UNIDENTIFIED = 3 * WEAK  # a standard error of a factor 20
_EDGES_A_RANGE = 1.5  # a mesh cannot show a shorter range, and estimates one at up to this


class Caution(NamedTuple):
    """The category and the text of a warning."""

    category: type[NgmeWarning]
    text: str


def cautions(model: Model, estimate: Estimate, shown: np.ndarray) -> Iterator[Caution]:
    """Yield what is doubtful in an estimate; `shown` is a mask of the reported parameters."""
    labels = np.array(model.labels)
    error = np.where(entries(model, lambda block: block is model.beta), 0, estimate.relative_error)
    advice = estimator_of(model).advice
    checks = [
        (ConvergenceWarning, f"not converged ({advice})", estimate.unsettled),
        (IdentifiabilityWarning, "at a boundary or not identified", error > _UNIDENTIFIED),
        (
            IdentifiabilityWarning,
            "barely identified by the data",
            (error > WEAK) & (error <= _UNIDENTIFIED),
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
    for note in estimate.notes:
        yield Caution(NgmeWarning, note)


def _coarse_meshes(model: Model, theta: np.ndarray) -> Iterator[Caution]:
    for field in matern_fields(model):
        edge = field.edge()
        range_ = float(field.range(theta))
        if edge is not None and range_ < _EDGES_A_RANGE * edge:
            yield Caution(
                NgmeWarning,
                f"the mesh is too coarse for {field.label}: its range is {range_:.3g} and the "
                f"edges are {edge:.3g} long. What the mesh cannot show passes for measurement "
                "noise, so use edges of at most a fifth of the range",
            )

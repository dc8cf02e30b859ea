"""Normal approximations to the law of the fields, given a response that is not normal."""

from ngmepy.inference.laplace.likelihood import Laplace
from ngmepy.inference.laplace.mode import Mode, memory_of
from ngmepy.inference.laplace.propagation import Propagation
from ngmepy.model.system import System

__all__ = ["Laplace", "Mode", "approximation"]


def approximation(system: System) -> Laplace:
    """Return the approximation that the problem names. It starts where the last one ended."""
    kind = Propagation if system.model.problem.approximation == "ep" else Laplace
    return kind(system, memory_of(system))

"""The operators at the latest points of a sampler, most of which differ only in their noises."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from weakref import WeakKeyDictionary

import numpy as np

from ngmepy.inference.sampling.scores import N_CHAINS
from ngmepy.model.latent import Latent
from ngmepy.model.point import Linearised, Point
from ngmepy.model.system import System

_RECENT: WeakKeyDictionary[System, list[Callable[[bytes], Linearised]]] = WeakKeyDictionary()


def _from_bytes(latent: Latent, own: bytes) -> Linearised:
    return Linearised.of(latent, np.frombuffer(own))


def linearised(system: System, k: int, own: np.ndarray) -> Linearised:
    """Return the operator of term `k`. As many as there are chains last as long as the `system`."""
    if system not in _RECENT:
        remembering = lru_cache(N_CHAINS)
        _RECENT[system] = [remembering(partial(_from_bytes, each)) for each in system.model.latents]
    return _RECENT[system][k](own.tobytes())


class SharingPoint(Point):
    """A point whose operators are computed only if no recent point had the same."""

    def _K(self, k: int, own: np.ndarray) -> np.ndarray:
        return linearised(self.system, k, own).K

    @cached_property
    def _operators(self) -> list[Linearised]:
        model = self.system.model
        owns = [self.theta[model.operator_span(latent)] for latent in model.latents]
        return [linearised(self.system, k, own) for k, own in enumerate(owns)]

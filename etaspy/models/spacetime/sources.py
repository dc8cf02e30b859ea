"""The points from which daughters are triggered: the events, and patches of large ruptures."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

N_FEATURES = 6
"""Sparseness, isolation, and two components each of the near and the far neighbours' direction."""


@dataclass(frozen=True)
class Sources:
    """Arrays with an entry for each source.

    Attributes
    ----------
    t, x, y, excess : ndarray
        The time of its event, its own place in km, and the event's magnitude above M0.
    event : ndarray
        The index of its event in the data, or -1 for a simulated one.
    since, until : ndarray
        The lags after which, and up to which, it acts.
    features : ndarray, shape (sources, N_FEATURES)
        The local shape of the seismicity.
    own, state : ndarray
        Which productivity of its own the event has, and its state of detection; -1 for none.
    moved : ndarray
        The share of the event's daughters that a patch has if the parameter ``rupture`` is 1. For
        the epicentre it is minus that of all its patches.
    patch : ndarray
        The squared size of a patch in km², and 0 for an epicentre.
    """

    t: np.ndarray
    x: np.ndarray
    y: np.ndarray
    excess: np.ndarray
    event: np.ndarray
    since: np.ndarray
    until: np.ndarray
    features: np.ndarray
    own: np.ndarray
    state: np.ndarray
    moved: np.ndarray
    patch: np.ndarray

    @classmethod
    def plain(cls, t: np.ndarray, x: np.ndarray, y: np.ndarray, excess: np.ndarray) -> "Sources":
        """Return the epicentres of events that are known only by their magnitudes and places."""
        none = np.full(len(t), -1)
        zero = np.zeros(len(t))
        ever = np.full(len(t), np.inf)
        features = np.zeros((len(t), N_FEATURES))
        return cls(t, x, y, excess, none, zero, ever, features, none, none, zero, zero)

    @classmethod
    def joined(cls, parts: list["Sources"]) -> "Sources":
        """Return the sources of all `parts`, in the order of their events."""
        columns = (np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls))
        sources = cls(*columns)
        return sources.take(np.argsort(sources.event, kind="stable"))

    def __len__(self) -> int:
        return len(self.t)

    def take(self, rows: np.ndarray | slice) -> "Sources":
        """Return these sources."""
        return Sources(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def marks(self) -> np.ndarray:
        """Rows of `excess`, `moved`, `patch` and the `features`."""
        columns = [self.excess, self.moved, self.patch, self.features]
        return np.ascontiguousarray(np.column_stack(columns), float)

    @property
    def origins(self) -> np.ndarray:
        """Rows (t, x, y)."""
        return np.column_stack([self.t, self.x, self.y])

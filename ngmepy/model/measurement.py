"""The measurement noise, whose rows may be correlated in pairs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from _fieldquake.text import name_rows
from ngmepy.model.rows import NoiseRows, Values, renumbered
from ngmepy.noise.families import ngme_noise
from ngmepy.parameters import Block


def _pairs(labels: np.ndarray, replicate: np.ndarray) -> np.ndarray:
    """Return, in two rows, the positions that share a label and a replicate."""
    if len(labels) != len(replicate):
        raise ValueError(f"index_corr has {len(labels):,} values for {len(replicate):,} rows")
    codes = pd.factorize(labels)[0]
    if (codes < 0).any():
        raise ValueError(f"index_corr is missing in {name_rows(np.flatnonzero(codes < 0))}")
    keys = replicate * len(codes) + codes
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    triples = np.flatnonzero(ordered[2:] == ordered[:-2])
    if len(triples):
        rows = np.flatnonzero(keys == ordered[triples[0]])
        raise ValueError(
            f"index_corr is {labels[rows[0]]} in {name_rows(rows)}, but only two rows of a "
            "replicate can be correlated"
        )
    first = np.flatnonzero(ordered[1:] == ordered[:-1])
    return np.array([order[first], order[first + 1]])


@dataclass(eq=False)
class Measurement(NoiseRows):
    """Noise with h = 1. The rows ``pairs[0]`` and ``pairs[1]`` are correlated and share their v.

    A shared sigma that varies is split into its geometric mean, which is the sigma of this noise,
    and each row's `gain`. Then y = gain (X beta + A W + noise).
    """

    pairs: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), int))

    @classmethod
    def on(cls, noise: ngme_noise, replicate: np.ndarray) -> "Measurement":
        """Return `noise` laid out on rows that belong to these replicates."""
        if noise.share_V:
            raise ValueError("share_V is for the noise of a bivariate term")
        rows = cls(**vars(NoiseRows.of(noise, np.ones(len(replicate)), replicate)))
        if noise.corr_measurement:
            rows.pairs = _pairs(np.asarray(noise.index_corr).ravel(), replicate)
            first, second = rows.pairs
            if (rows.V[first] != rows.V[second]).any():
                raise ValueError("correlated rows must have the same V")
            if "sigma_normal" in rows.blocks:
                raise ValueError("normal_nig noise cannot be correlated")
            rows.group[second] = rows.group[first]
            rows.group = renumbered(rows.group)
        return rows

    def take(self, rows: np.ndarray) -> "Measurement":
        """Return the noise of `rows` alone, with the same parameters."""
        position = np.full(len(self.h), -1)
        position[rows] = np.arange(len(rows))
        pairs = position[self.pairs]
        both_taken = (pairs >= 0).all(axis=0)
        return replace(
            self,
            h=self.h[rows],
            group=renumbered(self.group[rows]),
            V=self.V[rows],
            pairs=pairs[:, both_taken],
            subset=rows if self.subset is None else self.subset[rows],
        )

    @property
    def has_gain(self) -> bool:
        """Whether sigma is shared and varies between the rows."""
        return self.noise.shared_sigma and self.blocks["sigma"].basis is not None

    def basis(self, block: Block) -> np.ndarray | None:
        """Return the basis of `block` on these rows, less any part that belongs to the gain."""
        if block.basis is None or not self.has_gain or block is not self.blocks["sigma"]:
            return super().basis(block)
        return np.broadcast_to(block.basis.mean(axis=0), (len(self.h), len(block)))

    @cached_property
    def gain_basis(self) -> np.ndarray:
        """The matrix from sigma's parameters to the logarithm of each row's gain."""
        sigma = self.blocks["sigma"]
        assert sigma.basis is not None
        return super().basis(sigma) - sigma.basis.mean(axis=0)

    def gain(self, values: Values) -> np.ndarray | float:
        """Return the factor of each row's predictor and noise, which is 1 unless `has_gain`."""
        if not self.has_gain:
            return 1.0
        return np.exp(self.gain_basis @ values[self.blocks["sigma"]])

    def moments(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's mean and, where V is known, its variance."""
        V = self.h
        if self.noise.fix_V:
            V = self.V
        elif self.law:
            V = self.law.mean(self.shape(values, self.h))
        mean = np.zeros(len(V))
        if "mu" in self.blocks:  # without it the mean is 0, even where that of V is infinite
            mean = self.value("mu", values) * (V - 1)
        return mean, self.value("sigma", values) ** 2 * V + self.value("sigma_normal", values) ** 2

    def correlation(self, values: Values) -> float:
        """Return the correlation within a pair."""
        block = self.blocks.get("rho")
        return float(block.link(values[block])[0]) if block else 0.0

    def _normals(self, values: Values, draws: int, rng: np.random.Generator) -> np.ndarray:
        z = super()._normals(values, draws, rng)
        rho = self.correlation(values)
        first, second = self.pairs
        z[second] = rho * z[first] + np.sqrt(1 - rho**2) * z[second]
        return z

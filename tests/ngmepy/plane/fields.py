"""Small NIG Matern fields in the plane, written from their definition without ngmepy.

y = X beta + A W + noise Z, and K W = mu (V - h) + sigma sqrt(V) Z with V inverse Gaussian.
One field has K = kappa^2 C + G. Two are mixed by D(theta, rho), with their nodes interleaved.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import spsolve

Parameters = dict[str, float]


class Lattice:
    """A square of `side` by `side` nodes one unit apart, cut into triangles."""

    def __init__(self, side: int) -> None:
        self.side = side
        self.nodes = np.indices((side, side)).reshape(2, -1).T.astype(float)
        corners = np.flatnonzero((self.nodes < side - 1).all(axis=1))[:, None]
        halves = np.array([[0, side, side + 1], [0, side + 1, 1]])
        self.triangles = np.vstack([corners + half for half in halves])

    @cached_property
    def mass(self) -> np.ndarray:
        """A third of the area of each node's triangles."""
        return np.bincount(self.triangles.ravel()) / 6

    @cached_property
    def _planes(self) -> np.ndarray:
        """For each triangle, the matrix from (1, x, y) to the barycentric coordinates."""
        corners = self.nodes[self.triangles]
        return np.linalg.inv(np.insert(corners, 0, 1, axis=2))

    @cached_property
    def stiffness(self) -> np.ndarray:
        """The integrals of the products of the basis functions' gradients."""
        G = np.zeros((len(self.nodes),) * 2)
        for triangle, plane in zip(self.triangles, self._planes, strict=True):
            G[np.ix_(triangle, triangle)] += plane[1:].T @ plane[1:] / 2
        return G.round(12)

    def basis(self, sites: np.ndarray) -> np.ndarray:
        """Return the value of each node's basis function at each site."""
        A = np.zeros((len(sites), len(self.nodes)))
        for row, site in zip(A, sites, strict=True):
            weights = np.append(1, site) @ self._planes
            inside = weights.min(axis=1).argmax()
            row[self.triangles[inside]] = weights[inside]
        return A


class Matrices(NamedTuple):
    """The model at one value of the parameters, with a mu, sigma and nu for each row of K."""

    K: sparse.csr_array
    log_det: float
    mean: np.ndarray
    mu: np.ndarray
    sigma: np.ndarray
    nu: np.ndarray
    noise: float


class Design:
    """One or two fields, each observed at `n` random sites in each of some replicates."""

    def __init__(
        self,
        side: int,
        n: int,
        truth: Parameters,
        replicates: int = 1,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.lattice = Lattice(side)
        self.truth = truth
        self.replicates = replicates
        self.prefixes = ["w.a.", "w.b."] if "w.rho" in truth else ["w."]
        self.rng = rng or np.random.default_rng(side)
        self.sites = self.rng.uniform(0, side - 1, (n, 2))
        n_fields = len(self.prefixes)
        self.A = sparse.csr_array(np.kron(self.lattice.basis(self.sites), np.eye(n_fields)))
        self.h = np.repeat(self.lattice.mass, n_fields)
        self.signal, self.y = np.stack([self._simulate() for _ in range(replicates)], axis=1)

    def at(self, values: Parameters) -> Matrices:
        """Return the matrices at these parameters."""
        lattice = self.lattice
        mixing = np.eye(1)
        means = [values.get("(Intercept)")]
        if len(self.prefixes) == 2:
            cos, sin = np.cos(values["w.theta"]), np.sin(values["w.theta"])
            rho = values["w.rho"]
            mixing = np.array([[cos, -sin], [sin, cos]]) @ [[1, 0], [-rho, np.hypot(1, rho)]]
            means = [values["ga"], values["gb"]]
        K = 0
        for k, prefix in enumerate(self.prefixes):
            own = values[prefix + "kappa"] ** 2 * np.diag(lattice.mass) + lattice.stiffness
            K += np.kron(own, mixing * (np.arange(len(mixing)) == k))
        noises = (
            np.tile([values[prefix + name] for prefix in self.prefixes], len(lattice.nodes))
            for name in ("mu", "sigma", "nu")
        )
        mean = np.tile(means, len(self.sites))
        log_det = np.linalg.slogdet(K)[1]
        return Matrices(sparse.csr_array(K), log_det, mean, *noises, values["noise.sigma"])

    def _simulate(self) -> np.ndarray:
        """Return X beta + A W and y, in two rows."""
        model = self.at(self.truth)
        V = self.rng.wald(self.h, model.nu * self.h**2)
        driving = self.rng.normal(model.mu * (V - self.h), model.sigma * np.sqrt(V))
        signal = model.mean + self.A @ spsolve(model.K, driving)
        return np.array([signal, self.rng.normal(signal, model.noise)])

    def table(self) -> pd.DataFrame:
        """Return the data, with a row for each response."""
        n_fields = len(self.prefixes)
        sites = np.tile(np.repeat(self.sites, n_fields, axis=0), (self.replicates, 1))
        data = pd.DataFrame(sites, columns=["east", "north"]).assign(y=self.y.ravel())
        data["g"] = np.resize(["a", "b"][:n_fields], len(data))
        data["replicate"] = np.repeat(np.arange(self.replicates), self.y.shape[1])
        return data


# The skewness is mild, as a plain chain stalls where sigma is near 0.
_FIELD = {"(Intercept)": 1, "w.kappa": 0.7, "w.mu": 0.4, "w.sigma": 1.2, "w.nu": 0.15}
_SHORT = {"(Intercept)": 1, "w.kappa": 1.2, "w.mu": 0.6, "w.sigma": 1.2, "w.nu": 0.6}
_PAIR = {"ga": 1, "gb": -1, "w.theta": 0.3, "w.rho": 0.6, "w.a.kappa": 0.7, "w.b.kappa": 1.1}
_PAIR |= {"w.a.mu": 0.8, "w.a.sigma": 1.2, "w.a.nu": 0.3}
_PAIR |= {"w.b.mu": -0.6, "w.b.sigma": 1.0, "w.b.nu": 0.3}

DESIGNS = {
    "field": lambda: Design(15, 400, _FIELD | {"noise.sigma": 0.12}),
    "pair": lambda: Design(11, 250, _PAIR | {"noise.sigma": 0.08}),
    "few sites": lambda: Design(4, 4, _SHORT | {"noise.sigma": 0.25}, 400),
}

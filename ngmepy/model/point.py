"""The standard form at one value of the parameters, and the chain rule back to them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ngmepy.model.system import System
from ngmepy.parameters import Function, differentiate


class State(NamedTuple):
    """The values of the standard form (see `System`), or a gradient with respect to them.

    `B` has a value for each entry of the pattern, `eta` one for each mixing variable, and the
    others one for each row.
    """

    B: np.ndarray
    d: np.ndarray
    gamma: np.ndarray
    nugget: np.ndarray
    eta: np.ndarray


class Point:
    """The standard form at `theta`.

    Attributes
    ----------
    state : State
    log_jacobian : float
        The log-determinant of the map from (x, y) to B x - d.
    h, scale : ndarray
        For each row, h and the factor 1 / (sigma sqrt(h)).
    """

    def __init__(self, system: System, theta: np.ndarray) -> None:
        self.system, self.theta, model = system, theta, system.model
        self.values = values = model.values(theta)
        n_rows, raw = system.pattern.shape[0], np.empty(system.pattern.size)
        self.h, self.scale = h, scale = np.ones((2, n_rows))
        for latent, own, entries in zip(model.latents, model.columns, system.entries, strict=False):
            operator = theta[model.operator_span(latent)]
            raw[entries], h[own] = latent.structure.K(operator), latent.structure.h_at(operator)
        raw[system.entries[-1]] = (
            system.lift(system.lower, model.Z(theta)) if system.lift and model.Z else system.lower
        )
        d, gamma, self._normal, floor, eta = np.zeros((5, n_rows))
        d[system.data], d[system.pins] = system.X @ values[model.beta] - system.y, system.pinned
        for rows, at in system.noises:
            sigma, mu = rows.value("sigma", values), rows.value("mu", values)
            V = rows.V if rows.noise.fix_V else h[at]
            scale[at] = 1 / (sigma * np.sqrt(V))
            if "sigma_normal" in rows.blocks:
                self._normal[at] = h[at] * (rows.value("sigma_normal", values) * scale[at]) ** 2
            if rows.law:
                gamma[at], eta[at], floor[at] = mu * V, rows.shape(values, h[at]), rows.law.nugget
            elif rows.noise.fix_V:
                d[at] += mu * (V - h[at])
        self._entry_scale = scale.take(system.pattern.rows)
        self._scaled = raw * self._entry_scale, d * scale, gamma * scale
        self._rho = system.measurement.correlation(values)
        self._root = np.sqrt(1 - self._rho**2)
        self._pairs = system.pair_entries, system.pair_rows, system.pair_rows
        B, d, gamma = map(self._whiten, self._scaled, self._pairs)
        self.state = State(B, d, gamma, self._normal + floor, eta[system.mixing.leaders])

    def _whiten(self, array: np.ndarray, pairs: list[np.ndarray] | np.ndarray) -> np.ndarray:
        first, second = pairs
        if len(first):
            array = array.copy()
            array[second] = (array[second] - self._rho * array[first]) / self._root
        return array

    def _unwhiten(self, gradient: np.ndarray, pairs: list[np.ndarray] | np.ndarray) -> np.ndarray:
        """Apply the transpose of `_whiten`."""
        first, second = pairs
        if len(first):
            gradient = gradient.copy()
            gradient[second] /= self._root
            gradient[first] -= self._rho * gradient[second]
        return gradient

    @cached_property
    def _operators(self) -> list[tuple[float, np.ndarray, np.ndarray]]:
        """For each term: log |det K|, its gradient, and the derivatives of K's entries."""
        model, found = self.system.model, []
        for latent in model.latents:
            theta = self.theta[model.operator_span(latent)]
            logdet, slope = differentiate(latent.structure.logdet, theta)
            found.append((float(logdet), slope, differentiate(latent.structure.K, theta)[1]))
        return found

    @property
    def log_jacobian(self) -> float:
        system = self.system
        rows = np.log(self.scale).sum() - system.pair_rows.shape[1] * np.log(self._root)
        return rows + system.pin_jacobian + sum(logdet for logdet, _, _ in self._operators)

    def along(self, column: np.ndarray) -> np.ndarray:
        """Return the change in d when X beta grows by `column`."""
        change = np.zeros(len(self.scale))
        change[self.system.data] = column
        return self._whiten(change * self.scale, self.system.pair_rows)

    def beta_score(self, by_d: np.ndarray) -> np.ndarray:
        """Carry a gradient in d back to the fixed effects."""
        system = self.system
        return (self._unwhiten(by_d, system.pair_rows) * self.scale)[system.data] @ system.X

    def move_beta(self, change: np.ndarray) -> None:
        """Add `change` to the fixed effects."""
        system, d = self.system, self._scaled[1]
        self.theta = self.theta.copy()
        self.theta[system.model.at[system.model.beta]] += change
        d[system.data] += self.scale[system.data] * (system.X @ change)
        self.state = self.state._replace(d=self._whiten(d, system.pair_rows))

    def score(self, adjoint: State, jacobian: float = 1.0) -> np.ndarray:
        """Return the gradient in theta of a function with gradient `adjoint`.

        That of `log_jacobian` is added, `jacobian` times.
        """
        system, model, rho, root = self.system, self.system.model, self._rho, self._root
        score = np.zeros(len(self.theta))
        if n_pairs := system.pair_rows.shape[1]:
            by_rho = jacobian * n_pairs * rho
            for g, array, (first, second) in zip(adjoint, self.state, self._pairs, strict=False):
                by_rho += g[second] @ (rho * array[second] - root * array[first])
            score[model.at[system.measurement.blocks["rho"]]] = by_rho / 2
        gradients = map(self._unwhiten, adjoint, self._pairs)
        (gB, gd, g_gamma), (B, d, gamma) = gradients, self._scaled

        # By row, the gradients in the logarithms of sigma_normal, sigma, eta and h.
        by_normal = 2 * adjoint.nugget * self._normal
        by_entries = np.bincount(system.pattern.rows, gB * B, len(d))
        by_sigma = -(jacobian + by_entries + gd * d + g_gamma * gamma + by_normal)
        by_eta = np.zeros(len(d))
        by_eta[system.mixing.leaders] = adjoint.eta * self.state.eta
        by_h = (by_sigma + by_normal) / 2 + g_gamma * gamma
        for rows, at in system.noises:
            slopes = {"sigma": by_sigma[at], "sigma_normal": by_normal[at]}
            if rows.noise.law:
                h, floor = self.h[at], rows.noise.nu_lower_bound
                slopes["mu"] = self.scale[at] * (
                    g_gamma[at] * h if rows.law else gd[at] * (rows.V - h)
                )
                slopes["nu"] = by_eta[at] * (1 - floor / rows.value("nu", self.values))
                by_h[at] += by_eta[at] * rows.additive
            for role in rows.noise.parameters:
                basis, slope = rows.basis(rows.blocks[role]), slopes[role]
                score[model.at[rows.blocks[role]]] = slope.sum() if basis is None else slope @ basis
        score[model.at[model.beta]] = self.beta_score(adjoint.d)

        gB = gB * self._entry_scale
        terms = zip(model.latents, model.columns, system.entries, self._operators, strict=False)
        for latent, own, entries, (_, slope, derivatives) in terms:
            span = model.operator_span(latent)
            score[span] = jacobian * slope + derivatives @ gB[entries]
            if log_h := latent.structure.log_h:
                score[span] += differentiate(log_h, self.theta[span])[1] * by_h[own].sum()
        if system.lift and (Z := model.Z):
            by_lift = system.lift.right_gradient(system.lower, gB[system.entries[-1]])
            for span in map(model.operator_span, model.latents):
                score[span] += _partial(lambda theta: Z(theta) @ by_lift, self.theta, span)
        return score


def _partial(function: Function, theta: np.ndarray, span: slice) -> np.ndarray:
    """Return the gradient of `function` in ``theta[span]``."""
    before, after = theta[: span.start], theta[span.stop :]
    return differentiate(lambda x: function(np.concatenate([before, x, after])), theta[span])[1]

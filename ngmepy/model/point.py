"""The standard form at one value of the parameters, and the chain rule back to them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ngmepy.model.latent import Latent
from ngmepy.model.system import System
from ngmepy.parameters import differentiate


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


class _Scaled(NamedTuple):
    """B, d and gamma before the rows of correlated pairs are made independent."""

    B: np.ndarray
    d: np.ndarray
    gamma: np.ndarray


class Linearised(NamedTuple):
    """A term's K, the derivatives of its entries in rows, and the gradient of log |det K|."""

    K: np.ndarray
    derivatives: np.ndarray
    logdet_gradient: np.ndarray

    @classmethod
    def of(cls, latent: Latent, own: np.ndarray) -> "Linearised":
        """Return that of `latent`, whose operator has the parameters `own`."""
        gradient = differentiate(latent.structure.logdet, own)[1] if len(own) else own
        return cls(*differentiate(latent.K, own), gradient)


class Point:
    """The standard form at `theta`.

    It is made in three steps, which `score` retraces: the operators and noises give each row, the
    row is multiplied by its `scale`, and correlated pairs of rows are whitened.

    Attributes
    ----------
    state : State
    log_jacobian : float
        The log-determinant of the map from (x, y) to B x - d.
    h, scale : ndarray
        For each row, h and the factor 1 / (sigma sqrt(h)).
    gain : ndarray or float
        What each response is divided by; see `Measurement`.
    rho : float
        The correlation within a pair of measurements.
    """

    def __init__(self, system: System, theta: np.ndarray) -> None:
        model = system.model
        n_rows = system.pattern.shape[0]
        self.system = system
        self.theta = theta
        self.values = model.values(theta)
        self.h = np.ones(n_rows)
        self.scale = np.ones(n_rows)
        self.rho = system.measurement.correlation(self.values)
        self.gain = system.measurement.gain(self.values)
        self._root = np.sqrt(1 - self.rho**2)
        self._normal_part = np.zeros(n_rows)  # the part of the nugget that is sigma_normal's

        B = self._entries()
        d = np.zeros(n_rows)
        d[system.data] = system.X @ self.values[model.beta] - system.y / self.gain
        d[model.n_rows - model.n_levels : model.n_rows] = system.level_targets
        d[system.pins] = system.pinned
        gamma, nugget, eta = self._apply_noises(d)

        self._entry_scale = self.scale.take(system.pattern.rows)
        self._scaled = _Scaled(B * self._entry_scale, d * self.scale, gamma * self.scale)
        self.state = State(
            self._whiten(self._scaled.B, system.pair_entries),
            self._whiten(self._scaled.d, system.pair_rows),
            self._whiten(self._scaled.gamma, system.pair_rows),
            nugget + self._normal_part,
            eta[system.mixing.leaders],
        )

    def _entries(self) -> np.ndarray:
        """Return the entries of B before scaling, and fill in the operators' h."""
        system = self.system
        model = system.model
        B = np.empty(system.pattern.size)
        for k, latent in enumerate(model.latents):
            own = self.theta[model.operator_span(latent)]
            B[system.entries[k]] = self._K(k, own)
            self.h[model.rows[k]] = latent.structure.h_at(own)
        B[system.entries[-2]] = system.level_priors
        if system.lift and model.Z:
            B[system.entries[-1]] = system.lift(system.lower, model.Z(self.theta))
        else:
            B[system.entries[-1]] = system.lower
        return B

    def _K(self, k: int, own: np.ndarray) -> np.ndarray:
        """Return the entries of the operator of term `k`, which has the parameters `own`."""
        return self.system.model.latents[k].K(own)

    def _apply_noises(self, d: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's gamma, nugget and eta; fill in `scale`, and add known skews to `d`."""
        gamma, nugget, eta = np.zeros((3, len(d)))
        for rows, at in self.system.noises:
            h = self.h[at]
            V = rows.V if rows.noise.fix_V else h
            mu = rows.value("mu", self.values)
            self.scale[at] = 1 / (rows.value("sigma", self.values) * np.sqrt(V))
            if "sigma_normal" in rows.blocks:
                relative = rows.value("sigma_normal", self.values) * self.scale[at]
                self._normal_part[at] = h * relative**2
            if rows.law:
                gamma[at] = mu * h
                eta[at] = rows.shape(self.values, h)
                nugget[at] = rows.law.nugget
            elif rows.noise.fix_V:
                d[at] += mu * (V - h)
        return gamma, nugget, eta

    def _whiten(self, array: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Replace the second of each pair by (second - rho first) / sqrt(1 - rho^2)."""
        first, second = pairs
        if len(first):
            array = array.copy()
            array[second] = (array[second] - self.rho * array[first]) / self._root
        return array

    def _unwhiten(self, gradient: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Apply the transpose of `_whiten`."""
        first, second = pairs
        if len(first):
            gradient = gradient.copy()
            gradient[second] /= self._root
            gradient[first] -= self.rho * gradient[second]
        return gradient

    @cached_property
    def _operators(self) -> list[Linearised]:
        model = self.system.model
        return [
            Linearised.of(latent, self.theta[model.operator_span(latent)])
            for latent in model.latents
        ]

    @property
    def log_jacobian(self) -> float:
        system = self.system
        model = system.model
        total = system.constant_jacobian + np.log(self.scale).sum()
        if system.n_silent:
            total += system.n_silent * np.log(self.scale[system.data.start] / np.sqrt(2 * np.pi))
        total -= system.pair_rows.shape[1] * np.log(self._root)
        total -= np.log(self.gain).sum()
        for latent in model.latents:
            total += latent.structure.logdet(self.theta[model.operator_span(latent)])
        return float(total)

    def along(self, column: np.ndarray) -> np.ndarray:
        """Return the change in d when X beta grows by `column`."""
        change = np.zeros(len(self.scale))
        change[self.system.data] = column
        return self._whiten(change * self.scale, self.system.pair_rows)

    def beta_score(self, by_d: np.ndarray) -> np.ndarray:
        """Return the gradient in the fixed effects, given that in d."""
        system = self.system
        by_mean = self._unwhiten(by_d, system.pair_rows)[system.data] * self.scale[system.data]
        return system.X_transposed @ by_mean

    def move_beta(self, change: np.ndarray) -> None:
        """Add `change` to the fixed effects."""
        system = self.system
        self.theta = self.theta.copy()
        self.theta[system.model.at[system.model.beta]] += change
        self.values = system.model.values(self.theta)
        self._scaled.d[system.data] += self.scale[system.data] * (system.X @ change)
        self.state = self.state._replace(d=self._whiten(self._scaled.d, system.pair_rows))

    def score(self, adjoint: State, jacobian: float = 1.0) -> np.ndarray:
        """Return the gradient in theta of a function whose gradient in the state is `adjoint`.

        That of `log_jacobian` is added, `jacobian` times.
        """
        system = self.system
        model = system.model
        score = np.zeros(len(self.theta))
        score[model.at[model.beta]] = self.beta_score(adjoint.d)
        if system.pair_rows.size:
            at = model.at[system.measurement.blocks["rho"]]
            score[at] = self._correlation_score(adjoint, jacobian)
        by_scaled = _Scaled(
            self._unwhiten(adjoint.B, system.pair_entries),
            self._unwhiten(adjoint.d, system.pair_rows),
            self._unwhiten(adjoint.gamma, system.pair_rows),
        )
        by_log_h = self._add_noise_scores(score, adjoint, by_scaled, jacobian)
        if system.n_silent:
            score[model.at[system.measurement.blocks["sigma"]]] -= jacobian * system.n_silent
        if system.measurement.has_gain:
            at = model.at[system.measurement.blocks["sigma"]]
            score[at] += self._gain_score(by_scaled, jacobian)
        by_entry = by_scaled.B * self._entry_scale
        self._add_operator_scores(score, by_entry, by_log_h, jacobian)
        self._add_lift_scores(score, by_entry)
        return score

    def _correlation_score(self, adjoint: State, jacobian: float) -> float:
        """Return the gradient in 2 artanh(rho), which moves rho by (1 - rho^2) / 2."""
        system = self.system
        total = jacobian * system.pair_rows.shape[1] * self.rho
        for gradient, values, (first, second) in (
            (adjoint.B, self.state.B, system.pair_entries),
            (adjoint.d, self.state.d, system.pair_rows),
            (adjoint.gamma, self.state.gamma, system.pair_rows),
        ):
            total += gradient[second] @ (self.rho * values[second] - self._root * values[first])
        return total / 2

    def _gain_score(self, by_scaled: _Scaled, jacobian: float) -> np.ndarray:
        """Return the gradient in sigma's parameters that comes through y / gain."""
        system = self.system
        by_d = by_scaled.d[system.data] * self.scale[system.data]
        return (by_d * system.y / self.gain - jacobian) @ system.measurement.gain_basis

    def _add_noise_scores(
        self, score: np.ndarray, adjoint: State, by_scaled: _Scaled, jacobian: float
    ) -> np.ndarray:
        """Fill in the `score` of the noises' parameters; return each row's gradient in log h."""
        system = self.system
        scaled = self._scaled
        n_rows = len(self.scale)
        by_log_normal = 2 * adjoint.nugget * self._normal_part
        by_log_gamma = by_scaled.gamma * scaled.gamma
        # Everything in a row is divided by its sigma, and so is the Jacobian.
        by_log_B = np.bincount(system.pattern.rows, by_scaled.B * scaled.B, n_rows)
        by_log_d = by_scaled.d * scaled.d
        by_log_sigma = -(jacobian + by_log_B + by_log_d + by_log_gamma + by_log_normal)
        by_log_eta = np.zeros(n_rows)
        by_log_eta[system.mixing.leaders] = adjoint.eta * self.state.eta
        by_log_h = (by_log_sigma + by_log_normal) / 2 + by_log_gamma

        for rows, at in system.noises:
            by_role = {"sigma": by_log_sigma[at], "sigma_normal": by_log_normal[at]}
            if rows.noise.law:
                if rows.law:
                    by_role["mu"] = self.scale[at] * by_scaled.gamma[at] * self.h[at]
                else:
                    by_role["mu"] = self.scale[at] * by_scaled.d[at] * (rows.V - self.h[at])
                above_floor = 1 - rows.noise.nu_lower_bound / rows.value("nu", self.values)
                by_role["nu"] = by_log_eta[at] * above_floor
                if rows.additive:
                    by_log_h[at] += by_log_eta[at]
            for role in rows.noise.parameters:
                block = rows.blocks[role]
                basis = rows.basis(block)
                by_row = by_role[role]
                score[system.model.at[block]] = by_row.sum() if basis is None else by_row @ basis
        return by_log_h

    def _add_operator_scores(
        self, score: np.ndarray, by_entry: np.ndarray, by_log_h: np.ndarray, jacobian: float
    ) -> None:
        """Fill in the `score` of the parameters of each K and h."""
        model = self.system.model
        for k, (latent, operator) in enumerate(zip(model.latents, self._operators, strict=True)):
            span = model.operator_span(latent)
            score[span] = operator.derivatives @ by_entry[self.system.entries[k]]
            score[span] += jacobian * operator.logdet_gradient
            if latent.structure.log_h:
                slope = differentiate(latent.structure.log_h, self.theta[span])[1]
                score[span] += slope * by_log_h[model.rows[k]].sum()

    def _add_lift_scores(self, score: np.ndarray, by_entry: np.ndarray) -> None:
        """Add to `score` what the operators' parameters change through Z."""
        system = self.system
        Z = system.model.Z
        if system.lift is None or Z is None:
            return
        by_Z = system.lift.right_gradient(system.lower, by_entry[system.entries[-1]])
        moving = np.zeros(len(score), bool)
        for latent in system.model.latents:
            moving[system.model.operator_span(latent)] = latent.structure.Z is not None

        def linearised(part: np.ndarray) -> np.ndarray:
            theta = self.theta.astype(part.dtype)
            theta[moving] = part
            return Z(theta) @ by_Z

        if moving.any():
            score[moving] += differentiate(linearised, self.theta[moving])[1]

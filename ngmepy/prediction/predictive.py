"""The law of linear predictors and of responses, given some of the data."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from _fieldquake.threads import single_threaded_blas
from ngmepy.inference.estimators import estimator_of
from ngmepy.inference.uncertainty.mixture import NormalMixture
from ngmepy.inference.uncertainty.normal_law import Effects, NormalLaw
from ngmepy.inference.uncertainty.posterior import Posterior
from ngmepy.inference.uncertainty.targets import Targets
from ngmepy.model.latent import Latent
from ngmepy.model.measurement import Measurement
from ngmepy.model.model import Model
from ngmepy.model.system import System
from ngmepy.prediction.ceiling import Ceiling, smooth_nodes
from ngmepy.prediction.draws import Draws, draw_posterior
from ngmepy.prediction.means import (
    LOG,
    Outcome,
    draw,
    mean_moments,
    mean_of,
    normal_moments,
    scatter,
)
from ngmepy.responses.links import Link
from ngmepy.responses.rows import ResponseRows

_CHUNK = 4_000_000  # numbers held at once, as rows times draws

Chunks = Iterator[tuple[np.ndarray, np.ndarray]]
"""For some rows at a time, their means and their draws in columns."""


class Linear(NamedTuple):
    """offset + X beta + A W, with one row for each thing to predict."""

    offset: np.ndarray
    X: sparse.csr_array
    A: sparse.csr_array

    @classmethod
    def of(
        cls, model: Model, rows: np.ndarray, only: list[Latent] | None = None, fixed: bool = True
    ) -> "Linear":
        """Return the linear predictor in `rows`, or `only` some terms, and the `fixed` effects."""
        A = model.design(rows, only)
        if not fixed:
            return cls.of_fields(model, A)
        return cls(model.problem.offset[rows], model.problem.X[rows], A)

    @classmethod
    def of_fields(cls, model: Model, A: sparse.csr_array) -> "Linear":
        """Return A W alone."""
        return cls(np.zeros(A.shape[0]), sparse.csr_array((A.shape[0], len(model.beta))), A)


class _Pairs(NamedTuple):
    """The rows `own` whose errors are correlated with those of the observed rows `partners`.

    `at` holds their positions among the rows to predict.
    """

    at: np.ndarray
    own: np.ndarray
    partners: np.ndarray

    @classmethod
    def among(cls, model: Model, rows: np.ndarray, observed: np.ndarray) -> "_Pairs":
        partner = np.full(len(model.problem.y), -1)
        partner[model.measurement.pairs] = model.measurement.pairs[::-1]
        at = np.flatnonzero(np.isin(partner[rows], observed) & ~np.isin(rows, observed))
        return cls(at, rows[at], partner[rows[at]])


class _AtTheta(NamedTuple):
    """`linear` + `kept` times a fresh measurement error + `skew` (U - 1)."""

    linear: Linear
    kept: np.ndarray
    skew: np.ndarray


class Node(NamedTuple):
    """The `law` of the `targets` at the parameters `theta`, and the fields of `_AtTheta`."""

    theta: np.ndarray
    law: NormalLaw
    targets: Targets
    linear: Linear
    kept: np.ndarray
    skew: np.ndarray


class Predictive:
    """The law of `linear` plus any measurement noise, given the response in `observed` rows.

    Parameters
    ----------
    model, posterior, linear, observed
    noise : Measurement, optional
        The measurement noise of the rows of `linear`.
    rows : ndarray, optional
        Which rows of the model those are. One whose error is correlated with that of an observed
        row is then predicted from it.
    outcome : ResponseRows or Mean, optional
        What each draw of `linear` is turned into: a response of a family, or its mean.
    gains : Measurement, optional
        The noise whose gains multiply the rows, if it has any; by default `noise`.
    """

    def __init__(
        self,
        model: Model,
        posterior: Posterior,
        linear: Linear,
        observed: np.ndarray,
        noise: Measurement | None = None,
        rows: np.ndarray | None = None,
        outcome: Outcome | None = None,
        gains: Measurement | None = None,
    ) -> None:
        self._gains = (gains or noise) if model.measurement.has_gain else None
        if self._gains is not None:  # the delta method here follows only the fields and beta
            posterior = replace(posterior, linear_below=0.0)
        self.model = model
        self.posterior = posterior
        self.observed = observed
        self.noise = noise
        self.outcome = outcome
        self._linear = linear
        self._rows = rows
        self._law = estimator_of(model).law
        if noise is None or rows is None or not model.measurement.pairs.size:
            rows = np.zeros(0, int)
        self._pairs = _Pairs.among(model, rows, observed)

    @classmethod
    def of_responses(
        cls, model: Model, posterior: Posterior, rows: np.ndarray, observed: np.ndarray
    ) -> "Predictive":
        """Return the law of the response in `rows` of the data."""
        linear = Linear.of(model, rows)
        if model.response is not None:
            return cls(model, posterior, linear, observed, outcome=model.response.take(rows))
        return cls(model, posterior, linear, observed, model.measurement.take(rows), rows)

    def under(self, posterior: Posterior) -> "Predictive":
        """Return the same law with another `posterior` of the parameters."""
        arguments = self._linear, self.observed, self.noise, self._rows, self.outcome, self._gains
        return Predictive(self.model, posterior, *arguments)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self._linear.offset)

    @property
    def link(self) -> Link:
        """The link of the `outcome`."""
        assert self.outcome is not None
        return self.outcome.family.link_function

    def known_value(self) -> np.ndarray | None:
        """Return the value of each row if nothing in it is random, and otherwise None."""
        offset, X, A = self._linear
        is_random = A.nnz or self.noise or self.outcome or self._gains
        if self.size and (is_random or not self.posterior.is_known):
            return None
        return offset + X @ self.posterior.nodes()[0, self.model.at[self.model.beta]]

    @property
    def has_mixture(self) -> bool:
        """Whether the estimator gives the fields a normal law, so that no draws are needed."""
        return self._law is not None

    @property
    def is_normal(self) -> bool:
        """Whether `mixture` is the law of what `draws` yields."""
        return self.has_mixture and self.outcome is None

    def gain(self, theta: np.ndarray) -> np.ndarray:
        """Return what multiplies each row; see `Measurement`."""
        found = 1.0 if self._gains is None else self._gains.gain(self.model.values(theta))
        return np.broadcast_to(found, self.size)

    def _at(self, theta: np.ndarray) -> _AtTheta:
        """Regress each paired row's error on its partner's, which is y less a linear predictor.

        The two share U. So with slope b = rho sigma_j / sigma_i and k = sqrt(1 - rho^2),
        e_j = b e_i + k e + ((1 - k) mu_j - b mu_i) (U - 1), where e is a fresh error given U.
        """
        n = len(self._linear.offset)
        kept = np.ones(n)
        skew = np.zeros(n)
        at, own, partners = self._pairs
        if not len(at):
            return _AtTheta(self._linear, kept, skew)
        noise = self.model.measurement
        values = self.model.values(theta)
        rho = noise.correlation(values)
        mu, sigma = (noise.value(role, values) * noise.h for role in ("mu", "sigma"))
        slope = rho * sigma[own] / sigma[partners]
        kept[at] = np.sqrt(1 - rho**2)
        skew[at] = (1 - kept[at]) * mu[own] - slope * mu[partners]
        regression = sparse.csr_array((slope, (at, np.arange(len(at)))), (n, len(at)))
        theirs = Linear.of(self.model, partners)
        linear = Linear(
            self._linear.offset + regression @ (self.model.problem.y[partners] - theirs.offset),
            self._linear.X - regression @ theirs.X,
            self._linear.A - regression @ theirs.A,
        )
        return _AtTheta(linear, kept, skew)

    def laws(self) -> Iterator[Node]:
        """Yield the normal law at each node of the posterior. It is valid until the next."""
        assert self._law is not None
        targets = None
        for theta in self.posterior.nodes():
            at_theta = self._at(theta)
            linear = at_theta.linear
            if targets is None or targets.A is not linear.A:
                targets = Targets(self.model, self.observed, linear.A, linear.X)
            law = self._law(targets.system, theta, self.posterior.flat_effects)
            yield Node(theta, law, targets, *at_theta)

    def slopes(self, law: NormalLaw) -> Iterator[Effects]:
        """Yield the change in the mode for a standard error along each axis without nodes."""
        for step, length in self.posterior.linear_steps():
            change = law.change(step)
            yield Effects(change.W / length, change.beta / length)

    def mixture(self, at_mode: bool = False) -> NormalMixture:
        """Return the law before any `outcome`: a normal one for each node of the posterior.

        `at_mode` centres each on the mode of the fields, and not on their mean.
        """
        means = np.empty((len(self.posterior.nodes()), self.size))
        variances = np.empty_like(means)
        by_delta_method = np.zeros(self.size)
        with single_threaded_blas():
            for k, (theta, law, targets, linear, kept, skew) in enumerate(self.laws()):
                if k == 0:
                    targets.add_squares(by_delta_method, self.slopes(law))
                np.add(linear.offset, targets.value(law.mode if at_mode else law.mean), means[k])
                np.add(targets.variance(law), by_delta_method, variances[k])
                if self.noise is not None:
                    noise_mean, noise_variance = self.noise.moments(self.model.values(theta))
                    means[k] += kept * noise_mean + skew * (self.noise.V - 1)
                    variances[k] += kept**2 * noise_variance
                if self._gains is not None:
                    means[k] *= self.gain(theta)
                    variances[k] *= self.gain(theta) ** 2
        return NormalMixture(means, variances)

    @cached_property
    def _mixture(self) -> NormalMixture:
        return self.mixture()

    def outcome_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the variance of the `outcome`, if there is a `mixture`."""
        mean, variance = mean_moments(self.link, self._mixture)
        if isinstance(self.outcome, ResponseRows):
            values = [self.model.values(theta) for theta in self.posterior.nodes()]
            variance += scatter(self.outcome, self._mixture, values)
        return mean, variance

    def _chunks(self, n: int) -> list[np.ndarray]:
        return np.array_split(np.arange(self.size), max(-(-self.size * n // _CHUNK), 1))

    def marginal_draws(self, n: int, burn_in: int, rng: np.random.Generator) -> Chunks:
        """Yield what `draws` does, except that the rows may be independent, which is faster."""
        if not self.has_mixture:
            yield from self.draws(n, burn_in, rng)
            return
        mixture = self._mixture
        thetas = self.posterior.nodes()
        node = rng.permutation(np.resize(rng.permutation(len(thetas)), n))
        for rows in self._chunks(n):
            part = NormalMixture(mixture.means[:, rows], mixture.variances[:, rows])
            draws = rng.standard_normal((len(rows), n))
            draws *= np.sqrt(part.variances).T[:, node]
            draws += part.means.T[:, node]
            if self.outcome is None:
                yield part.mean, draws
                continue
            outcome = self.outcome.take(rows)
            for k, theta in enumerate(thetas):
                values = self.model.values(theta)
                draws[:, node == k] = draw(outcome, draws[:, node == k], values, rng)
            yield mean_moments(self.link, part)[0], draws

    def draws(self, n: int, burn_in: int, rng: np.random.Generator, to_sum: bool = False) -> Chunks:
        """Yield the mean and `n` successive draws in columns, for some rows at a time.

        Under a log link, those that are meant `to_sum` keep under a `Ceiling`.
        """
        system = System(self.model, self.observed)
        partners = self._pairs.partners
        nodes = np.union1d(self._linear.A.indices, self.model.design(partners).indices)
        is_bounded = to_sum and self.link is LOG
        if is_bounded:
            nodes = np.union1d(nodes, smooth_nodes(self.model))
        partner_rows = system.data.start + np.searchsorted(self.observed, partners)
        runs = draw_posterior(
            system, self.posterior, n, burn_in, rng, nodes=nodes, rows=partner_rows
        )
        ceiling = Ceiling(self.model, self.observed, nodes, runs) if is_bounded else None
        is_paired = len(partners) > 0
        # Without pairs nothing here depends on the parameters.
        laws = [self._at(run.theta) for run in (runs if is_paired else runs[:1])]
        for rows in self._chunks(n):
            pieces = [_restricted(law, rows, nodes) for law in laws]
            noise = None if self.noise is None else self.noise.take(rows)
            parts = [
                self._draw_rows(pieces[k if is_paired else 0], run, rows, noise, ceiling, rng)
                for k, run in enumerate(runs)
            ]
            if self._gains is not None:
                gains = (self.gain(run.theta)[rows] for run in runs)
                parts = [
                    (gain * mean, gain[:, None] * draws)
                    for gain, (mean, draws) in zip(gains, parts, strict=True)
                ]
            means, draws = zip(*parts, strict=True)
            yield np.average(means, axis=0, weights=[run.n for run in runs]), np.hstack(draws)

    def _draw_rows(
        self,
        law: _AtTheta,
        run: Draws,
        rows: np.ndarray,
        noise: Measurement | None,
        ceiling: Ceiling | None,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the draws of some `rows`, at one value of the parameters."""
        (offset, X, A), kept, skew = law
        mean = offset + X @ run.beta.mean(axis=1) + A @ run.mean_W
        draws = A @ run.W
        draws += X @ run.beta + offset[:, None]
        if ceiling is not None:
            draws -= ceiling.excess(X, A, run)
        values = self.model.values(run.theta)
        if self.outcome is not None:
            found = draw(self.outcome.take(rows), draws, values, rng)
            if self.has_mixture:
                return normal_moments(self.link, mean, draws.var(axis=1))[0], found
            return mean_of(self.link, draws).mean(axis=1), found
        if noise is None:
            return mean, draws
        errors, U = noise.draw(values, noise.h, run.n, rng)
        error_mean = noise.moments(values)[0]
        paired = np.isin(rows, self._pairs.at)
        if paired.any():
            U = np.array(np.broadcast_to(U, draws.shape))
            U[paired] = run.V[np.searchsorted(self._pairs.at, rows[paired])]
            errors = kept[:, None] * noise.draw(values, noise.h, run.n, rng, U)[0]
            errors += skew[:, None] * (U - 1)
            mu = noise.value("mu", values) * kept + skew
            error_mean = np.where(paired, mu * (U.mean(axis=1) - 1), error_mean)
        return mean + error_mean, draws + errors


def _restricted(law: _AtTheta, rows: np.ndarray, nodes: np.ndarray) -> _AtTheta:
    offset, X, A = law.linear
    linear = Linear(offset[rows], X[rows], A[rows][:, nodes])
    return _AtTheta(linear, law.kept[rows], law.skew[rows])


def product(factors: list[Chunks], n_draws: int, rng: np.random.Generator) -> Chunks:
    """Multiply the means and the draws of independent `factors`."""
    first, *others = factors
    # Draws come in the order of their parameters, which must not pair up.
    orders = [rng.permutation(n_draws) for _ in others]
    for (mean, draws), *rest in zip(first, *others, strict=True):
        for (own_mean, own_draws), order in zip(rest, orders, strict=True):
            mean = mean * own_mean
            draws = draws * own_draws[:, order]
        yield mean, draws

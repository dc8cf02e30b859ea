"""Scoring the predictions of held-out rows, with parameters that have not seen them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from _fieldquake.threads import single_threaded_blas
from ngmepy.assess.lost_levels import average_lost_terms
from ngmepy.assess.rules import mixture_scores, sample_scores
from ngmepy.assess.splits import Split
from ngmepy.inference.control import control_opt
from ngmepy.inference.estimators import posterior_of, refit
from ngmepy.inference.standardised import Estimate
from ngmepy.inference.uncertainty.gaussian import GaussianLaw
from ngmepy.inference.uncertainty.posterior import Posterior
from ngmepy.inference.uncertainty.surface import has_flat_effects
from ngmepy.model.model import Model
from ngmepy.model.system import System
from ngmepy.prediction.predictive import Linear, Predictive

Transform = Callable[[np.ndarray], np.ndarray]

# A refit's Monte Carlo error, in standard errors. It adds a tenth to the variance of the estimate.
_REFIT_TOLERANCE = 0.3


class Sampling(NamedTuple):
    """A prediction takes `batches` of `size` draws, after `burn_in` sweeps."""

    batches: int
    size: int
    burn_in: int


class Scored(NamedTuple):
    """The scores of test `rows`, of shape (1 + batches, rows, 5): from all draws, then by batch.

    `lost` names the fixed terms whose effect in some test row the training rows could not tell.
    """

    rows: np.ndarray
    scores: np.ndarray
    lost: list[str]


@dataclass(frozen=True)
class Scorer:
    """Scores one model on any split. It holds plain values, so that it can be sent to a worker."""

    model: Model
    estimate: Estimate
    terms: dict[str, slice]
    refit: bool
    sampling: Sampling
    transform: Transform | None

    def score(self, split: Split, seed: int) -> Scored:
        """Score what a fit to the training rows predicts by default."""
        rng = np.random.default_rng(seed)
        model = self.model
        posterior = Posterior.at(self.estimate.theta)
        if self.refit:
            model, estimate = self._refitted(split.train, rng)
            posterior = posterior_of(model, estimate, seed)
        linear, lost = self._predictor(model, split.test, split.train)
        return Scored(split.test, self._scores(model, posterior, linear, split, rng), lost)

    def score_one_by_one(self, split: Split, seed: int) -> Scored:
        """Score each test row given all the others; only the refit leaves out the whole set."""
        rng = np.random.default_rng(seed)
        posterior = Posterior.at(self.estimate.theta)
        if self.refit:
            _, estimate = self._refitted(split.train, rng)
            posterior = Posterior.at(estimate.theta, has_flat_effects(self.model))
        scores = []
        lost = []
        for row in split.test[:, None]:
            single = Split.holding_out(row, self.model.observed)
            # Fixed effects with a prior are not integrated out, but come from the refit.
            informing = single.train if posterior.flat_effects else split.train
            linear, averaged = self._predictor(self.model, row, informing)
            scores.append(self._scores(self.model, posterior, linear, single, rng))
            lost += averaged
        return Scored(split.test, np.concatenate(scores, axis=1), lost)

    def score_in_closed_form(self, posterior: Posterior) -> Scored:
        """Score each row given all the others, in a Gaussian model with independent errors.

        Leaving a row out divides the posterior of the parameters by that row's predictive density
        (Gelfand, Dey and Chang 1992, Bayesian Statistics 4), which reweights its nodes. A row that
        alone determines a fixed effect or a walk's level has no such density, and is not returned.
        """
        system = System(self.model)
        with single_threaded_blas():
            by_node = [
                GaussianLaw(system, theta, posterior.flat_effects).leave_one_out()
                for theta in posterior.nodes_on_all_axes()
            ]
        errors, variances, predictable = map(np.array, zip(*by_node, strict=True))
        kept = predictable.all(axis=0)
        errors = errors[:, kept]
        variances = variances[:, kept]
        weights = softmax((np.log(variances) + errors**2 / variances) / 2, axis=0)
        scores = self._without_error(mixture_scores(errors, variances, weights))
        return Scored(self.model.observed[kept], scores, [])

    def _without_error(self, scores: np.ndarray) -> np.ndarray:
        return np.broadcast_to(scores, (1 + self.sampling.batches, *scores.shape))

    def _predictor(
        self, model: Model, test: np.ndarray, train: np.ndarray
    ) -> tuple[Linear, list[str]]:
        """Return the linear predictor of the `test` rows, and the terms that it averages over."""
        linear = Linear.of(model, test)
        if not self.refit or model.problem.fix_beta:
            return linear, []
        X, lost = average_lost_terms(model.problem.X, train, test, self.terms)
        return linear._replace(X=X), lost

    def _refitted(self, train: np.ndarray, rng: np.random.Generator) -> tuple[Model, Estimate]:
        """Return the model that has only `train`, and its estimate."""
        problem = self.model.problem
        n_effects = self.model.beta.free.sum()
        if len(train) <= n_effects:
            raise ValueError(
                f"a split has {len(train)} training rows, too few to refit {n_effects} fixed "
                "effects; use larger training sets, or refit=False"
            )
        y = np.full(len(problem.y), np.nan)
        y[train] = problem.y[train]
        model = Model(replace(problem, y=y))
        system = System(model)
        # The coefficient of a level that only the test rows have enters no prediction.
        model.beta.fixed = ~model.beta.free | model.plain_design.aliased
        start = self.estimate.theta
        control = control_opt(tolerance=_REFIT_TOLERANCE, n_jobs=1)
        with single_threaded_blas():
            found = refit(
                system, start, covariance=self.estimate.covariance, control=control, rng=rng
            )
        return model, found.estimate

    def _scores(
        self,
        model: Model,
        posterior: Posterior,
        linear: Linear,
        split: Split,
        rng: np.random.Generator,
    ) -> np.ndarray:
        noise = model.measurement.take(split.test)
        law = Predictive(model, posterior, linear, split.train, noise, split.test)
        y = self.model.problem.y[split.test]
        if model.gaussian and self.transform is None:
            mixture = law.mixture()
            return self._without_error(mixture_scores(y - mixture.means, mixture.variances))
        batches, size, burn_in = self.sampling
        found = []
        for mean, draws in law.draws(batches * size, burn_in, rng):
            truth, y = np.split(y, [len(mean)])
            if self.transform is not None:
                truth = self.transform(truth)
                draws = self.transform(draws)
                mean = draws.mean(axis=1)
            parts = np.hsplit(draws, batches)
            by_batch = [sample_scores(truth, part.mean(axis=1), part) for part in parts]
            found.append([sample_scores(truth, mean, draws), *by_batch])
        return np.concatenate(found, axis=1)

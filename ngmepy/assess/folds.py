"""Scoring the predictions of held-out rows, with parameters that have not seen them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from _fieldquake.threads import single_threaded_blas
from ngmepy.assess import leave_one_out
from ngmepy.assess.forecasts import joined
from ngmepy.assess.held_out import forecast
from ngmepy.assess.leave_one_out import LeftOut
from ngmepy.assess.lost_levels import average_lost_terms
from ngmepy.assess.splits import Split
from ngmepy.assess.targets import Scored, Target, side_by_side
from ngmepy.inference.control import control_opt
from ngmepy.inference.estimators import posterior_of, refit
from ngmepy.inference.standardised import Estimate
from ngmepy.inference.uncertainty.posterior import LINEAR, Posterior
from ngmepy.inference.uncertainty.surface import has_flat_effects
from ngmepy.model.model import Model
from ngmepy.model.system import System
from ngmepy.prediction.predictive import Linear

# A refit's Monte Carlo error, in standard errors. It adds a tenth to the variance of the estimate.
_REFIT_TOLERANCE = 0.3


class Part(NamedTuple):
    """A fit's model, or one of a hurdle's two, with its estimate and the columns of its `terms`."""

    model: Model
    estimate: Estimate
    terms: dict[str, slice]

    def seen(self, split: Split) -> Split:
        """Return `split` without the training rows in which this part has no response."""
        return Split(split.test, np.intersect1d(split.train, self.model.observed, True))

    def is_vague(self, split: Split) -> bool:
        """Whether a refit's own standard errors could show in its predictions."""
        worst = self.estimate.relative_error[len(self.model.beta) :].max(initial=0)
        share = len(self.seen(split).train) / len(self.model.observed)
        return bool(worst >= LINEAR * np.sqrt(share)) or not has_flat_effects(self.model)

    def refitted(self, train: np.ndarray, errors: bool, rng: np.random.Generator) -> "Part":
        """Return the part that has only `train`; without `errors` its covariance is rough."""
        problem = self.model.problem
        train = np.intersect1d(train, self.model.observed, True)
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
        theta, covariance = self.estimate.theta, self.estimate.covariance
        control = control_opt(tolerance=_REFIT_TOLERANCE, n_jobs=1)
        with single_threaded_blas():
            found = refit(
                system, theta, covariance=covariance, errors=errors, control=control, rng=rng
            )
        return Part(model, found.estimate, self.terms)


@dataclass(frozen=True)
class Scorer:
    """Scores one fit on any split. It holds plain values, so that it can be sent to a worker."""

    parts: list[Part]
    refit: bool
    target: Target

    def score(self, split: Split, seed: int) -> Scored:
        """Score what a fit to the training rows predicts by default."""
        rng = np.random.default_rng(seed)
        models = [part.model for part in self.parts]
        posteriors = [Posterior.at(part.estimate.theta) for part in self.parts]
        if self.refit:
            refits = [part.refitted(split.train, part.is_vague(split), rng) for part in self.parts]
            models = [part.model for part in refits]
            posteriors = [posterior_of(part.model, part.estimate, seed) for part in refits]
        return self._scored(models, posteriors, split, split.train, rng)

    def score_one_by_one(self, split: Split, seed: int) -> Scored:
        """Score each test row given all the others; only the refit leaves out the whole set."""
        rng = np.random.default_rng(seed)
        models = [part.model for part in self.parts]
        posteriors = [Posterior.at(part.estimate.theta) for part in self.parts]
        if self.refit:
            refits = [part.refitted(split.train, False, rng) for part in self.parts]
            posteriors = [
                Posterior.at(part.estimate.theta, has_flat_effects(part.model)) for part in refits
            ]
        if self.target.sampling.joint:
            found = []
            singles = side_by_side(split.test, self.target.group)
        elif leave_one_out.has_cavities(models[0]):
            laws = zip(models, posteriors, strict=True)
            each = [self._each_left_out(*law, split, rng) for law in laws]
            scored, left = self.score_predictable(each, split.test, rng)
            found = [scored] if len(scored.rows) else []
            singles = left[:, None]
        else:
            return self._scored(models, posteriors, split, split.train, rng)
        for rows in singles:
            single = Split.holding_out(rows, models[0].observed)
            # Fixed effects with a prior are not integrated out, but come from the refit.
            informing = single.train if posteriors[0].flat_effects else split.train
            found.append(self._scored(models, posteriors, single, informing, rng))
        return concatenated(found)

    def score_predictable(
        self, parts: Sequence[LeftOut], rows: np.ndarray, rng: np.random.Generator
    ) -> tuple[Scored, np.ndarray]:
        """Score those of the `rows` that all `parts` can predict, and return the others too."""
        kept = np.all([part.predictable for part in parts], axis=0)
        if not kept.any():
            return Scored(rows[:0], np.zeros(0), []), rows
        whole = joined([part.forecast for part in parts])
        return self.target.score(whole.take(np.flatnonzero(kept)), rows[kept], rng), rows[~kept]

    def _each_left_out(
        self, model: Model, posterior: Posterior, split: Split, rng: np.random.Generator
    ) -> LeftOut:
        if model.gaussian:
            every, predictable = leave_one_out.of_gaussian(model, posterior)
            at = np.searchsorted(model.observed, split.test)
            return LeftOut(every.take(at), predictable[at])
        law = model, posterior.centre, posterior.flat_effects
        if model.response is not None:
            return leave_one_out.of_family(*law, split.test)
        return leave_one_out.of_sampled(*law, split, self.target.sampling, rng)

    def _scored(
        self,
        models: list[Model],
        posteriors: list[Posterior],
        split: Split,
        informing: np.ndarray,
        rng: np.random.Generator,
    ) -> Scored:
        """Score the test rows, whose fixed effects are known from the `informing` rows."""
        forecasts = []
        lost = []
        for part, model, posterior in zip(self.parts, models, posteriors, strict=True):
            linear = Linear.of(model, split.test)
            if self.refit and not model.problem.fix_beta:
                known = np.intersect1d(informing, part.model.observed, True)
                X, averaged = average_lost_terms(model.problem.X, known, split.test, part.terms)
                linear = linear._replace(X=X)
                lost += averaged
            law = model, posterior, linear, part.seen(split)
            y = part.model.problem.y[split.test]
            forecasts.append(forecast(*law, y, self.target.sampling, rng))
        return self.target.score(joined(forecasts), split.test, rng)._replace(lost=lost)


def concatenated(parts: Sequence[Scored]) -> Scored:
    """Return the scores of several sets of rows, one set after another."""
    depth = max(len(part.scores) for part in parts)  # exact scores stand for every batch
    scores = [np.broadcast_to(part.scores, (depth, *part.scores.shape[1:])) for part in parts]
    return Scored(
        np.concatenate([part.rows for part in parts]),
        np.concatenate(scores, axis=1),
        sorted({name for part in parts for name in part.lost}),
    )

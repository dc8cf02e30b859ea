"""The search among the maxima of a Gaussian likelihood.

With several terms there are several maxima: terms can trade roles, share one role as twins, or
vanish. So the search climbs from starts that hold the terms apart, and from the best fit of each
model with one term less, which is searched for in the same way. Climbs stop early, and the caller
finishes only the best.
"""

import contextlib
import itertools
from collections.abc import Iterator

import numpy as np

from ngmepy.inference.search.climb import Climb, Objective
from ngmepy.inference.search.components import is_random_intercept
from ngmepy.inference.search.smoothness import other_hills
from ngmepy.inference.search.start import (
    LEVELS,
    MIDDLE,
    NOISE_SHARES,
    Guesses,
    has_free_scale,
    has_users_start,
    scaled,
)
from ngmepy.inference.standardised import WEAK, entries
from ngmepy.model.latent import Latent

Terms = tuple[Latent, ...]

ROUGHLY = 0.01
"""The log-likelihood that may be left to gain when climbs are compared."""

_TIE = ROUGHLY / 10  # climbs that end this close are equally high
_SHARES = 0.3 * 0.1 ** np.arange(10)  # of the variance, tried in turn for a term that is added
_SIZE_STEP = 2.0  # in log sigma; the likelihood of a walk has no narrower hills
_HARMLESS = 1.0  # a loss of log-likelihood that a climb soon makes good
_MOST_SCREENED = 40  # starts whose likelihood is compared; together they cost about one climb
_MOST_NESTED = 4  # with more terms, the nested models are too many to search them all
_CLIMBS_PER_TERM = 2  # from starts that hold the terms apart
_SHAPES_TRIED = 2  # for a term that is added
_SHARP = 0.25  # standard errors, in large steps, below which terms cannot be trading roles
_CLEAR = 0.5  # the same, for a random intercept, which has no shape to trade
_WITHIN_REACH = 2.0  # a climb that stops on a curved ridge can have this much left to gain
_CLOSELY = 1e-4  # what may be left to gain by the climbs that are within reach of the best


def highest(climbs: list[Climb]) -> Climb:
    """Return the highest climb or, of equally high ones, the earliest."""
    if not climbs:
        raise np.linalg.LinAlgError("no start has a likelihood")
    top = max(climb.value for climb in climbs)
    return next(climb for climb in climbs if climb.value >= top - _TIE)


class GaussianSearch:
    """Climbs from several starts, in a model and in those nested in it.

    A nested model is the whole model with some terms held at a negligible size.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.model = objective.model
        self.guesses = Guesses(self.model)
        self._best_of: dict[Terms, np.ndarray] = {}

    def climbs(self) -> list[Climb]:
        """Return the climbs of the whole model, of which the first is from any user's start."""
        terms = tuple(self.model.latents)
        found: list[Climb] = []
        if has_users_start(self.model):
            self._climb(self.users_start(), terms, found)
        self._search(terms, found)
        for start in other_hills(highest(found), self.guesses):
            self._climb(start, terms, found)
        return found

    def users_start(self) -> np.ndarray:
        """Return the user's values, and the most likely guesses for the other parameters."""
        guesses = Guesses(self.model, keep_given=True)
        return self._screened(guesses, tuple(self.model.latents))[0]

    def _screened(self, guesses: Guesses, present: Terms) -> list[np.ndarray]:
        """Return starts with various shapes of the terms that are `present`, the best first."""
        if len(present) > 1:
            starts = list(_apart(guesses, present))
        else:
            starts = [guesses.at_level(level, present) for level in LEVELS]
            starts += [start for latent in present for start in guesses.detached(latent)]
        starts = list({start.tobytes(): start for start in starts}.values())
        if len(starts) > 1:
            starts.sort(key=self.objective.value, reverse=True)
        return starts

    def most_likely(self, present: Terms) -> list[np.ndarray]:
        """Return starts from the data alone for the terms that are `present`, the best first."""
        starts = self._screened(self.guesses, present)
        rougher = self._with_walks_sized(starts[0], present)
        return starts if rougher is starts[0] else [rougher, *starts]

    def _with_walks_sized(self, start: np.ndarray, present: Terms) -> np.ndarray:
        """Return `start` with each walk at the most likely of its sizes.

        A walk has only sigma to set its shape, and matching its variance gives the smoothest.
        """
        for latent in present:
            log_factors = np.arange(_SIZE_STEP, np.log(latent.structure.roughness), _SIZE_STEP)
            if len(log_factors) and has_free_scale(self.model, latent):
                larger = [scaled(self.model, start, latent, np.exp(each)) for each in log_factors]
                start = max(start, *larger, key=self.objective.value)
        return start

    def _search(self, present: Terms, found: list[Climb]) -> list[Climb]:
        """Add to `found` the climbs of the model with the terms `present`."""
        starts = self.most_likely(present)
        # With one term, or only variances to find, a maximum that is not flat is the only one.
        shaped = [each for each in present if len(self.guesses.shapes(each)) > 1]
        simple = len(present) <= 1 or not shaped
        # Beside random intercepts, one term with a shape needs a second climb to agree.
        nearly_simple = sum(not is_random_intercept(each) for each in present) == 1
        # Fields that share their range have no shapes to trade either, once two climbs agree.
        no_roles = simple or _share_one_shape(present)
        for start in starts[: max(_CLIMBS_PER_TERM * len(present), len(LEVELS))]:
            self._climb(start, present, found)
            if simple and _largest_error(found) < WEAK:
                return found
            if nearly_simple and _confirmed(found) and self._is_clear(highest(found)):
                return found
            if no_roles and _confirmed(found):
                break
        if _largest_error(found) < _SHARP:
            return found
        for latent in present:
            # Among variances alone, a sharp one has no rival value, and no role to trade.
            is_in_doubt = not no_roles or not found or _is_weak(latent, highest(found), simple)
            if is_in_doubt and has_free_scale(self.model, latent):
                self._grow(present, latent, found, search=not no_roles)
        for climb in sorted(found, key=lambda climb: -climb.value):
            if len(present) > 1 and climb.value > highest(found).value - _WITHIN_REACH:
                climb.ascend(_CLOSELY, [other for other in found if other is not climb])
        return found

    def _is_clear(self, climb: Climb) -> bool:
        """Whether a climb's errors are sharp, or those of random intercepts at least `_CLEAR`."""
        intercepts = filter(is_random_intercept, self.model.latents)
        lenient = [block for latent in intercepts for block in latent.blocks]
        limits = [_CLEAR if block in lenient else _SHARP for block in climb.coordinates.owners]
        return bool((climb.errors() < limits).all())

    def _grow(self, present: Terms, latent: Latent, found: list[Climb], search: bool) -> None:
        """Climb from the best fit without `latent`, and see that none worse than that is kept.

        That fit has a `search` of its own, or else is one climb from the best so far.
        """
        others = tuple(each for each in present if each is not latent)
        with contextlib.suppress(np.linalg.LinAlgError):
            if not (others and found) or (search and len(present) <= _MOST_NESTED):
                nested = self._nested(others)
            else:
                nested = self._without(highest(found).theta, others)
            level = self.objective.value(nested)
            if not others and found and highest(found).value > level + _WITHIN_REACH:
                return  # a single term that plainly matters
            for start in self._with_added(nested, latent, level)[:_SHAPES_TRIED]:
                self._climb(start, present, found)
            if not found or highest(found).value < level - 2 * ROUGHLY:
                self._climb(nested, present, found)

    def _without(self, theta: np.ndarray, present: Terms) -> np.ndarray:
        """Return the end of one climb from `theta`, with only the terms `present` kept."""
        absent = self._absent(present)
        theta = np.where(absent, self.guesses.start({}, 1.0), theta)
        return self.objective.climb(theta, absent).ascend(ROUGHLY).theta

    def _nested(self, present: Terms) -> np.ndarray:
        """Return the best parameters of the model with the terms `present`."""
        if present not in self._best_of:
            if present:
                self._best_of[present] = highest(self._search(present, [])).theta
            else:
                start = self.guesses.start({}, 1.0)  # exact, unless a response has parameters
                self._best_of[present] = self._without(start, ()) if self.model.response else start
        return self._best_of[present]

    def _absent(self, present: Terms) -> np.ndarray:
        """Return a mask of the parameters of the terms that are not `present`."""
        absent = [each for each in self.model.latents if each not in present]
        return entries(self.model, lambda block: any(block in each.blocks for each in absent))

    def _climb(self, start: np.ndarray, present: Terms, found: list[Climb]) -> None:
        """Climb with the other terms held absent, and add the climb to `found` unless it fails."""
        with contextlib.suppress(np.linalg.LinAlgError):
            climb = self.objective.climb(start, self._absent(present))
            found.append(climb.ascend(ROUGHLY, found))

    def _with_added(self, theta: np.ndarray, latent: Latent, level: float) -> list[np.ndarray]:
        """Return `theta` with an absent term brought in at each of its shapes, the best first.

        Each shape gets the largest share that keeps the value near its `level` at `theta`, since a
        share near 0 would not grow.
        """
        options = []
        for shape in self.guesses.shapes(latent):
            for share in _SHARES:
                option = self.guesses.with_term(theta, latent, shape, share)
                value = self.objective.value(option)
                if value > level - _HARMLESS:
                    break
            options.append((value, option))
        return [option for _, option in sorted(options, key=lambda pair: -pair[0])]


def _share_one_shape(terms: Terms) -> bool:
    """Whether, beside any random intercepts, several fields all take their range from one."""
    fields = [each for each in terms if not is_random_intercept(each)]
    followers = [
        each
        for each in fields
        if any(block.tie and block.tie not in each.blocks for block in each.blocks)
    ]
    return len(fields) == len(followers) + 1 > 1


def _confirmed(climbs: list[Climb]) -> bool:
    """Whether a second climb has come to the highest, in value or in place."""
    if len(climbs) < 2:
        return False
    second, first = sorted(climbs, key=lambda climb: climb.value)[-2:]
    return first.value - second.value < 2 * ROUGHLY or second.is_near(first)


def _largest_error(climbs: list[Climb]) -> float:
    """Return the largest standard error at the highest climb, in large steps."""
    return float(highest(climbs).errors().max(initial=0)) if climbs else np.inf


def _is_weak(latent: Latent, climb: Climb, whole: bool) -> bool:
    """Whether any parameter of a term is weak or, unless `whole`, whether its size is unclear."""
    is_own = np.array([block in latent.blocks for block in climb.coordinates.owners], bool)
    if whole:
        return bool((climb.errors()[is_own] >= WEAK).any())
    return bool((climb.errors()[is_own & (climb.coordinates.is_scale != 0)] >= _CLEAR).any())


def _apart(guesses: Guesses, present: Terms) -> Iterator[np.ndarray]:
    """Yield starts that combine the shapes of several terms, with no two at the same level."""
    shapes = [guesses.shapes(latent) for latent in present]
    counts = [len(each) for each in shapes]
    if np.prod(counts, dtype=float) <= _MOST_SCREENED:
        choices = list(itertools.product(*map(range, counts)))
    else:
        drawn = np.random.default_rng(0).integers(counts, size=(_MOST_SCREENED, len(counts)))
        choices = [tuple(row) for row in drawn]
    varied = [k for k, count in enumerate(counts) if count > 1]
    apart = [choice for choice in choices if len({choice[k] for k in varied}) == len(varied)]
    for choice in apart or choices:
        chosen = {latent: shapes[k][choice[k]] for k, latent in enumerate(present)}
        yield guesses.start(chosen, NOISE_SHARES[MIDDLE])

"""The ways to compute a likelihood and to maximise it. A model's is chosen here, once."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from _fieldquake.progress import progress
from ngmepy.inference.chains import log_likelihood
from ngmepy.inference.control import control_opt
from ngmepy.inference.exact.centring import WorkingModel, centre_walks, same_variances
from ngmepy.inference.exact.likelihood import likelihood
from ngmepy.inference.laplace import approximation
from ngmepy.inference.laplace.bias import is_biased
from ngmepy.inference.laplace.separation import check_separation, with_separating_terms
from ngmepy.inference.search.climb import Maximum, Objective
from ngmepy.inference.search.components import ComponentsObjective, has_only_components
from ngmepy.inference.search.counts import CountSearch
from ngmepy.inference.search.diagnosis import check_derivatives, check_response, naming_failures
from ngmepy.inference.search.gaussian import GaussianSearch, highest
from ngmepy.inference.search.group_noise import unequal_noise
from ngmepy.inference.search.laplace import LaplaceObjective, LaplaceSearch
from ngmepy.inference.search.sampled import SampledSearch, climb_from
from ngmepy.inference.search.start import Guesses
from ngmepy.inference.standardised import Estimate, fixed_entries
from ngmepy.inference.uncertainty.analytic_surface import ExactSurface
from ngmepy.inference.uncertainty.chain import Chain
from ngmepy.inference.uncertainty.count_chain import CountChain
from ngmepy.inference.uncertainty.gaussian import GaussianLaw
from ngmepy.inference.uncertainty.gibbs_chain import GibbsChain
from ngmepy.inference.uncertainty.laplace_law import LaplaceChain, LaplaceLaw
from ngmepy.inference.uncertainty.laplace_surface import LaplaceSurface
from ngmepy.inference.uncertainty.normal_law import NormalLaw
from ngmepy.inference.uncertainty.posterior import Posterior, SurfaceType, trace_posterior
from ngmepy.inference.uncertainty.sampled_surface import SampledSurface
from ngmepy.model.model import Model
from ngmepy.model.system import System


class Estimator:
    """What the other layers need of a way to fit.

    Attributes
    ----------
    method : str
        Its name in a summary.
    advice : str
        What to try if a fit has not converged.
    surface : callable
        Makes the log posterior of the parameters, along which their uncertainty is traced.
    law : class, optional
        The normal law of the fields given the parameters, if they have one.
    chain : class
        Makes draws of the fields given the parameters.
    """

    method: ClassVar[str]
    advice: ClassVar[str]
    surface: ClassVar[SurfaceType]
    law: ClassVar[type[NormalLaw] | None] = None
    chain: ClassVar[type[Chain]]

    def log_likelihood(
        self, system: System, theta: np.ndarray, sweeps: int | None, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Return the log-likelihood and its Monte Carlo error."""
        raise NotImplementedError

    def working_model(self, system: System, theta: np.ndarray) -> WorkingModel:
        """Return the normal model that comes closest to this one."""
        return same_variances(system, theta)

    def search(
        self, system: System, control: control_opt, sweeps: int, rng: np.random.Generator, bar: Any
    ) -> Estimate:
        """Return the best maximum, and count the steps on the progress `bar`."""
        raise NotImplementedError

    def refit(
        self,
        system: System,
        theta: np.ndarray,
        held: np.ndarray | None,
        covariance: np.ndarray | None,
        errors: bool,
        control: control_opt,
        rng: np.random.Generator,
    ) -> Maximum:
        """Return the maximum nearest to `theta`; see the function `refit`."""
        raise NotImplementedError


class _Climbing(Estimator):
    """An estimator whose likelihood and gradient have no Monte Carlo error."""

    advice = "try a coarser mesh, or other starting values"

    def objective(
        self, system: System, held: np.ndarray | None, tick: Callable[[], object]
    ) -> Objective:
        """Return what is climbed; see `Objective`."""
        raise NotImplementedError

    def search(
        self, system: System, control: control_opt, sweeps: int, rng: np.random.Generator, bar: Any
    ) -> Estimate:
        search = GaussianSearch(self.objective(system, None, bar.update))
        return highest(search.climbs()).finish().estimate

    def refit(
        self,
        system: System,
        theta: np.ndarray,
        held: np.ndarray | None,
        covariance: np.ndarray | None,
        errors: bool,
        control: control_opt,
        rng: np.random.Generator,
    ) -> Maximum:
        objective = self.objective(system, held, lambda: None)
        return objective.climb(theta, None, covariance).finish(errors)


class Exact(_Climbing):
    """For a model whose data are jointly normal."""

    method = "exact likelihood"
    surface = ExactSurface
    law = GaussianLaw
    chain = GibbsChain

    def objective(
        self, system: System, held: np.ndarray | None, tick: Callable[[], object]
    ) -> Objective:
        kind = ComponentsObjective if has_only_components(system.model) else Objective
        return kind(system, held, tick)

    def log_likelihood(
        self, system: System, theta: np.ndarray, sweeps: int | None, rng: np.random.Generator
    ) -> tuple[float, float]:
        return float(likelihood(system, theta, score=False).value), 0.0


class Laplace(_Climbing):
    """For a `Response` on normal fields."""

    method = "Laplace approximation"
    advice = "try priors, or other starting values"
    surface = LaplaceSurface
    law = LaplaceLaw
    chain = LaplaceChain

    def objective(
        self, system: System, held: np.ndarray | None, tick: Callable[[], object]
    ) -> LaplaceObjective:
        return LaplaceObjective(system, held, tick)

    def log_likelihood(
        self, system: System, theta: np.ndarray, sweeps: int | None, rng: np.random.Generator
    ) -> tuple[float, float]:
        return float(approximation(system).likelihood(theta, score=False).value), 0.0

    def working_model(self, system: System, theta: np.ndarray) -> WorkingModel:
        mode = approximation(system).mode(theta)
        return mode.point, mode.weight, mode.target

    def search(
        self, system: System, control: control_opt, sweeps: int, rng: np.random.Generator, bar: Any
    ) -> Estimate:
        objective = self.objective(system, None, bar.update)
        search = LaplaceSearch(objective)
        check_separation(objective.approximation, search.guesses.typical())
        found = highest(search.climbs()).finish().estimate
        return with_separating_terms(objective.approximation, found)


class Propagation(Laplace):
    """For a `Response` on normal fields, where the Laplace approximation is biased."""

    method = "expectation propagation"


class Sampling(Estimator):
    """For noise that is normal given its mixing variables."""

    method = "stochastic approximation"
    advice = "raise iterations in control_opt"
    surface = SampledSurface
    chain: ClassVar[type[Chain]] = GibbsChain

    def log_likelihood(
        self, system: System, theta: np.ndarray, sweeps: int | None, rng: np.random.Generator
    ) -> tuple[float, float]:
        return log_likelihood(system, theta, sweeps, rng)

    def search(
        self, system: System, control: control_opt, sweeps: int, rng: np.random.Generator, bar: Any
    ) -> Estimate:
        return SampledSearch(system, control, sweeps, rng, bar).run()

    def refit(
        self,
        system: System,
        theta: np.ndarray,
        held: np.ndarray | None,
        covariance: np.ndarray | None,
        errors: bool,
        control: control_opt,
        rng: np.random.Generator,
    ) -> Maximum:
        return Maximum(np.nan, climb_from(system, theta, held, control, rng, covariance, errors))


class CountSampling(Sampling):
    """For a `Response` on fields that are not normal."""

    chain = CountChain

    def working_model(self, system: System, theta: np.ndarray) -> WorkingModel:
        return Laplace().working_model(system, theta)

    def search(
        self, system: System, control: control_opt, sweeps: int, rng: np.random.Generator, bar: Any
    ) -> Estimate:
        return CountSearch(system, control, sweeps, rng, bar).run()


def estimator_of(model: Model) -> Estimator:
    """Return the estimator that suits `model`."""
    if model.response is None:
        return Exact() if model.gaussian else Sampling()
    if not model.normal_fields:
        return CountSampling()
    return Propagation() if model.problem.approximation == "ep" else Laplace()


def posterior_of(model: Model, estimate: Estimate, seed: int) -> Posterior:
    """Return the posterior of a fitted model's parameters. `seed` matters if it is sampled."""
    return trace_posterior(model, estimate, seed, estimator_of(model).surface)


def estimate(
    system: System, control: control_opt, sweeps: int, rng: np.random.Generator
) -> Estimate:
    """Return the maximum likelihood estimate or, with priors, the posterior mode.

    A sampled fit searches with `sweeps` Gibbs sweeps for each step.
    """
    model = system.model
    estimator = estimator_of(model)
    check_response(model)
    for latent in model.latents:
        check_derivatives(latent)
    with naming_failures(model), progress(desc="ngme", unit=" steps") as bar:
        found = estimator.search(system, control, sweeps, rng, bar)
        with contextlib.suppress(np.linalg.LinAlgError):  # a check must not cost the fit
            if note := unequal_noise(system, found):
                found = found._replace(notes=(*found.notes, note))
        return centre_walks(system, found, estimator.working_model)


def refit(
    system: System,
    theta: np.ndarray,
    *,
    held: np.ndarray | None = None,
    covariance: np.ndarray | None = None,
    errors: bool = True,
    control: control_opt | None = None,
    rng: np.random.Generator | None = None,
) -> Maximum:
    """Climb once from `theta`, with no search for other maxima.

    Parameters
    ----------
    system : System
    theta : ndarray
        The start, such as the estimate from more of the data.
    held : ndarray, optional
        A mask of further entries that keep their values, as for a profile likelihood.
    covariance : ndarray, optional
        That of the estimate `theta`. It saves a fit the first measurement of curvature.
    errors : bool
        False saves a fit the last measurement, and leaves its covariance rough.
    control, rng : optional
        For a sampled fit.

    Returns
    -------
    Maximum
        Its value is NaN for a sampled fit.
    """
    estimator = estimator_of(system.model)
    control = control or control_opt()
    with naming_failures(system.model, theta):
        value, found = estimator.refit(
            system, theta, held, covariance, errors, control, np.random.default_rng(rng)
        )
        return Maximum(value, centre_walks(system, found, estimator.working_model))


def corrected(system: System, found: Estimate, always: bool) -> tuple[Model, Estimate]:
    """Return a Laplace fit, or its refit by expectation propagation if it is biased or `always`.

    Where that has no maximum, the Laplace fit stays, with a note.
    """
    if not (always or is_biased(system, found)):
        return system.model, found
    model = Model(replace(system.model.problem, approximation="ep"))
    by_ep = System(model)
    objective = LaplaceObjective(by_ep)
    with contextlib.suppress(np.linalg.LinAlgError):
        if np.isfinite(objective.value(found.theta)):
            climb = objective.climb(found.theta, None, found.covariance)
        else:  # Laplace's method can make the fields many times too wide
            guess = Guesses(model).typical()
            climb = objective.climb(np.where(fixed_entries(model), found.theta, guess))
        better = climb.finish().estimate
        if not better.unsettled.any():
            better = better._replace(trace=np.vstack([found.trace, better.trace]))
            return model, centre_walks(by_ep, better, Propagation().working_model)
    if found.notes:  # that of separation, which says more
        return system.model, found
    note = (
        "these are Laplace's estimates, since the corrected likelihood has no maximum: the data "
        "cannot tell the scale of the latent terms from the scatter of the response. Give their "
        "sigma a prior, or use terms that more rows share"
    )
    return system.model, found._replace(notes=(*found.notes, note))

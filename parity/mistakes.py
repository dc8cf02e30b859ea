"""Small errors planted in ngmepy and etaspy, to show that each area of the suite can fail."""

import functools
import inspect
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

import etaspy
import ngmepy
from parity.cases import formulas
from parity.judge import Result, Verdict, judge
from parity.mutation import rewritten


@dataclass(frozen=True)
class Mistake:
    """Something wrong that `case` must notice."""

    case: str

    def planted(self) -> AbstractContextManager[object]:
        """Return a context in which the product makes the mistake."""
        raise NotImplementedError

    def caught(self, sound: Result) -> bool:
        """Return whether a case that passed now fails on its numbers, rather than by an error."""
        with self.planted():
            result = judge(sound.case, sound.answer)
        return result.verdict == Verdict.FAILED and bool(result.to_r or result.to_exact)


@dataclass(frozen=True)
class WrongFormula(Mistake):
    """The source of `module` says `wrong` where it should say `right`."""

    module: str
    right: str
    wrong: str

    def __str__(self) -> str:
        return f"`{self.wrong}` for `{self.right}` in `{self.module}`"

    def planted(self) -> AbstractContextManager[object]:
        return rewritten(self.module, self.right, self.wrong)


@dataclass(frozen=True)
class WrongInput(Mistake):
    """`function` of `owner` has one `argument` multiplied by `factor`.

    In a data frame or a dict, only the entry `key` is multiplied.
    """

    owner: Any
    function: str
    argument: str
    factor: float
    key: str | None = None

    def __str__(self) -> str:
        part = self.argument if self.key is None else f"{self.argument}[{self.key}]"
        return f"`{part}` of `{self.function}` times {self.factor:.12g}"

    def _spoil(self, value: Any) -> Any:
        if self.key is None:
            return np.multiply(value, self.factor)
        spoilt = value.copy()
        spoilt[self.key] = value[self.key] * self.factor
        return spoilt

    def planted(self) -> AbstractContextManager[object]:
        original = getattr(self.owner, self.function)

        @functools.wraps(original, updated=())
        def wrong(*args: Any, **options: Any) -> Any:
            call = inspect.signature(original).bind(*args, **options)
            given = options if self.argument in options else call.arguments
            value = self._spoil(given[self.argument])
            if self.argument in options:
                return original(*args, **options | {self.argument: value})
            call.arguments[self.argument] = value
            return original(*call.args, **call.kwargs)

        return mock.patch.object(self.owner, self.function, wrong)


SLIGHTLY = 1 + 1e-8
WRONG_INPUTS = [
    WrongInput("expressions/generated", formulas, "Scope", "data", SLIGHTLY, "v"),
    WrongInput("design/generated", formulas, "Scope", "data", SLIGHTLY, "u"),
    WrongInput("meshes/basis_2d", ngmepy, "fm_basis", "loc", SLIGHTLY),
    WrongInput("operators/matern", ngmepy, "f", "theta_K", SLIGHTLY),
    WrongInput("printouts/noise_nig", ngmepy, "noise_nig", "sigma", 1.005),
    WrongInput("distributions/dnig", ngmepy, "dnig", "nu", SLIGHTLY),
    WrongInput("distributions/rig", ngmepy, "rig", "b", 1.3),
    WrongInput("fits/lme4_slopes", ngmepy, "ngme", "data", 1.001, "y"),
    WrongInput("fits/ar1", ngmepy, "ngme", "data", 1.07, "x"),
    WrongInput("responses/owls_nb2", ngmepy, "ngme", "data", 1.01, "BroodSize"),
    WrongInput("predictions/mean", ngmepy, "ngme", "data", 1.05, "y"),
    WrongInput("simulations/noise_nig", ngmepy, "noise_nig", "nu", 1.5),
    WrongInput("plots/noise", ngmepy, "noise_nig", "nu", 1.01),
    WrongInput("links/qgamma", etaspy, "gamma_t", "a", SLIGHTLY),
    WrongInput("etas/log_Lambda_h", etaspy, "log_Lambda_h", "theta", SLIGHTLY, "p"),
    WrongInput("posteriors/linearised", etaspy, "Temporal_ETAS", "T2", 1.01),
    WrongInput(
        "catalogues/sequences", etaspy, "generate_temporal_ETAS_synthetic", "theta", 1.2, "K"
    ),
    WrongInput(
        "forecasts/across_the_main_shock", etaspy, "Temporal_ETAS_forecast", "post_samp", 1.2, "K"
    ),
]

# The slips that are easy to make in a formula: a sign, a factor, a rate for a scale.
WRONG_FORMULAS = [
    WrongFormula(
        "expressions/functions",
        "ngmepy.formula.r.arithmetic",
        "first + steps if",
        "first + steps + 1 if",
    ),
    WrongFormula(
        "design/generated", "ngmepy.formula.r.bases", "max(column.size - 1, 1)", "column.size"
    ),
    WrongFormula(
        "design/generated", "ngmepy.formula.r.contrasts", "4 * degree**2 - 1", "4 * degree**2 + 1"
    ),
    WrongFormula("meshes/fem_2d", "ngmepy.mesh.fem", "(k * (k + 1))", "(k * k)"),
    WrongFormula(
        "meshes/basis_1d",
        "ngmepy.mesh.basis",
        "(inside - nodes[left]) / gap",
        "(nodes[right] - inside) / gap",
    ),
    WrongFormula(
        "distributions/dnig_log_h",
        "ngmepy.noise.distributions.nig",
        "np.sqrt(h) * sigma",
        "h * sigma",
    ),
    WrongFormula(
        "distributions/dgal",
        "ngmepy.noise.distributions.gal",
        "nu * np.log(nu) - gammaln(nu)",
        "nu * np.log(nu) - gammaln(nu + 1)",
    ),
    WrongFormula("operators/bv", "ngmepy.operators.bv", "sin - rho * cos", "sin + rho * cos"),
    WrongFormula(
        "operators/ar_stationary",
        "ngmepy.operators.ar",
        "table[k, :k] - partial *",
        "table[k, :k] + partial *",
    ),
    WrongFormula(
        "operators/precision_spde",
        "ngmepy.operators.matern",
        "(4 * np.pi) ** (dim / 2)",
        "(2 * np.pi) ** (dim / 2)",
    ),
    WrongFormula(
        "operators/precision_two_fields",
        "ngmepy.operators.multivariate",
        "np.linalg.inv(T) * lengths",
        "np.linalg.inv(T) / lengths",
    ),
    WrongFormula(
        "fits/lme4_slopes",
        "ngmepy.inference.exact.likelihood",
        "residuals @ (residuals / variance)) / 2",
        "2 * residuals @ (residuals / variance)) / 2",
    ),
    WrongFormula("fits/prior", "ngmepy.parameters.priors", "last**-0.5", "last**0.5"),
    WrongFormula(
        "simulations/noise_nig", "ngmepy.model.rows", "h[:, None] * (v - 1)", "h[:, None] * v"
    ),
    WrongFormula(
        "simulations/noise_gal",
        "ngmepy.noise.gal",
        "rng.gamma(eta, 1 / eta)",
        "rng.gamma(eta, eta)",
    ),
    WrongFormula("predictions/crps", "ngmepy.assess.rules", "E1 - E2 / 2,", "E1 - E2,"),
    WrongFormula(
        "etas/gt",
        "etaspy.models.temporal.omori",
        "np.exp(-p * np.log1p(",
        "np.exp((1 - p) * np.log1p(",
    ),
    WrongFormula(
        "etas/log_Lambda_h",
        "etaspy.models.temporal.omori",
        "np.log1p(length / (c + age))",
        "np.log1p(length / c)",
    ),
    WrongFormula(
        "posteriors/exact",
        "etaspy.models.temporal.exponentials",
        "p * np.log(c) - special",
        "(p - 1) * np.log(c) - special",
    ),
    WrongFormula(
        "catalogues/magnitudes",
        "etaspy.magnitudes.gutenberg_richter",
        "rng.exponential(1 / self.beta, n)",
        "rng.exponential(self.beta, n)",
    ),
    WrongFormula(
        "etas/IntInjectionIntensity",
        "etaspy.inlabru.injection",
        "np.expm1(-elapsed / tau)",
        "np.expm1(-elapsed * tau)",
    ),
]

MISTAKES: list[Mistake] = [*WRONG_INPUTS, *WRONG_FORMULAS]

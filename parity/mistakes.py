"""Small errors planted in ngmepy and etaspy, to show that each area of the suite can fail."""

import functools
import inspect
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

import etaspy
import ngmepy
from parity.cases import formulas
from parity.judge import Result, Verdict, judge


@dataclass(frozen=True)
class Mistake:
    """While `case` runs, `function` of `owner` has one `argument` multiplied by `factor`.

    In a data frame or a dict, only the entry `key` is multiplied.
    """

    case: str
    owner: Any
    function: str
    argument: str
    factor: float
    key: str | None = None

    def __str__(self) -> str:
        part = self.argument + f"[{self.key}]" * bool(self.key)
        return f"`{part}` of `{self.function}` times {self.factor:.12g}"

    def _spoil(self, value: Any) -> Any:
        if self.key is None:
            return np.multiply(value, self.factor)
        spoilt = value.copy()
        spoilt[self.key] = value[self.key] * self.factor
        return spoilt

    def caught(self, sound: Result) -> bool:
        """Return whether a case that passed now fails on its numbers, rather than by an error."""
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

        with mock.patch.object(self.owner, self.function, wrong):
            result = judge(sound.case, sound.answer)
        return result.verdict == Verdict.FAILED and bool(result.to_r or result.to_exact)


SLIGHTLY = 1 + 1e-8
MISTAKES = [
    Mistake("expressions/generated", formulas, "Scope", "data", SLIGHTLY, "v"),
    Mistake("design/generated", formulas, "Scope", "data", SLIGHTLY, "u"),
    Mistake("meshes/basis_2d", ngmepy, "fm_basis", "loc", SLIGHTLY),
    Mistake("operators/matern", ngmepy, "f", "theta_K", SLIGHTLY),
    Mistake("printouts/noise_nig", ngmepy, "noise_nig", "sigma", 1.005),
    Mistake("distributions/dnig", ngmepy, "dnig", "nu", SLIGHTLY),
    Mistake("distributions/rig", ngmepy, "rig", "b", 1.3),
    Mistake("fits/lme4_slopes", ngmepy, "ngme", "data", 1.001, "y"),
    Mistake("fits/ar1", ngmepy, "ngme", "data", 1.07, "x"),
    Mistake("responses/owls_nb2", ngmepy, "ngme", "data", 1.01, "BroodSize"),
    Mistake("predictions/mean", ngmepy, "ngme", "data", 1.05, "y"),
    Mistake("simulations/noise_nig", ngmepy, "noise_nig", "nu", 1.5),
    Mistake("plots/noise", ngmepy, "noise_nig", "nu", 1.01),
    Mistake("links/qgamma", etaspy, "gamma_t", "a", SLIGHTLY),
    Mistake("etas/log_Lambda_h", etaspy, "log_Lambda_h", "theta", SLIGHTLY, "p"),
    Mistake("posteriors/linearised", etaspy, "Temporal_ETAS", "T2", 1.01),
    Mistake("catalogues/sequences", etaspy, "generate_temporal_ETAS_synthetic", "theta", 1.2, "K"),
    Mistake(
        "forecasts/across_the_main_shock", etaspy, "Temporal_ETAS_forecast", "post_samp", 1.2, "K"
    ),
]

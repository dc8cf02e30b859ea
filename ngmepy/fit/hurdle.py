"""The fit of a hurdle: a model of presence and one of the positive values, side by side."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from ngmepy.fit.base import Results
from ngmepy.fit.cautions import Caution
from ngmepy.fit.results import FittedModel, check_fit

PARTS = "presence", "positive"

Table = TypeVar("Table", pd.Series, pd.DataFrame)


@dataclass(frozen=True, eq=False, repr=False)
class FittedHurdle(Results):
    """Two fits that share no parameter, so their likelihoods add and their errors are independent.

    Their parameters are labelled like ``presence.depth`` and ``positive.depth``.
    """

    presence: FittedModel
    positive: FittedModel

    def __post_init__(self) -> None:
        object.__setattr__(self, "formula", self.presence.formula)

    @property
    def parts(self) -> tuple[FittedModel, ...]:
        """The models whose responses multiply to this one's."""
        return self.presence, self.positive

    @property
    def y(self) -> np.ndarray:
        """The response in each row."""
        present = self.presence.model.problem.y
        return np.where(present > 0, self.positive.model.problem.y, present)

    def _joined(self, table: Callable[[FittedModel], Table]) -> Table:
        named = zip(PARTS, self.parts, strict=True)
        return pd.concat([table(part).add_prefix(f"{name}.", axis=0) for name, part in named])

    @property
    def params(self) -> pd.Series:
        return self._joined(lambda part: part.params)

    @property
    def feff(self) -> pd.Series:
        return self._joined(lambda part: part.feff)

    def cov_params(self) -> pd.DataFrame:
        names = self.params.index
        return pd.DataFrame(block_diag(*(part.cov_params() for part in self.parts)), names, names)

    @property
    def llf(self) -> float:
        return self.presence.llf + self.positive.llf

    @property
    def llf_se(self) -> float:
        return float(np.hypot(self.presence.llf_se, self.positive.llf_se))

    @property
    def converged(self) -> bool:
        return self.presence.converged and self.positive.converged

    @property
    def nobs(self) -> int:
        return self.presence.nobs

    @property
    def n_params(self) -> int:
        return self.presence.n_params + self.positive.n_params

    def _conf_int(self, alpha: float, wald: bool) -> pd.DataFrame:
        return self._joined(lambda part: part.conf_int(alpha, wald=wald))

    def _field_params(self, alpha: float) -> pd.DataFrame:
        return self._joined(lambda part: part.field_params(alpha))

    @property
    def _at_boundary(self) -> pd.Series:
        return self._joined(lambda part: part._at_boundary)

    def _cautions(self) -> list[Caution]:
        return [
            Caution(category, f"in the {name} part, {text}")
            for name, part in zip(PARTS, self.parts, strict=True)
            for category, text in part._cautions()
        ]

    def _prefixes(self, name: str | int) -> tuple[str, ...]:
        return tuple(f"{part}.{self.presence.latent(name).name}." for part in PARTS)

    @property
    def _method(self) -> str:
        return " and ".join(dict.fromkeys(part._method for part in self.parts))

    def _facts(self) -> list[str]:
        counts, presence, *others = self.presence._facts()
        _, positive, *own = self.positive._facts()
        return [
            counts,
            f"{presence}, for presence",
            f"{positive}, for the {self.positive.nobs:,} positive values",
            *(line if line in own else f"{line}, for presence" for line in others),
            *(f"{line}, for the positive values" for line in own if line not in others),
        ]

    def __repr__(self) -> str:
        return f"Presence:\n{self.presence!r}\n\nPositive values:\n{self.positive!r}"


AnyFit = FittedModel | FittedHurdle
"""What `ngme` can return."""


def check_any_fit(fit: object) -> AnyFit:
    """Return `fit`, which must come from `ngme`."""
    return fit if isinstance(fit, FittedHurdle) else check_fit(fit)

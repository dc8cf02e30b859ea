"""Presence and amount, each with its own model."""

from collections.abc import Mapping

import numpy as np

from _fieldquake.text import name_rows
from ngmepy.parameters.priors import Prior
from ngmepy.responses.binomial import binomial
from ngmepy.responses.gamma import Gamma
from ngmepy.spec import specification


@specification
class delta_gamma:
    """The hurdle in which y is positive with probability q, and then Gamma with mean m.

    Each of q and m gets its own copy of the formula's effects and fields, and the mean of y is
    q m. An offset belongs to m alone.

    Parameters
    ----------
    link1, link2 : str
        Those of `binomial` for q, and of `Gamma` for m.
    phi, fix_phi, prior
        As for `Gamma`.
    """

    link1: str = "logit"
    link2: str = "log"
    phi: float | None = None
    fix_phi: bool = False
    prior: Prior | Mapping[str, Prior] | None = None

    def __post_init__(self) -> None:
        self.parts()

    def parts(self) -> tuple[binomial, Gamma]:
        """Return the families of the two parts.

        Returns
        -------
        presence : binomial
        positive : Gamma
        """
        return binomial(self.link1), Gamma(self.link2, self.phi, self.fix_phi, self.prior)

    def split(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the responses of the two parts.

        Returns
        -------
        presence : ndarray
            1 where y is positive, and 0 where it is 0.
        positive : ndarray
            y, with its zeros missing.
        """
        negative = np.flatnonzero(y < 0)
        if negative.size:
            raise ValueError(
                f"the response is negative in {name_rows(negative)}, which the delta-Gamma family "
                "cannot give"
            )
        if not (y == 0).any():
            raise ValueError('the response has no zeros, so use family="Gamma"')
        return np.sign(y), np.where(y > 0, y, np.nan)

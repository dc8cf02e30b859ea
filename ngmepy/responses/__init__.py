"""The laws of a response given its linear predictor: one file for each family."""

from ngmepy.responses.base import Response
from ngmepy.responses.beta import Beta, beta_family
from ngmepy.responses.binomial import binomial
from ngmepy.responses.gamma import Gamma
from ngmepy.responses.hurdle import delta_gamma
from ngmepy.responses.negative_binomial import nbinom2
from ngmepy.responses.poisson import poisson
from ngmepy.responses.rows import ResponseRows
from ngmepy.responses.tweedie import tweedie

__all__ = [
    "Beta",
    "Gamma",
    "Response",
    "ResponseRows",
    "beta_family",
    "binomial",
    "delta_gamma",
    "nbinom2",
    "poisson",
    "tweedie",
]

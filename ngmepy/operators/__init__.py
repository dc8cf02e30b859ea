"""The latent models. Each file turns a specification into a `Structure`: K(theta), h and A."""

from ngmepy.operators.ar import ar, ar1, arma, arma11
from ngmepy.operators.areal import besag, bym2
from ngmepy.operators.base import Operator, Structure, as_operator, model_types
from ngmepy.operators.bv import bv, bv_matern, bv_matern_nig, bv_matern_normal, bv_normal
from ngmepy.operators.generic import generic, generic_ns
from ngmepy.operators.grouped import grouped
from ngmepy.operators.iid import iid
from ngmepy.operators.matern import matern
from ngmepy.operators.ou import ou
from ngmepy.operators.precision import precision
from ngmepy.operators.re import re
from ngmepy.operators.rw import rw1, rw2
from ngmepy.operators.sites import Sites
from ngmepy.operators.spacetime import spacetime
from ngmepy.operators.tp import tp
from ngmepy.operators.var1 import var1

__all__ = [
    "Operator",
    "Sites",
    "Structure",
    "ar",
    "ar1",
    "arma",
    "arma11",
    "as_operator",
    "besag",
    "bv",
    "bv_matern",
    "bv_matern_nig",
    "bv_matern_normal",
    "bv_normal",
    "bym2",
    "generic",
    "generic_ns",
    "grouped",
    "iid",
    "matern",
    "model_types",
    "ou",
    "precision",
    "re",
    "rw1",
    "rw2",
    "spacetime",
    "tp",
    "var1",
]

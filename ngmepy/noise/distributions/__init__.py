"""Densities, distribution functions, quantiles and draws of five laws, with R's signatures.

Arguments broadcast against each other. Both tails keep their relative accuracy, and with
``log`` or ``log_p`` they stay finite where the value itself would underflow.
"""

from ngmepy.noise.distributions.gal import dgal, pgal, qgal, rgal
from ngmepy.noise.distributions.gig import dgig, pgig, qgig, rgig
from ngmepy.noise.distributions.ig import dig, pig, qig, rig
from ngmepy.noise.distributions.igam import digam, pigam, qigam, rigam
from ngmepy.noise.distributions.nig import dnig, pnig, qnig, rnig

__all__ = [
    "dgal",
    "dgig",
    "dig",
    "digam",
    "dnig",
    "pgal",
    "pgig",
    "pig",
    "pigam",
    "pnig",
    "qgal",
    "qgig",
    "qig",
    "qigam",
    "qnig",
    "rgal",
    "rgig",
    "rig",
    "rigam",
    "rnig",
]

"""The R packages that give the answers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    """One R session.

    Attributes
    ----------
    name : str
        Also the name of its recording.
    packages : tuple of str
        What must be installed. The first is attached.
    build : str
        An R condition on ``version`` and ``exports`` that the first package must meet.
    """

    name: str
    packages: tuple[str, ...]
    build: str = "TRUE"


BASE = Source("base", ("splines",))
FMESHER = Source("fmesher", ("fmesher",))
LME4 = Source("lme4", ("lme4",))
GLMMTMB = Source("glmmTMB", ("glmmTMB",))
SDMTMB = Source("sdmTMB", ("sdmTMB", "fmesher"))
# Both builds call themselves 0.6.0, and from 0.8.0 on a model cannot be named by a string.
MAY = Source("ngme2-may2024", ("ngme2", "fmesher"), '!"spacetime" %in% exports')
OCTOBER = Source(
    "ngme2-oct2024", ("ngme2", "fmesher", "rSPDE"), '"spacetime" %in% exports && version < "0.8.0"'
)
PLOTS = Source("ngme2-plots", ("ngme2", "tidyr", "gridExtra"), MAY.build)
ETAS = Source("etas", ("ETAS.inlabru", "inlabru"))
INLA = Source("etas-inla", ("ETAS.inlabru", "inlabru", "INLA"))

SOURCES = {
    source.name: source
    for source in (BASE, FMESHER, LME4, GLMMTMB, SDMTMB, MAY, OCTOBER, PLOTS, ETAS, INLA)
}

"""Timings of what is done with a space-time fit, on ComCat from M3.8 (2,840 fitted events)."""

import io
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import etaspy
from benchmarks.case import SHARED, Call, case
from tests.etaspy.regional import an_hour_after_ridgecrest, load

NAME = "ComCat_38"


@cache
def fitted() -> etaspy.PosteriorFit:
    events, region, M0, T1, T2, _ = load(SHARED, NAME)
    return etaspy.Spatiotemporal_ETAS(events, M0, T1, T2, region, origin="1981", seed=1)


@case("etaspy/space-time forecast of a day, catalogues", 1000, 10_000, target=2)
def one_day(n_cat: int) -> Call:
    return partial(etaspy.forecast, fitted(), 1, n_cat, seed=1)


@case("etaspy/space-time forecast_table of Ridgecrest from M2", 1, target=10)
def busy_table(_: int) -> Call:
    return partial(etaspy.forecast_table, an_hour_after_ridgecrest(SHARED), seed=1)


def _drawn(fit: etaspy.Fit) -> None:
    import matplotlib.pyplot as plt

    figure = etaspy.forecast_map(fit, seed=1).plot()
    figure.savefig(io.BytesIO())
    plt.close(figure)


def _held_out(check: Callable[..., object], fit: etaspy.Fit) -> object:
    catalogue = load(SHARED, NAME)
    return check(fit, catalogue.events, catalogue.T3)


JOBS: dict[str, Callable[[Any], object]] = {
    "forecast_table": partial(etaspy.forecast_table, seed=1),
    "forecast_map, drawn": _drawn,
    "background_map": etaspy.background_map,
    "likely_parents": etaspy.likely_parents,
    "spatial_residuals": etaspy.spatial_residuals,
    "held_out_score, with reading": partial(_held_out, etaspy.held_out_score),
}
for name, job in JOBS.items():
    case(f"etaspy/space-time {name}", 2840)(partial(lambda job, _: partial(job, fitted()), job))

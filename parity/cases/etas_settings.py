"""ETAS.inlabru's settings files."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import etaspy as et
from parity.case import Case, Difference, Given
from parity.sources import ETAS
from parity.tolerances import DIGITS

GIVEN = """
settings <- c("scenario = 'temporal'", "start.date = '2020-03-01 00:00:00'",
  "end.date = '2020-03-09 06:00:00'", "magnitude.completeness = 3", "min.longitude = 10",
  "max.longitude = 12", "min.latitude = 40", "max.latitude = 41", "catalog.path = 'events.csv'",
  "catalog.header = TRUE", "catalog.sep = ','", "catalog.skip = 0", "a_mu = 0.4", "b_mu = 0.7",
  "a_K = -1", "b_K = 0.6", "a_alpha = 0", "b_alpha = 8", "a_c = 0", "b_c = 2", "a_p = 1", "b_p = 3",
  "mu.init = 0.2", "K.init = 0.5", "alpha.init = 1.5", "c.init = 0.1", "p.init = 1.2",
  "max_iter = 50", "max_step = 1.5", "coef.t = 1", "DELTA = 0.2", "Nmax = 6", "n.periods = 10",
  "period.length = 1", "magnitude.update = 5", "output.name = 'report'")
forecast <- "start.date.fore = '2020-03-04 00:00:00'"
events <- c("time_string,Lon,Lat,magnitudes", "2020-02-29T22:00:00,11,40.5,4",
  "2020-03-01T03:20:10.5,11.2,40.6,5.9", "2020-03-02T00:00:00,11.1,40.4,2.9",
  "2020-03-03T12:45:00,13,40.5,4.2", "2020-03-05T18:00:00,10.9,40.7,3",
    "2020-03-20T00:00:00,11,40.5,4")
"""
WITH, WITHOUT = (f"create_input_list_temporal_{kind}Catalogue" for kind in ("with", "no"))
MODEL = """list(priors = unname(sapply(x$link.functions, function(link) link(0.7))),
  start = unname(unlist(x$bru.opt.list$bru_initial)), bins = c(x$coef.t, x$delta.t, x$Nmax),
  steps = c(x$bru.opt.list$bru_max_iter, x$bru.opt.list$bru_method$max_step))"""


def in_r(function: str, extra: str, result: str) -> str:
    """Return R code that reads the settings with `extra` lines, as ``x``.

    R needs ``start.date.fore`` to exist, but never assigns it.
    """
    return f"""writeLines(c(settings, {extra}), "settings.txt"); writeLines(events, "events.csv")
    assign("start.date.fore", NULL, globalenv()); x <- {function}("settings.txt"); {result}"""


def read(function: str, g: Given, *extra: str) -> et.InputList:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("settings.txt").write_text("\n".join([*g.settings, *extra]))
        Path("events.csv").write_text("\n".join(g.events))
        return getattr(et, function)("settings.txt")


def model(x: et.InputList) -> dict[str, Any]:
    options = x.bru_opt_list
    return {
        "priors": [link(0.7) for link in x.link_functions.values()],
        "start": list(options["bru_initial"].values()),
        "bins": [x.coef_t, x.delta_t, x.Nmax],
        "steps": [options["bru_max_iter"], options["bru_method"]["max_step"]],
    }


def selection(x: Any) -> dict[str, Any]:
    return {"T12": x.T12, "ts": x.catalog_bru.ts, "m": x.catalog_bru.magnitudes, **model(x)}


CASES = [
    Case(
        "etas/settings",
        WITHOUT,
        ETAS,
        in_r(WITHOUT, "NULL", MODEL),
        lambda g: model(read(WITHOUT, g)),
        DIGITS,
        GIVEN,
    ),
    Case(
        "etas/settings_and_catalogue",
        WITH,
        ETAS,
        in_r(
            WITH,
            "NULL",
            f"c(list(T12 = x$T12, ts = x$catalog.bru$ts, m = x$catalog.bru$magnitudes), {MODEL})",
        ),
        lambda g: selection(read(WITH, g)),
        DIGITS,
        GIVEN,
    ),
    Case(
        "etas/settings_comment",
        WITHOUT,
        ETAS,
        in_r(WITHOUT, "'# Nmax counts the bins'", "c(x$Nmax, NA)[1]"),
        lambda g: read(WITHOUT, g, "# Nmax counts the bins").Nmax,
        DIGITS,
        GIVEN,
        Difference(
            "In a settings file, a comment that names a key erases its value in R, which also "
            "runs each line as code. We read values and run nothing.",
            lambda g: 6,
        ),
    ),
    Case(
        "etas/settings_forecast_date",
        WITH,
        ETAS,
        in_r(WITH, "forecast", "x$T12"),
        lambda g: read(WITH, g, g.forecast).T12,
        DIGITS,
        GIVEN,
        Difference("R reads `start.date.fore` as `start.date`.", lambda g: [0, 9]),
    ),
]

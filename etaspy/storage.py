"""Saving and loading fits. A file holds arrays and JSON, and never code."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from _fieldquake.archive import load_archive, save_archive
from _fieldquake.files import PathLike
from etaspy.arguments import PARAMETERS
from etaspy.completeness import Helmstetter, Steps
from etaspy.links import Links
from etaspy.magnitudes import GutenbergRichter
from etaspy.observations import Observations
from etaspy.results import Fit, MLEFit, PosteriorFit

KIND, VERSION = "ETAS fit", 1
_EVENTS = ("ts", "magnitudes", "rows")
_WINDOW = ("T1", "T2", "left_out", "origin")
_POSTERIOR = ("internal_draws", "draws", "internal_mean", "internal_covariance")


def _pick(source: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: source[name] for name in names}


def save_fit(fit: Fit, path: PathLike, overwrite: bool) -> None:
    data = fit.data
    content = _pick(vars(data), _WINDOW) | {
        "law": asdict(data.law),
        "form": data.form and asdict(data.form),
        "converged": bool(fit.converged),
    }
    arrays = _pick(vars(data), _EVENTS) | vars(data.steps)
    if isinstance(fit, PosteriorFit):
        content |= {"method": fit.method, "iterations": fit.iterations}
        arrays |= _pick(vars(fit), _POSTERIOR)
        arrays |= {"links": fit.link_functions.table(), "ess": fit.ess.to_numpy()}
    elif isinstance(fit, MLEFit):
        content |= {"method": "mle", "llf": fit.llf, "fixed": fit.fixed}
        arrays |= {"params": fit.params.to_numpy(), "covariance": fit.covariance.to_numpy()}
    save_archive(path, KIND, VERSION, content, arrays, overwrite=overwrite)


def _rebuild(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> Fit:
    names = list(PARAMETERS)
    data = Observations(
        **_pick(arrays, _EVENTS),
        **_pick(content, _WINDOW),
        law=GutenbergRichter(**content["law"]),
        steps=Steps(arrays["times"], arrays["levels"]),
        form=content["form"] and Helmstetter(**content["form"]),
    )
    if content["method"] == "mle":
        params = pd.Series(arrays["params"], names)
        covariance = pd.DataFrame(arrays["covariance"], names, names)
        fixed = tuple(content["fixed"])
        return MLEFit(data, content["converged"], params, covariance, content["llf"], fixed)
    return PosteriorFit(
        data,
        **_pick(content, ("converged", "method", "iterations")),
        **_pick(arrays, _POSTERIOR),
        link_functions=Links.from_table(arrays["links"]),
        ess=pd.Series(arrays["ess"], names),
    )


def load_fit(path: PathLike) -> Any:
    """Read a `PosteriorFit` or `MLEFit` that was written by its ``save`` method.

    Links come back as monotone interpolations of their values from -8 to 8 on the internal
    scale, so the file needs none of the code that defined them.
    """
    content, arrays = load_archive(path, KIND, VERSION)
    try:
        return _rebuild(content, arrays)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from error

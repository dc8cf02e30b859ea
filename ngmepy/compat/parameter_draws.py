"""ngme2's functions for draws and paths of the parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from _fieldquake.checks import Seed, flag, whole
from _fieldquake.names import checked_keywords
from ngmepy.compat.tuning import control_opt_batch_ci
from ngmepy.fit.results import FittedModel, check_fit
from ngmepy.fit.selection import BOOKKEEPING, parameter_labels
from ngmepy.model.system import System
from ngmepy.prediction.draws import draw_independent

_DRAWS = 2000  # they give the ends of a 95% interval to 0.06 standard deviations
_MATCHED_AT_ONCE = 500  # the cost of matching grows as the cube of this


def _draws(fit: FittedModel, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return in rows `n` draws of all the unconstrained parameters.

    Fixed effects that the posterior integrates out cost a factorisation for each value of the
    others. So they are drawn at a few values, and each goes to a draw of the others near its own.
    """
    posterior = fit.uncertainty()
    thetas = posterior.draws(n, rng)
    if not posterior.flat_effects:
        return thetas
    runs = draw_independent(System(fit.model), posterior, n, rng, nodes=slice(0))
    order = rng.permutation(n)
    effects = np.hstack([run.beta for run in runs]).T[order]
    drawn_at = np.repeat([run.theta for run in runs], [run.n for run in runs], axis=0)[order]
    at = fit.model.at[fit.model.beta]
    thetas[:, at] = drawn_at[:, at] = 0
    varies = np.ptp(thetas, axis=0) > 0
    scale = np.where(varies, thetas.std(axis=0), np.inf)
    for rows in np.array_split(np.arange(n), -(-n // _MATCHED_AT_ONCE)):
        distances = cdist(thetas[rows] / scale, drawn_at[rows] / scale, "sqeuclidean")
        thetas[rows, at] = effects[rows[linear_sum_assignment(distances)[1]]]
    return thetas


def _table(fit: FittedModel, thetas: np.ndarray, name: str | int, natural: bool) -> pd.DataFrame:
    values = [fit.model.natural(theta) for theta in thetas] if natural else thetas
    return pd.DataFrame(values, columns=fit.model.labels)[parameter_labels(fit, name)]


@checked_keywords
def ngme_sgld_samples(
    ngme: FittedModel,
    name: str | int = "all",
    burnin_iter: object = None,
    thinning: object = None,
    apply_transform: bool = True,
    combine_chains: bool = True,
    *,
    n: int = _DRAWS,
    seed: Seed = None,
) -> pd.DataFrame | list[pd.DataFrame]:
    """Return draws from the posterior of the parameters, which `predict` integrates over.

    Any fit will do, whichever optimiser made it.

    Parameters
    ----------
    ngme : Fit
    name : str or int
        "all", a term, or "general" for the measurement noise and the fixed effects.
    burnin_iter, thinning
        Have no meaning here: the draws are not the path of a chain.
    apply_transform : bool
        False gives the unconstrained parameters.
    combine_chains : bool
        False puts the table in a list.
    n : int
        The number of draws.
    seed : int or Generator, optional
        By default the fit's own, so that the draws of different `name` belong together.

    Returns
    -------
    DataFrame
        ngme2's columns ".chain", ".draw" and ".iter", and one for each parameter.
    """
    fit = check_fit(ngme)
    if not fit.estimated:
        raise ValueError("a model built with estimation=False has no posterior to draw from")
    n = whole(n, "n", 2)
    thetas = _draws(fit, n, np.random.default_rng(fit.seed if seed is None else seed))
    count = np.arange(1, n + 1)
    counters = pd.DataFrame(dict(zip(BOOKKEEPING, (1, count, count), strict=True)))
    table = counters.join(_table(fit, thetas, name, flag(apply_transform, "apply_transform")))
    return table if flag(combine_chains, "combine_chains") else [table]


def compute_ngme_sgld_samples(
    fit: FittedModel,
    *,
    name: str | int = "all",
    apply_transform: bool = True,
    combine_chains: bool = True,
    n: int = _DRAWS,
    seed: Seed = None,
    burnin_iter: object = None,
    thinning: object = None,
    n_gibbs_samples: object = None,
    control_opt: object = None,
    **tuning: Any,
) -> pd.DataFrame | list[pd.DataFrame]:
    """Return `ngme_sgld_samples`, without the run of a sampler that ngme2 needs.

    Parameters
    ----------
    fit : Fit
    name, apply_transform, combine_chains, n, seed
        As for `ngme_sgld_samples`.
    burnin_iter, thinning, n_gibbs_samples, control_opt, **tuning
        Settings of that run, as `control_opt_batch_ci` takes them. They have no meaning here.

    Returns
    -------
    DataFrame
    """
    control_opt_batch_ci(**tuning)  # refuses a misspelt name
    return ngme_sgld_samples(
        fit, name, apply_transform=apply_transform, combine_chains=combine_chains, n=n, seed=seed
    )


@dataclass(frozen=True)
class Trajectories:
    """The path of each parameter by name: a row for each iteration, and one column."""

    trajectories: dict[str, np.ndarray]
    parameter_names: list[str]
    n_iterations: int
    n_chains: int = 1


@checked_keywords
def get_trace_trajectories(
    ngme: FittedModel, name: str | int = "general", apply_transform: bool = True
) -> Trajectories:
    """Return columns of `Fit.trace` in ngme2's form.

    Parameters
    ----------
    ngme : Fit
    name, apply_transform
        As for `ngme_sgld_samples`.

    Returns
    -------
    Trajectories
    """
    fit = check_fit(ngme)
    path = _table(fit, np.array(fit.estimate.trace), name, flag(apply_transform, "apply_transform"))
    return Trajectories({label: path[[label]].to_numpy() for label in path}, list(path), len(path))

"""The effects that a term gives to its nodes, to the levels of a factor, or along a curve."""

import numpy as np
import pandas as pd
from scipy import sparse

from _fieldquake.checks import Seed, flag, number
from _fieldquake.names import checked_keywords
from ngmepy.fit.results import FittedModel, check_fit
from ngmepy.model.latent import Latent
from ngmepy.operators.grouped import grouped
from ngmepy.prediction.predictive import Linear, Predictive
from ngmepy.prediction.summaries import summarise_draws, summarise_mixture

_DRAWS = 500  # they place the limits of a 95% interval to an eighth of a standard deviation
_BURN_IN = 100


def effect_table(
    fit: FittedModel, linear: Linear, alpha: float, conditional: bool, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the columns "mean", "sd", "lower" and "upper", with a row for each of `linear`."""
    law = Predictive(fit.model, fit.uncertainty(conditional), linear, fit.model.observed)
    levels = [alpha / 2, 1 - alpha / 2]
    if law.is_normal:
        found = summarise_mixture(law.mixture(at_mode=conditional), levels)
    else:
        found = summarise_draws(law.draws(_DRAWS, _BURN_IN, rng), levels, keep=False)
    lower, upper = found.quantiles.values()
    return pd.DataFrame({"mean": found.mean, "sd": found.sd, "lower": lower, "upper": upper})


def at_nodes(fit: FittedModel, latent: Latent, nodes: np.ndarray) -> Linear:
    """Return the field of a term at some of its `nodes`."""
    model = fit.model
    first = model.nodes[model.latents.index(latent)].start
    picked = sparse.eye_array(model.nodes[-1].stop, format="csr")[first + nodes]
    return Linear.of_fields(model, picked)


def node_labels(fit: FittedModel, latent: Latent) -> pd.Index:
    """Return the level of each node, with its replicate and its effect if there are several."""
    domain = latent.structure.domain
    parts = {"level": domain.labels}
    if domain.replicate.any():
        is_own = latent.term.replicate is not None
        names = np.array(fit.model.problem.replicates)
        parts = {"replicate": domain.replicate if is_own else names[domain.replicate], **parts}
    operator = latent.term.model
    if isinstance(operator, grouped) and len(operator.effects) > 1:
        parts["effect"] = np.resize(operator.effects, domain.n)
    labels = pd.MultiIndex.from_frame(pd.DataFrame(parts))
    return labels if labels.nlevels > 1 else labels.get_level_values(0)


@checked_keywords
def ranef(
    object: FittedModel,
    name: str | int | None = None,
    alpha: float = 0.05,
    *,
    conditional: bool = False,
    seed: Seed = None,
) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """Return the effect of each level of a term such as ``(1 + x | g)``, or of each region.

    Parameters
    ----------
    object : Fit
    name : str or int, optional
        A term. By default all that have levels or regions, in a dict.
    alpha : float
        One less the level of the intervals.
    conditional : bool
        Take the estimates as the true parameters. The mean and the sd are then lme4's conditional
        modes and their standard deviations.
    seed : int or Generator, optional
        For a model with noise that is not normal.

    Returns
    -------
    DataFrame, or a dict of them
        A row for each level and effect, and the columns "mean", "sd", "lower" and "upper".
    """
    fit = check_fit(object)
    alpha = number(alpha, "alpha", 0, 1)
    conditional = flag(conditional, "conditional")
    rng = np.random.default_rng(seed)
    asked = fit.model.latents if name is None else [fit.latent(name)]
    latents = [latent for latent in asked if latent.structure.domain.labels is not None]
    if not latents:
        subject = "no term has" if name is None else f"the term {asked[0].name!r} has no"
        raise ValueError(f"{subject} levels or regions; use predict(type=) for other terms")
    tables = {}
    for latent in latents:
        linear = at_nodes(fit, latent, np.arange(latent.structure.domain.n))
        table = effect_table(fit, linear, alpha, conditional, rng)
        tables[str(latent.name)] = table.set_axis(node_labels(fit, latent))
    return tables if name is None else tables[str(latents[0].name)]

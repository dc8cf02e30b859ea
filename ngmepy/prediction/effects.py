"""The effects that a term gives to its nodes, to the levels of a factor, or along a curve."""

import numpy as np
import pandas as pd
from scipy import sparse

from _fieldquake.checks import Seed, flag, number
from _fieldquake.names import checked_keywords
from ngmepy.fit.results import FittedModel, check_fit
from ngmepy.model.latent import Latent
from ngmepy.operators import iid
from ngmepy.operators.base import as_operator
from ngmepy.operators.grouped import grouped
from ngmepy.prediction.predictive import Chunks, Linear, Predictive
from ngmepy.prediction.summaries import Prediction, summarise_draws, summarise_mixture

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
    return _table(found)


def shape_table(
    fit: FittedModel,
    A: sparse.csr_array,
    averages: sparse.csr_array,
    alpha: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the `effect_table` of A W less the level of its field, from joint draws.

    A holds the fields one after another, and each row of `averages` @ A W is the level of one.
    """
    n_fields, n = averages.shape
    linear = Linear.of_fields(fit.model, sparse.vstack([averages @ A, A], "csr"))
    law = Predictive(fit.model, fit.uncertainty(False), linear, fit.model.observed)
    field = np.append(np.arange(n_fields), np.arange(n) // (n // n_fields))

    def centred() -> Chunks:
        first = 0
        for means, draws in law.draws(_DRAWS, _BURN_IN, rng):
            if first == 0:
                mean_levels = means[:n_fields]
                levels = draws[:n_fields]
            own = field[first : first + len(means)]
            yield means - mean_levels[own], draws - levels[own]
            first += len(means)

    found = summarise_draws(centred(), [alpha / 2, 1 - alpha / 2], keep=False)
    return _table(found)[n_fields:].reset_index(drop=True)


def _table(found: Prediction) -> pd.DataFrame:
    lower, upper = found.quantiles.values()
    return pd.DataFrame({"mean": found.mean, "sd": found.sd, "lower": lower, "upper": upper})


def at_nodes(fit: FittedModel, latent: Latent, nodes: np.ndarray) -> Linear:
    """Return the field of a term at some of its `nodes`."""
    model = fit.model
    first = model.nodes[model.latents.index(latent)].start
    picked = sparse.eye_array(model.nodes[-1].stop, format="csr")[first + nodes]
    return Linear.of_fields(model, picked)


def has_levels(latent: Latent) -> bool:
    """Return whether a term's nodes, or those of its second factor, are levels or regions."""
    domain = latent.structure.domain
    return (domain.factors[1] if domain.factors else domain).labels is not None


def first_factor(latent: Latent) -> np.ndarray:
    """Return where each node of a product lies in its first factor, as the map has it.

    The nodes of `iid` only count its levels, so a row at each tells which level it is.
    """
    places = latent.structure.domain.loc[:, 0]
    if not isinstance(as_operator(getattr(latent.term.model, "first", "ar1")), iid):
        return places
    rows = np.flatnonzero(np.diff(latent.A.indptr))
    counts, first = np.unique(places[latent.A.indices[latent.A.indptr[rows]]], return_index=True)
    if not np.isin(places, counts).all():  # a mesh gave it levels that no row has
        return places
    return latent.term.maps[0][rows[first]][np.searchsorted(counts, places)]


def node_labels(fit: FittedModel, latent: Latent) -> pd.Index:
    """Return the level of each node, with its replicate, time and effect if it has those."""
    domain = latent.structure.domain
    parts = {"level": domain.labels}
    if domain.factors:
        regions = np.asarray(domain.factors[1].labels)
        parts = {"time": first_factor(latent), "level": np.resize(regions, domain.n)}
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
    latents = [latent for latent in asked if has_levels(latent)]
    if not latents:
        subject = "no term has" if name is None else f"the term {asked[0].name!r} has no"
        raise ValueError(f"{subject} levels or regions; use predict(type=) for other terms")
    tables = {}
    for latent in latents:
        linear = at_nodes(fit, latent, np.arange(latent.structure.domain.n))
        table = effect_table(fit, linear, alpha, conditional, rng)
        tables[str(latent.name)] = table.set_axis(node_labels(fit, latent))
    return tables if name is None else tables[str(latents[0].name)]

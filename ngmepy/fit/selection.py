"""Parameters as ngme2's functions hand them round: groups chosen by `name`, and tables of draws."""

from collections.abc import Iterable

import pandas as pd

from ngmepy.fit.results import FittedModel

BOOKKEEPING = [".chain", ".draw", ".iter"]
"""The columns of a table of draws that are not parameters."""

_GENERAL = "general", "data", "noise"


def parameter_labels(fit: FittedModel, name: str | int) -> list[str]:
    """Return labels of `fit.params` in ngme2's order: terms, measurement noise, fixed effects.

    `name` is "all"; a term; or "general", "data" or "noise" for all that belongs to no term.
    """
    labels = list(fit.params.index)
    effects = labels[: len(fit.feff)]
    others = labels[len(fit.feff) :]

    def of_term(which: str | int) -> list[str]:
        latent = fit.latent(which)
        own = {f"{latent.name}.{each}" for block in latent.blocks for each in block.names}
        return [label for label in others if label in own]

    is_term = name in [latent.name for latent in fit.model.latents]
    if is_term or name not in ("all", *_GENERAL):
        return of_term(name)
    in_terms = [label for k in range(len(fit.model.latents)) for label in of_term(k)]
    general = [label for label in others if label not in in_terms] + effects
    return in_terms + general if name == "all" else general


def one_table(samples: pd.DataFrame | Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return draws that may be given as one table for each chain."""
    tables = list(samples) if isinstance(samples, list | tuple) else [samples]
    if not tables or not all(isinstance(table, pd.DataFrame) for table in tables):
        raise TypeError("expected a table of draws, as from ngme_sgld_samples(), or a list of them")
    return pd.concat(tables, ignore_index=True)

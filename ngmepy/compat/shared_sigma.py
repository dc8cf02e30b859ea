"""ngme2's ``shared_sigma``: y = sigma (X beta + A W + noise of unit scale)."""

import numpy as np

from _fieldquake.warning import warn
from ngmepy.errors import NgmeWarning
from ngmepy.model.model import Model
from ngmepy.parameters import Block


def check_shared_sigma(model: Model, estimated: bool) -> None:
    """Allow a shared sigma where it only changes the units of the other parameters.

    Multiplying sigma's geometric mean into beta and the latent noises leaves the maximum and the
    predictions as they are. That fails if one of them is known in sigma's units.
    """
    if not getattr(model.problem.family, "shared_sigma", False):
        return
    obstacle = _obstacle(model) if estimated else "estimation=False keeps all the parameters"
    if obstacle:
        raise ValueError(
            f"shared_sigma is available only where it is a change of units, and here {obstacle}"
        )
    unit = "noise.sigma"
    if model.measurement.has_gain:
        unit = 'the geometric mean of sigma. The mean of y is predict(type="expected")'
    warn(
        "with shared_sigma the estimates are still in the units of the response; for ngme2's, "
        f"divide the fixed effects, each mu and the terms' scales by {unit}",
        NgmeWarning,
    )


def _obstacle(model: Model) -> str | None:
    sigma = model.measurement.blocks["sigma"]
    if model.measurement.has_gain and model.measurement.pairs.size:
        return "it varies between rows whose errors are correlated"
    if model.problem.offset.any() or any(term.fix_W for term in model.problem.terms):
        return "an offset or a known field would be multiplied by it"
    for block in model.blocks:
        has_units = block is model.beta or _has_units(block)
        if has_units and block is not sigma and _is_informed(block):
            return f"{', '.join(model.labels[model.at[block]])} is held or has a prior"
    return None


def _has_units(block: Block) -> bool:
    return bool(np.any(block.shift) or np.any(block.power))


def _is_informed(block: Block) -> bool:
    is_held_by_user = block.given and not (block.free.all() or block.hidden or block.unidentified)
    return is_held_by_user or bool(block.priors)

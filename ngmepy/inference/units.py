"""The size of a large step in each parameter, in the units of the data."""

import numpy as np
from scipy import sparse

from ngmepy.model.model import Model
from ngmepy.parameters import Block, standardiser

FEW_ROWS = 5
"""A smaller group says too little about its own spread."""


def least_squares(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the given or the least-squares fixed effects, and the residuals in observed rows."""
    problem = model.problem
    y = (model.linear_y - problem.offset)[model.observed]
    beta = model.beta.value if model.beta.given else model.least_squares(y)
    return beta, model.without_levels(y - (problem.X @ beta)[model.observed])


def rms(values: np.ndarray) -> float:
    """Return the root mean square, or 0 if there are no values."""
    return float(np.sqrt(np.mean(values**2))) if values.size else 0.0


def row_groups(model: Model) -> np.ndarray | None:
    """Return the group of every row, as given to `ngme` or else to a term."""
    given = [model.problem.group, *(term.group for term in model.problem.terms)]
    return next((labels for labels in given if labels is not None), None)


def group_spreads(model: Model, residuals: np.ndarray) -> np.ndarray:
    """Return for each observed row the size of the residuals in its group, which has its units."""
    overall = rms(residuals) or 1.0
    groups = row_groups(model)
    if groups is None:
        return np.full(len(residuals), overall)
    _, codes, counts = np.unique(groups[model.observed], return_inverse=True, return_counts=True)
    spreads = np.sqrt(np.bincount(codes, residuals**2) / counts)
    return np.where((counts >= FEW_ROWS) & (spreads > 0), spreads, overall)[codes]


def _row_units(model: Model, block: Block, theta: np.ndarray) -> np.ndarray | float:
    """Return a large step in B theta, for each row of the basis or for all."""
    if block is model.beta:
        return group_spreads(model, least_squares(model)[1])
    if block.role != "mu":
        return block.unit
    # The mu whose part of the noise, at a shape of 1, is as large as that of sigma.
    rows = next(rows for rows in model.noises if rows.blocks.get("mu") is block)
    units = rows.value("sigma", model.values(theta)) / np.sqrt(np.median(rows.h))
    return float(np.median(units)) if block.basis is None else units


def _sigma_ratio(model: Model, block: Block, theta: np.ndarray) -> float:
    """Return sigma_2 / sigma_1 in the term that `block` belongs to; 1 if it has one noise."""
    latent = next(latent for latent in model.latents if block in latent.blocks)
    values = model.values(theta)
    sigmas = [np.median(rows.value("sigma", values)) for rows in latent.noises]
    return float(sigmas[-1] / sigmas[0])


def large_steps(model: Model, block: Block, theta: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Return in columns a large step from `theta`, for each `free` parameter of `block`.

    With a basis, the steps change B theta in orthogonal directions.
    """
    units = _row_units(model, block, theta)
    steps = np.eye(len(block))[:, free]
    if block.basis is not None:
        name = f"the basis columns of {model.labels[model.at[block].start]}"
        basis = sparse.csr_array(block.basis).toarray() if block is model.beta else block.basis
        scaled = basis[:, free] / np.reshape(units, (-1, 1))
        return steps @ np.linalg.inv(standardiser(scaled, name))
    if np.any(block.shift) and np.any(block.power):  # some entries give the scale of the others
        shift = np.broadcast_to(block.shift, len(block))
        log_scale = theta[model.at[block]] @ shift / (shift @ shift)
        units = units * np.exp(log_scale * block.power)
    if np.any(block.ratio_power):
        units = units * _sigma_ratio(model, block, theta) ** block.ratio_power
    if block.role == "dependence":  # it carries noise 1 into field 2, which may be much smaller
        units = min(_sigma_ratio(model, block, theta), 1.0)
    return np.reshape(units, (-1, 1)) * steps

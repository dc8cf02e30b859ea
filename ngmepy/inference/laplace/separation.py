"""Finding effects whose likelihood rises without end.

That happens if some change in beta lowers eta only where y is at its least, and raises it only
where y is at its most (Albert and Anderson 1984, Biometrika 71). A level of a factor with only
zeros is the common case. A mode predicts such rows exactly, which points them out, and a linear
programme then decides.
"""

import numpy as np
import scipy  # its parts load on first use
from scipy import sparse

from _fieldquake.text import listing, name_rows
from ngmepy.inference.laplace.likelihood import Laplace
from ngmepy.inference.laplace.mode import CONVERGED
from ngmepy.inference.standardised import Estimate, entries
from ngmepy.linalg.rank import column_lengths, dependent_columns
from ngmepy.model.design import Design
from ngmepy.model.system import System
from ngmepy.parameters.priors import prior_none

_EXACTLY = 100 * CONVERGED  # the pulls of rows that run away add up to the Newton decrement
_SURE = 3.0  # log odds of 95%; the least effect of its own can tip a row that stands at 50%
_MOVED = 0.5  # the programme moves each row that it can by 1, and the others by 0
_NEGLIGIBLE = 1e-6  # of the largest part of a change; just above the programme's tolerance


class SeparationError(ValueError):
    """The likelihood has no maximum, as some effects predict the response in `rows` exactly."""

    rows: np.ndarray


def check_separation(laplace: Laplace, theta: np.ndarray) -> None:
    """Raise a `SeparationError` if a free effect with no prior has an infinite estimate."""
    system = laplace.system
    assert system.response is not None
    edge = system.response.family.edge(system.response.y)
    block = system.model.beta
    flat = block.free | (system.model.aliased & (not system.model.problem.fix_beta))
    for k, prior in enumerate(block.priors):
        flat[k] &= prior is None or isinstance(prior, prior_none)
    if not edge.any() or not (flat.any() or system.levels):
        return
    suspects = edge != 0
    try:
        pull = laplace.mode(theta, profile=bool(flat.any())).pull[system.data]
        suspects &= np.abs(pull) < _EXACTLY
    except np.linalg.LinAlgError:
        pass  # separation can be the cause, so every row at an edge stays suspect
    if suspects.any():
        _refuse_any(system, np.flatnonzero(flat), edge * suspects)


def with_separating_terms(laplace: Laplace, found: Estimate) -> Estimate:
    """Return `found`, marked as not converged if its latent terms sort all the 0s from the 1s.

    The likelihood then rises as they grow, and only the error of the approximation stops them.
    """
    model = laplace.system.model
    response = laplace.system.response
    assert response is not None
    edge = response.family.edge(response.y)
    blocks = [block for latent in model.latents for block in latent.blocks if block.free.any()]
    if not (edge.all() and blocks) or any(block.priors for block in blocks):
        return found
    log_odds = edge * response.family.link_function.scale(laplace.mode(found.theta).eta)
    if log_odds.min() <= 0 or np.median(log_odds) < _SURE:
        return found
    names = listing([repr(latent.name) for latent in model.latents])
    note = (
        f"separation: with {names}, the model predicts every response correctly, so the size of "
        "these terms has no finite estimate. Give their sigma a prior"
    )
    concerned = entries(model, lambda block: block in blocks)
    return found._replace(unsettled=found.unsettled | concerned, notes=(*found.notes, note))


def _refuse_any(system: System, columns: np.ndarray, edge: np.ndarray) -> None:
    """Raise the error if these `columns` and the free levels can move rows towards their `edge`."""
    levels = None if system.levels is None else system.levels.columns
    design = Design(system.X[:, columns], levels)
    parts = [sparse.csr_array(design.basis), design.X[:, design.sparse_columns]]
    together = sparse.hstack(parts if levels is None else [*parts, levels], format="csr")
    lengths = column_lengths(together)
    moved, change = _runaway(together @ sparse.diags_array(1 / lengths), edge)
    if not moved.any():
        return
    change /= lengths
    n_dense = design.basis.shape[1]
    n_effects = n_dense + len(design.sparse_columns)
    beta = design.to_beta @ change[:n_dense]
    beta[design.sparse_columns] = change[n_dense:n_effects]
    sizes = np.abs(beta) * column_lengths(design.X)
    least = _NEGLIGIBLE * np.linalg.norm(together @ change)
    names = [system.model.problem.columns[k] for k in columns[sizes > least]]
    if (np.abs(change * lengths)[n_effects:] > least).any():
        names.append("the free level or slope of a walk")
    values = " or ".join(f"{value:g}" for value in np.unique(edge[moved].clip(0)))
    rows = system.observed[moved]
    error = SeparationError(
        f"separation: {listing(names)} can predict the response of {values} in {name_rows(rows)} "
        "exactly, so the estimate is infinite. Merge or drop the level, make it a random effect, "
        "or give prior_beta=prior_normal(0, 2.5)"
    )
    error.rows = rows
    raise error


def _runaway(X: sparse.csr_array, edge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the most rows that X can move towards their `edge` and no other way, and how."""
    p = X.shape[1]
    moved = np.zeros(len(edge), bool)
    still = X[edge == 0]
    if not dependent_columns(still).any():
        return moved, np.zeros(p)
    at = np.flatnonzero(edge)
    towards = sparse.diags_array(1.0 * edge[at]) @ X[at]
    # The unknowns are the change and then each row's movement, which counts up to 1.
    solution = scipy.optimize.linprog(
        c=np.append(np.zeros(p), -np.ones(len(at))),
        A_ub=sparse.hstack([-towards, sparse.eye_array(len(at))]),
        b_ub=np.zeros(len(at)),
        A_eq=sparse.hstack([still.T @ still, sparse.csr_array((p, len(at)))]),
        b_eq=np.zeros(p),
        bounds=[(None, None)] * p + [(0, 1)] * len(at),
    )
    if not solution.success:
        return moved, np.zeros(p)
    moved[at] = solution.x[p:] > _MOVED
    return moved, solution.x[:p]

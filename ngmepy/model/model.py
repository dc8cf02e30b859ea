"""A whole model: its terms, its measurement noise and its vector of parameters."""

from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ngmepy.model.design import Design
from ngmepy.model.latent import Latent
from ngmepy.model.layout import lay_out
from ngmepy.model.levels import FreeLevels, level_spreads
from ngmepy.model.measurement import Measurement
from ngmepy.model.problem import Problem
from ngmepy.model.rows import NoiseRows, Values
from ngmepy.noise.families import noise_normal
from ngmepy.operators.matrices import Matrix, constant, eye, place
from ngmepy.parameters import Block, LogDensity, differentiate, natural, spans
from ngmepy.parameters.priors import attach, log_prior
from ngmepy.responses import Response, ResponseRows


class Model:
    """A `Problem` laid out on its nodes.

    The unknowns x are those of each term in turn, and then the free levels of any walks.

    Attributes
    ----------
    latents : list of Latent
    measurement : Measurement
        On all the rows of the data, observed or not. Beside a `response` it only holds a place,
        with a hidden sigma of 1, so that the rows of the data give eta itself.
    response : ResponseRows or None
        The law of y given eta, unless y is eta plus noise.
    linear_y : ndarray
        y, or a fixed stand-in for it on the scale of eta.
    beta : Block
    blocks : list of Block
        The fixed effects, each term's parameters, then those of the noise and the response.
    at : dict
        Where each block lies in theta.
    labels : list of str
        The name of each entry of theta.
    observed : ndarray
        The rows with a response.
    aliased : ndarray of bool
        The fixed effects that the free level or slope of a walk can stand in for. The likelihood
        does not depend on them, so they are held.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.latents = lay_out(problem)
        self.measurement = _measurement(problem)
        self.response: ResponseRows | None = None
        self.linear_y = problem.y
        if isinstance(problem.family, Response):
            self.response = ResponseRows.of(
                problem.family, problem.y, problem.trials, problem.weights
            )
            self.linear_y = self.response.linear_y
        self.observed = np.flatnonzero(~np.isnan(problem.y))
        self._X = problem.X[self.observed]
        self.aliased = np.zeros(len(problem.columns), bool)
        if self.n_levels:
            self.aliased = self.observed_design.aliased & ~self.plain_design.aliased
        self.beta = self._fixed_effects()

        owned = [("", self.beta)]
        for latent in self.latents:
            owned += [(f"{latent.name}.", block) for block in latent.blocks]
        owned += [("noise.", block) for block in self.measurement.blocks.values()]
        if self.response:
            owned += [("family.", block) for block in self.response.blocks.values()]
        self.blocks = [block for _, block in owned]
        self.at = dict(zip(self.blocks, spans(self.blocks), strict=True))
        self.labels = [prefix + name for prefix, block in owned for name in block.names]

    def __reduce__(self) -> tuple[type, tuple[Problem]]:
        return Model, (self.problem,)

    def _fixed_effects(self) -> Block:
        problem = self.problem
        block = Block(
            problem.columns,
            np.zeros(len(problem.columns)) if problem.beta is None else problem.beta,
            given=problem.beta is not None,
            fixed=problem.fix_beta,
            basis=self._X,
            reach=np.inf,
            role="beta",
        )
        attach(problem.prior_beta, [block], "beta")
        if self.aliased.any() and not problem.fix_beta:
            block.fixed = self.aliased.copy()
            with_prior = [k for k, prior in enumerate(block.priors) if prior is not None]
            block.fixed[with_prior] = False
        return block

    def free_levels(self, rows: np.ndarray) -> FreeLevels:
        """Return the priors of the walks' levels, given the response in `rows`."""
        return FreeLevels(self.latents, rows, self._level_spreads)

    @cached_property
    def _level_spreads(self) -> np.ndarray:
        y = (self.linear_y - self.problem.offset)[self.observed]
        return level_spreads(self.latents, self.observed, y)

    @cached_property
    def observed_levels(self) -> FreeLevels:
        """The priors of the walks' levels, given every response."""
        return self.free_levels(self.observed)

    @cached_property
    def plain_design(self) -> Design:
        """X in the observed rows. It lacks full rank only in a fold of a cross-validation."""
        return Design(self._X)

    @cached_property
    def observed_design(self) -> Design:
        """X in the observed rows, beside the free levels."""
        return Design(self._X, self.observed_levels.columns) if self.n_levels else self.plain_design

    def least_squares(self, y: np.ndarray) -> np.ndarray:
        """Return the ordinary least-squares fixed effects for `y`, given in the observed rows."""
        return self.plain_design.least_squares(y)

    def without_levels(self, residuals: np.ndarray) -> np.ndarray:
        """Return the `residuals` of the observed rows, less what the free levels can explain."""
        return self.observed_design.residuals(residuals) if self.n_levels else residuals

    @property
    def noises(self) -> list[NoiseRows]:
        """The noises of all terms, then the measurement noise."""
        return [*(rows for each in self.latents for rows in each.noises), self.measurement]

    @property
    def gaussian(self) -> bool:
        """Whether the data are jointly normal."""
        return self.response is None and self.normal_fields and self.measurement.law is None

    @property
    def normal_fields(self) -> bool:
        """Whether every latent term is normal."""
        return all(rows.law is None for latent in self.latents for rows in latent.noises)

    @property
    def has_simple_residuals(self) -> bool:
        """Whether the model is Gaussian, with independent measurement errors of mean 0."""
        return self.gaussian and not (self.measurement.pairs.size or self.measurement.noise.fix_V)

    def named_noises(self) -> dict[str, NoiseRows]:
        """Return `noises` by the prefix of their parameters' labels."""
        named: dict[str, NoiseRows] = {}
        for latent in self.latents:
            if len(latent.noises) == 1:
                named[str(latent.name)] = latent.noises[0]
                continue
            for field, rows in zip(latent.structure.field_names, latent.noises, strict=True):
                named[f"{latent.name}.{field}"] = rows
        named["noise"] = self.measurement
        return named

    def values(self, theta: np.ndarray) -> Values:
        """Return `theta` split by block."""
        return {block: theta[at] for block, at in self.at.items()}

    def with_ties(self, theta: np.ndarray) -> np.ndarray:
        """Return `theta` with each tied block at the values of its leader."""
        theta = theta.copy()
        for block, at in self.at.items():
            if block.tie:
                theta[at] = theta[self.at[block.tie]]
        return theta

    def natural(self, theta: np.ndarray) -> np.ndarray:
        """Return the parameters on the natural scale."""
        return natural(self.blocks, theta)

    def operator_span(self, latent: Latent) -> slice:
        """Return where the parameters of a term's operator lie in theta."""
        first = self.at[latent.blocks[0]].start
        return slice(first, first + sum(map(len, latent.structure.blocks)))

    def log_prior(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log prior and its gradient. A tied parameter counts once."""
        total = 0.0
        gradient = np.zeros(len(theta))
        for block, at in self.at.items():
            if block.priors and not block.tie:
                value, gradient[at] = _log_prior(block, theta[at])
                total += float(value)
        return total, gradient

    def design(self, rows: np.ndarray, only: list[Latent] | None = None) -> sparse.csr_array:
        """Return the A of all terms side by side on `rows`, with zeros for those not in `only`."""
        parts = [sparse.csr_array((len(rows), 0))]
        for latent in self.latents:
            if only is None or latent in only:
                parts.append(latent.A[rows])
            else:
                parts.append(sparse.csr_array((len(rows), latent.A.shape[1])))
        return sparse.hstack(parts, format="csr")

    @cached_property
    def columns(self) -> list[slice]:
        """Where each term lies in x."""
        return spans([range(each.structure.K.shape[1]) for each in self.latents])

    @cached_property
    def rows(self) -> list[slice]:
        """Where each term lies among the rows of the standard form."""
        return spans([each.structure.h for each in self.latents])

    @cached_property
    def n_rows(self) -> int:
        """The number of rows of the operators and the levels, which is at least `size`."""
        return sum(len(each.structure.h) for each in self.latents) + self.n_levels

    @cached_property
    def level_columns(self) -> list[slice]:
        """Where the free levels of each term lie in x."""
        levels = [range(each.free.shape[1]) for each in self.latents]
        return spans([range(self.size - self.n_levels), *levels])[1:]

    @cached_property
    def n_levels(self) -> int:
        """The number of free levels and slopes."""
        return sum(each.free.shape[1] for each in self.latents)

    @cached_property
    def size(self) -> int:
        """The length of x."""
        return sum(each.structure.K.shape[1] for each in self.latents) + self.n_levels

    @cached_property
    def nodes(self) -> list[slice]:
        """Where each term lies in the stacked W."""
        return spans([each.structure.domain.loc for each in self.latents])

    @property
    def has_lift(self) -> bool:
        """Whether W is anything but the first entries of x."""
        return any(each.structure.Z is not None for each in self.latents)

    @cached_property
    def Z(self) -> Matrix | None:
        """The matrix from x to the stacked W, unless it is the identity."""
        if not (self.has_lift or self.n_levels):
            return None
        parts = []
        for k, latent in enumerate(self.latents):
            first_node = self.nodes[k].start
            own = latent.structure.Z or eye(latent.structure.K.shape[1])
            parts.append((first_node, self.columns[k].start, own.using(self.operator_span(latent))))
            if latent.structure.Z is not None:  # otherwise the levels act through `Latent.K`
                parts.append((first_node, self.level_columns[k].start, constant(latent.free)))
        return place(parts, (self.nodes[-1].stop, self.size))


def _log_prior(block: Block, theta: np.ndarray) -> tuple[np.ndarray | float, np.ndarray]:
    """Return the log prior of one block and its gradient, in linear time for the fixed effects."""
    first = block.priors[0]
    if block.role != "beta" or (first and first.target == "field"):
        return differentiate(partial(log_prior, block), theta)
    total = 0.0
    gradient = np.zeros(len(theta))
    for prior in filter(None, dict.fromkeys(block.priors)):
        own = np.array([each is prior for each in block.priors])
        # Each value has a density of its own, so moving them all at once gives every slope.
        values, slopes = differentiate(partial(_shifted, prior, theta[own]), np.zeros(1))
        total += values.sum()
        gradient[own] = slopes[0]
    return total, gradient


def _shifted(prior: LogDensity, theta: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return prior.log_density(theta + shift)


def _measurement(problem: Problem) -> Measurement:
    replicate = problem.replicate[: problem.n_fitted]
    if not isinstance(problem.family, Response):
        return Measurement.on(problem.family, replicate)
    placeholder = Measurement.on(noise_normal(fix_theta_sigma=True), replicate)
    placeholder.blocks["sigma"].hidden = True
    return placeholder

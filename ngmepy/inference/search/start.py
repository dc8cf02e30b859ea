"""Starting values from the data, in the data's own units."""

from collections.abc import Collection

import numpy as np

from ngmepy.inference.bivariate import noise_mixings
from ngmepy.inference.standardised import entries, fixed_entries
from ngmepy.inference.units import group_spreads, least_squares, rms
from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.parameters import Block, stack

LEVELS = ROUGH, MIDDLE, SMOOTH = range(3)
"""The positions in `Block.guesses`."""

NOISE_SHARES = (0.15, 0.3, 0.5)
"""The share of the variance left to measurement noise at each level: smooth fields leave more."""

_ABSENT = 1e-12  # a term with this share of the variance has no effect on the likelihood
_NEUTRAL_ROLES = ("angle", "dependence", "mu", "ma", "rho")  # 0 suits these in any units
_ROUNDING = 1e-12  # residuals on the scale of a link that are no larger are 0
_NODES_DRAWN = 800  # in all, to learn a term's variance to within a factor of about 2
_FEWEST_DRAWS = 4  # of a term with many nodes
_MOST_DRAWS = 40  # of one with few

Part = Latent | None
"""A source of variance: a latent term, or None for the measurement noise."""


def as_given(model: Model) -> np.ndarray:
    """Return the parameters as they were specified, with least-squares fixed effects."""
    return np.append(least_squares(model)[0], stack(model.blocks[1:]))


def has_users_start(model: Model) -> bool:
    """Return whether the user gave a value to any free parameter but the fixed effects."""
    return any(block.given and block.free.any() for block in model.blocks[1:])


def shape_entries(model: Model) -> np.ndarray:
    """Return a mask over theta of the parameters that the Gaussian limit does not estimate."""
    return entries(model, lambda block: block.role in ("mu", "nu", "sigma_normal"))


def blocks_of(model: Model, part: Part) -> list[Block]:
    """Return the parameters of a term or of the measurement noise."""
    return list(model.measurement.blocks.values()) if part is None else part.blocks


def _sets_scale(block: Block) -> bool:
    return bool(np.any(block.shift) and block.free.all())


def has_free_scale(model: Model, part: Part) -> bool:
    """Return whether a fit can make a term, or the measurement noise, larger and smaller."""
    return any(_sets_scale(block) for block in blocks_of(model, part))


def scaled(model: Model, theta: np.ndarray, part: Part, factor: float) -> np.ndarray:
    """Return `theta` with the standard deviation of one part multiplied by `factor`."""
    theta = theta.copy()
    for block in blocks_of(model, part):
        if _sets_scale(block):
            at = model.at[block]
            theta[at] = (
                theta[at] * factor**block.power + block.constant(np.log(factor)) * block.shift
            )
    return theta


class Guesses:
    """Makes starts, in which each part has a shape and a share of the residuals' variance.

    Parameters
    ----------
    model : Model
    keep_given : bool
        Keep the values that the user gave. Fixed parameters are always kept.
    """

    def __init__(self, model: Model, keep_given: bool = False) -> None:
        self.model = model
        self._keep_given = keep_given
        beta, self.residuals = least_squares(model)
        if model.response and rms(self.residuals) < _ROUNDING:  # as equal counts leave them
            self.residuals = np.ones(len(self.residuals))
        self._base = np.append(beta, stack(model.blocks[1:]))
        self._factors: dict[tuple[Latent, bytes], dict[int | None, float]] = {}
        for block in model.blocks[1:]:
            neutral = block.role in _NEUTRAL_ROLES and not len(block.guesses)
            if neutral or _sets_scale(block):
                self._set(self._base, block, np.zeros(len(block)))
            if block.spare and not keep_given:
                self._base[model.at[block]] = 0
        for rows in model.noises:
            if rows.law:
                h = np.median(rows.h) if rows.additive else 1.0
                nu = rows.blocks["nu"]
                self._set(self._base, nu, nu.constant(np.log(rows.law.first_shape / h)))

    def _set(self, theta: np.ndarray, block: Block, values: np.ndarray) -> None:
        """Put `values` into the free entries of `block` and its twins, unless the user's stay."""
        if block.tie or (self._keep_given and block.given):
            return
        for each in self.model.blocks:
            if block in (each, each.tie):
                at = self.model.at[each]
                theta[at] = np.where(block.free, values, theta[at])

    def shape(
        self, latent: Latent, level: int, instead: dict[Block, np.ndarray] | None = None
    ) -> np.ndarray:
        """Return the parameters of a term's operator at a level, with some others `instead`."""
        theta = self._base.copy()
        for block in latent.structure.blocks:
            if instead and block in instead:
                self._set(theta, block, instead[block])
            elif len(block.guesses):
                self._set(theta, block, block.guesses[min(level, len(block.guesses) - 1)])
        return theta[self.model.operator_span(latent)]

    def shapes(self, latent: Latent) -> list[np.ndarray]:
        """Return the distinct `shape`s of a term: each level, then each alternative."""
        shapes = [self.shape(latent, level) for level in LEVELS]
        for block in latent.structure.blocks:
            shapes += [self.shape(latent, MIDDLE, {block: other}) for other in block.alternatives]
        return list({shape.tobytes(): shape for shape in shapes}.values())

    def _field_factors(self, latent: Latent, shape: np.ndarray) -> dict[int | None, float]:
        """Return, by field, how far the residuals exceed the term when its noise has variance h."""
        key = latent, shape.tobytes()
        if key in self._factors:
            return self._factors[key]
        structure = latent.structure
        h = structure.h_at(shape)
        draws = _FEWEST_DRAWS if _FEWEST_DRAWS * len(h) > _NODES_DRAWN else _MOST_DRAWS
        noise = np.sqrt(h)[:, None] * np.random.default_rng(0).standard_normal((len(h), draws))
        A = latent.A[self.model.observed]
        try:
            field = A @ structure.lift(shape, structure.solve(shape, noise))
        except RuntimeError as error:  # how SciPy's sparse LU reports a singular matrix
            raise np.linalg.LinAlgError from error
        reached = abs(A).sum(axis=1) > 0
        rows: dict[int | None, np.ndarray] = {None: reached}
        for k, name in enumerate(structure.field_names):
            rows[k] = reached & (np.asarray(latent.term.group)[self.model.observed] == name)
        sds = np.sqrt(np.einsum("ij,ij->i", field, field) / draws)
        factors: dict[int | None, float] = {None: rms(self.residuals)}
        for which, mask in rows.items():
            if rms(sds[mask]) and rms(self.residuals[mask]):
                factors[which] = rms(self.residuals[mask]) / rms(sds[mask])
        self._factors[key] = factors
        return factors

    def with_term(
        self, theta: np.ndarray, latent: Latent, shape: np.ndarray, share: float
    ) -> np.ndarray:
        """Return `theta` with a term given a shape and a share of the residuals' variance."""
        model = self.model
        theta = theta.copy()
        for block in latent.blocks:
            theta[model.at[block]] = self._base[model.at[block]]
        theta[model.operator_span(latent)] = shape
        theta = model.with_ties(theta)
        factors = self._field_factors(latent, theta[model.operator_span(latent)])
        spare = self._spare_scales(latent, theta)
        for block in spare or filter(_sets_scale, latent.blocks):
            factor = np.sqrt(share) * factors.get(block.field, factors[None])
            values = block.constant(np.log(factor)) * block.shift
            if spare:
                theta[model.at[block]] = values
            else:
                self._set(theta, block, values)
        return theta

    def _spare_scales(self, latent: Latent, theta: np.ndarray) -> list[Block]:
        """Return c1 and c2 if they must size a term's fields, as a held angle mixes the sigmas."""
        for mixing in noise_mixings(self.model):
            turned = mixing.angle in latent.blocks and theta[mixing.angle_at] != 0
            if turned and not self._keep_given and mixing.is_free(theta, fixed_entries(self.model)):
                return mixing.scales
        return []

    def with_noise(self, theta: np.ndarray, share: float) -> np.ndarray:
        """Return `theta` with the measurement noise given a share of the residuals' variance."""
        theta = theta.copy()
        if self.model.response:
            response = self.model.response.take(self.model.observed)
            variance = share * (rms(self.residuals) * response.typical_slope()) ** 2
            for name, value in response.family.guess(response.y, variance).items():
                self._set(theta, response.blocks[name], np.array([value]))
            return theta
        levels = np.log(np.sqrt(share) * group_spreads(self.model, self.residuals))
        for block in filter(_sets_scale, blocks_of(self.model, None)):
            if block.basis is None:
                self._set(theta, block, levels.mean(keepdims=True))
            else:
                self._set(
                    theta, block, np.linalg.lstsq(block.basis[self.model.observed], levels)[0]
                )
        return theta

    def start(self, shapes: dict[Latent, np.ndarray], noise_share: float) -> np.ndarray:
        """Return the start with equal variances for the terms in `shapes`, and none for others."""
        theta = self.with_noise(self._base, noise_share if shapes else 1.0)
        for latent in self.model.latents:
            if latent in shapes:
                share = (1 - noise_share) / len(shapes)
                theta = self.with_term(theta, latent, shapes[latent], share)
            else:
                theta = self.with_term(theta, latent, self.shape(latent, ROUGH), _ABSENT)
        return theta

    def at_level(self, level: int, present: Collection[Latent] | None = None) -> np.ndarray:
        """Return the start with every term, or those `present`, at one of the `LEVELS`."""
        latents = self.model.latents if present is None else present
        shapes = {latent: self.shape(latent, level) for latent in latents}
        return self.start(shapes, NOISE_SHARES[level])

    def detached(self, latent: Latent) -> list[np.ndarray]:
        """Return the starts of a term on its own that no climb from the `LEVELS` can reach."""
        return [
            self.start({latent: self.shape(latent, MIDDLE, {block: values})}, NOISE_SHARES[MIDDLE])
            for block in latent.structure.blocks
            for values in block.detached
        ]

    def typical(self) -> np.ndarray:
        """Return the start that is neither rough nor smooth."""
        return self.at_level(MIDDLE)

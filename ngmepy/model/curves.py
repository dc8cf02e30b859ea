"""The whole effect of each smooth, which is partly in X and partly a latent term."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.operators.smooth import smooth


@dataclass(frozen=True)
class Curve:
    """An ``s()``, or its curve for one level of ``by``. A numeric ``by`` multiplies it."""

    model: Model
    latent: Latent
    operator: smooth

    @property
    def name(self) -> str:
        """That of the term, such as "s(x)" or "s(x):sexF"."""
        return str(self.latent.name)

    @property
    def variables(self) -> list[str]:
        """The covariates."""
        return self.operator.variables

    @property
    def points(self) -> np.ndarray:
        """The covariates in the fitted rows that the curve applies to, of shape (n, d)."""
        term = self.latent.term
        rows = self.model.observed
        if term.by is not None:
            rows = rows[term.by[rows] != 0]
        return term.map[rows].reshape(len(rows), -1)

    @property
    def columns(self) -> np.ndarray:
        """The positions in X of its unpenalised part."""
        names = self.model.problem.columns
        return np.array([names.index(name) for name in self.operator.columns if name], int)

    def design(self, points: np.ndarray) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return X and A such that the curve at `points` is X beta + A W, for the stacked W."""
        model = self.model
        basis = self.operator.basis
        fixed, random = np.split(basis(np.asarray(points, float)), [basis.n_fixed], axis=1)
        is_in_X = [name is not None for name in self.operator.columns]
        to_effects = sparse.eye_array(len(model.problem.columns), format="csr")[self.columns]
        nodes = model.nodes[model.latents.index(self.latent)]
        to_nodes = sparse.eye_array(random.shape[1], model.nodes[-1].stop, k=nodes.start)
        return sparse.csr_array(fixed[:, is_in_X]) @ to_effects, sparse.csr_array(random) @ to_nodes


def curves(model: Model) -> list[Curve]:
    """Return the model's smooths, in the order of its terms."""
    operators = ((latent, latent.term.model) for latent in model.latents)
    return [Curve(model, latent, each) for latent, each in operators if isinstance(each, smooth)]

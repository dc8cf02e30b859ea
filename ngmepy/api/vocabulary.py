"""The names of ngmepy that a formula can use.

A formula may come from someone else, so this is a list of what is allowed. Everything in
`CONSTRUCTORS` builds a part of a model from its arguments alone: none reads or writes a file,
fits a model, draws random numbers or looks at the caller's variables.
"""

from ngmepy import operators
from ngmepy.compat.helpers import ngme_ts_make_A
from ngmepy.inference.control import control_f
from ngmepy.mesh import (
    Mesh1D,
    Mesh2D,
    fm_basis,
    fm_fem,
    fm_mesh_1d,
    fm_mesh_2d,
    fm_nonconvex_hull,
    fm_segm,
)
from ngmepy.model.correlation_index import compute_index_corr_from_map
from ngmepy.noise import families
from ngmepy.parameters import priors

_OPERATORS = {
    name: kind for name, kind in operators.model_types().items() if name in operators.__all__
}
_BY_OWN_NAME = (
    *(families.ngme_noise, families.noise_normal, families.noise_nig, families.noise_gal),
    *(families.noise_normal_nig, families.noise_t, families.noise_skew_t),
    *(priors.priors, priors.ngme_prior, priors.prior_none, priors.prior_normal),
    *(priors.prior_pc_sd, priors.prior_half_cauchy, priors.prior_inv_exponential),
    priors.prior_pc_nu,
    *(Mesh1D, Mesh2D, fm_mesh_1d, fm_mesh_2d, fm_nonconvex_hull, fm_segm, fm_basis, fm_fem),
    *(compute_index_corr_from_map, ngme_ts_make_A, control_f),
)

CONSTRUCTORS: dict[str, object] = {
    **_OPERATORS,
    **{constructor.__name__: constructor for constructor in _BY_OWN_NAME},
    "prior_inv_exp": priors.prior_inv_exp,
}

from .correlation_index import compute_index_corr_from_map as compute_index_corr_from_map
from .fitting import ngme as ngme
from .terms import f as f
from .mesh import Mesh2D as Mesh2D
from .inference.control import control_opt as control_opt
from .inference.optimizers import adam as adam
from .noise.families import (
    noise_normal as noise_normal,
    noise_nig as noise_nig,
    noise_gal as noise_gal,
)

"""The start of a space-time field and a velocity that changes, against dense algebra."""

import numpy as np
import pytest

import ngmepy as ng

MESH = ng.fm_mesh_2d(loc_domain=[[0, 0], [1, 0], [1, 1], [0, 1]], max_edge=0.5)
N = MESH.n
TIMES = [0, 0.5, 1, 2.5]


def block(model, i, j):
    return model.K.toarray()[i * N :, j * N :][:N, :N]


def slice_variances(model):
    root = np.linalg.solve(model.K.toarray(), np.diag(np.sqrt(model.h)))
    return (root**2).sum(axis=1).reshape(-1, N).mean(axis=1)


def test_a_stationary_start_has_the_variance_of_the_later_slices():
    options = {"mesh": [np.arange(12) / 10, MESH], "cc": 0.1, "kappa": 2}
    variances = slice_variances(ng.spacetime(**options, stationary_init=True))
    assert variances[0] == pytest.approx(variances[-1], rel=0.05)
    from_noise = slice_variances(ng.spacetime(**options, stationary_init=False))
    assert from_noise[0] > 100 * from_noise[-1]


def test_the_first_rows_are_those_of_a_step_scaled_as_in_an_autoregression():
    model = ng.spacetime([TIMES, MESH], cc=30, kappa=0.5, theta_gamma_x=1, stationary_init=True)
    step = block(model, 1, 1)
    rho = np.linalg.norm(block(model, 1, 0)) / np.linalg.norm(step)
    assert block(model, 0, 0) == pytest.approx(np.sqrt(1 - rho**2) * step)


@pytest.mark.parametrize("stationary", [True, False])
def test_each_step_drifts_with_its_own_velocity(stationary):
    winds = [2.0, -1.0, 0.5]
    options = {"cc": 3, "theta_gamma_y": 0.3, "stationary_init": stationary}
    bases = [np.full((N, 1), wind) for wind in winds]
    model = ng.spacetime([TIMES, MESH], theta_gamma_x=1.5, B_gamma_x_list=bases, **options)
    for t, wind in enumerate(winds, 1):
        steady = ng.spacetime([TIMES, MESH], theta_gamma_x=1.5 * wind, **options)
        assert block(model, t, t) == pytest.approx(block(steady, t, t))
    structure = model.alone
    assert structure.logdet(structure.theta) == pytest.approx(
        np.linalg.slogdet(model.K.toarray())[1]
    )


def test_each_step_needs_a_basis():
    with pytest.raises(ValueError, match="2 bases of gamma for 3 time steps"):
        _ = ng.spacetime([TIMES, MESH], B_gamma_x_list=[np.ones((N, 1))] * 2).K

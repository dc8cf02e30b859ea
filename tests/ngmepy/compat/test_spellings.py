"""Spellings from ngme2's scripts, each against the model that it stands for."""

import pickle

import numpy as np
import pytest

import ngmepy as ng
from ngmepy.operators.generic import TRANSFORMS

RNG = np.random.default_rng(3)
X = RNG.normal(size=60)
DATA = {"y": 1 + X + RNG.normal(size=60) * np.tile([1, 3], 30), "x": X, "t": np.arange(60)}
ODD = np.tile([0.0, 1.0], 30)


def test_an_unnamed_list_of_noises_is_their_sum():
    term = ng.f(
        DATA["t"], "ar1", [ng.noise_nig(2, nu=3, sigma_nig=4), ng.noise_normal(sigma_normal=5)]
    )
    assert term.noise.noise_type == "normal_nig"
    expected = {"rho": 0, "mu": 2, "sigma": 4, "nu": 3, "sigma_normal": 5}
    assert term.params.to_dict() == pytest.approx(expected)
    with pytest.raises(ValueError, match="names of its fields"):
        ng.f(DATA["t"], "ar1", [ng.noise_nig(), ng.noise_gal()])


def test_two_spellings_of_one_parameter_are_an_error():
    with pytest.raises(ValueError, match="only one of sigma and sigma_nig"):
        ng.noise_nig(sigma=1, sigma_nig=2)
    with pytest.raises(ValueError, match="only one of sigma and theta_sigma"):
        ng.noise_normal(sigma=2, theta_sigma=2)


@pytest.mark.parametrize("held", [0, 1])
def test_one_coefficient_of_sigma_can_be_held(held):
    B = np.column_stack([1 - ODD, ODD])
    family = ng.noise_normal(
        B_sigma=B, theta_sigma=[0.3, 0.3], fix_theta_sigma=np.arange(2) == held
    )
    found = ng.ngme("y ~ 0", DATA, family).params.to_numpy()
    assert found[held] == pytest.approx(0.3)
    free = 1 - held
    assert found[free] == pytest.approx(np.log(np.mean(DATA["y"][free::2] ** 2)) / 2, abs=1e-4)


def test_a_prior_finds_a_fixed_effect_by_its_position():
    family = ng.noise_normal(1, fix_sigma=True)
    fit = ng.ngme("y ~ x", DATA, family, prior_beta=ng.priors(feff_2=ng.prior_normal(0, 0.1)))
    design = np.column_stack([np.ones(60), X])
    ridge = np.linalg.solve(design.T @ design + np.diag([0, 100]), design.T @ DATA["y"])
    assert ng.ngme_result(fit, "data").fixed_effects.to_numpy() == pytest.approx(ridge, abs=1e-4)
    with pytest.raises(ValueError, match="feff_3"):
        ng.ngme("y ~ x", DATA, prior_beta=ng.priors(feff_3=ng.prior_normal()))


@pytest.mark.parametrize("name", sorted(set(TRANSFORMS) - {"null"}))
def test_each_transform_has_its_inverse(name):
    assert ng.name2fun(name)(ng.name2fun(name, inv=True)(0.4)) == pytest.approx(0.4)


def test_max_edge_on_a_line_adds_no_nodes_and_says_so():
    with pytest.warns(ng.NgmeWarning, match="adds no nodes"):
        assert ng.fm_mesh_1d([0, 5], max_edge=[1, 10]).n == 2


@pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
def test_the_lists_of_a_fit_answer_to_positions_and_to_dollar():
    fit = ng.ngme("y ~ x + f(t, model = 'ar1', name = 'w') + f(t %% 4, model = 'iid')", DATA)
    models = fit.replicates[0].models
    assert [models[0].name, models[-1].name] == list(models)
    assert models.w.rho == pytest.approx(fit.params["w.rho"])
    results = pickle.loads(pickle.dumps(ng.ngme_result(fit)))
    assert results[0].rho == models.w.rho
    assert results.data.beta.equals(fit.feff)
    with pytest.raises(IndexError, match="from 0 to 1"):
        models[2]
    with pytest.raises(KeyError, match="did you mean 'w'"):
        models["ww"]
    with pytest.raises(AttributeError, match="did you mean 'data'"):
        _ = results.dat
    with pytest.raises(KeyError, match="no entry None"):
        models[None]
    assert "w" in dir(models)


@pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
def test_a_term_named_data_is_not_hidden():
    fit = ng.ngme("y ~ f(t, model = 'ar1', name = 'data')", DATA)
    assert ng.ngme_result(fit, "data").rho == pytest.approx(fit.params["data.rho"])


def test_an_entry_that_is_set_as_an_attribute_is_replaced():
    index = ng.make_time_series_cv_index(range(4))
    index.test = index.test[1:]
    assert np.concatenate(index["test"]).tolist() == [2, 3]

import numpy as np
import pytest

import ngmepy as ng

T = np.arange(6)


@pytest.mark.parametrize(
    "noise",
    [
        ng.noise_normal(sigma=2),
        ng.noise_nig(mu=-1, sigma=2, nu=3, nu_lower_bound=0.5),
        ng.noise_t(nu=5),
        ng.noise_normal_nig(mu=1, sigma_normal=3),
        ng.noise_gal(B_sigma=np.c_[T, T > 2], theta_sigma=[0.1, 0.2]),
    ],
    ids=lambda noise: noise.noise_type,
)
def test_the_noise_of_a_term_makes_the_same_term(noise):
    term = ng.f(T, ng.ar1(rho=0.5), noise)
    assert ng.f(T, ng.ar1(rho=0.5), term.noise).params.to_dict() == pytest.approx(dict(term.params))
    assert term.operator.K[1, 0] == pytest.approx(-0.5)


def test_the_noise_of_a_fitted_term_has_the_estimates():
    t = np.arange(60)
    y = np.sin(t / 5) + np.random.default_rng(0).normal(0, 0.3, 60)
    fit = ng.ngme("y ~ f(t, model='ar1', name='a')", {"t": t, "y": y})
    assert ng.ngme_result(fit, "a").noise.sigma == pytest.approx(fit.params["a.sigma"])


def test_a_fitted_noise_states_its_parameters_on_both_scales():
    noise = ng.f(T, "ar1", ng.noise_nig(mu=-1, sigma=2, nu=3, nu_lower_bound=0.5)).noise
    assert [noise.theta_mu, noise.theta_sigma, noise.theta_nu] == pytest.approx(
        [-1, np.log(2), np.log(2.5)]
    )


def test_the_matrices_of_a_term_rebuild_its_operator():
    walk = ng.f(np.r_[T, T[:4]], ng.ar1(rho=0.6), replicate=[1] * 6 + [2] * 4).operator
    assert (0.6 * walk.C + walk.G).toarray() == pytest.approx(walk.K.toarray())
    field = ng.f(T**2, ng.matern(kappa=3)).operator
    assert (9 * field.C + field.G).toarray() == pytest.approx(field.K.toarray())
    assert field.mesh == ng.fm_mesh_1d(T**2)
    assert (field.symmetric, walk.symmetric) == (True, False)
    assert not hasattr(ng.f(T, "rw1"), "C")


def test_a_product_shows_its_factors_and_a_pair_its_fields():
    pair = ng.bv(T, {"b": ng.matern(kappa=2), "a": {"model": "ar1", "rho": -0.3}}, theta=0.2, rho=1)
    model = ng.tp(ng.ar1(rho=0.5), pair)
    term = ng.f([T // 2, T], model, "nig", group=list("ababab")).operator
    assert term.K.toarray() == pytest.approx(np.kron(term.first.K.toarray(), pair.K.toarray()))
    assert term.first.theta_K == pytest.approx([np.log(3)])
    assert term.second.model_names == ["a", "b"]
    assert (term.second.first.model, term.second.second.params) == ("ar1", {"second.b.kappa": 2})


def test_update_k_gives_the_operator_at_other_parameters():
    def pair(x):
        return ng.bv(T, {"a": "ar1", "b": ng.matern(kappa=1 + x)}, theta=x, rho=3 * x)

    assert ng.ar1(T).update_K(np.log(3)).toarray() == pytest.approx(ng.ar1(T, 0.5).K.toarray())
    found = pair(0.1).update_K(pair(0.6).theta_K)
    assert found.toarray() == pytest.approx(pair(0.6).K.toarray(), abs=1e-8)

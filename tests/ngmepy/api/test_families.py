"""Families as users write them: their arguments, their answers and their errors."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special

import ngmepy as ng
from ngmepy.inference.newton import differences
from tests.ngmepy import zoo
from tests.ngmepy.response_models import FAMILIES, by_quadrature, clustered, draw

MIXED = "y ~ x + (1 | g)"
links = sm.families.links


def counts(seed=1):
    return pd.DataFrame(clustered(30, 8, 0.5, 0.6, seed, ng.poisson()))


def assert_same_fit(fit, other, shift=0.0):
    assert (abs(fit.params - other.params.to_numpy()) <= 0.01 * fit.bse).all()
    assert fit.bse.to_numpy() == pytest.approx(other.bse.to_numpy(), rel=0.005)
    assert fit.llf == pytest.approx(other.llf + shift, abs=1e-4)


@pytest.mark.parametrize(
    ("family", "truth", "peer"),
    [
        ("poisson", ng.poisson(), sm.families.Poisson()),
        (ng.poisson, ng.poisson(), sm.families.Poisson()),
        ("poisson(link = 'sqrt')", ng.poisson("sqrt"), sm.families.Poisson(links.Sqrt())),
        ("poisson(identity)", ng.poisson("identity"), sm.families.Poisson(links.Identity())),
        ("binomial(probit)", ng.binomial("probit"), sm.families.Binomial(links.Probit())),
        (ng.binomial("cloglog"), ng.binomial("cloglog"), sm.families.Binomial(links.CLogLog())),
        ("binomial('cauchit')", ng.binomial("cauchit"), sm.families.Binomial(links.Cauchy())),
        ("Gamma", ng.Gamma(phi=3), sm.families.Gamma(links.Log())),
        ("stats::Gamma(link = 'inverse')", ng.Gamma("inverse", 3), sm.families.Gamma()),
        (
            "nbinom2(phi = 2, fix_phi = TRUE)",
            ng.nbinom2(phi=2),
            sm.families.NegativeBinomial(alpha=0.5),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
def test_without_a_field_the_fit_is_statsmodels_glm(family, truth, peer):
    rng = np.random.default_rng(1)
    x = rng.random(300)
    y = draw(truth, x - 0.5 if isinstance(truth, ng.binomial) else x + 1, rng)
    fit = ng.ngme("y ~ x", {"y": y, "x": x}, family)
    glm = sm.GLM(y, sm.add_constant(x), peer).fit(tol=1e-12)
    assert fit.converged
    assert fit.feff.to_numpy() == pytest.approx(glm.params, abs=1e-5)
    if not isinstance(truth, ng.Gamma):  # whose scale statsmodels takes from the residuals
        assert fit.llf == pytest.approx(glm.llf, abs=1e-6)
        observed = np.linalg.inv(-glm.model.hessian(glm.params, observed=True))
        assert fit.bse[:2].to_numpy() == pytest.approx(np.sqrt(observed.diagonal()), rel=0.005)


@pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
@pytest.mark.parametrize("text", FAMILIES)
def test_each_family_recovers_a_known_series_in_replicates(text, tmp_path):
    data = zoo.inputs(1200)[0].assign(t=lambda d: d.t // 4)
    case = zoo.Case("f(t, model=ar1(<rho=0.7>), noise=noise_normal(<sigma=0.6>))", text, "half")
    given = {
        "control_opt": ng.control_opt(estimation=False),
        "control_ngme": ng.control_ngme(feff=[0.2, 0.4]),
    }
    data = data.assign(y=draw(FAMILIES[text], np.zeros(1200), np.random.default_rng(1)))
    truth = zoo.call(case, data, truth=True, **given)
    fit = zoo.call(case, data.assign(y=truth.simulate(seed=1, posterior=False)[0]), truth=False)
    assert fit.converged
    assert (abs(fit.params - truth.params) < 4 * fit.bse).all()
    fit.save(tmp_path / "fit")
    assert ng.load(tmp_path / "fit").llf == pytest.approx(fit.llf, abs=1e-4)


def test_three_ways_to_write_binomial_data_agree():
    rng = np.random.default_rng(1)
    d = counts().assign(n=rng.integers(1, 9, 240))
    d["s"] = rng.binomial(d.n, 1 / (1 + np.exp(-d.x - rng.normal(size=30)[d.g])))
    pairs = ng.ngme("cbind(s, n - s) ~ x + (1 | g)", d, "binomial")
    assert_same_fit(ng.ngme("s / n ~ x + (1 | g)", d, "binomial", weights="n"), pairs)
    rows = d.loc[d.index.repeat(d.n)]
    rows = rows.assign(y=np.where(rows.groupby(level=0).cumcount() < rows.s, "yes", "no"))
    ways = np.log(special.binom(d.n, d.s))
    assert_same_fit(ng.ngme(MIXED, rows.reset_index(), "binomial"), pairs, -ways.sum())


@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_a_whole_weight_repeats_its_row_and_a_series_is_aligned(family):
    d = pd.DataFrame(
        clustered(30, 8, 0.5, 0.6, 1, ng.poisson() if family == "poisson" else ng.tweedie(phi=1))
    )
    weights = pd.Series(np.random.default_rng(1).integers(4, size=len(d)))
    repeated = ng.ngme(MIXED, d.loc[d.index.repeat(weights)].reset_index(), family)
    assert_same_fit(ng.ngme(MIXED, d, family, weights=weights[::-1]), repeated)


def test_an_offset_can_be_an_argument():
    d = counts().assign(effort=np.random.default_rng(1).uniform(1, 3, 240))
    in_formula = ng.ngme(f"{MIXED} + offset(log(effort))", d, "poisson")
    assert_same_fit(ng.ngme(MIXED, d, "poisson", offset="log(effort)"), in_formula)
    assert_same_fit(ng.ngme(MIXED, d, "poisson", offset=np.log(d.effort)), in_formula)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("truth", [ng.Gamma(phi=2), ng.tweedie(phi=2, p=1.6)], ids=repr)
def test_units_and_the_order_of_the_rows_do_not_matter(truth, unit):
    d = pd.DataFrame(clustered(30, 8, 0.5, 0.6, 1, truth))
    fit = ng.ngme(MIXED, d, type(truth))
    other = ng.ngme(MIXED, d.assign(y=d.y * unit, x=d.x * unit + 7 * unit)[::-1], type(truth))
    assert other.converged
    assert other.llf == pytest.approx(fit.llf - (d.y > 0).sum() * np.log(unit), abs=1e-4)
    assert other.bse["g.sigma"] == pytest.approx(fit.bse["g.sigma"], rel=0.01)


@pytest.mark.parametrize("link", ["inverse", "identity", "sqrt"])
def test_the_shape_is_free_of_units_under_every_link(link):
    d = counts()
    d["y"] = draw(ng.Gamma(phi=20), 0.1 * d.x + 0.2 * np.sin(d.g), np.random.default_rng(1))
    fits = [ng.ngme(MIXED, d.assign(y=d.y * unit), ng.Gamma(link)) for unit in (1, 1e-6, 1e6)]
    shapes = [fit.params["family.phi"] for fit in fits]
    assert shapes == pytest.approx([shapes[0]] * 3, rel=1e-3)


def test_proportions_that_reach_the_smallest_floats_are_fitted():
    fit = ng.ngme(MIXED, clustered(40, 8, -3, 2.5, seed=1, family=ng.Beta(phi=5)), "beta")
    assert fit.model.problem.y.min() < 1e-300
    assert fit.converged and abs(fit.params["family.phi"] - 5) < 4 * fit.bse["family.phi"]


def test_counts_in_the_billions_give_the_gaussian_fit_of_their_logarithms():
    t = np.arange(200)
    level = 21 + ng.simulate(ng.f(t, ng.ar1(rho=0.7)), seed=1)[0]
    d = {"t": t, "y": np.random.default_rng(1).poisson(np.exp(level))}
    fit = ng.ngme("y ~ f(t, model=ar1())", d, "poisson")
    exact = ng.noise_normal(sigma=1e-5, fix_theta_sigma=True)
    normal = ng.ngme("log(y) ~ f(t, model=ar1())", d, exact)
    assert fit.converged
    assert (abs(fit.params - normal.params[:3]) < 0.02 * fit.bse).all()
    assert fit.bse.to_numpy() == pytest.approx(normal.bse[:3].to_numpy(), rel=0.02)


def test_the_intercept_beside_a_walk_is_its_mean_level():
    t = np.arange(150)
    eta = 3 + np.sin(t / 15)
    d = {"t": t, "y": np.random.default_rng(1).poisson(np.exp(eta))}
    fit = ng.ngme("y ~ 1 + f(t, model=rw1())", d, "poisson")
    assert abs(fit.params["(Intercept)"] - eta.mean()) < 3 * fit.bse["(Intercept)"] < 0.1
    assert ng.ngme("y ~ 0 + f(t, model=rw1())", d, "poisson").llf == pytest.approx(fit.llf)


def test_priors_move_the_estimate_to_the_posterior_mode():
    d = counts()
    tight = ng.prior_normal(np.log(2), 1e-3)
    formula = "y ~ x + f(g, model=iid(), noise=noise_normal(prior=tight), name='g')"
    family = ng.nbinom2(prior=ng.prior_normal(np.log(5), 1e-3))
    prior_beta = ng.priors(x=ng.prior_normal(0.3, 1e-4))
    fit = ng.ngme(formula, d, family, prior_beta=prior_beta, env={"tight": tight})
    assert fit.params[1:].to_numpy() == pytest.approx([0.3, 2, 5], rel=1e-3)


def test_hundreds_of_fixed_effects_keep_their_errors():
    d = pd.DataFrame(clustered(100, 20, 1.5, 0.5, 1, ng.poisson()))
    d["k"] = np.random.default_rng(2).permutation(len(d)) % 100
    fit = ng.ngme("y ~ x + factor(k) + (1 | g)", d, "poisson")
    vague = ng.prior_normal(0, 1e4)  # with which every effect is a coordinate of the climb
    assert_same_fit(fit, ng.ngme(fit.formula, d, "poisson", prior_beta=vague, start=fit))


@pytest.mark.parametrize(("size", "intercept", "sd"), [(2, -1, 2), (3, -3, 2), (7, -2, 4)])
def test_binary_data_with_few_rows_an_effect_get_the_estimate_of_quadrature(size, intercept, sd):
    d = clustered(250, size, intercept, sd, seed=1)
    fit = ng.ngme(MIXED, d, "binomial")
    top = optimize.minimize(lambda theta: -by_quadrature(d, theta), [intercept, 1, np.log(sd)])
    hessian = differences(
        lambda at: differences(lambda x: by_quadrature(d, x), at, 1e-3), top.x, 1e-3
    )
    errors = np.sqrt(np.linalg.inv(-hessian).diagonal())
    assert fit.converged and "expectation propagation" in fit.summary()
    assert (abs(fit.theta[:3] - top.x) < 0.02 * errors).all()
    assert np.sqrt(fit.estimate.covariance.diagonal()[:3]) == pytest.approx(errors, rel=0.02)
    assert fit.llf == pytest.approx(-top.fun, abs=1e-3)
    plain = ng.ngme(MIXED, d, "binomial", approximation="laplace")
    assert (abs(plain.theta[:3] - top.x) > errors / 3).any()


def test_counts_with_one_row_an_effect_get_the_estimate_of_quadrature():
    d = clustered(1000, 1, -1, 1, seed=1, family=ng.poisson())
    fit = ng.ngme(MIXED, d, "poisson")
    plain = ng.ngme(MIXED, d, "poisson", approximation="laplace")
    top = optimize.minimize(lambda theta: -by_quadrature(d, theta, "poisson"), [-1, 1, 0]).x
    errors = np.sqrt(fit.estimate.covariance.diagonal()[:3])
    assert (abs(fit.theta[:3] - top) < 0.02 * errors).all()
    assert (abs(plain.theta[:3] - top) > errors / 3).any()


def test_a_comparison_with_a_corrected_fit_corrects_every_likelihood():
    d = clustered(250, 2, -1, 2, seed=1)
    plain = ng.ngme(MIXED, d, "binomial", approximation="laplace")
    exact = by_quadrature(d, plain.theta[:3])
    assert abs(plain.llf - exact) > 1
    table = ng.compare(plain=plain, default=ng.ngme(MIXED, d, "binomial"))
    assert table.llf["plain"] == pytest.approx(exact, abs=1e-3)
    assert table.aic["plain"] == pytest.approx(6 - 2 * exact, abs=1e-2)
    assert ng.compare(plain, ng.ngme("y ~ x", d, "binomial")).llf.iloc[0] == plain.llf


def test_binary_data_with_many_rows_an_effect_keep_the_laplace_approximation():
    fit = ng.ngme(MIXED, clustered(20, 60, 0, 1, seed=1), "binomial")
    assert "Laplace approximation" in fit.summary()


@pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
def test_a_correction_with_no_maximum_is_reported():
    # One row for each value of a weak series says next to nothing about its scale.
    rng = np.random.default_rng(4)
    d = {"y": rng.random(600) < 0.62, "x": rng.normal(size=600), "t": np.arange(600)}
    with pytest.warns(ng.NgmeWarning, match="the corrected likelihood has no maximum"):
        fit = ng.ngme("y ~ x + f(t, model=ar1())", d, "binomial")
    assert fit.model.problem.approximation == "laplace"


@pytest.mark.parametrize("approximation", ["auto", "laplace"])
@pytest.mark.parametrize("formula", ["g < 12 ~ x + (1 | g)", "abs(x) > 0.7 ~ s(x)"])
@pytest.mark.filterwarnings("ignore::ngmepy.NgmeWarning")
def test_separation_by_a_latent_term_is_named_and_has_not_converged(formula, approximation):
    with pytest.warns(ng.NgmeWarning, match="separation: with"):
        fit = ng.ngme(formula, counts(), "binomial", approximation=approximation)
    assert not fit.converged


def test_a_hurdle_is_its_two_parts_and_only_the_amount_has_the_offset():
    d = counts().assign(e=np.linspace(0, 1, 240))
    d["y"] = (d.y > 0) * pd.DataFrame(clustered(30, 8, 1, 0.7, 2, ng.Gamma(phi=2))).y
    fit = ng.ngme(f"{MIXED} + offset(e)", d, "delta_gamma")
    assert_same_fit(fit.presence, ng.ngme("y > 0 ~ x + (1 | g)", d, "binomial"))
    assert_same_fit(fit.positive, ng.ngme(f"{MIXED} + offset(e)", d[d.y > 0], "Gamma"))
    assert_same_fit(ng.ngme(fit.presence.formula, d, "delta_gamma", start=fit), fit)


def changed(value, rows=(4, 9), others=None):
    d = counts()
    d["y"] = d.y.astype(float) if others is None else others
    d.loc[list(rows), "y"] = value
    return d


@pytest.mark.parametrize(
    ("data", "family", "options", "message"),
    [
        (changed(-1), "poisson", {}, "negative in rows 4, 9"),
        (changed(0.5), "nbinom2", {}, "not a whole number in rows 4, 9"),
        (changed(2, others=0.0), "binomial", {}, r"outside \[0, 1\] in rows 4, 9"),
        (changed(0.5, others=0.0), "binomial", {}, "successes in rows 4, 9.*weights="),
        (changed(0.5, others=0.0), "binomial", {"weights": np.full(240, 3)}, "rows 4, 9"),
        (changed(0, others=0.3), "beta", {}, "exactly 0 or 1 in rows 4, 9"),
        (changed(35, others=0.3), "beta", {}, r"outside \(0, 1\) in rows 4, 9"),
        (changed(0, others=2.0), "Gamma", {}, "is 0 in rows 4, 9.*tweedie"),
        (changed(-2), "tweedie", {}, "negative in rows 4, 9"),
        (changed(-2), "delta_gamma", {}, "negative in rows 4, 9"),
        (changed(3, others=2.0), "delta_gamma", {}, "no zeros"),
        (changed(0, others=0.0), "delta_gamma", {}, "is 0 in all of rows 0, 1"),
        (changed(0, others=0.0), "poisson", {}, "is 0 in all of rows 0, 1"),
        (changed(1, others=1.0), "binomial", {}, "is 1 in all of rows 0, 1"),
        (changed(2, others=2.0), "Gamma", {}, "is constant"),
        (counts(), "poisson", {"weights": -np.ones(240)}, "weights is negative in rows 0"),
        (counts(), "poisson", {"weights": [1, 2]}, "weights has 2 values"),
        (counts(), "poisson", {"offset": np.full(240, -np.inf)}, "offset is infinite"),
        (counts(), "poison", {}, "did you mean 'poisson'"),
        (counts(), "poisson(link = 'logit')", {}, "unknown link of the Poisson family"),
        (changed(0, range(8)), "poisson(identity)", {}, "under the identity link"),
        (counts(), "quasipoisson", {}, 'use "nbinom2"'),
        (counts(), "poisson", {"offset": 1000 * np.sin(np.arange(240))}, "the offset ranges from"),
        (counts(), "normal", {"approximation": "ep"}, "approximation= is for"),
    ],
)
def test_bad_input_is_named(data, family, options, message):
    with pytest.raises(ValueError, match=message):
        ng.ngme(MIXED, data, family, **options)


def test_equal_counts_have_no_random_effect():
    with pytest.warns(ng.IdentifiabilityWarning, match=r"at a boundary.*g.sigma"):
        fit = ng.ngme(MIXED, counts().assign(y=3), "poisson")
    assert fit.params.to_numpy() == pytest.approx([np.log(3), 0, 0], abs=0.01)


def test_counts_of_successes_are_checked():
    d = counts().assign(n=5)
    with pytest.raises(ValueError, match="failures is negative in rows"):
        ng.ngme("cbind(y, n - y) ~ x", d, "binomial")
    with pytest.raises(ValueError, match='needs family="binomial"'):
        ng.ngme("cbind(y, n) ~ x", d, "poisson")


@pytest.mark.parametrize("level", ["a", "c"])
@pytest.mark.parametrize("family", ["poisson", "nbinom2", "tweedie", "binomial", "delta_gamma"])
def test_a_level_with_only_zeros_is_named(family, level):
    d = counts().assign(site=np.tile(list("abcd"), 60))
    d["y"] = np.where(d.site == level, 0, d.y.clip(upper=1 if family == "binomial" else None))
    with pytest.raises(ValueError, match=f"site = {level}"):
        ng.ngme("y ~ x + site + (1 | g)", d, family)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_separation_is_named_and_a_prior_cures_it(link):
    d = counts().assign(y=lambda d: d.x > 0.2)
    with pytest.raises(ValueError, match=r"separation: \(Intercept\), x can predict"):
        ng.ngme("y ~ x", d, ng.binomial(link))
    assert ng.ngme("y ~ x", d, ng.binomial(link), prior_beta=ng.prior_normal(0, 2.5)).converged


def test_a_steep_effect_is_not_separation():
    x = np.linspace(-60, 60, 400)
    y = np.random.default_rng(1).logistic(size=400) < x
    fit = ng.ngme("y ~ x", {"y": y, "x": x}, "binomial")
    assert fit.converged and abs(fit.params["x"] - 1) < 3 * fit.bse["x"]


def test_a_walk_that_sees_only_zeros_is_named():
    d = counts().assign(t=np.arange(240) % 120, half=np.arange(240) // 120)
    d.loc[d.half == 1, "y"] = 0
    with pytest.raises(ValueError, match=r"level or slope of a walk.*rows 120, 121"):
        ng.ngme("y ~ f(t, model=rw1())", d, "poisson", replicate="half")

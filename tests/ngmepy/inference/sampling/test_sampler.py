import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ngmepy as ng
from ngmepy.inference.exact.likelihood import _adjoint
from ngmepy.inference.newton import differences
from ngmepy.inference.sampling.chains import CollapsedChains
from ngmepy.inference.sampling.collapsed import Pack, Plan
from ngmepy.inference.sampling.gibbs import Sampler
from ngmepy.inference.sampling.mixing_kernels import draw_gig
from ngmepy.inference.sampling.scores import N_CHAINS
from ngmepy.linalg.lane_arithmetic import WIDTH
from ngmepy.model.point import Point, State
from ngmepy.model.system import System
from tests.ngmepy import zoo
from tests.ngmepy.dense import GIVEN


def sampler_of(model, theta):
    system = System(model)
    point = Point(system, theta)
    return point, Sampler(system.gram, system.mixing, point.state)


@pytest.mark.parametrize(
    ("p", "a", "b"),
    [
        (-1, 3, 0.5),
        (-0.45, 0.1, 1e-6),
        (0.02, 1e-3, 1e-3),
        (300, 600, 1),
        (-500, 2, 900),
        (-3, 0, 4),
        (-1, 1e6, 1e6),
    ],
)
def test_gig_draws_follow_their_law(p, a, b):
    keys = np.random.default_rng(1).integers(2**63, size=4000, dtype=np.uint64)
    draws = [draw_gig(float(p), float(a), float(b), key) for key in keys]
    cdf = stats.invgamma(-p, scale=b / 2).cdf if a == 0 else lambda x: ng.pgig(x, p, a, b)
    assert stats.kstest(draws, cdf).pvalue > 1e-3


def bivariate(noise, single, shared, mu=2, nu=0.8):
    fields = (
        f"mu={-mu}, sigma=0.7, nu={nu}, single_V={single}",
        f"mu=1, sigma=1.3, nu={2 * nu}, single_V={single}",
    )
    noises = zoo.pair(noise, *fields, f", share_V={shared}")
    return f"y ~ 0 + f(t, model='bv', theta=0.4, rho=1, sub_models=list(a=ar1(rho=0.6), b=rw1(pinned=TRUE)), {noises})"


GEWEKE = {
    "G1": (bivariate("nig", True, True), "normal"),
    "G2": (bivariate("nig", True, False), "normal"),
    "G3": (bivariate("nig", False, True), "normal"),
    "G4": (bivariate("nig", False, False), "normal"),
    "G1 gal": (bivariate("gal", True, True), "normal"),
    "G4 gal with a long tail": (bivariate("gal", False, False, nu=0.15), "normal"),
    "G4 with almost no normal part": (bivariate("nig", False, False, mu=6), "normal"),
    "skew t": (bivariate("skew_t", False, False, nu=4), "normal"),
    "normal_nig": ("y ~ 0 + f(t, model='ar1', noise=noise_normal_nig(1, 2, 1, 0.5))", "normal"),
    "correlated nig errors": (
        "y ~ 0 + f(t, model='ar1', rho=0.5)",
        "noise_nig(1, 0.8, 0.6, corr_measurement=TRUE, index_corr='t', rho=0.7)",
    ),
}


def plain_sweeps(model, theta, v, rng):
    return sampler_of(model, theta)[1].burn(v, 3, rng)


def collapsed_sweeps(model, theta, v, rng):
    system = System(model)
    pack = Pack(model.__dict__.setdefault("test_plan", None) or Plan(system))
    model.test_plan = pack.plan  # the pattern stays while y changes
    pack.v[:] = v[:, None]
    pack.load([Point(system, theta).state] * WIDTH)
    pack.run(1, rng)
    return pack.v[:, rng.integers(WIDTH)].copy()


@pytest.mark.parametrize("sweeps", [plain_sweeps, collapsed_sweeps])
@pytest.mark.parametrize("name", GEWEKE)
def test_geweke_the_sampler_keeps_the_joint_law(name, sweeps):
    """Alternate y given (W, V) with sweeps, in many replicates, and compare with the prior."""
    R, rng = 1500, np.random.default_rng(2)
    data = pd.DataFrame(
        {"t": [1, 1, 2, 2, 3, 3] * R, "g": ["a", "b"] * 3 * R, "r": np.repeat(range(R), 6)}
    )
    formula, family = GEWEKE[name]
    fit = ng.ngme(formula, data.assign(y=0.0), family, GIVEN, group="g", replicate="r")
    model, (latent,) = fit.model, fit.model.latents
    noise, h, mixing = model.measurement, latent.structure.h, System(model).mixing

    def prior():
        (W, V), U = latent.draw(fit.values, 1, rng), noise.draw(fit.values, noise.h, 1, rng)[1]
        return W[:, 0], np.r_[V[:, 0] / h, U[:, 0]]

    def summaries(W, v):
        """Return values that are independent over replicates."""
        W = W + rng.normal(0, 0.1, len(W))  # hides the 0.01 by which a fit smooths GAL's atoms
        W, e = (
            W.reshape(-1, R, 3),
            (latent.structure.K.at(latent.theta(fit.values)) @ W).reshape(-1, R, 3),
        )
        v, U = v[: len(h)].reshape(-1, R, 3).clip(1e-20), v[len(h) :: 6]
        return [
            W[0, :, 2],
            W[-1, :, 0],
            W[0, :, 1] * W[-1, :, 1],
            v[0, :, 1],
            v[-1, :, 2],
            e[0, :, 1] / (1 + v[0, :, 1]),
            U,
        ]

    W, by_row = prior()
    v = by_row[mixing.leaders]
    for _ in range(12):
        errors = noise.draw(fit.values, noise.h, 1, rng, by_row[len(h) :, None])[0][:, 0]
        model.problem.y[:] = latent.A @ W + errors
        v = sweeps(model, fit.theta, v, rng)
        sampler = sampler_of(model, fit.theta)[1]
        W = sampler.advance(v.copy(), *sampler.condition(v), rng)
        by_row = np.append(v, 1.0)[mixing.group]
    fresh = np.hstack([summaries(*prior()) for _ in range(8)])
    for ours, expected in zip(summaries(W, by_row), fresh, strict=True):
        assert stats.ks_2samp(ours, expected, method="asymp").pvalue > 1e-4


def joint_density(model, theta, v):
    """Return log p(y, v), with the density of v from SciPy."""
    point, sampler = sampler_of(model, theta)
    (variance, target), gram = sampler.condition(v), sampler.gram
    r = gram.multiply(gram.regress(target)) - target
    p, a, b = sampler.gig
    prior = sum(
        (
            stats.gamma(p[at], scale=2 / a[at]) if not b[at].any()
            else stats.invgamma(-p[at], scale=b[at] / 2) if not a[at].any()
            else stats.invgauss(1 / a[at], scale=a[at])
        ).logpdf(v[at]).sum()
        for _, at in sampler.mixing.laws
    )  # fmt: skip
    return (
        prior
        + point.log_jacobian
        - (gram.logdet() + np.log(variance).sum() + r @ (r / variance)) / 2
    )


def scores_given_v(model, theta, v):
    """Return the score of the sweep kernel when it integrates no v out."""
    system = System(model)
    system.mixing.partner[:] = -1
    point = Point(system, theta)
    pack = Pack(Plan(system))
    pack.v[:] = v[:, None]
    pack.load([point.state] * WIDTH)
    pack._follow(pack.plan.sweep)
    moments = np.array([np.log(v), v, 1 / v])
    by_eta = system.mixing.score(point.state.eta, moments)
    return point.score(State(*(total[:, 0] / pack.plan.passes for total in pack._sums[:4]), by_eta))


@pytest.mark.parametrize("name", zoo.MIXED)
def test_the_score_given_v_is_the_numerical_gradient(name):
    _, truth = zoo.simulated(name, 48, seed=3)
    v = np.random.default_rng(4).uniform(0.3, 3, System(truth.model).mixing.size)
    numerical = differences(lambda theta: joint_density(truth.model, theta, v), truth.theta, 1e-5)
    found = scores_given_v(truth.model, truth.theta, v)
    np.testing.assert_allclose(found, numerical, rtol=1e-5, atol=1e-5)


def mean_scores(model, theta, sweeps):
    chains = CollapsedChains(System(model))
    thetas = np.tile(theta, (N_CHAINS, 1))
    return chains.scores(thetas, sweeps // 5, sweeps, False, np.random.default_rng(7))


SMALL = "nig", "gal", "skew_t", "normal_nig", "gal measurement", "nig pairs", "gal matern"


@pytest.mark.parametrize("name", [*SMALL, "G2", "G3", "G4"])
def test_the_mean_score_is_that_of_a_plain_chain(name):
    """Integrating v out and adding the controls must leave the mean of the score given v alone."""
    _, truth = zoo.simulated(name, 48, seed=5)
    model, theta = truth.model, truth.theta
    point, sampler = sampler_of(model, theta)
    system, rng = point.system, np.random.default_rng(6)
    v, batches = sampler.burn(sampler.mixing.start, 200, rng), []
    for _ in range(30):
        adjoints = []
        for _ in range(60):
            variance, target = sampler.condition(v)
            by_row = np.append(v, 1.0)[system.mixing.group]
            given = point.state._replace(d=target, nugget=variance - 1)
            x = system.gram.regress(target)
            adjoint = _adjoint(system, given, x, system.gram.multiply(x) - target)
            # A gamma v is floored, so below 1e-7 its logarithm is replaced by its mean there.
            is_deep = (sampler.gig[2] == 0) & (v < 1e-7)
            log_v = np.where(is_deep, np.log(1e-7) - 1 / sampler.gig[0], np.log(v))
            by_eta = system.mixing.score(point.state.eta, np.array([log_v, v, 1 / v]))
            adjoints.append(adjoint._replace(gamma=adjoint.d * (by_row - 1), eta=by_eta))
            sampler.advance(v, variance, target, rng)
        batches.append(
            point.score(State(*(np.mean(part, axis=0) for part in zip(*adjoints, strict=True))))
        )
    ours = mean_scores(model, theta, 60)
    error = np.hypot(stats.sem(batches), stats.sem(ours))
    assert (abs(ours.mean(axis=0) - np.mean(batches, axis=0)) <= 4.5 * error + 1e-4).all()


@pytest.mark.parametrize("family", ["nig", "gal"])
@pytest.mark.parametrize("nu", [0.05, 1, 50])
def test_the_score_of_independent_effects_is_that_of_their_density(family, nu):
    """Here the cavity is exact, so a few sweeps must give the gradient found by quadrature."""
    y, u = np.array([-3.0, -0.6, 0.2, 1.5, 9.0]), np.linspace(-700, 9, 400001)

    def loglik(theta):
        mu, sigma, nu, noise = theta[0], *np.exp(theta[1:])
        law = stats.invgauss(1 / nu, scale=nu) if family == "nig" else stats.gamma(nu, scale=1 / nu)
        v = np.exp(u if family == "gal" else u / 50 + 6)
        sd = np.sqrt(sigma**2 * (v + 1e-4 * (family == "gal")) + noise**2)
        return np.log(stats.norm.pdf(y[:, None], mu * (v - 1), sd) @ (law.pdf(v) * v)).sum()

    fit = ng.ngme(
        f"y ~ 0 + f(1:5, model='iid', noise=noise_{family}(0.8, 1.2, {nu}))",
        {"y": y},
        control_opt=GIVEN,
    )
    found = mean_scores(fit.model, fit.theta, 200)
    miss = abs(found.mean(axis=0) - differences(loglik, fit.theta, 1e-4))
    assert (miss[:3] < 1e-3).all()
    assert miss[3] < 4 * stats.sem(found[:, 3])  # the measurements' rows have no v to integrate out

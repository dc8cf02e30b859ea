"""Counts, proportions and densities on the Gaussian models of the zoo and on random ones."""

import numpy as np
from scipy import optimize, special, stats

import ngmepy as ng
from ngmepy.responses import Beta, Gamma, ResponseRows, binomial, nbinom2, poisson, tweedie
from tests.ngmepy import dense, zoo
from tests.ngmepy.random_models import random_model

# The text of each family, with its true parameters between < and >, and the same as an object.
FAMILIES = {
    "poisson()": poisson(),
    "nbinom2(<phi=3>)": nbinom2(phi=3),
    "binomial()": binomial(),
    "Gamma(<phi=4>)": Gamma(phi=4),
    "Beta(<phi=20>)": Beta(phi=20),
    "tweedie(<phi=1, p=1.4>)": tweedie(phi=1, p=1.4),
    "binomial('cloglog')": binomial("cloglog"),
}


def draw(family, eta, rng, trials=None):
    """Return a response for each `eta`."""
    rows = ResponseRows.of(family, np.zeros(len(eta)), trials)
    return rows.draw(np.asarray(eta), {block: block.value for block in rows.blocks.values()}, rng)


def on_zoo(name, family, n, seed, **options):
    """Return a fit with the terms of a case of the zoo, to responses on its standardised field."""
    data, _ = zoo.simulated(name, n, seed)
    eta = 1.2 * (data.y - data.y.mean()) / data.y.std()
    data = data.assign(y=draw(FAMILIES[family], eta, np.random.default_rng(seed)))
    data.loc[[3, 17], "y"] = np.nan
    return zoo.call(zoo.CASES[name]._replace(family=family), data, **options)


def on_random_terms(seed):
    """Return a random model of two or three terms, whose family follows from its seed."""
    text = list(FAMILIES)[seed % len(FAMILIES)]
    model = random_model(seed, gaussian=True)
    rng = np.random.default_rng(seed)
    noiseless = model._replace(family="noise_normal(1e-9)")
    truth = noiseless.fit(True, control_opt=dense.GIVEN, control_ngme=ng.control_ngme(feff=[0]))
    eta = truth.simulate(seed=rng, posterior=False)[0].to_numpy()
    y = draw(FAMILIES[text], eta - eta.mean(), rng)
    return model._replace(family=text, data=model.data.assign(y=y))


def dense_laplace(model, theta):
    """Return the Laplace approximation from the covariance of eta, with a general optimiser."""
    mean, signal, _ = dense.moments(model, theta)
    seen = model.observed
    variances, axes = np.linalg.eigh(signal[np.ix_(seen, seen)])
    free = dense.levels(model)[seen]
    design = np.hstack([axes * np.sqrt(variances.clip(0)), free])
    precision = np.append(np.ones(len(seen)), np.zeros(free.shape[1]))
    rows = model.response.take(seen)
    values = model.values(theta)

    def loss(z):
        eta = mean[seen] + design @ z
        slope = precision * z - rows.derivatives(eta, values).first @ design
        return precision @ z**2 / 2 - rows.weights @ rows.log_density(eta, values), slope

    def curvature(z):
        weight = -rows.derivatives(mean[seen] + design @ z, values).second
        return np.diag(precision) + design.T * weight @ design

    z = optimize.minimize(loss, 0 * precision, jac=True, hess=curvature, method="trust-exact").x
    z -= np.linalg.solve(curvature(z), loss(z)[1])
    heights = -np.log(model._level_spreads).sum() if free.size else 0
    return heights - loss(z)[0] - np.linalg.slogdet(curvature(z))[1] / 2


def clustered(clusters, size, intercept, sd, seed, family=None):
    """Return rows with a covariate of slope 1 and a random intercept; binary by default."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(clusters), size)
    x = rng.normal(size=len(g))
    eta = intercept + x + rng.normal(0, sd, clusters)[g]
    return {"y": draw(family or binomial(), eta, rng), "x": x, "g": g}


LOG_DENSITIES = {
    "binomial": lambda y, eta, *_: special.log_expit((2 * y - 1) * eta),
    "poisson": lambda y, eta, *_: y * eta - np.exp(eta),
    "nbinom2": lambda y, eta, phi: stats.nbinom.logpmf(y, phi, phi / (phi + np.exp(eta))),
    "Gamma": lambda y, eta, phi: stats.gamma.logpdf(y, phi, scale=np.exp(eta) / phi),
}


def by_quadrature(data, theta, family="binomial"):
    """Return the log-likelihood of `clustered` data at (intercept, slope, log sd, any log phi)."""
    z = np.linspace(-8, 8, 321)
    eta = (theta[0] + theta[1] * data["x"])[:, None] + np.exp(theta[2]) * z
    by_row = LOG_DENSITIES[family](data["y"][:, None], eta, *np.exp(theta[3:]))
    by_cluster = by_row.reshape(data["g"].max() + 1, -1, len(z)).sum(axis=1)
    return special.logsumexp(by_cluster + special.log_softmax(-(z**2) / 2), axis=1).sum()

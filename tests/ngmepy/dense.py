"""Gaussian models in dense algebra, from their covariance rather than their precision."""

import numpy as np
from scipy.stats import multivariate_normal

import ngmepy as ng

GIVEN = ng.control_opt(estimation=False)


def covariance(term):
    """Return the covariance of A W for a term with normal noise and sigma 1."""
    structure, theta = term.latent.structure, term.latent.theta(term.values)
    root = term.A @ structure.lift(theta, np.linalg.inv(structure.K.at(theta).toarray()))
    return root * term.h @ root.T


def moments(model, theta):
    """Return the mean of y, and the covariances of the terms and of the measurement noise."""
    values, n = model.values(theta), len(model.problem.y)
    mean, signal = model.problem.offset + model.problem.X @ values[model.beta], np.zeros((n, n))
    for latent in model.latents:
        structure, own = latent.structure, latent.theta(values)
        h = structure.h_at(own)
        shift, variance = np.zeros((2, len(h)))
        for rows, at in zip(latent.noises, latent.places, strict=True):
            V = rows.V if rows.noise.fix_V else h[at]
            shift[at] = rows.value("mu", values) * (V - h[at])
            variance[at] = rows.value("sigma", values) ** 2 * V
        root = latent.A @ structure.lift(own, np.linalg.inv(structure.K.at(own).toarray()))
        mean, signal = mean + root @ shift, signal + root * variance @ root.T
    noise, sd = np.eye(n), model.measurement.value("sigma", values) * np.ones(n)
    first, second = model.measurement.pairs
    noise[first, second] = noise[second, first] = model.measurement.correlation(values)
    return mean, signal, noise * np.outer(sd, sd)


def loglik(model, theta):
    mean, signal, noise = moments(model, theta)
    seen = model.observed
    return multivariate_normal(mean[seen], (signal + noise)[np.ix_(seen, seen)]).logpdf(
        model.problem.y[seen]
    )


def conditional(fit, train, test, response=False):
    """Return the moments of the linear predictor or of y in `test`, given y in `train`."""
    mean, signal, noise = moments(fit.model, fit.theta)
    signal, noise = (signal + noise, 0) if response else (signal, noise)
    gain = np.linalg.solve((signal + noise)[np.ix_(train, train)], signal[np.ix_(train, test)]).T
    variance = signal[test, test] - (gain * signal[np.ix_(test, train)]).sum(axis=1)
    return mean[test] + gain @ (fit.model.problem.y - mean)[train], variance

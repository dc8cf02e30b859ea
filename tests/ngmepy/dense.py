"""Gaussian models in dense algebra, from their covariance rather than their precision."""

import numpy as np
from scipy.stats import multivariate_normal

import ngmepy as ng

GIVEN = ng.control_opt(estimation=False)


def inverse(K):
    """Return the matrix from the noise to x: by least squares, where K has more rows than columns."""
    return (np.linalg.inv if K.shape[0] == K.shape[1] else np.linalg.pinv)(K.toarray())


def covariance(term):
    """Return the covariance of A W for a term with normal noise and sigma 1."""
    structure, theta = term.latent.structure, term.latent.theta(term.values)
    root = term.A @ structure.lift(theta, inverse(structure.K.at(theta)))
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
        root = latent.A @ structure.lift(own, inverse(structure.K.at(own)))
        mean, signal = mean + root @ shift, signal + root * variance @ root.T
    noise, sd = np.eye(n), model.measurement.value("sigma", values) * np.ones(n)
    first, second = model.measurement.pairs
    noise[first, second] = noise[second, first] = model.measurement.correlation(values)
    return mean, signal, noise * np.outer(sd, sd)


def levels(model):
    """Return what each free level of a walk adds to each row; `moments` leaves them out."""
    parts = [(each.A @ each.free).toarray() for each in model.latents]
    return np.hstack([np.zeros((len(model.problem.y), 0)), *parts])


def loglik(model, theta):
    """Return the log-likelihood; a free level has the density 1 / (sqrt(2 pi) sd(its field's y))."""
    mean, signal, noise = moments(model, theta)
    seen = model.observed
    y, total = model.problem.y[seen], (signal + noise)[np.ix_(seen, seen)]
    free = levels(model)[seen]
    weighted = np.linalg.solve(total, free).T
    best = free @ np.linalg.solve(weighted @ free, weighted @ (y - mean[seen]))
    spreads = []
    for latent in model.latents:
        names = latent.structure.field_names
        for column in (latent.A @ latent.free).toarray()[seen].T:
            group = latent.term.group[seen] if names else np.zeros(len(seen))
            spreads.append(np.std((y - model.problem.offset[seen])[group == group[column != 0][0]]))
    volume = np.linalg.slogdet(weighted @ free)[1] + 2 * np.log(spreads).sum()
    return multivariate_normal(mean[seen] + best, total).logpdf(y) - volume / 2


def conditional(fit, train, test, response=False):
    """Return the moments of the linear predictor or of y in `test`, given y in `train`.

    With free levels this is universal kriging.
    """
    mean, signal, noise = moments(fit.model, fit.theta)
    signal, noise = (signal + noise, 0) if response else (signal, noise)
    free = levels(fit.model)
    k = free.shape[1]
    total = (signal + noise)[np.ix_(train, train)]
    bordered = np.block([[total, free[train]], [free[train].T, np.zeros((k, k))]])
    right = np.hstack([signal[np.ix_(test, train)], free[test]])
    gain = np.linalg.solve(bordered, right.T).T
    variance = signal[test, test] - (gain * right).sum(axis=1)
    return mean[test] + gain[:, : len(train)] @ (fit.model.problem.y - mean)[train], variance

"""The likelihood of the small fields, by importance sampling and by a long, plain Gibbs chain."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg, sparse, special, stats

from tests.ngmepy.plane.fields import Design, Matrices, Parameters

Likelihood = Callable[[Parameters], float]

_STEP = 1e-3  # of a central difference along the path


def _upper_quantiles(tails: np.ndarray, h: np.ndarray, nu: float) -> np.ndarray:
    """Return the V that are exceeded with the probabilities `tails`, a column for each node."""
    grid = np.geomspace(200 / nu, 1e-5, 5000)
    tables = {each: stats.invgauss.sf(grid, 1 / (nu * each), scale=nu * each**2) for each in set(h)}
    return np.transpose([np.interp(tails[:, k], tables[each], grid) for k, each in enumerate(h)])


def by_importance(design: Design, n: int, rng: np.random.Generator) -> Likelihood:
    """Return one field's log-likelihood, as the mean of p(y | V) over `n` draws of V.

    V comes from its prior, so this serves few rows in each replicate. For the sake of outliers,
    half of the draws push one random V towards its tail.
    """
    h = design.h
    tails = stats.qmc.Sobol(len(h), rng=rng).random(n).clip(1e-9)
    tails[np.arange(n // 2), rng.integers(len(h), size=n // 2)] **= 3
    log_weight = -np.log((1 + (tails ** (-2 / 3) / 3).mean(axis=1)) / 2)
    products = np.einsum("ri,rj->rij", design.y, design.y).reshape(len(design.y), -1)

    def loglik(values: Parameters) -> float:
        model = design.at(values)
        G = design.A @ linalg.inv(model.K.toarray())
        V = _upper_quantiles(tails, h, values["w.nu"])
        mean = model.mean + (V - h) @ (G * model.mu).T
        outer = np.einsum("ik,jk->kij", G * model.sigma, G * model.sigma)
        covariance = np.tensordot(V, outer, 1) + model.noise**2 * np.eye(len(G))
        precision = np.linalg.inv(covariance)
        pull = np.einsum("nij,nj->ni", precision, mean)
        constant = np.linalg.slogdet(2 * np.pi * covariance)[1] + (pull * mean).sum(axis=1)
        terms = design.y @ pull.T - products @ precision.reshape(n, -1).T / 2
        terms += log_weight - constant / 2
        return float(np.log(np.exp(terms).mean(axis=1)).sum())

    return loglik


def chain(design: Design, model: Matrices, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield draws of W in a design with one replicate: W given V, then V given W."""
    h, A = design.h, design.A
    K = sparse.csr_array(model.K / model.sigma[:, None])
    K_transposed = sparse.csr_array(K.T)
    gamma = model.mu / model.sigma
    width = 2 * max(linalg.bandwidth(K.toarray()))

    def band(matrix: np.ndarray) -> np.ndarray:
        return np.concatenate([np.pad(matrix.diagonal(k), (0, k)) for k in range(width + 1)])

    by_row = sparse.csr_array(np.array([band(np.outer(row, row)) for row in K.toarray()]).T)
    of_data = band((A.T @ A).toarray() / model.noise**2)
    from_data = A.T @ (design.y[0] - model.mean) / model.noise**2
    V = h.copy()
    while True:
        precision = (by_row @ (1 / V) + of_data).reshape(width + 1, -1)
        root = linalg.cholesky_banded(precision, lower=True, check_finite=False)
        right = from_data + K_transposed @ (gamma * (V - h) / V)
        half = linalg.lapack.dtbtrs(root, right, "L")[0] + rng.standard_normal(len(h))
        W = linalg.lapack.dtbtrs(root, half, "L", "T")[0]
        # V is GIG(-1, a, b). An inverse Gaussian proposal has the power -1/2 in place of -1.
        a = model.nu + gamma**2
        b = model.nu * h**2 + (K @ W + gamma * h) ** 2
        proposed = rng.wald(np.sqrt(b / a), b)
        V = np.where(rng.random(len(h)) ** 2 < V / proposed, proposed, V)
        yield W


def draws(
    design: Design, model: Matrices, n: int, thinning: int, rng: np.random.Generator
) -> np.ndarray:
    """Return `n` draws of W in columns, after a burn-in a twentieth as long."""
    sweeps = chain(design, model, rng)
    kept = [[next(sweeps) for _ in range(thinning)][-1] for _ in range(n + n // 20)]
    return np.transpose(kept[-n:])


def _log_prior(design: Design, model: Matrices, W: np.ndarray) -> np.ndarray:
    """Return log p(W) for each column, with V integrated out."""
    h = design.h
    gamma = model.mu / model.sigma
    z = (model.K @ W).T / model.sigma + gamma * h
    a = model.nu + gamma**2
    r = np.sqrt(a * (model.nu * h**2 + z**2))
    constant = model.nu * h + np.log(h * np.sqrt(model.nu) * a / (np.pi * model.sigma))
    return (gamma * z - r + np.log(special.k1e(r) / r)).sum(axis=1) + constant.sum() + model.log_det


def by_chain(design: Design, near: Parameters, W: np.ndarray) -> Likelihood:
    """Return the log-likelihood less that at `near`, from draws of W there.

    It is the logarithm of the mean ratio of p(y, W) (Geyer and Thompson 1992, JRSS B 54). The
    intercepts count as part of the field, since the data fix only their sum with it.
    """
    first = design.at(near)
    n_fields = len(design.prefixes)
    squares = (((design.y[0] - first.mean)[:, None] - design.A @ W) ** 2).sum(axis=0)

    def joint(model: Matrices) -> np.ndarray:
        moved = np.resize((first.mean - model.mean)[:n_fields], len(W))
        of_data = -len(model.mean) * np.log(model.noise) - squares / (2 * model.noise**2)
        return of_data + _log_prior(design, model, W + moved[:, None])

    base = joint(first) + np.log(W.shape[1])
    return lambda values: float(special.logsumexp(joint(design.at(values)) - base))


def _towards_normal(model: Matrices, s: float) -> Matrices:
    """Return the model with nu / s^3 and the same variance, which is Gaussian at s = 0."""
    variance = model.sigma**2 + model.mu**2 * (1 - s**3) / model.nu
    return model._replace(nu=model.nu / s**3, sigma=np.sqrt(variance))


def by_path(design: Design, values: Parameters, n: int, rng: np.random.Generator) -> float:
    """Return the log-likelihood, as that of the Gaussian limit plus the integral of its slope.

    The slope is the posterior mean of that of log p(W), from `n` sweeps at each node of the rule.
    """
    model = design.at(values)
    G = design.A @ linalg.inv(model.K.toarray())
    covariance = G * (design.h * (model.sigma**2 + model.mu**2 / model.nu)) @ G.T
    covariance += model.noise**2 * np.eye(len(G))
    total = stats.multivariate_normal.logpdf(design.y[0], model.mean, covariance)
    for z, weight in zip(*np.polynomial.legendre.leggauss(10), strict=True):
        s = (1 + z) / 2
        W = draws(design, _towards_normal(model, s), n, 1, rng)
        ahead = _log_prior(design, _towards_normal(model, s + _STEP), W)
        behind = _log_prior(design, _towards_normal(model, s - _STEP), W)
        total += weight / 2 * (ahead - behind).mean() / (2 * _STEP)
    return float(total)

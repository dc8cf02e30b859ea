"""Effective sample size of Markov chains, after Vehtari and others (2021)."""

import numpy as np
from scipy.special import ndtri


def _ess(chains: np.ndarray) -> float:
    """Geyer's initial monotone sequence estimate, with the variance between chains."""
    n = chains.shape[1]
    means = chains.mean(axis=1)
    padded = 1 << (2 * n).bit_length()
    power = np.abs(np.fft.rfft(chains - means[:, None], padded)) ** 2
    autocovariance = np.fft.irfft(power.mean(axis=0))[:n] / n
    variance = autocovariance[0] + means.var(ddof=1)
    if variance == 0:
        return float(chains.size)
    correlation = 1 - (autocovariance[0] * n / (n - 1) - autocovariance) / variance
    correlation[0] = 1
    pairs = correlation[: n - n % 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.maximum(np.minimum.accumulate(pairs), 0).sum() - 1
    return float(chains.size / max(time, 1))


def effective_sample_size(chains: np.ndarray) -> float:
    """The least of the bulk and the two 5% tail sizes, for draws of shape (chains, n)."""
    halves = chains[:, : chains.shape[1] // 2 * 2].reshape(2 * len(chains), -1)
    _, which, ties = np.unique(halves, return_inverse=True, return_counts=True)
    quantiles = ((ties.cumsum() - ties / 2) / halves.size)[which].reshape(halves.shape)
    return min(_ess(each) for each in (ndtri(quantiles), quantiles < 0.05, quantiles > 0.95))

"""Recorded answers, and slow but plain versions of what etaspy computes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import etaspy

DATA = Path(__file__).parent / "data"
NAMES = ["mu", "K", "alpha", "c", "p"]
TRUTH = {"mu": 0.30106014, "K": 0.13611399, "alpha": 2.43945301, "c": 0.07098607, "p": 1.17838741}
BETA = 2.353157
CALM = {"mu": 0.5, "K": 1.0, "alpha": 1.4, "c": 0.05, "p": 1.25}
LINKS = {
    "mu": lambda x: etaspy.gamma_t(x, 0.3, 0.6),
    "K": lambda x: etaspy.unif_t(x, 0, 10),
    "alpha": lambda x: etaspy.unif_t(x, 0, 10),
    "c_": lambda x: etaspy.unif_t(x, 0, 10),
    "p": lambda x: etaspy.unif_t(x, 1, 10),
}
FITS = json.loads((DATA / "fits.json").read_text())
CALLS = json.loads((DATA / "functions.json").read_text())


def tutorial(number):
    return pd.read_csv(DATA / f"tutorial{number}.csv")


def simulate(theta=CALM, T2=500, seed=1, Ht=None, **options):
    return etaspy.generate_temporal_ETAS_synthetic(
        theta, 2.3, 2.5, 0, T2, Ht, "df", seed=seed, **options
    )


def plain_rate(theta, t, ts, productivity):
    mu, K, _, c, p = theta
    lag = np.asarray(t, float)[:, None] - ts
    return mu + K * ((lag > 0) * (1 + np.abs(lag) / c) ** -p) @ productivity


def plain_integral(theta, T1, T2, ts, productivity):
    mu, K, _, c, p = theta
    low, high = (np.log1p(np.maximum(T - ts, 0) / c) for T in (T1, T2))
    area = high - low
    if p != 1:
        area = np.exp((1 - p) * low) * np.expm1((1 - p) * area) / (1 - p)
    return mu * (T2 - T1) + K * c * area @ productivity


def double_sum(theta, ts, magnitudes, M0, T1, T2):
    productivity = np.exp(theta[2] * (magnitudes - M0))
    rates = plain_rate(theta, ts[(ts > T1) & (ts <= T2)], ts, productivity)
    return np.log(rates).sum() - plain_integral(theta, T1, T2, ts, productivity)

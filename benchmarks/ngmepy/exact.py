"""Non-Gaussian AR(1) fits against the exact maximum, on freshly simulated data.

The exact likelihood comes from a forward filter on a grid, and shares no code with ngmepy.
Run ``python -m benchmarks.ngmepy.exact [data sets]``.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd

import ngmepy as ng
from tests.ngmepy.grid_filter import exact_loglik
from tests.ngmepy.newton import newton

N = 1000


def trial(seed: int) -> dict[str, object]:
    """Fit one data set with random parameters, and compare with the exact answer."""
    rng, family = np.random.default_rng(seed), ("nig", "gal")[seed % 2]
    rho, mu, sigma, nu, noise = rng.uniform([0.3, -2.5, 1.0, 0.5, 0.5], [0.85, 2.5, 2.0, 1.5, 1.0])
    data = pd.DataFrame({"t": np.arange(N), "x": rng.normal(size=N)})
    W = ng.simulate(ng.f(data.t, "ar1", ng.ngme_noise(family, mu, sigma, nu), rho=rho), seed=rng)[0]
    data["y"] = 1 + 2 * data.x + W + rng.normal(0, noise, N)
    begun = time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = ng.ngme(f"y ~ x + f(t, model='ar1', noise=noise_{family}())", data, seed=rng)
    row: dict[str, object] = {
        "family": family,
        "seconds": time.process_time() - begun,
        "warned": bool(caught),
    }
    if not caught:  # otherwise the maximum is at or near a boundary, and has no standard errors
        grid = np.arange(W.min() - 8, W.max() + 8, min(fit.params.iloc[-1] / 1.6, 0.4))
        axes = np.linalg.cholesky(fit.cov_params())
        mle, se = newton(lambda x: exact_loglik(family, data, grid, x), fit.params.to_numpy(), axes)
        row["distance"] = (abs(fit.params - mle) / se).max()
        row["se_low"], row["se_high"] = (fit.bse / se).min(), (fit.bse / se).max()
        row["llf_error"] = fit.llf - exact_loglik(family, data, grid, fit.params.to_numpy())
        row["llf_se"] = fit.llf_se
    return row


if __name__ == "__main__":
    table = pd.DataFrame(map(trial, range(int(sys.argv[1]) if sys.argv[1:] else 40)))
    print(table.round(2).to_string(), table.describe().round(2).to_string(), sep="\n\n")

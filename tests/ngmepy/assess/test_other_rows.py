"""A fit carried to other rows, against the dense normal density of those rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ngmepy as ng
from ngmepy.assess.other_rows import on_rows


def panel(seed, sites):
    rng = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product([sites, range(30)], names=["site", "t"]).to_frame(index=False)
    rows["x"] = rng.normal(size=len(rows))
    rows["kind"] = rng.choice(["a", "b"], len(rows))
    noise = rng.normal(size=len(rows)) * np.where(rows.kind == "a", 0.3, 0.8)
    rows["y"] = np.exp(rows.x + 2 * np.sin(rows.t / 3 + rows.site) + noise)
    return rows


@pytest.fixture(scope="module")
def fit():
    formula = "log(y) ~ scale(x) + f(t, model = 'ar1', name = 'ar')"
    family = ng.noise_normal(by_group=True)
    return ng.ngme(formula, panel(1, [1, 2, 3]), family, group="kind", replicate="site")


def test_the_other_rows_have_their_density_under_the_fitted_parameters(fit):
    old = panel(1, [1, 2, 3])
    new = panel(2, [3, 7]).sample(40, random_state=1)
    p = fit.params
    mean = p["(Intercept)"] + p["scale(x)"] * (new.x - old.x.mean()) / old.x.std()
    lags = abs(np.subtract.outer(*[new.t.to_numpy()] * 2))
    together = np.equal.outer(*[new.site.to_numpy()] * 2)
    field = together * p["ar.sigma"] ** 2 * p["ar.rho"] ** lags / (1 - p["ar.rho"] ** 2)
    noise = np.diag(p["noise.sigma_" + new.kind] ** 2)
    expected = stats.multivariate_normal(mean, field + noise).logpdf(np.log(new.y))
    assert on_rows(fit, new).llf == pytest.approx(expected)


def test_data_without_the_response_are_an_error(fit):
    with pytest.raises(ng.FormulaError, match="no variable 'y'"):
        on_rows(fit, panel(2, [1]).drop(columns="y"))

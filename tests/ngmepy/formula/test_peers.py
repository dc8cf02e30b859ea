"""Bars and smooths against the fits of lme4 and mgcv that record_peers.R made."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ngmepy as ng

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
ANSWERS = json.loads(Path(__file__).with_name("peer_answers.json").read_text())


def table(name):
    frame = pd.DataFrame(ANSWERS[name])
    return frame.assign(grade=pd.Categorical(frame.kind, ["low", "mid", "top"], ordered=True))


DATA = table("data")
NEW = table("new")


def predicted(fit, rows):
    return fit.predict(data=rows, conditional=True, estimator="mean").mean


@pytest.mark.parametrize("formula", ANSWERS["lme4"])
def test_bars_are_lme4s_also_at_new_levels(formula):
    theirs = ANSWERS["lme4"][formula]
    fit = ng.ngme(formula, DATA)
    assert fit.converged and fit.llf == pytest.approx(theirs["loglik"], abs=1e-5)
    assert fit.params["noise.sigma"] == pytest.approx(theirs["sigma"], rel=1e-4)
    spreads = fit.params.iloc[len(fit.feff) : -1]
    np.testing.assert_allclose(np.sort(spreads), np.sort(np.ravel(theirs["spreads"])), atol=2e-3)
    unseen = NEW.assign(a=NEW.a.mask(NEW.index < 2, "other"))
    np.testing.assert_allclose(predicted(fit, unseen), theirs["predicted"], atol=2e-4)


@pytest.mark.parametrize("formula", ANSWERS["mgcv"])
def test_smooths_are_mgcvs_also_beyond_the_data(formula):
    theirs = ANSWERS["mgcv"][formula]
    fit = ng.ngme(formula, DATA)
    assert fit.converged and fit.llf == pytest.approx(theirs["loglik"], abs=1e-5)
    np.testing.assert_allclose(predicted(fit, NEW), theirs["predicted"], atol=2e-4)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + (1 + x | a / b)",
        "y ~ kind + (kind | a)",
        "v ~ s(w, z)",
        "v ~ kind + s(x, by = kind, bs = 'cr')",
        "v ~ s(x) + s(month, bs = 'ps')",
    ],
)
def test_units_origins_names_and_the_order_of_rows_do_not_matter(formula):
    def changed(rows):
        return rows.assign(
            x=1e6 + 3600 * rows.x,
            w=rows.w / 1000 - 4,
            z=rows.z / 1000 + 7,
            month=-rows.month,
            a=rows.a.str[::-1],
            b=10**17 - rows.b,
            kind=rows.kind.str[::-1],
        )

    first = ng.ngme(formula, DATA)
    other = ng.ngme(formula, changed(DATA).sample(frac=1, random_state=1))
    assert other.llf == pytest.approx(first.llf, abs=1e-4)
    np.testing.assert_allclose(predicted(other, changed(NEW)), predicted(first, NEW), atol=2e-3)

"""NIG fields in the plane against answers that share no code with ngmepy."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.ngmepy.plane import likelihoods
from tests.ngmepy.plane.fields import DESIGNS, Design
from tests.ngmepy.plane.record import ANSWERS, fitted


@pytest.mark.parametrize(
    "name", ["field", "pair", pytest.param("few sites", marks=pytest.mark.slow)]
)
def test_a_default_fit_is_the_independent_maximum(name):
    answer = json.loads(ANSWERS.read_text())[name]
    design = DESIGNS[name]()
    assert design.y.sum() == pytest.approx(answer["sum_of_y"]), "the data have changed"
    mle = pd.Series(answer["mle"], answer["names"])
    errors = pd.Series(answer["standard_errors"], answer["names"])
    fit = fitted(design, seed=1)
    assert fit.converged
    assert ((fit.params - mle).abs() / errors).max(skipna=False) < 0.3
    assert (fit.bse / errors).between(0.8, 1.25).all()
    assert abs(fit.llf - answer["llf"]) < 0.05 + 3 * np.hypot(fit.llf_se, answer["error_of_llf"])


def test_the_two_independent_methods_agree():
    design = Design(4, 4, DESIGNS["few sites"]().truth)
    rng = np.random.default_rng(1)
    by_importance = likelihoods.by_importance(design, 2**13, rng)
    truth = design.truth
    assert likelihoods.by_path(design, truth, 400, rng) == pytest.approx(
        by_importance(truth), abs=0.1
    )

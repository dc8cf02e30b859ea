"""The one reference fit that is not R's; ``parity`` has the others."""

import pytest

from parity.cases.responses import REFERENCES, read, recording


@pytest.mark.slow
def test_a_poisson_field_predicts_as_well_as_gpboosts(shared):
    shared("reference/responses")
    (reference,) = (each for each in REFERENCES if each.name == "scaling_poisson_10k")
    fit = reference.fit(reference.inputs())
    test = read("scaling_test")
    error = fit.predict(data=test, conditional=True).mean - test.true_eta
    for run in recording("scaling_poisson_gpboost")["runs"].values():
        assert (error**2).mean() ** 0.5 < 1.01 * run["test_rmse"]
        slope = run["parameters"]["x"]
        assert fit.params["x"] == pytest.approx(slope["estimate"], abs=0.2 * slope["se"])
        assert fit.bse["x"] == pytest.approx(slope["se"], rel=0.02)

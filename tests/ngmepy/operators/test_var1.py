import numpy as np
import pytest

import ngmepy as ng
from tests.ngmepy import zoo


def llf(model, unit):
    """Return the log-likelihood in the first units, with the second series times `unit`."""
    data = zoo.simulated("var1", 240, seed=1)[0]
    second = data.g == "b"
    data = data.assign(y=data.y * np.where(second, unit, 1))
    formula = f"y ~ 0 + g + g:x + f(u, model={model})"
    fit = ng.ngme(formula, data, ng.noise_normal(by_group=True), group="g")
    return fit.llf + second.sum() * np.log(unit)


@pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
def test_one_noise_serves_series_in_any_units_unless_it_is_common():
    assert llf("var1()", 1000) == pytest.approx(llf("var1()", 1), abs=1e-3)
    assert llf("var1(common_noise=TRUE)", 1000) < llf("var1(common_noise=TRUE)", 1) - 1

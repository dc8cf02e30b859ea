"""The closed-form functions, against R's recorded values and against exact arithmetic."""

import doctest
import importlib
import pkgutil

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import etaspy
from tests.etaspy.support import CALLS, LINKS, TRUTH

NUMERIC = [
    *("gt", "omori", "cond_lambda", "log_Lambda_h", "lambda_N", "breaks_exp"),
    *("gamma_t", "unif_t", "exp_t", "loggaus_t"),
    *("inv_gamma_t", "inv_unif_t", "inv_exp_t", "inv_loggaus_t"),
    *("IntInjectionIntensity", "Inv_IntInjectionIntensity"),
]


def call(name, case):
    arguments = {key.replace(".", "_").rstrip("_"): value for key, value in case["args"].items()}
    if name == "lambda_N":
        arguments["link_functions"] = LINKS
    return getattr(etaspy, name)(**arguments)


def cases(name, faulty):
    return [case for case in CALLS[name] if case["upstream_fault"] == faulty]


@pytest.mark.parametrize("name", NUMERIC)
def test_values_are_those_of_r(name):
    for case in cases(name, faulty=False):
        ours, theirs = np.ravel(call(name, case)), np.array(case["value"], float).ravel()
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9 if "inv" in name.lower() else 1e-300)


def test_time_grid_is_that_of_r():
    for case in cases("time_grid", faulty=False):
        ours = call("time_grid", case)
        assert list(ours) == [name.replace(".", "_") for name in case["value"]]
        for name, values in case["value"].items():
            assert ours[name.replace(".", "_")].tolist() == pytest.approx(values)


def test_a_break_on_t1_leaves_no_empty_bin():
    bins = call("time_grid", cases("time_grid", faulty=True)[0])
    assert bins["t_end"].tolist() == [2, 6, 14, 30]
    assert bins["t_ref_layer"].is_unique


def test_window_of_exactly_one_bin():
    assert etaspy.breaks_exp(0, 0.1, 1, 0.1, 5).tolist() == [0, 0.1]


def test_future_events_do_not_shift_magnitudes():
    right = [0, 0.018826225577329304, 0.45299202000903083]
    arguments = (1, [2, 0, 0.5], [7, 3, 4], 2.5)
    assert_allclose(etaspy.gt(TRUTH, *arguments), right)
    assert_allclose(etaspy.cond_lambda(list(TRUTH.values()), *arguments), TRUTH["mu"] + sum(right))


def test_times_before_the_event_give_zeros():
    assert etaspy.gt(TRUTH, [-2, -1, 0], 0, 4, 2.5).tolist() == [0, 0, 0]
    assert etaspy.omori(TRUTH, [0, TRUTH["c"]], 0).tolist() == pytest.approx([0, 2 ** -TRUTH["p"]])
    assert etaspy.log_Lambda_h(TRUTH, [10.01, 12], 4, 2.5, 0, 10).tolist() == [-np.inf] * 2
    assert etaspy.IntInjectionIntensity(T_i=0, T2=-1) == 0


@pytest.mark.parametrize("p", [0.3, 0.9, 1, 1 + 1e-12, 1.000001, 8])
@pytest.mark.parametrize("th", [-50, -1.8, 3])
def test_log_lambda_h_for_any_p(p, th):
    with mpmath.workdps(40):
        start = max(th, 0) - th
        points = [start + step for step in (0, 0.1, 1)] + [10 - th]
        scale = (1 + mpmath.mpf(start) / 0.01) ** -p
        area = scale * mpmath.quad(lambda t: (1 + t / 0.01) ** -p / scale, points)
        exact = float(mpmath.log(0.1 * mpmath.exp(5) * area))
    assert etaspy.log_Lambda_h([1, 0.1, 2, 0.01, p], th, 5, 2.5, 0, 10) == pytest.approx(
        exact, 1e-12
    )


@pytest.mark.parametrize("name", ["inv_gamma_t", "inv_exp_t", "inv_loggaus_t"])
def test_inverse_links_in_the_upper_tail(name):
    assert_allclose(call(name, cases(name, faulty=True)[0]), [7, 8, 8.5, 10, 20], rtol=1e-10)


@given(st.floats(-15, 60), st.floats(0.3, 50), st.floats(0.01, 50))
def test_links_and_inverses_agree(x, a, b):
    assert etaspy.inv_gamma_t(etaspy.gamma_t(x, a, b), a, b) == pytest.approx(x, abs=1e-8)
    assert etaspy.inv_exp_t(etaspy.exp_t(x, b), b) == pytest.approx(x, abs=1e-8)
    upper = abs(x) / 2
    assert etaspy.inv_unif_t(etaspy.unif_t(upper, -b, 0), -b, 0) == pytest.approx(upper, abs=1e-8)


def test_misspelt_argument_gets_a_suggestion():
    with pytest.raises(TypeError, match="did you mean 'link_functions'"):
        etaspy.Temporal_ETAS(None, 2.5, 0, 1, link_function={})


@pytest.mark.filterwarnings("ignore::etaspy.EtasWarning")
def test_docstring_examples():
    modules = [each.name for each in pkgutil.walk_packages(etaspy.__path__, "etaspy.")]
    results = [
        doctest.testmod(importlib.import_module(name)) for name in modules if "__main__" not in name
    ]
    assert sum(result.attempted for result in results) > 20
    assert not any(result.failed for result in results)


@pytest.mark.parametrize(
    "name", ["get_posterior_N", "triggering_fun_plot", "omori_plot_posterior", "omori_plot_prior"]
)
def test_the_functions_of_rs_kernel_refuse_a_space_time_fit(placed_fit, name):
    with pytest.raises(TypeError, match="needs a fit from Temporal_ETAS"):
        getattr(etaspy, name)(placed_fit)

"""Every case against its recording, and the mistakes that the cases must catch."""

from functools import cache

import pytest

import ngmepy as ng
from parity.cases import CASES
from parity.judge import Verdict, judge
from parity.mistakes import MISTAKES
from parity.mutation import rewritten

BY_NAME = {case.name: case for case in CASES}


@cache
def result_of(name):
    """Judge a case, or skip the test if its data are absent."""
    result = judge(BY_NAME[name])
    if result.verdict == Verdict.NOT_RUN:
        pytest.skip(f"{result.note}, which is not part of the repository")
    return result


def marked(value, name):
    return pytest.param(value, id=name, marks=[pytest.mark.slow] * BY_NAME[name].slow)


@pytest.mark.parametrize("name", [marked(name, name) for name in BY_NAME])
def test_case(name):
    result = result_of(name)
    assert result.verdict != Verdict.FAILED, result.note


@pytest.mark.parametrize("mistake", [marked(mistake, mistake.case) for mistake in MISTAKES])
def test_planted_mistake_is_caught(mistake):
    sound = result_of(mistake.case)
    assert sound.verdict in (Verdict.AGREES, Verdict.DIFFERS)
    assert mistake.caught(sound)


def test_each_numerical_area_has_a_planted_mistake():
    areas = {case.area for case in CASES} - {"interface", "tutorials"}
    assert {BY_NAME[mistake.case].area for mistake in MISTAKES} == areas


def test_a_rewritten_formula_is_put_back():
    with rewritten("ngmepy.noise.distributions.nig", "h * delta,", "2 * h * delta,"):
        spoilt = ng.dnig(0, 1, 0, 1, 1, h=1)
    assert spoilt == pytest.approx(ng.dnig(0, 2, 0, 1, 1, h=1))
    assert spoilt != pytest.approx(ng.dnig(0, 1, 0, 1, 1, h=1))


def test_a_mistake_whose_formula_has_gone_is_an_error():
    with pytest.raises(LookupError, match="exactly once"), rewritten("ngmepy.errors", "x + y", "x"):
        pass


def test_names_are_unique():
    assert len(BY_NAME) == len(CASES)

"""Verdicts, tolerances, recordings and the command."""

import importlib.util
import shutil
from dataclasses import replace

import numpy as np
import pytest

from parity import live, recordings
from parity.__main__ import main
from parity.case import Answer, Case, Difference
from parity.judge import Verdict, judge
from parity.sources import BASE, Source
from parity.tolerances import (
    DIGITS,
    MONTE_CARLO,
    ROUNDING,
    SAME_LAW,
    Estimate,
    LogLikelihood,
    Maximum,
)

SUM = Case("toy/sum", "sum", BASE, "sum(x)", lambda g: g.x.sum(), given="x <- c(1, 2)")
RIGHT = Answer({"x": np.array([1, 2])}, 3, "R")
WRONG, STOPPED = replace(RIGHT, value=4), replace(RIGHT, value=None, error="cannot add")
FAULT = Difference("R cannot add.", lambda g: 3)
needs_r = pytest.mark.skipif(
    not (shutil.which("R") and importlib.util.find_spec("rpy2")), reason="needs R and rpy2"
)


@pytest.mark.parametrize(
    ("difference", "answer", "verdict"),
    [
        (None, RIGHT, Verdict.AGREES),
        (None, WRONG, Verdict.FAILED),
        (None, STOPPED, Verdict.FAILED),
        (FAULT, WRONG, Verdict.DIFFERS),
        (FAULT, RIGHT, Verdict.FAILED),
        (FAULT, STOPPED, Verdict.FAILED),
        (replace(FAULT, exact=lambda g: 5), WRONG, Verdict.FAILED),
        (replace(FAULT, refusal="cannot add"), STOPPED, Verdict.DIFFERS),
        (replace(FAULT, refusal="cannot add"), WRONG, Verdict.FAILED),
        (replace(FAULT, refusal="another error"), STOPPED, Verdict.FAILED),
    ],
)
def test_verdict(difference, answer, verdict):
    assert judge(replace(SUM, difference=difference), answer).verdict == verdict


def test_error_in_python_fails_the_case():
    result = judge(replace(SUM, python=lambda g: g.y), RIGHT)
    assert result.verdict == Verdict.FAILED
    assert "AttributeError" in result.note


def test_case_without_its_data_is_not_run(tmp_path):
    result = judge(replace(SUM, reference=(tmp_path / "absent").read_text))
    assert (result.verdict, result.mode) == (Verdict.NOT_RUN, "none")


@pytest.mark.parametrize(
    ("tolerance", "ours", "theirs"),
    [
        (ROUNDING, [1, np.nan], [1, 2]),
        (ROUNDING, [1, 2], [1, np.inf]),
        (ROUNDING, [1, 1], 1),
        (ROUNDING, ["a", "b"], ["a", "c"]),
        (ROUNDING, ["1"], [1]),
        (ROUNDING, {"a": 1}, {"a": 1, "b": 2}),
        (ROUNDING, {"a": 1, "b": np.nan}, {"a": 1, "b": 2}),
        (DIGITS, [1, 1e-200], [1, 2e-200]),
        (MONTE_CARLO, Estimate(1, np.inf), 2),
        (SAME_LAW, np.full(99, np.nan), np.arange(99)),
        (LogLikelihood(0.5, ""), Maximum(-10, lambda theta: -9.9), None),
    ],
)
def test_disagreement_is_never_hidden(tolerance, ours, theirs):
    assert tolerance.gap(ours, theirs).size > tolerance.limit


def test_recording_is_refused_once_the_r_code_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "FOLDER", tmp_path)
    recordings.record(
        BASE, {SUM.name: {"given": {"x": [1, 2]}, "value": 3, "version": "R 4"}}, [SUM]
    )
    result = judge(SUM)
    assert (result.verdict, result.mode, result.answer.version) == (
        Verdict.AGREES,
        "recorded",
        "R 4",
    )
    assert judge(replace(SUM, given="x <- c(2, 1)")).verdict == Verdict.FAILED
    assert judge(replace(SUM, r="sum(x, 0)")).verdict == Verdict.FAILED


def test_command_without_r(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert main(["-k", "links/qgamma"]) == 0
    report = capsys.readouterr().out
    assert "1 agrees, recorded" in report
    assert "1 of 1 planted mistakes caught" in report
    assert main(["-k", "links/qgamma", "--live"]) == 1
    assert "not live" in capsys.readouterr().out


@needs_r
def test_values_cross_from_r():
    code = "list(m = matrix(c(1, NA, -Inf, 1 / 3), 2), d = data.frame(f = factor(2:1), s = 'u'))"
    cases = [replace(SUM, r=code), replace(SUM, name="toy/error", r="stop('no')")]
    found, error = map(recordings.as_answer, live.ask(BASE, cases).values())
    np.testing.assert_array_equal(found.value["m"], [[1, -np.inf], [np.nan, 1 / 3]])
    assert found.value["d"].f.cat.codes.tolist() == [1, 0]
    assert found.given["x"].tolist() == [1, 2]
    assert error.error == "no"


@needs_r
def test_missing_package_gives_no_answers():
    assert live.ask(Source("absent", ("no.such.package",)), [SUM]) == {}

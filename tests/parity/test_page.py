"""The compatibility page against R's exports and today's cases."""

import re

import pytest

from parity.cases import CASES
from parity.functions import LATER, NOT_COMPARED, has_row, python_name
from parity.page import PATH
from parity.recordings import recorded

PAGE = PATH.read_text()
ROWS = dict(re.findall(r"^\| `([\w.]+)` \| `?(.+?)`? \| \d+ \|", PAGE, re.MULTILINE))
EXPORTS = [case for case in CASES if case.name.startswith("interface/exports")]


@pytest.mark.parametrize("case", EXPORTS, ids=lambda case: case.source.name)
def test_each_exported_function_has_a_row(case):
    exported = recorded(case).value
    assert len(exported) > 30
    assert {name: ROWS.get(name) for name in exported} == {
        name: python_name(name) or "none" for name in exported
    }


def test_a_new_export_would_have_no_row():
    assert not has_row("new_function")


def test_each_later_function_has_a_row_and_a_counterpart_or_a_reason():
    assert {name: ROWS.get(name) for name in LATER} == {
        name: python_name(name) or "none" for name in LATER
    }
    assert [name for name in LATER if not python_name(name) and name not in NOT_COMPARED] == []


def test_page_lists_the_differences_of_today():
    listed = re.findall(r"^\| (.+?) \| .+ \| `(\w+/\w+)` \|$", PAGE, re.MULTILINE)
    assert set(listed) == {(case.difference.what, case.name) for case in CASES if case.difference}
    assert f"{len(CASES)} cases" in PAGE

import pickle
import random
import string

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngmepy.formula import Expression, FixedEffects, FormulaError, Scope, evaluate, parse_formula
from ngmepy.formula.r.builtin import BUILTINS
from ngmepy.formula.r.deparse import deparse, format_number
from ngmepy.formula.r.syntax import parse
from tests.ngmepy.formula import record

BIVARIATE = """
  y ~ 0 + f(year, model="rw1", which_group = "temp") +   # a comment, with a ) and a "
  fe(~1+x1, which_group = "precip") +
  ngme2::f(~ long + lat,
    model = "bv", max.edge = 1, lambda = 2, `odd name` = 3,
    # debug=T,
    noise = list(precip = noise_nig(), temp = noise_nig()),
  )
"""


def test_latent_terms_keep_their_order_and_text():
    formula = parse_formula(BIVARIATE)
    first, second = formula.latent
    assert formula.response.text == "y"
    assert first.text == 'f(year, model="rw1", which_group = "temp")'
    assert [arg.is_formula for arg in first.args + second.args] == [False, True]
    assert list(second.kwargs) == ["model", "max_edge", "lambda_", "odd name", "noise"]
    assert second.args[0].variables == ("long", "lat")


def test_error_in_an_argument_marks_its_line_of_the_formula():
    with pytest.raises(FormulaError) as caught:
        parse_formula(BIVARIATE).latent[1].kwargs["noise"].evaluate(
            Scope(functions={"noise_nigg": 1})
        )
    reason, line, marks = str(caught.value).split("\n")
    assert reason == "there is no function 'noise_nig'; did you mean 'noise_nigg'?"
    assert line.startswith("  line 7: ")
    assert line[marks.index("^") : len(marks)] == "noise_nig()"
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("text", "marked", "reason"),
    [
        ("", "", "expected a value"),
        ("y ~ x +", "", "found the end of the text"),
        ("y ~ x z", "z", "expected an operator"),
        ("y ~ f(x, model='ar1'", "(", "never closed"),
        ("y ~ f(x model='ar1')", "model", "expected ',' or"),
        ("y ~ f(x, model='ar1)", "'", "quote is never closed"),
        ("y ~ f(x, model=\u201car1\u201d)", "\u201c", "unexpected"),
        ("y ~ f(x, a.b=1, a_b=2)", "2", "given twice"),
        ("y ~ x)", ")", "expected an operator"),
        ("y ~ I(x % 2)", "%", "remainder"),
        ("y ~ I(x<-1)", "<-", "cannot assign"),
        ("y ~ I(0 < x < 1)", "<", "chained"),
        ("y ~ I(d$x$mean())", "(", "only a function's name"),
        ("y ~ g(function(x) x)", "function", "not supported"),
        ("y ~ g('\\q')", "'\\q'", "unknown escape"),
        ("y ~ g({1, 2})", "1", "key"),
        ("~ x", "~ x", "response ~ terms"),
        ("y ~ x ~ z", "y ~ x ~ z", "only one"),
        ("y ~ .", ".", "name the covariates"),
        ("y ~ 2*x", "2", "inside I()"),
        ("y ~ 1/x", "1", "inside I()"),
        ("y ~ x^0.5", "0.5", "whole number"),
        ("y ~ 'x'", "'x'", "backquotes"),
        ("y ~ x + 1 | g", "x + 1 | g", "stands in brackets"),
        ("y ~ x:(1 | g)", "(1 | g)", "can only be added"),
        ("y ~ ar1(0 + t | g)", "ar1(0 + t | g)", "replicate = g"),
        ("y ~ x:f(t)", "f(t)", "only be added"),
        ("y ~ x - offset(t)", "offset(t)", "only be added"),
    ],
)
def test_bad_formula_is_marked(text, marked, reason):
    with pytest.raises(FormulaError) as caught:
        parse_formula(text)
    assert reason in caught.value.reason
    assert text[caught.value.start : caught.value.end] == marked


def names(count):
    return " + ".join(f"x{at}" for at in range(count))


@pytest.mark.parametrize(
    "text",
    [
        "y ~ " + "x + " * 30_000 + "x",
        "y ~ " + "(" * 5000 + "x" + ")" * 5000,
        "y ~ " + "-" * 5000 + "x",
        "y ~ I(" + "x*" * 5000 + "x)",
        "y ~ x" + "[1]" * 5000,
        f"y ~ {names(5001)}",
        f"y ~ ({names(300)})^5",
        f"y ~ {names(40).replace('+', '*')}",
    ],
    ids=range(8),
)
def test_formula_past_a_limit_is_refused(text):
    with pytest.raises(FormulaError, match="limit") as caught:
        parse_formula(text)
    assert len(str(caught.value)) < 600


def test_formulas_within_the_limits_work():
    assert len(parse_formula(f"y ~ {names(5000)}").fixed.terms) == 5000
    assert len(parse_formula("y ~ (a + b + c)^1000000").fixed.terms) == 7
    deep = parse_formula("y ~ 0 + " + "abs(" * 97 + "x" + ")" * 97)
    assert FixedEffects.fit(deep, Scope(None, {"x": [-1, 2]}), 2)[1].sum().item() == 3


def test_response_on_the_right_is_dropped_as_in_r():
    with pytest.warns(UserWarning, match="response y"):
        formula = parse_formula("y ~ y + x")
    assert FixedEffects.fit(formula, Scope(None, {"x": [1, 2]}), 2)[0].names == ["(Intercept)", "x"]


def test_only_strings_are_read():
    with pytest.raises(FormulaError, match="string of R text, not a DataFrame"):
        parse_formula(pd.DataFrame())


@given(st.floats(allow_nan=False, min_value=-1e300, max_value=1e300))
def test_written_numbers_read_back(value):
    assert evaluate(format_number(value), Scope()) == pytest.approx(value, rel=1e-14, abs=0)


@given(st.text(string.printable + "é٣²\0\u2028"))
def test_any_text_is_read_or_refused(text):
    try:
        written = deparse(parse(text))
    except FormulaError as error:
        assert "^" in str(error)
    else:
        assert Expression(written) == Expression(text)


PIECES = [
    *"()[]{},+-*/^:~$=<>!&|'\"`#%. \n\\0129xaL",
    "::",
    "[[",
    "f(",
    "fe(~",
    "NULL",
    "NA",
    "1e9",
]
ARGUMENTS = [
    *[
        "x",
        "a",
        "g",
        "o",
        "l",
        "xna",
        "A",
        "NULL",
        "NA",
        "Inf",
        "-1",
        "0",
        "2",
        "0.5",
        "1e12",
        "'a'",
        "~x",
        "list()",
        "c(u=1)",
        "list(x,a)",
    ],
    *["numeric(0)", "data.frame(x, a)", "na.rm = TRUE", "[1, 'a']"],
]


def mutated(rng, text):
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*PIECES, ""]) + text[at + rng.randint(0, 1) :]
    return text


def fuzz(seed, rounds):
    """Return how many mutated formulas and random calls gave a design matrix."""
    rng, scope = random.Random(seed), Scope(record.data(), record.ENV)
    seeds = [f"y ~ I({text})" for text in record.listed(record.VALUES)]
    seeds += ["y " + text for text in record.listed(record.DESIGNS)] + 20 * [BIVARIATE]
    fitted = 0
    for _ in range(rounds):
        arguments = ", ".join(rng.choices(ARGUMENTS, k=rng.randrange(4)))
        call = f"{rng.choice(list(BUILTINS))}({arguments})"
        for text in (mutated(rng, rng.choice(seeds)), f"y ~ {call}"):
            try:
                effects, X = FixedEffects.fit(parse_formula(text), scope, record.N_ROWS)
            except FormulaError as error:
                assert str(error).startswith(error.reason)
                continue
            loaded = FixedEffects.from_dict(record.through_json(effects.to_dict()))
            if any(block.matrix.memory.row_dependent for block in loaded.blocks):
                continue
            again = loaded.transform(scope, record.N_ROWS)
            np.testing.assert_allclose(again.toarray(), X.toarray(), 1e-5, 1e-8, err_msg=text)
            fitted += 1
    return fitted


@pytest.mark.filterwarnings("ignore:the response")
def test_only_formula_errors_escape_and_what_fits_can_be_saved():
    assert fuzz(seed=1, rounds=2000) > 100
